//! How long each command takes to start.

use super::signed::Signed;
use super::support::*;
use super::{median, time_command, without_console};
use std::time::Instant;

const RUNS: usize = 21;
const URL: &str = "https://video.example/";

pub async fn run() {
    println!("\nStart-up, median of {RUNS}");
    let node = node_with("", Signed).await;
    let home = Home::dialling(&node.endpoints[0], "");
    println!("run, to its first answer             {:5.1} ms", first_answer(&home).await);
    println!(
        "resolve, with no watchdog            {:5.1} ms",
        time_command(RUNS, || home.command(&["resolve", URL])).await
    );

    let mut watchdog = home.watchdog().await;
    for args in [&["--version"][..], &["check"], &["plugins"], &["status"], &["resolve", URL]] {
        println!("{:36} {:5.1} ms", args[0], time_command(RUNS, || home.command(args)).await);
    }
    for video in 0..3000 {
        home.ask(&format!("{URL}{video}")).await;
    }
    watchdog.stop().await;
    println!("run, with the file cache full        {:5.1} ms", first_answer(&home).await);

    let operator = Home::new("node = { listen = 'ws://127.0.0.1:0', engines = 'direct' }");
    println!(
        "probe, to its end                    {:5.1} ms",
        time_command(RUNS, || operator.command(&["probe"])).await
    );
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        let _node = operator.node().await;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    println!("node, to its line about listening    {:5.1} ms", median(times));
}

async fn first_answer(home: &Home) -> f64 {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        let mut watchdog = without_console(&mut home.command(&[]));
        assert_eq!(home.ask(&format!("{URL}{}", fastrand::u64(..))).await["action"], "resolved");
        times.push(start.elapsed().as_secs_f64() * 1e3);
        watchdog.stop().await;
    }
    median(times)
}
