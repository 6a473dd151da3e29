//! Every attribute that takes free text, with every kind of text that Proxmox treats in a way of its own.

use std::collections::BTreeSet;

use ferrox::provider;
use ferrox::table::{Attr, Pve};
use percent_encoding::percent_decode_str;
use pve_sim::Release;
use serde_json::{Value, json};
use tfplug::{Presence, Type};

use crate::harness::hcl::*;
use crate::harness::*;

/// The last is only for the rows that take several lines.
const TEXTS: [&str; 9] =
    ["Zürich", "東京 → à", "😀 ü", "  padded  ", "50% a:b", "%41", "caf%C3%A9", "0", "one\n\ntwo ü"];

/// A type, a body, an import id, and the path that shows the object. `§` is the text, and `#` a vmid of its own.
#[derive(Clone, Copy)]
struct Row(&'static str, &'static str, &'static str, &'static str);

#[rustfmt::skip]
const OF_MANY_LINES: &[Row] = &[
    Row("virtual_environment_user", r#"user_id = "u#@pve"; comment = "§"; first_name = "§"; last_name = "§""#, "u#@pve", "/access/users/u#@pve"),
    Row("virtual_environment_group", r#"group_id = "g#"; comment = "§""#, "g#", "/access/groups/g#"),
    Row("virtual_environment_pool", r#"pool_id = "p#"; comment = "§""#, "p#", "/pools/p#"),
    Row("user_token", r#"user_id = "root@pam"; token_name = "t#"; comment = "§""#, "root@pam!t#", "/access/users/root@pam/token/t#"),
    Row("hardware_mapping_usb", r#"name = "m#"; comment = "§"; map = [{ node = "pve1"; id = "1a86:7523"; comment = "§" }]"#, "m#", "/cluster/mapping/usb/m#"),
    Row("hardware_mapping_pci", r#"name = "m#"; comment = "§"; map = [{ node = "pve1"; id = "10de:2236"; path = "0000:01:00.0"; comment = "§" }]"#, "m#", "/cluster/mapping/pci/m#"),
    Row("hardware_mapping_dir", r#"name = "m#"; comment = "§"; map = [{ node = "pve1"; path = "/mnt" }]"#, "m#", "/cluster/mapping/dir/m#"),
    Row("harule", r#"rule = "r#"; type = "node-affinity"; resources = ["vm:9#"]; nodes = { pve1 = 1 }; comment = "§""#, "r#", "/cluster/ha/rules/r#"),
    Row("network_linux_bridge", r#"node_name = "pve1"; name = "vmbr#"; comment = "§""#, "pve1:vmbr#", "/nodes/pve1/network/vmbr#"),
    Row("network_linux_vlan", r#"node_name = "pve1"; name = "eno1.#"; comment = "§""#, "pve1:eno1.#", "/nodes/pve1/network/eno1.#"),
    Row("vm", r#"node_name = "pve1"; id = 1#; description = "§""#, "pve1/1#", "/nodes/pve1/qemu/1#/config"),
    Row("cloned_vm", r#"node_name = "pve1"; id = 2#; started = false; clone = { source_vm_id = 9000 }; description = "§""#, "pve1/2#", "/nodes/pve1/qemu/2#/config"),
];

#[rustfmt::skip]
const OF_ONE_LINE: &[Row] = &[
    Row("realm_ldap", r#"realm = "l#"; server1 = "a.test"; comment = "§"; base_dn = "ou=§"; bind_dn = "cn=§"; group_dn = "ou=§"; filter = "(cn=§)"; group_filter = "(cn=§)""#, "l#", "/access/domains/l#"),
    Row("realm_ad", r#"realm = "d#"; domain = "a.test"; server1 = "a.test"; comment = "§"; base_dn = "ou=§"; bind_dn = "cn=§"; group_dn = "ou=§"; filter = "(cn=§)"; group_filter = "(cn=§)""#, "d#", "/access/domains/d#"),
    Row("notification_sendmail", r#"name = "n#"; mailto = ["a@a.test"]; author = "§"; comment = "§""#, "n#", "/cluster/notifications/endpoints/sendmail/n#"),
    Row("notification_matcher", r#"name = "m#"; comment = "§""#, "m#", "/cluster/notifications/matchers/m#"),
    Row("snapshot", r#"vm_id = #; name = "s#"; description = "§""#, "#/s#", "/nodes/pve1/qemu/#/snapshot/s#/config"),
    Row("realm_openid", r#"realm = "o#"; issuer_url = "https://a.test"; client_id = "a"; comment = "§""#, "o#", "/access/domains/o#"),
    Row("backup_job", r#"id = "b#"; schedule = "02:00"; storage = "local"; all = true; comment = "§"; notes_template = "§"; exclude_path = ["/§"]"#, "b#", "/cluster/backup/b#"),
    Row("haresource", r#"resource_id = "vm:#"; state = "ignored"; comment = "§""#, "vm:#", "/cluster/ha/resources/vm:#"),
    Row("replication", r##"id = "#-0"; type = "local"; target = "pve2"; comment = "§""##, "#-0", "/cluster/replication/#-0"),
    Row("metrics_server", r#"name = "s#"; type = "influxdb"; server = "192.0.2.1"; port = 1; influx_organization = "§"; influx_bucket = "§""#, "s#", "/cluster/metrics/server/s#"),
    Row("acme_dns_plugin", r#"plugin = "a#"; api = "cf"; data = { A = "§" }"#, "a#", "/cluster/acme/plugins/a#"),
    Row("virtual_environment_firewall_alias", r#"name = "a#"; cidr = "192.0.2.1"; comment = "§""#, "cluster/a#", "/cluster/firewall/aliases/a#"),
    Row("virtual_environment_firewall_ipset", r#"name = "s#"; comment = "§"; cidr { name = "192.0.2.1"; comment = "§" }"#, "cluster/s#", "/cluster/firewall/ipset/s#"),
    Row("virtual_environment_firewall_rules", r#"node_name = "pve1"; vm_id = #; rule { type = "in"; action = "DROP"; comment = "§" }"#, "vm/pve1/#", "/nodes/pve1/qemu/#/firewall/rules"),
    Row("virtual_environment_cluster_firewall_security_group", r#"name = "g#"; comment = "§"; rule { type = "in"; action = "DROP"; comment = "§" }"#, "g#", "/cluster/firewall/groups/g#"),
    Row("virtual_environment_vm", r#"node_name = "pve1"; vm_id = 3#; started = false; description = "§"; kvm_arguments = "§"; smbios { family = "§"; manufacturer = "§"; product = "§"; serial = "§"; sku = "§"; version = "§" }; initialization { user_account { username = "§" } }"#, "pve1/3#", "/nodes/pve1/qemu/3#/config"),
    Row("virtual_environment_container", r#"node_name = "pve1"; vm_id = 4#; started = false; operating_system { template_file_id = "local:vztmpl/debian.tar.zst" }; description = "§"; environment_variables = { A = "§" }; initialization { entrypoint = "/§" }; mount_point { volume = "local-lvm"; size = "1G"; path = "/§" }"#, "pve1/4#", "/nodes/pve1/lxc/4#/config"),
];

#[rustfmt::skip]
const ONLY_ON_8: &[Row] = &[Row("hagroup", r#"group = "g#"; nodes = { pve1 = 1 }; comment = "§""#, "g#", "/cluster/ha/groups/g#")];

/// There is one of each, so they take the texts in turn.
#[rustfmt::skip]
const SINGLE: &[Row] = &[
    Row("cluster_options", r#"description = "§""#, "cluster", "/cluster/options"),
    Row("node_config", r#"node_name = "pve1"; description = "§""#, "pve1", "/nodes/pve1/config"),
    Row("network_linux_bond", r#"node_name = "pve1"; name = "bond1"; slaves = ["eno2"]; comment = "§""#, "pve1:bond1", "/nodes/pve1/network/bond1"),
];

/// What the tables leave for Proxmox to check: names of other things, keywords, addresses, paths and secrets.
const NOT_PROSE: &str = "account acr_values alias api area audiences blocksize boot_order bridge ca_path cert_key_path cert_path certificate \
    cidr client_id client_key contact controller crush_rule datastore dest dhcp_dns_server directory dns dns_zone dns_zone_prefix \
    domain dport email email_from end_address erasure_coding exit_nodes export fabric file_id fingerprint gateway graphite_path \
    group group_classes group_name_attr groups groups_claim ha_fencing_target host http_proxy id iface influx_api_path_prefix \
    interface_names ipam issuer_url keyboard keyboard_layout keys language mac_prefix machine macro mailto mapping mdev \
    migration_cidr model mount name namespace node nodes opentelemetry_headers opentelemetry_path \
    opentelemetry_resource_attributes options package_updates_target password path path_in_datastore peers plugin pool pool_id \
    primary_exit_node privileges prompt proto prune_backups replication_target reverse_dns role_id rom_file rt_import schedule \
    scopes script scsi_hardware security_group server server1 server2 servers share source sport start_address storage \
    subdirectory sync_attributes sync_defaults_options target target_size thin_pool time_zone tmpdir tos type user_attr \
    user_classes username username_claim vmid volume volume_group zfs_pool zone calendars comstar_host_group \
    comstar_target_group data_pool exclude fields from_address fs_name is_mountpoint key lio_tpg loopback mailto_user node_name \
    portal reported_model subdir targets token url";

/// Declared once with an attribute that has a row.
const LIKE_ANOTHER: [&str; 8] = [
    "network_ovs_bond.comment",
    "network_ovs_bridge.comment",
    "network_ovs_port.comment",
    "notification_gotify.comment",
    "notification_smtp.author",
    "notification_smtp.comment",
    "notification_webhook.comment",
    "sdn_vnet_firewall_rules.rule.comment",
];

/// Sent in base64, or written over SSH, and tested with their types.
const NOT_SENT_AS_TEXT: [&str; 3] =
    ["notification_webhook.body", "notification_webhook.headers", "virtual_environment_container.lxc_config"];

fn takes_any_text(attr: &Attr) -> bool {
    let Some(kind) = attr.kind() else { return false };
    let text = tfplug::Value::from("any § text");
    let sample = match kind.wire() {
        Type::String => text,
        Type::List(item) | Type::Set(item) if *item == Type::String => tfplug::Value::list([text]),
        Type::Map(item) if *item == Type::String => tfplug::Value::object([("A", text)]),
        _ => return false,
    };
    let is_stored = !attr.is(Pve::Local) && !attr.is(Pve::Derived) && !attr.is_unreadable;
    is_stored && attr.presence != Presence::Computed && kind.check(&sample).is_ok()
}

/// Each attribute that is no block, with the names that lead to it.
fn leaves(attrs: &'static [Attr]) -> Vec<(Vec<&'static str>, &'static Attr)> {
    let below = |attr: &'static Attr| match attr.group() {
        Some(group) => {
            leaves(group.attrs).into_iter().map(|(path, leaf)| ([vec![attr.name], path].concat(), leaf)).collect()
        }
        None => vec![(vec![attr.name], attr)],
    };
    attrs.iter().flat_map(below).collect()
}

impl Row {
    fn kind(self) -> String {
        format!("proxmox_{}", self.0)
    }

    /// The paths of the attributes that get the text.
    fn fields(self) -> Vec<Vec<&'static str>> {
        let (spec, _) =
            provider::resources().into_iter().find(|(spec, _)| spec.names.contains(&&*self.kind())).unwrap();
        let has_text = |path: &Vec<&str>| {
            let blocks: String =
                path[..path.len() - 1].iter().map(|block| format!(r"\b{block} [=\[ ]*\{{[^}}]*")).collect();
            let pattern = format!(r#"{blocks}\b{} = (\[|\{{ A = )?"[^"]*§"#, path[path.len() - 1]);
            regex_lite::Regex::new(&pattern).unwrap().is_match(self.1)
        };
        leaves(spec.attrs).into_iter().map(|(path, _)| path).filter(has_text).collect()
    }
}

#[test]
fn every_attribute_that_takes_any_text_is_in_a_row() {
    let rows = [OF_MANY_LINES, OF_ONE_LINE, ONLY_ON_8, SINGLE].concat();
    let mut missing = BTreeSet::new();
    for (spec, _) in provider::resources() {
        let own = rows.iter().filter(|row| spec.names.contains(&&*row.kind()));
        let covered = Vec::from_iter(own.flat_map(|row| row.fields()));
        for (path, attr) in leaves(spec.attrs) {
            if takes_any_text(attr) && !covered.contains(&path) && !NOT_PROSE.split(' ').any(|name| name == attr.name) {
                missing.insert(format!("{}.{}", spec.names[0], path.join(".")));
            }
        }
    }
    missing
        .retain(|path| LIKE_ANOTHER.iter().chain(&NOT_SENT_AS_TEXT).all(|other| *path != format!("proxmox_{other}")));
    assert!(missing.is_empty(), "add these to a row, or to NOT_PROSE: {missing:#?}");
}

/// One resource with its text.
struct Sample {
    row: Row,
    vmid: usize,
    text: &'static str,
}

impl Sample {
    fn fill(&self, template: &str) -> String {
        template.replace('#', &self.vmid.to_string())
    }

    fn address(&self) -> String {
        format!("{}.r{}", self.row.kind(), self.vmid)
    }

    fn block(&self) -> String {
        let block = resource(&self.row.kind(), &format!("r{}", self.vmid), &self.fill(self.row.1));
        block.replace('§', &self.text.replace('\n', "\\n"))
    }

    /// Most of Proxmox's files cannot hold "0".
    fn is_in(&self, found: &Value, read: impl Fn(&str) -> Vec<String> + Copy) -> bool {
        self.text == "0"
            || match found {
                Value::String(text) => read(text).iter().any(|text| text.contains(self.text.trim())),
                Value::Array(items) => items.iter().any(|item| self.is_in(item, read)),
                Value::Object(fields) => fields.values().any(|field| self.is_in(field, read)),
                _ => false,
            }
    }
}

/// Applies the samples, and looks for each text in Proxmox: plain, escaped, or as bytes.
fn apply(lab: &Lab, samples: &[Sample]) {
    lab.apply(&samples.iter().map(Sample::block).collect::<String>());
    let read =
        |text: &str| vec![text.into(), percent_decode_str(text).decode_utf8_lossy().into(), pve::latin1::mend(text)];
    for sample in samples {
        let held = lab.get(&sample.fill(sample.row.3));
        assert!(sample.is_in(&held, read), "{} lacks {:?}: {held}", sample.address(), sample.text);
    }
}

fn import(lab: &Lab, samples: &[Sample]) {
    std::fs::remove_file(lab.path("terraform.tfstate")).unwrap();
    let block =
        |sample: &Sample| format!("import {{\nto = {}\nid = {:?}\n}}\n", sample.address(), sample.fill(sample.row.2));
    lab.file("imports.tf", samples.iter().map(block).collect::<String>());
    lab.apply_again().assert_says("0 added, 0 changed");
    lab.file("imports.tf", "");
    let instances = lab.instances();
    for sample in samples {
        let state = &instances.iter().find(|(address, _)| *address == sample.address()).unwrap().1["attributes"];
        for path in sample.row.fields() {
            let found = path.iter().fold(state, |value, name| &value.get(0).unwrap_or(value)[name]);
            assert!(
                sample.is_in(found, |text| vec![text.into()]),
                "{} {path:?} was imported as {found}",
                sample.address()
            );
        }
    }
}

/// Each row gets each text on a create, and the next one on an update.
fn sweep(lab: &Lab, rows: &[Row], texts: &[&'static str]) {
    let samples = |shift: usize| {
        let of = |row: &Row, index| Sample { row: *row, vmid: 100 + index, text: texts[(index + shift) % texts.len()] };
        Vec::from_iter(rows.iter().flat_map(|row| (0..texts.len()).map(move |index| of(row, index))))
    };
    apply(lab, &samples(0));
    import(lab, &samples(0));
    let earlier = ["terraform.tfstate", "main.tf"].map(|name| (name, std::fs::read(lab.path(name)).unwrap()));
    apply(lab, &samples(1));

    // To the earlier state, that update is someone else's.
    earlier.into_iter().for_each(|(name, content)| lab.file(name, content));
    let plan = lab.plan().expect(2);
    for sample in samples(0) {
        assert!(
            plan.changes().contains(&(&sample.address(), "updated in-place")),
            "{} shows no drift",
            sample.address()
        );
    }
    apply(lab, &samples(1));
}

#[test]
fn texts_of_many_lines_survive() {
    on_release(Release::V9_2, |lab| {
        lab.make_template(9000, json!({}));
        for vmid in (9100..).take(TEXTS.len()) {
            lab.make_vm(vmid, json!({}));
            lab.api("POST", "/cluster/ha/resources", json!({"sid": format!("vm:{vmid}"), "state": "ignored"}));
        }
        sweep(lab, OF_MANY_LINES, &TEXTS);
    });
}

#[test]
fn texts_of_one_line_survive_and_more_lines_are_refused() {
    on_release(Release::V9_2, |lab| {
        lab.log_in_as_root();
        lab.add_images();
        (100..).take(TEXTS.len()).for_each(|vmid| lab.make_vm(vmid, json!({"scsi0": "local-zfs:1"})));
        sweep(lab, OF_ONE_LINE, &TEXTS[..8]);
        let two_lines = Sample { row: OF_ONE_LINE[3], vmid: 108, text: TEXTS[8] };
        lab.plan_fails(&two_lines.block()).assert_says("It must be one line");
    });
    on_release(Release::V8_4, |lab| sweep(lab, ONLY_ON_8, &TEXTS[..8]));
}

#[test]
fn the_texts_of_single_objects_survive() {
    scenario(|lab| {
        for text in TEXTS {
            let samples = Vec::from_iter(SINGLE.iter().map(|row| Sample { row: *row, vmid: 100, text }));
            apply(lab, &samples);
            import(lab, &samples);
        }
    });
}

#[test]
fn a_note_neither_garbles_its_neighbours_nor_suffers_from_them() {
    scenario(|lab| {
        let job = |id: &str, text: &str| json!({"id": id, "schedule": "02:00", "storage": "local", "all": 1, "notes-template": text});
        lab.api("POST", "/cluster/backup", job("theirs", "Zürich"));
        apply(
            lab,
            &[0, 1].map(|index| Sample {
                row: Row(
                    "backup_job",
                    r#"id = "b#"; schedule = "02:00"; storage = "local"; all = true; notes_template = "§""#,
                    "",
                    "/cluster/backup/b#",
                ),
                vmid: index,
                text: TEXTS[index],
            }),
        );
        assert_eq!(lab.get("/cluster/backup/theirs")["notes-template"], "Zürich");
        lab.api("POST", "/cluster/backup", job("wide", "東京"));
        assert_eq!(lab.get("/cluster/backup/b0")["notes-template"], "ZÃ¼rich");
    });
}

#[test]
fn an_alias_that_proxmox_would_lose_is_refused() {
    scenario(|lab| {
        let vnet = resource("proxmox_sdn_vnet", "a", "id = \"guests\"; zone = \"lab\"; alias = \"Zürich\"");
        lab.plan_fails(&vnet).assert_says("Invalid value for alias").assert_says("ASCII");
    });
}
