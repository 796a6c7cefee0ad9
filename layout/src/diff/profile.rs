//! What pairing needs to know of a record or an enum.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::change::known_align;
use super::declaration::{Declaration, address};
use super::leaves::leaves;
use super::spelling::{is_spelled_alike, stable_name, stable_spelling};
use super::type_set::NamedRecord;
use crate::model::{Form, Origin, Record, Type};

pub(crate) trait Pairable: Copy {
    fn name(&self) -> &str;

    /// Only types of one family can be paired.
    fn family(&self) -> Cow<'_, str>;

    fn is_anonymous(&self) -> bool {
        false
    }

    /// Equal for two types in which a diff would find no difference, but for their alignment.
    fn digest(&self) -> u64;

    /// Whether the digests are equal, which can be quicker to tell without them.
    fn is_same(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }

    /// Tells apart those of one digest, by what lies inside their members.
    fn deep_digest(&self) -> u64 {
        0
    }

    fn known_align(&self) -> Option<u64> {
        None
    }

    fn profile(&self) -> Profile;
}

/// Hashes of what two versions of a type may have in common. The lists are sorted.
pub(crate) struct Profile {
    names: Vec<u64>,
    /// Of each name together with its type or value.
    details: Vec<u64>,
    file: Option<u64>,
}

/// The fields are in the order of their weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Likeness {
    percent_of_names: usize,
    is_in_same_file: bool,
    percent_of_details: usize,
}

impl Likeness {
    /// Whether two namesakes are so alike that they are hardly unrelated types.
    pub(super) fn is_close(self) -> bool {
        self.percent_of_names > 50 || (self.is_in_same_file && self.percent_of_names > 0)
    }
}

impl Profile {
    fn new<'a, D: Hash>(parts: impl Iterator<Item = (&'a str, D)>, at: Option<&Origin>) -> Self {
        let (mut names, mut details): (Vec<u64>, Vec<u64>) =
            parts.map(|(name, detail)| (hash(name), hash((name, detail)))).unzip();
        for list in [&mut names, &mut details] {
            list.sort_unstable();
            list.dedup();
        }
        // The folder differs from one build tree to the next.
        let file_name = at.and_then(|origin| origin.file().rsplit(['/', '\\']).next());
        Self { names, details, file: file_name.map(|name| hash(("file", name))) }
    }

    pub(super) fn features(&self) -> impl Iterator<Item = u64> {
        self.names.iter().chain(&self.details).chain(&self.file).copied()
    }

    pub(super) fn likeness(&self, other: &Self) -> Likeness {
        let percent = |ours: &[u64], theirs: &[u64]| {
            let common = ours.iter().filter(|each| theirs.binary_search(each).is_ok()).count();
            (200 * common).div_ceil((ours.len() + theirs.len()).max(1))
        };
        Likeness {
            percent_of_names: percent(&self.names, &other.names),
            is_in_same_file: self.file.is_some() && self.file == other.file,
            percent_of_details: percent(&self.details, &other.details),
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Pairable for NamedRecord<'_> {
    fn name(&self) -> &str {
        NamedRecord::name(*self)
    }

    fn family(&self) -> Cow<'_, str> {
        stable_name(NamedRecord::name(*self))
    }

    fn digest(&self) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        self.record().size().hash(&mut hasher);
        for leaf in leaves(self.record()) {
            let member = leaf.member();
            (leaf.path(), leaf.offset(), member.size()).hash(&mut hasher);
            stable_spelling(member.ty()).hash(&mut hasher);
        }
        hasher.finish()
    }

    fn is_same(&self, other: &Self) -> bool {
        let (ours, theirs) = (leaves(self.record()), leaves(other.record()));
        (self.record().size(), ours.len()) == (other.record().size(), theirs.len())
            && ours.iter().zip(&theirs).all(|(a, b)| {
                (a.path(), a.offset(), a.member().size())
                    == (b.path(), b.offset(), b.member().size())
                    && is_spelled_alike(a.member().ty(), b.member().ty())
            })
    }

    fn deep_digest(&self) -> u64 {
        // One unit may show that a class is not plain, and another not.
        hash((members_digest(self.record(), &mut HashMap::default()), self.record().is_never_plain))
    }

    fn known_align(&self) -> Option<u64> {
        known_align(self.record())
    }

    fn profile(&self) -> Profile {
        let leaves = leaves(self.record());
        let parts = leaves.iter().map(|leaf| (leaf.path(), stable_spelling(leaf.member().ty())));
        Profile::new(parts, self.record().origin())
    }
}

fn members_digest(record: &Record, known: &mut HashMap<usize, u64>) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    for member in record.members() {
        let ty = type_digest(member.ty(), known);
        (member.name(), member.offset(), member.size(), member.discriminant(), ty)
            .hash(&mut hasher);
    }
    hasher.finish()
}

/// Remembered by address, because types share their parts.
fn type_digest(ty: &Type, known: &mut HashMap<usize, u64>) -> u64 {
    let ty = ty.underlying();
    if let Some(&digest) = known.get(&address(ty.form())) {
        return digest;
    }
    let inside = match ty.form() {
        Form::Record(record) => members_digest(record, known),
        Form::Array { of, .. } => type_digest(of, known),
        _ => 0,
    };
    let digest = hash((stable_spelling(ty), ty.size(), inside));
    known.insert(address(ty.form()), digest);
    digest
}

impl Pairable for &Declaration {
    fn name(&self) -> &str {
        Declaration::name(self)
    }

    fn family(&self) -> Cow<'_, str> {
        if Declaration::is_anonymous(self) {
            "".into()
        } else {
            stable_name(Declaration::name(self))
        }
    }

    fn is_anonymous(&self) -> bool {
        Declaration::is_anonymous(self)
    }

    fn digest(&self) -> u64 {
        // The order of the enumerators is no difference.
        let enumerators = self.enumerators().unwrap_or_default().iter();
        enumerators.map(hash).fold(hash(self.size()), u64::wrapping_add)
    }

    fn profile(&self) -> Profile {
        let enumerators = self.enumerators().unwrap_or_default().iter();
        // A file has many anonymous enums that have nothing to do with each other.
        let origin = self.origin().filter(|_| !Declaration::is_anonymous(self));
        Profile::new(enumerators.map(|(name, value)| (name.as_str(), value)), origin)
    }
}
