//! Users, tokens, roles, ACLs and pools, and the privileges that follow from them.

mod acl;
mod control;
mod groups;
mod guards;
mod login;
mod pools;
mod realms;
mod roles;
mod tokens;
mod users;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub use login::{Credentials, totp_code};

use crate::api::Router;
use crate::section::{Section, Sections};
use crate::{ApiError, Cluster, Result, Version};

/// The superuser, who passes every permission check.
pub const ROOT: &str = "root@pam";

/// Root's password, and that of other users unless they are given one.
pub const PASSWORD: &str = "pve-sim-password";
const ROOT_TOKEN_NAME: &str = "sim";
const ROOT_TOKEN_SECRET: &str = "00000000-0000-4000-8000-000000000000";

pub(crate) fn root_token() -> String {
    format!("{ROOT}!{ROOT_TOKEN_NAME}={ROOT_TOKEN_SECRET}")
}

pub(crate) fn routes(router: &mut Router) {
    login::routes(router);
    acl::routes(router);
    control::routes(router);
    groups::routes(router);
    pools::routes(router);
    realms::routes(router);
    roles::routes(router);
    tokens::routes(router);
    users::routes(router);
}

pub(crate) const LOCK: &str = "file-user_cfg";

/// Names of privileges, such as `VM.Audit`.
pub type Privileges = BTreeSet<String>;

/// Who makes a call. It displays as `user@realm` or `user@realm!token`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Caller {
    /// The user, as `user@realm`.
    pub user: String,
    /// The token's name, if the call came with one.
    pub token: Option<String>,
}

impl Caller {
    /// `root@pam` itself, without a token.
    pub fn root() -> Self {
        Self { user: ROOT.to_owned(), token: None }
    }

    /// A token of root is not root.
    pub fn is_root(&self) -> bool {
        self.user == ROOT && self.token.is_none()
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.user)?;
        self.token.iter().try_for_each(|token| write!(out, "!{token}"))
    }
}

/// An account, as `user.cfg` describes it.
#[derive(Debug, Clone, Default)]
pub struct User {
    /// The password in clear, if the user has one.
    pub password: Option<String>,
    /// Whether the account is switched off.
    pub disabled: bool,
    /// Seconds since the epoch; 0 is never.
    pub expire: u64,
    /// The names of the groups that the user is in.
    pub groups: BTreeSet<String>,
    /// The secret of a TOTP second factor, in base 32.
    pub totp: Option<String>,
    /// The user's API tokens, by name.
    pub tokens: BTreeMap<String, Token>,
    /// Its names, address, comment and keys.
    pub details: Section,
}

/// An API token of a user.
#[derive(Debug, Clone, Default)]
pub struct Token {
    /// What follows the `=` in the `Authorization` header.
    pub secret: String,
    /// Whether the token has only what both its own ACL entries and its user's grant.
    pub privsep: bool,
    /// The note on the token; empty for none.
    pub comment: String,
    /// When it ends, in seconds since the epoch; 0 is never.
    pub expire: u64,
}

/// Whom an ACL entry grants its role to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// `user@realm`.
    User(String),
    /// Every member of the group of this name.
    Group(String),
    /// `user@realm!token`.
    Token(String),
}

/// The grant of one role to one subject on one path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AclEntry {
    /// Where it applies, such as `/vms/100`.
    pub path: String,
    /// Who gets the role.
    pub subject: Subject,
    /// The name of the role.
    pub role: String,
    /// Whether it also applies to the paths below.
    pub propagate: bool,
}

/// A set of guests and storages on which rights can be granted together.
#[derive(Debug, Clone, Default)]
pub struct Pool {
    /// The note on the pool.
    pub comment: Option<String>,
    /// The vmids of its guests.
    pub guests: BTreeSet<u32>,
    /// The IDs of its storages.
    pub storages: BTreeSet<String>,
}

/// Everything that decides who may log in and what they may do.
pub struct Access {
    /// The accounts, by `user@realm`.
    pub users: BTreeMap<String, User>,
    /// Each with its comment.
    pub groups: BTreeMap<String, String>,
    /// The authentication realms, by name.
    pub realms: Sections,
    /// The privileges of each role, by its name.
    pub roles: BTreeMap<String, Privileges>,
    /// Every grant, on all paths.
    pub acl: Vec<AclEntry>,
    /// The pools, by ID.
    pub pools: BTreeMap<String, Pool>,
    tickets: login::Tickets,
}

impl Access {
    /// What a new cluster has: the built-in realms and roles, and `root@pam` with a password and a token.
    pub fn new(version: Version) -> Self {
        let token = Token { secret: ROOT_TOKEN_SECRET.to_owned(), ..Token::default() };
        let tokens = BTreeMap::from([(ROOT_TOKEN_NAME.to_owned(), token)]);
        let root = User { password: Some(PASSWORD.to_owned()), tokens, ..User::default() };
        Self {
            tickets: login::Tickets::default(),
            users: BTreeMap::from([(ROOT.to_owned(), root)]),
            groups: BTreeMap::new(),
            realms: realms::built_in(),
            roles: roles::built_in(version),
            acl: Vec::new(),
            pools: BTreeMap::new(),
        }
    }

