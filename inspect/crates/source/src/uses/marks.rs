//! The members that are looked for, and their declarations in preprocessed code.

use std::ops::Range;
use std::path::Path;

use slabfit_layout::names::nearest;
use slabfit_layout::names::stem;
use slabfit_layout::{Form, Record, Role};

use crate::declaration::declarators_named;
use crate::declaration::tokens::{Head, Token, skip, text_at};
use slabfit_binary::{Error, ErrorKind};

pub(super) struct Target<'a> {
    /// As it was asked for.
    pub(super) path: &'a str,
    /// Its own name, which ends the path.
    pub(super) name: &'a str,
    /// How many times it can be subscripted without following a pointer.
    pub(super) dimensions: usize,
    /// The named type that declares it, which may be a base or the type of another member.
    pub(super) owner_name: &'a str,
    owner: &'a Record,
    /// The names that lead to it from there.
    names: Vec<&'a str>,
}

/// Where one unit declares a target.
#[derive(Default)]
pub(super) struct Marks {
    /// The index of its name, and of the token before which an attribute goes. A `struct_group`
    /// has two.
    pub(super) declarators: Vec<(usize, usize)>,
}

impl<'a> Target<'a> {
    pub(super) fn new(
        type_name: &'a str,
        record: &'a Record,
        path: &'a str,
    ) -> Result<Self, Error> {
        let Some(located) = record.locate(path) else {
            let members: Vec<_> = record.walk().collect();
            let near = nearest(path, members.iter().map(|each| each.path()))
                .filter(|near| near.is_close());
            let hint =
                near.map(|near| format!(" Did you mean `{}`?", near.name())).unwrap_or_default();
            let message = format!("{type_name} has no member `{path}`.{hint}");
            return Err(Error::new(ErrorKind::UnknownMember, message));
        };
        let mut target = Self {
            path,
            name: path.rsplit('.').next().unwrap_or(path),
            dimensions: 0,
            owner_name: stem(type_name),
            owner: record,
            names: Vec::new(),
        };
        let mut ty = located.member().ty().underlying();
        while let Form::Array { of, .. } = ty.form() {
            (ty, target.dimensions) = (of.underlying(), target.dimensions + 1);
        }
        let mut scope = record;
        for name in path.split('.') {
            while let Some(base) = base_with(scope, name) {
                scope = base;
                target.belongs_to(base, base.name());
            }
            target.names.push(name);
            let ty = scope.locate(name).map(|located| located.member().ty());
            let Some((ty, inner)) = ty.and_then(|ty| Some((ty, ty.record()?))) else { break };
            if name.as_ptr() != target.name.as_ptr() && ty.inline_record().is_none() {
                let typedef = if let Form::Typedef { name, .. } = ty.form() {
                    Some(name.as_str())
                } else {
                    None
                };
                target.belongs_to(inner, inner.name().or(typedef));
            }
            scope = inner;
        }
        Ok(target)
    }

    fn belongs_to(&mut self, owner: &'a Record, name: Option<&'a str>) {
        (self.owner, self.owner_name) = (owner, stem(name.unwrap_or_default()));
        self.names.clear();
    }

    /// Whether `file` could be the one that declares it. The binary may come from another checkout.
    pub(super) fn could_be_in(&self, file: &Path) -> bool {
        self.owner
            .origin()
            .is_none_or(|origin| Path::new(origin.file()).file_name() == file.file_name())
    }

    /// Looks in `range`. `is_in_file` says whether the token at an index is from a file that could declare it.
    pub(super) fn marks(
        &self,
        tokens: &[Token<'_>],
        range: Range<usize>,
        is_in_file: impl Fn(usize) -> bool,
    ) -> Marks {
        let groups = self.owner.walk_opening(|each| {
            each.member().transparent_record().is_some_and(|inner| inner.struct_group().is_none())
        });
        let groups: Vec<&str> = groups
            .filter_map(|each| Some(each.member().ty().record()?.struct_group()?.name()))
            .collect();
        let mut marks = Marks::default();
        for keyword in range {
            let Some(head) = Head::at(tokens, keyword).filter(|_| is_in_file(keyword)) else {
                continue;
            };
            let close = skip(tokens, head.brace);
            let after = tokens[close..].iter().take_while(|token| token.text != ";");
            let names = head
                .name
                .map(|name| &tokens[name])
                .into_iter()
                .chain(after.filter(|token| token.is_word()));
            let names: Vec<&str> = names.map(|token| token.text).collect();
            let is_owner = match self.owner.name() {
                Some(_) => head.name.is_none_or(|name| tokens[name].text == self.owner_name),
                None => head.name.is_none(),
            };
            if !is_owner || !names.contains(&self.owner_name) || text_at(tokens, close - 1) != "}" {
                continue;
            }
            let inside = head.brace + 1..close - 1;
            let found = declarators_named(tokens, inside, &self.names, &groups);
            // Of several types with one name, it is the one that has the record's other members.
            let has_word =
                |word: &str| tokens[head.brace..close].iter().any(|token| token.text == word);
            let members = self.owner.members().iter().filter(|member| member.role() == Role::Data);
            let names_there: Vec<bool> =
                members.filter_map(|member| member.name()).map(has_word).collect();
            if 2 * names_there.iter().filter(|&&is_there| !is_there).count()
                < names_there.len().max(1)
            {
                marks.declarators.extend(found);
            }
        }
        marks
    }
}

/// The base class that `name` comes from, unless the record has it itself.
fn base_with<'a>(record: &'a Record, name: &str) -> Option<&'a Record> {
    let members = record.members().iter();
    if members.clone().any(|member| member.name() == Some(name)) {
        return None;
    }
    let mut bases =
        members.filter(|member| member.is_base()).filter_map(|member| member.ty().record());
    bases.find(|base| base.locate(name).is_some()).map(|base| &**base)
}
