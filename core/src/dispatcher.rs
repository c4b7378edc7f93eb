//! The table of actions, by which the pipe and a node's links hand each request to what serves it.

use crate::context::Context;
use crate::extension::Outbox;
use crate::fields::ID;
use crate::fields::request::WANTS_PROGRESS;
use crate::message::{Layouts, Message};
use crate::panics::guard_future;
use crate::protocol::{Role, reason};
use crate::request::{Answer, Exchange, Origin, Request};
use crate::route::Route;
use crate::sync::Current;
use anyhow::{Error, Result, anyhow};
use async_trait::async_trait;
use std::sync::Arc;
use tokio::sync::Semaphore;
use tracing::debug;

/// How many requests a process serves at once that nobody waits for.
const MAX_UNAWAITED: usize = 16;

/// One kind of request. Its registered name is the `action` of the messages that ask for it.
///
/// A watchdog takes it from its callers, and sends it on to a node whose welcome lists that name.
#[async_trait]
pub trait Action: Send + Sync + 'static {
    /// The actions of the messages that answer it, beside `fallback_native`, which may answer any request.
    /// With none, it is a notice: its caller gets no answer, and need not stay.
    fn answers(&self) -> &'static [&'static str];

    /// Which end calls [`serve`](Self::serve). An action that the watchdog serves never crosses the link.
    fn served_by(&self) -> Role {
        Role::Node
    }

    /// How many requests this one counts as, against a node's limits.
    fn cost(&self, _request: &Message) -> u32 {
        1
    }

    /// Declares the array layouts of its answers. Without any, they travel as JSON.
    fn layouts(&self, _layouts: &mut Layouts) -> Result<()> {
        Ok(())
    }

    /// Whether the watchdog's callers read the lines that it sends to [`Origin::outbox`] ahead of the answer.
    fn streams(&self) -> bool {
        false
    }

    /// Answers `request`, perhaps through other actions: see [`Dispatcher::call`]. The future is dropped when the
    /// caller leaves. A [`BadField`](crate::BadField) becomes a node's `protocol_error`.
    async fn serve(&self, request: Request, dispatcher: &Dispatcher) -> Result<Answer>;
}

/// Something that runs beside a watchdog or node, such as another way in for callers.
#[async_trait]
pub trait Companion: Send + Sync + 'static {
    /// Runs until there is nothing left to do. It returns promptly once the dispatcher's [`Context::shutdown`] is
    /// cancelled, as it is when the process stops or a reload replaces the companion. An error is logged.
    async fn run(&self, dispatcher: Dispatcher) -> Result<()>;
}

/// What one config makes of each action.
#[derive(Clone, Default)]
pub struct Actions {
    /// Each under its name.
    pub table: Vec<(&'static str, Arc<dyn Action>)>,
    /// In a watchdog, the route that each request starts with.
    pub route: Option<Route>,
}

/// Hands requests to the actions of the config as it stands. Clones share one table.
#[derive(Clone)]
pub struct Dispatcher {
    actions: Arc<Current<Actions>>,
    context: Arc<Context>,
}

/// The permits for [`Dispatcher::prefetch`].
struct Unawaited(Arc<Semaphore>);

impl Default for Unawaited {
    fn default() -> Self {
        Self(Semaphore::new(MAX_UNAWAITED).into())
    }
}

/// The action that a message asks for.
pub(crate) struct Entry {
    pub name: &'static str,
    pub action: Arc<dyn Action>,
    route: Option<Route>,
}

impl Dispatcher {
    /// A dispatcher for `actions`.
    pub fn new(actions: Actions, context: Context) -> Self {
        Self { actions: Arc::new(Current::new(actions)), context: context.into() }
    }

    /// The process.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The same table, for a part of the process that has a context of its own.
    pub fn with_context(&self, context: Context) -> Self {
        Self { actions: self.actions.clone(), context: context.into() }
    }

    /// Serves later requests with `actions`. Those under way finish with the ones that they began with.
    pub fn replace(&self, actions: Actions) {
        self.actions.replace(actions);
    }

