//! Serving one welcomed watchdog.

use super::Node;
use super::clients::Limited;
use super::handshake::Guest;
use super::job::Fields;
use crate::protocol::{action, reason};
use crate::session::wire::Event;
use crate::video::bound_address;
use crate::{Answer, Message, Request, Result};
use anyhow::bail;
use futures_util::future::{AbortHandle, BoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::pin::pin;
use tokio::time::{Instant, sleep_until};

struct Link<'a> {
    node: &'a Node,
    guest: Guest,
    /// Each gives its serial and, unless it was cancelled, its answer.
    work: FuturesUnordered<BoxFuture<'static, (u64, Option<Result<Answer>>)>>,
    running: BTreeMap<u64, Running>,
    next_serial: u64,
}

struct Running {
    request: Request,
    version: u32,
    abort: AbortHandle,
}

pub async fn run(node: &Node, guest: Guest) {
    let mut link = Link { node, guest, work: FuturesUnordered::new(), running: BTreeMap::new(), next_serial: 0 };
    if let Err(error) = link.serve().await {
        node.clients.complain(format_args!("a link ended: {error:#}"));
    }
    drop(link.work);
    Box::pin(link.guest.wire.close()).await;
}

impl Link<'_> {
    async fn serve(&mut self) -> Result<()> {
        if let Some(early) = self.guest.early.take() {
            self.receive(early)?;
        }
        let idle = self.node.parts.limits.idle.0;
        let mut last_heard = Instant::now();
        let mut idle_timer = pin!(sleep_until(last_heard + idle));
        // A token of its own, so that links do not contend for one lock each time that they wake.
        let mut stopping = pin!(self.node.parts.context.shutdown.child_token().cancelled_owned());
        // While draining, what began before this serial is finished. Later requests are served meanwhile, and
        // the watchdog sends those that are cut short to the next node.
        let mut drain_below = None;
        while drain_below.is_none_or(|end| self.running.range(..end).next().is_some()) {
            tokio::select! {
                biased;
                Some((serial, answer)) = self.work.next(), if !self.running.is_empty() => self.finish(serial, answer)?,
                () = &mut stopping, if drain_below.is_none() => drain_below = Some(self.next_serial),
                event = self.guest.wire.next() => {
                    last_heard = Instant::now();
                    if let Event::Message(message) = event? {
                        self.receive(message)?;
                    }
                }
                () = &mut idle_timer => {
                    if last_heard + idle <= Instant::now() {
                        bail!("the client is silent, or does not read");
                    }
                    idle_timer.as_mut().reset(last_heard + idle);
                }
            }
            for id in self.guest.wire.take_cancelled() {
                let named =
                    self.running.values().filter(|running| running.request.message().id().is_some_and(|own| own == id));
                named.for_each(|running| running.abort.abort());
            }
        }
        Ok(())
    }

    fn receive(&mut self, message: Message) -> Result<()> {
        if message.action() != action::RESOLVE {
            self.guest
                .wire
                .complain(format_args!("dropped `{}`, which is unknown or not expected now", message.action()));
            return Ok(());
        }
        let version = match Fields::read(&message) {
            Ok(fields) => fields.version,
            Err(bad) => return self.refuse(bad.protocol_error(&message)),
        };
        let place = match self.node.clients.begin_request(&self.guest.origin.client, message.as_json().len()) {
            Ok(place) => place,
            Err(limited) => return self.refuse(rate_limited(&message, &limited)),
        };
        // Not the caller's own deadline: later callers may share the trip, and the watchdog knows when all have left.
        let mut request = Request::waiting(message, Request::LONGEST_WAIT);
        request.origin = Some(self.guest.origin.clone());
        let serial = self.next_serial;
        let (work, abort) = abortable(self.node.resolver.handle(request.clone()));
        self.next_serial += 1;
        self.running.insert(serial, Running { request, version, abort });
        self.work.push(Box::pin(work.map(move |answer| {
            drop(place);
            (serial, answer.ok())
        })));
        Ok(())
    }

    fn refuse(&mut self, control: Message) -> Result<()> {
        self.node.parts.context.monitor.turned_away();
        self.guest.wire.send(control)
    }

    fn finish(&mut self, serial: u64, answer: Option<Result<Answer>>) -> Result<()> {
        let (Some(running), Some(answer)) = (self.running.remove(&serial), answer) else {
            return Ok(());
        };
        let mut answer = Answer::or_internal_error(answer);
        if answer.is_resolved() && !plays_from(&answer.message, self.guest.origin.address) {
            answer.message = Message::refusal(
                reason::ADDRESS_BOUND,
                "This site's streams play only from the address that resolved them.",
            );
        }
        self.node.parts.context.monitor.answered(&answer, running.request.received.elapsed());
        if running.version < 2 && answer.is_resolved() {
            answer.message.retain(|name| matches!(name, "action" | "url" | "engine" | "config"));
        }
        answer.message.copy_from(running.request.message(), "id");
        self.guest.wire.send_outbox()?;
        self.guest.wire.send(answer.message)
    }
}

fn rate_limited(request: &Message, limited: &Limited) -> Message {
    let mut message = Message::new(action::RATE_LIMITED)
        .with_str("meshAction", action::RESOLVE)
        .with("limit", limited.limit)
        .with("windowSeconds", 60)
        .with("retryAfterSeconds", limited.retry_after.as_secs_f64().ceil() as u64);
    message.copy_from(request, "id");
    message
}

/// `client` is `None` on the node's own machine, from which everything that the node resolved plays.
fn plays_from(resolved: &Message, client: Option<IpAddr>) -> bool {
    let (Some(client), Some(url)) = (client, resolved.str("url")) else { return true };
    bound_address(&url).is_none_or(|bound| bound.to_canonical() == client)
}
