//! A request on its way to whatever serves it, and its answer on the way back.

mod callers;
mod origin;

pub use callers::{Deadline, Following, Progress};
pub(crate) use origin::Client;
pub use origin::Origin;

use crate::extension::Outbox;
use crate::fields::request::{CORRELATION_ID, WRAPPER_DEADLINE_MS};
use crate::fields::{ID, refusal};
use crate::handler::Handler;
use crate::message::Message;
use crate::panics::Panicked;
use crate::protocol::{action, reason};
use crate::route::{Route, Scope};
use anyhow::Result;
use std::any::Any;
use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::time::Instant;

/// What request layers wrap, in both roles. An error reaches the caller as `internal_error`.
pub type Resolver = Handler<Request, Answer>;

/// A caller's message, with what is known of the call. Dropping the call means that the caller has left.
#[derive(Clone, Debug)]
pub struct Request {
    content: Arc<Content>,
    /// When it arrived.
    pub received: Instant,
    /// When the caller stops waiting.
    pub deadline: Deadline,
    /// Tells its callers how it is going.
    pub progress: Progress,
    /// In a node, how many requests it was counted as. See [`Action::cost`](crate::Action::cost).
    pub cost: u32,
    /// Who asked: in a node the link, and in a watchdog a caller that reads more than one line.
    pub origin: Option<Arc<Origin>>,
    /// In a watchdog, the nodes that it is for. A layer may choose another of the [`Routes`](crate::route::Routes).
    pub route: Option<Route>,
    /// How it crosses a link.
    pub exchange: Exchange,
}

/// What the clones of a request share.
#[derive(Clone, Debug)]
struct Content {
    message: Message,
    key: OnceLock<Arc<str>>,
    view: OnceLock<Arc<dyn Any + Send + Sync>>,
}

/// What a session must know of a request's action.
#[derive(Clone, Copy, Debug)]
pub struct Exchange {
    /// Its name.
    pub action: &'static str,
    /// See [`Action::answers`](crate::Action::answers).
    pub answers: &'static [&'static str],
    /// Whether the request uses protocol v2 or later, so that a node must be told the version.
    pub is_versioned: bool,
}

/// That of `resolve`, which every node serves.
impl Default for Exchange {
    fn default() -> Self {
        Self { action: action::RESOLVE, answers: &[action::RESOLVED], is_versioned: false }
    }
}

impl Request {
    /// The longest that any caller waits.
    pub const LONGEST_WAIT: Duration = Duration::from_secs(90);

    /// A request that a caller has just made. Its deadline leaves the caller time to act on a refusal.
    pub fn new(message: Message) -> Self {
        let wait = Self::wait_of(&message);
        Self::waiting(message, wait)
    }

    /// A request that is made on behalf of this one: for the same caller, by the same deadline.
    pub fn child(&self, message: Message) -> Self {
        // Whoever shares the child's trip must not hear of its siblings, or move their deadline.
        let (deadline, progress) = callers::waiting_until(self.deadline.at());
        progress.add_follower(&self.progress);
        Self { content: Content::new(message), deadline, progress, ..self.clone() }
    }

    /// The caller's message.
    pub fn message(&self) -> &Message {
        &self.content.message
    }

    /// The message, for a layer to change before it passes the request on.
    pub fn message_mut(&mut self) -> &mut Message {
        let content = Arc::make_mut(&mut self.content);
        content.key.take();
        content.view.take();
        &mut content.message
    }

    /// The text that requests share if they agree in all but `id`, `correlation_id` and `wrapper_deadline_ms`.
    pub fn key(&self) -> &Arc<str> {
        let per_caller = |name: &str| [ID.name, CORRELATION_ID.name, WRAPPER_DEADLINE_MS.name].contains(&name);
        self.content.key.get_or_init(|| self.message().sorted_fields_except(per_caller).into())
    }

    /// The message as `read` reads it. That is done once, unless the message is changed.
    pub fn view<T: Any + Send + Sync, E>(&self, read: impl FnOnce(&Message) -> Result<T, E>) -> Result<Arc<T>, E> {
        if let Some(view) = self.content.view.get().and_then(|view| view.clone().downcast().ok()) {
            return Ok(view);
        }
        let view = Arc::new(read(self.message())?);
        self.content.view.set(view.clone()).ok();
        Ok(view)
    }

    /// How long the caller that wrote `message` can be kept waiting.
    pub(crate) fn wait_of(message: &Message) -> Duration {
        WRAPPER_DEADLINE_MS.get(message).map_or(Duration::from_secs(15), |milliseconds| {
            let allowed = Duration::from_millis(milliseconds as u64);
            Self::LONGEST_WAIT.min(allowed - Duration::from_millis(500).min(allowed / 2))
        })
    }

    pub(crate) fn waiting(message: Message, wait: Duration) -> Self {
        let received = Instant::now();
        let (deadline, progress) = callers::waiting_until(received + wait);
        Self {
            content: Content::new(message),
            received,
            deadline,
            progress,
            cost: 1,
            origin: None,
            route: None,
            exchange: Exchange::default(),
        }
    }
}

impl Content {
    fn new(message: Message) -> Arc<Self> {
        Arc::new(Self { message, key: OnceLock::new(), view: OnceLock::new() })
    }
}

/// The message that ends a request. Its `id` is set to the caller's own at the end.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The message.
    pub message: Message,
    /// How it was come by.
    pub source: Source,
    /// Whose cache entries it belongs among: in a watchdog, those of the upstream URL that gave it.
    pub scope: Scope,
    /// In a watchdog, the link to the node that gave it.
    pub link: Option<Outbox>,
}

/// How an answer was come by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// It was made for this request.
    Fresh,
    /// An identical request made the trip.
    Shared,
    /// A cache held it.
    Cached,
}

impl From<Message> for Answer {
    fn from(message: Message) -> Self {
        Self { message, source: Source::Fresh, scope: Scope::default(), link: None }
    }
}

impl Answer {
    /// A `fallback_native`. See [`Message::refusal`].
    pub fn refusal(reason: &str, public_message: &str) -> Self {
        Message::refusal(reason, public_message).into()
    }

    /// The refusal for a caller whose deadline has passed.
    pub fn too_late() -> Self {
        Self::refusal(reason::CLIENT_DEADLINE_EXCEEDED, "No answer came in time.")
    }

    /// The cause is logged and not sent, as it may name a path or a server.
    pub(crate) fn or_internal_error(outcome: Result<Self>) -> Self {
        outcome.unwrap_or_else(|error| {
            if !error.is::<Panicked>() {
                tracing::warn!("a plugin failed: {error:#}");
            }
            Self::refusal(reason::INTERNAL_ERROR, "A plugin failed; the log says why.")
        })
    }

    /// Whether it is a `resolved`.
    pub fn is_resolved(&self) -> bool {
        self.message.action() == action::RESOLVED
    }

    /// The reason, if it is a refusal.
    pub fn reason(&self) -> Option<Cow<'_, str>> {
        (self.message.action() == action::FALLBACK_NATIVE).then(|| refusal::REASON.text(&self.message))
    }
}

impl Message {
    /// A `fallback_native` answer, still without an `id`.
    pub fn refusal(reason: &str, public_message: &str) -> Self {
        Self::new(action::FALLBACK_NATIVE).and(refusal::REASON, reason).and(refusal::PUBLIC_MESSAGE, public_message)
    }
}
