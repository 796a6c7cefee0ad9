//! Has the compiler tell which mentions of a name are uses of one member.
//!
//! With the member deprecated, it warns of most uses. It keeps quiet about designators, `offsetof`,
//! `using` and the inside of deprecated functions. So if any mention is left, the member and its
//! known uses are renamed, and the rest of its uses then fail to compile.

use std::fmt::Write as _;

use foldhash::HashSet;

use super::classify;
use super::marks::Marks;
use super::unit::Unit;
use crate::compile_commands::CompileCommand;
use crate::unit::compiler;
use crate::unit::syntax::before;

const MARK: &str = "slabfit_member_";
/// What the compiler is told that the marked text is called.
const UNIT: &str = "<unit>";

/// A token that is a target's name.
pub(super) struct Mention {
    pub(super) token: usize,
    pub(super) target: usize,
    pub(super) is_declaration: bool,
    pub(super) is_use: bool,
}

/// What goes in at a position. Compilers' columns cannot be relied on, so lines tell places apart.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Insert {
    Suffix,
    Deprecation(usize),
    LineEnd,
}

pub(super) struct Oracle<'a> {
    pub(super) unit: &'a Unit<'a>,
    pub(super) command: &'a CompileCommand,
    pub(super) marks: &'a [Marks],
}

/// The compiler's messages, each with the position in the unit of the line that it is about.
struct Answer {
    compiles: bool,
    diagnostics: String,
    line_starts: Vec<usize>,
}

impl Answer {
    fn position_of(&self, diagnostic: &str) -> Option<usize> {
        let line: usize = diagnostic.strip_prefix(UNIT)?.split(':').nth(1)?.parse().ok()?;
        self.line_starts.get(line.checked_sub(1)?).copied()
    }
}

