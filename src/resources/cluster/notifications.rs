//! Where notifications go, and which go where.

use base64::prelude::*;
use tfplug::{Type, Value};

use crate::engine::{self, Draft, Hooks, ID, Object};
use crate::table::kind::CONFIG_ID;
use crate::table::kind::{Int, Line, OneOf, Text, Words, require};
use crate::table::{Attr, Kind, Spec, identifier, key, toggle, write_only};

const PRIVILEGES: &str = "`Mapping.Modify` on `/mapping/notifications`. For a target, `Sys.Audit` on `/` too.";
const NAME: Attr = identifier("name", &CONFIG_ID, "A name that no other target or matcher has.");
const COMMENT: Attr = key("comment", &Line, "comment", "A note.");
const DISABLE: Attr = toggle("disable", "disable", false, "Turn it off.").quiet();
const LINES: Words = Words::unordered(&Text, "\n");
const RECIPIENTS: Attr = key("mailto", &LINES, "mailto", "The addresses to send to.");
const USERS: Attr =
    key("mailto_user", &LINES, "mailto-user", "The Proxmox users to send to, each at the address in their account.");
const SENDER: Attr = key("from_address", &Line, "from-address", "The sender's address.");
const AUTHOR: Attr = key("author", &Line, "author", "The sender's name.");

#[rustfmt::skip]
const GOTIFY: &[Attr] = &[
    ID, NAME, COMMENT, DISABLE,
    key("server", &Line, "server", "The server's URL.").required(),
    key("token", &Text, "token", "The token of a Gotify application. A new target needs it, in one of its two forms.").sensitive().unreadable().stays_when_removed(),
    write_only::secret("token_wo", &Text),
    write_only::version("token_wo_version", "Change this to send `token_wo` again."),
];

const SENDMAIL: &[Attr] = &[ID, NAME, COMMENT, DISABLE, RECIPIENTS, USERS, SENDER, AUTHOR];

#[rustfmt::skip]
const SMTP: &[Attr] = &[
    ID, NAME, COMMENT, DISABLE, RECIPIENTS, USERS, SENDER.required(), AUTHOR,
    key("server", &Line, "server", "The server's name or address.").required(),
    key("port", &Int::within(1, 65535), "port", "The server's port. By default, the usual one for the `mode`."),
    key("mode", &OneOf(&["insecure", "starttls", "tls"]), "mode", "Whether and how TLS is used.").also_computed().implied("tls"),
    key("username", &Line, "username", "The user to log in as."),
    key("password", &Text, "password", "That user's password.").sensitive().unreadable(),
    write_only::secret("password_wo", &Text),
    write_only::version("password_wo_version", "Change this to send `password_wo` again."),
];

#[rustfmt::skip]
const WEBHOOK: &[Attr] = &[
    ID, NAME, COMMENT, DISABLE,
    key("url", &Line, "url", "The URL to call. It is a template, as the body and the headers are.").required(),
    key("method", &OneOf(&["post", "put", "get"]), "method", "The HTTP method.").also_computed().or("post"),
    key("body", &Encoded, "body", "The template of the body, as plain text. It may have `{{ title }}` and `{{ message }}`."),
    key("headers", &EncodedPairs, "header", "The HTTP headers."),
    key("secrets", &EncodedPairs, "secret", "Values that a template takes as `{{ secrets.NAME }}`.").sensitive().unreadable(),
    write_only::secret("secrets_wo", &EncodedPairs),
    write_only::version("secrets_wo_version", "Change this to send `secrets_wo` again."),
];

