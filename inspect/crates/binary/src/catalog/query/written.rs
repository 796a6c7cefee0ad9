//! Type names as people write them, against names as compilers record them.
//!
//! `std::map<int,int>` is `std::map<int, int, std::less<int>, ...>`, and `Option<Reply>` is
//! `core::option::Option<app::Reply>`. Both sides are parsed into paths with arguments, and the
//! written one may leave out scopes and default arguments at any depth.

use slabfit_layout::names::{ARITHMETIC_WORDS, scalar_identity};

use super::Tier;

/// Deeper arguments are not parsed, and such a name matches only letter for letter.
const MAX_DEPTH: usize = 64;

/// Rust's `std` offers what `core` and `alloc` define.
const STANDARD_LIBRARIES: [&str; 3] = ["std", "core", "alloc"];

/// What the standard libraries' containers have for the arguments that people leave out.
const DEFAULT_ARGUMENTS: [&str; 8] = [
    "allocator",
    "char_traits",
    "default_delete",
    "equal_to",
    "hash",
    "less",
    "Global",
    "RandomState",
];

/// Typedefs, which compilers resolve in template arguments, and what each may stand for.
const TYPEDEFS: [(&str, &[&str]); 21] = [
    ("string", &["std::basic_string<char>"]),
    ("wstring", &["std::basic_string<wchar_t>"]),
    ("string_view", &["std::basic_string_view<char>"]),
    ("int8_t", &["signed char"]),
    ("uint8_t", &["unsigned char"]),
    ("int16_t", &["short"]),
    ("uint16_t", &["unsigned short"]),
    ("int32_t", &["int"]),
    ("uint32_t", &["unsigned"]),
    ("int64_t", &["long long", "long"]),
    ("uint64_t", &["unsigned long long", "unsigned long"]),
    ("size_t", &["unsigned long"]),
    ("uintptr_t", &["unsigned long"]),
    ("ssize_t", &["long"]),
    ("intptr_t", &["long"]),
    ("ptrdiff_t", &["long"]),
    ("NonZeroU8", &["core::NonZero<u8>"]),
    ("NonZeroU16", &["core::NonZero<u16>"]),
    ("NonZeroU32", &["core::NonZero<u32>"]),
    ("NonZeroU64", &["core::NonZero<u64>"]),
    ("NonZeroUsize", &["core::NonZero<usize>"]),
];

/// The template that a name such as `std::string` stands for.
pub(super) fn template_meant_by(name: &str) -> Option<&'static str> {
    let name = name.strip_prefix("std::")?;
    let (_, meanings) = TYPEDEFS.iter().find(|(typedef, _)| *typedef == name)?;
    meanings.first().copied().filter(|meaning| meaning.contains('<'))
}

/// A type, or one argument of a template.
#[derive(Clone, Debug, Default)]
pub(super) struct Name(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Path(Vec<Segment>),
    /// Such as `*`, `&` or a bracket.
    Mark(char),
}

#[derive(Clone, Debug)]
struct Segment {
    word: String,
    arguments: Option<Vec<Name>>,
}

impl Name {
    /// `None` if its brackets do not balance.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut parser = Parser { rest: text };
        let name = parser.name(0)?;
        parser.rest.is_empty().then_some(name)
    }

    /// How well this written name fits a recorded one.
    pub(super) fn tier(&self, recorded: &Self) -> Option<Tier> {
        if self.0.len() != recorded.0.len() {
            return None;
        }
        self.0.iter().zip(&recorded.0).try_fold(Tier::Written, |worst, parts| {
            let tier = match parts {
                (Part::Mark(ours), Part::Mark(theirs)) if ours == theirs => Tier::Written,
                (Part::Path(ours), Part::Path(theirs)) => path_tier(ours, theirs)?,
                _ => return None,
            };
            Some(worst.max(tier))
        })
    }

    fn is_default_argument(&self) -> bool {
        let [Part::Path(path)] = &self.0[..] else { return false };
        let last = path.last().map_or("", |segment| &segment.word);
        is_standard(path) && DEFAULT_ARGUMENTS.contains(&last)
    }
}

fn is_standard(path: &[Segment]) -> bool {
    path.len() > 1 && STANDARD_LIBRARIES.contains(&path[0].word.as_str())
}

