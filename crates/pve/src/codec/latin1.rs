//! Text that Proxmox keeps as bytes.
//!
//! Perl takes each byte of a file, or of a file's name, for a Latin-1 character. Proxmox writes a file in Latin-1 while
//! it can, and all of it in UTF-8 once one character is above U+00FF. So one such write garbles every other text in
//! the file too, and the next garbles them again.

/// The text as it was written, however often it has been encoded since.
pub fn mend(text: &str) -> String {
    let decode = |text: &String| {
        let bytes = text.chars().map(|letter| u8::try_from(letter).ok()).collect::<Option<_>>()?;
        String::from_utf8(bytes).ok().filter(|decoded| decoded != text)
    };
    std::iter::successors(Some(text.to_owned()), decode).last().unwrap_or_default()
}

/// Whether Latin-1 has all of its characters.
pub fn fits(text: &str) -> bool {
    text.chars().all(|letter| u8::try_from(letter).is_ok())
}

/// What Proxmox would read back. Sent in place of the text, it leaves the same bytes and spares the rest of the file.
pub fn as_stored(text: &str) -> String {
    if fits(text) { text.to_owned() } else { text.bytes().map(char::from).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layer_of_encoding_is_undone() {
        let garble = |text: &str| text.bytes().map(char::from).collect::<String>();
        for text in ["", "plain", "café", "東京 😀"] {
            for stored in [text.to_owned(), as_stored(text), garble(text), garble(&garble(text))] {
                assert_eq!(mend(&stored), text);
            }
            assert!(fits(&as_stored(text)));
        }
    }
}
