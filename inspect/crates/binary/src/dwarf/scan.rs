//! The parallel pass over every unit, which finds the first place of each distinct definition.
//!
//! Each thread takes units in increasing order and keeps its own maps. Merging keeps the earliest
//! place, so the result does not depend on which thread took which unit.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use foldhash::{HashMap, HashSet};
use slabfit_layout::Language;

use super::Fault;
use super::attributes::Field;
use super::declarations;
use super::entry::is_record;
use super::exports::{self, Exports};
use super::fingerprint::Use;
use super::futures;
use super::navigator::{Navigator, Node, Resolved};
use super::outline::Item;
use super::quick::{self, Finding};
use super::unit::Unit;
use super::units::{EntryId, Units};
use crate::catalog::query::{Query, Tier};
use crate::reader::Progress;

/// A typedef that names a record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Alias {
    pub(super) typedef: EntryId,
    pub(super) target: AliasTarget,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AliasTarget {
    /// A key of [`Sightings::definitions`].
    Defined(u64),
    /// The record is only declared in the typedef's unit.
    Declared(EntryId),
}

#[derive(Default)]
pub(super) struct Sightings {
    /// By fingerprint: a record with a name, or the typedef that names one without. First comes
    /// the unit whose scan found it.
    pub(super) definitions: HashMap<u64, (u32, EntryId)>,
    pub(super) aliases: HashMap<u64, Alias>,
    /// Each distinct enum and typedef, if they are wanted.
    pub(super) declarations: HashMap<u64, EntryId>,
    /// Empty unless those are wanted.
    pub(super) exports: Exports,
    /// Every C++ class by the fingerprint of its name, for units that only declare it.
    pub(super) classes: HashMap<u64, EntryId>,
    /// The Rust types that a fat pointer refers to, which therefore have an unsized tail.
    pub(super) unsized_types: HashSet<String>,
    pub(super) faults: BTreeMap<u32, Fault>,
    /// Whether any unit describes types at all.
    pub(super) has_types: bool,
    pub(super) stopped_early: bool,
}

impl Sightings {
    fn merge(mut self, other: Self) -> Self {
        fn keep_earliest<V: Copy + Ord>(ours: &mut HashMap<u64, V>, theirs: HashMap<u64, V>) {
            for (key, value) in theirs {
                ours.entry(key).and_modify(|kept| *kept = value.min(*kept)).or_insert(value);
            }
        }
        keep_earliest(&mut self.definitions, other.definitions);
        keep_earliest(&mut self.aliases, other.aliases);
        keep_earliest(&mut self.declarations, other.declarations);
        keep_earliest(&mut self.classes, other.classes);
        self.exports.merge(other.exports);
        self.unsized_types.extend(other.unsized_types);
        self.faults.extend(other.faults);
        self.has_types |= other.has_types;
        self
    }

    /// Forgets what other threads found in later units before they saw the signal to stop.
    fn end_at(&mut self, last_unit: u32) {
        self.definitions.retain(|_, (unit, _)| *unit <= last_unit);
        self.aliases.retain(|_, alias| alias.typedef.unit <= last_unit);
        self.classes.retain(|_, id| id.unit <= last_unit);
        self.faults.retain(|&unit, _| unit <= last_unit);
        self.stopped_early = true;
    }
}

/// With no `queries`, looks for every type.
pub(super) fn scan(
    units: &Units<'_>,
    queries: Option<&[Query]>,
    stops_at_first: bool,
    wants_declarations: bool,
    progress: &Progress,
) -> Sightings {
    let total_bytes: u64 = units.list.iter().map(|unit| unit.data.len() as u64).sum();
    let (next_unit, scanned_bytes) = (AtomicUsize::new(0), AtomicU64::new(0));
    let first_answers: Vec<AtomicU32> =
        queries.unwrap_or_default().iter().map(|_| u32::MAX.into()).collect();
    let last_needed = || {
        let last = first_answers.iter().map(|unit| unit.load(Relaxed)).max();
        last.filter(|_| stops_at_first).unwrap_or(u32::MAX)
    };
    let per_thread = rayon::broadcast(|_| {
        let mut scanner = Scanner {
            navigator: Navigator::new(units),
            queries,
            wants_declarations,
            first_answers: &first_answers,
            found: Sightings::default(),
            seen_classes: HashSet::default(),
            table: quick::Table::default(),
        };
        loop {
            let index = next_unit.fetch_add(1, Relaxed);
            let Some(info) = units.list.get(index).filter(|_| index as u32 <= last_needed()) else {
                return scanner.found;
            };
            if info.is_scanned() {
                scanner.scan_unit(index as u32);
            }
            let size = info.data.len() as u64;
            progress(scanned_bytes.fetch_add(size, Relaxed) + size, total_bytes);
        }
    });
    let mut found = per_thread.into_iter().reduce(Sightings::merge).unwrap_or_default();
    if (last_needed() as usize) < units.list.len().saturating_sub(1) {
        found.end_at(last_needed());
    }
    found
}

