//! What Proxmox files under a vmid, apart from the guest's config, and drops when the guest is destroyed.

mod firewall;
mod memberships;

use serde_json::Value;

use self::firewall::Firewall;
use self::memberships::Memberships;
pub use self::memberships::RuleMembers;
use crate::{Error, Guest, Params, Result, latin1, lenient, path};

/// A copy of everything that is filed under one vmid.
#[derive(Debug, Default)]
pub struct Belongings {
    firewall: Firewall,
    memberships: Memberships,
    pool: Option<String>,
    grants: Vec<String>,
    snapshots: Vec<String>,
}

impl Guest {
    /// Reads what a destroy would drop. HA and jobs go only with `purge`.
    pub async fn belongings(&self, purge: bool) -> Result<Belongings> {
        let memberships = async { if purge { Memberships::read(self).await } else { Ok(Memberships::default()) } };
        let (firewall, memberships, pool, grants, snapshots) =
            tokio::try_join!(Firewall::read(self), memberships, self.pool(), self.grants(), self.snapshot_names())?;
        Ok(Belongings { firewall, memberships, pool, grants, snapshots })
    }

    async fn grants(&self) -> Result<Vec<String>> {
        let rows: Vec<Value> = self.client.get(path!("access", "acl"), ()).await?;
        let own = rows.iter().filter(|row| row["path"] == format!("/vms/{}", self.vmid));
        Ok(own.map(|row| format!("the role {} of {}", text(row, "roleid"), text(row, "ugid"))).collect())
    }

    /// The ids of its replication jobs.
    pub async fn replication_jobs(&self) -> Result<Vec<String>> {
        Ok(memberships::replication_jobs(self).await?.iter().map(|job| text(job, "id")).collect())
    }
}

impl Belongings {
    /// The pool that the guest was in.
    pub fn pool(&self) -> Option<&str> {
        self.pool.as_deref()
    }

    /// Names each part of the firewall.
    pub fn firewall_names(&self) -> Vec<String> {
        self.firewall.names()
    }

    /// Names the HA resource, and each HA rule and job.
    pub fn membership_names(&self) -> Vec<String> {
        self.memberships.names()
    }

    /// Names the grants and the snapshots, which are never given to another guest.
    pub fn personal_names(&self) -> Vec<String> {
        self.grants.iter().cloned().chain(self.snapshots.iter().map(|name| format!("the snapshot {name}"))).collect()
    }

    /// Whether the caller lacks `Sys.Audit` on `/`, and so could not look for HA settings and backup jobs.
    pub fn is_partial(&self) -> bool {
        self.memberships.is_partial
    }

    /// Gives the firewall to a new guest, in the place of what that has from its template. It can be called again.
    pub async fn restore_firewall(&self, guest: &Guest) -> Result<()> {
        self.firewall.restore(guest).await
    }

    /// Enters a new guest in the jobs, and in HA if `with_ha`. Returns the name of each thing that failed, with the
    /// cause. Guests that share a job or a rule must take turns, and share `waiting`.
    pub async fn restore_memberships(
        &self,
        guest: &Guest,
        with_ha: bool,
        waiting: &mut RuleMembers,
    ) -> Vec<(String, Error)> {
        self.memberships.restore(guest, with_ha, waiting).await
    }
}

fn text(row: &Value, key: &str) -> String {
    lenient::as_text(&row[key]).unwrap_or_default()
}

/// The parameters that make a row of a listing again. `facts` are the keys that Proxmox only reports.
fn params_of(row: &Value, facts: &[&str]) -> Params {
    let mut params = Params::new();
    for (key, value) in
        row.as_object().into_iter().flatten().filter(|(key, _)| *key != "digest" && !facts.contains(&key.as_str()))
    {
        let texts = match value {
            Value::Array(items) => items.iter().filter_map(lenient::as_text).collect(),
            Value::Object(fields) => {
                vec![Vec::from_iter(fields.keys().map(|name| format!("{name}={}", text(value, name)))).join(",")]
            }
            scalar => Vec::from_iter(lenient::as_text(scalar)),
        };
        params.extend(texts.iter().map(|text| (key, latin1::mend(text))));
    }
    params
}
