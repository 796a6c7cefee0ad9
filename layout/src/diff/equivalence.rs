//! Whether a type in one build is, to compiled code, a given type in the other.
//!
//! Typedefs are seen through, and `const` and `volatile` do not count. Records and enums count by
//! their names: what is inside them is compared elsewhere, unless a function takes them by value.

use foldhash::{HashMap, HashSet};

use super::conventions::Unspelled;
use super::declaration::{Declaration, Glossary, TypedefAlignment, address};
use super::leaves::leaves;
use super::spelling::{is_spelled_alike, stable_name};
use super::type_set::{NamedRecord, TypeSet};
use crate::model::{Form, Qualifier, Record, Role, Type};
use crate::names::{is_standard_class, scalar_identity};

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
    /// Likewise, whether two records are passed alike.
    passed_alike: HashMap<(usize, usize), bool>,
    /// The new tags of the records and enums that had only a typedef's name.
    gained_tags: HashSet<&'a str>,
    /// Whether a comparison met a record whose members matter, and which a build could describe.
    has_met_unseen: bool,
    depth: usize,
}

#[derive(Debug)]
struct Build<'a> {
    glossary: Glossary<'a>,
    records: HashMap<&'a str, Vec<NamedRecord<'a>>>,
    /// Whether it is in a format that describes no unnamed record behind a pointer, and that left
    /// out what callbacks pass by value unless it was asked for.
    lacks_conventions: bool,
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
        let old_declarations = old.all_declarations().unwrap_or_default();
        // A build whose typedefs are not known is taken to have those of the other.
        let [old, new] = [(old, new), (new, old)].map(|(own, other)| {
            let mut records: HashMap<&str, Vec<NamedRecord>> = HashMap::default();
            for each in own.records() {
                records.entry(each.name()).or_default().push(*each);
            }
            let declarations = own.all_declarations().or(other.all_declarations());
            let glossary = Glossary::new(declarations.unwrap_or_default());
            Build { glossary, records, lacks_conventions: own.lacks_conventions }
        });
        let untagged = old_declarations
            .iter()
            .filter(|each| each.aliased().is_some_and(|ty| Bare::new(ty, None).is_untagged()));
        let gained_tags = untagged.filter_map(|each| new.tag_behind(each.name())).collect();
        let (known, passed_alike) = Default::default();
        Self { old, new, known, passed_alike, gained_tags, has_met_unseen: false, depth: 0 }
    }

    /// The new version of a record that went by a typedef's name, and has gained a tag.
    pub(crate) fn tagged(&self, old: NamedRecord<'a>) -> Option<NamedRecord<'a>> {
        let tag = self.new.tag_behind(old.name()).filter(|_| old.record().name().is_none())?;
        self.new.records.get(tag)?.first().copied()
    }

    /// Whether, since the last call, a record could not be compared for want of its members.
    pub(crate) fn take_unseen(&mut self) -> bool {
        std::mem::take(&mut self.has_met_unseen)
    }

    /// A record that a callback's typedef passes by value and that has changed, with the new typedef.
    pub(crate) fn changed_argument(
        &mut self,
        old: &'a Declaration,
    ) -> Option<(&'a Declaration, &'a Type)> {
        let meaning = old.aliased()?;
        let mut namesakes = self.new.glossary.typedefs(old.name());
        let (new, ty) = namesakes.find(|(_, ty)| is_spelled_alike(meaning, ty))?;
        drop(namesakes);
        let named = |ty| Bare::new(ty, Some(old.name()));
        let (from, to) = self.compare_bare(named(meaning), named(ty))?;
        is_spelled_alike(from, to).then_some((new, to))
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

    /// The new version of a typedef that is spelled as before, and what lies beyond the spelling.
    pub(crate) fn unspelled(
        &self,
        old: &'a Declaration,
    ) -> Option<(&'a Declaration, Unspelled<'a>)> {
        // A record that the typedef names is compared under that name.
        let meaning = old.aliased().filter(|ty| ty.record().is_none() || old.is_variable())?;
        let namesakes = self.new.glossary.typedefs(old.name());
        let alike = namesakes.filter(|(_, ty)| is_spelled_alike(meaning, ty));
        let found = alike.map(|(new, ty)| (new, Unspelled::of(None, meaning, ty)));
        found.min_by_key(|(_, found)| found.changes.len())
    }

    /// The new version of a typedef that has another alignment, with the old one and the new.
    pub(crate) fn realignment(&self, old: &'a Declaration) -> Option<(&'a Declaration, u64, u64)> {
        old.aliased()?;
        let [olds, news] = [&self.old, &self.new].map(|Build { glossary, .. }| {
            let namesakes = glossary.typedefs(old.name());
            namesakes.map(|(each, _)| (each, glossary.alignment(each))).collect::<Vec<_>>()
        });
        let own = |alignment: Option<TypedefAlignment>| alignment.map(|it| it.own);
        let has = |side: &[(_, _)], wanted| side.iter().any(|(_, it)| own(*it) == own(wanted));
        let was = self.old.glossary.alignment(old);
        // Units may differ, so an alignment that has come counts as much as one that has gone.
        let &(new, is) = news.iter().find(|(_, is)| !has(&news, was) || !has(&olds, *is))?;
        let natural = was.or(is)?.natural;
        let [from, to] = [was, is].map(|it| own(it).unwrap_or(natural));
        (from != to).then_some((new, from, to))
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
                if self.is_named_alike(old, new) =>
            {
                let is_unnamed = old.tag().is_none() && new.tag().is_none();
                let lacks = [old, new].map(|it| matches!(it.ty.form(), Form::Declared { .. }));
                self.note_unseen(lacks.map(|is_lacking| is_lacking && is_unnamed));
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
                parts.find_map(|(old, new)| {
                    self.mismatch(old, new)
                        .or_else(|| (!self.is_passed_alike(old, new)).then_some((old, new)))
                })
            }
            _ => return here,
        };
        inside.and_then(|inside| if is_spelled_alike(old.ty, new.ty) { Some(inside) } else { here })
    }

    /// Takes whether the old build and the new lack the members of a record.
    fn note_unseen(&mut self, [old, new]: [bool; 2]) {
        self.has_met_unseen |=
            (old && !self.old.lacks_conventions) || (new && !self.new.lacks_conventions);
    }

    fn is_named_alike(&self, old: Bare<'a>, new: Bare<'a>) -> bool {
        let has_gained_tag = |tag| match old.tag() {
            Some(typedef) => self.new.tag_behind(typedef) == Some(tag),
            // As the pointer in `typedef struct { ... } S, *P` sees it.
            None => self.gained_tags.contains(tag),
        };
        old.tag().map(stable_name) == new.tag().map(stable_name)
            || (old.is_untagged() && new.tag().is_some_and(has_gained_tag))
    }

    /// The members of a record decide which registers it is passed in, so even one that is added
    /// in a hole is a difference.
    fn is_passed_alike(&mut self, old: &'a Type, new: &'a Type) -> bool {
        let (Some(olds), Some(news)) = (self.old.records_of(old), self.new.records_of(new)) else {
            return true;
        };
        if olds.is_empty() || news.is_empty() {
            if !self.old.resolved(Bare::new(old, None)).tag().is_some_and(is_standard_class) {
                self.note_unseen([olds.is_empty(), news.is_empty()]);
            }
            return true;
        }
        olds.iter().all(|old| news.iter().any(|new| self.has_same_members(old, new)))
    }

    pub(crate) fn has_same_members(&mut self, old: &'a Record, new: &'a Record) -> bool {
        let key = (address(old), address(new));
        if let Some(&known) = self.passed_alike.get(&key) {
            return known;
        }
        // A record can hold a callback that takes it.
        self.passed_alike.insert(key, true);
        let (olds, news) = (leaves(old), leaves(new));
        self.depth += 1;
        let is_same = self.depth <= MAX_DEPTH
            && (old.size(), olds.len()) == (new.size(), news.len())
            && olds.iter().all(|a| {
                // The order of a union's arms is no difference.
                let Some(b) = news.iter().find(|b| b.path() == a.path()) else { return false };
                let (from, to) = (a.member().ty(), b.member().ty());
                let inner = element(from).0.record().zip(element(to).0.record());
                // A class that one build only declares has no size there.
                let sizes = a.member().size().zip(b.member().size());
                a.offset() == b.offset()
                    && sizes.is_none_or(|(old, new)| old == new)
                    && (a.member().role() == Role::Vtable || self.mismatch(from, to).is_none())
                    && inner.is_none_or(|(old, new)| self.has_same_members(old, new))
            });
        self.depth -= 1;
        self.passed_alike.insert(key, is_same);
        is_same
    }
}

