//! The C-like integer expressions in a hints file.

use std::iter::Peekable;

use crate::schema::formula::Operator;

const MAX_TOKENS: usize = 200;
/// From the loosest to the tightest, as in C.
const LEVELS: [&[(&str, Operator)]; 9] = [
    &[("||", Operator::Or)],
    &[("&&", Operator::And)],
    &[("|", Operator::BitOr)],
    &[("&", Operator::BitAnd)],
    &[("==", Operator::Equal), ("!=", Operator::NotEqual)],
    &[
        ("<=", Operator::AtMost),
        (">=", Operator::AtLeast),
        ("<", Operator::Less),
        (">", Operator::Greater),
    ],
    &[("<<", Operator::ShiftLeft), (">>", Operator::ShiftRight)],
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)],
];

/// A formula as it is written.
#[derive(Clone, Debug)]
pub(super) enum Syntax {
    Number(u64),
    Name(String),
    /// With `.` or `->`, which mean the same.
    Member(Box<Syntax>, String),
    Element(Box<Syntax>, Box<Syntax>),
    /// An address, taken as a pointer to the type with this name.
    Cast(String, Box<Syntax>),
    SizeOf(String),
    Not(Box<Syntax>),
    Binary(Operator, Box<Syntax>, Box<Syntax>),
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
        while let Some(&(_, operator)) =
            operators.iter().find(|(token, _)| tokens.peek() == Some(token))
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
                        Operator::Subtract,
                        Box::new(Self::Number(0)),
                        Box::new(Self::operand(tokens)?),
                    ));
                }
                "(" => {
                    if let Some(name) = cast(tokens) {
                        return Ok(Self::Cast(name, Box::new(Self::operand(tokens)?)));
                    }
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
        while let Some(token) = tokens.next_if(|token| [".", "->", "["].contains(token)) {
            operand = if token == "[" {
                let index = Self::level(tokens, 0)?;
                expect(tokens, "]")?;
                Self::Element(Box::new(operand), Box::new(index))
            } else {
                let name = tokens.next().ok_or("the formula ends too soon; add a member's name")?;
                Self::Member(Box::new(operand), name.to_owned())
            };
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

/// Takes the rest of `(Type *)`, if that is what follows an opening bracket.
fn cast(tokens: &mut Tokens<'_>) -> Option<String> {
    let mut ahead = tokens.clone();
    let is_name = |token: &&str| token.bytes().all(is_in_name);
    let words: Vec<&str> = std::iter::from_fn(|| ahead.next_if(is_name)).collect();
    (ahead.next()? == "*" && ahead.next()? == ")").then(|| {
        *tokens = ahead;
        words.join(" ")
    })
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
