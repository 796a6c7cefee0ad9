//! A record as annotated C.

use slabfit_layout::diff::Declaration;
use slabfit_layout::{Doubt, Form, Qualifier, Record, Type};

use super::packed::NaturalAligns;
use super::rows::{Gap, Row, Rows, shared_unit};
use super::spelling::{parameter_list, pointed_function, split_array, type_name};
use super::{MAX_TEXT_BYTES, plural, printable, summary};

const TAB_WIDTH: isize = 8;
const TYPE_WIDTH: isize = 26;
/// The room between the column of types and that of comments.
const NAME_WIDTH: isize = 23;
const UNION_NAME_WIDTH: isize = 21;
const EXPANDED_NAME_WIDTH: isize = 55;
const PACKED: &str = " __attribute__((__packed__))";

/// How to print.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    /// As `-E`.
    pub expands_types: bool,
    /// As `--hex`.
    pub is_hex: bool,
    /// As `-q`.
    pub is_quiet: bool,
    /// In bytes, and not zero.
    pub cacheline: u64,
}

/// A type has more text than anyone could use.
#[derive(Debug, thiserror::Error)]
#[error("takes more than {} MiB to print", MAX_TEXT_BYTES >> 20)]
pub(crate) struct TooLong;

/// Where a member is printed.
#[derive(Clone, Copy)]
struct Place {
    indent: usize,
    /// What indentation leaves of the column of types. It goes below zero.
    type_width: isize,
    /// The offset in the outermost record, if known.
    offset: Option<u64>,
    is_in_union: bool,
}

impl Place {
    fn of(self, row: &Row<'_>) -> Self {
        let offset = self.offset.zip(row.offset).map(|(base, own)| base.saturating_add(own));
        Self { offset, ..self }
    }

    fn inside(self) -> Self {
        Self { indent: self.indent + 1, type_width: self.type_width - TAB_WIDTH, ..self }
    }
}

/// Writes one type.
pub(crate) struct Printer {
    style: Style,
    text: String,
    name_width: isize,
    /// The last cacheline whose start was marked.
    cacheline: u64,
    aligns: NaturalAligns,
}

impl Printer {
    /// `record` without its last semicolon. If it has no tag, it is a typedef of `name`.
    pub(crate) fn print(record: &Record, name: &str, style: Style) -> Result<String, TooLong> {
        let name_width = match (style.expands_types, record.kind().is_overlay()) {
            (true, _) => EXPANDED_NAME_WIDTH,
            (false, true) => UNION_NAME_WIDTH,
            (false, false) => NAME_WIDTH,
        };
        let mut printer = Self::new(style, name_width);
        let is_typedef = record.name().is_none();
        printer.text += if is_typedef { "typedef " } else { "" };
        let place = Place {
            indent: 0,
            type_width: TYPE_WIDTH + TAB_WIDTH,
            offset: Some(0),
            is_in_union: false,
        };
        printer.record(record, place, is_typedef.then_some(name));
        if printer.text.len() > MAX_TEXT_BYTES { Err(TooLong) } else { Ok(printer.text) }
    }

    /// The enum or the typedef among declarations that share a name, with its semicolon.
    pub(crate) fn declaration(namesakes: &[&Declaration], style: Style) -> Option<String> {
        let name = printable(namesakes.first()?.name());
        let aliased = namesakes.iter().find_map(|each| each.aliased());
        let enumeration =
            namesakes.iter().find_map(|each| Some((each.enumerators()?, each.size())));
        let mut printer = Self::new(Style { expands_types: false, ..style }, 0);
        match (enumeration, aliased.map(Type::form)) {
            (Some((values, size)), Some(Form::Enum { name: None, .. })) => {
                printer.text += "typedef ";
                printer.enumeration(None, values, size, 0);
                printer.text += &format!(" {name}");
            }
            (Some((values, size)), _) => printer.enumeration(Some(&name), values, size, 0),
            (None, Some(Form::Function { returns, .. })) => {
                printer.text += "typedef ";
                type_name(returns, &mut printer.text);
                printer.text += &format!(" ({name})");
                parameter_list(aliased?, &mut printer.text);
            }
            (None, _) => {
                printer.text += "typedef ";
                let place =
                    Place { indent: 0, type_width: TYPE_WIDTH, offset: None, is_in_union: false };
                printer.declare_in_line(aliased?, &name, place);
            }
        }
        Some(printer.text + ";")
    }

