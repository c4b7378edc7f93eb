//! Reading a `resolve` into a job.

use crate::Message;
use crate::protocol::action;
use crate::video::{Job, Player};
use serde::Deserialize;
use url::Url;

const MAX_ID_BYTES: usize = 256;
const MAX_FIELD_BYTES: usize = 16 << 10;

/// Why a request is not accepted.
#[derive(Debug, thiserror::Error)]
#[error("{reason}: {field}")]
pub struct BadField {
    reason: &'static str,
    field: &'static str,
}

impl BadField {
    pub fn protocol_error(&self, request: &Message) -> Message {
        let mut error =
            Message::new(action::PROTOCOL_ERROR).with_str("reason", self.reason).with_str("field", self.field);
        if request.raw("id").is_some_and(|id| id.len() <= MAX_FIELD_BYTES) {
            error.copy_from(request, "id");
        }
        error
    }
}

/// The fields of a request, checked.
pub struct Fields<'a> {
    pub version: u32,
    url: Url,
    player: Option<Player>,
    max_height: Option<u32>,
    selector: Option<String>,
    protocols: Option<Vec<String>>,
    codecs: Option<Vec<String>>,
    max_audio_channels: Option<u32>,
    request: &'a Message,
}

impl<'a> Fields<'a> {
    pub fn read(request: &'a Message) -> Result<Self, BadField> {
        let missing = |field| BadField { reason: "invalid_field", field };
        if read::<String>(request, "id")?.ok_or(missing("id"))?.len() > MAX_ID_BYTES {
            return Err(BadField { reason: "oversize_field", field: "id" });
        }
        Ok(Self {
            url: read(request, "url")?.ok_or(missing("url"))?,
            version: read(request, "protocol_version")?.unwrap_or(1),
            player: read(request, "player")?,
            max_height: read(request, "maxHeight")?,
            selector: read(request, "vrchat_format_arg")?,
            protocols: read(request, "accept_protocols")?,
            codecs: read(request, "accept_codecs")?,
            max_audio_channels: read(request, "max_audio_channels")?,
            request,
        })
    }

    /// A zero or an empty value limits nothing, so it counts as absent.
    pub fn into_job(self) -> Job {
        let defaults = Job::new(self.url, self.player.unwrap_or(Player::Avpro));
        Job {
            max_height: self.max_height.filter(|&height| height > 0),
            selector: self.selector.filter(|selector| !selector.trim().is_empty()),
            protocols: self.protocols.filter(|list| !list.is_empty()).unwrap_or(defaults.protocols),
            codecs: self.codecs.filter(|list| !list.is_empty()).unwrap_or(defaults.codecs),
            max_audio_channels: self
                .max_audio_channels
                .filter(|&count| count > 0)
                .unwrap_or(defaults.max_audio_channels),
            request: self.request.clone(),
            ..defaults
        }
    }
}

fn read<'a, T: Deserialize<'a>>(request: &'a Message, field: &'static str) -> Result<Option<T>, BadField> {
    match request.raw(field) {
        None => Ok(None),
        Some(value) if value.len() > MAX_FIELD_BYTES => Err(BadField { reason: "oversize_field", field }),
        Some(value) => serde_json::from_str(value).map_err(|_| BadField { reason: "invalid_field", field }),
    }
}
