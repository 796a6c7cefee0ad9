//! BTF's type records to the model.

use foldhash::HashMap;
use slabfit_layout::{Bits, Form, Language, Member, Qualifier, Record, RecordKind, Target, Type};

use super::table::{Kind, Raw, Table};

const MAX_DEPTH: u32 = 1000;

pub(super) struct BtfLowerer<'a> {
    table: &'a Table<'a>,
    target: Target,
    /// By id, and by whether the type is held by value.
    types: HashMap<(u32, bool), Result<Type, String>>,
    depth: u32,
}

impl<'a> BtfLowerer<'a> {
    pub(super) fn new(table: &'a Table<'a>, target: Target) -> Self {
        Self { table, target, types: HashMap::default(), depth: 0 }
    }

    pub(super) fn lower(&mut self, id: u32, by_value: bool) -> Result<Type, String> {
        if id == 0 {
            return Ok(Type::new(Form::Named("void".to_owned()), None, None));
        }
        if let Some(known) = self.types.get(&(id, by_value)) {
            return known.clone();
        }
        let too_deep = || format!("types nest more than {MAX_DEPTH} deep");
        if self.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let raw = self.table.get(id).ok_or("a type refers to one that is not there")?;
        self.types.insert((id, by_value), Err("a type contains itself".to_owned()));
        self.depth += 1;
        let built = self.build(raw, by_value);
        self.depth -= 1;
        let built =
            built.and_then(|ty| if ty.depth() > MAX_DEPTH { Err(too_deep()) } else { Ok(ty) });
        self.types.insert((id, by_value), built.clone());
        built
    }

    fn build(&mut self, raw: Raw<'_>, by_value: bool) -> Result<Type, String> {
        let name = self.table.name(raw.name)?;
        let target = self.target;
        let sized = |form, size| Type::new(form, Some(size), Some(target.scalar_align(size)));
        let declared = |kind, name| {
            Type::new(Form::Declared { kind, name, language: Language::C }, None, None)
        };
        Ok(match raw.kind {
            Kind::Integer | Kind::Float => {
                sized(Form::Named(name.unwrap_or_default()), raw.size_or_type.into())
            }
            Kind::Pointer => {
                let to = self.lower(raw.size_or_type, false)?;
                sized(Form::Pointer { sigil: "*".to_owned(), to }, target.pointer_size())
            }
            Kind::Array => {
                let [element, _, count] = raw.groups().next().unwrap_or_default();
                self.lower(element, by_value)?.array(Some(count.into()))
            }
            Kind::Struct if by_value || name.is_none() => {
                self.record(raw, RecordKind::Struct, name)?
            }
            Kind::Union if by_value || name.is_none() => {
                self.record(raw, RecordKind::Union, name)?
            }
            Kind::Union => declared(RecordKind::Union, name),
            Kind::Forward if raw.flag => declared(RecordKind::Union, name),
            Kind::Struct | Kind::Forward => declared(RecordKind::Struct, name),
            Kind::Enum | Kind::Enum64 => {
                let values = if name.is_none() { self.enumerators(raw)? } else { Vec::new() };
                sized(Form::Enum { name, language: Language::C, values }, raw.size_or_type.into())
            }
            Kind::Typedef if by_value => self.wrapped(raw, by_value, |of| Form::Typedef {
                name: name.unwrap_or_default(),
                of,
            })?,
            Kind::Typedef => Type::new(Form::Named(name.unwrap_or_default()), None, None),
            Kind::Const | Kind::Volatile | Kind::Restrict => {
                let qualifier = match raw.kind {
                    Kind::Const => Qualifier::Const,
                    Kind::Volatile => Qualifier::Volatile,
                    _ => Qualifier::Restrict,
                };
                self.wrapped(raw, by_value, |of| Form::Qualified { qualifier, of })?
            }
            Kind::TypeTag => self.lower(raw.size_or_type, by_value)?,
            Kind::Prototype => {
                let (mut parameters, mut variadic) = (Vec::new(), false);
                for [_, id] in raw.groups() {
                    if id == 0 { variadic = true } else { parameters.push(self.lower(id, false)?) }
                }
                let returns = self.lower(raw.size_or_type, false)?;
                Type::new(Form::Function { returns, parameters, variadic }, None, None)
            }
            Kind::NotAType => return Err("a member's type is not a type".to_owned()),
        })
    }

    fn wrapped(
        &mut self,
        raw: Raw<'_>,
        by_value: bool,
        form: impl FnOnce(Type) -> Form,
    ) -> Result<Type, String> {
        let of = self.lower(raw.size_or_type, by_value)?;
        let (size, align) = (of.size(), of.align());
        Ok(Type::new(form(of), size, align))
    }

    pub(super) fn enumerators(&self, raw: Raw<'_>) -> Result<Vec<(String, i128)>, String> {
        let values: Vec<(u32, i128)> = if raw.kind == Kind::Enum {
            let value = |bits: u32| if raw.flag { (bits as i32).into() } else { bits.into() };
            raw.groups().map(|[name, bits]| (name, value(bits))).collect()
        } else {
            let value = |bits: u64| if raw.flag { (bits as i64).into() } else { bits.into() };
            raw.groups()
                .map(|[name, low, high]| (name, value(u64::from(high) << 32 | u64::from(low))))
                .collect()
        };
        values
            .into_iter()
            .map(|(name, value)| Ok((self.table.name(name)?.unwrap_or_default(), value)))
            .collect()
    }

    fn record(
        &mut self,
        raw: Raw<'_>,
        kind: RecordKind,
        name: Option<String>,
    ) -> Result<Type, String> {
        let mut builder = Record::builder(kind, self.target).guess_alignment(true);
        let mut members = raw.groups().peekable();
        while let Some([member_name, id, position]) = members.next() {
            let mut ty = self.lower(id, true)?;
            // BTF writes `[]` as `[0]`.
            if let (Form::Array { of, count: Some(0) }, None) = (ty.form(), members.peek()) {
                ty = of.clone().array(None);
            }
            let (offset, width) = if raw.flag {
                (position & 0xff_ffff, position >> 24)
            } else {
                self.old_bitfield(id, position)
            };
            let member = Member::maybe_named(self.table.name(member_name)?, ty);
            let member = member.at(Bits::new(offset.into()));
            builder = builder.member(if width > 0 {
                member.with_width(Bits::new(width.into()))
            } else {
                member
            });
        }
        builder = name.into_iter().fold(builder, |builder, name| builder.name(name));
        Ok(builder.build(raw.size_or_type.into()).map_err(|error| error.to_string())?.into())
    }

    /// Early BTF kept a bitfield's width and extra offset in its integer type. 0 is no width.
    fn old_bitfield(&self, id: u32, offset: u32) -> (u32, u32) {
        let integer = self.table.get(id).filter(|raw| raw.kind == Kind::Integer);
        let bits = integer.and_then(|raw| Some((raw.groups::<1>().next()?[0], raw.size_or_type)));
        match bits {
            Some((encoding, size)) if encoding & 0xff != size.wrapping_mul(8) => {
                (offset.saturating_add(encoding >> 16 & 0xff), encoding & 0xff)
            }
            _ => (offset, 0),
        }
    }
}
