//! The variables that are in scope where a frame has stopped.

use super::Variable;
use super::expression::Surroundings;
use super::unwind::Frame;
use crate::memory::Image;
use slabfit_binary::program::{Entry, EntryId, Program, is_static_location};

/// A function, an inlined call or a block that the frame has stopped in.
struct Scope {
    depth: isize,
    function: String,
    frame_base: Option<u64>,
}

pub(super) fn add_variables<'a>(
    image: &Image,
    program: &Program<'a>,
    (frame, number): (&Frame, usize),
    found: &mut Vec<Variable>,
) -> Option<()> {
    let (module, _) = image.module_at(frame.address)?;
    let address = frame.address.wrapping_sub(image.modules()[module].bias);
    let function = program.function_at(module, address)?;
    let unit = program.unit(function.unit);
    let covers = |entry: &Entry<'a>| {
        let has_code = entry.has_attr(gimli::DW_AT_low_pc) || entry.has_attr(gimli::DW_AT_ranges);
        !has_code && entry.tag() == gimli::DW_TAG_lexical_block
            || program.covers(function.unit, entry, address)
    };
    let surroundings = Surroundings::new(image, Some(frame)).in_unit(program, function.unit);
    let within = |frame_base| Surroundings { frame_base, ..surroundings };

    let mut scopes: Vec<Scope> = Vec::new();
    let mut entries = unit.entries_at_offset(function.offset()).ok()?;
    let mut is_first = true;
    while let Some(entry) = entries.next_dfs().ok()?.filter(|entry| is_first || entry.depth() > 0) {
        let (id, depth) = (EntryId::new(function.unit, entry.offset()), entry.depth());
        let name = || program.declared_name(id).unwrap_or_default();
        if std::mem::take(&mut is_first) {
            let frame_base = entry
                .attr_value(gimli::DW_AT_frame_base)
                .and_then(|base| within(None).frame_base(base));
            scopes.push(Scope { depth, function: name(), frame_base });
            continue;
        }
        while scopes.pop_if(|scope| scope.depth >= depth).is_some() {}
        let Some(scope) = scopes.last().filter(|scope| scope.depth + 1 == depth) else { continue };
        let frame_base = scope.frame_base;
        match entry.tag() {
            gimli::DW_TAG_inlined_subroutine if covers(entry) => {
                scopes.push(Scope { depth, function: name(), frame_base })
            }
            gimli::DW_TAG_lexical_block if covers(entry) => {
                scopes.push(Scope { depth, function: scope.function.clone(), frame_base });
            }
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                let expression =
                    entry.attr(gimli::DW_AT_location).and_then(|location| location.exprloc_value());
                if !expression.is_some_and(|expression| is_static_location(expression.0.slice())) {
                    let function =
                        Some(scope.function.split('<').next().unwrap_or_default().to_owned());
                    let variable = |place| Variable {
                        entry: program.origin(id),
                        name: name(),
                        function,
                        scope: (true, number),
                        place,
                    };
                    found.extend(within(frame_base).place_of(id).map(variable));
                }
            }
            _ => {}
        }
    }
    Some(())
}
