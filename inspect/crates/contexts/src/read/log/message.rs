//! The grammar of a dump's lines.

use crate::usage::Usage;

#[derive(Debug, PartialEq)]
pub(super) enum Message<'a> {
    Start { pid: u32 },
    Line { level: u32, subject: Subject<'a>, usage: Usage },
    GrandTotal(Usage),
}

#[derive(Debug, PartialEq)]
pub(super) enum Subject<'a> {
    Context { name: &'a str, ident: Option<&'a str> },
    Hidden { count: u32 },
}

/// A message of `pg_log_backend_memory_contexts`.
pub(super) fn logged(text: &str) -> Option<Message<'_>> {
    if let Some(rest) = text.strip_prefix("level: ") {
        let (level, rest) = number::<u32>(rest)?;
        let (subject, usage) = subject(rest.strip_prefix("; ")?)?;
        // The line for hidden children carries their parent's level.
        let level = level.checked_add(matches!(subject, Subject::Hidden { .. }).into())?;
        return Some(Message::Line { level, subject, usage });
    }
    if let Some(rest) = text.strip_prefix("logging memory contexts of PID ") {
        return Some(Message::Start { pid: number(rest)?.0 });
    }
    grand_total(text)
}

/// A line that shows its level by two spaces each.
pub(super) fn indented(line: &str) -> Option<Message<'_>> {
    let text = line.trim_start_matches([' ', '\t']);
    grand_total(text).or_else(|| {
        let (subject, usage) = subject(text)?;
        // Editors turn eight spaces into a tab.
        let indent = &line[..line.len() - text.len()];
        let level = u32::try_from((indent.len() + 7 * indent.matches('\t').count()) / 2).ok()?;
        Some(Message::Line { level, subject, usage })
    })
}

fn grand_total(text: &str) -> Option<Message<'_>> {
    let (usage, _) = usage(text.strip_prefix("Grand total: ")?, " bytes in ")?;
    Some(Message::GrandTotal(usage))
}

fn subject(text: &str) -> Option<(Subject<'_>, Usage)> {
    if let Some((count, rest)) = number(text)
        && let Some(rest) = rest.strip_prefix(" more child contexts containing ")
    {
        return Some((Subject::Hidden { count }, usage(rest, " total in ")?.0));
    }
    // A name may hold a colon, so try each.
    text.match_indices(':').find_map(|(at, _)| {
        let (usage, rest) = usage(text[at..].strip_prefix(": ")?, " total in ")?;
        let ident = rest.split_once(':').map(|(_, ident)| ident.trim()).filter(|i| !i.is_empty());
        Some((Subject::Context { name: &text[..at], ident }, usage))
    })
}

/// Parses `8192 total in 1 blocks; ...; 240 used`, and returns what follows it. Each kind of
/// context puts clauses of its own in the middle.
fn usage<'a>(text: &'a str, after_total: &str) -> Option<(Usage, &'a str)> {
    const MAX_CLAUSES: usize = 4;
    let (total, rest) = number(text)?;
    let mut rest = rest.strip_prefix(after_total)?;
    for _ in 0..MAX_CLAUSES {
        rest = rest.split_once(';')?.1.trim_start_matches(' ');
        let (used, unit) = number(rest)?;
        if let Some(rest) = unit.strip_prefix(" used") {
            return Some((Usage::new(total, used)?, rest));
        }
    }
    None
}

fn number<N: std::str::FromStr>(text: &str) -> Option<(N, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_idents_may_look_like_the_figures() {
        let ident = "select 'x: 1 total in 1 blocks; 0 free; 1 used'";
        let line = format!("  a: b: 64 total in 1 blocks; 24 free (0 chunks); 40 used: {ident}");
        let subject = Subject::Context { name: "a: b", ident: Some(ident) };
        let usage = Usage::new(64, 40).unwrap();
        assert_eq!(indented(&line), Some(Message::Line { level: 1, subject, usage }));
    }

    #[test]
    fn a_line_cut_inside_its_figures_is_not_read() {
        let line = "level: 2; x: 8192 total in 1 blocks; 616 free (0 chunks); 7576 used";
        assert!(logged(line).is_some());
        assert!((0..line.len()).all(|end| logged(&line[..end]).is_none()));
    }
}
