//! Tries every struct of the program on a sample of a population.
//!
//! A candidate's fit is what its members make of the objects' contents, on average. The program's
//! code adds a prior, which decides between small structs. A margin over the runner-up means nothing
//! without a fit, because a lone candidate of the right size has no runner-up.

use slabfit_binary::program::{Shape, TypeId};
use slabfit_layout::names::stem;

use super::candidates;
use super::fit::{self, Fitting};
use crate::schema::siblings::words;
use crate::schema::{Role, records, wrappers};
use crate::typing::batches::judge_all;
use crate::typing::plausibility::{Judge, Verdict, judge, points, points_beyond};
use crate::typing::tracer::Tracer;

/// An object may follow a header of at most this many bytes in its chunk.
pub(in crate::typing) const MAX_HEADER: u64 = 64;
/// What a type gains from having been found behind the same pointer before.
const FAMILIARITY: f32 = 3.0;
/// How many rivals each object of an accepted population is checked against.
const RIVALS: usize = 2;
const FINALISTS: usize = 12;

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
    /// For each object of a batch, `None` if it cannot have the type, or else whether it surely has.
    pub(super) fn check(&self, tracer: &mut Tracer<'_>, addresses: &[u64]) -> Vec<Option<bool>> {
        let all = || [&self.best].into_iter().chain(self.rivals.iter().filter(|_| self.is_sure));
        let prepared: Vec<_> = all().map(|each| fit::prepare(tracer, each, addresses)).collect();
        let fittings = all()
            .zip(&prepared)
            .map(|(each, it)| Fitting::new(each, it.as_deref(), self.is_pooled));
        let fittings: Vec<Fitting<'_>> = fittings.collect();
        judge_all(tracer, addresses, &|judge, index| {
            let own = fittings[0].judge(judge, addresses[index], true);
            let beats = |rival: &Fitting<'_>| {
                let theirs = rival.judge(judge, addresses[index], true);
                theirs.faults > 0
                    || own.points + self.best.backing()
                        >= theirs.points + rival.candidate.backing() + 1.0
            };
            let is_typical = own.misfits == 0
                || self.is_declared
                || own.points >= self.fit.max(points::KNOWN) * 0.75;
            (own.faults == 0 && (self.is_declared || own.points > -1.0))
                .then(|| self.is_sure && is_typical && fittings[1..].iter().all(beats))
        })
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
        let prepared = fit::prepare(tracer, &candidate, population.addresses);
        let fitting = Fitting::new(&candidate, prepared.as_deref(), is_pooled);
        for &address in population.addresses {
            let verdict = fitting.judge(Judge::of(tracer), address, false);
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
