//! Finds a struct and its fields in a Rust file.

use std::ops::Range;

use slabfit_layout::names::stem;
use slabfit_layout::{Form, Language, Member, Record};
use tree_sitter::{Node, Parser};

use super::{
    Body, Declaration, Declarator, Fields, Item, ItemKind, Refusal, SourceError, SourceFile,
    comments, has_word,
};

pub(super) fn declaration(
    file: SourceFile,
    name: &str,
    record: &Record,
) -> Result<Declaration, SourceError> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_rust::LANGUAGE.into()).expect("the grammar fits the library");
    let tree = parser.parse(&file.text, None).expect("parsing is never cancelled");
    let (mut structs, mut comments, mut pending) = (Vec::new(), Vec::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        let own_name = node.child_by_field_name("name").map(|name| &file.text[name.byte_range()]);
        if is_comment(node) {
            let length = file.text[node.byte_range()].trim_end_matches(['\r', '\n']).len();
            comments.push(node.start_byte()..node.start_byte() + length);
            continue;
        } else if node.kind() == "struct_item" && own_name == Some(stem(name)) {
            structs.push(node);
        }
        pending.extend(node.named_children(&mut node.walk()));
    }
    comments.sort_by_key(|comment| comment.start);
    let depth = |node: &Node<'_>| modules_shared_with(*node, name, &file.text);
    let deepest = structs.iter().filter_map(depth).max();
    structs.retain(|node| depth(node) == deepest && deepest.is_some());

    let mut found: Vec<_> = structs.iter().map(|&node| (node, body(node, record, &file))).collect();
    found.sort_by_key(|(_, body)| body.is_err());
    if let [(node, Ok(_)), (_, Ok(_)), ..] = found[..] {
        let message = format!("several structs in this file could be {name}");
        return Err(file.refuse(Refusal::Unsupported, node.start_byte(), message));
    }
    let Some((node, body)) = found.into_iter().next() else {
        return Err(SourceError::new(
            Refusal::NotFound,
            format!("{} does not declare {name}", file.name),
        ));
    };
    let mut body = body?;
    let head = attributes_start(node)..body.inside.start - 1;
    comments::attach(&mut body, &file, &comments);
    let has_outer_scope = node.child_by_field_name("type_parameters").is_some();
    Ok(Declaration {
        language: Language::Rust,
        head,
        body,
        end: node.end_byte(),
        has_outer_scope,
        file,
    })
}

fn is_comment(node: Node<'_>) -> bool {
    matches!(node.kind(), "line_comment" | "block_comment")
}

/// How many modules and functions are around the node, if all are in the type's path.
fn modules_shared_with(node: Node<'_>, type_name: &str, text: &str) -> Option<usize> {
    let around = std::iter::successors(node.parent(), Node::parent);
    let names: Vec<&str> = around
        .filter_map(|outer| Some(&text[outer.child_by_field_name("name")?.byte_range()]))
        .collect();
    names.iter().all(|name| has_word(type_name, name)).then_some(names.len())
}

fn attributes_start(node: Node<'_>) -> usize {
    let before = std::iter::successors(node.prev_sibling(), Node::prev_sibling);
    let attributes =
        before.filter(|each| !is_comment(*each)).take_while(|each| each.kind() == "attribute_item");
    attributes.last().unwrap_or(node).start_byte()
}

fn body(node: Node<'_>, record: &Record, file: &SourceFile) -> Result<Body, SourceError> {
    let list =
        node.child_by_field_name("body").filter(|list| list.kind() == "field_declaration_list");
    let Some(list) = list.filter(|list| !list.has_error()) else {
        let message = "only a struct with named fields, and no syntax error, can be patched";
        return Err(file.refuse(Refusal::Unsupported, node.start_byte(), message));
    };
    let members = record.members();
    let mut body = Body {
        inside: list.start_byte() + 1..list.end_byte() - 1,
        items: Vec::new(),
        first_access: "",
        item_of_member: Vec::new(),
    };
    for field in
        list.named_children(&mut list.walk()).filter(|each| each.kind() == "field_declaration")
    {
        let part = |name| field.child_by_field_name(name).map_or(0..0, |part| part.byte_range());
        let (name, ty) = (part("name"), part("type"));
        let after = std::iter::successors(field.next_sibling(), Node::next_sibling);
        let comma =
            after.into_iter().find(|each| !is_comment(*each)).filter(|each| each.kind() == ",");
        let code = attributes_start(field)..comma.unwrap_or(field).end_byte();
        let index = body.item_of_member.len();
        let is_next = members.get(index).is_some_and(|member| {
            member.name() == Some(file.text[name.clone()].trim_start_matches("r#"))
                && is_same_type(&file.text[ty.clone()], member)
        });
        let kind = if has_word(&file.text[code.start..name.start], "#[cfg") {
            ItemKind::Fixed(Refusal::Conditional)
        } else if is_next {
            ItemKind::Fields(one_field(name, ty, index))
        } else {
            return Err(file.mismatch(name.start, "that has another field here, or another type"));
        };
        body.item_of_member.extend(is_next.then_some(Some(body.items.len())));
        body.items.push(Item::new(kind, code));
    }
    match members.get(body.item_of_member.len()) {
        Some(member) => {
            let difference = format!("that has a field `{}`", member.name().unwrap_or_default());
            Err(file.mismatch(body.inside.end, &difference))
        }
        None => Ok(body),
    }
}

fn one_field(name: Range<usize>, ty: Range<usize>, member: usize) -> Fields {
    let (whole, type_end) = (name.start..ty.end, ty.end);
    let declarator = Declarator { member, name, whole, type_end, width: None, initializer: None };
    Fields { specifier: ty, definition: None, inner: None, declarators: vec![declarator] }
}

/// Debug info has no aliases, so only primitives and arrays of them can be compared.
fn is_same_type(written: &str, member: &Member) -> bool {
    let is_primitive = |name: &str| {
        let bits = name.strip_prefix(['u', 'i', 'f']);
        matches!(name, "bool" | "char")
            || bits.is_some_and(|bits| bits == "size" || bits.parse::<u8>().is_ok())
    };
    let array = written.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.rsplit_once(';'));
    match (array, member.ty().underlying().form()) {
        (Some((element, length)), Form::Array { of, count }) => {
            length.trim().parse().ok().is_none_or(|length| Some(length) == *count)
                && (!is_primitive(element.trim()) || element.trim() == of.to_string())
        }
        (Some(_), _) => false,
        (None, _) => !is_primitive(written) || written == member.ty().to_string(),
    }
}
