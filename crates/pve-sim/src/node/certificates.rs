//! A node's custom certificate, uploaded or ordered. The simulator's own endpoint never serves it.

use std::sync::LazyLock;
use std::time::Duration;

use rcgen::{CertificateParams, CertifiedIssuer, DistinguishedName, DnType, KeyPair, date_time_ymd};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use serde_json::Value;

use super::host::acme_order_of;
use super::x509;
use crate::api::{Call, Perm, Router};
use crate::cluster::now;
use crate::schema::formats::ensure;
use crate::schema::{BOOL, Kind, Param, matches, opt, req};
use crate::{ApiError, Result, State, fail, task};

const CUSTOM_FILE: &str = "pveproxy-ssl.pem";
const PEM: Kind = Kind::Format(|text| {
    ensure(matches(r"(?s)(.*\n)?-----BEGIN .*-----END [^\n]+-----\n?", text), "not a valid PEM-formatted string.")
});
const RESTART: Param = opt("restart", BOOL);
const FORCE: Param = opt("force", BOOL);

pub struct Custom {
    /// Only the first certificate of a chain is ever shown.
    info: Value,
    key: String,
}

impl Custom {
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
        let named = |common_name: &str, names: &[String]| {
            let mut params = CertificateParams::new(names)?;
            params.distinguished_name = DistinguishedName::new();
            params.distinguished_name.push(DnType::CommonName, common_name);
            params.not_before = date_time_ymd(1970, 1, 1) + Duration::from_secs(now());
            params.not_after = params.not_before + Duration::from_secs(90 * 86_400);
            Ok::<_, rcgen::Error>(params)
        };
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

fn list(state: &mut State, call: &Call) -> Result<Value> {
    static BUILT_IN: LazyLock<Vec<Value>> = LazyLock::new(|| {
        let describe = |(file, name): (&str, &str)| {
            let mut info = Custom::issue("Proxmox Virtual Environment", &[name.to_owned()]).ok()?.info;
            info["filename"] = file.into();
            Some(info)
        };
        [("pve-root-ca.pem", "authority.test"), ("pve-ssl.pem", "localhost")].into_iter().filter_map(describe).collect()
    });
    let custom = state.nodes.get(&call.node)?.host.certificate.as_ref().map(|custom| &custom.info);
    Ok(BUILT_IN.iter().chain(custom).cloned().collect())
}

fn upload(state: &mut State, call: &Call) -> Result<Value> {
    let current = &mut state.nodes.get_mut(&call.node)?.host.certificate;
    let no_key = || ApiError::param("key", "Attempted to upload custom certificate without (existing) key.");
    let key = call.params.get("key").or(current.as_ref().map(|custom| custom.key.as_str())).ok_or_else(no_key)?;
    if current.is_some() && !call.params.flag("force") {
        fail!("Custom certificate file exists but force flag is not set.");
    }
    let custom = Custom::new(call.params.text("certificates"), key)?;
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
        let custom = Custom::issue("pve-sim ACME authority", &domains)?;
        task.cluster.state().nodes.get_mut(&task.node)?.host.certificate = Some(custom);
        Ok(())
    }))
}
