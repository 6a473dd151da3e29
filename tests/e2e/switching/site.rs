//! A web server on loopback that is a registry and a mirror for the files of `make dist`, and a backend for one state.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::examples::in_repository;
use crate::harness::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Release {
    pub folder: PathBuf,
    public_key: String,
}

/// The binary under test for this machine, and a few bytes for another, signed with a new key.
pub static RELEASE: LazyLock<Release> = LazyLock::new(|| {
    let (keys, folder) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("dist"));
    let run = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&keys).env("GNUPGHOME", keys.path()).env("DIST", &folder);
        let output =
            command.envs([("SIGNING_KEY", "release"), ("GPG_PASSPHRASE", "words"), ("ZIPOPT", "-1")]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let own = format!("linux_{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" });
    for platform in [&own, "darwin_arm64"] {
        fs::create_dir(keys.path().join(platform)).unwrap();
    }
    fs::copy(PROVIDER, keys.path().join(&own).join("terraform-provider-proxmox")).unwrap();
    fs::write(keys.path().join("darwin_arm64/terraform-provider-proxmox"), "another build").unwrap();
    run(
        "gpg".as_ref(),
        &["--batch", "--passphrase", "words", "--quick-generate-key", "release", "rsa2048", "sign", "never"],
    );
    run(&in_repository("scripts/dist.sh"), &[&own, "darwin_arm64"]);
    let public_key = run("gpg".as_ref(), &["--armor", "--export"]);
    run("gpgconf".as_ref(), &["--kill", "gpg-agent"]);
    Release { folder, public_key }
});

/// Stops when it is dropped.
pub struct Site {
    /// Such as `localhost:8443`.
    pub host: String,
    state: Arc<Mutex<Bytes>>,
    _runtime: Runtime,
}

/// Returns the authority's certificate too.
fn acceptor() -> (TlsAcceptor, String) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "test authority");
    let (authority, key) =
        (CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap(), KeyPair::generate().unwrap());
    let certificate = CertificateParams::new(["localhost".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config =
        config.with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    (TlsAcceptor::from(Arc::new(config.unwrap())), authority.pem())
}

/// The registry's protocol. It has the provider `ferrox/proxmox`.
fn document(path: &str) -> Option<serde_json::Value> {
    let file = |end: &str| format!("terraform-provider-proxmox_{VERSION}_{end}");
    let sums = fs::read_to_string(RELEASE.folder.join(file("SHA256SUMS"))).unwrap();
    Some(match Vec::from_iter(path.split('/'))[1..] {
        [".well-known", "terraform.json"] => json!({"providers.v1": "/v1/"}),
        ["v1", "ferrox", "proxmox", "versions"] => json!({"versions": [{"version": VERSION, "protocols": ["6.0"]}]}),
        ["v1", "ferrox", "proxmox", VERSION, "download", os, arch] => {
            let zip = file(&format!("{os}_{arch}.zip"));
            json!({
                "protocols": ["6.0"], "os": os, "arch": arch, "filename": zip, "download_url": format!("/{zip}"),
                "shasum": sums.lines().find(|line| line.ends_with(&zip))?[..64],
                "shasums_url": format!("/{}", file("SHA256SUMS")), "shasums_signature_url": format!("/{}", file("SHA256SUMS.sig")),
                "signing_keys": {"gpg_public_keys": [{"ascii_armor": RELEASE.public_key}]},
            })
        }
        _ => return None,
    })
}

async fn answer(state: Arc<Mutex<Bytes>>, request: Request<Incoming>) -> hyper::Result<Response<Full<Bytes>>> {
    let path = request.uri().path().to_owned();
    if request.method() == Method::POST {
        let sent = request.collect().await?.to_bytes();
        *state.lock().unwrap() = sent;
    }
    let body = match document(&path) {
        Some(document) => document.to_string().into(),
        None if path == "/state" => state.lock().unwrap().clone(),
        None => fs::read(RELEASE.folder.join(&path[1..])).unwrap_or_default().into(),
    };
    let response = Response::builder().status(if body.is_empty() { 404 } else { 200 });
    Ok(response.header("content-type", "application/json").body(Full::new(body)).unwrap())
}

impl Site {
    /// The lab's programs trust it from now on.
    pub fn start(lab: &Lab) -> Self {
        LazyLock::force(&RELEASE);
        let (runtime, (acceptor, authority), state) =
            (Runtime::new().unwrap(), acceptor(), Arc::<Mutex<Bytes>>::default());
        fs::write(lab.home().join("authority.pem"), authority).unwrap();
        lab.set_env("SSL_CERT_FILE", lab.home().join("authority.pem").to_str());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (host, shared) = (format!("localhost:{}", listener.local_addr().unwrap().port()), state.clone());
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (handshake, state) = (acceptor.accept(stream), shared.clone());
                tokio::spawn(async move {
                    let service = hyper::service::service_fn(|request| answer(state.clone(), request));
                    let stream = TokioIo::new(handshake.await.ok()?);
                    hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await.ok()
                });
            }
        });
        Self { host, state, _runtime: runtime }
    }

    pub fn address(&self) -> String {
        format!("{}/ferrox/proxmox", self.host)
    }

    pub fn state(&self) -> serde_json::Value {
        serde_json::from_slice(&self.state.lock().unwrap()).unwrap()
    }
}
