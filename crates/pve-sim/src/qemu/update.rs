//! Updating a VM's configuration. Each key is staged and saved by itself, so a failure leaves the earlier ones.

use super::inside::password;
use super::pending::{self, free_volume, set_aside};
use super::rights::{check_cpu_model, check_key, check_value, check_volumes};
use super::running::{boot, machine};
use super::schema::CONFIG;
use super::{disks, request};
use crate::api::{Call, Perm, Router};
use crate::guest::checks::check_key_lists;
use crate::guest::config::{Section, is_key};
use crate::guest::drive::{Drive, is_drive};
use crate::guest::operations::read::memory;
use crate::guest::rights::{CONFIG_DISK, check_bridge_use, check_root_options};
use crate::guest::schema::{DIGEST, KEY_LIST, UPDATE};
use crate::guest::volumes::NewVolumes;
use crate::guest::{Config, GuestKind, Id, tags};
use crate::schema::{BOOL, formats, int, opt, req};
use crate::{ApiError, Result, State, fail, task};

const CONFIGURE: Perm = Perm::Any(
    "/vms/{vmid}",
    &[
        "VM.Config.Disk",
        "VM.Config.CDROM",
        "VM.Config.CPU",
        "VM.Config.Memory",
        "VM.Config.Network",
        "VM.Config.HWType",
        "VM.Config.Options",
        "VM.Config.Cloudinit",
    ],
);

pub fn routes(router: &mut Router) {
    let (path, force) = ("/nodes/{node}/qemu/{vmid}/config", opt("force", BOOL));
    let both = [DIGEST, force, opt("skiplock", BOOL)];
    let of_task = [opt("background_delay", int(1, 30)), opt("import-working-storage", formats::STORAGE_ID)];
    router.put(path, CONFIGURE).params(CONFIG).params(UPDATE).params(&both).run_async(update_now);
    router.post(path, CONFIGURE).params(CONFIG).params(UPDATE).params(&both).params(&of_task).run_async(update_in_task);
    let unlink = router.put("/nodes/{node}/qemu/{vmid}/unlink", CONFIG_DISK);
    unlink.params(&[req("idlist", KEY_LIST), force]).run_async(|call: Call| {
        let mut params = call.params.clone();
        params.set("delete", call.params.list("idlist").join(","));
        update_now(Call { params, ..call })
    });
}

struct Update {
    call: Call,
    id: Id,
    set: Section,
    delete: Vec<String>,
}

async fn update_now(call: Call) -> Result<()> {
    let update = call.cluster.with(|state| Update::new(state, &call))?;
    let _lock = update.id.lock(&call.cluster).await?;
    call.cluster.with(|state| update.check_config(state))?;
    update.apply().await
}

async fn update_in_task(call: Call) -> Result<Option<String>> {
    let update = call.cluster.with(|state| Update::new(state, &call))?;
    let lock = update.id.lock(&call.cluster).await?;
    let upid = call.cluster.with(|state| -> Result<_> {
        update.check_config(state)?;
        Ok(task::spawn(state, &call, "qmconfig", update.id.vmid, |task| async move {
            let _lock = lock;
            task.work().await?;
            update.apply().await
        }))
    })?;
    let outcome = call.cluster.upid_unless_done(upid, call.params.number("background_delay")).await;
    outcome.map_err(|error| error.prefixed(&format!("failed to update VM {}: ", call.params.text("vmid"))))
}

impl Update {
    fn new(state: &State, call: &Call) -> Result<Self> {
        check_root_options(call, &["skiplock"])?;
        let (id, set) = (Id::of(GuestKind::Qemu, call), request::keys(state, call)?);
        let delete = call.params.list("delete").into_iter().map(|key| if key == "cdrom" { "ide2" } else { key });
        let delete: Vec<String> = delete.map(str::to_owned).collect();
        if set.is_empty() && delete.is_empty() && call.params.list("revert").is_empty() {
            fail!("no options specified");
        }
        if call.params.get("force").is_some() && call.params.get("delete").is_none() {
            return Err(ApiError::param("delete", "missing property - 'force' requires this property"));
        }
        check_key_lists(call, GuestKind::Qemu)?;
        delete.iter().chain(set.keys()).try_for_each(|key| check_key(state, call, &id, key))?;
        check_volumes(state, call, &id, &set)?;
        set.iter().filter(|(key, _)| is_key(key, "net")).try_for_each(|(_, nic)| check_bridge_use(state, call, nic))?;
        Ok(Self { call: call.clone(), id, set, delete })
    }

    fn check_config(&self, state: &State) -> Result<()> {
        let config = &self.id.get(state)?.config;
        config.check_checksum(self.call.params.get("digest"))?;
        self.id.load_unless_locked(state, self.call.params.flag("skiplock"))?;
        let mut wanted = config.current.clone();
        wanted.extend(config.pending.clone().into_iter().chain(self.set.clone()));
        let balloon = wanted.get("balloon").and_then(|size| size.parse::<u64>().ok()).unwrap_or(0);
        if (self.set.contains_key("memory") || self.set.contains_key("balloon")) && balloon > memory(&wanted) {
            fail!("balloon value too large (must be smaller than assigned memory)");
        }
        Ok(())
    }

