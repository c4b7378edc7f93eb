//! The action `resolve`, as a node serves it.

use super::engine::{Media, Outcome};
use super::engines::Engines;
use super::fields::URL;
use super::fields::resolve::DIRECT_ONLY;
use super::fields::resolved::{OFFERED_HEIGHT, V1, VIA_GATEWAY};
use super::gateway::Gateway;
use super::history::History;
use super::job::{Delivery, Job};
use super::policy::bound_address;
use super::rules::Rules;
use super::tracks::Tracks;
use crate::dispatcher::{Action, Dispatcher};
use crate::fields::PROTOCOL_VERSION;
use crate::message::Message;
use crate::monitor::Monitor;
use crate::protocol::{Role, action, reason};
use crate::request::{Answer, Client, Request, Resolver};
use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};
use tracing::info;

/// The action `resolve` of a node: it checks a request, applies `rules`, and has `layers` answer. An embedded node
/// leaves the `history` to its watchdog.
pub fn node_action(
    rules: Rules,
    layers: Resolver,
    monitor: Arc<Monitor>,
    history: Option<Arc<History>>,
) -> (&'static str, Arc<dyn Action>) {
    (action::RESOLVE, Arc::new(Resolve { rules, layers, monitor, history }))
}

struct Resolve {
    rules: Rules,
    layers: Resolver,
    monitor: Arc<Monitor>,
    history: Option<Arc<History>>,
}

#[async_trait]
impl Action for Resolve {
    fn answers(&self) -> &'static [&'static str] {
        &[action::RESOLVED]
    }

    async fn serve(&self, mut request: Request, _: &Dispatcher) -> Result<Answer> {
        request.view(Job::read)?;
        let version = PROTOCOL_VERSION.parse::<u32>(request.message())?.unwrap_or(1);
        let client = request.origin.as_ref().and_then(|origin| origin.address);
        let mut answer = match self.rules.apply(&mut request) {
            Err(refusal) => refusal.into(),
            Ok(_) => Answer::or_internal_error(self.layers.handle(request.clone()).await),
        };
        if answer.is_resolved() && !plays_from(&answer.message, client) {
            let why = "This site's streams play only from the address that resolved them.";
            answer.message = Message::refusal(reason::ADDRESS_BOUND, why);
        }
        self.monitor.answered(&answer, request.received.elapsed());
        self.history.iter().for_each(|history| history.record(&request, &mut answer));
        if version < 2 && answer.is_resolved() {
            answer.message.retain(|name| V1.contains(&name));
        }
        Ok(answer)
    }
}

/// `client` is `None` on the node's own machine, from which everything that the node resolved plays.
fn plays_from(resolved: &Message, client: Option<IpAddr>) -> bool {
    client.is_none_or(|client| bound_address(&URL.text(resolved)).is_none_or(|bound| bound.to_canonical() == client))
}

/// What lies beneath a node's request layers. `role` is that of the process.
pub fn engine_service(engines: Engines, gateway: Option<Arc<dyn Gateway>>, role: Role) -> Resolver {
    let service = Arc::new(EngineService { engines, gateway, role });
    Resolver::from_fn(move |request| service.clone().resolve(request))
}

struct EngineService {
    engines: Engines,
    gateway: Option<Arc<dyn Gateway>>,
    role: Role,
}

impl EngineService {
    async fn resolve(self: Arc<Self>, request: Request) -> Result<Answer> {
        let mut job = Job::clone(&*request.view(Job::read)?);
        if job.dump_json.is_some() && self.role == Role::Node {
            let why = "yt-dlp's JSON holds cookies, so only the embedded node gives it.";
            return Ok(Answer::refusal(reason::EXTRACTOR_UNSUPPORTED, why));
        }
        job.outbox = request.origin.as_ref().map(|origin| origin.outbox.clone());
        job.progress = request.progress.clone();
        let is_direct_only = DIRECT_ONLY.get(&job.request) == Some(true);
        let gateway = self.gateway.as_deref().filter(|_| !is_direct_only);
        job.delivery = match (gateway, self.role) {
            (None, _) => Delivery::Direct,
            (Some(_), Role::Watchdog) => Delivery::LocalGateway,
            (Some(_), Role::Node) => Delivery::RemoteGateway,
        };

        let client = request.origin.as_ref().and_then(|origin| Client::of(origin.member.as_ref(), origin.address));
        let (engine, mut outcome) = self.engines.extract(&mut job, client.as_ref()).await;
        let mut offered_height = None;
        let answer = loop {
            outcome = match outcome {
                Outcome::Tracks(tracks) => {
                    let is_ruled_out = is_direct_only && self.gateway.is_some() && is_taller(&tracks);
                    offered_height = tracks.media.height.filter(|_| is_ruled_out);
                    Box::pin(publish(gateway, &job, *tracks)).await
                }
                Outcome::Resolved(media) => match hold_until(media.available_at, job.deadline).await {
                    Ok(()) => break media.into_message(engine),
                    Err(refusal) => break refusal,
                },
                Outcome::Refused { reason, message } => break Message::refusal(reason, &message),
                Outcome::Pass(why) => {
                    let why = why.as_deref().unwrap_or("No engine takes this URL.");
                    break Message::refusal(reason::EXTRACTOR_UNSUPPORTED, why);
                }
            };
        };
        Ok(answer.and_some(OFFERED_HEIGHT, offered_height.as_ref()).into())
    }
}

fn is_taller(tracks: &Tracks) -> bool {
    !matches!(&tracks.otherwise, Outcome::Resolved(whole) if whole.height >= tracks.media.height)
}

async fn publish(gateway: Option<&dyn Gateway>, job: &Job, tracks: Tracks) -> Outcome {
    let Some(gateway) = gateway else { return tracks.otherwise };
    let marked = |media: Media| Media { extra: media.extra.and(VIA_GATEWAY, &true), ..media }.into();
    gateway.publish(job, &tracks).await.map(marked).unwrap_or_else(|error| {
        info!("{}: the gateway cannot serve this video: {error:#}", job.url.host_str().unwrap_or("?"));
        tracks.otherwise
    })
}

/// Waiting here holds no engine, and comes before any cache or shared trip sees the answer.
async fn hold_until(available_at: Option<Timestamp>, deadline: Instant) -> Result<(), Message> {
    let Some(wait) = available_at.and_then(|time| Duration::try_from(Timestamp::now().duration_until(time)).ok())
    else {
        return Ok(());
    };
    let until = Instant::now().checked_add(wait).filter(|&until| until < deadline);
    let too_late = format!("The site serves this video only after another {} s.", wait.as_secs());
    sleep_until(until.ok_or_else(|| Message::refusal(reason::ALL_CONFIGS_FAILED, &too_late))?).await;
    Ok(())
}
