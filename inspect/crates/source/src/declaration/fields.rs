//! The parts of one statement between a C or C++ record's braces.

use std::ops::Range;

use slabfit_layout::{Form, Member, Type};

use super::tokens::{Head, Token, TokenKind, outermost, skip, text_at};
use super::{Declarator, Fields};

/// With one of these, a C++ statement declares no member that takes room.
const NOT_DATA: [&str; 11] = [
    "static",
    "typedef",
    "using",
    "friend",
    "template",
    "virtual",
    "operator",
    "explicit",
    "static_assert",
    "constexpr",
    "~",
];
/// Parentheses after these hold a type, where those after other words hold an attribute.
const TYPE_OPERATORS: [&str; 6] =
    ["typeof", "__typeof__", "__typeof", "decltype", "_Atomic", "_BitInt"];

pub(super) struct Statement<'a> {
    /// Never empty.
    pub(super) tokens: &'a [Token<'a>],
    /// The indexes of the tokens that are in no brackets, less the semicolon.
    pub(super) outer: Vec<usize>,
    /// The index of the semicolon, or the length without one.
    end: usize,
}

impl<'a> Statement<'a> {
    pub(super) fn new(tokens: &'a [Token<'a>]) -> Self {
        let end = tokens.len() - usize::from(text_at(tokens, tokens.len() - 1) == ";");
        Self { tokens, outer: outermost(&tokens[..end]), end }
    }

    pub(super) fn code(&self) -> Range<usize> {
        self.span(0..self.tokens.len())
    }

    fn span(&self, indexes: Range<usize>) -> Range<usize> {
        self.tokens[indexes.start].start..self.tokens[indexes.end - 1].end()
    }

    fn text(&self, index: usize) -> &'a str {
        text_at(self.tokens, index)
    }

    /// The record or enum that it defines, and the index of its keyword.
    pub(super) fn definition(&self) -> Option<(usize, Head)> {
        self.outer.iter().find_map(|&index| Some((index, Head::at(self.tokens, index)?)))
    }

    pub(super) fn has_directive(&self) -> bool {
        self.outer.iter().any(|&index| self.tokens[index].kind == TokenKind::Directive)
    }

    /// Whether a word, with any arguments, has its first line to itself.
    pub(super) fn opens_with_lone_word(&self, text: &str) -> bool {
        let after = if self.text(1) == "(" { skip(self.tokens, 1) } else { 1 };
        let is_alone =
            |next: &Token<'_>| text[self.tokens[after - 1].end()..next.start].contains('\n');
        self.tokens[0].is_word()
            && after + 1 < self.end
            && self.tokens.get(after).is_some_and(is_alone)
    }

    pub(super) fn is_macro_call(&self) -> bool {
        let is_call =
            |&index: &usize| self.tokens[index].is_word() && self.opens_arguments(index + 1);
        self.outer.len() == 1 || self.outer.iter().take(2).any(is_call)
    }

    pub(super) fn is_unnamed_bitfield(&self) -> bool {
        self.outer.iter().any(|&index| self.text(index) == ":")
    }

    /// Whether it is a constructor such as `C() : n(0) {}`.
    pub(super) fn has_initializer_list(&self) -> bool {
        let follows_parameters = |&index: &usize| {
            index > 0 && self.text(index) == ":" && matches!(self.text(index - 1), ")" | "noexcept")
        };
        self.text(self.end.saturating_sub(1)) == "}" && self.outer.iter().any(follows_parameters)
    }

    /// Whether the specifier can be written twice.
    pub(super) fn can_split(&self) -> bool {
        let is_member_pointer =
            |&index: &usize| self.text(index) == "::" && self.text(index + 1) == "*";
        self.definition().is_none() && !self.outer.iter().any(is_member_pointer)
    }

    pub(super) fn declares_no_member(&self, is_cpp: bool, class: Option<&str>) -> bool {
        if self.end == 0 || matches!(self.text(0), "_Static_assert" | "static_assert") {
            return true;
        }
        if let Some((keyword, head)) = self.definition()
            && skip(self.tokens, head.brace) == self.end
        {
            return self.text(keyword) == "enum"
                || (is_cpp && head.name.is_some())
                || self.text(0) == "template";
        }
        let before_value =
            || self.outer.iter().copied().take_while(|&index| self.text(index) != "=");
        let is_method_name = |index: usize| {
            let token = self.tokens[index];
            let is_attribute =
                token.is_capitals() || token.text.starts_with("__") || token.text == "alignas";
            let is_method = index > 0 && !is_attribute && !TYPE_OPERATORS.contains(&token.text);
            token.is_word()
                && self.opens_arguments(index + 1)
                && (is_method || Some(token.text) == class)
        };
        let is_forward = matches!(self.text(0), "struct" | "class" | "union") && self.end == 2
            || (self.text(0) == "enum" && matches!(self.text(1), "class" | "struct"));
        let has_body = self.end == self.tokens.len() && self.text(self.end - 1) == "}";
        let is_qualified = matches!(self.text(self.end - 1), "const" | "override" | "noexcept");
        is_cpp
            && (is_forward
                || has_body
                || (is_qualified && self.text(self.end - 2) == ")")
                || before_value()
                    .any(|index| NOT_DATA.contains(&self.text(index)) || is_method_name(index)))
    }

    /// Whether this is a parenthesis around arguments, and not around a pointer's name.
    fn opens_arguments(&self, index: usize) -> bool {
        self.text(index) == "(" && self.parenthesised_pointer(index).is_none()
    }

    /// The tokens inside `(*name)`, if those are what this parenthesis holds.
    fn parenthesised_pointer(&self, index: usize) -> Option<Range<usize>> {
        let close =
            Some(index).filter(|&index| self.text(index) == "(").map(|at| skip(self.tokens, at))?;
        let is_sigil = |at: usize| matches!(self.text(at), "*" | "&" | "&&" | "^");
        let has_sigil = is_sigil(index + 1)
            || (matches!(self.text(close), "(" | "[") && (index..close).any(is_sigil));
        let is_operand = index > 0 && TYPE_OPERATORS.contains(&self.text(index - 1));
        (has_sigil && !is_operand).then_some(index + 1..close - 1)
    }

    /// The outer tokens of each declarator. The first has the specifier in front.
    fn segments(&self) -> Vec<&[usize]> {
        let after_definition = self.definition().map_or(0, |(_, head)| head.brace);
        self.outer.split(|&index| self.text(index) == "," && index > after_definition).collect()
    }

    /// The index of the first declarator's name, if that is `name`. No name means an anonymous
    /// struct or union, and gives its closing brace.
    pub(super) fn find(&self, name: Option<&str>) -> Option<usize> {
        let Some(name) = name else {
            let (keyword, head) = self.definition()?;
            let close = skip(self.tokens, head.brace);
            let is_attribute = |&index: &usize| {
                let token = self.tokens[index];
                index < close || token.text.starts_with(['_', '(', '[']) || token.is_capitals()
            };
            return (self.text(keyword) != "enum" && self.outer.iter().all(is_attribute))
                .then_some(close - 1);
        };
        self.name_in(self.segments().first()?, name).filter(|&index| index > 0)
    }

    /// The index of this name in any declarator, and of the token after that and its attributes.
    pub(super) fn declarator_named(&self, name: &str) -> Option<(usize, usize)> {
        let at = self
            .segments()
            .iter()
            .find_map(|segment| self.name_in(segment, name).filter(|&at| at > 0))?;
        let is_after = |&&index: &&usize| index > at && matches!(self.text(index), "," | "=" | "{");
        Some((at, self.outer.iter().find(is_after).copied().unwrap_or(self.end)))
    }

    fn name_in(&self, segment: &[usize], name: &str) -> Option<usize> {
        let definition_end = self.definition().map_or(0, |(_, head)| head.brace + 1);
        let outer = segment.iter().copied().filter(|&index| index >= definition_end);
        let mut found = None;
        for index in outer.take_while(|&index| !matches!(self.text(index), "=" | ":" | "{")) {
            let is_tag =
                index > 0 && matches!(self.text(index - 1), "struct" | "union" | "enum" | "::");
            let is_type =
                is_tag || matches!(self.text(index + 1), "*" | "&" | "&&" | "::" | "<" | "(");
            if self.text(index) == name && !is_type {
                found = Some(index);
            } else if let Some(mut inside) = self.parenthesised_pointer(index) {
                return inside.find(|&at| self.text(at) == name).or(found);
            }
        }
        found
    }

    /// Its parts, if it declares the first of `members` in turn and nothing else. `first` is the
    /// index of that one in its record.
    pub(super) fn fields(&self, members: &[Member], first: usize) -> Option<Fields> {
        let segments = self.segments();
        let mut declarators = Vec::new();
        let mut specifier_end = 0;
        for (number, segment) in segments.iter().enumerate() {
            let name = members.get(number)?.name();
            let at = if number == 0 { self.find(name)? } else { self.name_in(segment, name?)? };
            let is_declarator = |&&index: &&usize| {
                matches!(self.text(index), "*" | "&" | "&&")
                    || self.parenthesised_pointer(index).is_some()
            };
            let sigil = segment.iter().take_while(|&&index| index < at).find(is_declarator);
            let start = if number > 0 { segment[0] } else { sigil.copied().unwrap_or(at) };
            if number == 0 {
                specifier_end = Some(start).filter(|&start| start > 0)?;
            }
            let end = segments
                .get(number + 1)
                .and_then(|next| next.first())
                .map_or(self.end, |next| next - 1);
            let mut declarator = self.declarator(segment, start..end, at, first + number);
            if name.is_none() {
                declarator.name.start = declarator.name.end;
            }
            declarators.push(declarator);
        }
        let is_shared =
            |(keyword, head): &(usize, Head)| self.text(*keyword) == "enum" || head.name.is_some();
        let definition = self.definition().filter(is_shared);
        Some(Fields {
            specifier: self.span(self.after_attributes(specifier_end)..specifier_end),
            definition: definition
                .map(|(keyword, head)| self.span(keyword..skip(self.tokens, head.brace))),
            inner: None,
            declarators,
        })
    }

    fn declarator(
        &self,
        segment: &[usize],
        whole: Range<usize>,
        name: usize,
        member: usize,
    ) -> Declarator {
        let holder = segment.iter().copied().rfind(|&index| index <= name).unwrap_or(name);
        let mut type_end = skip(self.tokens, holder);
        while matches!(self.text(type_end), "(" | "[") && self.text(type_end + 1) != "[" {
            type_end = skip(self.tokens, type_end);
        }
        let after = || segment.iter().copied().filter(|&index| index >= type_end);
        let initializer = after().find(|&index| matches!(self.text(index), "=" | "{"));
        let colon = after()
            .take_while(|&index| Some(index) != initializer)
            .find(|&index| self.text(index) == ":");
        let width = colon.map(|colon| {
            // Two operands in a row mean that an attribute has begun.
            let is_operand_end = |index: usize| {
                self.tokens[index].kind != TokenKind::Punctuation || self.text(index) == ")"
            };
            let is_past = |&index: &usize| {
                Some(index) == initializer
                    || (self.tokens[index].is_word() && is_operand_end(index - 1))
            };
            self.span(
                colon..after().filter(|&index| index > colon).find(is_past).unwrap_or(whole.end),
            )
        });
        Declarator {
            member,
            name: self.span(name..name + 1),
            type_end: self.tokens[type_end - 1].end(),
            whole: self.span(whole),
            width,
            initializer: initializer.map(|index| self.tokens[index].start),
        }
    }

    /// The first token of the type, which is before `end`.
    fn after_attributes(&self, end: usize) -> usize {
        let mut at = 0;
        loop {
            let next = match self.text(at) {
                "mutable" | "__extension__" => at + 1,
                "[" => skip(self.tokens, at),
                word if self.text(at + 1) == "(" && !TYPE_OPERATORS.contains(&word) => {
                    skip(self.tokens, at + 1)
                }
                _ => return at,
            };
            if next >= end {
                return at;
            }
            at = next;
        }
    }

    /// What it provides, mentions and evaluates, as [`Item`](super::Item) has them.
    pub(super) fn names(&self, is_other: bool) -> (Vec<String>, Vec<String>, Vec<String>) {
        let words = |tokens: &[Token<'_>]| -> Vec<String> {
            tokens
                .iter()
                .filter(|token| token.is_word())
                .map(|token| token.text.to_owned())
                .collect()
        };
        let mut provides = Vec::new();
        for keyword in 0..self.end {
            let Some(head) = Head::at(self.tokens, keyword) else { continue };
            provides.extend(head.name.map(|name| self.text(name).to_owned()));
            let inside = &self.tokens[head.brace..skip(self.tokens, head.brace)];
            let constants = inside.windows(2).filter(|pair| matches!(pair[0].text, "{" | ","));
            if self.text(keyword) == "enum" {
                provides.extend(constants.flat_map(|pair| words(&pair[1..])));
            }
        }
        let mut evaluates = Vec::new();
        let is_operator =
            |word: &str| matches!(word, "decltype" | "sizeof" | "offsetof" | "static_assert");
        for &index in self.outer.iter().filter(|&&index| index > 0) {
            let is_value =
                self.text(index) == "=" || (self.text(index) == "{" && self.definition().is_none());
            let is_call = self.tokens[index - 1].is_word() && self.opens_arguments(index);
            if is_value && !is_other {
                evaluates.extend(words(&self.tokens[index..]));
            } else if (is_call && (!is_other || is_operator(self.text(index - 1))))
                || self.text(index) == "["
            {
                evaluates.extend(words(&self.tokens[index..skip(self.tokens, index)]));
            }
        }
        if !is_other {
            return (provides, words(self.tokens), evaluates);
        }
        provides.extend(self.declared_names().into_iter().map(str::to_owned));
        // A method's body sees the whole class, wherever it stands.
        let signature = self
            .tokens
            .iter()
            .position(|token| token.text == "{")
            .filter(|_| self.definition().is_none());
        (provides, words(&self.tokens[..signature.unwrap_or(self.end)]), evaluates)
    }

    /// The names that a typedef, an alias, a constant or a forward declaration could introduce.
    fn declared_names(&self) -> Vec<&'a str> {
        let mut names = Vec::new();
        for segment in self.segments() {
            let before_value =
                || segment.iter().copied().take_while(|&index| self.text(index) != "=");
            let is_last_word = |&index: &usize| {
                self.tokens[index].is_word()
                    && matches!(self.text(index + 1), "=" | ";" | "," | "[" | "{" | "(" | ":")
            };
            let pointer = before_value().find_map(|index| self.parenthesised_pointer(index));
            let name =
                pointer.map(|inside| inside.end - 1).or(before_value().filter(is_last_word).last());
            names.extend(name.map(|index| self.text(index)));
        }
        names
    }
}

/// The type under any arrays and qualifiers, but not under typedefs.
pub(super) fn element(mut ty: &Type) -> &Type {
    while let Form::Array { of, .. } | Form::Qualified { of, .. } = ty.form() {
        ty = of;
    }
    ty
}
