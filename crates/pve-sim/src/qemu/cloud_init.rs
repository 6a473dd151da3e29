//! The cloud-init image, which holds the settings as they were when it was last built.

use std::collections::BTreeMap;
use std::fmt::Write;

use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Value, json};

use super::request::mac_of;
use crate::api::{Call, Perm, Router};
use crate::cluster::sha1_hex;
use crate::guest::config::{family, indexed, option};
use crate::guest::drive::drives;
use crate::guest::operations::read::MASK;
use crate::guest::rights::AUDIT;
use crate::guest::{Config, GuestKind, Id, on};
use crate::node::Node;
use crate::schema::{one_of, req, split_list};
use crate::{Result, State, fail};

const SETTINGS: &[&str] =
    &["cicustom", "cipassword", "citype", "ciupgrade", "ciuser", "ipconfig", "nameserver", "searchdomain", "sshkeys"];
const LARGEST_SNIPPET: u64 = 1 << 20;

/// The files on a VM's cloud-init drive.
#[derive(Clone, Debug, Serialize)]
pub struct Image {
    /// The text of the user data.
    pub user: String,
    /// The text of the network configuration.
    pub network: String,
    /// The text of the meta data.
    pub meta: String,
    /// The text of the vendor data.
    pub vendor: String,
    /// `ipconfigN` by NIC index, unless a snippet replaces the network data.
    pub ip_configs: BTreeMap<u32, String>,
}

/// Adds the calls under a VM's `cloudinit` path.
pub fn routes(router: &mut Router) {
    let (kind, path) = (GuestKind::Qemu, "/nodes/{node}/qemu/{vmid}/cloudinit");
    router.get(path, AUDIT).run(on(kind, changes));
    router.put(path, Perm::All("/vms/{vmid}", &["VM.Config.Cloudinit"])).run_async(move |call: Call| async move {
        let id = Id::of(kind, &call);
        let _lock = id.lock(&call.cluster).await?;
        call.cluster.with(|state| id.load_unlocked(state).and_then(|_| rebuild(state, &id)))
    });
    let part = [req("type", one_of(&["user", "network", "meta"]))];
    router.get("/nodes/{node}/qemu/{vmid}/cloudinit/dump", AUDIT).params(&part).run(on(kind, dump));
}

/// Whether a configuration key goes into the cloud-init image.
pub fn is_setting(key: &str) -> bool {
    SETTINGS.contains(&family(key))
}

/// Notes what the image holds for a key that is about to change on a running VM.
pub fn record_change(config: &mut Config, key: &str) {
    if !is_setting(key) && !matches!(family(key), "name" | "net") {
        return;
    }
    let in_image = config.cloud_init.remove(key).unwrap_or_else(|| config.current.get(key).cloned());
    if in_image.as_ref() != config.pending.get(key) {
        config.cloud_init.insert(key.to_owned(), in_image);
    }
}

/// Like Proxmox's, this list misses a new password, and a changed address, name or NIC.
fn changes(state: &mut State, _: &Call, id: Id) -> Result<Vec<Value>> {
    let config = &id.get(state)?.config;
    let shown = |key: &str, value: &str| if key == "cipassword" { MASK.to_owned() } else { value.to_owned() };
    let is_plain = |key: &str| is_setting(key) && family(key) != "ipconfig";
    let untouched = config.current.iter().filter(|(key, _)| is_plain(key) && !config.cloud_init.contains_key(*key));
    let recorded = config.cloud_init.iter().filter_map(|(key, old)| match (old, config.get(key)) {
        (None, Some(new)) => Some(json!({ "key": key, "pending": shown(key, new) })),
        (Some(old), None) => Some(json!({ "key": key, "value": shown(key, old), "delete": 1 })),
        (Some(old), Some(new)) if is_plain(key) => {
            Some(json!({ "key": key, "value": shown(key, old), "pending": shown(key, new) }))
        }
        _ => None,
    });
    Ok(untouched.map(|(key, value)| json!({ "key": key, "value": shown(key, value) })).chain(recorded).collect())
}

fn dump(state: &mut State, call: &Call, id: Id) -> Result<String> {
    let image = generate(state.nodes.get(&id.node)?, &id, &id.get(state)?.config);
    Ok(match call.params.text("type") {
        "user" => image.user,
        "network" => image.network,
        _ => image.meta,
    })
}

