//! The HA settings and the jobs that name a guest.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use super::{params_of, text};
use crate::{ApiPath, Client, Deadline, Error, Guest, Outcome, Params, Result, lenient, path};

#[derive(Debug, Default)]
pub struct Memberships {
    ha_resource: Option<Value>,
    ha_rules: Vec<Value>,
    replication_jobs: Vec<Value>,
    /// Each job, with the key that lists the guest.
    backup_jobs: Vec<(Value, &'static str)>,
    pub is_partial: bool,
}

/// By rule, the guests that wait for a second one. A rule between guests cannot be made with only one.
#[derive(Debug, Default)]
pub struct RuleMembers(BTreeMap<String, BTreeSet<String>>);

fn members(row: &Value, key: &str) -> Vec<String> {
    text(row, key).split([',', ';', ' ']).filter(|member| !member.is_empty()).map(str::to_owned).collect()
}

/// `None` if the caller may not read it.
async fn list(client: &Client, path: ApiPath) -> Result<Option<Vec<Value>>> {
    match client.get(path, ()).await {
        Err(Error::Permission { .. }) => Ok(None),
        rows => rows.map(Some),
    }
}

async fn find(client: &Client, path: &ApiPath, key: &str, like: &Value) -> Result<Option<Value>> {
    Ok(client.get::<Vec<Value>>(path, ()).await?.into_iter().find(|row| row[key] == like[key]))
}

/// Every write here looks first, so one whose reply was lost can be made again.
async fn twice<F: Future<Output = Result<()>>>(write: impl Fn() -> F) -> Result<()> {
    match write().await {
        Err(error) if error.outcome() == Outcome::MayHaveHappened => write().await,
        result => result,
    }
}

pub async fn replication_jobs(guest: &Guest) -> Result<Vec<Value>> {
    let mut jobs = list(&guest.client, path!("cluster", "replication")).await?.unwrap_or_default();
    jobs.retain(|job| lenient::as_integer(&job["guest"]) == Some(guest.vmid.get()));
    Ok(jobs)
}

impl Memberships {
    pub async fn read(guest: &Guest) -> Result<Self> {
        let (client, id, vmid) = (&guest.client, guest.ha_id(), guest.vmid.to_string());
        let (resources, backups, mut replication_jobs) = tokio::try_join!(
            list(client, path!("cluster", "ha", "resources")),
            list(client, path!("cluster", "backup")),
            replication_jobs(guest)
        )?;
        replication_jobs.retain(|job| job.get("remove_job").is_none());
        let is_partial = resources.is_none() || backups.is_none();
        let ha_resource = resources.into_iter().flatten().find(|resource| resource["sid"] == id);
        let mut ha_rules = Vec::new();
        if ha_resource.is_some() && client.version().await?.at_least(9, 0) {
            ha_rules = list(client, path!("cluster", "ha", "rules")).await?.unwrap_or_default();
            ha_rules.retain(|rule| members(rule, "resources").contains(&id));
        }
        let with_key = |job: Value| {
            let key = ["vmid", "exclude"].into_iter().find(|key| members(&job, key).contains(&vmid))?;
            Some((job, key))
        };
        let backup_jobs = backups.into_iter().flatten().filter_map(with_key).collect();
        Ok(Self { ha_resource, ha_rules, replication_jobs, backup_jobs, is_partial })
    }

    pub fn names(&self) -> Vec<String> {
        let backups = self.backup_jobs.iter().map(|(job, key)| backup_name(job, key));
        let ha = self.ha_resource.iter().map(resource_name).chain(self.ha_rules.iter().map(rule_name));
        ha.chain(self.replication_jobs.iter().map(replication_name)).chain(backups).collect()
    }

