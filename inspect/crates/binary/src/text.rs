//! Text as people save it, and numbers as they read them.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use toml_parser::lexer::TokenKind;

/// Guessing is slow, so it stops this far past the first byte that is not ASCII.
const GUESSED_BYTES: usize = 1 << 20;

/// The text of a file. A byte-order mark overrules the guess at its encoding.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_of(bytes).decode(bytes).0
}

/// The likeliest encoding of text that has no byte-order mark.
pub fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + GUESSED_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], end == bytes.len());
    detector.guess(None, Utf8Detection::Allow)
}

/// Plain text as it was before it was pasted, joined or saved elsewhere. Its lines end in `\n`.
pub fn tidied(text: &str) -> String {
    let mut text = text.replace("\r\r\n", "\n").replace("\r\n", "\n");
    // What is left either ends the lines, as on old Macs, or is part of a value.
    let ends_lines = text.matches('\r').count() > text.matches('\n').count();
    let stray_return = ('\r', if ends_lines { "\n" } else { " " });
    // Joining files leaves their marks in the middle, and web pages make spaces unbreakable.
    for (stray, meant) in [stray_return, ('\u{feff}', ""), ('\u{1a}', ""), ('\u{a0}', " ")] {
        if text.contains(stray) {
            text = text.replace(stray, meant);
        }
    }
    text
}

/// A TOML file, [`tidied`] outside its strings, and without the fences of a Markdown block.
pub fn toml_source(bytes: &[u8]) -> String {
    let text = decode(bytes).replace("\r\r\n", "\n");
    let piece = |token: toml_parser::lexer::Token| {
        let piece = &text[token.span().start()..token.span().end()];
        match token.kind() {
            kind if kind.encoding().is_some() => piece.to_owned(),
            TokenKind::Atom if piece.starts_with("```") => String::new(),
            _ => tidied(piece),
        }
    };
    // Two spaces take as many bytes as one that is unbreakable, so the tokens fit the text itself.
    toml_parser::Source::new(&text.replace('\u{a0}', "  ")).lex().map(piece).collect()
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
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let utf16 = |unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
            "\u{feff}caf\u{e9}\r\n1 024\r\n".encode_utf16().flat_map(unit).collect()
        };
        for saved in [
            b"caf\xc3\xa9\n1 024\n".to_vec(),
            b"\xef\xbb\xbfcaf\xc3\xa9\r\n1\xc2\xa0024\r\n\x1a".to_vec(),
            b"caf\xe9\r1\xa0024\r".to_vec(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            assert_eq!(tidied(&decode(&saved)), "caf\u{e9}\n1 024\n");
        }
        assert_eq!(tidied("a\rb\nc\n"), "a b\nc\n");
    }

    #[test]
    fn the_strings_of_a_toml_file_stay_as_they_are() {
        let pasted = "```toml\r\na\u{a0}=\u{a0}'b\u{a0}c' # it's\r\nd\u{a0}= \"\u{a0}\"\r\n```";
        assert_eq!(toml_source(pasted.as_bytes()), "\na = 'b\u{a0}c' # it's\nd = \"\u{a0}\"\n");
    }
}
