//! Sets, changes and removes the attributes of a kind of guest. Each row has a guest of its own.

use ferrox::provider;
use ferrox::table::{Attr, Pve};
use serde_json::{Value, json};
use tfplug::Presence;

use crate::harness::hcl::on_node;
use crate::harness::{Lab, Need};

/// The arguments, and the config that Proxmox then holds.
pub type Stage = (&'static str, Value);

pub struct Row(pub [Stage; 3]);

/// The last stage has no arguments.
pub fn row(set: &'static str, holds: Value, changed: &'static str, then: Value, removed: Value) -> Row {
    Row([(set, holds), (changed, then), ("", removed)])
}

pub const NEEDS: [Need; 4] = [Need::Disposable, Need::Root, Need::Ssh, Need::StockNames];

/// The files, the bridge and the mappings that rows refer to, and root's login, which many of them need.
pub fn prepare(lab: &Lab) {
    lab.log_in_as_root();
    lab.file(
        "key.tf",
        "locals {\nkey = \"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGb5m0Yv3pQ1m6tq8o0m4Yd0m1c3r9Xk2u7w5z8A1B2C a\"\n}\n",
    );
    let file = |name: &str, content: &str, rest: &str| {
        let source = format!("source_raw {{ file_name = \"$NAME_PREFIX-{name}\"; data = \"#!/bin/sh\" }}");
        let body = format!("datastore_id = \"local\"; content_type = \"{content}\"; {source}; {rest}");
        on_node("proxmox_virtual_environment_file", &name.replace('.', "_"), &body)
    };
    let scripts = ["a.sh", "b.sh"].map(|name| file(name, "snippets", "file_mode = \"0755\"")).concat();
    let bridge = on_node("proxmox_network_linux_bridge", "vmbr1", "name = \"vmbr1\"");
    lab.file("given.tf", scripts + &file("a.iso", "iso", "") + &bridge);
    lab.run(&["apply", "-auto-approve"]).expect(0);
    let gpu = "node=$NODE,path=0000:01:00.0,id=10de:2236,subsystem-id=10de:1482,iommugroup=14";
    for (kind, id, map) in
        [("pci", "gpu", gpu), ("usb", "stick", "node=$NODE,id=1a86:7523"), ("dir", "media", "node=$NODE,path=/mnt")]
    {
        lab.make(&format!("/cluster/mapping/{kind}/{id}"), json!({"id": id, "map": [map]}));
    }
}

pub fn run(lab: &Lab, vmids: &[u32], rows: &[Row], guest: impl Fn(u32, &str) -> String) {
    assert!(vmids.len() >= rows.len());
    for stage in 0..3 {
        let stages = || vmids.iter().copied().zip(rows).map(|(vmid, row)| (vmid, &row.0[stage]));
        let run = lab.apply(&stages().map(|(vmid, (body, _))| guest(vmid, body)).collect::<String>());
        let departures: Vec<_> = stages().flat_map(|(vmid, (_, holds))| lab.departures(vmid, holds)).collect();
        assert!(departures.is_empty(), "stage {stage}: {departures:#?}");
        assert!(run.changes().iter().all(|(_, action)| *action != "replaced"), "{}", run.text);
    }
}

/// The attributes that Proxmox stores and that no row names.
pub fn untested(type_name: &str, rows: &[Row]) -> Vec<String> {
    let (spec, _) = provider::resources().into_iter().find(|(spec, _)| spec.names.contains(&type_name)).unwrap();
    let bodies: Vec<&str> = rows.iter().map(|row| row.0[0].0).collect();
    unnamed(spec.attrs, &bodies)
}

fn unnamed(attrs: &[Attr], bodies: &[&str]) -> Vec<String> {
    let of = |attr: &Attr| match attr.group() {
        Some(group) => {
            let inside: Vec<_> =
                bodies.iter().filter_map(|body| Some(body.split_once(&format!("{} {{", attr.name))?.1)).collect();
            unnamed(group.attrs, &inside).iter().map(|name| format!("{}.{name}", attr.name)).collect()
        }
        None if attr.is(Pve::Local) || attr.is(Pve::Derived) => Vec::new(),
        None if bodies.iter().any(|body| body.contains(&format!("{} =", attr.name))) => Vec::new(),
        None => vec![attr.name.to_owned()],
    };
    attrs.iter().filter(|attr| attr.presence != Presence::Computed).flat_map(of).collect()
}

/// What VMs and containers have in common.
pub fn shared_rows() -> [Row; 2] {
    [
        row(
            r#"description = "a"; tags = ["a", "b"]; protection = true; startup { order = 1; up_delay = 2; down_delay = 3 }"#,
            json!({"description": "a", "tags": "a;b", "protection": "1", "startup": "order=1,up=2,down=3"}),
            r#"description = "b"; tags = ["c"]; protection = false; startup { order = 2 }"#,
            json!({"description": "b", "tags": "c", "protection": "!1", "startup": "order=2,!up,!down"}),
            json!({"description": null, "tags": null, "protection": "!1", "startup": null}),
        ),
        row(
            r#"hook_script_file_id = "local:snippets/$NAME_PREFIX-a.sh""#,
            json!({"hookscript": "local:snippets/$NAME_PREFIX-a.sh"}),
            r#"hook_script_file_id = "local:snippets/$NAME_PREFIX-b.sh""#,
            json!({"hookscript": "local:snippets/$NAME_PREFIX-b.sh"}),
            json!({"hookscript": null}),
        ),
    ]
}
