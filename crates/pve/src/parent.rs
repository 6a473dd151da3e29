//! Proving that an object went with what it belonged to.
//!
//! Proxmox answers 403 for the token of a deleted user, and for a deleted guest whose grants went with it. It answers
//! the same to a caller who lacks a privilege, so only a look at the parent tells the two apart.

use serde_json::Value;

use crate::{ApiPath, Client, Error, Subject, path};

impl Client {
    /// The user, guest or storage above `path`, such as "user ci@pve", if `error` came of its being gone.
    pub async fn missing_parent(&self, path: &ApiPath, error: &Error) -> Option<String> {
        if !matches!(error.status(), Some(403 | 500)) {
            return None;
        }
        let lacks = async |path: ApiPath, subject| {
            self.get::<Value>(path, ()).await.is_err_and(|error| error.is_not_found(subject))
        };
        match Vec::from_iter(path.segments())[..] {
            ["access", "users", user, _, ..] => {
                lacks(path!("access", "users", user), Subject::User).await.then(|| format!("user {user}"))
            }
            ["nodes", _, "qemu" | "lxc", vmid, _, ..] => {
                self.is_free(vmid.parse().ok()?).await.ok()?.then(|| format!("guest {vmid}"))
            }
            ["nodes", _, "storage", id, _, ..] => {
                lacks(path!("storage", id), Subject::Storage).await.then(|| format!("storage {id}"))
            }
            _ => None,
        }
    }
}
