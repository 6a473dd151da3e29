//! What is left of free text once Proxmox has written it to a file and read it back.

use percent_encoding::percent_decode;
use serde_json::Value;

use crate::{Result, fail};

/// Perl takes `0` for false, as it does the empty text, and Proxmox often writes only what is true.
pub fn unless_false(text: &str) -> &str {
    if text == "0" { "" } else { text }
}

/// Files are parsed as bytes, where only ASCII is white space.
pub fn trimmed(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r'])
}

/// Text that is percent-encoded in its file. Only plain spaces are left for the parser to trim.
pub fn escaped(text: &str) -> &str {
    unless_false(text).trim_matches(' ')
}

/// A name or a comment in `user.cfg`, whose parser also drops what is false.
pub fn in_user_file(text: &str) -> &str {
    unless_false(escaped(text))
}

/// A comment at the end of a line of a firewall file. What follows a line feed is no part of it.
pub fn firewall_comment(text: &str) -> &str {
    trimmed(unless_false(text).split('\n').next().unwrap_or_default())
}

/// A description that is kept as comment lines.
pub fn comment_lines(text: &str) -> String {
    unless_false(text).trim_end_matches('\n').split_terminator('\n').map(|line| format!("{line}\n")).collect()
}

/// Proxmox decodes the comment of an HA rule as if it came from the file, where it is percent-encoded UTF-8.
pub fn decoded_too_early(text: &str) -> Result<String> {
    let Ok(bytes) = text.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>() else {
        fail!("Wide character at /usr/share/perl5/PVE/ParseUtils.pm line 67.");
    };
    Ok(percent_decode(&bytes).decode_utf8_lossy().into_owned())
}

/// Takes all the text that one file holds unescaped. A file is always read as Latin-1, but one character that Latin-1
/// lacks makes Perl write the whole of it as UTF-8.
pub fn reread<'a>(file: impl IntoIterator<Item = &'a mut String>) {
    let texts = Vec::from_iter(file);
    if texts.iter().any(|text| text.chars().any(|letter| u8::try_from(letter).is_err())) {
        texts.into_iter().for_each(|text| *text = text.bytes().map(char::from).collect());
    }
}

/// Every text in a value, however deep.
pub fn texts_in(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(texts_in).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}

/// The name of a file as a listing has it: Perl takes each of its bytes for a character.
pub fn read_as_bytes(name: &str) -> String {
    name.bytes().map(char::from).collect()
}
