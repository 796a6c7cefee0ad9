//! The rule that nothing moves: code compiled against the baseline must work with the new build.

use foldhash::{HashMap, HashSet};

use super::verdict::{Breach, Caveat, Verdict, Violation};
use crate::bits::Bits;
use crate::diff::declaration::{Mentions, address};
use crate::diff::enums::{enumerator_changes, pair_enums};
use crate::diff::equivalence::{Equivalence, element, tag};
use crate::diff::leaves::leaves;
use crate::diff::spelling::is_spelled_alike;
use crate::diff::{
    Declaration, EnumeratorChange, Leaf, MemberChange, NamedRecord, TypeChange, TypeSet, pairing,
};
use crate::model::{Form, Member, Origin, Record, Role, Type};

/// How a type breaks an ABI.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum AbiBreak {
    /// The new build does not have it.
    Gone,
    /// An enum has another size, or a record is smaller although nothing in it changed.
    #[non_exhaustive]
    Resized { old_size: u64, new_size: u64 },
    /// A typedef stands for another type. The two are equal, and name a record, if it is a callback
    /// that passes that record by value and the record has changed.
    #[non_exhaustive]
    Redefined { old_type: String, new_type: String },
    /// It has lost a `member`.
    #[non_exhaustive]
    MemberRemoved { member: String },
    /// A `member` has another offset. Its `followers` are the next members, which moved as far.
    /// A virtual base has no known offset.
    #[non_exhaustive]
    MemberMoved { member: String, from: Option<Bits>, to: Option<Bits>, followers: Vec<String> },
    /// A `member` has another type. If that is spelled as before, it is given as `inside`, and the
    /// other two are the part of it that differs. They are equal for a record that is passed by
    /// value and has changed.
    #[non_exhaustive]
    MemberRetyped { member: String, old_type: String, new_type: String, inside: Option<String> },
    /// A `member` that is no record takes another number of bits.
    #[non_exhaustive]
    MemberResized { member: String, from: Bits, to: Bits },
    /// The elements of the array `member` have another size, so all but the first have moved.
    #[non_exhaustive]
    ElementsResized { member: String, old_size: u64, new_size: u64 },
    /// It has lost an `enumerator`, or a variant.
    #[non_exhaustive]
    EnumeratorRemoved { enumerator: String },
    /// An `enumerator` has another value. Its `followers` are the next, which changed as much.
    #[non_exhaustive]
    Renumbered { enumerator: String, from: i128, to: i128, followers: Vec<String> },
}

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
    /// By the address of the old one. `None` for one that is gone.
    records: HashMap<usize, Option<NamedRecord<'a>>>,
    /// Likewise, but only those that differ.
    enums: HashMap<usize, Option<&'a Declaration>>,
    /// `None` if either build's enums and typedefs are not known.
    mentions: Option<Mentions<'a>>,
    equivalence: Equivalence<'a>,
    /// The types that lead to a record which could not be compared.
    unseen: Vec<&'a str>,
    exempt: HashSet<&'a str>,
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
        let present = pairs.same.iter().chain(&pairs.changed).map(|&(old, new)| (old, Some(new)));
        let all = present.chain(pairs.removed.iter().map(|&old| (old, equivalence.tagged(old))));
        let records = all.map(|(old, new)| (address(old.record()), new)).collect();

        let declarations = old.all_declarations().zip(new.all_declarations());
        let mut enums = HashMap::default();
        if let Some((old, new)) = declarations {
            let pairs = pair_enums(old, new);
            enums.extend(pairs.changed.iter().map(|&(old, new)| (address(old), Some(new))));
            enums.extend(pairs.removed.iter().map(|&old| (address(old), None)));
        }
        let caveats = Vec::from_iter(declarations.is_none().then_some(Caveat::NoDeclarations));
        Self {
            records,
            enums,
            mentions: declarations.map(|(old, _)| Mentions::new(old)),
            equivalence,
            unseen: Vec::new(),
            exempt: HashSet::default(),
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

    /// Judges `types`, which are among those of the old build.
    pub fn judge(&mut self, types: &TypeSet<'a>) -> Verdict<'a> {
        for &old in types.records() {
            let Some(&successor) = self.records.get(&address(old.record())) else { continue };
            self.verdict.checks += 1;
            match successor {
                Some(new) => self.enqueue(old, new),
                None => self.report(old.name(), old.record().origin(), AbiBreak::Gone),
            }
            while let Some((old, new)) = self.pending.pop() {
                self.compare_records(old, new);
                self.note_unseen(old.name());
            }
        }
        if let Some(mentions) = &mut self.mentions {
            let records = types.records().iter().map(|each| each.record());
            self.verdict.checks += types.declarations().len() as u64;
            for old in mentions.follow(records, types.declarations()) {
                self.compare_declaration(old);
                self.note_unseen(old.name());
            }
        }
        let mut type_names = std::mem::take(&mut self.unseen);
        if !type_names.is_empty() {
            type_names.sort_unstable();
            type_names.dedup();
            self.verdict.caveats.push(Caveat::UnseenRecords { type_names });
        }
        std::mem::take(&mut self.verdict)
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
        if !self.exempt.contains(name) && self.reported.insert((name, found.clone())) {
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
        match self.enums.get(&address(old)).copied() {
            None => {}
            Some(None) => self.report(old.name(), old.origin(), AbiBreak::Gone),
            Some(Some(new)) => {
                let [before, after] = [old, new].map(|it| it.enumerators().unwrap_or_default());
                let mut breaks = enumerator_breaks(before, after);
                if let Some((old_size, new_size)) = differing(old.size(), new.size()) {
                    breaks.push(AbiBreak::Resized { old_size, new_size });
                }
                breaks.into_iter().for_each(|found| self.report(old.name(), new.origin(), found));
            }
        }
    }

    fn compare_records(&mut self, old: NamedRecord<'a>, new: NamedRecord<'a>) {
        let change = TypeChange::new(old, new);
        let mut breaks = enumerator_breaks(&variants(old.record()), &variants(new.record()));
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
            breaks.extend(self.compare_member(before, after, new));
        }
        breaks.extend(moves(&kept));
        breaks.extend(virtual_base_moves(old.record(), new.record()));
        let (old_size, new_size) = (old.record().size(), new.record().size());
        if breaks.is_empty() && new_size < old_size {
            breaks.push(AbiBreak::Resized { old_size, new_size });
        }
        breaks.into_iter().for_each(|found| self.report(new.name(), new.record().origin(), found));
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

        let ((old_element, is_array), (new_element, _)) = (element(old_type), element(new_type));
        self.compare_inside(old_element, new_element, owner);
        if is_array {
            let (old_size, new_size) = differing(old_element.size(), new_element.size())?;
            return Some(AbiBreak::ElementsResized { member: member(), old_size, new_size });
        }
        // A record may grow at its end. If that pushes anything along, that is a break of its own.
        let sizes = differing(old.member().size(), new.member().size());
        let (from, to) = sizes.filter(|_| old_type.record().is_none())?;
        Some(AbiBreak::MemberResized { member: member(), from, to })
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
                for found in enumerator_breaks(old, new) {
                    self.report(name, owner.record().origin(), found);
                }
            }
            _ => {}
        }
    }
}

