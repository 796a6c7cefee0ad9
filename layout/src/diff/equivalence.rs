//! Whether a type in one build is, to compiled code, a given type in the other.
//!
//! Typedefs are seen through, and `const` and `volatile` do not count. Records and enums count by
//! their names: what is inside them is compared elsewhere.

use foldhash::HashMap;

use super::declaration::{Declaration, Glossary, address};
use super::spelling::{is_spelled_alike, stable_name};
use super::type_set::TypeSet;
use crate::model::{Form, Qualifier, Type};
use crate::names::scalar_identity;

/// Typedefs from a file can form any chain. One that is longer than this counts as a difference.
const MAX_DEPTH: usize = 1024;

/// The outermost parts of two types that show how they differ.
pub(crate) type Mismatch<'a> = (&'a Type, &'a Type);

#[derive(Debug)]
pub(crate) struct Equivalence<'a> {
    old: Build<'a>,
    new: Build<'a>,
    /// By address, because types share their parts.
    known: HashMap<(usize, usize), Option<Mismatch<'a>>>,
    depth: usize,
}

#[derive(Debug)]
struct Build<'a> {
    glossary: Glossary<'a>,
    /// The largest record of each name.
    sizes: HashMap<&'a str, u64>,
}

/// A type with its typedefs and qualifiers taken off.
#[derive(Clone, Copy)]
struct Bare<'a> {
    ty: &'a Type,
    /// The name of a record or an enum that has none itself.
    last_typedef: Option<&'a str>,
}

impl<'a> Equivalence<'a> {
    pub(crate) fn new(old: &TypeSet<'a>, new: &TypeSet<'a>) -> Self {
        // A build whose typedefs are not known is taken to have those of the other.
        let [old, new] = [(old, new), (new, old)].map(|(own, other)| {
            let mut sizes: HashMap<&str, u64> = HashMap::default();
            for each in own.records() {
                let size = sizes.entry(each.name()).or_default();
                *size = each.record().size().max(*size);
            }
            let declarations = own.all_declarations().or(other.all_declarations());
            Build { glossary: Glossary::new(declarations.unwrap_or_default()), sizes }
        });
        Self { old, new, known: HashMap::default(), depth: 0 }
    }

    /// The new version of a typedef, if it is spelled otherwise and means something else. A typedef
    /// that changes only through another is left to that one.
    pub(crate) fn redefinition(&mut self, old: &'a Declaration) -> Option<&'a Declaration> {
        let meaning = old.aliased()?;
        let namesakes: Vec<_> = self.new.glossary.typedefs(old.name()).collect();
        let is_kept = namesakes.iter().any(|(_, new)| is_spelled_alike(meaning, new))
            || namesakes.iter().any(|(_, new)| {
                let named = |ty| Bare::new(ty, Some(old.name()));
                self.compare_bare(named(meaning), named(new)).is_none()
            });
        namesakes.first().filter(|_| !is_kept).map(|(new, _)| *new)
    }

    /// `None` if they are the same type.
    pub(crate) fn mismatch(&mut self, old: &'a Type, new: &'a Type) -> Option<Mismatch<'a>> {
        let key = (address(old.form()), address(new.form()));
        if let Some(known) = self.known.get(&key) {
            return *known;
        }
        // A cycle leads back to this entry, and adds no difference of its own.
        self.known.insert(key, None);
        let inside = self.compare_bare(Bare::new(old, None), Bare::new(new, None));
        let found =
            inside.map(|inside| if is_spelled_alike(old, new) { inside } else { (old, new) });
        self.known.insert(key, found);
        found
    }

