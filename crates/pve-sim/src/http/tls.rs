//! A certificate authority for one run, and the endpoint's certificate.

use std::error::Error;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair, date_time_ymd,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

use crate::cluster::now;

const SECONDS_PER_YEAR: u64 = 31_556_952;

pub(crate) struct Identity {
    pub ca_pem: String,
    pub acceptor: TlsAcceptor,
}

impl Identity {
    pub fn generate() -> Result<Self, Box<dyn Error + Send + Sync>> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "pve-sim cluster authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let mut server = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
        server.distinguished_name.push(DnType::CommonName, "pve-sim");
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // macOS refuses a server certificate that lasts more than 825 days.
        let year = 1970 + i32::try_from(now() / SECONDS_PER_YEAR)?;
        (server.not_before, server.not_after) = (date_time_ymd(year - 1, 12, 1), date_time_ymd(year + 1, 12, 1));
        let key = KeyPair::generate()?;
        let certificate = server.signed_by(&key, &authority)?;

        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        Ok(Self { ca_pem: authority.pem(), acceptor: TlsAcceptor::from(Arc::new(config)) })
    }
}
