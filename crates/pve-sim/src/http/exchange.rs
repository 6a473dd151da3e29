//! One request, from its headers to its reply.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Request, Response};
use serde_json::Value;

use super::response::Outcome;
use super::{Cut, LoggedRequest, multipart};
use crate::access::{Caller, Credentials};
use crate::api::{AuthorizedCall, Params, Perm};
use crate::areas::ROUTER;
use crate::task::pause;
use crate::{ApiError, Cluster};

const API_PREFIX: &str = "/api2/json";
const MAX_BODY: u64 = 512 << 10;
const MAX_HEADER_LINES: usize = 64;
const MAX_HEADER_BYTES: usize = 8 << 10;

pub(super) async fn answer(cluster: Cluster, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Cut> {
    let (head, body) = request.into_parts();
    if head.uri.path().starts_with("/_sim/") {
        return control(&cluster, &head, body).await.to_response().ok_or(Cut);
    }
    // A call goes on when its client hangs up.
    tokio::spawn(Exchange::open(cluster, head, &body).complete(body)).await.ok().flatten().ok_or(Cut)
}

fn query(head: &Parts) -> Params {
    Params::from_form(head.uri.query().unwrap_or_default().as_bytes())
}

async fn control(cluster: &Cluster, head: &Parts, body: Incoming) -> Outcome {
    let Ok(bytes) = body.collect().await.map(|body| body.to_bytes()) else { return Outcome::Cut };
    let body = if bytes.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(&bytes) };
    let body = body.map_err(|error| ApiError::new(400, format!("the body is not JSON: {error}")));
    body.and_then(|body| cluster.control(head.method.as_str(), head.uri.path(), query(head), body))
        .map_or_else(Outcome::Failed, Outcome::Done)
}

struct Exchange {
    cluster: Cluster,
    head: Parts,
    /// What follows `/api2/json`.
    path: String,
    length: u64,
    log_id: u64,
}

impl Exchange {
    fn open(cluster: Cluster, head: Parts, body: &Incoming) -> Self {
        let path = head.uri.path().strip_prefix(API_PREFIX).unwrap_or(head.uri.path()).to_owned();
        let length = body.size_hint().lower();
        let route = ROUTER.find(head.method.as_str(), &path, cluster.release()).map(|(route, _)| route.pattern);
        let log_id = cluster.with(|state| state.requests.open(head.method.as_str(), &path, route, length));
        Self { cluster, head, path, length, log_id }
    }

