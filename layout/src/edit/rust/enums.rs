//! Lays out an enum with payloads.

use std::cmp::Reverse;

use super::boxed;
use super::niche::{Niche, Niches, surely_has_none};
use crate::bits::Bits;
use crate::model::{Language, Member, ModelError, Record, RecordKind, Role, Target, Type};

/// What an enum's present layout shows of its attributes.
#[derive(Clone, Debug)]
pub(crate) struct EnumRules {
    name: Option<String>,
    target: Target,
    repr: Repr,
    /// Every explicit one that explains the present layout.
    possible_reprs: Vec<Repr>,
    /// The alignment now, which may hide a `repr(align)` that is no greater.
    present_align: u64,
    /// From `repr(align)`.
    own_align: u64,
    /// Whether these rules give the enum the size that it has.
    is_reproduced: bool,
}

/// The last two have the size of their tag, and keep fields in their declared order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Repr {
    Rust,
    /// As with `repr(u8)`: each variant is a struct that starts with the tag.
    Integer(u64),
    /// A tag, and then a union of the variants.
    C(u64),
}

/// Where everything goes, in bytes.
struct Layout {
    /// Of each field of each variant.
    offsets: Vec<Vec<u64>>,
    /// Its offset and size.
    tag: Option<(u64, u64)>,
    /// The variant whose niche holds the tag.
    holder: Option<usize>,
    size: u64,
    align: u64,
}

impl EnumRules {
    /// For an enum with no attributes.
    pub(super) fn plain(name: &str, target: Target) -> Self {
        let name = Some(name.to_owned());
        Self {
            name,
            target,
            repr: Repr::Rust,
            possible_reprs: Vec::new(),
            present_align: 1,
            own_align: 1,
            is_reproduced: true,
        }
    }

    pub(crate) fn of(record: &Record) -> Self {
        let variants: Vec<&[Member]> = fields_of(record.members());
        let tag = record.members().iter().find(|member| member.role() == Role::Tag);
        let tag_size = tag.and_then(|tag| tag.ty().size()).unwrap_or(1);
        let needed = variants.iter().copied().flatten().chain(tag).map(align_of).max();
        let own_align = record.align().filter(|&align| Some(align) > needed).unwrap_or(1);
        let name = record.name().map(str::to_owned);
        let mut rules = Self {
            name,
            target: record.target(),
            repr: Repr::Rust,
            possible_reprs: Vec::new(),
            present_align: record.align().unwrap_or(1),
            own_align,
            is_reproduced: true,
        };

        let is_holder =
            |each: &Member| each.role() == Role::Variant && each.discriminant().is_none();
        if record.members().iter().any(is_holder) {
            rules.is_reproduced =
                rules.with_niche(&variants).map(|it| it.size) == Some(record.size());
            return rules;
        }
        // rustc widens the tag into any padding before the first fields, and no further.
        let firsts = variants.iter().filter_map(|fields| in_memory_order(fields).first().copied());
        let widened = firsts.map(align_of).min().unwrap_or(1).max(least_tag(variants.len()));
        let is_plain = tag_size == widened
            && variants.iter().all(|fields| could_be_sorted(fields))
            && rules.lay_out_plain(&variants).0.size == record.size();
        let offset = |field: &Member| field.offset().unwrap_or_default().bytes();
        let offsets: Vec<Vec<u64>> =
            variants.iter().map(|fields| fields.iter().map(offset).collect()).collect();
        let reprs = [Repr::C(tag_size), Repr::Integer(tag_size)].into_iter().filter(|&repr| {
            let layout = Self { repr, ..rules.clone() }.with_tag(&variants);
            layout.size == record.size() && layout.offsets == offsets
        });
        rules.possible_reprs = reprs.collect();
        match rules.possible_reprs.first() {
            _ if is_plain => rules,
            Some(&repr) => Self { repr, ..rules },
            None => Self { is_reproduced: false, ..rules },
        }
    }

    /// Whether it is taken to have no `repr` attribute.
    pub(crate) fn is_plain(&self) -> bool {
        self.repr == Repr::Rust
    }

