//! Serving the pipe.

use super::intake::{Intake, Line};
use super::system::{Caller, Listener};
use super::{action, tap};
use anyhow::Context;
use meshdog_core::protocol::{action::RESOLVE, reason};
use meshdog_core::{Dispatcher, Message, Result, Throttle};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};
use tracing::warn;

/// Callers whose line has been read, and who wait for its answer.
const MAX_WAITING: usize = 8192;
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
/// A caller is watched for hanging up after at most this long. Most answers come sooner, and spare that work.
const WATCH_AFTER: Duration = Duration::from_millis(100);
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);

/// A pipe that has been claimed. Callers queue until it is served.
pub struct Pipe(Listener);

struct Server {
    dispatcher: Dispatcher,
    intake: Intake,
    waiting: Semaphore,
    /// One timer for all callers: a timer each would wake the runtime once more for every resolve.
    tick: Notify,
    tick_wanted: Notify,
}

impl Pipe {
    pub fn bind(path: &Path) -> Result<Self> {
        Listener::bind(path).map(Self).with_context(|| format!("cannot serve the pipe {}", path.display()))
    }

    /// Serves until the process begins to stop. Callers that are still owed an answer are among its tasks.
    pub async fn serve(mut self, dispatcher: Dispatcher) {
        let (shutdown, waiting) = (dispatcher.context().shutdown.clone(), Semaphore::new(MAX_WAITING));
        let server = Arc::new(Server {
            dispatcher,
            intake: Intake::new(),
            waiting,
            tick: Notify::new(),
            tick_wanted: Notify::new(),
        });
        let ticking = tokio::spawn(server.clone().keep_ticking());
        shutdown.run_until_cancelled(server.accept_all(&mut self.0)).await;
        server.intake.shed(usize::MAX);
        ticking.abort();
    }
}

impl Server {
    async fn accept_all(self: &Arc<Self>, listener: &mut Listener) {
        let mut complaints = Throttle::default();
        loop {
            match listener.accept().await {
                Ok(caller) => drop(self.dispatcher.context().tasks.spawn(self.clone().attend(caller))),
                Err(error) => {
                    if complaints.allows() {
                        warn!("cannot accept a caller: {error}");
                    }
                    // Descriptors have probably run out, and callers that say nothing have the least claim to theirs.
                    if self.intake.shed(16) { tokio::task::yield_now().await } else { sleep(ACCEPT_PAUSE).await }
                }
            }
        }
    }

    async fn keep_ticking(self: Arc<Self>) {
        loop {
            self.tick_wanted.notified().await;
            sleep(WATCH_AFTER).await;
            self.tick.notify_waiters();
        }
    }

    async fn attend(self: Arc<Self>, mut caller: Caller) {
        let (request, _share) = match self.intake.read(&mut caller).await {
            Ok(Line { bytes, share }) => (Message::parse(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes)), share),
            Err(error) => (Err(error), None),
        };
        let place = self.waiting.try_acquire();
        let context = self.dispatcher.context();
        let mut answer = match request.as_ref().map(Message::action).as_deref() {
            _ if place.is_err() => refuse_crowd(request).into_json(),
            Ok(action::TAP) => return Box::pin(tap::stream(caller, context)).await,
            Ok(action::STATUS) => serde_json::to_string(&context.monitor.status()).unwrap_or_default(),
            Ok(action::REFRESH) => {
                context.shared::<meshdog_core::context::Refresh>().signal();
                "{}".into()
            }
            _ => match self.dispatch(request, &mut caller).await {
                Some(answer) => answer.into_json(),
                None => return,
            },
        };
        answer.push('\n');
        timeout(WRITE_TIMEOUT, caller.write_all(answer.as_bytes())).await.ok();
    }

    async fn dispatch(&self, request: Result<Message>, caller: &mut Caller) -> Option<Message> {
        // A notice is acted on even though its sender leaves at once.
        let awaits_answer = request.as_ref().is_ok_and(|request| request.action() == RESOLVE);
        let hung_up = async {
            let tick = self.tick.notified();
            self.tick_wanted.notify_one();
            tick.await;
            Box::pin(caller.hung_up()).await;
        };
        tokio::select! {
            biased;
            answer = self.dispatcher.answer(request) => answer,
            () = hung_up, if awaits_answer => None,
        }
    }
}

fn refuse_crowd(request: Result<Message>) -> Message {
    let why = format!("{MAX_WAITING} callers are already waiting.");
    let mut refusal = Message::refusal(reason::INTERNAL_ERROR, &why);
    refusal.copy_from(&request.unwrap_or_default(), "id");
    refusal
}
