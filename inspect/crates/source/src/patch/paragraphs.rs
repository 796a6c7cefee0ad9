//! What becomes of blank lines and headings when members leave their paragraph.
//!
//! They stay where they are while anything under them does. Otherwise they go with the paragraph's
//! first surviving member, or with the last of them if none survives.

use foldhash::{HashMap, HashSet};

use super::arrange::Braces;
use crate::declaration::{Declaration, Item, has_word};

/// Items are known by where their code starts.
#[derive(Default)]
pub(super) struct Paragraphs<'a> {
    /// For each item with a member that survives, the position of the one that keeps its comments.
    comment_keepers: HashMap<usize, usize>,
    staying: HashSet<usize>,
    /// What is left in place of the text before the first item of a paragraph that has gone.
    left_behind: HashMap<usize, &'a str>,
    /// The rest of that text, by the item that takes it along.
    carried: HashMap<usize, &'a str>,
}

impl<'a> Paragraphs<'a> {
    pub(super) fn new(declaration: &'a Declaration, arranged: &[Braces<'_>]) -> Self {
        let mut paragraphs = Self::default();
        arranged.iter().for_each(|braces| paragraphs.note_survivors(braces));
        let items = declaration.body.all_items();
        for body in items.iter().filter_map(|item| item.inner()).chain([&declaration.body]) {
            for paragraph in body.items.chunk_by(|_, next| next.margins.blank.is_empty()) {
                paragraphs.settle(paragraph, &declaration.file.text);
            }
        }
        paragraphs
    }

    fn note_survivors(&mut self, braces: &Braces<'_>) {
        for entry in &braces.entries {
            entry.inner.iter().for_each(|inner| self.note_survivors(inner));
            let Some(source) = entry.source else { continue };
            let item = source.item.code.start;
            self.comment_keepers.entry(item).or_insert(source.position());
            if entry.stays
                && braces.body.is_some_and(|body| entry.is_from(body))
                && self.staying.insert(item)
            {
                self.comment_keepers.insert(item, source.position());
            }
        }
    }

    fn settle(&mut self, paragraph: &[Item], text: &'a str) {
        if paragraph
            .iter()
            .any(|item| item.fields().is_none() || self.staying.contains(&item.code.start))
        {
            return;
        }
        let margins = &paragraph[0].margins;
        let detached = &text[margins.detached.clone()];
        let mut names =
            paragraph.iter().flat_map(Item::declarators).map(|each| &text[each.name.clone()]);
        let is_about_them = names.any(|name| name.len() > 1 && has_word(detached, name));
        let cut = if is_about_them { margins.detached.start } else { margins.detached.end };
        self.left_behind.insert(paragraph[0].code.start, &text[margins.detached.start..cut]);
        if let Some(heir) = paragraph.iter().find(|item| self.survives(item)) {
            self.carried.insert(heir.code.start, &text[cut..margins.above.start]);
        }
    }

    pub(super) fn survives(&self, item: &Item) -> bool {
        self.comment_keepers.contains_key(&item.code.start)
    }

    /// The position of the member that the item's comments go with.
    pub(super) fn comment_keeper(&self, item: &Item) -> Option<usize> {
        self.comment_keepers.get(&item.code.start).copied()
    }

    /// The comments and blank lines that stay where the item was.
    pub(super) fn in_place(&self, item: &Item, text: &'a str) -> &'a str {
        let all = &text[item.margins.detached.start..item.margins.above.start];
        self.left_behind.get(&item.code.start).copied().unwrap_or(all)
    }

    /// Those that the item takes along, beyond its own.
    pub(super) fn carried_by(&self, item: &Item) -> &'a str {
        self.carried.get(&item.code.start).copied().unwrap_or_default()
    }
}
