//! Looks a hint's names up in the program, leaving only offsets.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use slabfit_binary::program::{Field, Shape, TypeId, Types};
use slabfit_layout::names::{canonical_name, nearest, without_keyword};

use super::bound::{Bound, BoundHints, HintId, MemberHint, PointerHint, RootHint, SizeHint};
use super::file::{Hint, Hints, Says, error_at};
use super::syntax::Syntax;
use crate::Error;
use crate::schema::formula::{Formula, Operator};
use crate::variables::Variable;

const MAX_STARS: usize = 32;

/// The user's hints come first, and so win. A library's cover several of its versions, so one that
/// does not fit this program is passed over.
pub(crate) fn bind(
    types: &mut Types<'_>,
    variables: &[Variable],
    users: &[Hints],
    built_in: &[Hints],
) -> Result<BoundHints, Error> {
    let mut binder =
        Binder { types, variables, bound: BoundHints::default(), id: HintId(0), file: None };
    for file in users {
        for hint in &file.all {
            binder.bind(hint).map_err(|cause| error_at(&file.label, hint.line, cause))?;
            binder.bound.users.push((file.label.clone(), hint.line, hint.at.clone()));
            binder.id.0 += 1;
        }
    }
    for hint in built_in.iter().flat_map(|file| &file.all) {
        binder.bind(hint).ok();
    }
    Ok(binder.bound)
}

struct Binder<'b, 'a> {
    types: &'b mut Types<'a>,
    variables: &'b [Variable],
    bound: BoundHints,
    /// The number of the hint that is being bound, and the source file that it names.
    id: HintId,
    file: Option<String>,
}

/// A formula, and the type of its value if that is a record's address or a pointer.
type Typed = (Formula, TypeId);

impl Binder<'_, '_> {
    fn bind(&mut self, hint: &Hint) -> Result<(), String> {
        self.file.clone_from(&hint.file);
        if let Says::Root { context, size } = &hint.says {
            let ty = self.one_type(&hint.at)?;
            let (context, size) = (context.clone(), *size);
            self.bound.roots.push(RootHint { id: self.id, ty, context, size });
            return Ok(());
        }
        if let Says::Bytes(bytes) = &hint.says {
            let record = self.one_type(&hint.at)?;
            let size = SizeHint {
                id: self.id,
                bytes: self.formula(bytes, record)?.0,
                when: self.condition(hint, record)?,
            };
            self.bound.sizes.entry(self.types[record].identity).or_default().push(size);
            return Ok(());
        }
        if let Says::Is(name) = &hint.says {
            let record = self.one_type(&hint.at)?;
            let subtype = (self.condition(hint, record)?, self.one_type(name)?, self.id);
            self.bound.subtypes.entry(self.types[record].identity).or_default().push(subtype);
            return Ok(());
        }
        let after_arguments = hint.at.rfind('>').unwrap_or(0);
        let (owner, path) = match hint.at[after_arguments..].find('.') {
            Some(dot) => {
                (&hint.at[..after_arguments + dot], Some(&hint.at[after_arguments + dot + 1..]))
            }
            None => (hint.at.as_str(), None),
        };
        let mut records = self.named(without_keyword(owner));
        records.retain(|&ty| self.types[ty].is_record() && path.is_some());
        if records.is_empty() {
            let ty = self.variable(owner).map(|(_, ty)| ty).ok_or_else(|| {
                format!("the program has no struct or variable `{owner}` here; `at` takes `Type.member` or a variable's name")
            })?;
            let bound = self.member_hint(hint, ty, path)?;
            self.bound.variables.entry(owner.to_owned()).or_default().push(bound);
            return Ok(());
        }
        // Of several structs with one name, the hint is about those that it fits.
        let outcomes: Vec<_> =
            records.iter().map(|&record| self.member_hint(hint, record, path)).collect();
        if outcomes.iter().all(Result::is_err) {
            return outcomes.into_iter().try_for_each(|outcome| outcome.map(drop));
        }
        for (record, bound) in records.into_iter().zip(outcomes) {
            self.bound.members.entry(self.types[record].identity).or_default().extend(bound);
        }
        Ok(())
    }

