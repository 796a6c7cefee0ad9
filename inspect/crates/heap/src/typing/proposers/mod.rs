//! Each proposer reads memory and the schema, and writes claims to the sink.

pub(super) mod containers;
pub(super) mod hinted;
mod lengths;
mod lists;
pub(super) mod pointers;
pub(super) mod populations;
mod precedents;
pub(super) mod speculative;
mod tags;
pub(super) mod unions;
pub(super) mod vtables;

use super::tracer::Tracer;
use super::{ranking, scan};

/// What waits until the plain pointers have run out, because by then there are more objects to
/// learn from.
#[derive(Default)]
pub(super) struct Agenda {
    arrays: lengths::Arrays,
    lists: lists::Lists,
    unions: unions::Unions,
    speculative: speculative::Objects,
    populations: populations::Populations,
    precedents: precedents::Precedents,
}

/// Follows all that is pending, the surest first.
pub(super) fn drain(tracer: &mut Tracer<'_>) {
    loop {
        scan::claimed_chunks(tracer);
        let has_settled = lengths::settle(tracer)
            || lists::settle(tracer)
            || tracer.sink.pass.is_speculative
                && (unions::settle(tracer)
                    || speculative::settle(tracer)
                    || populations::settle(tracer));
        if !has_settled {
            return;
        }
    }
}

/// Also resolves the conflicts and, once tracing is speculative, the populations that are left.
pub(super) fn finish(tracer: &mut Tracer<'_>) {
    drain(tracer);
    while ranking::resolve_conflicts(tracer)
        || tracer.sink.pass.is_speculative && populations::settle_leftovers(tracer)
    {
        drain(tracer);
    }
}
