//! A wire format for meshdog: a message's slots in postcard.

mod abi;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Serialize, Deserialize)]
enum Slot {
    Null,
    Text(String),
    Json(String),
}

/// A JSON array, as the payload of a frame.
fn encode(array: &[u8]) -> Result<Vec<u8>> {
    let to_slot = |value: &RawValue| match serde_json::from_str(value.get()) {
        Ok(None) => Slot::Null,
        Ok(Some(text)) => Slot::Text(text),
        Err(_) => Slot::Json(value.get().into()),
    };
    let values: Vec<&RawValue> = serde_json::from_slice(array)?;
    Ok(postcard::to_stdvec(&Vec::from_iter(values.into_iter().map(to_slot)))?)
}

/// The payload of a frame, as a JSON array.
fn decode(payload: &[u8]) -> Result<Vec<u8>> {
    let to_value = |slot| match slot {
        Slot::Null => Ok(RawValue::NULL.to_owned()),
        Slot::Text(text) => to_raw_value(&text),
        Slot::Json(json) => RawValue::from_string(json),
    };
    let slots: Vec<Slot> = postcard::from_bytes(payload)?;
    let values: serde_json::Result<Vec<_>> = slots.into_iter().map(to_value).collect();
    Ok(serde_json::to_vec(&values?)?)
}
