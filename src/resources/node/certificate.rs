//! The certificate of a node's web interface, uploaded or ordered.

use async_trait::async_trait;
use pve::{Error, Method, Params};
use serde_json::Value as Json;

use super::{MODIFY, NODE_NAME};
use crate::engine::{Hooks, ID, Object, SETTABLE_ID, Target, Write, both_names};
use crate::table::kind::{Flag, Int, Text, WORD_LIST};
use crate::table::{Attr, Keys, Kind, Slots, Spec, Syntax, Timestamp, block, field, key, local, shown, sub};

const ISSUER: Attr = shown("issuer", &Text, "issuer", "Who signed the certificate.");
const SUBJECT: Attr = shown("subject", &Text, "subject", "Whom the certificate was issued to.");
const NAMES: Attr =
    shown("subject_alternative_names", &WORD_LIST, "san", "The names that the certificate is valid for.").implied("");
const FINGERPRINT: Attr = shown("fingerprint", &Text, "fingerprint", "The certificate's SHA-256 fingerprint.");
const START: Attr = shown("not_before", &Timestamp, "notbefore", "When the certificate becomes valid.");
const END: Attr = shown("not_after", &Timestamp, "notafter", "When the certificate expires.");

#[rustfmt::skip]
const UPLOADED_TABLE: &[Attr] = &[
    SETTABLE_ID, NODE_NAME, ISSUER, SUBJECT, NAMES, FINGERPRINT.named("ssl_fingerprint"), START.named("start_date"), END.named("expiration_date"),
    key("certificate", &Pem, "pem", "The certificate, in PEM.").required(),
    key("certificate_chain", &Text, "chain", "The intermediate certificates, in PEM.").or("").unreadable(),
    key("private_key", &Text, "key", "The certificate's private key, in PEM.").required().sensitive().unreadable(),
    local("overwrite", &Flag, "Replace a certificate that the node already has.").or("0"),
    shown("file_name", &Text, "filename", "The certificate's file on the node."),
    shown("public_key_type", &Text, "public-key-type", "The kind of key."),
    shown("public_key_size", &Int::ANY, "public-key-bits", "The length of the key, in bits."),
];

const UPLOADED_SPEC: Spec = Spec {
    names: &["proxmox_virtual_environment_certificate"],
    doc: "A certificate for a node's web interface and API, which restart to use it.",
    attrs: UPLOADED_TABLE,
    import_id: None,
    privileges: MODIFY,
};

pub static UPLOADED: Object =
    Object::member(UPLOADED_SPEC, "certificate", "/nodes/{node_name}/certificates/custom", "filename")
        .id("{node_name}_certificate")
        .overwriting()
        .varying(&[
            "issuer",
            "subject",
            "subject_alternative_names",
            "ssl_fingerprint",
            "start_date",
            "expiration_date",
            "public_key_type",
            "public_key_size",
        ])
        .hooks(&Uploaded);

/// Proxmox shows only the first certificate of a chain, wrapped its own way.
struct Pem;

impl Kind for Pem {
    fn canonical(&self, text: String) -> String {
        text.split("-----END")
            .next()
            .unwrap_or_default()
            .rsplit("-----")
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .collect()
    }
}

async fn custom(target: &Target<'_>) -> pve::Result<Option<Json>> {
    let all: Vec<Json> = target.client.get(target.parent.join("info"), ()).await?;
    Ok(all.into_iter().find(|info| info["filename"] == "pveproxy-ssl.pem"))
}

async fn remove(target: &Target<'_>) -> pve::Result<()> {
    target.send(Method::Delete, &target.path, Params::new().with("restart", true)).await
}

struct Uploaded;

#[async_trait]
impl Hooks for Uploaded {
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        custom(target).await
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        self.update(write).await
    }

    async fn update(&self, Write { target, prior, config, .. }: &mut Write<'_>) -> pve::Result<()> {
        let parts = ["certificate", "certificate_chain"].into_iter().filter_map(|name| config.get(name).as_text());
        let params = Params::new()
            .with("certificates", parts.map(|pem| format!("{}\n", pem.trim())).collect::<String>())
            .with("key", target.text("private_key"))
            .with("force", !prior.is_null() || config.get("overwrite").is_true());
        target.send(Method::Post, &target.path, params.with("restart", true)).await
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        remove(target).await
    }
}

