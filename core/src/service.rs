//! The tower services that layers wrap.

use crate::protocol::{action, reason};
use crate::session::Meter;
use crate::session::node::Client;
use crate::sync::lock;
use crate::video::Scope;
use crate::{Connection, Endpoint, Incoming, Message, Outbox, Result, Role, Transport};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use http::HeaderMap;
use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::Instant;
use tower::{BoxError, Service, ServiceExt};

/// A tower service of any type, always ready and cheap to clone.
///
/// Cloning tower's own boxed services copies every layer beneath, for each request.
pub struct Handler<In, Out>(Arc<dyn Fn(In) -> BoxFuture<'static, Result<Out>> + Send + Sync>);

/// What request layers wrap, in both roles. An error reaches the caller as `internal_error`.
pub type Resolver = Handler<Request, Answer>;

/// What link layers wrap, in both roles.
pub type Upgrader = Handler<Upgrade, Connection>;

impl<In: Send + 'static, Out: 'static> Handler<In, Out> {
    /// A service from an async function.
    pub fn from_fn<F: Future<Output = Result<Out>> + Send + 'static>(
        call: impl Fn(In) -> F + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |input| call(input).boxed()))
    }

    /// Hides the type of `service`. Each call waits for a clone of it to be ready.
    pub fn new<S>(service: S) -> Self
    where
        S: Service<In, Response = Out, Error: Into<BoxError>, Future: Send> + Clone + Send + Sync + 'static,
    {
        match (&service as &dyn Any).downcast_ref::<Self>() {
            Some(handler) => handler.clone(),
            None => Self::from_fn(move |input| {
                service.clone().oneshot(input).map_err(|error| anyhow::Error::from_boxed(error.into()))
            }),
        }
    }

    /// This service with an async function in front, which is given each input and the service itself.
    pub fn wrap<F: Future<Output = Result<Out>> + Send + 'static>(
        self,
        around: impl Fn(In, Self) -> F + Send + Sync + 'static,
    ) -> Self {
        Self::from_fn(move |input| around(input, self.clone()))
    }

    /// Calls the service.
    pub fn handle(&self, input: In) -> BoxFuture<'static, Result<Out>> {
        (self.0)(input)
    }
}

impl<In, Out> Clone for Handler<In, Out> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<In, Out> Service<In> for Handler<In, Out> {
    type Response = Out;
    type Error = anyhow::Error;
    type Future = BoxFuture<'static, Result<Out>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, input: In) -> Self::Future {
        (self.0)(input)
    }
}

/// A `resolve` on its way through the request layers. Dropping the call means that the caller has left.
#[derive(Clone, Debug)]
pub struct Request {
    asked: Arc<Asked>,
    /// When it arrived.
    pub received: Instant,
    /// When the caller stops waiting.
    pub deadline: Deadline,
    /// In a node, who asked.
    pub origin: Option<Arc<Origin>>,
}

/// What the clones of a request share.
#[derive(Clone, Debug)]
struct Asked {
    message: Message,
    key: OnceLock<Arc<str>>,
}

impl Request {
    /// The longest that any caller waits.
    pub const LONGEST_WAIT: Duration = Duration::from_secs(90);

    /// A request that a caller has just made. Its deadline leaves the caller time to act on a refusal.
    pub fn new(message: Message) -> Self {
        let wait = message.get::<f64>("wrapper_deadline_ms").map_or(Duration::from_secs(15), |milliseconds| {
            let allowed = Duration::from_millis(milliseconds as u64);
            Self::LONGEST_WAIT.min(allowed - Duration::from_millis(500).min(allowed / 2))
        });
        Self::waiting(message, wait)
    }

    /// The caller's message.
    pub fn message(&self) -> &Message {
        &self.asked.message
    }

    /// The message, for a layer to change before it passes the request on.
    pub fn message_mut(&mut self) -> &mut Message {
        let asked = Arc::make_mut(&mut self.asked);
        asked.key.take();
        &mut asked.message
    }

