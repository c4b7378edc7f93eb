//! All that knows of video: the action `resolve`, and the rules, engines, gateway, address rule and cache behind it.
//!
//! It is built on the framework in the other modules, none of which imports it.

mod cache_entry;
mod engine;
mod engines;
pub mod fields;
mod gateway;
mod history;
mod job;
mod logging;
mod node;
mod plugins;
mod policy;
mod queue;
mod resolve_cache;
mod rules;
mod summary;
mod tracks;
mod watchdog;

pub use engine::{Engine, Media, Outcome};
pub use engines::{Engines, Extractor};
pub use gateway::{Gateway, GatewayHost, NodeHandle, Stream};
pub use history::{History, Video};
pub use job::{Delivery, Job, Player};
pub use logging::RequestLoggingLayer;
pub use node::{engine_service, node_action};
pub use plugins::register;
pub use policy::{Policy, PrivateHost, bound_address};
pub use resolve_cache::ResolveCache;
pub use rules::{Rule, Rules, Ruling};
pub use tracks::*;
pub use watchdog::{WORTH_A_TRY_AT_HOME, route_service, watchdog_actions};
