//! The route table.

use futures_util::future::BoxFuture;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Call, Control, Params, Reply};
use crate::schema::{Param, TEXT, formats, req};
use crate::{ApiError, Release, Result, State, Version};

/// Who may make a call. It is checked before the parameters are; `{name}` in a path stands for a parameter.
#[derive(Clone, Copy)]
pub enum Perm {
    /// Needs no login.
    World,
    /// Anyone who is logged in; the handler checks or filters.
    User,
    /// `root@pam` itself, not a token of it.
    Root,
    /// Needs all of these privileges on the path.
    All(&'static str, &'static [&'static str]),
    /// Needs one of these privileges on the path.
    Any(&'static str, &'static [&'static str]),
    /// Whoever this function lets through.
    Custom(fn(&State, &Call) -> Result<()>),
}

impl Perm {
    /// Fails unless the caller may make the call.
    pub fn check(self, state: &State, call: &Call) -> Result<()> {
        let fill = |template: &str| {
            call.params
                .iter()
                .fold(template.to_owned(), |path, (key, value)| path.replace(&format!("{{{key}}}"), value))
        };
        match self {
            Perm::Root if !call.caller.is_root() => Err(ApiError::forbidden("user != root@pam")),
            Perm::World | Perm::User | Perm::Root => Ok(()),
            Perm::All(path, privileges) => state.access.check(&call.caller, &fill(path), privileges),
            Perm::Any(path, privileges) => state.access.check_any(&call.caller, &fill(path), privileges),
            Perm::Custom(check) => check(state, call),
        }
    }
}

type Handler = Box<dyn Fn(Call) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;
type ControlHandler = fn(&mut State, &Control) -> Result<Value>;

/// One method on one path, with its permission, parameters and handler.
pub struct Route {
    /// The HTTP method, in capitals.
    pub method: &'static str,
    /// As in Proxmox's schema. A last segment written `{name*}` takes the rest of the path.
    pub pattern: &'static str,
    /// Who may call it.
    pub perm: Perm,
    /// The parameters that it takes, those in the path included.
    pub params: Vec<Param>,
    segments: Vec<&'static str>,
    since: Release,
    until: Release,
    /// Whether the call is passed on to the node in its path.
    pub(super) proxied: bool,
    pub(super) handler: Option<Handler>,
}

impl Route {
    /// Adds parameters; call it once for each table.
    pub fn params(&mut self, table: &[Param]) -> &mut Self {
        self.params.splice(0..0, table.iter().copied());
        self
    }

    /// Makes the route exist only from this major version on.
    pub fn since(&mut self, version: Version) -> &mut Self {
        self.since_release(Release::first_of(version))
    }

    /// Makes the route exist only from this release on.
    pub fn since_release(&mut self, release: Release) -> &mut Self {
        self.since = release;
        self
    }

    /// Makes the route exist only up to and including this major version.
    pub fn until(&mut self, version: Version) -> &mut Self {
        self.until = Release::last_of(version);
        self
    }

    /// Runs on the node that was contacted, whichever node the path names.
    pub fn not_proxied(&mut self) -> &mut Self {
        self.proxied = false;
        self
    }

    /// Sets a handler that runs at once, with the state locked.
    pub fn run<T: Into<Reply>>(&mut self, handler: impl Fn(&mut State, &Call) -> Result<T> + Send + Sync + 'static) {
        self.handler = Some(Box::new(move |call| {
            let reply = handler(&mut call.cluster.state(), &call).map(Into::into);
            Box::pin(std::future::ready(reply))
        }));
    }

    /// Sets a handler that may wait, and locks the state itself when it needs it.
    pub fn run_async<T: Into<Reply>, F>(&mut self, handler: impl Fn(Call) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.handler = Some(Box::new(move |call| {
            let reply = handler(call);
            Box::pin(async move { reply.await.map(Into::into) })
        }));
    }
}

/// The routes of the API, and the requests under `/_sim/`.
#[derive(Default)]
pub struct Router {
    routes: Vec<Route>,
    controls: Vec<(&'static str, &'static str, ControlHandler)>,
}

impl Router {
    /// Adds a `GET` route.
    pub fn get(&mut self, pattern: &'static str, perm: Perm) -> &mut Route {
        self.add("GET", pattern, perm)
    }

    /// Adds a `POST` route.
    pub fn post(&mut self, pattern: &'static str, perm: Perm) -> &mut Route {
        self.add("POST", pattern, perm)
    }

    /// Adds a `PUT` route.
    pub fn put(&mut self, pattern: &'static str, perm: Perm) -> &mut Route {
        self.add("PUT", pattern, perm)
    }

    /// Adds a `DELETE` route.
    pub fn delete(&mut self, pattern: &'static str, perm: Perm) -> &mut Route {
        self.add("DELETE", pattern, perm)
    }

    /// Adds a route. Each `{name}` in the pattern becomes a required parameter.
    pub fn add(&mut self, method: &'static str, pattern: &'static str, perm: Perm) -> &mut Route {
        let path_param = |name| match name {
            "node" => req(name, formats::NODE),
            "vmid" => req(name, formats::VMID),
            "storage" => req(name, formats::STORAGE_ID),
            _ => req(name, TEXT),
        };
        let params = pattern.split('/').filter_map(placeholder).map(|name| path_param(name.trim_end_matches('*')));
        let index = self.routes.len();
        self.routes.push(Route {
            method,
            pattern,
            perm,
            params: params.collect(),
            segments: segments(pattern),
            since: Release::V8_4,
            until: Release::V9_2,
            proxied: pattern.starts_with("/nodes/{node}"),
            handler: None,
        });
        &mut self.routes[index]
    }

    /// Adds a route under `/_sim/`. These take and return plain JSON, and need no login.
    pub fn control(&mut self, method: &'static str, pattern: &'static str, handler: ControlHandler) {
        self.controls.push((method, pattern, handler));
    }

    /// The route for a request and its path parameters. A literal segment wins over a placeholder.
    /// Proxmox decodes a path before it splits it, so an encoded slash is a slash.
    pub(crate) fn find(&self, method: &str, path: &str, release: Release) -> Option<(&Route, Params)> {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let path = segments(&path);
        let offered = |route: &&Route| route.method == method && (route.since..=route.until).contains(&release);
        let matching =
            self.routes.iter().filter(offered).filter_map(|route| Some((route, bind(&route.segments, &path)?)));
        matching.min_by_key(|(route, _)| route.pattern.matches('{').count())
    }

    pub(crate) fn find_control(&self, method: &str, path: &str) -> Option<(ControlHandler, Params)> {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let offered = self.controls.iter().filter(|(known, ..)| *known == method);
        offered.filter_map(|(_, pattern, handler)| Some((*handler, bind(&segments(pattern), &segments(&path))?))).next()
    }
}

fn placeholder(segment: &str) -> Option<&str> {
    segment.strip_prefix('{')?.strip_suffix('}')
}

fn segments(path: &str) -> Vec<&str> {
    path.split('/').filter(|segment| !segment.is_empty()).collect()
}

fn bind(pattern: &[&str], path: &[&str]) -> Option<Params> {
    let takes_rest = || pattern.last().is_some_and(|last| last.ends_with("*}"));
    let is_long_enough = pattern.len() == path.len() || pattern.len() < path.len() && takes_rest();
    if !is_long_enough
        || !pattern.iter().zip(path).all(|(expected, given)| expected == given || expected.starts_with('{'))
    {
        return None;
    }
    let mut params = Params::default();
    for (index, name) in pattern.iter().enumerate().filter_map(|(index, part)| Some((index, placeholder(part)?))) {
        match name.strip_suffix('*') {
            Some(name) => params.set(name, path[index..].join("/")),
            None => params.set(name, path[index]),
        }
    }
    Some(params)
}