impl Oracle<'_> {
    /// Marks the mentions that are uses. Gives the unit's first error, if it has one.
    pub(super) fn settle(&self, mentions: &mut [Mention]) -> Result<Option<String>, String> {
        let tokens = &self.unit.tokens;
        let mut inserts: Vec<_> =
            mentions.iter().map(|mention| (tokens[mention.token].start, Insert::LineEnd)).collect();
        for (target, marks) in self.marks.iter().enumerate() {
            let ends = marks.declarators.iter().map(|&(_, end)| tokens[end].start);
            inserts.extend(ends.map(|end| (end, Insert::Deprecation(target))));
        }
        let answer = self.ask(inserts)?;
        let mut warned = HashSet::default();
        for diagnostic in answer.diagnostics.lines().filter(|line| line.contains(": warning: ")) {
            let rest = diagnostic.split(MARK).nth(1);
            let number = rest.and_then(|rest| rest.split('_').next()?.parse::<usize>().ok());
            warned.extend(answer.position_of(diagnostic).zip(number));
        }
        for mention in mentions.iter_mut().filter(|mention| !mention.is_declaration) {
            mention.is_use = warned.contains(&(tokens[mention.token].start, mention.target));
        }
        if !answer.compiles {
            let error = compiler::first_error(&answer.diagnostics);
            return Ok(Some(match (answer.position_of(error), error.split_once("error: ")) {
                (Some(position), Some((_, cause))) => {
                    let (file, line) = self.unit.source.place(position);
                    format!("{}:{line}: error: {cause}", file.display())
                }
                _ => error.to_owned(),
            }));
        }
        for mention in mentions.iter_mut().filter(|it| self.is_open(it) && self.is_own(it)) {
            mention.is_use = classify::is_detected(tokens, mention.token);
        }
        // A compiler may stop after some errors, so this goes on while it finds more.
        while mentions.iter().any(|mention| self.is_open(mention))
            && self.find_by_renaming(mentions)?
        {}
        Ok(None)
    }

    fn is_own(&self, mention: &Mention) -> bool {
        let source = &self.unit.source;
        let file = &source.stretch_at(self.unit.tokens[mention.token].start).file;
        source.stretches.iter().any(|stretch| !stretch.is_system && stretch.file == *file)
    }

    /// Whether it may be a use that has not been found.
    fn is_open(&self, mention: &Mention) -> bool {
        let tokens = &self.unit.tokens;
        let may_be_member = matches!(before(tokens, mention.token), "." | "->")
            || self.is_placed_loosely(mention)
            || compiler::is_cpp(self.command);
        let declaration = self.marks[mention.target].declarators.first();
        !mention.is_use
            && !mention.is_declaration
            && may_be_member
            // A system header can name the type only after its declaration.
            && declaration.is_some_and(|&(name, _)| name < mention.token || self.is_own(mention))
    }

    /// Whether gcc may report an error in it at some other place in its statement.
    fn is_placed_loosely(&self, mention: &Mention) -> bool {
        classify::is_initialised(&self.unit.tokens, mention.token)
            || classify::offsetof_around(&self.unit.tokens, mention.token).is_some()
    }

    /// Whether it found any.
    fn find_by_renaming(&self, mentions: &mut [Mention]) -> Result<bool, String> {
        let tokens = &self.unit.tokens;
        let is_end = |&index: &usize| tokens[index].text == ";";
        let (mut inserts, mut open) = (Vec::new(), Vec::new());
        for (index, mention) in mentions.iter().enumerate() {
            let token = mention.token;
            if mention.is_use || mention.is_declaration {
                inserts.push((tokens[token].end(), Insert::Suffix));
            } else if self.is_open(mention) {
                let first = (0..token).rfind(is_end).map_or(0, |end| tokens[end].end());
                let last =
                    (token..tokens.len()).find(is_end).map_or(usize::MAX, |it| tokens[it].end());
                let is_selected = matches!(before(tokens, token), "." | "->");
                let start = tokens[token - usize::from(is_selected)].start;
                inserts.extend([first, start, last].map(|at| (at, Insert::LineEnd)));
                open.push((index, start, first..last));
            }
        }
        let answer = self.ask(inserts)?;
        let mut found = false;
        for error in answer.diagnostics.lines().filter(|line| line.contains(" error: ")) {
            let Some(position) = answer.position_of(error) else {
                continue;
            };
            let mut around: Vec<_> =
                open.iter().filter(|(.., span)| span.contains(&position)).collect();
            let is_named = |index: usize| error.contains(tokens[mentions[index].token].text);
            let is_gcc_list = |index: usize| {
                compiler::is_cpp(self.command)
                    && !error.contains("field designator")
                    && self.is_placed_loosely(&mentions[index])
            };
            match around.iter().find(|it| it.1 == position && is_named(it.0) && !is_gcc_list(it.0))
            {
                Some(&exact) => around = vec![exact],
                None => around.retain(|it| self.is_placed_loosely(&mentions[it.0])),
            }
            if around.iter().any(|it| is_named(it.0)) {
                around.retain(|it| is_named(it.0));
            }
            found |= !around.is_empty();
            around.into_iter().for_each(|&(index, ..)| mentions[index].is_use = true);
        }
        Ok(found)
    }

    /// Compiles the unit with `inserts` in it. The line markers are replaced by the text's own
    /// lines, and call nothing with an insert a system header.
    fn ask(&self, mut inserts: Vec<(usize, Insert)>) -> Result<Answer, String> {
        let source = &self.unit.source;
        inserts.sort_unstable();
        inserts.dedup();
        let mut inserts = inserts.into_iter().peekable();
        let (mut text, mut line_starts) =
            (String::with_capacity(source.text.len() + 1024), Vec::new());
        let mut stretches = source.stretches.iter().peekable();
        let mut start = 0;
        for line in source.text.split_inclusive('\n') {
            let end = start + line.len();
            line_starts.push(start);
            if let Some(stretch) = stretches.next_if(|stretch| stretch.marker.start == start) {
                while inserts.next_if(|&(at, _)| at < end).is_some() {}
                let next = stretches.peek().map_or(usize::MAX, |next| next.marker.start);
                let is_quiet =
                    stretch.is_system && inserts.peek().is_none_or(|&(at, _)| at >= next);
                let flag = if is_quiet { " 3" } else { "" };
                let _ = writeln!(text, "# {} \"{UNIT}\"{flag}", line_starts.len() + 1);
            } else if line.starts_with("#pragma")
                && (line.contains("-Wdeprecated") || line.contains("-Weverything"))
            {
                text.push('\n');
            } else {
                while let Some((at, insert)) = inserts.next_if(|&(at, _)| at < end) {
                    text += &source.text[start..at];
                    start = at;
                    match insert {
                        Insert::Suffix => text.extend(["_", MARK]),
                        Insert::Deprecation(target) => {
                            let _ =
                                write!(text, " __attribute__((deprecated(\"{MARK}{target}_\")))");
                        }
                        Insert::LineEnd => {
                            text.push('\n');
                            line_starts.push(at);
                        }
                    }
                }
                text += &source.text[start..end];
            }
            start = end;
        }
        let (compiles, diagnostics) = compiler::check(self.command, &text)?;
        Ok(Answer { compiles, diagnostics, line_starts })
    }
}
