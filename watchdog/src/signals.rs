//! The requests to stop or to reload that the system can make.

use futures_util::Stream;
use futures_util::stream::poll_fn;
use std::io;
use std::task::Poll;

/// Ctrl-C, SIGTERM, or the terminal closing. From this call on they no longer end the process by themselves.
#[cfg(unix)]
pub fn stop_requests() -> io::Result<impl Stream<Item = ()> + Unpin> {
    use futures_util::StreamExt;
    use io::IsTerminal;
    use tokio::signal::unix::{SignalKind, signal};
    let had_terminal = io::stderr().is_terminal();
    let hang_ups = reload_requests()?.filter(move |()| std::future::ready(had_terminal && !io::stderr().is_terminal()));
    let mut signals = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
    let others = poll_fn(move |cx| match signals.iter_mut().any(|signal| signal.poll_recv(cx).is_ready()) {
        true => Poll::Ready(Some(())),
        false => Poll::Pending,
    });
    Ok(futures_util::stream::select(hang_ups, others))
}

/// SIGHUP.
#[cfg(unix)]
pub fn reload_requests() -> io::Result<impl Stream<Item = ()> + Unpin> {
    let mut hang_up = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    Ok(poll_fn(move |cx| hang_up.poll_recv(cx)))
}

/// Windows has no such signal.
#[cfg(windows)]
pub fn reload_requests() -> io::Result<impl Stream<Item = ()> + Unpin> {
    Ok(futures_util::stream::pending())
}

/// Ctrl-C, Ctrl-Break, or the console closing. From this call on they no longer end the process by themselves.
#[cfg(windows)]
pub fn stop_requests() -> io::Result<impl Stream<Item = ()> + Unpin> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};
    let mut c = ctrl_c()?;
    let mut brk = ctrl_break()?;
    let mut close = ctrl_close()?;
    let mut shutdown = ctrl_shutdown()?;
    Ok(poll_fn(move |cx| {
        let polled = [c.poll_recv(cx), brk.poll_recv(cx), close.poll_recv(cx), shutdown.poll_recv(cx)];
        polled.into_iter().find(Poll::is_ready).unwrap_or(Poll::Pending)
    }))
}
