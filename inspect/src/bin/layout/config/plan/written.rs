//! Makes each kind of edit from words that know where they were written.

use slabfit_layout::edit::{Declaration, Edit, Outline};

use crate::config::toml_file::PlacedText;

pub(crate) struct WrittenEdit {
    pub(super) edit: Edit,
    /// What a step without a name is called.
    pub(super) summary: String,
    /// Members first, so that a fault is not laid on an arm of the same name.
    pub(super) words: Vec<PlacedText>,
}

impl WrittenEdit {
    pub(crate) fn remove(members: Vec<PlacedText>) -> Self {
        let summary = format!("Remove {}", few(&members));
        Self { edit: Edit::Remove(texts(&members)), summary, words: members }
    }

    /// Without a `name`, the type's text has one. `layout` is a stated size and alignment.
    pub(crate) fn add(
        name: Option<PlacedText>,
        ty: PlacedText,
        layout: Option<(u64, u64)>,
    ) -> Self {
        let summary = format!("Add {}", name.as_ref().unwrap_or(&ty).text);
        let text = name.as_ref().map(|name| name.text.clone());
        let edit = Edit::Add { name: text, declaration: declaration(&ty, layout) };
        Self { edit, summary, words: name.into_iter().chain([ty]).collect() }
    }

    pub(crate) fn retype(member: PlacedText, ty: PlacedText, layout: Option<(u64, u64)>) -> Self {
        let summary = format!("Make {} {}", member.text, ty.text);
        let declaration = declaration(&ty, layout);
        let edit = Edit::Retype { member: member.text.clone(), declaration };
        Self { edit, summary, words: vec![member, ty] }
    }

    pub(crate) fn bitfield(member: PlacedText, width: u64) -> Self {
        let summary = format!("Make {}:{width}", member.text);
        let edit = Edit::Bitfield { member: member.text.clone(), width };
        Self { edit, summary, words: vec![member] }
    }

    pub(crate) fn boxed(member: PlacedText, populated: f64) -> Self {
        let summary = format!("Box {}", member.text);
        let edit = Edit::Box { member: member.text.clone(), populated };
        Self { edit, summary, words: vec![member] }
    }

    pub(crate) fn move_out(members: Vec<PlacedText>) -> Self {
        let summary = format!("Move {} out", few(&members));
        Self { edit: Edit::MoveOut(texts(&members)), summary, words: members }
    }

    pub(crate) fn union(arms: Vec<(PlacedText, Vec<PlacedText>)>) -> Self {
        let names: Vec<&str> = arms.iter().map(|(name, _)| name.text.as_str()).collect();
        let summary = format!("Overlay {}", names.join(", "));
        let plain = arms.iter().map(|(name, members)| (name.text.clone(), texts(members)));
        let edit = Edit::Union(plain.collect());
        Self { edit, summary, words: arms.into_iter().flat_map(|(_, members)| members).collect() }
    }

    pub(crate) fn move_into(arm: PlacedText, members: Vec<PlacedText>) -> Self {
        let summary = format!("Move {} into {}", few(&members), arm.text);
        let edit = Edit::Move { arm: arm.text.clone(), members: texts(&members) };
        Self { edit, summary, words: members.into_iter().chain([arm]).collect() }
    }

    pub(crate) fn outline(
        pointer: PlacedText,
        members: Vec<PlacedText>,
        populated: f64,
        name: Option<PlacedText>,
    ) -> Self {
        let summary = format!("Outline {}", few(&members));
        let mut outline = Outline::new(&pointer.text, texts(&members)).with_populated(populated);
        if let Some(name) = &name {
            outline = outline.with_name(&name.text);
        }
        let words = members.into_iter().chain([pointer]).chain(name).collect();
        Self { edit: Edit::Outline(outline), summary, words }
    }
}

fn declaration(ty: &PlacedText, layout: Option<(u64, u64)>) -> Declaration {
    match layout {
        Some((size, align)) => Declaration::new(&ty.text).with_layout(size, align),
        None => Declaration::new(&ty.text),
    }
}

fn texts(words: &[PlacedText]) -> Vec<String> {
    words.iter().map(|word| word.text.clone()).collect()
}

fn few(members: &[PlacedText]) -> String {
    let is_set = |word: &PlacedText| word.text.contains(['*', '?']) || word.text.contains("..");
    match members {
        [only] => only.text.clone(),
        [first, second] => format!("{} and {}", first.text, second.text),
        [first, ..] if members.iter().any(is_set) => format!("{} and others", first.text),
        _ => format!("{} members", members.len()),
    }
}
