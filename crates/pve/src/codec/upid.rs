use std::fmt;
use std::sync::Arc;

use super::{ParseError, parsed_from_text};

/// The id of a task: `UPID:<node>:<pid>:<pstart>:<start time>:<kind>:<id>:<user>:`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Upid {
    text: Arc<str>,
    start_time: u64,
}

impl Upid {
    /// Reads a task id as Proxmox sends it.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let hex = |field: &str| u64::from_str_radix(field, 16).ok();
        let start_time = match text.split(':').collect::<Vec<_>>()[..] {
            ["UPID", node, pid, pstart, start_time, kind, _id, user, ""] if ![node, kind, user].contains(&"") => {
                hex(pid).and(hex(pstart)).and(hex(start_time))
            }
            _ => None,
        };
        start_time
            .map(|start_time| Self { text: text.into(), start_time })
            .ok_or_else(|| ParseError::new(text, "a task id"))
    }

    /// The node that runs the task, which is not always the one that was asked.
    pub fn node(&self) -> &str {
        self.field(1)
    }

    /// In seconds since 1970, by the node's clock.
    pub fn start_time(&self) -> u64 {
        self.start_time
    }

    /// Such as `qmclone`.
    pub fn kind(&self) -> &str {
        self.field(5)
    }

    /// What the task works on, often a vmid. It may be empty.
    pub fn id(&self) -> &str {
        self.field(6)
    }

    /// The user or the token that started the task.
    pub fn user(&self) -> &str {
        self.field(7)
    }

    fn field(&self, index: usize) -> &str {
        self.text.split(':').nth(index).unwrap_or_default()
    }
}

parsed_from_text!(Upid);

impl fmt::Display for Upid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn round_trips(node in "[a-z0-9-]{1,9}", start: u32, id in "[0-9a-z@>%]{0,9}", user in "[a-z]+@pve(![a-z]+)?") {
            let text = format!("UPID:{node}:0000ABCD:1234567AB:{start:08X}:qmclone:{id}:{user}:");
            let upid = Upid::parse(&text).unwrap();
            prop_assert_eq!((upid.node(), upid.kind(), upid.id(), upid.user()), (&*node, "qmclone", &*id, &*user));
            prop_assert_eq!(upid.start_time(), u64::from(start));
            prop_assert_eq!(upid.to_string(), text);
        }

        #[test]
        fn other_text_is_refused(text in "UPID(:[0-9A-Fé]{0,20}){0,7}|[^U]*") {
            prop_assert!(Upid::parse(&text).is_err());
        }
    }
}