    fn new(style: Style, name_width: isize) -> Self {
        Self {
            style,
            text: String::new(),
            name_width,
            cacheline: 0,
            aligns: NaturalAligns::default(),
        }
    }

    /// Gives the length of the alignment attribute at its end.
    fn record(&mut self, record: &Record, place: Place, name: Option<&str>) -> usize {
        let rows = Rows::of(record);
        self.heading(record);
        if record.kind().is_overlay() {
            self.arms(&rows, Place { is_in_union: true, ..place.inside() });
        } else {
            self.fields(&rows, place.inside());
            self.forced_padding(record, &rows, place.inside());
            if place.indent == 0 && !self.style.is_quiet {
                self.text.push('\n');
                for comment in summary::comments(record, &rows, self.style.cacheline) {
                    self.comment(1, &comment);
                }
            }
        }
        self.indent(place.indent);
        self.text.push('}');
        let is_packed = self.aligns.looks_packed(record, &rows);
        self.text += if is_packed { PACKED } else { "" };
        if let Some(name) = name {
            self.text += &format!(" {}", printable(name));
        }
        let end = self.text.len();
        if !is_packed && !record.kind().is_overlay() {
            self.text += &aligned(record.stated_align());
        }
        self.text.len() - end
    }

    fn heading(&mut self, record: &Record) {
        self.text += record.kind().keyword();
        if let Some(name) = record.name() {
            self.text += &format!(" {}", printable(name));
        }
        let bases = record.members().iter().filter(|member| member.is_base());
        for (index, base) in bases.enumerate() {
            self.text += if index == 0 { " : " } else { ", " };
            self.text += &printable(&base.ty().to_string());
        }
        self.text += " {\n";
    }

    fn arms(&mut self, rows: &Rows<'_>, place: Place) {
        let first_cacheline = self.cacheline;
        for row in &rows.list {
            self.cacheline = first_cacheline;
            self.member(row, place.of(row));
        }
        self.cacheline = first_cacheline;
    }

    fn fields(&mut self, rows: &Rows<'_>, place: Place) {
        let mut previous: Option<&Row<'_>> = None;
        for row in &rows.list {
            let padding = previous.map_or(0, summary::inner_padding);
            let mut has_notes = self.gap_notes(padding, row.gap_before, place.indent);
            if let Some(previous) = previous {
                self.unnamed_bitfield(previous, row, place.of(row));
                if let Some(side) = shared_unit(previous, row).filter(|_| !self.style.is_quiet) {
                    self.text += if has_notes { "" } else { "\n" };
                    self.comment(place.indent, &format!("Bitfield combined with {side} fields"));
                    has_notes = true;
                }
            }
            self.text += if has_notes { "\n" } else { "" };
            self.cacheline_note(place.of(row));
            self.member(row, place.of(row));
            previous = Some(row);
        }
        self.gap_notes(previous.map_or(0, summary::inner_padding), Gap::default(), place.indent);
    }

    /// Declares the unnamed bitfields that would leave a tail which no alignment explains.
    fn forced_padding(&mut self, record: &Record, rows: &Rows<'_>, place: Place) {
        let Some((last, Some(size @ 1..=8))) = rows.list.last().map(|last| (last, last.size))
        else {
            return;
        };
        let is_long = rows.tail.bytes > record.target().pointer_size();
        if !is_long || record.doubt() != Some(Doubt::Unexplained) || last.field.is_some() {
            return;
        }
        self.text.push('\n');
        self.comment(place.indent, "Force padding:");
        for _ in 0..rows.tail.bytes / size {
            if self.text.len() > MAX_TEXT_BYTES {
                return;
            }
            self.indent(place.indent);
            self.declare(last.member.ty(), Some(""), place);
            self.text += &format!(":{};\n", size * 8);
        }
    }

    /// Says whether there was anything to note.
    fn gap_notes(&mut self, padding: u64, gap: Gap, indent: usize) -> bool {
        if self.style.is_quiet {
            return false;
        }
        let has_notes = padding > 0 || gap.bits > 0 || gap.bytes > 0;
        self.text += if has_notes { "\n" } else { "" };
        if padding > 0 {
            let note = format!("XXX last struct has {padding} byte{} of padding", plural(padding));
            self.comment(indent, &note);
        }
        for (count, unit) in [(gap.bits, "bit"), (gap.bytes, "byte")] {
            if count > 0 {
                let note = format!("XXX {count} {unit}{} hole, try to pack", plural(count));
                self.comment(indent, &note);
            }
        }
        has_notes
    }

