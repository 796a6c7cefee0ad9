//! Error messages with numbers in them, which `panic!` cannot format at compile time.

const CAPACITY: usize = 1024;

pub(super) enum Part<'a> {
    Text(&'a str),
    Number(u64),
}

/// Stops the build with the parts joined together.
#[track_caller]
pub(super) const fn fail(parts: &[Part<'_>]) -> ! {
    let mut message = Message { bytes: [0; CAPACITY], length: 0 };
    let mut index = 0;
    while index < parts.len() {
        match parts[index] {
            Part::Text(text) => message.push_text(text.as_bytes()),
            Part::Number(number) => message.push_number(number),
        }
        index += 1;
    }
    match str::from_utf8(message.bytes.split_at(message.length).0) {
        Ok(text) => panic!("{}", text),
        Err(_) => panic!("a layout assertion failed"),
    }
}

struct Message {
    bytes: [u8; CAPACITY],
    length: usize,
}

impl Message {
    const fn push_text(&mut self, mut text: &[u8]) {
        while let ([byte, rest @ ..], ..CAPACITY) = (text, self.length) {
            self.bytes[self.length] = *byte;
            self.length += 1;
            text = rest;
        }
    }

    const fn push_number(&mut self, number: u64) {
        if number >= 10 {
            self.push_number(number / 10);
        }
        self.push_text(&[b'0' + (number % 10) as u8]);
    }
}
