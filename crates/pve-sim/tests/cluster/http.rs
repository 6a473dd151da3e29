use std::time::Duration;

use serde_json::json;

use crate::support::*;

#[test]
fn refuses_the_framing_that_pveproxy_refuses() {
    let sim = start();
    let client = Client::admin(&sim);
    let chunked = client.header("Transfer-Encoding", "chunked").raw("POST", "/api2/json/pools", b"0\r\n\r\n").unwrap();
    assert_eq!(chunked.outcome(), (501, "chunked transfer encoding not supported"));
    assert_eq!(chunked.body, chunked.phrase);
    assert_eq!(client.send("DELETE", "/pools", "poolid=a").outcome(), (501, "Unexpected content for method 'DELETE'"));
    assert_eq!(client.send("PATCH", "/pools", "").outcome(), (501, "method 'PATCH' not available"));
    assert_eq!(client.get("/nothing").outcome(), (501, "Method 'GET /nothing' not implemented"));
    assert_eq!(client.header("Content-Type", "text/plain").send("POST", "/pools", "x").status, 506);
    assert!(client.header("X-Padding", &"x".repeat(9000)).try_send("GET", "/version", "").is_none());
}

#[test]
fn names_every_bad_parameter() {
    let sim = start();
    let answer = Client::admin(&sim).send("POST", "/nodes/pve1/network", "iface=vmbr1&autostart=true&mtu=9&colour=red");
    assert_eq!(answer.outcome(), (400, "Parameter verification failed."));
    let expected = json!({
        "autostart": "type check ('boolean') failed - got 'true'",
        "colour": "property is not defined in schema and the schema does not allow additional properties",
        "mtu": "value must have a minimum value of 1280",
        "type": "property is missing and it is not optional",
    });
    assert_eq!(answer.json()["errors"], expected);
}

#[test]
fn splits_forms_at_semicolons_and_cuts_values_at_equal_signs() {
    let sim = start();
    Client::admin(&sim).send("POST", "/pools", "poolid=a;comment=x+y%3Bz=lost").data();
    assert_eq!(get(&sim, "/pools"), json!([{"poolid": "a", "comment": "x y;z"}]));
}

#[test]
fn takes_json_with_booleans() {
    let sim = start();
    let client = Client::admin(&sim).header("Content-Type", "application/json");
    client.send("POST", "/nodes/pve1/network", r#"{"iface":"vmbr1","type":"bridge","autostart":true}"#).data();
    assert_eq!(get(&sim, "/nodes/pve1/network/vmbr1")["autostart"], 1);
    assert_eq!(client.send("POST", "/pools", "{").status, 500);
}

#[test]
fn proxy_errors_have_no_body() {
    let sim = start();
    let client = Client::admin(&sim);
    control(&sim, "PUT", "/_sim/nodes/pve2", json!({"online": false}));
    let answer = client.get("/nodes/pve2/status");
    assert_eq!((answer.outcome(), answer.body.as_str()), ((595, "No route to host"), ""));
    assert_eq!(column(&client.get("/nodes").data(), "status"), ["online", "offline", "online"]);
    assert!(client.get("/nodes/pve9/status").phrase.starts_with("hostname lookup 'pve9' failed"));
    assert_eq!(client.get("/nodes/localhost/version").data()["release"], "9.1");
}

#[test]
fn three_slow_calls_stall_a_node_and_outlive_the_proxy() {
    let sim = start();
    let client = Client::admin(&sim);
    let hold = fault(&sim, json!({"method": "DELETE", "effect": "task_hold", "times": 0}));
    sim.set_delay("lock_timeout", Duration::from_secs(600));
    sim.set_delay("proxy_timeout", Duration::from_millis(50));
    control(&sim, "PUT", "/_sim/nodes/pve2/volumes/local:iso/a.iso", json!({}));
    for _ in 0..3 {
        let answer = client.send("DELETE", "/nodes/pve2/storage/local/content/local:iso/a.iso?delay=30", "");
        assert_eq!(answer.outcome(), (596, "Connection timed out"));
    }
    assert_eq!(client.get("/nodes/pve2/version").status, 596);
    sim.set_delay("proxy_timeout", Duration::from_secs(600));
    assert_eq!(client.get("/nodes/pve3/version").status, 200);
    control(&sim, "DELETE", &hold, json!({}));
    assert_eq!(client.get("/nodes/pve2/storage/local/content").data(), json!([]));
}

#[test]
fn logs_requests_without_the_secrets_of_a_login() {
    let sim = start();
    Client::anonymous(&sim).send("POST", "/access/ticket", format!("username=root@pam&password={}", sim.password()));
    Client::admin(&sim).get("/nodes/pve1/storage/local/content/local:iso%2Fa.iso");
    get(&sim, "/version");
    let [login, read] = &sim.requests()[..] else { panic!("{:?}", sim.requests()) };
    assert_eq!((login.param("password"), &login.reply["data"]["ticket"]), (Some("<hidden>"), &json!("<hidden>")));
    assert_eq!(read.route.as_deref(), Some("/nodes/{node}/storage/{storage}/content/{volume}"));
    assert_eq!((read.status, read.caller.as_str()), (Some(500), "root@pam!sim"));
    let over_http = Client::anonymous(&sim).raw("GET", "/_sim/requests", b"").unwrap().json();
    assert_eq!(column(&over_http, "method"), ["POST", "GET"]);
}
