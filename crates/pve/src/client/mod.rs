//! The request pipeline: retry, then login, then the bound on requests in flight, then HTTP.

mod auth;
mod reply;
mod retry;
mod root_ticket;
mod transport;
mod upload;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::auth::Auth;
pub use self::reply::{MAX_REPLY_BYTES, Reply};
pub(crate) use self::retry::backoff;
use self::transport::Transport;
use crate::cluster::ClusterCache;
use crate::request::Request;
use crate::{ApiPath, Config, Error, Method, Outcome, Params, PerKey, Result, ssh};

/// How long a write or a task may go on after cancellation, so that its result can still be recorded.
const CANCELLATION_GRACE: Duration = Duration::from_secs(5);

/// A connection to one cluster. Clones share everything.
#[derive(Clone)]
pub struct Client {
    /// Behind `dyn`, or the compiler proves all of reqwest and russh `Sync` again in each async method that holds a
    /// client, which takes it minutes.
    pub(crate) shared: Arc<dyn Deref<Target = Shared> + Send + Sync>,
    cancellation: CancellationToken,
    logs_values: bool,
    uses_root_ticket: bool,
    pub(crate) on_progress: Option<Arc<dyn Fn(String) + Send + Sync>>,
}

pub(crate) struct Shared {
    transport: Transport,
    auth: Auth,
    root_ticket: root_ticket::RootTicket,
    max_requests_per_node: usize,
    slots: PerKey<String, Semaphore>,
    /// By node, the questions to guest agents that may be open at once.
    pub agent_questions: PerKey<String, Semaphore>,
    pub agent_lines: PerKey<crate::Vmid, tokio::sync::Mutex<()>>,
    pub cluster: ClusterCache,
    pub listings: crate::storage::Listings,
    pub ssh: ssh::Pool,
    pub task_times: crate::task::Times,
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("endpoint", &self.endpoint()).finish_non_exhaustive()
    }
}

impl Client {
    /// Checks the settings. Neither the network nor the system's certificates are touched until the first call.
    pub fn new(config: Config, cancellation: CancellationToken) -> Result<Self> {
        let shared = Shared {
            transport: Transport::new(&config)?,
            auth: Auth::new(config.credentials)?,
            root_ticket: Default::default(),
            max_requests_per_node: config.max_requests_per_node.clamp(1, Semaphore::MAX_PERMITS),
            slots: PerKey::default(),
            agent_questions: PerKey::default(),
            agent_lines: PerKey::default(),
            cluster: ClusterCache::default(),
            listings: Default::default(),
            ssh: ssh::Pool::new(config.ssh),
            task_times: Default::default(),
        };
        Ok(Self {
            shared: Arc::new(Box::new(shared)),
            cancellation,
            logs_values: true,
            uses_root_ticket: false,
            on_progress: None,
        })
    }

    /// The URL of the endpoint in use, which changes on a failover.
    pub fn endpoint(&self) -> &str {
        self.shared.transport.base_url()
    }

    /// `user@realm`, or `user@realm!name` for a token.
    pub fn user(&self) -> &str {
        self.shared.auth.user()
    }

    /// Whether root-only settings are allowed. A token of root is not root.
    pub fn is_root_pam(&self) -> bool {
        self.user() == "root@pam"
    }

    /// False if any certificate is accepted.
    pub fn checks_certificates(&self) -> bool {
        !self.shared.transport.insecure
    }

    /// The token that ends this client's calls and waits.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    /// A clone that ignores cancellation, for a short clean-up or a last read.
    #[must_use]
    pub fn uncancellable(&self) -> Self {
        Self { cancellation: CancellationToken::new(), ..self.clone() }
    }

    /// A clone that logs no value of a parameter, for calls in which any of them may be a secret.
    #[must_use]
    pub fn logging_no_values(&self) -> Self {
        Self { logs_values: false, ..self.clone() }
    }

