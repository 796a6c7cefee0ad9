//! Code that treats some members as a range of bytes, or all of them as a sequence.

use std::ops::Range;

use slabfit_layout::{Form, Language, Member, Origin, Record};

use super::dependencies::Need;
use super::siblings;
use crate::declaration::lists::comma_separated;
use crate::declaration::tokens::{Token, skip, text_at};
use crate::declaration::{Body, Declaration};
use crate::unit::syntax::{
    MemoryCall, before, chain_start, enclosing, is_cast, is_name, is_unary, memory_call,
};
use crate::unit::typed::{Typed, operand_end};

/// A member with text of its own, at any depth.
pub(super) struct Declared<'a> {
    pub(super) member: &'a Member,
    pub(super) position: usize,
    /// Its C++ initialiser, from the `=` or the brace.
    pub(super) default: Option<Range<usize>>,
    /// The braces of its own members, if it has any.
    inside: Range<usize>,
}

/// In the order of the text.
pub(super) fn declared<'a>(body: &Body, record: &'a Record) -> Vec<Declared<'a>> {
    let mut found = Vec::new();
    for item in &body.items {
        for declarator in item.declarators() {
            let member = &record.members()[declarator.member];
            if let Some((inner, record)) =
                item.inner().zip(super::initialisers::inner_record(member))
            {
                found.extend(declared(inner, record));
            }
            let inside = item.inner().map_or(0..0, |inner| inner.inside.clone());
            let default = declarator.initializer.map(|start| start..declarator.whole.end);
            found.push(Declared { member, position: declarator.whole.start, default, inside });
        }
    }
    found
}

/// Some members, by index, that no other may move across.
pub(super) struct Hold {
    pub(super) members: Range<usize>,
    pub(super) token: usize,
    why: &'static str,
}

const AS_RANGE: &str = "this treats several members as one range of bytes";

impl Hold {
    pub(super) fn is_by_name(&self) -> bool {
        self.why == AS_RANGE
    }

    pub(super) fn needs(&self, members: &[Declared<'_>], place: &Origin) -> Vec<Need> {
        let mut needs = Vec::new();
        if self.members.len() == members.len() {
            let pairs = members.windows(2);
            let need = |it: &[Declared<'_>]| {
                Need::of_order(it[0].position, it[1].position, place, self.why)
            };
            return pairs.map(need).collect();
        }
        for held in &members[self.members.clone()] {
            let holders = members.iter().filter(|other| other.inside.contains(&held.position));
            for held in holders.chain([held]) {
                let others = members.iter().filter(|other| other.position != held.position);
                needs.extend(
                    others.map(|it| Need::of_hold(held.position, it.position, place, self.why)),
                );
            }
        }
        needs
    }
}

pub(super) struct Finder<'f> {
    pub(super) declaration: &'f Declaration,
    pub(super) members: &'f [Declared<'f>],
    pub(super) type_names: &'f [&'f str],
    /// The typedefs of pointers to the type.
    pub(super) pointers: &'f [String],
    /// Whether mere signs hold the order too, such as bytes that are written to a file.
    pub(super) heeds_intent: bool,
}

