//! The bound on the memory that a node's unfinished messages take, for transports to share.
//!
//! A link reads a large message only while it holds one of a few slots. Until then it leaves the bytes with the
//! peer, so waiting loses nothing. Small messages, which are nearly all, never wait.

use crate::hosts::network_of;
use crate::sync::WeakMap;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep, sleep};

/// A message over this length needs a slot.
pub const SMALL_MESSAGE_BYTES: u64 = 16 << 10;
const SLOTS: usize = 8;
const SLOTS_PER_CLIENT: usize = 2;
/// How long a slot may be held while none is left for others.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// The slots that a node's links share.
pub struct Reassembly {
    /// The longest message that they take.
    pub max_message_bytes: usize,
    slots: Arc<Semaphore>,
    /// Only the clients that hold a slot or wait for one.
    clients: WeakMap<IpAddr, Semaphore>,
}

impl Reassembly {
    /// Slots that are all free.
    pub fn new(max_message_bytes: usize) -> Arc<Self> {
        Arc::new(Self { max_message_bytes, slots: Arc::new(Semaphore::new(SLOTS)), clients: WeakMap::new() })
    }

    /// The access of a new link from `client`.
    pub fn quota(self: Arc<Self>, client: IpAddr) -> Quota {
        Quota { reassembly: self, client: network_of(client), claim: Claim::None }
    }

    fn slots_of(&self, client: IpAddr) -> Arc<Semaphore> {
        self.clients.get_or_insert_with(client, || Semaphore::new(SLOTS_PER_CLIENT))
    }
}

/// One link's access to the slots.
pub struct Quota {
    reassembly: Arc<Reassembly>,
    client: IpAddr,
    claim: Claim,
}

enum Claim {
    None,
    Waiting(BoxFuture<'static, Result<Slot, AcquireError>>),
    Held(Slot),
}

struct Slot {
    permits: [OwnedSemaphorePermit; 2],
    deadline: Pin<Box<Sleep>>,
}

/// A slot was held for too long.
#[derive(Debug, thiserror::Error)]
#[error("a large message was not finished within {TIME_LIMIT:?}, while others needed the room")]
pub struct Overdue;

impl Quota {
    /// Joins the queue for a slot, unless this link has done so already.
    pub fn claim(&mut self) {
        if self.is_claimed() {
            return;
        }
        let own = self.reassembly.slots_of(self.client);
        let shared = self.reassembly.slots.clone();
        // The client's own comes first, so that its many links take few places in the shared queue.
        self.claim = Claim::Waiting(Box::pin(async move {
            let permits = [own.acquire_owned().await?, shared.acquire_owned().await?];
            Ok(Slot { permits, deadline: Box::pin(sleep(TIME_LIMIT)) })
        }));
    }

    /// Whether this link holds a slot or waits for one.
    pub fn is_claimed(&self) -> bool {
        !matches!(self.claim, Claim::None)
    }

    /// Gives up the slot, or the place in the queue.
    pub fn release(&mut self) {
        self.claim = Claim::None;
    }

    /// Ready unless the link waits for a slot. It must be polled whenever the link waits for its peer.
    pub fn poll_ready(&mut self, cx: &mut Context) -> Poll<Result<(), Overdue>> {
        if let Claim::Waiting(slot) = &mut self.claim {
            self.claim = Claim::Held(ready!(slot.poll_unpin(cx)).expect("the semaphores are never closed"));
        }
        while let Claim::Held(slot) = &mut self.claim
            && slot.deadline.poll_unpin(cx).is_ready()
        {
            if slot.permits.iter().any(|permit| permit.semaphore().available_permits() == 0) {
                return Poll::Ready(Err(Overdue));
            }
            slot.deadline.as_mut().reset(Instant::now() + TIME_LIMIT);
        }
        Poll::Ready(Ok(()))
    }
}
