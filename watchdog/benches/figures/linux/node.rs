//! One node on one thread, with 10,000 real sessions.

use super::signed::signed_url;
use super::support::*;
use super::{processor_time, this_program_as, without_console};
use futures_util::future::join_all;
use meshdog::compose::{Setup, WatchdogStack};
use meshdog::config::Settings;
use meshdog::session::watchdog::OpenSession;
use meshdog::{Message, Request};
use std::time::{Duration, Instant};

const WATCHDOGS: usize = 10_000;
const VIDEOS: usize = 200;
const CALLERS: usize = 500;

pub async fn run() {
    println!("\nA node on one thread, with its default layers, logs and compression");
    let url = format!("ws://127.0.0.1:{}/mesh", free_port());
    let home = Home::dialling(
        &url,
        &format!(
            "node = {{ listen = '{url}', engines = 'test' }}\ncache = {{ resolves = 'memory', welcomes = 'memory' }}"
        ),
    );
    let node = without_console(this_program_as("meshdog", &home).arg("node").env("TOKIO_WORKER_THREADS", "1"));
    let settings =
        Settings::default().with_file(&home.path("config.toml")).unwrap().with_flag("state_dir", home.state(""));
    let stack = WatchdogStack::compose(&Setup::new(settings, |_| {}).unwrap()).unwrap();
    let (_running, dialler) = stack.start_undialled().await.unwrap();
    until(async || dialler.dial(0).await.ok()).await;

    let videos: Vec<_> = (0..VIDEOS).map(|video| format!("https://video.example/watch?v={video:011}")).collect();
    let videos: Vec<_> =
        videos.iter().map(|url| (Request::new(Message::parse(request("a", url)).unwrap()), signed_url(url))).collect();
    let resolve = async |session: &OpenSession| {
        let (request, expected) = &videos[fastrand::usize(..VIDEOS)];
        assert_eq!(session.ask(request).await.unwrap().message.str("url").unwrap(), *expected);
    };
    let before = node.memory_kib("VmRSS");
    let mut sessions = Vec::new();
    while sessions.len() < WATCHDOGS {
        for session in join_all((0..100).map(|_| dialler.dial(0))).await {
            resolve(sessions.push_mut(session.unwrap())).await;
        }
    }
    assert!(sessions.iter().all(|session| session.info().compression.is_some()));
    let each = || (node.memory_kib("VmRSS") - before) as f64 / WATCHDOGS as f64;
    println!("{WATCHDOGS} idle watchdogs that have each resolved once: {:.1} KiB each", each());

    for busy in [10, WATCHDOGS] {
        let used = processor_time(&node);
        let start = Instant::now();
        let sessions = &sessions[..busy];
        let caller = async |_| {
            let mut count = 0;
            while start.elapsed() < Duration::from_secs(5) {
                resolve(&sessions[fastrand::usize(..busy)]).await;
                count += 1;
            }
            count
        };
        let count = f64::from(join_all((0..CALLERS).map(caller)).await.iter().sum::<u32>());
        let rate = count / start.elapsed().as_secs_f64();
        let cost = (processor_time(&node) - used).as_secs_f64() * 1e6 / count;
        println!(
            "cached resolves over {busy:5} of those links: {rate:.0}/s, {cost:.1} µs each; then {:.1} KiB a link",
            each()
        );
    }
}
