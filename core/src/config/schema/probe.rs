//! Asks a type's `Deserialize` what it expects at some place within it.
//!
//! A probe leads the type down one path, offers it at most one value there, and ends in an error that says what
//! happened. So it never has to make up a valid value.

use crate::config::values::{LIST, SECRET};
use figment::value::magic::{Magic, RelativePathBuf};
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, IntoDeserializer, Visitor};
use std::fmt::Display;
use std::iter::once;

/// The key of a map's entry. It passes for a name and for a URL.
const ANY_KEY: &str = "a:";

type Names = &'static [&'static str];

/// One step into a value.
#[derive(Clone, Copy)]
pub enum Step {
    Field(&'static str),
    /// An item of a list, or a value of a map.
    Element,
}

/// What is offered at the end of the path.
#[derive(Clone, Copy)]
pub enum Offer {
    Nothing,
    Zero,
    Text(&'static str),
}

/// How a probe ended.
#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
pub enum Reply {
    Expects(Shape),
    UnknownVariant(Names),
    UnknownField,
    WrongType,
    InvalidValue,
    Rejected,
}

#[derive(Debug)]
pub enum Shape {
    Any,
    Boolean,
    Unsigned { most: u64 },
    Signed { most: i64 },
    Number,
    Text,
    Secret,
    Array,
    OneOrMany,
    Map,
    Struct { name: &'static str, fields: Names },
    Enum(Names),
}

impl de::Error for Reply {
    fn custom<T: Display>(_: T) -> Self {
        Self::Rejected
    }

    fn invalid_type(_: de::Unexpected, _: &dyn de::Expected) -> Self {
        Self::WrongType
    }

    fn invalid_value(_: de::Unexpected, _: &dyn de::Expected) -> Self {
        Self::InvalidValue
    }

    fn unknown_variant(_: &str, variants: Names) -> Self {
        Self::UnknownVariant(variants)
    }

    fn unknown_field(_: &str, _: Names) -> Self {
        Self::UnknownField
    }
}

#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub path: &'a [Step],
    pub offer: Offer,
}

impl Probe<'_> {
    fn visit<'de, V: Visitor<'de>>(self, shape: Shape, visitor: V) -> Result<V::Value, Reply> {
        let Some((&step, path)) = self.path.split_first() else {
            return match (self.offer, shape) {
                (Offer::Nothing, shape) => Err(Reply::Expects(shape)),
                (Offer::Zero, _) => visitor.visit_u64(0),
                (Offer::Text(text), Shape::Enum(_)) => visitor.visit_enum(text.into_deserializer()),
                (Offer::Text(text), _) => visitor.visit_str(text),
            };
        };
        let inner = Self { path, ..self };
        match (step, shape) {
            (Step::Field(name), _) => visitor.visit_map(MapDeserializer::new(once((name, inner)))),
            (Step::Element, Shape::Map) => visitor.visit_map(MapDeserializer::new(once((ANY_KEY, inner)))),
            (Step::Element, _) => visitor.visit_seq(SeqDeserializer::new(once(inner))),
        }
    }
}

impl IntoDeserializer<'_, Reply> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! expects {
    ($($method:ident => $shape:expr),* $(,)?) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Reply> {
            self.visit($shape, visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Reply;

    expects! {
        deserialize_any => Shape::Any,
        deserialize_bool => Shape::Boolean,
        deserialize_u8 => Shape::Unsigned { most: u8::MAX.into() },
        deserialize_u16 => Shape::Unsigned { most: u16::MAX.into() },
        deserialize_u32 => Shape::Unsigned { most: u32::MAX.into() },
        deserialize_u64 => Shape::Unsigned { most: u64::MAX },
        deserialize_i8 => Shape::Signed { most: i8::MAX.into() },
        deserialize_i16 => Shape::Signed { most: i16::MAX.into() },
        deserialize_i32 => Shape::Signed { most: i32::MAX.into() },
        deserialize_i64 => Shape::Signed { most: i64::MAX },
        deserialize_f32 => Shape::Number,
        deserialize_f64 => Shape::Number,
        deserialize_char => Shape::Text,
        deserialize_str => Shape::Text,
        deserialize_string => Shape::Text,
        deserialize_seq => Shape::Array,
        deserialize_map => Shape::Map,
    }

    serde::forward_to_deserialize_any!(i128 u128 bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Reply> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Reply> {
        match name {
            LIST => self.visit(Shape::OneOrMany, visitor),
            SECRET => self.visit(Shape::Secret, visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Reply> {
        self.visit(if name == RelativePathBuf::NAME { Shape::Text } else { Shape::Struct { name, fields } }, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Reply> {
        self.visit(Shape::Enum(variants), visitor)
    }
}
