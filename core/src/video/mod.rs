//! All that knows of video: the action `resolve`, and the engines, gateway, address rule and cache behind it.
//!
//! It is built on the framework in the other modules, none of which imports it.

mod engine;
mod gateway;
mod job;
mod policy;
mod resolve_cache;
mod tracks;

pub use engine::{Engine, Media, Outcome};
pub use gateway::{Gateway, GatewayHost, NodeHandle};
pub use job::{Delivery, Job, Player};
pub use policy::{Policy, PrivateHost, bound_address};
pub use resolve_cache::{ResolveCache, Scope};
pub use tracks::*;
