//! One pass over a unit that decodes nothing, and notes where its types and their scopes are.

use gimli::DwTag;
use slabfit_layout::Language;

use super::entry::{Entries, Entry, is_record};
use super::{Fault, MAX_DEPTH};

const NO_SCOPE: u32 = u32::MAX;
/// So many bytes of a unit have only a few items, which are searched in turn.
const STRETCH: usize = 256;

/// A record, enum or typedef, or in a language with scopes a namespace or function.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub(super) offset: u32,
    pub(super) tag: DwTag,
    /// False for a record that has no size, and so is only declared.
    pub(super) may_be_complete: bool,
    /// An index into the items, or [`NO_SCOPE`].
    scope: u32,
}

pub(super) struct Outline {
    /// In the order of their offsets.
    pub(super) items: Vec<Item>,
    /// For each stretch of the unit, how many items come before it.
    counts_before: Vec<u32>,
    /// Why the walk stopped early.
    pub(super) fault: Option<Fault>,
}

impl Outline {
    pub(super) fn walk(entries: &Entries<'_>, root: &Entry, language: Language) -> Self {
        let mut items = Vec::with_capacity(entries.data.len() / 64);
        let walk = if language.has_scopes() { walk_scoped } else { walk_flat };
        let fault =
            if root.has_children { walk(entries, root.end, &mut items).err() } else { None };
        let mut counts_before = Vec::with_capacity(entries.data.len() / STRETCH + 1);
        for (index, item) in (0..).zip(&items) {
            counts_before.resize(item.offset as usize / STRETCH + 1, index);
        }
        Self { items, counts_before, fault }
    }

    pub(super) fn scope(&self, item: &Item) -> Option<&Item> {
        self.items.get(item.scope as usize)
    }

    pub(super) fn item_at(&self, offset: u32) -> Option<&Item> {
        let rest = &self.items[*self.counts_before.get(offset as usize / STRETCH)? as usize..];
        rest.iter().find(|item| item.offset >= offset).filter(|item| item.offset == offset)
    }
}

#[inline]
pub(super) fn is_type(tag: DwTag) -> bool {
    is_record(tag) || matches!(tag, gimli::DW_TAG_typedef | gimli::DW_TAG_enumeration_type)
}

/// In C a named type is never declared inside another type or an inlined call, so the children of
/// all other entries can be jumped over where the compiler says how far.
#[inline]
pub(super) fn may_declare_c_types(tag: DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_lexical_block)
}

/// Other languages that are read without scopes also have modules.
#[inline]
fn may_declare_types(tag: DwTag) -> bool {
    may_declare_c_types(tag) || matches!(tag, gimli::DW_TAG_module | gimli::DW_TAG_namespace)
}

fn walk_flat(entries: &Entries<'_>, mut at: usize, items: &mut Vec<Item>) -> Result<(), Fault> {
    let mut depth = 1_usize;
    while at < entries.data.len() {
        let (shape, end) = entries.skip(at)?;
        let offset = std::mem::replace(&mut at, end) as u32;
        let Some(shape) = shape else {
            depth -= 1;
            if depth == 0 {
                break;
            }
            continue;
        };
        if (shape.has_name && is_type(shape.tag)) || shape.tag == gimli::DW_TAG_enumeration_type {
            items.push(Item {
                offset,
                tag: shape.tag,
                may_be_complete: shape.has_size,
                scope: NO_SCOPE,
            });
        }
        if shape.has_children {
            match entries.stated_sibling(shape, end) {
                Some(sibling) if !may_declare_types(shape.tag) => at = sibling,
                _ => depth += 1,
            }
        }
    }
    check_end(entries, at, depth)
}

fn walk_scoped(entries: &Entries<'_>, mut at: usize, items: &mut Vec<Item>) -> Result<(), Fault> {
    let mut scopes: Vec<u32> = vec![NO_SCOPE];
    while at < entries.data.len()
        && let Some(&scope) = scopes.last()
    {
        let (shape, end) = entries.skip(at)?;
        let offset = std::mem::replace(&mut at, end) as u32;
        let Some(shape) = shape else {
            scopes.pop();
            continue;
        };
        let is_item = is_type(shape.tag)
            || matches!(shape.tag, gimli::DW_TAG_namespace | gimli::DW_TAG_subprogram);
        // Inlined calls are much of optimised code, and declare no type of their own.
        let is_inlined = shape.tag == gimli::DW_TAG_inlined_subroutine && shape.has_children;
        if let Some(sibling) = is_inlined.then(|| entries.stated_sibling(shape, end)).flatten() {
            at = sibling;
        } else if shape.has_children {
            if scopes.len() > MAX_DEPTH {
                return Err(Fault::too_deep());
            }
            scopes.push(if is_item { items.len() as u32 } else { scope });
        }
        if is_item {
            items.push(Item { offset, tag: shape.tag, may_be_complete: shape.has_size, scope });
        }
    }
    check_end(entries, at, scopes.len())
}

/// Damage nearly always shows as a tree that closes too early or too late. Some assemblers leave
/// out the root's own terminator, and some linkers pad with zeros.
pub(super) fn check_end(entries: &Entries<'_>, at: usize, depth: usize) -> Result<(), Fault> {
    let is_padding = entries.data.get(at..).is_some_and(|rest| rest.iter().all(|&byte| byte == 0));
    if depth <= 1 && is_padding {
        Ok(())
    } else {
        Err(Fault::new("its entries do not nest properly"))
    }
}
