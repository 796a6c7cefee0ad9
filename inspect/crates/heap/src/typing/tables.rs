//! The views and the holders that claims refer to, each stored once.

use foldhash::HashMap;
use slabfit_binary::program::{TypeId, Types};

use super::claims::{Evidence, Strength, Via, View, ViewKind};
use crate::schema::{Schema, wrappers};

/// The holder of all variables.
pub(super) const ROOT: u32 = 0;
const MAX_DEPTH: u32 = 24;

/// A step on the way from a root to a chunk.
pub(crate) struct Holder {
    /// The root is its own parent.
    pub(crate) parent: u32,
    pub(crate) edge: u32,
    pub(crate) ty: TypeId,
    depth: u32,
}

/// Where a claim comes from, whether it is speculative, and what it says.
type Key = (Via, bool, ViewKind);

pub(super) struct Tables {
    pub(super) views: Vec<View>,
    /// Each comes after its parent.
    pub(super) holders: Vec<Holder>,
    known: HashMap<Key, (u32, u32)>,
    /// The last answer for each edge, whose next pointer is nearly always like its last.
    latest: Vec<Option<(Key, (u32, u32))>>,
    known_views: HashMap<(u32, bool, ViewKind), u32>,
    known_holders: HashMap<(u32, u32, TypeId), u32>,
}

impl Tables {
    pub(super) fn new() -> Self {
        let holders = vec![Holder { parent: ROOT, edge: 0, ty: Types::VOID, depth: 0 }];
        let (views, known, latest, known_views, known_holders) = Default::default();
        Self { views, holders, known, latest, known_views, known_holders }
    }

    /// The numbers of the view and of the holder for a claim.
    #[inline]
    pub(super) fn intern(&mut self, schema: &Schema<'_>, key: Key) -> (u32, u32) {
        match self.latest.get(key.0.edge as usize) {
            Some(Some((latest, known))) if *latest == key => *known,
            _ => self.look_up(schema, key),
        }
    }

    fn look_up(&mut self, schema: &Schema<'_>, key: Key) -> (u32, u32) {
        let known = self.known.get(&key).copied().unwrap_or_else(|| {
            let (types, view) = (&schema.types, self.view(&schema.types, key));
            let counted = self.views[view as usize].counted.iter();
            let main = counted.max_by_key(|part| types[part.ty].size).unwrap_or(&key.2.objects);
            // What a `void *` or a container leads to can be anything, so its type is no sign of a cycle.
            let needs_label = key.2.evidence == Evidence::Inferred
                || !types[main.ty].is_record()
                || schema.is_container(main.ty);
            let known = (view, self.holder(schema, key.0, types[main.ty].identity, needs_label));
            self.known.insert(key, known);
            known
        });
        self.latest.resize(schema.edges.len(), None);
        self.latest[key.0.edge as usize] = Some((key, known));
        known
    }

    fn view(&mut self, types: &Types<'_>, (Via { edge, .. }, is_speculative, kind): Key) -> u32 {
        *self.known_views.entry((edge, is_speculative, kind)).or_insert_with(|| {
            let element = &types[kind.objects.ty];
            let strength = match kind.evidence {
                Evidence::Vtable | Evidence::Tag => Strength::SelfDescribed,
                Evidence::Hint | Evidence::Container => Strength::Owned,
                _ if !element.is_record() && !element.is_pointer() => Strength::Scalar,
                Evidence::LargerChunk => Strength::Loose,
                Evidence::Inferred | Evidence::Contents => Strength::Inferred,
                _ => Strength::Fitting,
            };
            let counted = wrappers::counted(types, [kind.objects].into_iter().chain(kind.beside));
            self.views.push(View { kind, counted, edge, strength, is_speculative });
            self.views.len() as u32 - 1
        })
    }

    /// A list or a tree is one holder however deep it goes: a step to a type that is already on
    /// the way leads back there. With `needs_label`, only if that step has the same label too.
    pub(super) fn holder(
        &mut self,
        schema: &Schema<'_>,
        via: Via,
        ty: TypeId,
        needs_label: bool,
    ) -> u32 {
        let label = schema.edge(via.edge).first_alike;
        let mut above = via.holder;
        while above != ROOT {
            let holder = &self.holders[above as usize];
            if holder.ty == ty && (!needs_label || schema.edge(holder.edge).first_alike == label) {
                return above;
            }
            above = holder.parent;
        }
        let direct = &self.holders[via.holder as usize];
        let parent = if direct.depth == MAX_DEPTH { direct.parent } else { via.holder };
        *self.known_holders.entry((parent, label, ty)).or_insert_with(|| {
            let depth = self.holders[parent as usize].depth + 1;
            self.holders.push(Holder { parent, edge: via.edge, ty, depth });
            self.holders.len() as u32 - 1
        })
    }
}
