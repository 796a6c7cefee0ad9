//! What a member is for, as far as its type and its name tell.
//!
//! A snapshot shows a lock unheld, padding unused and a size small, and all of that is by design.
//! Debug info often shows them as plain integers, so names count too. A wrong guess only loses advice.

use slabfit_layout::names::stem;
use slabfit_layout::{Form, Member, Qualifier, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// A lock, an atomic or a reference count.
    Synchronising,
    /// Room that keeps other members apart, or is kept for later.
    Padding,
    /// It says what kind of object this is, or which arm of a union is live.
    Discriminator,
    /// A size, a count, an offset or a line number, which grows with the input.
    Extent,
    /// A word of flags, an id or a time, whose other bits may come into use at any moment.
    Code,
    Plain,
}

pub(super) const CACHE_LINE: u64 = 64;
/// For each purpose, the whole words that show it and the endings that do, as in `typlen`.
const WORDS: [(Purpose, &str, &str); 5] = [
    (
        Purpose::Synchronising,
        "lck mtx mu sem sema cond cv once busy ref refs rc waiter guard held reader writer",
        "lock locks locked mutex latch futex spin semaphore condvar atomic refcount refcnt refct",
    ),
    (Purpose::Padding, "filler reserved unused spacer align cacheline", "pad padding"),
    (
        Purpose::Discriminator,
        "op which variant class discriminant discriminator",
        "type tag kind magic family opcode",
    ),
    (
        Purpose::Extent,
        "n nr nb nitem nelem nentry nmemb cap off ofs loc col row end start begin max min limit total used width height depth",
        "size sz len length bytes capacity alloc allocated count counter cnt num number offset pos position \
         location line lineno column",
    ),
    (
        Purpose::Code,
        "at fd ts key seq gen mode opts perm feature attr",
        "flag flags mask bits options id no idx index hash time stamp version",
    ),
];
const SYNCHRONISING_TYPES: [&str; 8] =
    ["mutex", "mtx", "cond_t", "condvar", "condition", "atomic", "once", "sem_t"];
/// Types whose width is that of an address, so that any size fits.
const EXTENT_TYPES: [&str; 9] = [
    "size_t",
    "ssize_t",
    "usize",
    "isize",
    "off_t",
    "ptrdiff_t",
    "uintptr_t",
    "intptr_t",
    "size_type",
];

pub(super) fn of(member: &Member) -> Purpose {
    let (ty, words) = (member.ty(), words(member.name().unwrap_or_default()));
    if synchronises(ty, 0) {
        return Purpose::Synchronising;
    } else if fills_cache_line(member) {
        return Purpose::Padding;
    }
    // As in `nargs`.
    let is_counter = words.iter().any(|word| word.starts_with('n') && word.ends_with('s'));
    let is_scalar = matches!(ty.underlying().form(), Form::Named(_) | Form::Enum { .. });
    match named_by(&words) {
        Some(Purpose::Padding) => Purpose::Padding,
        Some(Purpose::Synchronising) if !ty.is_pointer() => Purpose::Synchronising,
        _ if !is_scalar => Purpose::Plain,
        Some(purpose) => purpose,
        None if is_counter || EXTENT_TYPES.contains(&stem(&ty.to_string())) => Purpose::Extent,
        None => Purpose::Plain,
    }
}

/// Whether it is bytes that make the rest of a cache line, whatever they are called.
fn fills_cache_line(member: &Member) -> bool {
    let is_bytes =
        matches!(member.ty().underlying().form(), Form::Array { of, .. } if of.size() == Some(1));
    let bytes = member.range().map(|range| (range.start().bytes(), range.end().bytes()));
    is_bytes
        && bytes.is_some_and(|(start, end)| {
            end % CACHE_LINE == 0 && start % CACHE_LINE != 0 && end - start < 2 * CACHE_LINE
        })
}

pub(crate) fn names_a_kind(name: &str) -> bool {
    named_by(&words(name)) == Some(Purpose::Discriminator)
}

fn named_by(words: &[String]) -> Option<Purpose> {
    let shows = |whole: &str, endings: &str| {
        let singulars = words.iter().filter_map(|word| word.strip_suffix('s'));
        words.iter().map(String::as_str).chain(singulars).any(|word| {
            whole.split(' ').any(|it| it == word) || endings.split(' ').any(|it| ends_in(word, it))
        })
    };
    WORDS.iter().find(|(_, whole, endings)| shows(whole, endings)).map(|it| it.0)
}

fn ends_in(word: &str, ending: &str) -> bool {
    word.strip_suffix(ending)
        .is_some_and(|start| ending != "lock" || !(start == "c" || start.ends_with('b')))
}

/// In lower case, split at underscores, digits and capitals.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut was_lower = false;
    for letter in name.chars() {
        if letter.is_uppercase() && was_lower {
            spaced.push(' ');
        }
        was_lower = letter.is_lowercase();
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether it is or holds a lock or an atomic. A new type or a bitfield would also defeat `volatile`.
fn synchronises(ty: &Type, depth: usize) -> bool {
    /// Records can nest exponentially, and a lock lies near the top.
    const MAX_DEPTH: usize = 3;
    let says_so = |name: &str| {
        let is_lock = words(stem(name)).iter().any(|word| ends_in(word, "lock") || word == "latch");
        let name = stem(name).to_ascii_lowercase();
        is_lock || SYNCHRONISING_TYPES.iter().any(|part| name.contains(part))
    };
    match ty.form() {
        Form::Qualified { qualifier: Qualifier::Volatile | Qualifier::Atomic, .. } => true,
        Form::Qualified { of, .. } | Form::Array { of, .. } => synchronises(of, depth),
        Form::Typedef { name, of } => {
            !of.is_pointer() && (says_so(name) || synchronises(of, depth))
        }
        Form::Record(record) => {
            let holds = |member: &Member| {
                let is_named_so =
                    words(member.name().unwrap_or_default()).iter().any(|it| ends_in(it, "lock"));
                (is_named_so && !member.ty().is_pointer()) || synchronises(member.ty(), depth + 1)
            };
            record.name().is_some_and(says_so)
                || (depth < MAX_DEPTH && record.members().iter().any(holds))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::Purpose::*;
    use super::*;

    #[test]
    fn a_name_shows_what_a_plain_integer_is_for() {
        for (purpose, names) in [
            (Synchronising, "lock spinlock m_rwLock io_mutex tdrefcount refs readers"),
            (Padding, "pad _pad2 cacheline_gap __reserved"),
            (Discriminator, "kind nodeType relkind"),
            (Extent, "size typlen fn_nargs n_items lineno byteOffset columns filesz nelem"),
            (Code, "flags t_infomask dno user_id perms"),
            (Plain, "quantity block clock nice weight_g"),
        ] {
            for name in names.split(' ') {
                assert_eq!(of(&Member::new(name, Type::scalar("int", 4, 4))), purpose, "{name}");
            }
        }
    }
}
