use std::fmt;

use super::{ParseError, parsed_from_text};

/// A number of bytes, written like `8G` or `1536M`. The units are powers of 1024.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(u64);

const UNITS: [(char, u64); 4] = [('T', 1 << 40), ('G', 1 << 30), ('M', 1 << 20), ('K', 1 << 10)];

impl Size {
    /// This many bytes.
    pub const fn from_bytes(bytes: u64) -> Self {
        Self(bytes)
    }

    /// This many MiB, or the largest size if that is less.
    pub const fn from_mib(mib: u64) -> Self {
        Self(mib.saturating_mul(1 << 20))
    }

    /// This many GiB, or the largest size if that is less.
    pub const fn from_gib(gib: u64) -> Self {
        Self(gib.saturating_mul(1 << 30))
    }

    /// The number of bytes.
    pub const fn bytes(self) -> u64 {
        self.0
    }

    /// Rounded down.
    pub const fn mib(self) -> u64 {
        self.0 >> 20
    }

    /// Rounded down.
    pub const fn gib(self) -> u64 {
        self.0 >> 30
    }

    /// The number of GiB with its fraction, as Proxmox takes the size of a new volume.
    pub fn exact_gib(self) -> f64 {
        self.0 as f64 / f64::from(1 << 30)
    }

    /// A bare number is bytes. A fraction is rounded down to a whole byte, and `GB` or `GiB` may stand for `G`.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        parse_bytes(text).map(Self).ok_or_else(|| ParseError::new(text, "a size, such as 512M or 8G"))
    }
}

fn parse_bytes(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let unit = match suffix {
        "" | "B" => 1,
        _ => UNITS.iter().find(|(letter, _)| matches!(suffix.strip_prefix(*letter), Some("" | "B" | "IB")))?.1,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    // Long multiplication from the last digit is exact, where a float is not.
    let part = fraction
        .chars()
        .rev()
        .try_fold(0, |carry, digit| Some((u64::from(digit.to_digit(10)?) * unit + carry) / 10))?;
    whole.parse::<u64>().ok()?.checked_mul(unit)?.checked_add(part)
}

parsed_from_text!(Size);

/// In the largest unit that divides it exactly, as Proxmox does.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, unit)| self.0 > 0 && self.0.is_multiple_of(*unit)) {
            Some((letter, unit)) => write!(f, "{}{letter}", self.0 / unit),
            None => write!(f, "{}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn sizes_print_as_proxmox_prints_them() {
        for (text, printed) in
            [("1.5G", "1536M"), ("1024G", "1T"), ("528k", "528K"), ("1025", "1025"), ("0T", "0"), ("2GiB", "2G")]
        {
            assert_eq!(Size::parse(text).unwrap().to_string(), printed);
        }
        for text in ["", "G", "-1G", "1.2.3G", "1X", "99999999999T"] {
            assert!(Size::parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn round_trips(number: u64, shift in 0..64_u32) {
            let size = Size::from_bytes(number << shift);
            prop_assert_eq!(Size::parse(&size.to_string()), Ok(size));
        }

        #[test]
        fn whatever_parses_survives_printing(text in "[0-9.]{0,30}[KMGT]?|\\PC*") {
            if let Ok(size) = Size::parse(&text) {
                prop_assert_eq!(Size::parse(&size.to_string()), Ok(size));
            }
        }
    }
}
