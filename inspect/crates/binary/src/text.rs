//! Text as people save it, and numbers as they read them.
//!

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// The text of a file, whichever editor, shell or spreadsheet saved it. Its lines end in `\n`.
pub fn decode(bytes: Vec<u8>) -> String {
    let mut text = match utf16_encoding(&bytes) {
        Some(encoding) => encoding.decode(&bytes).0.into_owned(),
        None => String::from_utf8(bytes)
            .unwrap_or_else(|error| from_eight_bits(error.as_bytes()).into_owned()),
    };
    if text.contains('\r') {
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n");
        // What is left either ends the lines, as on old Macs, or is part of a value.
        let ends_lines = text.matches('\r').count() > text.matches('\n').count();
        text = text.replace('\r', if ends_lines { "\n" } else { " " });
    }
    // Joining files leaves their marks in the middle, and web pages make spaces unbreakable.
    for (stray, meant) in [('\u{feff}', ""), ('\u{1a}', ""), ('\u{a0}', " ")] {
        if text.contains(stray) {
            text = text.replace(stray, meant);
        }
    }
    text
}

/// By the byte-order mark, or by the zeros between the first two characters.
pub fn utf16_encoding(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [0xff, 0xfe, ..] | [1..=0xff, 0, 1..=0xff, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=0xff, 0, 1..=0xff, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// UTF-8 where it is valid and Windows-1252 elsewhere, since one log can hold both.
pub fn from_eight_bits(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    Cow::Owned(text)
}

/// Spells out the characters that could move the cursor, restyle a terminal or reverse the text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_plain = text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'));
    if is_plain || !text.chars().any(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut spelled = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_unsafe(character) {
            spelled.extend(character.escape_default());
        } else {
            spelled.push(character);
        }
    }
    Cow::Owned(spelled)
}

/// Whether [`printable`] spells this character out.
pub fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `2474160` as `2,474,160`.
pub fn grouped(number: impl Into<u128>) -> String {
    let digits = number.into().to_string();
    if digits.len() <= 3 {
        return digits;
    }
    let mut text = String::with_capacity(digits.len() + digits.len() / 3);
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 hole` or `11 holes`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(unit).collect()
        };
        for saved in [
            b"caf\xc3\xa9\n1 024\n".to_vec(),
            b"\xef\xbb\xbfcaf\xc3\xa9\r\n1\xc2\xa0024\r\n\x1a".to_vec(),
            b"caf\xe9\r1\xa0024\r".to_vec(),
            b"caf\xc3\xa9\n1\xa0024\n".to_vec(),
            utf16("\u{feff}caf\u{e9}\r\n1 024\r\n", u16::to_le_bytes),
            utf16("caf\u{e9}\n1 024\n", u16::to_be_bytes),
        ] {
            assert_eq!(decode(saved), "caf\u{e9}\n1 024\n");
        }
        assert_eq!(decode(b"a\rb\nc\n".to_vec()), "a b\nc\n");
    }
}
