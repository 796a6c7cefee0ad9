//! The types that hold a type, or point to it.

use foldhash::HashMap;
use slabfit_layout::{Form, Member, Type};

use slabfit_binary::Error;
use slabfit_binary::{Catalog, Definition};

/// Among some definitions, those whose members have each type.
pub(crate) struct Users<'a>(HashMap<&'a str, Vec<(&'a Definition, &'a Member)>>);

impl<'a> Users<'a> {
    /// By the type that a member is or, with `are_pointers`, that it points to.
    pub(crate) fn new(
        definitions: impl IntoIterator<Item = &'a Definition>,
        are_pointers: bool,
    ) -> Self {
        let mut users: HashMap<_, Vec<_>> = HashMap::default();
        for definition in definitions {
            for member in definition.record().members() {
                let ty = match member.ty().form() {
                    Form::Pointer { to, .. } if are_pointers => Some(to),
                    _ => Some(member.ty()).filter(|_| !are_pointers),
                };
                if let Some(name) = ty.and_then(name_of) {
                    users.entry(name).or_default().push((definition, member));
                }
            }
        }
        Self(users)
    }

    /// The name by which members know the type that a user calls `name`.
    pub(crate) fn full_name<'n>(
        catalog: &'n Catalog,
        name: &'n str,
        are_pointers: bool,
    ) -> Result<&'n str, Error> {
        // An enum, or a struct that is never defined, is known only by its uses.
        if !Users::new(catalog.definitions(), are_pointers).of(name).is_empty() {
            return Ok(name);
        }
        let is_short = |each: &&Definition| !each.aliases().iter().any(|alias| alias == name);
        Ok(catalog.find(name)?.into_iter().find(is_short).map_or(name, Definition::name))
    }

    /// In the order of the definitions, and then of their members.
    pub(crate) fn of(&self, name: &str) -> &[(&'a Definition, &'a Member)] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// Each user once, at depth 0. With `is_recursive` its own users follow it, one deeper, unless
    /// they have been listed under it before.
    pub(crate) fn containers(
        &self,
        name: &str,
        is_recursive: bool,
    ) -> Vec<(usize, &'a Definition)> {
        let direct = |name: &str, depth: usize| {
            let mut users: Vec<_> =
                self.of(name).iter().rev().map(|&(user, _)| (depth, user)).collect();
            users.dedup_by(|a, b| std::ptr::eq(a.1, b.1));
            users
        };
        let (mut found, mut pending) = (Vec::new(), direct(name, 0));
        let mut opened = foldhash::HashSet::default();
        while let Some((depth, user)) = pending.pop() {
            found.push((depth, user));
            if is_recursive && opened.insert(user.name()) {
                let aliases =
                    user.aliases().iter().rev().flat_map(|alias| direct(alias, depth + 1));
                pending.extend(aliases.chain(direct(user.name(), depth + 1)));
            }
        }
        found
    }
}

fn name_of(ty: &Type) -> Option<&str> {
    match ty.form() {
        Form::Named(name) | Form::Typedef { name, .. } => Some(name),
        Form::Enum { name, .. } | Form::Declared { name, .. } => name.as_deref(),
        Form::Record(record) => record.name(),
        _ => None,
    }
}
