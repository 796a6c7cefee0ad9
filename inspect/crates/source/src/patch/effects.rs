//! Whether computing one member's value, or ending its life, could be noticed by another's.

use slabfit_layout::names::{ARITHMETIC_WORDS, stem};
use slabfit_layout::{Form, Origin, Type};

use super::dependencies::Need;
use crate::declaration::tokens::{Token, text_at};
use crate::unit::syntax::{ASSIGNMENTS, before, is_name, named_cast};

/// Words before a parenthesis that call nothing.
const PURE: [&str; 9] =
    ["sizeof", "alignof", "_Alignof", "offsetof", "decltype", "noexcept", "strlen", "max", "min"];
const CONSTANTS: [&str; 4] = ["true", "false", "nullptr", "this"];

/// What an expression may do, told from its tokens. Any call may do anything.
#[derive(Clone, Default)]
pub(super) struct Effects {
    changes: bool,
    /// Whether it reads a variable that a call could change.
    reads: bool,
    /// The parameters that it mentions, which only a call that is given them can change.
    parameters: Vec<String>,
    /// Those of them that it gives to an operator or a conversion, which may be a class's own.
    operands: Vec<String>,
}

/// A constructor's parameter.
pub(super) struct Parameter<'a> {
    pub(super) name: &'a str,
    pub(super) ty: Vec<&'a str>,
}

impl<'a> Parameter<'a> {
    pub(super) fn new(tokens: &[Token<'a>]) -> Option<Self> {
        // The name of a pointer to a function ends the first parentheses.
        let declared = tokens.split(|token| matches!(token.text, "=" | "[" | ")")).next()?;
        let (name, ty) = declared.split_last()?;
        Some(Self { name: name.text, ty: ty.iter().map(|token| token.text).collect() })
    }

    fn has(&self, words: &[&str]) -> bool {
        self.ty.iter().any(|word| words.contains(word))
    }

    /// Its spelling cannot tell a class from a typedef, unless that is one of the standard kind.
    fn may_be_class(&self) -> bool {
        let is_plain = |word: &&str| {
            ARITHMETIC_WORDS.contains(word)
                || word.ends_with("_t")
                || matches!(*word, "const" | "volatile" | "void" | "std" | "::" | "*" | "&" | "&&")
        };
        !self.ty.iter().all(is_plain)
    }
}

impl Effects {
    pub(super) fn of(tokens: &[Token<'_>], parameters: &[Parameter<'_>]) -> Self {
        let mut effects = Self::default();
        for (index, token) in tokens.iter().enumerate() {
            let (previous, next) = (before(tokens, index), text_at(tokens, index + 1));
            let is_conversion = ARITHMETIC_WORDS.contains(&token.text);
            let is_called = is_name(tokens, index) && !is_conversion && !PURE.contains(&token.text);
            let ends_template = || token.text == ">" && named_cast(tokens, index + 1).is_none();
            let is_designator = before(tokens, index.wrapping_sub(1)) == "."
                && matches!(before(tokens, index.wrapping_sub(2)), "{" | ",");
            effects.changes |= matches!(token.text, "++" | "--" | "new" | "throw" | "__COUNTER__")
                || (ASSIGNMENTS.contains(&token.text) && !is_designator)
                || (matches!(next, "(" | "{") && (is_called || ends_template()));
            if !token.is_word() || matches!(previous, "." | "->") || is_conversion {
                continue;
            }
            if let Some(parameter) = parameters.iter().find(|each| each.name == token.text) {
                effects.parameters.push(token.text.to_owned());
                let is_followed = previous == "*" || matches!(next, "->" | "[");
                let is_shared = parameter.has(&["&", "&&"]) || is_followed;
                // What a reference or a pointer leads to may have other names.
                effects.reads |= is_shared;
                let is_object = is_followed || !parameter.has(&["*"]);
                if parameter.may_be_class() && is_object && !matches!(next, "." | "->") {
                    effects.operands.push(token.text.to_owned());
                    effects.changes |= is_shared && !parameter.has(&["const"]);
                }
            } else if !token.is_capitals() && !CONSTANTS.contains(&token.text) {
                effects.reads |= !matches!(next, "(" | "::" | "<");
            }
        }
        effects
    }

    pub(super) fn changes_anything(&self) -> bool {
        self.changes
    }

    /// The same, and then a constructor's.
    pub(super) fn with_a_call(self) -> Self {
        Self { changes: true, ..self }
    }

    fn is_noticed_by(&self, other: &Self) -> bool {
        let shares = self.parameters.iter().any(|each| other.parameters.contains(each));
        (self.changes && (other.changes || other.reads || shares))
            || self.operands.iter().any(|each| other.parameters.contains(each))
    }

    /// Keeps the order of those `members`, each a position, that could notice one another.
    pub(super) fn needs(members: &[(usize, Self)], place: &Origin, why: &str) -> Vec<Need> {
        let mut needs = Vec::new();
        for (earlier, first) in members {
            for (later, second) in members.iter().filter(|(later, _)| later > earlier) {
                if first.is_noticed_by(second) || second.is_noticed_by(first) {
                    needs.push(Need::of_order(*earlier, *later, place, why));
                }
            }
        }
        needs
    }
}

/// Whether making or ending a value of this type may run code. `has_own_code` says so of one class,
/// by its name. The standard libraries' classes run code only for what they point to or hold.
pub(super) fn runs_code(ty: &Type, has_own_code: &dyn Fn(&str) -> bool) -> bool {
    match ty.underlying().form() {
        Form::Array { of, .. } => runs_code(of, has_own_code),
        Form::Record(record) => {
            let name = record.name().unwrap_or_default();
            let is_standard = ["std::", "core::", "alloc::"].iter().any(|it| name.starts_with(it));
            let is_inert = ["basic_string", "basic_string_view", "String"].contains(&stem(name));
            let owns = if is_standard { ty.holds_pointer() } else { has_own_code(stem(name)) };
            let mut members = record.members().iter();
            !(is_standard && is_inert)
                && (owns || members.any(|member| runs_code(member.ty(), has_own_code)))
        }
        _ => ty.to_string().contains("Box<"),
    }
}
