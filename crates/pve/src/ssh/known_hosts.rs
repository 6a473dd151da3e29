//! Trust on first use: a new host is added to `known_hosts`, and a changed key is refused.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use russh::keys::known_hosts::{known_host_keys_path, learn_known_hosts_path};
use russh::keys::{Algorithm, HashAlg, PublicKey};

use super::{Address, SshConfig};

/// Several nodes can be new at once.
static WRITING: Mutex<()> = Mutex::new(());

pub struct KnownHost {
    file: PathBuf,
    address: Address,
    keys: Vec<PublicKey>,
}

impl KnownHost {
    pub fn load(config: &SshConfig, address: &Address) -> Result<Self, String> {
        let in_home = || Some(std::env::home_dir()?.join(".ssh").join("known_hosts"));
        let file =
            config.known_hosts.clone().or_else(in_home).ok_or("there is no home folder to keep known_hosts in")?;
        let recorded = known_host_keys_path(&address.host, address.port, &file)
            .map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        Ok(Self { file, address: address.clone(), keys: recorded.into_iter().map(|(_, key)| key).collect() })
    }

    /// A host has keys of several kinds. Asking for a recorded kind first keeps the others from looking like a change.
    pub fn prefer_recorded(&self, algorithms: &mut [Algorithm]) {
        let same_kind =
            |a: &Algorithm, b: Algorithm| *a == b || matches!((a, b), (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }));
        algorithms.sort_by_key(|algorithm| !self.keys.iter().any(|key| same_kind(algorithm, key.algorithm())));
    }

    pub fn check(&self, presented: &PublicKey) -> Result<(), String> {
        let Address { host, port } = &self.address;
        if self.keys.is_empty() {
            let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
            if let Err(error) = learn_known_hosts_path(host, *port, presented, &self.file) {
                tracing::warn!(%error, file = %self.file.display(), "could not record the host key of {host}");
            }
            return Ok(());
        }
        if self.keys.iter().any(|key| key.key_data() == presented.key_data()) {
            return Ok(());
        }
        let entry = if *port == 22 { host.clone() } else { format!("[{host}]:{port}") };
        Err(format!(
            "the host key has changed: {} is not the key in {}. If the node was reinstalled, forget the old key with \
             ssh-keygen -R '{entry}'. If not, someone may be intercepting the connection",
            presented.fingerprint(HashAlg::Sha256),
            self.file.display(),
        ))
    }
}
