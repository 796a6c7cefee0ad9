//! Names the pointers from outside the heap, and ranks them by how long they are likely to last.

use super::objects::{Labels, member_label};
use crate::graph::pointers::{Origin, Pointer, Scanner};
use crate::graph::roots::RootKind;
use crate::memory::Image;
use crate::typing::Typing;
use crate::variables::{self, Place, Variable};

/// In the order in which they best explain why an object is alive.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// A global or a thread-local variable.
    Variable,
    /// A variable of a frame.
    Local,
    /// Memory that lasts, and that no debug info describes.
    Unnamed,
    /// A register, any other word of a stack, or a context's label. Few of these own what they
    /// point to.
    Incidental,
}

pub(super) struct Anchor {
    pub(super) rank: Rank,
    pub(super) label: u32,
    pub(super) pointer: Pointer,
}

/// Sorted by rank.
pub(super) fn all(typing: &mut Typing<'_>, labels: &mut Labels) -> Vec<Anchor> {
    let (image, program, scanner) =
        (typing.image, typing.types.program, Scanner::new(typing.chunks));
    let mut roots = scanner.roots().pointers;
    roots.sort_by_key(|(_, pointer)| pointer.at);
    let (mut anchors, mut is_named) = (Vec::new(), vec![false; roots.len()]);
    for variable in variables::all(image, program).0 {
        let ty = typing.types.at(program.type_of(variable.entry));
        let (rank, name) = rank_and_name(&variable);
        let mut add = |offset: u64, pointer: Pointer| {
            let label = labels.named(&member_label(&typing.types, &name, ty, offset));
            anchors.push(Anchor { rank, label, pointer });
        };
        match variable.place {
            Place::Assembled(bytes) => scanner.scan(0, &bytes, |pointer| add(pointer.at, pointer)),
            Place::Memory(start) => {
                let end = start.saturating_add(typing.types[ty].size.max(1));
                let [first, last] =
                    [start.max(1), end].map(|at| roots.partition_point(|it| it.1.at < at));
                for index in first..last {
                    if !std::mem::replace(&mut is_named[index], true) {
                        add(roots[index].1.at - start, roots[index].1);
                    }
                }
            }
        }
    }
    for ((origin, pointer), _) in roots.into_iter().zip(is_named).filter(|(_, is_named)| !is_named)
    {
        let is_incidental =
            matches!(origin, Origin::Register | Origin::Context | Origin::Area(RootKind::Stack));
        let rank = if is_incidental { Rank::Incidental } else { Rank::Unnamed };
        anchors.push(Anchor {
            rank,
            label: labels.named(&describe(image, origin, pointer.at)),
            pointer,
        });
    }
    anchors.sort_by_key(|anchor| anchor.rank);
    anchors
}

fn rank_and_name(variable: &Variable) -> (Rank, String) {
    match &variable.function {
        Some(function) => (Rank::Local, format!("{function}()::{}", variable.name)),
        None => (Rank::Variable, variable.name.clone()),
    }
}

fn describe(image: &Image, origin: Origin, address: u64) -> String {
    let text = match origin {
        Origin::Area(RootKind::Data(number)) => {
            let module = &image.modules()[number];
            return match module.symbol_at(address) {
                Some((symbol, _)) => format!("({symbol} in {})", module.file_name()),
                None => format!("(a variable of {})", module.file_name()),
            };
        }
        Origin::Area(RootKind::Runtime) => "(the C or C++ runtime)",
        Origin::Area(RootKind::Stack) => "(a thread's stack)",
        Origin::Area(RootKind::Mapping) => "(the program's own mapping)",
        Origin::Register => "(a register)",
        Origin::Context => "(a memory context)",
        Origin::SharedMemory => "(shared memory)",
        Origin::Kernel => "(an epoll instance)",
    };
    text.to_owned()
}
