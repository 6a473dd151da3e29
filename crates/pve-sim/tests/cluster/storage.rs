use std::time::Duration;

use pve_sim::storage::NewDisk;
use serde_json::json;

use crate::support::*;

const DOWNLOAD: &str = "/nodes/pve1/storage/local/download-url";
const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn upload(client: &Client, fields: &[(&str, &str)], filename: &str, content: &[u8]) -> Answer {
    let part = |rest: String| format!("--B\r\nContent-Disposition: form-data; name={rest}");
    let mut head: String = fields.iter().map(|(name, value)| part(format!("\"{name}\"\r\n\r\n{value}\r\n"))).collect();
    head += &part(format!("\"filename\"; filename=\"{filename}\"\r\n\r\n"));
    let body = [head.as_bytes(), content, b"\r\n--B--\r\n"].concat();
    client.header("Content-Type", "multipart/form-data; boundary=B").send(
        "POST",
        "/nodes/pve2/storage/local/upload",
        body,
    )
}

#[test]
fn an_upload_is_renamed_overwrites_and_runs_on_the_node_contacted() {
    let sim = start();
    let client = Client::admin(&sim);
    for content in ["first", "second\r\n--"] {
        let upid = upload(&client, &[("content", "iso")], "dir/my disc.ISO", content.as_bytes()).text();
        assert!(upid.starts_with("UPID:pve1:"), "{upid}");
        assert_eq!(client.exit_status(&upid), "OK");
        assert_eq!(
            control(&sim, "GET", "/_sim/nodes/pve2/volumes/local:iso/my_disc.ISO", json!({}))["content"],
            content
        );
    }
    assert_eq!(get(&sim, "/nodes/pve1/storage/local/content"), json!([]));
}

#[test]
fn of_a_big_upload_only_the_size_and_the_digest_are_kept() {
    let sim = start();
    let (client, content) = (Client::admin(&sim), vec![7; 6 << 20]);
    let digest = hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA512, &content));
    let fields = [("content", "iso"), ("checksum-algorithm", "sha512"), ("checksum", &digest)];
    assert_eq!(client.exit_status(&upload(&client, &fields, "a.iso", &content).text()), "OK");
    let stored = control(&sim, "GET", "/_sim/nodes/pve2/volumes/local:iso/a.iso", json!({}));
    assert_eq!((&stored["size"], &stored["base64"]), (&json!(6 << 20), &json!(null)));
}

#[test]
fn an_upload_is_checked() {
    let sim = start();
    let client = Client::admin(&sim);
    let (content, algorithm, checksum) = (("content", "iso"), ("checksum-algorithm", "sha256"), ("checksum", "00"));
    assert!(
        upload(&client, &[content, checksum, algorithm], "a.iso", b"abc")
            .phrase
            .starts_with("wrong Content-Disposition")
    );
    let mismatch = client.exit_status(&upload(&client, &[content, algorithm, checksum], "a.iso", b"abc").text());
    assert_eq!(mismatch, format!("checksum mismatch: got '{SHA256_OF_ABC}' != expect '00'"));
    assert!(upload(&client, &[("content", "snippets")], "a.yaml", b"abc").json()["errors"]["content"].is_string());
    let import = |name| upload(&client, &[("content", "import")], name, b"abc");
    assert_eq!(import("a.img").json()["errors"]["filename"], "invalid filename or wrong extension");
    assert!(client.exit_status(&import("a.qcow2").text()).ends_with("Image is not in qcow2 format"));
    assert_eq!(get(&sim, "/nodes/pve2/storage/local/content"), json!([]));
}

#[test]
fn a_download_never_overwrites() {
    let sim = start();
    let url = "https://example.test/a.iso";
    control(&sim, "POST", "/_sim/urls", json!({"url": url, "content": "abc"}));
    let plain = json!({"url": url, "content": "iso", "filename": "a.iso"});
    let checked = |sum| json!({"url": url, "content": "iso", "filename": "a.iso", "checksum-algorithm": "sha256", "checksum": sum});
    sim.call("POST", DOWNLOAD, plain.clone()).unwrap();
    assert_eq!(
        refusal(&sim, "POST", DOWNLOAD, plain),
        "refusing to override existing file '/var/lib/vz/template/iso/a.iso'"
    );
    assert!(refusal(&sim, "POST", DOWNLOAD, checked("00")).ends_with("!= expect '00', aborting"));
    sim.call("POST", DOWNLOAD, checked(SHA256_OF_ABC)).unwrap();
    assert_eq!(control(&sim, "GET", "/_sim/urls", json!({}))[url]["downloads"], 1);
}

