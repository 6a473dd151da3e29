//! Tokens, tickets and their renewal.

use std::time::{Duration, SystemTime};

use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::transport::{Transport, secret_header};
use crate::request::Request;
use crate::{Credentials, Error, Method, Params, Result, lenient, path};

/// Half of a ticket's life.
const RENEW_AFTER: Duration = Duration::from_secs(3600);
const RENEW_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub struct Auth {
    user: String,
    credentials: Credentials,
    /// Held across a login, so that all callers wait for the same one.
    session: Mutex<Session>,
}

enum Session {
    None,
    Token(Proof),
    Ticket(Ticket),
    /// Each wrong password costs three seconds and counts towards a lock-out, so it is tried once.
    Refused(Error),
}

/// The headers that show who is calling.
#[derive(Clone, PartialEq)]
pub struct Proof(HeaderMap);

impl Proof {
    pub fn headers(&self) -> HeaderMap {
        self.0.clone()
    }
}

struct Ticket {
    text: SecretString,
    proof: Proof,
    /// By the wall clock, which goes on while a laptop sleeps.
    renew_at: SystemTime,
}

impl Ticket {
    fn new(text: &str, csrf_token: &str, issued: SystemTime) -> Option<Self> {
        let mut headers = HeaderMap::new();
        headers.insert(COOKIE, secret_header(&format!("PVEAuthCookie={text}"))?);
        headers.insert("csrfpreventiontoken", secret_header(csrf_token)?);
        Some(Self { text: text.into(), proof: Proof(headers), renew_at: issued + RENEW_AFTER })
    }
}

#[derive(Deserialize)]
struct Login {
    ticket: String,
    #[serde(rename = "CSRFPreventionToken", default)]
    csrf_token: String,
    #[serde(rename = "NeedTFA", default, deserialize_with = "lenient::flag")]
    needs_second_factor: bool,
}

impl Auth {
    pub fn new(credentials: Credentials) -> Result<Self> {
        let (user, session) = match &credentials {
            Credentials::Token(token) => token_session(token.expose_secret().trim()).ok_or(Error::Setting {
                name: "api_token",
                problem: "must have the form user@realm!name=secret".into(),
            })?,
            Credentials::Ticket { ticket, csrf_token } => {
                ticket_session(ticket.expose_secret().trim(), csrf_token.expose_secret().trim()).ok_or(
                    Error::Setting {
                        name: "auth_ticket",
                        problem: "must be a ticket from /access/ticket, which starts with PVE:user@realm:".into(),
                    },
                )?
            }
            Credentials::Password { username, .. } if username.contains('@') => (username.clone(), Session::None),
            Credentials::Password { .. } => {
                return Err(Error::Setting { name: "username", problem: "must end in a realm, like root@pam".into() });
            }
        };
        Ok(Self { user, credentials, session: Mutex::new(session) })
    }

    pub fn user(&self) -> &str {
        &self.user
    }

    pub fn password(&self) -> Option<&str> {
        match &self.credentials {
            Credentials::Password { password, .. } => Some(password.expose_secret()),
            _ => None,
        }
    }

    pub fn can_log_in_again(&self) -> bool {
        matches!(self.credentials, Credentials::Password { .. })
    }

    /// The transport does not know whose login was refused.
    pub fn name_user(&self, error: Error) -> Error {
        match error {
            Error::Auth { message, .. } => Error::Auth { user: self.user.clone(), message },
            other => other,
        }
    }

    /// Logs in or renews as needed. `rejected` is a proof that has just met a 401.
    pub async fn proof(&self, transport: &Transport, rejected: Option<&Proof>) -> Result<Proof> {
        let mut session = self.session.lock().await;
        match &mut *session {
            Session::Token(proof) => return Ok(proof.clone()),
            Session::Refused(error) => return Err(error.clone()),
            Session::Ticket(ticket) if rejected != Some(&ticket.proof) => {
                if SystemTime::now() >= ticket.renew_at {
                    self.renew(transport, ticket).await;
                }
                return Ok(ticket.proof.clone());
            }
            Session::Ticket(_) | Session::None => {}
        }
        match self.log_in(transport).await.map_err(|error| self.name_user(error)) {
            Ok(ticket) => {
                let proof = ticket.proof.clone();
                *session = Session::Ticket(ticket);
                Ok(proof)
            }
            Err(error @ Error::Auth { .. }) => {
                *session = Session::Refused(error.clone());
                Err(error)
            }
            // Whatever became of the login, the call that needed it was not sent.
            Err(error) if error.is_transient() && !matches!(error, Error::Connect { .. }) => {
                Err(Error::Connect { endpoint: transport.base_url().to_owned(), cause: error.to_string() })
            }
            Err(error) => Err(error),
        }
    }

