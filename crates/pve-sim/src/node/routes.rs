//! What the cluster and its nodes say about themselves.

use serde::Deserialize;
use serde_json::{Value, json};

use super::CORES;
use super::Node;
use crate::api::{Call, Control, Perm, Router};
use crate::schema::{Param, TEXT, formats, opt, req};
use crate::{Release, Result, State};

const MEMORY: u64 = 256 << 30;
const USED_MEMORY: u64 = 4 << 30;
const ROOT_DISK: u64 = 100 << 30;
const USED_ROOT_DISK: u64 = 5 << 30;
const UPTIME: u64 = 86_400;
const DNS_KEYS: [&str; 3] = ["dns1", "dns2", "dns3"];
const DNS: &[Param] =
    &[req("search", TEXT), opt("dns1", formats::IP), opt("dns2", formats::IP), opt("dns3", formats::IP)];

pub fn routes(router: &mut Router) {
    let audit = Perm::All("/nodes/{node}", &["Sys.Audit"]);
    router.get("/version", Perm::User).run(|state, call| {
        let mut reply = version(state, call)?;
        state.datacenter.options.console().into_iter().for_each(|console| reply["console"] = console.into());
        Ok(reply)
    });
    router.get("/nodes", Perm::User).run(list);
    router.get("/cluster/status", Perm::All("/", &["Sys.Audit"])).run(cluster_status);
    router.get("/nodes/{node}/version", Perm::User).run(version);
    router.get("/nodes/{node}/status", audit).run(status);
    router.get("/nodes/{node}/dns", audit).run(read_dns);
    router.put("/nodes/{node}/dns", Perm::All("/nodes/{node}", &["Sys.Modify"])).params(DNS).run(write_dns);
    router.control("PUT", "/_sim/nodes/{node}", set_online);
    router.control("PUT", "/_sim/cluster", set_quorum);
}

/// The full version, the repository ID and the kernel.
fn installed(release: Release) -> [&'static str; 3] {
    match release {
        Release::V8_4 => ["8.4.21", "0000000000008421", "6.8.12-9-pve"],
        Release::V9_1 => ["9.1.6", "0000000000000916", "6.17.2-1-pve"],
        Release::V9_2 => ["9.2.11", "0000000000009211", "7.0.2-1-pve"],
    }
}

fn version(state: &mut State, _: &Call) -> Result<Value> {
    let [version, repoid, _] = installed(state.release());
    Ok(json!({"release": state.release().to_string(), "version": version, "repoid": repoid}))
}

fn list(state: &mut State, call: &Call) -> Result<Value> {
    let describe = |node: &Node| {
        let (name, status) = (&node.name, if node.online { "online" } else { "offline" });
        let fingerprint = vec![format!("{:02X}", node.address.octets()[3]); 32].join(":");
        let mut row = json!({
            "node": name, "id": format!("node/{name}"), "type": "node", "status": status, "ssl_fingerprint": fingerprint,
        });
        if node.online && state.access.allows(&call.caller, &format!("/nodes/{name}"), "Sys.Audit") {
            let sizes = [("maxcpu", CORES), ("maxmem", MEMORY), ("mem", USED_MEMORY), ("uptime", UPTIME)];
            for (key, value) in sizes.into_iter().chain([("maxdisk", ROOT_DISK), ("disk", USED_ROOT_DISK)]) {
                row[key] = value.into();
            }
            (row["cpu"], row["level"]) = (0.01.into(), "".into());
        }
        row
    };
    Ok(state.nodes.members.iter().map(describe).collect())
}

fn cluster_status(state: &mut State, _: &Call) -> Result<Value> {
    let count = state.nodes.members.len();
    let cluster = json!({
        "type": "cluster", "id": "cluster", "name": "pve-sim",
        "nodes": count, "version": count, "quorate": u8::from(state.nodes.quorate),
    });
    let describe = |(node, number): (&Node, u32)| {
        json!({
            "type": "node", "id": format!("node/{}", node.name), "name": node.name, "nodeid": number, "level": "",
            "ip": node.address, "local": u8::from(number == 1), "online": u8::from(node.online),
        })
    };
    Ok([cluster].into_iter().chain(state.nodes.members.iter().zip(1..).map(describe)).collect())
}

fn status(state: &mut State, _: &Call) -> Result<Value> {
    let [version, repoid, kernel] = installed(state.release());
    let root_free = ROOT_DISK - USED_ROOT_DISK;
    let mut status = json!({
        "pveversion": format!("pve-manager/{version}/{repoid}"),
        "kversion": format!("Linux {kernel}"),
        "current-kernel": {"sysname": "Linux", "release": kernel, "version": "#1 SMP", "machine": "x86_64"},
        "boot-info": {"mode": "efi", "secureboot": 0},
        "cpuinfo": {"model": "Simulated CPU", "sockets": 1, "cores": CORES / 2, "cpus": CORES,
                    "flags": "fpu sse2 aes vmx", "hvm": "1", "mhz": "2400.000", "user_hz": 100},
        "idle": 0, "wait": 0, "ksm": {"shared": 0},
        "cpu": 0.01, "loadavg": ["0.10", "0.10", "0.10"], "uptime": UPTIME,
        "memory": {"total": MEMORY, "used": USED_MEMORY, "free": MEMORY - USED_MEMORY},
        "swap": {"total": 0, "used": 0, "free": 0},
        "rootfs": {"total": ROOT_DISK, "used": USED_ROOT_DISK, "free": root_free, "avail": root_free},
    });
    if state.release() >= Release::V9_1 {
        (status["cpuinfo"]["vendor"], status["cpuinfo"]["family"]) = ("GenuineIntel".into(), "6".into());
        status["memory"]["available"] = (MEMORY - USED_MEMORY).into();
    }
    Ok(status)
}

fn read_dns(state: &mut State, call: &Call) -> Result<Value> {
    let node = state.nodes.get(&call.node)?;
    let servers = DNS_KEYS.into_iter().zip(node.name_servers.iter().cloned());
    Ok(servers.chain([("search", node.search_domain.clone())]).collect())
}

fn write_dns(state: &mut State, call: &Call) -> Result<()> {
    let node = state.nodes.get_mut(&call.node)?;
    node.search_domain = call.params.text("search").to_owned();
    node.name_servers.clear();
    for server in DNS_KEYS.iter().filter_map(|key| call.params.get(key)) {
        if server != "0.0.0.0" && !node.name_servers.iter().any(|known| known == server) {
            node.name_servers.push(server.to_owned());
        }
    }
    Ok(())
}

fn set_online(state: &mut State, request: &Control) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Change {
        online: bool,
    }
    state.nodes.get_mut(request.params.text("node"))?.online = request.parse::<Change>()?.online;
    Ok(Value::Null)
}

fn set_quorum(state: &mut State, request: &Control) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Change {
        quorate: bool,
    }
    state.nodes.quorate = request.parse::<Change>()?.quorate;
    Ok(Value::Null)
}