#[rustfmt::skip]
const DOMAIN: &[Attr] = &[
    field("domain", &Text, "domain", "The domain name.").main().required(),
    field("plugin", &Text, "plugin", "The DNS plugin that answers the challenge for this domain. Without one, the node answers over HTTP."),
    field("alias", &Text, "alias", "Another domain to put the challenge in."),
];
const MOST_DOMAINS: usize = 6;

#[rustfmt::skip]
const ORDERED_TABLE: &[Attr] = &[
    ID, NODE_NAME, ISSUER, SUBJECT, NAMES, FINGERPRINT, START, END,
    sub("account", &Text, ("acme", "account"), "The ACME account to order with.").required().implied("default"),
    block("domains", Slots::Listed("domains"), DOMAIN, "The names to certify.").written_as(Syntax::List).required().at_most(MOST_DOMAINS),
    local("force", &Flag, "Replace a certificate that the node already has.").also_computed().or("0"),
    shown("certificate", &Text, "pem", "The certificate, in PEM."),
];

const ORDERED_SPEC: Spec = Spec {
    names: both_names!("acme_certificate"),
    doc: "A certificate for a node from an ACME authority. The node renews it by itself.",
    attrs: ORDERED_TABLE,
    import_id: Some("pve1"),
    privileges: MODIFY,
};

pub static ORDERED: Object =
    Object::member(ORDERED_SPEC, "certificate of", "/nodes/{node_name}/certificates/custom", "filename")
        .overwriting()
        .varying(&[
            "issuer",
            "subject",
            "subject_alternative_names",
            "fingerprint",
            "not_before",
            "not_after",
            "certificate",
        ])
        .hooks(&Ordered);

const NODE_CONFIG: &str = "/nodes/{node_name}/config";

/// Writes the node's ACME keys, and deletes those that are not given.
async fn configure(target: &Target<'_>, account: Option<String>, domains: &str) -> pve::Result<()> {
    let mut domains = domains.lines().map(str::to_owned);
    let numbered = (0..MOST_DOMAINS).map(|number| (format!("acmedomain{number}"), domains.next()));
    let keys: Vec<_> = numbered.chain([("acme".to_owned(), account)]).collect();
    let deleted: Vec<&str> = keys.iter().filter(|(_, text)| text.is_none()).map(|(key, _)| key.as_str()).collect();
    let params: Params = keys.iter().filter_map(|(key, text)| Some((key, text.as_ref()?))).collect();
    target
        .send(
            Method::Put,
            &target.path_to(NODE_CONFIG)?,
            params.with_opt("delete", Some(deleted.join(",")).filter(|keys| !keys.is_empty())),
        )
        .await
}

struct Ordered;

#[async_trait]
impl Hooks for Ordered {
    async fn fetch(&self, target: &Target<'_>) -> pve::Result<Option<Json>> {
        let Some(mut live) = custom(target).await? else { return Ok(None) };
        let config: Json = target.client.get(target.path_to(NODE_CONFIG)?, ()).await?;
        let listed = Keys::from_json(&config).sub("acme", "domains").unwrap_or_default();
        let numbered = (0..MOST_DOMAINS).filter_map(|number| config[format!("acmedomain{number}")].as_str());
        live["domains"] = listed.split(';').filter(|name| !name.is_empty()).chain(numbered).collect();
        live["acme"] = config["acme"].clone();
        Ok(Some(live))
    }

    async fn create(&self, write: &mut Write<'_>) -> pve::Result<()> {
        if !write.config.get("force").is_true() && custom(&write.target).await?.is_some() {
            return Err(Error::Invalid("The node has a certificate of its own. Import it, or set force = true".into()));
        }
        self.update(write).await
    }

    async fn update(&self, Write { target, live, wanted, .. }: &mut Write<'_>) -> pve::Result<()> {
        if live == wanted {
            return Ok(());
        }
        configure(
            target,
            Some(format!("account={}", target.text("account"))),
            wanted.get("domains").unwrap_or_default(),
        )
        .await?;
        let order = target.parent.join("acme").join("certificate");
        let ordered = target.send(Method::Post, &order, Params::new().with("force", true)).await;
        if ordered.is_err() {
            // The next plan would otherwise take the new names for certified.
            configure(target, live.get("acme").map(str::to_owned), live.get("domains").unwrap_or_default()).await?;
        }
        ordered
    }

    async fn delete(&self, target: &Target<'_>) -> pve::Result<()> {
        configure(target, None, "").await?;
        remove(target).await
    }
}
