//! Tries every struct of the program on a sample of a population.
//!
//! A candidate's fit is what its members make of the objects' contents, on average. The program's
//! code adds a prior, which decides between small structs. A margin over the runner-up means nothing
//! without a fit, because a lone candidate of the right size has no runner-up.

use slabfit_binary::program::{Shape, TypeId};
use slabfit_layout::names::stem;

use super::candidates::{self, has_trailer};
use crate::graph::Object;
use crate::schema::probe::{Check, Pointee};
use crate::schema::siblings::{Meaning, words};
use crate::schema::{Role, records, wrappers};
use crate::typing::plausibility::{
    FAULT, Judge, MISFIT, Verdict, judge, points, points_beyond, text_length,
};
use crate::typing::pools::MIN_POOL_SIZE;
use crate::typing::tracer::Tracer;

/// An object may follow a header of at most this many bytes in its chunk.
pub(in crate::typing) const MAX_HEADER: u64 = 64;
/// What a type gains from having been found behind the same pointer before.
const FAMILIARITY: f32 = 3.0;
/// How many rivals each object of an accepted population is checked against.
const RIVALS: usize = 2;
const FINALISTS: usize = 12;
/// What it costs a type if its chunk is larger than the allocator would usually have given it.
const ROOMINESS: f32 = -2.0;
/// What it costs if the pointer must carry a tag to lead to it.
const UNALIGNED: f32 = -1.5;

pub(in crate::typing) struct Population<'p> {
    /// Where the pointers lead: at most a sample's worth.
    pub(in crate::typing) addresses: &'p [u64],
    /// What they are declared to lead to, which a candidate must contain.
    pub(in crate::typing) declared: Option<TypeId>,
    /// Set if the objects share their chunks.
    pub(in crate::typing) spacing: Option<Spacing>,
    /// The type of the objects that the pointers are in.
    pub(in crate::typing) holder: TypeId,
    pub(in crate::typing) familiar: &'p [TypeId],
    /// A type to leave out, to see whether another passes for it.
    pub(in crate::typing) excluded: Option<TypeId>,
}

/// What the distances between the objects in a pool say about their size.
#[derive(Clone, Copy)]
pub(in crate::typing) enum Spacing {
    /// They lie at this step, which is their size but for rounding.
    Regular(u64),
    /// Other things lie between them, and the nearest are this far apart.
    AtLeast(u64),
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::typing) struct Candidate {
    pub(in crate::typing) ty: TypeId,
    /// How far into the object the pointer leads.
    pub(in crate::typing) shift: u64,
    /// Whether it is a candidate because its own pointer marks where it ends.
    pub(super) has_trailer: bool,
    /// Where its flexible array starts, if it has one.
    pub(super) tail_offset: Option<u64>,
    pub(super) is_tagged: bool,
    pub(super) fit: f32,
    /// What speaks for it outside the objects: the chunks that they point to, and the code.
    pub(super) beyond: f32,
    pub(super) prior: f32,
}

impl Candidate {
    fn backing(&self) -> f32 {
        self.beyond + self.prior
    }
}

pub(in crate::typing) struct Choice {
    pub(in crate::typing) best: Candidate,
    /// The nearest others, even those that fail on part of the population.
    rivals: Vec<Candidate>,
    pub(in crate::typing) runner_up: Option<TypeId>,
    pub(in crate::typing) fit: f32,
    pub(in crate::typing) margin: f32,
    pub(in crate::typing) is_pooled: bool,
    is_declared: bool,
    /// Whether the evidence is so strong that no other type is plausible.
    pub(in crate::typing) is_sure: bool,
}

impl Choice {
    /// `None` if this object cannot have the type. Otherwise whether it surely has.
    pub(in crate::typing) fn check(&self, tracer: &mut Tracer<'_>, address: u64) -> Option<bool> {
        let own = judge_one(tracer, &self.best, address, self.is_pooled);
        let beats = |rival: &Candidate| {
            let theirs = judge_one(tracer, rival, address, self.is_pooled);
            theirs.faults > 0
                || own.points + self.best.backing() >= theirs.points + rival.backing() + 1.0
        };
        let is_typical = own.misfits == 0
            || self.is_declared
            || own.points >= self.fit.max(points::KNOWN) * 0.75;
        (own.faults == 0 && (self.is_declared || own.points > -1.0))
            .then(|| self.is_sure && is_typical && self.rivals.iter().all(beats))
    }
}

