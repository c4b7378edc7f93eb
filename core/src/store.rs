//! What `meshdog cache` shows and clears.

use anyhow::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

/// What a cache, an engine or a gateway remembers, and could do without. It works before its plugin has been started.
#[async_trait]
pub trait Store: Send + Sync {
    /// How much it holds.
    async fn usage(&self) -> Result<Usage>;

    /// Forgets all of it, in memory and wherever it is saved.
    async fn clear(&self) -> Result<()>;
}

/// How much a [`Store`] holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// How many entries.
    pub entries: u64,
    /// Their size, if that is known.
    pub bytes: Option<u64>,
    /// Where they are: a file, a folder, a server, or `memory`.
    pub place: String,
}
