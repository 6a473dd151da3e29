//! Proxmox's text formats. Nothing here does I/O.

pub mod latin1;
pub mod lenient;
mod property_string;
mod size;
mod slot;
mod upid;
mod vmid;
mod volume_id;

pub use property_string::PropertyString;
pub use size::Size;
pub use slot::Slot;
pub use upid::Upid;
pub use vmid::Vmid;
pub use volume_id::VolumeId;

/// Text that is not in the format expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

impl ParseError {
    pub(crate) fn new(text: &str, expected: &str) -> Self {
        Self(format!("{text:?} is not {expected}"))
    }
}

/// Gives a type with a `parse` function its `FromStr` and `Deserialize`.
macro_rules! parsed_from_text {
    ($type:ty) => {
        impl std::str::FromStr for $type {
            type Err = $crate::ParseError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::parse(text)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::parse(&$crate::lenient::text(deserializer)?).map_err(serde::de::Error::custom)
            }
        }
    };
}
use parsed_from_text;
