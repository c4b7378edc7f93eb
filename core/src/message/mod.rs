//! One message type for every action, and its form as an array.

mod field;
mod json;
mod layout;
mod row;
mod tagged;

pub use field::{BadField, Field, FieldValue, MAX_FIELD_BYTES};
pub use layout::{Layout, Layouts};
pub use row::Row;
pub use tagged::TaggedRow;

use crate::protocol::MAX_FIELDS;
use anyhow::Result;
use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;

/// A protocol message of any action, known or not.
///
/// It is held as one line of JSON with an index of its fields, so unknown fields pass through untouched and
/// sending it costs no encoding. A null field reads as an absent one.
///
/// ```
/// # use meshdog_core::Message;
/// let message = Message::new("resolve").with_str("id", "a").with("maxHeight", 720);
/// assert_eq!(message.get::<u32>("maxHeight"), Some(720));
/// assert_eq!(message.as_json(), r#"{"action":"resolve","id":"a","maxHeight":720}"#);
/// ```
#[derive(Clone)]
pub struct Message {
    text: String,
    fields: Vec<Span>,
}

/// Where `"name":value` lies in the text.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    colon: usize,
    end: usize,
    name_is_escaped: bool,
}

impl Message {
    /// A message with only its `action`.
    pub fn new(action: &str) -> Self {
        Self::with_capacity(0).with_str("action", action)
    }

    fn with_capacity(bytes: usize) -> Self {
        // The slack is for the fields that a request gains on its way to the node.
        let mut text = String::with_capacity(bytes + 128);
        text.push_str("{}");
        Self { text, fields: Vec::with_capacity(16) }
    }

    /// A copy that can gain a few fields without growing.
    pub(crate) fn with_room(&self) -> Self {
        let mut copy = Self::with_capacity(self.text.len());
        copy.text.clone_from(&self.text);
        copy.fields.clone_from(&self.fields);
        copy
    }

    /// Reads a JSON object. Null fields are dropped, and the last of two with one name counts.
    pub fn parse(json: impl AsRef<[u8]>) -> Result<Self> {
        let json = str::from_utf8(json.as_ref())?;
        let mut parser = serde_json::Deserializer::from_str(json);
        let message = parser.deserialize_map(Self::with_capacity(json.len()))?;
        parser.end()?;
        Ok(message)
    }

    /// The message as one line of JSON.
    pub fn as_json(&self) -> &str {
        &self.text
    }

    /// Like [`as_json`](Self::as_json), without a copy.
    pub fn into_json(self) -> String {
        self.text
    }

