//! The `playback_feedback` extension, for both roles.

use crate::gateway::GameRequests;
use crate::log::loads::LoadOutcome;
use crate::log::tail::LONGEST_URL;
use crate::playback::{FEEDBACK, Playback};
use meshdog_core::protocol::action;
use meshdog_core::{Context, Extension, Message, Role, Session};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::Instant;

/// Each eviction may be a trip to a shared cache, and makes the node resolve again.
const EVICTIONS_PER_WINDOW: u32 = 30;
const WINDOW: Duration = Duration::from_mins(1);
const EVICTIONS_AT_ONCE: usize = 64;

#[derive(Clone)]
pub struct Feedback {
    playback: Arc<Playback>,
    game_requests: GameRequests,
    context: Context,
    /// Shared by every link.
    evicting: Arc<Semaphore>,
    window_began: Instant,
    evictions: u32,
}

impl Feedback {
    pub fn new(context: &Context) -> Self {
        Self {
            playback: context.shared(),
            game_requests: GameRequests::new(context),
            context: context.clone(),
            evicting: Arc::new(Semaphore::new(EVICTIONS_AT_ONCE)),
            window_began: Instant::now(),
            evictions: 0,
        }
    }

    /// Feedback past a limit is dropped, as it is never answered.
    fn take(&mut self, feedback: &Message) -> Option<()> {
        let kind = feedback.str("kind")?;
        [LoadOutcome::LoadFailure, LoadOutcome::SilentStall].iter().find(|failure| failure.name() == kind)?;
        let url = feedback.str("url").filter(|url| url.len() <= LONGEST_URL)?.into_owned();
        if self.window_began.elapsed() >= WINDOW {
            self.window_began = Instant::now();
            self.evictions = 0;
        }
        if self.evictions == EVICTIONS_PER_WINDOW {
            return None;
        }
        self.evictions += 1;
        let permit = self.evicting.clone().try_acquire_owned().ok()?;
        let resolves = self.context.resolves();
        self.context.tasks.spawn(async move {
            resolves.evict(&url).await;
            drop(permit);
        });
        Some(())
    }
}

impl Extension for Feedback {
    fn needs_hello(&self) -> bool {
        false
    }

    fn started(&mut self, session: &mut Session, _: &Message, _: &Message) {
        if session.role() == Role::Watchdog {
            self.playback.add_link(session.outbox());
        }
    }

    fn outgoing(&mut self, session: &mut Session, mut message: Message) -> Option<Message> {
        if session.role() == Role::Watchdog && message.action() == action::RESOLVE {
            self.game_requests.settle_without_layer(&mut message);
        }
        Some(message)
    }

    fn incoming(&mut self, session: &mut Session, message: Message) -> Option<Message> {
        if session.role() == Role::Watchdog || message.action() != FEEDBACK {
            return Some(message);
        }
        self.take(&message);
        None
    }
}
