//! Everything besides guests and networks that `--all` takes.

use futures_util::future::join_all;
use pve::Client;
use pve::guest::ListedGuest;
use serde_json::{Value as Json, json};

use super::candidates::{Candidate, word_for};

use crate::engine;
use crate::table::text_of;

/// The long form of a type's name, which some types have alone.
const LONG: &str = "proxmox_virtual_environment_";

/// Lists whose every row is one object: the path, the field with its id, and its type.
const PLAIN_LISTS: [(&str, &str, &str); 15] = [
    ("/cluster/notifications/endpoints/gotify", "name", "proxmox_notification_gotify"),
    ("/cluster/notifications/endpoints/sendmail", "name", "proxmox_notification_sendmail"),
    ("/cluster/notifications/endpoints/smtp", "name", "proxmox_notification_smtp"),
    ("/cluster/notifications/endpoints/webhook", "name", "proxmox_notification_webhook"),
    ("/cluster/notifications/matchers", "name", "proxmox_notification_matcher"),
    ("/cluster/qemu/custom-cpu-models", "cputype", "proxmox_custom_cpu_model"),
    ("/cluster/sdn/dns", "dns", "proxmox_sdn_dns"),
    ("/cluster/sdn/ipams", "ipam", "proxmox_sdn_ipam"),
    ("/pools", "poolid", "proxmox_virtual_environment_pool"),
    ("/cluster/ha/resources", "sid", "proxmox_haresource"),
    ("/cluster/ha/groups", "group", "proxmox_hagroup"),
    ("/cluster/ha/rules", "rule", "proxmox_harule"),
    ("/cluster/backup", "id", "proxmox_backup_job"),
    ("/cluster/sdn/vnets", "vnet", "proxmox_sdn_vnet"),
    ("/cluster/firewall/groups", "group", "proxmox_virtual_environment_cluster_firewall_security_group"),
];

/// The same where the type's name ends in another field's value: the path, the id's field, the start, that field.
const TYPED_LISTS: [(&str, &str, &str, &str); 5] = [
    ("/access/domains", "realm", "proxmox_realm_", "type"),
    ("/storage", "storage", "proxmox_storage_", "type"),
    ("/cluster/sdn/zones", "zone", "proxmox_sdn_zone_", "type"),
    ("/cluster/sdn/controllers", "controller", "proxmox_sdn_controller_", "type"),
    ("/cluster/sdn/fabrics/fabric", "id", "proxmox_sdn_fabric_", "protocol"),
];

fn text(row: &Json, field: &str) -> String {
    text_of(&row[field]).unwrap_or_default()
}

fn has_settings(options: &Json) -> bool {
    options.as_object().is_some_and(|keys| keys.keys().any(|key| key != "digest"))
}

fn candidate(type_name: impl Into<String>, id: String) -> Candidate {
    let words = id.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Candidate { type_name: type_name.into(), label: Vec::from_iter(words).join("_"), vmid: None, id }
}

fn is_built_in(row: &Json) -> bool {
    row["storage"] == "local"
        || ["pve", "pam"].contains(&text(row, "type").as_str())
        || text(row, "origin").ends_with("builtin")
}

struct Finder<'a>(&'a Client);

pub async fn find(client: &Client, nodes: &[&str], guests: &[ListedGuest]) -> Vec<Candidate> {
    let finder = Finder(client);
    let mut found = finder.access().await;
    found.extend(finder.lists().await);
    found.extend(finder.disks(nodes).await);
    found.extend(finder.firewalls(nodes, guests).await);
    let served = crate::provider::resources();
    found.retain(|candidate| {
        let has_a_type = served.iter().any(|(spec, _)| spec.names.contains(&candidate.type_name.as_str()));
        if !has_a_type {
            println!("Left out {}: Ferrox has no {}.", candidate.id, candidate.type_name);
        }
        has_a_type
    });
    found
}

