//! Contract tests for plugins. Each function panics, with the broken rule, if the plugin does not keep to it.

mod checks;
mod pair;

pub use checks::Kit;
pub use meshdog_core::testkit::*;
pub use pair::Pair;
