//! Authentication realms.

use std::collections::BTreeMap;

use async_trait::async_trait;
use pve::{Method, Params, Subject};
use tfplug::Value;

use super::token::NAME;
use crate::engine::{Hooks, ID, Object, Write, both_names};
use crate::table::kind::{Flag, Int, Line, OneOf, Text, WORD_LIST};
use crate::table::text::Note;
use crate::table::{Attr, Kind, Spec, identifier, key, local, toggle, write_only};

const REALM: Attr = identifier("realm", &NAME, "The name of the realm, which follows the `@` in a user's id.");
const COMMENT: Attr = key("comment", &Note::UNICODE, "comment", "A note, shown on the login page.");
const DEFAULT: Attr = toggle("default", "default", false, "Offer this realm first on the login page.");
const PRIVILEGES: &str = "`Realm.Allocate` on `/access/realm`.";

/// The attributes of every directory, and then its own.
#[rustfmt::skip]
macro_rules! directory {
    ($($own:expr),* $(,)?) => { &[
        ID, REALM, COMMENT, DEFAULT,
        key("server1", &Line, "server1", "The server's name or address.").required(),
        key("server2", &Line, "server2", "A server to fall back on."),
        key("port", &Int::within(1, 65535), "port", "The servers' port."),
        key("mode", &OneOf(&["ldap", "ldaps", "ldap+starttls"]), "mode", "Whether and how TLS is used."),
        toggle("secure", "secure", false, "Use LDAPS.").deprecated("Use `mode = \"ldaps\"`."),
        toggle("verify", "verify", false, "Check the server's certificate."),
        key("ssl_version", &OneOf(&["tlsv1", "tlsv1_1", "tlsv1_2", "tlsv1_3"]), "sslversion", "The version of TLS."),
        key("ca_path", &Line, "capath", "Where the nodes keep the certificates to trust."),
        key("cert_path", &Line, "cert", "Where the nodes keep their client certificate."),
        key("cert_key_path", &Line, "certkey", "Where the nodes keep the key of their client certificate."),
        key("bind_dn", &Line, "bind_dn", "The account with which Proxmox searches the directory."),
        key("bind_password", &Text, "password", "The password of the account with which Proxmox searches the directory.").sensitive().unreadable(),
        toggle("case_sensitive", "case-sensitive", true, "Tell user names apart by their case."),
        key("filter", &Line, "filter", "An LDAP filter for the users to sync."),
        key("user_classes", &Line, "user_classes", "The object classes of users."),
        key("group_dn", &Line, "group_dn", "The DN under which the groups are."),
        key("group_filter", &Line, "group_filter", "An LDAP filter for the groups to sync."),
        key("group_classes", &Line, "group_classes", "The object classes of groups."),
        key("group_name_attr", &Line, "group_name_attr", "The attribute that holds a group's name."),
        key("sync_attributes", &Line, "sync_attributes", "Which attribute fills which field of a user, such as `email=mail`."),
        key("sync_defaults_options", &SyncOptions, "sync-defaults-options", "The defaults of a sync, such as `scope=users,enable-new=1`."),
        $($own),*
    ] };
}

#[rustfmt::skip]
const LDAP_TABLE: &[Attr] = directory![
    key("base_dn", &Line, "base_dn", "The DN under which the users are.").required(),
    key("user_attr", &Line, "user_attr", "The attribute that holds a user's name.").also_computed().or("uid"),
];

#[rustfmt::skip]
const AD_TABLE: &[Attr] = directory![
    key("domain", &Line, "domain", "The domain, such as `corp.example.com`.").required(),
    key("base_dn", &Line, "base_dn", "The DN under which the users are. By default, that of the domain."),
    key("user_attr", &Line, "user_attr", "The attribute that holds a user's name. By default, `sAMAccountName`."),
];

const AD_SPEC: Spec = Spec {
    names: &["proxmox_realm_ad"],
    doc: "A realm whose users log in against Active Directory.",
    attrs: AD_TABLE,
    import_id: Some("office"),
    privileges: PRIVILEGES,
};

pub static AD: Object = realm(AD_SPEC, "ad");

/// Proxmox sorts these, writes each flag as a digit, and turns `full` and `purge` into `remove-vanished`.
struct SyncOptions;

impl Kind for SyncOptions {
    fn check(&self, value: &Value) -> Result<(), String> {
        Line.check(value)
    }

    fn encode(&self, value: &Value) -> Option<String> {
        Line.encode(value)
    }

