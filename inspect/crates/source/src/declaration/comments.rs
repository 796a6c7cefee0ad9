//! Which item each comment and blank line belongs to.

use std::ops::Range;

use super::{Body, Item, ItemKind, SourceFile, has_word, tokens};

/// The text around an item's code, in order. Together the items' margins cover their body. Each
/// part that takes whole lines starts with the line end before it, and leaves out its own.
#[derive(Clone, Default)]
pub(crate) struct Margins {
    /// Comments that a blank line sets apart from the item.
    pub(crate) detached: Range<usize>,
    pub(crate) blank: Range<usize>,
    /// A comment on the whole paragraph that the item starts.
    pub(crate) heading: Range<usize>,
    /// The lines above that are about this item alone.
    pub(crate) above: Range<usize>,
    /// A line end and indentation, or the space after another item on the same line.
    pub(crate) space: Range<usize>,
    /// The code, and the comments beside it.
    pub(crate) text: Range<usize>,
    /// `#define` lines right below a member, which usually list its values.
    pub(crate) defines: Range<usize>,
    /// The number of a `#define FIELDNO_...` in `above`, by which PostgreSQL's JIT finds a member.
    pub(crate) field_number: Option<Range<usize>>,
}

impl Margins {
    pub(crate) fn end(&self) -> usize {
        self.text.end.max(self.defines.end)
    }
}

/// Sets the margins of a body's items. `comments` are those of the whole file.
pub(super) fn attach(body: &mut Body, file: &SourceFile, comments: &[Range<usize>]) {
    let scanner = Scanner { file, comments };
    let starts: Vec<usize> = body.items.iter().map(|item| item.code.start).collect();
    let limit = |index: usize| starts.get(index).copied().unwrap_or(body.inside.end);
    let mut cursor = scanner.end_of_line_comments(body.inside.start, limit(0));
    let first = cursor;
    for (index, item) in body.items.iter_mut().enumerate() {
        item.margins = scanner.margins(cursor, &item.code, limit(index + 1));
        cursor = item.margins.text.end;
    }
    body.inside.start = first;
    find_headings(&mut body.items, &file.text);
    absorb_defines(body, &file.text);
}

struct Scanner<'a> {
    file: &'a SourceFile,
    comments: &'a [Range<usize>],
}

impl Scanner<'_> {
    fn between(&self, start: usize, end: usize) -> &[Range<usize>] {
        let first = self.comments.partition_point(|comment| comment.start < start);
        let count = self.comments[first..].partition_point(|comment| comment.start < end);
        &self.comments[first..first + count]
    }

    /// Where the line end that holds this `\n` starts.
    fn line_end(&self, newline: usize) -> usize {
        newline - usize::from(self.file.text[..newline].ends_with('\r'))
    }

    fn newlines(&self, start: usize, end: usize) -> Vec<usize> {
        let found = self.file.text[start..end].match_indices('\n');
        found.map(|(at, _)| self.line_end(start + at)).collect()
    }

    fn end_of_line_comments(&self, mut end: usize, limit: usize) -> usize {
        for comment in self.between(end, limit) {
            if self.newlines(end, comment.start).is_empty() {
                end = comment.end;
            } else {
                break;
            }
        }
        let next = self.between(end, limit).first().map_or(limit, |comment| comment.start);
        self.newlines(end, next).first().copied().unwrap_or(end)
    }

    fn margins(&self, cursor: usize, code: &Range<usize>, limit: usize) -> Margins {
        let (mut start, mut above) = (code.start, self.between(cursor, code.start));
        while let Some((last, others)) = above.split_last()
            && self.newlines(last.end, start).is_empty()
        {
            (start, above) = (last.start, others);
        }
        let last_end = above.last().map_or(cursor, |comment| comment.end);
        let space = self.newlines(last_end, start).last().copied().unwrap_or(last_end);

        let ends = [cursor].into_iter().chain(above.iter().map(|comment| comment.end));
        let starts = above.iter().map(|comment| comment.start).chain([start]);
        let gaps = ends.zip(starts).map(|(end, start)| self.newlines(end, start));
        let blank = gaps.filter(|newlines| newlines.len() > 1).last();
        let blank = blank.map_or(cursor..cursor, |lines| lines[0]..lines[lines.len() - 1]);
        Margins {
            detached: cursor..blank.start,
            above: blank.end..space,
            blank,
            space: space..start,
            text: start..self.end_of_trailing_comments(code, limit),
            ..Margins::default()
        }
    }

    /// A comment on the next line goes on about the code if it is indented further.
    fn end_of_trailing_comments(&self, code: &Range<usize>, limit: usize) -> usize {
        let width = |at| -> usize {
            self.file.indent_at(at).chars().map(|each| if each == '\t' { 8 } else { 1 }).sum()
        };
        let mut end = self.end_of_line_comments(code.end, limit);
        while let Some(next) = self.between(end, limit).first() {
            let points_back = self.file.text[next.clone()].get(3..4) == Some("<");
            let is_deeper = width(next.start) > width(code.start).max(width(limit));
            let is_own_line = !self.newlines(next.end, limit).is_empty();
            if self.newlines(end, next.start).len() != 1
                || !is_own_line
                || !(points_back || is_deeper)
            {
                break;
            }
            end = self.end_of_line_comments(next.end, limit);
        }
        end
    }
}

