//! The ways to log in and to reach the API.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::UNIX_EPOCH;
use std::{io, thread};

use aws_lc_rs::hmac;
use serde_json::json;

use crate::harness::hcl::*;
use crate::harness::*;

/// Makes a pool with these provider arguments, and tells who Proxmox took the caller for.
fn caller(lab: &Lab, arguments: &str) -> String {
    lab.provider(arguments);
    lab.write(&resource("proxmox_virtual_environment_pool", "a", "pool_id = \"lab\""));
    lab.run(&["plan", "-out=saved"]).expect(0);
    lab.run(&["apply", "saved"]).expect(0);
    lab.writes().last().unwrap().caller.clone()
}

#[test]
fn a_ticket_and_an_own_authority() {
    scenario(|lab| {
        lab.set_env("PROXMOX_VE_API_TOKEN", None);
        let login = lab.api("POST", "/access/ticket", json!({"username": "root@pam", "password": lab.sim.password()}));
        let ticket =
            format!("auth_ticket = {}\ncsrf_prevention_token = {}", login["ticket"], login["CSRFPreventionToken"]);
        assert_eq!(
            caller(lab, &format!("{ticket}\ninsecure = false\nca_certificate = {:?}", lab.sim.ca_pem())),
            "root@pam"
        );
    });
}

#[test]
fn a_password_with_a_one_time_code() {
    scenario(|lab| {
        lab.set_env("PROXMOX_VE_API_TOKEN", None);
        let user = json!({"user": "ci@pve", "password": "password", "totp": "A".repeat(32), "grants": {"/": ["Administrator"]}});
        lab.control("POST", "users", user);
        let period = UNIX_EPOCH.elapsed().unwrap().as_secs() / 30;
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &[0; 20]), &period.to_be_bytes());
        let picked = &tag.as_ref()[usize::from(tag.as_ref()[19] & 15)..][..4];
        let code = (u32::from_be_bytes(picked.try_into().unwrap()) & 0x7fff_ffff) % 1_000_000;

        let (login, version) = ("username = \"ci@pve\"\npassword = \"password\"", "data \"proxmox_version\" \"a\" {}");
        lab.provider(login);
        lab.plan_fails(version).assert_says("otp");
        lab.provider(&format!("{login}\notp = \"{code:06}\""));
        lab.plan_of(version).expect(0);
        assert_eq!(lab.sim.requests().last().unwrap().caller, "ci@pve");
    });
}

#[test]
fn an_http_proxy_carries_the_api() {
    let (listener, (sender, tunnels)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let proxy = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let server = TcpStream::connect(head[0].split(' ').nth(1).unwrap()).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            sender.send(()).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    scenario(|lab| {
        assert_eq!(caller(lab, &format!("proxy_url = \"http://{proxy}\"")), "root@pam!sim");
        assert!(tunnels.try_iter().count() > 0);
    });
}

#[test]
fn an_oversized_reply_is_an_error() {
    scenario(|lab| {
        let errors = json!({"padding": "x".repeat(pve::MAX_REPLY_BYTES)});
        lab.fault(json!({"path": "/version", "effect": "error", "status": 400, "message": "large", "errors": errors}));
        lab.plan_fails("data \"proxmox_version\" \"a\" {}").assert_says("it is larger than 32 MiB");
        lab.sim.clear_requests();
    });
}

#[test]
fn a_read_that_hangs_for_longer_than_the_retries_may_take_is_still_tried_again() {
    scenario(|lab| {
        lab.apply(&resource("proxmox_virtual_environment_role", "a", r#"role_id = "A"; privileges = ["VM.Audit"]"#));
        lab.control("PUT", "delays", json!({"proxy_timeout": "46s"}));
        let rule = lab.fault(json!({"method": "GET", "path": "/access/roles/A", "effect": "hold"}));
        lab.assert_empty_plan();
        let rule = lab.control("GET", &rule, json!(null));
        assert_eq!((&rule["fired"], &rule["matched"]), (&json!(1), &json!(2)));
    });
}
