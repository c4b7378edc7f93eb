//! JSON Schemas for options.
//!
//! They are worked out from `Deserialize`, which every plugin's options have, so no plugin needs a derive for them.

mod probe;

use probe::{Offer, Probe, Reply, Shape, Step};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// No key, and no choice, is spelt so.
const NONSENSE: &str = "\0";
/// It ends the search in a list or map that holds its own type.
const DEEPEST: usize = 16;

/// The schema of a `T`. Where `T` takes values of several types in a way of its own, any value fits.
pub fn of<T: DeserializeOwned>() -> Value {
    Tracer { probe: |probe| T::deserialize(probe).err(), path: Vec::new(), structs: Vec::new() }.schema()
}

/// The schema of a [`List`](super::List) of `item`.
pub fn one_or_many(item: Value) -> Value {
    json!({"anyOf": [{"type": "array", "items": item}, item]})
}

/// The schema of a [`Name`](super::Name) that must be one of `names`.
pub fn name_among(names: &[&str]) -> Value {
    let in_any_case = |letter: char| match letter.is_ascii_lowercase() {
        true => format!("[{letter}{}]", letter.to_ascii_uppercase()),
        false => regex_lite::escape(&letter.to_string()).replace(r"\-", "-"),
    };
    let spellings = Vec::from_iter(names.iter().map(|name| name.chars().map(in_any_case).collect::<String>()));
    match names {
        [] => json!(false),
        _ => {
            json!({"type": "string", "anyOf": [{"enum": names}, {"pattern": format!(r"^\s*({})\s*$", spellings.join("|"))}]})
        }
    }
}

struct Tracer {
    probe: fn(Probe) -> Option<Reply>,
    path: Vec<Step>,
    /// The structs on the path, so that one which holds itself is not followed for ever.
    structs: Vec<&'static str>,
}

impl Tracer {
    fn schema(&mut self) -> Value {
        let Some(Reply::Expects(shape)) = self.offer(Offer::Nothing).filter(|_| self.path.len() < DEEPEST) else {
            return json!({});
        };
        match shape {
            Shape::Any => json!({}),
            Shape::Boolean => json!({"type": "boolean"}),
            Shape::Unsigned { most } => {
                let refuses_zero = matches!(self.offer(Offer::Zero), Some(Reply::InvalidValue));
                json!({"type": "integer", "minimum": u8::from(refuses_zero), "maximum": most})
            }
            Shape::Signed { most } => json!({"type": "integer", "minimum": -most - 1, "maximum": most}),
            Shape::Number => json!({"type": "number"}),
            Shape::Text => match self.offer(Offer::Text(NONSENSE)) {
                Some(Reply::UnknownVariant(names)) => name_among(names),
                _ => json!({"type": "string"}),
            },
            Shape::Secret => {
                let table = |key: &str| json!({"type": "object", "properties": {key: {"type": "string"}}, "required": [key], "additionalProperties": false});
                json!({"anyOf": [{"type": "string"}, table("file"), table("env")]})
            }
            Shape::Array => json!({"type": "array", "items": self.within(Step::Element, Self::schema)}),
            Shape::OneOrMany => one_or_many(self.within(Step::Element, Self::schema)),
            Shape::Map => json!({"type": "object", "additionalProperties": self.within(Step::Element, Self::schema)}),
            Shape::Struct { name, .. } if self.structs.contains(&name) => json!({"type": "object"}),
            Shape::Struct { name, fields } => self.table(name, fields),
            Shape::Enum(variants) => {
                let holds_data = |&variant| matches!(self.offer(Offer::Text(variant)), Some(Reply::WrongType));
                match variants.iter().any(holds_data) {
                    true => json!({"anyOf": [{"enum": variants}, {"type": "object"}]}),
                    false => json!({"enum": variants}),
                }
            }
        }
    }

    fn table(&mut self, name: &'static str, fields: &[&'static str]) -> Value {
        self.structs.push(name);
        let property = |&field: &&'static str| (field.into(), self.within(Step::Field(field), Self::schema));
        let properties: Map<_, _> = fields.iter().map(property).collect();
        self.structs.pop();
        let unknown = self.within(Step::Field(NONSENSE), |tracer| tracer.offer(Offer::Nothing));
        let is_open = !matches!(unknown, Some(Reply::UnknownField));
        json!({"type": "object", "properties": properties, "additionalProperties": is_open})
    }

    fn within<T>(&mut self, step: Step, look: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(step);
        let found = look(self);
        self.path.pop();
        found
    }

    fn offer(&self, offer: Offer) -> Option<Reply> {
        (self.probe)(Probe { path: &self.path, offer })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{List, Span, UserPath};
    use serde::Deserialize;
    use std::collections::BTreeMap;
    use std::num::NonZeroU8;

    #[test]
    #[expect(dead_code, reason = "only their shape is read")]
    fn options_are_described_without_a_derive_or_a_default() {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Options {
            #[serde(rename = "count")]
            workers: NonZeroU8,
            offset: u8,
            waits: List<Span>,
            files: Option<BTreeMap<String, UserPath>>,
            mode: Mode,
            children: Vec<Options>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "lowercase")]
        enum Mode {
            Off,
            Every(u32),
        }

        let text = json!({"type": "string"});
        let properties = json!({
            "count": {"type": "integer", "minimum": 1, "maximum": 255},
            "offset": {"type": "integer", "minimum": 0, "maximum": 255},
            "waits": {"anyOf": [{"type": "array", "items": text}, text]},
            "files": {"type": "object", "additionalProperties": text},
            "mode": {"anyOf": [{"enum": ["off", "every"]}, {"type": "object"}]},
            "children": {"type": "array", "items": {"type": "object"}},
        });
        assert_eq!(of::<Options>(), json!({"type": "object", "properties": properties, "additionalProperties": false}));
    }
}