impl Finder<'_> {
    pub(super) fn holds(&self, tokens: &[Token<'_>]) -> Vec<Hold> {
        let (typed, all) =
            (Typed::new(tokens, self.type_names, self.pointers), 0..self.members.len());
        let mut holds = Vec::new();
        for (token, word) in tokens.iter().enumerate().filter(|(_, token)| token.is_word()) {
            let mut hold = |members, why| holds.push(Hold { members, token, why });
            if word.text.contains("offsetof") && text_at(tokens, token + 1) == "(" {
                for member in self.bounds(&typed, token) {
                    hold(
                        member..member + 1,
                        "this offset marks where a range of members starts or ends",
                    );
                }
            } else if is_defaulted_ordering(&typed, token) {
                hold(all.clone(), "this comparison takes the members in their order");
            } else if typed.is_size(token) {
                let call = memory_call(tokens, token);
                if matches!(call, Some((MemoryCall::Compare, open)) if !is_only_tested(tokens, open))
                {
                    hold(all.clone(), "this sorts by the bytes as they are laid out");
                } else if matches!(call, Some((MemoryCall::Transfer, _))) && self.heeds_intent {
                    hold(
                        all.clone(),
                        "this stores or sends the bytes as they are laid out (--ignore-intent allows the change)",
                    );
                } else if self.ends_in_array() && is_added_to(tokens, token) {
                    hold(all.end - 1..all.end, "this makes room for the last array to run on");
                }
            } else if let Some(member) = self.index_of(word.text)
                && let Some(members) = self.spanned(&typed, token, member)
            {
                hold(members, AS_RANGE);
            }
        }
        holds
    }

    /// Only a whole unit shows these, as they need the other types.
    pub(super) fn headers(&self, unit: &[Token<'_>]) -> Vec<Hold> {
        if !self.heeds_intent {
            return Vec::new();
        }
        let why = "this struct starts with the same members, so one may be read as the other \
                   (--ignore-intent allows the change)";
        let found = siblings::find(&Typed::new(unit, self.type_names, self.pointers), self.members);
        found.into_iter().map(|(token, count)| Hold { members: 0..count, token, why }).collect()
    }

    /// A short last array is the old way to declare a tail, and no allocation need show that.
    pub(super) fn tail_needs(&self) -> Vec<Need> {
        const MAX_ELEMENTS: u64 = 4;
        const MAX_BYTES: u64 = 8;
        let is_short = |last: &&Declared<'_>| match last.member.ty().underlying().form() {
            Form::Array { count: Some(count), .. } => {
                *count <= MAX_ELEMENTS || last.member.ty().size().is_some_and(|it| it <= MAX_BYTES)
            }
            _ => false,
        };
        let Some(last) = self.members.last().filter(is_short).filter(|_| self.heeds_intent) else {
            return Vec::new();
        };
        let why = "this short last array may run on (--ignore-intent allows the change)";
        let hold = Hold { members: self.members.len() - 1..self.members.len(), token: 0, why };
        hold.needs(self.members, &self.declaration.file.place(last.position))
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.members.iter().position(|each| each.member.name() == Some(name))
    }

    fn ends_in_array(&self) -> bool {
        self.members.last().is_some_and(|last| is_array(last.member))
    }

    /// The members that the `offsetof` at `index` names, unless it only serves to find one of them:
    /// in a table of fields, or on the way from a member to its object.
    fn bounds(&self, typed: &Typed<'_, '_>, index: usize) -> Vec<usize> {
        let tokens = typed.tokens;
        let close = skip(tokens, index + 1);
        let (start, end) = widened(tokens, index, close);
        let open = enclosing(tokens, start);
        let is_field = open.is_some_and(|open| tokens[open].text == "{")
            && matches!(before(tokens, start), "{" | "," | "=")
            && matches!(text_at(tokens, end), "," | "}");
        let left = &tokens[open.map_or(start, |open| open + 1)..start];
        let left =
            left.rsplit(|token| matches!(token.text, "," | ";" | "=")).next().unwrap_or_default();
        let is_pointer = left.windows(2).any(|pair| pair[0].text == "*" && pair[1].text == ")");
        let is_from_object = before(tokens, start) == "-" && text_at(tokens, end) == ")";
        let is_length = left.iter().any(|token| token.text == "sizeof")
            || memory_call(tokens, start).is_some_and(|(_, call)| Some(call) == open);
        if is_field || (is_from_object && is_pointer && !is_length) {
            return Vec::new();
        }
        let is_typeof =
            |at: usize| tokens[at].text.contains("typeof") || tokens[at].text == "decltype";
        let first = (index + 2..close).find(|&at| typed.is_related(at) || is_typeof(at));
        let path = first.map_or(0..0, |first| first + 1..close);
        let path = path.filter(|&at| matches!(before(tokens, at), "," | "."));
        path.filter_map(|at| self.index_of(tokens[at].text)).collect()
    }

    /// The members to hold, if the one named at `index` has its address used to reach others.
    fn spanned(&self, typed: &Typed<'_, '_>, index: usize, member: usize) -> Option<Range<usize>> {
        let (tokens, declared) = (typed.tokens, self.members[member].member);
        let is_selected = matches!(before(tokens, index), "." | "->");
        // C++ has too many ways to declare a variable, and methods need none.
        let is_ours = self.declaration.language == Language::Cpp
            || (is_selected
                && (!is_name(tokens, index.wrapping_sub(2))
                    || typed.is_related(index - 2)
                    || self.index_of(tokens[index - 2].text).is_some()));
        if !is_ours || matches!(text_at(tokens, index + 1), "." | "->" | "[" | "(") {
            return None;
        }
        let (mut start, mut end) = widened(tokens, chain_start(tokens, index), index + 1);
        let is_address = before(tokens, start) == "&" && is_unary(tokens, start - 1);
        if is_address {
            (start, end) = widened(tokens, start - 1, end);
        } else if !is_array(declared) {
            return None;
        }
        let (own, onwards) = (member..member + 1, member..self.members.len());
        let (left, right) = (before(tokens, start), text_at(tokens, end));
        let is_bytes =
            tokens[start..end].windows(2).any(|it| it[0].text == "*" && it[1].text == ")");
        let is_scalar = !is_array(declared) && declared.ty().record().is_none();
        let is_null_based = is_selected && text_at(tokens, index.wrapping_sub(3)) == "0";
        if is_address && (is_null_based || (is_bytes && (left == "-" || right == "-"))) {
            return Some(own);
        }
        if is_address
            && is_scalar
            && (matches!(right, "+" | "[" | "<" | "<=") || matches!(left, "<" | "<="))
        {
            return Some(onwards);
        }
        let (_, open) =
            memory_call(tokens, start).filter(|_| matches!(left, "(" | ",") && right == ",")?;
        let arguments = comma_separated(&tokens[open + 1..skip(tokens, open) - 1]);
        let is_buffered = tokens[open - 1].text.starts_with('f');
        let length =
            arguments.iter().take(3).next_back().filter(|_| !is_buffered).or(arguments.get(1))?;
        let count =
            |is_wanted: fn(&str) -> bool| length.iter().filter(|it| is_wanted(it.text)).count();
        let literal = match length {
            [only] => only.text.parse::<u64>().ok(),
            _ => None,
        };
        let first =
            tokens.partition_point(|token| Some(token.start) < length.first().map(|it| it.start));
        let is_lone_size = text_at(length, 0) == "sizeof" && operand_end(length, 1) == length.len();
        if count(|text| text.contains("offsetof") || text == "&") > 0 || typed.is_size(first) {
            Some(own)
        } else if let Some(bytes) = literal {
            declared.size().filter(|size| bytes > size.bytes() && size.bytes() > 0).map(|_| onwards)
        } else {
            (!is_lone_size && (is_scalar || count(|text| text == "sizeof") > 1)).then_some(onwards)
        }
    }
}

