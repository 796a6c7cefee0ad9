//! An object's dynamic type, from a C++ vtable pointer or a Rust `dyn` pointer's vtable.

use foldhash::HashMap;
use slabfit_layout::names::ARITHMETIC_WORDS;

use super::claims::{Evidence, Tables};
use super::tracer::{Tracer, Via};
use slabfit_binary::program::TypeId;

const MAX_NAME_LENGTH: usize = 4096;

#[derive(Default)]
pub(super) struct Known {
    /// By vtable pointer. `None` if it is none.
    classes: HashMap<u64, Option<Class>>,
    /// By the address of a Rust vtable. `None` where the linker has merged those of several types.
    pub(super) implementors: HashMap<u64, Option<TypeId>>,
    stray_edge: Option<u32>,
}

#[derive(Clone, Copy)]
struct Class {
    /// `None` if the debug info does not define it.
    ty: Option<TypeId>,
    /// From the base that has this vtable pointer to the whole object.
    offset_to_top: i64,
}

/// What came of reading the vtable pointer at an address.
pub(super) enum ByVtable {
    Claimed,
    /// An object of this type starts at this address, but does not have a chunk to itself.
    NotAlone(TypeId, u64),
    /// The debug info does not define its class.
    UnknownClass,
    NoVtable,
}

impl Tracer<'_> {
    pub(super) fn claim_by_vtable(&mut self, address: u64, via: Via) -> ByVtable {
        let Some((ty, top)) = self.dynamic_type(address) else { return ByVtable::NoVtable };
        let Some(ty) = ty else { return ByVtable::UnknownClass };
        let Some(chunk) = self.map.starting_at(top) else { return ByVtable::NotAlone(ty, top) };
        if self.claim_made_shared(ty, chunk, via).is_some() {
            return ByVtable::Claimed;
        }
        let facts = self.facts(ty);
        let capacity = self.chunk(chunk).capacity();
        // With room for two it may be an array's first element, if the next has the same vtable.
        let is_alone = facts.size <= capacity
            && (capacity < 2 * facts.size
                || self.image.word(top + facts.size) != self.image.word(top));
        if !is_alone {
            return ByVtable::NotAlone(ty, top);
        }
        let evidence =
            if self.fills(chunk, facts.size) { Evidence::Vtable } else { Evidence::Pointer };
        let proposal = self.one_object(&facts, (chunk, 0), evidence);
        self.claim(chunk, via, proposal);
        ByVtable::Claimed
    }

    /// The class of the object that has a vtable pointer at this address, and where it starts.
    pub(super) fn dynamic_type(&mut self, address: u64) -> Option<(Option<TypeId>, u64)> {
        // Looking a symbol up can mean decompressing a library's debug file.
        self.types.program.has_cpp().then_some(())?;
        let pointer = self.image.word(address)?;
        let class = match self.vtables.classes.get(&pointer) {
            Some(known) => *known,
            None => {
                self.image.modules().iter().find(|module| module.range.contains(&pointer))?;
                let class = self.class_of(pointer);
                self.vtables.classes.insert(pointer, class);
                class
            }
        }?;
        Some((class.ty, address.wrapping_add_signed(class.offset_to_top)))
    }

    fn class_of(&mut self, pointer: u64) -> Option<Class> {
        let name = demangled(&self.mangled_class(pointer)?)?;
        let offset_to_top = self.image.word(pointer.checked_sub(16)?)?.cast_signed();
        let name = without_casts(&name);
        let wanted = tokens(&name);
        let mut found =
            self.types.with_stem(&name, |other| tokens(&without_casts(other)) == wanted);
        found.retain(|&ty| self.types[ty].is_record());
        // Classes in two anonymous namespaces can share a name.
        let ty = found.first().copied().filter(|_| found.len() == 1);
        (offset_to_top <= 0).then_some(Class { ty, offset_to_top })
    }

    /// From the vtable's symbol or, in a stripped program, from its `type_info`.
    fn mangled_class(&self, pointer: u64) -> Option<Vec<u8>> {
        let vtable_at = |address: u64| {
            let module =
                self.image.modules().iter().find(|module| module.range.contains(&address))?;
            Some(module.symbol_at(address)?.0.strip_prefix("_ZTV"))
        };
        // A class with no virtual function points just past its vtable.
        let before = pointer.checked_sub(8)?;
        if let Some(symbol) = vtable_at(before) {
            return Some(symbol?.split(['.', '@']).next()?.into());
        }
        let type_info = self.image.word(before)?;
        vtable_at(self.image.word(type_info)?)?.filter(|class| class.contains("_type_info"))?;
        let name = self.image.c_string(self.image.word(type_info + 8)?, MAX_NAME_LENGTH)?;
        Some(name.strip_prefix(b"*").unwrap_or(name).into())
    }

    /// An object with a vtable needs no typed pointer to it.
    pub(super) fn claim_stray_vtables(&mut self) {
        let edge =
            self.vtables.stray_edge.unwrap_or_else(|| self.named_edge("(found by its vtable)"));
        self.vtables.stray_edge = Some(edge);
        for chunk in 0..self.heap.chunks.len() as u32 {
            if self.strength_of(chunk).is_some() || self.heap.may_be_free(self.chunk(chunk)) {
                continue;
            }
            let address = self.chunk(chunk).address();
            if let Some((Some(ty), top)) = self.dynamic_type(address)
                && top == address
                && self.fills(chunk, self.types[ty].size)
            {
                self.claim_by_vtable(address, (Tables::ROOT, edge));
            }
        }
    }
}

