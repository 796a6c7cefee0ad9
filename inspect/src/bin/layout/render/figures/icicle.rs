//! A zoomable tree of memory contexts.
//!
//! The page holds the contexts as data and its script draws only those wide enough to see, so it
//! stays quick however many there are.

use std::borrow::Cow;

use askama::Template;
use serde::Serialize;

use crate::render::Figure;
use crate::render::html::embedded_json;
use crate::render::text::{printable, printable_lines};

const SCRIPT: &str = include_str!("../../../../../templates/icicle.js");

#[derive(Default)]
pub(crate) struct Node<'a> {
    /// What [`Icicle::add`] returned for the parent.
    pub(crate) parent: Option<usize>,
    pub(crate) name: &'a str,
    pub(crate) ident: Option<&'a str>,
    pub(crate) count: u64,
    /// Without the children.
    pub(crate) total: u64,
    pub(crate) used: u64,
}

/// Parallel arrays, which are much smaller as JSON than one object per context.
#[derive(Default, Serialize)]
pub(crate) struct Icicle<'a> {
    #[serde(skip)]
    name_indexes: foldhash::HashMap<&'a str, usize>,
    names: Vec<Cow<'a, str>>,
    name: Vec<usize>,
    ident: Vec<String>,
    parent: Vec<usize>,
    count: Vec<u64>,
    total: Vec<u64>,
    used: Vec<u64>,
}

#[derive(Template)]
#[template(path = "icicle.html")]
struct Markup {
    data: String,
    words: [&'static str; 2],
}

impl<'a> Icicle<'a> {
    /// The root comes first, and each parent before its children.
    pub(crate) fn add(&mut self, node: Node<'a>) -> usize {
        let name = *self.name_indexes.entry(node.name).or_insert_with(|| {
            self.names.push(printable(node.name));
            self.names.len() - 1
        });
        self.name.push(name);
        self.ident.push(node.ident.map(printable_lines).unwrap_or_default());
        self.parent.push(node.parent.unwrap_or(0));
        self.count.push(node.count);
        self.total.push(node.total);
        self.used.push(node.used);
        self.name.len() - 1
    }

    /// `words` say what the nodes' used bytes are, and what the rest is.
    pub(crate) fn figure(&self, words: [&'static str; 2]) -> anyhow::Result<Figure> {
        Ok(Figure { html: Markup { data: embedded_json(self)?, words }.render()?, text: None })
    }
}
