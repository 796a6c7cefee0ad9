//! An object's dynamic type, from a C++ vtable pointer or a Rust `dyn` pointer's vtable.

use foldhash::HashMap;
use slabfit_binary::program::{TypeId, Types};
use slabfit_layout::names::ARITHMETIC_WORDS;

use super::records;
use crate::memory::Image;
use crate::variables::Variable;

const MAX_NAME_LENGTH: usize = 4096;

#[derive(Default)]
pub(crate) struct Classes {
    /// By vtable pointer. `None` if the address is not that of a vtable.
    classes: HashMap<u64, Option<Class>>,
    /// By the address of a Rust vtable. `None` where the linker has merged those of several types.
    implementors: HashMap<u64, Option<TypeId>>,
    /// By the address of a function, the last template argument of its class.
    managed: HashMap<u64, Option<TypeId>>,
}

#[derive(Clone, Copy)]
struct Class {
    /// `None` if the debug info does not define it.
    ty: Option<TypeId>,
    /// From the base that has this vtable pointer to the whole object.
    offset_to_top: i64,
}

impl Classes {
    /// rustc describes each vtable as a variable, whose type names the implementor.
    pub(super) fn new(types: &mut Types<'_>, variables: &[Variable]) -> Self {
        let (program, mut classes) = (types.program, Self::default());
        let implementor = |variable: &Variable| {
            let table = program.type_of(variable.entry)?;
            program.reference(table.unit, &program.entry(table)?, gimli::DW_AT_containing_type)
        };
        for variable in variables.iter().filter(|variable| Self::is_vtable(variable)) {
            if let Some((address, entry)) = variable.address().zip(implementor(variable)) {
                let ty = types.at(Some(entry));
                let known = classes.implementors.entry(address).or_insert(Some(ty));
                *known = known.filter(|&other| records::is_same(types, other, ty));
            }
        }
        classes
    }

    pub(crate) fn is_vtable(variable: &Variable) -> bool {
        variable.name.ends_with("::{vtable}")
    }

    /// The type of the object that the function at this address copies and destroys.
    pub(crate) fn managed_by(
        &mut self,
        types: &mut Types<'_>,
        image: &Image,
        function: u64,
    ) -> Option<TypeId> {
        let (module, _) = image.module_at(function)?;
        *self.managed.entry(function).or_insert_with(|| {
            let (program, bias) = (types.program, image.modules()[module].bias);
            let class = types.at(program.class_of(program.function_at(module, function - bias)?));
            types.parameter(class, types[class].parameters.len().checked_sub(1)?)
        })
    }

    pub(crate) fn implementor(&self, vtable: u64) -> Option<TypeId> {
        *self.implementors.get(&vtable)?
    }

    /// The class of the object that has a vtable pointer at this address, and where it starts.
    pub(crate) fn dynamic_type(
        &mut self,
        types: &mut Types<'_>,
        image: &Image,
        address: u64,
    ) -> Option<(Option<TypeId>, u64)> {
        // Looking a symbol up can mean decompressing a library's debug file.
        types.program.has_cpp().then_some(())?;
        let pointer = image.word(address)?;
        let class = match self.classes.get(&pointer) {
            Some(known) => *known,
            None => {
                image.module_at(pointer)?;
                *self.classes.entry(pointer).or_insert(class_of(types, image, pointer))
            }
        }?;
        Some((class.ty, address.wrapping_add_signed(class.offset_to_top)))
    }
}

fn class_of(types: &mut Types<'_>, image: &Image, pointer: u64) -> Option<Class> {
    let name = demangled(&mangled_class(image, pointer)?)?;
    let offset_to_top = image.word(pointer.checked_sub(16)?)?.cast_signed();
    let name = without_casts(&name);
    let wanted = tokens(&name);
    let mut found = types.with_stem(&name, |other| tokens(&without_casts(other)) == wanted);
    found.retain(|&ty| types[ty].is_record());
    // Classes in two anonymous namespaces can share a name.
    let ty = found.first().copied().filter(|_| found.len() == 1);
    (offset_to_top <= 0).then_some(Class { ty, offset_to_top })
}

/// From the vtable's symbol or, in a stripped program, from its `type_info`.
fn mangled_class(image: &Image, pointer: u64) -> Option<Vec<u8>> {
    let vtable_at = |address: u64| {
        let (_, module) = image.module_at(address)?;
        Some(module.symbol_at(address)?.0.strip_prefix("_ZTV"))
    };
    // A class with no virtual function points just past its vtable.
    let before = pointer.checked_sub(8)?;
    if let Some(symbol) = vtable_at(before) {
        return Some(symbol?.split(['.', '@']).next()?.into());
    }
    let type_info = image.word(before)?;
    vtable_at(image.word(type_info)?)?.filter(|class| class.contains("_type_info"))?;
    let name = image.c_string(image.word(type_info + 8)?, MAX_NAME_LENGTH)?;
    Some(name.strip_prefix(b"*").unwrap_or(name).into())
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
