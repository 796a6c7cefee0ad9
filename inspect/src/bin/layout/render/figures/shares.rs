//! One bar, divided between the parts of a whole.

use askama::Template;

use crate::render::Figure;
use crate::render::text::{percent, printable, rounded_bytes};

pub(crate) struct Share {
    pub(crate) name: &'static str,
    pub(crate) bytes: u64,
    pub(crate) look: Look,
}

/// Each has a pattern of its own, so that the bar reads without colour.
#[derive(Clone, Copy)]
pub(crate) enum Look {
    Solid,
    Hatched,
    Crossed,
    Ruled,
    Barred,
    Dotted,
    Pale,
}

impl Look {
    fn class(self) -> &'static str {
        match self {
            Self::Solid => "solid",
            Self::Hatched => "hatched",
            Self::Crossed => "crossed",
            Self::Ruled => "ruled",
            Self::Barred => "barred",
            Self::Dotted => "dotted",
            Self::Pale => "pale",
        }
    }
}

#[derive(Template)]
#[template(path = "shares.html")]
struct Markup<'a> {
    title: &'a str,
    shares: Vec<&'a Share>,
    total: u64,
}

pub(crate) fn figure(title: &str, shares: &[Share]) -> Figure {
    let total = shares.iter().map(|share| share.bytes).sum();
    let shares = shares.iter().filter(|share| share.bytes > 0).collect();
    Figure { html: Markup { title, shares, total }.to_string(), text: None }
}
