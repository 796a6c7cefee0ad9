//! The table of members, with holes and cache-line boundaries between them.

use std::collections::VecDeque;

use slabfit_layout::{BitRange, Bits, Coverage, Language, Member, Record, RecordKind, Role};

use super::{MAX_EXPANDED_MEMBERS, Subject, awaits, label};
use crate::render::text::{amount, bytes_and_bits, grouped};
use crate::render::{Column, Document, Table, Tone};

pub(super) fn write(subject: &Subject<'_>, document: &mut Document) {
    if subject.record().members().is_empty() {
        return;
    }
    let columns = vec![
        Column::number("Offset"),
        Column::number("Size"),
        Column::code("Member"),
        Column::code("Type"),
        Column::text("Notes"),
    ];
    let mut rows = Rows {
        table: Table::new(columns),
        subject,
        cache_line: 0,
        room: MAX_EXPANDED_MEMBERS,
        shows_bits: false,
        shows_pointers: false,
    };
    let mut gaps = Gaps::of(subject.record(), &subject.coverage, Bits::ZERO, Tone::Warning);
    let top = Nesting { start: Bits::ZERO, depth: 0, is_in_overlay: false };
    rows.add_record(subject.record(), top, &mut gaps);
    rows.add_gaps(&mut gaps, None, top);

    let mut notes = Vec::new();
    if rows.shows_bits {
        notes.push("4:3 means 4 bytes and 3 bits.".to_owned());
    }
    if rows.shows_pointers {
        notes.push(
            "Pointers are marked because they go stale if the bytes are written to a file."
                .to_owned(),
        );
    }
    if rows.room == 0 && subject.options.expand {
        notes.push(format!(
            "Expansion stopped after {} members.",
            grouped(MAX_EXPANDED_MEMBERS as u64)
        ));
    }
    document.heading("Members");
    document.table(rows.table);
    document.lines(notes);
}

#[derive(Clone, Copy)]
struct Nesting {
    start: Bits,
    depth: usize,
    is_in_overlay: bool,
}

/// The unused ranges of one record that are still to be shown, in order.
struct Gaps {
    pending: VecDeque<(BitRange, &'static str)>,
    tone: Tone,
}

impl Gaps {
    fn of(record: &Record, coverage: &Coverage, start: Bits, tone: Tone) -> Self {
        let tail = coverage.tail_padding();
        let tail = (tail > Bits::ZERO)
            .then(|| BitRange::new(Bits::from_bytes(record.size()) - tail, tail));
        let holes = coverage.holes().iter().map(|&hole| (hole, "(hole)"));
        let unknown = coverage.unknown().iter().map(|&range| (range, "(unknown)"));
        let all = holes.chain(unknown).chain(tail.map(|tail| (tail, "(tail padding)")));
        let mut pending: Vec<_> = all
            .map(|(range, what)| (BitRange::new(start + range.start(), range.size()), what))
            .collect();
        pending.sort_unstable();
        Self { pending: pending.into(), tone }
    }

    /// Drops what lies before `end`, which a member has shown as its own.
    fn skip_to(&mut self, end: Bits) {
        while let Some((range, _)) = self.pending.front_mut()
            && range.start() < end
        {
            if range.end() > end {
                *range = BitRange::new(end, range.end() - end);
            } else {
                self.pending.pop_front();
            }
        }
    }

    fn none() -> Self {
        Self { pending: VecDeque::new(), tone: Tone::Quiet }
    }
}

struct Rows<'a> {
    table: Table,
    subject: &'a Subject<'a>,
    /// The last one announced.
    cache_line: u64,
    room: usize,
    shows_bits: bool,
    shows_pointers: bool,
}

