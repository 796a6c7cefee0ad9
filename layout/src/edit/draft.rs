//! A struct under edit: its declaration as a tree that can change, and be laid out again.

use std::sync::{Arc, OnceLock};

use super::lookup::Index;
use super::rust::EnumRules;
use crate::model::{
    Doubt, Form, Language, Member, ModelError, Qualifier, Record, RecordKind, Role, Type,
};

/// Stands in for bytes that the debug info does not explain, so that no step takes credit for them.
const FILLER: &str = "unexplained_";

/// The index of a [`Part`], then that of a node at each level below it.
pub(super) type Path = Vec<usize>;

#[derive(Clone, Debug)]
pub(super) struct Draft {
    /// The planned type, then each side struct.
    pub(super) parts: Vec<Part>,
    /// Members that are gone, and the index of the step that took each.
    pub(super) removed: Vec<(String, usize)>,
    /// Built when a name is looked up, and dropped when members come, go or move.
    pub(super) index: OnceLock<Arc<Index>>,
    pub(super) language: Language,
    /// The node of the variant that names are looked for in first, and that members are added to.
    pub(super) focus: Option<u32>,
    last_id: u32,
}

/// What is allocated in one piece.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub(super) name: String,
    pub(super) body: Group,
    /// The fraction of the pointers to it that are set.
    pub(super) populated: f64,
}

/// The braces of a struct or union.
#[derive(Clone, Debug)]
pub(super) struct Group {
    /// Lends its kind, packing, alignment and bases.
    shell: Arc<Record>,
    /// For a Rust enum, whose nodes are its variants.
    pub(super) enum_rules: Option<EnumRules>,
    pub(super) nodes: Vec<Node>,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    /// Stays the same from step to step.
    pub(super) id: u32,
    pub(super) member: Member,
    /// The inside of a struct or union that is declared in place.
    pub(super) inner: Option<Group>,
    /// For a `struct_group`, the union of its twins. `inner` is then their one set of members.
    pub(super) twins: Option<Arc<Record>>,
    /// The part that this member points to.
    pub(super) side: Option<usize>,
    /// Taken out by the edit under way. It stays until then, so that paths hold.
    pub(super) is_taken: bool,
    pub(super) history: History,
}

/// Where a node came from, and what edits have done to it.
#[derive(Clone, Debug, Default)]
pub(super) struct History {
    /// Its indexes in the original record, unless the plan made it.
    pub(super) source: Option<Arc<[usize]>>,
    pub(super) written_type: Option<Arc<str>>,
    pub(super) is_changed: bool,
    pub(super) is_moved: bool,
    pub(super) is_filler: bool,
}

impl Draft {
    pub(super) fn new(name: &str, record: &Arc<Record>) -> Result<Self, ModelError> {
        let mut draft = Self {
            parts: Vec::new(),
            removed: Vec::new(),
            index: OnceLock::new(),
            language: record.language(),
            focus: None,
            last_id: 0,
        };
        let body = draft.open(record, &[])?;
        draft.parts.push(Part { name: name.to_owned(), body, populated: 1.0 });
        Ok(draft)
    }

