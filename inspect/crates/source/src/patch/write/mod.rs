//! The patched file's text.
//!
//! Each body is written in its new order. What is not a member stays anchored: it comes out when
//! the first member that stays after it does.

mod braces;
mod member;

use slabfit_layout::{Language, Record};

use super::Draft;
use super::arrange::{Braces, Entry};
use super::edits::Edits;
use super::paragraphs::Paragraphs;
use super::spell::{self, Style};
use crate::declaration::{Body, Declaration, Item, ItemKind, Refusal, SourceError};

pub(super) struct Written {
    pub(super) text: String,
    /// The positions of the original's declarators and other items, in their new order.
    pub(super) order: Vec<usize>,
    /// How many of those are in the type itself, and not in a side struct.
    pub(super) own_count: usize,
    /// Where the type's statement ends in the text.
    pub(super) end: usize,
    pub(super) has_renumbered: bool,
    pub(super) stale_field_numbers: Vec<usize>,
}

/// `arranged` has the braces of each of `drafts`. `edits` are of code outside the members.
pub(super) fn file(
    declaration: &Declaration,
    original: &Record,
    drafts: &[Draft<'_>],
    arranged: &[Braces<'_>],
    edits: &Edits,
) -> Result<Written, SourceError> {
    let mut writer = Writer {
        declaration,
        original,
        edits,
        name: drafts[0].name,
        style: Style::of(declaration),
        paragraphs: Paragraphs::new(declaration, arranged),
        new_types: String::new(),
        has_defined_unnamed: false,
        written: Written {
            text: String::new(),
            order: Vec::new(),
            own_count: 0,
            end: 0,
            has_renumbered: false,
            stale_field_numbers: Vec::new(),
        },
    };
    let (text, inside) = (&declaration.file.text, &declaration.body.inside);
    writer.check_packing_is_known(arranged)?;
    let (before, kept_definitions) = writer.kept_definitions(arranged)?;
    let body = writer.body(&declaration.body, &arranged[0].entries)?;
    let own_count = writer.written.order.len();
    for (draft, braces) in drafts.iter().zip(arranged).skip(1) {
        writer.side_struct(draft.name, braces)?;
    }
    let after = writer.end_of_statement();
    let edited = |range| edits.apply(text, range);
    let head = [edited(0..before), kept_definitions, edited(before..inside.start), body].concat();
    let statement = head + &edited(inside.end..declaration.end);
    let rest = [&text[declaration.end..after], &writer.new_types, &edited(after..text.len())];
    let end = statement.len();
    Ok(Written { text: statement + &rest.concat(), own_count, end, ..writer.written })
}

struct Writer<'a> {
    declaration: &'a Declaration,
    original: &'a Record,
    edits: &'a Edits,
    name: &'a str,
    style: Style<'a>,
    paragraphs: Paragraphs<'a>,
    /// The definitions that go after the type's own.
    new_types: String,
    has_defined_unnamed: bool,
    written: Written,
}

/// The text between one pair of braces, as far as it has come.
struct Output<'a> {
    text: String,
    indent: String,
    is_one_line: bool,
    /// The items whose place has not been passed yet.
    ahead: &'a [Item],
    /// Where the text last copied ends in the original, if nothing new has followed it.
    copied_to: Option<usize>,
    /// The C++ label in force. Braces that the plan made have none.
    access: Option<&'a str>,
    /// Where the last Rust field needs a comma, should another follow.
    missing_comma: Option<usize>,
}

impl Output<'_> {
    fn new(indent: String) -> Self {
        Self {
            text: String::new(),
            indent,
            is_one_line: false,
            ahead: &[],
            copied_to: None,
            access: None,
            missing_comma: None,
        }
    }

    /// Adds whole lines. Blank ones are not put first.
    fn push_lines(&mut self, mut lines: &str) {
        while self.text.is_empty()
            && self.copied_to.is_none()
            && let Some(rest) = lines.trim_start_matches([' ', '\t', '\r']).strip_prefix('\n')
            && rest.split('\n').next().is_some_and(|line| line.trim().is_empty())
        {
            lines = rest;
        }
        if !lines.trim().is_empty() || lines.contains('\n') {
            self.text += lines;
            self.copied_to = None;
        }
    }
}

impl<'a> Writer<'a> {
    fn is_rust(&self) -> bool {
        self.declaration.language == Language::Rust
    }

    fn refuse(&self, at: usize, message: impl Into<String>) -> SourceError {
        self.declaration.file.refuse(Refusal::Unsupported, at, message)
    }

