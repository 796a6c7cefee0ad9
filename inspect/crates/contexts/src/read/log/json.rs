//! A line of a jsonlog, or of whatever an operator or a log shipper has made of a log.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::scan::has_mark;
use crate::read::number;

const PID_KEYS: [&str; 3] = ["pid", "processid", "procid"];
const TIME_KEYS: [&str; 4] = ["logtime", "timestamp", "time", "ts"];
/// These hold what users wrote, which may quote a dump.
const QUOTING_KEYS: [&str; 6] =
    ["statement", "query", "internalquery", "detail", "context", "hint"];

/// Text from a record, with what the record says about it.
#[derive(Clone, Copy, Default)]
pub(super) struct Text<'a> {
    pub(super) pid: Option<u32>,
    pub(super) stamp: &'a str,
    pub(super) text: &'a str,
}

/// The server's own form, which is quick to read.
#[derive(Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    message: Cow<'a, str>,
    pid: u32,
    #[serde(borrow)]
    timestamp: Cow<'a, str>,
}

/// Calls `visit` with each text that may be part of a dump. False if the line is not JSON.
pub(super) fn texts(line: &str, visit: &mut dyn FnMut(Text)) -> bool {
    let line = line.trim().trim_end_matches(',');
    if line.starts_with('{')
        && let Ok(Record { message, pid, timestamp }) = serde_json::from_str(line)
    {
        visit(Text { pid: Some(pid), stamp: &timestamp, text: &message });
        return true;
    }
    let value = if line.starts_with('"') && line.ends_with('"') {
        // One member of a record that is printed over many lines.
        serde_json::from_str(&format!("{{{line}}}")).ok()
    } else if line.ends_with('}') {
        // `kubectl logs` can put a time or the pod's name first.
        line.find("{\"").and_then(|start| serde_json::from_str(&line[start..]).ok())
    } else if line.starts_with("[{") {
        serde_json::from_str(line).ok()
    } else {
        None
    };
    value.map(|value| search(&value, Text::default(), visit)).is_some()
}

/// The nearest PID and time count. The parser has bounded the depth.
fn search<'a>(value: &'a Value, mut around: Text<'a>, visit: &mut dyn FnMut(Text)) {
    match value {
        Value::String(text) if has_mark(text) => visit(Text { text, ..around }),
        Value::Array(items) => items.iter().for_each(|item| search(item, around, visit)),
        Value::Object(object) => {
            // Log shippers turn a PID into text or a float.
            let pid = member(object, &PID_KEYS).and_then(|pid| number::id(&pid.to_string()));
            around.pid = pid.or(around.pid);
            around.stamp =
                member(object, &TIME_KEYS).and_then(Value::as_str).unwrap_or(around.stamp);
            let members =
                object.iter().filter(|(key, _)| !QUOTING_KEYS.iter().any(|it| is_key(key, it)));
            // A shipper may keep the raw line beside the parsed one, and only one must count.
            let mut is_found = false;
            for (_, member) in members {
                search(member, around, &mut |text| {
                    is_found = true;
                    visit(text);
                });
                if is_found {
                    break;
                }
            }
        }
        _ => {}
    }
}

fn member<'a>(object: &'a Map<String, Value>, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().find_map(|wanted| Some(object.iter().find(|(key, _)| is_key(key, wanted))?.1))
}

/// Ignores case and punctuation, so that `_PID` is `pid`.
fn is_key(key: &str, wanted: &str) -> bool {
    let letters = key.bytes().filter(u8::is_ascii_alphanumeric);
    letters.map(|letter| letter.to_ascii_lowercase()).eq(wanted.bytes())
}
