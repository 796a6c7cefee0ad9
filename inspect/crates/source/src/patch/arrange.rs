//! Joins each planned member to its text, and puts them in an order that the source allows.

use slabfit_layout::edit::PlannedMember;
use slabfit_layout::{BestOrder, Member, Record, Role};

use super::Draft;
use super::zones::{self, Zone};
use crate::declaration::{Body, Declaration, Declarator, Item, ItemKind, Refusal, SourceError};

/// The members between a pair of braces of the patched source.
pub(super) struct Braces<'a> {
    /// `None` if the plan made them.
    pub(super) body: Option<&'a Body>,
    pub(super) entries: Vec<Entry<'a>>,
}

pub(super) struct Entry<'a> {
    pub(super) planned: &'a PlannedMember,
    pub(super) source: Option<Source<'a>>,
    pub(super) inner: Option<Braces<'a>>,
    /// Where it is in the body that holds it or, if it is new there, where its contents were.
    pub(super) position: Option<usize>,
    pub(super) zone: Zone<'a>,
    /// Whether it is among those that the others move around.
    pub(super) stays: bool,
    /// Among the members of its record, as declared.
    index: usize,
}

/// The text that declares a member now.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) item: &'a Item,
    /// `None` if the item is fixed.
    pub(super) declarator: Option<&'a Declarator>,
    pub(super) member: &'a Member,
    body: &'a Body,
    is_conditional: bool,
}

impl Source<'_> {
    pub(super) fn position(&self) -> usize {
        self.declarator.map_or(self.item.code.start, |declarator| declarator.whole.start)
    }
}

impl<'a> Entry<'a> {
    /// Its own text or, for braces that the plan made, that of the members in them.
    pub(super) fn sources(&self) -> Vec<Source<'a>> {
        match (self.source, &self.inner) {
            (Some(source), _) => vec![source],
            (None, Some(inner)) => inner.entries.iter().flat_map(Self::sources).collect(),
            (None, None) => Vec::new(),
        }
    }

    pub(super) fn is_from(&self, body: &Body) -> bool {
        self.source.is_some_and(|source| std::ptr::eq(source.body, body))
    }

    /// The path of the record that its braces declare. A `struct_group` has them twice.
    fn inner_path(&self, path: &[usize]) -> Vec<usize> {
        let twin = is_group(self.planned.member()).then_some(0);
        path.iter().copied().chain([self.index]).chain(twin).collect()
    }
}

fn is_group(member: &Member) -> bool {
    member.transparent_record().is_some_and(|union| union.struct_group().is_some())
}

/// A gap that no member may cross: the path of the member after it, and its cause.
type Fence<'a> = (Vec<usize>, Option<&'a Item>);

pub(super) struct Arranger<'a> {
    pub(super) declaration: &'a Declaration,
    pub(super) original: &'a Record,
    /// Positions that nothing may cross, beyond those that directives and macros make.
    pub(super) extra_fences: Vec<usize>,
}

impl<'a> Arranger<'a> {
    /// The type itself, and then its side structs.
    pub(super) fn arrange_all(&self, drafts: &[Draft<'a>]) -> Result<Vec<Braces<'a>>, SourceError> {
        let mut arranged = Vec::new();
        for draft in drafts {
            let body = arranged.is_empty().then_some(&self.declaration.body);
            let mut braces = self.braces(draft.members.iter().copied(), body)?;
            let mut moved_out = braces.entries.iter().flat_map(Entry::sources);
            if let Some(source) = moved_out.find(|source| body.is_none() && source.is_conditional) {
                let message = "the plan moves this member out of its #if";
                return Err(self.declaration.file.refuse(
                    Refusal::Conditional,
                    source.position(),
                    message,
                ));
            }
            if !draft.keeps_order {
                let order = self.order(draft, &braces)?;
                reorder(&mut braces, &[], &order);
            }
            mark_those_that_stay(&mut braces);
            arranged.push(braces);
        }
        Ok(arranged)
    }

    fn braces(
        &self,
        members: impl Iterator<Item = &'a PlannedMember>,
        body: Option<&'a Body>,
    ) -> Result<Braces<'a>, SourceError> {
        let mut entries = Vec::new();
        for (index, planned) in members.enumerate() {
            if matches!(planned.member().role(), Role::Base | Role::VirtualBase | Role::Vtable) {
                continue;
            }
            let source = planned.source().map(|path| self.source(path)).transpose()?;
            let inner = match (planned.inner(), source.map(|source| source.item.inner())) {
                (None, _) | (_, Some(None)) => None,
                (Some(inner), body) => Some(self.braces(inner.iter(), body.flatten())?),
            };
            let zone = Zone { start: 0, barrier: None, is_open: true };
            let entry = Entry { planned, source, inner, position: None, zone, stays: false, index };
            if let Some(source) = source {
                let is_fixed = source.declarator.is_none();
                let is_moved = !body.is_some_and(|body| entry.is_from(body));
                let is_closed = planned.inner().is_some() && entry.inner.is_none();
                if (is_fixed && (is_moved || planned.is_changed()))
                    || (is_closed && !has_same_inside(source.member, planned.member()))
                {
                    return Err(self.cannot_change(source.item));
                }
            }
            entries.push(entry);
        }
        if let Some(body) = body {
            self.check_fixed_members_remain(body, &entries)?;
            self.place(body, &mut entries)?;
        }
        Ok(Braces { body, entries })
    }

    fn cannot_change(&self, item: &Item) -> SourceError {
        zones::refusal(&self.declaration.file, item, "the plan changes", ". Edit that by hand")
    }

    fn source(&self, path: &[usize]) -> Result<Source<'a>, SourceError> {
        let (mut body, mut record) = (&self.declaration.body, self.original);
        let (mut path, mut is_conditional) = (path, false);
        loop {
            let (member, item) = (&record.members()[path[0]], body.item_of_member[path[0]]);
            let item = &body.items[item.expect("every member but a base has an item")];
            is_conditional |= item.is_conditional;
            if path.len() == 1 {
                let declarator = item.declarators().iter().find(|each| each.member == path[0]);
                return Ok(Source { item, declarator, member, body, is_conditional });
            }
            let (Some(inner), Some(inner_record)) = (item.inner(), member.ty().record()) else {
                return Err(self.cannot_change(item));
            };
            (body, record, path) = (inner, inner_record, &path[1..]);
            if is_group(member) {
                match (path, record.members()[0].ty().record()) {
                    ([0, inside @ ..], Some(twin)) if !inside.is_empty() => {
                        (record, path) = (twin, inside)
                    }
                    _ => return Err(self.cannot_change(item)),
                }
            }
        }
    }

