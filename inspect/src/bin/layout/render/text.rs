//! Wording shared by every report: numbers, plurals, and names made safe to print.

pub(crate) use slabfit_binary::text::{counted, grouped, is_unsafe, printable};
use std::borrow::Cow;

use slabfit_layout::Bits;
use textwrap::core::{Word, display_width};
use textwrap::{WordSeparator, WordSplitter};

/// As [`printable`], for text whose line breaks and tabs are meant.
pub(crate) fn printable_lines(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// Breaks text between words into lines of `width`. A longer word has a line to itself, and is cut
/// only if it passes `limit`, after punctuation where it has any.
pub(super) fn wrapped(text: &str, width: usize, limit: usize) -> Vec<Cow<'_, str>> {
    let options = |width| {
        textwrap::Options::new(width)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation)
    };
    let after_punctuation = WordSeparator::Custom(|word| {
        Box::new(word.split_inclusive([':', '<', '(', ',', '/', '.']).map(Word::from))
    });
    let mut lines = Vec::new();
    for line in textwrap::wrap(text, options(width.min(limit)).break_words(false)) {
        if display_width(&line) <= limit {
            lines.push(line);
        } else {
            let parts = textwrap::wrap(&line, options(limit).word_separator(after_punctuation));
            lines.extend(parts.into_iter().map(|part| Cow::Owned(part.into_owned())));
        }
    }
    lines
}

/// A change, such as `+24`, `-1,024` or `0`.
pub(crate) fn signed(change: i128) -> String {
    let sign = match change.signum() {
        1 => "+",
        -1 => "-",
        _ => "",
    };
    format!("{sign}{}", grouped(change.unsigned_abs()))
}

/// `a 520` or `an 80`, by how the number is spoken.
pub(crate) fn with_article(number: u64) -> String {
    let digits = grouped(number);
    let first_group = digits.split(',').next().unwrap_or_default();
    let starts_with_vowel = first_group.starts_with('8') || matches!(first_group, "11" | "18");
    format!("{} {digits}", if starts_with_vowel { "an" } else { "a" })
}

/// A byte count at a glance, such as `2.4 MiB`.
pub(crate) fn rounded_bytes(bytes: u64) -> String {
    const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    if bytes < 1024 {
        return counted(bytes, "byte");
    }
    let power = bytes.ilog(1024);
    format!("{:.1} {}", bytes as f64 / 1024_f64.powi(power as i32), UNITS[power as usize - 1])
}

/// `part` as a share of `whole`, such as `10.2%`.
pub(crate) fn percent(part: u64, whole: u64) -> String {
    if whole == 0 {
        return "-".to_owned();
    }
    format!("{:.1}%", part as f64 * 100.0 / whole as f64)
}

/// `a`, `a and b`, or `a, b and c`.
pub(crate) fn listed(items: &[impl AsRef<str>]) -> String {
    match items {
        [] => String::new(),
        [only] => only.as_ref().to_owned(),
        [rest @ .., last] => {
            let rest: Vec<&str> = rest.iter().map(AsRef::as_ref).collect();
            format!("{} and {}", rest.join(", "), last.as_ref())
        }
    }
}

/// To a tenth, or a hundredth if less would show nothing, and with no fraction where it is whole.
pub(crate) fn decimal(number: f64) -> String {
    if number > 0.0 && number < 0.05 {
        return format!("{number:.2}");
    }
    let tenths = (number * 10.0).round() as u128;
    if number.fract() == 0.0 {
        grouped(tenths / 10)
    } else {
        format!("{}.{}", grouped(tenths / 10), tenths % 10)
    }
}

/// `50 bytes`, `3 bits` or `2 bytes 5 bits`.
pub(crate) fn amount(bits: Bits) -> String {
    match (bits.bytes(), bits.spare_bits()) {
        (bytes, 0) => counted(bytes, "byte"),
        (0, spare) => counted(spare, "bit"),
        (bytes, spare) => format!("{} {}", counted(bytes, "byte"), counted(spare, "bit")),
    }
}

/// For a column of bytes: `16`, or `16:3` with bits left over.
pub(crate) fn bytes_and_bits(bits: Bits) -> String {
    match bits.spare_bits() {
        0 => grouped(bits.bytes()),
        spare => format!("{}:{spare}", grouped(bits.bytes())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\x1b[31m\n\u{9b}\u{202e}é"), "a\\u{1b}[31m\\n\\u{9b}\\u{202e}é");
        assert_eq!(printable_lines("a\tb\n\x07"), "a\tb\n\\u{7}");
    }

    #[test]
    fn numbers_read_naturally() {
        assert_eq!(grouped(2_474_160_u64), "2,474,160");
        assert_eq!(grouped(999_u64), "999");
        assert_eq!(signed(-1024), "-1,024");
        assert_eq!(counted(1, "hole"), "1 hole");
        assert_eq!([80, 112, 18_432].map(with_article), ["an 80", "a 112", "an 18,432"]);
        assert_eq!(rounded_bytes(2_474_160), "2.4 MiB");
        assert_eq!(rounded_bytes(u64::MAX), "16.0 EiB");
        assert_eq!(listed(&["a", "b", "c"]), "a, b and c");
    }
}
