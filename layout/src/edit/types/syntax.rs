//! Reads one C declaration, such as `int (*hooks[4])(void *)` or `unsigned kind : 3`.

use super::pointer_to;
use crate::edit::error::TypeFault;
use crate::model::{Form, Qualifier, Target, Type};
use crate::names::ARITHMETIC_WORDS;

pub(super) const MAX_DEPTH: u32 = 32;
const MAX_TOKENS: usize = 500;
const TAGS: [&str; 4] = ["struct", "union", "enum", "class"];
const OTHER_KEYWORDS: &str = "auto break case const continue default do else enum extern for goto \
    if inline register restrict return sizeof static struct switch typedef union void volatile \
    while _Alignas _Alignof _Atomic _Static_assert";

pub(in crate::edit) struct Declared {
    pub(in crate::edit) name: Option<String>,
    pub(in crate::edit) ty: Type,
    pub(in crate::edit) width: Option<u64>,
}

/// Finds a type by name. Its size matters only if it is held by value, as the flag says.
type Lookup<'a> = &'a dyn Fn(&str, bool) -> Result<Type, TypeFault>;

pub(in crate::edit) fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(is_word_character)
        && !ARITHMETIC_WORDS.into_iter().chain(OTHER_KEYWORDS.split(' ')).any(|word| word == text)
}

pub(super) fn parse(text: &str, target: Target, lookup: Lookup) -> Result<Declared, TypeFault> {
    let tokens = tokens(text.trim_end_matches(';'));
    if tokens.len() > MAX_TOKENS {
        return Err(TypeFault::TooLong);
    }
    let mut parser = Parser { text, rest: &tokens, target, lookup, depth: 0 };
    let (name, ty) = parser.declaration(true)?;
    let width = if parser.eat(":") { Some(parser.number()?) } else { None };
    if !parser.rest.is_empty() {
        return Err(parser.expected("the end"));
    }
    if ty.size().is_none() {
        return Err(TypeFault::Unsized(ty.to_string()));
    }
    Ok(Declared { name, ty, width })
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

/// A C++ name is one token, with its namespaces and template arguments.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else {
            return tokens;
        };
        let (mut length, mut open_brackets) = (0, 0);
        while let Some(next) = text[length..].chars().next() {
            match next {
                '<' if length > 0 => open_brackets += 1,
                '>' if open_brackets > 0 => open_brackets -= 1,
                ':' if text[length..].starts_with("::") => length += 1,
                _ if open_brackets > 0 || is_word_character(next) => {}
                _ => break,
            }
            length += next.len_utf8();
        }
        if length == 0 {
            length = if text.starts_with("...") { 3 } else { first.len_utf8() };
        }
        tokens.push(&text[..length]);
        text = &text[length..];
    }
}

/// One layer of a declarator.
enum Layer {
    Pointer(Vec<Qualifier>),
    Array(Option<u64>),
    Function { parameters: Vec<Type>, variadic: bool },
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a [&'a str],
    target: Target,
    lookup: Lookup<'a>,
    depth: u32,
}

impl<'a> Parser<'a> {
    fn declaration(&mut self, is_member: bool) -> Result<(Option<String>, Type), TypeFault> {
        let (base, qualifiers) = self.specifiers()?;
        let (name, layers) = self.declarator()?;
        let is_by_value = is_member && layers.iter().all(|layer| matches!(layer, Layer::Array(_)));
        let mut ty = match base.as_str() {
            "void" => Type::new(Form::Named(base), None, None),
            _ => (self.lookup)(&base, is_by_value)?,
        };
        ty = qualified(ty, &qualifiers);
        for layer in layers {
            ty = match layer {
                Layer::Pointer(qualifiers) => qualified(pointer_to(ty, self.target), &qualifiers),
                Layer::Array(count) => {
                    let has_elements = !matches!(
                        ty.form(),
                        Form::Function { .. } | Form::Array { count: None, .. }
                    );
                    if !has_elements || ty.to_string() == "void" {
                        return Err(TypeFault::BadElement(ty.to_string()));
                    }
                    ty.array(count)
                }
                Layer::Function { parameters, variadic } => {
                    Type::new(Form::Function { returns: ty, parameters, variadic }, None, None)
                }
            };
        }
        Ok((name, ty))
    }