    fn open(&mut self, record: &Arc<Record>, above: &[usize]) -> Result<Group, ModelError> {
        if record.kind() == RecordKind::Enum {
            return self.open_enum(record);
        }
        let mut nodes = Vec::with_capacity(record.members().len());
        for (index, member) in record.members().iter().enumerate() {
            let source = [above, &[index]].concat();
            let twins = inline_record(member)
                .filter(|union| member.name().is_none() && union.struct_group().is_some());
            let inner = match twins.and_then(|union| union.struct_group()) {
                Some(group) => Some(self.open(group.record(), &[&source[..], &[0]].concat())?),
                None => inline_record(member).map(|inner| self.open(inner, &source)).transpose()?,
            };
            let twins = twins.cloned();
            let history = History { source: Some(source.into()), ..History::default() };
            nodes.push(Node { inner, twins, history, ..self.node(member.clone()) });
        }
        if record.language().reorders_members() {
            // rustc states every field's alignment, which would override the packing.
            for node in &mut nodes {
                node.member = retyped(&node.member, node.member.ty().clone());
            }
            return Ok(Group { shell: Arc::new(rust_shell(record)?), enum_rules: None, nodes });
        }
        let explained = record.with_members(record.members().to_vec())?.size();
        if record.doubt() == Some(Doubt::Unexplained) && explained < record.size() {
            // At the front, a multiple of the alignment changes no other member's padding.
            let before = if record.kind().is_overlay() { 0 } else { explained };
            let bytes = Type::scalar("unsigned char", 1, 1).array(Some(record.size() - before));
            let front = nodes.iter().take_while(|node| node.is_class_machinery()).count();
            let name = format!("{FILLER}{}", self.last_id);
            let history = History { is_filler: true, ..History::default() };
            nodes.insert(front, Node { history, ..self.node(Member::new(name, bytes)) });
        }
        Ok(Group { shell: record.clone(), enum_rules: None, nodes })
    }

    fn open_enum(&mut self, record: &Arc<Record>) -> Result<Group, ModelError> {
        // A variant's own record has the size and the alignment of the whole enum.
        let shell = Arc::new(Record::builder(RecordKind::Struct, record.target()).place()?);
        let mut nodes = Vec::new();
        for (index, member) in record.members().iter().enumerate() {
            let Some(fields) = member.ty().record().filter(|_| member.role() != Role::Tag) else {
                continue;
            };
            let inner = Some(Group { shell: shell.clone(), ..self.open(fields, &[index])? });
            let history = History { source: Some([index].into()), ..History::default() };
            nodes.push(Node { inner, history, ..self.node(member.clone()) });
        }
        Ok(Group { shell: record.clone(), enum_rules: Some(EnumRules::of(record)), nodes })
    }

    /// The variant in [`focus`](Self::focus), unless it has been removed.
    pub(super) fn variant(&self) -> Option<Path> {
        let focus = self.focus?;
        Some(vec![0, self.parts[0].body.nodes.iter().position(|node| node.id == focus)?])
    }

    pub(super) fn node(&mut self, member: Member) -> Node {
        self.last_id += 1;
        let history = History::default();
        Node {
            id: self.last_id,
            member,
            inner: None,
            twins: None,
            side: None,
            is_taken: false,
            history,
        }
    }

    /// A node for a new struct or union. Its type is filled in when it is laid out.
    pub(super) fn enclosing(&mut self, name: Option<&str>, inner: Group) -> Node {
        let member = Member::maybe_named(name.map(str::to_owned), inner.shell.clone().into());
        Node { inner: Some(inner), ..self.node(member) }
    }

    pub(super) fn at(&self, path: &[usize]) -> &Node {
        let (last, parent) = path.split_last().expect("a path starts with its part");
        &self.group(parent).nodes[*last]
    }

    pub(super) fn at_mut(&mut self, path: &[usize]) -> &mut Node {
        let (last, parent) = path.split_last().expect("a path starts with its part");
        &mut self.group_mut(parent).nodes[*last]
    }

    pub(super) fn group(&self, path: &[usize]) -> &Group {
        path[1..].iter().fold(&self.parts[path[0]].body, |group, &index| {
            group.nodes[index].inner.as_ref().expect("a path leads through groups")
        })
    }

    /// The braces that hold this node.
    pub(super) fn group_around(&self, path: &[usize]) -> &Group {
        self.group(&path[..path.len() - 1])
    }

    pub(super) fn group_mut(&mut self, path: &[usize]) -> &mut Group {
        path[1..].iter().fold(&mut self.parts[path[0]].body, |group, &index| {
            group.nodes[index].inner.as_mut().expect("a path leads through groups")
        })
    }

    /// Every node of a part, parents first.
    pub(super) fn nodes_of(&self, part: usize) -> Vec<(Path, &Node)> {
        self.nodes_in(&[part])
    }