struct Scanner<'a> {
    navigator: Navigator<'a>,
    queries: Option<&'a [Query]>,
    wants_declarations: bool,
    /// For each query, the first unit that answers it exactly.
    first_answers: &'a [AtomicU32],
    found: Sightings,
    /// The text of a name is far away in the file, so it is read once.
    seen_classes: HashSet<u64>,
    table: quick::Table,
}

impl<'a> Scanner<'a> {
    fn scan_unit(&mut self, index: u32) {
        let unit = match self.navigator.enter(index) {
            Ok(unit) => unit,
            Err(fault) => {
                self.found.faults.insert(index, fault);
                return;
            }
        };
        if self.queries.is_some() || !quick::suits(&unit) || self.scan_quickly(&unit).is_none() {
            let known = self.found.definitions.len();
            self.scan_outline(&unit);
            if self.found.definitions.len() > known {
                unit.keep_outline();
            }
        }
        if self.wants_declarations
            && let Err(fault) = exports::scan_unit(&mut self.navigator, &unit, &mut self.found)
        {
            self.found.faults.entry(index).or_insert(fault);
        }
    }

    fn scan_outline(&mut self, unit: &std::rc::Rc<Unit<'a>>) {
        let outline = unit.outline();
        let (mut first_fault, mut node) = (outline.fault.clone(), Node::blank(unit.clone()));
        for item in &outline.items {
            self.found.has_types |=
                !matches!(item.tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_namespace);
            let may_name_a_future =
                item.tag == gimli::DW_TAG_subprogram && unit.language == Language::Rust;
            if (is_record(item.tag) || item.tag == gimli::DW_TAG_typedef || may_name_a_future)
                && let Err(fault) = self.visit(item, &mut node)
            {
                first_fault.get_or_insert(fault);
            }
        }
        self.found.faults.extend(first_fault.map(|fault| (unit.index, fault)));
        if self.wants_declarations {
            declarations::scan_unit(&mut self.navigator, unit, &mut self.found);
        }
    }

    fn scan_quickly(&mut self, unit: &Unit<'a>) -> Option<()> {
        let mut findings = Vec::with_capacity(unit.entries.data.len() / 64);
        self.table.findings(unit, &mut findings)?;
        if self.wants_declarations {
            self.table.declarations(unit, &mut findings)?;
        }
        self.found.has_types = self.found.has_types || self.table.has_types();
        let id = |offset: u32| EntryId { unit: unit.index, offset };
        for finding in findings {
            let (key, offset, target) = match finding {
                Finding::Definition { offset, key } => {
                    self.found.definitions.entry(key).or_insert((unit.index, id(offset)));
                    continue;
                }
                Finding::Declaration { offset, key } => {
                    self.found.declarations.entry(key).or_insert(id(offset));
                    continue;
                }
                Finding::Alias { offset, key, definition } => {
                    (key, offset, AliasTarget::Defined(definition))
                }
                Finding::AliasOfDeclared { offset, key, record } => {
                    (key, offset, AliasTarget::Declared(id(record)))
                }
            };
            self.found.aliases.entry(key).or_insert(Alias { typedef: id(offset), target });
        }
        Some(())
    }

    /// `node` has the item's unit, and room for its entry.
    fn visit(&mut self, item: &Item, node: &mut Node<'a>) -> Result<(), Fault> {
        if is_record(item.tag) && !item.may_be_complete {
            return Ok(());
        }
        node.unit.entries.read_into(item.offset as usize, &mut node.entry)?;
        let (node, unit) = (&*node, &node.unit);
        let is_in_record = unit.outline().scope(item).is_some_and(|scope| is_record(scope.tag));
        if item.tag == gimli::DW_TAG_subprogram {
            return self.visit_function(node);
        }
        if item.tag == gimli::DW_TAG_typedef {
            return if self.is_wanted(node)? {
                self.visit_typedef(node, is_in_record)
            } else {
                Ok(())
            };
        }
        if !node.entry.defines_record() || !self.navigator.has_name(node)? {
            return Ok(());
        }
        match unit.language {
            Language::Cpp => {
                let key = self.navigator.fingerprint(node.id(), Use::ByName)?;
                if self.seen_classes.insert(key) {
                    let name = self.navigator.fingerprint(node.id(), Use::ByText)?;
                    self.found.classes.entry(name).or_insert(node.id());
                }
            }
            // A record within a record is a variant, which is shown as part of its enum.
            Language::Rust if is_in_record || self.note_rust_machinery(node)? => return Ok(()),
            _ => {}
        }
        if self.is_wanted(node)? {
            self.define(node.id(), node)?;
        }
        Ok(())
    }