    /// A failure is not fatal: the old ticket may have an hour left.
    async fn renew(&self, transport: &Transport, ticket: &mut Ticket) {
        let params = Params::new().with("password", ticket.text.expose_secret());
        match self.ask(transport, params).await.and_then(Login::into_ticket) {
            Ok(renewed) => *ticket = renewed,
            Err(error) => {
                tracing::debug!(%error, "could not renew the ticket");
                ticket.renew_at = SystemTime::now() + RENEW_AGAIN_AFTER;
            }
        }
    }

    async fn log_in(&self, transport: &Transport) -> Result<Ticket> {
        let refused = |message: &str| Error::Auth { user: self.user.clone(), message: message.to_owned() };
        let Credentials::Password { password, otp, .. } = &self.credentials else {
            return Err(refused("the ticket has expired"));
        };
        let first = self.ask(transport, Params::new().with("password", password.expose_secret())).await?;
        if !first.needs_second_factor {
            return first.into_ticket();
        }
        let otp = otp.as_ref().ok_or_else(|| refused("the user has a second factor, and no otp was given"))?;
        let answer = format!("totp:{}", otp.expose_secret());
        let params = Params::new().with("tfa-challenge", &first.ticket).with("password", answer);
        self.ask(transport, params).await?.into_ticket()
    }

    async fn ask(&self, transport: &Transport, params: Params) -> Result<Login> {
        let request = Request::new(Method::Post, path!("access", "ticket"), params.with("username", &self.user));
        let reply = transport.send(&request, HeaderMap::new()).await?;
        // A decoding error would quote the ticket.
        serde_json::from_value(reply.data).map_err(|_| no_ticket())
    }
}

impl Login {
    fn into_ticket(self) -> Result<Ticket> {
        Ticket::new(&self.ticket, &self.csrf_token, SystemTime::now()).ok_or_else(no_ticket)
    }
}

/// The headers for a ticket that was just signed, and when it should be renewed.
pub fn proof_of_ticket(text: &str, csrf_token: &str) -> Option<(Proof, SystemTime)> {
    let ticket = Ticket::new(text, csrf_token, SystemTime::now()).filter(|_| text.starts_with("PVE:"))?;
    Some((ticket.proof, ticket.renew_at))
}

fn no_ticket() -> Error {
    Error::Auth { user: String::new(), message: "the reply holds no usable ticket".into() }
}

fn token_session(token: &str) -> Option<(String, Session)> {
    let token = token.strip_prefix("PVEAPIToken=").unwrap_or(token);
    let (user, rest) = token.split_once('!').filter(|(user, _)| user.contains('@'))?;
    let (name, _) = rest.split_once('=').filter(|(name, secret)| !name.is_empty() && !secret.is_empty())?;
    let headers = HeaderMap::from_iter([(AUTHORIZATION, secret_header(&format!("PVEAPIToken={token}"))?)]);
    Some((format!("{user}!{name}"), Session::Token(Proof(headers))))
}

/// A ticket reads `PVE:<user>:<time of issue, in hex>::<signature>`.
fn ticket_session(text: &str, csrf_token: &str) -> Option<(String, Session)> {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8().ok()?;
    let mut fields = decoded.strip_prefix("PVE:")?.split(':');
    let user = fields.next()?.to_owned();
    let seconds = u32::from_str_radix(fields.next()?, 16).ok()?;
    let issued = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into());
    Some((user, Session::Ticket(Ticket::new(&decoded, csrf_token, issued)?)))
}
