//! Proving that an object went with what it belonged to.
//!
//! Proxmox answers 403 for the token of a deleted user, and for a deleted guest whose grants went with it. It answers
//! the same to a caller who lacks a privilege, so only a look at the parent tells the two apart.

use serde_json::Value;

use crate::{ApiPath, Client, Error, path};

impl Client {
    /// The user, guest or storage above `path`, such as "user ci@pve", if `error` came of its being gone.
    pub async fn missing_parent(&self, path: &ApiPath, error: &Error) -> Option<String> {
        if !matches!(error.status(), Some(403 | 500)) {
            return None;
        }
        let is_refused_with = async |path: ApiPath, words: &str| {
            self.get::<Value>(path, ()).await.is_err_and(|error| error.status() == Some(500) && error.says(words))
        };
        match Vec::from_iter(path.segments())[..] {
            ["access", "users", user, _, ..] => {
                is_refused_with(path!("access", "users", user), "no such user").await.then(|| format!("user {user}"))
            }
            ["nodes", _, "qemu" | "lxc", vmid, _, ..] => {
                self.is_vmid_free(vmid.parse().ok()?).await.ok()?.then(|| format!("guest {vmid}"))
            }
            ["nodes", _, "storage", id, _, ..] => {
                let words = format!("storage '{id}' does not exist");
                is_refused_with(path!("storage", id), &words).await.then(|| format!("storage {id}"))
            }
            _ => None,
        }
    }
}
