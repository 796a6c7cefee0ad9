//! Takes the secrets out of a connection string, because every user can see a program's arguments.
//!
//! Whatever is left goes to libpq, and from there into its errors and the server's. So a string
//! that seems to hold a password anywhere but in its proper place is refused, and never quoted.

use percent_encoding::percent_decode_str;

use super::secrets;
use slabfit_binary::{Error, ErrorKind};

const SECRET_KEYWORDS: [&str; 5] =
    ["password", "sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"];

/// How libpq's other keywords begin.
const KEYWORD_STARTS: [&str; 25] = [
    "application_name",
    "channel_binding",
    "client_encoding",
    "connect_timeout",
    "dbname",
    "fallback_",
    "gss",
    "host",
    "keepalives",
    "krb",
    "load_balance",
    "max_protocol",
    "min_protocol",
    "oauth_",
    "options",
    "passfile",
    "port",
    "replication",
    "require",
    "scram_",
    "service",
    "ssl",
    "target_session",
    "tcp_",
    "user",
];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Conninfo {
    /// The string without its secrets.
    pub(super) public: String,
    /// Keywords and their values, in order.
    pub(super) secrets: Vec<(String, String)>,
    pub(super) names_a_service: bool,
}

impl Conninfo {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        let mut conninfo = Self::default();
        let is_address =
            ["postgresql://", "postgres://"].iter().any(|start| text.starts_with(start));
        let public = if is_address {
            conninfo.take_from_address(text)
        } else if text.contains('=') {
            conninfo.take_from_settings(text)
        } else {
            Some(text.to_owned())
        };
        conninfo.public = public.filter(|public| !secrets::may_hold_password(public)).ok_or_else(|| {
            let message = "the connection string is not valid, and is not shown because it may hold a \
                password. Write host=db password='two words', with spaces between the settings, or \
                postgresql://user:password@db/name, with %40 for an @, %2F for a / and %25 for a % \
                in the password";
            Error::new(ErrorKind::Unsupported, message)
        })?;
        Ok(conninfo)
    }

    /// Says whether the setting may stay in the string. `None` if it looks like the rest of a secret.
    fn note(&mut self, keyword: &str, value: String, follows_secret: bool) -> Option<bool> {
        self.names_a_service |= keyword == "service";
        if SECRET_KEYWORDS.contains(&keyword) {
            self.secrets.push((keyword.to_owned(), value));
            return Some(false);
        }
        let is_known = KEYWORD_STARTS.iter().any(|start| keyword.starts_with(start));
        (is_known || !follows_secret).then_some(true)
    }

    /// `keyword = value` and `keyword = 'a value'`, where a backslash protects the next character.
    fn take_from_settings(&mut self, text: &str) -> Option<String> {
        let (mut kept, mut follows_secret) = (Vec::new(), false);
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let (keyword, after) = rest.split_once('=')?;
            let keyword =
                Some(keyword.trim_end()).filter(|word| !word.contains(char::is_whitespace))?;
            let (value, after) = setting_value(after.trim_start())?;
            let is_kept = self.note(keyword, value, follows_secret)?;
            kept.extend(is_kept.then(|| &rest[..rest.len() - after.len()]));
            (rest, follows_secret) = (after.trim_start(), !is_kept);
        }
        Some(kept.join(" "))
    }

    /// `postgresql://user:password@host:port/name?keyword=value&...`
    fn take_from_address(&mut self, text: &str) -> Option<String> {
        let (scheme, mut rest) = text.split_once("://")?;
        let mut public = format!("{scheme}://");
        if let Some((credentials, after)) = rest.split_once('@').filter(|(it, _)| !it.contains('/'))
        {
            if secrets::has_password_setting(credentials) {
                return None;
            }
            let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
            if !password.is_empty() {
                self.note("password", decoded(password)?, false);
            }
            public.extend([user, "@"]);
            rest = after;
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        // An @ or a / in a password makes its end pass for the host or the database.
        let hosts = place.split('/').next().unwrap_or_default().split(',');
        let mut ports = hosts.filter_map(|host| Some(host.rsplit(']').next()?.split_once(':')?.1));
        if (place.contains('@') && text.matches(':').count() > 1)
            || ports.any(|port| !port.bytes().all(|byte| byte.is_ascii_digit()))
        {
            return None;
        }
        public.push_str(place);
        let (mut separator, mut follows_secret) = ("?", false);
        for setting in query.split('&').filter(|setting| !setting.is_empty()) {
            let (keyword, value) = setting.split_once('=')?;
            let is_kept = self.note(&decoded(keyword)?, decoded(value)?, follows_secret)?;
            if is_kept {
                public.extend([separator, setting]);
                separator = "&";
            }
            follows_secret = !is_kept;
        }
        Some(public)
    }
}

/// The value at the start of `text`, and what follows it.
fn setting_value(text: &str) -> Option<(String, &str)> {
    let (is_quoted, mut value) = (text.starts_with('\''), String::new());
    let mut characters = text[usize::from(is_quoted)..].chars();
    loop {
        let rest = characters.as_str();
        match characters.next() {
            None if is_quoted => return None,
            None => return Some((value, rest)),
            Some('\'') if is_quoted => return Some((value, characters.as_str())),
            Some(space) if !is_quoted && space.is_ascii_whitespace() => return Some((value, rest)),
            Some('\\') => value.extend(characters.next()),
            Some(other) => value.push(other),
        }
    }
}

/// `None` for what libpq refuses too: a stray `%`, or a NUL.
fn decoded(text: &str) -> Option<String> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let plain = percent_decode_str(text).decode_utf8().ok()?;
    (text.split('%').skip(1).all(is_escape) && !plain.contains('\0')).then(|| plain.into_owned())
}

#[cfg(test)]
mod tests {
    use super::Conninfo;

    #[test]
    fn secrets_are_taken_out_and_the_rest_is_kept() {
        for (text, public, password) in [
            ("host=db password=s3 user = 'a b'", "host=db user = 'a b'", "s3"),
            (r"password = 'it\'s a=b' dbname=x", "dbname=x", "it's a=b"),
            (r"password=two\ words", "", "two words"),
            ("postgres://me:s%403:?@[::1]:5,db/shop", "postgres://me@[::1]:5,db/shop", "s@3:?"),
            ("postgresql://db:5/?pass%77ord=s3&user=a@b", "postgresql://db:5/?user=a@b", "s3"),
        ] {
            let conninfo = Conninfo::parse(text).unwrap();
            assert_eq!(conninfo.public, public);
            assert_eq!(conninfo.secrets, [("password".to_owned(), password.to_owned())]);
        }
        for text in ["", "shop", "service=shop require_auth=password", "postgres://me@db:5/shop"] {
            assert_eq!(Conninfo::parse(text).unwrap().public, text);
        }
    }

    #[test]
    fn a_password_out_of_place_is_refused() {
        for text in [
            "password=two horses",
            "password=two hor=ses",
            "password='horse",
            "host=db;password=horse",
            "user=me,Pwd=horse",
            "PASSWORD=horse",
            "dbname=postgres://me:horse@db/shop",
            "postgres:/me:horse@db/shop",
            "me:horse@db",
            "jdbc:postgresql://db/shop?password=horse",
            "postgres://me:a@horse@db/shop",
            "postgres://me:1/horse@db/shop",
            "postgres://me:horse/?a=b@db",
            "postgres://me:%zzhorse@db",
            "postgres://db?password=a@horse",
            "postgres://db/?password=a&horse=b",
        ] {
            assert!(!Conninfo::parse(text).expect_err(text).to_string().contains("horse"));
        }
    }
}
