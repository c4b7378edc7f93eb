//! The engine `replay`, which answers as the node in a recording did.

mod exchanges;

use exchanges::{Exchange, Exchanges};
use meshdog_core::anyhow::Context;
use meshdog_core::config::UserPath;
use meshdog_core::fields::ID;
use meshdog_core::monitor::recording;
use meshdog_core::protocol::action;
use meshdog_core::video::{Job, Outcome};
use meshdog_core::{Engine, Registry, async_trait};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

/// Adds the engine `replay`.
pub fn register(registry: &mut Registry) {
    registry.engine("replay", "Answers as the node in a recording did", |options: Options, _| {
        let file = options.file.context("set `file` to a recording, which `meshdog tap --record FILE` makes")?;
        Ok(Replay { exchanges: Exchanges::new(&recording::read(&file)?), is_paced: options.paced })
    });
}

/// `[plugins.replay]`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    file: Option<UserPath>,
    /// Whether each message takes as long as it did.
    paced: bool,
}

struct Replay {
    exchanges: Exchanges,
    is_paced: bool,
}

#[async_trait]
impl Engine for Replay {
    async fn resolve(&self, job: &Job) -> Outcome {
        let Some(Exchange { progress, took, outcome }) = self.exchanges.next_for(job) else {
            return Outcome::Pass(Some("The recording has no answer for this URL.".into()));
        };
        let started = Instant::now();
        let wait = async |offset: Duration| {
            if self.is_paced {
                sleep_until(started + offset).await;
            }
        };
        for (offset, message) in progress {
            wait(*offset).await;
            if message.action() == action::PROGRESS {
                job.progress.report(message);
            } else if let Some(outbox) = &job.outbox {
                let mut message = message.clone();
                message.copy_from(&job.request, ID.name);
                outbox.send_when_ready(message).await;
            }
        }
        wait(*took).await;
        outcome.clone()
    }
}
