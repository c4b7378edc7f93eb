//! The framework that meshdog is composed from: messages, plugin traits, both roles of the mesh protocol's
//! session, and the compression, reconnect and logging layers. It knows no concrete format, transport or engine,
//! and only the module [`video`] knows of video.
//!
//! To add a plugin, implement one of [`Codec`], [`Transport`], [`Cache`], [`Extension`], [`Action`], [`Engine`],
//! [`Companion`] or tower's `Layer`, and hand it to a [`Registry`]. The root holds what those traits need.

pub mod ascii;
mod cache;
mod codec;
pub mod config;
pub mod context;
pub mod contract;
pub mod dispatcher;
pub mod doctor;
mod extension;
pub mod fields;
pub mod files;
mod filter;
mod handler;
pub mod hosts;
pub mod instances;
pub mod layers;
pub mod lines;
mod message;
pub mod monitor;
pub mod names;
pub mod panics;
pub mod protocol;
pub mod reassembly;
pub mod registry;
pub mod request;
pub mod route;
pub mod router;
pub mod session;
mod store;
mod sync;
pub mod tcp_socket;
#[cfg(feature = "testkit")]
pub mod testkit;
mod throttle;
mod transport;
#[cfg(unix)]
pub mod unix_socket;
mod upgrade;
pub mod video;

pub use cache::{Cache, CacheSpec, Contents};
pub use codec::{Codec, CodecFault, Format};
pub use config::{Endpoint, NoOptions};
pub use context::Context;
pub use dispatcher::{Action, Companion, Dispatcher};
pub use extension::{Extension, Outbox, Session};
pub use handler::Handler;
pub use message::{BadField, Field, FieldValue, Layout, Layouts, Message, Row, TaggedRow};
pub use monitor::Monitor;
pub use protocol::Role;
pub use registry::Registry;
pub use request::{Answer, Request, Resolver};
pub use session::watchdog::Dialler;
pub use store::{Store, Usage};
pub use sync::{blocking, lock};
pub use throttle::Throttle;
pub use transport::{
    BadFrame, Connection, Duplex, Frame, FrameKind, Incoming, Link, Listener, Refused, Transport, Transports,
};
pub use upgrade::{Upgrade, Upgrader};
pub use video::Engine;

pub use anyhow::{self, Error, Result};
pub use async_trait::async_trait;
pub use {futures_util, http, tower, tracing};
