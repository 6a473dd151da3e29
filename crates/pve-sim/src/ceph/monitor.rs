//! What Ceph itself does with the commands that Proxmox sends it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::{ApiError, Result};

const DEFAULT_RULE: &str = "replicated_rule";

pub struct Pool {
    pub id: u64,
    /// Under Ceph's names. An option that is unset is absent.
    pub settings: Map<String, Value>,
    pub application: Option<String>,
    pub erasure_profile: Option<String>,
}

/// The Ceph cluster's pools, placement rules and erasure-code profiles.
pub struct Ceph {
    pub(super) is_installed: bool,
    pub(super) pools: BTreeMap<String, Pool>,
    pub(super) rules: Vec<String>,
    /// The numbers of data and coding chunks, by the profile's name.
    pub(super) profiles: BTreeMap<String, (u64, u64)>,
    pools_made: u64,
    /// The node of each service, by its kind and its name.
    pub(super) services: BTreeMap<(&'static str, String), String>,
    pub(super) filesystems: BTreeSet<String>,
    pub(super) flags: BTreeSet<String>,
}

impl Default for Ceph {
    fn default() -> Self {
        let (rules, profiles) = (vec![DEFAULT_RULE.to_owned()], [("default".to_owned(), (2, 2))].into());
        let (services, filesystems, flags) = Default::default();
        let mut ceph = Self {
            is_installed: true,
            pools: BTreeMap::new(),
            rules,
            profiles,
            pools_made: 0,
            services,
            filesystems,
            flags,
        };
        ceph.create(".mgr", 1, None).application = Some("mgr".to_owned());
        ceph
    }
}

impl Ceph {
    pub(super) fn pool(&self, name: &str) -> Result<&Pool> {
        let missing = || format!("error with 'osd pool get': mon_cmd failed - unrecognized pool '{name}'");
        self.pools.get(name).ok_or_else(|| ApiError::failed(missing()))
    }

    /// A pool that exists already is no error.
    pub(super) fn create(&mut self, name: &str, pg_num: u64, erasure_profile: Option<String>) -> &mut Pool {
        self.pools.entry(name.to_owned()).or_insert_with(|| {
            let chunks = erasure_profile.as_ref().and_then(|profile| self.profiles.get(profile));
            let (size, min_size, rule) =
                chunks.map_or((3, 2, DEFAULT_RULE), |(data, coding)| (data + coding, data + 1.min(coding - 1), name));
            self.rules.extend(chunks.map(|_| name.to_owned()));
            self.pools_made += 1;
            let numbers = [("size", size), ("min_size", min_size), ("pg_num", pg_num)].map(|(key, n)| (key, json!(n)));
            let settings = numbers.into_iter().chain([("crush_rule", json!(rule)), ("pg_autoscale_mode", json!("on"))]);
            let settings = settings.map(|(key, value)| (key.to_owned(), value)).collect();
            Pool { id: self.pools_made, settings, application: None, erasure_profile }
        })
    }

    /// Changes one setting, or gives Ceph's reason for not doing so.
    pub(super) fn set(&mut self, name: &str, key: &str, text: &str) -> Result<(), String> {
        let rules = BTreeSet::from_iter(self.rules.iter().map(String::as_str));
        let pool = self.pools.get_mut(name).ok_or_else(|| format!("unrecognized pool '{name}'"))?;
        let held = |key: &str| pool.settings.get(key).and_then(Value::as_u64).unwrap_or_default();
        let (number, size, pg_num, least) =
            (text.parse().unwrap_or(0), held("size"), held("pg_num"), held("pg_num_min"));
        match key {
            "application" if pool.application.as_ref().is_some_and(|enabled| enabled != text) => {
                return Err(format!("Are you SURE? Pool '{name}' already has an enabled application"));
            }
            "application" => pool.application = Some(text.to_owned()),
            "size" if number == 1 => return Err("configuring pool size as 1 is disabled by default.".to_owned()),
            "size" => {
                let sizes = [("size", number), ("min_size", number - number / 2)];
                pool.settings.extend(sizes.map(|(key, number)| (key.to_owned(), json!(number))));
            }
            "min_size" if number > size => {
                return Err(format!("pool min_size must be between 1 and size, which is set to {size}"));
            }
            "pg_num" if number < least => return Err(format!("specified pg_num {number} < pg_num_min {least}")),
            "pg_num_min" if number > pg_num => return Err(format!("specified pg_num_min {number} > pg_num {pg_num}")),
            "crush_rule" if !rules.contains(text) => return Err(format!("crush rule {text} does not exist")),
            "crush_rule" | "pg_autoscale_mode" => drop(pool.settings.insert(key.to_owned(), json!(text))),
            _ if text.parse() == Ok(0.0) => drop(pool.settings.remove(key)),
            "target_size_ratio" => drop(pool.settings.insert(key.to_owned(), json!(text.parse::<f64>().ok()))),
            _ => drop(pool.settings.insert(key.to_owned(), json!(number))),
        }
        Ok(())
    }
}
