//! Reads a run of bytes from a site, through as many requests as that takes.

use super::{Site, explain};
use crate::fault::{Fault, Result};
use crate::sniff::{SNIFFED_BYTES, is_text};
use bytes::{Buf, Bytes};
use futures_util::stream::{self, BoxStream, StreamExt};
use http::{StatusCode, header};
use reqwest::Response;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};
use url::Url;

/// The end of a range that runs to the end of the file.
pub const TO_THE_END: u64 = u64::MAX;

/// How long a site may be silent.
const STALL: Duration = Duration::from_secs(8);
/// How long failures may follow one another.
const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const TRIES_WHEN_DENIED: u32 = 3;
const TRIES_UNTIL_IT_HAS_WORKED: u32 = 6;
const TRIES: u32 = 10;

pub struct Download {
    site: Arc<Site>,
    url: Url,
    /// What is still to come from the site.
    wanted: Range<u64>,
    asks_for_range: bool,
    /// What has come and has not been taken.
    pending: Bytes,
    body: Option<Body>,
    /// The size of the whole file, once it is known.
    pub size: Option<u64>,
    /// Whether the site's last response was a range.
    pub has_ranges: bool,
    failures: u32,
    failing_since: Option<Instant>,
}

struct Body {
    response: Response,
    /// What is still to come in it.
    left: Range<u64>,
}

impl Download {
    /// `range` of a file. It may run past the file's end.
    pub fn part(site: &Arc<Site>, url: Url, range: Range<u64>) -> Self {
        Self {
            site: site.clone(),
            url,
            wanted: range,
            asks_for_range: true,
            pending: Bytes::new(),
            body: None,
            size: None,
            has_ranges: false,
            failures: 0,
            failing_since: None,
        }
    }

    /// A whole file, asked for without a range.
    pub fn whole(site: &Arc<Site>, url: Url) -> Self {
        Self { asks_for_range: false, ..Self::part(site, url, 0..TO_THE_END) }
    }

    /// Fails with [`Fault::Changed`] unless the whole file has this size.
    pub fn expecting(self, size: u64) -> Self {
        Self { size: Some(size), ..self }
    }

    /// Where in the file the next byte lies.
    pub fn position(&self) -> u64 {
        self.wanted.start - self.pending.len() as u64
    }

    /// The next bytes, at most `most` of them, or `None` at the end. After a failure it goes on where it left off.
    pub async fn next(&mut self, most: usize) -> Result<Option<Bytes>> {
        while self.pending.is_empty() {
            match self.receive().await {
                Ok(Some(bytes)) => self.pending = bytes,
                Ok(None) => return Ok(None),
                Err(fault) => self.pause_after(fault).await?,
            }
            if !self.pending.is_empty() {
                self.failures = 0;
                self.failing_since = None;
            }
        }
        Ok(Some(self.pending.split_to(most.min(self.pending.len()))))
    }

    /// The next `count` bytes, or fewer at the end.
    pub async fn read(&mut self, count: usize) -> Result<Bytes> {
        let mut chunks = Vec::new();
        let mut left = count;
        while left > 0
            && let Some(chunk) = self.next(left).await?
        {
            left -= chunk.len();
            chunks.push(chunk);
        }
        Ok(chunks.concat().into())
    }

    /// Like [`read`](Self::read), but leaves the bytes to be read again.
    pub async fn peek(&mut self, count: usize) -> Result<Bytes> {
        let start = self.read(count).await?;
        self.pending = [&start[..], &self.pending].concat().into();
        Ok(start)
    }

    /// A small file, and the URL that it came from. After a failure it starts again, since a live playlist changes.
    pub async fn document(mut self, limit: usize, what: &str) -> Result<(Bytes, Url)> {
        let first = self.wanted.start;
        let mut bytes = Vec::new();
        loop {
            match self.receive().await {
                Ok(Some(chunk)) if bytes.len() + chunk.len() > limit => {
                    return Err(Fault::Unusable(format!("{what} is larger than {limit} bytes")));
                }
                Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
                Ok(None) => return Ok((bytes.into(), self.body.map_or(self.url, |body| body.response.url().clone()))),
                Err(fault) => {
                    self.pause_after(fault).await?;
                    bytes.clear();
                    self.wanted.start = first;
                    self.size = None;
                }
            }
        }
    }