impl Rows<'_> {
    fn add_record(&mut self, record: &Record, nesting: Nesting, gaps: &mut Gaps) {
        self.room = self.room.saturating_sub(record.members().len());
        let is_overlay = record.kind().is_overlay();
        let nesting = Nesting { is_in_overlay: nesting.is_in_overlay || is_overlay, ..nesting };
        let mut members: Vec<&Member> = record.members().iter().collect();
        if !is_overlay {
            members.sort_by_key(|member| {
                (member.offset().is_none(), member.offset(), member.size() != Some(Bits::ZERO))
            });
        }
        for member in members {
            let offset = member.offset().map(|offset| nesting.start + offset);
            if !is_overlay && (offset.is_some() || nesting.depth == 0) {
                self.add_gaps(gaps, offset, nesting);
            }
            let expands = self.subject.options.expand && self.room > 0;
            let inner = member.record_in_place();
            let inner = inner.or(member.ty().record().filter(|_| expands));
            let inner =
                inner.map(|inner| inner.struct_group().map_or(inner, |group| group.record()));
            self.add_member(member, record, offset, nesting, inner.is_some());

            let (Some(inner), Some(start)) = (inner, offset) else { continue };
            let inside = Nesting { start, depth: nesting.depth + 1, ..nesting };
            if member.transparent_record().is_some() && !is_overlay {
                self.add_record(inner, inside, gaps);
                continue;
            }
            // These gaps are the nested type's own, and need be no part of the verdict's padding.
            let has_own_gaps = member.role() != Role::Variant && !inner.members().is_empty();
            let mut own = if has_own_gaps {
                Gaps::of(inner, &inner.coverage(), start, Tone::Quiet)
            } else {
                Gaps::none()
            };
            self.add_record(inner, inside, &mut own);
            self.add_gaps(&mut own, None, inside);
            if has_own_gaps && record.seen_through(member).is_some() {
                gaps.skip_to(start + member.size().unwrap_or_default());
            }
        }
    }

    /// Shows the gaps that start before `limit`, or all of them.
    fn add_gaps(&mut self, gaps: &mut Gaps, limit: Option<Bits>, nesting: Nesting) {
        while let Some(&(range, what)) = gaps.pending.front()
            && limit.is_none_or(|limit| range.start() < limit)
        {
            gaps.pending.pop_front();
            self.announce_cache_line(range.start(), nesting);
            let cells = vec![
                self.figure(Some(range.start())),
                self.figure(Some(range.size())),
                indented(what, nesting),
            ];
            self.table.toned_row(gaps.tone, cells);
        }
    }

    fn add_member(
        &mut self,
        member: &Member,
        parent: &Record,
        offset: Option<Bits>,
        nesting: Nesting,
        is_open: bool,
    ) {
        let mut notes: Vec<String> = role_note(self.subject, member, parent).into_iter().collect();
        if !is_open && member.ty().holds_pointer() && member.role() != Role::Vtable {
            self.shows_pointers = true;
            notes.push(
                if member.ty().is_pointer() { "pointer" } else { "holds pointers" }.to_owned(),
            );
        }
        if let Some(align) = member.align().filter(|&align| Some(align) > member.ty().align()) {
            notes.push(format!("aligned to {align}"));
        }
        if let Some(offset) = offset {
            self.announce_cache_line(offset, nesting);
            let last = offset + member.size().unwrap_or_default() - Bits::new(1);
            let [first, last] =
                [offset, last].map(|bit| bit.bytes() / self.subject.options.cache_line);
            if first < last && !is_open {
                notes.push(format!("straddles cache lines {first}-{last}"));
            }
        }
        let ty = match member.role() {
            Role::Bitfield => {
                format!("{} : {}", member.ty(), member.size().unwrap_or_default().get())
            }
            Role::Base | Role::VirtualBase | Role::Variant | Role::Vtable => String::new(),
            _ if member.name().is_none() && is_open => String::new(),
            _ => member.ty().to_string(),
        };
        let group = member.transparent_record().and_then(|inner| inner.struct_group());
        let (name, ty) = match group {
            Some(group) => (group.name().into(), "struct_group".to_owned()),
            None => (label(member), ty),
        };
        let cells = vec![
            self.figure(offset),
            self.figure(member.size()),
            indented(&name, nesting),
            ty,
            notes.join(", "),
        ];
        self.table.row(cells);
    }

    /// Arms go back over the same bytes, so a boundary is announced only outside them.
    fn announce_cache_line(&mut self, offset: Bits, nesting: Nesting) {
        let line = offset.bytes() / self.subject.options.cache_line;
        if line > self.cache_line && !nesting.is_in_overlay {
            self.cache_line = line;
            let start = grouped(line * self.subject.options.cache_line);
            self.table.toned_row(
                Tone::Quiet,
                vec![start, String::new(), format!("-- cache line {line} --")],
            );
        }
    }

    fn figure(&mut self, bits: Option<Bits>) -> String {
        self.shows_bits |= bits.is_some_and(|bits| bits.spare_bits() > 0);
        bits.map_or("?".to_owned(), bytes_and_bits)
    }
}

fn role_note(subject: &Subject<'_>, member: &Member, parent: &Record) -> Option<String> {
    let padding_inside = || {
        let padding = subject.padding_in(member);
        (padding > Bits::ZERO && member.name().is_some())
            .then(|| format!("{} of padding inside", amount(padding)))
    };
    Some(match member.role() {
        Role::Base if member.size() == Some(Bits::ZERO) => "empty base".to_owned(),
        Role::Base => "base".to_owned(),
        Role::VirtualBase => "virtual base, placed at run time".to_owned(),
        Role::Vtable => "vtable pointer".to_owned(),
        Role::FlexibleArray if parent.language() == Language::Rust => "unsized tail".to_owned(),
        Role::FlexibleArray => "flexible array".to_owned(),
        Role::Variant
            if parent.kind() == RecordKind::Enum && member.name()?.starts_with("Suspend") =>
        {
            format!("held across the await at line {}", member.line()?)
        }
        Role::Variant => return None,
        _ if member.offset().is_none() => "its place is not recorded".to_owned(),
        _ if member.size().is_none() => "only declared here".to_owned(),
        _ if awaits::twin(member, parent).is_some() => "an argument, stored twice".to_owned(),
        _ => return padding_inside(),
    })
}

fn indented(text: &str, nesting: Nesting) -> String {
    format!("{}{text}", "  ".repeat(nesting.depth))
}
