//! When a node's waiting edits are committed.
//!
//! The caller runs a bounded number of calls, so edits come in waves: each reload that ends lets the next few start,
//! on any node. A node that reloads in the middle of a wave makes the rest sit through a second reload, and puts the
//! nodes out of step for the waves that follow. So once reloads are known to be slow, a node lets the wave die down
//! first. That wait is a fraction of a reload, and never lasts until another node's reload is over. A wave that is as
//! large as any before it has nobody left to wait for.

use std::time::Duration;

use tokio::time::Instant;

const QUIET: Duration = Duration::from_millis(50);
const LONGEST_LULL: Duration = Duration::from_secs(1);
/// How many lulls a node gives to activity elsewhere.
const PATIENCE: u32 = 3;

/// What all nodes share.
#[derive(Clone, Copy)]
pub struct Pace {
    /// When a call or a reload last began or ended, on any node.
    pub last_activity: Instant,
    pub last_reload_took: Duration,
    pub wave: Wave,
}

/// Counts the edits that wait for a reload, on all nodes.
#[derive(Clone, Copy, Default)]
pub struct Wave {
    /// Those whose reload has not begun.
    gathering: usize,
    unanswered: usize,
    /// The most that were ever unanswered at once, which shows the caller's bound.
    largest: usize,
    is_full: bool,
}

impl Wave {
    pub fn caller_arrives(&mut self) {
        self.is_full = false;
    }

    pub fn edit_waits(&mut self) {
        self.gathering += 1;
        self.unanswered += 1;
        self.is_full = self.gathering >= self.largest;
        self.largest = self.largest.max(self.unanswered);
    }

    pub fn reload_begins(&mut self, edits: usize) {
        self.gathering -= edits;
    }

    pub fn reload_ends(&mut self, edits: usize) {
        self.unanswered -= edits;
    }
}

impl Default for Pace {
    fn default() -> Self {
        Self { last_activity: Instant::now(), last_reload_took: Duration::ZERO, wave: Wave::default() }
    }
}

impl Pace {
    /// When to reload a node that has had nothing to do since `idle_since`.
    pub fn reload_at(self, idle_since: Instant) -> Instant {
        let lull = if self.wave.is_full { QUIET } else { (self.last_reload_took / 4).clamp(QUIET, LONGEST_LULL) };
        (self.last_activity.max(idle_since) + lull).min(idle_since + lull * PATIENCE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_follows_the_cost_of_a_reload_and_is_bounded() {
        let idle_since = Instant::now();
        let cases =
            [(0, 0, 50), (0, 5000, 150), (2000, 0, 500), (2000, 300, 800), (2000, 9000, 1500), (60_000, 0, 1000)];
        for (reload_took, activity_elsewhere, wait) in cases {
            let pace = Pace {
                last_activity: idle_since + Duration::from_millis(activity_elsewhere),
                last_reload_took: Duration::from_millis(reload_took),
                wave: Wave::default(),
            };
            assert_eq!(pace.reload_at(idle_since) - idle_since, Duration::from_millis(wait));
        }
    }

    #[test]
    fn a_wave_as_large_as_the_largest_does_not_wait_for_more() {
        let mut pace = Pace { last_reload_took: Duration::from_secs(2), ..Pace::default() };
        let mut add = |edits: usize, is_answered: bool| {
            (0..edits).for_each(|_| pace.wave.edit_waits());
            let wait = pace.reload_at(pace.last_activity) - pace.last_activity;
            if is_answered {
                pace.wave.reload_begins(edits);
                pace.wave.reload_ends(edits);
            }
            wait.as_millis()
        };
        assert_eq!([add(10, true), add(9, false), add(1, false)], [50, 500, 50]);
    }
}
