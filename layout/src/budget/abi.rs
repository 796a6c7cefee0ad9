//! The rule that nothing moves: code compiled against the baseline must work with the new build.

use foldhash::{HashMap, HashSet};

use wildmatch::WildMatch;

use super::breaks::{self, AbiBreak, enumerator_breaks, variants};
use super::verdict::{Breach, Caveat, Verdict, Violation};
use crate::diff::conventions::{self, Unspelled};
use crate::diff::declaration::{Mentions, address};
use crate::diff::enums::pair_enums;
use crate::diff::equivalence::{Equivalence, element, tag, undescribed};
use crate::diff::leaves::leaves;
use crate::diff::spelling::is_spelled_alike;
use crate::diff::{ConventionChange, Declaration, Leaf, NamedRecord, TypeChange, TypeSet, pairing};
use crate::model::{Form, Origin, Role, Type};
use crate::names::{is_standard_class, last_segment};

/// Holds the types of a baseline to their ABI. Additions pass if they move nothing.
///
/// A type brings along the records that it holds by value, and the enums and typedefs that it
/// mentions. Each break is reported once, however many types lead to it.
///
/// ```
/// use slabfit_layout::budget::{AbiBreak, AbiGate, Violation};
/// use slabfit_layout::diff::{NamedRecord, TypeSet};
/// use slabfit_layout::{Member, Record, RecordKind, Target, Type};
///
/// let entry = |names: [&str; 2]| {
///     let members = names.map(|name| Member::new(name, Type::scalar("int", 4, 4)));
///     Record::builder(RecordKind::Struct, Target::X86_64).members(members).place()
/// };
/// let (old, new) = (entry(["key", "value"])?, entry(["value", "key"])?);
/// let [old, new] = [&old, &new].map(|it| TypeSet::from_iter([NamedRecord::new("entry", it)]));
///
/// let verdict = AbiGate::new(&old, &new).judge(&old);
/// let first = verdict.breaches()[0].violation();
/// assert!(matches!(first, Violation::Abi(AbiBreak::MemberMoved { .. })));
/// # Ok::<(), slabfit_layout::ModelError>(())
/// ```
#[derive(Debug)]
pub struct AbiGate<'a> {
    /// By the address of the old one: none for one that is gone, and several if units differ.
    records: HashMap<usize, Vec<NamedRecord<'a>>>,
    /// Likewise, but only those that differ.
    enums: HashMap<usize, Vec<&'a Declaration>>,
    compares_conventions: bool,
    /// `None` if either build's enums and typedefs are not known.
    mentions: Option<Mentions<'a>>,
    equivalence: Equivalence<'a>,
    /// The types that lead to a record which could not be compared.
    unseen: Vec<&'a str>,
    /// The classes that are held by value and only declared.
    undescribed: Vec<&'a str>,
    exempt: HashSet<&'a str>,
    /// By the name of their type.
    exempt_parts: HashMap<&'a str, HashSet<String>>,
    /// Pairs of records to compare, and the addresses of all that were ever among them.
    pending: Vec<(NamedRecord<'a>, NamedRecord<'a>)>,
    queued: HashSet<(usize, usize)>,
    /// A build can hold many copies of one record.
    reported: HashSet<(&'a str, AbiBreak)>,
    verdict: Verdict<'a>,
}

impl<'a> AbiGate<'a> {
    /// Pairs all the types of two builds.
    pub fn new(old: &TypeSet<'a>, new: &TypeSet<'a>) -> Self {
        let pairs = pairing::pair(old.records(), new.records());
        let equivalence = Equivalence::new(old, new);
        let mut records: HashMap<usize, Vec<NamedRecord>> = HashMap::default();
        let present = pairs.same.into_iter().chain(pairs.changed);
        let present = present.chain(pairs.kept.into_iter().map(|(new, old)| (old, new)));
        for (old, new) in present {
            records.entry(address(old.record())).or_default().push(new);
        }
        for old in pairs.removed {
            records.entry(address(old.record())).or_default().extend(equivalence.tagged(old));
        }

        let declarations = old.all_declarations().zip(new.all_declarations());
        let mut enums: HashMap<usize, Vec<&Declaration>> = HashMap::default();
        if let Some((old, new)) = declarations {
            let pairs = pair_enums(old, new);
            enums.extend(pairs.removed.iter().map(|&old| (address(old), Vec::new())));
            for (old, new) in pairs.changed {
                enums.entry(address(old)).or_default().push(new);
            }
        }
        let compares_conventions = !old.lacks_conventions && !new.lacks_conventions;
        let mut caveats = Vec::from_iter(declarations.is_none().then_some(Caveat::NoDeclarations));
        caveats.extend((!compares_conventions).then_some(Caveat::NoConventions));
        Self {
            records,
            enums,
            compares_conventions,
            mentions: declarations.map(|(old, _)| Mentions::new(old)),
            equivalence,
            unseen: Vec::new(),
            undescribed: Vec::new(),
            exempt: HashSet::default(),
            exempt_parts: HashMap::default(),
            pending: Vec::new(),
            queued: HashSet::default(),
            reported: HashSet::default(),
            verdict: Verdict { caveats, ..Verdict::default() },
        }
    }

