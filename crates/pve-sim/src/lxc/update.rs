//! Updating a container's configuration, which happens within the request.

use super::pending;
use super::rights::{self, Change};
use super::schema::CONFIG;
use crate::api::{Call, Perm, Router};
use crate::guest::checks::{check_hookscript, check_key_lists, config_keys};
use crate::guest::config::{family, main_option, option};
use crate::guest::drive::{Drive, is_drive};
use crate::guest::schema::{DIGEST, UPDATE};
use crate::guest::{Config, GuestKind, Id};
use crate::schema::split_list;
use crate::{Result, State, fail};

pub const CONFIGURE: Perm = Perm::Any(
    "/vms/{vmid}",
    &["VM.Config.Disk", "VM.Config.CPU", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options"],
);

pub fn routes(router: &mut Router) {
    let route = router.put("/nodes/{node}/lxc/{vmid}/config", CONFIGURE);
    route.params(CONFIG).params(UPDATE).params(&[DIGEST]).run_async(update);
}

async fn update(call: Call) -> Result<()> {
    let (id, set) = (Id::of(GuestKind::Lxc, &call), config_keys(&call, GuestKind::Lxc));
    let (deleted, reverted) = (call.params.list("delete"), call.params.list("revert"));
    if set.is_empty() && deleted.is_empty() && reverted.is_empty() {
        fail!("no options specified");
    }
    check_key_lists(&call, GuestKind::Lxc)?;
    let touched: Vec<&str> = deleted.iter().copied().chain(set.keys().map(String::as_str)).collect();
    let _lock = id.lock(&call.cluster).await?;
    let config = call.cluster.with(|state| -> Result<_> {
        let mut config = id.load_unlocked(state)?;
        config.check_digest(call.params.get("digest"))?;
        for key in touched.iter().chain(&reverted) {
            let change = Change { key, old: config.get(key), new: call.params.get(key) };
            rights::check(state, &call, &id, &change, config.flag("unprivileged"))?;
        }
        reverted.iter().for_each(|key| config.revert(key));
        deleted.iter().try_for_each(|key| stage_deletion(&id, &mut config, key))?;
        for (key, value) in &set {
            match family(key) {
                "unprivileged" => fail!("unable to modify read-only option: '{key}'"),
                "rootfs" | "mp" => config.check_protection(&format!("can't update {id} drive '{key}'"))?,
                _ => {}
            }
            config.stage(key, checked(state, &id, key, value)?);
        }
        Ok(config)
    })?;
    pending::apply(&call.cluster, &id, config, Some(&touched)).await
}

fn stage_deletion(id: &Id, config: &mut Config, key: &str) -> Result<()> {
    match family(key) {
        _ if config.get(key).is_none() && !config.pending.contains_key(key) => return Ok(()),
        "memory" | "rootfs" | "ostype" => fail!("unable to delete required option '{key}'"),
        "unprivileged" => fail!("unable to delete read-only option: '{key}'"),
        "mp" | "unused" => config.check_protection(&format!("can't remove {id} drive '{key}'"))?,
        _ => {}
    }
    config.pending.remove(key);
    config.deletes.insert(key.to_owned(), false);
    Ok(())
}

/// The value to stage for a key, after the checks that its schema can't make.
pub fn checked(state: &State, id: &Id, key: &str, value: &str) -> Result<String> {
    match family(key) {
        "tags" => return Ok(state.datacenter.options.normalized_tags(value)),
        "nameserver" | "searchdomain" => return Ok(Vec::from_iter(split_list(value)).join(" ")),
        "cpuunits" => return Ok(value.parse::<u32>().unwrap_or_default().clamp(1, 10_000).to_string()),
        "hookscript" => check_hookscript(state, &id.node, value)?,
        "dev" if main_option(value, "path").is_none() => fail!("Path is not defined for passthrough device {key}"),
        "net" => check_mtu(state, id, key, value)?,
        _ if is_drive(key) => {
            let mount = Drive::checked(GuestKind::Lxc, key, value, state.version)?;
            if let Some(storage) = mount.storage()
                && !state.storage.config(storage)?.allows("rootdir")
            {
                fail!("storage '{storage}' does not allow content type 'rootdir' (Container)");
            }
            return Ok(mount.text_for(key));
        }
        _ => {}
    }
    Ok(value.to_owned())
}

fn check_mtu(state: &State, id: &Id, key: &str, nic: &str) -> Result<()> {
    let Some(mtu) = option(nic, "mtu").and_then(|mtu| mtu.parse::<u32>().ok()) else { return Ok(()) };
    crate::guest::checks::check_bridge_exists(state, &id.node, nic)?;
    let limit = state.nodes.get(&id.node)?.network.running_mtu(option(nic, "bridge").unwrap_or_default());
    if mtu > limit {
        fail!("{key}: MTU size '{mtu}' is bigger than bridge MTU '{limit}'");
    }
    Ok(())
}
