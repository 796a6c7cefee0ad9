//! Finds the separate files that hold a binary's debug info, and checks that they belong to it.

use std::path::{Path, PathBuf};

use super::bytes::Bytes;
use super::sections::{Binary, Object, Purpose};
use super::{Format, debuginfod, parse_binary};
use crate::error::Error;

const SYSTEM_DEBUG_DIR: &str = "/usr/lib/debug";
/// The kinds of file that debuginfod serves.
const DEBUG_INFO: &str = "debuginfo";
const EXECUTABLE: &str = "executable";

/// The places that were tried, and why each was no use.
pub(crate) type Tried = Vec<(PathBuf, String)>;

/// The search on behalf of one file.
pub(crate) struct Locator<'a> {
    path: &'a Path,
    /// With symbolic links resolved, because companions sit beside the real file.
    real_path: PathBuf,
    debug_dirs: &'a [PathBuf],
}

impl<'a> Locator<'a> {
    pub(crate) fn new(path: &'a Path, debug_dirs: &'a [PathBuf]) -> Self {
        Self {
            path,
            real_path: path.canonicalize().unwrap_or_else(|_| path.to_owned()),
            debug_dirs,
        }
    }

    /// The debug file of a stripped binary, by build id, by debug link or in a dSYM bundle.
    pub(super) fn debug_file(
        &self,
        binary: &Binary,
        format: Format,
    ) -> Result<(PathBuf, Binary), Tried> {
        let mut places = Vec::new();
        if format == Format::MachO {
            let bundle = |path: &Path| with_suffix(path, ".dSYM").join(super::DSYM_CONTENT);
            let name = self.real_path.file_name().unwrap_or_default();
            places.extend([self.path, &self.real_path].map(|path| bundle(path).join(name)));
            places.extend(self.debug_dirs.iter().map(|root| bundle(&root.join(name)).join(name)));
        } else if let Some(id) = &binary.id {
            places.extend(self.by_id(id));
        }
        if let Some((name, _)) = &binary.debug_link {
            for directory in [self.directory(), self.beside()] {
                places.extend([directory.join(name), directory.join(".debug").join(name)]);
            }
            places.extend(self.debug_dirs.iter().map(|root| root.join(name)));
            places.extend(self.roots().map(|root| self.mirrored_in(root).join(name)));
        }
        let id = binary.id.as_deref().filter(|_| format == Format::Elf);
        first_fitting(places, id.map(|id| (id, DEBUG_INFO)), |path, bytes, found| {
            match (&binary.id, &found.id, &binary.debug_link) {
                (Some(ours), Some(theirs), _) if ours != theirs => {
                    Err("its build id does not match")
                }
                _ if !found.objects.iter().any(Object::has_units) => Err("it has no debug info"),
                // A link by name is vouched for by its checksum, unless the build id also led here.
                (.., Some((name, checksum))) if path.ends_with(name) && !is_by_id(path) => {
                    (crc32fast::hash(bytes) == *checksum)
                        .then_some(())
                        .ok_or("its checksum does not match")
                }
                (Some(_), None, _) => Err("it has no build id"),
                _ => Ok(()),
            }
        })
    }

    /// The file that dwz moved shared types into.
    pub(super) fn supplement(&self, name: &Path, id: &[u8]) -> Result<Vec<Object>, Error> {
        let mut places = vec![self.directory().join(name), self.beside().join(name)];
        for root in self.debug_dirs {
            places.extend(name.strip_prefix(SYSTEM_DEBUG_DIR).map(|rest| root.join(rest)));
            places.extend(name.file_name().map(|name| root.join(name)));
        }
        places.extend(self.by_id(id));
        let fits = |_: &Path, _: &[u8], found: &Binary| {
            (found.id.as_deref() == Some(id)).then_some(()).ok_or("its build id does not match")
        };
        let (_, found) = first_fitting(places, Some((id, DEBUG_INFO)), fits).map_err(|tried| {
            Error::missing_companion(self.path.display(), name.display(), &tried)
        })?;
        let supplement = |object| Object { purpose: Purpose::Supplement, ..object };
        Ok(found.objects.into_iter().take(1).map(supplement).collect())
    }

    /// The `.dwp` that packs all of a binary's `.dwo` files.
    pub(crate) fn package(&self) -> Result<Object, Tried> {
        let name = with_suffix(Path::new(self.path.file_name().unwrap_or_default()), ".dwp");
        let mut places = vec![with_suffix(self.path, ".dwp"), with_suffix(&self.real_path, ".dwp")];
        places.extend(self.debug_dirs.iter().map(|root| root.join(&name)));
        split_object(places, |_| true)
    }

