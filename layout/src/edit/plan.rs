//! Applies a plan's steps in order, and measures the struct after each.

use std::sync::Arc;

use super::draft::Draft;
use super::error::{Fault, PlanError};
use super::findings::{self, Caution, Findings};
use super::order::{Order, Pins};
use super::outcome::{Outcome, Side, Stage};
use super::step::Edit;
use super::types::{KnownTypes, Types};
use crate::model::{ModelError, Record, Type};
use crate::names::nearest;

/// A type, and the steps to try on it.
#[derive(Clone, Debug)]
pub struct Plan {
    name: String,
    record: Arc<Record>,
    steps: Vec<Vec<Edit>>,
    other_types: Arc<KnownTypes>,
    /// The careful order moves nothing across these members. Each is a name, a range or a pattern,
    /// of the type as it is or after any step.
    pub pins: Vec<String>,
    /// The order that each step is priced in, at first the careful one.
    pub order: Order,
    /// For a type that ends in a flexible array, the bytes allocated beyond its size.
    pub tail: Option<u64>,
    /// For a Rust enum, the variant that fields are added to, and whose fields a name means first.
    pub variant: Option<String>,
}

impl Plan {
    /// A plan with no steps yet. Side structs and faults are named after `name`.
    pub fn new(name: impl Into<String>, record: &Arc<Record>) -> Self {
        Self {
            name: name.into(),
            record: record.clone(),
            steps: Vec::new(),
            other_types: Arc::default(),
            pins: Vec::new(),
            order: Order::Careful,
            tail: None,
            variant: None,
        }
    }

    /// Adds a step, whose edits apply in order.
    pub fn step(mut self, edits: Vec<Edit>) -> Self {
        self.steps.push(edits);
        self
    }

    /// Lets declarations name these types and all that they hold. Those that the planned type holds
    /// are always known, and hide others of the same name.
    pub fn types(mut self, types: impl IntoIterator<Item = Type>) -> Self {
        self.other_types = Arc::new(KnownTypes::collect(types));
        self
    }

    /// Applies the steps.
    pub fn run(&self) -> Result<Outcome, PlanError> {
        self.run_finding(|_| None)
    }

    /// As [`run`](Self::run). In C++ and Rust, a type that is not known by the very name that a
    /// declaration has is asked of `find`, which may allow for scopes and default arguments.
    pub fn run_finding(&self, find: impl Fn(&str) -> Option<Type>) -> Result<Outcome, PlanError> {
        let owner = || self.name.clone();
        if self.record.is_future() {
            return Err(Fault::Future(owner()).into());
        }
        let mut draft = Draft::new(&self.name, &self.record)
            .map_err(|cause| Fault::Unplannable { owner: owner(), cause })?;
        draft.focus = self.variant.as_ref().map(|name| variant_id(&draft, name)).transpose()?;
        let original = draft.clone();
        let is_ordered_by_compiler = self.record.best_size().is_none();
        let order = if is_ordered_by_compiler { Order::Best } else { self.order };
        let mut gauge = Gauge { order, tail: self.tail, pins: Pins::new(&self.pins) };
        gauge.pins.look_in(&draft);
        let mut stages = vec![gauge.stage(draft.parts[0].body.marking(&self.record), &draft)];
        let types = Types::new(&self.record, &self.other_types, &find);
        for (step, edits) in self.steps.iter().enumerate() {
            let before = draft.clone();
            let cautions = draft.apply(edits, step, &types).map_err(|error| error.in_step(step))?;
            gauge.pins.look_in(&draft);
            let mut stage = gauge.after_step(&before, &draft, cautions).map_err(|cause| {
                PlanError::from(Fault::Unplaceable { owner: owner(), cause }).in_step(step)
            })?;
            if is_ordered_by_compiler {
                stage.declared = Order::Best.arrange(&stage.declared, &[]);
            }
            stages.push(stage);
        }
        gauge.pins.check_all_found()?;
        Ok(Outcome {
            stages,
            original,
            draft,
            order,
            asked_order: self.order,
            is_ordered_by_compiler,
        })
    }
}

fn variant_id(draft: &Draft, name: &str) -> Result<u32, Fault> {
    let whole = &draft.parts[0];
    let variants = || whole.body.nodes.iter().filter(|_| whole.body.is_enum());
    let found = variants().find(|node| node.name() == Some(name));
    found.map(|node| node.id).ok_or_else(|| Fault::UnknownVariant {
        owner: whole.name.clone(),
        variant: name.to_owned(),
        nearest: nearest(name, variants().filter_map(|node| node.name())),
    })
}

/// What it takes to measure a draft.
struct Gauge<'a> {
    order: Order,
    tail: Option<u64>,
    pins: Pins<'a>,
}

impl Gauge<'_> {
    fn stage(&self, declared: Record, draft: &Draft) -> Stage {
        let (best, pins) = (declared.best_size(), self.pins.paths_in(draft, 0));
        let priced_size = match best {
            Some(best) if best.size() == declared.size() || self.order == Order::Best => {
                best.size()
            }
            _ => self.order.size_of(&declared, &pins),
        };
        let tail = if declared.has_flexible_tail { self.tail } else { Some(0) };
        let (sides, findings) = (Vec::new(), Findings::default());
        Stage { declared, best, priced_size, pins, tail, is_enum_estimate: false, sides, findings }
    }

    fn after_step(
        &self,
        before: &Draft,
        after: &Draft,
        cautions: Vec<Caution>,
    ) -> Result<Stage, ModelError> {
        let mut stage = self.stage(after.parts[0].body.lay_out()?, after);
        if let Some(rules) = &after.parts[0].body.enum_rules {
            stage.is_enum_estimate = rules.is_estimate(&stage.declared);
        }
        for (part, share) in after.live_parts().into_iter().skip(1) {
            let (name, pins) = (after.parts[part].name.clone(), self.pins.paths_in(after, part));
            let declared = after.parts[part].body.lay_out()?;
            let size = self.order.size_of(&declared, &pins);
            stage.sides.push(Side { name, declared, pins, size, share });
        }
        stage.findings = findings::between(before, after, cautions, self.order)?;
        Ok(stage)
    }
}
