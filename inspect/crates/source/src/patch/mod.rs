//! A plan, or a better order, as a unified diff of the real declaration.
//!
//! The patch moves text and never regenerates it, so comments, macros and spacing survive. A wrong
//! patch is worse than none: the code that depends on the layout is rewritten with it, the result is
//! compiled in a copy, and whatever cannot be shown to keep the program's meaning is refused.

mod arithmetic;
mod arrange;
mod cautions;
mod changed;
mod constructors;
mod dependencies;
mod edits;
mod effects;
mod initialisers;
mod job;
mod macros;
mod order;
mod paragraphs;
mod proof;
mod ranges;
mod rust;
mod siblings;
mod spell;
mod suspects;
mod write;
mod zones;

use std::path::{Path, PathBuf};

use slabfit_layout::edit::{Order, Outcome, PlannedMember, PlannedStruct};
use slabfit_layout::{Doubt, Language, Record, RecordKind};

use super::declaration::{Declaration, ItemKind, Refusal, SourceError, SourceFile, has_word};
use crate::Compiler;
use crate::tree::Tree;
use job::Job;
use macros::Macros;

/// Writes a [`Patch`] for one type. It reads the source tree, and never writes to it. For C and
/// C++ it runs the project's compiler on a copy.
///
/// ```
/// use slabfit_binary::Reader;
/// use slabfit_source::{Compiler, Patcher};
/// use slabfit_layout::edit::Plan;
///
/// let folder = tempfile::tempdir()?;
/// let header = folder.path().join("entry.h");
/// std::fs::write(&header, "struct entry {\n  char a;\n  long long b;\n  char c; /* rare */\n};\n")?;
/// let catalog = Reader::new().read_all_in(&Compiler::new().compile(&header)?)?;
/// let entry = catalog.find("entry")?[0].record();
///
/// let outcome = Plan::new("entry", entry).run()?;
/// let patch = Patcher::new(entry).source_root(folder.path()).patch(&outcome)?;
/// assert!(patch.size() < entry.size());
/// assert!(patch.diff().starts_with(b"--- a/entry.h\n+++ b/entry.h\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Patcher<'a> {
    original: &'a Record,
    source_root: Option<PathBuf>,
    compiler: Compiler,
    input: Option<PathBuf>,
}

/// A change to a declaration, and to the initialisers that depend on it.
#[derive(Clone, Debug)]
pub struct Patch {
    diff: Vec<u8>,
    size: u64,
    cautions: Vec<String>,
}

impl Patch {
    /// A unified diff for `patch -p1`, in each file's own encoding. Empty if nothing changes.
    pub fn diff(&self) -> &[u8] {
        &self.diff
    }

    /// The type's size once the patch is applied.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// What whoever applies it has to check.
    pub fn cautions(&self) -> &[String] {
        &self.cautions
    }
}

impl<'a> Patcher<'a> {
    /// For the type as the binary has it.
    pub fn new(original: &'a Record) -> Self {
        let compiler = Compiler::new().nearest_compile_commands();
        Self { original, source_root: None, compiler, input: None }
    }

    /// Sets what the type was read from, and the flags and the `compile_commands.json` to prove the
    /// patch with. Without that file, the sources that the input's debug info names are compiled.
    pub fn built_from(mut self, input: impl Into<PathBuf>, compiler: Compiler) -> Self {
        (self.input, self.compiler) = (Some(input.into()), compiler);
        self
    }

