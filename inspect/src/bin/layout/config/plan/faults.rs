//! Gives a plan's fault its line or flag, and its remedy.

use anyhow::anyhow;
use slabfit_layout::edit::{Fault, PlanError, TypeFault};

use super::PlanFile;
use crate::config::toml_file::Place;
use crate::nearest::worded;
use crate::render::text::listed;

const STATE_IT: &str = "To state it, write { type = \"...\", size = N, align = N } in a plan file";

pub(super) fn located(error: &PlanError, plan: &PlanFile) -> anyhow::Error {
    let message = format!("{error}{}", remedy(error.fault()));
    match place(error, plan) {
        Some(place) => place.error(message),
        None => anyhow!(message),
    }
}

fn place<'a>(error: &PlanError, plan: &'a PlanFile) -> Option<&'a Place> {
    let Some(step) = error.step() else {
        let pin = plan.pins.iter().find(|pin| Some(pin.text.as_str()) == error.word())?;
        return Some(&pin.place);
    };
    let step = &plan.steps[step];
    let words = error.edit().map_or(&[][..], |edit| &step.edits[edit].words);
    let mut alike = words.iter().filter(|word| Some(word.text.as_str()) == error.word());
    let (first, second) = (alike.next(), alike.next());
    let word = match error.fault() {
        Fault::NamedTwice(_) | Fault::InTwoArms { .. } => second.or(first),
        // It is about the arm, which comes last.
        Fault::NotInUnion(_) => alike.next_back().or(second).or(first),
        _ => first,
    };
    Some(word.map_or(&step.place, |word| &word.place))
}

/// What follows the library's own words.
fn remedy(fault: &Fault) -> String {
    let remedy = match fault {
        Fault::UnknownMember { nearest, .. } | Fault::UnknownVariant { nearest, .. } => {
            return format!(".{}", worded(nearest.as_ref()));
        }
        Fault::AmbiguousMember { paths, .. } => {
            let paths: Vec<String> = paths.iter().map(|path| format!("`{path}`")).collect();
            return format!(
                " among {}. Give its dotted path, or for an arm, the name of a member in it",
                listed(&paths)
            );
        }
        Fault::Type(TypeFault::Unknown { nearest, .. }) => {
            return format!(".{} {STATE_IT}", worded(nearest.as_ref()));
        }
        Fault::NotNamedOnce => {
            return ": `add = [\"int count\"]` or `add.count = \"int\"`".to_owned();
        }
        Fault::Type(TypeFault::Ambiguous(_)) => STATE_IT,
        Fault::Type(TypeFault::Unsized(_)) => "Point to it",
        Fault::Future(_) => "Plan the types that it holds across an await",
        Fault::NotForEnums(_) => "Use box, remove or retype, or plan ENUM::VARIANT to add a field",
        Fault::RetypedVariant(_) => "Name one of them, as in `Variant.0`",
        Fault::NoBoxes => "Use outline",
        Fault::DeclaredElsewhere { .. } => "Plan that type",
        Fault::NamedTwice(_) | Fault::Nested { .. } => "Keep one",
        Fault::BackwardRange { .. } => "Swap the ends of the range",
        Fault::NotATypeAlone(_) => "Leave the name out",
        Fault::NotAnInteger { .. } => "Retype it first",
        Fault::InTwoArms { .. } => "A member that both need stays outside the union",
        Fault::DifferentArms { .. } => "Move one first",
        Fault::DuplicateStruct(_) => "Set `outline.name`",
        _ => return String::new(),
    };
    format!(". {remedy}")
}
