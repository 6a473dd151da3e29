//! The check of the login's privileges, and the grants that would complete them.

use pve::{Client, Version};

use super::Finding;

/// Privileges on a path, and the roles that have them.
struct Need {
    path: &'static str,
    privileges: &'static str,
    /// Empty if no built-in role is narrow enough.
    built_in_role: &'static str,
    /// The name and the privileges of a role that has to be made.
    own_role: Option<(&'static str, &'static str)>,
}

const fn need(path: &'static str, built_in_role: &'static str, privileges: &'static str) -> Need {
    Need { path, privileges, built_in_role, own_role: None }
}

const fn own_role(path: &'static str, name: &'static str, privileges: &'static str) -> Need {
    Need { path, privileges, built_in_role: "", own_role: Some((name, privileges)) }
}

const DOWNLOAD: &str = "Sys.AccessNetwork";

/// What guests and files need.
#[rustfmt::skip]
const NEEDS: [Need; 4] = [
    need("/vms", "PVEVMAdmin", "VM.Allocate VM.Audit VM.Clone VM.Config.CDROM VM.Config.CPU VM.Config.Cloudinit VM.Config.Disk VM.Config.HWType VM.Config.Memory VM.Config.Network VM.Config.Options VM.Migrate VM.PowerMgmt"),
    need("/storage", "PVEDatastoreAdmin", "Datastore.Allocate Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit"),
    need("/sdn", "PVESDNUser", "SDN.Use"),
    Need { own_role: Some(("FerroxDownload", DOWNLOAD)), ..need("/nodes", "PVEAuditor", "Sys.Audit Sys.AccessNetwork") },
];

/// What only some guests need, each with those guests.
#[rustfmt::skip]
const EXTRAS: [(Need, &str); 5] = [
    (need("/pool", "PVEPoolAdmin", "Pool.Allocate Pool.Audit"), "a guest in a pool"),
    (need("/mapping", "PVEMappingUser", "Mapping.Audit Mapping.Use"), "a guest with a mapped device or folder"),
    (own_role("/", "FerroxAudit", "Sys.Audit"), "telling which HA rules and backup jobs a replaced guest leaves"),
    (own_role("/", "FerroxModify", "Sys.Modify"), "a VM with `startup`, or a privileged container on Proxmox VE 9,"),
    (own_role("/", "FerroxConsole", "Sys.Console"), "a VM with the host's own CD drive"),
];

pub async fn examine(client: &Client, version: Version) -> Vec<Finding> {
    let held = match client.permissions(None).await {
        Ok(held) => held,
        Err(error) => return vec![Finding::failed("privileges", error, "run doctor again")],
    };
    let (login, token) = (client.user(), client.user().rsplit_once('!'));
    if let Some((user, name)) = token.filter(|_| held.as_object().is_none_or(|paths| paths.is_empty())) {
        let problem = "the token has none: with privilege separation, it does not get its user's";
        return vec![Finding::failed(
            "privileges",
            problem,
            format!("pveum user token modify {user} {name} --privsep 0"),
        )];
    }
    let agent = if version.at_least(9, 0) { "VM.GuestAgent.Audit" } else { "VM.Monitor" };
    // Proxmox lets whoever has these two download, too.
    let administers = ["Sys.Audit", "Sys.Modify"].iter().all(|privilege| held["/"].get(privilege).is_some());
    let mut findings = Vec::new();
    for need in &NEEDS {
        let needed = need.privileges.split(' ').chain((need.path == "/vms").then_some(agent));
        let needed = needed.filter(|privilege| !(*privilege == DOWNLOAD && administers));
        findings.extend(need.lack(needed, &held).map(|lack| Finding::failed("privileges", lack, need.cure(login))));
    }
    findings.extend(findings.is_empty().then(|| Finding::ok("privileges", "enough for plain guests and files")));
    for (need, purpose) in &EXTRAS {
        let Ok(held) = client.permissions(Some(need.path)).await else { continue };
        let problem =
            need.lack(need.privileges.split(' '), &held).map(|lack| format!("{lack}. Only {purpose} needs that"));
        findings.extend(problem.map(|problem| Finding::warning("privileges", &problem, &need.cure(login))));
    }
    if version.at_least(9, 2) {
        findings.extend(custom_cpu_models(client).await);
    }
    findings
}

impl Need {
    fn lack<'a>(&self, needed: impl Iterator<Item = &'a str>, held: &serde_json::Value) -> Option<String> {
        let missing = Vec::from_iter(needed.filter(|privilege| held[self.path].get(privilege).is_none()));
        (!missing.is_empty()).then(|| format!("{} missing on {}", missing.join(", "), self.path))
    }

    /// A grant hides those from further up, so it names every role that the path needs.
    fn cure(&self, login: &str) -> String {
        let Some((name, privileges)) = self.own_role else { return grant(login, self.path, self.built_in_role) };
        let roles = format!("{},{name}", self.built_in_role);
        format!(
            "pveum role add {name} --privs {privileges}; {}",
            grant(login, self.path, roles.trim_start_matches(','))
        )
    }
}

fn grant(login: &str, path: &str, role: &str) -> String {
    let grant = |option: &str, subject: &str| format!("pveum acl modify {path} --roles {role} --{option} '{subject}'");
    match login.rsplit_once('!') {
        Some((user, _)) => {
            format!("{}, and with privilege separation also {}", grant("users", user), grant("tokens", login))
        }
        None => grant("users", login),
    }
}

/// Only warns, since the configuration may use none of them. Whoever may audit the nodes sees them all.
async fn custom_cpu_models(client: &Client) -> Vec<Finding> {
    let node = client.nodes().await.unwrap_or_default().iter().find(|node| node.is_online());
    let Some(node) = node else { return Vec::new() };
    let models = client.cpu_models(&node.name).await.unwrap_or_default();
    let mut findings = Vec::new();
    for name in models.iter().filter_map(|model| model.strip_prefix("custom-")) {
        let path = format!("/mapping/cpu/{name}");
        let held = client.permissions(Some(&path)).await;
        if held.is_ok_and(|held| held[&path].get("Mapping.Use").is_none()) {
            let problem = format!("Mapping.Use missing on {path}, so no VM with that CPU model can be made or cloned");
            findings.push(Finding::warning("privileges", &problem, &grant(client.user(), &path, "PVEMappingUser")));
        }
    }
    findings
}
