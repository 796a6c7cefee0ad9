//! Savings that leave the declaration alone: fewer objects, or less room around them.

use slabfit_layout::{Form, Member, Record};

use super::evidence::Evidence;
use super::observed::{Copies, Population};
use super::outline::MAX_FRACTION;
use super::purpose::Purpose;
use super::{Change, MIN_SAMPLE, Step};

const MIN_SPARE_SHARE: f64 = 0.2;
/// A hash table that has just doubled is over half empty, and has to be.
const MIN_SPARE_SHARE_OF_TABLES: f64 = 0.75;
const MIN_REPEATED_OBJECTS: f64 = 0.5;
const MIN_REPEATED_TEXTS: f64 = 0.25;

/// Room in arrays and containers that holds no object, in every snapshot.
pub(super) fn spare(all: &[&Population], largest: &Population) -> Option<Step> {
    let share = if largest.is_in_tables { MIN_SPARE_SHARE_OF_TABLES } else { MIN_SPARE_SHARE };
    let is_roomy = |it: &&Population| it.totals.spare_bytes as f64 > it.totals.bytes as f64 * share;
    let (bytes, holder) = (largest.totals.spare_bytes, largest.totals.spare_holder.clone());
    all.iter().all(is_roomy).then(|| Step::without_edits(Change::Spare { bytes, holder }, bytes))
}

/// Objects that were allocated in advance and are still all zero, in every snapshot.
pub(super) fn lazy(evidence: &Evidence) -> Option<Step> {
    let observed = |it: &Population| it.patterns.iter().map(|pattern| pattern.count).sum::<u64>();
    let is_mostly_blank =
        |it: &&Population| it.blanks.count as f64 >= observed(it) as f64 * (1.0 - MAX_FRACTION);
    let largest = evidence.largest;
    // An element leaves a pointer in its place.
    let pointers =
        largest.count_where(|it| it.is_element) * evidence.record.target().pointer_size();
    let change = Change::Lazy { blank: largest.blanks.count, observed: observed(largest) };
    let is_advised = largest.blanks.count >= MIN_SAMPLE
        && evidence.all.iter().all(is_mostly_blank)
        && !evidence.has(Purpose::Synchronising);
    is_advised.then(|| Step::without_edits(change, largest.blanks.bytes.saturating_sub(pointers)))
}

/// Identical objects, unless their members show that each is meant to change by itself.
pub(super) fn shared_objects(evidence: &Evidence) -> Option<Step> {
    let population = evidence.largest;
    // The length of a tail is as constant as the tail.
    let counts_something = evidence.has(Purpose::Extent) && !population.has_tail;
    let is_mutable =
        counts_something || evidence.has(Purpose::Synchronising) || is_linked(evidence.record);
    match is_method_table(evidence.record) {
        // It can be a constant of the program, which outlives every context.
        true => shared(evidence.all, population, MIN_REPEATED_OBJECTS, |it| it.repeated_bytes),
        false if is_mutable => None,
        false => shared(evidence.all, population, MIN_REPEATED_OBJECTS, |it| it.lasting_bytes),
    }
}

pub(super) fn shared_texts(all: &[&Population], largest: &Population) -> Option<Step> {
    let step = shared(all, largest, MIN_REPEATED_TEXTS, |it| it.lasting_bytes)?;
    Some(Step { change: Change::Intern(largest.copies, largest.copied_under.clone()), ..step })
}

/// Priced at the lowest share of copies that any snapshot has.
fn shared(
    all: &[&Population],
    largest: &Population,
    min_share: f64,
    bytes: fn(&Copies) -> u64,
) -> Option<Step> {
    let repeated = |copies: Copies| 1.0 - copies.distinct as f64 / copies.compared.max(1) as f64;
    let copies = Some(largest.copies).filter(|copies| copies.compared >= MIN_SAMPLE)?;
    let compared = all.iter().map(|it| it.copies).filter(|copies| copies.compared > 0);
    let least = compared.map(repeated).fold(1.0, f64::min);
    let saved = bytes(&copies) as f64 * least / repeated(copies);
    (least >= min_share).then(|| Step::without_edits(Change::Share(copies), saved.round() as u64))
}

/// Whether most of its members point to functions.
fn is_method_table(record: &Record) -> bool {
    let is_method = |member: &&Member| {
        let Form::Pointer { to, .. } = member.ty().underlying().form() else { return false };
        matches!(to.form(), Form::Function { .. })
    };
    record.members().iter().filter(is_method).count() * 2 >= record.members().len().max(1)
}

/// Whether it points to another of its kind, and so has a place of its own in a list or a tree.
fn is_linked(record: &Record) -> bool {
    record.members().iter().any(|member| {
        let Form::Pointer { to, .. } = member.ty().underlying().form() else { return false };
        matches!(to.unqualified().form(), Form::Declared { name: Some(name), .. } if Some(&**name) == record.name())
    })
}
