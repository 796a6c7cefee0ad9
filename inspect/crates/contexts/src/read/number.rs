//! Whole numbers as psql's `numericlocale` and spreadsheets write them.

const GROUP_MARKS: [char; 9] =
    [',', '.', ' ', '\'', '\u{2019}', '_', '\u{a0}', '\u{202f}', '\u{2009}'];

/// The value, or what is wrong with the text and how to avoid that.
pub(super) fn parse(text: &str) -> Result<u64, &'static str> {
    if let Ok(plain) = text.parse() {
        return Ok(plain);
    }
    // The counts are whole, so `8.192` can only be grouped digits.
    if let Some(value) = grouped(text).or_else(|| grouped(without_zero_fraction(text)?)) {
        return Ok(value);
    }
    if let Some(value) = unrounded_scientific(text) {
        return Ok(value);
    }
    Err(if ["bytes", "kB", "MB", "GB", "TB"].iter().any(|unit| text.ends_with(unit)) {
        "has a unit, so it may be rounded. Select the column without pg_size_pretty"
    } else if text.contains(['e', 'E']) && text.replace(',', ".").parse::<f64>().is_ok() {
        "is in scientific notation, so it may be rounded. Save the column with all its digits"
    } else {
        "is not a whole number from 0 to 2^64"
    })
}

/// A PID or a context's id, which may be in quotes.
pub(super) fn id(text: &str) -> Option<u32> {
    parse(text.trim_matches([' ', '"'])).ok()?.try_into().ok()
}

fn without_zero_fraction(text: &str) -> Option<&str> {
    text.trim_end_matches('0').strip_suffix(['.', ','])
}

/// `9.7680E+04` states every digit, and `9.77E+04` does not.
fn unrounded_scientific(text: &str) -> Option<u64> {
    let (mantissa, exponent) = text.split_once(['e', 'E'])?;
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let (digits, beyond) = fraction.split_at_checked(exponent.parse().ok()?)?;
    [whole, digits].concat().parse().ok().filter(|_| beyond.bytes().all(|digit| digit == b'0'))
}

fn grouped(text: &str) -> Option<u64> {
    let Some(mark) = text.chars().find(|c| !c.is_ascii_digit()) else {
        return text.parse().ok();
    };
    let groups: Vec<&str> = text.split(mark).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    // India groups in twos above the thousands.
    let is_sound = GROUP_MARKS.contains(&mark)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && middle.iter().all(|group| (2..=3).contains(&group.len()))
        && last.len() == 3;
    groups.concat().parse().ok().filter(|_| is_sound)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn every_grouping_gives_the_same_value() {
        let spellings =
            ["1,048,576", "1.048.576", "1\u{202f}048\u{202f}576", "10,48,576", "1.048.576,00"];
        for text in
            spellings.into_iter().chain(["1048576.0", "1048576.000", "1.048576E+06", "1'048'576"])
        {
            assert_eq!(parse(text), Ok(1_048_576), "{text}");
        }
    }

    #[test]
    fn rounded_and_broken_numbers_are_refused() {
        for text in ["1024 kB", "1.05E+06", "1.5", "0.125", "-8", "1,04", "18446744073709551616"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
