//! What is known of a registered plugin.

use crate::config::Settings;
use anyhow::Result;
use serde::Serialize;
use std::fmt;

/// The kinds of plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A wire format.
    Codec,
    /// A transport.
    Transport,
    /// A cache.
    Cache,
    /// A layer around `resolve`, or around the sessions beneath it.
    RequestLayer,
    /// A layer around each link.
    LinkLayer,
    /// An addition to the protocol.
    Extension,
    /// A kind of request.
    Action,
    /// An engine.
    Engine,
    /// Something that runs beside a watchdog or node.
    Companion,
    /// A gateway.
    Gateway,
    /// What provides other plugins, from files.
    Loader,
}

/// A registered plugin.
#[derive(Clone, Debug, Serialize)]
pub struct Plugin {
    /// What it is.
    pub kind: Kind,
    /// What config calls it.
    pub name: &'static str,
    /// What it does.
    pub summary: &'static str,
    /// The URL schemes of a transport.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub schemes: &'static [&'static str],
    /// The features that a node's welcome lists while it uses this link layer.
    #[serde(skip)]
    pub features: &'static [&'static str],
    /// The [loader](super::Registry::loader) that provides it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loader: Option<&'static str>,
    /// See [`Registry::switch_on`](super::Registry::switch_on).
    #[serde(skip)]
    pub switched_on_after: Option<&'static [&'static str]>,
    /// Makes the JSON Schema of its options.
    #[serde(skip)]
    pub schema: fn() -> serde_json::Value,
    #[serde(skip)]
    pub(super) read_options: fn(&Settings, &str) -> Result<serde_json::Value>,
}

impl Kind {
    /// Whether only a node runs it, be that embedded or hosted.
    pub fn is_of_node(self) -> bool {
        matches!(self, Self::Engine | Self::Gateway)
    }
}

impl Plugin {
    /// The key of the options that it is built from.
    pub fn key(&self) -> String {
        format!("plugins.{}", self.loader.unwrap_or(self.name))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Codec => "codec",
            Self::Transport => "transport",
            Self::Cache => "cache",
            Self::RequestLayer => "request layer",
            Self::LinkLayer => "link layer",
            Self::Extension => "extension",
            Self::Action => "action",
            Self::Engine => "engine",
            Self::Companion => "companion",
            Self::Gateway => "gateway",
            Self::Loader => "loader",
        })
    }
}