    fn log(&self, change: impl FnOnce(&mut LoggedRequest)) {
        self.cluster.with(|state| state.requests.update(self.log_id, change));
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    fn is_upload(&self) -> bool {
        self.head.method == "POST" && crate::schema::matches("/nodes/[^/]+/storage/[^/]+/upload", &self.path)
    }

    async fn complete(self, body: Incoming) -> Option<Response<Full<Bytes>>> {
        let (latency, auth_failure) = self.cluster.with(|state| (state.settings.latency, state.settings.auth_failure));
        pause(latency).await;
        let outcome = self.process(body).await.unwrap_or_else(|refusal| refusal);
        if outcome.status() == Some(401) {
            pause(auth_failure).await;
        }
        let mut response = outcome.to_response();
        let size = response.as_ref().map_or(0, |response| response.body().size_hint().lower());
        self.log(|entry| entry.close(outcome.status(), outcome.json(), size));
        if let Some(response) = response.as_mut().filter(|_| self.is_upload()) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn process(&self, body: Incoming) -> Result<Outcome, Outcome> {
        self.check_head()?;
        let caller = self.authenticate()?;
        self.log(|entry| entry.caller = caller.to_string());
        let admit = |params| self.cluster.admit(caller.clone(), self.head.method.as_str(), &self.path, params);
        let (mut params, upload) = if self.is_upload() {
            admit(query(&self.head))?;
            let idle_timeout = self.cluster.with(|state| state.settings.idle_timeout);
            let content_type = self.header("content-type").unwrap_or_default();
            let (params, file) = multipart::read(content_type, body, query(&self.head), idle_timeout).await?;
            (params, Some(file))
        } else {
            (self.read_params(body).await?, None)
        };
        params.merge(query(&self.head));
        self.log(|entry| entry.set_params(&params));
        let mut admitted = admit(params)?;
        admitted.call.upload = upload;
        Ok(self.run_with_faults(admitted).await)
    }

    fn check_head(&self) -> Result<(), Outcome> {
        let (method, headers) = (self.head.method.as_str(), &self.head.headers);
        let size: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum();
        let down = self.cluster.with(|state| state.nodes.members.first().is_some_and(|node| !node.online));
        if down || headers.len() >= MAX_HEADER_LINES || size >= MAX_HEADER_BYTES {
            return Err(Outcome::Cut);
        }
        let problem = match method {
            _ if !["GET", "POST", "PUT", "DELETE"].contains(&method) => format!("method '{method}' not available"),
            _ if headers.contains_key("transfer-encoding") => "chunked transfer encoding not supported".to_owned(),
            _ if !self.head.uri.path().starts_with(API_PREFIX) => format!("no such file '{}'", self.path),
            _ => return Ok(()),
        };
        Err(Outcome::refused(501, problem))
    }

    fn authenticate(&self) -> Result<Caller, Outcome> {
        let route = ROUTER.find(self.head.method.as_str(), &self.path, self.cluster.release());
        if route.is_some_and(|(route, _)| matches!(route.perm, Perm::World)) {
            return Ok(Caller::default());
        }
        let credentials = Credentials {
            authorization: self.header("authorization"),
            cookie: self.header("cookie"),
            csrf_token: self.header("csrfpreventiontoken"),
            needs_csrf_token: self.head.method != "GET" && !self.is_upload(),
        };
        self.cluster.with(|state| credentials.verify(state)).map_err(|why| Outcome::Bare(ApiError::new(401, why)))
    }

    async fn read_params(&self, body: Incoming) -> Result<Params, Outcome> {
        let method = self.head.method.as_str();
        match self.length {
            0 => return Ok(Params::default()),
            _ if matches!(method, "GET" | "DELETE") => {
                return Err(Outcome::refused(501, format!("Unexpected content for method '{method}'")));
            }
            length if length > MAX_BODY => return Err(Outcome::refused(501, "for data too large")),
            _ => {}
        }
        let bytes = body.collect().await.map_err(|_| Outcome::Cut)?.to_bytes();
        match self.header("content-type").and_then(|text| text.split(';').next()).map(str::trim) {
            None | Some("application/x-www-form-urlencoded") => Ok(Params::from_form(&bytes)),
            Some("application/json") => serde_json::from_slice(&bytes)
                .map(|object| Params::from_json(&object))
                .map_err(|error| Outcome::refused(500, format!("malformed JSON string, {error}"))),
            Some(other) => Err(Outcome::refused(506, format!("upload 'Content-Type '{other}' not implemented"))),
        }
    }

    async fn run_with_faults(&self, mut admitted: AuthorizedCall) -> Outcome {
        let faults = self.cluster.with(|state| state.faults.fire(&self.path, &admitted));
        admitted.call.task_fault = faults.iter().find_map(|fault| fault.on_task());
        for fault in faults.iter().filter(|fault| !fault.after) {
            if let Some(outcome) = fault.strike(&self.cluster).await {
                return outcome;
            }
        }
        let outcome = proxy(admitted).await.map_or_else(Outcome::from, Outcome::from);
        for fault in faults.iter().filter(|fault| fault.after) {
            if let Some(outcome) = fault.strike(&self.cluster).await {
                return outcome;
            }
        }
        outcome
    }
}

/// Runs a call on one of its node's workers. The proxy may give up, but the handler never does.
async fn proxy(admitted: AuthorizedCall) -> crate::Result<crate::api::Reply> {
    admitted.reach_node()?;
    let (workers, link, patience) = admitted.call.cluster.with(|state| {
        let node = state.nodes.get(&admitted.call.node)?;
        let link = node.link.open().ok_or_else(ApiError::no_route)?;
        Ok::<_, ApiError>((node.workers.clone(), link, state.settings.proxy_timeout))
    })?;
    let handler = tokio::spawn(async move {
        let _worker = workers.acquire().await;
        let (cluster, route) = (admitted.call.cluster.clone(), admitted.route);
        let reply = admitted.run().await;
        let entries = reply
            .iter()
            .filter_map(|reply| reply.data.as_array())
            .flatten()
            .filter(|row| row.get("vmid").or(row.get("pos")).is_some())
            .count();
        let name = format!("{} {}", route.method, route.pattern);
        pause(cluster.with(|state| {
            state.costs.get(&name).or(state.costs.get("default")).map(|cost| cost.of(entries)).unwrap_or_default()
        }))
        .await;
        reply
    });
    match tokio::time::timeout(patience, link.run_until_cancelled(handler)).await {
        Ok(Some(Ok(reply))) => reply,
        Ok(Some(Err(panic))) => Err(ApiError::failed(format!("a handler of pve-sim failed: {panic}"))),
        Ok(None) | Err(_) => Err(ApiError::new(596, "Connection timed out")),
    }
}