    /// Serves `request`. A node has already counted it against its limits, if it is the [child](Request::child) of one.
    pub async fn call(&self, request: Request) -> Answer {
        match self.find(request.message()) {
            Some(entry) => Answer::or_internal_error(entry.serve(request, self).await),
            None => Answer::refusal(reason::UNSUPPORTED_ACTION, "No plugin serves that action."),
        }
    }

    /// Serves `request` in the background and drops its answer, which a cache may keep. Returns false, and does
    /// nothing, if 16 such requests are under way.
    pub fn prefetch(&self, request: Request) -> bool {
        let Ok(permit) = self.context.shared::<Unawaited>().0.clone().try_acquire_owned() else { return false };
        let dispatcher = self.clone();
        self.context.tasks.spawn(async move {
            let call = tokio::time::timeout_at(request.deadline.at(), dispatcher.call(request));
            dispatcher.context.shutdown.run_until_cancelled(call).await;
            drop(permit);
        });
        true
    }

    /// The one answer to a caller's line, with the caller's own `id`; or `None` for a notice, which gets none.
    /// `line` is what [`Message::parse`] made of it. Dropping the future means that the caller has left.
    pub async fn answer(&self, line: Result<Message>) -> Option<Message> {
        match line {
            Ok(message) => self.answer_with(self.find(&message), message, None).await,
            Err(error) => Some(not_a_request(&error)),
        }
    }

    /// Like [`answer`](Self::answer), for a caller that is sent each `progress` through `outbox` meanwhile.
    pub async fn answer_with_progress(&self, mut message: Message, outbox: Outbox) -> Option<Message> {
        message.remove(WANTS_PROGRESS.name);
        self.answer_with(self.find(&message), message, Some(outbox)).await
    }

    /// `outbox` takes the lines of an action that streams, and the progress of any other.
    pub(crate) async fn answer_with(
        &self,
        entry: Option<Entry>,
        message: Message,
        outbox: Option<Outbox>,
    ) -> Option<Message> {
        let mut request = Request::new(message);
        let has_outbox = outbox.is_some();
        match outbox {
            Some(outbox) if entry.as_ref().is_some_and(|entry| entry.action.streams()) => {
                request.origin = Some(Arc::new(Origin { address: None, member: None, outbox }));
            }
            Some(outbox) => request.progress.listen(outbox, &ID.text(request.message())),
            None => {}
        }
        let asked = request.clone();
        let mut answer = match entry {
            None => not_a_request(&anyhow!("its `action` is not `resolve`, or one that protocol.actions lists")),
            Some(entry) if entry.is_notice() => {
                Answer::or_internal_error(entry.serve(request, self).await);
                return None;
            }
            Some(entry) => tokio::select! {
                biased;
                answer = entry.serve(request, self) => Answer::or_internal_error(answer).message,
                () = self.context.shutdown.cancelled() => {
                    Message::refusal(reason::SERVER_UNREACHABLE, "The watchdog is stopping.")
                }
            },
        };
        if has_outbox {
            asked.progress.stop_listening();
        }
        answer.copy_from(asked.message(), ID.name);
        Some(answer)
    }

    pub(crate) fn find(&self, message: &Message) -> Option<Entry> {
        let actions = self.actions.get();
        let wanted = message.action();
        let (name, action) = actions.table.iter().find(|(name, _)| *name == wanted)?;
        Some(Entry { name, action: action.clone(), route: actions.route.clone() })
    }
}

impl Entry {
    pub fn is_notice(&self) -> bool {
        self.action.answers().is_empty()
    }

    pub async fn serve(self, mut request: Request, dispatcher: &Dispatcher) -> Result<Answer> {
        request.route = self.route;
        request.exchange = Exchange { action: self.name, answers: self.action.answers(), is_versioned: false };
        guard_future(self.name, self.action.serve(request, dispatcher)).await?
    }
}

pub(crate) fn not_a_request(error: &Error) -> Message {
    debug!("a caller's line is not a request: {error:#}");
    Message::refusal(reason::INTERNAL_ERROR, &format!("The line is not a request: {error:#}"))
}
