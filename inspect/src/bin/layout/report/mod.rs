//! The report on one type, and the wording that its parts share.

mod awaits;
pub(crate) mod conventions;
pub(crate) mod fit;
mod members;
pub(crate) mod order;
mod unions;
pub(crate) mod verdict;

use std::borrow::Cow;
use std::cell::RefCell;

use foldhash::HashMap;
use slabfit_binary::{Catalog, Definition};
use slabfit_layout::{
    Allocator, BestOrder, BitRange, Bits, Coverage, Fit, FitError, Member, Overlay, Record, Role,
};

use crate::allocators::{AllocatorArgs, TailArgs};
use crate::numbers;
use crate::render::figures::byte_map;
use crate::render::text::{amount, counted, grouped, listed};
use crate::render::{Document, Format};

/// Nested types multiply, so `--expand` stops opening them after this many members.
pub(crate) const MAX_EXPANDED_MEMBERS: usize = 100_000;
const MAX_OVERLAYS: usize = 500;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Number of objects, for blocks and total bytes
    #[arg(short = 'n', long, value_name = "N", value_parser = numbers::count)]
    pub(crate) count: Option<u64>,
    #[command(flatten)]
    pub(crate) allocators: AllocatorArgs,
    #[command(flatten)]
    pub(crate) tail: TailArgs,
    /// Move no member across this one when reordering (repeatable)
    #[arg(long, value_name = "MEMBER", value_delimiter = ',')]
    pub(crate) pin: Vec<String>,
    /// Show the smallest order, even if it moves members across deliberate alignments and the like
    #[arg(long, conflicts_with = "pin")]
    ignore_intent: bool,
    /// Size of a cache line
    #[arg(long, value_name = "BYTES", default_value = "64", value_parser = cache_line)]
    pub(crate) cache_line: u64,
    /// Show the members of nested types too
    #[arg(short, long)]
    pub(crate) expand: bool,
}

impl Options {
    pub(crate) fn pins(&self) -> Vec<&str> {
        self.pin.iter().map(String::as_str).collect()
    }
}

fn cache_line(text: &str) -> Result<u64, String> {
    let bytes = numbers::bytes(text)?;
    let is_possible = bytes.is_power_of_two() && bytes <= 1 << 30;
    is_possible
        .then_some(bytes)
        .ok_or_else(|| "it must be a power of two, such as 64 or 128".to_owned())
}

