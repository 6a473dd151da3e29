//! A group of guests, and how many of them were down at once.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::hcl::*;
use crate::harness::*;

pub const FIRST: u32 = 5000;
pub const TEMPLATES: [u32; 2] = [900, 901];

/// Clones with a system volume from their template, and a data volume of their own.
#[derive(Clone, Copy)]
pub struct Fleet {
    pub kind: &'static str,
    pub count: u32,
    pub limit: usize,
}

impl Fleet {
    pub fn pick<T>(self, for_vms: T, for_containers: T) -> T {
        if self.kind == VM { for_vms } else { for_containers }
    }

    pub fn vmids(self) -> Vec<u32> {
        (FIRST..FIRST + self.count).collect()
    }

    /// A change of `generation` needs a restart.
    pub fn hcl(self, template: u32, generation: u32) -> String {
        let Self { count, limit, .. } = self;
        let own = self.pick(
            format!("agent {{ enabled = true }}; cpu {{ cores = {generation} }}; {CARD}{}{}", disk("scsi0", "size = 2"), disk("scsi1", "size = 1")),
            format!(
                "console {{ tty_count = {generation} }}; network_interface {{ name = \"eth0\" }}; disk {{ datastore_id = \"$STORAGE\"; size = 2 }}; \
                 initialization {{ ip_config {{ ipv4 {{ address = \"dhcp\" }} }} }}; mount_point {{ path = \"/data\"; volume = \"$STORAGE\"; size = \"1G\" }}; "
            ),
        );
        let rollout = format!(
            "rollout {{ group = \"etcd\"; max_unavailable = {limit}; rebuild = true; ready_command = [\"true\"] }}"
        );
        on_node(
            self.kind,
            "all",
            &format!(
                "count = {count}; vm_id = {FIRST} + count.index; description = \"Ours.\"; clone {{ vm_id = {template} }}; {own}{rollout}"
            ),
        )
    }

    pub fn create(self, lab: &Lab) {
        lab.add_images();
        for vmid in TEMPLATES {
            let config = self.pick(
                json!({"vmid": vmid, "scsi0": "$STORAGE:1"}),
                json!({"vmid": vmid, "ostemplate": ARCHIVE, "unprivileged": 1, "rootfs": "$STORAGE:1"}),
            );
            let all = format!("/nodes/pve1/{}", self.pick("qemu", "lxc"));
            lab.api("POST", &all, config);
            lab.api("POST", &format!("{all}/{vmid}/template"), json!({}));
        }
        lab.apply(&self.hcl(TEMPLATES[0], 1));
        lab.clear_requests();
    }

    /// A guest is down from the request to shut down until it has answered a question about its readiness.
    pub fn most_down(self, lab: &Lab) -> usize {
        let (mut down, mut most) = (BTreeSet::new(), 0);
        for request in lab.requests() {
            let vmid = request.path.split('/').nth(4).and_then(|vmid| vmid.parse::<u32>().ok());
            let Some(vmid) = vmid.filter(|vmid| self.vmids().contains(vmid)) else { continue };
            if request.path.ends_with("/shutdown") || request.path.ends_with("/stop") {
                // One that Proxmox has turned away has done nothing.
                if lab.guest(vmid)["shutdowns"] != 0
                    && !request.status.is_some_and(|status| [500, 503, 595].contains(&status))
                {
                    down.insert(vmid);
                }
            } else if request.path.ends_with(self.pick("/exec-status", "/interfaces")) && request.status == Some(200) {
                down.remove(&vmid);
            }
            most = most.max(down.len());
        }
        most
    }

    /// What a rebuild must keep of each guest.
    pub fn lasting(self, lab: &Lab) -> Vec<Value> {
        let of = |guest: Value| {
            json!([
                guest["volumes"][self.pick("scsi1", "mp0")]["disk_id"],
                guest["config"]["net0"],
                guest["config"]["smbios1"]
            ])
        };
        self.vmids().into_iter().map(|vmid| of(lab.guest(vmid))).collect()
    }

    #[track_caller]
    pub fn assert_settled_on(self, lab: &Lab, template: u32) {
        let system = self.pick("scsi0", "rootfs");
        for vmid in self.vmids() {
            assert_eq!(lab.content(vmid, system), lab.content(template, system), "{vmid}");
            lab.assert_config(vmid, json!({"description": "Ours.", system: "size=2G", "lock": null}));
            let guest = lab.guest(vmid);
            assert_eq!([&guest["status"], &guest["pending"]], [&json!("running"), &json!({})], "{vmid}");
        }
        assert_eq!(lab.vmids(), [TEMPLATES.to_vec(), self.vmids()].concat());
        assert_eq!(lab.disks("pve1").len(), 2 + 2 * self.count as usize, "{:?}", lab.disks("pve1"));
    }
}