    /// Whether the size of an edited enum depends on a niche or an attribute, of which debug info
    /// describes neither.
    pub(crate) fn is_estimate(&self, edited: &Record) -> bool {
        let variants = fields_of(edited.members());
        let differs =
            |repr| Self { repr, ..self.clone() }.with_tag(&variants).size != edited.size();
        let pointer_align = boxed("_", self.target).align().unwrap_or(1);
        let may_keep_align =
            self.present_align > pointer_align && edited.align() < Some(self.present_align);
        !self.is_reproduced
            || may_keep_align
            || self.possible_reprs.iter().copied().any(differs)
            || (self.is_plain() && self.lay_out_plain(&variants).1)
    }

    /// `variants` are named members, each of a struct with the variant's fields.
    pub(crate) fn lay_out(&self, variants: &[Member]) -> Result<Record, ModelError> {
        let fields = fields_of(variants);
        let layout =
            if self.is_plain() { self.lay_out_plain(&fields).0 } else { self.with_tag(&fields) };
        let builder = |kind| {
            Record::builder(kind, self.target).language(Language::Rust).stated_align(layout.align)
        };
        let mut whole = builder(RecordKind::Enum);
        if let Some(name) = &self.name {
            whole = whole.name(name);
        }
        if let Some((offset, size)) = layout.tag {
            let ty = Type::scalar(format!("u{}", size * 8), size, self.target.scalar_align(size));
            whole =
                whole.member(Member::unnamed(ty).with_role(Role::Tag).at(Bits::from_bytes(offset)));
        }
        for (index, variant) in variants.iter().enumerate() {
            let placed = fields[index].iter().zip(&layout.offsets[index]);
            let placed = placed.map(|(field, &at)| field.clone().at(Bits::from_bytes(at)));
            let record = builder(RecordKind::Struct).members(placed).build(layout.size)?;
            let mut member = Member::new(variant.name().unwrap_or_default(), record.into())
                .with_role(Role::Variant)
                .at(Bits::ZERO)
                .with_discriminant((layout.holder != Some(index)).then_some(index as u128));
            member.node_id = variant.node_id;
            whole = whole.member(member);
        }
        whole.build(layout.size)
    }

    /// rustc takes the smaller of the two layouts. Also says whether a niche could decide that.
    fn lay_out_plain(&self, variants: &[&[Member]]) -> (Layout, bool) {
        let tagged = self.with_tag(variants);
        let payloads = variants.iter().map(|fields| padded_size(fields));
        let untagged = rounded(payloads.max().unwrap_or(0), tagged.align);
        if variants.len() < 2 || untagged >= tagged.size {
            return (tagged, false);
        }
        let largest = variants.iter().max_by_key(|fields| padded_size(fields));
        let could_hold =
            !largest.into_iter().copied().flatten().all(|field| surely_has_none(field.ty()));
        (self.with_niche(variants).unwrap_or(tagged), could_hold)
    }

    fn with_tag(&self, variants: &[&[Member]]) -> Layout {
        let payload_align = variants.iter().copied().flatten().map(align_of).max().unwrap_or(1);
        let (tag, start) = match self.repr {
            Repr::Rust if variants.len() < 2 => (0, 0),
            Repr::Rust => (least_tag(variants.len()), least_tag(variants.len())),
            Repr::Integer(tag) => (tag, tag),
            Repr::C(tag) => (tag, rounded(tag, payload_align)),
        };
        let align = payload_align.max(self.own_align).max(self.target.scalar_align(tag));
        let (mut offsets, mut end) = (Vec::new(), tag);
        for fields in variants {
            let mut order: Vec<usize> = (0..fields.len()).collect();
            if self.is_plain() {
                order.sort_by_key(|&index| align_of(&fields[index]));
            }
            let (placed, after) = place(fields, &order, start);
            offsets.push(placed);
            end = end.max(after);
        }
        let tag = (tag > 0).then_some((0, tag));
        Layout { offsets, tag, holder: None, size: rounded(end, align), align }
    }

