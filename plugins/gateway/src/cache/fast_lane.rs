//! Bounds the memory of downloads that arrive faster than they are written.
//!
//! The HTTP client's buffer for a connection grows to 400 KiB while bytes are waiting, and stays small while the site
//! is the slower side. So a download starts among a few, and gives up its place once it has shown itself to be slow.

use crate::fault::Result;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

const PLACES: usize = 12;
/// How long a download may wait for its site, in all, and keep its place.
const SLOW_AFTER: Duration = Duration::from_millis(500);

pub struct FastLane(Arc<Semaphore>);

impl FastLane {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(PLACES)))
    }

    /// Waits for a place, which `chunks` hold until they end or prove slow.
    pub async fn enter(&self, chunks: BoxStream<'static, Result<Bytes>>) -> BoxStream<'static, Result<Bytes>> {
        let place = self.0.clone().acquire_owned().await.ok();
        let step = |(mut chunks, mut place, patience): (BoxStream<'static, _>, Option<_>, Duration)| async move {
            let started = Instant::now();
            let chunk = match timeout(patience, chunks.next()).await {
                Ok(chunk) => chunk,
                Err(_) => {
                    drop(place.take());
                    chunks.next().await
                }
            };
            let patience = if place.is_some() { patience.saturating_sub(started.elapsed()) } else { Duration::MAX };
            Some((chunk?, (chunks, place, patience)))
        };
        stream::unfold((chunks, place, SLOW_AFTER), step).boxed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn downloads_that_drip_make_way_for_others() {
        let lane = FastLane::new();
        let drip = || {
            stream::repeat(Ok(Bytes::new())).then(|chunk| async {
                tokio::time::sleep(SLOW_AFTER / 10).await;
                chunk
            })
        };
        let started = Instant::now();
        for _ in 0..PLACES {
            tokio::spawn(lane.enter(drip().boxed()).await.count());
        }
        drop(lane.enter(stream::empty().boxed()).await);
        assert!((SLOW_AFTER..2 * SLOW_AFTER).contains(&started.elapsed()));
    }
}
