//! What makes a Rust enum large: its largest variant or, in a future, what an await holds.

use std::cmp::Reverse;

use crate::bits::Bits;
use crate::model::{Form, Member, Record, RecordKind, Role, Type};
use crate::overlap::{Arm, Overlay};

/// Bounds the search for a niche, since named types can nest exponentially.
const MAX_NICHE_VISITS: usize = 2000;

/// An enum with the fields of its largest variant moved into one `Box`.
#[derive(Clone, Copy, Debug)]
pub struct Boxing<'a> {
    variant: &'a Member,
    size: u64,
    is_estimate: bool,
}

impl<'a> Boxing<'a> {
    /// The variant that is boxed.
    pub fn variant(&self) -> &'a Member {
        self.variant
    }

    /// The size of the enum then. Each value of that variant also costs an allocation.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether the size rests on what debug info leaves out: a niche for the tag, or a `repr`.
    pub fn is_estimate(&self) -> bool {
        self.is_estimate
    }
}

impl Record {
    /// For a Rust enum, what boxing its largest variant would make of it, if that is smaller.
    pub fn largest_variant_boxed(&self) -> Option<Boxing<'_>> {
        if self.kind() != RecordKind::Enum || self.is_future() {
            return None;
        }
        let variants = self.members().iter().filter(|member| member.role() == Role::Variant);
        let mut payloads: Vec<Payload> =
            variants.clone().map(Payload::of).collect::<Option<_>>()?;
        let is_understood = enum_size(&payloads).0 == self.size();
        let (largest, variant) = variants.enumerate().max_by_key(|(at, _)| payloads[*at].size())?;
        let pointer = self.target().pointer_size();
        let null = Niche { values: 1, bytes: pointer };
        payloads[largest] = Payload { fields: vec![(pointer, pointer)], niche: Some(null) };
        let (size, rests_on_niche) = enum_size(&payloads);
        let is_estimate = rests_on_niche || !is_understood;
        (size < self.size()).then_some(Boxing { variant, size, is_estimate })
    }

    /// Whether this is the state of an async function or block, which rustc lays out as an enum.
    fn is_future(&self) -> bool {
        let has = |name| self.members().iter().any(|member| member.name() == Some(name));
        self.kind() == RecordKind::Enum
            && ["Unresumed", "Returned", "Panicked"].into_iter().all(has)
    }
}

impl<'a> Overlay<'a> {
    /// For a future, the state at each await, the largest first. Its fields are what is held there.
    pub fn awaits(&self) -> Vec<&Arm<'a>> {
        let is_await = |arm: &&Arm<'a>| {
            self.record().is_future()
                && arm.member().name().is_some_and(|name| name.starts_with("Suspend"))
        };
        let mut awaits: Vec<&Arm<'a>> = self.arms().iter().filter(is_await).collect();
        awaits.sort_by_key(|arm| Reverse(arm.size()));
        awaits
    }
}

/// The fields of one variant.
struct Payload {
    /// Alignments and sizes, in ascending order, as rustc puts them after a tag.
    fields: Vec<(u64, u64)>,
    niche: Option<Niche>,
}

/// Values that a field never has, and that can stand for the other variants.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Niche {
    values: u64,
    bytes: u64,
}

impl Payload {
    fn of(variant: &Member) -> Option<Self> {
        let members = variant.ty().record()?.members();
        let field = |member: &Member| Some((member.ty().align()?, member.ty().size()?));
        let mut fields: Vec<(u64, u64)> = members.iter().map(field).collect::<Option<_>>()?;
        fields.sort_unstable();
        Some(Self { fields, niche: largest_niche(members) })
    }

    fn align(&self) -> u64 {
        self.fields.last().map_or(1, |&(align, _)| align)
    }

    fn end_after(&self, tag: u64) -> u64 {
        self.fields.iter().fold(tag, |end, &(align, size)| aligned(end, align).saturating_add(size))
    }

    fn size(&self) -> u64 {
        aligned(self.end_after(0), self.align())
    }
}

fn aligned(size: u64, align: u64) -> u64 {
    size.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}

/// rustc takes the smaller of two layouts: a tag before every variant, or the tag in a niche of the
/// largest variant, with the others beside that niche. The flag says that a niche decides.
fn enum_size(payloads: &[Payload]) -> (u64, bool) {
    let align = payloads.iter().map(Payload::align).max().unwrap_or(1);
    let tag = match payloads.len() {
        0..=1 => 0,
        2..=256 => 1,
        _ => 2,
    };
    let tagged = aligned(payloads.iter().map(|each| each.end_after(tag)).max().unwrap_or(0), align);

    let mut by_size: Vec<&Payload> = payloads.iter().collect();
    by_size.sort_by_key(|payload| Reverse(payload.size()));
    let [largest, next, ..] = by_size[..] else { return (tagged, false) };
    let untagged = aligned(largest.size(), align);
    let Some(niche) = largest.niche.filter(|_| untagged < tagged && next.size() < untagged) else {
        return (tagged, false);
    };
    let has_room = aligned(niche.bytes, next.align()).saturating_add(next.size()) <= untagged;
    let has_values = niche.values >= payloads.len() as u64 - 1;
    (if has_room && has_values { untagged } else { tagged }, true)
}

/// A guess from the names of types, because debug info does not give their valid ranges.
fn largest_niche(members: &[Member]) -> Option<Niche> {
    let mut pending: Vec<&Type> = members.iter().map(Member::ty).collect();
    let mut largest = None;
    for _ in 0..MAX_NICHE_VISITS {
        let Some(ty) = pending.pop().map(Type::underlying) else { break };
        let whole = |values| Some(Niche { values, bytes: ty.size()? });
        let found = match ty.form() {
            Form::Record(record) if record.kind() == RecordKind::Enum => {
                let tag = record.members().iter().find(|member| member.role() == Role::Tag);
                let bytes = tag.and_then(Member::size).map(Bits::bytes);
                bytes.map(|bytes| Niche { values: SPARE_TAGS, bytes })
            }
            Form::Record(record) => {
                let name = record.name().unwrap_or_default();
                let path = name.split('<').next().unwrap_or_default();
                match path.rsplit("::").next().unwrap_or_default() {
                    "UnsafeCell" => None,
                    "Cap" | "UsizeNoHighBit" | "Nanoseconds" => whole(u64::MAX),
                    last if last == "NonNull" || last.starts_with("NonZero") => whole(1),
                    _ if name.starts_with('&') || path.ends_with("::Box") => {
                        Some(Niche { values: 1, bytes: record.target().pointer_size() })
                    }
                    _ if record.kind() == RecordKind::Union => None,
                    _ => {
                        pending.extend(record.members().iter().map(Member::ty));
                        None
                    }
                }
            }
            Form::Array { of, count } => {
                pending.extend((*count != Some(0)).then_some(of));
                None
            }
            Form::Enum { .. } => whole(SPARE_TAGS),
            _ => match ty.to_string().as_str() {
                "bool" | "char" => whole(SPARE_TAGS),
                name if ty.is_pointer() && !name.starts_with('*') => whole(1),
                _ => None,
            },
        };
        largest = largest.max(found);
    }
    largest
}

/// About what a one-byte tag leaves unused.
const SPARE_TAGS: u64 = 200;
