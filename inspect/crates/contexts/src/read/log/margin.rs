//! What stands before the lines of an indented dump: a collector's prefix, a mail's quote marks, or
//! a prompt that only the first line has.

/// Learnt from the text before `TopMemoryContext`.
pub(super) struct Margin {
    /// Whether the first line is a message of the log, with a severity.
    pub(super) is_logged: bool,
    width: usize,
    leading_spaces: usize,
    /// The punctuation that ends it, how often that occurs in it, and the spaces after it. This
    /// finds the end of a prefix whose width varies.
    end: Option<(char, usize, usize)>,
}

impl Margin {
    pub(super) fn new(before: &str, is_logged: bool) -> Self {
        let text = before.trim_end();
        let mark = text.chars().next_back().filter(char::is_ascii_punctuation);
        Self {
            is_logged,
            width: before.len(),
            leading_spaces: leading_spaces(before),
            end: mark.map(|mark| (mark, text.matches(mark).count(), before.len() - text.len())),
        }
    }

    /// How much of `line` is margin, if it has one like the first line's.
    pub(super) fn width_in(&self, line: &str) -> Option<usize> {
        let spaces = leading_spaces(line);
        if self.leading_spaces == self.width || spaces > self.leading_spaces {
            return Some(spaces.min(self.leading_spaces));
        }
        let Some((mark, count, gap)) = self.end else {
            return line.get(..self.width)?.ends_with([' ', '\t']).then_some(self.width);
        };
        let end = line.match_indices(mark).nth(count - 1)?.0 + 1;
        Some(end + leading_spaces(&line[end..]).min(gap))
    }
}

fn leading_spaces(text: &str) -> usize {
    text.len() - text.trim_start_matches([' ', '\t']).len()
}
