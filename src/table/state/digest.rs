//! Recognising a secret again without keeping it.

use std::num::NonZeroU32;

use aws_lc_rs::pbkdf2::{self, PBKDF2_HMAC_SHA256};
use serde::{Deserialize, Serialize};

/// Every plan pays this for each secret: a millisecond or two.
const ROUNDS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    salt: String,
    hash: String,
}

impl Digest {
    pub fn of(secret: &str) -> Self {
        Self::salted(format!("{:032x}", fastrand::u128(..)), secret)
    }

    pub fn is_of(&self, secret: &str) -> bool {
        *self == Self::salted(self.salt.clone(), secret)
    }

    fn salted(salt: String, secret: &str) -> Self {
        let mut hash = [0; 32];
        pbkdf2::derive(PBKDF2_HMAC_SHA256, ROUNDS, salt.as_bytes(), secret.as_bytes(), &mut hash);
        Self { salt, hash: hex::encode(hash) }
    }
}
