//! The C-like integer expressions in a hints file.

use std::iter::Peekable;

use crate::memory::Image;
use crate::typing::tracer::Object;
use slabfit_binary::program::Field;

const MAX_TOKENS: usize = 200;
/// From the loosest to the tightest, as in C.
const LEVELS: [&[&str]; 9] = [
    &["||"],
    &["&&"],
    &["|"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// As it is written.
#[derive(Clone, Debug)]
pub(super) enum Syntax {
    Number(u64),
    Name(String),
    /// With `.` or `->`, which mean the same.
    Member(Box<Syntax>, String),
    SizeOf(String),
    Not(Box<Syntax>),
    Binary(&'static str, Box<Syntax>, Box<Syntax>),
}

/// With its names looked up.
#[derive(Clone, Debug)]
pub(super) enum Formula {
    Number(u64),
    /// The address of the record that the hint is on.
    This,
    /// A member of the record at an address.
    Read {
        record: Box<Formula>,
        field: Field,
        size: u64,
        is_signed: bool,
    },
    Binary(&'static str, Box<Formula>, Box<Formula>),
}

type Tokens<'t> = Peekable<std::vec::IntoIter<&'t str>>;

impl Syntax {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let mut tokens = tokens(text)?;
        let parsed = Self::level(&mut tokens, 0)?;
        match tokens.next() {
            None => Ok(parsed),
            Some(token) => {
                Err(format!("`{token}` is out of place in `{text}`; put an operator before it"))
            }
        }
    }

    fn level(tokens: &mut Tokens<'_>, level: usize) -> Result<Self, String> {
        let Some(operators) = LEVELS.get(level) else { return Self::operand(tokens) };
        let mut left = Self::level(tokens, level + 1)?;
        while let Some(operator) =
            operators.iter().find(|&operator| tokens.peek() == Some(operator))
        {
            tokens.next();
            left =
                Self::Binary(operator, Box::new(left), Box::new(Self::level(tokens, level + 1)?));
        }
        Ok(left)
    }

    fn operand(tokens: &mut Tokens<'_>) -> Result<Self, String> {
        let expect = |tokens: &mut Tokens<'_>, wanted: &str| match tokens.next() {
            Some(token) if token == wanted => Ok(()),
            _ => Err(format!("a `{wanted}` is missing from the formula; add it")),
        };
        let mut operand =
            match tokens.next().ok_or("the formula ends too soon; add a number or a name")? {
                "!" => return Ok(Self::Not(Box::new(Self::operand(tokens)?))),
                "-" => {
                    return Ok(Self::Binary(
                        "-",
                        Box::new(Self::Number(0)),
                        Box::new(Self::operand(tokens)?),
                    ));
                }
                "(" => {
                    let inner = Self::level(tokens, 0)?;
                    expect(tokens, ")")?;
                    inner
                }
                "sizeof" => {
                    expect(tokens, "(")?;
                    let words: Vec<&str> =
                        std::iter::from_fn(|| tokens.next_if(|&token| token != ")")).collect();
                    expect(tokens, ")")?;
                    Self::SizeOf(words.join(" "))
                }
                token => Self::leaf(token)?,
            };
        while tokens.next_if(|&token| token == "." || token == "->").is_some() {
            let name = tokens.next().ok_or("the formula ends too soon; add a member's name")?;
            operand = Self::Member(Box::new(operand), name.to_owned());
        }
        Ok(operand)
    }

    fn leaf(token: &str) -> Result<Self, String> {
        match token.as_bytes() {
            [b'\'', letter, b'\''] => Ok(Self::Number((*letter).into())),
            [b'0'..=b'9', ..] => {
                let number = token
                    .strip_prefix("0x")
                    .map_or(token.parse(), |hex| u64::from_str_radix(hex, 16));
                number.map(Self::Number).map_err(|_| {
                    format!("`{token}` is not a whole number; write one such as 8 or 0x10")
                })
            }
            [first, ..] if is_in_name(*first) => Ok(Self::Name(token.to_owned())),
            _ => Err(format!(
                "`{token}` is out of place in the formula; a number or a name belongs there"
            )),
        }
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':' | 0x80..)
}

fn tokens(text: &str) -> Result<Tokens<'_>, String> {
    const PAIRS: [&str; 9] = ["->", "||", "&&", "==", "!=", "<=", ">=", "<<", ">>"];
    let (mut tokens, mut rest) = (Vec::new(), text.trim());
    while !rest.is_empty() {
        let length = match rest.as_bytes() {
            [b'\'', 0..0x80, b'\'', ..] => 3,
            [first, ..] if is_in_name(*first) => {
                rest.bytes().take_while(|&byte| is_in_name(byte)).count()
            }
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => 2,
            _ => 1,
        };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    if tokens.len() > MAX_TOKENS {
        return Err(format!("the formula has more than {MAX_TOKENS} parts; shorten it"));
    }
    Ok(tokens.into_iter().peekable())
}

impl Formula {
    /// `None` if it follows a null pointer or divides by zero.
    pub(super) fn value(&self, image: &Image, this: Object<'_>) -> Option<i64> {
        match self {
            Self::Number(number) => Some(number.cast_signed()),
            Self::This => this.address.map(u64::cast_signed),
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
                Some(match *operator {
                    "||" => i64::from(a != 0 || b()? != 0),
                    "&&" => i64::from(a != 0 && b()? != 0),
                    "|" => a | b()?,
                    "&" => a & b()?,
                    "==" => i64::from(a == b()?),
                    "!=" => i64::from(a != b()?),
                    "<=" => i64::from(a <= b()?),
                    ">=" => i64::from(a >= b()?),
                    "<" => i64::from(a < b()?),
                    ">" => i64::from(a > b()?),
                    "<<" => a.checked_shl(b()?.try_into().ok()?)?,
                    ">>" => a.checked_shr(b()?.try_into().ok()?)?,
                    "+" => a.checked_add(b()?)?,
                    "-" => a.checked_sub(b()?)?,
                    "*" => a.checked_mul(b()?)?,
                    "/" => a.checked_div(b()?)?,
                    _ => a.checked_rem(b()?)?,
                })
            }
        }
    }
}