/// Builds the image anew, if the VM has a drive for it.
pub fn rebuild(state: &mut State, id: &Id) -> Result<()> {
    let config = id.load(state)?;
    if !drives(&config.current).any(|(_, drive)| drive.is_cloud_init()) {
        id.get_mut(state)?.cloud_init = None;
        return Ok(());
    }
    let mut image = generate(state.nodes.get(&id.node)?, id, &config);
    let snippet = |part| {
        let volid = config.get("cicustom").and_then(|custom| option(custom, part));
        volid.map(|volid| read_snippet(state, id, volid)).transpose()
    };
    if let Some(network) = snippet("network")? {
        (image.network, image.ip_configs) = (network, BTreeMap::new());
    }
    image.user = snippet("user")?.unwrap_or(image.user);
    image.vendor = snippet("vendor")?.unwrap_or_default();
    image.meta = snippet("meta")?.unwrap_or_else(|| meta_data(&image.user, &image.network));
    let guest = id.get_mut(state)?;
    guest.cloud_init = Some(image);
    guest.config.cloud_init.clear();
    guest.counters.cloud_init_rebuilds += 1;
    Ok(())
}

fn read_snippet(state: &State, id: &Id, volid: &str) -> Result<String> {
    if state.storage.parse(volid)?.content != "snippets" {
        fail!("{volid} is not in the snippets directory");
    }
    let Some(data) = state.storage.find(&id.node, volid).and_then(|volume| volume.data.as_ref()) else {
        fail!("volume '{volid}' does not exist");
    };
    match data.bytes().filter(|_| data.len() <= LARGEST_SNIPPET) {
        Some(bytes) => Ok(String::from_utf8_lossy(bytes).into_owned()),
        None => fail!("file '{}' too long - aborting", state.storage.path(volid)?),
    }
}

fn meta_data(user: &str, network: &str) -> String {
    format!("instance-id: {}\n", sha1_hex(format!("{user}{network}")))
}

fn generate(node: &Node, id: &Id, config: &Config) -> Image {
    let has_nic = |(index, _): &(u32, &str)| config.get(&format!("net{index}")).is_some();
    let ip_configs = indexed(&config.current, "ipconfig").into_iter().filter(has_nic);
    let ip_configs = ip_configs.map(|(index, value)| (index, value.to_owned())).collect();
    let (user, network) = (user_data(id, config), network_data(node, config, &ip_configs));
    Image { meta: meta_data(&user, &network), user, network, vendor: String::new(), ip_configs }
}

fn user_data(id: &Id, config: &Config) -> String {
    let name = config.get("name").map_or_else(|| format!("VM{}", id.vmid), str::to_owned);
    let host = name.split('.').next().unwrap_or_default();
    let domain = config.get("searchdomain").and_then(|domains| split_list(domains).next());
    let fqdn = domain.filter(|_| host == name).map_or(name.clone(), |domain| format!("{host}.{domain}"));
    let mut lines = vec![format!("#cloud-config\nhostname: {host}\nmanage_etc_hosts: true\nfqdn: {fqdn}")];
    lines.extend(config.get("ciuser").map(|user| format!("user: {user}")));
    lines.extend(config.get("cipassword").map(|password| format!("password: {password}")));
    if let Some(keys) = config.get("sshkeys") {
        lines.push("ssh_authorized_keys:".to_owned());
        let keys = percent_decode_str(keys).decode_utf8_lossy();
        lines.extend(keys.lines().map(str::trim).filter(|key| !key.is_empty()).map(|key| format!("  - {key}")));
    }
    lines.push("chpasswd:\n  expire: False".to_owned());
    lines.extend((config.get("ciuser") != Some("root")).then(|| "users:\n  - default".to_owned()));
    lines.extend((config.get("ciupgrade") != Some("0")).then(|| "package_upgrade: true".to_owned()));
    lines.join("\n") + "\n"
}

fn network_data(node: &Node, config: &Config, ip_configs: &BTreeMap<u32, String>) -> String {
    let mut lines = vec!["version: 1\nconfig:".to_owned()];
    for (index, settings) in ip_configs {
        let mac = mac_of(config.get(&format!("net{index}")).unwrap_or_default()).to_lowercase();
        lines.push(format!("    - type: physical\n      name: eth{index}\n      mac_address: '{mac}'\n      subnets:"));
        for (suffix, dynamic) in [("", "dhcp4"), ("6", "dhcp6")] {
            let subnet = option(settings, &format!("ip{suffix}")).map(|address| match address {
                "dhcp" => dynamic.to_owned(),
                "auto" => "ipv6_slaac".to_owned(),
                fixed => format!("static{suffix}\n        address: '{fixed}'"),
            });
            lines.extend(subnet.map(|subnet| format!("      - type: {subnet}")));
            lines.extend(
                option(settings, &format!("gw{suffix}")).map(|gateway| format!("        gateway: '{gateway}'")),
            );
        }
    }
    let list = |key, of_node: String| {
        split_list(config.get(key).unwrap_or(&of_node)).fold(String::new(), |mut text, item| {
            write!(text, "\n      - '{item}'").ok();
            text
        })
    };
    lines.push(format!("    - type: nameserver\n      address:{}", list("nameserver", node.name_servers.join(" "))));
    lines.push(format!("      search:{}", list("searchdomain", node.search_domain.clone())));
    lines.join("\n") + "\n"
}
