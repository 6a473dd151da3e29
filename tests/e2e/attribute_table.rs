//! Sets, changes and removes the attributes of a kind of guest. Each row has a guest of its own.

use ferrox::provider;
use ferrox::table::{Attr, Pve};
use serde_json::{Value, json};
use tfplug::Presence;

use crate::harness::Lab;

/// The arguments, and the config that Proxmox then holds.
pub type Stage = (&'static str, Value);

pub struct Row(pub [Stage; 3]);

/// The last stage has no arguments.
pub fn row(set: &'static str, holds: Value, changed: &'static str, then: Value, removed: Value) -> Row {
    Row([(set, holds), (changed, then), ("", removed)])
}

/// The files and mappings that rows refer to, and root's login, which many of them need.
pub fn prepare(lab: &Lab) {
    lab.log_in_as_root();
    lab.add_images();
    lab.file(
        "key.tf",
        "locals {\nkey = \"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGb5m0Yv3pQ1m6tq8o0m4Yd0m1c3r9Xk2u7w5z8A1B2C a\"\n}\n",
    );
    for file in ["snippets/a.sh", "snippets/b.sh", "iso/a.iso"] {
        lab.control("PUT", &format!("nodes/pve1/volumes/local:{file}"), json!({"content": "#!/bin/sh"}));
    }
    lab.api("POST", "/nodes/pve1/network", json!({"iface": "vmbr1", "type": "bridge", "autostart": 1}));
    lab.api("PUT", "/nodes/pve1/network", json!({}));
    let gpu = "node=pve1,path=0000:01:00.0,id=10de:2236,subsystem-id=10de:1482,iommugroup=14";
    for (kind, id, map) in
        [("pci", "gpu", gpu), ("usb", "stick", "node=pve1,id=1a86:7523"), ("dir", "media", "node=pve1,path=/mnt")]
    {
        lab.api("POST", &format!("/cluster/mapping/{kind}"), json!({"id": id, "map": [map]}));
    }
}

pub fn run(lab: &Lab, rows: &[Row], guest: impl Fn(u32, &str) -> String) {
    for stage in 0..3 {
        let stages = || (100..).zip(rows).map(|(vmid, row)| (vmid, &row.0[stage]));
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
            r#"hook_script_file_id = "local:snippets/a.sh""#,
            json!({"hookscript": "local:snippets/a.sh"}),
            r#"hook_script_file_id = "local:snippets/b.sh""#,
            json!({"hookscript": "local:snippets/b.sh"}),
            json!({"hookscript": null}),
        ),
    ]
}