    pub async fn restore(&self, guest: &Guest, with_ha: bool, waiting: &mut RuleMembers) -> Vec<(String, Error)> {
        let (client, mut results) = (&guest.client, Vec::new());
        for (job, key) in &self.backup_jobs {
            results.push((backup_name(job, key), twice(|| rejoin_backup_job(guest, job, key)).await));
        }
        for job in &self.replication_jobs {
            let make = || make(client, path!("cluster", "replication"), "id", job, &["guest", "jobnum", "source"]);
            results.push((replication_name(job), twice(make).await));
        }
        let left_out = || Err(Error::Invalid("HA is not given a guest that is unfinished".into()));
        if let Some(resource) = &self.ha_resource {
            if with_ha {
                outwait_former_service(guest).await;
            }
            let make = || make(client, path!("cluster", "ha", "resources"), "sid", resource, &["type", "errors"]);
            results.push((resource_name(resource), if with_ha { twice(make).await } else { left_out() }));
        }
        for rule in &self.ha_rules {
            let joining = waiting.0.entry(text(rule, "rule")).or_default();
            joining.extend(with_ha.then(|| guest.ha_id()));
            let joining = &*joining;
            results.push((
                rule_name(rule),
                if with_ha { twice(|| rejoin_rule(client, rule, joining)).await } else { left_out() },
            ));
        }
        results.into_iter().filter_map(|(name, result)| Some((name, result.err()?))).collect()
    }
}

/// Until its next round, the manager knows the destroyed guest, and would look for the new one on that one's node.
async fn outwait_former_service(guest: &Guest) {
    let is_forgotten = || async {
        let status: Value = guest.client.get(path!("cluster", "ha", "status", "manager_status"), ()).await?;
        let node = status["manager_status"]["service_status"][guest.ha_id()]["node"].as_str();
        Ok(node.is_none_or(|node| node == guest.node).then_some(()))
    };
    drop(guest.client.poll(Deadline::after(Duration::from_secs(60)), "the HA manager", is_forgotten).await);
}

fn resource_name(resource: &Value) -> String {
    format!("the HA resource {}", text(resource, "sid"))
}

fn rule_name(rule: &Value) -> String {
    format!("its place in the HA rule {}", text(rule, "rule"))
}

fn replication_name(job: &Value) -> String {
    format!("the replication job {}", text(job, "id"))
}

fn backup_name(job: &Value, key: &str) -> String {
    format!("its {} the backup job {}", if key == "exclude" { "exclusion from" } else { "place in" }, text(job, "id"))
}

async fn make(client: &Client, path: ApiPath, key: &str, row: &Value, facts: &[&str]) -> Result<()> {
    if find(client, &path, key, row).await?.is_none() {
        client.post::<Value>(path, params_of(row, facts)).await?;
    }
    Ok(())
}

/// Proxmox deletes a job that has lost its last guest.
async fn rejoin_backup_job(guest: &Guest, job: &Value, key: &str) -> Result<()> {
    let (client, path) = (&guest.client, path!("cluster", "backup"));
    let Some(present) = find(client, &path, "id", job).await? else {
        let params = params_of(job, &[key, "type", "next-run"]).with(key, guest.vmid);
        return client.post::<Value>(path, params).await.map(drop);
    };
    let mut vmids = members(&present, key);
    if !vmids.contains(&guest.vmid.to_string()) {
        vmids.push(guest.vmid.to_string());
        let former = members(job, key);
        vmids.sort_by_key(|vmid| former.iter().position(|other| other == vmid).unwrap_or(usize::MAX));
        let params = Params::new().with(key, vmids.join(",")).with_opt("storage", present["storage"].as_str());
        client.put::<Value>(path.join(text(job, "id")), params).await?;
    }
    Ok(())
}

/// Proxmox deletes a rule that has lost its last guest.
async fn rejoin_rule(client: &Client, rule: &Value, joining: &BTreeSet<String>) -> Result<()> {
    let path = path!("cluster", "ha", "rules");
    let present = find(client, &path, "rule", rule).await?;
    let all =
        BTreeSet::from_iter(present.iter().flat_map(|present| members(present, "resources")).chain(joining.clone()));
    let resources = Vec::from_iter(all).join(",");
    match present {
        Some(_) => {
            let params = Params::new().with("type", text(rule, "type")).with("resources", resources);
            client.put::<Value>(path.join(text(rule, "rule")), params).await.map(drop)
        }
        None if rule["type"] == "resource-affinity" && joining.len() < 2 => Ok(()),
        None => {
            let params = params_of(rule, &["resources", "order", "errors"]).with("resources", resources);
            client.post::<Value>(path, params).await.map(drop)
        }
    }
}