    fn specifiers(&mut self) -> Result<(String, Vec<Qualifier>), TypeFault> {
        let mut qualifiers = self.qualifiers();
        let mut words = Vec::new();
        while let Some(word) = self.next_if(|word| ARITHMETIC_WORDS.contains(&word)) {
            words.push(word);
            qualifiers.extend(self.qualifiers());
        }
        if words.is_empty() {
            words.extend(self.next_if(|word| TAGS.contains(&word)));
            let name =
                self.next_if(|word| word.starts_with(|c: char| c.is_alphabetic() || c == '_'));
            words.push(name.ok_or_else(|| self.expected("a type"))?);
            qualifiers.extend(self.qualifiers());
        }
        Ok((words.join(" "), qualifiers))
    }

    /// The name, and the layers in the order that they wrap the base type.
    fn declarator(&mut self) -> Result<(Option<String>, Vec<Layer>), TypeFault> {
        self.depth += 1;
        if self.depth >= MAX_DEPTH {
            return Err(TypeFault::TooDeep);
        }
        let mut layers = Vec::new();
        while self.eat("*") {
            layers.push(Layer::Pointer(self.qualifiers()));
        }
        let (name, inner) = if matches!(self.rest, ["(", "*" | "(", ..]) {
            self.expect("(")?;
            let inner = self.declarator()?;
            self.expect(")")?;
            inner
        } else {
            (self.next_if(is_identifier).map(str::to_owned), Vec::new())
        };
        let first_suffix = layers.len();
        while let Some(bracket) = self.next_if(|token| token == "[" || token == "(") {
            let suffix = if bracket == "[" { self.array()? } else { self.function()? };
            layers.insert(first_suffix, suffix);
        }
        layers.extend(inner);
        self.depth -= 1;
        Ok((name, layers))
    }

    fn array(&mut self) -> Result<Layer, TypeFault> {
        let count = if self.rest.first() == Some(&"]") { None } else { Some(self.number()?) };
        self.expect("]")?;
        Ok(Layer::Array(count))
    }

    fn function(&mut self) -> Result<Layer, TypeFault> {
        let (mut parameters, mut variadic) = (Vec::new(), self.rest.first() == Some(&")"));
        if matches!(self.rest, ["void", ")", ..]) {
            self.expect("void")?;
        }
        while !self.eat(")") {
            if !parameters.is_empty() {
                self.expect(",")?;
            }
            if self.eat("...") {
                variadic = true;
            } else {
                parameters.push(self.declaration(false)?.1);
            }
        }
        Ok(Layer::Function { parameters, variadic })
    }

    fn qualifiers(&mut self) -> Vec<Qualifier> {
        let all = [Qualifier::Const, Qualifier::Volatile, Qualifier::Restrict, Qualifier::Atomic];
        std::iter::from_fn(|| all.into_iter().find(|each| self.eat(each.keyword()))).collect()
    }

    fn number(&mut self) -> Result<u64, TypeFault> {
        let number = self.rest.first().and_then(|token| match token.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => u64::from_str_radix(token, if token.starts_with('0') { 8 } else { 10 }).ok(),
        });
        let number = number.ok_or_else(|| self.expected("a number"))?;
        self.rest = &self.rest[1..];
        Ok(number)
    }

    fn next_if(&mut self, test: impl Fn(&str) -> bool) -> Option<&'a str> {
        let (first, rest) = self.rest.split_first().filter(|(first, _)| test(first))?;
        self.rest = rest;
        Some(first)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.next_if(|next| next == token).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), TypeFault> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> TypeFault {
        let found = self.rest.first().map_or("the end".to_owned(), |token| format!("`{token}`"));
        TypeFault::Syntax { text: self.text.to_owned(), expected: what.to_owned(), found }
    }
}

fn qualified(ty: Type, qualifiers: &[Qualifier]) -> Type {
    qualifiers.iter().fold(ty, |of, &qualifier| {
        // What fits one atomic instruction is aligned for it.
        let is_lock_free = |size: &u64| size.is_power_of_two() && *size <= 16;
        let raised = of.size().filter(|size| qualifier == Qualifier::Atomic && is_lock_free(size));
        let (size, align) = (of.size(), of.align().max(raised));
        Type::new(Form::Qualified { qualifier, of }, size, align)
    })
}