    /// What replaces the inside of a body.
    fn body(&mut self, body: &'a Body, entries: &[Entry<'a>]) -> Result<String, SourceError> {
        let file = &self.declaration.file;
        let outer = file.indent_at(body.inside.start);
        let indent = spell::members_indent(file, body)
            .map_or_else(|| [outer, self.style.step].concat(), str::to_owned);
        let is_plain = |entry: &Entry<'_>| entry.is_from(body) || entry.sources().is_empty();
        let mut out = Output {
            is_one_line: !self.declaration.text(&body.inside).contains('\n')
                && entries.iter().all(is_plain),
            ahead: &body.items,
            copied_to: Some(body.inside.start),
            access: Some(body.first_access),
            ..Output::new(indent)
        };
        self.entries(&mut out, Some(body), entries)?;
        self.pass(&mut out, usize::MAX);

        let last_end = body.items.last().map_or(body.inside.start, |last| last.margins.end());
        let closing = &file.text[last_end..body.inside.end];
        if out.is_one_line || closing.contains('\n') || out.copied_to == Some(last_end) {
            return Ok(out.text + closing);
        }
        Ok([&out.text, self.style.line_end, outer, closing.trim_start()].concat())
    }

    fn entries(
        &mut self,
        out: &mut Output<'a>,
        body: Option<&Body>,
        entries: &[Entry<'a>],
    ) -> Result<(), SourceError> {
        let mut done = 0;
        for run in
            entries.chunk_by(|first, second| self.can_join(first, second)).collect::<Vec<_>>()
        {
            let first = &run[0];
            let staying = run.iter().find(|entry| entry.stays).and_then(|entry| entry.position);
            self.pass(out, staying.map_or(first.zone.start, |position| position + 1));
            let next_staying =
                entries[done..].iter().find(|entry| entry.stays).and_then(|entry| entry.position);
            match first.source {
                // A fixed item has come out as the anchored text that it is.
                Some(source) if source.declarator.is_none() => {}
                Some(source) => {
                    let is_at_home = body.is_some_and(|body| first.is_from(body));
                    self.grant(out, &source.item.access, next_staying.unwrap_or(usize::MAX));
                    let index = body
                        .filter(|body| std::ptr::eq(*body, &self.declaration.body))
                        .map(|_| done);
                    let number = index.filter(|_| self.has_plain_field_numbers(entries));
                    self.members(out, run, is_at_home, number)?;
                }
                None => self.new_member(out, first, next_staying.unwrap_or(usize::MAX))?,
            }
            done += run.len();
        }
        Ok(())
    }

    /// Writes the anchored text of the items that start before `position`.
    fn pass(&mut self, out: &mut Output<'a>, position: usize) {
        let text = &self.declaration.file.text;
        while let Some(item) = out.ahead.first().filter(|item| item.code.start < position) {
            out.ahead = &out.ahead[1..];
            // Blank lines that opened the body are kept, and others are not put there.
            let was_first = out.copied_to == Some(item.margins.detached.start);
            if out.text.is_empty() && !was_first {
                out.copied_to = None;
            }
            out.push_lines(self.paragraphs.in_place(item, text));
            if item.fields().is_some() {
                if !self.paragraphs.survives(item) {
                    out.push_lines(&text[item.margins.defines.clone()]);
                }
                continue;
            }
            match item.kind {
                ItemKind::Label => out.access = out.access.and(Some(&item.access)),
                ItemKind::Directive | ItemKind::Define => {}
                _ => self.label(out, &item.access),
            }
            out.push_lines(&text[item.margins.above.clone()]);
            self.start_item(out, Some(item));
            out.text += &self.edits.apply(text, item.margins.text.start..item.code.end);
            self.end_item(out, item);
            self.written.order.push(item.code.start);
        }
    }

    /// Writes what goes before code: the item's own space if that still fits, or a new line.
    fn start_item(&self, out: &mut Output<'_>, item: Option<&Item>) {
        if let Some(at) = out.missing_comma.take() {
            out.text.insert(at, ',');
        }
        let space =
            item.map(|item| (item.margins.space.start, self.declaration.text(&item.margins.space)));
        match space {
            Some((start, space)) if space.contains('\n') || out.copied_to == Some(start) => {
                out.text += space
            }
            _ if out.is_one_line => out.text.push(' '),
            _ => out.text.extend([self.style.line_end, &out.indent]),
        }
        out.copied_to = None;
    }

    /// Writes the comments after code that has just been written.
    fn end_item(&self, out: &mut Output<'_>, item: &Item) {
        if self.is_rust() && !out.text.ends_with(',') {
            out.missing_comma = Some(out.text.len());
        }
        out.text += self.declaration.text(&(item.code.end..item.margins.end()));
        out.copied_to = Some(item.margins.end());
    }

    /// Makes `access` the label in force, by passing one before `limit` or else by writing one.
    fn grant(&mut self, out: &mut Output<'a>, access: &'a str, limit: usize) {
        let is_reachable = |item: &&Item| {
            item.code.start < limit
                && !matches!(item.kind, ItemKind::Directive | ItemKind::Fixed(_))
        };
        let is_wanted =
            |item: &&Item| matches!(item.kind, ItemKind::Label) && item.access == access;
        if !self.has_access(out, access)
            && let Some(label) = out.ahead.iter().take_while(is_reachable).find(is_wanted)
        {
            self.pass(out, label.code.end);
        }
        self.label(out, access);
    }

    fn has_access(&self, out: &Output<'_>, access: &str) -> bool {
        let words = |label: &str| label.replace([' ', '\t'], "");
        self.declaration.language != Language::Cpp
            || out.access.is_none_or(|current| words(current) == words(access))
    }

    fn label(&self, out: &mut Output<'a>, access: &'a str) {
        if self.has_access(out, access) {
            return;
        }
        let (file, items) = (&self.declaration.file, self.declaration.body.all_items());
        let sample = items.iter().find(|item| matches!(item.kind, ItemKind::Label));
        let indent =
            file.indent_at(sample.map_or(self.declaration.head.start, |label| label.code.start));
        out.text.extend(if out.is_one_line {
            [" ", "", access]
        } else {
            [self.style.line_end, indent, access]
        });
        (out.access, out.copied_to) = (Some(access), None);
    }

    /// After the type's statement and the comments beside it.
    fn end_of_statement(&self) -> usize {
        let (text, end) = (&self.declaration.file.text, self.declaration.end);
        let line = text[end..].lines().next().unwrap_or_default();
        let rest = line.trim();
        let is_comment = rest.starts_with("//")
            || (rest.starts_with("/*") && rest.find("*/") == rest.len().checked_sub(2));
        if rest.is_empty() || is_comment { end + line.len() } else { end }
    }
}
