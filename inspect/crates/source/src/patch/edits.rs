//! Changes to a file's text, which may lie inside one another.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

/// The edits of each file.
pub(super) type FileEdits = BTreeMap<PathBuf, Edits>;

#[derive(Clone)]
pub(super) enum Part {
    /// Original text, with the edits inside it made.
    Kept(Range<usize>),
    New(String),
}

/// What replaces some ranges. Two ranges are apart, or one is inside the other.
#[derive(Default)]
pub(super) struct Edits(BTreeMap<(usize, usize), Vec<Part>>);

impl Edits {
    pub(super) fn replace(&mut self, range: Range<usize>, parts: Vec<Part>) {
        self.0.insert((range.start, range.end), parts);
    }

    /// After anything that has been inserted there already.
    pub(super) fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.0.entry((at, at)).or_default().push(Part::New(text.into()));
    }

    pub(super) fn starts(&self) -> impl Iterator<Item = usize> {
        self.0.keys().map(|&(start, _)| start)
    }

    /// That part of `text`, with the edits inside it made.
    pub(super) fn apply(&self, text: &str, range: Range<usize>) -> String {
        let (mut edited, mut copied) = (String::new(), range.start);
        for (&(start, end), parts) in self.0.range((range.start, 0)..=(range.end, range.end)) {
            if start < copied || end > range.end {
                continue;
            }
            edited += &text[copied..start];
            for part in parts {
                match part {
                    Part::Kept(kept) => edited += &self.apply(text, kept.clone()),
                    Part::New(new) => edited += new,
                }
            }
            copied = end;
        }
        edited + &text[copied..range.end]
    }
}

/// An item of a list that is written again.
pub(super) struct Item {
    /// Which of the original items it is, whose comments go with it.
    pub(super) from: Option<usize>,
    /// What goes before that one's text or, with none, the whole item.
    pub(super) new: String,
}

/// The text of `list`, which has `old` between commas, with `items` in their place. There are at
/// least as many of those.
pub(super) fn relisted(
    text: &str,
    list: Range<usize>,
    old: &[Range<usize>],
    items: &[Item],
) -> Vec<Part> {
    let gap = |index: usize| {
        let start = index.checked_sub(1).map_or(list.start, |before| old[before].end);
        start..old.get(index).map_or(list.end, |item| item.start)
    };
    // Where the first line of each gap ends.
    let line_ends: Option<Vec<usize>> = (0..=old.len())
        .map(|index| {
            let (start, between) = (gap(index).start, &text[gap(index)]);
            let line = between.split_once('\n')?.0.trim_end_matches('\r');
            let is_closed = line.matches("/*").count() == line.matches("*/").count();
            let has_comma = index == 0 || index == old.len() || line.starts_with(',');
            (is_closed && has_comma && !between.contains('\\')).then_some(start + line.len())
        })
        .collect();
    let mut parts = Vec::new();
    if let Some(line_ends) = line_ends {
        // Each item has lines of its own, which move whole.
        let ends_with_comma = text[gap(old.len())].starts_with(',');
        let first_gap = &text[line_ends[0]..old[0].start];
        let indent = first_gap.rsplit('\n').next().unwrap_or_default();
        let indent = &indent[..indent.len() - indent.trim_start().len()];
        let line_end = if first_gap.starts_with('\r') { "\r\n" } else { "\n" };
        parts.push(Part::New(text[list.start..line_ends[0]].to_owned()));
        for (index, item) in items.iter().enumerate() {
            let comma = if ends_with_comma || index + 1 < items.len() { "," } else { "" };
            let Some(from) = item.from else {
                parts.push(Part::New([line_end, indent, &item.new, comma].concat()));
                continue;
            };
            let beside = &text[old[from].end..line_ends[from + 1]];
            // The comment beside it stays in its column.
            let beside = match (beside.strip_prefix(','), comma) {
                (Some(rest), "") if !rest.is_empty() => format!(" {rest}"),
                (None, ",") if beside.starts_with("  ") => beside[1..].to_owned(),
                (rest, _) => rest.unwrap_or(beside).to_owned(),
            };
            parts.extend([
                Part::New([&text[line_ends[from]..old[from].start], &item.new].concat()),
                Part::Kept(old[from].clone()),
                Part::New([comma, &beside].concat()),
            ]);
        }
        parts.push(Part::New(text[line_ends[old.len()]..list.end].to_owned()));
        return parts;
    }
    let within = |slot: Range<usize>| slot.start.max(list.start)..slot.end.min(list.end);
    let slots: Vec<Range<usize>> =
        old.iter().map(|item| within(with_comments(text, item))).collect();
    let mut copied = list.start;
    for (index, item) in items.iter().enumerate() {
        parts.push(Part::New(match slots.get(index) {
            Some(slot) => text[std::mem::replace(&mut copied, slot.end)..slot.start].to_owned(),
            None => ", ".to_owned(),
        }));
        parts.push(Part::New(item.new.clone()));
        parts.extend(item.from.map(|from| Part::Kept(slots[from].clone())));
    }
    parts.push(Part::New(text[copied..list.end].to_owned()));
    parts
}

/// The item with a comment that stands right before or after it, as in `/*open=*/true`.
fn with_comments(text: &str, item: &Range<usize>) -> Range<usize> {
    let (before, after) = (text[..item.start].trim_end_matches(' '), &text[item.end..]);
    let start = before.strip_suffix("*/").and_then(|comment| comment.rfind("/*"));
    let has_comment = after.trim_start_matches(' ').starts_with("/*");
    let end = after.find("*/").filter(|_| has_comment).map(|end| item.end + end + 2);
    start.unwrap_or(item.start)..end.unwrap_or(item.end)
}
