//! Moves a Rust field, or the fields of a variant, behind a `Box`.

use super::draft::{Draft, Node, Part};
use super::error::{Fault, PlanError};
use super::lists::Found;
use super::{rust, types};
use crate::model::{Member, RecordKind};

impl Draft {
    pub(super) fn put_in_box(&mut self, word: &str, populated: f64) -> Result<(), PlanError> {
        if !self.language.has_boxes() {
            return Err(Fault::NoBoxes.at(word));
        }
        if !(0.0..=1.0).contains(&populated) {
            return Err(Fault::BadFraction(populated).into());
        }
        let path = self.find(word)?;
        let node = self.at(&path);
        let field = |path| Found { path, name: word.into(), word };
        let fields: Vec<Found> = match &node.inner {
            Some(variant) if self.group_around(&path).is_enum() => (0..variant.nodes.len())
                .map(|index| field([&path[..], &[index]].concat()))
                .collect(),
            _ => vec![field(path.clone())],
        };
        self.check_movable(&fields)?;
        if fields.iter().all(|field| self.at(&field.path).member.ty().size() == Some(0)) {
            return Err(Fault::NothingToBox(word.to_owned()).at(word));
        }
        // One field keeps its name and is boxed as it is. Several need a struct to hold them.
        let (member_name, name) = match &fields[..] {
            [only] => {
                let only = self.at(&only.path);
                (only.caption(), only.member.ty().to_string())
            }
            _ => ("__0".to_owned(), types::as_identifier(&self.parts[0].name) + &node.caption()),
        };
        let site = fields[0].path.clone();
        let nodes = self.take(&fields);
        let body = self.group_around(&site).planned(RecordKind::Struct, Some(&name), nodes);
        let member = Member::new(member_name, rust::boxed(&name, body.shell().target()));
        let pointer = Node { side: Some(self.parts.len()), ..self.node(member) };
        self.parts.push(Part { name, body, populated });
        self.insert_before(&site, vec![pointer]);
        self.sweep();
        Ok(())
    }
}
