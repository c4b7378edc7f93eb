//! The framework that meshdog is composed from: messages, plugin traits, both roles of the mesh protocol's
//! session, and the compression, reconnect and logging layers. It knows no concrete format, transport or engine.
//!
//! To add a plugin, implement one of [`Codec`], [`Transport`], [`Cache`], [`Extension`], [`Engine`], [`Companion`]
//! or tower's `Layer`, and hand it to a [`Registry`].

pub mod ascii;
mod cache;
mod codec;
pub mod config;
pub mod context;
mod dispatcher;
pub mod doctor;
mod extension;
pub mod files;
pub mod hosts;
pub mod layers;
mod message;
pub mod monitor;
pub mod protocol;
pub mod registry;
mod service;
mod session;
mod sync;
#[cfg(feature = "testkit")]
pub mod testkit;
mod throttle;
mod transport;
pub mod video;

pub use cache::{Cache, CacheSpec, Contents};
pub use codec::{Codec, CodecFault};
pub use config::{Endpoint, NoOptions};
pub use context::Context;
pub use dispatcher::{Companion, Dispatcher};
pub use extension::{Extension, Outbox, Session};
pub use message::{Layout, Layouts, Message, Row, TaggedRow};
pub use monitor::Monitor;
pub use protocol::Role;
pub use registry::Registry;
pub use service::{Answer, Deadline, Handler, Origin, Request, Resolver, Source, Upgrade, Upgrader};
pub use session::{Dialect, Dialler, Heartbeat, OpenSession, Upstream, node};
pub use sync::{blocking, lock};
pub use throttle::Throttle;
pub use transport::{BadFrame, Connection, Duplex, Frame, FrameKind, Incoming, Link, Listener, Refused, Transport};
pub use video::Engine;

pub use anyhow::{self, Error, Result};
pub use async_trait::async_trait;
pub use {futures_util, http, tower, tracing};