fn is_array(member: &Member) -> bool {
    matches!(member.ty().underlying().form(), Form::Array { .. })
}

/// An operand with the parentheses and casts around it.
fn widened(tokens: &[Token<'_>], mut start: usize, mut end: usize) -> (usize, usize) {
    loop {
        let is_call = is_name(tokens, start.wrapping_sub(2));
        match (before(tokens, start), text_at(tokens, end)) {
            ("(", ")") if !is_call => {
                start = crate::unit::syntax::named_cast(tokens, start - 1).unwrap_or(start - 1);
                end += 1;
            }
            (")", _) if is_cast(tokens, start - 1) => {
                start = enclosing(tokens, start - 1).unwrap_or(0)
            }
            _ => return (start, end),
        }
    }
}

/// Whether the `sizeof` at `index` is a term of a sum.
fn is_added_to(tokens: &[Token<'_>], index: usize) -> bool {
    let (start, end) = widened(tokens, index, operand_end(tokens, index + 1));
    before(tokens, start) == "+" || matches!(text_at(tokens, end), "+" | "-")
}

/// Whether the result of the call with this parenthesis is only told from zero.
fn is_only_tested(tokens: &[Token<'_>], open: usize) -> bool {
    let (start, end) = widened(tokens, open - 1, skip(tokens, open));
    let (left, right) = (before(tokens, start), text_at(tokens, end));
    let is_condition =
        matches!(left, "&&" | "||") || matches!(before(tokens, start.max(1) - 1), "if" | "while");
    matches!(left, "!" | "==" | "!=")
        || matches!(right, "==" | "!=" | "?" | "&&" | "||")
        || (is_condition && right == ")")
}

/// Whether `operator<=>(const T &) = default` starts at `index`.
fn is_defaulted_ordering(typed: &Typed<'_, '_>, index: usize) -> bool {
    let tokens = typed.tokens;
    if !(index..index + 4).map(|at| text_at(tokens, at)).eq(["operator", "<=", ">", "("]) {
        return false;
    }
    let close = skip(tokens, index + 3);
    let mut rest = tokens[close..].iter().take_while(|token| !matches!(token.text, ";" | "{"));
    (index..close).any(|at| typed.is_related(at)) && rest.any(|token| token.text == "default")
}
