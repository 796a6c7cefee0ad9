//! How well some bytes pass for an object of a type. Members can be uninitialised, so this never
//! rejects a type outright; it chooses between rivals and casts doubt.

use std::ops::AddAssign;

use slabfit_binary::program::{TypeId, Types};

use super::claims::{Claim, Strength};
use super::sink::{CONFIRMED, HAS_CHILDREN, Sink};
use super::tracer::Tracer;
use crate::graph::{Chunks, Object, Target};
use crate::memory::words_in;
use crate::schema::probe::{self, Check, Pointee, Probe};
use crate::schema::shapes::Placement;
use crate::schema::{BoundHints, Libraries, Parts, Schema};

/// One of an object's pointers may agree with a wrong type by chance, but seldom this many.
pub(super) const CONVINCING_HITS: u32 = 2;
/// Enough objects to tell candidates apart by their contents.
pub(super) const SAMPLE_SIZE: usize = 32;

/// What a value is worth, roughly by how unlikely it is that a wrong type explains it.
pub(super) mod points {
    pub(in crate::typing) const SMALL_NUMBER: f32 = 0.5;
    pub(in crate::typing) const ENUMERATOR: f32 = 1.0;
    pub(in crate::typing) const ADDRESS: f32 = 1.5;
    /// A pointer to a chunk of its pointee's size, or a number in the range of real measurements.
    pub(in crate::typing) const FITTING: f32 = 3.0;
    pub(in crate::typing) const TEXT: f32 = 3.5;
    pub(in crate::typing) const CODE: f32 = 4.0;
    /// A pointer to an object that is known to have its type, or a container that checks out.
    pub(in crate::typing) const KNOWN: f32 = 6.0;
    /// An address in a number, or a pointer to an object that is known to have another type.
    pub(in crate::typing) const MISFIT: f32 = -3.0;
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Verdict {
    /// Values that the type rules out.
    pub(super) faults: u32,
    /// Values that the type allows, and that another would explain better.
    pub(super) misfits: u32,
    /// Those misfits that are pointers to an object of another type, as a stale member may be.
    pub(super) clashes: u32,
    /// Pointers to chunks of just the right size, or that are known to hold their type.
    pub(super) hits: u32,
    /// The sum of what its values are worth. Zero is worth nothing.
    pub(super) points: f32,
}

const NOTHING: Verdict = Verdict { faults: 0, misfits: 0, clashes: 0, hits: 0, points: 0.0 };
pub(super) const FAULT: Verdict = Verdict { faults: 1, points: points::MISFIT, ..NOTHING };
pub(super) const MISFIT: Verdict = Verdict { misfits: 1, points: points::MISFIT, ..NOTHING };

impl Verdict {
    pub(super) fn worth(points: f32) -> Self {
        Self { points, ..NOTHING }
    }

    fn hit(points: f32) -> Self {
        Self { hits: 1, points, ..NOTHING }
    }

    pub(super) fn is_convincing(self) -> bool {
        self.hits >= CONVINCING_HITS.saturating_add(self.faults.saturating_mul(4))
    }

    /// Nothing speaks against it, or far more speaks for it.
    pub(super) fn is_clean(self) -> bool {
        self.faults + self.misfits == 0 || self.is_convincing()
    }

    /// So many agree that it needs no other evidence.
    pub(super) fn is_overwhelming(self) -> bool {
        self.faults + self.misfits == 0 && self.hits >= 2 * CONVINCING_HITS
    }

    /// Greater is more plausible.
    pub(super) fn rank(self) -> (std::cmp::Reverse<u32>, u32) {
        (std::cmp::Reverse(self.faults), self.hits)
    }
}

impl std::iter::Sum for Verdict {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = NOTHING;
        parts.for_each(|part| sum += part);
        sum
    }
}

impl AddAssign for Verdict {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.faults = self.faults.saturating_add(other.faults);
        self.misfits = self.misfits.saturating_add(other.misfits);
        self.clashes = self.clashes.saturating_add(other.clashes);
        self.hits = self.hits.saturating_add(other.hits);
        self.points += other.points;
    }
}

/// The indexes of a sample of so many things. They are spread evenly, but with no fixed step, which
/// could keep meeting the same kind among things that alternate.
pub(super) fn sample_of(count: usize) -> impl Iterator<Item = usize> {
    let step = (count / SAMPLE_SIZE).max(1);
    (0..count.min(SAMPLE_SIZE))
        .map(move |index| index * step + (index.wrapping_mul(0x9e37_79b1) >> 8) % step)
}

