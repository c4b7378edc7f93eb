//! Offering a job to each engine in turn, behind a queue that is fair between clients.

use super::Parts;
use super::job::Fields;
use crate::protocol::reason;
use crate::video::{Outcome, Policy};
use crate::{Answer, Engine, Request, Resolver, Result};
use futures_util::future::OptionFuture;
use std::sync::{Arc, Once};
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

pub struct Engines {
    stations: Vec<Station>,
    policy: Policy,
}

struct Station {
    name: &'static str,
    engine: Arc<dyn Engine>,
    running: Semaphore,
    waiting: Semaphore,
    started: Once,
}

impl Engines {
    pub fn new(parts: &Parts) -> Self {
        let station = |(name, engine): &(&'static str, Arc<dyn Engine>)| Station {
            name,
            engine: engine.clone(),
            started: Once::new(),
            running: Semaphore::new(engine.concurrency().clamp(1, Semaphore::MAX_PERMITS)),
            waiting: Semaphore::new(Semaphore::MAX_PERMITS.min(parts.limits.queue.get() as usize)),
        };
        Self { stations: parts.engines.iter().map(station).collect(), policy: parts.context.policy() }
    }

    pub fn start(&self) {
        self.stations.iter().for_each(Station::start);
    }

    pub async fn stop(&self) {
        for station in self.stations.iter().filter(|station| station.started.is_completed()) {
            station.engine.stop().await;
        }
    }

    pub fn into_resolver(self: Arc<Self>) -> Resolver {
        Resolver::from_fn(move |request| self.clone().resolve(request))
    }

    async fn resolve(self: Arc<Self>, request: Request) -> Result<Answer> {
        let mut job = Fields::read(request.message())?.into_job();
        job.outbox = request.origin.as_ref().map(|origin| origin.outbox.clone());
        if !matches!(job.url.scheme(), "http" | "https") {
            return Ok(Answer::refusal(reason::EXTRACTOR_UNSUPPORTED, "Only http and https URLs are resolved."));
        }
        if !self.policy.allows_host(&job.url) {
            return Ok(Answer::refusal(reason::ADDRESS_REFUSED, "The URL names a private address."));
        }
        let mut explanation = None;
        for (index, station) in self.stations.iter().enumerate() {
            let lane = request.origin.as_ref().and_then(|origin| origin.client.lanes.get(index));
            let Some(_turn) = station.turn(lane).await else {
                return Ok(Answer::refusal(reason::NODE_BUSY, "The node has too much to do."));
            };
            station.start();
            let mut outcome = station.engine.resolve(&job).await;
            while let Outcome::Tracks(tracks) = outcome {
                outcome = tracks.otherwise;
            }
            match outcome {
                Outcome::Tracks(_) => {}
                Outcome::Resolved(media) => return Ok(media.into_message(station.name).into()),
                Outcome::Refused { reason, message } => {
                    return Ok(Answer::refusal(reason, &message));
                }
                Outcome::Pass(why) => explanation = why.or(explanation),
            }
        }
        Ok(Answer::refusal(
            reason::EXTRACTOR_UNSUPPORTED,
            explanation.as_deref().unwrap_or("No engine takes this URL."),
        ))
    }
}

impl Station {
    fn start(&self) {
        self.started.call_once(|| self.engine.start());
    }

    /// The semaphore is first come, first served, and each client's lane lets one job up to it: a round robin.
    async fn turn(&self, lane: Option<&Mutex<()>>) -> Option<SemaphorePermit<'_>> {
        let _waiting = self.waiting.try_acquire().ok()?;
        let _lane = OptionFuture::from(lane.map(Mutex::lock)).await;
        self.running.acquire().await.ok()
    }
}
