//! The differences that are no fault of the simulator. Each rests on a stand-in of the recorded node, or on a scenario
//! that ran beside the one that is replayed.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use crate::compare::{Difference, spelled};
use crate::node;
use crate::transcript::{Call, Scenario};

static QEMU_VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[=-]\d+\.[\d.]+(\+pve\d)?").unwrap());
static DISK_NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"disk-\d").unwrap());

/// The lists that scenarios add to, by the end of their paths.
#[rustfmt::skip]
const SHARED_LISTS: &[&str] = &[
    "acl", "aliases", "content", "groups", "ipset", "lxc", "network", "pools", "qemu", "resources", "roles", "storage",
    "tasks", "usb", "users",
];

pub struct Excuse {
    pub reason: &'static str,
    applies: fn(&Case) -> bool,
}

pub struct Case<'a> {
    pub scenario: &'a Scenario,
    pub call: &'a Call,
    pub difference: &'a Difference,
}

pub const EXCUSES: &[Excuse] = &[
    Excuse {
        reason: "Stand-in: QEMU was Debian's 10.0, which `meta` and a pinned machine type name.",
        applies: |case| (case.is_about("meta") || case.is_about("machine")) && case.is_same_but_for(&QEMU_VERSION),
    },
    Excuse {
        reason: "Stand-in: without ifreload and /sys, no interface was ever active.",
        applies: |case| case.call.path.contains("/network") && case.is_about("active") && case.is_only_simulated(),
    },
    Excuse {
        reason: "Stand-in: without ZFS, a pool had no mount point.",
        applies: |case| case.is_about("mountpoint") && case.is_only_simulated(),
    },
    Excuse {
        reason: "Stand-in: schedules, from which a job's next run comes.",
        applies: |case| case.is_about("next-run"),
    },
    Excuse {
        reason: "Stand-in: the host, with its processors, memory, disk, kernel, firmware, PCI cards and build ID.",
        applies: |case| match case.call.path.as_str() {
            "/nodes/pve1/hardware/pci" => true,
            "/nodes/pve1/status" => case.is_about("secureboot") || case.has_same_type(),
            path => {
                let is_of_host =
                    path == "/nodes" || case.difference.row.as_ref().is_some_and(|row| row.starts_with("storage/"));
                let is_size = is_of_host && ["maxcpu", "maxmem", "maxdisk"].iter().any(|key| case.is_about(key));
                let has_all_cores =
                    case.is_about("cpus") && case.difference.simulated == Some(pve_sim::node::CORES.into());
                (is_size || has_all_cores || case.is_about("repoid")) && case.has_same_type()
            }
        },
    },
    Excuse {
        reason: "Beside it: a list holds another scenario's object or task, or a call reads one.",
        applies: |case| {
            let Case { call, difference, .. } = case;
            let mut parts = call.path.split('/').zip(call.path.split('/').skip(1));
            match (difference.field.as_str(), &difference.recorded) {
                ("outcome", _) if call.method == "GET" && call.status == 200 => {
                    parts.any(|(list, name)| ["qemu", "storage", "tasks"].contains(&list) && case.is_foreign(name))
                }
                ("reply.total", _) => {
                    call.rows().filter_map(|row| row["upid"].as_str()).any(|upid| case.is_foreign(upid))
                }
                ("reply.data[]", Some(row)) if difference.simulated.is_none() => {
                    let name = row.get("vmid").or(row.get("upid")).or(row.get("ugid")).map(spelled);
                    let is_shared_list = call.path.rsplit('/').next().is_some_and(|list| SHARED_LISTS.contains(&list));
                    is_shared_list && name.or(difference.row.clone()).is_some_and(|name| case.is_foreign(&name))
                }
                _ => false,
            }
        },
    },
    Excuse {
        reason: "Beside it: other scenarios had taken the first free vmids, tagged their guests or chosen a console.",
        applies: |case| match case.call.path.as_str() {
            "/cluster/nextid" => case.call.params.is_empty() && case.difference.field == "reply.data",
            "/cluster/options" => case.is_about("allowed-tags") && case.has_same_type(),
            "/version" => case.is_about("console") && case.difference.simulated.is_none(),
            _ => false,
        },
    },
    Excuse {
        reason: "Beside it: an earlier run had left disks of the same vmid, so the new ones got higher numbers.",
        applies: |case| {
            let Case { scenario, difference, .. } = case;
            let is_disk = difference.row.as_ref().is_some_and(|row| row.contains("/base-120-disk-"));
            scenario.file == "9.1-vms.jsonl"
                && scenario.name == "vm_to_template"
                && (is_disk || case.is_same_but_for(&DISK_NUMBER))
        },
    },
    Excuse {
        reason: "Beside it: a destroy failed on a disk that another scenario was deleting.",
        applies: |case| {
            case.call.path.contains(":qmdestroy:") && case.call.reply.to_string().contains("qemu-img: Could not open")
        },
    },
    Excuse {
        reason: "Beside it: the call failed on Proxmox from the load or the writes of other scenarios, and is not made.",
        applies: |case| was_disturbed(case.scenario, case.call),
    },
];

/// Such a call changed nothing on Proxmox, so it must not reach the simulator.
pub fn was_disturbed(scenario: &Scenario, call: &Call) -> bool {
    let had_fresh_digest = || {
        let before = scenario.calls.iter().rfind(|other| other.line < call.line);
        before.is_some_and(|before| call.params.get("digest") == Some(&before.reply["data"]["digest"]))
    };
    let lost_storage_lock = |upid: &str| {
        let later = scenario.calls.iter().filter(|other| other.line + 1 >= call.line && other.upid() == Some(upid));
        let status = later.map(|other| &other.reply["data"]).find(|data| data["exitstatus"].is_string());
        status.is_some_and(|status| spelled(&status["exitstatus"]).contains("can't lock file '/var/lock/pve-manager/"))
    };
    match call.reason.as_str() {
        "Broken pipe" | "got no worker upid - start worker failed" => true,
        reason if reason.contains("detected modified configuration") => had_fresh_digest(),
        reason if reason.starts_with("Configuration file") => call.route() == "GET /nodes/pve1/qemu",
        _ => call.upid().is_some_and(lost_storage_lock),
    }
}

impl Case<'_> {
    pub fn excuse(&self) -> Option<&'static Excuse> {
        EXCUSES.iter().find(|excuse| (excuse.applies)(self))
    }

    /// Whether an object is neither the node's own nor the scenario's. An upload names a file without its folder.
    fn is_foreign(&self, name: &str) -> bool {
        !node::came_with(name) && !self.scenario.has_made(name.rsplit('/').next().unwrap_or(name))
    }

    /// Whether the difference is in the field `key`, or in the value of the pending key of that name.
    fn is_about(&self, key: &str) -> bool {
        self.difference.field.rsplit('.').next() == Some(key) || self.difference.row.as_deref() == Some(key)
    }

    fn is_only_simulated(&self) -> bool {
        self.difference.recorded.is_none()
    }

    fn both(&self) -> Option<(&Value, &Value)> {
        self.difference.recorded.as_ref().zip(self.difference.simulated.as_ref())
    }

    fn has_same_type(&self) -> bool {
        self.both().is_some_and(|(left, right)| std::mem::discriminant(left) == std::mem::discriminant(right))
    }

    fn is_same_but_for(&self, pattern: &Regex) -> bool {
        let rest = |value| pattern.replace_all(&spelled(value), "").into_owned();
        self.both().is_some_and(|(left, right)| rest(left) == rest(right))
    }
}