    /// Lets the types of this name change. What moves because of them is still a breach.
    pub fn exempt(&mut self, name: &'a str) {
        self.exempt.insert(name);
    }

    /// Lets the members, virtual methods and enumerators of `types` change whose names match, with
    /// `*` and `?` as wildcards. Says whether there are any. What they move is still a breach.
    /// The name of a class that they hold or inherit, and that is only declared, matches too.
    pub fn exempt_parts(&mut self, types: &TypeSet<'a>, pattern: &str) -> bool {
        let mut parts: Vec<(&str, String)> = Vec::new();
        for each in types.records() {
            let members = leaves(each.record()).into_iter().flat_map(|leaf| {
                let class = undescribed(leaf.member().ty()).map(str::to_owned);
                [leaf.path().to_owned()].into_iter().chain(class)
            });
            let methods = each.record().virtual_methods().iter().map(|it| it.name().to_owned());
            let variants = variants(each.record()).into_iter().map(|(name, _)| name);
            parts.extend(members.chain(methods).chain(variants).map(|part| (each.name(), part)));
        }
        for each in types.covered_declarations().unwrap_or_default() {
            let enumerators = each.enumerators().unwrap_or_default();
            parts.extend(enumerators.iter().map(|(part, _)| (each.name(), part.clone())));
        }
        let pattern = WildMatch::new(pattern);
        parts.retain(|(_, part)| {
            let unqualified =
                [" &&", " &", " const"].into_iter().fold(last_segment(part), str::trim_end_matches);
            pattern.matches(part) || pattern.matches(unqualified)
        });
        let is_found = !parts.is_empty();
        for (name, part) in parts {
            self.exempt_parts.entry(name).or_default().insert(part);
        }
        is_found
    }

    fn is_exempt(&self, name: &str, part: &str) -> bool {
        self.exempt_parts.get(name).is_some_and(|parts| parts.contains(part))
    }

