//! The text of what a plan makes: members, unions and their arms, and side structs.

use slabfit_layout::names::stem;
use slabfit_layout::{Form, Language, RecordKind, Role, Type};

use super::{Output, Writer};
use crate::declaration::tokens::{Token, lex};
use crate::declaration::{Item, SourceError, has_word};
use crate::patch::arrange::{Braces, Entry, Source};
use crate::patch::spell::{camel_case, reindented, width_suffix};

const PACKED: &str = " __attribute__((packed))";
/// An empty macro, which stands where the name of an anonymous member would.
const UNNAMED: &str = "PG_UNNAMED";

impl<'a> Writer<'a> {
    /// `limit` is where the next member that stays is.
    pub(super) fn new_member(
        &mut self,
        out: &mut Output<'a>,
        entry: &Entry<'a>,
        limit: usize,
    ) -> Result<(), SourceError> {
        let (planned, start) = (entry.planned, self.declaration.head.start);
        let sources = entry.sources();
        if self.declaration.language == Language::Cpp
            && let Some(first) = sources.first()
        {
            sources.iter().try_for_each(|source| self.check_can_overlay(source, first))?;
            self.grant(out, &first.item.access, limit);
        }
        if entry.inner.is_some() && self.is_read_by_node_support() && !self.has_defined_unnamed {
            let why = "/* gen_node_support.pl needs a word before each semicolon */";
            out.text.extend([self.style.line_end, "#define ", UNNAMED, " ", why]);
            self.has_defined_unnamed = true;
        }
        let name = planned.member().name().unwrap_or_default();
        let code = match &entry.inner {
            _ if planned.is_filler() => {
                return Err(self.refuse(start, "the debug info does not explain all of its bytes"));
            }
            Some(inner) if self.is_rust() => self.rust_braces(entry, inner)?,
            Some(inner) => self.c_braces(entry, inner, &out.indent)?,
            None if self.is_rust() && planned.member().role() == Role::Bitfield => {
                return Err(
                    self.refuse(start, format!("Rust has no bitfields, so `{name}` cannot be one"))
                );
            }
            None if self.is_rust() => {
                format!("{}{name}: {},", self.rust_visibility(), self.rust_type(entry))
            }
            None => format!(
                "{}{};",
                self.style.declare(planned),
                width_suffix(planned, self.declaration)
            ),
        };
        self.start_item(out, None);
        out.text += &code;
        Ok(())
    }

    /// PostgreSQL's `gen_node_support.pl` reads every struct in the headers that declare nodes, and
    /// stops at a `};` within one.
    fn is_read_by_node_support(&self) -> bool {
        !self.is_rust() && has_word(&self.declaration.file.text, "pg_node_attr")
    }

    /// An anonymous union in C++ has no labels, and an anonymous struct nothing to construct.
    fn check_can_overlay(
        &self,
        source: &Source<'_>,
        first: &Source<'_>,
    ) -> Result<(), SourceError> {
        let name = source.member.name().unwrap_or("this member");
        let fault = if source.item.access != first.item.access {
            "has another access than the other members"
        } else if source.declarator.is_some_and(|declarator| declarator.initializer.is_some()) {
            "has an initialiser"
        } else if may_need_construction(source.member.ty(), 0) {
            "may have a constructor or a destructor"
        } else {
            return Ok(());
        };
        Err(self.refuse(
            source.position(),
            format!("`{name}` {fault}, so it cannot enter an anonymous union"),
        ))
    }

    fn inside(&mut self, braces: &Braces<'a>, indent: &str) -> Result<String, SourceError> {
        let mut out = Output::new([indent, self.style.step].concat());
        self.entries(&mut out, None, &braces.entries)?;
        Ok([&out.text, self.style.line_end, indent].concat())
    }

    /// `keyword {`, with the brace on the keyword's line if the type's own is.
    fn opening(&self, head: &str, indent: &str) -> String {
        let own_head = self.declaration.text(&self.declaration.head);
        if own_head.trim_end_matches([' ', '\t']).ends_with('\n') {
            format!("{head}{}{indent}{{", self.style.line_end)
        } else {
            format!("{head} {{")
        }
    }

