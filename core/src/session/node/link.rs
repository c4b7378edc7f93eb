//! Serving one welcomed watchdog.

use super::access::Token;
use super::clients::Limited;
use super::handshake::{Peer, Welcomed};
use super::state::{Shared, State};
use crate::fields::{ID, error, limited};
use crate::message::{BadField, MAX_FIELD_BYTES, Message};
use crate::monitor::MemberLink;
use crate::panics::guard;
use crate::protocol::{action, reason};
use crate::request::{Answer, Origin, Request};
use crate::session::wire::{Event, Sent, Wire};
use anyhow::{Context, Result, ensure};
use futures_util::future::{AbortHandle, BoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use tokio::time::{Instant, sleep_until};

const MAX_ID_BYTES: usize = 256;

struct Link<'a> {
    node: &'a Shared,
    state: Arc<State>,
    wire: Wire,
    peer: Peer,
    token: Token,
    /// The counts of its member, if its token has a name.
    member_link: Option<MemberLink>,
    origin: Arc<Origin>,
    /// Each gives its serial and, unless it was cancelled or is a notice, its answer.
    work: FuturesUnordered<BoxFuture<'static, (u64, Option<Result<Answer>>)>>,
    running: BTreeMap<u64, (Request, AbortHandle)>,
    next_serial: u64,
}

pub async fn run(node: &Shared, state: Arc<State>, Welcomed { wire, peer, token, early }: Welcomed) {
    let mut link = Link {
        origin: Arc::new(Origin { address: peer.address, member: peer.member.clone(), outbox: wire.outbox() }),
        member_link: peer.member.clone().map(|name| node.monitor.members.open_link(name)),
        work: FuturesUnordered::new(),
        running: BTreeMap::new(),
        next_serial: 0,
        node,
        state,
        wire,
        peer,
        token,
    };
    if let Err(error) = link.serve(early).await {
        link.state.clients.complain(format_args!("a link ended: {error:#}"));
    }
    drop(link.work);
    Box::pin(link.wire.close()).await;
}