fn demangled(class: &[u8]) -> Option<String> {
    let mangled = [b"_ZTS", class].concat();
    let text = cpp_demangle::Symbol::new(mangled).ok()?.demangle().ok()?;
    Some(text.strip_prefix("typeinfo name for ")?.to_owned())
}

/// The demangler writes a template's number as `(unsigned long)3`, and so do compilers for an enum's.
fn without_casts(name: &str) -> String {
    let mut plain = String::with_capacity(name.len());
    for part in name.split_inclusive(')') {
        if part.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-') {
            plain.truncate(plain.rfind('(').unwrap_or(plain.len()));
        }
        plain += part;
    }
    plain
}

/// What compilers and the demangler agree on. They differ in spaces, in the order of `const` and
/// of `unsigned long`, in `int` after `long`, in the suffixes of numbers, and in whether a local
/// class's function has its parameters.
fn tokens(name: &str) -> (Vec<&str>, Vec<&str>) {
    let (mut ordered, mut unordered) = (Vec::new(), Vec::new());
    let mut previous = "";
    for part in name.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        let word = part.trim_end_matches(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let is_modifier = |word: &str| ["long", "short", "unsigned"].contains(&word);
        if word.starts_with(|letter: char| letter.is_ascii_digit()) {
            ordered.push(word.trim_end_matches(['u', 'l', 'U', 'L']));
        } else if ARITHMETIC_WORDS.contains(&word) || word == "const" {
            unordered.extend((word != "int" || !is_modifier(previous)).then_some(word));
        } else if !word.is_empty() {
            ordered.push(word);
        }
        ordered.extend(["*", "&"].into_iter().filter(|sigil| part.ends_with(sigil)));
        previous = if word.is_empty() { previous } else { word };
    }
    unordered.sort_unstable();
    (ordered, unordered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mangled_class_matches_either_compilers_name() {
        let name = without_casts(&demangled(b"N2ns4PoolIPKcmLm3EEE").unwrap());
        assert_eq!(tokens(&name), tokens("ns::Pool<const char *, unsigned long, 3UL>"));
        assert_eq!(tokens(&name), tokens("ns::Pool<char const*, long unsigned int, 3>"));
        assert_ne!(tokens(&name), tokens("ns::Pool<char const*, long unsigned int, 4>"));
        assert_ne!(tokens(&name), tokens("ns::Pool<char const, long unsigned int, 3>"));
    }
}
