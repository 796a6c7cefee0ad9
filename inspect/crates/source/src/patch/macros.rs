//! What the project's macros may put into an expression.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;

use foldhash::HashMap;

use crate::declaration::tokens::{Token, lex};
use crate::tree::{Tree, Unit};

/// Every definition in the files of some units, under any condition.
#[derive(Default)]
pub(super) struct Macros<'t> {
    source: Option<(&'t Tree<'t>, &'t [Unit<'t>])>,
    /// The bodies of the macros by name. They are read on first use, since most patches need none.
    bodies: OnceLock<HashMap<String, Vec<String>>>,
}

impl<'t> Macros<'t> {
    pub(super) fn of(tree: &'t Tree<'t>, units: &'t [Unit<'t>]) -> Self {
        Self { source: Some((tree, units)), bodies: OnceLock::new() }
    }

    /// The expression, followed by the body of each macro that it leads to.
    pub(super) fn with_bodies(&self, expression: &str) -> String {
        let (mut text, mut done, mut seen) = (expression.to_owned(), 0, BTreeSet::new());
        while done < text.len() {
            let words = lex(&text[done..]).tokens.into_iter().filter(Token::is_word);
            let bodies = words.filter_map(|word| self.bodies().get_key_value(word.text));
            let new: Vec<&String> =
                bodies.filter(|(name, _)| seen.insert(*name)).flat_map(|(_, it)| it).collect();
            done = text.len();
            text.extend(new.into_iter().map(|body| format!("\n, ({body}\n)")));
        }
        text
    }

    fn bodies(&self) -> &HashMap<String, Vec<String>> {
        self.bodies.get_or_init(|| {
            let mut bodies: HashMap<String, Vec<String>> = HashMap::default();
            let Some((tree, units)) = self.source else { return bodies };
            let paths: BTreeSet<&Path> = units.iter().flat_map(Unit::files).collect();
            for file in paths.into_iter().filter_map(|path| tree.source(path)) {
                for directive in lex(&file.text).tokens {
                    if let Some(name) = directive.defined_macro() {
                        let body = file.text[name.end()..directive.end()].to_owned();
                        bodies.entry(name.text.to_owned()).or_default().push(body);
                    }
                }
            }
            bodies
        })
    }
}
