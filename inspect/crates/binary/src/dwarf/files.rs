//! The source file of a declaration. Line tables are read only for the units that need one.

use std::cell::RefCell;

use foldhash::HashMap;
use gimli::{AttributeValue, DebugLine, DebugLineOffset, IncompleteLineProgram};
use slabfit_layout::Origin;

use super::attributes::Field;
use super::entry::Entry;
use super::unit::Unit;
use super::units::Slice;
use crate::object::{Object, Purpose, SectionKind, until_nul};

pub(super) struct FileTable<'a> {
    program: IncompleteLineProgram<Slice<'a>>,
    object: &'a Object,
    compiled_in: String,
    /// By file number. Most of a unit's types come from a few headers.
    paths: RefCell<HashMap<u64, Option<Origin>>>,
}

impl<'a> Unit<'a> {
    /// A missing or damaged line table costs only the origin, never the layout.
    pub(super) fn origin(&self, entry: &Entry) -> Option<Origin> {
        let index = entry.number(Field::File)?;
        let table = self.files.get_or_init(|| self.file_table()).as_ref()?;
        let mut paths = table.paths.borrow_mut();
        Some(paths.entry(index).or_insert_with(|| table.path(index)).clone()?.at_line(line(entry)))
    }

    fn file_table(&self) -> Option<FileTable<'a>> {
        let is_split = self.info.object.purpose == Purpose::Split;
        let skeleton =
            self.split_id().filter(|_| is_split).and_then(|id| self.units.skeletons.get(&id));
        if let Some(&skeleton) = skeleton {
            return Unit::open(self.units, skeleton).ok()?.file_table();
        }
        let offset = DebugLineOffset(self.root.number(Field::LINE_TABLE)?.try_into().ok()?);
        let tables = DebugLine::new(self.info.line_tables, self.info.object.abi.endian);
        Some(FileTable {
            program: tables.program(offset, self.info.encoding.address_size, None, None).ok()?,
            object: self.info.object,
            paths: RefCell::default(),
            compiled_in: self.root_text(Field::DIRECTORY).unwrap_or_default().into_owned(),
        })
    }
}

pub(super) fn line(entry: &Entry) -> Option<u32> {
    entry.number(Field::Line)?.try_into().ok().filter(|&line| line > 0)
}

impl FileTable<'_> {
    /// Relative to the directory of compilation if the file is in it, and whole otherwise.
    fn path(&self, index: u64) -> Option<Origin> {
        let header = self.program.header();
        let file = header.file(index)?;
        let name = self.text(file.path_name())?;
        let directory = file.directory(header).filter(|_| file.directory_index() > 0);
        let directory = directory.and_then(|directory| self.text(directory)).unwrap_or_default();
        let is_absolute = |path: &str| path.starts_with('/') || path.get(1..2) == Some(":");
        let stays_inside = |path: &str| !is_absolute(path) && !path.contains("..");
        let base = match header.directory(0).and_then(|directory| self.text(directory)) {
            Some(first) if self.compiled_in.is_empty() => first,
            _ => self.compiled_in.clone(),
        };
        let base = normalised(&[&base]);
        let inside = |file: &str| match base.as_str() {
            "" => Origin::new(file, None),
            base => Origin::new(file, None).in_directory(base),
        };
        if stays_inside(&directory) && stays_inside(&name) {
            return Some(inside(&normalised(&[&directory, &name])));
        }
        let parts = [base.as_str(), &directory, &name];
        let whole =
            normalised(&parts[parts.iter().rposition(|part| is_absolute(part)).unwrap_or(0)..]);
        let within = whole.strip_prefix(&base).and_then(|rest| rest.strip_prefix('/'));
        Some(match within.filter(|_| base.len() > 1) {
            Some(file) => inside(file),
            None => Origin::new(whole, None),
        })
    }

    fn text(&self, value: AttributeValue<Slice<'_>>) -> Option<String> {
        let bytes = match value {
            AttributeValue::String(text) => text.slice(),
            AttributeValue::DebugStrRef(at) => self.object.section(SectionKind::Str).get(at.0..)?,
            AttributeValue::DebugLineStrRef(at) => {
                self.object.section(SectionKind::LineStr).get(at.0..)?
            }
            _ => return None,
        };
        /// `PATH_MAX` on Linux.
        const MAX_PATH: usize = 4096;
        Some(String::from_utf8_lossy(until_nul(&bytes[..bytes.len().min(MAX_PATH)])).into_owned())
    }
}

/// Joins paths and resolves `.` and `..` in the text alone, since the files may be on no disk here.
fn normalised(paths: &[&str]) -> String {
    let mut kept: Vec<&str> = Vec::with_capacity(16);
    for part in paths.iter().flat_map(|path| path.split('/')) {
        match part {
            "" | "." => {}
            ".." if kept.last().is_some_and(|&last| last != "..") => drop(kept.pop()),
            _ => kept.push(part),
        }
    }
    let root = if paths.first().is_some_and(|first| first.starts_with('/')) { "/" } else { "" };
    format!("{root}{}", kept.join("/"))
}