/// What a verdict depends on. Unlike a tracer, threads can share it.
#[derive(Clone, Copy)]
pub(super) struct Judge<'j, 'a> {
    pub(super) chunks: &'a Chunks<'a>,
    pub(super) types: &'j Types<'a>,
    pub(super) sink: &'j Sink,
    pub(super) hints: &'j BoundHints,
    pub(super) libraries: &'j Libraries,
    parts: &'j Parts,
    probes: &'j [Option<Probe>],
    /// A holder on trial. The types that only it has led to are no evidence for it or against a rival.
    suspect: Option<u32>,
}

impl<'j, 'a> Judge<'j, 'a> {
    /// It can judge the types whose probes have been prepared.
    #[inline]
    pub(super) fn of(tracer: &'j Tracer<'a>) -> Self {
        let (schema, sink) = (&tracer.schema, &tracer.sink);
        let Schema { types, hints, libraries, parts, probes, .. } = schema;
        Self { chunks: tracer.chunks, types, sink, hints, libraries, parts, probes, suspect: None }
    }

    /// A judge of whether a chunk has its type rightly, who does not know what followed from that.
    pub(super) fn trying(self, chunk: u32) -> Self {
        let has_children = self.sink.has_mark(chunk, HAS_CHILDREN);
        Self { suspect: has_children.then(|| self.sink.claim_on(chunk).holder), ..self }
    }

    /// The objects that a chunk is known to hold.
    #[inline]
    fn known(&self, chunk: u32) -> Option<Placement> {
        let view = self.sink.view_on(chunk).filter(|view| view.strength > Strength::Loose)?;
        let is_hearsay = self.suspect.is_some_and(|suspect| {
            self.sink.is_at_or_under(chunk, suspect)
                && view.strength < Strength::Owned
                && !self.sink.has_mark(chunk, CONFIRMED)
        });
        (!is_hearsay).then_some(view.kind.objects)
    }

    #[inline]
    pub(super) fn probe(self, ty: TypeId) -> &'j Probe {
        self.probes[ty.index()].as_ref().expect("the caller has prepared it")
    }

    #[inline]
    pub(super) fn bytes(self, ty: TypeId, bytes: &[u8]) -> Verdict {
        run::<false>(&self, self.probe(ty), &Object { bytes, address: None })
    }

    /// As [`bytes`](Self::bytes), but the verdict ends at the first fault.
    #[inline]
    pub(super) fn until_fault(self, ty: TypeId, bytes: &[u8]) -> Verdict {
        run::<true>(&self, self.probe(ty), &Object { bytes, address: None })
    }

    /// Whether no value rules the type out. It spares the checks that can only add or take points.
    pub(super) fn may_be(self, ty: TypeId, object: Object<'_>) -> bool {
        self.probe(ty).iter().all(|check| match check.1 {
            Check::Pointer(pointee) => {
                judge_pointer(&self, pointee, object.word(check.0)).faults == 0
            }
            Check::Bool | Check::Enum { .. } | Check::Choice { .. } => {
                run::<true>(&self, std::slice::from_ref(check), &object).faults == 0
            }
            _ => true,
        })
    }

    /// Judges the chunks that the pointers in an object lead to. Their probes must be prepared too.
    pub(super) fn pointees(self, ty: TypeId, object: Object<'_>) -> Verdict {
        let verdict = |(offset, pointee): (u64, TypeId)| {
            let address = object.word(offset);
            self.chunks.starting_at(address)?;
            let bytes =
                self.chunks.object_at(address).bytes.get(..self.types[pointee].size as usize);
            Some(bytes.map_or(FAULT, |bytes| self.bytes(pointee, bytes)))
        };
        probe::pointees(self.probe(ty)).filter_map(verdict).sum()
    }

    /// Judges the first object of a claim.
    pub(super) fn claim(self, chunk: u32, claim: Claim) -> Verdict {
        let objects = self.sink.view_of(claim).kind.objects;
        let object = self.chunks.content(chunk).from(objects.offset);
        if claim.count == 0 {
            NOTHING
        } else {
            run::<false>(&self, self.probe(objects.ty), &object)
        }
    }
}

pub(super) fn judge_claim(tracer: &mut Tracer<'_>, chunk: u32, claim: Claim) -> Verdict {
    tracer.schema.prepare_probe(tracer.sink.view_of(claim).kind.objects.ty);
    Judge::of(tracer).claim(chunk, claim)
}

/// Judges the object at an address.
pub(super) fn judge_at(tracer: &mut Tracer<'_>, ty: TypeId, address: u64) -> Verdict {
    match tracer.chunks.image.bytes(address, tracer.size_of(ty)) {
        Some(bytes) => judge(tracer, ty, bytes),
        None => FAULT,
    }
}

#[inline]
pub(super) fn judge(tracer: &mut Tracer<'_>, ty: TypeId, bytes: &[u8]) -> Verdict {
    tracer.schema.prepare_probe(ty);
    Judge::of(tracer).bytes(ty, bytes)
}

