//! The privileges and roles that Proxmox comes with.

use std::collections::BTreeMap;

use super::Privileges;
use crate::Version;

/// For each group, what its roles `Auditor`, `User` and `Admin` add in turn, and what only `Administrator` has.
const GROUPS: &[(&str, [&str; 4])] = &[
    (
        "VM",
        [
            "VM.Audit VM.GuestAgent.Audit",
            "VM.Config.CDROM VM.Config.Cloudinit VM.Console VM.Backup VM.PowerMgmt VM.GuestAgent.FileRead \
             VM.GuestAgent.FileWrite VM.GuestAgent.FileSystemMgmt",
            "VM.Config.Disk VM.Config.CPU VM.Config.Memory VM.Config.Network VM.Config.HWType VM.Config.Options \
             VM.Allocate VM.Clone VM.Migrate VM.Monitor VM.Snapshot VM.Snapshot.Rollback VM.Replicate \
             VM.GuestAgent.Unrestricted",
            "",
        ],
    ),
    ("Sys", ["Sys.Audit", "", "Sys.Console Sys.Syslog", "Sys.PowerMgmt Sys.Modify Sys.Incoming Sys.AccessNetwork"]),
    ("Datastore", ["Datastore.Audit", "Datastore.AllocateSpace", "Datastore.Allocate Datastore.AllocateTemplate", ""]),
    ("SDN", ["SDN.Audit", "SDN.Use", "SDN.Allocate", ""]),
    ("User", ["", "", "User.Modify Group.Allocate Realm.AllocateUser", "Realm.Allocate Permissions.Modify"]),
    ("Pool", ["Pool.Audit", "Pool.Audit", "Pool.Allocate", ""]),
    ("Mapping", ["Mapping.Audit", "Mapping.Use", "Mapping.Modify", ""]),
];

fn exists_in(privilege: &str, version: Version) -> bool {
    match version {
        Version::V8 => !privilege.starts_with("VM.GuestAgent.") && privilege != "VM.Replicate",
        Version::V9 => privilege != "VM.Monitor",
    }
}

pub fn built_in(version: Version) -> BTreeMap<String, Privileges> {
    let mut roles = BTreeMap::from([("NoAccess".to_owned(), Privileges::new())]);
    let mut grant = |role: &str, lists: &[&str]| {
        let privileges = lists.iter().flat_map(|list| list.split_whitespace()).filter(|name| exists_in(name, version));
        roles.entry(role.to_owned()).or_default().extend(privileges.map(str::to_owned));
    };
    for (group, levels) in GROUPS {
        grant("PVEAuditor", &levels[..1]);
        if !levels[1].is_empty() {
            grant(&format!("PVE{group}User"), &levels[..2]);
        }
        grant(&format!("PVE{group}Admin"), &levels[..3]);
        grant("PVEAdmin", &levels[..if *group == "Mapping" { 2 } else { 3 }]);
        grant("Administrator", levels);
    }
    grant("PVETemplateUser", &["VM.Audit VM.Clone"]);
    roles
}
