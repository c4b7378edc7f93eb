//! The little HTTP/1.1 that an upgrade, a tunnel and discovery need.

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use httparse::{EMPTY_HEADER, Status};
use meshdog_core::Refused;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_HEADERS: usize = 128;
const MAX_REASON_BYTES: usize = 512;

/// A connection, whether plain, encrypted or tunnelled.
pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// A head and its length, once all of it is there.
type Parsed<T> = Result<Option<(T, usize)>>;

pub struct Request {
    pub method: String,
    pub target: String,
    pub is_http_1_1: bool,
    pub headers: HeaderMap,
}

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
}

/// A connection that speaks HTTP for now.
pub struct Http {
    pub io: Box<dyn Io>,
    /// What was read past the last head.
    pub unread: Vec<u8>,
}

impl Http {
    pub fn new(io: impl Io + 'static) -> Self {
        Self { io: Box::new(io), unread: Vec::new() }
    }

    pub async fn send(&mut self, first_line: &str, headers: &HeaderMap, body: &str) -> Result<()> {
        let mut bytes = format!("{first_line}\r\n").into_bytes();
        for (name, value) in headers {
            bytes.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
        }
        bytes.extend(b"\r\n".iter().chain(body.as_bytes()));
        self.io.write_all(&bytes).await?;
        Ok(self.io.flush().await?)
    }

    /// Sends a request without a body, and reads the head of the answer.
    pub async fn ask(&mut self, method: &str, target: &str, headers: &HeaderMap) -> Result<Response> {
        self.send(&format!("{method} {target} HTTP/1.1"), headers, "").await?;
        loop {
            let response = self.read_head(parse_response).await?;
            let status = response.status;
            if !status.is_informational() || status == StatusCode::SWITCHING_PROTOCOLS {
                return Ok(response);
            }
        }
    }

    pub async fn read_request(&mut self) -> Result<Request> {
        self.read_head(parse_request).await
    }

    async fn read_head<T>(&mut self, parse: fn(&[u8]) -> Parsed<T>) -> Result<T> {
        let mut worth_parsing = true;
        loop {
            let known = self.unread.len();
            if worth_parsing && let Some((head, length)) = parse(&self.unread)? {
                self.unread.drain(..length);
                return Ok(head);
            }
            ensure!(known < MAX_HEAD_BYTES, "the HTTP head is over {MAX_HEAD_BYTES} bytes");
            if self.read_up_to(MAX_HEAD_BYTES).await? == 0 {
                bail!("the connection was closed before the end of the HTTP head");
            }
            // The first bytes show whether this is HTTP at all. After them, only a line's end can finish the head.
            worth_parsing = known == 0 || self.unread[known..].contains(&b'\n');
        }
    }

    async fn read_up_to(&mut self, total: usize) -> std::io::Result<usize> {
        self.unread.reserve(1 << 10);
        let room = total.saturating_sub(self.unread.len());
        (&mut self.io).take(room as u64).read_buf(&mut self.unread).await
    }

    /// The refusal that `response` begins. Its reason is the first line of a plain-text body, or else `hint`.
    pub async fn refusal(mut self, response: &Response, hint: &str) -> Refused {
        let text = |name| response.headers.get(name).and_then(|value| value.to_str().ok());
        let is_plain = text(CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/plain"));
        let length = text(CONTENT_LENGTH).and_then(|length| length.parse().ok());
        let length = length.filter(|_| is_plain).unwrap_or(0).min(MAX_REASON_BYTES);
        while self.unread.len() < length && matches!(self.read_up_to(length).await, Ok(1..)) {}
        self.unread.truncate(length);
        let body = String::from_utf8_lossy(&self.unread);
        Refused { status: response.status, reason: body.trim().lines().next().unwrap_or(hint).into() }
    }

    /// Answers with `refused` and `headers`, and ends the connection.
    pub async fn refuse(&mut self, refused: &Refused, mut headers: HeaderMap) -> Result<()> {
        let body = format!("{}\n", refused.reason);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        headers.insert(CONTENT_LENGTH, body.len().into());
        headers.append(http::header::CONNECTION, HeaderValue::from_static("close"));
        self.send(&format!("HTTP/1.1 {}", refused.status), &headers, &body).await?;
        // A peer that has read the answer may be gone already.
        self.io.shutdown().await.ok();
        Ok(())
    }
}

fn parse_request(bytes: &[u8]) -> Parsed<Request> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Request::new(&mut headers);
    let Status::Complete(length) = head.parse(bytes).map_err(not_http)? else { return Ok(None) };
    let request = Request {
        method: head.method.unwrap_or_default().into(),
        target: head.path.unwrap_or_default().into(),
        is_http_1_1: head.version == Some(1),
        headers: header_map(head.headers)?,
    };
    Ok(Some((request, length)))
}

fn parse_response(bytes: &[u8]) -> Parsed<Response> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Response::new(&mut headers);
    let Status::Complete(length) = head.parse(bytes).map_err(not_http)? else { return Ok(None) };
    let status = StatusCode::from_u16(head.code.unwrap_or_default()).context("not HTTP")?;
    Ok(Some((Response { status, headers: header_map(head.headers)? }, length)))
}

fn not_http(error: httparse::Error) -> anyhow::Error {
    anyhow!("not HTTP/1.1 ({error}); check the port, and whether it wants ws:// or wss://")
}

fn header_map(headers: &[httparse::Header]) -> Result<HeaderMap> {
    headers.iter().map(|header| Ok((HeaderName::try_from(header.name)?, header.value.try_into()?))).collect()
}
