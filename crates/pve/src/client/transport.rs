//! One HTTP exchange.

use std::error::Error as StdError;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Proxy, RequestBuilder, Response};
use secrecy::ExposeSecret;
use tokio::sync::OnceCell;

use super::reply::{self, MAX_REPLY_BYTES, Reply};
use crate::request::Request;
use crate::{Config, Error, Method, Result, TlsVersion, root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the two proxy hops of 30 s that a request can take inside a cluster.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
/// Proxmox closes a connection after 5 s of silence. A write that races that close could not be repeated.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Transport {
    base_urls: Vec<String>,
    /// Which of them is in use. It moves on when that one fails, and never back by itself.
    current: AtomicUsize,
    pub insecure: bool,
    min_tls: TlsVersion,
    roots: Option<Vec<Certificate>>,
    headers: HeaderMap,
    proxy: Option<Proxy>,
    /// Built on first use, because loading the system's roots is slow and many runs make no call.
    http: OnceCell<reqwest::Client>,
    ever_answered: AtomicBool,
}

impl Transport {
    pub fn new(config: &Config) -> Result<Self> {
        Ok(Self {
            base_urls: config.base_urls()?,
            current: AtomicUsize::new(0),
            insecure: config.insecure,
            min_tls: config.min_tls,
            roots: config.ca_pem.as_deref().map(parse_roots).transpose()?,
            headers: parse_headers(config)?,
            proxy: config.proxy.as_ref().map(|url| parse_proxy(url.expose_secret())).transpose()?,
            http: OnceCell::new(),
            ever_answered: AtomicBool::new(false),
        })
    }

    pub fn base_url(&self) -> &str {
        &self.base_urls[self.current.load(Ordering::Relaxed)]
    }

    pub fn endpoint_count(&self) -> u32 {
        self.base_urls.len().try_into().unwrap_or(u32::MAX)
    }

    /// Many requests fail together, and only the first of them moves on.
    fn leave(&self, failed: usize) {
        let next = (failed + 1) % self.base_urls.len();
        if self.current.compare_exchange(failed, next, Ordering::Relaxed, Ordering::Relaxed).is_ok() && next != failed {
            tracing::info!(from = self.base_urls[failed], to = self.base_urls[next], "changing the endpoint");
        }
    }

    pub fn ever_answered(&self) -> bool {
        self.ever_answered.load(Ordering::Relaxed)
    }

    pub async fn send(&self, request: &Request, auth: HeaderMap) -> Result<Reply> {
        let form = request.params.encode();
        let builder = match request.method {
            Method::Get | Method::Delete => self.prepare(request, &form).await?,
            Method::Post | Method::Put => self
                .prepare(request, "")
                .await?
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .header(CONTENT_LENGTH, form.len())
                .body(form),
        };
        self.exchange(request, builder.headers(auth).timeout(REQUEST_TIMEOUT)).await
    }

    pub async fn prepare(&self, request: &Request, query: &str) -> Result<RequestBuilder> {
        let separator = if query.is_empty() { "" } else { "?" };
        let url = format!("{}/api2/json{}{separator}{query}", self.base_url(), request.path.encode()?);
        let http = self.http.get_or_try_init(|| async { self.build() }).await?;
        Ok(http.request(request.method.into(), url))
    }

    pub async fn exchange(&self, request: &Request, builder: RequestBuilder) -> Result<Reply> {
        let started = Instant::now();
        let used = self.current.load(Ordering::Relaxed);
        let mut response = builder.send().await.map_err(|error| self.classify(used, request, error))?;
        self.ever_answered.store(true, Ordering::Relaxed);
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.classify(used, request, error))? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(reply::bad_reply(request, format!("it is larger than {} MiB", MAX_REPLY_BYTES >> 20)));
            }
            body.extend_from_slice(&chunk);
        }
        let status = response.status().as_u16();
        tracing::debug!(params = ?crate::secrets::for_the_log(&request.params, request.shows_values), status, elapsed = ?started.elapsed(), "{request}");
        reply::interpret(request, status, &reason_phrase(&response), &body)
    }

    fn build(&self) -> Result<reqwest::Client> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("ferrox/", env!("CARGO_PKG_VERSION")))
            .default_headers(self.headers.clone())
            .http1_only()
            // A redirect would carry the ticket and the extra headers to wherever it points.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .tls_version_min(self.min_tls.into())
            .tls_danger_accept_invalid_certs(self.insecure);
        if let Some(roots) = &self.roots {
            builder = builder.tls_certs_only(roots.clone());
        }
        if let Some(proxy) = &self.proxy {
            builder = builder.proxy(proxy.clone());
        }
        builder.build().map_err(|error| Error::Tls {
            endpoint: self.base_url().to_owned(),
            cause: root_cause(&error),
            bad_certificate: true,
        })
    }

    fn classify(&self, used: usize, request: &Request, error: reqwest::Error) -> Error {
        self.leave(used);
        let error = error.without_url();
        let cause = root_cause(&error);
        if !error.is_connect() {
            return Error::ConnectionLost { call: request.to_string(), cause };
        }
        let endpoint = self.base_urls[used].clone();
        match tls_error(&error) {
            Some(tls) => {
                Error::Tls { endpoint, cause, bad_certificate: matches!(tls, rustls::Error::InvalidCertificate(_)) }
            }
            None => Error::Connect { endpoint, cause },
        }
    }
}

fn tls_error<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a rustls::Error> {
    // `io::Error::source` skips the error that it wraps.
    let inner = |error: &&'a (dyn StdError + 'static)| match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|wrapped| wrapped as &(dyn StdError + 'static)),
        None => (*error).source(),
    };
    std::iter::successors(Some(error), inner).find_map(|error| error.downcast_ref())
}

fn reason_phrase(response: &Response) -> String {
    match response.extensions().get::<hyper::ext::ReasonPhrase>() {
        Some(phrase) => String::from_utf8_lossy(phrase.as_bytes()).into_owned(),
        None => response.status().canonical_reason().unwrap_or_default().to_owned(),
    }
}

fn parse_roots(pem: &str) -> Result<Vec<Certificate>> {
    Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty()).ok_or_else(|| Error::Setting {
        name: "ca_certificate",
        problem: "holds no PEM certificate. Give the text of the file, not its path".into(),
    })
}

fn parse_proxy(url: &str) -> Result<Proxy> {
    let known = ["http://", "https://", "socks5://", "socks5h://"].iter().any(|scheme| url.starts_with(scheme));
    Proxy::all(url).ok().filter(|_| known).ok_or_else(|| Error::Setting {
        name: "proxy_url",
        problem: "must be a URL that starts with http://, https://, socks5:// or socks5h://".into(),
    })
}

fn parse_headers(config: &Config) -> Result<HeaderMap> {
    const OURS: [&str; 6] =
        ["authorization", "cookie", "csrfpreventiontoken", "content-length", "content-type", "transfer-encoding"];
    let parse = |name: &str, value: &str| {
        let invalid = |why: &str| Error::Setting { name: "headers", problem: format!("has {name:?}, {why}") };
        let name = HeaderName::try_from(name).map_err(|_| invalid("which is not a header name"))?;
        if OURS.contains(&name.as_str()) {
            return Err(invalid("which is needed to talk to Proxmox itself"));
        }
        Ok((
            name,
            secret_header(value).ok_or_else(|| invalid("whose value holds a line break or a control character"))?,
        ))
    };
    config.headers.iter().map(|(name, value)| parse(name, value.expose_secret())).collect()
}

pub fn secret_header(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(value).ok()?;
    value.set_sensitive(true);
    Some(value)
}
