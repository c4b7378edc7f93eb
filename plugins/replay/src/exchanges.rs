//! The requests of a recording, each with what the node sent for it.

use meshdog_core::Message;
use meshdog_core::fields::{ID, refusal};
use meshdog_core::monitor::recording::{Entry, Event};
use meshdog_core::names::Names;
use meshdog_core::protocol::{action, reason};
use meshdog_core::video::fields::{URL, resolve};
use meshdog_core::video::{Job, Media, Outcome, Player};
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use url::Url;

static REASONS: Names = Names::new();

/// What the node sent for one request. Times count from the request.
pub struct Exchange {
    /// The messages with the request's `id` that came before its answer.
    pub progress: Vec<(Duration, Message)>,
    pub took: Duration,
    pub outcome: Outcome,
}

#[derive(Default)]
pub struct Exchanges(HashMap<Url, Vec<Series>>);

/// The exchanges for one URL, player and height, in the order of their answers.
struct Series {
    wish: (Player, Option<u32>),
    exchanges: Vec<Exchange>,
    played: AtomicUsize,
}

struct Unanswered<'a> {
    entry: &'a Entry,
    request: Message,
    progress: Vec<(Duration, Message)>,
}

impl Exchanges {
    pub fn new(recording: &[Entry]) -> Self {
        let mut all = Self::default();
        let mut unanswered = HashMap::new();
        for (entry, message) in recording.iter().filter_map(|entry| Some((entry, entry.message()?))) {
            let key = (entry.link, ID.text(&message).into_owned());
            if entry.event == Event::Sent {
                if message.action() == action::RESOLVE {
                    unanswered.insert(key, Unanswered { entry, request: message, progress: Vec::new() });
                }
            } else if let Some(mut asked) = unanswered.remove(&key) {
                let took = entry.since(asked.entry);
                match outcome_of(&message) {
                    Some(outcome) => all.add(&asked.request, Exchange { progress: asked.progress, took, outcome }),
                    None => {
                        asked.progress.push((took, message));
                        unanswered.insert(key, asked);
                    }
                }
            }
        }
        all
    }

    /// The next exchange for the job's URL, from those for its player and height if there are any. The last repeats.
    pub fn next_for(&self, job: &Job) -> Option<&Exchange> {
        let of_url = self.0.get(&job.url)?;
        let series = of_url.iter().find(|series| series.wish == (job.player, job.max_height)).or(of_url.first())?;
        series.exchanges.get(series.played.fetch_add(1, Relaxed)).or(series.exchanges.last())
    }

    fn add(&mut self, request: &Message, exchange: Exchange) {
        let Ok(url) = URL.text(request).parse() else { return };
        let player = request.get(resolve::PLAYER.name).unwrap_or(Player::Avpro);
        let wish = (player, resolve::MAX_HEIGHT.get(request).filter(|&height| height > 0));
        let of_url = self.0.entry(url).or_default();
        match of_url.iter_mut().find(|series| series.wish == wish) {
            Some(series) => series.exchanges.push(exchange),
            None => of_url.push(Series { wish, exchanges: vec![exchange], played: 0.into() }),
        }
    }
}

/// `None` for a message that does not end its request.
fn outcome_of(message: &Message) -> Option<Outcome> {
    let reason = match &*message.action() {
        action::RESOLVED => return Some(Media::read(message).into()),
        action::FALLBACK_NATIVE => REASONS.keep(&refusal::REASON.text(message)).unwrap_or(reason::INTERNAL_ERROR),
        action::PROTOCOL_ERROR => reason::PROTOCOL_ERROR,
        action::RATE_LIMITED => reason::RATE_LIMITED,
        _ => return None,
    };
    Some(Outcome::Refused { reason, message: refusal::PUBLIC_MESSAGE.text(message).into() })
}
