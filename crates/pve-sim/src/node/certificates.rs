//! A node's custom certificate, uploaded or ordered. The simulator's own endpoint never serves it.

use std::sync::LazyLock;
use std::time::Duration;

use rcgen::DnType::{CommonName, OrganizationName, OrganizationalUnitName};
use rcgen::{
    CertificateParams, CertifiedIssuer, DistinguishedName, DnType, KeyPair, PKCS_RSA_SHA256, RsaKeySize, date_time_ymd,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use serde_json::Value;

use super::host::acme_order_of;
use super::{Node, x509};
use crate::api::{Call, Perm, Router};
use crate::cluster::{now, random_uuid};
use crate::schema::formats::ensure;
use crate::schema::{BOOL, Kind, Param, matches, opt, req};
use crate::{ApiError, Result, State, fail, task};

const CUSTOM_FILE: &str = "pveproxy-ssl.pem";
const PEM: Kind = Kind::Format(|text| {
    ensure(matches(r"(?s)(.*\n)?-----BEGIN .*-----END [^\n]+-----\n?", text), "not a valid PEM-formatted string.")
});
const RESTART: Param = opt("restart", BOOL);
const FORCE: Param = opt("force", BOOL);

pub struct CustomCertificate {
    /// Only the first certificate of a chain is ever shown.
    info: Value,
    key: String,
}

impl CustomCertificate {
    fn new(chain: &str, key: &str) -> Result<Self> {
        let refusal = |why: &str| ApiError::failed(format!("Setting certificate files failed - {why}"));
        let leaf = CertificateDer::from_pem_slice(chain.as_bytes()).ok();
        let described = leaf.and_then(|leaf| Some((x509::describe(CUSTOM_FILE, &leaf)?, leaf)));
        let (info, leaf) = described.ok_or_else(|| refusal("unable to read certificate"))?;
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let pair = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok();
        pair.and_then(|key| CertifiedKey::from_der(vec![leaf], key, &provider).ok())
            .ok_or_else(|| refusal("key does not match the certificate (chain)"))?;
        Ok(Self { info, key: key.to_owned() })
    }

    /// A certificate for `names` that lasts ninety days, from an authority made for the occasion.
    fn issue(authority: &str, names: &[String]) -> Result<Self> {
        let named = |common_name: &str, names: &[String]| draft(&[(CommonName, common_name)], names, 90);
        let sign = || {
            let (issuer, key) =
                (CertifiedIssuer::self_signed(named(authority, &[])?, KeyPair::generate()?)?, KeyPair::generate()?);
            let certificate = named(names.first().map_or("", String::as_str), names)?.signed_by(&key, &issuer)?;
            Ok::<_, rcgen::Error>((certificate.pem(), key.serialize_pem()))
        };
        let (chain, key) = sign().map_err(|error| ApiError::failed(error.to_string()))?;
        Self::new(&chain, &key)
    }
}

fn draft(subject: &[(DnType, &str)], names: &[String], days: u64) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    subject.iter().for_each(|(kind, text)| params.distinguished_name.push(kind.clone(), *text));
    params.not_before = date_time_ymd(1970, 1, 1) + Duration::from_secs(now());
    params.not_after = params.not_before + Duration::from_secs(days * 86_400);
    Ok(params)
}

pub fn routes(router: &mut Router) {
    let modify = Perm::All("/nodes/{node}", &["Sys.Modify"]);
    router.get("/nodes/{node}/certificates/info", Perm::User).run(list);
    let files = [req("certificates", PEM), opt("key", PEM), FORCE, RESTART];
    router.post("/nodes/{node}/certificates/custom", modify).params(&files).run(upload);
    router.delete("/nodes/{node}/certificates/custom", modify).params(&[RESTART]).run(|state, call| {
        state.nodes.get_mut(&call.node)?.host.certificate = None;
        Ok(())
    });
    router.post("/nodes/{node}/certificates/acme/certificate", modify).params(&[FORCE]).run(order);
}

/// The cluster's authority, and the certificate that it gives a node.
fn built_in(node: &Node) -> Result<Vec<Value>, rcgen::Error> {
    // RSA keys take long to make, so all nodes of a process share them.
    static KEYS: LazyLock<Vec<KeyPair>> = LazyLock::new(|| {
        let generate = |size| KeyPair::generate_rsa_for(&PKCS_RSA_SHA256, size).ok();
        [RsaKeySize::_4096, RsaKeySize::_2048].into_iter().filter_map(generate).collect()
    });
    static CLUSTER_ID: LazyLock<String> = LazyLock::new(random_uuid);
    let [authority_key, key] = &KEYS[..] else { return Err(rcgen::Error::KeyGenerationUnavailable) };
    let (product, full_name) = ("Proxmox Virtual Environment", format!("{}.{}", node.name, node.search_domain));
    let subject =
        [(CommonName, product), (OrganizationalUnitName, &CLUSTER_ID), (OrganizationName, "PVE Cluster Manager CA")];
    let authority = CertifiedIssuer::self_signed(draft(&subject, &[], 3650)?, authority_key)?;
    let address = node.host.resolve(&node.name).unwrap_or("127.0.0.1");
    let names = ["127.0.0.1", "::1", "localhost", address, &node.name, &full_name].map(str::to_owned);
    let subject = [(OrganizationalUnitName, "PVE Cluster Node"), (OrganizationName, product), (CommonName, &full_name)];
    let own = draft(&subject, &names, 730)?.signed_by(key, &authority)?;
    let files = [("pve-root-ca.pem", authority.der()), ("pve-ssl.pem", own.der())];
    Ok(files.into_iter().filter_map(|(file, certificate)| x509::describe(file, certificate)).collect())
}

fn list(state: &mut State, call: &Call) -> Result<Value> {
    let node = state.nodes.get_mut(&call.node)?;
    if node.host.built_in_certificates.is_empty() {
        node.host.built_in_certificates = built_in(node).map_err(|error| ApiError::failed(error.to_string()))?;
    }
    let custom = node.host.certificate.as_ref().map(|custom| &custom.info);
    Ok(node.host.built_in_certificates.iter().chain(custom).cloned().collect())
}

fn upload(state: &mut State, call: &Call) -> Result<Value> {
    let current = &mut state.nodes.get_mut(&call.node)?.host.certificate;
    let no_key = || ApiError::param("key", "Attempted to upload custom certificate without (existing) key.");
    let key = call.params.get("key").or(current.as_ref().map(|custom| custom.key.as_str())).ok_or_else(no_key)?;
    if current.is_some() && !call.params.flag("force") {
        fail!("Custom certificate file exists but force flag is not set.");
    }
    let custom = CustomCertificate::new(call.params.text("certificates"), key)?;
    Ok(current.insert(custom).info.clone())
}

fn order(state: &mut State, call: &Call) -> Result<String> {
    if state.nodes.get(&call.node)?.host.certificate.is_some() && !call.params.flag("force") {
        return Err(ApiError::param("force", "Custom certificate exists but 'force' is not set."));
    }
    let (account, domains) = acme_order_of(state, &call.node)?;
    if domains.is_empty() {
        fail!("ACME domain list in node configuration is missing!");
    }
    Ok(task::spawn(state, call, "acmenewcert", "", |task| async move {
        if !task.cluster.with(|state| state.datacenter.acme.has_account(&account)) {
            fail!("ACME account config file '{account}' does not exist.");
        }
        task.work().await?;
        let custom = CustomCertificate::issue("pve-sim ACME authority", &domains)?;
        task.cluster.state().nodes.get_mut(&task.node)?.host.certificate = Some(custom);
        Ok(())
    }))
}
