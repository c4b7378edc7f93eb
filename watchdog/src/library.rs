//! Resolving, and running a node, from another async program.

use crate::compose::{NodeStack, RunningNode, RunningWatchdog, Setup, WatchdogStack};
use crate::pipe::Call;
use anyhow::{Context, bail};
use meshdog_core::config::{Settings, Sources};
use meshdog_core::fields::refusal::{PUBLIC_MESSAGE, REASON};
use meshdog_core::fields::request::WRAPPER_DEADLINE_MS;
use meshdog_core::fields::{ID, PROTOCOL_VERSION};
use meshdog_core::protocol::{VERSION, action};
use meshdog_core::video::Media;
use meshdog_core::video::fields::URL;
use meshdog_core::video::fields::resolve::PATIENT;
use meshdog_core::{Message, Outbox, Request, Result, blocking};
use std::fmt;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

/// A first call may have to wait for yt-dlp to be installed, so it gets the longest deadline that there is.
pub(crate) const PATIENCE: Duration = Request::LONGEST_WAIT.saturating_add(Duration::from_secs(1));

/// The playable stream of the page at `url`, found as `meshdog resolve` finds it, with the user's own config.
///
/// It asks the running watchdog or, if there is none, one that lasts for the call. A program that resolves often
/// should keep one, from [`start_watchdog`]. The error holds a [`Refusal`] if that was the answer.
pub async fn resolve(url: &str) -> Result<Media> {
    let read =
        || Setup::new(Sources { file: users_config().filter(|it| it.exists()), ..Sources::default() }.read()?, |_| {});
    let setup = blocking(read).await?;
    let request = patient_request(url);
    media_in(&match Call::open(&setup.config.pipe_path(), &request).await? {
        Some(call) => Message::parse(call.answer(PATIENCE).await?)?,
        None => resolve_alone(setup, request, |_| {}).await?,
    })
}

/// Starts a watchdog within this program, with the built-in plugins. It opens no pipe, and runs no companions.
pub async fn start_watchdog(settings: Settings) -> Result<RunningWatchdog> {
    let settings = settings.with_flag("companions", [""; 0]);
    let stack = blocking(|| WatchdogStack::compose(&Setup::new(settings, |_| {})?)).await?;
    Ok(stack.start().await?.0)
}

/// Starts a node within this program, with the built-in plugins. It listens on what [`RunningNode::serve`] is given.
pub async fn start_node(settings: Settings) -> Result<RunningNode> {
    blocking(|| NodeStack::compose(&Setup::new(settings, |_| {})?)).await?.start_unbound().await
}

impl RunningWatchdog {
    /// The playable stream of the page at `url`. The error holds a [`Refusal`] if that was the answer.
    pub async fn resolve(&self, url: &str) -> Result<Media> {
        media_in(&self.dispatcher().answer(Ok(patient_request(url))).await.context("the request got no answer")?)
    }
}

/// The answer was no.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// Usually one of [`reason`](meshdog_core::protocol::reason).
    pub reason: String,
    /// Why, for the user.
    pub message: Option<String>,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.reason)?;
        self.message.iter().try_for_each(|message| write!(f, ": {message}"))
    }
}

impl std::error::Error for Refusal {}

/// The config file in the user's config folder, which may not exist.
pub(crate) fn users_config() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("meshdog").join("config.toml"))
}

/// A request from a caller that has no yt-dlp to fall back on.
pub(crate) fn patient_request(url: &str) -> Message {
    Message::new(action::RESOLVE)
        .and(ID, "resolve")
        .and(URL, url)
        .and(PROTOCOL_VERSION, &VERSION.into())
        .and(PATIENT, &true)
        .with(WRAPPER_DEADLINE_MS.name, PATIENCE.as_millis())
}

/// `show` is given each `progress`.
pub(crate) async fn resolve_alone(setup: Setup, request: Message, show: impl Fn(&Message)) -> Result<Message> {
    let (running, dispatcher) = blocking(move || WatchdogStack::alone(&setup)).await?.start().await?;
    let (outbox, mut reports) = Outbox::channel();
    let mut answering = pin!(dispatcher.answer_with_progress(request, outbox));
    let answer = loop {
        tokio::select! {
            biased;
            Some(report) = reports.recv() => show(&report),
            answer = &mut answering => break answer,
        }
    };
    running.stop().await;
    answer.context("the request got no answer")
}

pub(crate) fn media_in(answer: &Message) -> Result<Media> {
    if answer.action() != action::RESOLVED {
        bail!(Refusal { reason: REASON.text(answer).into(), message: PUBLIC_MESSAGE.get(answer).map(String::from) });
    }
    Ok(Media::read(answer))
}
