//! Boost's intrusive and multi-index containers.

use slabfit_binary::program::{TypeId, Types};

use super::{Library, NOTHING};
use crate::schema::Formula;
use crate::schema::shapes::{Form, Nodes, Placement};

pub(super) const LIBRARY: Library = Library { prefixes: &["boost::"], recognise, ..NOTHING };

fn recognise(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let ty = types.get(id);
    match ty.template().strip_prefix("boost::").filter(|_| ty.is_instance())? {
        // The first argument is the traits, whose own first is the element.
        "intrusive::list_impl" | "intrusive::slist_impl" | "intrusive::bstree_impl" => {
            let traits = types.parameter(id, 0)?;
            let element =
                types.parameter(traits, 0).or_else(|| types.member_type(id, "value_type"))?;
            Some(Form::Intrusive(element))
        }
        "multi_index::multi_index_container" => multi_index(types, id),
        _ => None,
    }
}

/// A node is the element and then the links of every index. The header is a node with no element.
fn multi_index(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let mut bases = types[id].fields.iter().filter(|field| field.is_base);
    let holder = bases.find(|base| types[base.ty].template().ends_with("::header_holder"))?.clone();
    let header = types.field(holder.ty, "member")?;
    let (node, element) = (types.pointee(header.ty), types.parameter(id, 0)?);
    let links_start = types[element].size.next_multiple_of(8);
    let nodes = Nodes {
        first: Formula::word(holder.offset + header.offset),
        links: (links_start..types[node].size).step_by(8).collect(),
        element: Placement::packed(types, element, 0),
        trailer: types[node].size.checked_sub(links_start)?,
        sentinel: None,
        is_meshed: true,
    };
    Some(nodes.into())
}
