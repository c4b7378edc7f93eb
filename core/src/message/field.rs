//! A typed view of one field.

use super::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::borrow::Cow;
use std::marker::PhantomData;

/// The most that a node reads of any one field.
pub const MAX_FIELD_BYTES: usize = 16 << 10;

/// The name and the type of a field, so that each is stated once. `Field<str>` is text that is read in place.
///
/// ```
/// # use meshdog_core::{Field, Message};
/// const PERCENT: Field<u8> = Field::new("percent");
/// let message = Message::new("progress").and(PERCENT, &40);
/// assert_eq!(PERCENT.get(&message), Some(40));
/// ```
pub struct Field<T: ?Sized> {
    /// What it is called on the wire.
    pub name: &'static str,
    kind: PhantomData<fn(&T)>,
}

/// Why a node does not accept a request. The watchdog is sent a `protocol_error` that names the field.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{reason}: {field}")]
pub struct BadField {
    /// `invalid_field` or `oversize_field`.
    pub reason: &'static str,
    /// Its name.
    pub field: &'static str,
}

/// What a [`Field`] can be set to.
pub trait FieldValue {
    /// Sets the field `name` of `message` to this.
    fn write(&self, message: &mut Message, name: &str);
}

impl FieldValue for str {
    fn write(&self, message: &mut Message, name: &str) {
        message.set_str(name, self);
    }
}

impl<T: Serialize> FieldValue for T {
    fn write(&self, message: &mut Message, name: &str) {
        message.set(name, self);
    }
}

impl<T: FieldValue + ?Sized> Field<T> {
    /// The field called `name`.
    pub const fn new(name: &'static str) -> Self {
        Self { name, kind: PhantomData }
    }

    /// Whether `message` has it, of any type.
    pub fn is_in(&self, message: &Message) -> bool {
        message.raw(self.name).is_some()
    }

    /// Sets it in `message`.
    pub fn set(&self, message: &mut Message, value: &T) {
        value.write(message, self.name);
    }

    /// The error for a request that lacks it, or has a wrong one.
    pub fn invalid(&self) -> BadField {
        BadField { reason: "invalid_field", field: self.name }
    }

    /// The error for a request in which it is too long.
    pub fn oversize(&self) -> BadField {
        BadField { reason: "oversize_field", field: self.name }
    }

    /// Reads it strictly, as a `V`: it may be absent, but not of another type or over 16 KiB.
    pub fn parse<V: DeserializeOwned>(&self, request: &Message) -> Result<Option<V>, BadField> {
        match request.raw(self.name) {
            None => Ok(None),
            Some(value) if value.len() > MAX_FIELD_BYTES => Err(self.oversize()),
            Some(value) => serde_json::from_str(value).map_err(|_| self.invalid()),
        }
    }
}

impl<T: Serialize + DeserializeOwned> Field<T> {
    /// Its value, if it is there and a `T`.
    pub fn get(&self, message: &Message) -> Option<T> {
        message.get(self.name)
    }

    /// Its value, read as strictly as by [`parse`](Self::parse).
    pub fn read(&self, request: &Message) -> Result<Option<T>, BadField> {
        self.parse(request)
    }
}

impl Field<str> {
    /// Its text, if it is there and a string.
    pub fn get<'a>(&self, message: &'a Message) -> Option<Cow<'a, str>> {
        message.str(self.name)
    }

    /// Its text, or none.
    pub fn text<'a>(&self, message: &'a Message) -> Cow<'a, str> {
        self.get(message).unwrap_or_default()
    }
}

impl Message {
    /// This message with `field` set to `value`.
    pub fn and<T: FieldValue + ?Sized>(mut self, field: Field<T>, value: &T) -> Self {
        field.set(&mut self, value);
        self
    }

    /// Like [`and`](Self::and), if there is a value.
    pub fn and_some<T: FieldValue + ?Sized>(self, field: Field<T>, value: Option<&T>) -> Self {
        match value {
            Some(value) => self.and(field, value),
            None => self,
        }
    }
}