    /// Every node within the braces at `path`, parents first.
    pub(super) fn nodes_in(&self, path: &[usize]) -> Vec<(Path, &Node)> {
        fn collect<'a>(group: &'a Group, above: &[usize], found: &mut Vec<(Path, &'a Node)>) {
            for (index, node) in group.nodes.iter().enumerate() {
                let path = [above, &[index]].concat();
                found.push((path.clone(), node));
                node.inner.iter().for_each(|inner| collect(inner, &path, found));
            }
        }
        let mut found = Vec::new();
        collect(self.group(path), path, &mut found);
        found
    }

    /// The parts that a pointer still leads to, and how many there are of each per object.
    pub(super) fn live_parts(&self) -> Vec<(usize, f64)> {
        let mut live = vec![(0, 1.0)];
        let mut next = 0;
        while let Some(&(part, share)) = live.get(next) {
            let sides = self.nodes_of(part).into_iter().filter_map(|(_, node)| node.side);
            let sides = sides.filter(|&side| !self.parts[side].body.nodes.is_empty());
            live.extend(sides.map(|side| (side, share * self.parts[side].populated)));
            next += 1;
        }
        live
    }

    /// Every node of every live part.
    pub(super) fn nodes(&self) -> Vec<(Path, &Node)> {
        self.live_parts().into_iter().flat_map(|(part, _)| self.nodes_of(part)).collect()
    }

    /// Drops what the last edit took, and the braces that it left empty.
    pub(super) fn sweep(&mut self) {
        self.parts.iter_mut().for_each(|part| part.body.sweep());
        self.index.take();
    }
}

impl Group {
    /// Braces that a plan adds inside these. `name` is for a side struct.
    pub(super) fn planned(&self, kind: RecordKind, name: Option<&str>, nodes: Vec<Node>) -> Self {
        let mut shell = Record::builder(kind, self.shell.target()).language(self.shell.language());
        shell = match (name, self.shell.packing()) {
            (Some(name), _) => shell.name(name),
            (None, Some(limit)) => shell.packing(limit),
            (None, None) => shell,
        };
        let mut shell = shell.place().expect("no members, so no faults");
        shell.is_planned = true;
        Self { shell: Arc::new(shell), enum_rules: None, nodes }
    }

    pub(super) fn shell(&self) -> &Record {
        &self.shell
    }

    pub(super) fn is_union(&self) -> bool {
        self.shell.kind().is_overlay()
    }

    pub(super) fn is_enum(&self) -> bool {
        self.enum_rules.is_some()
    }

    /// Where a member goes to be the last, short of a tail of variable length.
    pub(super) fn end(&self) -> usize {
        self.nodes.len() - usize::from(self.nodes.last().is_some_and(Node::is_open_ended))
    }

    /// The record that a compiler would make of this, in the order declared.
    pub(super) fn lay_out(&self) -> Result<Record, ModelError> {
        let members: Vec<Member> =
            self.nodes.iter().map(Node::lay_out).collect::<Result<_, _>>()?;
        match &self.enum_rules {
            Some(rules) => rules.lay_out(&members),
            None => self.shell.with_members(members),
        }
    }

    /// `record`, which this was opened from, with its members marked as these nodes.
    pub(super) fn marking(&self, record: &Record) -> Record {
        let mut record = record.clone();
        let nodes = self.nodes.iter().filter(|node| !node.history.is_filler);
        let members = record.members.iter_mut().filter(|member| member.role() != Role::Tag);
        for (member, node) in members.zip(nodes) {
            member.node_id = node.id;
            if let (Some(group), Some(inner)) = (&node.inner, node.opened_record(member)) {
                let mut marked = group.marking(inner);
                if let Some(twins) = &node.twins {
                    let mut union = Record::clone(twins);
                    union.members[0].ty = marked.into();
                    marked = union;
                }
                member.ty = member.ty.with_inline_record(marked.into());
            }
        }
        record
    }

    fn sweep(&mut self) {
        // A variant is still one without any fields.
        let keeps_empty = self.is_enum();
        self.nodes.retain_mut(|node| {
            let Some(inner) = node.inner.as_mut().filter(|inner| !inner.nodes.is_empty()) else {
                return !node.is_taken;
            };
            inner.sweep();
            !node.is_taken && (keeps_empty || !inner.nodes.is_empty())
        });
    }
}