/// What the variables and the untyped chunks that an object points to are worth, as what it says
/// they are.
pub(super) fn points_beyond(tracer: &mut Tracer<'_>, ty: TypeId, object: Object<'_>) -> f32 {
    let (chunks, mut sum) = (tracer.chunks, 0.0);
    tracer.schema.prepare_probe(ty);
    let pointees: Vec<_> = probe::pointees(Judge::of(tracer).probe(ty)).collect();
    for (address, ty) in pointees.into_iter().map(|(offset, ty)| (object.word(offset), ty)) {
        let mut target = match chunks.starting_at(address) {
            Some(chunk) if tracer.sink.strength_on(chunk) <= Some(Strength::Inferred) => {
                chunks.content(chunk).bytes
            }
            None if chunks.is_static(address) => chunks.object_at(address).bytes,
            _ => continue,
        };
        if tracer.schema.types[ty].is_pointer() {
            // A table of pointers is judged by the first that is set.
            target =
                &target[words_in(target).take(4096).position(|word| word != 0).unwrap_or(0) * 8..];
        } else if !tracer.schema.types[ty].is_record() {
            continue;
        }
        let verdict = judge(tracer, ty, target);
        sum += if verdict.faults > 0 {
            points::MISFIT
        } else {
            verdict.points.clamp(points::MISFIT, points::KNOWN) / 2.0
        };
    }
    sum
}

fn run<const ENDS_AT_FAULT: bool>(
    judge: &Judge<'_, '_>,
    probe: &[(u64, Check)],
    object: &Object<'_>,
) -> Verdict {
    let (chunks, mut verdict) = (judge.chunks, NOTHING);
    for &(offset, ref check) in probe {
        let worth_if = |holds: bool, points: f32| Verdict::worth(if holds { points } else { 0.0 });
        verdict += match *check {
            Check::Pointer(_) | Check::NoAddress if object.word(offset) == 0 => continue,
            Check::Pointer(pointee) => judge_pointer(judge, pointee, object.word(offset)),
            Check::Union(ref arms) => {
                let sound = arms
                    .iter()
                    .map(|arm| run::<true>(judge, arm, object))
                    .filter(|it| it.faults + it.misfits == 0);
                // The more arms there are, the likelier it is that one fits by chance.
                let best = sound.max_by(|a, b| a.points.total_cmp(&b.points)).unwrap_or_default();
                let chance = if best.points > 0.0 { 0.5 * (arms.len() as f32).ln() } else { 0.0 };
                Verdict { points: (best.points - chance).max(0.0), ..best }
            }
            Check::NoAddress if chunks.is_address(object.word(offset)) => MISFIT,
            Check::NoAddress => NOTHING,
            Check::Bool => match object.unsigned(offset, 1) {
                value @ 0..=1 => worth_if(value == 1, points::SMALL_NUMBER),
                _ => FAULT,
            },
            Check::Enum { size, bits } => match object.unsigned(offset, size) {
                value if value & !bits != 0 => FAULT,
                value => worth_if(value != 0, points::ENUMERATOR),
            },
            Check::Integer { size } => {
                // Any byte is small, so one says less than a wider number does.
                let limit = 1 << (size * 5).min(24);
                let value = object.unsigned(offset, size);
                worth_if(
                    (1..limit).contains(&value),
                    points::SMALL_NUMBER * size.min(4) as f32 / 4.0,
                )
            }
            Check::Float { size } => judge_float(object.unsigned(offset, size), size),
            Check::Text { size } => {
                let bytes = object.from(offset).bytes;
                let length = text_length(chunks, &bytes[..bytes.len().min(size as usize)]);
                worth_if(length >= Some(3), points::TEXT)
            }
            Check::Owner { ref address, ref bytes } => {
                let [address, bytes] =
                    [address, bytes].map(|it| it.unsigned(chunks.image, object.from(offset)));
                match address.and_then(|address| chunks.around(address)).zip(bytes) {
                    Some(((chunk, _), bytes)) if chunks.nearly_fills(chunk, bytes) => {
                        Verdict::hit(points::KNOWN)
                    }
                    _ => NOTHING,
                }
            }
            Check::Choice { size, ref arms } => {
                let value = object.unsigned(offset, size);
                let with = |wanted: Option<u64>| arms.iter().find(|(each, _)| *each == wanted);
                match with(Some(value)).or_else(|| with(None)) {
                    Some((named, arm)) => [
                        worth_if(*named > Some(0), points::ENUMERATOR),
                        run::<ENDS_AT_FAULT>(judge, arm, object),
                    ]
                    .into_iter()
                    .sum(),
                    None => FAULT,
                }
            }
        };
        if ENDS_AT_FAULT && verdict.faults > 0 {
            break;
        }
    }
    verdict
}