    fn check_fixed_members_remain(
        &self,
        body: &Body,
        entries: &[Entry<'_>],
    ) -> Result<(), SourceError> {
        let fixed = body
            .items
            .iter()
            .enumerate()
            .filter(|(_, item)| matches!(item.kind, ItemKind::Fixed(_)));
        for (index, item) in fixed {
            let made = body.item_of_member.iter().filter(|&&each| each == Some(index)).count();
            let sources = entries.iter().filter_map(|entry| entry.source);
            if sources.filter(|source| std::ptr::eq(source.item, item)).count() < made {
                return Err(self.cannot_change(item));
            }
        }
        Ok(())
    }

    /// Gives each entry its position and zone, which must come in the order of the text.
    fn place(&self, body: &'a Body, entries: &mut [Entry<'a>]) -> Result<(), SourceError> {
        for entry in entries.iter_mut() {
            entry.position = match entry.source {
                Some(source) if entry.is_from(body) => Some(source.position()),
                _ => self.position_of_newcomer(body, &entry.sources())?,
            };
        }
        let zones = zones::of(body, &self.extra_fences);
        let mut current = 0;
        for entry in entries {
            let open = || (current..zones.len()).find(|&index| zones[index].is_open);
            let index =
                entry.position.map(|position| zones::index_at(&zones, position)).or_else(open);
            match index.filter(|&index| index >= current) {
                Some(index) => (current, entry.zone) = (index, zones[index]),
                None => return Err(self.crossing(zones[current].barrier, zones[current].start)),
            }
        }
        Ok(())
    }

