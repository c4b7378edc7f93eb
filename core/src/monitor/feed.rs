//! The live view of the wire.

use crate::message::Message;
use crate::transport::FrameKind;
use bytes::Bytes;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast};

const BACKLOG_FRAMES: usize = 4096;
const BACKLOG_BYTES: usize = 64 << 20;

/// One frame, as the session saw it.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// When.
    pub time: SystemTime,
    /// The number of its link, among those that the process has opened.
    pub link: u64,
    /// Whether this end sent it.
    pub sent: bool,
    /// Text or Binary.
    pub kind: FrameKind,
    /// Its size above the link layers.
    pub plain_bytes: usize,
    /// Its size beneath them.
    pub wire_bytes: usize,
    /// What it said, or why that cannot be shown.
    pub message: Result<Message, String>,
    /// Its bytes above the link layers, unless the readers are too far behind.
    pub payload: Option<Bytes>,
    /// Its share of the backlog.
    pub(crate) room: Option<Arc<OwnedSemaphorePermit>>,
}

/// It holds nothing until its first reader comes.
#[derive(Default)]
pub(crate) struct Feed(OnceLock<(broadcast::Sender<Arc<Sighting>>, Arc<Semaphore>)>);

impl Feed {
    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Sighting>> {
        let open = || (broadcast::Sender::new(BACKLOG_FRAMES), Semaphore::new(BACKLOG_BYTES).into());
        self.0.get_or_init(open).0.subscribe()
    }

    pub fn has_readers(&self) -> bool {
        self.0.get().is_some_and(|(sender, _)| sender.receiver_count() > 0)
    }

    pub fn publish(&self, mut sighting: Sighting) {
        let Some((sender, backlog)) = self.0.get() else { return };
        let bytes = sighting.plain_bytes + sighting.message.as_ref().map_or(0, |message| message.as_json().len());
        match backlog.clone().try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX)) {
            Ok(room) => sighting.room = Some(room.into()),
            Err(_) => {
                sighting.message = Err("too much came too quickly to show".into());
                sighting.payload = None;
            }
        }
        sender.send(sighting.into()).ok();
    }
}
