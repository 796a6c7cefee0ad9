//! Code that treats some members as a range of bytes, or all of them as a sequence.

use std::ops::Range;

use slabfit_layout::{Form, Language, Member, Origin, Record, Type};

use super::dependencies::Need;
use super::siblings;
use crate::declaration::tokens::{Head, Token, skip, text_at};
use crate::declaration::{Body, Declaration};
use crate::unit::flow;
use crate::unit::syntax::{
    MemoryCall, before, chain_start, constant, enclosing, is_name, is_unary, length_of,
    measured_call, memory_call, widened,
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
pub(super) const AS_BOUND: &str = "this offset marks where a range of members starts or ends";

impl Hold {
    /// For a need that no token of C or C++ causes.
    pub(super) fn of(members: Range<usize>, why: &'static str) -> Self {
        Self { members, token: 0, why }
    }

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
        let mut holds = Vec::from_iter(self.transfer(tokens, self.type_names));
        for (token, word) in tokens.iter().enumerate().filter(|(_, token)| token.is_word()) {
            let mut hold = |members, why| holds.push(Hold { members, token, why });
            if word.text.contains("offsetof") && text_at(tokens, token + 1) == "(" {
                for member in self.bounds(&typed, token) {
                    hold(member..member + 1, AS_BOUND);
                }
            } else if is_defaulted_ordering(&typed, token) {
                hold(all.clone(), "this comparison takes the members in their order");
            } else if typed.is_size(token) {
                let sorts =
                    |(call, open)| call == MemoryCall::Compare && !is_only_tested(tokens, open);
                if calls_given(tokens, token, true).any(sorts) {
                    hold(all.clone(), "this sorts by the bytes as they are laid out");
                } else if is_added_to(tokens, token)
                    && let Some(last) = self.tail(&|_| true)
                {
                    hold(last..last + 1, "this makes room for the last array to run on");
                }
            } else if let Some(member) = self.index_of(word.text)
                && let Some(members) = self.spanned(&typed, token, member)
            {
                hold(members, AS_RANGE);
            } else if let Some(members) = self.counted(&typed, token) {
                hold(members, "this finds members by counting bytes from the object's start");
            }
        }
        holds
    }

    /// Where the bytes of a type with one of `names`, or of one that holds it, leave the program.
    pub(super) fn transfer(&self, tokens: &[Token<'_>], names: &[&str]) -> Option<Hold> {
        let is_transfer = |it: &Token<'_>| MemoryCall::named(it.text) == Some(MemoryCall::Transfer);
        (self.heeds_intent && tokens.iter().any(is_transfer)).then_some(())?;
        let typed = Typed::with_holders(tokens, names, self.pointers);
        let token = (0..tokens.len()).find(|&at| {
            typed.is_size_of_some(at)
                && calls_given(tokens, at, false).any(|it| it.0 == MemoryCall::Transfer)
        })?;
        let why = "this stores or sends the bytes as they are laid out (--ignore-intent allows the change)";
        Some(Hold { members: 0..self.members.len(), token, why })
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
        let is_short = |array: &Type| {
            matches!(array.form(), Form::Array { count: None | Some(..=MAX_ELEMENTS), .. })
                || array.size().is_some_and(|size| size <= MAX_BYTES)
        };
        let Some(last) = self.tail(&is_short).filter(|_| self.heeds_intent) else {
            return Vec::new();
        };
        let why = "this short last array may run on (--ignore-intent allows the change)";
        let place = self.declaration.file.place(self.members[last].position);
        Hold::of(last..last + 1, why).needs(self.members, &place)
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.members.iter().position(|each| each.member.name() == Some(name))
    }

    /// The innermost member that ends the type, if that ends in an array that `counts`.
    fn tail(&self, counts: &dyn Fn(&Type) -> bool) -> Option<usize> {
        let ends = |&index: &usize| ends_in_array(self.members[index].member.ty(), counts);
        let inwards = |&outer: &usize| {
            let inside = &self.members[outer].inside;
            (0..outer).rfind(|at| inside.contains(&self.members[*at].position) && ends(at))
        };
        std::iter::successors(self.members.len().checked_sub(1).filter(ends), inwards).last()
    }

    /// The members that have to stay for the first `bytes` to hold the same.
    fn covering(&self, bytes: u64) -> Range<usize> {
        let reaches = |each: &Declared<'_>| {
            let place = each.member.offset().zip(each.member.size());
            !self.members.iter().any(|outer| outer.inside.contains(&each.position))
                && place.is_some_and(|(offset, size)| offset.bytes() + size.bytes() >= bytes)
        };
        0..self.members.iter().position(reaches).map_or(self.members.len(), |last| last + 1)
    }

    /// The members to hold, if the word at `index` gives an object's address, and a part of the
    /// object is then chosen by a number or by the sizes of members.
    fn counted(&self, typed: &Typed<'_, '_>, index: usize) -> Option<Range<usize>> {
        let tokens = typed.tokens;
        if !typed.is_related(index) || typed.is_type(index) || typed.is_declarator(index) {
            return None;
        }
        let mut end = index + 1;
        while text_at(tokens, end) == "[" {
            end = skip(tokens, end);
        }
        let (mut start, is_object) = (chain_start(tokens, index), typed.is_whole(end));
        let is_selected_from = matches!(text_at(tokens, end), "." | "->");
        if is_selected_from || is_object != (before(tokens, start) == "&") {
            return None;
        }
        start -= usize::from(is_object);
        let (start, end) = widened(tokens, start, end);
        let of_place = |(start, end): (usize, usize)| {
            let is_byte = |word: &str| matches!(word, "char" | "uint8_t" | "uint8" | "u8" | "byte");
            let is_bytes =
                tokens[start..end].windows(2).any(|it| is_byte(it[0].text) && it[1].text == "*");
            if is_bytes && matches!(text_at(tokens, end), "+" | "[") {
                return Some(
                    self.covering(constant(tokens.get(end + 1..end + 2)?)?.saturating_add(1)),
                );
            }
            let length = flow::value(tokens, length_for(tokens, start, end)?);
            if let Some(bytes) = constant(length) {
                return (bytes > 0).then(|| self.covering(bytes));
            }
            let first =
                tokens.partition_point(|it| Some(it.start) < length.first().map(|it| it.start));
            let sizes = (first..first + length.len()).filter(|&at| tokens[at].text == "sizeof");
            let measured = sizes.clone().filter_map(|at| {
                let operand = at..operand_end(tokens, at + 1);
                let name = operand.rev().find(|&at| matches!(before(tokens, at), "." | "->"))?;
                self.index_of(tokens[name].text).filter(|_| typed.is_related(name - 2))
            });
            if !sizes.clone().any(|at| typed.is_size(at)) {
                return measured.max().map(|last| 0..last + 1);
            }
            // What is taken off the whole may be padding, unless an offset or a tail says how much.
            let is_part = length.iter().any(|token| token.text == "-")
                && !length.iter().any(|token| token.text.contains("offsetof"))
                && sizes.clone().next() == Some(first)
                && self.tail(&|_| true).is_none();
            is_part.then_some(0..self.members.len())
        };
        flow::copies(tokens, start, end).into_iter().filter_map(of_place).max_by_key(Range::len)
    }

    /// The members that the `offsetof` at `index` names, unless it only serves to find one of them:
    /// in a table of fields, or on the way from a member to its object.
    fn bounds(&self, typed: &Typed<'_, '_>, index: usize) -> Vec<usize> {
        let tokens = typed.tokens;
        let close = skip(tokens, index + 1);
        let (start, end) = widened(tokens, index, close);
        let open = enclosing(tokens, start);
        let is_measure = |at: usize| measured_call(tokens, at).is_some();
        let is_field = open.is_some_and(|open| tokens[open].text == "{" && !is_enum(tokens, open))
            && matches!(before(tokens, start), "{" | "," | "=")
            && matches!(text_at(tokens, end), "," | "}")
            && !flow::reached(tokens, start, true).into_iter().any(is_measure);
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
                    || (before(tokens, index) == "."
                        && self.index_of(tokens[index - 2].text).is_some())));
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
        let is_scalar = !is_array(declared) && declared.ty().record().is_none();
        let is_null_based =
            [3, 2].map(|back| text_at(tokens, index.wrapping_sub(back))) == ["0", ")"];
        if is_address && is_selected && is_null_based {
            return Some(own);
        }
        let of_place = |(start, end): (usize, usize)| {
            let (left, right) = (before(tokens, start), text_at(tokens, end));
            let is_bytes =
                tokens[start..end].windows(2).any(|it| it[0].text == "*" && it[1].text == ")");
            let is_followed = left == "*" || right == "->";
            let is_compared = [left, right].iter().any(|it| matches!(*it, "<" | "<=" | ">" | ">="))
                && !is_shifted(tokens, start, end);
            let moves = matches!(right, "++" | "--")
                || (right == "[" && text_at(tokens, end + 1) != "0")
                || (!is_followed && (is_compared || matches!(right, "+" | "+=") || left == "++"));
            if is_address && is_scalar && moves {
                return Some(onwards.clone());
            } else if is_address && is_bytes && !is_followed && (left == "-" || right == "-") {
                return Some(own.clone());
            }
            let length = flow::value(tokens, length_for(tokens, start, end)?);
            let count =
                |is_wanted: fn(&str) -> bool| length.iter().filter(|it| is_wanted(it.text)).count();
            let first =
                tokens.partition_point(|it| Some(it.start) < length.first().map(|it| it.start));
            // `fread` takes a count after the size.
            let is_lone_size = text_at(length, 0) == "sizeof"
                && matches!(text_at(length, operand_end(length, 1)), "" | ",");
            if count(|text| text.contains("offsetof") || text == "&") > 0 || typed.is_size(first) {
                Some(own.clone())
            } else if let Some(bytes) = constant(length) {
                let size = declared.size()?.bytes();
                (bytes > size && size > 0).then(|| onwards.clone())
            } else {
                let is_one = text_at(length, 0) == "1" && text_at(length, 2) == "sizeof";
                (!is_lone_size && !is_one && (is_scalar || count(|text| text == "sizeof") > 1))
                    .then(|| onwards.clone())
            }
        };
        flow::copies(tokens, start, end).into_iter().filter_map(of_place).max_by_key(Range::len)
    }
}

