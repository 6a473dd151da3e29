//! A counter on one line of the terminal.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Shows nothing unless standard error is a terminal, and wipes its line when dropped.
pub struct Progress {
    activity: &'static str,
    total: usize,
    done: AtomicUsize,
}

impl Progress {
    pub fn new(activity: &'static str, total: usize) -> Self {
        let progress = Self { activity, total, done: AtomicUsize::new(0) };
        progress.show(0);
        progress
    }

    pub async fn count<T>(&self, work: impl Future<Output = T>) -> T {
        let result = work.await;
        self.show(self.done.fetch_add(1, Ordering::Relaxed) + 1);
        result
    }

    fn show(&self, done: usize) {
        rewrite_line(&format!("{}: {done} of {}", self.activity, self.total));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        rewrite_line("");
    }
}

fn rewrite_line(text: &str) {
    if std::io::stderr().is_terminal() {
        eprint!("\r\x1b[K{text}");
    }
}