    fn compare_bare(&mut self, old: Bare<'a>, new: Bare<'a>) -> Option<Mismatch<'a>> {
        if self.depth > MAX_DEPTH {
            return Some((old.ty, new.ty));
        }
        self.depth += 1;
        let found = match (self.old.meanings(old), self.new.meanings(new)) {
            (None, None) => self.compare_forms(old, new),
            (olds, news) => {
                let or_itself = |meanings: Option<Vec<_>>, bare| meanings.unwrap_or(vec![bare]);
                self.compare_meanings(&or_itself(olds, old), &or_itself(news, new))
            }
        };
        self.depth -= 1;
        found
    }

    /// Where a name has several meanings it is not known which applies, so all must remain.
    fn compare_meanings(&mut self, olds: &[Bare<'a>], news: &[Bare<'a>]) -> Option<Mismatch<'a>> {
        olds.iter().find_map(|&old| {
            let mut first = None;
            for &new in news {
                let found = self.compare_once(old, new)?;
                first.get_or_insert(found);
            }
            first
        })
    }

    fn compare_once(&mut self, old: Bare<'a>, new: Bare<'a>) -> Option<Mismatch<'a>> {
        // Anonymous records all look alike, and differ only in the typedefs that led to them.
        if old.tag().is_some() || new.tag().is_some() {
            return self.compare_bare(old, new);
        }
        self.mismatch(old.ty, new.ty)
    }

    fn compare_forms(&mut self, old: Bare<'a>, new: Bare<'a>) -> Option<Mismatch<'a>> {
        let here = Some((old.ty, new.ty));
        let inside = match (old.ty.form(), new.ty.form()) {
            (Form::Named(a), Form::Named(b)) if scalar_identity(a) == scalar_identity(b) => None,
            (Form::Enum { .. }, Form::Enum { .. })
            | (Form::Record(_) | Form::Declared { .. }, Form::Record(_) | Form::Declared { .. })
                if old.tag().map(stable_name) == new.tag().map(stable_name) =>
            {
                None
            }
            (Form::Pointer { sigil: a, to: old }, Form::Pointer { sigil: b, to: new })
                if a == b =>
            {
                self.mismatch(old, new)
            }
            (Form::Qualified { of: old, .. }, Form::Qualified { of: new, .. }) => {
                self.mismatch(old, new)
            }
            // `[0]` is the older way to write `[]`.
            (Form::Array { count: a, of: old }, Form::Array { count: b, of: new })
                if a.unwrap_or(0) == b.unwrap_or(0) =>
            {
                self.mismatch(old, new)
            }
            (Form::Vector { count: a, of: old }, Form::Vector { count: b, of: new }) if a == b => {
                self.mismatch(old, new)
            }
            (
                Form::Function { returns: old, parameters: olds, variadic: a },
                Form::Function { returns: new, parameters: news, variadic: b },
            ) if (a, olds.len()) == (b, news.len()) => {
                let mut parts = olds.iter().zip(news).chain([(old, new)]);
                parts.find_map(|(old, new)| self.mismatch(old, new).or(self.resized(old, new)))
            }
            _ => return here,
        };
        inside.and_then(|inside| if is_spelled_alike(old.ty, new.ty) { Some(inside) } else { here })
    }

    /// A record that is passed by value is passed otherwise once its size changes.
    fn resized(&self, old: &'a Type, new: &'a Type) -> Option<Mismatch<'a>> {
        (self.old.record_size(old)? != self.new.record_size(new)?).then_some((old, new))
    }
}

impl<'a> Build<'a> {
    /// What a typedef stands for, if the type has only its name.
    fn meanings(&self, bare: Bare<'a>) -> Option<Vec<Bare<'a>>> {
        let (Form::Named(name), None) = (bare.ty.form(), bare.ty.size()) else { return None };
        let meanings = self.glossary.typedefs(name).map(|(_, ty)| Bare::new(ty, Some(name)));
        Some(meanings.collect::<Vec<_>>()).filter(|meanings| !meanings.is_empty())
    }

    fn record_size(&self, ty: &'a Type) -> Option<u64> {
        let mut bare = Bare::new(ty, None);
        for _ in 0..MAX_DEPTH {
            let Some(meanings) = self.meanings(bare) else { break };
            bare = meanings[0];
        }
        let name = bare.tag().filter(|_| matches!(bare.ty.form(), Form::Declared { .. }))?;
        self.sizes.get(name).copied()
    }
}

impl<'a> Bare<'a> {
    fn new(mut ty: &'a Type, mut last_typedef: Option<&'a str>) -> Self {
        loop {
            match ty.form() {
                Form::Typedef { name, of } => (ty, last_typedef) = (of, Some(name.as_str())),
                Form::Qualified { qualifier, of } if *qualifier != Qualifier::Atomic => ty = of,
                _ => return Self { ty, last_typedef },
            }
        }
    }

    /// The name of a record or an enum.
    fn tag(self) -> Option<&'a str> {
        match self.ty.form() {
            Form::Record(record) => record.name().or(self.last_typedef),
            Form::Enum { name, .. } | Form::Declared { name, .. } => {
                name.as_deref().or(self.last_typedef)
            }
            _ => None,
        }
    }
}

/// The name that a record or an enum has, or is given by a typedef.
pub(crate) fn tag(ty: &Type) -> Option<&str> {
    Bare::new(ty, None).tag()
}