/// The memory calls that get the size at `index`, each with its parenthesis.
fn calls_given(
    tokens: &[Token<'_>],
    index: usize,
    enters_calls: bool,
) -> impl Iterator<Item = (MemoryCall, usize)> {
    let carried = flow::reached(tokens, index, enters_calls).into_iter().skip(1);
    carried.filter_map(|at| measured_call(tokens, at)).chain(memory_call(tokens, index))
}

/// Whether an operand is beside `<<` or `>>`, each of which is two tokens.
fn is_shifted(tokens: &[Token<'_>], start: usize, end: usize) -> bool {
    let is_shift = |at: usize| {
        matches!(text_at(tokens, at), "<" | ">") && text_at(tokens, at) == text_at(tokens, at + 1)
    };
    is_shift(end) || (start > 1 && is_shift(start - 2))
}

/// The length that goes with an operand, if that is an address which a memory call is given.
fn length_for(tokens: &[Token<'_>], start: usize, end: usize) -> Option<Range<usize>> {
    let is_argument = matches!(before(tokens, start), "(" | ",") && text_at(tokens, end) == ",";
    let (_, open) = is_argument.then(|| memory_call(tokens, start))??;
    let length = length_of(tokens, open);
    (enclosing(tokens, start) == Some(open) && start < length.start).then_some(length)
}

fn is_enum(tokens: &[Token<'_>], brace: usize) -> bool {
    let mut head = (0..brace).rev().take_while(|&at| !matches!(tokens[at].text, ";" | "{" | "}"));
    head.any(|at| {
        tokens[at].text == "enum" && Head::at(tokens, at).is_some_and(|it| it.brace == brace)
    })
}

/// A standard container keeps within its own arrays.
fn ends_in_array(ty: &Type, counts: &dyn Fn(&Type) -> bool) -> bool {
    match ty.underlying().form() {
        Form::Array { .. } => counts(ty.underlying()),
        Form::Record(record) if !record.name().is_some_and(|name| name.starts_with("std::")) => {
            let last = if record.kind().is_overlay() { usize::MAX } else { 1 };
            record.members().iter().rev().take(last).any(|it| ends_in_array(it.ty(), counts))
        }
        _ => false,
    }
}

fn is_array(member: &Member) -> bool {
    matches!(member.ty().underlying().form(), Form::Array { .. })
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
