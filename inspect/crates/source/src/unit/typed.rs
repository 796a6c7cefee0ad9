//! Which words of some code stand for one type, or for a variable or a member of that type.
//!
//! A word means what its last declaration said. That ignores scopes, which is nearly always right,
//! since a name is declared again before it is used again.

use foldhash::HashMap;

use super::syntax::{before, chain_start, enclosing, is_name};
use crate::declaration::tokens::{Head, Token, skip, text_at};

const QUALIFIERS: [&str; 5] = ["const", "volatile", "restrict", "__restrict", "__restrict__"];
/// Templates that lead to their first argument as a pointer does.
const POINTER_LIKE: [&str; 6] = ["vector", "array", "span", "deque", "unique_ptr", "shared_ptr"];

#[derive(Clone, Copy)]
struct Meaning {
    /// How many pointers and arrays lie between it and the type.
    levels: usize,
    is_type: bool,
    is_declarator: bool,
}

pub(crate) struct Typed<'t, 'a> {
    pub(crate) tokens: &'t [Token<'a>],
    meanings: HashMap<usize, Meaning>,
}

impl<'t, 'a> Typed<'t, 'a> {
    /// `names` are the type's own, and `pointers` those of pointers to it. Other typedefs are found
    /// on the way.
    pub(crate) fn new(tokens: &'t [Token<'a>], names: &[&str], pointers: &[String]) -> Self {
        let own = Meaning { levels: 0, is_type: true, is_declarator: false };
        let mut plain: HashMap<&str, Meaning> = names.iter().map(|&name| (name, own)).collect();
        plain.extend(pointers.iter().map(|name| (name.as_str(), Meaning { levels: 1, ..own })));
        let (mut members, mut meanings) = (HashMap::default(), HashMap::default());
        // For each open bracket: whether a record's, and the levels of the type being declared.
        let mut open: Vec<(bool, Option<usize>)> = vec![(false, None)];
        let (mut record_brace, mut own_end, mut is_typedef) = (None, None, false);
        for (index, token) in tokens.iter().enumerate() {
            let innermost = open.len() - 1;
            match token.text {
                "(" | "[" | "{" => open.push((record_brace == Some(index), None)),
                ")" | "]" | "}" if innermost > 0 => drop(open.pop()),
                ";" => (open[innermost].1, is_typedef) = (None, false),
                "typedef" => is_typedef = true,
                "struct" | "union" | "class" => {
                    if let Some(head) = Head::at(tokens, index) {
                        record_brace = Some(head.brace);
                        if head.name.is_some_and(|at| names.contains(&tokens[at].text)) {
                            own_end = Some(skip(tokens, head.brace) - 1);
                        }
                    }
                }
                name if token.is_word() => {
                    let is_member = open[innermost].0;
                    let base = match declarator(tokens, index, own_end) {
                        Some((at, added)) if Some(at) == own_end && !names.contains(&name) => {
                            open[innermost].1 = Some(0);
                            Some((Some(0), added))
                        }
                        Some((at, added)) if tokens[at].text == "," => {
                            open[innermost].1.map(|levels| (Some(levels), added))
                        }
                        Some((at, added)) if !names.contains(&name) => {
                            let base = meanings.get(&at).filter(|base: &&Meaning| base.is_type);
                            open[innermost].1 = base.map(|base| base.levels);
                            Some((open[innermost].1, added))
                        }
                        _ => None,
                    };
                    let scope = if is_member { &mut members } else { &mut plain };
                    let meaning = match base {
                        Some((Some(levels), added)) => {
                            let levels = levels + added;
                            let new = Meaning { levels, is_type: is_typedef, is_declarator: false };
                            scope.insert(name, new);
                            Some(Meaning { is_declarator: true, ..new })
                        }
                        Some((None, _)) => scope.remove(name).and(None),
                        None if matches!(before(tokens, index), "." | "->") => {
                            members.get(name).copied()
                        }
                        None => plain.get(name).copied(),
                    };
                    meanings.extend(meaning.map(|meaning| (index, meaning)));
                }
                _ => {}
            }
        }
        Self { tokens, meanings }
    }

    /// Takes each record that holds the type, as a member or a base, for the type itself.
    pub(crate) fn with_holders(
        tokens: &'t [Token<'a>],
        type_names: &[&str],
        pointers: &[String],
    ) -> Self {
        let mut names = type_names.to_vec();
        loop {
            let (typed, known) = (Self::new(tokens, &names, pointers), names.len());
            for keyword in 0..tokens.len() {
                let Some(head) = Head::at(tokens, keyword) else { continue };
                let close = skip(tokens, head.brace);
                // Parameters and the bodies of methods declare no members.
                let next = |&at: &usize| {
                    let is_code = text_at(tokens, at) == "("
                        || (text_at(tokens, at) == "{"
                            && matches!(before(tokens, at), ")" | "const"));
                    Some(if is_code { skip(tokens, at) } else { at + 1 })
                };
                let is_held = |at: usize| {
                    let is_base = at < head.brace && matches!(text_at(tokens, at + 1), "{" | ",");
                    let is_member = tokens.get(at + 1).is_some_and(Token::is_word)
                        && matches!(text_at(tokens, at + 2), ";" | "," | "[" | "=" | "{");
                    (is_base || is_member) && typed.is_type(at) && typed.is_whole(at + 1)
                };
                if std::iter::successors(Some(keyword), next)
                    .take_while(|&at| at < close)
                    .any(is_held)
                {
                    let is_typedef = before(tokens, keyword) == "typedef";
                    let typedef = tokens.get(close).filter(|it| is_typedef && it.is_word());
                    for name in head.name.map(|at| &tokens[at]).into_iter().chain(typedef) {
                        if !names.contains(&name.text) {
                            names.push(name.text);
                        }
                    }
                }
            }
            if names.len() == known {
                return typed;
            }
        }
    }

    /// Whether the word at `index` is the type, or leads to it.
    pub(crate) fn is_related(&self, index: usize) -> bool {
        self.meanings.contains_key(&index)
    }

    pub(crate) fn is_type(&self, index: usize) -> bool {
        self.meanings.get(&index).is_some_and(|meaning| meaning.is_type)
    }

    pub(crate) fn is_declarator(&self, index: usize) -> bool {
        self.meanings.get(&index).is_some_and(|meaning| meaning.is_declarator)
    }

    /// Whether the token at `index` is a `sizeof` of the type.
    pub(crate) fn is_size(&self, index: usize) -> bool {
        self.measured_end(index).is_some_and(|end| self.is_whole(end))
    }

    /// Whether it is a `sizeof` of the type, of an array of it, or of what leads to either.
    pub(crate) fn is_size_of_some(&self, index: usize) -> bool {
        let Some(mut end) = self.measured_end(index) else { return false };
        while before(self.tokens, end) == "]" {
            end = enclosing(self.tokens, end - 1).unwrap_or(0);
        }
        self.is_related(end.wrapping_sub(1))
    }

    fn measured_end(&self, index: usize) -> Option<usize> {
        let is_grouped = text_at(self.tokens, index + 1) == "(";
        (self.tokens[index].text == "sizeof")
            .then(|| operand_end(self.tokens, index + 1) - usize::from(is_grouped))
    }

    /// Whether the operand, the declarator or the type's name that ends before `end` is of the type.
    pub(crate) fn is_whole(&self, mut end: usize) -> bool {
        let mut followed = 0;
        while before(self.tokens, end) == "]" {
            (end, followed) = (enclosing(self.tokens, end - 1).unwrap_or(0), followed + 1);
        }
        let Some(meaning) = self.meanings.get(&end.wrapping_sub(1)) else { return false };
        if meaning.is_declarator {
            return meaning.levels == 0 && before(self.tokens, end - 1) != "&";
        }
        let start = chain_start(self.tokens, end - 1);
        let stars = self.tokens[..start].iter().rev().take_while(|token| token.text == "*");
        meaning.levels == followed + stars.count()
    }
}

