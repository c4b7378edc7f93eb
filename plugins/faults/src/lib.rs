//! The link layer `faults`, which damages a link on purpose, and in the same way for the same seed.

mod lane;
mod link;
mod options;

use lane::Lane;
use link::FaultyLink;
use meshdog_core::monitor::Counter;
use meshdog_core::tower::Layer;
use meshdog_core::{Connection, Monitor, Registry, Result, Upgrade, Upgrader, lock};
use options::{Direction, Options};
use std::sync::{Arc, Mutex};

/// Adds the link layer `faults`.
pub fn register(registry: &mut Registry) {
    registry.link_layer("faults", "Drops, delays, doubles, corrupts and cuts, from a seed", |options, context| {
        FaultsLayer::new(options, &context.monitor)
    });
}

#[derive(Clone)]
struct FaultsLayer {
    options: Options,
    /// Each link takes its seeds from here, so that a redial does not meet the same fault for ever.
    seeds: Arc<Mutex<fastrand::Rng>>,
    injected: Counter,
}

impl FaultsLayer {
    fn new(options: Options, monitor: &Monitor) -> Result<Self> {
        options.check()?;
        Ok(Self {
            seeds: Arc::new(fastrand::Rng::with_seed(options.seed).into()),
            injected: monitor.counter("faults_injected", "Frames that the layer `faults` has harmed"),
            options,
        })
    }

    async fn upgrade(self, upgrade: Upgrade, inner: Upgrader) -> Result<Connection> {
        let role = upgrade.role();
        let connection = inner.handle(upgrade).await?;
        let mut seeds = lock(&self.seeds);
        let mut lane = |direction| {
            // Both ends may have one seed, and should still not harm the same frames.
            let random = fastrand::Rng::with_seed(seeds.u64(..) ^ role as u64);
            Lane::new(self.options, direction, random, self.injected.clone())
        };
        let link = FaultyLink::new(connection.link, lane(Direction::Sent), lane(Direction::Received));
        Ok(Connection { link: Box::pin(link), ..connection })
    }
}

impl Layer<Upgrader> for FaultsLayer {
    type Service = Upgrader;

    fn layer(&self, inner: Upgrader) -> Upgrader {
        let layer = self.clone();
        inner.wrap(move |upgrade, inner| layer.clone().upgrade(upgrade, inner))
    }
}
