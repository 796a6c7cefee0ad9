//! The structs that a plan ends with, and where each of their members came from.

use foldhash::HashMap;

use super::draft::{Draft, History, Node};
use super::order::Order;
use super::outcome::Outcome;
use super::types;
use crate::bits::Bits;
use crate::model::{Member, Record};

/// The planned type or one of its side structs, after the last step.
#[derive(Clone, Debug)]
pub struct PlannedStruct {
    name: String,
    record: Record,
    pins: Vec<String>,
    members: Vec<PlannedMember>,
}

/// A member of a [`PlannedStruct`], at any depth.
#[derive(Clone, Debug)]
pub struct PlannedMember {
    member: Member,
    history: History,
    inner: Option<Vec<PlannedMember>>,
    is_label: bool,
    side: Option<String>,
}

impl Outcome {
    /// The planned type and then each side struct, with what it takes to rewrite their source.
    pub fn structs(&self, order: Order) -> Vec<PlannedStruct> {
        let nodes = self.draft.nodes().into_iter().map(|(_, node)| (node.id, node)).collect();
        let order = if self.is_ordered_by_compiler { Order::Best } else { order };
        let planned = |name: &str, declared: &Record, pins: &[String]| {
            let record = order.arrange(declared, pins);
            let members = members(&record, &self.draft, &nodes);
            PlannedStruct { name: name.to_owned(), record, pins: pins.to_vec(), members }
        };
        let last = self.last();
        let sides = last.sides.iter().map(|side| planned(&side.name, &side.declared, &side.pins));
        [planned(self.name(), &last.declared, &last.pins)].into_iter().chain(sides).collect()
    }
}

fn members(record: &Record, draft: &Draft, nodes: &HashMap<u32, &Node>) -> Vec<PlannedMember> {
    let planned = |member: &Member| {
        // The tag of an enum has no node.
        let node = nodes.get(&member.node_id);
        let inner = node.and_then(|node| node.opened_record(member));
        PlannedMember {
            member: member.clone(),
            history: node.map(|node| node.history.clone()).unwrap_or_default(),
            inner: inner.map(|inner| members(inner, draft, nodes)),
            is_label: node.is_some_and(|node| node.is_label()) && member.name().is_some(),
            side: node.and_then(|node| node.side).map(|side| draft.parts[side].name.clone()),
        }
    };
    record.members().iter().map(planned).collect()
}

impl PlannedStruct {
    /// The name of the type or of the side struct.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its layout.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Its pinned members, as [`Record::walk`] spells them.
    pub fn pins(&self) -> &[String] {
        &self.pins
    }

    /// One for each member of the [`record`](Self::record), in the same order.
    pub fn members(&self) -> &[PlannedMember] {
        &self.members
    }
}

impl PlannedMember {
    /// The member as it is now laid out.
    pub fn member(&self) -> &Member {
        &self.member
    }

    /// Where it was, as indexes into the members of the original record and then of the inline
    /// records on the way. `None` if the plan made it.
    pub fn source(&self) -> Option<&[usize]> {
        self.history.source.as_deref()
    }

    /// The declaration that added it or last gave it a type, as the plan has it.
    pub fn written_type(&self) -> Option<&str> {
        self.history.written_type.as_deref()
    }

    /// Whether an edit gave it another type or width.
    pub fn is_changed(&self) -> bool {
        self.history.is_changed
    }

    /// Whether it is a signed bitfield of one bit, which holds 0 or -1.
    pub fn is_signed_bit(&self) -> bool {
        self.member.size() == Some(Bits::new(1)) && types::is_signed(self.member.ty())
    }

    /// What is between its braces, if it is a struct or union that is declared in place.
    pub fn inner(&self) -> Option<&[PlannedMember]> {
        self.inner.as_deref()
    }

    /// Whether it is an arm that the plan made, which has a name in the plan and none in C.
    pub fn is_label(&self) -> bool {
        self.is_label
    }

    /// The name of the side struct that it points to.
    pub fn side(&self) -> Option<&str> {
        self.side.as_deref()
    }

    /// Whether it only stands in for bytes that the debug info does not explain.
    pub fn is_filler(&self) -> bool {
        self.history.is_filler
    }
}
