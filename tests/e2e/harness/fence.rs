//! Proves that a portable scenario writes only to what it was given, so that it is safe on a cluster in use.

use pve_sim::LoggedRequest;

use super::{Need, ground};

const STOCK_STORAGES: [&str; 4] = ["local", "local-lvm", "local-zfs", "shared"];

#[derive(Clone)]
pub struct Fence {
    vmids: Vec<String>,
    /// The nodes, storages and bridge that the scenario asked for.
    names: Vec<&'static str>,
}

impl Fence {
    /// A scenario for disposable clusters has none.
    pub fn around(needs: &[Need], vmids: &[u32]) -> Option<Self> {
        let placeholders = needs.iter().filter_map(|need| need.placeholder()).chain(["NODE", "STORAGE"]);
        let names = placeholders.filter_map(|placeholder| ground().name(placeholder)).collect();
        let vmids = vmids.iter().map(u32::to_string).collect();
        (!needs.contains(&Need::Disposable)).then_some(Self { vmids, names })
    }

    #[track_caller]
    pub fn check(&self, request: &LoggedRequest) {
        let LoggedRequest { method, path, params, .. } = request;
        assert!(self.allows(request), "{method} {path} {params:?} leaves the scenario's ground; name what it needs");
    }

    fn allows(&self, request: &LoggedRequest) -> bool {
        let mut params = request.params.iter().filter_map(|(key, value)| Some((key, value.as_str()?)));
        !request.is_write()
            || self.allows_path(&request.path) && params.all(|(key, value)| self.allows_param(key, value))
    }

    fn allows_path(&self, path: &str) -> bool {
        match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["nodes", node, "qemu" | "lxc"] | ["nodes", node, "tasks", ..] => self.has(node),
            ["nodes", node, "qemu" | "lxc", vmid, ..] => self.has(node) && self.has_vmid(vmid),
            ["nodes", node, "storage", storage, "content" | "upload"] => self.has(node) && self.has(storage),
            ["nodes", node, "storage", storage, "content", ..] => {
                self.has(node) && self.has(storage) && self.is_our_volume(path)
            }
            ["pools"] => true,
            ["pools", pool] => pool.starts_with(&ground().prefix()),
            _ => false,
        }
    }

    fn allows_param(&self, key: &str, value: &str) -> bool {
        let is_allowed_part = |part: &str| {
            let (name, text) = part.split_once('=').unwrap_or(("", part));
            match text.split_once(':') {
                Some((storage, _)) if STOCK_STORAGES.contains(&storage) => self.has(storage) || self.has(text),
                _ => name != "bridge" || self.has(text),
            }
        };
        match key {
            // A lasting disk has an owner that is no guest.
            "vmid" | "newid" | "vms" => self.has_vmid(value) || value == "999999999",
            "pool" | "poolid" => value.starts_with(&ground().prefix()),
            "filename" => self.is_our_volume(value),
            "target" | "storage" => self.has(value),
            _ => value.split(',').all(is_allowed_part),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.names.contains(&name)
    }

    fn has_vmid(&self, vmid: &str) -> bool {
        self.vmids.iter().any(|ours| ours == vmid)
    }

    fn is_our_volume(&self, name: &str) -> bool {
        name.contains(&ground().prefix()) || self.vmids.iter().any(|vmid| name.contains(&format!("-{vmid}-")))
    }
}

#[test]
fn a_write_to_anything_that_was_not_given_is_caught() {
    let fence = Fence { vmids: vec!["9900".to_owned()], names: vec!["pve1", "local-zfs"] };
    let allows = |path: &str, key: &str, value: &str| {
        let params = [(key.to_owned(), value.into())].into_iter().collect();
        fence.allows(&LoggedRequest { method: "POST".to_owned(), path: path.to_owned(), params, ..Default::default() })
    };
    assert!(
        allows("/nodes/pve1/qemu", "vmid", "9900") && allows("/nodes/pve1/qemu/9900/config", "scsi0", "local-zfs:1")
    );
    for (path, key, value) in [
        ("/nodes/pve1/qemu", "vmid", "100"),
        ("/nodes/pve1/qemu/100/config", "name", "a"),
        ("/nodes/pve2/qemu/9900/config", "name", "a"),
        ("/nodes/pve1/qemu/9900/config", "scsi0", "file=local-lvm:1"),
        ("/nodes/pve1/qemu/9900/config", "net0", "virtio,bridge=vmbr0"),
        ("/nodes/pve1/storage/local-zfs/content/local-zfs:vm-100-disk-0", "delay", "5"),
        ("/pools", "poolid", "production"),
        ("/cluster/options", "keyboard", "de"),
    ] {
        assert!(!allows(path, key, value), "{path} {key}={value}");
    }
}
