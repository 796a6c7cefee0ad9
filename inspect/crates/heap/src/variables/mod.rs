//! The variables that tracing starts from: globals, thread-locals, and those of every frame.

mod expression;
mod locals;
mod locations;
pub(crate) mod threads;
mod unwind;

use slabfit_binary::program::{EntryId, Program};

use crate::Gap;
use crate::memory::Image;
use expression::Surroundings;
pub(crate) use locations::Place;

pub(crate) struct Variable {
    pub(crate) entry: EntryId,
    pub(crate) name: String,
    /// `None` for a variable that is in no frame.
    pub(crate) function: Option<String>,
    /// Variables with the same number are declared together, in one unit or one frame.
    pub(crate) scope: (bool, usize),
    pub(crate) place: Place,
}

impl Variable {
    pub(crate) fn address(&self) -> Option<u64> {
        match self.place {
            Place::Memory(address) => Some(address),
            Place::Assembled(_) => None,
        }
    }
}

/// Every variable that can be found, and why some may be missing.
pub(crate) fn all(image: &Image, program: &Program<'_>) -> (Vec<Variable>, Option<Gap>) {
    let blocks = threads::local_blocks(image);
    let mut found = Vec::new();
    let mut seen = foldhash::HashSet::default();
    for entry in program.statics() {
        let module = program.module_of(entry.unit);
        let mut surroundings = Surroundings::new(image, None).in_unit(program, entry.unit);
        let mut places = Vec::from_iter(surroundings.place_of(entry));
        // A constant cannot point to the heap.
        if let [Place::Memory(address)] = places[..]
            && !image.modules()[module].data().any(|range| range.contains(&address))
        {
            continue;
        }
        if places.is_empty() {
            for block in blocks.iter().filter(|block| block.module == module) {
                surroundings.thread_block = Some(block.address);
                places.extend(surroundings.place_of(entry));
            }
        }
        for place in places {
            // An inline function's static is described by every unit that uses it.
            let is_new = match place {
                Place::Memory(address) => seen.insert((address, program.declared_name(entry))),
                Place::Assembled(_) => true,
            };
            if is_new && let Some(name) = program.variable_name(entry) {
                let entry = program.origin(entry);
                found.push(Variable {
                    entry,
                    name,
                    function: None,
                    scope: (false, entry.unit as usize),
                    place,
                });
            }
        }
    }
    let (mut numbers, mut gap) = (0.., None);
    for thread in image.threads() {
        let frames = unwind::frames(image, thread);
        if frames.len() == unwind::MAX_FRAMES {
            gap = Some(Gap::DeepStack { frames: frames.len() as u64 });
        }
        for numbered in frames.iter().rev().zip(&mut numbers) {
            locals::add_variables(image, program, numbered, &mut found);
        }
    }
    (found, gap)
}
