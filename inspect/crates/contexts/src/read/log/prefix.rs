//! Finds the PID and the time in a `log_line_prefix` without being told its format.
//!
//! A dump's first message states the PID, which shows which word of the prefix holds it. That
//! word stays in its place for the rest of the dump, whatever the other words are.

use foldhash::HashMap;

/// Which word of a prefix holds the PID, and in which base: `%c` gives it in hexadecimal.
#[derive(Clone, Copy, PartialEq)]
struct Slot {
    word: usize,
    radix: u32,
}

#[derive(Default)]
pub(super) struct Prefixes {
    slot_of_pid: HashMap<u32, Slot>,
    /// The distinct slots. User and application names before the PID make more than one.
    slots: Vec<Slot>,
    /// A dump is written in an instant, so most lines have the prefix of the line before.
    previous: String,
    previous_pid: Option<u32>,
}

impl Prefixes {
    /// Notes where `pid` stands in `prefix`, and tells whether it is there at all.
    pub(super) fn learn(&mut self, prefix: &str, pid: u32) -> bool {
        let slots = words(prefix).enumerate().flat_map(|(word, (start, text))| {
            let holds_pid = move |&radix: &u32| u32::from_str_radix(text, radix) == Ok(pid);
            let radixes = [10, 16].into_iter().filter(holds_pid);
            radixes.map(move |radix| (start, text, Slot { word, radix }))
        });
        // A container's PIDs are small enough to turn up in the time by chance.
        let best = slots
            .filter(|&(start, text, _)| !is_in_time(prefix, start, text))
            .min_by_key(|&(start, _, slot)| (slot.radix, !prefix[..start].ends_with('[')));
        let Some((_, _, slot)) = best else {
            return false;
        };
        self.previous_pid = None;
        self.slot_of_pid.insert(pid, slot);
        if !self.slots.contains(&slot) {
            self.slots.push(slot);
        }
        true
    }

    pub(super) fn pid(&mut self, prefix: &str) -> Option<u32> {
        if self.previous_pid.is_none() || self.previous != prefix {
            prefix.clone_into(&mut self.previous);
            self.previous_pid = self.find_pid(prefix);
        }
        self.previous_pid
    }

    fn find_pid(&self, prefix: &str) -> Option<u32> {
        let learned = self.slots.iter().find_map(|slot| {
            let pid = u32::from_str_radix(words(prefix).nth(slot.word)?.1, slot.radix).ok()?;
            (self.slot_of_pid.get(&pid) == Some(slot)).then_some(pid)
        });
        // The first message may be translated, or in the previous file.
        learned.or_else(|| bracketed_pid(prefix))
    }
}

/// Each run of letters and digits, and where it starts.
fn words(prefix: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let bytes = prefix.as_bytes();
        let start = end + bytes[end..].iter().position(u8::is_ascii_alphanumeric)?;
        end = start + bytes[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        Some((start, &prefix[start..end]))
    })
}

fn is_in_time(prefix: &str, start: usize, word: &str) -> bool {
    time_span(prefix).is_some_and(|span| span.start <= start && start + word.len() <= span.end)
}

/// The `[%p]` of the default prefix and most others.
fn bracketed_pid(prefix: &str) -> Option<u32> {
    prefix.split('[').skip(1).find_map(|rest| rest.split_once(']')?.0.parse().ok())
}

/// The first `2026-12-25 03:41:15.440` in `text`. Such times sort as text.
pub(super) fn time(text: &str) -> Option<String> {
    time_span(text).map(|span| text[span].to_owned())
}

fn time_span(text: &str) -> Option<std::ops::Range<usize>> {
    const SHAPE: &[u8] = b"0000-00-00 00:00:00";
    let fits = |(&byte, &shape): (&u8, &u8)| match shape {
        b'0' => byte.is_ascii_digit(),
        b' ' => byte == b' ' || byte == b'T',
        _ => byte == shape,
    };
    let start = text.as_bytes().windows(SHAPE.len()).position(|w| w.iter().zip(SHAPE).all(fits))?;
    let end = start + SHAPE.len();
    let fraction = text[end..].strip_prefix('.');
    let digits = fraction.map_or(0, |rest| rest.bytes().take_while(u8::is_ascii_digit).count());
    Some(start..end + digits + usize::from(digits > 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_pid_is_not_confused_with_the_time_or_the_line_number() {
        let mut prefixes = Prefixes::default();
        assert!(prefixes.learn("2026-12-25 03:41:42.041 UTC 41 7 ", 41));
        assert!(prefixes.learn("2026-12-25 03:41:42.041 UTC 42 41 ", 42));
        assert_eq!(prefixes.pid("2026-12-25 03:42:42.042 UTC 41 42 "), Some(41));
        assert_eq!(prefixes.pid("2026-12-25 03:41:41.041 UTC 42 41 "), Some(42));
        assert!(!prefixes.learn("2026-12-25 03:41:42 UTC ", 25));
    }
}