#[test]
fn an_unknown_url_serves_an_image_and_a_known_one_can_fail() {
    let sim = start();
    let url = "https://example.test/cloud.img?v=1";
    let request = |name| json!({"url": url, "content": "import", "filename": name, "checksum-algorithm": "md5", "checksum": "AB"});
    sim.call("POST", DOWNLOAD, request("a.qcow2")).unwrap();
    let metadata = sim.call("GET", "/nodes/pve1/query-url-metadata", json!({"url": url})).unwrap();
    assert_eq!(metadata["filename"], "cloud.img");
    assert_eq!(get(&sim, "/nodes/pve1/storage/local/content")[0]["size"], metadata["size"]);
    assert_eq!(get(&sim, "/nodes/pve1/storage/local/content/import/a.qcow2")["size"], 2u64 << 30);
    control(&sim, "POST", "/_sim/urls", json!({"url": url, "status": 404}));
    assert_eq!(refusal(&sim, "POST", DOWNLOAD, request("b.qcow2")), "download failed: exit code 8");
}

#[test]
fn each_type_of_storage_names_its_disks_in_its_own_way() {
    let sim = start();
    let storages = &mut sim.cluster().state().storage;
    for (storage, base, clone, blocks) in [
        ("local", "900/base-900-disk-0.raw", "900/base-900-disk-0.raw/100/vm-100-disk-0.qcow2", true),
        ("local-lvm", "base-900-disk-0", "vm-100-disk-0", false),
        ("local-zfs", "base-900-disk-0", "base-900-disk-0/vm-100-disk-0", true),
    ] {
        let new_disk = |owner| NewDisk { storage, owner, size: 1, ..NewDisk::default() };
        let disk = storages.alloc("pve1", new_disk(900)).unwrap();
        let template = storages.make_base("pve1", &disk).unwrap();
        assert_eq!(template, format!("{storage}:{base}"));
        assert_eq!(storages.link("pve1", &template, 100).unwrap(), format!("{storage}:{clone}"));
        assert!(storages.alloc("pve1", new_disk(100)).unwrap().contains("vm-100-disk-1"));
        assert_eq!(storages.free("pve1", &template).is_err(), blocks, "{storage}");
    }
}

#[test]
fn a_volume_can_belong_to_any_vmid_and_is_rounded_up() {
    let sim = start();
    let (path, volume) =
        ("/nodes/pve1/storage/local-lvm/content", |name| json!({"vmid": 9999, "filename": name, "size": "1"}));
    assert_eq!(sim.call("POST", path, volume("vm-9999-pvc")).unwrap(), "local-lvm:vm-9999-pvc");
    assert_eq!(get(&sim, path)[0]["size"], 4 << 20);
    assert_eq!(refusal(&sim, "POST", path, volume("pvc")), "illegal name 'pvc' - should be 'vm-9999-*'");
    control(&sim, "PUT", "/_sim/storages/local-lvm", json!({"capacity": 4 << 20}));
    assert!(refusal(&sim, "POST", path, volume("vm-9999-more")).contains("Insufficient free space"));
}

#[test]
fn a_listing_omits_what_is_too_new_or_not_enabled() {
    let sim = start();
    let listed = || column(&get(&sim, "/nodes/pve3/storage/shared/content"), "volid");
    control(&sim, "PUT", "/_sim/nodes/pve1/volumes/shared:snippets/a.yaml", json!({"content": "a"}));
    assert_eq!(listed(), ["shared:snippets/a.yaml"]);
    sim.set_delay("listing_lag", Duration::from_secs(3600));
    assert!(listed().is_empty());
    sim.set_delay("listing_lag", Duration::ZERO);
    control(&sim, "PUT", "/_sim/storages/shared", json!({"content": ["iso"]}));
    assert!(listed().is_empty());
    control(&sim, "PUT", "/_sim/storages/shared", json!({"nodes": ["pve1"]}));
    let elsewhere = refusal(&sim, "GET", "/nodes/pve3/storage/shared/content", json!({}));
    assert_eq!(elsewhere, "storage 'shared' is not available on node 'pve3'");
}