/// The index after the operand of a `sizeof`.
pub(crate) fn operand_end(tokens: &[Token<'_>], mut at: usize) -> usize {
    if text_at(tokens, at) == "(" {
        return skip(tokens, at);
    }
    while text_at(tokens, at) == "*" {
        at += 1;
    }
    at += 1;
    loop {
        match text_at(tokens, at) {
            "." | "->" => at += 2,
            "[" => at = skip(tokens, at),
            _ => return at.min(tokens.len()),
        }
    }
}

/// If the word at `index` may be one that is declared: the index of its type's last word or of the
/// comma before it, and the pointers and arrays that it adds. The brace at `own_end` counts as a type.
pub(crate) fn declarator(
    tokens: &[Token<'_>],
    index: usize,
    own_end: Option<usize>,
) -> Option<(usize, usize)> {
    let next = text_at(tokens, index + 1);
    let is_constructed = next == "(" && before(tokens, index) == ">";
    (is_constructed || matches!(next, "," | ";" | "=" | ")" | "[" | ":" | "{")).then_some(())?;
    let is_decoration = |text: &str| matches!(text, "*" | "&" | "&&") || QUALIFIERS.contains(&text);
    let base = (0..index).rfind(|&at| !is_decoration(tokens[at].text))?;
    let stars = tokens[base..index].iter().filter(|token| token.text == "*").count();
    if tokens[base].text == ">" {
        let mut words =
            (0..base).rev().take_while(|&at| !matches!(tokens[at].text, ";" | "{" | "("));
        let open = words.find(|&at| tokens[at].text == "<")?;
        let last = (open..=base).find(|&at| matches!(tokens[at].text, "," | ">"))? - 1;
        return POINTER_LIKE.contains(&before(tokens, open)).then_some((last, stars + 1));
    }
    let is_tag = matches!(tokens[base].text, "struct" | "union" | "class" | "enum");
    let is_product = matches!(before(tokens, base), "=" | "." | "->" | "+" | "-" | "return");
    let is_type = Some(base) == own_end || (is_name(tokens, base) && !is_tag && !is_product);
    (tokens[base].text == "," || is_type).then_some(())?;
    let (mut added, mut after) = (stars, index + 1);
    while text_at(tokens, after) == "[" {
        (after, added) = (skip(tokens, after), added + 1);
    }
    Some((base, added))
}
