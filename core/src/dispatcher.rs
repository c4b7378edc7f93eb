//! Where a watchdog's callers are answered, however they reached it.

use crate::hosts::host_of;
use crate::protocol::{action, reason};
use crate::{Answer, Context, Message, Request, Resolver, Result};
use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use std::sync::Arc;
use tracing::debug;

/// Something that runs beside a watchdog, such as another way in for callers.
#[async_trait]
pub trait Companion: Send + Sync + 'static {
    /// Runs until there is nothing left to do, and returns promptly once [`Context::shutdown`] is cancelled.
    /// An error is logged, and the watchdog goes on.
    async fn run(&self, dispatcher: Dispatcher) -> Result<()>;
}

/// Answers the lines that callers write.
#[derive(Clone)]
pub struct Dispatcher(Arc<(Resolver, Context)>);

impl Dispatcher {
    /// A dispatcher in front of the request layers.
    pub fn new(resolver: Resolver, context: Context) -> Self {
        Self(Arc::new((resolver, context)))
    }

    /// The watchdog's context.
    pub fn context(&self) -> &Context {
        &self.0.1
    }

    /// The one answer to a caller's line, with the caller's own `id`; or `None` for a notice, which gets none.
    /// `line` is what [`Message::parse`] made of it. Dropping the future means that the caller has left.
    pub async fn answer(&self, line: Result<Message>) -> Option<Message> {
        let message = match line {
            Ok(message) => message,
            Err(error) => return Some(invalid(&error)),
        };
        if matches!(&*message.action(), "og_fallback_notify" | "wrapper_og_failed") {
            self.take_notice(&message).await;
            return None;
        }
        let request = Request::new(message);
        let asked = request.clone();
        let mut answer = match check(asked.message()) {
            Ok(()) => self.resolve(request).await,
            Err(error) => invalid(&error),
        };
        answer.copy_from(asked.message(), "id");
        Some(answer)
    }

    async fn resolve(&self, request: Request) -> Message {
        let (resolver, context) = &*self.0;
        let received = request.received;
        let answer = tokio::select! {
            biased;
            answer = resolver.handle(request) => Answer::or_internal_error(answer),
            () = context.shutdown.cancelled() => Answer::refusal(reason::SERVER_UNREACHABLE, "The watchdog is stopping."),
        };
        context.monitor.answered(&answer, received.elapsed());
        answer.message
    }

    async fn take_notice(&self, notice: &Message) {
        let (url, why) = (notice.str("url").unwrap_or_default(), notice.str("reason").unwrap_or_default());
        let host = host_of(&url).unwrap_or("?");
        if notice.action() == "wrapper_og_failed" {
            self.context().resolves().evict(&url).await;
            debug!("{host}: the original yt-dlp failed too: {}", notice.str("error_preview").unwrap_or_default());
        } else {
            debug!("{host}: the wrapper ran the original yt-dlp ({why})");
        }
    }
}

fn check(request: &Message) -> Result<()> {
    ensure!(request.action() == action::RESOLVE, "its `action` is not `resolve`");
    request.id().context("its `id` is not a string")?;
    request.str("url").filter(|url| !url.is_empty()).context("its `url` is not a string")?;
    Ok(())
}

fn invalid(error: &anyhow::Error) -> Message {
    debug!("a caller's line is not a request: {error:#}");
    Message::refusal(reason::INTERNAL_ERROR, &format!("The line is not a request: {error:#}"))
}