fn path_tier(written: &[Segment], recorded: &[Segment]) -> Option<Tier> {
    let ((last, scopes), (recorded_last, recorded_scopes)) =
        (written.split_last()?, recorded.split_last()?);
    if last.word != recorded_last.word {
        let (_, meanings) = TYPEDEFS.iter().find(|(name, _)| *name == last.word)?;
        let recorded = Name(vec![Part::Path(recorded.to_vec())]);
        let meanings = meanings.iter().filter(|_| scopes.is_empty() || is_standard(written));
        return meanings.filter_map(|meaning| Name::parse(meaning)?.tier(&recorded)).min();
    }
    let is_library = is_standard(recorded);
    let mut worst = arguments_tier(last, recorded_last, is_library)?;
    // Inline namespaces and private modules stand between the scopes that people know.
    let skipped = usize::from(is_library && is_standard(written));
    let mut recorded_scopes = recorded_scopes.iter().skip(skipped);
    for scope in scopes.iter().skip(skipped) {
        let namesake = recorded_scopes.find(|other| other.word == scope.word)?;
        worst = worst.max(arguments_tier(scope, namesake, is_library)?);
    }
    Some(worst)
}

fn arguments_tier(written: &Segment, recorded: &Segment, is_library: bool) -> Option<Tier> {
    let (ours, theirs) = match (&written.arguments, &recorded.arguments) {
        (None, None) => return Some(Tier::Written),
        (None, Some(_)) => return Some(Tier::Generic),
        (Some(ours), theirs) => (ours, theirs.as_ref()?),
    };
    // Debug info does not tell which arguments of other templates are their defaults.
    let rest = match theirs.get(ours.len()..)?.iter().all(Name::is_default_argument) {
        true => Tier::Written,
        false if is_library && !is_adaptor(&recorded.word) => return None,
        false => Tier::Generic,
    };
    ours.iter().zip(theirs).try_fold(rest, |worst, (a, b)| Some(worst.max(a.tier(b)?)))
}

/// These default to a container, an extent or a ratio, which could as well have been chosen.
fn is_adaptor(template: &str) -> bool {
    ["stack", "queue", "priority_queue", "span", "duration"].contains(&template)
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Up to the `,` or `>` that ends an argument.
    fn name(&mut self, depth: usize) -> Option<Name> {
        let mut parts = Vec::new();
        let mut open_brackets = 0_usize;
        loop {
            if self.eat("->") {
                parts.push(Part::Mark('>'));
                continue;
            }
            let Some(next) = self.rest.chars().next() else { break };
            if next == '>' || (next == ',' && open_brackets == 0) {
                break;
            }
            if self.eat("'") && self.is_at_lifetime() {
                self.word();
            } else if self.eat("::") || self.word_length() > 0 {
                parts.push(Part::Path(self.path(depth)?));
            } else {
                let mark = self.rest.chars().next()?;
                match mark {
                    '(' | '[' => open_brackets += 1,
                    ')' | ']' => open_brackets = open_brackets.checked_sub(1)?,
                    _ => {}
                }
                if next != '\'' {
                    self.rest = &self.rest[mark.len_utf8()..];
                    parts.push(Part::Mark(mark));
                }
            }
        }
        Some(Name(in_one_spelling(as_rustc_records_traits(parts))))
    }

    /// After a quote, tells `'a` from the character `'a'`.
    fn is_at_lifetime(&self) -> bool {
        self.word_length() > 0 && !self.rest[self.word_length()..].starts_with('\'')
    }

    fn path(&mut self, depth: usize) -> Option<Vec<Segment>> {
        let mut segments = Vec::new();
        loop {
            let word = self.word();
            let has_arguments = self.eat("<") || self.eat("::<");
            let arguments = if has_arguments { Some(self.arguments(depth + 1)?) } else { None };
            segments.push(Segment { word, arguments });
            if !self.eat("::") {
                if segments.len() > 1 && segments[0].word == "crate" {
                    segments.remove(0);
                }
                return Some(segments);
            }
        }
    }

    fn arguments(&mut self, depth: usize) -> Option<Vec<Name>> {
        let mut arguments = Vec::new();
        if depth > MAX_DEPTH {
            return None;
        }
        loop {
            // A lifetime leaves an empty argument, and rustc records none.
            arguments.extend(Some(self.name(depth)?).filter(|name| !name.0.is_empty()));
            if !self.eat(",") {
                return self.eat(">").then_some(arguments);
            }
        }
    }

    fn word_length(&self) -> usize {
        const UNNAMED: &str = "(anonymous namespace)";
        if self.rest.starts_with(UNNAMED) {
            return UNNAMED.len();
        }
        let is_in_word = |c: char| c.is_alphanumeric() || "_{}#$".contains(c);
        self.rest.find(|c| !is_in_word(c)).unwrap_or(self.rest.len())
    }

    fn word(&mut self) -> String {
        self.rest = self.rest.trim_start();
        let word;
        (word, self.rest) = self.rest.split_at(self.word_length());
        let is_number = word.starts_with(|c: char| c.is_ascii_digit());
        if is_number { word.trim_end_matches(['u', 'U', 'l', 'L']) } else { word }.to_owned()
    }
}