    /// Needs every one of `privileges`; the 403 names the first that is missing.
    pub fn check(&self, caller: &Caller, path: &str, privileges: &[&str]) -> Result<()> {
        let held = self.privileges(caller, path);
        let missing = privileges.iter().find(|privilege| !caller.is_root() && !held.contains(**privilege));
        missing.map_or(Ok(()), |privilege| Err(ApiError::forbidden(&format!("{path}, {privilege}"))))
    }

    /// Fails with a 403 unless the caller has at least one of the privileges on `path`.
    pub fn check_any(&self, caller: &Caller, path: &str, privileges: &[&str]) -> Result<()> {
        let held = self.privileges(caller, path);
        if caller.is_root() || privileges.iter().any(|privilege| held.contains(*privilege)) {
            return Ok(());
        }
        Err(ApiError::forbidden(&format!("{path}, {}", privileges.join("|"))))
    }

    /// Whether the caller has the privilege on `path`.
    pub fn allows(&self, caller: &Caller, path: &str, privilege: &str) -> bool {
        self.check(caller, path, &[privilege]).is_ok()
    }

    /// What the caller may do on `path`, rights through a pool included.
    pub fn privileges(&self, caller: &Caller, path: &str) -> Privileges {
        let Some(user) = self.users.get(&caller.user) else { return Privileges::new() };
        let of_user = if caller.user == ROOT {
            self.roles.get("Administrator").cloned().unwrap_or_default()
        } else {
            self.granted(&Subject::User(caller.user.clone()), &user.groups, path)
        };
        match caller.token.as_ref().map(|name| user.tokens.get(name)) {
            Some(None) => Privileges::new(),
            Some(Some(token)) if token.privsep => {
                &of_user & &self.granted(&Subject::Token(caller.to_string()), &BTreeSet::new(), path)
            }
            _ => of_user,
        }
    }

    fn granted(&self, subject: &Subject, groups: &BTreeSet<String>, path: &str) -> Privileges {
        let mut roles = self.roles_on(subject, groups, path);
        for (name, pool) in &self.pools {
            let guest = path.strip_prefix("/vms/").and_then(|vmid| vmid.parse().ok());
            let storage = path.strip_prefix("/storage/");
            if guest.is_some_and(|vmid| pool.guests.contains(&vmid))
                || storage.is_some_and(|storage| pool.storages.contains(storage))
            {
                roles.extend(self.roles_on(subject, groups, &format!("/pool/{name}")));
            }
        }
        if roles.contains(&"NoAccess") {
            return Privileges::new();
        }
        roles.iter().filter_map(|role| self.roles.get(*role)).flatten().cloned().collect()
    }

    /// The deepest level with an entry decides, and there a subject's own entries beat those of its groups.
    fn roles_on(&self, subject: &Subject, groups: &BTreeSet<String>, path: &str) -> Vec<&str> {
        let parents = path.rmatch_indices('/').map(|(at, _)| &path[..at.max(1)]);
        for level in std::iter::once(path).chain(parents) {
            let roles_of = |wanted: &dyn Fn(&Subject) -> bool| -> Vec<&str> {
                let here = self.acl.iter().filter(|entry| entry.path == level && (entry.propagate || level == path));
                here.filter(|entry| wanted(&entry.subject)).map(|entry| entry.role.as_str()).collect()
            };
            let own = roles_of(&|other| other == subject);
            let inherited = roles_of(&|other| matches!(other, Subject::Group(group) if groups.contains(group)));
            if let Some(roles) = [own, inherited].into_iter().find(|roles| !roles.is_empty()) {
                return roles;
            }
        }
        Vec::new()
    }

    /// The ID of the pool that a guest is in.
    pub fn pool_of(&self, vmid: u32) -> Option<&str> {
        self.pools.iter().find(|(_, pool)| pool.guests.contains(&vmid)).map(|(name, _)| name.as_str())
    }

    /// The check that creating or cloning into a pool makes.
    pub fn check_pool_exists(&self, pool: &str) -> Result<()> {
        if self.pools.contains_key(pool) {
            return Ok(());
        }
        Err(ApiError::forbidden(&format!("pool '{pool}' does not exist")))
    }

    /// Puts a new guest in a pool, if that still exists.
    pub fn add_to_pool(&mut self, pool: &str, vmid: u32) {
        if let Some(pool) = self.pools.get_mut(pool) {
            pool.guests.insert(vmid);
        }
    }

    /// Drops the ACL entries and the pool membership of a guest that was destroyed.
    pub fn forget_guest(&mut self, vmid: u32) {
        self.acl.retain(|entry| entry.path != format!("/vms/{vmid}"));
        for pool in self.pools.values_mut() {
            pool.guests.remove(&vmid);
        }
    }
}

impl Cluster {
    /// Changes users, ACLs or pools under their common lock. Any failure becomes a 500 that starts with `prefix`.
    pub async fn edit_access<T>(&self, prefix: &str, edit: impl FnOnce(&mut Access) -> Result<T>) -> Result<T> {
        let lock = self.lock_cluster(LOCK).await;
        lock.and_then(|_lock| self.with(|state| edit(&mut state.access))).map_err(|error| error.prefixed(prefix))
    }
}
