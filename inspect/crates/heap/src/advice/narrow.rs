//! Finds integers, enums and flags that are wider than their values.

use super::evidence::{Candidate, Evidence};
use super::observed::ValueKind;
use super::purpose::Purpose;
use slabfit_layout::edit::{Declaration, Edit};
use slabfit_layout::{Form, Language, Type};

/// A narrower type must hold this many times the largest value that was seen.
const HEADROOM: i128 = 4;
/// Only a declaration, as of a flag or an enum, justifies fewer bits.
const LEAST_OBSERVED_BITS: u64 = 16;

#[derive(Clone, Debug)]
pub struct Narrowing {
    pub member: String,
    pub from_bits: u64,
    pub to_bits: u64,
    /// What the widest value or enumerator takes, with any sign.
    pub needed_bits: u64,
    pub is_signed: bool,
    pub edit: Edit,
}

/// Those that free the fewest bits come first.
pub(super) fn find(evidence: &Evidence) -> Vec<Narrowing> {
    let mut found: Vec<_> =
        evidence.candidates.iter().filter_map(|candidate| narrowing(evidence, candidate)).collect();
    found.sort_by_key(|narrowing| narrowing.from_bits - narrowing.to_bits);
    found
}

fn narrowing(evidence: &Evidence, candidate: &Candidate) -> Option<Narrowing> {
    // A new type would lose its `const`.
    if matches!(candidate.ty.form(), Form::Qualified { .. }) {
        return None;
    }
    let used = &evidence.largest.members[candidate.index];
    let (mut least, mut most) = evidence.range(candidate.index)?;
    if let Some((low, high)) = used.declared {
        (least, most) = (least.min(low), most.max(high));
    }
    let is_signed = used.kind == ValueKind::Signed || least < 0;
    let is_rust = evidence.record.language() == Language::Rust;
    // Threads that write neighbouring bitfields overwrite each other.
    let allows_bitfields = !is_rust && !evidence.has(Purpose::Synchronising);
    let member = candidate.name.to_owned();
    let bitfield = |width| (width, Edit::Bitfield { member: member.clone(), width });
    let (to_bits, edit) = match used.kind {
        ValueKind::Flag if allows_bitfields => bitfield(1),
        // One with no enumerators is an integer under another name.
        ValueKind::Enum
            if allows_bitfields
                && used.declared.is_some()
                && candidate.purpose == Purpose::Plain =>
        {
            // A scoped enum is signed, and under some compilers every enum is.
            bitfield(bits_for(least, most, true).next_power_of_two().max(8))
        }
        // A member that has only one value says nothing about how large it gets.
        ValueKind::Signed | ValueKind::Unsigned
            if least < most
                && candidate.purpose == Purpose::Plain
                && is_plain_number(candidate.ty) =>
        {
            let with_headroom = bits_for(least * HEADROOM, most * HEADROOM, is_signed);
            let bits = with_headroom.next_power_of_two().max(LEAST_OBSERVED_BITS);
            let declaration = Declaration::new(match is_rust {
                true => format!("{}{bits}", if is_signed { 'i' } else { 'u' }),
                false => evidence.record.target().integer_name(bits / 8, is_signed)?,
            });
            (bits, Edit::Retype { member: member.clone(), declaration })
        }
        _ => return None,
    };
    let (from_bits, needed_bits) = (candidate.bytes * 8, bits_for(least, most, is_signed));
    (to_bits < from_bits).then_some(Narrowing {
        member,
        from_bits,
        to_bits,
        needed_bits,
        is_signed,
        edit,
    })
}

/// A typedef such as `Oid` or `time_t` says that the width was chosen elsewhere, and for a reason.
fn is_plain_number(ty: &Type) -> bool {
    match ty.form() {
        Form::Typedef { name, .. } => {
            let name = slabfit_layout::names::last_segment(name).to_ascii_lowercase();
            let stem = name.trim_end_matches("_t").trim_matches(|it: char| !it.is_alphabetic());
            ["int", "uint", "s", "u", "uchar", "ushort", "ulong"].contains(&stem)
        }
        _ => true,
    }
}

/// The width of the narrowest integer that holds a range.
pub(crate) fn bits_for(least: i128, most: i128, is_signed: bool) -> u64 {
    let magnitude =
        |value: i128| i128::BITS - if value < 0 { !value } else { value }.leading_zeros();
    u64::from(magnitude(least).max(magnitude(most))) + u64::from(is_signed)
}
