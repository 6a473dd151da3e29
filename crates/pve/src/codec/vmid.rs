use std::fmt;

use super::{ParseError, parsed_from_text};

/// The number of a guest. VMs and containers share one range, and a number is used again once its guest is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Vmid(u32);

impl Vmid {
    /// Takes any number. Proxmox gives guests only those from 100 to 999,999,999.
    pub const fn new(number: u32) -> Self {
        Self(number)
    }

    /// The number.
    pub const fn get(self) -> u32 {
        self.0
    }

    /// Reads a vmid in decimal digits.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        text.parse().map(Self).map_err(|_| ParseError::new(text, "a vmid"))
    }
}

parsed_from_text!(Vmid);

impl fmt::Display for Vmid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
