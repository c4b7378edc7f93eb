//! The lives of workers.

use crate::rig::*;
use futures_util::future::join_all;
use meshdog_core::Engine;
use meshdog_core::protocol::reason;
use meshdog_engine_common::testkit::{Expect, Site};
use serde_json::json;

#[tokio::test]
async fn start_warms_one_worker_that_serves_every_job_until_stop() {
    let rig = Rig::new("").await;
    let site = Site::new(plain_pages).await;
    assert!(!rig.folder.path().join("data").exists());
    rig.engine.start();
    until("a worker starts", || rig.started().len() == 1).await;
    for page in ["/a", "/b", "/c"] {
        assert_eq!(rig.resolve(site.job(page)).await.media().url, site.url(&format!("{page}.mp4")));
    }
    rig.engine.stop().await;
    assert_eq!((rig.started().len(), rig.alive().len()), (1, 0));
}

#[tokio::test]
async fn the_pool_grows_to_its_size_and_shrinks_to_one() {
    let rig = Rig::new("workers = 2\nidle_timeout = '200ms'").await;
    let site = Site::new(plain_pages).await;
    assert_eq!(rig.engine.concurrency(), 2);
    let pages: Vec<_> = (0..20).map(|page| format!("/{page}")).collect();
    let outcomes = join_all(pages.iter().map(|page| rig.resolve(site.job(page)))).await;
    for (page, outcome) in pages.iter().zip(outcomes) {
        assert_eq!(outcome.media().url, site.url(&format!("{page}.mp4")));
    }
    until("the second worker stops", || rig.started().len() == 2 && rig.alive().len() == 1).await;
    rig.resolve(site.job("/a")).await.media();
    assert_eq!(rig.started().len(), 2);
}

#[tokio::test]
async fn a_slow_job_holds_up_no_other() {
    let rig = Rig::new("timeout = '10m'").await;
    let site = Site::new(plain_pages).await;
    tokio::select! {
        outcome = rig.resolve(site.job("/silent")) => panic!("{outcome:?}"),
        _ = async { site.stalled(1).await; rig.resolve(site.job("/a")).await.media() } => {}
    }
}

#[tokio::test]
async fn a_job_that_takes_too_long_fails_and_its_worker_serves_on() {
    let rig = Rig::new("workers = 1\ntimeout = '5s'").await;
    let site = Site::new(plain_pages).await;
    let message = rig.resolve(site.job("/silent")).await.refusal(reason::ALL_CONFIGS_FAILED);
    assert!(message.contains("no answer in 5s"), "{message}");
    site.stalled(0).await;
    rig.resolve(site.job("/a")).await.media();
    assert_eq!(rig.started().len(), 1);
}

#[tokio::test]
async fn a_cancelled_job_lets_go_of_its_site_and_keeps_its_worker() {
    let rig = Rig::new("workers = 1").await;
    let site = Site::new(plain_pages).await;
    for _ in 0..3 {
        tokio::select! {
            outcome = rig.resolve(site.job("/silent")) => panic!("{outcome:?}"),
            () = site.stalled(1) => {}
        }
        site.stalled(0).await;
        assert_eq!(rig.resolve(site.job("/a")).await.media().url, site.url("/a.mp4"));
    }
    assert_eq!((rig.started().len(), site.requests().concat().matches("/silent").count()), (1, 3));
}

#[tokio::test]
async fn a_worker_that_dies_is_replaced_and_its_job_is_tried_once_more() {
    let rig = Rig::new("").await;
    let site = Site::new(plain_pages).await;
    rig.resolve(site.job("/a")).await.media();
    assert!(signal(&rig.started()[0], "KILL"));
    rig.resolve(site.job("/a")).await.media();

    let kill_twice = async {
        for tries in 1..=2 {
            until("a try", || site.requests().concat().matches("/silent").count() == tries).await;
            assert!(signal(rig.started().last().unwrap(), "KILL"));
        }
    };
    let (outcome, ()) = tokio::join!(rig.resolve(site.job("/silent")), kill_twice);
    assert!(outcome.refusal(reason::ALL_CONFIGS_FAILED).contains("twice"));
}

#[tokio::test]
async fn a_worker_that_cannot_give_up_its_job_is_killed_with_its_children() {
    let rig = Rig::new("workers = 1").await;
    let site = Site::new(plain_pages).await;
    let script = scripted(json!({"child_fetches": site.address})).await;
    tokio::select! {
        outcome = rig.resolve(script.job("/scripted")) => panic!("{outcome:?}"),
        () = site.stalled(1) => {}
    }
    site.stalled(0).await;
    until("a new one is warmed", || rig.alive().len() == 1 && rig.started().len() == 2).await;
}

#[tokio::test]
async fn a_worn_worker_serves_until_its_successor_is_warm() {
    let growing = json!({"url": "http://127.0.0.1/a.mp4", "grow": 3});
    for (toml, site, path) in
        [("recycle_after = 2", Site::new(plain_pages).await, "/a"), ("", scripted(growing).await, "/scripted")]
    {
        let rig = Rig::new(toml).await;
        for _ in 0..if toml.is_empty() { 1 } else { 3 } {
            rig.resolve(site.job(path)).await.media();
        }
        until("it is succeeded", || rig.started().len() == 2 && rig.alive() == rig.started()[1..]).await;
    }
}

#[tokio::test]
async fn new_workers_start_after_the_data_folder_is_deleted() {
    let rig = Rig::new("").await;
    let site = Site::new(plain_pages).await;
    rig.resolve(site.job("/a")).await.media();
    std::fs::remove_dir_all(rig.folder.path().join("data")).unwrap();
    rig.resolve(site.job("/b")).await.media();
    until("only the new one is left", || rig.started().len() == 2 && rig.alive() == rig.started()[1..]).await;
}

#[tokio::test]
async fn a_data_folder_that_cannot_be_written_does_not_stop_resolving() {
    let rig = Rig::new("").await;
    let site = Site::new(plain_pages).await;
    std::fs::write(rig.folder.path().join("data"), "a file where the folder should be").unwrap();
    rig.resolve(site.job("/a")).await.media();
}
