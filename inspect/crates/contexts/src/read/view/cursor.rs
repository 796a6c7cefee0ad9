//! A position in a saved view, cheap to copy so that a reader can look ahead.

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a str,
    line_number: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text, line_number: 1 }
    }

    pub(super) fn rest(&self) -> &'a str {
        self.rest
    }

    pub(super) fn line_number(&self) -> usize {
        self.line_number
    }

    pub(super) fn peek(&self) -> Option<&'a str> {
        self.clone().next()
    }

    /// Whether the current line runs into the end of the file, as it does where a file was cut.
    pub(super) fn is_unterminated(&self) -> bool {
        !self.rest.contains('\n')
    }

    pub(super) fn advance(&mut self, bytes: usize) {
        let (passed, rest) = self.rest.split_at(bytes);
        self.line_number += memchr::memchr_iter(b'\n', passed.as_bytes()).count();
        self.rest = rest;
    }
}

impl<'a> Iterator for Cursor<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        if self.rest.is_empty() {
            return None;
        }
        let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
        self.rest = rest;
        self.line_number += 1;
        Some(line)
    }
}