    /// A clone that passes on a line from the log of a long task every few seconds.
    #[must_use]
    pub fn reporting_to(&self, on_progress: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(on_progress)), ..self.clone() }
    }

    /// Reads, and tries again after a failure that may pass.
    pub async fn get<T: DeserializeOwned>(&self, path: impl Into<ApiPath>, params: impl Into<Params>) -> Result<T> {
        Ok(self.call(Method::Get, path, params).await?.data)
    }

    /// Sends a POST. It is repeated only if it did not run, and its task is not waited for.
    pub async fn post<T: DeserializeOwned>(&self, path: impl Into<ApiPath>, params: impl Into<Params>) -> Result<T> {
        Ok(self.call(Method::Post, path, params).await?.data)
    }

    /// Sends a PUT, in the same way as [`Self::post`].
    pub async fn put<T: DeserializeOwned>(&self, path: impl Into<ApiPath>, params: impl Into<Params>) -> Result<T> {
        Ok(self.call(Method::Put, path, params).await?.data)
    }

    /// Sends a DELETE, in the same way as [`Self::post`].
    pub async fn delete<T: DeserializeOwned>(&self, path: impl Into<ApiPath>, params: impl Into<Params>) -> Result<T> {
        Ok(self.call(Method::Delete, path, params).await?.data)
    }

    /// A read that is not retried, for callers that poll or must not wait.
    pub async fn get_once<T: DeserializeOwned>(
        &self,
        path: impl Into<ApiPath>,
        params: impl Into<Params>,
    ) -> Result<T> {
        let request = Request { shows_values: self.logs_values, ..Request::new(Method::Get, path, params) };
        Ok(self.attempt(&request).await?.decode(&request)?.data)
    }

    /// Any call, with the fields that come beside `data`.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: impl Into<ApiPath>,
        params: impl Into<Params>,
    ) -> Result<Reply<T>> {
        let request = Request { shows_values: self.logs_values, ..Request::new(method, path, params) };
        self.send(&request).await?.decode(&request)
    }

    /// Boxed, like [`Self::attempt`], to keep the pipeline out of each caller's future.
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(self.retrying(request.method, || self.attempt(request)))
    }

    /// Proxmox takes this only from a login, and from anyone but root only with that login's own password.
    pub async fn set_password(&self, user: &str, password: &str) -> Result<()> {
        let own = self.shared.auth.password().filter(|_| !self.is_root_pam());
        let params = Params::new().with("userid", user).with("password", password);
        self.put(crate::path!("access", "password"), params.with_opt("confirmation-password", own)).await
    }

    async fn retrying<F: Future<Output = Result<Reply>>>(
        &self,
        method: Method,
        attempt: impl Fn() -> F,
    ) -> Result<Reply> {
        let (mut first_failure, mut failures) = (None, 0);
        loop {
            let error = match attempt().await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            failures += 1;
            let history = retry::History {
                failures: failures / self.shared.transport.endpoint_count(),
                elapsed: first_failure.get_or_insert_with(Instant::now).elapsed(),
                ever_answered: self.shared.transport.ever_answered(),
            };
            if !retry::should_retry(method, &error, history) {
                return Err(error);
            }
            tracing::debug!(%error, failures, "trying again");
            self.before_sending(tokio::time::sleep(retry::pause(&error, failures))).await?;
        }
    }

    fn attempt<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply>> {
        let queue = request.path.node().unwrap_or_default();
        Box::pin(self.authorized(request.method, queue, |proof| self.shared.transport.send(request, proof)))
    }

    /// Sends a request, and once more if its ticket had expired: a 401 means that it did not run.
    async fn authorized<F>(&self, method: Method, queue: &str, send: impl Fn(HeaderMap) -> F) -> Result<Reply>
    where
        F: Future<Output = Result<Reply>>,
    {
        let Shared { transport, auth, .. } = &**self.shared;
        let mut rejected = None;
        loop {
            let proof = match self.proof_of_root(method, queue).await? {
                Some(proof) => proof,
                None => self.before_sending(auth.proof(transport, rejected.as_ref())).await??,
            };
            let slots =
                self.shared.slots.get_or(queue.to_owned(), || Semaphore::new(self.shared.max_requests_per_node));
            let _slot = self.before_sending(slots.acquire()).await?;
            let exchange = send(proof.headers());
            let result = match method {
                Method::Get => self.before_sending(exchange).await?,
                _ => self.with_grace(exchange).await?,
            };
            match result {
                Err(Error::Auth { .. }) if rejected.is_none() && auth.can_log_in_again() => rejected = Some(proof),
                result => return result.map_err(|error| auth.name_user(error)),
            }
        }
    }

    /// Runs work that changes nothing, and drops it on cancellation.
    pub(crate) async fn before_sending<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.unless_cancelled(Outcome::NeverSent, work).await
    }

    pub(crate) async fn unless_cancelled<T>(&self, outcome: Outcome, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.cancellation.cancelled() => Err(Error::Cancelled { outcome }),
            value = work => Ok(value),
        }
    }

    /// Runs work whose result is worth a short wait after cancellation.
    pub(crate) async fn with_grace<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let grace = async {
            self.cancellation.cancelled().await;
            tokio::time::sleep(CANCELLATION_GRACE).await;
        };
        tokio::select! {
            value = work => Ok(value),
            () = grace => Err(Error::Cancelled { outcome: Outcome::MayHaveHappened }),
        }
    }
}
