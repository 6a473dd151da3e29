//! The checks of the way in: endpoint, certificate, credentials and version.

use pve::{Client, Error, Version};

use super::Finding;
use crate::context::Context;

const SET_ENDPOINT: &str = "export PROXMOX_VE_ENDPOINT=https://NODE:8006/";
const NEW_TOKEN: &str =
    "pveum user token add USER@pve terraform --privsep 0, and export PROXMOX_VE_API_TOKEN='USER@pve!terraform=SECRET'";
const TRUST: &str = "export PROXMOX_VE_CA_CERTIFICATE=\"$(ssh root@NODE cat /etc/pve/pve-root-ca.pem)\"";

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
