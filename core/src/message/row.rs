//! A message as an array, for any self-describing serde format.

use super::json;
use crate::protocol::{MAX_DEPTH, MAX_FIELDS};
use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde::ser::{self, SerializeSeq};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use std::fmt::{self, Display, Write};

/// The slots of an array frame. It serialises as a sequence in any self-describing serde format, and
/// [`Layouts`](super::Layouts) turns it into a message and back.
///
/// What JSON cannot hold (bytes, a NaN) is read as null, since a peer may put anything in a slot that we skip.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// Each slot as compact JSON, end to end.
    text: String,
    ends: Vec<usize>,
}

impl Row {
    pub(super) fn with_capacity(bytes: usize) -> Self {
        Self { text: String::with_capacity(bytes), ends: Vec::with_capacity(16) }
    }

    pub(super) fn push(&mut self, compact_json: &str) {
        self.text.push_str(compact_json);
        self.ends.push(self.text.len());
    }

    pub(super) fn text_len(&self) -> usize {
        self.text.len()
    }

    /// Each slot as JSON text.
    pub fn slots(&self) -> impl Iterator<Item = &str> {
        self.ends.iter().scan(0, |start, &end| Some(&self.text[std::mem::replace(start, end)..end]))
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut array = serializer.serialize_seq(Some(self.ends.len()))?;
        for slot in self.slots() {
            match json::string(slot) {
                Some(text) => array.serialize_element(&text)?,
                None => array.serialize_element(&serde_json::from_str::<Value>(slot).map_err(ser::Error::custom)?)?,
            }
        }
        array.end()
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::with_capacity(1000))
    }
}

impl<'de> Visitor<'de> for Row {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<Self, A::Error> {
        let mut kept = 0;
        while array.next_element_seed(JsonWriter { out: &mut self.text, depth: 0 })?.is_some() {
            if self.ends.len() < MAX_FIELDS {
                kept = self.text.len();
                self.ends.push(kept);
            }
            self.text.truncate(kept);
        }
        Ok(self)
    }
}

/// Writes whatever value it is given as compact JSON, with no tree in between.
struct JsonWriter<'a> {
    out: &'a mut String,
    depth: usize,
}

impl JsonWriter<'_> {
    fn write<E: de::Error>(self, value: impl Display) -> Result<(), E> {
        write!(self.out, "{value}").map_err(E::custom)
    }

    fn nested<E: de::Error>(&mut self) -> Result<JsonWriter<'_>, E> {
        match self.depth {
            MAX_DEPTH.. => Err(E::custom(format_args!("a value is nested more than {MAX_DEPTH} deep"))),
            depth => Ok(JsonWriter { out: self.out, depth: depth + 1 }),
        }
    }

    fn close<E>(self, bracket: char) -> Result<(), E> {
        if self.out.ends_with(',') {
            self.out.pop();
        }
        self.out.push(bracket);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for JsonWriter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! write_as_displayed {
    ($($method:ident $type:ty),*) => {
        $(fn $method<E: de::Error>(self, value: $type) -> Result<(), E> { self.write(value) })*
    };
}

impl<'de> Visitor<'de> for JsonWriter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    write_as_displayed!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_i128 i128, visit_u128 u128);

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.write(Value::from(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        json::push_string(self.out, value);
        Ok(())
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.write(json::NULL)
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_bytes<E: de::Error>(self, _: &[u8]) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_some<D: Deserializer<'de>>(mut self, value: D) -> Result<(), D::Error> {
        self.nested()?.deserialize(value)
    }

    /// How a MessagePack extension type arrives.
    fn visit_newtype_struct<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        self.visit_some(value)
    }

    /// How a CBOR tag arrives: its number, then the value that it tags.
    fn visit_enum<A: EnumAccess<'de>>(mut self, tagged: A) -> Result<(), A::Error> {
        let (de::IgnoredAny, variant) = tagged.variant()?;
        variant.newtype_variant_seed(self.nested()?)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<(), A::Error> {
        self.out.push('[');
        while array.next_element_seed(self.nested()?)?.is_some() {
            self.out.push(',');
        }
        self.close(']')
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        self.out.push('{');
        loop {
            let key_start = self.out.len();
            if map.next_key_seed(self.nested()?)?.is_none() {
                return self.close('}');
            }
            // JSON keys are strings. A nested key is not quoted whole, as each level would double its escapes.
            if !self.out[key_start..].starts_with('"') {
                let key = self.out.split_off(key_start);
                json::push_string(self.out, if key.starts_with(['[', '{']) { "" } else { &key });
            }
            self.out.push(':');
            map.next_value_seed(self.nested()?)?;
            self.out.push(',');
        }
    }
}
