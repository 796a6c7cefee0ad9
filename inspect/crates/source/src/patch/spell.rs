//! New text in a file's own manner: its line ends, indentation, columns and names for types.

use slabfit_layout::edit::PlannedMember;
use slabfit_layout::names::{ARITHMETIC_WORDS, canonical_name};
use slabfit_layout::{Form, Role, Type};

use crate::declaration::tokens::{Token, lex, outermost};
use crate::declaration::{Body, Declaration, Item, ItemKind, SourceFile, has_word};

pub(super) struct Style<'a> {
    file: &'a SourceFile,
    pub(super) line_end: &'static str,
    /// One level of indentation.
    pub(super) step: &'a str,
    /// Where the names of members line up, if they do.
    names: Option<Column>,
}

#[derive(Clone, Copy)]
struct Column {
    /// From the start of the declaration.
    offset: usize,
    tab_width: usize,
    has_tabs: bool,
}

impl<'a> Style<'a> {
    pub(super) fn of(declaration: &'a Declaration) -> Self {
        let file = &declaration.file;
        let first_end = file.text[declaration.head.start..].split_inclusive('\n').next();
        let line_end =
            if first_end.is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
        let outer = file.indent_at(declaration.head.start);
        let step =
            members_indent(file, &declaration.body).and_then(|indent| indent.strip_prefix(outer));
        let usual = if file.text.contains("\n\t") { "\t" } else { "    " };
        let step = step.filter(|step| !step.is_empty()).unwrap_or(usual);
        Self { file, line_end, step, names: name_column(declaration) }
    }

    /// The declaration of a member whose type the plan gives, without a width or a semicolon.
    pub(super) fn declare(&self, planned: &PlannedMember) -> String {
        let (name, ty) = (planned.member().name().unwrap_or_default(), planned.member().ty());
        let declared = match (planned.side(), planned.written_type()) {
            (Some(side), _) => format!("struct {side} *{name}"),
            (None, Some(written)) if self.knows(written) => with_name(written, name),
            (None, Some(written)) => with_name(&self.in_known_words(written, ty), name),
            (None, None) => ty.declare(name),
        };
        self.aligned(&declared, name)
    }

    /// `bool` and `uint16_t` need a header, which the file may not include.
    fn knows(&self, written: &str) -> bool {
        lex(written).tokens.iter().all(|token| self.knows_word(token.text))
    }

    fn knows_word(&self, word: &str) -> bool {
        let code: Vec<&str> = lex(&self.file.text).tokens.iter().map(|token| token.text).collect();
        let text = &code.join(" ");
        let is_included = |headers: &[&str]| headers.iter().any(|header| text.contains(header));
        let digits = word.trim_end_matches("_t").trim_start_matches(['_', 'u', 's', 'i', 'n', 't']);
        let is_sized = ["8", "16", "32", "64", "128", "ptr"].contains(&digits);
        if has_word(text, word) {
            true
        } else if word == "bool" {
            is_included(&["stdbool.h", "class ", "namespace "])
        } else if is_sized && word.ends_with("_t") {
            is_included(&["stdint", "inttypes", "int8_t", "int16_t", "int32_t", "int64_t"])
        } else if is_sized {
            let family = word.trim_end_matches(digits);
            ["8", "16", "32", "64"].iter().any(|bits| has_word(text, &format!("{family}{bits}")))
        } else {
            !["size_t", "ssize_t", "ptrdiff_t"].contains(&word)
                || is_included(&["stddef", "stdlib"])
        }
    }

    /// `written`, with the word that may be undeclared replaced by the integer that it stands for.
    fn in_known_words(&self, written: &str, mut ty: &Type) -> String {
        while let Form::Typedef { of, .. }
        | Form::Qualified { of, .. }
        | Form::Array { of, .. }
        | Form::Pointer { to: of, .. } = ty.form()
        {
            ty = of;
        }
        let unknown = lex(written).tokens.into_iter().find(|token| !self.knows_word(token.text));
        match (unknown, ty.form()) {
            (Some(word), Form::Named(name))
                if name.split(' ').all(|word| ARITHMETIC_WORDS.contains(&word)) =>
            {
                [&written[..word.start], &canonical_name(name), &written[word.end()..]].concat()
            }
            _ => written.to_owned(),
        }
    }

