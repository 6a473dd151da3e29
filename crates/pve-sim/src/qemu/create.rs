//! Creating a VM from nothing.

use super::rights::{check_cpu_model, check_device, check_key, check_rom_file, check_volumes};
use super::running::{boot, machine};
use super::schema::CONFIG;
use super::schema::devices::MACHINE;
use super::{disks, request};
use crate::api::{Call, Perm, Router};
use crate::cluster::{now, random_uuid};
use crate::guest::config::Section;
use crate::guest::drive::is_drive;
use crate::guest::operations::creation::{CREATE, spawn_creation};
use crate::guest::operations::restore::restore;
use crate::guest::rights::check_create;
use crate::guest::volumes::NewVolumes;
use crate::guest::{Config, GuestKind, Id, on, tags};
use crate::schema::{BOOL, TEXT, formats, opt, parse_props, print_props};
use crate::task::Task;
use crate::{Release, Result, State};

pub fn routes(router: &mut Router) {
    let own = [opt("archive", TEXT), opt("import-working-storage", formats::STORAGE_ID), opt("live-restore", BOOL)];
    let route = router.post("/nodes/{node}/qemu", Perm::User);
    route.params(CONFIG).params(CREATE).params(&own).run(on(GuestKind::Qemu, create));
}

fn create(state: &mut State, call: &Call, id: Id) -> Result<String> {
    check_create(state, call)?;
    if let Some(archive) = call.params.get("archive") {
        return restore(state, call, id, archive);
    }
    let keys = request::keys(state, call)?;
    check_volumes(state, call, &id, &keys)?;
    for (key, value) in keys.iter().filter(|(key, _)| *key != "tags") {
        check_key(state, call, &id, key)?;
        check_device(state, call, key, value, "set")?;
        check_rom_file(state, call, key, value)?;
    }
    check_cpu_model(state, call, &keys, None)?;
    let own_call = call.clone();
    spawn_creation(state, call, id, |task, id| async move { build(&task, &own_call, &id, keys).await })
}

async fn build(task: &Task, call: &Call, id: &Id, keys: Section) -> Result<()> {
    task.work().await?;
    let mut volumes = NewVolumes::new(&task.cluster, id);
    let (drives, current): (Section, Section) = keys.into_iter().partition(|(key, _)| is_drive(key));
    let mut config = Config { current, ..Config::default() };
    let built = async {
        for (key, value) in &drives {
            let drive = disks::provide(&task.cluster, &mut volumes, (id, &config), key, value).await?;
            config.set(key, drive);
        }
        task.cluster.with(|state| {
            if let Some(tags) = config.current.get_mut("tags").filter(|_| state.release() >= Release::V9_2) {
                tags::check_change(state, call, id, "", tags)?;
                *tags = state.datacenter.options.normalized_tags(tags);
            }
            add_generated(&mut config.current, state);
            id.save(state, config)
        })
    };
    let built = built.await;
    volumes.keep_if_ok(built)
}

fn add_generated(section: &mut Section, state: &State) {
    let generated = [
        ("boot", boot::print(&boot::default_order(section))),
        ("smbios1", format!("uuid={}", random_uuid())),
        ("vmgenid", random_uuid()),
        ("meta", format!("creation-qemu={}.0,ctime={}", machine::qemu_version(state.version), now())),
    ];
    for (key, value) in generated {
        section.entry(key.to_owned()).or_insert(value);
    }
    if let Some(machine) = section.get_mut("machine") {
        *machine = print_props(MACHINE, &parse_props(MACHINE, machine, state.version).unwrap_or_default());
    }
    if machine::is_windows(section.get("ostype")) {
        section.extend(machine::pinned(section, state.release()).map(|machine| ("machine".to_owned(), machine)));
    }
}
