//! The hints that hold advice back: layouts that are stored, and contexts that last.

use foldhash::HashSet;
use serde::Deserialize;
use slabfit_binary::program::{Shape, Type, TypeId, Types};
use slabfit_binary::{PathFilter, Pattern};
use slabfit_layout::Record;
use slabfit_layout::names::without_keyword;

use super::file::{Hints, error_at};
use crate::Error;
use crate::schema::Libraries;

/// One entry of `frozen`, as it is written.
#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a type in quotes, or a table with `type` or `file`"
)]
pub(super) enum Frozen {
    Name(String),
    Type { r#type: String },
    File { file: String },
}

#[derive(Default)]
pub(crate) struct Restraints {
    types: HashSet<TypeId>,
    patterns: Vec<Pattern>,
    files: Vec<PathFilter>,
    lasting: Vec<Pattern>,
}

impl Restraints {
    /// Fails if one of the user's hints names a type that the program does not have.
    pub(crate) fn new(types: &mut Types<'_>, users: &[Hints]) -> Result<Self, Error> {
        let (built_in, mut all) = (Libraries::used_by(types).hints()?, Self::default());
        for (index, hints) in users.iter().chain(&built_in).enumerate() {
            all.lasting.extend(hints.lasting.iter().map(|name| Pattern::new(name)));
            for (line, frozen) in &hints.frozen {
                let refused = |why: &dyn std::fmt::Display| error_at(&hints.label, *line, why);
                match frozen {
                    Frozen::File { file } => {
                        all.files
                            .push(PathFilter::new(&[file], &[""; 0]).map_err(|it| refused(&it))?);
                    }
                    Frozen::Name(name) | Frozen::Type { r#type: name } => {
                        let name = without_keyword(name);
                        let (pattern, named) = (Pattern::new(name), types.named(name));
                        if named.is_empty() && !pattern.has_wildcards() && index < users.len() {
                            return Err(refused(&format!("the program defines no type `{name}`")));
                        }
                        all.freeze_with_parts(types, named);
                        all.patterns.push(pattern);
                    }
                }
            }
        }
        Ok(all)
    }

    /// What a stored type holds by value is stored with it.
    fn freeze_with_parts(&mut self, types: &Types<'_>, mut pending: Vec<TypeId>) {
        while let Some(id) = pending.pop() {
            match types[id].shape {
                _ if !self.types.insert(types[id].identity) => {}
                Shape::Array { of, .. } => pending.push(of),
                _ => pending.extend(types[id].fields.iter().map(|field| field.ty)),
            }
        }
    }

    /// Whether something outside the process depends on the layout. Packing is a sign of that.
    pub(crate) fn freezes(&self, ty: &Type, record: &Record) -> bool {
        let origin = record.origin();
        let has_packed_member = record.members().iter().any(|it| it.align() < it.ty().align());
        record.packing().is_some()
            || has_packed_member
            || origin.is_some_and(|origin| {
                origin.is_uapi() || self.files.iter().any(|it| it.accepts(Some(origin)))
            })
            || self.types.contains(&ty.identity)
            || self.patterns.iter().any(|pattern| pattern.matches(&ty.name))
    }

    /// Whether the objects in contexts of this name are freed one by one, and not all at once.
    pub(crate) fn is_lasting(&self, context: &str) -> bool {
        self.lasting.iter().any(|pattern| pattern.matches(context))
    }
}
