//! Debug files from the servers in `$DEBUGINFOD_URLS`, through the cache that gdb and elfutils use.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use ureq::tls::{RootCerts, TlsConfig};

use super::locate::Tried;
use crate::hooks;

/// elfutils' defaults.
const DEFAULT_TIMEOUT_SECONDS: u64 = 90;
const DEFAULT_MISS_SECONDS: u64 = 600;

/// Why a server gave no file.
enum Failure {
    NotThere,
    Other(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

/// The file of this `kind` with the build id `hex`, and what `open` made of it. A file enters the
/// cache only once `open` has accepted it. What is in the cache is used even without servers.
pub(super) fn fetch<T>(
    hex: &str,
    kind: &str,
    open: impl Fn(&Path) -> Result<T, String>,
    tried: &mut Tried,
) -> Option<(PathBuf, T)> {
    let cache = cache_folder();
    let cached = cache.as_ref().map(|cache| cache.join(hex).join(kind));
    if let Some(found) = cached.as_ref().and_then(|cached| open(cached).ok()) {
        return Some((cached?, found));
    }
    let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
    let servers = servers(&urls);
    if servers.is_empty() {
        if urls.split_whitespace().any(|word| !word.starts_with("ima:")) {
            let why = "ima:enforcing left no server, since signatures are not checked here";
            tried.push(("$DEBUGINFOD_URLS".into(), why.to_owned()));
        }
        return None;
    }
    let Some((cache, cached)) = cache.zip(cached) else {
        tried.push(("$DEBUGINFOD_URLS".into(), "no cache; set $DEBUGINFOD_CACHE_PATH".to_owned()));
        return None;
    };
    if is_recent_miss(&cache, &cached) {
        let why = "no server had it a moment ago; remove this file to ask again";
        tried.push((cached, why.to_owned()));
        return None;
    }
    let mut is_nowhere = true;
    for server in servers {
        let url = format!("{server}/buildid/{hex}/{kind}");
        let why = match download(&url, &cached, &open) {
            Ok(found) => return Some((cached, found)),
            Err(Failure::NotThere) => "not there".to_owned(),
            Err(Failure::Other(why)) => {
                is_nowhere = false;
                why
            }
        };
        tried.push((without_credentials(&url).into(), why));
    }
    if is_nowhere {
        // An empty file is how the clients tell each other of a miss.
        let _ = fs::create_dir_all(cache.join(hex)).and_then(|()| {
            let _ = fs::remove_file(&cached);
            File::create_new(&cached)
        });
    }
    None
}

/// Signatures are not checked here, so the servers for which they are enforced are left out.
fn servers(urls: &str) -> Vec<&str> {
    let (mut servers, mut is_enforcing) = (Vec::new(), false);
    for word in urls.split_whitespace() {
        match word.strip_prefix("ima:") {
            Some(mode) => is_enforcing = mode == "enforcing",
            None if is_enforcing => {}
            None => servers.push(word.trim_end_matches('/')),
        }
    }
    servers
}

fn cache_folder() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = folder("HOME");
    let older = home.as_ref().map(|home| home.join(".debuginfod_client_cache"));
    let caches = folder("XDG_CACHE_HOME").or(home.map(|home| home.join(".cache")));
    folder("DEBUGINFOD_CACHE_PATH")
        .or(older.filter(|folder| folder.is_dir()))
        .or(caches.map(|caches| caches.join("debuginfod_client")))
}

fn is_recent_miss(cache: &Path, cached: &Path) -> bool {
    let Some(marker) = fs::metadata(cached).ok().filter(|file| file.len() == 0) else {
        return false;
    };
    let stated = fs::read_to_string(cache.join("cache_miss_s")).ok();
    let seconds = stated.and_then(|text| text.trim().parse().ok()).unwrap_or(DEFAULT_MISS_SECONDS);
    let age = marker.modified().ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age.as_secs() < seconds)
}

/// A setting of elfutils' client, for which zero means no limit.
fn limit(variable: &str, default: u64) -> Option<u64> {
    let stated = env::var(variable).ok().and_then(|text| text.trim().parse::<i64>().ok());
    stated.map_or(Some(default), |number| number.try_into().ok()).filter(|&number| number > 0)
}

fn download<T>(
    url: &str,
    cached: &Path,
    open: impl Fn(&Path) -> Result<T, String>,
) -> Result<T, Failure> {
    let content = request(url)?;
    let folder = cached.parent().unwrap_or(cached);
    let unwritable =
        |error| Failure::Other(format!("cannot write to {}: {error}", folder.display()));
    fs::create_dir_all(folder).map_err(unwritable)?;
    let create = || tempfile::Builder::new().prefix("debuginfo.").tempfile_in(folder);
    let mut draft = hooks::temporary(create).map_err(unwritable)?;
    let max_size = limit("DEBUGINFOD_MAXSIZE", 0).unwrap_or(u64::MAX);
    if io::copy(&mut content.take(max_size.saturating_add(1)), &mut draft)? > max_size {
        return Err(Failure::Other("it is larger than $DEBUGINFOD_MAXSIZE".to_owned()));
    }
    open(draft.path()).map_err(Failure::Other)?;
    draft.persist(cached).map_err(|error| unwritable(error.error))?;
    // Again, so that messages call it by its lasting name.
    open(cached).map_err(Failure::Other)
}

fn request(url: &str) -> Result<Box<dyn Read>, Failure> {
    /// The client has no timeout for a transfer that stalls, so the whole of one gets this long.
    const DEFAULT_TRANSFER_SECONDS: u64 = 3600;
    if let Some(path) = url.strip_prefix("file://") {
        return match File::open(&*percent_decode_str(path).decode_utf8_lossy()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Failure::NotThere),
            file => Ok(Box::new(file?)),
        };
    }
    let patience = limit("DEBUGINFOD_TIMEOUT", DEFAULT_TIMEOUT_SECONDS).map(Duration::from_secs);
    let transfer = limit("DEBUGINFOD_MAXTIME", DEFAULT_TRANSFER_SECONDS).map(Duration::from_secs);
    let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
    let request = ureq::get(&url)
        .config()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .user_agent(concat!("slabfit/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(patience)
        .timeout_connect(patience)
        .timeout_recv_response(patience)
        .timeout_recv_body(transfer)
        .build();
    match request.call() {
        Ok(response) => Ok(Box::new(response.into_body().into_reader())),
        Err(ureq::Error::StatusCode(404)) => Err(Failure::NotThere),
        Err(ureq::Error::BadUri(_)) => Err(Failure::Other("it is not a valid address".to_owned())),
        Err(error) => Err(Failure::Other(error.to_string())),
    }
}

fn without_credentials(url: &str) -> String {
    let Some((before, host)) = url.rsplit_once('@') else { return url.to_owned() };
    match before.split_once("://") {
        Some(("file", _)) => url.to_owned(),
        Some((scheme, _)) => format!("{scheme}://{host}"),
        None => host.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_are_listed_and_shown_without_secrets() {
        assert_eq!(servers(" a/  ima:enforcing b ima:ignore c "), ["a", "c"]);
        assert_eq!(without_credentials("https://me:p@ss@host/x"), "https://host/x");
    }
}
