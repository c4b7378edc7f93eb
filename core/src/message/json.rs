//! Pieces of compact JSON text.

use crate::ascii;
use crate::protocol::MAX_DEPTH;
use anyhow::{Result, ensure};
use serde_json::Value;
use std::borrow::Cow;

pub const NULL: &str = "null";

pub fn push_string(out: &mut String, text: &str) {
    if !ascii::is_printable(text) || memchr::memchr2(b'"', b'\\', text.as_bytes()).is_some() {
        out.push_str(&Value::from(text).to_string());
    } else {
        out.reserve(text.len() + 2);
        out.push('"');
        out.push_str(text);
        out.push('"');
    }
}

/// The text of `value`, if it is a JSON string.
pub fn string(value: &str) -> Option<Cow<'_, str>> {
    let inside = value.strip_prefix('"')?.strip_suffix('"')?;
    match memchr::memchr(b'\\', inside.as_bytes()) {
        None => Some(inside.into()),
        Some(_) => serde_json::from_str(value).ok().map(Cow::Owned),
    }
}

/// Valid JSON without its white space, so that it fits on one line and equal values compare equal.
pub fn compact(value: &str) -> Result<Cow<'_, str>> {
    if !value.starts_with(['[', '{']) {
        return Ok(value.into());
    }
    let mut depth = 0;
    let mut quoted = false;
    let mut escaped = false;
    let mut kept = String::new();
    let mut copied_to = 0;
    for (at, byte) in value.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'[' | b'{' => {
                depth += 1;
                ensure!(depth <= MAX_DEPTH, "a value is nested more than {MAX_DEPTH} deep");
            }
            b']' | b'}' => depth -= 1,
            ..=b' ' => {
                kept.push_str(&value[copied_to..at]);
                copied_to = at + 1;
            }
            _ => {}
        }
    }
    Ok(if copied_to == 0 { value.into() } else { (kept + &value[copied_to..]).into() })
}
