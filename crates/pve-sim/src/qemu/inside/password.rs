//! Cloud-init passwords. The hash has the shape of SHA-256 crypt, but is a single round.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

use crate::schema;

fn hash_with(salt: &str, password: &str) -> String {
    let hash = BASE64_STANDARD_NO_PAD.encode(digest(&SHA256, format!("{salt}{password}").as_bytes()));
    format!("$5${salt}${}", hash.replace('+', "."))
}

/// Hashes with a fresh salt, unless the password is a hash already.
pub fn hash(password: &str) -> String {
    if schema::matches(r"\$([156]|2[ay])(\$.+){2}", password) {
        return password.to_owned();
    }
    hash_with(&String::from_iter((0..8).map(|_| fastrand::alphanumeric())), password)
}

pub fn matches(stored: &str, given: &str) -> bool {
    stored == given || stored.split('$').nth(2).is_some_and(|salt| hash_with(salt, given) == stored)
}
