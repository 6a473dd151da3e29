//! The shapes that Proxmox's replies take.

use bytes::Bytes;
use http_body_util::Full;
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::{Value, json};

use crate::ApiError;
use crate::api::Reply;

pub(super) enum Outcome {
    /// JSON with status 200.
    Done(Value),
    /// An error of the API, with a JSON body.
    Failed(ApiError),
    /// An error of the HTTP layer, with its text as the body.
    Refused(ApiError),
    /// An error with a reason phrase and no body.
    Bare(ApiError),
    Cut,
}

impl From<Reply> for Outcome {
    fn from(reply: Reply) -> Self {
        Self::Done(reply.into_json())
    }
}

impl From<ApiError> for Outcome {
    fn from(error: ApiError) -> Self {
        if (595..=599).contains(&error.status) { Self::Bare(error) } else { Self::Failed(error) }
    }
}

impl Outcome {
    pub fn refused(status: u16, message: impl Into<String>) -> Self {
        Self::Refused(ApiError::new(status, message))
    }

    pub fn error(&self) -> Option<&ApiError> {
        match self {
            Self::Failed(error) | Self::Refused(error) | Self::Bare(error) => Some(error),
            Self::Done(_) | Self::Cut => None,
        }
    }

    /// `None` if there is no reply.
    pub fn status(&self) -> Option<u16> {
        (!matches!(self, Self::Cut)).then(|| self.error().map_or(200, |error| error.status))
    }

    pub fn json(&self) -> Option<Value> {
        match self {
            Self::Done(body) => Some(body.clone()),
            Self::Failed(error) => {
                let mut body = json!({"data": null, "message": format!("{}\n", error.message)});
                if !error.errors.is_empty() {
                    body["errors"] = json!(error.errors);
                }
                Some(body)
            }
            _ => None,
        }
    }

    pub fn to_response(&self) -> Option<Response<Full<Bytes>>> {
        let mut response = Response::new(Full::default());
        *response.status_mut() = StatusCode::from_u16(self.status()?).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if let Some(body) = self.json() {
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json;charset=UTF-8"));
            *response.body_mut() = body.to_string().into();
        } else if let Self::Refused(error) = self {
            *response.body_mut() = error.message.clone().into();
        }
        let first_line = self.error().and_then(|error| error.message.lines().next());
        if let Some(phrase) = first_line.and_then(|line| ReasonPhrase::try_from(line.as_bytes()).ok()) {
            response.extensions_mut().insert(phrase);
        }
        Some(response)
    }
}
