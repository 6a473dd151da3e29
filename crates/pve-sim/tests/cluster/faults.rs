use serde_json::json;

use crate::support::*;

#[test]
fn a_fault_skips_and_then_fires_as_often_as_it_says() {
    let sim = start();
    let client = Client::admin(&sim);
    fault(&sim, json!({"path": "/nodes/{node}/status", "skip": 1, "times": 2, "effect": "error", "status": 503}));
    assert_eq!(client.get("/version").status, 200);
    assert_eq!([(); 4].map(|()| client.get("/nodes/pve1/status").status), [200, 503, 503, 200]);
}

#[test]
fn a_cut_comes_before_or_after_the_work() {
    let sim = start();
    for (pool, after) in [("lost", false), ("made", true)] {
        fault(&sim, json!({"path": "/po*", "params": {"poolid": pool}, "effect": "cut", "after": after}));
        assert!(Client::admin(&sim).try_send("POST", "/pools", format!("poolid={pool}")).is_none());
    }
    assert_eq!(column(&get(&sim, "/pools"), "poolid"), ["made"]);
}

#[test]
fn a_held_request_goes_on_when_its_fault_is_deleted() {
    let sim = start();
    let (client, hold) = (Client::admin(&sim), fault(&sim, json!({"effect": "hold"})));
    let request = std::thread::spawn(move || client.send("POST", "/pools", "poolid=a").status);
    eventually(|| (control(&sim, "GET", &hold, json!({}))["fired"] == 1).then_some(()));
    assert_eq!((get(&sim, "/pools"), sim.requests()[0].status), (json!([]), None));
    control(&sim, "DELETE", &hold, json!({}));
    assert_eq!(request.join().unwrap(), 200);
}

#[test]
fn someone_else_can_get_there_first() {
    let sim = start();
    fault(&sim, json!({"effect": "call", "call": {"method": "POST", "path": "/pools", "params": {"poolid": "a"}}}));
    let answer = Client::admin(&sim).send("POST", "/pools", "poolid=a");
    assert_eq!(answer.outcome(), (500, "create pool failed: pool 'a' already exists"));
}

#[test]
fn a_mistyped_control_is_refused() {
    let sim = start();
    let problem =
        |path, body| sim.control(if path == "/_sim/faults" { "POST" } else { "PUT" }, path, body).unwrap_err().message;
    assert!(problem("/_sim/faults", json!({"effect": "cut", "time": 2})).contains("unknown field `time`"));
    assert!(problem("/_sim/faults", json!({"effect": "delay"})).contains("needs a 'duration'"));
    assert!(problem("/_sim/delays", json!({"latency": "1s", "speed": "1s"})).contains("no delay is named 'speed'"));
    assert_eq!(control(&sim, "GET", "/_sim/delays", json!({}))["latency"], "0s");
}
