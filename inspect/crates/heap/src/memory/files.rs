//! Finds the executable and the libraries of a process, and checks that they are the same builds.

use std::path::{Path, PathBuf};

use slabfit_binary::object::{Bytes, binary_by_id, until_nul};

use super::elf::{Headers, part_or_less};
use super::{AT_ENTRY, AT_EXECFN, Capture, FileMapping, Module, PAGE_SIZE, core, ranges};
use crate::{Error, ErrorKind};

/// Where to look for a process's files, besides where it had them.
#[derive(Clone, Default)]
pub(crate) struct Search {
    /// It stands in for the executable that the process names.
    pub(crate) binary: Option<PathBuf>,
    /// The root of the container or the machine that the process ran in.
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) debug_dirs: Vec<PathBuf>,
}

/// An ELF file on disk.
pub(super) struct Found {
    pub(super) path: PathBuf,
    pub(super) bytes: Bytes,
}

pub(super) struct Finder<'a> {
    capture: &'a Capture,
    binary: Option<&'a Path>,
    /// What a path of the process's may be relative to.
    roots: Vec<PathBuf>,
    /// Those that were named, and the system's under each root.
    pub(super) debug_dirs: Vec<PathBuf>,
}

impl Found {
    pub(super) fn open(path: &Path) -> Option<Self> {
        // The name came from a core, and opening a pipe or a device could wait for ever.
        let bytes = path.is_file().then(|| Bytes::open(path))?.ok()?;
        Some(Self { path: path.to_owned(), bytes })
    }

    /// `first_page` is as the process had it. A core may leave it out, and then any ELF file will do.
    fn matches(&self, first_page: Option<&[u8]>) -> bool {
        let Some(ours) = Headers::parse(&self.bytes) else { return false };
        let Some(page) = first_page else { return true };
        let Some(theirs) = Headers::parse(page) else { return false };
        match theirs.build_id(page) {
            Some(id) => ours.build_id(&self.bytes) == Some(id),
            None => ours.file.e_entry == theirs.file.e_entry && ours.segments == theirs.segments,
        }
    }
}

impl<'a> Finder<'a> {
    pub(super) fn new(capture: &'a Capture, search: &'a Search) -> Result<Self, Error> {
        if let Some(root) = &search.sysroot {
            root.read_dir().map_err(|error| Error::io(root, &error))?;
        }
        let own_root = capture.proc_directory.as_ref().map(|directory| directory.join("root"));
        let others = || search.sysroot.iter().cloned().chain(own_root.clone());
        let ours = search.sysroot.is_none().then(PathBuf::new);
        let in_others = others().map(|root| root.join("usr/lib/debug"));
        Ok(Self {
            capture,
            binary: search.binary.as_deref(),
            roots: ours.into_iter().chain(others()).collect(),
            debug_dirs: search.debug_dirs.iter().cloned().chain(in_others).collect(),
        })
    }

    /// The executable first.
    pub(super) fn modules(&self) -> Result<Vec<Module>, Error> {
        let mut modules = vec![self.executable()?];
        let files = &self.capture.files;
        // A file that is mapped only once is read as data.
        let pairs = files.windows(2).filter(|it| it[0].offset == 0 && it[0].path == it[1].path);
        let mut loaded: Vec<_> = pairs.map(|it| (it[0].range.start, it[0].path.clone())).collect();
        if files.is_empty() {
            let named = |(bias, name)| Some((bias, self.path_at(name)?));
            loaded.extend(modules[0].link_map(&self.capture.memory).into_iter().filter_map(named));
            loaded.sort();
        }
        let mut covered_to = 0;
        for (start, path) in loaded {
            if start >= covered_to
                && !modules[0].range.contains(&start)
                && let Some(library) = self.library(start, &without_deleted_mark(&path))
            {
                covered_to = library.range.end;
                modules.push(library);
            }
        }
        Ok(modules)
    }

    /// The mappings of other files that a core has, with the paths that those files have here.
    pub(super) fn mapped_data(&self, modules: &[Module]) -> Vec<FileMapping> {
        let of_modules = ranges::joined(modules.iter().map(|it| it.range.clone()).collect());
        let is_data = |file: &&FileMapping| {
            self.capture.proc_directory.is_none()
                && ranges::around(&self.capture.filled, file.range.start).is_some()
                && ranges::around(&of_modules, file.range.start).is_none()
        };
        let here = |FileMapping { range, offset, path }: &FileMapping| FileMapping {
            range: range.clone(),
            offset: *offset,
            path: rooted(&self.roots[0], path),
        };
        self.capture.files.iter().filter(is_data).map(here).collect()
    }

