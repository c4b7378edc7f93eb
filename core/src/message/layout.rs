//! Which field goes in which slot of an array.

use super::{Message, Row, json};
use crate::protocol::{MAX_FIELDS, action};
use anyhow::{Context, Result, bail, ensure};
use std::borrow::Cow;
use std::collections::BTreeMap;

type Name = Cow<'static, str>;

/// The fields of one action in slot order, starting with `action` itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout(Vec<Name>);

impl Layout {
    /// The field of each slot.
    pub fn slots(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(AsRef::as_ref)
    }

    /// `message` as an array. Fields that have no slot are left out.
    pub fn row(&self, message: &Message) -> Row {
        let mut row = Row::with_capacity(message.text.len());
        self.slots().for_each(|name| row.push(message.raw(name).unwrap_or(json::NULL)));
        row
    }

    /// `row` as a message. A short row leaves the last fields out, and slots past the known ones are skipped.
    pub fn message(&self, row: &Row) -> Message {
        let mut message = Message::with_capacity(row.text_len() + 16 * self.0.len());
        for (name, value) in self.slots().zip(row.slots()).filter(|&(_, value)| value != json::NULL) {
            message.append(name, |text| text.push_str(value));
        }
        message
    }
}

/// The array layouts in force on a link: the protocol's own, and those that config and extensions add.
#[derive(Clone, Debug, PartialEq)]
pub struct Layouts(BTreeMap<Name, Layout>);

impl Default for Layouts {
    fn default() -> Self {
        const RESOLVED: &str = "action id url engine config container video_codec audio_codec protocol \
                                audio_channels bytes_estimate expires_at resolved_height";
        let layouts = [
            (action::RESOLVED, RESOLVED),
            (action::FALLBACK_NATIVE, "action id reason public_message"),
            (action::RESOLVE_LOG, "action id message"),
        ];
        Self(layouts.map(|(action, slots)| (action.into(), Layout(slots.split(' ').map(Cow::from).collect()))).into())
    }
}

impl Layouts {
    /// The layout of `action`.
    pub fn get(&self, action: &str) -> Option<&Layout> {
        self.0.get(action)
    }

    /// Every action that has a layout.
    pub fn actions(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(AsRef::as_ref)
    }

    /// Gives `action` a slot for each of `fields`, after those that it has: a layout only grows at its end.
    /// A new action starts with the slot `action`.
    pub fn add(&mut self, action: &str, fields: &[impl AsRef<str>]) -> Result<()> {
        ensure!(!action::CONTROL.contains(&action), "`{action}` always travels as JSON, so it has no layout");
        let layout = self.0.entry(action.to_owned().into()).or_insert_with(|| Layout(vec!["action".into()]));
        for field in fields.iter().map(AsRef::as_ref) {
            if layout.slots().any(|slot| slot == field) {
                bail!("`{action}` already has a slot for `{field}`; list only the fields that follow");
            }
            ensure!(layout.0.len() < MAX_FIELDS, "`{action}` has more than {MAX_FIELDS} slots");
            layout.0.push(field.to_owned().into());
        }
        Ok(())
    }

    /// `message` as an array, in the layout of its action.
    pub fn row(&self, message: &Message) -> Result<Row> {
        let action = message.action();
        Ok(self.get(&action).with_context(|| format!("`{action}` has no array layout"))?.row(message))
    }

    /// `row` as a message. Without a layout, its other slots are kept as the list `slots`, for people and
    /// extensions to look at. Of a control frame, only the action is read.
    pub fn message(&self, row: &Row) -> Result<Message> {
        let action = row.slots().next().and_then(json::string).context("the array does not start with an action")?;
        if let Some(layout) = self.get(&action) {
            return Ok(layout.message(row));
        }
        let mut message = Message::new(&action);
        let unnamed = Vec::from_iter(row.slots().skip(1));
        if !unnamed.is_empty() && !action::CONTROL.contains(&&*action) {
            message.set_compact("slots", &json::compact(&format!("[{}]", unnamed.join(",")))?);
        }
        Ok(message)
    }
}
