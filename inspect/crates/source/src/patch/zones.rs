//! The stretches of a body that no member may leave.

use crate::declaration::{Body, Item, ItemKind, Refusal, SourceError, SourceFile};

/// The start of a stretch.
#[derive(Clone, Copy)]
pub(super) struct Zone<'a> {
    pub(super) start: usize,
    /// What stands between it and the one before, unless that is a dependency or nothing.
    pub(super) barrier: Option<&'a Item>,
    /// Whether a new member put here would be in every build, and inside no macro.
    pub(super) is_open: bool,
}

/// In order. There is always one. `extra` are positions where others start.
pub(super) fn of<'a>(body: &'a Body, extra: &[usize]) -> Vec<Zone<'a>> {
    let mut zones = vec![Zone { start: 0, barrier: None, is_open: true }];
    for item in &body.items {
        let barrier = Some(item);
        if matches!(item.kind, ItemKind::Fixed(_)) {
            zones.push(Zone { start: item.code.start, barrier, is_open: false });
        }
        if matches!(item.kind, ItemKind::Fixed(_) | ItemKind::Directive) {
            zones.push(Zone { start: item.code.end, barrier, is_open: !item.is_conditional });
        }
    }
    for &start in extra.iter().filter(|start| body.inside.contains(start)) {
        let index = index_at(&zones, start);
        zones.insert(index + 1, Zone { start, barrier: None, is_open: zones[index].is_open });
    }
    zones
}

pub(super) fn index_at(zones: &[Zone<'_>], position: usize) -> usize {
    zones.partition_point(|zone| zone.start <= position) - 1
}

/// The refusal to cross or change `item`. The message is `before` it, what it is, and `after`.
pub(super) fn refusal(file: &SourceFile, item: &Item, before: &str, after: &str) -> SourceError {
    let code = &file.text[item.code.clone()];
    let is_part = |each: char| each.is_alphanumeric() || matches!(each, '_' | '#');
    let start = if code.starts_with('#') { code } else { code.split('(').next().unwrap_or(code) };
    let start = start.lines().next().unwrap_or_default().replace("# ", "#");
    let mut words = start.split(|each| !is_part(each)).filter(|word| !word.is_empty());
    let is_call =
        !code.starts_with('#') && code.lines().next().is_some_and(|line| line.contains('('));
    let word = if is_call { words.next_back() } else { words.next() }.unwrap_or_default();
    let (refusal, what) = match item.kind {
        ItemKind::Fixed(Refusal::Macro) if !code.starts_with('#') => {
            (Refusal::Macro, format!("what the macro {word} makes"))
        }
        ItemKind::Fixed(Refusal::Conditional) => {
            (Refusal::Conditional, "this conditional declaration".to_owned())
        }
        ItemKind::Directive | ItemKind::Fixed(Refusal::Macro) => {
            (Refusal::Conditional, format!("this {word}"))
        }
        _ => (Refusal::Unsupported, "this declaration, which cannot be taken apart".to_owned()),
    };
    file.refuse(refusal, item.code.start, format!("{before} {what}{after}"))
}
