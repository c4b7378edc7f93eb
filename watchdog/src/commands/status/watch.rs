//! Keeps the screen up to date until the user leaves it.

use super::trends::Trends;
use super::{INTERVAL, screen};
use crate::pipe::fetch_report;
use crate::signals;
use anyhow::ensure;
use futures_util::{StreamExt, stream};
use meshdog_core::{Result, Role};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use std::io::IsTerminal;
use std::path::Path;
use std::pin::pin;
use tokio::sync::mpsc;

pub async fn run(pipe: &Path, role: Role) -> Result<()> {
    ensure!(std::io::stdout().is_terminal(), "--watch needs a terminal; add --json for a line each second");
    let outcome = async { show(ratatui::try_init()?, pipe, role).await }.await;
    ratatui::restore();
    outcome
}

/// The screen stays while the process is away, and shows it again when it is back.
async fn show(mut terminal: DefaultTerminal, pipe: &Path, role: Role) -> Result<()> {
    let mut stop_requests = signals::stop_requests()?;
    let mut events = terminal_events();
    let mut reports = pin!(stream::repeat(()).then(async |()| {
        tokio::time::sleep(INTERVAL).await;
        fetch_report(pipe, role).await
    }));
    let mut report = fetch_report(pipe, role).await;
    let mut trends = Trends::default();
    report.iter().for_each(|report| trends.add(report));
    loop {
        terminal.draw(|frame| screen::draw(frame, role, &report, &trends))?;
        tokio::select! {
            Some(next) = reports.next() => {
                next.iter().for_each(|report| trends.add(report));
                report = next;
            }
            event = events.recv() => if event.as_ref().is_none_or(means_leave) {
                return Ok(());
            },
            _ = stop_requests.next() => return Ok(()),
        }
    }
}

/// Keys, and changes of size.
fn terminal_events() -> mpsc::Receiver<Event> {
    let (sender, events) = mpsc::channel(1);
    std::thread::spawn(move || while event::read().is_ok_and(|event| sender.blocking_send(event).is_ok()) {});
    events
}

fn means_leave(event: &Event) -> bool {
    event.as_key_press_event().is_some_and(|key| match key.code {
        KeyCode::Char('c') => key.modifiers.contains(KeyModifiers::CONTROL),
        code => matches!(code, KeyCode::Char('q' | 'Q') | KeyCode::Esc),
    })
}
