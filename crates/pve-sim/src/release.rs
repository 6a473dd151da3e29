//! The releases of Proxmox VE that the simulator can behave like.

use std::fmt;
use std::str::FromStr;

use crate::Version;

/// A release of Proxmox VE. A [`Version`] names only its first number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Release {
    /// Proxmox VE 8.4.
    V8_4,
    /// Proxmox VE 9.1, the default.
    V9_1,
    /// Proxmox VE 9.2.
    V9_2,
}

impl Release {
    /// Oldest first.
    pub const ALL: &[Self] = &[Self::V8_4, Self::V9_1, Self::V9_2];

    /// The major version that it belongs to.
    pub const fn version(self) -> Version {
        match self {
            Self::V8_4 => Version::V8,
            Self::V9_1 | Self::V9_2 => Version::V9,
        }
    }

    pub(crate) const fn first_of(version: Version) -> Self {
        match version {
            Version::V8 => Self::V8_4,
            Version::V9 => Self::V9_1,
        }
    }

    pub(crate) const fn last_of(version: Version) -> Self {
        match version {
            Version::V8 => Self::V8_4,
            Version::V9 => Self::V9_2,
        }
    }
}

/// Version 9 alone means 9.1.
impl From<Version> for Release {
    fn from(version: Version) -> Self {
        Self::first_of(version)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::V8_4 => "8.4",
            Self::V9_1 => "9.1",
            Self::V9_2 => "9.2",
        })
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "8" | "8.4" => Ok(Self::V8_4),
            "9" | "9.1" => Ok(Self::V9_1),
            "9.2" => Ok(Self::V9_2),
            _ => Err(format!("'{text}' is no release that the simulator knows; use 8.4, 9.1 or 9.2")),
        }
    }
}
