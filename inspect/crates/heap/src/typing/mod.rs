//! Gives each chunk a type, by following typed pointers from the program's variables.
//!
//! `scan` reads the `roots` by their pointer maps, and then each chunk that they reach, nearest
//! first. The `proposers` turn what it finds into claims, which go to one `sink`. `ranking` decides
//! between claims on one chunk, and `certainty` says at the end which counts are only bounds.
//!
//! `batches` says how threads share that work.

mod batches;
mod certainty;
mod claims;
mod plausibility;
mod pools;
mod proposers;
mod ranking;
mod reach;
mod result;
mod roots;
mod scan;
mod sink;
mod steps;
mod tables;
mod tracer;
mod trials;

use slabfit_binary::program::{Program, Types};

use super::memory::Image;
use super::{Error, Gap, debug_info, variables, walk};
use crate::graph::Chunks;
use crate::schema::{Hints, Schema};
pub(crate) use certainty::room::beyond_found;
pub(crate) use certainty::{Range, Reason};
pub use claims::Evidence;
pub(crate) use claims::{Claim, Count, View};
pub(crate) use pools::Part;
pub use result::HintOutcome;
pub(crate) use result::Typing;
use sink::Sink;
use tracer::Tracer;
pub use trials::Trial;

/// A pass is repeated when a type that led to others proves wrong. Few heaps need a third.
const MAX_PASSES: usize = 6;

/// Takes the chunks typed so far, and the number of all.
pub(crate) type Progress<'a> = dyn Fn(u64, u64) + Sync + 'a;

pub(crate) struct Options<'a> {
    pub(crate) hints: &'a [Hints],
    pub(crate) progress: &'a Progress<'a>,
}

/// Reads the debug info, walks the heap and types its chunks. The result borrows from the debug
/// info, so it is lent to `then`.
pub(crate) fn with_typing<R>(
    image: &Image,
    options: &Options<'_>,
    then: impl FnOnce(&mut Typing<'_>) -> R,
) -> Result<R, Error> {
    with_tracer(image, options, |tracer, roots, gaps| then(&mut Typing::new(tracer, roots, gaps)))
}

pub(crate) fn look_alikes(image: &Image, options: &Options<'_>) -> Result<Vec<Trial>, Error> {
    with_tracer(image, options, |mut tracer, _, _| trials::run(&mut tracer))
}

fn with_tracer<R>(
    image: &Image,
    options: &Options<'_>,
    then: impl FnOnce(Tracer<'_>, &roots::Roots<'_>, Vec<Gap>) -> R,
) -> Result<R, Error> {
    let (found, mut gaps) = debug_info::load(image);
    let program = Program::new(&found);
    gaps.extend(debug_info::damage(image, &program));

    let (heap, (variables, deep_stack)) = rayon::join(
        || walk::walk(image, &walk::structs::Lookup::new(&program)),
        || variables::all(image, &program),
    );
    let heap = heap?;
    gaps.extend(deep_stack);

    let (chunks, sink) = rayon::join(|| Chunks::new(image, &heap), || Sink::new(heap.chunks.len()));
    let schema = Schema::new(Types::new(&program), options.hints, &variables)?;
    let mut tracer = Tracer::new(&chunks, schema, sink, options.progress);
    let roots = roots::Roots::new(&chunks, &mut tracer.schema, variables);
    let is_settled = (1..=MAX_PASSES).any(|pass| {
        if pass > 1 {
            tracer.start_again();
        }
        trace(&mut tracer, &roots, pass == MAX_PASSES)
    });
    gaps.extend((!is_settled).then_some(Gap::UnsettledTypes));
    Ok(then(tracer, &roots, gaps))
}

/// One pass. Returns false if it must be repeated.
fn trace(tracer: &mut Tracer<'_>, roots: &roots::Roots<'_>, is_last: bool) -> bool {
    /// What one search finds can make the next succeed.
    const MAX_SEARCHES: usize = 3;
    let scan_all = |tracer: &mut Tracer<'_>, group: &[roots::Root<'_>]| {
        group
            .iter()
            .for_each(|root| scan::object(tracer, &root.pointers, root.object(), tables::ROOT));
    };
    // What a global holds is credited to it, even if some frame also points there.
    for group in [&roots.statics, &roots.locals] {
        scan_all(tracer, group);
        proposers::drain(tracer);
    }
    scan_all(tracer, &roots.contexts);
    proposers::finish(tracer);
    proposers::hinted::add_roots(tracer, false);
    proposers::finish(tracer);
    if tracer.sink.pass.is_tainted && !is_last {
        return false;
    }
    tracer.sink.pass.is_speculative = true;
    proposers::finish(tracer);
    for _ in 0..MAX_SEARCHES {
        if tracer.schema.types.program.is_empty()
            || !proposers::populations::lost::search(tracer, roots)
        {
            break;
        }
    }
    proposers::vtables::find_unreached(tracer);
    proposers::hinted::add_roots(tracer, true);
    proposers::finish(tracer);
    !tracer.sink.pass.is_tainted
}
