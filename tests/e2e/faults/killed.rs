//! `kill -9` of the provider, and the loss of the endpoint.

use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

use serde_json::Value;

fn kill_in_mid_create(lab: &Lab, hcl: &str) {
    lab.kill_apply(hcl, json!({"path": "*/status/start"}));
}

#[test]
fn the_guest_of_a_killed_run_is_named_with_its_import_id() {
    scenario(|lab| {
        kill_in_mid_create(lab, &vm(100, ""));
        lab.apply_fails(&vm(100, "")).assert_says("An earlier run was killed").assert_says("import \"pve1/100\"");

        let automatic = on_node(VM, "a", "name = \"web\"");
        kill_in_mid_create(lab, &automatic);
        lab.apply(&automatic).assert_says("Warning: VM 101 was left unfinished").assert_says("import \"pve1/101\"");
    });
}

/// A second way to the simulator, which breaks for good once `is_down`.
fn forward(to: String, is_down: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("https://{}/", listener.local_addr().unwrap());
    let pump = |mut from: TcpStream, mut to: TcpStream, is_down: Arc<AtomicBool>| {
        let mut buffer = [0; 16384];
        while let Ok(length @ 1..) = io::Read::read(&mut from, &mut buffer) {
            if is_down.load(Ordering::SeqCst) || io::Write::write_all(&mut to, &buffer[..length]).is_err() {
                break;
            }
        }
        drop([from, to].map(|stream| stream.shutdown(std::net::Shutdown::Both)));
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten().take_while(|_| !is_down.load(Ordering::SeqCst)) {
            let server = TcpStream::connect(&to).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (from, to, is_down) = (from.try_clone().unwrap(), to.try_clone().unwrap(), is_down.clone());
                thread::spawn(move || pump(from, to, is_down));
            }
        }
    });
    endpoint
}

#[test]
fn an_apply_goes_on_through_another_endpoint_and_writes_nothing_twice() {
    scenario(|lab| {
        let (direct, is_down) = (lab.sim.endpoint(), Arc::new(AtomicBool::new(false)));
        let first = forward(direct.trim_start_matches("https://").trim_end_matches('/').to_owned(), is_down.clone());
        lab.provider(&format!("endpoint = \"{first}\"\nfallback_endpoints = [\"{direct}\"]"));
        let rule = lab
            .fault(json!({"method": "POST", "path": "/nodes/pve1/qemu", "skip": 5, "effect": "hold", "after": true}));
        lab.write(&on_node(VM, "many", "count = 12"));
        let running = lab.start(&["apply", "-auto-approve", "-parallelism=4"]);
        eventually(|| lab.control("GET", &rule, Value::Null)["fired"] == 1);
        is_down.store(true, Ordering::SeqCst);
        lab.control("DELETE", &rule, Value::Null);
        running.wait().expect(0);
        assert_eq!((lab.vmids().len(), lab.count("POST", "/qemu"), lab.count("POST", "status/start")), (12, 12, 12));
    });
}