    /// Declares the unnamed bitfield that would leave the bit hole before `row`.
    fn unnamed_bitfield(&mut self, previous: &Row<'_>, row: &Row<'_>, place: Place) {
        let mut width = row.gap_before.bits;
        if width == 0 || row.field.is_none() {
            return;
        }
        if row.offset >= previous.run_end {
            self.text.push('\n');
            self.comment(place.indent, "Force alignment to the next boundary:");
            width = 0;
        }
        self.indent(place.indent);
        self.declare(row.member.ty(), Some(""), place);
        self.text += &format!(":{width};\n");
    }

    fn cacheline_note(&mut self, place: Place) {
        let Some(offset) = place.offset.filter(|_| !self.style.is_quiet) else { return };
        let (line, past) = (offset / self.style.cacheline, offset % self.style.cacheline);
        if line > self.cacheline {
            self.cacheline = line;
            let ago = (past > 0).then(|| format!(" was {past} byte{} ago", plural(past)));
            let ago = ago.unwrap_or_default();
            let note = format!("--- cacheline {line} boundary ({} bytes){ago} ---", offset - past);
            self.comment(place.indent, &note);
        }
    }

    fn member(&mut self, row: &Row<'_>, place: Place) {
        if self.text.len() > MAX_TEXT_BYTES {
            return;
        }
        self.indent(place.indent);
        let (start, ty) = (self.text.len(), row.member.ty());
        let name = if row.member.is_base() { Some("<ancestor>") } else { row.member.name() };
        let name = name.map(printable);
        self.text += if row.member.is_base() { "/* " } else { "" };
        // pahole counts a declaration of many lines as one long line, unless the type has no name.
        let mut counted_from = start;
        match ty.form() {
            Form::Record(record) if record.name().is_none() => {
                let uncounted = self.record(record, place, None);
                counted_from = self.text.rfind('}').unwrap_or(start) + uncounted;
                self.text.extend(name.as_ref().map(|name| format!(" {name}")));
            }
            Form::Record(record) if self.style.expands_types => {
                self.record(record, place, None);
                self.text += name.as_deref().unwrap_or_default();
            }
            _ => self.declare(ty, name.as_deref(), place),
        }
        // pahole picks between these two by where the array is, not by how it was declared.
        if let Some(stem) = self.text.strip_suffix("[0]").or(self.text.strip_suffix("[]"))
            && !stem.ends_with(']')
        {
            self.text.truncate(stem.len());
            self.text += if row.is_tail && !place.is_in_union { "[]" } else { "[0]" };
        }
        if let Some(field) = row.field {
            self.text += &format!(":{}", field.size().get());
        }
        self.text += &aligned(row.member.stated_align());
        self.text += if row.member.is_base() { "; */" } else { ";" };
        if self.style.is_quiet {
            return self.text.push('\n');
        }

        let used = match ty.form() {
            Form::Enum { name: None, .. } => name.map_or(0, |name| name.len() + 1) + "};".len(),
            _ => self.text.len() - counted_from,
        };
        let room = place.type_width + self.name_width - used as isize;
        let spaces = if counted_from > start { room.abs() } else { room };
        self.text.extend(std::iter::repeat_n(' ', spaces.max(1).unsigned_abs()));
        let (offset, size) = (self.number(place.offset), self.number(row.size));
        self.text += &match row.field.map(|field| self.number(Some(field.start().get()))) {
            Some(bit) => format!("/* {offset:>5}:{bit:>2} {size:>2} */\n"),
            None => format!("/* {offset:>5} {size:>5} */\n"),
        };
    }