fn judge_float(bits: u64, size: u64) -> Verdict {
    let (value, points) = match size {
        4 => (f64::from(f32::from_bits(bits as u32)), points::ENUMERATOR),
        8 => (f64::from_bits(bits), points::FITTING),
        _ => return NOTHING,
    };
    match value.abs() {
        1e-9..1e15 => Verdict::worth(points),
        // An integer reads as a number that is too small to be real.
        1e-323..1e-38 => MISFIT,
        _ => NOTHING,
    }
}

fn judge_pointer(judge: &Judge<'_, '_>, pointee: Pointee, address: u64) -> Verdict {
    let (chunks, types) = (judge.chunks, judge.types);
    if address == 0 {
        return NOTHING;
    }
    let (chunk, offset) = match (chunks.target(address), pointee) {
        (Target::Outside, Pointee::Function) if chunks.is_constant(address) => {
            return Verdict::worth(points::CODE);
        }
        (Target::Outside, _) if !chunks.may_be_address(address) => return FAULT,
        (Target::Outside, Pointee::Character)
            if is_text(chunks, chunks.object_at(address).bytes) =>
        {
            return Verdict::worth(points::TEXT);
        }
        (Target::Outside, Pointee::Function) => return MISFIT,
        (Target::Outside, _) if address != u64::MAX => return Verdict::worth(points::ADDRESS),
        (_, Pointee::Function) if address != u64::MAX => return FAULT,
        (Target::Outside | Target::Free, _) => return NOTHING,
        (Target::Start(chunk), _) => (chunk, 0),
        (Target::Inside(chunk, offset), _) => (chunk, offset),
    };
    let known = judge.known(chunk);
    let (ty, least_size) = match pointee {
        Pointee::Unknown | Pointee::Function => return Verdict::worth(points::ADDRESS),
        Pointee::Character if known.is_some() && offset == 0 => return NOTHING,
        Pointee::Character => {
            let bytes = chunks.content(chunk).from(offset).bytes;
            let is_whole = offset == 0
                && text_length(chunks, bytes).is_some_and(|it| chunks.fills(chunk, it + 1));
            let is_text = is_text(chunks, bytes);
            let points = if is_text { points::TEXT } else { points::SMALL_NUMBER };
            return Verdict { hits: is_whole.into(), ..Verdict::worth(points) };
        }
        Pointee::Scalar(ty) => (ty, types[ty].size),
        Pointee::Record { ty, least_size } => (ty, least_size),
    };
    if let Some(objects) = known {
        let within = offset.checked_sub(objects.offset);
        let within =
            within.map(|at| if at < objects.stride { at } else { at % objects.stride.max(1) });
        let is_record = types[ty].is_record();
        if within.is_some_and(|within| judge.parts.explains(types, objects.ty, within, ty)) {
            return Verdict::hit(if is_record { points::KNOWN } else { points::FITTING });
        } else if is_record && offset == objects.offset && least_size <= chunks.capacity(chunk) {
            return Verdict { clashes: 1, ..MISFIT };
        }
    }
    match offset {
        0 if least_size > chunks.capacity(chunk) => FAULT,
        0 if chunks.fills(chunk, types[ty].size) => {
            // Any small type fills the smallest chunk, so a number's size says nothing.
            let is_telling = types[ty].is_record() && !chunks.is_roomy(chunk, types[ty].size);
            Verdict::hit(if is_telling { points::FITTING } else { points::ADDRESS })
        }
        // A record that is not flexible leaves a larger chunk unexplained, unless that is an array of it.
        0 if types[ty].is_record()
            && least_size == types[ty].size
            && !chunks.fills(chunk, chunks.capacity(chunk) / least_size * least_size) =>
        {
            Verdict::worth(points::SMALL_NUMBER)
        }
        _ if offset.is_multiple_of(types[ty].align.min(8)) => Verdict::worth(points::ADDRESS),
        _ => NOTHING,
    }
}

/// The length of the text that these bytes start with, if it can be read and ends in a NUL.
pub(super) fn text_length(chunks: &Chunks<'_>, bytes: &[u8]) -> Option<u64> {
    let length =
        bytes.iter().position(|&byte| byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r'))?;
    // An address can read as six letters and a NUL, depending on where the heap happens to lie.
    let is_address =
        || length == 6 && words_in(bytes).next().is_some_and(|it| chunks.is_address(it));
    (bytes[length] == 0 && str::from_utf8(&bytes[..length]).is_ok() && !is_address())
        .then_some(length as u64)
}

/// Whether the first few bytes can be read. The text need not end in a NUL.
fn is_text(chunks: &Chunks<'_>, bytes: &[u8]) -> bool {
    const ENOUGH: usize = 12;
    let start = &bytes[..bytes.len().min(ENOUGH)];
    text_length(chunks, start) >= Some(2)
        || start.len() == ENOUGH && start.iter().all(|byte| (b' '..=b'~').contains(byte))
}