#[rustfmt::skip]
const MATCHER: &[Attr] = &[
    ID, NAME, COMMENT, DISABLE,
    key("targets", &LINES, "target", "The targets that get what matches."),
    key("severities", &Words::set(&OneOf(&["info", "notice", "warning", "error", "unknown"]), ","), "match-severity", "One condition: the notification has one of these severities."),
    key("fields", &LINES, "match-field", "Conditions on a notification's fields, such as `exact:type=vzdump` or `regex:hostname=^pve`."),
    key("calendars", &LINES, "match-calendar", "Conditions on the time, such as `mon..fri 8-17`."),
    key("mode", &OneOf(&["all", "any"]), "mode", "How many of the conditions must hold.").also_computed().implied("all"),
    toggle("invert", "invert-match", false, "Take the notifications that do not match.").quiet(),
];

const fn notification(
    names: &'static [&'static str],
    path: &'static str,
    attrs: &'static [Attr],
    doc: &'static str,
) -> Object {
    let spec = Spec { names, doc, attrs, import_id: Some("ops"), privileges: PRIVILEGES };
    Object::member(spec, "notification setting", path, "name").arrays(&[
        "delete",
        "header",
        "mailto",
        "mailto-user",
        "match-calendar",
        "match-field",
        "match-severity",
        "secret",
        "target",
    ])
}

#[rustfmt::skip]
pub static ALL: [Object; 5] = [
    notification(&["proxmox_notification_gotify"], "/cluster/notifications/endpoints/gotify/{name}", GOTIFY, "A notification target on a Gotify server."),
    notification(&["proxmox_notification_sendmail"], "/cluster/notifications/endpoints/sendmail/{name}", SENDMAIL, "A notification target that sends mail through the node's own mailer.").hooks(&Mail),
    notification(&["proxmox_notification_smtp"], "/cluster/notifications/endpoints/smtp/{name}", SMTP, "A notification target that sends mail through an SMTP server.").hooks(&Mail),
    notification(&["proxmox_notification_webhook"], "/cluster/notifications/endpoints/webhook/{name}", WEBHOOK, "A notification target that calls a URL."),
    notification(&["proxmox_notification_matcher"], "/cluster/notifications/matchers/{name}", MATCHER, "A rule that sends some notifications to some targets. Without conditions, it matches all."),
];

struct Mail;

impl Hooks for Mail {
    fn plan(&self, draft: &mut Draft<'_>) {
        engine::at_least_one(draft, &["mailto", "mailto_user"]);
    }
}

/// Text that Proxmox takes and keeps in base64.
struct Encoded;

impl Kind for Encoded {
    fn encode(&self, value: &Value) -> Option<String> {
        value.as_text().map(|text| BASE64_STANDARD.encode(text))
    }

    fn decode(&self, text: &str) -> Option<Value> {
        Some(String::from_utf8_lossy(&BASE64_STANDARD.decode(text).ok()?).as_ref().into())
    }

    fn is_kept_as_bytes(&self) -> bool {
        false
    }
}

/// A map, with each entry on a line as `name=…,value=<base64>`.
struct EncodedPairs;

impl Kind for EncodedPairs {
    fn wire(&self) -> Type {
        Type::Map(Box::new(Type::String))
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        let is_sound = |(name, item): (&String, &Value)| {
            !name.is_empty()
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter))
                && item.as_text().is_some()
        };
        require(value.fields().all(is_sound), || {
            "a map of texts that are not empty, under names of letters, digits, `_`, `-` and `.`".to_owned()
        })
    }

    fn encode(&self, value: &Value) -> Option<String> {
        let lines =
            value.fields().filter_map(|(name, item)| Some(format!("name={name},value={}", Encoded.encode(item)?)));
        Some(Vec::from_iter(lines).join("\n")).filter(|text| !text.is_empty())
    }

    fn decode(&self, text: &str) -> Option<Value> {
        let entry = |line: &str| {
            let part = |start: &str| line.split(',').find_map(|part| part.strip_prefix(start));
            Some((part("name=")?.to_owned(), Encoded.decode(part("value=")?)?))
        };
        Some(Value::object(text.lines().filter_map(entry)))
    }

    fn is_kept_as_bytes(&self) -> bool {
        false
    }
}