impl Part {
    fn word(word: String) -> Self {
        Self::Path(vec![Segment { word, arguments: None }])
    }

    fn is_mark(&self, wanted: char) -> bool {
        matches!(self, Self::Mark(mark) if *mark == wanted)
    }

    fn ends_in(&self, words: &[&str]) -> bool {
        matches!(self, Self::Path(path) if path.last().is_some_and(|it| words.contains(&&*it.word)))
    }
}

/// The index of the parenthesis that closes the one at `open`.
fn closing(parts: &[Part], open: usize) -> Option<usize> {
    parts.get(open).filter(|part| part.is_mark('('))?;
    let mut depth = 0;
    (open..parts.len()).find(|&at| {
        depth += i32::from(parts[at].is_mark('(')) - i32::from(parts[at].is_mark(')'));
        depth == 0
    })
}

/// Drops the parentheses of `(dyn A + B)`, and turns `Fn(A) -> R` into `Fn<(A), Output=R>`.
fn as_rustc_records_traits(mut parts: Vec<Part>) -> Vec<Part> {
    if let Some(open) =
        parts.windows(2).position(|it| it[0].is_mark('(') && it[1].ends_in(&["dyn"]))
        && let Some(close) = closing(&parts, open)
    {
        parts.remove(close);
        parts.remove(open);
    }
    if let Some(at) = parts.iter().position(|part| part.ends_in(&["Fn", "FnMut", "FnOnce"]))
        && let Some(close) = closing(&parts, at + 1)
    {
        let end = (close..parts.len()).find(|&at| parts[at].is_mark('+')).unwrap_or(parts.len());
        let mut inputs: Vec<Part> = parts.drain(at + 1..end).collect();
        let arrow_and_result = inputs.split_off(close - at);
        let unit = [Part::Mark('('), Part::Mark(')')];
        let result = arrow_and_result.get(1..).unwrap_or(&unit);
        let output = [&[Part::word("Output".to_owned()), Part::Mark('=')], result].concat();
        if let Part::Path(path) = &mut parts[at]
            && let Some(last) = path.last_mut()
        {
            last.arguments = Some(vec![Name(inputs), Name(output)]);
        }
    }
    parts
}

/// Evens out `long unsigned int` and `unsigned long`, `int const` and `const int`, and tags.
fn in_one_spelling(parts: Vec<Part>) -> Vec<Part> {
    let base_length = parts.iter().take_while(|part| matches!(part, Part::Path(_))).count();
    let (mut qualifiers, mut scalar, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (index, part) in parts.into_iter().enumerate() {
        let word = match &part {
            Part::Path(path) if index < base_length && path.len() == 1 => path[0].word.as_str(),
            _ => "",
        };
        match word {
            "struct" | "class" | "union" | "enum" => {}
            "const" | "volatile" => qualifiers.push(word.to_owned()),
            _ if ARITHMETIC_WORDS.contains(&word) => scalar.push(word.to_owned()),
            _ => others.push(part),
        }
    }
    qualifiers.sort_unstable();
    let scalar = (!scalar.is_empty()).then(|| scalar_identity(&scalar.join(" ")).into_owned());
    qualifiers.into_iter().chain(scalar).map(Part::word).chain(others).collect()
}
