//! Turns a command line into a question for the watchdog.

use crate::call::Call;
use crate::json_call::JsonCall;
use crate::original::find::on_path;
use crate::vrchat::{self, Conditions};
use crate::ytdlp_settings::{has_config, has_proxy};
use serde_json::{Value, json};
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

/// Some sites take 25 s to resolve.
const URL_PATIENCE: Duration = Duration::from_secs(28);
/// The longest that a watchdog works on a request. A long playlist needs it, and the original would start over.
const JSON_PATIENCE: Duration = Duration::from_secs(90);

/// What the caller reads from stdout.
#[derive(Clone, Copy)]
pub enum Wanted {
    Url,
    Json,
}

pub struct Question {
    pub url: String,
    pub wanted: Wanted,
    /// The fields of the request that depend on the kind of call, as an object.
    pub fields: Value,
    pub patience: Duration,
}

impl Question {
    /// `None` if the call is one for the original.
    pub fn of(wrapper: &Path, arguments: &[OsString]) -> Option<Self> {
        match Call::parse(arguments) {
            Some(call) => Some(Self::for_url(wrapper, call)),
            None => Self::for_json(wrapper, JsonCall::parse(arguments)?),
        }
    }

    fn for_url(wrapper: &Path, call: Call) -> Self {
        let game = wrapper.parent().filter(|_| vrchat::is_its_ytdlp(wrapper)).map(Conditions::read);
        let fields = json!({
            "player": call.player(),
            "maxHeight": call.max_height(),
            "vrchat_format_arg": call.selector,
            "direct_only": game.as_ref().is_some_and(|game| !game.plays_any_host()).then_some(true),
            vrchat::FIELD: game.map_or(json!(false), |game| json!(game)),
        });
        Self { url: call.url, wanted: Wanted::Url, fields, patience: URL_PATIENCE }
    }

    fn for_json(wrapper: &Path, call: JsonCall) -> Option<Self> {
        if has_proxy() || (call.reads_config && has_config(on_path().chain([wrapper.into()]))) {
            return None;
        }
        let fields = json!({"ytdlp_args": call.options});
        Some(Self { url: call.url, wanted: Wanted::Json, fields, patience: JSON_PATIENCE })
    }
}
