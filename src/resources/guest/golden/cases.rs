//! The guests and the edits whose plans are kept as golden files.

use serde_json::{Value as Json, json};

/// A running guest, the configuration that made it, and edits of that configuration.
pub struct Suite {
    /// The config as Proxmox sends it.
    pub live: Json,
    pub config: Json,
    /// Each edit maps dotted paths to their new values. `"?"` is a value that is not known yet.
    pub edits: Vec<(&'static str, Json)>,
}

const MAC: &str = "BC:24:11:00:00:01";

fn live_vm() -> Json {
    json!({
        "name": "web", "cores": 2, "sockets": 1, "cpu": "qemu64", "memory": "2048", "balloon": 1024, "onboot": 1,
        "keyboard": "en-us", "scsihw": "virtio-scsi-pci", "agent": "enabled=1", "boot": "order=scsi0;net0",
        "smbios1": "uuid=00000000-0000-4000-8000-000000000001", "net0": format!("virtio={MAC},bridge=vmbr0"),
        "scsi0": "local-lvm:vm-100-disk-0,size=8G,wwn=0x1", "sata0": "local:100/vm-100-disk-1.qcow2,size=4G",
        "ide2": "local-lvm:vm-100-cloudinit,media=cdrom", "ide3": "local:iso/a.iso,media=cdrom",
        "efidisk0": "local-lvm:vm-100-disk-2,efitype=4m,size=4M", "tpmstate0": "local-lvm:vm-100-disk-3,version=v2.0",
        "ciuser": "admin", "ipconfig0": "ip=dhcp",
    })
}

#[rustfmt::skip]
pub fn vm() -> Suite {
    let config = json!({
        "node_name": "pve1", "vm_id": 100, "name": "web", "migrate": true,
        "cpu": [{"cores": 2}], "memory": [{"dedicated": 2048, "floating": 1024}], "agent": [{"enabled": true}],
        "network_device": [{"bridge": "vmbr0"}],
        "disk": [{"interface": "scsi0", "size": 8}, {"interface": "sata0", "datastore_id": "local", "size": 4}],
        "cdrom": [{"interface": "ide3", "file_id": "local:iso/a.iso"}],
        "efi_disk": [{"type": "4m"}], "tpm_state": [{"version": "v2.0"}],
        "initialization": [{"user_account": [{"username": "admin"}], "ip_config": [{"ipv4": [{"address": "dhcp"}]}]}],
    });
    let edits = vec![
        ("nothing", json!({})),
        ("name, tags and notes", json!({"name": "www", "tags": ["b", "a"], "description": "Notes"})),
        ("more cores", json!({"cpu.0.cores": 4})),
        ("more cores, with restarts forbidden", json!({"cpu.0.cores": 4, "reboot_after_update": false})),
        ("more cores, and off", json!({"cpu.0.cores": 4, "started": false})),
        ("cores that are not known yet", json!({"cpu.0.cores": "?"})),
        ("a limit on the CPU", json!({"cpu.0.limit": 2, "cpu.0.units": 50})),
        ("more memory", json!({"memory.0.dedicated": 4096})),
        ("a memory block that is not known yet", json!({"memory": "?"})),
        ("less ballooning", json!({"memory.0.floating": 1536})),
        ("no ballooning", json!({"memory.0.floating": 0})),
        ("a start order", json!({"startup": [{"order": 3}]})),
        ("trimming by the agent", json!({"agent.0.trim": true})),
        ("no agent", json!({"agent.0.enabled": false})),
        ("another bridge and VLAN", json!({"network_device.0.bridge": "vmbr1", "network_device.0.vlan_id": 10})),
        ("a second card", json!({"network_device.1": {"bridge": "vmbr1", "model": "e1000"}})),
        ("no card", json!({"network_device": []})),
        ("a larger disk", json!({"disk.0.size": 16})),
        ("a smaller disk", json!({"disk.0.size": 4})),
        ("another cache", json!({"disk.0.cache": "writeback"})),
        ("a limit on a disk", json!({"disk.0.speed": [{"read": 10}], "disk.0.backup": false})),
        ("a disk that moves and grows", json!({"disk.0.datastore_id": "local-zfs", "disk.0.size": 16})),
        ("a storage that is not known yet", json!({"disk.0.datastore_id": "?"})),
        ("another format", json!({"disk.1.file_format": "raw"})),
        ("a new SCSI disk", json!({"disk.2": {"interface": "scsi1", "size": 2}})),
        ("a new disk from an image", json!({"disk.2": {"interface": "sata1", "import_from": "local:import/d.qcow2"}})),
        ("a new disk from an ISO folder", json!({"disk.2": {"interface": "scsi1", "file_id": "local:iso/d.img"}})),
        ("another guest's volume", json!({"disk.2": {"interface": "scsi1", "path_in_datastore": "vm-999-data"}})),
        ("a device of the node", json!({"disk.2": {"interface": "scsi1", "datastore_id": "", "path_in_datastore": "/dev/sdb"}})),
        ("a detached disk", json!({"disk": [{"interface": "scsi0", "size": 8}]})),
        ("a disk in the CD drive's slot", json!({"disk.2": {"interface": "ide3", "size": 2}})),
        ("a disk in place of the CD drive", json!({"cdrom": [], "disk.2": {"interface": "ide3", "size": 2}})),
        ("another CD", json!({"cdrom.0.file_id": "local:iso/b.iso"})),
        ("a new disk to boot from", json!({"disk.2": {"interface": "scsi1", "size": 2}, "boot_order": ["scsi1"]})),
        ("Secure Boot's keys", json!({"efi_disk.0.pre_enrolled_keys": true})),
        ("EFI variables that move", json!({"efi_disk.0.datastore_id": "local-zfs"})),
        ("a TPM that moves", json!({"tpm_state.0.datastore_id": "local-zfs"})),
        ("a static address", json!({"initialization.0.ip_config.0.ipv4.0.address": "192.0.2.5/24"})),
        ("a password", json!({"initialization.0.user_account.0.password": "plain"})),
        ("a write-only password", json!({"initialization.0.user_account.0.password_wo": "hidden", "initialization.0.user_account.0.password_wo_version": 1})),
        ("a cloud-init drive that moves", json!({"initialization.0.datastore_id": "local-zfs"})),
        ("no cloud-init", json!({"initialization": []})),
        ("another node", json!({"node_name": "pve2"})),
        ("another node, storage and CD", json!({"node_name": "pve2", "disk.0.datastore_id": "shared", "cdrom.0.file_id": "none"})),
        ("another node, without migrate", json!({"node_name": "pve2", "migrate": false})),
        ("an extra key that needs no restart", json!({"extra_config": {"migrate_downtime": "0.5"}})),
        ("extra sub-keys", json!({"extra_config": {"cpu.hv-vendor-id": "abc", "scsi0.product": "fast"}})),
        ("a pool", json!({"pool_id": "lab"})),
        ("a template", json!({"template": true})),
        ("protection and a new disk", json!({"protection": true, "disk.2": {"interface": "scsi1", "size": 2}})),
        ("devices of the host", json!({"hostpci": [{"device": "hostpci0", "id": "0000:01:00.0", "rom_file": "a.rom"}], "usb": [{"host": "spice"}], "serial_device": [{"device": "/dev/ttyS0"}]})),
        ("settings for root", json!({"kvm_arguments": "-no-hpet", "cpu.0.affinity": "0-3", "memory.0.shared": 8, "amd_sev": [{"type": "std"}]})),
    ];
    Suite { live: live_vm(), config, edits }
}

#[rustfmt::skip]
pub fn cloned_vm() -> Suite {
    let config = json!({
        "node_name": "pve1", "id": 100, "clone": {"source_vm_id": 9000}, "cpu": {"cores": 2},
        "disk": {"scsi0": {"size_gb": 8}}, "network": {"net0": {"bridge": "vmbr0"}},
    });
    let edits = vec![
        ("more cores", json!({"cpu.cores": 4})),
        ("a larger disk", json!({"disk.scsi0.size_gb": 16})),
        ("an attached volume", json!({"disk.scsi1": {"file": "local-lvm:vm-999-data"}})),
        ("a disk that leaves the map", json!({"disk": null})),
        ("deleted devices", json!({"network": null, "delete": {"disk": ["sata0"], "network": ["net0"]}})),
        ("huge pages", json!({"memory": {"hugepages": "2"}})),
    ];
    Suite { live: live_vm(), config, edits }
}

#[rustfmt::skip]
pub fn container() -> Suite {
    let live = json!({
        "hostname": "db", "arch": "amd64", "cores": 1, "memory": 512, "swap": 0, "onboot": 1, "ostype": "debian",
        "unprivileged": 1, "rootfs": "local-lvm:vm-100-disk-0,size=4G", "mp0": "local-lvm:vm-100-disk-1,mp=/data,size=8G",
        "net0": format!("name=eth0,bridge=vmbr0,hwaddr={MAC},ip=dhcp,type=veth"),
    });
    let config = json!({
        "node_name": "pve1", "vm_id": 100, "unprivileged": true, "migrate": true,
        "operating_system": [{"template_file_id": "local:vztmpl/ct.tar.zst", "type": "debian"}],
        "initialization": [{"hostname": "db", "ip_config": [{"ipv4": [{"address": "dhcp"}]}]}],
        "disk": [{"datastore_id": "local-lvm", "size": 4}], "network_interface": [{"name": "eth0"}],
        "mount_point": [{"path": "/data", "volume": "local-lvm", "size": "8G"}],
    });
    let edits = vec![
        ("nothing", json!({})),
        ("host name, cores and memory", json!({"initialization.0.hostname": "sql", "cpu": [{"cores": 2}], "memory": [{"dedicated": 1024}]})),
        ("name servers", json!({"initialization.0.dns": [{"servers": ["192.0.2.1"]}]})),
        ("a static address", json!({"initialization.0.ip_config.0.ipv4.0.address": "192.0.2.5/24"})),
        ("a second interface", json!({"network_interface.1": {"name": "eth1", "vlan_id": 10}})),
        ("a larger root", json!({"disk.0.size": 8})),
        ("a root that moves", json!({"disk.0.datastore_id": "local-zfs"})),
        ("a root that moves, with restarts forbidden", json!({"disk.0.datastore_id": "local-zfs", "reboot_after_update": false})),
        ("a larger mount", json!({"mount_point.0.size": "16G"})),
        ("a smaller mount", json!({"mount_point.0.size": "1G"})),
        ("a read-only mount", json!({"mount_point.0.read_only": true})),
        ("another path", json!({"mount_point.0.path": "/srv"})),
        ("a new mount", json!({"mount_point.1": {"path": "/logs", "volume": "local-zfs", "size": "512M"}})),
        ("a folder of the node", json!({"mount_point.1": {"path": "/media", "volume": "/mnt/media"}})),
        ("no mount", json!({"mount_point": []})),
        ("features and a device", json!({"features": [{"nesting": true, "keyctl": true}], "device_passthrough": [{"path": "/dev/fuse"}]})),
        ("id maps", json!({"idmap": [{"type": "uid", "container_id": 0, "host_id": 100000, "size": 65536}]})),
        ("another node", json!({"node_name": "pve2"})),
        ("raw lines", json!({"lxc_config": ["lxc.cap.drop = mknod"]})),
        ("privileged", json!({"unprivileged": false})),
        ("a write-only password", json!({"initialization.0.user_account": [{"password_wo": "hidden", "password_wo_version": 1}]})),
    ];
    Suite { live, config, edits }
}
