//! Opens a program's units wherever its build has put them: in its own file, in the file that dwz
//! shares between binaries, or in `.dwo` and `.dwp` files.

use std::collections::VecDeque;
use std::convert::Infallible;

use foldhash::HashMap;
use gimli::{AttributeValue, DwLang, DwarfFileType, DwarfPackage, LittleEndian, SectionId};
use rayon::prelude::*;

use super::index::Index;
use super::{File, Program, Slice, Unit};
use crate::dwarf::FullNames;
use crate::object::{LinkedDwarf, Sections};

/// The files and their units, not yet indexed, and the modules of which a unit is damaged.
pub(super) fn units<'a>(
    modules: &'a [(usize, LinkedDwarf)],
) -> (Vec<File<'a>>, Vec<Unit<'a>>, Vec<usize>) {
    let (mut files, mut damaged) = (Vec::new(), Vec::new());
    for &(module, ref found) in modules {
        let mut dwarf = dwarf_of(&found.main);
        let mut supplement = None;
        if let Some(sections) = &found.supplement {
            dwarf.set_sup(dwarf_of(sections));
            supplement = Some(files.len());
            files.push(File { dwarf: dwarf_of(sections), module, supplement: None });
        }
        let parts: Vec<_> = found.split.iter().map(|it| split_files(it, &dwarf)).collect();
        files.push(File { dwarf, module, supplement });
        for part in parts {
            damaged.extend(part.is_err().then_some(module));
            files.extend(part.into_iter().flatten().map(|dwarf| File {
                dwarf,
                module,
                supplement: None,
            }));
        }
    }

    let mut headers = Vec::new();
    for (number, file) in files.iter().enumerate() {
        let all = file.dwarf.units().chain(file.dwarf.type_units());
        headers.extend(all.map(|header| (number, header)));
    }
    let open = |(file, header): (usize, gimli::Result<_>)| {
        (file, header.and_then(|header| files[file].dwarf.unit(header)))
    };
    let (mut units, mut skeletons) = (Vec::new(), HashMap::default());
    for (file, opened) in headers.into_par_iter().map(open).collect::<Vec<_>>() {
        let File { dwarf, module, .. } = &files[file];
        let Ok(mut unit) = opened else {
            damaged.push(*module);
            continue;
        };
        match unit.dwo_id.map(|id| (*module, id.0)) {
            Some(id) if dwarf.file_type == DwarfFileType::Main => {
                skeletons.insert(id, unit);
                continue;
            }
            Some(id) => {
                // A package can have units that the linker dropped.
                let Some(skeleton) = skeletons.remove(&id) else { continue };
                unit.copy_relocated_attributes(&skeleton);
                unit.line_program = skeleton.line_program;
            }
            None => {}
        }
        units.push(Unit { file, unit, imports: Vec::new(), index: Index::default() });
    }
    (files, units, damaged)
}

fn dwarf_of(sections: &Sections) -> gimli::Dwarf<Slice<'_>> {
    let Ok(dwarf) = gimli::Dwarf::load(|id| Ok::<_, Infallible>(slice(sections, id)));
    dwarf
}

fn slice(sections: &Sections, id: SectionId) -> Slice<'_> {
    Slice::new(sections.get(id), LittleEndian)
}

/// A `.dwo` as one file, or each unit's share of a `.dwp` as one.
fn split_files<'a>(
    sections: &'a Sections,
    parent: &gimli::Dwarf<Slice<'a>>,
) -> gimli::Result<Vec<gimli::Dwarf<Slice<'a>>>> {
    let mut files = Vec::new();
    if sections.get(SectionId::DebugCuIndex).is_empty() {
        files.push(dwarf_of(sections));
        files[0].make_dwo(parent);
    } else {
        let load = |id| Ok::<_, gimli::Error>(slice(sections, id));
        let package = DwarfPackage::load(load, Slice::new(&[], LittleEndian))?;
        for row in 1..=package.cu_index.unit_count() {
            files.push(package.cu_sections(row, parent)?);
        }
        for row in 1..=package.tu_index.unit_count() {
            files.push(package.tu_sections(row, parent)?);
        }
    }
    // The skeleton has the line table.
    files.iter_mut().for_each(|dwarf| dwarf.debug_line_str = parent.debug_line_str);
    Ok(files)
}

impl<'a> Program<'a> {
    /// Indexes each unit, and returns the modules of those that are damaged.
    pub(super) fn index_units(&mut self, modules: &'a [(usize, LinkedDwarf)]) -> Vec<usize> {
        let languages = self.follow_imports();
        let names: HashMap<_, _> = modules
            .iter()
            .map(|(module, found)| (*module, FullNames::new(&found.objects)))
            .collect();
        let files = &self.files;
        let index = |(each, language): (&mut Unit<'a>, Option<DwLang>)| {
            let File { dwarf, module, .. } = &files[each.file];
            let Ok(index) = Index::of(each.unit.unit_ref(dwarf), language?) else {
                return Some(*module);
            };
            each.index = index;
            // Where its entries lie in memory tells the other reader which unit this is.
            let entries = each.unit.header.range_from(each.unit.header.root_offset()..).ok()?;
            each.index.restore_names(|offsets| names[module].of(entries.slice(), offsets));
            None
        };
        self.units.par_iter_mut().zip(languages).filter_map(index).collect()
    }

    /// The language of each unit. A partial unit has that of the first unit to import it. A shared
    /// dwz file also has units for other binaries, which get none.
    fn follow_imports(&mut self) -> Vec<Option<DwLang>> {
        let read = |number: u32| {
            let mut entries = self.units[number as usize].unit.entries();
            let root = entries.next_dfs().ok().flatten();
            let language = match root.and_then(|root| root.attr_value(gimli::DW_AT_language)) {
                _ if root.is_some_and(|root| root.tag() == gimli::DW_TAG_partial_unit) => None,
                Some(AttributeValue::Language(language)) => Some(language),
                _ => Some(DwLang(0)),
            };
            let mut imports = Vec::new();
            while let Ok(Some(entry)) = entries.next_dfs()
                && entry.tag() == gimli::DW_TAG_imported_unit
            {
                imports
                    .extend(self.reference(number, entry, gimli::DW_AT_import).map(|it| it.unit));
            }
            (language, imports)
        };
        let (mut languages, imports): (Vec<_>, Vec<_>) =
            (0..self.units.len() as u32).map(read).unzip();
        let mut pending: VecDeque<_> =
            (0..imports.len()).filter(|&it| languages[it].is_some()).collect();
        while let Some(unit) = pending.pop_front() {
            for imported in imports[unit].iter().map(|&it| it as usize) {
                if languages[imported].is_none() {
                    languages[imported] = languages[unit];
                    pending.push_back(imported);
                }
            }
        }
        self.units.iter_mut().zip(imports).for_each(|(unit, imports)| unit.imports = imports);
        languages
    }
}
