//! What has to stay declared before what, such as a typedef before the member of that type.

use foldhash::HashMap;

use super::constructors::Constructor;
use crate::declaration::{Declaration, Item, Refusal, SourceError, SourceFile};

/// Both ends are the position of a declarator, or of an item that has none.
pub(super) struct Need {
    pub(super) provider: usize,
    pub(super) user: usize,
    name: String,
}

impl Need {
    pub(super) fn refusal(&self, file: &SourceFile) -> SourceError {
        let (name, line) = (&self.name, file.line(self.provider));
        let message = format!(
            "this has to stay after line {line} because of `{name}`, and the change would put it \
             before. Pin it, or edit it by hand"
        );
        file.refuse(Refusal::Dependency, self.user, message)
    }
}

fn positions(item: &Item) -> Vec<usize> {
    match item.declarators() {
        [] => vec![item.code.start],
        declarators => declarators.iter().map(|declarator| declarator.whole.start).collect(),
    }
}

pub(super) fn find(declaration: &Declaration, constructors: &[Constructor]) -> Vec<Need> {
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
        needs.push(Need { provider: one.min(other), user: one.max(other), name: name.to_owned() });
    };
    // A method, or whatever is given `this`, may read any member that is initialised by then.
    let reads_all = |name: &String| {
        let is_method = |item: &&&Item| declaration.text(&item.code).contains(&format!("{name}("));
        let providers = providers.get(name.as_str()).into_iter().flatten();
        name == "this"
            || providers.filter(|item| item.fields().is_none()).any(|item| is_method(&item))
    };
    let initialised = items
        .iter()
        .filter(|item| item.declarators().iter().any(|each| each.initializer.is_some()));
    let by_default =
        initialised.flat_map(|item| positions(item).into_iter().map(|at| (at, &item.evaluates)));
    let in_lists = constructors.iter().flat_map(|constructor| &constructor.initializers);
    let in_lists =
        in_lists.filter_map(|(member, reads)| Some((*members.get(member.as_str())?, reads)));
    for (user, reads) in by_default.chain(in_lists) {
        if let Some(name) = reads.iter().find(|name| reads_all(name)) {
            let mut earlier: Vec<usize> =
                members.values().copied().filter(|&at| at < user).collect();
            earlier.sort_unstable();
            earlier.into_iter().for_each(|provider| keep_order(provider, user, name));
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
    for (member, reads) in constructors.iter().flat_map(|constructor| &constructor.initializers) {
        let Some(&user) = members.get(member.as_str()) else { continue };
        for name in reads {
            if let Some(&provider) = members.get(name.as_str()).filter(|&&at| at < user) {
                keep_order(provider, user, name);
            }
        }
    }
    needs
}

/// `order` has the positions of the original text, in the order of the patched one.
pub(super) fn first_unmet<'a>(needs: &'a [Need], order: &[usize]) -> Option<&'a Need> {
    let ranks: HashMap<usize, usize> = order.iter().copied().zip(0..).collect();
    needs.iter().find(|need| match (ranks.get(&need.provider), ranks.get(&need.user)) {
        (Some(provider), Some(user)) => provider > user,
        _ => false,
    })
}