    /// Sets the folder that holds the source, which the diff's paths start from. It may be a copy
    /// of the one that was built. The default is the working directory.
    pub fn source_root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.source_root = Some(folder.into());
        self
    }

    /// The patch that gives the type as the plan's last step leaves it, at the size that the plan
    /// prices. The order can differ from the plan's, since the source shows more that nothing may
    /// cross. The plan's [caveats](Outcome::caveats) hold for the patch too.
    pub fn patch(&self, outcome: &Outcome) -> Result<Patch, SourceError> {
        let (name, planned) = (outcome.name(), outcome.structs(Order::Declared));
        let mut members = planned.iter().flat_map(PlannedStruct::members);
        let has_box = members.any(|each| each.side().is_some() && each.source().is_some());
        if self.original.kind() == RecordKind::Enum || has_box {
            let message =
                format!("{name} is an enum or gets a box, and no patch is written for those");
            return Err(SourceError::new(Refusal::Unsupported, message));
        }
        let declaration = Declaration::find(name, self.original, self.source_root.as_deref())?;
        self.check_predictable(&declaration, name)?;
        let is_ordered_by_compiler =
            declaration.language == Language::Rust && !is_repr_c(&declaration);
        let drafts: Vec<Draft<'_>> = planned
            .iter()
            .map(|each| self.draft(each, outcome.asked_order(), is_ordered_by_compiler))
            .collect();
        let job =
            Job { declaration: &declaration, original: self.original, outcome, drafts: &drafts };
        let is_rust = declaration.language == Language::Rust;
        let mut needs = dependencies::find(&declaration, &[], &Macros::default());
        if is_rust {
            let heeds_intent = outcome.asked_order() != Order::Best;
            needs.extend(rust::needs(&declaration, name, self.original, heeds_intent));
        }
        let (arranged, mut written) = job.arrange(&needs)?;
        let file = &declaration.file;
        if is_ordered_by_compiler && written.text == file.text {
            let message = format!("{name} is not repr(C), so the compiler picks its order already");
            return Err(file.refuse(Refusal::Unsupported, declaration.head.start, message));
        }
        check_generics_are_used(&declaration, &written.text)?;
        let (mut others, mut cautions, size) = (Vec::new(), Vec::new(), drafts[0].size);
        if written.text == file.text {
            return Ok(Patch { diff: Vec::new(), size, cautions });
        }
        if !is_rust {
            changed::check_signed_bits(&declaration, &arranged)?;
            let tree =
                Tree::open(&declaration, self.original, &self.compiler, self.input.as_deref())?;
            let proved = job.with_its_code(&tree)?;
            for (path, text) in proved.texts.iter().filter(|(path, _)| **path != file.path) {
                others.extend(tree.source(path).iter().flat_map(|other| diff(other, text)));
            }
            (written, cautions) = (proved.written, proved.cautions);
        }
        cautions.extend(cautions::of(&declaration, name, &written));
        cautions.extend(cautions::lost_qualifiers(file, &written.text));
        if self.source_root.is_none()
            && Some(&file.root) != Path::new(".").canonicalize().ok().as_ref()
        {
            cautions.push(format!("Apply the patch in {}.", file.root.display()));
        }
        Ok(Patch { diff: [diff(file, &written.text), others].concat(), size, cautions })
    }

    /// Refuses a type whose layout depends on more than the debug info says.
    fn check_predictable(&self, declaration: &Declaration, name: &str) -> Result<(), SourceError> {
        let refuse = |at, message| Err(declaration.file.refuse(Refusal::Unsupported, at, message));
        let items = declaration.body.all_items();
        if let Some(item) = items.iter().find(|item| matches!(item.kind, ItemKind::UnnamedBitfield))
        {
            let message = format!(
                "debug info leaves out this unnamed bitfield, so no size can be promised for {name}"
            );
            return refuse(item.code.start, message);
        }
        match self.original.best_size().and_then(|best| best.doubt()).or(self.original.doubt()) {
            Some(doubt @ (Doubt::IncompleteMember | Doubt::VirtualBase | Doubt::Unexplained))
                if declaration.language != Language::Rust =>
            {
                refuse(
                    declaration.head.start,
                    format!("no size can be promised for {name}: {doubt}"),
                )
            }
            _ => Ok(()),
        }
    }

    fn draft<'p>(
        &self,
        planned: &'p PlannedStruct,
        order: Order,
        is_ordered_by_compiler: bool,
    ) -> Draft<'p> {
        let mut members: Vec<&PlannedMember> = planned.members().iter().collect();
        let mut record = planned.record().clone();
        // A plan sorts a Rust struct as rustc would, unless it can tell that it is repr(C).
        if self.original.language() == Language::Rust
            && !members.is_sorted_by_key(|each| first_source(each))
        {
            let mut sorted = members.clone();
            sorted.sort_by_key(|each| first_source(each));
            let laid_out =
                record.with_members(sorted.iter().map(|each| each.member().clone()).collect());
            if let Ok(laid_out) = laid_out {
                (members, record) = (sorted, laid_out);
            }
        }
        let pins = (order == Order::Careful)
            .then(|| planned.pins().iter().map(String::as_str).collect::<Vec<_>>());
        let size = if is_ordered_by_compiler || order == Order::Best {
            record.best_size().map_or(record.size(), |best| best.size())
        } else if order == Order::Declared {
            record.size()
        } else {
            record.fenced_order(pins.as_deref(), &[]).best_size().size()
        };
        let keeps_order = order == Order::Declared || is_ordered_by_compiler;
        Draft { name: planned.name(), record, members, pins, size, keeps_order }
    }
}

