//! The task that owns a watchdog's link once it has been welcomed.

use super::handshake::Greeted;
use super::liveness::{Liveness, Verdict};
use super::requests::{Command, OpenSession, Shared, Table, rate_limited};
use crate::protocol::{action, reason};
use crate::session::wire::{Event, UnexpectedBinary};
use crate::{CodecFault, Message, Result, lock};
use anyhow::bail;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tracing::{debug, info};

const QUEUED_COMMANDS: usize = 256;

struct Driver {
    link: Greeted,
    shared: Arc<Shared>,
    inbox: Inbox,
    liveness: Liveness,
}

/// Tells every caller that the link is gone when it is dropped, even by a plugin's panic.
struct Inbox {
    commands: mpsc::Receiver<Command>,
    shared: Arc<Shared>,
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.commands.close();
        lock(&self.shared.table).take_all().for_each(drop);
    }
}

pub fn spawn(link: Greeted) -> OpenSession {
    let (sender, commands) = mpsc::channel(QUEUED_COMMANDS);
    let context = link.upstream.context.clone();
    let shared = Arc::new(Shared {
        peer: link.peer.clone(),
        info: Arc::new(link.info.clone().into()),
        outbox: link.wire.outbox(),
        policy: context.policy(),
        opened: Instant::now(),
        has_answered: false.into(),
        table: Table::new().into(),
    });
    let liveness = Liveness::new(link.upstream.heartbeat, Instant::now());
    let inbox = Inbox { commands, shared: shared.clone() };
    context.tasks.spawn(Driver { link, shared: shared.clone(), inbox, liveness }.run());
    OpenSession { shared, commands: sender }
}

impl Driver {
    async fn run(mut self) {
        let shutdown = self.link.upstream.context.shutdown.clone();
        // Driven as a whole, so that the token is polled once for each wake-up rather than for each frame.
        if let Some(Err(error)) = shutdown.run_until_cancelled(self.drive()).await
            && !shutdown.is_cancelled()
        {
            let mut memory = lock(&self.link.peer.memory);
            memory.json_only |= error.is::<UnexpectedBinary>();
            memory.broken_formats.extend(error.is::<CodecFault>().then(|| self.link.info.format.clone()));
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
                    Some(Command::Abandon(id)) => self.link.wire.abandoned(&id),
                    None => return Ok(()),
                },
                event = self.link.wire.next() => {
                    let event = event?;
                    if !matches!(event, Event::Drained) && self.liveness.heard(Instant::now()) {
                        timer.as_mut().reset(Instant::now());
                    }
                    if let Event::Message(message) = event {
                        self.receive(message).await?;
                    }
                }
                () = &mut timer => {
                    let a_caller_waits = !lock(&self.shared.table).is_empty();
                    match self.liveness.check(Instant::now(), a_caller_waits) {
                        Verdict::Alive => {}
                        Verdict::Ping => self.link.wire.send(Message::new(action::PING))?,
                        Verdict::Dead => bail!("the node did not answer a ping"),
                    }
                    timer.as_mut().reset(self.liveness.due(a_caller_waits));
                }
            }
        }
    }

    async fn receive(&mut self, message: Message) -> Result<()> {
        let id = message.id().unwrap_or_default();
        let text = |name| message.str(name).unwrap_or_default();
        match &*message.action() {
            action::RESOLVED | action::FALLBACK_NATIVE => {
                let Some(caller) = lock(&self.shared.table).take(&id) else {
                    self.link.wire.complain(format_args!("dropped an answer to `{id}`, for which nobody waits"));
                    return Ok(());
                };
                self.shared.has_answered.store(true, Relaxed);
                caller.send(message).ok();
            }
            action::RESOLVE_LOG if lock(&self.shared.table).holds(&id) => {
                debug!("[node] {}", text("message"))
            }
            action::PROTOCOL_ERROR => {
                let problem = format!("The node did not accept a message: {} `{}`.", text("reason"), text("field"));
                self.link.wire.complain(format_args!("{problem}"));
                if let Some(caller) = lock(&self.shared.table).take(&id) {
                    caller.send(Message::refusal(reason::PROTOCOL_ERROR, &problem)).ok();
                }
            }
            action::RATE_LIMITED if text("meshAction") == action::RESOLVE => self.pause(&message),
            action::RATE_LIMITED => self.link.wire.complain(format_args!("the node limits `{}`", text("meshAction"))),
            action::WELCOME if !self.link.is_welcomed => {
                Box::pin(self.link.accept(message)).await?;
                *lock(&self.shared.info) = self.link.info.clone();
            }
            other => self.link.wire.complain(format_args!("dropped `{other}`, which is unknown or not expected now")),
        }
        Ok(())
    }

    fn pause(&mut self, limit: &Message) {
        let seconds = limit.get::<f64>("retryAfterSeconds").unwrap_or_default().clamp(1.0, 60.0);
        let until = Some(Instant::now() + Duration::from_secs_f64(seconds));
        let mut memory = lock(&self.link.peer.memory);
        memory.paused_until = memory.paused_until.max(until);
        self.link.wire.complain(format_args!("the node asks for a pause of {seconds} s"));
        let mut table = lock(&self.shared.table);
        let callers: Vec<_> = match limit.id() {
            Some(id) => table.take(&id).into_iter().collect(),
            None => table.take_all().collect(),
        };
        for caller in callers {
            caller.send(rate_limited()).ok();
        }
    }
}
