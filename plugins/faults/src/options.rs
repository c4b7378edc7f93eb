//! `[plugins.faults]`.

use meshdog_core::Result;
use meshdog_core::anyhow::ensure;
use meshdog_core::config::Span;
use serde::{Deserialize, Serialize};

/// Each of the five faults has a chance for each frame, from 0 to 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub seed: u64,
    pub drop: f64,
    pub delay: f64,
    pub double: f64,
    pub corrupt: f64,
    pub cut: f64,
    pub max_delay: Span,
    pub direction: Direction,
    /// How many frames pass unharmed at the start of a link, in each direction.
    pub spare: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Sent,
    Received,
    Both,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            drop: 0.0,
            delay: 0.0,
            double: 0.0,
            corrupt: 0.0,
            cut: 0.0,
            max_delay: Span::millis(500),
            direction: Direction::Both,
            spare: 1,
        }
    }
}

impl Options {
    pub fn check(&self) -> Result<()> {
        let Self { drop, delay, double, corrupt, cut, .. } = *self;
        for (key, chance) in [("drop", drop), ("delay", delay), ("double", double), ("corrupt", corrupt), ("cut", cut)]
        {
            ensure!((0.0..=1.0).contains(&chance), "`{key}` is a chance from 0 to 1, such as 0.05, and not {chance}");
        }
        Ok(())
    }
}
