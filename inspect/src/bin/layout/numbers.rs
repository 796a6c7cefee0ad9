//! Numbers as people type them on a command line.

/// A whole number, which may be grouped as in `1,000,000` or `1_000_000`.
pub(crate) fn count(text: &str) -> Result<u64, String> {
    let groups: Vec<&str> = text.trim().split([',', '_']).collect();
    let is_grouped_in_threes = groups.len() == 1
        || ((1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3));
    let digits = groups.concat();
    if digits.is_empty()
        || !digits.bytes().all(|byte| byte.is_ascii_digit())
        || !is_grouped_in_threes
    {
        return Err("expected a whole number, such as 8731 or 1,000,000".to_owned());
    }
    digits.parse().map_err(|_| OVERFLOW.to_owned())
}

const OVERFLOW: &str = "it overflows 64 bits; use a smaller number";

/// A positive number of bytes, with an optional binary unit as in `8k`, `64KiB` or `8MB`.
pub(crate) fn bytes(text: &str) -> Result<u64, String> {
    let expected = || "expected a number of bytes, such as 272, 8k or 1MB".to_owned();
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_lowercase().as_str() {
        _ if digits.is_empty() => return Err(expected()),
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return Err(expected()),
    };
    match count(digits)?.checked_mul(1 << shift) {
        Some(0) => Err("it must be at least 1".to_owned()),
        bytes => bytes.ok_or_else(|| OVERFLOW.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_and_units_are_read_and_ambiguity_is_refused() {
        assert_eq!(count("8,731"), Ok(8731));
        assert_eq!(count("1_000_000"), Ok(1_000_000));
        assert_eq!(bytes("64KiB"), Ok(65536));
        for bad in ["", "1,5", "1.5", "-1", "1e6", "18446744073709551616"] {
            assert!(count(bad).is_err(), "{bad}");
        }
        for bad in ["0", "k", "8x", "1,024", "99999999999999G"] {
            assert!(bytes(bad).is_err(), "{bad}");
        }
    }
}
