//! `probe`: one session with a node, driven by hand or by a recording.

use super::output::{Style, print, print_table};
use super::recorder::Recorder;
use super::status::link_rows;
use super::tap::print_entry;
use crate::compose::{Setup, WatchdogStack};
use crate::logs::Logs;
use anyhow::{Context, bail, ensure};
use futures_util::StreamExt;
use futures_util::stream::{self, LocalBoxStream};
use meshdog_core::config::Span;
use meshdog_core::fields::ID;
use meshdog_core::monitor::Sighting;
use meshdog_core::monitor::recording::{self, Entry, Event};
use meshdog_core::protocol::{MAX_MESSAGE_BYTES, action};
use meshdog_core::{Dialler, Endpoint, Message, Request, Result, Role};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::codec::{FramedRead, LinesCodec};

/// After the input ends and all that must be answered has been, this much silence ends the session.
const LINGER: Duration = Duration::from_millis(250);
const ANSWERS: [&str; 4] = [action::RESOLVED, action::FALLBACK_NATIVE, action::PROTOCOL_ERROR, action::RATE_LIMITED];

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  echo '{\"action\":\"resolve\",\"id\":\"1\",\"url\":\"https://video.example/a.mp4\"}' | meshdog probe"
)]
pub struct Args {
    /// The node
    #[arg(default_value = "embedded:")]
    url: Endpoint,
    /// Stay this long after the last answer, for frames that come late, as in 5s
    #[arg(long, value_name = "TIME")]
    wait: Option<Span>,
    /// Write each frame to a new file, with its bytes and any secrets in it
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Send what the watchdog sent in this recording, in place of stdin
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
    /// Shorten the recording's pauses to this
    #[arg(long, value_name = "TIME", default_value = "1s", requires = "replay")]
    max_pause: Span,
    #[command(flatten)]
    style: Style,
}

/// The lines to send. An error ends the session.
type Input = LocalBoxStream<'static, Result<String>>;

pub async fn run(setup: &Setup, args: Args) -> Result<()> {
    let _logs = Logs::quiet(setup.config.log, None)?;
    let input = args.replay.as_ref().map_or_else(|| Ok(typed()), |path| recorded(path, args.max_pause.0))?;
    let stack = WatchdogStack::dialling(setup, "", std::slice::from_ref(&args.url))?;
    let (running, dialler) = stack.start_undialled().await?;
    let outcome = converse(&dialler, input, &args).await;
    running.stop().await;
    outcome
}

fn typed() -> Input {
    let lines = FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
    lines.map(|line| line.context("cannot read stdin")).boxed_local()
}

/// What the watchdog sent, each after its pause. The new session makes its own hello, pings and pongs.
fn recorded(path: &Path, max_pause: Duration) -> Result<Input> {
    let is_replayed = |message: Message| !action::CONTROL.contains(&&*message.action());
    let mut sent = recording::read(path)?;
    sent.retain(|entry| entry.event == Event::Sent && entry.message().is_some_and(is_replayed));
    ensure!(!sent.is_empty(), "{} holds no request to replay", path.display());
    let pauses = Vec::from_iter([Duration::ZERO].into_iter().chain(sent.windows(2).map(|two| two[1].since(&two[0]))));
    let paced = stream::iter(sent.into_iter().zip(pauses)).filter_map(move |(entry, pause)| async move {
        if !pause.is_zero() {
            sleep(pause.min(max_pause)).await;
        }
        Some(Ok(entry.message?.get().into()))
    });
    Ok(paced.boxed_local())
}

async fn converse(dialler: &Dialler, input: Input, args: &Args) -> Result<()> {
    let mut sightings = dialler.context().monitor.tap();
    let session = dialler.dial(0).await.with_context(|| format!("cannot reach {}", args.url))?;
    let mut recorder = args.record.as_deref().map(Recorder::create).transpose()?;
    if args.style.json {
        print(Message::default().with_str("event", "link").with("link", session.info()).as_json())?;
    } else {
        print_table(&link_rows(&session.info()))?;
        print("")?;
    }
    if args.replay.is_none() && std::io::stdin().is_terminal() {
        eprintln!(r#"Type a message a line, such as {{"action":"ping"}}. Ctrl-D ends."#);
    }

    let mut input = input.enumerate();
    let mut is_reading = true;
    let mut owed = Owed::default();
    let mut bad_lines = 0;
    let mut last_busy = Instant::now();
    loop {
        let was_busy = is_reading || !owed.0.is_empty();
        let end = match owed.0.is_empty() {
            true => (Instant::now() + LINGER).max(last_busy + args.wait.map_or(Duration::ZERO, |wait| wait.0)),
            false => Instant::now() + Request::LONGEST_WAIT,
        };
        tokio::select! {
            biased;
            sighting = sightings.recv() => {
                sighting.iter().for_each(|sighting| owed.note(sighting));
                let entry = Entry::of(&sighting, recorder.is_some());
                recorder.iter_mut().try_for_each(|recorder| recorder.write(&entry))?;
                print_entry(entry, args.style, Role::Watchdog)?;
            }
            () = session.closed() => bail!("the link has closed"),
            line = input.next(), if is_reading => match line {
                None => is_reading = false,
                Some((index, line)) => match parse(&line?) {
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
            () = sleep_until(end), if !is_reading => break,
        }
        if was_busy {
            last_busy = Instant::now();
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
        let Ok(message) = &sighting.message else { return };
        let Some(id) = message.raw(ID.name) else { return };
        let action = message.action();
        // Anything else that is sent under a request's id may have cancelled it.
        let settles = sighting.sent || ANSWERS.contains(&&*action);
        if sighting.sent && action == action::RESOLVE {
            self.0.push(id.into());
        } else if let Some(index) = self.0.iter().position(|owed| owed == id).filter(|_| settles) {
            self.0.remove(index);
        }
    }
}