    /// The `.dwo` that a skeleton unit names. `is_match` checks its id.
    pub(crate) fn split_unit(
        &self,
        name: &Path,
        compiled_in: &Path,
        is_match: impl Fn(&Object) -> bool,
    ) -> Result<Object, Tried> {
        let mut places = Vec::new();
        for directory in
            [self.directory()].into_iter().chain(self.debug_dirs.iter().map(PathBuf::as_path))
        {
            places.push(directory.join(name));
            places.extend(name.file_name().map(|name| directory.join(name)));
        }
        places.push(self.directory().join(compiled_in).join(name));
        split_object(places, is_match)
    }

    fn directory(&self) -> &Path {
        self.real_path.parent().unwrap_or(Path::new(""))
    }

    fn beside(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn roots(&self) -> impl Iterator<Item = &Path> {
        self.debug_dirs.iter().map(PathBuf::as_path).chain([Path::new(SYSTEM_DEBUG_DIR)])
    }

    /// Its directory below a root of debug files. Another system's root mirrors that system's paths.
    fn mirrored_in(&self, root: &Path) -> PathBuf {
        let system = root.ancestors().nth(3).filter(|_| root.ends_with(&SYSTEM_DEBUG_DIR[1..]));
        let inside = system
            .filter(|it| it.parent().is_some())
            .and_then(|it| self.beside().strip_prefix(it).ok());
        root.join(inside.or(self.directory().strip_prefix("/").ok()).unwrap_or(self.directory()))
    }

    fn by_id(&self, id: &[u8]) -> Vec<PathBuf> {
        let hex = hex(id);
        let Some((first, rest)) = hex.split_at_checked(2) else { return Vec::new() };
        self.roots().map(|root| root.join(format!(".build-id/{first}/{rest}.debug"))).collect()
    }
}

fn hex(id: &[u8]) -> String {
    /// SHA-256 is the longest in use.
    const MAX_ID_SIZE: usize = 64;
    id.iter().take(MAX_ID_SIZE).map(|byte| format!("{byte:02x}")).collect()
}

/// The executable or library with this build id, which a process had at `path`.
pub fn binary_by_id(id: &[u8], path: &Path, debug_dirs: &[PathBuf]) -> Option<PathBuf> {
    let by_id = Locator::new(path, debug_dirs).by_id(id);
    let mut places: Vec<_> = by_id.iter().map(|place| place.with_extension("")).collect();
    places.extend(debug_dirs.iter().filter_map(|root| Some(root.join(path.file_name()?))));
    let fits = |_: &Path, _: &[u8], found: &Binary| {
        (found.id.as_deref() == Some(id)).then_some(()).ok_or("its build id does not match")
    };
    Some(first_fitting(places, Some((id, EXECUTABLE)), fits).ok()?.0)
}

fn is_by_id(path: &Path) -> bool {
    path.iter().any(|part| part == ".build-id")
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn split_object(places: Vec<PathBuf>, is_match: impl Fn(&Object) -> bool) -> Result<Object, Tried> {
    let is_split = |object: &Object| object.purpose == Purpose::Split;
    let (_, found) = first_fitting(places, None, |_, _, found| {
        let object = found.objects.iter().find(|object| is_split(object));
        let is_ours = is_match(object.ok_or("it has no split debug info")?);
        is_ours.then_some(()).ok_or("it is from another build: its id does not match")
    })?;
    found.objects.into_iter().find(is_split).ok_or_else(Tried::new)
}

/// If no place has it, the debuginfod servers are asked for `remote`: a build id, and a kind of file.
fn first_fitting(
    places: Vec<PathBuf>,
    remote: Option<(&[u8], &str)>,
    fits: impl Fn(&Path, &[u8], &Binary) -> Result<(), &'static str>,
) -> Result<(PathBuf, Binary), Tried> {
    let attempt = |path: &Path| -> Result<Binary, String> {
        // The name came from a file, and opening a pipe or a device could wait for ever.
        if !path.is_file() {
            return Err("not there".to_owned());
        }
        let bytes = Bytes::open(path).map_err(|error| error.to_string())?;
        let label = path.display().to_string();
        let (binary, _) = parse_binary(&label, &bytes).map_err(|error| error.to_string())?;
        fits(path, &bytes, &binary)?;
        Ok(binary)
    };
    let mut tried = Tried::new();
    for place in places {
        let path: PathBuf = std::path::absolute(&place).unwrap_or(place);
        if tried.iter().all(|(earlier, _)| *earlier != path) {
            match attempt(&path) {
                Ok(binary) => return Ok((path, binary)),
                Err(reason) => tried.push((path, reason)),
            }
        }
    }
    remote
        .and_then(|(id, kind)| debuginfod::fetch(&hex(id), kind, attempt, &mut tried))
        .ok_or(tried)
}
