//! Ceph's monitors, managers and metadata servers, its flags, and its file systems.

use serde_json::{Value, json};

use super::{AUDIT, installed};
use crate::api::{Call, Perm, Router};
use crate::schema::{BOOL, Kind, int, one_of, opt, req};
use crate::{Release, Result, State, fail, task};

const MODIFY: Perm = Perm::All("/", &["Sys.Modify"]);
const FLAGS: &[&str] = &[
    "nobackfill",
    "nodeep-scrub",
    "nodown",
    "noin",
    "noout",
    "norebalance",
    "norecover",
    "noscrub",
    "notieragent",
    "noup",
    "pause",
];

pub fn routes(router: &mut Router) {
    for (kind, id) in [("mds", "name"), ("mgr", "id"), ("mon", "monid")] {
        let all: &str = format!("/nodes/{{node}}/ceph/{kind}").leak();
        let (one, name): (&str, _) =
            (format!("{all}/{{{id}}}").leak(), [req(id, Kind::Pattern("[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?"))]);
        router.get(all, AUDIT).run(move |state, _| {
            let own = installed(state)?.services.iter().filter(|((other, _), _)| *other == kind);
            Ok(own
                .map(|((_, name), host)| json!({"name": name, "host": host, "state": "up:standby"}))
                .collect::<Value>())
        });
        router
            .post(one, MODIFY)
            .params(&name)
            .run(move |state, call| set_service(state, call, kind, call.params.text(id), true));
        router
            .delete(one, MODIFY)
            .params(&name)
            .run(move |state, call| set_service(state, call, kind, call.params.text(id), false));
    }
    let (flag, name) = ("/cluster/ceph/flags/{flag}", req("flag", one_of(FLAGS)));
    router
        .get(flag, AUDIT)
        .params(&[name])
        .run(|state, call| Ok(u8::from(installed(state)?.flags.contains(call.params.text("flag")))));
    router.put(flag, MODIFY).params(&[name, req("value", BOOL)]).run(|state, call| {
        installed(state)?;
        state.ceph.flags.remove(call.params.text("flag"));
        state.ceph.flags.extend(call.params.flag("value").then(|| call.params.text("flag").to_owned()));
        Ok(())
    });
    router.get("/nodes/{node}/ceph/fs", AUDIT).run(|state, _| {
        let row = |name: &String| json!({"name": name, "data_pool": format!("{name}_data"), "metadata_pool": format!("{name}_metadata")});
        Ok(installed(state)?.filesystems.iter().map(row).collect::<Value>())
    });
    let one = "/nodes/{node}/ceph/fs/{name}";
    router.post(one, MODIFY).params(&[opt("pg_num", int(8, 32768))]).run(create_filesystem);
    router
        .delete(one, MODIFY)
        .since_release(Release::V9_2)
        .params(&[opt("remove-pools", BOOL)])
        .run(destroy_filesystem);
}

fn set_service(state: &mut State, call: &Call, kind: &'static str, name: &str, exists: bool) -> Result<String> {
    let key = (kind, name.to_owned());
    match installed(state)?.services.contains_key(&key) {
        true if exists => fail!("{} '{name}' already referenced in ceph config, abort!", kind.to_uppercase()),
        false if !exists => fail!("no such {kind} id '{name}'"),
        _ => {}
    }
    let task_kind = format!("ceph{}{kind}", if exists { "create" } else { "destroy" });
    Ok(task::spawn(state, call, &task_kind, format!("{kind}.{name}"), move |task| async move {
        task.work().await?;
        let services = &mut task.cluster.state().ceph.services;
        drop(if exists { services.insert(key, task.node.clone()) } else { services.remove(&key) });
        Ok(())
    }))
}

fn create_filesystem(state: &mut State, call: &Call) -> Result<String> {
    let (name, ceph) = (call.params.text("name").to_owned(), installed(state)?);
    let (pools, pg_num) =
        (["data", "metadata"].map(|part| format!("{name}_{part}")), call.params.number("pg_num").unwrap_or(128));
    if pools.iter().any(|pool| ceph.pools.contains_key(pool)) {
        fail!("ceph pools '{}' and/or '{}' already exist", pools[0], pools[1]);
    }
    match ceph.services.keys().filter(|(kind, _)| *kind == "mds").count() {
        0 => fail!("no running Metadata Server (MDS) found!"),
        servers if servers <= ceph.filesystems.len() => fail!("no standby Metadata Server (MDS) found!"),
        _ => {}
    }
    Ok(task::spawn(state, call, "cephfscreate", name.clone(), move |task| async move {
        task.work().await?;
        let ceph = &mut task.cluster.state().ceph;
        for (pool, pg_num) in pools.iter().zip([pg_num, 8.max(pg_num / 4)]) {
            ceph.create(pool, pg_num, None).application = Some("cephfs".to_owned());
        }
        ceph.filesystems.insert(name);
        Ok(())
    }))
}

fn destroy_filesystem(state: &mut State, call: &Call) -> Result<String> {
    let (name, removes_pools) = (call.params.text("name").to_owned(), call.params.flag("remove-pools"));
    if !installed(state)?.filesystems.contains(&name) {
        fail!("no such cephfs '{name}'");
    }
    Ok(task::spawn(state, call, "cephdestroyfs", name.clone(), move |task| async move {
        task.work().await?;
        let ceph = &mut task.cluster.state().ceph;
        ceph.pools
            .retain(|pool, _| !(removes_pools && [format!("{name}_data"), format!("{name}_metadata")].contains(pool)));
        ceph.filesystems.remove(&name);
        Ok(())
    }))
}
