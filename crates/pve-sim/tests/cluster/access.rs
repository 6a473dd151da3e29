use pve_sim::Version;
use pve_sim::access::totp_code;
use serde_json::{Value, json};

use crate::support::*;

fn log_in(sim: &pve_sim::Sim, params: Value) -> Answer {
    Client::anonymous(sim).header("Content-Type", "application/json").send("POST", "/access/ticket", params.to_string())
}

fn with_ticket(sim: &pve_sim::Sim, login: &Value) -> Client {
    Client::anonymous(sim)
        .header("Cookie", &format!("PVEAuthCookie={}", login["ticket"].as_str().unwrap().replace('%', "%25")))
}

#[test]
fn a_rejected_token_gets_a_phrase_and_no_body() {
    for (version, phrase) in [(Version::V8, "invalid token value!"), (Version::V9, "Authentication failed!")] {
        let sim = start_version(version);
        let answer = Client::with_token(&sim, "root@pam!sim=wrong").get("/version");
        assert_eq!((answer.outcome(), answer.body.as_str()), ((401, phrase), ""));
        assert_eq!(Client::anonymous(&sim).get("/nothing").outcome(), (401, "No ticket"));
    }
}

#[test]
fn a_ticket_needs_its_csrf_token_to_write_and_can_be_renewed_until_it_expires() {
    let sim = start();
    assert_eq!(
        log_in(&sim, json!({"username": "root@pam", "password": "no"})).outcome(),
        (401, "authentication failure")
    );
    let login = log_in(&sim, json!({"username": "root", "realm": "pam", "password": sim.password()})).data();
    let client = with_ticket(&sim, &login);
    assert_eq!(client.send("POST", "/pools", "poolid=a").outcome(), (401, "Permission denied - invalid csrf token"));
    let writer = client.header("CSRFPreventionToken", login["CSRFPreventionToken"].as_str().unwrap());
    assert_eq!(writer.send("POST", "/pools", "poolid=a").status, 200);
    assert_eq!(log_in(&sim, json!({"username": "root@pam", "password": login["ticket"]})).status, 200);
    control(&sim, "DELETE", "/_sim/tickets", json!({}));
    assert_eq!(client.get("/version").status, 401);
}

#[test]
fn a_second_factor_is_asked_for() {
    // The secret and the code of the first example in RFC 6238.
    let secret = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";
    assert_eq!(totp_code(secret, 59).unwrap(), "287082");
    let sim = start();
    control(&sim, "POST", "/_sim/users", json!({"user": "ci@pve", "password": "pw", "totp": secret}));
    let challenge = log_in(&sim, json!({"username": "ci@pve", "password": "pw"})).data();
    assert_eq!(challenge["NeedTFA"], 1);
    assert_eq!(with_ticket(&sim, &challenge).get("/version").outcome(), (401, "No ticket"));
    let respond = |code: &str| {
        log_in(&sim, json!({"username": "ci@pve", "tfa-challenge": challenge["ticket"], "password": code}))
    };
    let code = totp_code(secret, pve_sim::cluster::now()).unwrap();
    assert_eq!(respond(&code).status, 401);
    assert_eq!(with_ticket(&sim, &respond(&format!("totp:{code}")).data()).get("/version").status, 200);
}

#[test]
fn permission_comes_before_existence_and_listings_hide_silently() {
    let sim = start();
    let client = Client::limited(&sim, json!({"/storage/local": ["Datastore.Audit"]}));
    let answer = client.get("/nodes/pve1/storage/nowhere/content?bad=1");
    assert_eq!(answer.phrase, "Permission check failed (/storage/nowhere, Datastore.Audit|Datastore.AllocateSpace)");
    assert_eq!(column(&client.get("/storage").data(), "storage"), ["local"]);
    assert_eq!(client.get("/nodes/pve1/network?type=bridge").data(), json!([]));
    control(&sim, "PUT", "/_sim/nodes/pve1/volumes/local:iso/a.iso", json!({}));
    control(&sim, "PUT", "/_sim/nodes/pve1/volumes/local:snippets/a.yaml", json!({"content": "a"}));
    assert_eq!(column(&client.get("/nodes/pve1/storage/local/content").data(), "volid"), ["local:iso/a.iso"]);
}

#[test]
fn the_deepest_acl_entry_decides() {
    let sim = start();
    let client = Client::limited(&sim, json!({"/": ["PVEAuditor"]}));
    let entry = |delete: u8| json!({"path": "/nodes/pve2", "users": "ci@pve", "roles": "NoAccess", "delete": delete});
    sim.call("PUT", "/access/acl", entry(0)).unwrap();
    assert_eq!([1, 2].map(|node| client.get(&format!("/nodes/pve{node}/status")).status), [200, 403]);
    sim.call("PUT", "/access/acl", entry(1)).unwrap();
    assert_eq!(client.get("/access/permissions?path=/nodes/pve2").data()["/nodes/pve2"]["Sys.Audit"], 1);
    let unknown = json!({"path": "/", "users": "who@pve", "roles": "NoAccess", "delete": 1});
    assert_eq!(refusal(&sim, "PUT", "/access/acl", unknown), "ACL update failed: user 'who@pve' does not exist");
}

#[test]
fn privileges_follow_the_release() {
    let grant = |version, privilege| {
        start_version(version)
            .control("POST", "/_sim/users", json!({"user": "ci@pve", "grants": {"/": [privilege]}}))
            .is_ok()
    };
    assert_eq!([grant(Version::V8, "VM.Monitor"), grant(Version::V9, "VM.Monitor")], [true, false]);
    assert_eq!([grant(Version::V8, "VM.GuestAgent.Audit"), grant(Version::V9, "VM.GuestAgent.Audit")], [false, true]);
}

#[test]
fn pool_membership_grants_rights_and_is_not_idempotent() {
    let sim = start();
    let client = Client::limited(&sim, json!({"/pool/a": ["PVEDatastoreUser"]}));
    sim.call("POST", "/pools", json!({"poolid": "a"})).unwrap();
    sim.call("POST", "/nodes/pve1/qemu", json!({"vmid": 100})).unwrap();
    sim.call("PUT", "/pools", json!({"poolid": "a", "storage": "shared", "vms": "100"})).unwrap();
    assert_eq!(column(&client.get("/storage").data(), "storage"), ["shared"]);
    assert_eq!(column(&get(&sim, "/pools/a")["members"], "id")[0], "qemu/100");
    let again = refusal(&sim, "PUT", "/pools", json!({"poolid": "a", "vms": "100"}));
    assert_eq!(again, "update pools failed: VM 100 is already a pool member");
    let full = refusal(&sim, "DELETE", "/pools/a", json!({}));
    assert_eq!(full, "delete pool failed: pool 'a' is not empty (contains VM 100)");
    control(&sim, "PUT", "/_sim/cluster", json!({"quorate": false}));
    let stuck = refusal(&sim, "POST", "/pools", json!({"poolid": "b"}));
    assert_eq!(stuck, "create pool failed: cfs-lock 'file-user_cfg' error: no quorum!");
}
