//! `probe`: one session with a node, driven by hand.

use super::output::{Style, print, print_table};
use super::status::link_rows;
use super::tap::print_line;
use crate::compose::{Setup, WatchdogStack};
use crate::logs::Logs;
use crate::pipe::TapLine;
use anyhow::{Context, bail, ensure};
use futures_util::StreamExt;
use meshdog_core::monitor::Sighting;
use meshdog_core::protocol::{MAX_MESSAGE_BYTES, action};
use meshdog_core::{Dialler, Endpoint, Message, Request, Result};
use std::io::IsTerminal;
use std::time::Duration;
use tokio_util::codec::{FramedRead, LinesCodec};

/// After the input ends and all that must be answered has been, the node gets this long to say more.
const LINGER: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  echo '{\"action\":\"resolve\",\"id\":\"1\",\"url\":\"https://video.example/a.mp4\"}' | meshdog probe"
)]
pub struct Args {
    /// The node
    #[arg(default_value = "embedded:")]
    url: Endpoint,
    #[command(flatten)]
    style: Style,
}

pub async fn run(setup: &Setup, args: Args) -> Result<()> {
    let _logs = Logs::quiet(setup.config.log, None)?;
    let (running, dialler) = WatchdogStack::dialling(setup, "", &[args.url])?.start_undialled().await?;
    let outcome = converse(&dialler, args.style).await;
    running.stop().await;
    outcome
}

async fn converse(dialler: &Dialler, style: Style) -> Result<()> {
    let mut sightings = dialler.context().monitor.tap();
    let session = dialler.dial(0).await.with_context(|| format!("cannot reach {}", dialler.urls()[0]))?;
    if style.json {
        print(Message::default().with_str("event", "link").with("link", session.info()).as_json())?;
    } else {
        print_table(&link_rows(&session.info()))?;
        print("")?;
    }
    if std::io::stdin().is_terminal() {
        eprintln!(r#"Type a message a line, such as {{"action":"ping"}}. Ctrl-D ends."#);
    }

    let mut input = FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES)).enumerate();
    let mut is_reading = true;
    let mut owed = Owed::default();
    let mut bad_lines = 0;
    loop {
        let patience = if owed.0.is_empty() { LINGER } else { Request::LONGEST_WAIT };
        tokio::select! {
            biased;
            sighting = sightings.recv() => {
                sighting.iter().for_each(|sighting| owed.note(sighting));
                print_line(&TapLine::new(sighting), style)?;
            }
            () = session.closed() => bail!("the link has closed"),
            line = input.next(), if is_reading => match line {
                None => is_reading = false,
                Some((index, line)) => match parse(&line.context("cannot read stdin")?) {
                    Ok(None) => {}
                    Ok(Some(message)) => {
                        session.outbox().send_when_ready(message).await;
                        // The link's task gets its turn, so that a long input does not outrun the view.
                        tokio::task::yield_now().await;
                    }
                    Err(error) => {
                        eprintln!("line {} was not sent: {error}", index + 1);
                        bad_lines += 1;
                    }
                },
            },
            () = tokio::time::sleep(patience), if !is_reading => break,
        }
    }
    ensure!(owed.0.is_empty(), "the node left {} unanswered", owed.0.join(", "));
    ensure!(bad_lines == 0, "{bad_lines} of the lines could not be sent");
    Ok(())
}

fn parse(line: &str) -> Result<Option<Message>> {
    let line = line.trim_start_matches('\u{feff}').trim();
    (!line.is_empty()).then(|| Message::parse(line)).transpose()
}

/// The ids of the resolves that have been sent and not answered.
#[derive(Default)]
struct Owed(Vec<String>);

impl Owed {
    fn note(&mut self, sighting: &Sighting) {
        let Some((action, id)) = sighting.message.as_ref().ok().and_then(|it| Some((it.action(), it.raw("id")?)))
        else {
            return;
        };
        if action == action::RESOLVE {
            self.0.push(id.into());
        } else if let Some(index) = self.0.iter().position(|owed| owed == id).filter(|_| action != action::RESOLVE_LOG)
        {
            self.0.remove(index);
        }
    }
}
