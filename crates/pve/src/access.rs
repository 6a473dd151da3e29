//! Privileges, API tokens and pools.

use serde_json::Value;

use crate::{ApiPath, Client, Error, Params, Result, Subject, Vmid, lenient, path};

pub(crate) fn permissions_path() -> ApiPath {
    path!("access", "permissions")
}

fn token_path(user: &str, name: &str) -> ApiPath {
    path!("access", "users", user, "token", name)
}

impl Client {
    /// The caller's privileges, as an object of paths that each hold an object of privileges. Without `path`, it has
    /// the standard paths and those with a grant.
    pub async fn permissions(&self, path: Option<&str>) -> Result<Value> {
        self.get(permissions_path(), Params::new().with_opt("path", path)).await
    }

    /// Makes an API token, and returns it as `user@realm!name=secret`. Proxmox never shows the secret again.
    pub async fn create_token(&self, user: &str, name: &str, settings: Params) -> Result<String> {
        let reply: Value = self.post(token_path(user, name), settings).await?;
        let both = reply["full-tokenid"].as_str().zip(reply["value"].as_str());
        both.map(|(id, secret)| format!("{id}={secret}")).ok_or_else(|| Error::Invalid("Proxmox sent no secret".into()))
    }

    /// Deletes an API token. It is no error if the token or its user is gone.
    pub async fn delete_token(&self, user: &str, name: &str) -> Result<()> {
        let path = token_path(user, name);
        match self.delete::<Value>(&path, ()).await {
            Err(error) if error.is_not_found(Subject::Token) || error.is_not_found(Subject::User) => Ok(()),
            Err(error) if self.missing_parent(&path, &error).await.is_some() => Ok(()),
            result => result.map(drop),
        }
    }

    /// The guests in a pool, or `None` if Proxmox does not list its members.
    pub async fn pool_members(&self, pool: &str) -> Result<Option<Vec<Vmid>>> {
        let pools: Value = self.get(path!("pools"), Params::new().with("poolid", pool)).await?;
        let vmid_of = |member: &Value| lenient::as_integer(&member["vmid"]).map(Vmid::new);
        Ok(pools[0]["members"].as_array().map(|members| members.iter().filter_map(vmid_of).collect()))
    }
}