    fn visit_function(&mut self, function: &Node<'a>) -> Result<(), Fault> {
        let Some(name) = function.unit.unterminated(&function.entry, Field::Name)? else {
            return Ok(());
        };
        if self.queries.is_none_or(|queries| queries.iter().any(|query| query.might_match(name)))
            && let Some(future) = futures::future_of(&mut self.navigator, function)?
        {
            let key = self.define(future.id(), function)?;
            let alias = Alias { typedef: function.id(), target: AliasTarget::Defined(key) };
            self.found.aliases.entry(key).or_insert(alias);
        }
        Ok(())
    }

    fn visit_typedef(&mut self, typedef: &Node<'a>, is_in_record: bool) -> Result<(), Fault> {
        let Some(aliased) = typedef.reference(Field::Type)? else { return Ok(()) };
        // Templates have countless member typedefs, such as `value_type`, that nobody asks for. Only
        // one that gives a record its name counts, and the shape of what it refers to rules out most.
        if is_in_record
            && aliased.unit == typedef.unit.index
            && let Some((Some(shape), _)) = typedef.unit.entries.shape_at(aliased.offset as usize)
            && (shape.has_name
                || matches!(shape.tag, gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type))
        {
            return Ok(());
        }
        let Some(Resolved { target, last_typedef }) = self.navigator.resolve(aliased)? else {
            return Ok(());
        };
        if !is_record(target.entry.tag) {
            return Ok(());
        }
        let is_named = self.navigator.has_name(&target)?;
        let definition = if is_named { target.id() } else { last_typedef.unwrap_or(typedef.id()) };
        if is_in_record && definition != typedef.id() {
            return Ok(());
        }
        let target = if target.entry.defines_record() {
            AliasTarget::Defined(self.define(definition, typedef)?)
        } else if is_named {
            AliasTarget::Declared(definition)
        } else {
            return Ok(());
        };
        let key = self.navigator.fingerprint(typedef.id(), Use::ByValue)?;
        self.found.aliases.entry(key).or_insert(Alias { typedef: typedef.id(), target });
        Ok(())
    }

    /// Notes a definition that was reached through the name of `finder`.
    fn define(&mut self, id: EntryId, finder: &Node<'a>) -> Result<u64, Fault> {
        let key = self.navigator.fingerprint(id, Use::ByValue)?;
        self.found.definitions.entry(key).or_insert((finder.unit.index, id));
        // Unsized tails show only in pointers, which may be in any later unit.
        if let Some(queries) = self.queries.filter(|_| !finder.unit.language.has_unsized_tails()) {
            let name = self.navigator.qualified_name(finder)?.unwrap_or_default();
            for (query, first) in queries.iter().zip(self.first_answers) {
                if query.tier(&name) == Some(Tier::Exact) {
                    first.fetch_min(finder.unit.index, Relaxed);
                }
            }
        }
        Ok(key)
    }

    #[inline]
    fn is_wanted(&mut self, node: &Node<'a>) -> Result<bool, Fault> {
        let Some(queries) = self.queries else { return Ok(true) };
        if let Some(name) = node.unit.unterminated(&node.entry, Field::Name)?
            && !queries.iter().any(|query| query.might_match(name))
        {
            return Ok(false);
        }
        let name = self.navigator.qualified_name(node)?;
        Ok(name.is_some_and(|name| queries.iter().any(|query| query.tier(&name).is_some())))
    }

    /// Learns from fat pointers, and says whether the record is a vtable and no type of the program.
    fn note_rust_machinery(&mut self, node: &Node<'a>) -> Result<bool, Fault> {
        let name = node.unit.bytes(&node.entry, Field::Name)?.unwrap_or_default();
        let pointers: [&[u8]; 4] = [b"&mut ", b"&", b"*const ", b"*mut "];
        let boxed = name
            .strip_prefix(b"alloc::boxed::Box<")
            .and_then(|rest| rest.strip_suffix(b", alloc::alloc::Global>"));
        if let Some(pointee) =
            pointers.iter().find_map(|prefix| name.strip_prefix(*prefix)).or(boxed)
            && !pointee.starts_with(b"[")
        {
            self.found.unsized_types.insert(String::from_utf8_lossy(pointee).into_owned());
        }
        Ok(name.ends_with(b"{vtable_type}"))
    }
}
