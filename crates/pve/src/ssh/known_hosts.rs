//! Trust on first use: a new host is added to `known_hosts`, and a changed key is refused.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use aws_lc_rs::hmac;
use russh::keys::known_hosts::learn_known_hosts_path;
use russh::keys::ssh_key::known_hosts::{HostPatterns, KnownHosts, Marker};
use russh::keys::{Algorithm, HashAlg, PublicKey};

use wildmatch::WildMatch;

use super::{Address, SshConfig};

/// Several nodes can be new at once.
static WRITING: Mutex<()> = Mutex::new(());

pub struct KnownHost {
    file: PathBuf,
    address: Address,
    keys: Vec<PublicKey>,
    revoked: Vec<PublicKey>,
    /// Whether the file trusts the host only through a certificate authority.
    has_authority: bool,
}

/// The host as `known_hosts` spells it.
fn entry_of(Address { host, port }: &Address) -> String {
    if *port == 22 { host.to_lowercase() } else { format!("[{}]:{port}", host.to_lowercase()) }
}

fn names(patterns: &HostPatterns, entry: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), entry.as_bytes(), hash).is_ok()
        }
        HostPatterns::Patterns(patterns) => {
            let fits = |pattern: &str| WildMatch::new(&pattern.to_lowercase()).matches(entry);
            patterns.iter().any(|pattern| fits(pattern))
                && !patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(fits)
        }
    }
}

impl KnownHost {
    pub fn load(config: &SshConfig, address: &Address) -> Result<Self, String> {
        let in_home = || Some(std::env::home_dir()?.join(".ssh").join("known_hosts"));
        let file =
            config.known_hosts.clone().or_else(in_home).ok_or("there is no home folder to keep known_hosts in")?;
        let bytes = match std::fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes.map_err(|error| format!("cannot read {}: {error}", file.display()))?,
        };
        Ok(Self::in_text(&String::from_utf8_lossy(&bytes), file, address))
    }

    /// Like OpenSSH, this passes over a line that it cannot read.
    fn in_text(text: &str, file: PathBuf, address: &Address) -> Self {
        let (name, mut known) = (
            entry_of(address),
            Self { file, address: address.clone(), keys: Vec::new(), revoked: Vec::new(), has_authority: false },
        );
        for entry in KnownHosts::new(text).flatten().filter(|entry| names(entry.host_patterns(), &name)) {
            match entry.marker() {
                None => known.keys.push(entry.into()),
                Some(Marker::Revoked) => known.revoked.push(entry.into()),
                Some(Marker::CertAuthority) => known.has_authority = true,
            }
        }
        known
    }

    /// A host has keys of several kinds. Asking for a recorded kind first keeps the others from looking like a change.
    pub fn prefer_recorded(&self, algorithms: &mut [Algorithm]) {
        let same_kind =
            |a: &Algorithm, b: Algorithm| *a == b || matches!((a, b), (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }));
        algorithms.sort_by_key(|algorithm| !self.keys.iter().any(|key| same_kind(algorithm, key.algorithm())));
    }

    pub fn check(&self, presented: &PublicKey) -> Result<(), String> {
        let Address { host, port } = &self.address;
        let (fingerprint, file) = (presented.fingerprint(HashAlg::Sha256), self.file.display());
        if self.revoked.iter().any(|key| key.key_data() == presented.key_data()) {
            return Err(format!("the host key {fingerprint} is revoked in {file}. Give the node a new one"));
        }
        if self.keys.is_empty() && self.has_authority {
            return Err(format!(
                "{file} trusts this host only by a certificate, and those are not checked here. If {fingerprint} is \
                 the node's key, add it to that file"
            ));
        }
        if self.keys.is_empty() {
            let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
            if let Err(error) = learn_known_hosts_path(host, *port, presented, &self.file) {
                tracing::warn!(%error, %file, "could not record the host key of {host}");
            }
            return Ok(());
        }
        if self.keys.iter().any(|key| key.key_data() == presented.key_data()) {
            return Ok(());
        }
        let entry = entry_of(&self.address);
        Err(format!(
            "the host key has changed: {fingerprint} is not the key in {file}. If the node was reinstalled, forget the old key with \
             ssh-keygen -R '{entry}'. If not, someone may be intercepting the connection"
        ))
    }
}

#[cfg(test)]
mod tests {
    use russh::keys::ssh_key::public::{Ed25519PublicKey, KeyData};

    use super::*;

    fn key(byte: u8) -> PublicKey {
        PublicKey::from(KeyData::Ed25519(Ed25519PublicKey([byte; 32])))
    }

    /// The verdict on key 1 of `pve1.example.com`, where each line ends in the key of its number.
    fn verdict(lines: &[(&str, u8)]) -> Result<(), String> {
        let text: String =
            lines.iter().map(|(start, byte)| format!("{start} {}\n", key(*byte).to_openssh().unwrap())).collect();
        let (folder, address) = (tempfile::tempdir().unwrap(), Address { host: "pve1.example.com".into(), port: 22 });
        KnownHost::in_text(&text, folder.path().join("known_hosts"), &address).check(&key(1))
    }

    #[test]
    fn a_host_that_the_file_names_in_any_way_is_not_new() {
        for start in ["*.example.com", "other,PVE?.example.com", "pve1.example.com\t "] {
            assert!(verdict(&[(start, 2)]).unwrap_err().contains("has changed"), "{start}");
            assert_eq!(verdict(&[(start, 1)]), Ok(()), "{start}");
        }
        assert_eq!(verdict(&[("*.example.com,!pve1.*", 2)]), Ok(()));
        assert!(verdict(&[("@revoked *", 1), ("pve1.example.com", 1)]).unwrap_err().contains("revoked"));
        assert!(verdict(&[("@cert-authority *.example.com", 2)]).unwrap_err().contains("certificate"));
    }

    #[test]
    fn a_file_that_cannot_be_read_is_not_empty() {
        let folder = tempfile::tempdir().unwrap();
        let config = SshConfig { known_hosts: Some(folder.path().to_owned()), ..SshConfig::default() };
        assert!(KnownHost::load(&config, &Address { host: "pve1".into(), port: 22 }).is_err());
    }
}
