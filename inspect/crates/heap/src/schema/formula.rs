//! Integer expressions on an object, which both hints and recognisers are compiled to.

use slabfit_binary::program::Field;

use crate::graph::Object;
use crate::memory::Image;

#[derive(Clone, Debug)]
pub(crate) enum Formula {
    Number(u64),
    /// The address of the object.
    This,
    /// The object's unsigned integer of `size` bytes.
    Member {
        offset: u64,
        size: u64,
    },
    /// A member of the record at an address.
    Read {
        record: Box<Formula>,
        field: Field,
        size: u64,
        is_signed: bool,
    },
    Binary(Operator, Box<Formula>, Box<Formula>),
}

/// C's operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    And,
    BitOr,
    BitAnd,
    Equal,
    NotEqual,
    AtMost,
    AtLeast,
    Less,
    Greater,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Formula {
    /// The object's pointer or 64-bit integer.
    pub(crate) fn word(offset: u64) -> Self {
        Self::Member { offset, size: 8 }
    }

    pub(crate) fn apply(self, operator: Operator, right: impl Into<Self>) -> Self {
        Self::Binary(operator, Box::new(self), Box::new(right.into()))
    }

    /// The unsigned integer of `size` bytes that lies `offset` bytes after this address.
    pub(crate) fn load(self, offset: u64, size: u64) -> Self {
        let ty = slabfit_binary::program::Types::VOID;
        let field = Field { name: String::new(), ty, offset, bits: None, is_base: false };
        Self::Read { record: Box::new(self), field, size, is_signed: false }
    }

    /// `None` if it is negative, follows a null pointer or divides by zero.
    #[inline]
    pub(crate) fn unsigned(&self, image: &Image, this: Object<'_>) -> Option<u64> {
        match *self {
            Self::Member { offset, size } => Some(this.unsigned(offset, size)),
            _ => self.value(image, this)?.try_into().ok(),
        }
    }

    pub(crate) fn holds(&self, image: &Image, this: Object<'_>) -> bool {
        self.value(image, this).is_some_and(|value| value != 0)
    }

    fn value(&self, image: &Image, this: Object<'_>) -> Option<i64> {
        match self {
            Self::Number(number) => Some(number.cast_signed()),
            Self::This => this.address.map(u64::cast_signed),
            Self::Member { offset, size } => Some(this.unsigned(*offset, *size).cast_signed()),
            Self::Read { record, field, size, is_signed } => {
                let bytes = match **record {
                    Self::This => this.bytes,
                    _ => image.bytes_from(record.value(image, this)?.cast_unsigned())?,
                };
                let spare =
                    64 - field.bits.map_or(size * 8, |(_, width)| width.into()).clamp(1, 64);
                let value = field.read(bytes, *size)?.cast_signed();
                Some(if *is_signed { value << spare >> spare } else { value })
            }
            Self::Binary(operator, left, right) => {
                let (a, b) = (left.value(image, this)?, || right.value(image, this));
                Some(match operator {
                    Operator::Or => i64::from(a != 0 || b()? != 0),
                    Operator::And => i64::from(a != 0 && b()? != 0),
                    Operator::BitOr => a | b()?,
                    Operator::BitAnd => a & b()?,
                    Operator::Equal => i64::from(a == b()?),
                    Operator::NotEqual => i64::from(a != b()?),
                    Operator::AtMost => i64::from(a <= b()?),
                    Operator::AtLeast => i64::from(a >= b()?),
                    Operator::Less => i64::from(a < b()?),
                    Operator::Greater => i64::from(a > b()?),
                    Operator::ShiftLeft => a.checked_shl(b()?.try_into().ok()?)?,
                    Operator::ShiftRight => a.checked_shr(b()?.try_into().ok()?)?,
                    Operator::Add => a.checked_add(b()?)?,
                    Operator::Subtract => a.checked_sub(b()?)?,
                    Operator::Multiply => a.checked_mul(b()?)?,
                    Operator::Divide => a.checked_div(b()?)?,
                    Operator::Remainder => a.checked_rem(b()?)?,
                })
            }
        }
    }
}

impl From<u64> for Formula {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

/// Lets recognisers write formulas as they would write the arithmetic.
macro_rules! overload {
    ($($name:ident $method:ident $operator:ident),*) => {$(
        impl<Right: Into<Formula>> std::ops::$name<Right> for Formula {
            type Output = Self;

            fn $method(self, right: Right) -> Self {
                self.apply(Operator::$operator, right)
            }
        }
    )*};
}

overload!(
    Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, BitAnd bitand BitAnd,
    Shr shr ShiftRight
);