    /// The chunks of one segment or fragment. A site that sends a page in its place has refused it.
    pub fn into_media(self) -> BoxStream<'static, Result<Bytes>> {
        let first = self.position();
        Box::pin(stream::try_unfold(self, move |mut download| async move {
            if download.position() == first && is_text(&download.peek(SNIFFED_BYTES).await?) {
                return Err(Fault::Denied("the site sent text in place of media".into()));
            }
            if download.position() - first > meshdog_remux::limits::MAX_FRAGMENT_BYTES as u64 {
                return Err(Fault::unusable("a segment is too large"));
            }
            Ok(download.next(usize::MAX).await?.map(|chunk| (chunk, download)))
        }))
    }

    /// The chunks of a stream without an end. It has no place to go on from, so a failure ends it.
    pub fn into_endless(mut self) -> BoxStream<'static, Result<Bytes>> {
        let pending = std::mem::take(&mut self.pending);
        let rest = stream::try_unfold(self, |mut download| async move {
            Ok(download.receive().await?.map(|chunk| (chunk, download)))
        });
        Box::pin(stream::iter([Ok(pending)]).chain(rest))
    }

    /// One step, with no retry. The bytes may be empty.
    async fn receive(&mut self) -> Result<Option<Bytes>> {
        self.wanted.end = self.wanted.end.min(self.size.unwrap_or(TO_THE_END));
        if self.wanted.is_empty() {
            return Ok(None);
        }
        let stalled = |_| Fault::Transient("the site has gone silent".into());
        let Some(body) = self.body.as_mut().filter(|body| !body.left.is_empty()) else {
            self.body = timeout(STALL, self.request()).await.map_err(stalled)??;
            return Ok(Some(Bytes::new()));
        };
        let Some(mut chunk) = timeout(STALL, body.response.chunk()).await.map_err(stalled)?.map_err(explain)? else {
            if body.left.end != TO_THE_END || body.left.start < self.wanted.start {
                return Err(Fault::Transient("the site's response was cut short".into()));
            }
            self.size = Some(body.left.start);
            return Ok(None);
        };
        self.site.metrics.downloaded_bytes.inc_by(chunk.len() as u64);
        self.site.has_worked.store(true, Relaxed);
        let within = |offset: u64| offset.saturating_sub(body.left.start).min(chunk.len() as u64) as usize;
        let kept = within(self.wanted.start)..within(self.wanted.end.min(body.left.end));
        body.left.start = body.left.start.saturating_add(chunk.len() as u64);
        chunk.truncate(kept.end);
        chunk.advance(kept.start);
        self.wanted.start += chunk.len() as u64;
        Ok(Some(chunk))
    }

    /// `None` if the file has turned out to end here.
    async fn request(&mut self) -> Result<Option<Body>> {
        let Range { start, end } = self.wanted;
        let end = self.site.chunk_size.map_or(end, |most| end.min(start.saturating_add(most)));
        let last = if end == TO_THE_END { String::new() } else { (end - 1).to_string() };
        let range = (self.asks_for_range || start > 0).then(|| format!("bytes={start}-{last}"));
        let response = self.site.get(&self.url, range.as_deref()).await?;

        self.has_ranges = response.status() != StatusCode::OK;
        let (left, size) = match response.status() {
            StatusCode::OK => (0..response.content_length().unwrap_or(TO_THE_END), response.content_length()),
            StatusCode::PARTIAL_CONTENT => content_range(&response)
                .filter(|(left, _)| left.contains(&start))
                .ok_or_else(|| Fault::Transient("the site sent the wrong range".into()))?,
            _ => (start..start, Some(start)),
        };
        let is_as_expected = self.size.is_none() || size == self.size || (size.is_none() && self.has_ranges);
        if !is_as_expected {
            return Err(Fault::Changed);
        }
        self.size = self.size.or(size);
        Ok((!left.is_empty()).then_some(Body { response, left }))
    }

    /// Waits before another try, or gives up.
    async fn pause_after(&mut self, fault: Fault) -> Result<()> {
        self.body = None;
        self.failures += 1;
        let tries = match fault {
            Fault::Transient(_) if self.site.has_worked.load(Relaxed) => TRIES,
            Fault::Transient(_) => TRIES_UNTIL_IT_HAS_WORKED,
            Fault::Denied(_) | Fault::Changed => TRIES_WHEN_DENIED,
            Fault::Unusable(_) | Fault::NotFound => 1,
        };
        if self.failures >= tries || self.failing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return Err(fault);
        }
        self.site.metrics.retries.inc();
        let pause = (FIRST_PAUSE * ((1 << (self.failures - 1)) - 1)).min(LONGEST_PAUSE);
        sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        Ok(())
    }
}

/// The range that a 206 holds, and the size of the whole file if it says.
fn content_range(response: &Response) -> Option<(Range<u64>, Option<u64>)> {
    let value = response.headers().get(header::CONTENT_RANGE)?.to_str().ok()?;
    let (range, size) = value.trim().strip_prefix("bytes")?.trim_start().split_once('/')?;
    let (first, last) = range.split_once('-')?;
    Some((first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?, size.parse().ok()))
}
