//! The initialisers that depend on the order of a record's members, found and written again.

mod left_out;
mod rewrite;
mod search;

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use slabfit_layout::{Member, Record, Role};

use super::arrange::{Braces, Entry};
use crate::declaration::lists::List;
use crate::declaration::tokens::{Token, lex};
use crate::declaration::{Body, Declaration, Declarator, SourceError, SourceFile};
use crate::tree::{Tree, Unit};
pub(super) use rewrite::{gone_member, needs, rewrite};

/// The type's own braces or those of a member, whose members a patch changes or moves.
pub(super) struct Shape<'s, 'a> {
    pub(super) body: &'a Body,
    record: &'a Record,
    /// What the patch puts between them.
    entries: &'s [Entry<'a>],
}

/// A list that initialises a shape.
#[derive(Clone)]
pub(super) struct Initialiser {
    pub(super) file: Arc<SourceFile>,
    pub(super) list: List,
    /// False in code that the build leaves out, where it is known by the type's name alone.
    pub(super) is_compiled: bool,
    is_cpp: bool,
}

/// A name that a designator can start with, in the patched shape.
struct Name<'a> {
    text: &'a str,
    /// Where it is declared now, unless the plan made it.
    position: Option<usize>,
    /// For each pair of braces on the way to it, the index of the entry and whether it is an arm.
    path: Vec<(usize, bool)>,
}

impl Name<'_> {
    fn overlaps(&self, other: &Self) -> bool {
        let mut steps = self.path.iter().zip(&other.path);
        steps.find(|(own, other)| own != other).is_some_and(|(&(_, is_arm), _)| is_arm)
    }
}

fn names_in<'a>(entries: &[Entry<'a>], is_union: bool) -> Vec<Name<'a>> {
    let mut names = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let (member, first) = (entry.planned.member(), names.len());
        let is_anonymous = member.name().is_none() || entry.source.is_none();
        if let Some(inner) = entry.inner.as_ref().filter(|_| is_anonymous) {
            let is_union = inner_record(member).is_some_and(|inner| inner.kind().is_overlay());
            names.extend(names_in(&inner.entries, is_union));
        } else if let Some(text) = member.name() {
            let position = entry.source.map(|source| source.position());
            names.push(Name { text, position, path: Vec::new() });
        }
        names[first..].iter_mut().for_each(|name| name.path.insert(0, (index, is_union)));
    }
    names
}

impl<'s, 'a> Shape<'s, 'a> {
    /// All that change, outermost first.
    pub(super) fn all(braces: &'s Braces<'a>, record: &'a Record) -> Vec<Self> {
        let own = braces.body.map(|body| Self { body, record, entries: &braces.entries });
        let mut shapes: Vec<Self> = own.filter(Self::changes).into_iter().collect();
        for entry in &braces.entries {
            let inner = entry.source.map_or(Some(record), |source| inner_record(source.member));
            if let Some((braces, record)) = entry.inner.as_ref().zip(inner) {
                shapes.extend(Self::all(braces, record));
            }
        }
        shapes
    }

    fn changes(&self) -> bool {
        let mut now = self.entries.iter().map(|entry| self.index_of(entry));
        if self.record.kind().is_overlay() {
            // A union's list has one value, for its first member.
            return now.next() != Some(Some(0));
        }
        let positions: Vec<_> = self.names().iter().map(|name| name.position).collect();
        !now.eq(self.slots().into_iter().map(Some))
            || positions.contains(&None)
            || !positions.is_sorted()
    }

    /// The index that an entry had among the record's members, if it was one of them.
    fn index_of(&self, entry: &Entry<'_>) -> Option<usize> {
        entry.planned.source()?.last().copied().filter(|_| entry.is_from(self.body))
    }

    /// How many values come first in a list, for the base classes.
    fn bases(&self) -> usize {
        self.record.members().iter().filter(|member| member.role() == Role::Base).count()
    }

    /// The indexes of the members that the other values are for.
    fn slots(&self) -> Vec<usize> {
        let members = 0..self.record.members().len();
        members.filter(|&index| self.body.item_of_member[index].is_some()).collect()
    }

    fn declarator(&self, member: usize) -> Option<&'a Declarator> {
        let item = &self.body.items[self.body.item_of_member[member]?];
        item.declarators().iter().find(|declarator| declarator.member == member)
    }

    /// In their new order.
    fn names(&self) -> Vec<Name<'a>> {
        names_in(self.entries, self.record.kind().is_overlay())
    }

    /// Its initialisers in all of `units`. Those of the type itself are also looked for by one of
    /// `type_names`, in what the build leaves out.
    pub(super) fn initialisers(
        &self,
        declaration: &Declaration,
        tree: &Tree<'_>,
        units: &[Unit<'_>],
        type_names: &[&str],
    ) -> Result<Vec<Initialiser>, SourceError> {
        let in_unit = |unit| search::in_unit(self, declaration, tree, unit);
        let by_unit: Vec<_> = units.par_iter().with_max_len(1).map(in_unit).collect();
        let (mut found, mut compiled) = (BTreeMap::new(), Vec::new());
        for (unit, initialisers) in units.iter().zip(by_unit) {
            let Some(initialisers) = initialisers? else { continue };
            compiled.extend(unit.files());
            for each in initialisers {
                found.insert((each.file.path.clone(), each.list.braces.start), each);
            }
        }
        // Braces call a class's constructor, if it has one.
        let code = lex(declaration.text(&self.body.inside)).tokens;
        let is_constructor =
            |pair: &[Token<'_>]| type_names.contains(&pair[0].text) && pair[1].text == "(";
        let is_outermost = std::ptr::eq(self.body, &declaration.body);
        if is_outermost && code.windows(2).any(is_constructor) {
            return Ok(found.into_values().collect());
        }
        if is_outermost {
            for file in tree.mentioning(type_names) {
                let is_compiled = compiled.contains(&&*file.path);
                if !is_compiled && tree.has_nearer_namesake(&file.path) {
                    continue;
                }
                for each in left_out::in_file(self, &file, type_names, is_compiled) {
                    found.entry((file.path.clone(), each.list.braces.start)).or_insert(each);
                }
            }
        }
        let found: Vec<_> = found.into_values().collect();
        let rewritten = if is_outermost { type_names } else { &[] };
        left_out::check_holders(tree, units, type_names, rewritten, &found)?;
        Ok(found)
    }
}

/// The record between a member's own braces.
pub(super) fn inner_record(member: &Member) -> Option<&Record> {
    let record = member.ty().record()?;
    Some(record.struct_group().map_or(record, |group| group.record()))
}
