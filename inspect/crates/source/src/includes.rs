//! Which of a project's sources include a header, and what they say before they do.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::compile_commands::CompileCommand;
use super::declaration::tokens::{TokenKind, lex};
use super::project::search_path;
use slabfit_binary::text::{decode, tidied};

/// The headers that have been followed, for each list of folders to find their includes in.
pub(super) type Searched = HashMap<Vec<PathBuf>, HashSet<PathBuf>>;

/// One `#include` of a file that is the project's own.
struct Include {
    /// Canonical.
    header: PathBuf,
    line_start: usize,
    open_conditions: usize,
}

impl Include {
    fn text_before(&self, text: &str) -> String {
        [&text[..self.line_start], &"#endif\n".repeat(self.open_conditions)].concat()
    }
}

/// What the command's source has before its own `#include` of `header`, which is canonical.
pub(super) fn text_before(command: &CompileCommand, header: &Path) -> Option<String> {
    let bytes = std::fs::read(&command.file).ok()?;
    memchr::memmem::find(&bytes, header.file_name()?.as_encoded_bytes())?;
    let text = tidied(&decode(&bytes));
    let includes = includes(&command.file, &text, &include_folders(command));
    Some(includes.iter().find(|include| include.header == header)?.text_before(&text))
}

/// The command's source up to and with the `#include` of another header that leads to `header`.
/// The headers in `searched` are known not to, and more are added.
pub(super) fn text_through(
    command: &CompileCommand,
    header: &Path,
    searched: &mut Searched,
) -> Option<String> {
    let read = |file: &Path| Some(tidied(&decode(&std::fs::read(file).ok()?)));
    let (text, folders) = (read(&command.file)?, include_folders(command));
    let searched = searched.entry(folders.clone()).or_default();
    for first in includes(&command.file, &text, &folders) {
        let mut pending = vec![first.header.clone()];
        while let Some(file) = pending.pop() {
            if file == header {
                let line = format!("#include \"{}\"\n", first.header.display());
                return Some(first.text_before(&text) + &line);
            }
            if searched.insert(file.clone())
                && let Some(inner) = read(&file)
            {
                pending.extend(includes(&file, &inner, &folders).into_iter().map(|it| it.header));
            }
        }
    }
    None
}

fn includes(file: &Path, text: &str, folders: &[PathBuf]) -> Vec<Include> {
    let (mut found, mut open_conditions) = (Vec::new(), 0_usize);
    for token in lex(text).tokens.iter().filter(|token| token.kind == TokenKind::Directive) {
        let directive = token.text[1..].trim_start();
        if let Some(path) = included_path(directive) {
            let places = file.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
            let header = places.map(|folder| folder.join(path)).find(|header| header.is_file());
            let line_start = text[..token.start].trim_end_matches([' ', '\t']).len();
            let header = header.and_then(|header| header.canonicalize().ok());
            found.extend(header.map(|header| Include { header, line_start, open_conditions }));
        } else if directive.starts_with("if") {
            open_conditions += 1;
        } else if directive.starts_with("endif") {
            open_conditions = open_conditions.saturating_sub(1);
        }
    }
    found
}

fn included_path(directive: &str) -> Option<&Path> {
    let rest = directive.strip_prefix("include")?.trim_start().strip_prefix(['"', '<'])?;
    Some(Path::new(rest.split_once(['"', '>'])?.0))
}

pub(super) fn include_folders(command: &CompileCommand) -> Vec<PathBuf> {
    let folders = search_path(&command.flags());
    folders.iter().filter_map(|folder| command.directory.join(folder).canonicalize().ok()).collect()
}