impl Finder<'_> {
    /// Null where this release of Proxmox has no such path. Any other refusal is named.
    async fn get(&self, path: &'static str, names: &Json) -> Json {
        engine::fetch(self.0, path, &names.clone().into()).await.unwrap_or_else(|error| {
            if error.status() != Some(501) {
                println!("Left out what could not be listed: {error}");
            }
            Json::Null
        })
    }

    async fn rows(&self, path: &'static str, names: &Json) -> Vec<Json> {
        let mut rows: Vec<Json> = serde_json::from_value(self.get(path, names).await).unwrap_or_default();
        rows.sort_by_cached_key(Json::to_string);
        rows
    }

    /// Leaves out what is built in, and whatever the caller's own rights rest on: a destroy would lock the caller out.
    async fn access(&self) -> Vec<Candidate> {
        let caller = self.0.user();
        let own_user = caller.split('!').next().unwrap_or_default();
        let own = self.get("/access/users/{user}", &json!({"user": own_user})).await;
        let is_own_group =
            |name: &str| own["groups"].as_array().is_some_and(|groups| groups.iter().any(|group| group == name));
        let is_own = |grant: &Json| {
            let subject = text(grant, "ugid");
            subject == caller || subject == own_user || (grant["type"] == "group" && is_own_group(&subject))
        };
        let (own_grants, grants): (Vec<_>, Vec<_>) =
            self.rows("/access/acl", &Json::Null).await.into_iter().partition(is_own);

        let mut found = Vec::new();
        for user in self.rows("/access/users", &Json::Null).await {
            let name = text(&user, "userid");
            let tokens = self.rows("/access/users/{userid}/token", &user).await;
            let tokens = tokens.iter().map(|token| format!("{name}!{}", text(token, "tokenid")));
            found.extend(tokens.filter(|id| id != caller).map(|id| candidate("proxmox_user_token", id)));
            found.extend((name != own_user && name != "root@pam").then(|| candidate(format!("{LONG}user"), name)));
        }
        let groups = self.rows("/access/groups", &Json::Null).await.into_iter().map(|group| text(&group, "groupid"));
        found.extend(groups.filter(|name| !is_own_group(name)).map(|name| candidate(format!("{LONG}group"), name)));
        let is_adoptable = |role: &Json| {
            text(role, "special") != "1" && own_grants.iter().all(|grant| grant["roleid"] != role["roleid"])
        };
        let roles = self.rows("/access/roles", &Json::Null).await.into_iter().filter(is_adoptable);
        found.extend(roles.map(|role| candidate(format!("{LONG}role"), text(&role, "roleid"))));
        let id = |grant: &Json| ["path", "ugid", "roleid"].map(|field| text(grant, field)).join("?");
        found.extend(grants.iter().map(|grant| candidate("proxmox_acl", id(grant))));
        found
    }

    async fn lists(&self) -> Vec<Candidate> {
        let mut found = Vec::new();
        let has_ha_rules = self.0.version().await.is_ok_and(|version| version.major >= 9);
        for (path, id, type_name) in
            PLAIN_LISTS.into_iter().filter(|(.., name)| !has_ha_rules || *name != "proxmox_hagroup")
        {
            let rows = self.rows(path, &Json::Null).await;
            found.extend(rows.iter().filter(|row| !is_built_in(row)).map(|row| candidate(type_name, text(row, id))));
        }
        for (path, id, start, kind) in TYPED_LISTS {
            for row in self.rows(path, &Json::Null).await.iter().filter(|row| {
                !is_built_in(row) && !self.0.user().contains(&format!("@{}", row["realm"].as_str().unwrap_or(" ")))
            }) {
                let kind = text(row, kind);
                let kind = match kind.as_str() {
                    "dir" => "directory",
                    "zfs" => "zfs_iscsi",
                    other => other,
                };
                found.push(candidate(format!("{start}{kind}"), text(row, id)));
            }
        }
        for node in self.rows("/cluster/sdn/fabrics/node", &Json::Null).await {
            let id = format!("{}/{}", text(&node, "fabric_id"), text(&node, "node_id"));
            found.push(candidate(format!("proxmox_sdn_fabric_node_{}", text(&node, "protocol")), id));
        }
        for vnet in self.rows("/cluster/sdn/vnets", &Json::Null).await {
            let id = |subnet: &Json| format!("{}/{}", text(&vnet, "vnet"), text(subnet, "subnet"));
            let subnets = self.rows("/cluster/sdn/vnets/{vnet}/subnets", &vnet).await;
            found.extend(subnets.iter().map(|subnet| candidate("proxmox_sdn_subnet", id(subnet))));
            if self.rows("/cluster/sdn/vnets/{vnet}/firewall/rules", &vnet).await.iter().any(Json::is_object) {
                found.push(candidate("proxmox_sdn_vnet_firewall_rules", text(&vnet, "vnet")));
            }
            if has_settings(&self.get("/cluster/sdn/vnets/{vnet}/firewall/options", &vnet).await) {
                found.push(candidate("proxmox_sdn_vnet_firewall", text(&vnet, "vnet")));
            }
        }
        found
    }

    /// Leaves out the volume group `pve`, which the node itself runs from.
    async fn disks(&self, nodes: &[&str]) -> Vec<Candidate> {
        let mut found = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let (names, id) = (json!({"node": node}), |name: &str| format!("{node}/{name}"));
            let pools = self.rows("/nodes/{node}/disks/lvmthin", &names).await;
            let groups = self.get("/nodes/{node}/disks/lvm", &names).await;
            for name in groups["children"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|group| text(group, "name"))
                .filter(|name| name != "pve")
            {
                found.push(match pools.iter().find(|pool| pool["vg"] == name) {
                    Some(pool) => candidate("proxmox_node_disk_lvmthin", id(&text(pool, "lv"))),
                    None => candidate("proxmox_node_disk_lvm", id(&name)),
                });
            }
            for mount in self.rows("/nodes/{node}/disks/directory", &names).await {
                found.push(candidate(
                    "proxmox_node_disk_directory",
                    id(text(&mount, "path").trim_start_matches("/mnt/pve/")),
                ));
            }
            // A node without Ceph refuses these, which is no news.
            let of_ceph =
                async |path| engine::fetch(self.0, path, &names.clone().into()).await.ok()?.as_array().cloned();
            let servers =
                of_ceph("/nodes/{node}/ceph/mds").await.into_iter().flatten().filter(|server| server["host"] == *node);
            found.extend(servers.map(|server| candidate("proxmox_ceph_mds", id(&text(&server, "name")))));
            if index == 0 {
                let filesystems = of_ceph("/nodes/{node}/ceph/fs").await.into_iter().flatten();
                found.extend(filesystems.map(|row| candidate("proxmox_ceph_fs", id(&text(&row, "name")))));
            }
        }
        found
    }

    async fn firewalls(&self, nodes: &[&str], guests: &[ListedGuest]) -> Vec<Candidate> {
        let cluster = Firewall {
            path: "/cluster/firewall/{part}",
            names: json!({}),
            id: "cluster".to_owned(),
            options: candidate(format!("{LONG}cluster_firewall"), "cluster".to_owned()),
            has_addresses: true,
        };
        let of_node = |node: &&str| Firewall {
            path: "/nodes/{node}/firewall/{part}",
            names: json!({"node": node}),
            id: format!("node/{node}"),
            options: candidate("proxmox_node_firewall", (*node).to_owned()),
            has_addresses: false,
        };
        let of_guest = |guest: &ListedGuest| {
            let id = format!("{}/{}/{}", word_for(guest), guest.node, guest.vmid);
            let is_vm = word_for(guest) == "vm";
            Firewall {
                path: if is_vm {
                    "/nodes/{node}/qemu/{vmid}/firewall/{part}"
                } else {
                    "/nodes/{node}/lxc/{vmid}/firewall/{part}"
                },
                names: json!({"node": guest.node, "vmid": guest.vmid.get()}),
                options: candidate(format!("{LONG}firewall_options"), id.clone()),
                id,
                has_addresses: true,
            }
        };
        let all = [cluster].into_iter().chain(nodes.iter().map(of_node)).chain(guests.iter().map(of_guest));
        join_all(all.map(|firewall| self.firewall(firewall))).await.into_iter().flatten().collect()
    }

    async fn firewall(&self, Firewall { path, mut names, id, options, has_addresses }: Firewall) -> Vec<Candidate> {
        let mut part = |name: &str| {
            names["part"] = name.into();
            names.clone()
        };
        let mut found = Vec::from_iter(has_settings(&self.get(path, &part("options")).await).then_some(options));
        let has_rules = !self.rows(path, &part("rules")).await.is_empty();
        found.extend(has_rules.then(|| candidate(format!("{LONG}firewall_rules"), id.clone())));
        for (list, kind) in [("aliases", "alias"), ("ipset", "ipset")].into_iter().filter(|_| has_addresses) {
            let rows = self.rows(path, &part(list)).await;
            found.extend(
                rows.iter()
                    .map(|row| candidate(format!("{LONG}firewall_{kind}"), format!("{id}/{}", text(row, "name")))),
            );
        }
        found
    }
}

/// The firewall of the cluster, a node or a guest.
struct Firewall {
    path: &'static str,
    names: Json,
    /// What the import ids of its rules and addresses begin with.
    id: String,
    options: Candidate,
    has_addresses: bool,
}
