//! When to send a request again.

use std::time::Duration;

use crate::{Error, Method, Outcome, Refusal};

/// No attempt starts later than this after the first failure, which may itself have taken longer.
const BUDGET: Duration = Duration::from_secs(45);

#[derive(Clone, Copy)]
pub struct History {
    pub failures: u32,
    pub elapsed: Duration,
    /// An endpoint that never answered is more likely mistyped than restarting.
    pub ever_answered: bool,
}

pub fn should_retry(method: Method, error: &Error, history: History) -> bool {
    let busy = error.is_lock_timeout()
        || (error.is(Refusal::WorkerFailed) && !locks_before_its_task(error))
        || (method == Method::Get && error.has_lost_a_race());
    let harmless = method == Method::Get || error.outcome() != Outcome::MayHaveHappened;
    let attempts = match error {
        _ if !history.ever_answered => 3,
        Error::NodeUnreachable { .. } => 6,
        _ => 9,
    };
    (busy || error.is_transient()) && harmless && history.failures < attempts && history.elapsed < BUDGET
}

/// A repeat of such a call would fail on what the first one left, and hide why.
fn locks_before_its_task(error: &Error) -> bool {
    let Error::Api { call, .. } = error else { return false };
    matches!(
        Vec::from_iter(call.split('/'))[..],
        ["POST ", "nodes", _, "qemu" | "lxc"] | ["POST ", "nodes", _, _, _, "clone" | "move_volume"]
    )
}

/// Waiting longer does not make a race easier to win.
pub fn pause(error: &Error, failures: u32) -> Duration {
    backoff(if error.has_lost_a_race() { 1 } else { failures })
}

/// Doubles from 100 ms to 5 s, with jitter so that callers who failed together do not return together.
pub fn backoff(failures: u32) -> Duration {
    let ceiling = (50_u64 << failures.min(7)).min(5000);
    Duration::from_millis(fastrand::u64(ceiling / 2..=ceiling))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: History = History { failures: 1, elapsed: Duration::ZERO, ever_answered: true };

    fn api(status: u16, message: &str) -> Error {
        Error::Api { call: String::new(), status, message: message.into(), parameters: Vec::new() }
    }

    fn unreachable(status: u16) -> Error {
        Error::NodeUnreachable { node: String::new(), status, message: String::new() }
    }

    #[test]
    fn a_write_is_repeated_only_if_it_did_not_run() {
        let cases = [
            (Error::Connect { endpoint: String::new(), cause: String::new() }, true, true),
            (Error::ConnectionLost { call: String::new(), cause: String::new() }, true, false),
            (unreachable(595), true, true),
            (unreachable(596), true, false),
            (api(504, "Gateway Timeout"), true, false),
            (api(429, "Too Many Requests"), true, true),
            (api(500, "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout"), true, true),
            (api(500, "got no worker upid - start worker failed"), true, true),
            (api(500, "VM is locked (backup)"), false, false),
        ];
        for (error, read, write) in cases {
            assert_eq!(should_retry(Method::Get, &error, FIRST), read, "read after {error:?}");
            assert_eq!(should_retry(Method::Post, &error, FIRST), write, "write after {error:?}");
        }
    }

    #[test]
    fn retries_end() {
        let error = api(503, "");
        assert!(!should_retry(Method::Get, &error, History { failures: 9, ..FIRST }));
        assert!(!should_retry(Method::Get, &error, History { elapsed: BUDGET, ..FIRST }));
        assert!(!should_retry(Method::Get, &error, History { failures: 3, ever_answered: false, ..FIRST }));
        assert!(backoff(u32::MAX) <= Duration::from_secs(5));
    }
}