    fn declare(&mut self, mut ty: &Type, name: Option<&str>, mut place: Place) {
        if self.style.expands_types {
            ty = self.expand_typedefs(ty);
        }
        if let Form::Qualified { qualifier: Qualifier::Const, of } = ty.form() {
            // gcc qualifies both an array and its elements.
            if !matches!(of.form(), Form::Array { of, count: None } if is_const(of)) {
                self.text += "const ";
                place.type_width -= "const ".len() as isize;
            }
            ty = of;
        }
        match ty.form() {
            Form::Record(record) if self.style.expands_types || record.name().is_none() => {
                self.record(record, place, name);
            }
            Form::Enum { name: None, values, .. } => {
                self.enumeration(None, values, ty.size(), place.indent);
                self.text.extend(name.map(|name| format!(" {name}")));
            }
            Form::Array { .. } => {
                let (element, dimensions) = split_array(ty);
                self.declare(element, name, place);
                self.text += &dimensions;
            }
            Form::Vector { of, .. } => {
                self.declare(of, name, place);
                let size = ty.size().unwrap_or(0);
                self.text += &format!(" __attribute__ ((__vector_size__ ({size})))");
            }
            Form::Qualified { qualifier, of } if ty.inline_record().is_some() => {
                self.text += &format!("{} ", qualifier.keyword());
                self.declare(of, name, place);
            }
            _ => self.declare_in_line(ty, name.unwrap_or_default(), place),
        }
    }

    fn declare_in_line(&mut self, ty: &Type, name: &str, place: Place) {
        let (start, function) = (self.text.len(), pointed_function(ty));
        type_name(function.map_or(ty, |(_, returns)| returns), &mut self.text);
        // Only an enum's tag is padded, which shows once the width is below zero.
        let keyword = if matches!(ty.form(), Form::Enum { .. }) { "enum ".len() } else { 0 };
        let width = (place.type_width - keyword as isize).unsigned_abs() + keyword;
        // A typedef is padded only if it is of an array.
        let is_padded = place.indent > 0 || matches!(ty.form(), Form::Array { .. });
        let width = if is_padded { width } else { 0 };
        let spaces = width.saturating_sub(self.text.len() - start);
        self.text.extend(std::iter::repeat_n(' ', spaces + 1));
        if let Some((function, _)) = function {
            self.text += &format!("(*{name})");
            parameter_list(function, &mut self.text);
        } else {
            self.text += name;
            self.text += &split_array(ty.unqualified()).1;
        }
    }

    /// Names the chain of typedefs in a comment, and gives the type at its end.
    fn expand_typedefs<'a>(&mut self, mut ty: &'a Type) -> &'a Type {
        let mut names = Vec::new();
        while let Form::Typedef { name, of } = ty.form() {
            names.push(printable(name));
            ty = of;
        }
        if !names.is_empty() {
            self.text += &format!("/* typedef {} */ ", names.join(" -> "));
        }
        ty
    }

    fn enumeration(
        &mut self,
        tag: Option<&str>,
        values: &[(String, i128)],
        size: Option<u64>,
        indent: usize,
    ) {
        self.text += &tag.map_or("enum {\n".to_owned(), |tag| format!("enum {tag} {{\n"));
        let width = values.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        for (name, value) in values {
            if self.text.len() > MAX_TEXT_BYTES {
                return;
            }
            self.indent(indent + 1);
            self.text += &printable(name);
            self.text.extend(std::iter::repeat_n(' ', width - name.len()));
            let hex = self.style.is_hex.then(|| self.number(Some(*value as u64)));
            self.text += &format!(" = {},\n", hex.unwrap_or_else(|| value.to_string()));
        }
        self.indent(indent);
        self.text.push('}');
        self.text += if size.is_some_and(|size| size < 4) { PACKED } else { "" };
    }

    fn number(&self, number: Option<u64>) -> String {
        match number {
            None => "?".to_owned(),
            Some(number @ 1..) if self.style.is_hex => format!("{number:#x}"),
            Some(number) => number.to_string(),
        }
    }

    fn comment(&mut self, indent: usize, comment: &str) {
        if self.text.len() <= MAX_TEXT_BYTES {
            self.indent(indent);
            self.text += &format!("/* {comment} */\n");
        }
    }

    fn indent(&mut self, indent: usize) {
        self.text.extend(std::iter::repeat_n('\t', indent));
    }
}

fn is_const(ty: &Type) -> bool {
    matches!(ty.form(), Form::Qualified { qualifier: Qualifier::Const, .. })
}

fn aligned(align: Option<u64>) -> String {
    align.map(|align| format!(" __attribute__((__aligned__({align})))")).unwrap_or_default()
}