    /// Arms stay anonymous, so that the code which uses their members compiles as it is.
    fn c_braces(
        &mut self,
        entry: &Entry<'a>,
        inner: &Braces<'a>,
        indent: &str,
    ) -> Result<String, SourceError> {
        let member = entry.planned.member();
        let record = member.ty().record();
        let keyword = record.map_or("struct", |record| record.kind().keyword());
        let is_packed = record.is_some_and(|record| record.packing() == Some(1));
        let label = member.name().map(|label| {
            format!(
                " /* {} */",
                label.replace(|each: char| each.is_control() || "*/\\".contains(each), "_")
            )
        });
        let (label, opening) = (label.unwrap_or_default(), self.opening(keyword, indent));
        // The label follows the keyword, on its line.
        let first_line = opening.lines().next().unwrap_or_default().len();
        let (head, brace) = opening.split_at(first_line);
        let (inside, packed) = (self.inside(inner, indent)?, if is_packed { PACKED } else { "" });
        let word =
            if self.is_read_by_node_support() { format!(" {UNNAMED}") } else { String::new() };
        Ok(format!("{head}{label}{brace}{inside}}}{packed}{word};"))
    }

    pub(super) fn side_struct(
        &mut self,
        name: &str,
        braces: &Braces<'a>,
    ) -> Result<(), SourceError> {
        let (declaration, start) = (self.declaration, self.declaration.head.start);
        if self.is_rust() {
            let derives = self.rust_attributes().filter(|line| line.starts_with("#[derive"));
            let derives: Vec<&str> = derives.collect();
            if derives.iter().any(|derive| has_word(derive, "Copy")) {
                return Err(
                    self.refuse(start, format!("{} is Copy, so it cannot own a box", self.name))
                );
            }
            return self.new_type(
                &[&derives[..], &["#[repr(C)]"]].concat(),
                "struct",
                name,
                braces,
            );
        }
        if self.original.packing().is_some() && !self.says_packed() {
            return Err(
                self.refuse(start, "a pragma packs this, and would pack the side struct too")
            );
        }
        let items = declaration.body.all_items();
        let is_scoped = |word: &String| items.iter().any(|item| item.provides.contains(word));
        for source in braces.entries.iter().flat_map(Entry::sources) {
            let scoped = source.item.mentions.iter().find(|word| is_scoped(word));
            if let Some(word) = scoped.filter(|_| declaration.language == Language::Cpp) {
                let message = format!("this needs `{word}`, which a side struct would not see");
                return Err(self.refuse(source.position(), message));
            }
        }
        self.new_type(&[], "struct", name, braces)
    }

