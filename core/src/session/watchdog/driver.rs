//! The task that owns a watchdog's link once it has been welcomed.

use super::handshake::Greeted;
use super::in_flight::InFlightRequests;
use super::liveness::{Health, Liveness};
use super::requests::{Command, OpenSession, Shared, rate_limited};
use crate::codec::CodecFault;
use crate::fields::{ID, error, limited, log};
use crate::message::{MAX_FIELD_BYTES, Message};
use crate::protocol::{action, reason};
use crate::session::wire::{Event, UnexpectedBinary};
use crate::sync::lock;
use crate::throttle::Throttle;
use anyhow::{Result, bail};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tracing::{debug, info, warn};

const QUEUED_COMMANDS: usize = 256;

struct Driver {
    link: Greeted,
    shared: Arc<Shared>,
    inbox: Inbox,
    liveness: Liveness,
    warnings: Throttle,
}

/// Tells every caller that the link is gone when it is dropped, even by a plugin's panic.
struct Inbox {
    commands: mpsc::Receiver<Command>,
    shared: Arc<Shared>,
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.commands.close();
        lock(&self.shared.in_flight).take_all(|_| true);
    }
}

pub fn spawn(link: Greeted) -> OpenSession {
    let (sender, commands) = mpsc::channel(QUEUED_COMMANDS);
    let context = link.upstream.context.clone();
    let shared = Arc::new(Shared {
        peer: link.peer.clone(),
        info: Arc::new(link.info.clone().into()),
        outbox: link.wire.outbox(),
        opened: Instant::now(),
        has_answered: false.into(),
        in_flight: InFlightRequests::new().into(),
    });
    let liveness = Liveness::new(link.upstream.heartbeat, Instant::now());
    let inbox = Inbox { commands, shared: shared.clone() };
    context.tasks.spawn(Driver { link, shared: shared.clone(), inbox, liveness, warnings: Throttle::default() }.run());
    OpenSession { shared, commands: sender }
}

impl Driver {
    async fn run(mut self) {
        let shutdown = self.link.upstream.context.shutdown.clone();
        // Driven as a whole, so that the token is polled once for each wake-up rather than for each frame.
        if let Some(Err(error)) = shutdown.run_until_cancelled(self.drive()).await
            && !shutdown.is_cancelled()
        {
            let mut history = lock(&self.link.peer.history);
            history.json_only |= error.is::<UnexpectedBinary>();
            history.broken_formats.extend(error.is::<CodecFault>().then(|| self.link.info.format.clone()));
            info!("lost the link to {} ({error:#})", self.link.info.url);
        }
        drop(self.inbox);
        self.link.wire.close().await;
    }

    async fn drive(&mut self) -> Result<()> {
        let mut timer = pin!(sleep_until(self.liveness.due(false)));
        loop {
            tokio::select! {
                biased;
                command = self.inbox.commands.recv(), if !self.link.wire.is_congested() => match command {
                    Some(Command::Send(request)) => {
                        self.link.wire.send(request)?;
                        self.liveness.hurry();
                        // Only ever brought forward here: a timer that rings early costs less than one reset per frame.
                        if self.liveness.due(true) < timer.deadline() {
                            timer.as_mut().reset(self.liveness.due(true));
                        }
                    }
                    Some(Command::Abandon(id)) => self.link.wire.hooks.abandoned(&id),
                    None => return Ok(()),
                },
                event = self.link.wire.next() => {
                    let event = event?;
                    if !matches!(event, Event::Drained) && self.liveness.heard(Instant::now()) {
                        timer.as_mut().reset(Instant::now());
                    }
                    if let Event::Frame(_, Some(message)) = event {
                        self.receive(message).await?;
                    }
                }
                () = &mut timer => {
                    let a_caller_waits = !lock(&self.shared.in_flight).is_empty();
                    match self.liveness.check(Instant::now(), a_caller_waits) {
                        Health::Alive => {}
                        Health::Ping => self.link.wire.send(Message::new(action::PING)).map(drop)?,
                        Health::Dead => bail!("the node did not answer a ping"),
                    }
                    timer.as_mut().reset(self.liveness.due(a_caller_waits));
                }
            }
        }
    }

    async fn receive(&mut self, message: Message) -> Result<()> {
        let id = ID.text(&message);
        match &*message.action() {
            action::RESOLVE_LOG if lock(&self.shared.in_flight).get(&id).is_some() => self.log(&message),
            action::PROGRESS if self.link.wire.carries_progress => self.report(&id, &message),
            action::PROTOCOL_ERROR => {
                let why = error::REASON.text(&message);
                let field = error::FIELD.text(&message);
                let problem = format!("The node did not accept a message: {why} `{field}`.");
                self.link.wire.complain(format_args!("{problem}"));
                if let Some(waiting) = lock(&self.shared.in_flight).take(&id) {
                    waiting.caller.send(Message::refusal(reason::PROTOCOL_ERROR, &problem)).ok();
                }
            }
            action::RATE_LIMITED => self.pause(&message),
            action::WELCOME if !self.link.is_welcomed => {
                Box::pin(self.link.accept(message)).await?;
                *lock(&self.shared.info) = self.link.info.clone();
            }
            other => {
                let Some(waiting) = lock(&self.shared.in_flight).take_answered(&id, other) else {
                    self.link.wire.complain(format_args!("dropped `{other}` with the id `{id}`, which nobody awaits"));
                    return Ok(());
                };
                self.shared.has_answered.store(true, Relaxed);
                waiting.caller.send(message).ok();
            }
        }
        Ok(())
    }

    fn report(&mut self, id: &str, report: &Message) {
        // Each caller is sent a copy, and may have many waiting.
        if report.as_json().len() > MAX_FIELD_BYTES {
            return self.link.wire.complain(format_args!("dropped a `progress` of over 16 KiB"));
        }
        let progress = lock(&self.shared.in_flight).get(id).map(|waiting| waiting.progress.clone());
        progress.inspect(|progress| progress.report(report));
    }

    fn log(&mut self, line: &Message) {
        let text = log::MESSAGE.text(line);
        match log::LEVEL.text(line) == "warning" && self.warnings.allows() {
            true => warn!("{text}"),
            false => debug!("[node] {text}"),
        }
    }

    fn pause(&mut self, limit: &Message) {
        let action = limited::MESH_ACTION.text(limit);
        let seconds = limited::RETRY_AFTER_SECONDS.get(limit).and_then(|seconds| seconds.as_f64());
        let seconds = seconds.unwrap_or_default().clamp(1.0, 60.0);
        self.link.wire.complain(format_args!("the node asks for a pause of {seconds} s in `{action}`"));

        let mut in_flight = lock(&self.shared.in_flight);
        let failed = match limit.id() {
            Some(id) if in_flight.get(&id).is_some_and(|it| it.exchange.action == action) => {
                Vec::from_iter(in_flight.take(&id))
            }
            Some(_) => Vec::new(),
            None => in_flight.take_all(|exchange| exchange.action == action),
        };
        // Only an action of our own is remembered, so that a node cannot fill the table with names.
        let ours = failed.iter().map(|it| it.exchange.action).chain([action::RESOLVE]).find(|&name| name == action);
        if let Some(action) = ours {
            let until = Instant::now() + Duration::from_secs_f64(seconds);
            let pauses = &mut lock(&self.link.peer.history).pauses;
            pauses.insert(action, pauses.get(action).map_or(until, |&earlier| until.max(earlier)));
        }
        for waiting in failed {
            waiting.caller.send(rate_limited()).ok();
        }
    }
}
