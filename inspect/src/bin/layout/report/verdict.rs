//! The opening lines, which can be pasted into an email by themselves.

use slabfit_layout::{Bits, Boxing, FitError, Hold, HoldReason, Record, RecordKind, Role};

use super::{Subject, fit, total, unions};
use crate::allocators::UNKNOWN_TAIL;
use crate::render::text::{amount, counted, grouped, listed, percent};

const MAX_HOLDS_NAMED: usize = 4;
const INITIALISATION_ORDER: &str = "Reordering also changes the order of initialisation and \
    destruction, so check the constructors and any braced initialisers.";

pub(super) fn lines(subject: &Subject<'_>) -> Result<Vec<String>, FitError> {
    let mut lines = vec![size(subject), padding(subject)];
    match subject.overlays.first() {
        Some(own) if subject.record().kind() == RecordKind::Enum => {
            lines.push(unions::summary(own));
            lines.extend(boxing(subject.record()));
        }
        _ => lines.extend(order(subject)),
    }
    let has_new_order = subject.best.as_ref().is_some_and(|best| !best.moved().is_empty());
    if has_new_order && subject.record().language().initialises_in_order() {
        lines.push(INITIALISATION_ORDER.to_owned());
    }
    if subject.definition.is_uapi() {
        lines.push("It is declared under uapi/, so user space relies on this layout.".to_owned());
    }
    if subject.has_unknown_tail() {
        lines.push(UNKNOWN_TAIL.to_owned());
        return Ok(lines);
    }
    for declared in subject.fits.iter().flatten() {
        let outcome = match subject.improvement().and_then(|order| subject.refit(declared, order)) {
            Some(reordered) => {
                format!("reordering {}", fit::saving(declared, &reordered, subject.options.count)?)
            }
            None => fit::cost(declared),
        };
        let tail = subject.options.tail.of(subject.record()).filter(|&tail| tail > 0);
        let tail = tail.map(|tail| format!(", with a tail of {}", counted(tail, "byte")));
        lines.push(format!("{}{}: {outcome}.", declared.allocator(), tail.unwrap_or_default()));
    }
    Ok(lines)
}

fn boxing(record: &Record) -> Option<String> {
    let boxing = Boxing::of_largest_variant(record)?;
    let doubt = " This is an estimate: debug info records neither niches nor `repr` attributes.";
    Some(format!(
        "Boxing {} would make it {}, {} fewer.{}",
        boxing.variant.name()?,
        counted(boxing.size, "byte"),
        grouped(record.size() - boxing.size),
        if boxing.is_estimate { doubt } else { "" }
    ))
}

fn size(subject: &Subject<'_>) -> String {
    let record = subject.record();
    let align = match (record.align(), record.stated_align(), record.packing()) {
        (None, ..) => "alignment unknown".to_owned(),
        (Some(align), Some(_), _) => format!("aligned to {align}"),
        (Some(align), None, None) => format!("aligned to {align} (inferred)"),
        (Some(align), None, Some(_)) => format!("packed and aligned to {align} (inferred)"),
    };
    let members = match subject.overlays.first() {
        Some(own) if record.kind() == RecordKind::Enum => counted(own.arms.len() as u64, "variant"),
        _ => counted(record.members().len() as u64, "member"),
    };
    let lines = counted(record.size().div_ceil(subject.options.cache_line), "cache line");
    format!("Size: {}, {align}; {members} on {lines}.", counted(record.size(), "byte"))
}

fn padding(subject: &Subject<'_>) -> String {
    let coverage = &subject.coverage;
    let padding = coverage.total_padding();
    let share = percent(padding.get(), Bits::from_bytes(subject.record().size()).get());
    let all = format!("{} ({share})", amount(padding));
    let mut parts = vec![
        (total(coverage.holes()), format!("in {}", counted(coverage.holes().len() as u64, "hole"))),
        (coverage.arm_padding(), "within union arms".to_owned()),
        (coverage.tail_padding(), "at the end".to_owned()),
    ];
    parts.retain(|(bits, _)| *bits > Bits::ZERO);
    let mut line = match parts.as_slice() {
        [] => "Padding: none.".to_owned(),
        [_] if padding == coverage.tail_padding() => format!("Padding: {all}, all at the end."),
        [(_, place)] => format!("Padding: {all} {place}."),
        _ => {
            let part = |(bits, place): &(Bits, String)| format!("{} {place}", amount(*bits));
            format!("Padding: {all}: {}.", listed(&parts.iter().map(part).collect::<Vec<_>>()))
        }
    };
    let inside = padding_inside(subject, subject.record());
    if inside > Bits::ZERO {
        line += &format!(" Members' own types have another {}.", amount(inside));
    }
    if !coverage.unknown().is_empty() {
        line += &format!(" The use of {} is unknown.", amount(total(coverage.unknown())));
    }
    line
}