    fn member_hint(
        &mut self,
        hint: &Hint,
        record: TypeId,
        path: Option<&str>,
    ) -> Result<Arc<MemberHint>, String> {
        let field = path.map(|path| self.field(record, path)).transpose()?;
        let (offset, ty) = field.map_or((0, record), |field| (field.offset, field.ty));
        let mut element = ty;
        while let Shape::Array { of, .. } = self.types[element].shape {
            element = of;
        }
        let (at, when) = (&hint.at, self.condition(hint, record)?);
        let what = match &hint.says {
            Says::Pointer { ty, count, is_interior, under, member, mask } => {
                let is_address = self.types[element].is_pointer()
                    || matches!(self.types[element].shape, Shape::Integer { .. })
                        && self.types[element].size == 8
                        && ty.is_some();
                if !is_address {
                    return Err(format!(
                        "`{at}` is not a pointer; name one, or a 64-bit integer together with `type`. For a union, use [[union]] or name an arm"
                    ));
                }
                let ty = ty.as_deref().map(|name| self.one_type(name)).transpose()?;
                let member_offset = match (member, ty) {
                    (None, _) => 0,
                    (Some(member), Some(ty)) => self.field(ty, member)?.offset,
                    (Some(_), None) => {
                        return Err(
                            "`member` is of the struct that `type` names; add `type`".to_owned()
                        );
                    }
                };
                let under = under
                    .iter()
                    .flat_map(|path| path.split("->"))
                    .map(|step| step.trim().trim_end_matches("[]").to_owned());
                Bound::Pointer(Arc::new(PointerHint {
                    id: self.id,
                    ty,
                    under: under.collect(),
                    mask: *mask,
                    member_offset,
                    count: count
                        .as_ref()
                        .map(|count| self.formula(count, record))
                        .transpose()?
                        .map(|(formula, _)| formula),
                    is_interior: *is_interior,
                    when,
                }))
            }
            Says::Holds(name) => Bound::Holds(self.one_type(name)?, self.id),
            Says::Arm(name) => {
                let is_union = matches!(self.types[element].shape, Shape::Union);
                let arm =
                    self.types[element].fields.iter().find(|arm| is_union && arm.name == *name);
                // An anonymous union is named by the arm itself.
                if arm.is_none() && path.is_none_or(|path| path.rsplit('.').next() != Some(name)) {
                    return Err(format!(
                        "`{at}` is no union with an arm `{name}`; for an anonymous union, end `at` with the arm"
                    ));
                }
                Bound::Arm { name: name.clone(), when, id: self.id }
            }
            Says::Bytes(_) | Says::Is(_) | Says::Root { .. } => {
                return Err(format!("`{at}` is not a type"));
            }
        };
        let hint = MemberHint { range: offset..offset + self.types[ty].size.max(1), what };
        let is_long_array =
            self.types[ty].size > crate::schema::flatten::MAX_UNROLLED * self.types[element].size;
        if is_long_array && hint.what.has_formula() {
            return Err(format!(
                "`{at}` is a long array, for which a hint can have no formula; leave out `when` and `count`"
            ));
        }
        Ok(Arc::new(hint))
    }

    fn condition(&mut self, hint: &Hint, record: TypeId) -> Result<Formula, String> {
        let formula = hint.when.as_ref().map(|when| self.formula(when, record)).transpose()?;
        Ok(formula.map_or(Formula::Number(1), |(formula, _)| formula))
    }

    /// Of several types with this name, those that the hint's `file` declares, if it names one.
    fn named(&mut self, name: &str) -> Vec<TypeId> {
        let mut found = self.types.named(name);
        if let Some(wanted) = self.file.as_deref().filter(|_| found.len() > 1) {
            let file_name = |path: &str| Path::new(path).file_name().map(OsStr::to_owned);
            found.retain(|&ty| {
                let file =
                    self.types[ty].entry.and_then(|it| self.types.program.declaring_file(it));
                file.is_some_and(|file| {
                    file_name(&String::from_utf8_lossy(file)) == file_name(wanted)
                })
            });
        }
        found
    }