/// One definition with all its analyses.
pub(crate) struct Subject<'a> {
    pub(crate) definition: &'a Definition,
    pub(crate) options: &'a Options,
    pub(crate) coverage: Coverage,
    pub(crate) best: Option<BestOrder>,
    pub(crate) careful: Option<BestOrder>,
    pub(crate) overlays: Vec<Overlay<'a>>,
    pub(crate) has_more_overlays: bool,
    /// For the size now, under each allocator.
    pub(crate) fits: Vec<Result<Fit, FitError>>,
    nested_padding: RefCell<HashMap<*const Record, Bits>>,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(
        definition: &'a Definition,
        options: &'a Options,
        allocators: &[Allocator],
    ) -> Result<Self, FitError> {
        let record = definition.record();
        let size = record.size().saturating_add(options.tail.of(record).unwrap_or(0));
        let fit = |&allocator: &Allocator| options.allocators.fit(allocator, size);
        // Nothing is allocated for a type of no size.
        let fits = allocators.iter().filter(|_| size > 0).map(fit).collect::<Result<_, _>>()?;
        let mut remaining = record.overlays();
        let overlays = remaining.by_ref().take(MAX_OVERLAYS).collect();
        let has_more_overlays = remaining.next().is_some();
        Ok(Self {
            definition,
            options,
            coverage: record.coverage(),
            best: record.best_order(),
            careful: record.careful_order(&options.pins()),
            overlays,
            has_more_overlays,
            fits,
            nested_padding: RefCell::default(),
        })
    }

    pub(crate) fn record(&self) -> &'a Record {
        self.definition.record()
    }

    /// What is left of the padding of a member's type, if its neighbours use its tail.
    fn padding_in(&self, member: &Member) -> Bits {
        let (Some(inner), Some(size)) = (member.ty().record(), member.size()) else {
            return Bits::ZERO;
        };
        self.padding_of(inner) - (Bits::from_bytes(inner.size()) - size)
    }

    /// Remembered, because any number of members can have one large type.
    fn padding_of(&self, nested: &Record) -> Bits {
        *self
            .nested_padding
            .borrow_mut()
            .entry(nested)
            .or_insert_with(|| nested.coverage().total_padding())
    }

    fn advised(&self) -> Option<&BestOrder> {
        if self.options.ignore_intent { self.best.as_ref() } else { self.careful.as_ref() }
    }

    /// The advised order, if it is smaller.
    fn improvement(&self) -> Option<&BestOrder> {
        self.advised().filter(|order| order.best_size().size() < self.record().size())
    }

    /// How the type would fit the same allocator in another order, with the same tail.
    pub(crate) fn refit(&self, declared: &Fit, order: &BestOrder) -> Option<Fit> {
        let saved = self.record().size() - order.best_size().size();
        declared.allocator().fit(declared.size() - saved).ok()
    }

    fn has_unknown_tail(&self) -> bool {
        self.options.tail.of(self.record()).is_none()
    }

    /// Under each allocator, the size now and then any smaller one that reordering gives.
    pub(crate) fn fits_now_and_reordered(&self) -> Vec<Result<Fit, FitError>> {
        let mut fits = Vec::new();
        for declared in &self.fits {
            let both = declared.as_ref().ok().zip(self.improvement());
            let smaller = both.and_then(|(declared, order)| self.refit(declared, order));
            fits.push(declared.clone());
            fits.extend(smaller.filter(|_| !self.has_unknown_tail()).map(Ok));
        }
        fits
    }

    /// One line, for a page that has several subjects.
    pub(crate) fn digest(&self) -> String {
        let (name, size) = (self.definition.name(), counted(self.record().size(), "byte"));
        let smaller = self.improvement().map(|order| grouped(order.best_size().size()));
        let smaller = smaller.map(|size| format!("; {size} in another order")).unwrap_or_default();
        format!(
            "{name}: {size}, with {} of padding{smaller}.",
            amount(self.coverage.total_padding())
        )
    }

    /// `among` is this definition's number and the total, where several share the name.
    pub(crate) fn write(
        &self,
        among: Option<(usize, usize)>,
        format: Format,
        document: &mut Document,
    ) -> Result<(), FitError> {
        document.title(title(self.definition, among));
        awaits::write(self, document);
        document.lines(verdict::lines(self)?);
        let draw = if format == Format::Html { byte_map::figure } else { byte_map::text_only };
        document.figure(draw(self.record(), self.options.cache_line));
        members::write(self, document);
        unions::write(self, document);
        order::write(self, document);

        let fits = self.fits_now_and_reordered();
        if !fits.is_empty() {
            let tail = if self.has_unknown_tail() { ", with an empty tail" } else { "" };
            document.heading(format!("Bucket fit{tail}"));
            fit::write(&fits, self.options.count, document)?;
            document.lines(fit::caveats(self.record(), &fits));
        }
        Ok(())
    }
}

pub(crate) fn title(definition: &Definition, among: Option<(usize, usize)>) -> String {
    let record = definition.record();
    let mut title = match record.name() {
        None if record.language().has_tags() => {
            format!("typedef {} {{...}} {}", record.kind().keyword(), definition.name())
        }
        _ => format!("{} {}", record.kind().keyword(), definition.name()),
    };
    if !definition.aliases().is_empty() {
        title += &format!(" (typedef {})", listed(definition.aliases()));
    }
    if let Some(origin) = record.origin() {
        title += &format!(" at {origin}");
    }
    if let Some((number, count)) = among {
        let unit =
            definition.unit().map(|unit| format!(", compiled in {unit}")).unwrap_or_default();
        title += &format!(" [definition {number} of {count}{unit}]");
    }
    title
}

/// Standard error has the details, but a report that is saved or pasted must say so itself.
pub(crate) fn mark_if_incomplete(catalog: &Catalog, document: &mut Document) {
    if !catalog.is_complete() {
        document.line(
            "Incomplete: part of the input could not be read, so definitions may be missing.",
        );
    }
}

/// The member's name, or what stands for it.
pub(crate) fn label(member: &Member) -> Cow<'_, str> {
    match (member.name(), member.role(), member.ty().record()) {
        (Some(name), ..) => name.into(),
        (_, Role::Base | Role::VirtualBase, _) => member.ty().to_string().into(),
        (_, Role::Tag, _) => "(tag)".into(),
        (_, _, Some(inner)) => format!("(anonymous {})", inner.kind().keyword()).into(),
        _ => "(unnamed)".into(),
    }
}

pub(crate) fn total(ranges: &[BitRange]) -> Bits {
    ranges.iter().map(|range| range.size()).sum()
}
