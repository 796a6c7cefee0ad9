//! The text of members that the source already has.

use std::ops::Range;

use slabfit_layout::Role;

use super::{Output, Writer};
use crate::declaration::tokens::lex;
use crate::declaration::{Declarator, Fields, Item, SourceError};
use crate::patch::arrange::Entry;
use crate::patch::spell::{reindented, width_suffix};

fn is_retyped(entry: &Entry<'_>) -> bool {
    entry.planned.is_changed() && entry.planned.written_type().is_some()
}

impl<'a> Writer<'a> {
    /// Whether two neighbours can go on sharing a declaration.
    pub(super) fn can_join(&self, first: &Entry<'_>, second: &Entry<'_>) -> bool {
        let (Some(one), Some(other)) = (first.source, second.source) else { return false };
        std::ptr::eq(one.item, other.item) && !is_retyped(first) && !is_retyped(second)
    }

    /// Whether LLVM would number these as they are declared, as it does without bitfields and bases.
    pub(super) fn has_plain_field_numbers(&self, entries: &[Entry<'_>]) -> bool {
        let members =
            entries.iter().map(|entry| entry.planned.member()).chain(self.original.members());
        members.into_iter().all(|member| matches!(member.role(), Role::Data | Role::FlexibleArray))
    }

    /// Writes neighbours that come from one item. `number` is the index of the first among the
    /// type's fields, if it has one.
    pub(super) fn members(
        &mut self,
        out: &mut Output<'a>,
        run: &[Entry<'a>],
        is_at_home: bool,
        number: Option<usize>,
    ) -> Result<(), SourceError> {
        let item = run[0].source.expect("these members have text").item;
        let fields = item.fields().expect("a fixed item is anchored");
        let declarators: Vec<&Declarator> =
            run.iter().filter_map(|entry| entry.source?.declarator).collect();
        if self.is_rust()
            && let Some(entry) =
                run.iter().find(|entry| entry.planned.member().role() == Role::Bitfield)
        {
            let name = entry.planned.member().name().unwrap_or_default();
            return Err(self.refuse(
                item.code.start,
                format!("Rust has no bitfields, so `{name}` cannot become one"),
            ));
        }
        // The text is put together at its own indentation, and then shifted.
        let own_indent = self.declaration.file.indent_at(item.code.start);
        let mut shifted = Output::new(own_indent.to_owned());
        let piece = if is_at_home { &mut *out } else { &mut shifted };

        let keeper = self.paragraphs.comment_keeper(item);
        let has_comments = declarators.iter().any(|each| Some(each.whole.start) == keeper);
        let mut above = String::new();
        if has_comments {
            above = [self.paragraphs.carried_by(item), &self.above(item, &declarators, number)]
                .concat();
        }
        if is_at_home {
            piece.copied_to =
                piece.copied_to.filter(|_| !piece.text.is_empty() || above.is_empty());
            piece.push_lines(&above);
        }
        let is_whole = declarators
            .iter()
            .map(|each| each.member)
            .eq(fields.declarators.iter().map(|each| each.member));
        if is_whole {
            self.start_item(piece, Some(item));
            let mut copied = item.margins.text.start;
            for (entry, declarator) in run.iter().zip(&declarators) {
                let (range, text) = self.change(entry, fields, declarator)?;
                piece.text.extend([self.declaration.text(&(copied..range.start)), &text]);
                copied = range.end;
            }
            piece.text += self.declaration.text(&(copied..item.code.end));
            self.end_item(piece, item);
        } else {
            self.split(piece, run, item, has_comments)?;
        }
        self.written.order.extend(declarators.iter().map(|each| each.whole.start));

        if !is_at_home {
            if let Some(at) = out.missing_comma.take() {
                out.text.insert(at, ',');
            }
            if let Some(at) = shifted.missing_comma {
                shifted.text.insert(at, ',');
            }
            out.push_lines(&reindented(&above, own_indent, &out.indent));
            out.text += &reindented(&shifted.text, own_indent, &out.indent);
            out.copied_to = None;
        }
        Ok(())
    }

    /// The lines above an item, with its field number brought up to date.
    fn above(&mut self, item: &Item, declarators: &[&Declarator], number: Option<usize>) -> String {
        let (above, text) = (&item.margins.above, &self.declaration.file.text);
        let Some(old) = &item.margins.field_number else { return text[above.clone()].to_owned() };
        let was_right = text[old.clone()].parse() == Ok(declarators[0].member);
        match number.filter(|_| was_right && item.declarators().len() == 1) {
            Some(number) => {
                self.written.has_renumbered |= number != declarators[0].member;
                format!("{}{number}{}", &text[above.start..old.start], &text[old.end..above.end])
            }
            None => {
                self.written.stale_field_numbers.push(old.start);
                text[above.clone()].to_owned()
            }
        }
    }

    /// The part of a declaration that changes for one member, and what replaces it.
    fn change(
        &mut self,
        entry: &Entry<'a>,
        fields: &Fields,
        declarator: &Declarator,
    ) -> Result<(Range<usize>, String), SourceError> {
        if let Some(inner) = &entry.inner {
            let body = inner.body.expect("a member with text has its own braces");
            return Ok((body.inside.clone(), self.body(body, &inner.entries)?));
        }
        let type_end = declarator.type_end;
        if !entry.planned.is_changed() {
            return Ok((type_end..type_end, String::new()));
        }
        if self.is_rust() {
            return Ok((fields.specifier.clone(), self.rust_type(entry)));
        }
        let (end, between) = match &declarator.width {
            Some(width) => (width.end, self.declaration.text(&(type_end..width.start)).trim_end()),
            None => (type_end, ""),
        };
        let suffix = between.to_owned() + &width_suffix(entry.planned, self.declaration);
        if is_retyped(entry) {
            return Ok((fields.specifier.start..end, self.style.declare(entry.planned) + &suffix));
        }
        Ok((type_end..end, suffix))
    }

    /// Writes some of the members of a declaration such as `int a, b, c;`.
    fn split(
        &mut self,
        out: &mut Output<'a>,
        run: &[Entry<'a>],
        item: &Item,
        has_comments: bool,
    ) -> Result<(), SourceError> {
        let declaration = self.declaration;
        let fields = item.fields().expect("a fixed item is anchored");
        let all = &fields.declarators;
        let between =
            |index: usize| declaration.text(&(all[index].whole.end..all[index + 1].whole.start));
        // Members that have their own lines or comments keep them.
        let is_tall = (0..all.len() - 1).any(|index| between(index).contains(['\n', '/']));
        let attributes = declaration.text(&(item.code.start..fields.specifier.start));
        let specifier = declaration.text(&(fields.specifier.start..all[0].whole.start));

        for (place, entry) in run.iter().enumerate() {
            let declarator =
                entry.source.and_then(|source| source.declarator).expect("it has fields");
            let index = declarator.member - all[0].member;
            if is_tall && index > 0 {
                for comment in comments_around_comma(between(index - 1)).1 {
                    self.start_item(out, None);
                    out.text += comment;
                }
            }
            let (range, text) = self.change(entry, fields, declarator)?;
            if place > 0 && !is_tall {
                out.text += ", ";
            } else {
                self.start_item(out, Some(item).filter(|_| has_comments && place == 0));
                if has_comments && place == 0 {
                    out.text += declaration.text(&(item.margins.text.start..item.code.start));
                }
                out.text += attributes;
                if !is_retyped(entry) {
                    let needs_space = index > 0 && !specifier.ends_with(char::is_whitespace);
                    out.text.extend([specifier, if needs_space { " " } else { "" }]);
                }
            }
            let front = declaration.text(&(declarator.whole.start.min(range.start)..range.start));
            out.text.extend([front, &text, declaration.text(&(range.end..declarator.whole.end))]);
            if is_tall || place + 1 == run.len() {
                out.text.push(';');
            }
            if is_tall && index + 1 < all.len() {
                out.text += comments_around_comma(between(index)).0.as_str();
            } else if is_tall {
                out.text += declaration.text(&(item.code.end..item.margins.text.end));
            }
        }
        if has_comments {
            let start = if is_tall { item.margins.text.end } else { item.code.end };
            out.text += declaration.text(&(start..item.margins.end()));
        }
        Ok(())
    }
}

/// Of the comments between two declarators, those on the first one's line, and the others.
fn comments_around_comma(between: &str) -> (String, Vec<&str>) {
    let (mut beside, mut below, mut end) = (String::new(), Vec::new(), 0);
    for comment in lex(between).comments {
        let gap = &between[end..comment.start];
        if gap.contains('\n') || !below.is_empty() {
            below.push(&between[comment.clone()]);
        } else {
            beside.extend([&gap.replace(',', ""), &between[comment.clone()]]);
        }
        end = comment.end;
    }
    (beside, below)
}
