//! The caches of one process, by the names that `meshdog cache` gives them.

use anyhow::{Context, ensure};
use meshdog_core::config::Name;
use meshdog_core::video::Gateway;
use meshdog_core::{Cache, Engine, Result, Store, Usage};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The plugins that may have a [`Store`]. Several may go by one name.
#[derive(Clone)]
pub struct Stores(pub Vec<(&'static str, Owner)>);

#[derive(Clone)]
pub enum Owner {
    Cache(Arc<dyn Cache>),
    Engine(Arc<dyn Engine>),
    Gateway(Arc<dyn Gateway>),
}

/// What `meshdog cache` asks.
#[derive(Default, Serialize, Deserialize)]
pub struct Query {
    pub clears: bool,
    /// With none, it is of every cache.
    pub names: Vec<Name>,
}

/// What one cache held, before any clearing.
#[derive(Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Stores {
    /// A cache that fails does not keep the others from being cleared.
    pub async fn answer(&self, query: &Query) -> Result<Vec<Row>> {
        let is_listed = |owner: &Owner| matches!(owner, Owner::Cache(_)) || owner.store().is_some();
        let listed = Vec::from_iter(self.0.iter().filter(|(_, owner)| is_listed(owner)));
        let mut known = Vec::from_iter(listed.iter().map(|(name, _)| *name));
        known.dedup();
        for name in &query.names {
            ensure!(known.contains(&&**name), "unknown cache `{name}`; the choices are {}", known.join(", "));
        }
        let mut rows = Vec::new();
        for (name, owner) in listed {
            if query.names.is_empty() || query.names.contains(&Name::from(*name)) {
                let outcome = owner.answer(query.clears).await;
                let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
                rows.push(Row { name: name.to_string(), usage: outcome.unwrap_or_default(), error });
            }
        }
        Ok(rows)
    }
}

impl Owner {
    fn store(&self) -> Option<&dyn Store> {
        match self {
            Self::Cache(cache) => cache.store(),
            Self::Engine(engine) => engine.store(),
            Self::Gateway(gateway) => gateway.store(),
        }
    }

    async fn answer(&self, clears: bool) -> Result<Usage> {
        let store = self.store().context("its plugin can neither count nor clear it")?;
        let usage = store.usage().await?;
        if clears {
            store.clear().await?;
        }
        Ok(usage)
    }
}
