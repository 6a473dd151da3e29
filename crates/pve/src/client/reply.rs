//! From an HTTP response to data or a typed error.

use crate::refusal::missing_privilege;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::request::Request;
use crate::{Error, Result, lenient};

/// A longer reply is an error. So is JSON nested more than 128 levels deep, which is `serde_json`'s limit.
pub const MAX_REPLY_BYTES: usize = 32 << 20;

const MAX_MESSAGE_CHARS: usize = 2000;

/// A reply that reports success.
#[derive(Clone, Debug)]
pub struct Reply<T = Value> {
    /// Its `data` field.
    pub data: T,
    /// The fields beside `data`, such as `changes` and `total`.
    pub siblings: Map<String, Value>,
}

impl Reply {
    pub(crate) fn decode<T: DeserializeOwned>(self, request: &Request) -> Result<Reply<T>> {
        let data = serde_json::from_value(self.data).map_err(|error| bad_reply(request, error))?;
        Ok(Reply { data, siblings: self.siblings })
    }
}

pub fn bad_reply(request: &Request, cause: impl ToString) -> Error {
    Error::BadReply { call: request.to_string(), cause: cause.to_string() }
}

/// `phrase` is the text of the status line, which is all that some errors have.
pub fn interpret(request: &Request, status: u16, phrase: &str, body: &[u8]) -> Result<Reply> {
    // Guests and task logs can put any bytes into a string.
    let body = String::from_utf8_lossy(body);
    let json = serde_json::from_str::<Map<String, Value>>(&body);
    if !(200..300).contains(&status) {
        return Err(failure(request, status, phrase, &body, json.ok()));
    }
    let mut siblings = json.map_err(|error| bad_reply(request, format!("it is not the API's JSON ({error})")))?;
    let data = siblings.remove("data").ok_or_else(|| bad_reply(request, "it has no \"data\" field"))?;
    Ok(Reply { data, siblings })
}

fn failure(request: &Request, status: u16, phrase: &str, body: &str, json: Option<Map<String, Value>>) -> Error {
    let text = match &json {
        Some(json) => json.get("message").and_then(Value::as_str),
        None => Some(body.trim()).filter(|body| !body.starts_with('<')),
    };
    let text = text.map(str::trim).filter(|text| !text.is_empty()).unwrap_or(phrase);
    let message: String = text.chars().take(MAX_MESSAGE_CHARS).collect();
    let call = request.to_string();
    match status {
        401 => Error::Auth { user: String::new(), message },
        403 => {
            let (path, privilege) = missing_privilege(&message).unzip();
            Error::Permission { call, message, path, privilege }
        }
        595..=599 => {
            Error::NodeUnreachable { node: request.path.node().unwrap_or("localhost").to_owned(), status, message }
        }
        _ => Error::Api { call, status, message, parameters: json.as_ref().map(parameter_errors).unwrap_or_default() },
    }
}

fn parameter_errors(json: &Map<String, Value>) -> Vec<(String, String)> {
    let errors = json.get("errors").and_then(Value::as_object).into_iter().flatten();
    errors
        .map(|(name, problem)| (name.clone(), lenient::as_text(problem).unwrap_or_default().trim().to_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Method, Outcome, path};

    fn error(status: u16, phrase: &str, body: &str) -> Error {
        let request = Request::new(Method::Post, path!("nodes", "pve2", "qemu"), ());
        interpret(&request, status, phrase, body.as_bytes()).unwrap_err()
    }

    #[test]
    fn the_message_comes_from_json_then_the_body_then_the_status_line() {
        assert_eq!(error(500, "a", r#"{"data":null,"message":"a\nb\n"}"#).message(), Some("a\nb"));
        assert_eq!(error(501, "a", "plain").message(), Some("plain"));
        assert_eq!(error(500, "a", r#"{"data":null}"#).message(), Some("a"));
        assert_eq!(error(502, "Bad Gateway", "<html>").message(), Some("Bad Gateway"));
    }

    #[test]
    fn errors_are_typed() {
        let refused =
            error(400, "", r#"{"message":"Parameter verification failed.\n","errors":{"cores":"too few\n"}}"#);
        assert_eq!(refused.parameter_errors(), [("cores".to_owned(), "too few".to_owned())]);
        let card = error(400, "", r#"{"errors":{"net0":"invalid format - format error\nnet0.mtu: too low\n"}}"#);
        assert!(
            refused.refused_parameters().chain(card.refused_parameters()).eq([("cores", None), ("net0", Some("mtu"))])
        );
        assert!(matches!(
            error(403, "Permission check failed (/vms/100, VM.Audit|VM.Allocate)", ""),
            Error::Permission { path: Some(path), privilege: Some(privilege), .. }
                if path == "/vms/100" && privilege == "VM.Audit|VM.Allocate"
        ));
        assert_eq!(error(595, "No route to host", "").outcome(), Outcome::NeverSent);
        assert_eq!(error(596, "Connection timed out", "").outcome(), Outcome::MayHaveHappened);
    }

    #[test]
    fn deep_nesting_and_web_pages_are_bad_replies() {
        let deep = format!(r#"{{"data":{}"#, "[".repeat(100_000));
        assert!(error(200, "OK", &deep).to_string().contains("recursion limit"));
        assert!(matches!(error(200, "OK", "<html>"), Error::BadReply { .. }));
    }
}
