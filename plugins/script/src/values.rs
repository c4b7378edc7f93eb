//! Between messages and a script's values, and how large those are.

use anyhow::{Result, ensure};
use meshdog_core::Message;
use meshdog_core::protocol::{MAX_DEPTH, MAX_FIELDS, MAX_MESSAGE_BYTES};
use rhai::{Array, Blob, Dynamic, FnPtr, ImmutableString, Map};

/// What an item of an array takes, beside what it points to.
pub const ITEM_BYTES: usize = 16;
/// The same, for an entry of a map.
pub const ENTRY_BYTES: usize = 64;

pub fn to_map(message: &Message) -> Dynamic {
    let mut map = Map::new();
    map.extend(message.fields().map(|(name, json)| ((&*name).into(), to_value(json))));
    // `into` would build the map a second time.
    Dynamic::from_map(map)
}

/// Most fields are plain strings or integers, which need no parser.
fn to_value(json: &str) -> Dynamic {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if !text.contains('\\') => text.into(),
        _ => json.parse().map(Dynamic::from_int).or_else(|_| serde_json::from_str(json)).unwrap_or(Dynamic::UNIT),
    }
}

/// `action` comes first, for those who read it. A field that is `()` is left out.
pub fn to_message(map: &Map) -> Result<Message> {
    ensure!(map.len() <= MAX_FIELDS, "a message has more than {MAX_FIELDS} fields");
    let mut scale = Scale::up_to(ITEM_BYTES * MAX_MESSAGE_BYTES);
    let others = map.iter().filter(|(name, _)| *name != "action");
    let mut message = Message::default();
    for (name, value) in map.get_key_value("action").into_iter().chain(others) {
        if let Ok(text) = value.as_immutable_string_ref() {
            message.set_str(name, &text);
        } else if !value.is_unit() {
            ensure!(value.is_int() || scale.add(value), "a message is too large, or nested too deeply");
            message.set(name, value);
        }
    }
    Ok(message)
}

/// The message that a hook returned. Any other value is ignored, since a function returns its last statement's.
pub fn returned_message(value: &Dynamic) -> Result<Option<Message>> {
    value.read_lock::<Map>().map(|map| to_message(&map)).transpose()
}

/// Adds up about how much memory some values take. It stops at its limit, so a value that holds itself ends too.
pub struct Scale {
    room: usize,
    /// How many values it has met.
    pub count: usize,
}

impl Scale {
    pub fn up_to(bytes: usize) -> Self {
        Self { room: bytes, count: 0 }
    }

    /// Returns whether `value` still fits, and is nested no more deeply than a message may be.
    pub fn add(&mut self, value: &Dynamic) -> bool {
        self.add_at(value, 0)
    }

    fn add_at(&mut self, value: &Dynamic, depth: usize) -> bool {
        self.count += 1;
        if depth >= MAX_DEPTH || !self.take(ITEM_BYTES) {
            false
        } else if let Some(text) = value.read_lock::<ImmutableString>() {
            self.take(text.len())
        } else if let Some(map) = value.read_lock::<Map>() {
            map.iter().all(|(name, item)| self.take(ENTRY_BYTES + name.len()) && self.add_at(item, depth + 1))
        } else if let Some(items) = value.read_lock::<Array>() {
            items.iter().all(|item| self.add_at(item, depth + 1))
        } else if let Some(closure) = value.read_lock::<FnPtr>() {
            closure.iter_curry().all(|captured| self.add_at(captured, depth + 1))
        } else {
            value.read_lock::<Blob>().is_none_or(|bytes| self.take(bytes.len()))
        }
    }

    fn take(&mut self, bytes: usize) -> bool {
        self.room.checked_sub(bytes).map(|left| self.room = left).is_some()
    }
}
