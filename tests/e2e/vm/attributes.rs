//! Each attribute that Proxmox stores.

use serde_json::json;

use crate::attribute_table::{self, Row, row};
use crate::harness::hcl::*;
use crate::harness::*;

pub fn rows() -> Vec<Row> {
    let own = [
        row(
            r#"name = "a"; on_boot = false; acpi = false; bios = "ovmf"; tablet_device = false"#,
            json!({"name": "a", "onboot": "!1", "acpi": "0", "bios": "ovmf", "tablet": "0"}),
            r#"name = "b"; on_boot = true; acpi = true; bios = "seabios"; tablet_device = true"#,
            json!({"name": "b", "onboot": "1", "acpi": "!0", "bios": "!ovmf", "tablet": "!0"}),
            json!({"name": null, "onboot": "1", "acpi": "!0", "bios": "!ovmf", "tablet": "!0"}),
        ),
        row(
            r#"hotplug = "disk"; keyboard_layout = "de"; kvm_arguments = "-a"; machine = "q35"; scsi_hardware = "lsi""#,
            json!({"hotplug": "disk,!usb", "keyboard": "de", "args": "-a", "machine": "q35", "scsihw": "!virtio"}),
            r#"hotplug = "usb"; keyboard_layout = "fr"; kvm_arguments = "-b"; machine = "pc"; scsi_hardware = "megasas""#,
            json!({"hotplug": "usb,!disk", "keyboard": "fr", "args": "-b", "machine": "pc", "scsihw": "megasas"}),
            json!({"hotplug": null, "keyboard": "en-us", "args": null, "machine": null, "scsihw": "virtio-scsi-pci"}),
        ),
        row(
            r#"cpu { cores = 2; sockets = 2; type = "host"; flags = ["+aes"]; hotplugged = 2; limit = 1.5; units = 50 }"#,
            json!({"cores": "2", "sockets": "2", "cpu": "host,flags=+aes", "vcpus": "2", "cpulimit": "1.5", "cpuunits": "50"}),
            r#"cpu { cores = 3; sockets = 1; type = "max"; flags = ["-pcid"]; hotplugged = 3; limit = 2; units = 60 }"#,
            json!({"cores": "3", "sockets": "!2", "cpu": "max,flags=-pcid", "vcpus": "3", "cpulimit": "2", "cpuunits": "60"}),
            json!({"cores": "!3", "cpu": "qemu64,!flags", "vcpus": null, "cpulimit": null, "cpuunits": null}),
        ),
        row(
            r#"kvm = false; localtime = true; cpu { hidden = true; numa = true; affinity = "0-1"; architecture = "aarch64" }; operating_system { type = "l26" }"#,
            json!({"kvm": "0", "localtime": "1", "cpu": "hidden=1", "numa": "1", "affinity": "0-1", "arch": "aarch64", "ostype": "l26"}),
            r#"cpu { numa = false; affinity = "2"; architecture = "x86_64" }; operating_system { type = "win11" }"#,
            json!({"kvm": null, "localtime": null, "cpu": "!hidden=1", "numa": "!1", "affinity": "2", "arch": "!aarch64", "ostype": "win11"}),
            json!({"affinity": null, "ostype": "!win11"}),
        ),
        row(
            r#"memory { dedicated = 2048; floating = 1024; shared = 8; hugepages = "2"; keep_hugepages = true }"#,
            json!({"memory": "2048", "balloon": "1024", "ivshmem": "size=8", "hugepages": "2", "keephugepages": "1"}),
            r#"memory { dedicated = 4096; floating = 512; shared = 16; hugepages = "any" }"#,
            json!({"memory": "4096", "balloon": "512", "ivshmem": "size=16", "hugepages": "any", "keephugepages": "!1"}),
            json!({"memory": "!4096", "balloon": "!512", "ivshmem": null, "hugepages": null}),
        ),
        row(
            r#"numa { device = "numa0"; cpus = "0"; memory = 512; hostnodes = "0"; policy = "bind" }"#,
            json!({"numa0": "cpus=0,memory=512,hostnodes=0,policy=bind"}),
            r#"numa { device = "numa0"; cpus = "0-1"; memory = 256 }"#,
            json!({"numa0": "cpus=0-1,memory=256,!hostnodes,policy=preferred"}),
            json!({"numa0": null}),
        ),
        row(
            r#"smbios { family = "a"; manufacturer = "b"; product = "c"; serial = "d"; sku = "e"; version = "f" }"#,
            json!({"smbios1": "family=YQ==,manufacturer=Yg==,product=Yw==,serial=ZA==,sku=ZQ==,version=Zg==,base64=1"}),
            r#"smbios { family = "b" }"#,
            json!({"smbios1": "family=Yg==,!sku"}),
            json!({"smbios1": "!family"}),
        ),
        row(
            r#"smbios { uuid = "11111111-2222-3333-4444-555555555555" }"#,
            json!({"smbios1": "uuid=11111111-2222-3333-4444-555555555555"}),
            r#"smbios { uuid = "11111111-2222-3333-4444-666666666666" }"#,
            json!({"smbios1": "uuid=11111111-2222-3333-4444-666666666666"}),
            json!({"smbios1": "uuid=11111111-2222-3333-4444-666666666666"}),
        ),
        row(
            r#"amd_sev { type = "snp"; allow_smt = false; kernel_hashes = true; no_debug = true; no_key_sharing = true }"#,
            json!({"amd-sev": "snp,allow-smt=0,kernel-hashes=1,no-debug=1,no-key-sharing=1"}),
            r#"amd_sev { type = "es" }"#,
            json!({"amd-sev": "es,!no-debug=1"}),
            json!({"amd-sev": null}),
        ),
        row(
            r#"disk { interface = "scsi0"; datastore_id = "local"; size = 2; file_format = "qcow2"; aio = "threads"; backup = false }"#,
            json!({"scsi0": "local:#/vm-#-disk-0.qcow2,size=2G,aio=threads,backup=0"}),
            r#"disk { interface = "scsi0"; datastore_id = "local-lvm"; size = 3; file_format = "raw"; aio = "native" }"#,
            json!({"scsi0": "local-lvm:vm-#-disk-0,size=3G,aio=native,!backup=0"}),
            json!({"scsi0": null, "unused0": "local-lvm:vm-#-disk-0"}),
        ),
        row(
            r#"disk { interface = "scsi0"; cache = "unsafe"; discard = "on"; iothread = true; queues = 2; replicate = false }"#,
            json!({"scsi0": "cache=unsafe,discard=on,iothread=1,queues=2,replicate=0"}),
            r#"disk { interface = "scsi0"; cache = "writeback"; queues = 4 }"#,
            json!({"scsi0": "cache=writeback,!discard=on,!iothread=1,queues=4,!replicate=0"}),
            json!({"scsi0": null}),
        ),
        row(
            r#"disk { interface = "sata0"; serial = "a"; ssd = true; speed { read = 1; read_burstable = 2; write = 3; write_burstable = 4 } }; disk { interface = "scsi7"; wwn = "0x5000c500a1b2c3d4"; read_only = true }"#,
            json!({"scsi7": "wwn=0x5000c500a1b2c3d4,ro=1", "sata0": "serial=a,ssd=1,mbps_rd=1,mbps_rd_max=2,mbps_wr=3,mbps_wr_max=4"}),
            r#"disk { interface = "sata0"; serial = "b"; speed { read = 5 } }; disk { interface = "scsi7" }"#,
            json!({"scsi7": "!wwn,!ro=1", "sata0": "serial=b,!ssd=1,mbps_rd=5,!mbps_wr"}),
            json!({"sata0": null}),
        ),
        row(
            r#"disk { interface = "virtio0"; speed { iops_read = 1; iops_read_burstable = 2; iops_write = 3; iops_write_burstable = 4 } }"#,
            json!({"virtio0": "iops_rd=1,iops_rd_max=2,iops_wr=3,iops_wr_max=4"}),
            r#"disk { interface = "virtio0" }"#,
            json!({"virtio0": "!iops"}),
            json!({"virtio0": null}),
        ),
        row(
            r#"cdrom { interface = "ide0"; file_id = "none" }; boot_order = ["ide0"]"#,
            json!({"ide0": "none,media=cdrom", "boot": "order=ide0"}),
            r#"cdrom { interface = "sata1"; file_id = "local:iso/$NAME_PREFIX-a.iso" }; boot_order = ["sata1"]"#,
            json!({"ide0": null, "sata1": "local:iso/$NAME_PREFIX-a.iso,media=cdrom", "boot": "order=sata1"}),
            json!({"sata1": null, "boot": "!order=sata1"}),
        ),
        row(
            r#"efi_disk { datastore_id = "local"; file_format = "qcow2"; type = "4m"; pre_enrolled_keys = true }"#,
            json!({"efidisk0": "local:#/vm-#-disk-0.qcow2,efitype=4m,pre-enrolled-keys=1"}),
            r#"efi_disk { datastore_id = "local-zfs"; type = "4m"; pre_enrolled_keys = true }"#,
            json!({"efidisk0": "local-zfs:vm-#-disk-0,efitype=4m"}),
            json!({"efidisk0": null}),
        ),
        row(
            r#"tpm_state { datastore_id = "local-zfs"; version = "v1.2" }"#,
            json!({"tpmstate0": "local-zfs:vm-#-disk-0,!version=v2"}),
            r#"tpm_state { datastore_id = "local-zfs"; version = "v2.0" }"#,
            json!({"tpmstate0": "version=v2.0"}),
            json!({"tpmstate0": null}),
        ),
        row(
            r#"initialization { datastore_id = "local"; interface = "ide0"; file_format = "qcow2"; type = "nocloud"; upgrade = false }"#,
            json!({"ide0": "local:#/vm-#-cloudinit.qcow2", "citype": "nocloud", "ciupgrade": "0"}),
            r#"initialization { datastore_id = "local-lvm"; interface = "sata0"; type = "configdrive2"; upgrade = true }"#,
            json!({"ide0": null, "sata0": "local-lvm:vm-#-cloudinit", "citype": "configdrive2", "ciupgrade": "!0"}),
            json!({"sata0": null, "citype": null}),
        ),
        row(
            r#"initialization { dns { domain = "a.test"; servers = ["192.0.2.1", "192.0.2.2"] }; user_account { username = "a"; password = "b"; keys = [local.key] } }"#,
            json!({"searchdomain": "a.test", "nameserver": "192.0.2.1 192.0.2.2", "ciuser": "a", "cipassword": "!null", "sshkeys": "!null"}),
            r#"initialization { dns { domain = "b.test" }; user_account { username = "b" } }"#,
            json!({"searchdomain": "b.test", "nameserver": null, "ciuser": "b", "cipassword": null, "sshkeys": null}),
            json!({"searchdomain": null, "ciuser": null}),
        ),
        row(
            r#"initialization { ip_config { ipv4 { address = "192.0.2.5/24"; gateway = "192.0.2.1" }; ipv6 { address = "2001:db8::5/64"; gateway = "2001:db8::1" } } }"#,
            json!({"ipconfig0": "ip=192.0.2.5/24,gw=192.0.2.1,ip6=2001:db8::5/64,gw6=2001:db8::1"}),
            r#"initialization { ip_config { ipv4 { address = "dhcp" } } }"#,
            json!({"ipconfig0": "ip=dhcp,!gw,!ip6"}),
            json!({"ipconfig0": null}),
        ),
        row(
            r#"network_device { enabled = true; model = "e1000"; mac_address = "02:00:00:00:00:01"; bridge = "vmbr1"; disconnected = true; firewall = true }"#,
            json!({"net0": "e1000=02:00:00:00:00:01,bridge=vmbr1,link_down=1,firewall=1"}),
            r#"network_device { mac_address = "02:00:00:00:00:02" }"#,
            json!({"net0": "virtio=02:00:00:00:00:02,bridge=vmbr0,!link_down=1,!firewall=1"}),
            json!({"net0": null}),
        ),
        row(
            r#"network_device { mtu = 1400; queues = 2; rate_limit = 1.5; trunks = "10;20"; vlan_id = 5 }"#,
            json!({"net0": "mtu=1400,queues=2,rate=1.5,trunks=10;20,tag=5"}),
            r#"network_device { enabled = false }; network_device { vlan_id = 6 }"#,
            json!({"net0": null, "net1": "tag=6"}),
            json!({"net1": null}),
        ),
        row(
            r#"audio_device { enabled = true; device = "AC97"; driver = "none" }; serial_device { device = "socket" }"#,
            json!({"audio0": "device=AC97,driver=none", "serial0": "socket"}),
            r#"audio_device { }; serial_device { device = "/dev/ttyS0" }"#,
            json!({"audio0": "device=intel-hda,!driver=none", "serial0": "/dev/ttyS0"}),
            json!({"audio0": null, "serial0": null}),
        ),
        row(
            r#"machine = "q35"; hostpci { device = "hostpci1"; id = "0000:01:00.0"; mdev = "a"; pcie = true; rom_file = "a.rom"; rombar = true; xvga = true }"#,
            json!({"hostpci1": "0000:01:00.0,mdev=a,pcie=1,romfile=a.rom,!rombar=0,x-vga=1"}),
            r#"hostpci { device = "hostpci1"; id = "0000:01:00.0" }"#,
            json!({"hostpci1": "!mdev,!pcie=1,!romfile,rombar=0"}),
            json!({"hostpci1": null}),
        ),
        row(
            r#"hostpci { device = "hostpci0"; mapping = "gpu" }; usb { mapping = "stick" }; usb { host = "spice"; usb3 = true }"#,
            json!({"hostpci0": "mapping=gpu", "usb0": "mapping=stick", "usb1": "spice,usb3=1"}),
            r#"hostpci { device = "hostpci0"; id = "0000:01:00.0" }; usb { host = "1a86:7523" }"#,
            json!({"hostpci0": "0000:01:00.0,!mapping", "usb0": "1a86:7523,!mapping", "usb1": null}),
            json!({"hostpci0": null, "usb0": null}),
        ),
        row(
            r#"rng { source = "/dev/urandom"; max_bytes = 10; period = 20 }; vga { type = "qxl"; memory = 32; clipboard = "vnc" }"#,
            json!({"rng0": "/dev/urandom,max_bytes=10,period=20", "vga": "qxl,memory=32,clipboard=vnc"}),
            r#"rng { source = "/dev/random" }; vga { type = "virtio" }"#,
            json!({"rng0": "/dev/random,!period=20", "vga": "virtio,!memory=32,!clipboard"}),
            json!({"rng0": null, "vga": null}),
        ),
        row(
            r#"virtiofs { mapping = "media"; cache = "never"; direct_io = true; expose_acl = true; expose_xattr = true }"#,
            json!({"virtiofs0": "media,cache=never,direct-io=1,expose-acl=1,expose-xattr=1"}),
            r#"virtiofs { mapping = "media" }"#,
            json!({"virtiofs0": "media,!cache=never,!direct-io=1"}),
            json!({"virtiofs0": null}),
        ),
        row(
            r#"watchdog { enabled = true; model = "ib700"; action = "reset" }; agent { enabled = true; trim = true; type = "isa" }"#,
            json!({"watchdog": "ib700,action=reset", "agent": "1,fstrim_cloned_disks=1,type=isa"}),
            r#"watchdog { enabled = true; action = "pause" }; agent { enabled = true }"#,
            json!({"watchdog": "!ib700,action=pause", "agent": "1,!fstrim_cloned_disks=1,!type=isa"}),
            json!({"watchdog": null, "agent": "!1"}),
        ),
        row(
            r#"initialization { user_data_file_id = "local:snippets/$NAME_PREFIX-a.sh"; vendor_data_file_id = "local:snippets/$NAME_PREFIX-b.sh" }"#,
            json!({"cicustom": "user=local:snippets/$NAME_PREFIX-a.sh,vendor=local:snippets/$NAME_PREFIX-b.sh"}),
            r#"initialization { user_data_file_id = "local:snippets/$NAME_PREFIX-a.sh"; meta_data_file_id = "local:snippets/$NAME_PREFIX-b.sh" }"#,
            json!({"cicustom": "user=local:snippets/$NAME_PREFIX-a.sh,!vendor,meta=local:snippets/$NAME_PREFIX-b.sh"}),
            json!({"cicustom": null}),
        ),
        row(
            r#"initialization { network_data_file_id = "local:snippets/$NAME_PREFIX-a.sh"; meta_data_file_id = "local:snippets/$NAME_PREFIX-b.sh" }"#,
            json!({"cicustom": "network=local:snippets/$NAME_PREFIX-a.sh,meta=local:snippets/$NAME_PREFIX-b.sh"}),
            r#"initialization { }"#,
            json!({"cicustom": null}),
            json!({"cicustom": null}),
        ),
    ];
    attribute_table::shared_rows().into_iter().chain(own).collect()
}

#[test]
fn each_attribute_is_set_changed_and_removed() {
    anywhere_on_every_cli(&attribute_table::NEEDS, |lab, vmids: [u32; 32]| {
        attribute_table::prepare(lab);
        attribute_table::run(lab, &vmids, &rows(), |vmid, body| vm(vmid, &format!("started = false; {body}")));
    });
}

#[test]
fn the_rows_leave_out_only_what_other_tests_cover() {
    let elsewhere = ["vm_id", "pool_id", "template", "started", "disk.path_in_datastore"];
    assert_eq!(attribute_table::untested(VM, &rows()), elsewhere);
}

#[test]
fn a_vm_changes_pools_and_becomes_a_template() {
    anywhere(&[], |lab, [id]| {
        for pool in ["$NAME_PREFIX-a", "$NAME_PREFIX-b"] {
            lab.api("POST", "/pools", json!({"poolid": pool}));
            lab.apply(&vm(id, &format!("pool_id = \"{pool}\"")));
            assert_eq!(lab.guest(id)["pool"], fill(pool));
        }
        lab.apply(&vm(id, "template = true")).assert_says("updated in-place");
        lab.assert_config(id, json!({"template": 1}));
        assert!(lab.guest(id)["pool"].is_null());
    });
}
