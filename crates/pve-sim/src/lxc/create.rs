//! Creating a container from an archive.

use super::rights::{self, Change};
use super::schema::{CONFIG, OS_TYPES};
use super::{mounts, pending, update};
use crate::api::{Call, Perm, Router};
use crate::guest::checks::{check_content, check_ssh_keys, config_keys};
use crate::guest::config::{Section, is_key};
use crate::guest::drive::{Drive, drives, is_drive};
use crate::guest::operations::creation::{CREATE, spawn_creation};
use crate::guest::operations::restore::restore;
use crate::guest::rights::{check_create, check_space};
use crate::guest::volumes::{NewVolumes, make_bases};
use crate::guest::{Config, GuestKind, Id, on};
use crate::schema::{BOOL, Param, TEXT, opt, req};
use crate::storage::split_volid;
use crate::task::Task;
use crate::{Result, State, Version, fail};

const OWN: &[Param] = &[
    req("ostemplate", TEXT).max_length(255),
    opt("ignore-unpack-errors", BOOL),
    opt("password", TEXT).min_length(5),
    opt("restore", BOOL),
    opt("ssh-public-keys", TEXT),
];

pub fn routes(router: &mut Router) {
    let route = router.post("/nodes/{node}/lxc", Perm::User);
    route.params(CONFIG).params(CREATE).params(OWN).run(on(GuestKind::Lxc, create));
}

fn create(state: &mut State, call: &Call, id: Id) -> Result<String> {
    if call.params.flag("restore") {
        return restore(state, call, id, call.params.text("ostemplate"));
    }
    let is_unprivileged = call.params.bool("unprivileged").unwrap_or(state.version >= Version::V9);
    check_request(state, call, &id, is_unprivileged)?;
    let mut keys = requested_keys(call)?;
    for (key, value) in &mut keys {
        rights::check(state, call, &id, &Change { key, old: None, new: Some(value) }, is_unprivileged)?;
        if let Some(storage) = Drive::parse(value).storage().filter(|_| is_drive(key)) {
            check_content(state, &id, storage)?;
            check_space(state, call, storage)?;
        }
        *value = pending::printed(state, key, &update::checked(state, &id, key, value)?)?;
    }
    keys.extend(is_unprivileged.then(|| ("unprivileged".to_owned(), "1".to_owned())));
    let own_call = call.clone();
    spawn_creation(state, call, id, |task, id| async move {
        let mut volumes = NewVolumes::new(&task.cluster, &id);
        let built = build(&task, &own_call, &mut volumes, &id, keys).await;
        volumes.keep_if_ok(built)?;
        super::power::warn_about_nesting(&task, &id)
    })
}

fn check_request(state: &State, call: &Call, id: &Id, is_unprivileged: bool) -> Result<()> {
    if !is_unprivileged && state.version >= Version::V9 {
        state.access.check(&call.caller, "/", &["Sys.Modify"])?;
    }
    state.guests.check_unused(id.vmid)?;
    check_ssh_keys(call.params.text("ssh-public-keys"))?;
    check_create(state, call)?;
    let archive = call.params.text("ostemplate");
    state.storage.check_access(&state.access, &call.caller, Some(id.vmid), archive)?;
    if split_volid(archive).is_ok() && state.storage.parse(archive)?.content != "vztmpl" {
        fail!("unable to use volume {archive} - content type needs to be 'vztmpl'");
    }
    Ok(())
}

fn requested_keys(call: &Call) -> Result<Section> {
    let (mut keys, storage) = (config_keys(call, GuestKind::Lxc), call.params.get("storage").unwrap_or("local"));
    keys.retain(|key, _| key != "unprivileged" && !is_key(key, "unused"));
    if drives(&keys).next().is_some() && !keys.contains_key("rootfs") {
        fail!("mount points configured, but 'rootfs' not set - aborting");
    }
    let root = keys.entry("rootfs".to_owned()).or_insert_with(|| "4".to_owned());
    if root.parse::<f64>().is_ok() {
        *root = format!("{storage}:{root}");
    }
    Ok(keys)
}

async fn build(task: &Task, call: &Call, volumes: &mut NewVolumes, id: &Id, keys: Section) -> Result<()> {
    let mut config = Config { current: keys.clone(), ..Config::default() };
    let mut all: Vec<_> = drives(&keys).collect();
    all.sort_by_key(|(key, _)| crate::guest::config::key_index(key, "mp"));
    for (key, mount) in all {
        config.set(key, mounts::provide(&task.cluster, volumes, id, mount).await?.to_string());
    }
    task.work().await?;
    let (state, archive) = (&mut *task.cluster.state(), call.params.text("ostemplate"));
    let Some(data) = state.storage.find(&id.node, archive).map(|volume| volume.data.clone()) else {
        fail!("volume '{archive}' does not exist");
    };
    if let Ok(root) = state.storage.get_mut(&id.node, &Drive::parse(config.get("rootfs").unwrap_or_default()).volume) {
        root.data = data;
    }
    let system = OS_TYPES.iter().find(|system| archive.contains(**system)).unwrap_or(&"debian");
    let hostname = format!("CT{}", id.vmid);
    for (key, value) in
        [("arch", "amd64"), ("ostype", system), ("hostname", &hostname), ("memory", "512"), ("swap", "512")]
    {
        config.current.entry(key.to_owned()).or_insert_with(|| value.to_owned());
    }
    let given =
        ["ostemplate", "password", "ssh-public-keys"].map(|name| Some((name, call.params.get(name)?.to_owned())));
    id.get_mut(state)?.made_with = given.into_iter().flatten().collect();
    let is_template = config.flag("template");
    id.save(state, config)?;
    if is_template { make_bases(state, id, None) } else { Ok(()) }
}
