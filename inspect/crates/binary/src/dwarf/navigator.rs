//! One thread's way around the units: following references, and finding qualified names.

use std::borrow::Cow;
use std::rc::Rc;

use foldhash::HashMap;

use super::attributes::Field;
use super::entry::{Entry, is_record};
use super::fingerprint::Memo;
use super::templates::TemplateNames;
use super::unit::Unit;
use super::units::{EntryId, Units};
use super::{Fault, MAX_DEPTH};

/// Scopes can repeat one long name many times over.
pub(super) const MAX_QUALIFIED_LENGTH: usize = 1 << 20;

/// A decoded entry, with its unit.
pub(super) struct Node<'a> {
    pub(super) unit: Rc<Unit<'a>>,
    pub(super) entry: Entry,
}

impl<'a> Node<'a> {
    #[inline(always)]
    pub(super) fn blank(unit: Rc<Unit<'a>>) -> Self {
        Self { unit, entry: Entry::BLANK }
    }

    pub(super) fn id(&self) -> EntryId {
        self.unit.id(&self.entry)
    }

    pub(super) fn reference(&self, field: Field) -> Result<Option<EntryId>, Fault> {
        self.unit.reference(&self.entry, field)
    }

    /// The namespace, record or function that it is declared in.
    pub(super) fn scope(&self) -> Option<EntryId> {
        if !self.unit.language.has_scopes() {
            return None;
        }
        let outline = self.unit.outline();
        let scope = outline.scope(outline.item_at(self.entry.offset as u32)?)?;
        Some(EntryId { unit: self.unit.index, offset: scope.offset })
    }
}

/// Where a typedef leads.
pub(super) struct Resolved<'a> {
    /// The first entry that is no typedef and no `const` or `volatile`.
    pub(super) target: Node<'a>,
    /// The last typedef on the way, which is the name of a record that has none itself.
    pub(super) last_typedef: Option<EntryId>,
}

/// Nearly every reference stays within the unit being read, the home unit, so what is learnt of
/// that is dropped on moving on. Other units are referred to again and again, and stay open.
pub(super) struct Navigator<'a> {
    pub(super) units: &'a Units<'a>,
    home: Option<Rc<Unit<'a>>>,
    others: HashMap<u32, Result<Rc<Unit<'a>>, Fault>>,
    pub(super) memo: Memo,
    pub(super) template_names: TemplateNames,
}

impl<'a> Navigator<'a> {
    pub(super) fn new(units: &'a Units<'a>) -> Self {
        Self {
            units,
            home: None,
            others: HashMap::default(),
            memo: Memo::default(),
            template_names: TemplateNames::default(),
        }
    }

