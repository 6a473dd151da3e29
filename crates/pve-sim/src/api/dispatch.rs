//! Proxmox's order of checks: route, permission, proxy, parameters, handler.

use serde_json::Value;

use super::{Call, Control, Params, Reply, Route};
use crate::access::Caller;
use crate::areas::ROUTER;
use crate::schema::check_all_in;
use crate::{ApiError, Cluster, Result, fail};

/// A call that has a route and the permission for it.
pub struct AuthorizedCall {
    /// The route that matched the method and path.
    pub route: &'static Route,
    /// The call, whose parameters are not checked yet.
    pub call: Call,
}

impl AuthorizedCall {
    /// Fails as the proxy does when the call's node can't be reached.
    pub fn reach_node(&self) -> Result<()> {
        let name = &self.call.node;
        match self.call.cluster.with(|state| state.nodes.get(name).map(|node| node.online)) {
            Ok(true) => Ok(()),
            Ok(false) => Err(ApiError::no_route()),
            Err(_) => fail!(
                "hostname lookup '{name}' failed - failed to get address info for: {name}: Name or service not known"
            ),
        }
    }

    /// Reaches the call's node, checks the parameters and runs the handler.
    pub async fn run(self) -> Result<Reply> {
        self.reach_node()?;
        let errors = check_all_in(self.route.params.iter(), self.call.params.entries(), self.call.cluster.release());
        if !errors.is_empty() {
            return Err(ApiError::params(errors));
        }
        let handler = self.route.handler.as_ref();
        handler.ok_or_else(|| not_implemented(self.route.method, self.route.pattern))?(self.call).await
    }
}

fn not_implemented(method: &str, path: &str) -> ApiError {
    ApiError::new(501, format!("Method '{method} {path}' not implemented"))
}

impl Cluster {
    /// Finds the route of a request, whose `path` is what follows `/api2/json`, and checks the caller's permission.
    pub fn admit(&self, caller: Caller, method: &str, path: &str, mut params: Params) -> Result<AuthorizedCall> {
        // No placeholder of a route matches white space.
        let found = ROUTER.find(method, path, self.release());
        let found = found.filter(|(_, from_path)| {
            from_path.iter().all(|(_, value)| !value.contains(|c: char| c.is_ascii_whitespace()))
        });
        let (route, from_path) = found.ok_or_else(|| not_implemented(method, path))?;
        if let Some((key, _)) = from_path.iter().find(|(key, value)| params.get(key).is_some_and(|own| own != *value)) {
            return Err(ApiError::param(key, "duplicate parameter (already defined in URI) with conflicting values!"));
        }
        params.merge(from_path);
        let state = self.state();
        if params.get("node") == Some("localhost") {
            params.set("node", state.nodes.entry());
        }
        let node = if route.proxied { params.text("node") } else { state.nodes.entry() }.to_owned();
        let call = Call { cluster: self.clone(), caller, node, params, upload: None, task_fault: None };
        route.perm.check(&state, &call)?;
        Ok(AuthorizedCall { route, call })
    }

    /// Makes an API call as `root@pam`, unseen by faults and the request log. If it starts a task, waits for that.
    pub async fn call(&self, method: &str, path: &str, params: &Value) -> Result<Value> {
        let reply = self.admit(Caller::root(), method, path, Params::from_json(params))?.run().await?;
        if let Some(upid) = reply.data.as_str().filter(|text| text.starts_with("UPID:")) {
            self.wait_for_task(upid).await?;
        }
        Ok(reply.data)
    }

    /// Serves a request under `/_sim/`.
    pub fn control(&self, method: &str, path: &str, mut params: Params, body: Value) -> Result<Value> {
        let unknown = || ApiError::new(404, format!("the simulator has no control '{method} {path}'"));
        let (handler, from_path) = ROUTER.find_control(method, path).ok_or_else(unknown)?;
        params.merge(from_path);
        handler(&mut self.state(), &Control { cluster: self.clone(), params, body })
    }
}
