//! What a reload keeps.

use crate::sync::lock;
use anyhow::Result;
use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

/// The parts of a process that cost something to replace, such as links and warm engines, each under a digest of
/// all that it was built from. A part lasts for as long as a stack, or a request under way, holds it.
#[derive(Default)]
pub struct Instances(Mutex<HashMap<u64, Weak<dyn Any + Send + Sync>>>);

impl Instances {
    /// The part with this `digest`, or else a new one.
    pub fn keep<T: Any + Send + Sync>(&self, digest: u64, build: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let known = lock(&self.0).get(&digest).and_then(Weak::upgrade);
        if let Some(kept) = known.and_then(|part| part.downcast().ok()) {
            return Ok(kept);
        }
        let built = Arc::new(build()?);
        let mut parts = lock(&self.0);
        parts.retain(|_, part| part.strong_count() > 0);
        parts.insert(digest, Arc::<T>::downgrade(&built));
        Ok(built)
    }
}
