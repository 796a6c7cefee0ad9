//! Each step in words: what to do, what was seen, and what could go wrong.

use slabfit_heap::advice::{Arm, Change, Copies, Narrowing, OwnerGroup, Teller};

use crate::render::text::{counted, grouped, listed, rounded_bytes};

pub(super) fn action(change: &Change) -> String {
    match change {
        Change::Reorder { .. } => "Reorder the members".to_owned(),
        Change::Union { arms, .. } => format!("Overlay {} groups in a union", arms.len()),
        Change::Narrow(all) => format!("Narrow {}", few(all.iter().map(|it| it.member.as_str()))),
        Change::Outline { members, .. } => {
            format!("Move {} to a side struct", few(members.iter().map(String::as_str)))
        }
        Change::Intern(..) => "Keep one copy of each string".to_owned(),
        Change::Share(_) => "Share identical objects".to_owned(),
        Change::Slab { to, sizes_vary: true, .. } => {
            format!("Allocate exact sizes (priced as {to})")
        }
        Change::Slab { to, .. } => format!("Allocate from a slab ({to})"),
        Change::Lazy { .. } => "Allocate each when it is first needed".to_owned(),
        Change::Spare { .. } => "Trim the spare capacity".to_owned(),
        Change::Free(_) => "Give free memory back".to_owned(),
        Change::Context(_) => "Use fewer or smaller contexts".to_owned(),
    }
}

/// The action in a few words, as the subject of a sentence.
pub(super) fn gist(change: &Change) -> &'static str {
    match change {
        Change::Reorder { .. } => "reordering the members",
        Change::Union { .. } => "overlaying members in a union",
        Change::Narrow(_) => "narrowing members",
        Change::Outline { .. } => "moving members to a side struct",
        Change::Intern(..) => "sharing identical strings",
        Change::Share(_) => "sharing identical objects",
        Change::Slab { sizes_vary: true, .. } => "allocating exact sizes",
        Change::Slab { .. } => "allocating from a slab",
        Change::Lazy { .. } => "allocating lazily",
        Change::Spare { .. } => "trimming spare capacity",
        Change::Free(_) => "giving free memory back",
        Change::Context(_) => "using fewer or smaller contexts",
    }
}

/// In sentences.
pub(super) fn evidence(change: &Change) -> Vec<String> {
    match change {
        Change::Reorder { from_size } => vec![format!("Part of its {from_size} bytes is padding.")],
        Change::Union { arms, tellers, observed } => union_evidence(arms, tellers, *observed),
        Change::Narrow(all) => {
            let one = |it: &Narrowing| {
                let Narrowing { member, from_bits, to_bits, needed_bits, .. } = it;
                let sign = if it.is_signed { " with the sign" } else { "" };
                format!(
                    "{member} needs {needed_bits} of {from_bits} bits{sign}, and would get {to_bits}."
                )
            };
            all.iter().map(one).collect()
        }
        Change::Outline { members, never_set, set, observed } => {
            let sometimes = members.iter().filter(|it| !never_set.contains(it)).collect();
            let groups: [(_, Vec<_>); 2] =
                [(grouped(*set), sometimes), ("none".to_owned(), never_set.iter().collect())];
            let groups = groups.iter().filter(|(_, members)| !members.is_empty());
            let observed = grouped(*observed);
            groups.map(|(set, it)| format!("Set in {set} of {observed}: {}.", listed(it))).collect()
        }
        Change::Share(copies) => vec![repeats(copies, "object")],
        Change::Intern(copies, holder) => {
            let place = holder.iter().map(|path| format!("The most copies are under {path}."));
            std::iter::once(repeats(copies, "string")).chain(place).collect()
        }
        Change::Slab { wasted_bytes, .. } => {
            vec![format!("Rounding and headers take {}.", rounded_bytes(*wasted_bytes))]
        }
        Change::Lazy { blank, observed } => {
            vec![format!("{} of {} objects are all zero.", grouped(*blank), grouped(*observed))]
        }
        Change::Spare { bytes, holder } => {
            let place =
                holder.as_ref().map_or(String::new(), |path| format!(", most of all under {path}"));
            vec![format!(
                "Arrays and containers have {} of room that holds no object{place}.",
                rounded_bytes(*bytes)
            )]
        }
        Change::Free(group) => free_evidence(group),
        Change::Context(group) => {
            let [total, live] = [group.total_bytes, group.chunk_bytes].map(rounded_bytes);
            let [each, first] = [group.chunk_bytes, group.first_block_bytes]
                .map(|bytes| grouped(bytes / group.count.max(1)));
            vec![
                format!(
                    "{} hold {total} for {live} of live chunks.",
                    counted(group.count, "context")
                ),
                format!("On average each has {each} bytes live, and a first block of {first}."),
            ]
        }
    }
}