    fn one_type(&mut self, name: &str) -> Result<TypeId, String> {
        if name.matches('*').count() > MAX_STARS {
            return Err(format!(
                "a type may have at most {MAX_STARS} stars; write `void *` instead"
            ));
        }
        if let Some(pointee) = name.trim().strip_suffix('*') {
            let pointee =
                if pointee.trim() == "void" { Types::VOID } else { self.one_type(pointee)? };
            return Ok(self.types.pointer_to(pointee));
        }
        let name = without_keyword(name);
        let mut found = self.named(name);
        if found.is_empty() {
            // gcc says `long unsigned int`.
            found.extend(self.types.scalar(&canonical_name(name)));
        }
        match found.as_slice() {
            _ if name == "char" => Ok(Types::CHAR),
            [only] => Ok(*only),
            [] => Err(format!(
                "the program defines no type `{name}`; give its full name, with its scopes"
            )),
            several => Err(format!(
                "the program has {} different types named `{name}`; add `file`, with the source file that declares the one that you mean",
                several.len()
            )),
        }
    }

    fn field(&self, record: TypeId, path: &str) -> Result<Field, String> {
        self.types.field(record, path).ok_or_else(|| {
            let names = self.types[record].fields.iter().map(|field| field.name.as_str());
            let remedy =
                nearest(path, names).map(|found| format!("; the nearest is `{}`", found.name()));
            format!(
                "`{}` has no member `{path}`{}",
                self.types[record].name,
                remedy.unwrap_or_default()
            )
        })
    }

    fn variable(&mut self, name: &str) -> Option<(Option<u64>, TypeId)> {
        let found = self.variables.iter().find(|variable| variable.name == name)?;
        Some((found.address(), self.types.at(self.types.program.type_of(found.entry))))
    }

    fn formula(&mut self, syntax: &Syntax, this: TypeId) -> Result<Typed, String> {
        let number = |formula: Formula| (formula, Types::VOID);
        Ok(match syntax {
            Syntax::Number(value) => number(Formula::Number(*value)),
            Syntax::SizeOf(name) => {
                let ty = self.one_type(name)?;
                number(Formula::Number(self.types[ty].size))
            }
            Syntax::Not(inner) => number(self.formula(inner, this)?.0.apply(Operator::Equal, 0)),
            Syntax::Binary(operator, left, right) => {
                let (left, right) = (self.formula(left, this)?.0, self.formula(right, this)?.0);
                number(left.apply(*operator, right))
            }
            Syntax::Name(name) if name == "this" => (Formula::This, this),
            Syntax::Name(name) => match self.field(this, name) {
                Ok(field) => self.read(Formula::This, field),
                Err(cause) => self.outside(name).ok_or_else(|| {
                    format!("{cause}, and there is no such variable or enumerator")
                })?,
            },
            Syntax::Cast(name, address) => {
                (self.formula(address, this)?.0, self.one_type(&format!("{name} *"))?)
            }
            Syntax::Element(array, index) => {
                let ((address, ty), index) =
                    (self.formula(array, this)?, self.formula(index, this)?.0);
                let element = match self.types[ty].shape {
                    Shape::Array { of, .. } => of,
                    Shape::Pointer { .. } => self.types.pointee(ty),
                    _ => {
                        return Err(
                            "`[` follows what is no array and no pointer; remove it".to_owned()
                        );
                    }
                };
                self.read(address + index * self.types[element].size, whole(element))
            }
            Syntax::Member(outer, name) => {
                let (address, ty) = self.formula(outer, this)?;
                let record = if self.types[ty].is_pointer() { self.types.pointee(ty) } else { ty };
                self.read(address, self.field(record, name)?)
            }
        })
    }

    /// A variable or an enumerator.
    fn outside(&mut self, name: &str) -> Option<Typed> {
        if let Some((Some(address), ty)) = self.variable(name) {
            return Some(self.read(Formula::Number(address), whole(ty)));
        }
        Some((Formula::Number(self.types.enumerator(name)?.cast_unsigned()), Types::VOID))
    }

    /// A scalar member's value, or the address of any other.
    fn read(&self, record: Formula, field: Field) -> Typed {
        let (id, ty) = (field.ty, &self.types[field.ty]);
        if ty.is_record() || matches!(ty.shape, Shape::Array { .. }) {
            return (record + field.offset, id);
        }
        let is_signed = matches!(ty.shape, Shape::Integer { is_signed: true } | Shape::Enum { .. });
        (Formula::Read { record: Box::new(record), field, size: ty.size, is_signed }, id)
    }
}

/// A value that is no member of anything, as a member at offset zero.
fn whole(ty: TypeId) -> Field {
    Field { name: String::new(), ty, offset: 0, bits: None, is_base: false }
}
