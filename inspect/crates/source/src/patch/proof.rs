//! Compiles the patched source in a copy, to show that it builds and has the promised size.

use rayon::prelude::*;
use slabfit_layout::Record;
use slabfit_layout::names::stem;

use crate::declaration::{Declaration, Refusal, SourceError};
use crate::tree::{Fault, Texts, Unit};

/// An assertion with this message fails if the size is right, since silence would prove nothing.
const AGREEMENT: &str = "slabfit_size_agrees";

pub(super) struct Proof<'a> {
    pub(super) declaration: &'a Declaration,
    pub(super) original: &'a Record,
    pub(super) name: &'a str,
    pub(super) size: u64,
    pub(super) texts: &'a Texts,
    /// Where the type's statement ends in the new text of its file.
    pub(super) end: usize,
    /// Whether members are gone, so that code which uses them will not compile yet.
    pub(super) has_hand_work: bool,
}

impl Proof<'_> {
    pub(super) fn run(&self, units: &[Unit<'_>]) -> Result<(), SourceError> {
        let (mut agrees, mut first_error) = (false, None);
        let compile = |unit| self.compile(unit);
        let mut results = Vec::new();
        if self.has_hand_work {
            for unit in units {
                results.push(compile(unit)?);
                if results.last().is_some_and(|(agrees, _)| *agrees) {
                    return Ok(());
                }
            }
        } else {
            results = units.par_iter().with_max_len(1).map(compile).collect::<Result<_, _>>()?;
        }
        for (unit, (is_right, faults)) in units.iter().zip(results) {
            let Some(faults) = unit.new_among(faults)? else { continue };
            agrees |= is_right;
            first_error = first_error
                .or(faults.first().map(|fault| self.refusal(unit, fault, "would not compile")));
        }
        match first_error {
            Some(error) => Err(error),
            None if agrees => Ok(()),
            None => {
                let (name, size) = (self.name, self.size);
                let message = format!(
                    "once patched, {name} does not compile to the {size} bytes that the binary leads \
                     to. A macro, a typedef or a flag differs from that build's"
                );
                Err(self.declaration.file.refuse(
                    Refusal::Unproved,
                    self.declaration.head.start,
                    message,
                ))
            }
        }
    }

    /// Refuses a constant that no longer fits its member, and a format for the member's old size.
    pub(super) fn check_values(&self, units: &[Unit<'_>]) -> Result<(), SourceError> {
        let check = |unit: &Unit<'_>| match unit.new_loss(self.texts)? {
            Some(loss) => Err(self.refusal(unit, &loss, "would give another value")),
            None => Ok(()),
        };
        units.par_iter().with_max_len(1).map(check).collect::<Vec<_>>().into_iter().collect()
    }

    /// Whether the size is right in this unit, and its errors.
    fn compile(&self, unit: &Unit<'_>) -> Result<(bool, Vec<Fault>), SourceError> {
        let (own, mut texts) = (&self.declaration.file.path, self.texts.clone());
        let is_template = self.name.contains('<');
        let ty = match self.original.name() {
            _ if is_template => self.name.replace("(anonymous namespace)::", ""),
            Some(tag) => format!("{} {}", self.original.kind().keyword(), stem(tag)),
            None => stem(self.name).to_owned(),
        };
        let keyword = if unit.is_cpp() { "static_assert" } else { "_Static_assert" };
        let assertion = format!(" {keyword}(sizeof({ty}) != {}, \"{AGREEMENT}\");", self.size);
        let mut last_line = None;
        if is_template {
            // Its arguments may be declared anywhere, and only in some of the units.
            let source = unit.source_path();
            let text = texts.entry(source.clone()).or_insert_with(|| unit.source_text());
            *text += &format!("\n{assertion}\n");
            last_line = Some((source, text.matches('\n').count() as u32));
        } else if let Some(text) = texts.get_mut(own) {
            text.insert_str(self.end, &assertion);
        }
        let mut faults = unit.compile(&texts, "")?;
        let agrees = |fault: &Fault| fault.is_assertion() && fault.message.contains(AGREEMENT);
        let is_right = faults.iter().any(agrees);
        faults.retain(|it| {
            it.is_error && !agrees(it) && (last_line.is_none() || it.place != last_line)
        });
        Ok((is_right, faults))
    }

    fn refusal(&self, unit: &Unit<'_>, fault: &Fault, harm: &str) -> SourceError {
        let (file, mut fault) = (&self.declaration.file, fault.clone());
        // The refusal names a line of the file as it is.
        if let Some((_, line)) = fault.place.as_mut().filter(|(path, _)| *path == file.path) {
            let new_end = self.texts[&file.path][..self.end].matches('\n').count() as u32 + 1;
            let (start, end) =
                (file.line(self.declaration.head.start), file.line(self.declaration.end));
            *line = if *line > new_end { *line - new_end + end } else { start.min(*line) };
        }
        let message = format!("this {harm} once patched: {}", fault.message);
        SourceError::new(Refusal::Order, message).at(unit.origin(&fault))
    }
}
