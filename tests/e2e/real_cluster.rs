//! The life of a guest on whatever cluster the `PROXMOX_VE_*` variables lead to. `make test-real` runs it.
//!
//! It keeps to the vmids and the storage that it is given, and its guests have no network.

use std::env;

use pve::{Client, path};
use serde_json::Value;

use crate::harness::hcl::*;
use crate::harness::*;

struct Ground {
    node: String,
    storage: String,
    /// The first of three.
    vmid: u32,
    archive: Option<String>,
}

struct Cluster(tokio::runtime::Runtime, Client);

impl Cluster {
    fn connect(settings: &tfplug::Value) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let client =
            runtime.block_on(async { ferrox::provider::connect(settings, Default::default()).client().cloned() });
        Self(runtime, client.unwrap_or_else(|error| panic!("{}", error.detail)))
    }

    fn get(&self, path: pve::ApiPath, params: pve::Params) -> pve::Result<Value> {
        self.0.block_on(self.1.get(path, params))
    }

    #[track_caller]
    fn assert_free(&self, first: u32) {
        for vmid in first..first + 3 {
            let answer = self.get(path!("cluster", "nextid"), pve::Params::new().with("vmid", vmid));
            assert!(answer.is_ok(), "vmid {vmid} is not free: {answer:?}");
        }
    }
}

/// Destroys also when the test fails.
struct Cleanup<'a>(&'a Lab);

impl Drop for Cleanup<'_> {
    fn drop(&mut self) {
        let output = self.0.command(&self.0.cli.path).args(["destroy", "-auto-approve"]).output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        self.0.write("");
    }
}

fn live_and_die(lab: &Lab, cluster: &Cluster, Ground { node, storage, vmid, archive }: &Ground) {
    cluster.assert_free(*vmid);
    let hcl = |size: u32| {
        let common = format!(
            "node_name = \"{node}\"; description = \"A test of Ferrox\"; stop_on_destroy = true; cpu {{ cores = {size} }}"
        );
        let own = format!("{common}; delete_unreferenced_disks_on_destroy = false; timeout_reboot = 5");
        let disk = |size| format!("disk {{ interface = \"scsi0\"; datastore_id = \"{storage}\"; size = {size} }}");
        let template = format!(
            "node_name = \"{node}\"; template = true; delete_unreferenced_disks_on_destroy = false; {}",
            disk(1)
        );
        let root = format!("disk {{ datastore_id = \"{storage}\"; size = {} }}; unprivileged = true", size + 1);
        let made_from = |archive| {
            container(vmid + 2, &format!("{common}; {root}; operating_system {{ template_file_id = \"{archive}\" }}"))
        };
        vm(*vmid, &template)
            + &vm(vmid + 1, &format!("{own}; clone {{ vm_id = {VM}.v{vmid}.vm_id }}; {}", disk(size)))
            + &archive.as_ref().map(made_from).unwrap_or_default()
    };
    let cleanup = Cleanup(lab);
    for size in [1, 2] {
        lab.apply(&hcl(size));
        let containers = archive.iter().map(|_| ("lxc", vmid + 2, "rootfs", size + 1));
        for (kind, vmid, disk, gib) in containers.chain([("qemu", vmid + 1, "scsi0", size)]) {
            let config = cluster.get(path!("nodes", node, kind, vmid, "config"), pve::Params::new()).unwrap();
            assert!(config["cores"] == size && config[disk].to_string().contains(&format!("size={gib}G")), "{config}");
        }
    }
    let address = format!("{VM}.v{}", vmid + 1);
    lab.run(&["state", "rm", &address]).expect(0);
    lab.run(&["import", &address, &format!("{node}/{}", vmid + 1)]).expect(0);
    lab.apply_again().assert_says("0 added").assert_says("0 destroyed");
    drop(cleanup);
    cluster.assert_free(*vmid);
}

#[test]
fn on_the_simulator() {
    scenario(|lab| {
        lab.add_images();
        let settings = [
            ("endpoint", lab.sim.endpoint().into()),
            ("api_token", lab.sim.api_token().into()),
            ("insecure", true.into()),
        ];
        let ground =
            Ground { node: "pve2".into(), storage: "local-zfs".into(), vmid: 9900, archive: Some(ARCHIVE.into()) };
        live_and_die(lab, &Cluster::connect(&tfplug::Value::object(settings)), &ground);
        assert_eq!(lab.volumes("pve2"), [IMAGE, ARCHIVE]);
        assert!(lab.write_lines().iter().all(|line| line.contains("/pve2/qemu") || line.contains("/pve2/lxc")));
    });
}

#[test]
#[ignore = "changes the cluster that the environment names"]
fn on_your_own() {
    let optional = |name: &str| env::var(name).ok().filter(|text| !text.is_empty());
    let given = |name: &str| {
        optional(name).unwrap_or_else(|| {
            panic!("run make test-real NODE=pve1 STORAGE=local-lvm VMIDS=9900-9902; {name} is missing")
        })
    };
    let range: Vec<u32> = given("VMIDS").split('-').filter_map(|number| number.parse().ok()).collect();
    assert!(
        matches!(range[..], [first, last] if first + 2 <= last),
        "VMIDS must be a range of three or more, such as 9900-9902"
    );
    let ground =
        Ground { node: given("NODE"), storage: given("STORAGE"), vmid: range[0], archive: optional("ARCHIVE") };
    scenario(|lab| {
        lab.file("provider.tf", "");
        lab.sim.env().iter().for_each(|(name, _)| lab.set_env(name, None));
        env::vars()
            .filter(|(name, _)| name.starts_with("PROXMOX_VE_"))
            .for_each(|(name, value)| lab.set_env(&name, Some(&value)));
        live_and_die(lab, &Cluster::connect(&tfplug::Value::Null), &ground);
    });
}