    /// Where the first of `sources` that is in `body` stands. No directive may lie on their way.
    fn position_of_newcomer(
        &self,
        body: &Body,
        sources: &[Source<'_>],
    ) -> Result<Option<usize>, SourceError> {
        let first =
            sources.iter().map(Source::position).filter(|at| body.inside.contains(at)).min();
        let holder =
            first.and_then(|first| body.items.iter().find(|item| item.code.contains(&first)));
        // Within a declaration of several members, it takes the place of one of them.
        let position =
            holder.map(|item| if item.inner().is_some() { Some(item.code.start) } else { first });
        let target = position.flatten().unwrap_or(body.inside.start);
        let items = if sources.is_empty() { Vec::new() } else { self.declaration.body.all_items() };
        for directive in items.into_iter().filter(|item| matches!(item.kind, ItemKind::Directive)) {
            let at = directive.code.start;
            if sources.iter().any(|source| (source.position() < at) != (target < at)) {
                return Err(self.crossing(Some(directive), at));
            }
        }
        Ok(position.flatten())
    }

    fn crossing(&self, barrier: Option<&Item>, at: usize) -> SourceError {
        let file = &self.declaration.file;
        match barrier {
            Some(item) => {
                zones::refusal(file, item, "the plan moves a member across", ". Edit that by hand")
            }
            None => {
                file.refuse(Refusal::Dependency, at, "the plan moves a member across this line")
            }
        }
    }

    /// An order that reaches the promised size and crosses no fence.
    fn order(&self, draft: &Draft<'_>, braces: &Braces<'a>) -> Result<BestOrder, SourceError> {
        let mut fences = Vec::new();
        collect_fences(braces, &[], &mut fences);
        let order_within = |fences: &[Fence<'_>]| {
            let paths: Vec<Vec<usize>> = fences.iter().map(|(path, _)| path.clone()).collect();
            draft.record.fenced_order(draft.pins.as_deref(), &paths)
        };
        let order = order_within(&fences);
        let (size, reached, name) = (draft.size, order.record().size(), draft.name);
        if reached == size {
            return Ok(order);
        }
        // The first fence with which those before it are too many.
        let counts: Vec<usize> = (1..=fences.len()).collect();
        let harmless =
            counts.partition_point(|&count| order_within(&fences[..count]).record().size() <= size);
        let file = &self.declaration.file;
        let Some((_, Some(item))) = fences.get(harmless) else {
            let message =
                format!("no patch that keeps the rest as it is takes {name} to {size} bytes");
            return Err(file.refuse(Refusal::Unsupported, self.declaration.head.start, message));
        };
        let remedy = if reached < draft.record.size() {
            format!(". Without that it can be {reached} bytes: pin the members next to this line")
        } else {
            ". Edit it by hand".to_owned()
        };
        let before =
            format!("to take {name} to {size} bytes, a member would have to move across or within");
        let before = if matches!(item.kind, ItemKind::Directive) {
            before.trim_end_matches(" or within")
        } else {
            &before
        };
        Err(zones::refusal(file, item, before, &remedy))
    }
}

fn has_same_inside(before: &Member, after: &Member) -> bool {
    let inside = |member: &Member| -> Vec<_> {
        let walk = member.ty().record().into_iter().flat_map(|record| record.walk());
        walk.map(|each| (each.path().to_owned(), each.range(), each.member().ty().to_string()))
            .collect()
    };
    inside(before) == inside(after)
}

fn collect_fences<'a>(braces: &Braces<'a>, path: &[usize], fences: &mut Vec<Fence<'a>>) {
    let mut previous: Option<&Entry<'_>> = None;
    for entry in &braces.entries {
        let own_path = [path, &[entry.index]].concat();
        if previous.is_some_and(|previous| {
            previous.zone.start != entry.zone.start
                || !entry.zone.is_open
                    && entry.source.is_some_and(|source| source.declarator.is_none())
        }) {
            // Of an `#if` and its `#endif`, the first says more.
            let passed = previous.map_or(0, |previous| previous.zone.start)..entry.zone.start;
            let mut items = braces.body.into_iter().flat_map(|body| &body.items);
            let first = items.find(|item| {
                matches!(item.kind, ItemKind::Directive) && passed.contains(&item.code.start)
            });
            fences.push((own_path.clone(), first.or(entry.zone.barrier)));
        }
        match (&entry.inner, entry.source) {
            (Some(inner), _) => collect_fences(inner, &entry.inner_path(path), fences),
            (None, Some(source)) => {
                fence_inside(entry.planned.member(), &own_path, source.item, fences)
            }
            (None, None) => {}
        }
        previous = Some(entry);
    }
}

/// Keeps the order inside a member whose braces cannot be edited.
fn fence_inside<'a>(member: &Member, path: &[usize], item: &'a Item, fences: &mut Vec<Fence<'a>>) {
    let Some(record) = member.ty().inline_record() else { return };
    for (index, inner) in record.members().iter().enumerate() {
        let path = [path, &[index]].concat();
        fence_inside(inner, &path, item, fences);
        fences.push((path, Some(item)));
    }
}

fn reorder(braces: &mut Braces<'_>, path: &[usize], order: &BestOrder) {
    for entry in &mut braces.entries {
        let inner_path = entry.inner_path(path);
        entry.inner.iter_mut().for_each(|inner| reorder(inner, &inner_path, order));
    }
    if let Some(indexes) = order.order_within(path) {
        braces
            .entries
            .sort_by_cached_key(|entry| indexes.iter().position(|&index| index == entry.index));
    }
}

/// Marks the longest run of entries whose text is in order already. Among equals that is the one
/// with the most text, which gives the smallest diff.
fn mark_those_that_stay(braces: &mut Braces<'_>) {
    let entries = &mut braces.entries;
    entries.iter_mut().filter_map(|entry| entry.inner.as_mut()).for_each(mark_those_that_stay);
    // For each entry, the best run that ends with it: its length and text, and the entry before.
    let mut runs: Vec<((usize, usize), Option<usize>)> = Vec::with_capacity(entries.len());
    for (index, entry) in entries.iter().enumerate() {
        let is_before =
            |&other: &usize| entries[other].position.is_some_and(|at| Some(at) <= entry.position);
        let before = (0..index).filter(is_before).max_by_key(|&other| runs[other].0);
        let (count, text) = before.map_or((0, 0), |before| runs[before].0);
        let margins = entry.source.map(|source| &source.item.margins);
        let own_text = margins.map_or(0, |margins| margins.end() - margins.above.start);
        runs.push(((count + 1, text + own_text), before));
    }
    let placed = (0..entries.len()).filter(|&index| entries[index].position.is_some());
    for index in
        std::iter::successors(placed.max_by_key(|&index| runs[index].0), |&index| runs[index].1)
    {
        entries[index].stays = true;
    }
}