/// The type of a population, if one stands out.
pub(in crate::typing) fn choose(
    tracer: &mut Tracer<'_>,
    population: &Population<'_>,
) -> Option<Choice> {
    let (count, is_pooled) = (population.addresses.len(), population.spacing.is_some());
    let (mut sound, mut partly_sound) = (Vec::new(), Vec::new());
    for mut candidate in candidates::of(tracer, population)? {
        let (mut total, mut failures, mut judged) = (0.0, 0, 0);
        for &address in population.addresses {
            let verdict = judge_one(tracer, &candidate, address, is_pooled);
            // A large object may have one member that is not what it is declared to be.
            let is_failure = verdict.faults > 0
                || population.declared.is_none()
                    && verdict.misfits > verdict.hits / 4 + u32::from(verdict.points > 20.0);
            (total, failures, judged) =
                (total + verdict.points, failures + usize::from(is_failure), judged + 1);
            if failures == judged && judged * 4 > count {
                break;
            }
        }
        candidate.fit = total / judged as f32;
        if failures * 10 <= count {
            sound.push(candidate);
        } else if failures < judged {
            partly_sound.push(candidate);
        }
    }
    let (least_fit, least_margin) = thresholds(tracer, population);
    // The few that are near the best are told apart by what their pointers lead to.
    sound.sort_by(|a, b| b.fit.total_cmp(&a.fit));
    if sound.first().is_some_and(|best| best.fit >= points::ADDRESS) {
        for each in sound.iter_mut().take(FINALISTS) {
            let beyond = |&address: &u64| {
                points_beyond(tracer, each.ty, tracer.chunks.object_at(address - each.shift))
            };
            each.beyond =
                population.addresses.iter().take(8).map(beyond).sum::<f32>() / count.min(8) as f32;
        }
    }
    let best_fit = sound.iter().map(|it| it.fit).max_by(f32::total_cmp)?;
    let familiar: Vec<TypeId> = sound
        .iter()
        .map(|it| it.ty)
        .filter(|&ty| {
            population.familiar.iter().any(|&it| records::is_same(&tracer.schema.types, it, ty))
        })
        .collect();
    let is_familiar = |candidate: &Candidate| familiar.contains(&candidate.ty);
    if best_fit < least_fit && !sound.iter().any(is_familiar) {
        return None;
    }
    // Reading the program's functions takes a while, and is needless if there is no choice.
    if sound.len() + partly_sound.len() > 1 || best_fit < 9.0 && population.declared.is_none() {
        let (all, types, _) = tracer.schema.candidates();
        for each in sound.iter_mut().chain(&mut partly_sound) {
            each.prior =
                all.prior(types, each.ty, population.declared.unwrap_or(population.holder));
        }
    }

    let types = &tracer.schema.types;
    let tag = tag_word(tracer, population);
    for each in &mut sound {
        let is_named =
            tag.as_ref().is_some_and(|tag| words(stem(&types[each.ty].name)).contains(tag));
        each.beyond += if is_named { points::KNOWN } else { 0.0 };
    }
    // The code cannot tell namesakes apart, but one may be known to be on the heap.
    let is_on_heap = |it: &Candidate| tracer.agenda.populations.has_seen(types[it.ty].identity);
    let on_heap: Vec<&str> =
        sound.iter().filter(|it| is_on_heap(it)).map(|it| types[it.ty].name.as_str()).collect();
    sound.retain(|it| is_on_heap(it) || !on_heap.contains(&types[it.ty].name.as_str()));
    let score =
        |it: &Candidate| it.fit + it.backing() + if is_familiar(it) { FAMILIARITY } else { 0.0 };
    // Of a wrapper and what it wraps, people mean the one that is the program's own.
    let is_telling = |it: &Candidate| {
        (matches!(types[it.ty].shape, Shape::Variants(_)), !wrappers::is_library(&types[it.ty]))
    };
    sound.sort_by(|a, b| score(b).total_cmp(&score(a)).then(is_telling(b).cmp(&is_telling(a))));
    partly_sound.sort_by(|a, b| score(b).total_cmp(&score(a)));
    let best = sound[0];
    let is_rival = |other: &&Candidate| {
        let (ours, theirs) = (&types[best.ty], &types[other.ty]);
        let wraps = |outer, inner| records::has_part(types, outer, 0, inner);
        ours.name != theirs.name
            && !(ours.size == theirs.size && (wraps(best.ty, other.ty) || wraps(other.ty, best.ty)))
    };
    let runner_up = sound.iter().find(is_rival).copied();
    let lead =
        |by: &dyn Fn(&Candidate) -> f32| runner_up.map_or(f32::INFINITY, |it| by(&best) - by(&it));
    let (margin, own_margin) = (lead(&score), lead(&|it| it.fit + it.backing()));
    // A poor fit says so little that the code must speak for the type too.
    let (is_declared, evidence) = (population.declared.is_some(), best.fit + best.beyond);
    let is_backed = is_declared || best.beyond > -1.0 && (evidence >= 4.0 || best.prior >= 3.0);
    let stands_alone = best.fit >= least_fit && own_margin >= least_margin && is_backed;
    // A flexible array fits any chunk, so a declared part does not make a few such objects sure.
    let is_sure = stands_alone
        && (is_declared && (count >= 4 || best.tail_offset.is_none())
            || evidence >= 9.0
            || best.prior >= 5.0 && own_margin >= 3.0);
    let others = sound
        .iter()
        .filter(is_rival)
        .take(RIVALS)
        .chain(partly_sound.iter().filter(is_rival).take(RIVALS));
    (stands_alone || is_familiar(&best) && best.fit >= least_fit.min(1.5) && margin >= 2.0).then(
        || Choice {
            best,
            rivals: others.copied().collect(),
            runner_up: runner_up.map(|it| it.ty),
            fit: best.fit,
            margin,
            is_pooled,
            is_declared,
            is_sure,
        },
    )
}