impl Link<'_> {
    async fn serve(&mut self, early: Option<Message>) -> Result<()> {
        if let Some(early) = early {
            self.receive(early)?;
        }
        let mut last_heard = Instant::now();
        let mut idle_timer = pin!(sleep_until(last_heard + self.state.parts.limits.idle.0));
        // A token of its own, so that links do not contend for one lock each time that they wake.
        let mut state_ended = pin!(self.state.ended.child_token().cancelled_owned());
        // While draining, what began before this serial is finished. Later requests are served meanwhile, and
        // the watchdog sends those that are cut short again.
        let mut drain_below = None;
        while drain_below.is_none_or(|end| self.running.range(..end).next().is_some()) {
            tokio::select! {
                biased;
                Some((serial, answer)) = self.work.next(), if !self.running.is_empty() => self.finish(serial, answer)?,
                () = &mut state_ended, if drain_below.is_none() => {
                    drain_below = (!self.follow_reload()?).then_some(self.next_serial);
                    state_ended.set(self.state.ended.child_token().cancelled_owned());
                }
                event = self.wire.next() => {
                    last_heard = Instant::now();
                    if let Event::Frame(bytes, message) = event? {
                        let is_request = message.map_or(Ok(false), |message| self.receive(message))?;
                        self.state.clients.count_frame(&self.peer.admission, bytes, is_request)?;
                    }
                }
                () = &mut idle_timer => {
                    let due = last_heard + self.state.parts.limits.idle.0;
                    ensure!(Instant::now() < due, "the client is silent, or does not read");
                    idle_timer.as_mut().reset(due);
                }
            }
            for id in self.wire.hooks.take_cancelled() {
                let named = self.running.values().filter(|(request, _)| ID.text(request.message()) == id);
                named.for_each(|(_, abort)| abort.abort());
            }
        }
        Ok(())
    }

    /// Takes on the node's new state. Returns whether the link can stay as it was agreed.
    fn follow_reload(&mut self) -> Result<bool> {
        let state = self.node.state.get();
        let member = state.parts.access.member_with(&self.token).context("its token is no longer known")?;
        let is_stopping = self.node.dispatcher.context().shutdown.is_cancelled();
        let is_as_agreed =
            member == self.peer.member && state.parts.handshake_digest == self.state.parts.handshake_digest;
        let stays = is_as_agreed && !is_stopping;
        if stays && !Arc::ptr_eq(&state.clients, &self.state.clients) {
            let Ok(admission) = state.clients.connect(self.peer.admission.client.clone()) else { return Ok(false) };
            self.peer.admission = admission;
        }
        self.state = state;
        Ok(stays)
    }

    /// Returns whether `message` was taken as a request, and so counted against the limits on those.
    fn receive(&mut self, message: Message) -> Result<bool> {
        let Some(entry) = self.node.dispatcher.find(&message) else {
            let action = message.action();
            self.wire.complain(format_args!("dropped `{action}`, which is unknown or not expected now"));
            return Ok(false);
        };
        let bad_id = match ID.get(&message) {
            Some(id) => (id.len() > MAX_ID_BYTES).then(|| ID.oversize()),
            None => Some(ID.invalid()),
        };
        if let Some(bad) = bad_id {
            return self.turn_away(protocol_error(bad), &message).map(|()| false);
        }
        let cost = guard(entry.name, || entry.action.cost(&message)).unwrap_or(1).max(1);
        let bytes = message.as_json().len();
        let permit = match self.state.clients.begin_request(&self.peer.admission, cost, bytes) {
            Ok(permit) => permit,
            Err(limited) => return self.turn_away(rate_limited(entry.name, &limited), &message).map(|()| false),
        };
        // Not the caller's own deadline: later callers may share the trip, and the watchdog knows when all have left.
        let mut request = Request::waiting(message, Request::LONGEST_WAIT);
        request.origin = Some(self.origin.clone());
        request.cost = cost;
        if self.wire.carries_progress {
            request.progress.listen(self.origin.outbox.clone(), &ID.text(request.message()));
        }
        let serial = self.next_serial;
        let is_notice = entry.is_notice();
        let dispatcher = self.node.dispatcher.clone();
        let served = request.clone();
        let (work, abort) = abortable(async move { entry.serve(served, &dispatcher).await });
        self.next_serial += 1;
        self.running.insert(serial, (request, abort));
        self.work.push(Box::pin(work.map(move |answer| {
            drop(permit);
            (serial, answer.ok().filter(|_| !is_notice))
        })));
        Ok(true)
    }

    fn finish(&mut self, serial: u64, answer: Option<Result<Answer>>) -> Result<()> {
        let Some((request, _)) = self.running.remove(&serial) else { return Ok(()) };
        if self.wire.carries_progress {
            request.progress.stop_listening();
        }
        let Some(answer) = answer else { return Ok(()) };
        if let Some(&bad) = answer.as_ref().err().and_then(|error| error.downcast_ref()) {
            return self.turn_away(protocol_error(bad), request.message());
        }
        self.wire.send_outbox()?;
        let answer = Answer::or_internal_error(answer);
        if let Some(link) = &self.member_link {
            link.count(|counts| if answer.reason().is_some() { &mut counts.refused } else { &mut counts.resolved });
        }
        if self.reply(answer.message, request.message())? == Sent::TooLarge {
            self.reply(Message::refusal(reason::INTERNAL_ERROR, "The answer is over 4 MiB."), request.message())?;
        }
        Ok(())
    }

    fn turn_away(&mut self, control: Message, request: &Message) -> Result<()> {
        self.node.monitor.turned_away();
        self.member_link.iter().for_each(|link| link.count(|counts| &mut counts.turned_away));
        self.reply(control, request).map(drop)
    }

    fn reply(&mut self, mut reply: Message, request: &Message) -> Result<Sent> {
        if request.raw(ID.name).is_some_and(|id| id.len() <= MAX_FIELD_BYTES) {
            reply.copy_from(request, ID.name);
        }
        self.wire.send(reply)
    }
}

fn protocol_error(bad: BadField) -> Message {
    Message::new(action::PROTOCOL_ERROR).and(error::REASON, bad.reason).and(error::FIELD, bad.field)
}

fn rate_limited(action: &str, limited: &Limited) -> Message {
    Message::new(action::RATE_LIMITED)
        .and(limited::MESH_ACTION, action)
        .and(limited::LIMIT, &limited.limit)
        .and(limited::WINDOW_SECONDS, &60)
        .and(limited::RETRY_AFTER_SECONDS, &(limited.retry_after.as_secs_f64().ceil() as u64).into())
}