    /// Judges `types`, which are among those of the old build.
    pub fn judge(&mut self, types: &TypeSet<'a>) -> Verdict<'a> {
        for &old in types.records() {
            let Some(successors) = self.records.get(&address(old.record())).cloned() else {
                continue;
            };
            self.verdict.checks += 1;
            if successors.is_empty() {
                self.report(old.name(), old.record().origin(), AbiBreak::Gone);
            }
            successors.into_iter().for_each(|new| self.enqueue(old, new));
            self.compare_pending();
        }
        if let Some(mentions) = &mut self.mentions {
            let records = types.records().iter().map(|each| each.record());
            self.verdict.checks += types.declarations().len() as u64;
            for old in mentions.follow(records, types.declarations()) {
                self.compare_declaration(old);
                self.note_unseen(old.name());
                self.compare_pending();
            }
        }
        if let Some(type_names) = take_sorted(&mut self.unseen) {
            self.verdict.caveats.push(Caveat::UnseenRecords { type_names });
        }
        if let Some(class_names) = take_sorted(&mut self.undescribed) {
            self.verdict.caveats.push(Caveat::UndescribedClasses { class_names });
        }
        std::mem::take(&mut self.verdict)
    }

    fn compare_pending(&mut self) {
        while let Some((old, new)) = self.pending.pop() {
            self.compare_records(old, new);
            self.note_unseen(old.name());
        }
    }

    fn note_unseen(&mut self, name: &'a str) {
        if self.equivalence.take_unseen() && !self.exempt.contains(name) {
            self.unseen.push(name);
        }
    }

    fn enqueue(&mut self, old: NamedRecord<'a>, new: NamedRecord<'a>) {
        if self.queued.insert((address(old.record()), address(new.record()))) {
            self.pending.push((old, new));
        }
    }

    fn report(&mut self, name: &'a str, origin: Option<&'a Origin>, found: AbiBreak) {
        let is_exempt = self.exempt.contains(name)
            || found.part().is_some_and(|part| self.is_exempt(name, part));
        if !is_exempt && self.reported.insert((name, found.clone())) {
            self.verdict.breaches.push(Breach { name, origin, violation: Violation::Abi(found) });
        }
    }

    fn compare_declaration(&mut self, old: &'a Declaration) {
        if let Some(new) = self.equivalence.redefinition(old) {
            let spelled = |each: &Declaration| each.aliased().map(Type::to_string);
            let [old_type, new_type] = [old, new].map(|each| spelled(each).unwrap_or_default());
            self.report(new.name(), new.origin(), AbiBreak::Redefined { old_type, new_type });
        } else if let Some((new, record)) = self.equivalence.changed_argument(old) {
            let (old_type, new_type) = (record.to_string(), record.to_string());
            self.report(new.name(), new.origin(), AbiBreak::Redefined { old_type, new_type });
        }
        if let Some((new, found)) = self.equivalence.unspelled(old) {
            for &(old_size, new_size) in &found.strides {
                self.report(new.name(), new.origin(), AbiBreak::Resized { old_size, new_size });
            }
            self.follow(found, new.name(), new.origin());
        }
        if self.compares_conventions
            && let Some((new, from, to)) = self.equivalence.realignment(old)
        {
            self.report(new.name(), new.origin(), AbiBreak::Realigned { from, to });
        }
        let Some(successors) = self.enums.get(&address(old)).cloned() else { return };
        if successors.is_empty() {
            self.report(old.name(), old.origin(), AbiBreak::Gone);
        }
        for new in successors {
            let [before, after] = [old, new].map(|it| it.enumerators().unwrap_or_default());
            let mut breaks = enumerator_breaks(before, after, |it| self.is_exempt(old.name(), it));
            if let Some((old_size, new_size)) = differing(old.size(), new.size()) {
                breaks.push(AbiBreak::Resized { old_size, new_size });
            }
            breaks.into_iter().for_each(|found| self.report(old.name(), new.origin(), found));
        }
    }

    fn follow(&mut self, found: Unspelled<'a>, name: &'a str, origin: Option<&'a Origin>) {
        self.report_conventions(found.changes, name, origin);
        for (old, new) in found.unnamed {
            self.enqueue(NamedRecord::new(name, old), NamedRecord::new(name, new));
        }
    }

    fn report_conventions(
        &mut self,
        changes: Vec<ConventionChange>,
        name: &'a str,
        origin: Option<&'a Origin>,
    ) {
        if self.compares_conventions {
            changes.into_iter().for_each(|it| self.report(name, origin, AbiBreak::Convention(it)));
        }
    }

    fn compare_records(&mut self, old: NamedRecord<'a>, new: NamedRecord<'a>) {
        let change = TypeChange::new(old, new);
        let [before, after] = [old, new].map(|each| variants(each.record()));
        let mut breaks = enumerator_breaks(&before, &after, |it| self.is_exempt(new.name(), it));
        let mut kept = Vec::new();
        for member in change.members() {
            match (member.before(), member.after()) {
                (Some(old), Some(new)) if old.path() == new.path() => kept.push(member),
                // A diff follows a member to another path, but source that names it does not.
                (Some(old), _) => {
                    breaks.push(AbiBreak::MemberRemoved { member: old.path().to_owned() });
                }
                (None, _) => {}
            }
        }
        for (before, after) in change.kept_leaves().filter(|(old, new)| old.path() == new.path()) {
            if !self.is_exempt(new.name(), after.path()) {
                breaks.extend(self.compare_member(before, after, new));
            }
        }
        kept.retain(|member| !self.is_exempt(new.name(), member.latest().path()));
        breaks.extend(breaks::moves(&kept));
        breaks.extend(breaks::virtual_base_moves(old.record(), new.record()));
        let (old_size, new_size) = (old.record().size(), new.record().size());
        if breaks.is_empty() && new_size < old_size {
            breaks.push(AbiBreak::Resized { old_size, new_size });
        }
        // These mostly follow from any other break, and would then only repeat it.
        if breaks.iter().all(|it| it.part().is_some_and(|part| self.is_exempt(new.name(), part))) {
            breaks.extend(breaks::realignment(&change));
            breaks.extend(breaks::tail_takers(&change));
            breaks.extend(self.passing_breaks(&change));
        }
        breaks.into_iter().for_each(|found| self.report(new.name(), new.record().origin(), found));
        if self.compares_conventions {
            let is_alike = |old, new| self.equivalence.mismatch(old, new).is_none();
            let changes = conventions::of_class(old.record(), new.record(), is_alike);
            self.report_conventions(changes, new.name(), new.record().origin());
        }
    }

    fn passing_breaks(&mut self, change: &TypeChange<'a>) -> Vec<AbiBreak> {
        let (old, new) = (change.before().record(), change.after());
        let Some(function) = old.passed_by() else { return Vec::new() };
        let mut breaks = breaks::passed_additions(change, function);
        // Any other difference is in a record inside, unless it is one that the budget allows.
        if breaks.is_empty()
            && !self.exempt_parts.contains_key(new.name())
            && change.members().iter().all(|member| member.before().is_some())
            && !self.equivalence.has_same_members(old, new.record())
        {
            breaks.push(AbiBreak::PassedByValue { function: function.to_owned(), member: None });
        }
        breaks
    }

    fn compare_member(
        &mut self,
        old: &Leaf<'a>,
        new: &Leaf<'a>,
        owner: NamedRecord<'a>,
    ) -> Option<AbiBreak> {
        let member = || new.path().to_owned();
        let (old_type, new_type) = (old.member().ty(), new.member().ty());
        let mismatch = if old.member().role() == Role::Vtable {
            // Each compiler has its own type for it.
            None
        } else if owner.record().language().has_c_declarations() {
            self.equivalence.mismatch(old_type, new_type)
        } else {
            (!is_spelled_alike(old_type, new_type)).then_some((old_type, new_type))
        };
        if let Some((from, to)) = mismatch {
            let inside = is_spelled_alike(old_type, new_type).then(|| new_type.to_string());
            let (old_type, new_type) = (from.to_string(), to.to_string());
            return Some(AbiBreak::MemberRetyped { member: member(), old_type, new_type, inside });
        }

        let found = Unspelled::of(Some(new.path()), old_type, new_type);
        let stride = found.strides.first().copied();
        self.follow(found, owner.name(), owner.record().origin());
        self.note_undescribed([old_type, new_type], owner.name());
        let ((old_element, is_array), (new_element, _)) = (element(old_type), element(new_type));
        self.compare_inside(old_element, new_element, owner);
        if is_array || stride.is_some() {
            let (old_size, new_size) =
                stride.or(differing(old_element.size(), new_element.size()))?;
            return Some(AbiBreak::ElementsResized { member: member(), old_size, new_size });
        }
        // A record may grow at its end. If that pushes anything along, that is a break of its own.
        let sizes = differing(old.member().size(), new.member().size());
        let (from, to) = sizes.filter(|_| old_type.record().is_none())?;
        Some(AbiBreak::MemberResized { member: member(), from, to })
    }

    fn note_undescribed(&mut self, types: [&'a Type; 2], owner: &str) {
        for class in types.into_iter().filter_map(undescribed) {
            let is_exempt = self.exempt.contains(owner)
                || self.exempt.contains(class)
                || self.is_exempt(owner, class);
            self.undescribed.extend((!is_exempt && !is_standard_class(class)).then_some(class));
        }
    }

    fn compare_inside(&mut self, old: &'a Type, new: &'a Type, owner: NamedRecord<'a>) {
        let name = tag(new).unwrap_or(owner.name());
        match (old.underlying().form(), new.underlying().form()) {
            (Form::Record(old), Form::Record(new)) => {
                self.enqueue(NamedRecord::new(name, old), NamedRecord::new(name, new));
            }
            // An enum without a tag has its values with it, so this much is always known.
            (Form::Enum { values: old, .. }, Form::Enum { name: None, values: new, .. })
                if self.mentions.is_none() =>
            {
                for found in enumerator_breaks(old, new, |_| false) {
                    self.report(name, owner.record().origin(), found);
                }
            }
            _ => {}
        }
    }
}

/// Each name once, or `None` if there is none.
fn take_sorted<'a>(names: &mut Vec<&'a str>) -> Option<Vec<&'a str>> {
    names.sort_unstable();
    names.dedup();
    Some(std::mem::take(names)).filter(|names| !names.is_empty())
}

fn differing<T: PartialEq>(old: Option<T>, new: Option<T>) -> Option<(T, T)> {
    old.zip(new).filter(|(old, new)| old != new)
}
