//! The framework that meshdog is composed from: messages, plugin traits, both roles of the mesh protocol's
//! session, and the compression, reconnect and logging layers. It knows no concrete format, transport or engine.
//!
//! To add a plugin, implement one of [`Codec`], [`Transport`], [`Cache`], [`Extension`], [`Engine`], [`Companion`]
//! or tower's `Layer`, and hand it to a [`Registry`].

pub mod ascii;
mod cache;
mod codec;
pub mod config;
mod context;
mod desk;
mod engine;
mod extension;
pub mod files;
pub mod layers;
mod message;
pub mod monitor;
pub mod policy;
pub mod protocol;
pub mod registry;
mod resolve_cache;
mod service;
mod session;
#[cfg(feature = "testkit")]
pub mod testkit;
mod transport;

pub use cache::{Cache, Contents, Shelf};
pub use codec::{Codec, CodecFault};
pub use config::{Endpoint, NoOptions};
pub use context::Context;
pub use desk::{Companion, Desk};
pub use engine::{Engine, Job, Media, Outcome, Player};
pub use extension::{Extension, Outbox, Role, Session};
pub use message::{Layout, Layouts, Message, Row, TaggedRow};
pub use monitor::Monitor;
pub use policy::Policy;
pub use registry::Registry;
pub use resolve_cache::{ResolveCache, Scope};
pub use service::{Answer, Deadline, Handler, Origin, Request, Resolver, Source, Upgrade, Upgrader, lock};
pub use session::{Dialect, Dialler, Heartbeat, OpenSession, Throttle, Upstream, node};
pub use transport::{BadFrame, Connection, Duplex, Frame, FrameKind, Incoming, Link, Listener, Refused, Transport};

pub use anyhow::{self, Error, Result};
pub use async_trait::async_trait;
pub use {futures_util, http, tower, tracing};