    /// Pads a plain declaration so that its name is in line with the others.
    fn aligned(&self, declared: &str, name: &str) -> String {
        let tokens = lex(declared).tokens;
        let name_start = tokens.iter().rfind(|token| token.text == name).map(|token| token.start);
        let (Some(column), Some(name_start)) = (self.names, name_start) else {
            return declared.to_owned();
        };
        let (front, back) = declared.split_at(name_start);
        let base = front.trim_end_matches([' ', '*', '&']);
        if base.contains('(') {
            return declared.to_owned();
        }
        let sigils = front[base.len()..].replace(' ', "");
        let (mut text, target) = (base.to_owned(), column.offset.saturating_sub(sigils.len()));
        let width = |text: &str| width(text, column.tab_width);
        while column.has_tabs && width(&format!("{text}\t")) <= target {
            text.push('\t');
        }
        while width(&text) < target || text.len() == base.len() {
            text.push(' ');
        }
        text + &sigils + back
    }
}

/// The indentation of the first member that starts a line.
pub(super) fn members_indent<'a>(file: &'a SourceFile, body: &Body) -> Option<&'a str> {
    let is_sample = |item: &&Item| {
        !matches!(item.kind, ItemKind::Label | ItemKind::Directive | ItemKind::Define)
            && file.text[item.margins.space.clone()].contains('\n')
    };
    body.items.iter().find(is_sample).map(|item| file.indent_at(item.code.start))
}

fn width(text: &str, tab_width: usize) -> usize {
    let advance = |column: usize, each| {
        if each == '\t' { (column + 1).next_multiple_of(tab_width) } else { column + 1 }
    };
    text.chars().fold(0, advance)
}

/// The column that most names share, where that takes more than one space.
fn name_column(declaration: &Declaration) -> Option<Column> {
    let items = declaration.body.items.iter();
    let fronts =
        items.filter_map(|item| Some(item.code.start..item.declarators().first()?.name.start));
    let fronts: Vec<&str> = fronts
        .map(|front| declaration.text(&front))
        .filter(|front| !front.contains('\n'))
        .collect();
    let padded = fronts.iter().filter(|front| front.contains('\t') || front.contains("  "));
    let columns = padded.flat_map(|front| {
        [4, 8].map(|tab_width| Column {
            offset: width(front, tab_width),
            tab_width,
            has_tabs: front.contains('\t'),
        })
    });
    columns.max_by_key(|column| {
        fronts.iter().filter(|front| width(front, column.tab_width) == column.offset).count()
    })
}

/// A type or a declaration as a declaration of `name`, without any width.
fn with_name(written: &str, name: &str) -> String {
    let tokens = lex(written).tokens;
    let end =
        tokens.iter().position(|token| matches!(token.text, ":" | ";")).unwrap_or(tokens.len());
    let tokens = &tokens[..end];
    let written = written[..tokens.last().map_or(0, |last| last.end())].trim_end();
    let is_name = |pair: &[Token<'_>]| {
        pair[1].text == name
            && !matches!(pair[0].text, "struct" | "union" | "enum" | "const" | "::" | "<")
    };
    if tokens.windows(2).any(is_name) {
        return written.trim_start().to_owned();
    }
    let opening =
        outermost(tokens).into_iter().find(|&index| matches!(tokens[index].text, "(" | "["));
    let after = opening
        .and_then(|index| tokens[index..].iter().find(|token| matches!(token.text, ")" | "[")));
    let (front, back) = written.split_at(after.map_or(written.len(), |token| token.start));
    let space = if front.ends_with(['*', '&']) { "" } else { " " };
    format!("{}{space}{name}{back}", front.trim())
}

/// `: 3` for a bitfield, spaced as the file's others are.
pub(super) fn width_suffix(planned: &PlannedMember, declaration: &Declaration) -> String {
    let member = planned.member();
    let Some(width) = member.size().filter(|_| member.role() == Role::Bitfield) else {
        return String::new();
    };
    let items = declaration.body.all_items();
    let sample =
        items.iter().flat_map(|item| item.declarators()).find_map(|each| each.width.as_ref());
    let is_spaced = sample.is_some_and(|sample| declaration.text(sample).starts_with(": "));
    format!("{}{}", if is_spaced { " : " } else { ":" }, width.get())
}

/// Moves the lines after the first from one indentation to another. Directives stay.
pub(super) fn reindented(text: &str, from: &str, to: &str) -> String {
    let mut lines = text.split('\n');
    let mut result = lines.next().unwrap_or_default().to_owned();
    for line in lines {
        result.push('\n');
        match line.strip_prefix(from) {
            Some(rest) if !line.starts_with('#') && !rest.trim().is_empty() => {
                result.extend([to, rest])
            }
            _ => result += line,
        }
    }
    result
}

/// `rarely_set` as `RarelySet`.
pub(super) fn camel_case(name: &str) -> String {
    let capitalised = |word: &str| {
        let mut characters = word.chars();
        characters.next().map(|first| first.to_uppercase().chain(characters).collect::<String>())
    };
    name.split(|each: char| !each.is_alphanumeric()).filter_map(capitalised).collect()
}
