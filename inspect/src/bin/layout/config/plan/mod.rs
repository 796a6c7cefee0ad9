//! A plan as the user wrote it: the library's edits, with the place of each of their words.

mod faults;
mod file;
mod written;

use anyhow::bail;
use slabfit_binary::{Catalog, Definition};
use slabfit_layout::edit::{Edit, Order, Outcome, Plan};
use slabfit_layout::{Allocator, Form, RecordKind, Type};

use crate::config::toml_file::{Place, PlacedText};
pub(crate) use file::is_plan;
pub(crate) use written::WrittenEdit;

const LONGEST_MADE_UP_NAME: usize = 52;

#[derive(Default)]
pub(crate) struct PlanFile {
    /// `None` if flags are the whole plan.
    pub(crate) place: Option<Place>,
    pub(crate) type_name: Option<PlacedText>,
    pub(crate) count: Option<u64>,
    pub(crate) processes: Option<u64>,
    pub(crate) allocators: Vec<Allocator>,
    pub(crate) pins: Vec<PlacedText>,
    pub(crate) tail: Option<u64>,
    /// Only a flag sets it.
    pub(crate) order: Option<Order>,
    pub(crate) steps: Vec<Step>,
}

pub(crate) struct Step {
    pub(crate) name: String,
    place: Place,
    edits: Vec<WrittenEdit>,
}

impl PlanFile {
    /// Whether a step may name a type, which could be anywhere in the input.
    pub(crate) fn names_types(&self) -> bool {
        let mut edits = self.steps.iter().flat_map(|step| &step.edits);
        edits.any(|written| matches!(written.edit, Edit::Add { .. } | Edit::Retype { .. }))
    }

    pub(crate) fn has_boxes(&self) -> bool {
        let mut edits = self.steps.iter().flat_map(|step| &step.edits);
        edits.any(|written| matches!(written.edit, Edit::Box { .. }))
    }

    /// Applies the steps to one of the catalog's definitions.
    pub(crate) fn run(&self, catalog: &Catalog, subject: &Definition) -> anyhow::Result<Outcome> {
        let mut plan = Plan::new(subject.name(), subject.record());
        plan = plan.types(catalog.definitions().iter().flat_map(under_each_name));
        plan.order = self.order.unwrap_or(Order::Careful);
        plan.tail = self.tail;
        let variant = self.type_name.as_ref().and_then(|name| as_variant(catalog, &name.text));
        plan.variant = variant.map(|(_, variant)| variant.to_owned());
        plan.pins = self.pins.iter().map(|pin| pin.text.clone()).collect();
        for step in &self.steps {
            plan = plan.step(step.edits.iter().map(|written| written.edit.clone()).collect());
        }
        let find = |name: &str| {
            let found = catalog.find(name).ok()?;
            let layout = |each: &Definition| (each.record().size(), each.record().align());
            let is_clear = found.iter().all(|each| layout(each) == layout(found[0]));
            is_clear.then(|| found[0].record().clone().into())
        };
        plan.run_finding(find).map_err(|error| faults::located(&error, self))
    }
}

/// The record itself, and a typedef of it for each of its other names.
fn under_each_name(definition: &Definition) -> Vec<Type> {
    let ty = Type::from(definition.record().clone());
    let own_name = Some(definition.name()).filter(|_| definition.record().name().is_none());
    let names = definition.aliases().iter().map(String::as_str).chain(own_name);
    let typedef = |name: &str| {
        Type::new(Form::Typedef { name: name.to_owned(), of: ty.clone() }, ty.size(), ty.align())
    };
    [ty.clone()].into_iter().chain(names.map(typedef)).collect()
}

/// The names to read from the input, to find a type that may be written as `Enum::Variant`.
pub(crate) fn names_to_read(name: &PlacedText) -> Vec<String> {
    let whole = name.text.rsplit_once("::").map(|(whole, _)| whole).filter(|it| !it.is_empty());
    [&*name.text].into_iter().chain(whole).map(str::to_owned).collect()
}

/// The enum and its variant, if the name is that of a variant and not of a type.
fn as_variant<'a>(catalog: &Catalog, name: &'a str) -> Option<(&'a str, &'a str)> {
    let (whole, variant) = name.rsplit_once("::").filter(|_| catalog.find(name).is_err())?;
    (catalog.find(whole).ok()?[0].record().kind() == RecordKind::Enum).then_some((whole, variant))
}

/// The type with this name, or the one with this number, counted from 1, among its namesakes.
pub(crate) fn subject<'a>(
    catalog: &'a Catalog,
    name: &PlacedText,
    number: Option<usize>,
) -> anyhow::Result<&'a Definition> {
    let whole = as_variant(catalog, &name.text).map_or(&*name.text, |(whole, _)| whole);
    let found = catalog.find(whole).map_err(|error| match name.place.line {
        Some(_) => name.place.error(error),
        None => error.into(),
    })?;
    if let Some(definition) =
        number.or((found.len() == 1).then_some(1)).and_then(|number| found.get(number - 1))
    {
        return Ok(definition);
    }
    let choices = (1..).zip(&found).map(|(number, each)| {
        let (title, size) = (crate::report::title(each, None), each.record().size());
        format!("\n  {number}: {title}, {size} bytes")
    });
    let choices: String = choices.collect();
    bail!("pick a definition of `{}` with --definition N:{choices}", name.text)
}

impl Step {
    /// A step that is named after its edits.
    pub(crate) fn unnamed(place: Place, edits: Vec<WrittenEdit>) -> Self {
        let mut name = String::new();
        for summary in edits.iter().map(|written| &written.summary) {
            if name.is_empty() {
                name.clone_from(summary);
            } else if name.len() + summary.len() < LONGEST_MADE_UP_NAME {
                name += &format!("; {summary}");
            } else {
                name += "; ...";
                break;
            }
        }
        Self { name, place, edits }
    }
}
