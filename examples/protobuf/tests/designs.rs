//! Two other ways to carry the protocol in protobuf, and the rule that the obvious form of each breaks.

use meshdog::anyhow::{Context, bail, ensure};
use meshdog::{Codec, Layouts, Message, Result, contract};
use prost::Message as _;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Fields by name, as `google.protobuf.Struct` holds them.
struct ByName {
    /// `Struct` has no other kind of number.
    has_only_doubles: bool,
}

#[derive(prost::Message)]
struct Fields {
    #[prost(btree_map = "string, message", tag = "1")]
    fields: BTreeMap<String, Field>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Field {
    #[prost(double, optional, tag = "1")]
    double: Option<f64>,
    #[prost(string, tag = "2")]
    json: String,
}

impl Codec for ByName {
    fn encode(&self, message: &Message, _: &Layouts) -> Result<Vec<u8>> {
        let to_field = |json: &str| match json.parse().ok().filter(|_| self.has_only_doubles) {
            None => Field { double: None, json: json.into() },
            double => Field { double, json: String::new() },
        };
        let fields = message.fields().map(|(name, json)| (name.into(), to_field(json))).collect();
        Ok(Fields { fields }.encode_to_vec())
    }

    fn decode(&self, payload: &[u8], _: &Layouts) -> Result<Message> {
        let mut message = Message::default();
        for (name, field) in Fields::decode(payload)?.fields {
            let json = field.double.map_or(field.json, |double| double.to_string());
            message.set(&name, serde_json::from_str::<Value>(&json)?);
        }
        Ok(message)
    }
}

/// A type for each action.
struct Typed {
    /// Whether `encode` fails on a field that the schema lacks.
    is_strict: bool,
}

#[derive(prost::Message)]
struct Envelope {
    #[prost(message, optional, tag = "1")]
    resolved: Option<Strings>,
    #[prost(message, optional, tag = "2")]
    fallback_native: Option<Strings>,
    #[prost(message, optional, tag = "3")]
    resolve_log: Option<Strings>,
}

/// It stands for the three types, with the protocol's own fields in their order.
#[derive(prost::Message)]
struct Strings {
    #[prost(string, repeated, tag = "1")]
    json: Vec<String>,
}

impl Codec for Typed {
    fn encode(&self, message: &Message, layouts: &Layouts) -> Result<Vec<u8>> {
        let known = Layouts::default().row(message)?;
        let is_whole = layouts.row(message)?.slots().skip(known.slots().count()).all(|slot| slot == "null");
        ensure!(is_whole || !self.is_strict, "the schema lacks a field");
        let fields = Some(Strings { json: known.slots().skip(1).map(String::from).collect() });
        let envelope = match &*message.action() {
            "resolved" => Envelope { resolved: fields, ..Envelope::default() },
            "fallback_native" => Envelope { fallback_native: fields, ..Envelope::default() },
            "resolve_log" => Envelope { resolve_log: fields, ..Envelope::default() },
            other => bail!("the schema lacks `{other}`"),
        };
        Ok(envelope.encode_to_vec())
    }

    fn decode(&self, payload: &[u8], layouts: &Layouts) -> Result<Message> {
        let Envelope { resolved, fallback_native, resolve_log } = Envelope::decode(payload)?;
        let named = [("resolved", resolved), ("fallback_native", fallback_native), ("resolve_log", resolve_log)];
        let (action, fields) = named.into_iter().find_map(|(name, it)| Some((name, it?))).context("it is empty")?;
        layouts.message(&serde_json::from_str(&format!("[{},{}]", json!(action), fields.json.join(",")))?)
    }
}

fn broken_rule(codec: &dyn Codec) -> String {
    contract::check_codec(codec).unwrap_err().to_string()
}

#[test]
fn fields_may_travel_by_name_if_integers_keep_their_bits() {
    contract::check_codec(&ByName { has_only_doubles: false }).unwrap();
    assert!(broken_rule(&ByName { has_only_doubles: true }).contains("64 bits"));
}

#[test]
fn a_schema_may_be_fixed_if_it_refuses_what_it_cannot_carry() {
    contract::check_codec(&Typed { is_strict: true }).unwrap();
    assert!(broken_rule(&Typed { is_strict: false }).contains("never left out"));
}
