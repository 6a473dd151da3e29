//! Free text. Each of Proxmox's files keeps it in its own way, and loses something else of it.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use pve::latin1;
use tfplug::Value;

use super::{Line, Pattern};
use crate::table::Kind;

/// Perl takes "0" for false, so Proxmox drops it as it drops an empty text.
pub(in crate::table) fn is_dropped(text: &str) -> bool {
    matches!(text.trim(), "" | "0")
}

/// Hides from Proxmox all that is not printable ASCII.
pub fn escape(text: &str) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// Text that comes back as it was sent, or not at all.
pub struct Exact;

impl Kind for Exact {
    fn is_kept_as_bytes(&self) -> bool {
        false
    }
}

/// Any number of lines, kept without the spaces around them.
pub struct Remark;

impl Kind for Remark {
    fn encode(&self, value: &Value) -> Option<String> {
        value.as_str().filter(|text| !is_dropped(text)).map(|text| text.trim_matches(' ').to_owned())
    }

    fn is_kept_as_bytes(&self) -> bool {
        false
    }
}

/// A note on one line.
pub struct Note {
    is_kept_as_bytes: bool,
    keeps_zero: bool,
}

impl Note {
    /// In a file that is kept in UTF-8, or that escapes it.
    pub const UNICODE: Self = Self { is_kept_as_bytes: false, keeps_zero: false };
    pub const BYTES: Self = Self { is_kept_as_bytes: true, keeps_zero: false };

    pub const fn keeping_zero(self) -> Self {
        Self { keeps_zero: true, ..self }
    }
}

impl Kind for Note {
    fn check(&self, value: &Value) -> Result<(), String> {
        Line.check(value)
    }

    fn encode(&self, value: &Value) -> Option<String> {
        let text = Line.encode(value).filter(|text| self.keeps_zero || !is_dropped(text))?;
        Some(if self.is_kept_as_bytes { latin1::as_stored(&text) } else { text })
    }

    fn is_kept_as_bytes(&self) -> bool {
        self.is_kept_as_bytes
    }
}

/// Text that bpg's provider escapes, although Proxmox never unescapes it. Ferrox reads that form, and writes it only
/// where the plain one would not survive, since the web interface shows the escapes.
pub struct Escaped;

/// `None` unless escaping gives just this text. So `50%` and `%41` stand for themselves.
fn unescape(text: &str) -> Option<String> {
    let plain = percent_decode_str(text).decode_utf8().ok()?;
    (plain != text && escape(&plain) == text).then(|| plain.into_owned())
}

impl Kind for Escaped {
    fn encode(&self, value: &Value) -> Option<String> {
        let text = value.as_str().map(|text| text.trim_matches(' ')).filter(|text| !text.is_empty())?;
        let is_ambiguous = unescape(text).is_some() || latin1::mend(text) != text;
        let survives = latin1::fits(text) && !text.contains(char::is_control) && !is_ambiguous;
        Some(if survives { text.to_owned() } else { escape(text) })
    }

    fn decode(&self, text: &str) -> Option<Value> {
        Some(unescape(text).map_or_else(|| text.into(), Value::from))
    }
}

/// Text of a certain form, without the white space around it.
pub struct Trimmed(pub Pattern);

impl Kind for Trimmed {
    fn check(&self, value: &Value) -> Result<(), String> {
        self.encode(value).map_or(Ok(()), |text| self.0.check(&text.into()))
    }

    fn encode(&self, value: &Value) -> Option<String> {
        Line.encode(value)
    }

    fn limits(&self) -> Option<String> {
        self.0.limits()
    }
}