    fn executable(&self) -> Result<Module, Error> {
        let (label, files) = (&self.capture.label, &self.capture.files);
        let wrong = |message: String| Error::new(ErrorKind::WrongBinary, message);
        let entry = self.capture.auxiliary(AT_ENTRY).unwrap_or(0);
        let mapping = files.iter().position(|file| file.range.contains(&entry)).map(|index| {
            let same = files[..index].iter().rev().take_while(|it| it.path == files[index].path);
            same.last().unwrap_or(&files[index])
        });
        let start = mapping.map(|mapping| mapping.range.start);
        let name = match mapping {
            Some(mapping) => Some(without_deleted_mark(&mapping.path)),
            None => self.capture.auxiliary(AT_EXECFN).and_then(|name| self.path_at(name)),
        };
        let Some(name) = name.as_deref().or(self.binary) else {
            return Err(wrong(format!(
                "{label} does not name its program; name the build that ran"
            )));
        };
        let mut tried = None;
        let mut load = |found: Found| {
            tried.get_or_insert_with(|| found.path.clone());
            let headers = Headers::parse(&found.bytes)?;
            let bias = entry.wrapping_sub(headers.file.e_entry);
            let first = headers.first_page()?.wrapping_add(bias);
            let is_same = start.is_none_or(|start| start == first)
                && first % PAGE_SIZE == 0
                && found.matches(self.first_page(first));
            is_same.then(|| Module::new(name, first, &headers, Some(found)))?
        };
        let module = match self.binary {
            Some(path) => {
                let bytes = Bytes::open(path).map_err(|error| Error::io(path, &error))?;
                load(Found { path: path.to_owned(), bytes })
            }
            None => {
                let link = self.capture.proc_directory.as_ref().map(|it| it.join("exe"));
                self.candidates(name, start, link).find_map(load)
            }
        };
        let name_shown = name.display();
        match (module, tried) {
            (Some(module), _) => Ok(module),
            (None, Some(tried)) => Err(wrong(format!(
                "{} is not the build of {name_shown} that {label} ran: its build id or its segments \
                 differ; name that very build",
                tried.display(),
            ))),
            // Its first page says where its variables are, which is enough to find the chunks.
            (None, None) => start
                .and_then(|start| {
                    Module::new(name, start, &Headers::parse(self.first_page(start)?)?, None)
                })
                .ok_or_else(|| {
                    wrong(format!(
                        "{label} ran {name_shown}, which is not there; name a copy of that build"
                    ))
                }),
        }
    }

    /// `None` if the file is not ELF.
    fn library(&self, start: u64, name: &Path) -> Option<Module> {
        let page = self.first_page(start);
        let in_memory = match page {
            Some(page) => Some(Headers::parse(page)?),
            None => None,
        };
        // A live process's file opens through its mapping, even if it has been replaced.
        let link = self.capture.proc_directory.as_ref().and_then(|directory| {
            let FileMapping { range, .. } =
                self.capture.files.iter().find(|it| it.range.start == start)?;
            Some(directory.join(format!("map_files/{start:x}-{:x}", range.end)))
        });
        let found = self.candidates(name, Some(start), link).find(|it| it.matches(page));
        let headers =
            found.as_ref().and_then(|found| Headers::parse(&found.bytes)).or(in_memory)?;
        Module::new(name, start, &headers, found)
    }

    /// The files that may be the one at `start`. The search by build id, which can download, is last.
    fn candidates(
        &self,
        name: &Path,
        start: Option<u64>,
        link: Option<PathBuf>,
    ) -> impl Iterator<Item = Found> {
        let by_id = std::iter::once_with(move || {
            let page = self.first_page(start?)?;
            binary_by_id(Headers::parse(page)?.build_id(page)?, name, &self.debug_dirs)
        });
        let places =
            self.roots.iter().map(|root| rooted(root, name)).chain(link).chain(by_id.flatten());
        places.filter_map(|path| Found::open(&path))
    }

    fn first_page(&self, start: u64) -> Option<&'a [u8]> {
        Some(part_or_less(self.capture.memory.bytes_from(start)?, 0, PAGE_SIZE))
    }

    /// The absolute path that is a C string at this address.
    fn path_at(&self, address: u64) -> Option<PathBuf> {
        let name = until_nul(self.first_page(address)?);
        name.starts_with(b"/").then(|| core::path_from(name))
    }
}

fn rooted(root: &Path, name: &Path) -> PathBuf {
    match name.strip_prefix("/") {
        Ok(relative) if !root.as_os_str().is_empty() => root.join(relative),
        _ => name.to_owned(),
    }
}

fn without_deleted_mark(path: &Path) -> PathBuf {
    let name = path.as_os_str().as_encoded_bytes();
    core::path_from(name.strip_suffix(b" (deleted)").unwrap_or(name))
}
