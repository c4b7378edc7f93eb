//! A message as an array, for serde formats that do not describe themselves.

use super::{Row, json};
use crate::protocol::MAX_FIELDS;
use serde::de::{self, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;
use std::fmt;

/// A [`Row`] in which each slot says what it holds, as formats such as postcard and bincode need.
///
/// It is a sequence of an enum whose variants are, in order: null, an unsigned integer, a string, and
/// any other value as a string of JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct TaggedRow(pub Row);

#[derive(Serialize, Deserialize)]
enum Slot<'a> {
    Null,
    Unsigned(u64),
    Text(Cow<'a, str>),
    Json(Cow<'a, str>),
}

impl Serialize for TaggedRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let tag = |slot| match (json::string(slot), slot.parse()) {
            (Some(text), _) => Slot::Text(text),
            (_, Ok(number)) => Slot::Unsigned(number),
            _ if slot == json::NULL => Slot::Null,
            _ => Slot::Json(slot.into()),
        };
        self.0.slots().map(tag).collect::<Vec<_>>().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TaggedRow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Row::with_capacity(0)))
    }
}

impl<'de> Visitor<'de> for TaggedRow {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of tagged slots")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<Self, A::Error> {
        for _ in 0..MAX_FIELDS {
            match array.next_element()? {
                None => return Ok(self),
                Some(Slot::Null) => self.0.push(json::NULL),
                Some(Slot::Unsigned(number)) => self.0.push(&number.to_string()),
                Some(Slot::Text(text)) => self.0.push(&serde_json::Value::from(text).to_string()),
                Some(Slot::Json(value)) => {
                    serde_json::from_str::<IgnoredAny>(&value).map_err(de::Error::custom)?;
                    self.0.push(&json::compact(value.trim()).map_err(de::Error::custom)?);
                }
            }
        }
        while array.next_element::<Slot>()?.is_some() {}
        Ok(self)
    }
}
