//! One patch in the making: an order that meets every need, and the code that must follow it.

use std::collections::btree_map::{BTreeMap, Entry};

use slabfit_layout::Record;
use slabfit_layout::edit::{Order, Outcome};

use super::arrange::{Arranger, Braces};
use super::changed::Changed;
use super::dependencies::{self, Need};
use super::edits::{Edits, FileEdits};
use super::initialisers::{self, Initialiser, Shape};
use super::macros::Macros;
use super::order::Survey;
use super::proof::Proof;
use super::ranges::{Finder, declared};
use super::write::{self, Written};
use super::{Draft, constructors, order, suspects};
use crate::declaration::{Declaration, Refusal, SourceError, type_names};
use crate::tree::{Texts, Tree};

/// Each costs another search for an order.
const MAX_EXTRA_FENCES: usize = 64;

pub(super) struct Job<'a> {
    pub(super) declaration: &'a Declaration,
    pub(super) original: &'a Record,
    pub(super) outcome: &'a Outcome,
    pub(super) drafts: &'a [Draft<'a>],
}

/// A patch that has been compiled.
pub(super) struct Proved {
    pub(super) written: Written,
    /// The declaration's file, and each other one that changes.
    pub(super) texts: Texts,
    pub(super) cautions: Vec<String>,
}

impl<'a> Job<'a> {
    /// An order of the planned size that meets `needs`, and the declaration in it.
    pub(super) fn arrange(
        &self,
        needs: &[Need],
    ) -> Result<(Vec<Braces<'a>>, Written), SourceError> {
        let (declaration, original) = (self.declaration, self.original);
        let mut arranger = Arranger { declaration, original, extra_fences: Vec::new() };
        loop {
            let arranged = arranger.arrange_all(self.drafts)?;
            let written =
                write::file(declaration, original, self.drafts, &arranged, &Edits::default())?;
            let Some(need) = dependencies::first_unmet(needs, &written.order, written.own_count)
            else {
                return Ok((arranged, written));
            };
            let helps = |&fence: &usize| {
                let extra_fences = [&arranger.extra_fences[..], &[fence]].concat();
                !arranger.extra_fences.contains(&fence)
                    && Arranger { extra_fences, ..arranger }.arrange_all(self.drafts).is_ok()
            };
            match need.fences.into_iter().find(helps) {
                Some(fence) if arranger.extra_fences.len() < MAX_EXTRA_FENCES => {
                    arranger.extra_fences.push(fence);
                }
                _ => return Err(need.refusal.clone()),
            }
        }
    }

    /// The patch of a C or C++ type, with all in `tree` that it affects.
    pub(super) fn with_its_code(&self, tree: &Tree<'_>) -> Result<Proved, SourceError> {
        let (declaration, original, name) = (self.declaration, self.original, self.outcome.name());
        let (type_names, members) =
            (type_names(name, original), declared(&declaration.body, original));
        let heeds_intent = self.outcome.asked_order() != Order::Best;
        let pointers = &suspects::pointers(tree, &type_names);
        let finder = Finder {
            declaration,
            members: &members,
            type_names: &type_names,
            pointers,
            heeds_intent,
        };
        let Survey { units, needs: order_needs, classes } = order::survey(&finder, tree)?;
        let macros = &Macros::of(tree, &units);
        let constructors = constructors::find(declaration, name, tree, macros);
        let mut needs = dependencies::find(declaration, &constructors, macros);
        needs.extend(order_needs);
        needs.extend(order::of_construction(&finder, &classes, &constructors, macros));
        // A hold can be met in only one way, which may meet the others too.
        needs.sort_by_key(|need| need.fences[0] != need.fences[1]);

        // What an initialiser needs may lead to another order, which changes other braces.
        let mut found: BTreeMap<usize, Vec<Initialiser>> = BTreeMap::new();
        let (arranged, written) = loop {
            let (arranged, written) = self.arrange(&needs)?;
            let known = needs.len();
            for shape in Shape::all(&arranged[0], original) {
                if let Entry::Vacant(slot) = found.entry(shape.body.inside.start) {
                    let own = shape.initialisers(declaration, tree, &units, &type_names)?;
                    needs.extend(
                        own.iter().flat_map(|each| initialisers::needs(&shape, each, macros)),
                    );
                    slot.insert(own);
                }
            }
            if needs.len() == known {
                break (arranged, written);
            }
        };

        let (mut edits, mut cautions) = (FileEdits::new(), Vec::new());
        for shape in Shape::all(&arranged[0], original) {
            for each in &found[&shape.body.inside.start] {
                let place = each.file.place(each.list.braces.start);
                if let Some(member) = initialisers::gone_member(&shape, each) {
                    cautions.push(format!(
                        "{place}: adapt this initialiser by hand, since `{member}` is gone."
                    ));
                }
                if initialisers::rewrite(&shape, each, &mut edits)? && !each.is_compiled {
                    cautions.push(format!("{place}: this initialiser is rewritten, but is in no unit that was compiled."));
                }
            }
        }
        for constructor in constructors.iter().filter(|it| !tree.has_nearer_namesake(&it.file.path))
        {
            if !constructor.rewrite(&members, &written.order, &mut edits) {
                let place = constructor.file.place(constructor.position);
                cautions.push(format!(
                    "{place}: this constructor's list has a directive, and stays in its old order."
                ));
            }
        }
        let (written, texts) = self.edited(tree, &arranged, edits)?;

        let changed = Changed::new(self.outcome, original, &arranged);
        cautions.extend(changed.hand_work(tree, name, original)?);
        let (size, has_hand_work) = (self.drafts[0].size, changed.has_gone());
        let proof = Proof {
            declaration,
            original,
            name,
            size,
            texts: &texts,
            end: written.end,
            has_hand_work,
        };
        proof.run(&units)?;
        proof.check_values(&changed.units_of_retyped(tree)?)?;
        Ok(Proved { written, texts, cautions })
    }

    fn edited(
        &self,
        tree: &Tree<'_>,
        arranged: &[Braces<'_>],
        mut edits: FileEdits,
    ) -> Result<(Written, Texts), SourceError> {
        let (declaration, own) = (self.declaration, &self.declaration.file);
        let own_edits = edits.remove(&own.path).unwrap_or_default();
        let items = declaration.body.all_items();
        let is_in_member = |at: &usize| {
            let innermost = items
                .iter()
                .rfind(|item| (item.margins.above.start..item.margins.end()).contains(at));
            innermost.is_some_and(|item| item.fields().is_some() || !item.code.contains(at))
        };
        if let Some(at) = own_edits.starts().find(is_in_member) {
            let message =
                "this initialiser would have to change as its member moves. Name its members first";
            return Err(own.refuse(Refusal::Order, at, message));
        }
        let written = write::file(declaration, self.original, self.drafts, arranged, &own_edits)?;
        let mut texts = Texts::from([(own.path.clone(), written.text.clone())]);
        for (file, edits) in
            edits.iter().filter_map(|(path, edits)| Some((tree.source(path)?, edits)))
        {
            if !file.path.starts_with(&own.root) {
                let message = "this has to change too, and is outside the source root";
                return Err(file.refuse(
                    Refusal::NotFound,
                    edits.starts().next().unwrap_or(0),
                    message,
                ));
            }
            texts.insert(file.path.clone(), edits.apply(&file.text, 0..file.text.len()));
        }
        Ok((written, texts))
    }
}
