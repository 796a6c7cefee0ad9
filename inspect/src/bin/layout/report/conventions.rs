//! Words for a change in how a type is passed, called or read, for `diff` and `check`.

use slabfit_layout::diff::ConventionChange;

pub(crate) const NOT_RECORDED: &str = "a snapshot in format 1 or 2 is compared as far as it records. It does \
    not record virtual methods, whether a class is trivial to pass, byte orders, calling conventions, \
    a typedef's alignment, what exported functions pass by value or an unnamed struct behind a pointer \
    or in a variable, and may lack a struct that a callback passes by value. Take it again to include them";

/// Goes after the name of the type.
pub(crate) fn described(change: &ConventionChange) -> String {
    match change {
        ConventionChange::Passing { is_by_reference: true, .. } => {
            "is no longer trivial to pass, so calls pass it through a hidden pointer".to_owned()
        }
        ConventionChange::Passing { .. } => {
            "has become trivial to pass, so calls no longer pass it through a hidden pointer"
                .to_owned()
        }
        ConventionChange::PassingInDoubt => "may be passed in another way: in one build, it or a member has a \
            constructor that is a copy constructor if its further parameters have defaults, which gcc does not record"
            .to_owned(),
        ConventionChange::TailReclaimed => {
            "has become plain old data, so a copy overwrites what an older subclass keeps in its tail padding"
                .to_owned()
        }
        ConventionChange::Alignment { from, to, .. } => format!("went from an alignment of {from} to {to}"),
        ConventionChange::Slot { method, from, to, .. } => match (from, to) {
            (Some(from), Some(to)) if from == to => {
                format!("changed the signature of its virtual method {method}")
            }
            (Some(from), Some(to)) => {
                format!("moved its virtual method {method} from slot {from} to {to}")
            }
            (Some(_), None) => format!("lost its virtual method {method}"),
            (None, _) => format!(
                "gained the virtual method {method}, which no older subclass has a slot for"
            ),
        },
        ConventionChange::Destructor { is_virtual, .. } => {
            format!("{} a virtual destructor", if *is_virtual { "gained" } else { "no longer has" })
        }
        ConventionChange::Type { member, from, to, .. } => {
            let [from, to] = [from, to].map(|it| it.as_deref().unwrap_or("the target's default"));
            let member = member.as_ref().map_or(String::new(), |name| format!(" {name}"));
            format!("changed{member} from {from} to {to}")
        }
        other => format!("{other:?}"),
    }
}

/// The name in JSON.
pub(crate) fn kind(change: &ConventionChange) -> &'static str {
    match change {
        ConventionChange::Passing { .. } | ConventionChange::PassingInDoubt => "passing",
        ConventionChange::TailReclaimed => "tail",
        ConventionChange::Alignment { .. } => "realigned",
        ConventionChange::Slot { .. } | ConventionChange::Destructor { .. } => "vtable",
        _ => "convention",
    }
}
