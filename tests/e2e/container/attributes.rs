//! Each attribute that Proxmox stores.

use serde_json::json;

use crate::attribute_table::{self, Row, row};
use crate::harness::hcl::*;
use crate::harness::*;

pub fn rows() -> Vec<Row> {
    let own = [
        row(
            r#"timezone = "host"; start_on_boot = false; environment_variables = { A = "b=c" }; console { enabled = false; type = "shell"; tty_count = 1 }"#,
            json!({"timezone": "host", "onboot": "!1", "env": "A=b=c", "console": "0", "cmode": "shell", "tty": "1"}),
            r#"start_on_boot = true; environment_variables = { B = "d" }; console { type = "console"; tty_count = 3 }"#,
            json!({"onboot": "1", "env": "B=d", "console": "!0", "cmode": "console", "tty": "3"}),
            json!({"timezone": null, "env": null, "cmode": "!console", "tty": "!3"}),
        ),
        row(
            r#"initialization { hostname = "a"; entrypoint = "/bin/a"; dns { domain = "a.test"; servers = ["192.0.2.1"] } }"#,
            json!({"hostname": "a", "entrypoint": "/bin/a", "searchdomain": "a.test", "nameserver": "192.0.2.1"}),
            r#"initialization { hostname = "b"; entrypoint = "/bin/b"; dns { server = "192.0.2.2" } }"#,
            json!({"hostname": "b", "entrypoint": "/bin/b", "searchdomain": null, "nameserver": "192.0.2.2"}),
            json!({"entrypoint": null, "nameserver": null}),
        ),
        row(
            r#"cpu { architecture = "i386"; cores = 2; limit = 1.5; units = 50 }; memory { dedicated = 1024; swap = 64 }"#,
            json!({"arch": "i386", "cores": "2", "cpulimit": "1.5", "cpuunits": "50", "memory": "1024", "swap": "64"}),
            r#"cpu { cores = 3; limit = 2; units = 60 }; memory { dedicated = 2048; swap = 128 }"#,
            json!({"arch": "amd64", "cores": "3", "cpulimit": "2", "cpuunits": "60", "memory": "2048", "swap": "128"}),
            json!({"cores": "1", "cpulimit": null, "cpuunits": null, "memory": "!2048", "swap": "0"}),
        ),
        row(
            r#"features { nesting = true; fuse = true; keyctl = true; mknod = true; mount = ["nfs", "cifs"] }"#,
            json!({"features": "nesting=1,fuse=1,keyctl=1,mknod=1"}),
            r#"features { nesting = false; mount = ["nfs"] }"#,
            json!({"features": "!nesting=1,!fuse=1,mount=nfs"}),
            json!({"features": null}),
        ),
        row(
            r#"disk { datastore_id = "local-lvm"; size = 2; acl = true; quota = false; replicate = false; mount_options = ["noatime"] }"#,
            json!({"rootfs": "local-lvm:vm-#-disk-0,size=2G,acl=1,replicate=0,mountoptions=noatime"}),
            r#"disk { datastore_id = "local"; size = 3; quota = true }"#,
            json!({"rootfs": "local:#/vm-#-disk-0.raw,size=3G,!acl=1,quota=1,!mountoptions"}),
            json!({"rootfs": "!quota=1"}),
        ),
        row(
            r#"mount_point { path = "/a"; volume = "local-lvm"; size = "1G"; acl = true; backup = true; quota = true; read_only = true }"#,
            json!({"mp0": "mp=/a,size=1G,acl=1,backup=1,quota=1,ro=1"}),
            r#"mount_point { path = "/a"; volume = "local-zfs"; size = "2G" }"#,
            json!({"mp0": "local-zfs:subvol-#-disk-0,mp=/a,size=2G,!acl=1,!backup=1,!ro=1"}),
            json!({"mp0": null, "unused0": "local-zfs:subvol-#-disk-0"}),
        ),
        row(
            r#"mount_point { path = "/a"; volume = "/srv"; shared = true; replicate = false; mount_options = ["noexec"] }"#,
            json!({"mp0": "/srv,mp=/a,shared=1,replicate=0,mountoptions=noexec"}),
            r#"mount_point { path = "/a"; volume = "/opt" }"#,
            json!({"mp0": "/opt,!shared=1,!replicate=0,!mountoptions"}),
            json!({"mp0": null}),
        ),
        row(
            r#"device_passthrough { path = "/dev/urandom"; mode = "0600"; uid = 1; gid = 2; deny_write = true }"#,
            json!({"dev0": "/dev/urandom,mode=0600,uid=1,gid=2,deny-write=1"}),
            r#"device_passthrough { path = "/dev/fuse" }"#,
            json!({"dev0": "/dev/fuse,!mode=0600,!uid=1,!deny-write=1"}),
            json!({"dev0": null}),
        ),
        row(
            r#"network_interface { enabled = true; name = "eth0"; bridge = "vmbr1"; mac_address = "02:00:00:00:00:01"; firewall = true; host_managed = true; mtu = 1400; rate_limit = 1.5; vlan_id = 5; disconnected = true; trunks = "7" }"#,
            json!({"net0": "name=eth0,bridge=vmbr1,hwaddr=02:00:00:00:00:01,firewall=1,host-managed=1,mtu=1400,rate=1.5,tag=5,link_down=1,trunks=7"}),
            r#"network_interface { name = "lan" }"#,
            json!({"net0": "name=lan,bridge=vmbr0,hwaddr=02:00:00:00:00:01,!firewall=1,!mtu,!rate,!tag,!link_down=1,!trunks"}),
            json!({"net0": null}),
        ),
        row(
            r#"network_interface { name = "eth0" }; initialization { ip_config { ipv4 { address = "192.0.2.5/24"; gateway = "192.0.2.1" }; ipv6 { address = "2001:db8::5/64"; gateway = "2001:db8::1" } } }"#,
            json!({"net0": "ip=192.0.2.5/24,gw=192.0.2.1,ip6=2001:db8::5/64,gw6=2001:db8::1"}),
            r#"network_interface { name = "eth0" }; initialization { ip_config { ipv4 { address = "dhcp" } } }"#,
            json!({"net0": "ip=dhcp,!gw,!ip6"}),
            json!({"net0": null}),
        ),
    ];
    attribute_table::shared_rows().into_iter().chain(own).collect()
}

#[test]
fn each_attribute_is_set_changed_and_removed() {
    let needs = [&attribute_table::NEEDS[..], &[Need::Containers, Need::Release9]].concat();
    anywhere(&needs, |lab, vmids: [u32; 12]| {
        attribute_table::prepare(lab);
        attribute_table::run(lab, &vmids, &rows(), |vmid, body| container(vmid, &format!("started = false; {body}")));
    });
}

#[test]
fn the_rows_leave_out_only_what_other_tests_cover() {
    let elsewhere = "vm_id pool_id template started lxc_config unprivileged operating_system.type mount_point.keep_attributes mount_point.idmap idmap.type idmap.container_id idmap.host_id idmap.size";
    assert_eq!(attribute_table::untested(CONTAINER, &rows()).join(" "), elsewhere);
}
