//! Keeps passwords out of messages.
//!
//! libpq quotes whichever piece of a connection string it cannot parse, and the usual cause is a
//! password with a space or an `@` in it. So the password is taken generously, as its writer meant
//! it, and its pieces are masked as well as the whole.

const MASK: &str = "***";

/// `message` without the passwords in `conninfo`.
pub(crate) fn masked(message: &str, conninfo: &str) -> String {
    let mut pieces = Vec::new();
    for password in passwords(conninfo) {
        pieces.push(password);
        pieces.extend(password.split(|c: char| c.is_whitespace() || "@/:?&,='\\[]".contains(c)));
    }
    pieces.retain(|piece| !piece.is_empty());
    pieces.sort_by_key(|piece| std::cmp::Reverse(piece.len()));
    pieces.iter().fold(message.to_owned(), |message, piece| mask_word(&message, piece))
}

/// `message` without `secret`, or any part of it that is long enough to tell. A server cuts the names
/// that it echoes at 63 bytes.
pub(super) fn without_parts(message: &str, secret: &str) -> String {
    const TELLING_LENGTH: usize = 5;
    let (text, secret_characters): (Vec<char>, Vec<char>) =
        (message.chars().collect(), secret.chars().collect());
    let parts: foldhash::HashSet<&[char]> = secret_characters.windows(TELLING_LENGTH).collect();
    let (mut kept, mut hidden_until) = (String::new(), None);
    for (at, &character) in text.iter().enumerate() {
        if text.get(at..at + TELLING_LENGTH).is_some_and(|window| parts.contains(window)) {
            if hidden_until.is_none_or(|end| end < at) {
                kept.push_str(MASK);
            }
            hidden_until = Some(at + TELLING_LENGTH);
        } else if hidden_until.is_none_or(|end| end <= at) {
            kept.push(character);
        }
    }
    if secret.is_empty() { kept } else { mask_word(&kept, secret) }
}

/// Whether `text` has something like `password=` or `user:password@`, wherever it stands.
pub(super) fn may_hold_password(text: &str) -> bool {
    let has_credentials = |word: &str| {
        let address = word.split_once("://").map_or(word, |(_, address)| address);
        // After the path come an address's settings, and a user's name there may have an @.
        let address = if address.contains('/') {
            address.split('?').next().unwrap_or(address)
        } else {
            address
        };
        address.split_once('@').is_some_and(|(before, _)| before.contains(':'))
    };
    has_password_setting(text) || text.split_whitespace().any(has_credentials)
}

pub(super) fn has_password_setting(text: &str) -> bool {
    let lowercase = text.to_ascii_lowercase();
    let mut found =
        ["password", "passwd", "pwd"].into_iter().flat_map(|word| lowercase.match_indices(word));
    found.any(|(at, word)| lowercase[at + word.len()..].trim_start().starts_with('='))
}

fn passwords(conninfo: &str) -> Vec<&str> {
    let in_address = conninfo
        .split_once("://")
        .and_then(|(_, address)| address.rsplit_once('@'))
        .and_then(|(credentials, _)| credentials.split_once(':'))
        .map(|(_, password)| password);
    let lowercase = conninfo.to_ascii_lowercase();
    let in_settings = lowercase.match_indices("password").filter_map(|(at, keyword)| {
        let value = conninfo[at + keyword.len()..].trim_start().strip_prefix('=')?;
        Some(up_to_next_setting(value.trim_start()))
    });
    in_address.into_iter().chain(in_settings).collect()
}

fn up_to_next_setting(value: &str) -> &str {
    const COMMON_KEYWORDS: [&str; 8] =
        ["host", "port", "dbname", "user", "ssl", "service", "options", "connect_timeout"];
    let quoted = if value.starts_with('\'') { value.rfind('\'').unwrap_or(0) } else { 0 };
    let starts_setting = |rest: &str| {
        let key = rest.split_once('=').map_or("", |(key, _)| key.trim_end());
        !key.contains([' ', '&']) && COMMON_KEYWORDS.iter().any(|known| key.starts_with(known))
    };
    let mut gaps = value.match_indices([' ', '&']).map(|(at, _)| at);
    let end = gaps.find(|&at| at > quoted && starts_setting(&value[at + 1..]));
    &value[..end.unwrap_or(value.len())]
}

/// Leaves longer words alone, or a short password would make the message unreadable.
fn mask_word(message: &str, word: &str) -> String {
    let mut masked = String::new();
    let mut copied = 0;
    for (at, _) in message.match_indices(word) {
        let end = at + word.len();
        let is_inside_word = message[..at].ends_with(char::is_alphanumeric)
            || message[end..].starts_with(char::is_alphanumeric);
        if !is_inside_word {
            masked.push_str(&message[copied..at]);
            masked.push_str(MASK);
            copied = end;
        }
    }
    masked + &message[copied..]
}

#[cfg(test)]
mod tests {
    use super::{masked, without_parts};

    #[test]
    fn a_password_that_is_cut_short_is_masked() {
        let said = "role \"xcorrect-hor\" or \"abc\" does not exist";
        assert_eq!(without_parts(said, "correct-horse"), "role \"x***\" or \"abc\" does not exist");
        assert_eq!(without_parts(said, "abc"), "role \"xcorrect-hor\" or \"***\" does not exist");
    }

    #[test]
    fn passwords_and_their_pieces_are_masked() {
        for (conninfo, expected) in [
            ("postgres://me:s3cret@db/shop", "postgres://me:***@db/shop"),
            ("postgres://me:s3@cr/et@db/shop", "postgres://me:***@db/shop"),
            (
                "postgres://db/shop?password=s3cret&user=me",
                "postgres://db/shop?password=***&user=me",
            ),
            ("password = 'a user=b' host=db", "password = *** host=db"),
            ("sslpassword=two words host=db", "sslpassword=*** host=db"),
            ("host=db", "host=db"),
        ] {
            assert_eq!(masked(conninfo, conninfo), expected);
        }
        assert_eq!(masked("after \"words\"", "password=two words"), "after \"***\"");
        assert_eq!(masked("bad database", "password=a"), "bad database");
    }
}