    async fn apply(&self) -> Result<()> {
        let (cluster, id) = (&self.call.cluster, &self.id);
        for key in self.call.params.list("revert") {
            self.edit(|state, config| {
                set_pending_drive_aside(state, id, config, key)?;
                config.revert(key);
                Ok(())
            })?;
        }
        for key in &self.delete {
            self.edit(|state, config| self.stage_deletion(state, config, key))?;
        }
        for (key, value) in &self.set {
            let config = cluster.with(|state| self.check_change(state, key, value))?;
            let mut volumes = NewVolumes::new(cluster, id);
            let value = if is_drive(key) {
                disks::provide(cluster, &mut volumes, (id, &config), key, value).await?
            } else {
                value.clone()
            };
            volumes.keep_if_ok(self.edit(|state, config| self.stage(state, config, key, value)))?;
        }
        let touched: Vec<&str> = self.delete.iter().chain(self.set.keys()).map(String::as_str).collect();
        cluster.with(|state| pending::apply(state, id, &touched))
    }

    fn edit(&self, change: impl FnOnce(&mut State, &mut Config) -> Result<()>) -> Result<()> {
        let state = &mut *self.call.cluster.state();
        let mut config = self.id.load(state)?;
        change(state, &mut config)?;
        self.id.save(state, config)
    }

    fn stage_deletion(&self, state: &mut State, config: &mut Config, key: &str) -> Result<()> {
        let Some(value) = config.current.get(key).or(config.pending.get(key)).cloned() else { return Ok(()) };
        check_value(state, &self.call, key, &value, "delete")?;
        if key == "tags" {
            tags::check_change(state, &self.call, &self.id, &value, "")?;
        }
        if is_key(key, "unused") {
            config.check_protection(&format!("can't remove unused disk '{value}'"))?;
            free_volume(state, &self.id, config, key, &Drive::parse(&value))?;
            config.current.remove(key);
            return Ok(());
        }
        if is_drive(key) {
            config.check_protection(&format!("can't remove drive '{key}'"))?;
        }
        set_pending_drive_aside(state, &self.id, config, key)?;
        config.pending.remove(key);
        config.deletes.insert(key.to_owned(), self.call.params.flag("force"));
        let mut order = boot::order(config.get("boot"));
        if order.iter().any(|device| device == key) {
            order.retain(|device| !self.delete.contains(device));
            config.pending.insert("boot".to_owned(), boot::print(&order));
        }
        Ok(())
    }

    fn check_change(&self, state: &State, key: &str, value: &str) -> Result<Config> {
        let config = self.id.load(state)?;
        for value in config.get(key).into_iter().chain([value]) {
            check_value(state, &self.call, key, value, "modify")?;
        }
        match key {
            "cpu" => check_cpu_model(state, &self.call, &self.set, config.get(key))?,
            "tags" => tags::check_change(state, &self.call, &self.id, config.get(key).unwrap_or_default(), value)?,
            _ => {}
        }
        let version = |value: &str| Drive::parse(value).get("version").unwrap_or("v1.2").to_owned();
        if key == "tpmstate0"
            && let Some(old) = config.get(key)
            && Drive::parse(old).volume == Drive::parse(value).volume
            && version(old) != version(value)
        {
            fail!("cannot change TPM state version after creation");
        }
        Ok(config)
    }

    fn stage(&self, state: &mut State, config: &mut Config, key: &str, value: String) -> Result<()> {
        match key {
            "cipassword" => {
                let is_windows = machine::is_windows(config.current.get("ostype"));
                config.deletes.remove(key);
                config.set(key, if is_windows { value } else { password::hash(&value) });
            }
            "tags" => config.stage(key, state.datacenter.options.normalized_tags(&value)),
            "boot" => self.stage_boot_order(config, value)?,
            "ostype" => {
                let is_chosen = self.set.contains_key("machine") || config.waiting_keys().contains(&"machine".into());
                let pinned = machine::pinned(&config.current, state.release());
                if let Some(pinned) = pinned.filter(|_| machine::is_windows(Some(&value)) && !is_chosen) {
                    config.stage("machine", pinned);
                }
                config.stage(key, value);
            }
            _ if is_drive(key) => {
                set_pending_drive_aside(state, &self.id, config, key)?;
                if Drive::parse(&value).is_removable() && !self.set.contains_key("boot") {
                    append_to_boot_order(config, key);
                }
                config.stage(key, value);
            }
            _ => config.stage(key, value),
        }
        Ok(())
    }

    fn stage_boot_order(&self, config: &mut Config, value: String) -> Result<()> {
        let order = boot::order(Some(&value));
        let exists = |key: &String| {
            [&config.current, &config.pending, &self.set].iter().any(|section| section.contains_key(key))
                && !self.delete.contains(key)
        };
        if let Some(device) = order.iter().find(|device| !exists(device)) {
            fail!("invalid bootorder: device '{device}' does not exist'");
        }
        if order.is_empty() {
            config.stage("boot", value);
        } else {
            config.stage("boot", boot::print(&order));
            config.deletes.insert("bootdisk".to_owned(), false);
        }
        Ok(())
    }
}

fn append_to_boot_order(config: &mut Config, key: &str) {
    let mut order = boot::order(config.with_pending().get("boot").map(String::as_str));
    if !order.is_empty() && !order.iter().any(|device| device == key) {
        order.push(key.to_owned());
        config.stage("boot", boot::print(&order));
    }
}

/// A drive that was only pending keeps its volume when it is overwritten or taken back.
fn set_pending_drive_aside(state: &mut State, id: &Id, config: &mut Config, key: &str) -> Result<()> {
    let pending = config.pending.get(key).filter(|_| is_drive(key)).map(|value| Drive::parse(value));
    let in_force = config.get(key).map(|value| Drive::parse(value).volume);
    pending
        .filter(|drive| in_force.as_ref() != Some(&drive.volume))
        .map_or(Ok(()), |drive| set_aside(state, id, config, &drive))
}