/// The last word of the enumerator in a declared header, which is often in its struct's name too.
fn tag_word(tracer: &Tracer<'_>, population: &Population<'_>) -> Option<String> {
    let types = &tracer.schema.types;
    let (tag, size) = records::selectors(types, population.declared?, 0).into_iter().next()?;
    let Shape::Enum { values } = &types[tag.ty].shape else { return None };
    let mut found =
        population.addresses.iter().map(|&it| tag.read(tracer.chunks.object_at(it).bytes, size));
    let value = found.next()?.filter(|&first| found.all(|other| other == Some(first)))?;
    words(&values.iter().find(|(_, each)| *each as u64 == value)?.0).pop()
}

/// The least fit and the least margin. The fewer the objects, the more each must show.
fn thresholds(tracer: &mut Tracer<'_>, population: &Population<'_>) -> (f32, f32) {
    let count = population.addresses.len();
    let Some(declared) = population.declared else {
        return match (count, population.spacing) {
            (32.., None) => (2.0, 2.0),
            (4.., None | Some(Spacing::Regular(_))) => (6.0, 2.0),
            _ => (10.0, 4.0),
        };
    };
    // A candidate must explain as much as the declared type does, or an array of it. Unless that
    // type is made to be a header, and is too small for the chunk, it must explain more.
    let header = tracer.schema.descriptor(declared);
    if header.role == Role::Link {
        return (f32::MIN, 1.5);
    }
    let is_link = !records::links(&mut tracer.schema.types, declared).is_empty();
    let fit_of = |&address: &u64| {
        let (chunk, offset) = tracer.chunks.around(address).unwrap_or_default();
        let bytes = tracer.chunks.content(chunk).from(offset).bytes;
        let elements = bytes.chunks_exact(header.size.max(1) as usize).take(8);
        let verdicts: Vec<Verdict> = elements.map(|it| judge(tracer, declared, it)).collect();
        let is_array =
            offset == 0 && !is_link && verdicts.iter().all(|it| it.faults + it.misfits == 0);
        verdicts.iter().take(if is_array { 8 } else { 1 }).map(|it| it.points).sum::<f32>()
    };
    let fit = population.addresses.iter().map(fit_of).sum::<f32>() / count as f32;
    let first = tracer.chunks.starting_at(population.addresses[0]);
    let is_enough = first.is_some_and(|chunk| tracer.chunks.is_usual(chunk, header.size));
    let is_header =
        !is_enough && (is_link || !header.selectors.is_empty() && header.size <= MAX_HEADER);
    (fit + if is_header { -0.01 } else { 1.0 }, 1.5)
}

fn judge_one(
    tracer: &mut Tracer<'_>,
    candidate: &Candidate,
    address: u64,
    is_pooled: bool,
) -> Verdict {
    let (chunks, ty) = (tracer.chunks, candidate.ty);
    let Some((chunk, start)) = chunks.around(address.wrapping_sub(candidate.shift)) else {
        return FAULT;
    };
    let (object, size) = (chunks.content(chunk).from(start), tracer.size_of(ty));
    let has_trailer = candidate.has_trailer && has_trailer(object, size);
    let hinted =
        tracer.schema.hints.size_of(tracer.schema.types[ty].identity, chunks.image, object);
    let is_as_hinted =
        hinted.is_some_and(|(bytes, _)| chunks.fills(chunk, bytes.saturating_add(start)));
    let has_size = is_as_hinted
        || is_pooled && size <= object.bytes.len() as u64
        || chunks.fills(chunk, start + size);
    if !has_size && !has_trailer && candidate.tail_offset.is_none() {
        return FAULT;
    }
    let mut verdict = judge(tracer, ty, object.bytes);
    if verdict.faults > 0 {
        return verdict;
    }
    verdict += judge_self_pointers(Judge::of(tracer), ty, object);
    // A string or a vector is often known by its elements, which follow its header.
    if candidate.shift > 0 && candidate.tail_offset == Some(candidate.shift) {
        verdict += Verdict::worth(points::ADDRESS);
    } else if !candidate.shift.is_multiple_of(8) {
        verdict += Verdict::worth(UNALIGNED);
    }
    if is_as_hinted {
        verdict += Verdict::worth(points::FITTING);
    } else if has_trailer {
        verdict += Verdict::worth(points::ADDRESS);
    } else if candidate.tail_offset.is_some() && !is_pooled {
        verdict += judge_tail(tracer, ty, (chunk, start), chunks.is_usual(chunk, start + size));
    } else if !is_pooled && chunks.is_roomy(chunk, start + size) && size % 64 != 0 {
        verdict += Verdict::worth(ROOMINESS);
    }
    let schema = &mut tracer.schema;
    if candidate.is_tagged {
        verdict += match schema.libraries.tagged_type(&mut schema.types, object.unsigned(0, 4)) {
            Some(tagged) if !has_trailer && records::has_part(&schema.types, ty, 0, tagged) => {
                // The first few tags are also the commonest counts.
                Verdict::worth(if object.unsigned(0, 4) < 32 { 0.0 } else { points::KNOWN })
            }
            _ => FAULT,
        };
    }
    verdict
}