    /// The text that requests share if they agree in all but `id`, `correlation_id` and `wrapper_deadline_ms`.
    pub fn key(&self) -> &Arc<str> {
        let per_caller = |name: &str| matches!(name, "id" | "correlation_id" | "wrapper_deadline_ms");
        self.asked.key.get_or_init(|| self.message().sorted_fields_except(per_caller).into())
    }

    pub(crate) fn waiting(message: Message, wait: Duration) -> Self {
        let received = Instant::now();
        Self {
            asked: Arc::new(Asked { message, key: OnceLock::new() }),
            received,
            deadline: Deadline(Arc::new(Mutex::new(received + wait))),
            origin: None,
        }
    }
}

/// When the last caller that waits for a request stops waiting. Clones share one time.
#[derive(Clone, Debug)]
pub struct Deadline(Arc<Mutex<Instant>>);

impl Deadline {
    /// The time, as it stands now.
    pub fn at(&self) -> Instant {
        *lock(&self.0)
    }

    /// Moves it to `later`, for a caller that joins a trip under way.
    pub fn extend_to(&self, later: Instant) {
        let mut at = lock(&self.0);
        *at = later.max(*at);
    }
}

/// The link that a node's request came from.
#[derive(Debug)]
pub struct Origin {
    /// The client's address, as trusted proxies report it. `None` means this machine.
    pub address: Option<std::net::IpAddr>,
    /// Sends messages to the client.
    pub outbox: Outbox,
    pub(crate) client: Arc<Client>,
}

/// A `resolved` or `fallback_native` on its way back. Its `id` is set to the caller's own at the end.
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

    /// The cause is logged and not sent, as it may name a path or a server.
    pub(crate) fn or_internal_error(outcome: Result<Self>) -> Self {
        outcome.unwrap_or_else(|error| {
            tracing::warn!("a layer failed: {error:#}");
            Self::refusal(reason::INTERNAL_ERROR, "A layer failed; the log says why.")
        })
    }

    /// Whether it holds a playable URL.
    pub fn is_resolved(&self) -> bool {
        self.message.action() == action::RESOLVED
    }
}

/// A link about to be opened, on its way through the link layers.
///
/// In a watchdog a layer adds to `offer` and then reads the connection's headers. In a node it reads `offer` and
/// adds to `answer`. Either way it may then wrap the link.
pub struct Upgrade {
    /// What is dialled, or listened on.
    pub endpoint: Endpoint,
    /// The watchdog's headers.
    pub offer: HeaderMap,
    /// The node's headers; unused in a watchdog.
    pub answer: HeaderMap,
    opening: Opening,
    pub(crate) meter: Meter,
}

enum Opening {
    Dial(Arc<dyn Transport>),
    Accept(Box<dyn Incoming>),
}

impl Upgrade {
    /// A watchdog's upgrade.
    pub fn dial(transport: Arc<dyn Transport>, endpoint: Endpoint, offer: HeaderMap) -> Self {
        Self { endpoint, offer, answer: HeaderMap::new(), opening: Opening::Dial(transport), meter: Meter::default() }
    }

    /// A node's upgrade, after `offer` has been read from `incoming`.
    pub fn accept(incoming: Box<dyn Incoming>, endpoint: Endpoint, offer: HeaderMap) -> Self {
        Self { endpoint, offer, answer: HeaderMap::new(), opening: Opening::Accept(incoming), meter: Meter::default() }
    }

    /// Which end this is.
    pub fn role(&self) -> Role {
        match self.opening {
            Opening::Dial(_) => Role::Watchdog,
            Opening::Accept(_) => Role::Node,
        }
    }

    /// Has the transport open the link. This is what lies beneath the last link layer.
    pub async fn complete(self) -> Result<Connection> {
        let connection = match self.opening {
            Opening::Dial(transport) => transport.dial(&self.endpoint, self.offer).await?,
            Opening::Accept(incoming) => {
                let link = incoming.accept(self.answer.clone()).await?;
                Connection { endpoint: self.endpoint, headers: self.answer, link }
            }
        };
        Ok(connection.filtered(self.meter))
    }
}