impl Node {
    pub(super) fn lay_out(&self) -> Result<Member, ModelError> {
        let mut member = match &self.inner {
            Some(inner) => {
                let mut record = inner.lay_out()?;
                if let Some(group) = self.twins.as_ref().and_then(|union| union.struct_group()) {
                    record = group.with_record(&record)?;
                }
                retyped(&self.member, self.member.ty().with_inline_record(record.into()))
            }
            None => self.member.clone(),
        };
        member.node_id = self.id;
        Ok(member)
    }

    /// The record in `member`, which is this node laid out, whose members are those of `inner`.
    pub(super) fn opened_record<'a>(&self, member: &'a Member) -> Option<&'a Arc<Record>> {
        let record = member.ty().record().filter(|_| self.inner.is_some())?;
        if self.twins.is_some() { record.members()[0].ty().record() } else { Some(record) }
    }

    /// A `struct_group` goes by the name of its named twin.
    pub(super) fn name(&self) -> Option<&str> {
        self.group_name().or(self.member.name())
    }

    pub(super) fn group_name(&self) -> Option<&str> {
        self.twins.as_ref()?.members()[1].name()
    }

    /// What to call it. An anonymous member goes by the first one inside it.
    pub(super) fn caption(&self) -> String {
        let first = || Some(self.inner.as_ref()?.nodes.first()?.caption());
        let name = self.name().map(str::to_owned);
        name.or_else(first).unwrap_or_else(|| self.member.ty().to_string())
    }

    /// Whether the source reaches the members inside it without its name.
    pub(super) fn is_skipped_in_source(&self) -> bool {
        self.is_label() || self.twins.is_some()
    }

    /// A base class or a vtable pointer, which no edit can touch.
    pub(super) fn is_class_machinery(&self) -> bool {
        matches!(self.member.role(), Role::Base | Role::VirtualBase | Role::Vtable)
    }

    /// An arm that a plan made.
    pub(super) fn is_label(&self) -> bool {
        self.inner.as_ref().is_some_and(|inner| inner.shell.is_planned)
    }

    /// Whether more is stored after it than its size says.
    pub(super) fn is_open_ended(&self) -> bool {
        match &self.inner {
            Some(inner) if inner.is_union() => inner.nodes.iter().any(Self::is_open_ended),
            Some(inner) => inner.nodes.last().is_some_and(Self::is_open_ended),
            None => self.member.is_open_ended(),
        }
    }
}

/// The member with another type. It keeps an alignment of its own, but not one that the compiler
/// only passed on from the old type.
pub(super) fn retyped(member: &Member, ty: Type) -> Member {
    let retyped = Member::maybe_named(member.name().map(str::to_owned), ty);
    match member.stated_align().filter(|&stated| Some(stated) > member.ty().align()) {
        Some(stated) if Some(stated) > retyped.ty().align() => retyped.with_stated_align(stated),
        _ => retyped,
    }
}

/// The record declared inside this member, unless `_Atomic` may have changed its size.
fn inline_record(member: &Member) -> Option<&Arc<Record>> {
    let mut ty = member.ty();
    while let Form::Qualified { qualifier, of } = ty.form() {
        ty = Some(of).filter(|_| *qualifier != Qualifier::Atomic)?;
    }
    ty.inline_record()
        .filter(|inner| member.role() == Role::Data && inner.kind() != RecordKind::Enum)
}

/// A Rust struct is planned by the rules of C, whose best order is the one that rustc picks.
fn rust_shell(record: &Record) -> Result<Record, ModelError> {
    let needed = record.members().iter().filter_map(|member| member.ty().align()).max();
    let (needed, align) = (needed.unwrap_or(1), record.align().unwrap_or(1));
    let shell = Record::builder(record.kind(), record.target());
    match align.cmp(&needed) {
        std::cmp::Ordering::Less => shell.packing(align),
        std::cmp::Ordering::Equal => shell,
        std::cmp::Ordering::Greater => shell.stated_align(align),
    }
    .place()
}
