//! The `resolve_cancel` and `extra_fields` protocol extensions for meshdog.

mod extra_fields;
mod resolve_cancel;

use meshdog_core::{NoOptions, Registry};

/// Registers both extensions.
pub fn register(registry: &mut Registry) {
    registry.extension(resolve_cancel::NAME, "Stops a node's work when the last caller leaves", |_: NoOptions, _| {
        Ok(resolve_cancel::ResolveCancel)
    });
    registry.extension(
        extra_fields::NAME,
        "Carries fields that have no slot through binary formats",
        |_: NoOptions, _| Ok(extra_fields::ExtraFields),
    );
}