fn repeats(copies: &Copies, noun: &str) -> String {
    let distinct = counted(copies.distinct, "distinct value");
    format!("{} hold only {distinct}.", counted(copies.compared, noun))
}

fn free_evidence(group: &OwnerGroup) -> Vec<String> {
    let [free, total, returnable] =
        [group.free_bytes, group.total_bytes, group.returnable_bytes].map(rounded_bytes);
    let mut sentences = vec![format!("{free} of its {total} is free.")];
    if group.is_context {
        sentences.push(
            "A smaller maximum block size, or a reset after its peak, would return some."
                .to_owned(),
        );
        return sentences;
    }
    sentences.push(format!("In the whole process, trimming could return up to {returnable} now."));
    sentences.extend(group.pinned_by.iter().map(|name| {
        format!("The rest is pinned, most of all by {name}, and needs those moved or kept apart.")
    }));
    sentences
}

fn union_evidence(arms: &[Arm], tellers: &[Teller], observed: u64) -> Vec<String> {
    let mut sentences = Vec::new();
    for (index, arm) in arms.iter().enumerate() {
        let when = tellers.first().map_or(String::new(), |teller| {
            format!(", where {} is {}", teller.path, teller.values[index].join(" or "))
        });
        let (set, observed) = (grouped(arm.set), grouped(observed));
        sentences.push(format!("Set in {set} of {observed}{when}: {}.", listed(&arm.members)));
    }
    sentences.push("No object sets two of the groups.".to_owned());
    let others: Vec<_> = tellers.iter().skip(1).map(|teller| &teller.path).collect();
    if !others.is_empty() {
        sentences.push(format!("They are also told apart by {}.", listed(&others)));
    }
    sentences
}

pub(super) fn risk(change: &Change) -> &'static str {
    match change {
        Change::Reorder { .. } => {
            "Positional initialisers break, as does any ABI that has the type."
        }
        Change::Union { .. } => {
            "Code that tests or clears one of these members in an object of the other kind breaks."
        }
        Change::Narrow(_) => {
            "A larger value is cut off silently. A bitfield has no address and is not written atomically."
        }
        Change::Outline { .. } => {
            "Every use needs a test or an allocation, and more objects may set them at other times."
        }
        Change::Share(_) | Change::Intern(..) => {
            "Equal now is not constant: nothing may write to, or free, the shared one."
        }
        Change::Slab { sizes_vary: true, .. } => {
            "Such a context reuses a block only once all its chunks are free. If these are freed in no order, use a slab for each size."
        }
        Change::Slab { .. } => "A slab's free room serves no other type.",
        Change::Lazy { .. } => {
            "Every use needs a test, and more of them may be needed at other times."
        }
        Change::Spare { .. } => {
            "The saving is an upper bound: a hash table needs some room, and an array that grows again is copied."
        }
        Change::Free(_) => {
            "The saving is an upper bound: only whole pages go back, and a heap that grows again takes them anew."
        }
        Change::Context(_) => {
            "The saving is an upper bound, and what shares a context must be freed piece by piece."
        }
    }
}

/// Up to two names, or else their number.
fn few<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.collect();
    if names.len() <= 2 { listed(&names) } else { counted(names.len() as u64, "member") }
}