fn differing<T: PartialEq>(old: Option<T>, new: Option<T>) -> Option<(T, T)> {
    old.zip(new).filter(|(old, new)| old != new)
}

/// The debug info gives a virtual base no offset. They follow the other members in their order, so
/// this gives each a rank and a position that change when its offset does.
fn virtual_bases(record: &Record) -> Vec<(String, (Option<usize>, u64))> {
    if record.members().iter().all(|member| member.role() != Role::VirtualBase) {
        return Vec::new();
    }
    let leaves = leaves(record);
    let ends = leaves.iter().filter_map(Leaf::range).map(|range| range.end().bytes_rounded_up());
    let mut end = ends.max().unwrap_or(0);
    let bases = leaves.iter().filter(|leaf| leaf.virtual_rank.is_some() && leaf.offset().is_none());
    let placed = bases.map(|base| {
        let ty = base.member().ty();
        let start = end.checked_next_multiple_of(ty.align().unwrap_or(1)).unwrap_or(end);
        end = start.saturating_add(ty.size().unwrap_or(0));
        (base.path().to_owned(), (base.virtual_rank, start))
    });
    placed.collect()
}

fn virtual_base_moves(old: &Record, new: &Record) -> impl Iterator<Item = AbiBreak> {
    let places: HashMap<String, _> = virtual_bases(new).into_iter().collect();
    let olds = virtual_bases(old).into_iter();
    let moved = olds.filter(move |(path, place)| places.get(path).is_some_and(|new| new != place));
    moved.map(|(member, _)| AbiBreak::MemberMoved {
        member,
        from: None,
        to: None,
        followers: vec![],
    })
}

/// A Rust enum's variants as enumerators. The one that holds a niche has no value, and counts as -1.
fn variants(record: &Record) -> Vec<(String, i128)> {
    let variants = record.members().iter().filter(|member| member.role() == Role::Variant);
    let value = |variant: &Member| variant.discriminant().map_or(-1, |bits| bits as i128);
    variants.map(|each| (each.name().unwrap_or_default().to_owned(), value(each))).collect()
}

/// Neighbours that moved as far make one break.
fn moves(kept: &[MemberChange]) -> Vec<AbiBreak> {
    let mut breaks = Vec::new();
    for run in kept.chunk_by(|a, b| a.shift_bits().is_some() && a.shift_bits() == b.shift_bits()) {
        let (from, to) = (run[0].before().and_then(Leaf::offset), run[0].latest().offset());
        if from != to {
            let path = |member: &MemberChange| member.latest().path().to_owned();
            let followers = run[1..].iter().map(path).collect();
            breaks.push(AbiBreak::MemberMoved { member: path(&run[0]), from, to, followers });
        }
    }
    breaks
}

fn enumerator_breaks(old: &[(String, i128)], new: &[(String, i128)]) -> Vec<AbiBreak> {
    let mut breaks = Vec::new();
    let changes = enumerator_changes(old, new);
    for run in changes.chunk_by(|a, b| a.shift().is_some() && a.shift() == b.shift()) {
        let name = |change: &EnumeratorChange| change.name().to_owned();
        let enumerator = name(&run[0]);
        match (run[0].before(), run[0].after()) {
            (Some(from), Some(to)) => {
                let followers = run[1..].iter().map(name).collect();
                breaks.push(AbiBreak::Renumbered { enumerator, from, to, followers });
            }
            (Some(_), None) => breaks.push(AbiBreak::EnumeratorRemoved { enumerator }),
            (None, _) => {}
        }
    }
    breaks
}