    /// Adds a definition after the type's own, where all that it may need is declared.
    fn new_type(
        &mut self,
        attributes: &[&str],
        keyword: &str,
        name: &str,
        braces: &Braces<'a>,
    ) -> Result<(), SourceError> {
        let (file, start) = (&self.declaration.file, self.declaration.head.start);
        if self.declaration.has_outer_scope {
            let message =
                format!("{} is generic or nested, so `{name}` cannot be put beside it", self.name);
            return Err(self.refuse(start, message));
        }
        let is_taken = |pair: &[Token<'_>]| pair[0].text == keyword && pair[1].text == name;
        if let Some(pair) = lex(&file.text).tokens.windows(2).find(|pair| is_taken(pair)) {
            return Err(self.refuse(
                pair[0].start,
                format!("the name `{name}` is taken. Give the new type another"),
            ));
        }
        let (indent, line_end) = (file.indent_at(start), self.style.line_end);
        let inside = self.inside(braces, indent)?;
        let opening = self.opening(&format!("{}{keyword} {name}", self.rust_visibility()), indent);
        let semicolon = if self.is_rust() { "" } else { ";" };
        self.new_types += line_end;
        for line in
            attributes.iter().copied().chain([format!("{opening}{inside}}}{semicolon}").as_str()])
        {
            self.new_types.extend([line_end, indent, line]);
        }
        Ok(())
    }

    /// Whether the type has an attribute that packs it.
    fn says_packed(&self) -> bool {
        let declaration = self.declaration;
        let around = [declaration.head.clone(), declaration.body.inside.end..declaration.end];
        let is_packed = |word: &str| word.trim_matches('_').to_lowercase().ends_with("packed");
        around.iter().any(|range| {
            let tokens = lex(declaration.text(range)).tokens;
            tokens.iter().any(|token| is_packed(token.text) && token.text != stem(self.name))
        })
    }

    fn is_under_pragma_pack(&self) -> bool {
        let (mut is_packed, mut pushed) = (false, Vec::new());
        let before = lex(&self.declaration.file.text[..self.declaration.head.start]).tokens;
        for directive in before.iter().filter(|token| token.text.starts_with('#')) {
            let words: Vec<&str> =
                directive.directive_tokens().iter().map(|each| each.text).collect();
            match words[..] {
                ["pragma", "pack", "(", "pop", ..] => is_packed = pushed.pop().unwrap_or(false),
                ["pragma", "pack", "(", "push", next, ..] => {
                    pushed.push(is_packed);
                    is_packed |= next == ",";
                }
                ["pragma", "pack", "(", next, ..] => is_packed = next != ")",
                _ => {}
            }
        }
        is_packed
    }

    /// Packing that made no difference so far is not in the debug info, and an edit may wake it.
    pub(super) fn check_packing_is_known(
        &self,
        arranged: &[Braces<'_>],
    ) -> Result<(), SourceError> {
        let is_edited = |entry: &Entry<'_>| entry.source.is_none() || entry.planned.is_changed();
        let entries = &arranged[0].entries;
        let has_edits =
            entries.len() != self.original.members().len() || entries.iter().any(is_edited);
        if has_edits
            && !self.is_rust()
            && self.original.packing().is_none()
            && (self.says_packed() || self.is_under_pragma_pack())
        {
            let message = format!(
                "the debug info does not show that {} is packed, so the plan's sizes may be wrong",
                self.name
            );
            return Err(self.refuse(self.declaration.head.start, message));
        }
        Ok(())
    }

    /// The enums and structs that a removed or retyped member defined, since other code may use
    /// them, and the position before the type's statement where they go.
    pub(super) fn kept_definitions(
        &self,
        arranged: &[Braces<'_>],
    ) -> Result<(usize, String), SourceError> {
        let (declaration, file) = (self.declaration, &self.declaration.file);
        let mut retyped = Vec::new();
        arranged.iter().for_each(|braces| collect_retyped(braces, &mut retyped));
        let is_lost =
            |item: &&Item| !self.paragraphs.survives(item) || retyped.contains(&item.code.start);
        let (mut text, indent) = (String::new(), file.indent_at(declaration.head.start));
        for item in declaration.body.all_items().into_iter().filter(is_lost) {
            let Some(definition) = item.fields().and_then(|fields| fields.definition.as_ref())
            else {
                continue;
            };
            if declaration.language == Language::Cpp || declaration.has_outer_scope {
                return Err(self.refuse(
                    item.code.start,
                    "this also defines a type. Declare that apart first",
                ));
            }
            let moved =
                reindented(declaration.text(definition), file.indent_at(item.code.start), indent);
            text.extend([indent, &moved, ";", self.style.line_end, self.style.line_end]);
        }
        Ok((self.start_of_statement(), text))
    }

    /// The start of the line where the type's statement begins, with the comment above it.
    fn start_of_statement(&self) -> usize {
        let file = &self.declaration.file;
        let lexed = lex(&file.text[..self.declaration.head.start]);
        let own = lexed.tokens.iter().rev().take_while(|token| token.is_word());
        let mut start = own.last().map_or(self.declaration.head.start, |first| first.start);
        let is_first_on_line = |at: usize| file.text[file.line_start(at)..at].trim().is_empty();
        for comment in lexed.comments.iter().rev() {
            let gap = file.text.get(comment.end..start).unwrap_or_default();
            if gap.trim().is_empty()
                && gap.matches('\n').count() == 1
                && is_first_on_line(comment.start)
            {
                start = comment.start;
            }
        }
        if is_first_on_line(start) { file.line_start(start) } else { start }
    }

    pub(super) fn rust_type(&self, entry: &Entry<'_>) -> String {
        let (planned, name) = (entry.planned, entry.planned.member().name().unwrap_or_default());
        match (planned.side(), planned.written_type().map(str::trim)) {
            (Some(side), _) => format!("Option<Box<{side}>>"),
            (None, Some(written)) => {
                let after_name = written.strip_prefix(name).map(str::trim_start);
                let ty = after_name
                    .and_then(|rest| rest.strip_prefix(':').filter(|ty| !ty.starts_with(':')));
                ty.or(written.strip_suffix(name).filter(|ty| ty.ends_with(' ')))
                    .unwrap_or(written)
                    .trim()
                    .to_owned()
            }
            (None, None) => planned.member().ty().to_string(),
        }
    }

    /// Rust has no anonymous types, so a union and each of its arms get a name.
    fn rust_braces(
        &mut self,
        entry: &Entry<'a>,
        inner: &Braces<'a>,
    ) -> Result<String, SourceError> {
        if self.rust_attributes().any(|line| line.starts_with("#[derive")) {
            let message =
                format!("{} derives traits, which a union in it would not have", self.name);
            return Err(self.refuse(self.declaration.head.start, message));
        }
        let member = entry.planned.member();
        let arms = inner.entries.iter().filter_map(|arm| arm.planned.member().name());
        let field =
            member.name().map_or_else(|| arms.collect::<Vec<_>>().join("_or_"), str::to_owned);
        let field = field.replace(|each: char| !each.is_alphanumeric(), "_");
        let name = [stem(self.name), &camel_case(&field)].concat();
        let packing = member.ty().record().and_then(|record| record.packing());
        let repr =
            packing.map_or("#[repr(C)]".to_owned(), |limit| format!("#[repr(C, packed({limit}))]"));
        let visibility = self.rust_visibility();
        if entry.planned.is_label() {
            self.new_type(&[&repr], "struct", &name, inner)?;
            return Ok(format!("{visibility}{field}: core::mem::ManuallyDrop<{name}>,"));
        }
        self.new_type(&[&repr], "union", &name, inner)?;
        Ok(format!("{visibility}{field}: {name},"))
    }

    fn rust_attributes(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let head = self.declaration.text(&self.declaration.head);
        head.match_indices("#[")
            .filter_map(move |(at, _)| Some(&head[at..=at + head[at..].find(']')?]))
    }

    /// That of the struct, such as `pub `. Nothing in other languages.
    fn rust_visibility(&self) -> &'a str {
        let head = self.declaration.text(&self.declaration.head);
        let line = head
            .rfind("struct ")
            .map(|at| head[..at].rsplit([']', '\n']).next().unwrap_or_default());
        line.filter(|_| self.is_rust()).unwrap_or_default().trim_start()
    }
}

fn collect_retyped(braces: &Braces<'_>, items: &mut Vec<usize>) {
    for entry in &braces.entries {
        entry.inner.iter().for_each(|inner| collect_retyped(inner, items));
        let source = entry.source.filter(|_| entry.planned.written_type().is_some());
        items.extend(source.map(|source| source.item.code.start));
    }
}

/// Debug info does not say which classes are trivial, so only what looks like C is taken to be.
fn may_need_construction(ty: &Type, depth: usize) -> bool {
    match ty.underlying().form() {
        Form::Array { of, .. } => may_need_construction(of, depth),
        Form::Pointer { sigil, .. } => sigil.starts_with('&'),
        Form::Record(record) => {
            let is_class = record.kind() == RecordKind::Class
                || record.name().is_some_and(|name| name.contains('<'));
            is_class
                || depth > 4
                || record.members().iter().any(|member| {
                    matches!(member.role(), Role::Vtable | Role::VirtualBase)
                        || may_need_construction(member.ty(), depth + 1)
                })
        }
        _ => false,
    }
}
