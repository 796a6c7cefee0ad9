//! What has to stay declared before what, such as a typedef before the member of that type.

use foldhash::HashMap;

use slabfit_layout::Origin;

use super::constructors::Constructor;
use super::macros::Macros;
use crate::declaration::tokens::lex;
use crate::declaration::{Declaration, Item, Refusal, SourceError, has_word};

/// Both ends are the position of a declarator, or of an item that has none.
pub(super) struct Need {
    provider: usize,
    user: usize,
    /// Positions that would meet it if nothing crossed them, the least binding first.
    pub(super) fences: [usize; 2],
    pub(super) refusal: SourceError,
}

impl Need {
    /// Two members stay in their order, because of the code at `place`.
    pub(super) fn of_order(provider: usize, user: usize, place: &Origin, why: &str) -> Self {
        let message = format!("{why}, and no patch that keeps that gives the planned size");
        let refusal = SourceError::new(Refusal::Order, message).at(place.clone());
        Self { provider, user, fences: [provider + 1, user], refusal }
    }

    /// The member at `other` stays on its side of the one at `held`.
    pub(super) fn of_hold(held: usize, other: usize, place: &Origin, why: &str) -> Self {
        let fences = [held + usize::from(other > held); 2];
        Self { fences, ..Self::of_order(held.min(other), held.max(other), place, why) }
    }

    /// Whether the order of two members is all that it asks, so that either may go elsewhere.
    fn is_of_order(&self) -> bool {
        self.refusal.refusal() == Refusal::Order
    }
}

fn positions(item: &Item) -> Vec<usize> {
    match item.declarators() {
        [] => vec![item.code.start],
        declarators => declarators.iter().map(|declarator| declarator.whole.start).collect(),
    }
}

pub(super) fn find(
    declaration: &Declaration,
    constructors: &[Constructor],
    macros: &Macros<'_>,
) -> Vec<Need> {
    let items = declaration.body.all_items();
    let mut providers: HashMap<&str, Vec<&Item>> = HashMap::default();
    let mut members: HashMap<&str, usize> = HashMap::default();
    for item in &items {
        item.provides.iter().for_each(|name| providers.entry(name).or_default().push(item));
        for declarator in item.declarators() {
            members.entry(declaration.text(&declarator.name)).or_insert(declarator.whole.start);
        }
    }
    let mut needs = Vec::new();
    let mut keep_order = |one: usize, other: usize, name: &str| {
        let (provider, user, file) = (one.min(other), one.max(other), &declaration.file);
        let message = format!(
            "this has to stay after line {} because of `{name}`, and the change would put it \
             before. Pin it, or edit it by hand",
            file.line(provider)
        );
        let refusal = file.refuse(Refusal::Dependency, user, message);
        needs.push(Need { provider, user, fences: [provider + 1, user], refusal });
    };
    // A method, or whatever is given `this`, may read any member that is initialised by then.
    let reads_all = |name: &String| {
        let is_method = |item: &&Item| {
            let mut calls = declaration.text(&item.code).split('(');
            let is_called =
                |start: &str| start.trim_end().ends_with(name.as_str()) && has_word(start, name);
            item.fields().is_none() && item.mentions.contains(name) && calls.any(is_called)
        };
        name == "this" || (!members.contains_key(name.as_str()) && items.iter().any(is_method))
    };
    let initialised = items
        .iter()
        .filter(|item| item.declarators().iter().any(|each| each.initializer.is_some()));
    let by_default = initialised.flat_map(|item| {
        let text = macros.with_bodies(&item.evaluates.join(" "));
        let reads: Vec<String> = lex(&text).tokens.iter().map(|it| it.text.to_owned()).collect();
        positions(item).into_iter().map(move |at| (at, reads.clone()))
    });
    let in_lists = constructors.iter().flat_map(|constructor| &constructor.initializers);
    let in_lists =
        in_lists.filter_map(|each| Some((*members.get(each.member.as_str())?, each.reads.clone())));
    for (user, reads) in by_default.chain(in_lists) {
        if let Some(name) = reads.iter().find(|name| reads_all(name)) {
            let mut earlier: Vec<usize> =
                members.values().copied().filter(|&at| at < user).collect();
            earlier.sort_unstable();
            earlier.into_iter().for_each(|provider| keep_order(provider, user, name));
        }
        // A later member may be written through its address, and is initialised after that.
        for name in &reads {
            if let Some(&provider) = members.get(name.as_str()).filter(|&&at| at != user) {
                keep_order(provider, user, name);
            }
        }
    }
    for item in &items {
        let is_apart =
            |other: &&&Item| other.code.end <= item.code.start || item.code.end <= other.code.start;
        for user in positions(item) {
            // A name that is declared later means something else here, so that order stays too.
            for name in &item.mentions {
                for provider in providers.get(name.as_str()).into_iter().flatten().filter(is_apart)
                {
                    keep_order(positions(provider)[0], user, name);
                }
            }
            for name in &item.evaluates {
                let is_inside =
                    |at: &usize| item.inner().is_some_and(|body| body.inside.contains(at));
                if let Some(&member) =
                    members.get(name.as_str()).filter(|at| **at < user && !is_inside(at))
                {
                    keep_order(member, user, name);
                }
            }
        }
    }
    needs
}

/// `order` has the positions of the original text, in the order of the patched one. Those from
/// `own_count` on are in side structs.
pub(super) fn first_unmet<'a>(
    needs: &'a [Need],
    order: &[usize],
    own_count: usize,
) -> Option<&'a Need> {
    let ranks: HashMap<usize, usize> = order.iter().copied().zip(0..).collect();
    needs.iter().find(|need| match (ranks.get(&need.provider), ranks.get(&need.user)) {
        (Some(&provider), Some(&user)) => {
            provider > user && (provider < own_count || !need.is_of_order())
        }
        _ => false,
    })
}