    /// Makes this the home unit.
    pub(super) fn enter(&mut self, index: u32) -> Result<Rc<Unit<'a>>, Fault> {
        if let Some(home) = self.home.as_ref().filter(|home| home.index == index) {
            return Ok(Rc::clone(home));
        }
        self.home = None;
        let unit = match self.others.get(&index) {
            Some(open) => open.clone()?,
            None => Rc::new(Unit::open(self.units, index)?),
        };
        self.memo.move_home(index);
        self.template_names = TemplateNames::default();
        Ok(Rc::clone(self.home.insert(unit)))
    }

    #[inline]
    pub(super) fn unit(&mut self, index: u32) -> Result<Rc<Unit<'a>>, Fault> {
        match &self.home {
            Some(home) if home.index == index => Ok(Rc::clone(home)),
            _ => self
                .others
                .entry(index)
                .or_insert_with(|| Unit::open(self.units, index).map(Rc::new))
                .clone(),
        }
    }

    /// The entry or, if it only stands in for one in a type unit, that one.
    #[inline(always)]
    pub(super) fn node(&mut self, id: EntryId) -> Result<Node<'a>, Fault> {
        let mut node = Node::blank(self.unit(id.unit)?);
        self.read_into(id, &mut node)?;
        Ok(node)
    }

    /// As [`node`](Self::node), in a place that the caller has. Moving an entry takes as long as decoding it.
    #[inline]
    pub(super) fn read_into(&mut self, id: EntryId, node: &mut Node<'a>) -> Result<(), Fault> {
        if node.unit.index != id.unit {
            node.unit = self.unit(id.unit)?;
        }
        node.unit.entries.read_into(id.offset as usize, &mut node.entry)?;
        if let Some(real) = node.reference(Field::Signature)? {
            node.unit = self.unit(real.unit)?;
            node.unit.entries.read_into(real.offset as usize, &mut node.entry)?;
        }
        Ok(())
    }

    /// The declaration that a definition completes, which has its name and its true scope.
    #[inline(always)]
    pub(super) fn declaration(&mut self, node: &Node<'a>) -> Result<Option<Box<Node<'a>>>, Fault> {
        if node.entry.has(Field::Counterpart) { self.counterpart(node) } else { Ok(None) }
    }

    /// It is boxed so that the many entries with none do not pay for moving one.
    fn counterpart(&mut self, node: &Node<'a>) -> Result<Option<Box<Node<'a>>>, Fault> {
        // An inlined function leads to its abstract instance, and that to its declaration.
        const MAX_HOPS: usize = 4;
        let mut found: Option<Node<'a>> = None;
        for _ in 0..MAX_HOPS {
            let Some(id) = found.as_ref().unwrap_or(node).reference(Field::Counterpart)? else {
                break;
            };
            let unit = self.unit(id.unit)?;
            found = Some(Node { entry: unit.entries.read(id.offset as usize)?, unit });
        }
        Ok(found.map(Box::new))
    }

    pub(super) fn has_name(&mut self, node: &Node<'a>) -> Result<bool, Fault> {
        let is_named = |node: &Node<'_>| node.entry.has(Field::Name);
        Ok(is_named(node) || self.declaration(node)?.is_some_and(|declared| is_named(&declared)))
    }

    /// `None` for an entry with no name of its own.
    pub(super) fn qualified_name(&mut self, node: &Node<'a>) -> Result<Option<String>, Fault> {
        let (Some(name), mut scope) = self.name_and_scope(node)? else { return Ok(None) };
        let (mut length, mut segments) = (name.len(), Vec::with_capacity(8));
        segments.push(name);
        let mut outer = Node::blank(Rc::clone(&node.unit));
        while let Some(id) = scope {
            self.read_into(id, &mut outer)?;
            let outer_name;
            (outer_name, scope) = self.name_and_scope(&outer)?;
            let unnamed =
                if is_record(outer.entry.tag) { "(anonymous)" } else { "(anonymous namespace)" };
            let segment = outer_name.unwrap_or(unnamed.into());
            length += segment.len() + 2;
            if length > MAX_QUALIFIED_LENGTH {
                return Err(Fault::name_too_long());
            } else if segments.len() == MAX_DEPTH {
                return Err(Fault::too_deep());
            }
            segments.push(segment);
        }
        segments.reverse();
        Ok(Some(segments.join("::")))
    }

    pub(super) fn name_and_scope(
        &mut self,
        node: &Node<'a>,
    ) -> Result<(Option<Cow<'a, str>>, Option<EntryId>), Fault> {
        let declaration = self.declaration(node)?;
        let declared = declaration.as_deref().unwrap_or(node);
        let named = if node.entry.has(Field::Name) { node } else { declared };
        let name = match self.name_with_arguments(named, node)? {
            Some(name) => Some(name.to_string().into()),
            None => named.unit.text(&named.entry, Field::Name)?,
        };
        Ok((name, declared.scope()))
    }

    /// `None` if it leads to `void`.
    pub(super) fn resolve(&mut self, mut id: EntryId) -> Result<Option<Resolved<'a>>, Fault> {
        let mut last_typedef = None;
        let mut target = Node::blank(self.unit(id.unit)?);
        for _ in 0..MAX_DEPTH {
            self.read_into(id, &mut target)?;
            match target.entry.tag {
                gimli::DW_TAG_typedef => last_typedef = Some(id),
                gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type => {}
                _ => return Ok(Some(Resolved { target, last_typedef })),
            }
            let Some(next) = target.reference(Field::Type)? else { return Ok(None) };
            id = next;
        }
        Err(Fault::too_deep())
    }
}
