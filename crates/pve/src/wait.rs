//! Deadlines, and the one loop in which everything waits.

use std::time::Duration;

use tokio::time::Instant;

use crate::{Client, Error, Outcome, Result};

/// The moment at which a wait gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deadline(Instant);

impl Deadline {
    /// This long from now.
    pub fn after(duration: Duration) -> Self {
        const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
        Self(Instant::now() + duration.min(TEN_YEARS))
    }

    /// The time that is left, or zero.
    pub fn remaining(self) -> Duration {
        self.0.saturating_duration_since(Instant::now())
    }

    /// Whether no time is left.
    pub fn has_passed(self) -> bool {
        self.remaining().is_zero()
    }

    /// Drops `work` when the time is up. `what` completes "timed out waiting for".
    pub async fn limit<T>(self, what: &str, work: impl Future<Output = T>) -> Result<T> {
        tokio::time::timeout_at(self.0, work).await.map_err(|_| Error::Deadline { what: what.to_owned() })
    }
}

pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A share of the time already waited: quick things are seen quickly, and slow ones cost few requests.
fn pause_after(waited: Duration) -> Duration {
    (waited / 3).clamp(Duration::from_millis(25), LONGEST_PAUSE)
}

impl Client {
    /// Calls `probe` until it gives a value or an error. It is called at once, and for the last time at the deadline.
    /// `what` completes "timed out waiting for".
    pub async fn poll<T, F>(&self, deadline: Deadline, what: &str, mut probe: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let started = Instant::now();
        loop {
            if let Some(value) = probe().await? {
                return Ok(value);
            }
            if deadline.has_passed() {
                return Err(Error::Deadline { what: what.to_owned() });
            }
            let pause = pause_after(started.elapsed()).min(deadline.remaining());
            self.unless_cancelled(Outcome::MayHaveHappened, tokio::time::sleep(pause)).await?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deadlines_take_any_duration() {
        assert!(!Deadline::after(Duration::MAX).has_passed());
        assert!(Deadline::after(Duration::ZERO).has_passed());
    }
}