/// A struct to write, with its members as declared.
struct Draft<'a> {
    name: &'a str,
    record: Record,
    members: Vec<&'a PlannedMember>,
    /// `None` if the order need not be careful.
    pins: Option<Vec<&'a str>>,
    /// What the patch has to reach.
    size: u64,
    keeps_order: bool,
}

/// The index of the first original member in it. New members come after all of those.
fn first_source(planned: &PlannedMember) -> usize {
    let inside = || planned.inner()?.iter().map(first_source).min();
    planned.source().and_then(|path| path.first().copied()).or_else(inside).unwrap_or(usize::MAX)
}

/// rustc rejects a struct that does not use one of its lifetimes or type parameters.
fn check_generics_are_used(declaration: &Declaration, patched: &str) -> Result<(), SourceError> {
    let (file, inside) = (&declaration.file, &declaration.body.inside);
    if declaration.language != Language::Rust || !declaration.has_outer_scope {
        return Ok(());
    }
    let fields = &patched[inside.start..patched.len() - (file.text.len() - inside.end)];
    let head = declaration.text(&declaration.head).rsplit("struct ").next().unwrap_or_default();
    let parameters = head.split(['<', ',']).skip(1);
    let mut names = parameters.filter_map(|each| each.trim().split([':', '>', ' ', '=']).next());
    let is_lost = |name: &&str| {
        !name.is_empty() && has_word(declaration.text(inside), name) && !has_word(fields, name)
    };
    names.find(is_lost).map_or(Ok(()), |name| {
        let message = format!("no field would use `{name}` any more. Edit it by hand");
        Err(file.refuse(Refusal::Unsupported, declaration.head.start, message))
    })
}

fn is_repr_c(declaration: &Declaration) -> bool {
    let mut reprs = declaration.text(&declaration.head).split("#[repr(").skip(1);
    reprs.any(|rest| has_word(rest.split(']').next().unwrap_or(rest), "C"))
}

fn diff(file: &SourceFile, patched: &str) -> Vec<u8> {
    if patched == file.text {
        return Vec::new();
    }
    let formatter = diffy::PatchFormatter::new().suppress_blank_empty(false);
    let text = formatter.fmt_patch(&diffy::create_patch(&file.text, patched)).to_string();
    // The hunks are in the file's encoding, and the two lines of names before them are not.
    let hunks = text.splitn(3, '\n').last().unwrap_or_default();
    let (a, b) = (quoted(format!("a/{}", file.name)), quoted(format!("b/{}", file.name)));
    let mut diff = format!("--- {a}\n+++ {b}\n").into_bytes();
    diff.extend(file.encode(hunks));
    diff
}

/// A path as git writes it in a diff's header, which `patch` reads too.
fn quoted(path: String) -> String {
    if path.contains(|each: char| each.is_control() || matches!(each, '"' | '\\')) {
        let escape = |byte: u8| match byte {
            b'"' | b'\\' | ..b' ' | 0x7f.. => format!("\\{byte:03o}"),
            _ => char::from(byte).to_string(),
        };
        format!("\"{}\"", path.bytes().map(escape).collect::<String>())
    } else if path.contains(' ') {
        path + "\t"
    } else {
        path
    }
}
