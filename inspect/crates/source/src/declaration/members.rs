//! Cuts the braces of a C or C++ record into items, and finds each member's among them.

use std::ops::Range;

use slabfit_layout::names::stem;
use slabfit_layout::{Language, Member, Record, Role};

use super::fields::{self, Statement};
use super::tokens::{Head, Token, TokenKind, outermost, skip, text_at};
use super::{
    Body, Declarator, Fields, Item, ItemKind, Refusal, SourceError, SourceFile, agreement,
    comments, has_word,
};

const MAX_DEPTH: usize = 64;

pub(super) struct Matcher<'a> {
    pub(super) file: &'a SourceFile,
    pub(super) comments: &'a [Range<usize>],
    /// Those that the file defines.
    pub(super) macros: Vec<&'a str>,
    /// How many lines further down the record is than the binary says.
    pub(super) shift: i64,
    pub(super) is_template: bool,
}

/// A body part of the way through.
struct Progress<'a> {
    record: &'a Record,
    body: Body,
    /// The first member that has no item yet.
    next: usize,
    /// The items since the last match that could have made members.
    macros: Vec<usize>,
    depth: usize,
}

impl Matcher<'_> {
    /// `tokens` run from the record's keyword to its closing brace.
    pub(super) fn body(
        &self,
        tokens: &[Token<'_>],
        brace: usize,
        record: &Record,
        depth: usize,
    ) -> Result<Body, SourceError> {
        let (first, last) = (tokens[0], tokens[tokens.len() - 1]);
        if last.text != "}" {
            let message = "these braces do not close";
            return Err(self.file.refuse(Refusal::Unsupported, first.start, message));
        }
        if (first.text == "union") != record.kind().is_overlay() {
            let difference = format!("there this is a {}", record.kind().keyword());
            return Err(self.file.mismatch(first.start, &difference));
        }
        let access = if first.text == "class" { "private:" } else { "public:" };
        self.enclosed(&tokens[brace..], access, record, depth)
    }

    /// The first and the last of `tokens` are what the members stand between.
    fn enclosed(
        &self,
        tokens: &[Token<'_>],
        access: &'static str,
        record: &Record,
        depth: usize,
    ) -> Result<Body, SourceError> {
        let (first, last) = (tokens[0], tokens[tokens.len() - 1]);
        if depth > MAX_DEPTH {
            return Err(self.file.refuse(
                Refusal::Unsupported,
                first.start,
                "this nests too deeply",
            ));
        }
        let item_of_member = vec![None; record.members().len()];
        let body = Body {
            inside: first.end()..last.start,
            items: Vec::new(),
            first_access: access,
            item_of_member,
        };
        let mut progress = Progress { record, body, next: 0, macros: Vec::new(), depth };
        let (is_cpp, mut access) = (record.language() == Language::Cpp, access.to_owned());
        let (mut rest, mut open_conditionals) = (&tokens[1..tokens.len() - 1], 0_usize);
        while !rest.is_empty() {
            let label = label_length(rest).filter(|_| is_cpp);
            let own;
            (own, rest) = rest.split_at(label.unwrap_or_else(|| item_length(rest, is_cpp)));
            let code = own[0].start..own[own.len() - 1].end();
            let mut item = if label.is_some() {
                access = self.file.text[code.clone()].to_owned();
                Item::new(ItemKind::Label, code)
            } else if own[0].kind == TokenKind::Directive {
                directive(&own[0], &mut progress)
            } else {
                self.statement(&Statement::new(own), open_conditionals > 0, &mut progress)?
            };
            for token in own.iter().filter(|token| token.kind == TokenKind::Directive) {
                match text_at(&token.directive_tokens(), 0) {
                    "if" | "ifdef" | "ifndef" => open_conditionals += 1,
                    "endif" => open_conditionals = open_conditionals.saturating_sub(1),
                    _ => {}
                }
            }
            (item.access, item.is_conditional) = (access.clone(), open_conditionals > 0);
            progress.body.items.push(item);
        }
        self.credit_macros(&mut progress, record.members().len(), last.start)?;
        comments::attach(&mut progress.body, self.file, self.comments);
        Ok(progress.body)
    }

    fn statement(
        &self,
        statement: &Statement<'_>,
        is_conditional: bool,
        progress: &mut Progress<'_>,
    ) -> Result<Item, SourceError> {
        let mut item = Item::new(ItemKind::Other, statement.code());
        let record = progress.record;
        let class = record.name().map(stem).filter(|_| record.language() == Language::Cpp);
        let is_other = statement.declares_no_member(record.language() == Language::Cpp, class);
        (item.provides, item.mentions, item.evaluates) = statement.names(is_other);
        let is_owed = |member: &Member| {
            is_declared(member) && self.is_within(member, &item.code) == Some(true)
        };
        let next = record.members()[progress.next..].iter().find(|member| is_declared(member));
        // A macro with no semicolon runs on into the next statement.
        let hides_members = statement.definition().is_none()
            && next.is_some_and(|next| is_owed(next) && statement.find(next.name()).is_none());
        let is_macro = statement.opens_with_lone_word(&self.file.text)
            && (hides_members || statement.tokens[0].is_capitals());
        if is_macro || (statement.has_directive() && !is_other) {
            item.kind =
                ItemKind::Fixed(if is_macro { Refusal::Macro } else { Refusal::Conditional });
            progress.macros.push(progress.body.items.len());
            return Ok(item);
        }
        if is_other {
            return Ok(item);
        }
        if let Some(fields) = self.group(statement, progress) {
            item.kind = ItemKind::Fields(fields);
            return Ok(item);
        }
        match self.fields(statement, is_conditional, progress) {
            Ok(Some(kind)) => item.kind = kind,
            Ok(None) if statement.is_unnamed_bitfield() => item.kind = ItemKind::UnnamedBitfield,
            Ok(None) if statement.is_macro_call() => {
                item.kind = ItemKind::Fixed(Refusal::Macro);
                progress.macros.push(progress.body.items.len());
            }
            // It is in a branch that this build leaves out.
            _ if is_conditional => {}
            Ok(None) => {
                let difference = "that has no such member, or has it elsewhere";
                return Err(self.file.mismatch(item.code.start, difference));
            }
            Err(error) => return Err(error),
        }
        if matches!(item.kind, ItemKind::UnnamedBitfield) {
            // It may declare members too, as in `int a:3, :2, b:3;`.
            progress.macros.push(progress.body.items.len());
        }
        Ok(item)
    }

    /// A call such as `struct_group(name, int a; int b;)` that makes the next member.
    fn group(&self, statement: &Statement<'_>, progress: &mut Progress<'_>) -> Option<Fields> {
        let (member, tokens) = (progress.next, statement.tokens);
        let group = progress.record.members().get(member)?.transparent_record()?.struct_group()?;
        let arguments = tokens.get(2..skip(tokens, 1)).filter(|_| text_at(tokens, 1) == "(")?;
        let first_name = group.record().members().first()?.name();
        let is_inside =
            |token: &Token<'_>| Some(token.text) == first_name || matches!(token.text, ";" | "{");
        let before = &arguments[..arguments.iter().position(is_inside)?];
        before.iter().find(|token| token.text == group.name())?;
        let comma = outermost(before).into_iter().rfind(|&index| before[index].text == ",")?;
        let inner = self
            .enclosed(&arguments[comma..], "public:", group.record(), progress.depth + 1)
            .ok()?;
        progress.body.item_of_member[member] = Some(progress.body.items.len());
        progress.next += 1;
        let (start, end) = (tokens[0].start, arguments[arguments.len() - 1].end());
        let declarator = Declarator {
            member,
            name: end..end,
            whole: end - 1..end,
            type_end: end,
            width: None,
            initializer: None,
        };
        Some(Fields {
            specifier: start..end - 1,
            definition: None,
            inner: Some(inner),
            declarators: vec![declarator],
        })
    }

    /// Matches a statement with the next members, or changes nothing.
    fn fields(
        &self,
        statement: &Statement<'_>,
        is_conditional: bool,
        progress: &mut Progress<'_>,
    ) -> Result<Option<ItemKind>, SourceError> {
        let (members, code) = (progress.record.members(), statement.code());
        let is_here = |index: &usize| {
            let member = &members[*index];
            let is_elsewhere = self.is_within(member, &code) == Some(false);
            let must_be_on_line = is_conditional || !progress.macros.is_empty();
            is_declared(member)
                && !(must_be_on_line && is_elsewhere)
                && statement.find(member.name()).is_some()
        };
        let Some(first) = (progress.next..members.len()).find(is_here) else { return Ok(None) };
        let Some(mut fields) = statement.fields(&members[first..], first) else {
            if statement.is_unnamed_bitfield() {
                return Ok(Some(ItemKind::UnnamedBitfield));
            }
            return Err(self.file.mismatch(code.start, "that has other members here"));
        };
        for declarator in &fields.declarators {
            let member = &members[declarator.member];
            if !agreement::is_same_type(statement, &fields, declarator, member, self) {
                let declared = member.ty().declare(member.name().unwrap_or_default());
                let difference = format!("there this member is `{declared}`");
                return Err(self.file.mismatch(declarator.whole.start, &difference));
            }
        }
        if let (Some((keyword, head)), Some(inner)) =
            (statement.definition(), fields::element(members[first].ty()).record())
        {
            let braces = &statement.tokens[keyword..skip(statement.tokens, head.brace)];
            fields.inner =
                Some(self.body(braces, head.brace - keyword, inner, progress.depth + 1)?);
        }
        self.credit_macros(progress, first, code.start)?;
        progress.next = first + fields.declarators.len();
        progress.body.item_of_member[first..progress.next].fill(Some(progress.body.items.len()));
        let cannot_split = fields.declarators.len() > 1 && !statement.can_split();
        let has_twins =
            members[first].ty().inline_record().is_some_and(|inner| inner.struct_group().is_some());
        Ok(Some(if cannot_split || has_twins {
            ItemKind::Fixed(Refusal::Unsupported)
        } else {
            ItemKind::Fields(fields)
        }))
    }

    /// The members before `end` that have no item must come from the macros just passed.
    fn credit_macros(
        &self,
        progress: &mut Progress<'_>,
        end: usize,
        at: usize,
    ) -> Result<(), SourceError> {
        let mut makers = &progress.macros[..];
        for index in progress.next..end {
            let member = &progress.record.members()[index];
            if !is_declared(member) {
                continue;
            }
            let could_make = |&maker: &usize| {
                let item = &progress.body.items[maker];
                let text = &self.file.text[item.code.clone()];
                text.starts_with('#')
                    || self.is_within(member, &item.code) != Some(false)
                    || member.name().is_some_and(|name| has_word(text, name))
            };
            let Some(position) = makers.iter().position(could_make) else {
                let declared = member.ty().declare(member.name().unwrap_or_default());
                return Err(self
                    .file
                    .mismatch(at, &format!("that has `{declared}` before this line")));
            };
            makers = &makers[position..];
            progress.body.item_of_member[index] = Some(makers[0]);
        }
        progress.macros.clear();
        Ok(())
    }

    /// Whether the binary puts the member on one of these lines, if it says where.
    fn is_within(&self, member: &Member, code: &Range<usize>) -> Option<bool> {
        let line = member.line().or_else(|| member.transparent_record()?.origin()?.line())?;
        let lines = i64::from(self.file.line(code.start))..=i64::from(self.file.line(code.end));
        Some(lines.contains(&(i64::from(line) + self.shift)))
    }
}

fn is_declared(member: &Member) -> bool {
    !matches!(member.role(), Role::Base | Role::VirtualBase | Role::Vtable)
}

fn directive(token: &Token<'_>, progress: &mut Progress<'_>) -> Item {
    let code = token.start..token.end();
    if let Some(Token { text: name, .. }) = token.defined_macro() {
        return Item { provides: vec![name.to_owned()], ..Item::new(ItemKind::Define, code) };
    }
    if text_at(&token.directive_tokens(), 0) == "include" {
        progress.macros.push(progress.body.items.len());
        return Item::new(ItemKind::Fixed(Refusal::Macro), code);
    }
    Item::new(ItemKind::Directive, code)
}

/// The declarators at `path` among the members at `inside`, in preprocessed code: the index of each
/// one's name, and of the token after it and its attributes. A path may leave out any of `groups`.
pub(crate) fn declarators_named(
    tokens: &[Token<'_>],
    inside: Range<usize>,
    path: &[&str],
    groups: &[&str],
) -> Vec<(usize, usize)> {
    let (mut found, mut pending) = (Vec::new(), vec![(inside, path)]);
    while let Some((Range { mut start, end }, path)) = pending.pop() {
        while start < end {
            let rest = &tokens[start..end];
            let length = label_length(rest).unwrap_or_else(|| item_length(rest, true));
            let statement = Statement::new(&rest[..length]);
            let is_data = label_length(rest).is_none()
                && !statement.declares_no_member(false, None)
                && !statement.has_initializer_list();
            let named = |name: &str| statement.declarator_named(name).filter(|_| is_data);
            if let (Some((name, after)), [_]) = (named(path[0]), path) {
                found.push((start + name, start + after));
            } else if let Some((_, head)) = statement.definition().filter(|_| is_data) {
                let inner = start + head.brace + 1..start + skip(statement.tokens, head.brace) - 1;
                let is_anonymous = head.name.is_none() && statement.find(None).is_some();
                if named(path[0]).is_some() {
                    pending.push((inner, &path[1..]));
                } else if is_anonymous || groups.iter().any(|group| named(group).is_some()) {
                    pending.push((inner, path));
                }
            }
            start += length;
        }
    }
    found
}

/// The tokens of `public:`, or of Qt's `public slots:`.
fn label_length(tokens: &[Token<'_>]) -> Option<usize> {
    let is_label =
        matches!(text_at(tokens, 0), "public" | "protected" | "private" | "signals" | "Q_SIGNALS");
    (2..=3).find(|length| is_label && text_at(tokens, length - 1) == ":")
}

/// An item ends with a semicolon or a method's body. A macro may end with neither.
fn item_length(tokens: &[Token<'_>], is_cpp: bool) -> usize {
    if tokens[0].kind == TokenKind::Directive {
        return 1;
    }
    let (mut at, mut has_parameters) = (0, false);
    while let Some(token) = tokens.get(at) {
        let is_after_macro = at == 1 || (text_at(tokens, 1) == "(" && at == skip(tokens, 1));
        let is_label = is_cpp && at > 0 && label_length(&tokens[at..]).is_some();
        if is_label || (token.kind == TokenKind::Directive && is_after_macro) {
            return at;
        }
        at = skip(tokens, Head::at(tokens, at).map_or(at, |head| head.brace));
        match token.text {
            ";" => return at,
            "(" => has_parameters = true,
            "{" if has_parameters && !matches!(text_at(tokens, at), "," | ";" | "{" | "(") => {
                return at;
            }
            _ => {}
        }
    }
    tokens.len()
}