    fn canonical(&self, text: String) -> String {
        let as_digit = |text: &str| Flag.decode(text).and_then(|flag| Flag.encode(&flag));
        let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
        let mut options: BTreeMap<_, _> =
            pairs.map(|(name, text)| (name, as_digit(text).unwrap_or_else(|| text.to_owned()))).collect();
        let older = [("full", "entry;properties"), ("purge", "acl")].into_iter();
        let removed = older.filter(|(name, _)| options.remove(name).is_some_and(|flag| flag == "1"));
        let removed = Vec::from_iter(removed.map(|(_, what)| what)).join(";");
        let vanished = options.entry("remove-vanished").or_insert(removed);
        *vanished = WORD_LIST.canonical(vanished.clone());
        format!("{options:?}")
    }
}

const LDAP_SPEC: Spec = Spec {
    names: both_names!("realm_ldap"),
    doc: "A realm whose users log in against an LDAP directory.",
    attrs: LDAP_TABLE,
    import_id: Some("corp"),
    privileges: PRIVILEGES,
};

pub static LDAP: Object = realm(LDAP_SPEC, "ldap");

#[rustfmt::skip]
const OPENID_TABLE: &[Attr] = &[
    ID, REALM, COMMENT, DEFAULT,
    key("issuer_url", &Line, "issuer-url", "The address of the identity provider.").required(),
    key("client_id", &Line, "client-id", "Proxmox's client id at the identity provider.").required(),
    key("client_key", &Line, "client-key", "Proxmox's client secret at the identity provider.").sensitive(),
    write_only::secret("client_key_wo", &Line),
    write_only::version("client_key_wo_version", "Change this to send `client_key_wo` again."),
    key("scopes", &Line, "scopes", "The scopes to ask for.").also_computed().implied("email profile"),
    key("prompt", &Line, "prompt", "What the identity provider asks of a user, such as `login`."),
    key("acr_values", &Line, "acr-values", "The classes of authentication to ask for."),
    key("audiences", &Line, "audiences", "More audiences to accept in a token.").since(9, 1),
    toggle("query_userinfo", "query-userinfo", true, "Also take claims from the userinfo endpoint."),
    key("username_claim", &Line, "username-claim", "The claim that holds a user's name.").replaces(),
    toggle("autocreate", "autocreate", false, "Create a Proxmox user at a person's first login."),
    key("groups_claim", &Line, "groups-claim", "The claim that holds a user's groups."),
    toggle("groups_autocreate", "groups-autocreate", false, "Create the groups that the groups claim names."),
    toggle("groups_overwrite", "groups-overwrite", false, "Take a user out of all groups that the groups claim does not name."),
];

const OPENID_SPEC: Spec = Spec {
    names: both_names!("realm_openid"),
    doc: "A realm whose users log in with OpenID Connect.",
    attrs: OPENID_TABLE,
    import_id: Some("sso"),
    privileges: PRIVILEGES,
};

pub static OPENID: Object = realm(OPENID_SPEC, "openid");

const fn realm(spec: Spec, pve_type: &'static str) -> Object {
    Object::member(spec, "realm", "/access/domains/{realm}", "realm").of_type(pve_type).with_digest()
}

#[rustfmt::skip]
const SYNC_TABLE: &[Attr] = &[
    ID, REALM,
    local("scope", &OneOf(&["users", "groups", "both"]), "What to sync."),
    local("remove_vanished", &Text, "What to remove when a user or group is gone from the directory: `none`, or some of `acl;properties;entry`."),
    local("enable_new", &Flag, "Let new users log in."),
    local("dry_run", &Flag, "Only log what would change."),
    local("full", &Flag, "Remove users and fields that are gone from the directory.").deprecated("Use `remove_vanished`."),
    local("purge", &Flag, "Remove the grants of users and groups that are gone from the directory.").deprecated("Use `remove_vanished`."),
];

const SYNC_SPEC: Spec = Spec {
    names: both_names!("realm_sync"),
    doc: "Syncs the users and groups of an LDAP or Active Directory realm when this resource is created, and whenever this resource changes.",
    attrs: SYNC_TABLE,
    import_id: Some("corp"),
    privileges: "`Realm.AllocateUser` and `Sys.Audit` on `/access/realm`, and `User.Modify` on `/access/groups`.",
};

pub static SYNC: Object =
    Object::settings(SYNC_SPEC, "realm", "/access/domains/{realm}").gone_when(&[Subject::Realm]).hooks(&Synchronise);

struct Synchronise;

#[async_trait]
impl Hooks for Synchronise {
    async fn update(&self, write: &mut Write<'_>) -> pve::Result<()> {
        let params = SYNC_TABLE[2..]
            .iter()
            .filter_map(|attr| Some((attr.name.replace('_', "-"), attr.encode(write.config.get(attr.name))?)));
        write.target.send(Method::Post, &write.target.path.join("sync"), params.collect::<Params>()).await
    }
}
