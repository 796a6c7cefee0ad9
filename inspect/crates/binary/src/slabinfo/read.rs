//! Reads `/proc/slabinfo`, or a copy of it, and what `/sys/kernel/slab` adds.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::{Cache, Slabinfo, price};
use crate::error::{Error, ErrorKind};
use crate::text;

const LIVE_FILE: &str = "/proc/slabinfo";
const LIVE_FOLDER: &str = "/sys/kernel/slab";
/// An old kernel with a cache per type and cgroup lists a few megabytes.
const MAX_BYTES: u64 = 64 << 20;
const PAGE_SIZES: [u64; 3] = [4 << 10, 16 << 10, 64 << 10];

impl Slabinfo {
    /// Reads the file, or standard input for `-`. With `/proc/slabinfo` itself, it also takes each
    /// cache's alignment and aliases from `/sys/kernel/slab`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        let outcome = if path == Path::new("-") {
            io::stdin().take(MAX_BYTES).read_to_end(&mut bytes)
        } else {
            File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes))
        };
        let length = outcome.map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => Error::new(
                ErrorKind::Io,
                format!("only root may read {0}; save a copy with `sudo cat {0}`", path.display()),
            ),
            _ => Error::io(path, &error),
        })?;
        let parsed = match length as u64 {
            MAX_BYTES => Err("it has 64 MiB or more".to_owned()),
            _ => parse(&text::tidied(&text::decode(&bytes))),
        };
        let caches = parsed.map_err(|cause| {
            let what =
                format!("is not a slabinfo file: {cause}. Save one with `sudo cat {LIVE_FILE}`");
            Error::unsupported(path.display(), what)
        })?;
        let mut slabinfo =
            Self { cpus: price::likeliest_cpus(&caches), caches, knows_aliases: false };
        if path == Path::new(LIVE_FILE) {
            // A kernel may be built without that folder, and then the file must do.
            let _ = slabinfo.add_sysfs(Path::new(LIVE_FOLDER));
        }
        Ok(slabinfo)
    }

    /// Each name in the folder is a cache or, where caches are merged, a link to what they share.
    pub(super) fn add_sysfs(&mut self, folder: &Path) -> io::Result<()> {
        let mut sharers: HashMap<PathBuf, Vec<String>> = HashMap::default();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if let Ok(shared) = fs::read_link(entry.path()) {
                sharers.entry(shared).or_default().push(entry.file_name().to_string_lossy().into());
            }
        }
        for cache in &mut self.caches {
            let path = folder.join(&cache.name);
            let align = fs::read_to_string(path.join("align")).ok();
            cache.align = align.and_then(|text| text.trim().parse().ok());
            let names = fs::read_link(path).ok().and_then(|shared| sharers.get(&shared));
            cache.aliases =
                names.into_iter().flatten().filter(|name| **name != cache.name).cloned().collect();
            cache.aliases.sort_unstable();
        }
        self.knows_aliases = true;
        Ok(())
    }
}

/// Lines before the first cache, such as a shell's prompt, are passed over. After it, a line that
/// is no cache is an error, so that none is lost.
fn parse(text: &str) -> Result<Vec<Cache>, String> {
    let mut caches: Vec<Cache> = Vec::new();
    // Sorting a listing puts its heading among the rows, so only a repeated name shows a second.
    let mut before_heading = 0;
    for (line, number) in text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).zip(1..) {
        let line = line.trim();
        match row(line) {
            _ if line.starts_with('#') => {}
            _ if line.starts_with("slabinfo - version") => before_heading = caches.len(),
            Some(cache) if caches[..before_heading].iter().any(|it| it.name == cache.name) => {
                return Err("it holds more than one listing".to_owned());
            }
            Some(cache) => caches.push(cache),
            None if caches.is_empty() && !line.contains("tunables") => {}
            None => {
                let start: String = line.chars().take(60).collect();
                return Err(format!(
                    "row {number} (`{start}`) is not a cache's name and five numbers"
                ));
            }
        }
    }
    if text.matches("slabinfo - version").count() > 1 {
        return Err("it holds more than one listing".to_owned());
    }
    // The file counts in pages, and does not say how large they are.
    let holds_objects =
        |page: &u64| caches.iter().all(|it| it.slot_bytes * it.per_slab <= it.slab_bytes * page);
    let page = PAGE_SIZES.into_iter().find(holds_objects);
    let page = page.ok_or("a cache has more objects than fit in its slab")?;
    caches.iter_mut().for_each(|cache| cache.slab_bytes *= page);
    if caches.is_empty() { Err("it lists no caches".to_owned()) } else { Ok(caches) }
}

/// `NAME ACTIVE ALL SIZE PER_SLAB PAGES : tunables ...`. For now `slab_bytes` counts pages.
fn row(line: &str) -> Option<Cache> {
    let words: Vec<&str> = line.split_whitespace().take_while(|word| *word != ":").collect();
    let (name, numbers) = words.split_last_chunk::<5>().filter(|(name, _)| !name.is_empty())?;
    let [active_objects, objects] = [0, 1].map(|at| numbers[at].parse::<u64>().ok());
    let [slot_bytes, per_slab, pages] =
        [2, 3, 4].map(|at| numbers[at].parse::<u32>().ok().filter(|&n| n > 0).map(u64::from));
    Some(Cache {
        name: name.join(" "),
        active_objects: active_objects?,
        objects: objects?,
        slot_bytes: slot_bytes?,
        per_slab: per_slab?,
        slab_bytes: pages?,
        align: None,
        aliases: Vec::new(),
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn links_to_one_folder_are_merged_caches() {
        let folder = tempfile::tempdir().unwrap();
        for (shared, names) in
            [(":0000192", &["cred_jar", "aio_kiocb"][..]), (":a-0000104", &["buffer_head"])]
        {
            fs::create_dir(folder.path().join(shared)).unwrap();
            fs::write(folder.path().join(shared).join("align"), "64\n").unwrap();
            for name in names {
                std::os::unix::fs::symlink(shared, folder.path().join(name)).unwrap();
            }
        }
        let caches = parse("cred_jar 21 21 192 21 1\nbuffer_head 39 39 104 39 1").unwrap();
        let mut slabinfo = Slabinfo { caches, cpus: 2, knows_aliases: false };
        slabinfo.add_sysfs(folder.path()).unwrap();
        let [merged, alone] = &slabinfo.caches[..] else { panic!() };
        assert_eq!((&merged.aliases[..], merged.align), (&["aio_kiocb".to_owned()][..], Some(64)));
        assert!(merged.is_merged() && !alone.is_merged());
    }
}
