//! A real cluster keeps no request log for us, so the provider's own debug log stands in.

use pve_sim::LoggedRequest;
use regex_lite::Regex;
use serde_json::Value;

/// The requests that were answered. Their parameters are taken without their values.
pub fn requests_in(log: &str) -> Vec<LoggedRequest> {
    let line = Regex::new(r"(?m): (GET|POST|PUT|DELETE) (/.*?): (.*pve::client::transport.*)$").unwrap();
    let (status, name) = (Regex::new(r"status=(\d+)").unwrap(), Regex::new(r#"[\[ ]\\"([\w-]+)="#).unwrap());
    let request = |found: regex_lite::Captures<'_>| LoggedRequest {
        method: found[1].to_owned(),
        path: found[2].to_owned(),
        params: name.captures_iter(&found[3]).map(|name| (name[1].to_owned(), Value::Null)).collect(),
        status: status.captures(&found[3]).map(|status| status[1].parse().unwrap()),
        ..LoggedRequest::default()
    };
    line.captures_iter(log).map(request).collect()
}