    /// The `action` field; empty if there is none.
    pub fn action(&self) -> Cow<'_, str> {
        self.str("action").unwrap_or_default()
    }

    /// The `id` field.
    pub fn id(&self) -> Option<Cow<'_, str>> {
        self.str("id")
    }

    /// The field `name`, if it is a string.
    pub fn str(&self, name: &str) -> Option<Cow<'_, str>> {
        json::string(self.raw(name)?)
    }

    /// The field `name`, if it is a `T`.
    pub fn get<'a, T: Deserialize<'a>>(&'a self, name: &str) -> Option<T> {
        serde_json::from_str(self.raw(name)?).ok()
    }

    /// The field `name` as JSON text.
    pub fn raw(&self, name: &str) -> Option<&str> {
        Some(self.value(self.fields[self.position(name)?])).filter(|&value| value != json::NULL)
    }

    /// Each field's name, and its value as JSON text.
    pub fn fields(&self) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
        self.fields.iter().map(|&field| (self.name(field), self.value(field)))
    }

    /// Sets a field. `None` is written as null, and so is a value that JSON cannot hold.
    pub fn set(&mut self, name: &str, value: impl Serialize) {
        let value = serde_json::to_string(&value).unwrap_or_else(|_| json::NULL.into());
        self.set_compact(name, &json::compact(&value).unwrap_or(json::NULL.into()));
    }

    /// Sets a field to a string; quicker than [`set`](Self::set).
    pub fn set_str(&mut self, name: &str, value: &str) {
        self.remove(name);
        self.append(name, |text| json::push_string(text, value));
    }

    /// [`set`](Self::set), for chaining.
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.set(name, value);
        self
    }

    /// [`set_str`](Self::set_str), for chaining.
    pub fn with_str(mut self, name: &str, value: &str) -> Self {
        self.set_str(name, value);
        self
    }

    /// Sets the field `name` to its value in `other`, if it has one there.
    pub fn copy_from(&mut self, other: &Self, name: &str) {
        if let Some(value) = other.raw(name) {
            self.set_compact(name, value);
        }
    }

    /// Adds the fields of `other` that this message lacks.
    pub fn fill_from(&mut self, other: &Self) {
        for (name, value) in other.fields() {
            if self.raw(&name).is_none() {
                self.set_compact(&name, value);
            }
        }
    }

    /// Removes a field, if it is there.
    pub fn remove(&mut self, name: &str) {
        let Some(index) = self.position(name) else { return };
        let Span { start, end, .. } = self.fields.remove(index);
        let with_comma = match index {
            0 if self.fields.is_empty() => start..end,
            0 => start..end + 1,
            _ => start - 1..end,
        };
        let gap = with_comma.len();
        self.text.drain(with_comma);
        for later in &mut self.fields[index..] {
            later.start -= gap;
            later.colon -= gap;
            later.end -= gap;
        }
    }

    /// Keeps only the fields whose names `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        let mut kept = Self::with_capacity(self.text.len());
        for (name, value) in self.fields().filter(|(name, _)| keep(name)) {
            kept.append(&name, |text| text.push_str(value));
        }
        *self = kept;
    }

    pub(crate) fn sorted_fields_except(&self, skip: impl Fn(&str) -> bool) -> String {
        let mut shared = Vec::with_capacity(self.fields.len());
        let fields = self.fields.iter().filter(|&&field| !skip(&self.name(field)));
        shared.extend(fields.map(|field| &self.text[field.start..field.end]));
        shared.sort_unstable();
        shared.join(",")
    }

    fn set_compact(&mut self, name: &str, value: &str) {
        self.remove(name);
        self.append(name, |text| text.push_str(value));
    }

    fn append(&mut self, name: &str, write_value: impl FnOnce(&mut String)) {
        self.text.pop();
        if !self.fields.is_empty() {
            self.text.push(',');
        }
        let start = self.text.len();
        json::push_string(&mut self.text, name);
        let colon = self.text.len();
        self.text.push(':');
        write_value(&mut self.text);
        let name_is_escaped = colon - start != name.len() + 2;
        self.fields.push(Span { start, colon, end: self.text.len(), name_is_escaped });
        self.text.push('}');
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|&field| match field.name_is_escaped {
            false => &self.text.as_bytes()[field.start + 1..field.colon - 1] == name.as_bytes(),
            // No escape is longer than six bytes, so a long name need not be decoded to be ruled out.
            true => field.colon - field.start <= 6 * name.len() + 2 && self.name(field) == name,
        })
    }

    fn name(&self, field: Span) -> Cow<'_, str> {
        match field.name_is_escaped {
            false => self.text[field.start + 1..field.colon - 1].into(),
            true => json::string(&self.text[field.start..field.colon]).unwrap_or_default(),
        }
    }

    fn value(&self, field: Span) -> &str {
        &self.text[field.colon + 1..field.end]
    }
}

/// A JSON object with no fields.
impl Default for Message {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

/// Messages are equal if their fields are, in any order.
impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        self.fields().chain(other.fields()).all(|(name, _)| self.raw(&name) == other.raw(&name))
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// For serde_json only. Other formats take a [`Row`].
impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.text).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Visitor<'de> for Message {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut fields = Vec::with_capacity(16);
        while let Some(name) = map.next_key_seed(FieldName)? {
            if fields.len() == MAX_FIELDS {
                return Err(de::Error::custom(format_args!("a message has more than {MAX_FIELDS} fields")));
            }
            fields.push((name, Reverse(fields.len()), map.next_value::<&RawValue>()?.get()));
        }
        // Repeated names are settled before any text is written, so that no value is ever moved.
        fields.sort_unstable_by(|a, b| (a.0.len(), &a.0, a.1).cmp(&(b.0.len(), &b.0, b.1)));
        fields.dedup_by(|earlier, later| earlier.0 == later.0);
        fields.sort_unstable_by_key(|&(_, Reverse(place), _)| place);
        for (name, _, value) in fields.into_iter().filter(|&(.., value)| value != json::NULL) {
            let value = json::compact(value).map_err(de::Error::custom)?;
            self.append(&name, |text| text.push_str(&value));
        }
        Ok(self)
    }
}

/// Reads a name without copying it, which serde's own `Cow` does not do.
struct FieldName;

impl<'de> DeserializeSeed<'de> for FieldName {
    type Value = Cow<'de, str>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        json::string(<&RawValue>::deserialize(deserializer)?.get()).ok_or_else(|| de::Error::custom("a bad field name"))
    }
}
