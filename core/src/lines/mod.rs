//! The line server, behind the pipe and any other way in: a caller writes one line of JSON, and reads one.

mod caller;
mod intake;

pub use caller::{Caller, StreamCaller};

use crate::dispatcher::{Dispatcher, Entry, not_a_request};
use crate::extension::Outbox;
use crate::fields::ID;
use crate::fields::request::WANTS_PROGRESS;
use crate::message::Message;
use crate::protocol::reason;
use crate::request::Request;
use intake::Intake;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use tokio::sync::{Notify, Semaphore, mpsc};
use tokio::time::{sleep, timeout};

/// Callers whose line has been read, and who wait for its answer.
const MAX_WAITING: usize = 8192;
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
/// A caller is watched for hanging up after at most this long. Most answers come sooner, and spare that work.
const WATCH_AFTER: Duration = Duration::from_millis(100);

/// Serves callers. All the servers of a process share one set of limits.
#[derive(Clone)]
pub struct LineServer {
    dispatcher: Dispatcher,
    limits: Arc<Limits>,
}

struct Limits {
    intake: Intake,
    waiting: Semaphore,
    /// One timer for all callers: a timer each would wake the runtime once more for every resolve.
    tick: Notify,
    is_ticking: AtomicBool,
}

impl Default for Limits {
    fn default() -> Self {
        let waiting = Semaphore::new(MAX_WAITING);
        Self { intake: Intake::new(), waiting, tick: Notify::new(), is_ticking: false.into() }
    }
}

impl LineServer {
    /// A server that answers through `dispatcher`.
    pub fn new(dispatcher: Dispatcher) -> Self {
        Self { limits: dispatcher.context().shared(), dispatcher }
    }

    /// Serves `caller` in the background, as one of the tasks that the process waits for.
    pub fn spawn(&self, caller: impl Caller) {
        self.dispatcher.context().tasks.spawn(self.clone().serve(caller));
    }

    /// Turns away the `count` callers that have taken longest over their line. Returns whether there was any.
    pub fn shed(&self, count: usize) -> bool {
        self.limits.intake.shed(count)
    }

    async fn serve(self, mut caller: impl Caller) {
        let (line, _share) = match self.limits.intake.read(&mut caller).await {
            Ok(line) => (Message::parse(line.bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line.bytes)), line.share),
            Err(error) => (Err(error), None),
        };
        let permit = self.limits.waiting.try_acquire();
        let answer = match line {
            Err(error) => Some(not_a_request(&error)),
            Ok(message) if permit.is_err() => Some(refuse_crowd(&message)),
            Ok(message) => match self.dispatcher.find(&message) {
                Some(entry) if entry.action.streams() => Box::pin(self.stream(entry, message, &mut caller)).await,
                Some(entry) if !entry.is_notice() && WANTS_PROGRESS.get(&message) == Some(true) => {
                    Box::pin(self.answer_with_progress(message, &mut caller)).await
                }
                entry => self.answer(entry, message, &mut caller).await,
            },
        };
        if let Some(answer) = answer {
            timeout(WRITE_TIMEOUT, caller.write_all(line_of(answer).as_bytes())).await.ok();
        }
    }

    async fn answer(&self, entry: Option<Entry>, message: Message, caller: &mut impl Caller) -> Option<Message> {
        // A notice is acted on even though its sender leaves at once.
        let awaits_answer = !entry.as_ref().is_some_and(Entry::is_notice);
        let hung_up = async {
            self.limits.next_tick().await;
            Box::pin(caller.hung_up()).await;
        };
        tokio::select! {
            biased;
            answer = self.dispatcher.answer_with(entry, message, None) => answer,
            () = hung_up, if awaits_answer => None,
        }
    }

    async fn answer_with_progress(&self, message: Message, caller: &mut impl Caller) -> Option<Message> {
        let (outbox, reports) = Outbox::channel();
        let answer = write_ahead_of(self.dispatcher.answer_with_progress(message, outbox), reports, caller);
        timeout(Request::LONGEST_WAIT + WRITE_TIMEOUT, answer).await.ok()?
    }

    async fn stream(&self, entry: Entry, message: Message, caller: &mut impl Caller) -> Option<Message> {
        let (outbox, lines) = Outbox::channel();
        let answer = write_ahead_of(self.dispatcher.answer_with(Some(entry), message, Some(outbox)), lines, caller);
        self.dispatcher.context().shutdown.run_until_cancelled(answer).await?
    }
}

/// Writes `lines` until they end, and then returns the answer. The work goes on while the caller does not read.
async fn write_ahead_of(
    answer: impl Future<Output = Option<Message>>,
    mut lines: mpsc::Receiver<Message>,
    caller: &mut impl Caller,
) -> Option<Message> {
    let write = async {
        loop {
            let line = tokio::select! {
                line = lines.recv() => line,
                () = caller.hung_up() => return None,
            };
            let Some(line) = line else { return Some(()) };
            caller.write_all(line_of(line).as_bytes()).await.ok()?;
        }
    };
    let ((), answer) = tokio::try_join!(async { write.await.ok_or(()) }, async { answer.await.ok_or(()) }).ok()?;
    Some(answer)
}

impl Limits {
    async fn next_tick(self: &Arc<Self>) {
        let tick = self.tick.notified();
        if !self.is_ticking.swap(true, SeqCst) {
            let limits = self.clone();
            tokio::spawn(async move {
                sleep(WATCH_AFTER).await;
                limits.is_ticking.store(false, SeqCst);
                limits.tick.notify_waiters();
            });
        }
        tick.await;
    }
}

fn line_of(message: Message) -> String {
    message.into_json() + "\n"
}

fn refuse_crowd(request: &Message) -> Message {
    let mut refusal = Message::refusal(reason::INTERNAL_ERROR, &format!("{MAX_WAITING} callers are already waiting."));
    refusal.copy_from(request, ID.name);
    refusal
}