    /// The layout with the tag in a niche of the largest variant, if the others fit around that.
    fn with_niche(&self, variants: &[&[Member]]) -> Option<Layout> {
        let holder = (0..variants.len()).max_by_key(|&index| padded_size(variants[index]))?;
        let fields = variants[holder];
        let aligns = variants.iter().copied().flatten().map(align_of);
        let align = aligns.fold(self.own_align, u64::max);
        let size = rounded(padded_size(fields), align);
        if variants.len() == 1 {
            return Some(self.with_tag(variants));
        }
        let mut niches = Niches::default();
        let found = (0..fields.len())
            .filter_map(|index| Some((index, niches.largest(fields[index].ty())?)));
        let (bearer, niche) = found.max_by_key(|(_, niche)| niche.count)?;
        // The values are consecutive, so one is skipped for a holder between other variants.
        let is_at_edge = holder == 0 || holder + 1 == variants.len();
        if niche.count < (variants.len() - usize::from(is_at_edge)) as u128 {
            return None;
        }
        // rustc moves the niche towards whichever end leaves more room beside it.
        let arranged = |is_first: bool| {
            let mut order: Vec<usize> = (0..fields.len()).collect();
            order.sort_by_key(|&index| {
                (Reverse(align_of(&fields[index])), (index == bearer) != is_first)
            });
            let offsets = place(fields, &order, 0).0;
            (Niche { offset: offsets[bearer] + niche.offset, ..niche }, offsets)
        };
        let room = |niche: &Niche| niche.offset.max(size.saturating_sub(niche.offset + niche.size));
        let (niche, own_offsets) =
            [arranged(false), arranged(true)].into_iter().max_by_key(|(niche, _)| room(niche))?;

        let mut offsets = Vec::new();
        for fields in variants {
            offsets.push(beside(fields, niche, size));
        }
        offsets[holder] = Some(own_offsets);
        let (offsets, tag) =
            (offsets.into_iter().collect::<Option<_>>()?, Some((niche.offset, niche.size)));
        Some(Layout { offsets, tag, holder: Some(holder), size, align })
    }
}

/// The offsets of another variant's fields, which go as one piece before or after the niche.
fn beside(fields: &[Member], niche: Niche, size: u64) -> Option<Vec<u64>> {
    let length = padded_size(fields);
    let after = rounded(niche.offset + niche.size, fields.iter().map(align_of).max().unwrap_or(1));
    let start = if length <= niche.offset { 0 } else { after };
    let mut order: Vec<usize> = (0..fields.len()).collect();
    order.sort_by_key(|&index| Reverse(align_of(&fields[index])));
    (start.saturating_add(length) <= size).then(|| place(fields, &order, start).0)
}

/// The offset of each field, and where the last in `order` ends.
fn place(fields: &[Member], order: &[usize], start: u64) -> (Vec<u64>, u64) {
    let (mut offsets, mut end) = (vec![0; fields.len()], start);
    for &index in order {
        offsets[index] = rounded(end, align_of(&fields[index]));
        end = offsets[index].saturating_add(size_of(&fields[index]));
    }
    (offsets, end)
}

fn fields_of(members: &[Member]) -> Vec<&[Member]> {
    let variants = members.iter().filter(|member| member.role() != Role::Tag);
    variants.map(|variant| variant.ty().record().map_or(&[][..], |inner| inner.members())).collect()
}

/// After a tag, rustc puts fields in ascending order of alignment, or of one that their size allows.
fn could_be_sorted(fields: &[Member]) -> bool {
    let placed = in_memory_order(fields);
    placed.windows(2).all(|pair| size_of(pair[1]).is_multiple_of(align_of(pair[0])))
}

/// Without those that have no size.
fn in_memory_order(fields: &[Member]) -> Vec<&Member> {
    let mut placed: Vec<&Member> = fields.iter().filter(|field| size_of(field) > 0).collect();
    placed.sort_by_key(|field| field.offset());
    placed
}

fn least_tag(variants: usize) -> u64 {
    match variants {
        0..=0x100 => 1,
        0x101..=0x1_0000 => 2,
        _ => 4,
    }
}

/// The size of a struct of these fields.
fn padded_size(fields: &[Member]) -> u64 {
    let bytes = fields.iter().map(size_of).fold(0, u64::saturating_add);
    rounded(bytes, fields.iter().map(align_of).max().unwrap_or(1))
}

fn rounded(bytes: u64, align: u64) -> u64 {
    bytes.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}

fn size_of(field: &Member) -> u64 {
    field.ty().size().unwrap_or(0)
}

fn align_of(field: &Member) -> u64 {
    field.ty().align().unwrap_or(1)
}
