//! The functions that meshdog gives to scripts.

use crate::call::{Asker, Call, Effects, Link, Wait, with_running};
use crate::values::{to_map, to_message};
use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use meshdog_core::hosts::host_of;
use meshdog_core::protocol::action;
use meshdog_core::video::fields::URL;
use meshdog_core::{Message, Role};
use rhai::{Array, Dynamic, Engine, EvalAltResult, FnPtr, Map};
use std::time::Duration;

/// The most requests in one call of `resolve`, on either end.
const MAX_REQUESTS: usize = 1024;

type Returned<T> = Result<T, Box<EvalAltResult>>;

/// `file` is the script's name in the log.
pub fn register(engine: &mut Engine, file: &str) {
    register_helpers(engine, file);
    register_time(engine);
    register_links(engine);
    register_requests(engine);
}

fn register_helpers(engine: &mut Engine, file: &str) {
    let name = file.to_owned();
    engine.on_print(move |text| tracing::info!("{name}: {text}"));
    let name = file.to_owned();
    engine.on_debug(move |text, _, at| tracing::debug!("{name}:{}: {text}", at.line().unwrap_or_default()));
    engine.register_fn("host_of", |url: &str| host_of(url).unwrap_or_default().to_lowercase());
    engine.register_fn("resolved", |url: &str| to_map(&Message::new(action::RESOLVED).and(URL, url)));
    engine.register_fn("refuse", |reason: &str, why: &str| to_map(&Message::refusal(reason, why)));
    engine.register_fn("role", || {
        in_call("role", |call, _| Ok(if call.role == Role::Node { "node" } else { "watchdog" }.to_owned()))
    });
}

fn register_time(engine: &mut Engine) {
    engine.register_fn("now", || Timestamp::now().as_millisecond());
    engine.register_fn("time_in", |milliseconds: i64| -> Returned<String> {
        let time = Timestamp::now().checked_add(SignedDuration::from_millis(milliseconds));
        Ok(format!("{:.3}", time.map_err(|error| format!("time_in: {error}"))?))
    });
    engine.register_fn("after", |milliseconds: i64, closure: FnPtr| {
        in_call("after", |call, _| call.start_timer(pause(milliseconds), false, closure))
    });
    engine.register_fn("every", |milliseconds: i64, closure: FnPtr| {
        in_call("every", |call, _| call.start_timer(pause(milliseconds), true, closure))
    });
    engine.register_fn("wait", |milliseconds: i64, then: FnPtr| {
        in_call("wait", |_, effects| wait(effects, Wait::For(pause(milliseconds)), then))
    });
    // Rhai's own would stop the thread.
    let no_sleep = || -> Returned<()> { Err("sleep: it would hold up every caller; use `wait` or `after`".into()) };
    engine.register_fn("sleep", move |_: i64| no_sleep());
    engine.register_fn("sleep", move |_: f64| no_sleep());
}

fn register_links(engine: &mut Engine) {
    engine
        .register_fn("send", |message: Map| in_call("send", |call, _| Ok(link(call)?.outbox.send(to_send(&message)?))));
    engine.register_fn("broadcast", |message: Map| {
        in_call("broadcast", |call, _| {
            ensure!(call.script.program.extension.is_some(), "the script is on no link; give it a FEATURE");
            Ok(call.script.links(call.role).send(&to_send(&message)?) as i64)
        })
    });
    engine.register_fn("consume", || {
        in_call("consume", |call, effects| in_link_hook(call, effects).map(|()| effects.consumes = true))
    });
    engine.register_fn("cancel", |id: &str| {
        in_call("cancel", |call, effects| in_link_hook(call, effects).map(|()| effects.cancels.push(id.into())))
    });
}

fn register_requests(engine: &mut Engine) {
    engine.register_fn("progress", |report: Map| {
        in_call("progress", |call, _| {
            call.progress.as_ref().context("there is no request here")?.report(&to_message(&report)?);
            Ok(())
        })
    });
    engine.register_fn("evict", |url: String| {
        in_call("evict", |call, _| {
            let resolves = call.script.resolves.clone();
            Call::new(&call.script, call.role).spawn(async move { resolves.evict(&url).await })
        })
    });
    engine.register_fn("prefetch", |wanted: Dynamic| {
        in_call("prefetch", |call, _| {
            let asker = asker(call)?;
            Ok(asker.dispatcher.prefetch(asker.request(to_resolve(&wanted)?)?))
        })
    });
    engine.register_fn("resolve", |wanted: Dynamic, then: FnPtr| {
        in_call("resolve", |call, effects| {
            let request = |wanted: &Dynamic| asker(call)?.request(to_resolve(wanted)?);
            let answers = match wanted.read_lock::<Array>() {
                Some(many) if many.len() > MAX_REQUESTS => bail!("it takes at most {MAX_REQUESTS} requests at once"),
                Some(many) => asker(call).and(many.iter().map(request).collect()).map(Wait::Answers)?,
                None => Wait::Answer(request(&wanted)?.into()),
            };
            wait(effects, answers, then)
        })
    });
}

fn in_call<T>(function: &str, act: impl FnOnce(&Call, &mut Effects) -> Result<T>) -> Returned<T> {
    with_running(act).map_err(|error| format!("{function}: {error:#}").into())
}

/// Never none at all, so that a timer that repeats leaves the thread to others.
fn pause(milliseconds: i64) -> Duration {
    Duration::from_millis(milliseconds.max(1).unsigned_abs())
}

fn wait(effects: &mut Effects, wait: Wait, then: FnPtr) -> Result<()> {
    ensure!(effects.may_wait, "this hook cannot wait; use `after`");
    ensure!(effects.wait.is_none(), "a function waits once; put the next wait inside the closure of the first");
    effects.wait = Some((wait, then));
    Ok(())
}

fn link(call: &Call) -> Result<&Link> {
    call.link.as_deref().context("there is no link here; use `broadcast`, or a link's hook")
}

fn in_link_hook(call: &Call, effects: &Effects) -> Result<()> {
    ensure!(call.link.is_some() && !effects.may_wait, "it works only in a link's hook");
    Ok(())
}

fn asker(call: &Call) -> Result<&Asker> {
    call.asker.as_deref().context("requests are made only from an action or from `start`")
}

fn to_send(map: &Map) -> Result<Message> {
    let message = to_message(map)?;
    ensure!(!message.action().is_empty(), "the message has no `action`");
    Ok(message)
}

fn to_resolve(wanted: &Dynamic) -> Result<Message> {
    let fields = match wanted.read_lock::<Map>() {
        Some(fields) => to_message(&fields)?,
        None => Message::default().with(URL.name, wanted.clone().into_string().ok()),
    };
    ensure!(URL.get(&fields).is_some(), "a request is a URL, or a map with a `url`");
    let mut request = Message::new(action::RESOLVE);
    request.fill_from(&fields);
    Ok(request)
}