/// The padding one level down, in named members that are sure to be live.
fn padding_inside(subject: &Subject<'_>, record: &Record) -> Bits {
    let members = record.members().iter().filter(|_| !record.kind().is_overlay());
    let inside = members.map(|member| match record.seen_through(member) {
        Some(inner) => {
            padding_inside(subject, inner.struct_group().map_or(inner, |group| group.record()))
        }
        None => subject.padding_in(member),
    });
    inside.sum()
}

fn order(subject: &Subject<'_>) -> Vec<String> {
    let (Some(order), Some(smallest)) = (subject.advised(), &subject.best) else {
        return vec!["Best order: no advice, because rustc orders the fields itself.".to_owned()];
    };
    let (best, now) = (order.best_size(), subject.record().size());
    let gain = format!(
        "{} bytes, {} fewer, by moving {}",
        grouped(best.size()),
        grouped(now - best.size()),
        counted(order.moved().len() as u64, "member")
    );
    let is_held_back = smallest.best_size().size() < best.size();
    let finding = match (best.size() < now, best.doubt(), best.is_proved_minimal()) {
        (true, None, _) if is_held_back => gain,
        (false, None, _) if is_held_back => "none is smaller than this one".to_owned(),
        (true, Some(doubt), _) => format!("about {gain}. This is an estimate: {doubt}"),
        (true, None, true) => format!("{gain}. That is minimal"),
        (true, None, false) => format!("{gain}. A smaller order may exist"),
        (false, Some(doubt), _) => {
            format!("no smaller one was found. This is an estimate: {doubt}")
        }
        (false, None, true) => "this one is already minimal".to_owned(),
        (false, None, false) => "no smaller one was found, though one may exist".to_owned(),
    };
    let is_repr_c = subject.record().language().reorders_members();
    let rules = if is_repr_c { " under repr(C)" } else { "" };
    if !is_held_back {
        return vec![format!("Best order{rules}: {finding}.")];
    }
    let holds = subject.record().holds(&subject.options.pins());
    let least = smallest.best_size().size();
    let mut limits = Vec::new();
    limits.extend((!holds.is_empty()).then(|| format!("moves nothing across {}", held(&holds))));
    let is_base = |path: &Vec<usize>| smallest.record().members()[path[0]].role() == Role::Base;
    limits.extend(
        smallest.moved().iter().any(is_base).then(|| "keeps the bases in order".to_owned()),
    );
    vec![
        format!("Careful order{rules}: {finding}."),
        format!("It {}.", limits.join(", and ")),
        format!(
            "Ignoring that (--ignore-intent), the best order has {}, {} fewer than now.",
            counted(least, "byte"),
            grouped(now - least)
        ),
    ]
}

/// The first few, each with its reason.
pub(crate) fn held(holds: &[Hold]) -> String {
    let mut held: Vec<String> = holds.iter().take(MAX_HOLDS_NAMED).map(hold).collect();
    held.extend((holds.len() > held.len()).then(|| format!("{} more", holds.len() - held.len())));
    listed(&held)
}

fn hold(hold: &Hold) -> String {
    let why = match hold.reason() {
        HoldReason::Aligned(bytes) => format!("aligned to {} on purpose", grouped(bytes)),
        HoldReason::Marker => "a marker of no length".to_owned(),
        HoldReason::Group => "a struct_group".to_owned(),
        HoldReason::CastTarget => "first, so pointers may be cast to it".to_owned(),
        HoldReason::TrailingArray => "a last array, which may run on".to_owned(),
        other => other.name().replace('_', " "),
    };
    format!("{} ({why})", hold.path())
}
