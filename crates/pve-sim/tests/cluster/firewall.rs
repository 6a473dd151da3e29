//! The checks on a firewall rule, and what is stored of it.

use serde_json::{Value, json};

use crate::support::{call, get, refusal, start};

const RULES: &str = "/cluster/firewall/rules";

fn rule(mut keys: Value) -> Value {
    (keys["type"], keys["action"]) = (json!("in"), json!("ACCEPT"));
    keys
}

#[test]
fn a_rule_is_refused_for_its_macro_ports_protocol_or_addresses() {
    let sim = start();
    for (keys, problem) in [
        (json!({"macro": "Nope"}), "macro: unknown macro 'Nope'"),
        (json!({"macro": "SSH", "proto": "tcp", "dport": "23"}), "already define in macro (value = '22')"),
        (json!({"proto": "tcpp"}), "unknown protocol 'tcpp'"),
        (json!({"proto": "tcp", "dport": "99999"}), "invalid port '99999'"),
        (json!({"proto": "tcp", "sport": "nope"}), "invalid port 'nope'"),
        (json!({"proto": "tcp", "dport": "90:80"}), "did you mean '80:90'?"),
        (json!({"proto": "tcp", "dport": "echo-reply"}), "invalid port 'echo-reply'"),
        (json!({"proto": "gre", "dport": "80"}), "protocol 'gre' does not support ports"),
        (json!({"proto": "icmp", "icmp-type": "no-route"}), "invalid icmp-type 'no-route' for proto 'icmp'"),
        (json!({"proto": "icmp", "source": "fd00::1"}), "source: detected mixed ipv4/ipv6 addresses in rule"),
        (json!({"dest": "10.0.0.1,fd00::1"}), "in address list"),
        (json!({"dest": "10.0.0.1-10.0.0.9,10.0.1.1"}), "you can't use a range in a list"),
        (json!({"dest": "10.0.0.1/24"}), "Invalid prefix"),
    ] {
        let refused = refusal(&sim, "POST", RULES, rule(keys));
        assert!(refused.starts_with("400 ") && refused.contains(problem), "{refused}");
    }
    assert_eq!(get(&sim, RULES), json!([]));
}

#[test]
fn a_rule_gets_the_spelling_of_its_macro_and_the_version_of_its_addresses() {
    let sim = start();
    call(&sim, "POST", "/cluster/firewall/aliases", json!({"name": "Six", "cidr": "fd00::/64"}));
    for (keys, name, version) in [
        (json!({"macro": "ssh"}), json!("SSH"), Value::Null),
        (json!({"macro": "PING", "source": "dc/six"}), json!("Ping"), json!(6)),
        (json!({"proto": "tcp", "dport": "https,80:90", "dest": "10.0.0.1-10.0.0.9"}), Value::Null, json!(4)),
    ] {
        call(&sim, "POST", RULES, rule(keys));
        let stored = &get(&sim, RULES)[0];
        assert_eq!([&stored["macro"], &stored["ipversion"]], [&name, &version]);
    }
}

#[test]
fn an_ip_set_is_found_only_in_lower_case() {
    let sim = start();
    call(&sim, "POST", "/cluster/firewall/ipset", json!({"name": "Web"}));
    assert_eq!(get(&sim, "/cluster/firewall/ipset/web"), json!([]));
    assert_eq!(refusal(&sim, "GET", "/cluster/firewall/ipset/Web", json!({})), "no such IPSet 'Web'");
}