impl<'a> Build<'a> {
    /// What a typedef stands for, if the type has only its name.
    fn meanings(&self, bare: Bare<'a>) -> Option<Vec<Bare<'a>>> {
        let (Form::Named(name), None) = (bare.ty.form(), bare.ty.size()) else { return None };
        let meanings = self.glossary.typedefs(name).map(|(_, ty)| Bare::new(ty, Some(name)));
        Some(meanings.collect::<Vec<_>>()).filter(|meanings| !meanings.is_empty())
    }

    fn resolved(&self, mut bare: Bare<'a>) -> Bare<'a> {
        for _ in 0..MAX_DEPTH {
            let Some(meanings) = self.meanings(bare) else { break };
            bare = meanings[0];
        }
        bare
    }

    /// The tag of the record or the enum that a typedef stands for.
    fn tag_behind(&self, typedef: &str) -> Option<&'a str> {
        let (_, ty) = self.glossary.typedefs(typedef).next()?;
        tag(self.resolved(Bare::new(ty, None)).ty)
    }

    /// The definitions that a type may have. `None` unless it is a record.
    fn records_of(&self, ty: &'a Type) -> Option<Vec<&'a Record>> {
        let bare = self.resolved(Bare::new(ty, None));
        match bare.ty.form() {
            Form::Record(record) => Some(vec![record]),
            Form::Declared { .. } => {
                let named = bare.tag().and_then(|name| self.records.get(name));
                Some(named.into_iter().flatten().map(|each| each.record()).collect())
            }
            _ => None,
        }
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

    /// Whether it is a record or an enum with no name of its own.
    fn is_untagged(self) -> bool {
        matches!(self.ty.form(), Form::Record(_) | Form::Declared { .. } | Form::Enum { .. })
            && tag(self.ty).is_none()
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

/// The name of a record that the type holds by value, and that its build only declares.
pub(crate) fn undescribed(ty: &Type) -> Option<&str> {
    let (held, _) = element(ty);
    tag(held).filter(|_| matches!(held.underlying().form(), Form::Declared { .. }))
}

/// The type under every array dimension, and whether there was one.
pub(crate) fn element(mut ty: &Type) -> (&Type, bool) {
    let mut is_array = false;
    while let Form::Array { of, .. } = ty.underlying().form() {
        (ty, is_array) = (of, true);
    }
    (ty, is_array)
}