/// A comment above the first member of a paragraph is about that member, unless it ends with a
/// colon or the members have comments of their own beside them.
fn find_headings(items: &mut [Item], text: &str) {
    for index in 0..items.len() {
        let is_same_paragraph = |item: &&Item| item.margins.blank.is_empty();
        let rest = items[index + 1..].iter().take_while(is_same_paragraph);
        let Some(next) = rest.into_iter().find(|item| item.fields().is_some()) else { continue };
        let item = &items[index];
        let comment = text[item.margins.above.clone()].trim_start();
        let is_documentation =
            ["///", "/** ", "/**\n", "/*!"].iter().any(|start| comment.starts_with(start));
        let is_named = |item: &Item| {
            let names = item.declarators().iter().map(|each| &text[each.name.clone()]);
            names.into_iter().any(|name| name.len() > 1 && has_word(comment, name))
        };
        let has_own_comment = !text[item.code.end..item.margins.text.end].trim().is_empty();
        let introduces = comment.trim_end_matches(['*', '/', ' ', '\t', '\r', '\n']).ends_with(':');
        let is_general = introduces || (has_own_comment && next.margins.above.is_empty());
        let is_specific = is_documentation || (is_named(item) && !is_named(next));
        if !item.margins.blank.is_empty() && is_general && !is_specific {
            let margins = &mut items[index].margins;
            margins.heading = margins.above.clone();
            margins.above.start = margins.above.end;
        }
    }
}

/// Makes each `#define` that is about one member a part of that member's margins.
fn absorb_defines(body: &mut Body, text: &str) {
    let mut kept: Vec<Item> = Vec::new();
    let mut new_index = Vec::with_capacity(body.items.len());
    let mut items = std::mem::take(&mut body.items).into_iter().peekable();
    while let Some(mut item) = items.next() {
        new_index.push(kept.len());
        if !matches!(item.kind, ItemKind::Define) {
            kept.push(item);
            continue;
        }
        let is_adjacent = |item: &Item| item.fields().is_some() && item.margins.blank.is_empty();
        if let Some(number) = field_number(&item, text)
            && let Some(next) = items.peek_mut().filter(|next| is_adjacent(next))
        {
            let Margins { space, text, .. } = next.margins.clone();
            let above = item.margins.above.start..space.start;
            next.margins =
                Margins { above, space, text, field_number: Some(number), ..item.margins };
            continue;
        }
        let is_for_next = items.peek().is_some_and(|next| {
            next.fields().is_some() && item.provides.iter().any(|name| next.mentions.contains(name))
        });
        match kept.last_mut().filter(|last| last.fields().is_some()) {
            Some(last) if item.margins.blank.is_empty() && !is_for_next => {
                last.margins.defines = last.margins.text.end..item.margins.text.end;
                last.provides.append(&mut item.provides);
            }
            _ => kept.push(item),
        }
    }
    body.items = kept;
    body.item_of_member.iter_mut().flatten().for_each(|index| *index = new_index[*index]);
}

fn field_number(define: &Item, text: &str) -> Option<Range<usize>> {
    let directive = tokens::lex(&text[define.code.clone()]).tokens;
    let [_, name, number] = directive.first()?.directive_tokens()[..] else { return None };
    let is_number = name.text.starts_with("FIELDNO_") && number.text.parse::<usize>().is_ok();
    is_number.then(|| define.code.start + number.start..define.code.start + number.end())
}
