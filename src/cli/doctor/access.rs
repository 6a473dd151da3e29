//! The checks of the way in: endpoint, certificate, credentials, version and privileges.

use pve::{Client, Error, Version};

use super::Finding;
use crate::context::Context;

const SET_ENDPOINT: &str = "export PROXMOX_VE_ENDPOINT=https://NODE:8006/";
const NEW_TOKEN: &str =
    "pveum user token add USER@pve terraform --privsep 0, and export PROXMOX_VE_API_TOKEN='USER@pve!terraform=SECRET'";
const TRUST: &str = "export PROXMOX_VE_CA_CERTIFICATE=\"$(ssh root@NODE cat /etc/pve/pve-root-ca.pem)\"";

/// What guests and files need, each with a built-in role that has it.
#[rustfmt::skip]
const NEEDS: [(&str, &str, &str); 4] = [
    ("/vms", "PVEVMAdmin", "VM.Allocate VM.Audit VM.Clone VM.Config.CDROM VM.Config.CPU VM.Config.Cloudinit VM.Config.Disk VM.Config.HWType VM.Config.Memory VM.Config.Network VM.Config.Options VM.Migrate VM.PowerMgmt"),
    ("/storage", "PVEDatastoreAdmin", "Datastore.Allocate Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit"),
    ("/sdn", "PVESDNUser", "SDN.Use"),
    ("/nodes", "PVEAuditor", "Sys.Audit"),
];

/// One request tells how far the settings get.
pub async fn connect<'a>(context: &'a Context, findings: &mut Vec<Finding>) -> Option<(&'a Client, Version)> {
    let client = match context.client() {
        Ok(client) => client,
        Err(problem) => {
            let (check, cure) = if problem.detail.contains("endpoint") {
                ("endpoint", SET_ENDPOINT)
            } else {
                ("credentials", NEW_TOKEN)
            };
            findings.push(Finding::failed(check, problem.detail, cure));
            return None;
        }
    };
    let passed = [
        Finding::ok("endpoint", format!("{} answers", client.endpoint())),
        match client.checks_certificates() {
            true => Finding::ok("certificate", "it is trusted"),
            false => Finding::warning("certificate", "it is not checked, because PROXMOX_VE_INSECURE is set", TRUST),
        },
        Finding::ok("credentials", format!("logged in as {}", client.user())),
    ];
    let result = client.version().await;
    let (reached, last) = match &result {
        Ok(version) => (3, judge(*version)),
        Err(error @ Error::Auth { .. }) => (2, Finding::failed("credentials", error, NEW_TOKEN)),
        Err(error @ Error::Tls { bad_certificate: true, .. }) => (1, Finding::failed("certificate", error, TRUST)),
        Err(error) => (0, Finding::failed("endpoint", error, SET_ENDPOINT)),
    };
    findings.extend(passed.into_iter().take(reached).chain([last]));
    Some((client, result.ok()?))
}

fn judge(version: Version) -> Finding {
    if version.at_least(8, 4) {
        return Finding::ok("version", format!("Proxmox VE {version}"));
    }
    Finding::failed("version", format!("Proxmox VE {version} is older than 8.4"), "apt update && apt full-upgrade")
}

pub async fn privileges(client: &Client, version: Version) -> Vec<Finding> {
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
    let mut findings = Vec::new();
    for (path, role, needed) in NEEDS {
        let needed = needed.split(' ').chain((path == "/vms").then_some(agent));
        let missing: Vec<&str> = needed.filter(|privilege| held[path].get(privilege).is_none()).collect();
        let cure = grant(login, path, role);
        findings.extend(
            (!missing.is_empty())
                .then(|| Finding::failed("privileges", format!("{} missing on {path}", missing.join(", ")), cure)),
        );
    }
    findings.extend(findings.is_empty().then(|| Finding::ok("privileges", "enough for guests and files")));
    if version.at_least(9, 2) {
        findings.extend(custom_cpu_models(client).await);
    }
    findings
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_before_8_4_fails_with_its_cure() {
        let line = |major, minor| judge(Version { major, minor }).line();
        assert_eq!(
            line(8, 3),
            "FAILED  version     Proxmox VE 8.3 is older than 8.4. Cure: apt update && apt full-upgrade"
        );
        assert_eq!(line(8, 4), "ok      version     Proxmox VE 8.4");
    }
}
