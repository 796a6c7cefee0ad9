//! Memory that may or may not hold live objects: spare capacity, or what an interior pointer leads
//! to. It is scanned last, and so takes only the chunks that nothing better has claimed.

use foldhash::HashSet;
use slabfit_binary::program::TypeId;

use crate::graph::Object;
use crate::typing::claims::Strength;
use crate::typing::plausibility::judge;
use crate::typing::scan;
use crate::typing::tracer::Tracer;

#[derive(Default)]
pub(super) struct Objects {
    pub(super) pending: Vec<Run>,
    seen: HashSet<(u64, TypeId)>,
}

/// Objects side by side.
pub(super) struct Run {
    pub(super) address: u64,
    pub(super) ty: TypeId,
    pub(super) count: u64,
    pub(super) holder: u32,
    /// They are skipped if this chunk has been given a type meanwhile.
    pub(super) unless_typed: Option<u32>,
}

/// Queues `count` objects that may not be live.
pub(in crate::typing) fn defer(
    tracer: &mut Tracer<'_>,
    address: Option<u64>,
    ty: TypeId,
    count: u64,
    holder: u32,
) {
    if let Some(address) = address
        && count > 0
        && !tracer.schema.descriptor(ty).pointers.is_empty()
    {
        tracer.agenda.speculative.pending.push(Run {
            address,
            ty,
            count,
            holder,
            unless_typed: None,
        });
    }
}

/// Returns whether any were pending.
pub(super) fn settle(tracer: &mut Tracer<'_>) -> bool {
    let pending = std::mem::take(&mut tracer.agenda.speculative.pending);
    for run in &pending {
        let strength = run.unless_typed.and_then(|chunk| tracer.sink.strength_on(chunk));
        let key = (run.address, tracer.schema.types[run.ty].identity);
        if strength > Some(Strength::Scalar) || !tracer.agenda.speculative.seen.insert(key) {
            continue;
        }
        let descriptor = tracer.schema.descriptor(run.ty);
        for address in (0..run.count).map(|index| run.address + index * descriptor.size) {
            let Some(bytes) = tracer.chunks.image.bytes(address, descriptor.size) else { break };
            if bytes.iter().any(|&byte| byte != 0) && judge(tracer, run.ty, bytes).faults == 0 {
                let object = Object { bytes, address: Some(address) };
                scan::object(tracer, &descriptor.pointers, object, run.holder);
            }
        }
    }
    !pending.is_empty()
}