/// A pointer to one of the object's own members, of just its type, is as good as one to a known object.
fn judge_self_pointers(judge: Judge<'_, '_>, ty: TypeId, object: Object<'_>) -> Verdict {
    let (probe, types) = (judge.probe(ty), judge.types);
    let is_own = |(offset, check): &&(u64, Check)| {
        let within = object.word(*offset).wrapping_sub(object.address.unwrap_or(0));
        matches!(check, Check::Pointer(Pointee::Record { ty: part, .. }) if (8..types[ty].size).contains(&within) && records::has_part(types, ty, within, *part))
    };
    Verdict::worth(probe.iter().filter(is_own).count() as f32 * (points::KNOWN - points::ADDRESS))
}

/// A flexible array fits any chunk, so it must show that it explains this one.
fn judge_tail(
    tracer: &mut Tracer<'_>,
    ty: TypeId,
    (chunk, start): (u32, u64),
    has_size: bool,
) -> Verdict {
    let (chunks, descriptor) = (tracer.chunks, tracer.schema.descriptor(ty));
    let object = chunks.content(chunk).from(start);
    let Some(tail) = descriptor.tail.as_ref().filter(|it| it.offset <= object.bytes.len() as u64)
    else {
        return FAULT;
    };
    let fills = |length: u64| chunks.fills(chunk, length.saturating_add(start));
    let lengths = tail.siblings.iter().filter(|it| !it.is_exponent()).filter_map(|sibling| {
        let bytes = sibling.value(object, 1).checked_mul(tail.stride).filter(|&it| it > 0)?;
        let starts = [tail.offset, descriptor.size, descriptor.size + tail.stride];
        let points =
            if sibling.meaning < Meaning::Start { points::FITTING } else { points::ADDRESS };
        starts.iter().any(|at| fills(at.saturating_add(bytes))).then_some(points)
    });
    let mut verdict = Verdict::worth(lengths.fold(0.0, f32::max));
    let data = object.from(tail.offset).bytes;
    // Any buffer has room for a long array, and its first element may make sense by chance.
    let is_any_buffer =
        verdict.points == 0.0 && !tail.pointers.is_empty() && data.len() as u64 >= MIN_POOL_SIZE;
    if tail.pointers.is_empty() {
        let text = text_length(data).filter(|&it| {
            tail.stride == 1 && it >= 2 && chunks.nearly_fills(chunk, start + tail.offset + it + 1)
        });
        let aligned = object.from(tail.offset.next_multiple_of(8)).bytes;
        verdict += match text {
            Some(_) => Verdict::worth(points::TEXT),
            None if !has_size && chunks.named_in(&aligned[..aligned.len().min(64)]).count() > 0 => {
                MISFIT
            }
            None => Verdict::default(),
        };
    } else if !tail.is_old_style || !has_size {
        let mut elements = data.chunks_exact(tail.stride as usize).skip(tail.is_old_style.into());
        // What the allocator has added may hold anything.
        let first = elements.next().map(|it| judge(tracer, tail.element, it)).unwrap_or_default();
        // And any address will do for a `void *`.
        let is_idle = has_size && first.faults + first.misfits > 0
            || first.faults + first.misfits == 0
                && tracer.schema.types[tail.element].name == "void *";
        verdict += if is_idle { Verdict::default() } else { first };
    }
    verdict.points = if is_any_buffer { verdict.points.min(0.0) } else { verdict.points };
    verdict += if verdict.points <= 0.0 && !has_size { MISFIT } else { Verdict::default() };
    verdict
}
