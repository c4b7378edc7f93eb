//! When a job waits for a worker, when it is turned away, and when there is no worker at all.

use crate::rig::*;
use futures_util::future::select_all;
use meshdog_core::context::Activity;
use meshdog_core::protocol::reason;
use meshdog_core::{Context, Engine, Role};
use meshdog_engine_common::testkit::{Expect, Site};
use meshdog_engine_ytdlp::{Host, Ytdlp};

/// A rig whose engine is part of a process in `role`.
async fn hosted(role: Role, toml: &str) -> (Rig, Context) {
    let mut rig = Rig::new(toml).await;
    let context = Context::new(role, rig.folder.path().join("state"), rig.folder.path().join("data"));
    rig.engine = Ytdlp::with_host(rig.options.clone(), &context.data_dir, open_rule(), Host::of(&context)).unwrap();
    (rig, context)
}

/// How many workers are idle, busy and starting.
fn gauges(context: &Context) -> [i64; 3] {
    ["ytdlp_workers_idle", "ytdlp_workers_busy", "ytdlp_workers_starting"]
        .map(|name| context.monitor.gauge(name, "").get())
}

#[tokio::test]
async fn with_every_worker_on_a_slow_page_only_a_patient_job_waits() {
    let (rig, context) = hosted(Role::Watchdog, "workers = 2\ntimeout = '10m'\nstart_wait = '10m'").await;
    let site = Site::new(plain_pages).await;
    let mut patient = Box::pin(rig.resolve(site.job("/patient")));
    let quick = async {
        site.stalled(2).await;
        let message = rig.resolve(impatient(site.job("/a"))).await.refusal(reason::NODE_BUSY);
        assert!(message.contains("busy"), "{message}");
        assert_eq!(gauges(&context), [0, 2, 0]);
        tokio::select! {
            biased;
            outcome = &mut patient => panic!("{outcome:?}"),
            outcome = rig.resolve(impatient(site.job("/a"))) => outcome.refusal(reason::NODE_BUSY),
        }
    };
    tokio::select! {
        (outcome, ..) = select_all([0, 1].map(|_| Box::pin(rig.resolve(site.job("/silent"))))) => panic!("{outcome:?}"),
        _ = quick => {}
    }
    assert_eq!(patient.await.media().url, site.url("/patient.mp4"));
    assert_eq!(rig.started().len(), 2);
}

#[tokio::test]
async fn a_slow_job_has_a_worker_warmed_for_the_next() {
    let (rig, context) = hosted(Role::Watchdog, "timeout = '10m'\nstart_wait = '1ms'").await;
    let site = Site::new(plain_pages).await;
    let quick = async {
        until("there is a spare", || gauges(&context) == [1, 1, 0]).await;
        rig.resolve(impatient(site.job("/a"))).await.media()
    };
    tokio::select! {
        outcome = rig.resolve(site.job("/silent")) => panic!("{outcome:?}"),
        _ = quick => {}
    }
    rig.engine.stop().await;
    until("nothing is counted", || gauges(&context) == [0, 0, 0]).await;
}

#[tokio::test]
async fn a_job_waits_for_a_worker_that_is_starting_but_not_for_long() {
    let site = Site::new(plain_pages).await;
    Rig::new("start_wait = '10m'").await.resolve(impatient(site.job("/a"))).await.media();

    let folder = tempfile::tempdir().unwrap();
    let stuck = folder.path().join("stuck");
    write_program(&stuck, "#!/bin/sh\nexec sleep 600\n");
    let rig = Rig::with(&stuck, "start_wait = '200ms'", open_rule());
    for _ in 0..2 {
        let message = rig.resolve(impatient(site.job("/a"))).await.refusal(reason::NODE_BUSY);
        assert!(message.contains("starting"), "{message}");
    }
}

#[tokio::test]
async fn with_no_game_and_no_caller_no_worker_is_left_until_either_comes() {
    let (rig, context) = hosted(Role::Watchdog, "keep_warm = '300ms'").await;
    let site = Site::new(plain_pages).await;
    rig.engine.start();
    until("the first has come and gone", || rig.started().len() == 1 && rig.alive().is_empty()).await;
    rig.resolve(site.job("/a")).await.media();
    until("the caller's has gone", || rig.alive().is_empty()).await;

    let game = context.shared::<Activity>().hold();
    until("one is warm for the game", || gauges(&context) == [1, 0, 0]).await;
    outlast_keep_warm().await;
    assert_eq!(rig.alive(), rig.started()[2..]);
    assert_eq!(gauges(&context), [1, 0, 0]);
    drop(game);
    until("the game's has gone", || rig.alive().is_empty() && gauges(&context) == [0, 0, 0]).await;
    assert_eq!(rig.started().len(), 3);
}

#[tokio::test]
async fn a_hosted_node_stays_warm() {
    let (rig, context) = hosted(Role::Node, "keep_warm = '300ms'").await;
    rig.engine.start();
    until("one is warm", || gauges(&context) == [1, 0, 0]).await;
    outlast_keep_warm().await;
    assert_eq!((rig.started().len(), rig.alive().len()), (1, 1));
}

/// Lets an hour pass on the runtime's clock.
async fn outlast_keep_warm() {
    tokio::time::pause();
    tokio::time::sleep(std::time::Duration::from_hours(1)).await;
    tokio::time::resume();
}
