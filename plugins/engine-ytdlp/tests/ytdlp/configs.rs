//! Several configs for one job.

use crate::rig::*;
use meshdog_core::protocol::reason;
use meshdog_core::video::Job;
use meshdog_engine_common::testkit::{Expect, Reply, Site};
use std::time::Duration;
use tokio::time::Instant;

const CONFIGS: &str = "args = ['--add-headers', 'X-All:1', '--socket-timeout', '600']
    timeout = '10m'
    configs = [{ name = 'plain' }, { name = 'key', args = '--add-headers X-Key:2' }, { name = 'last' }]";

async fn site() -> Site {
    Site::new(|path, head| match path {
        "/closed" => Reply::status(403),
        "/page" if !head.contains("x-key: 2") => Reply::status(403),
        "/stalling" if !head.contains("x-key: 2") => Reply::Silence,
        _ => plain_pages(path, head),
    })
    .await
}

#[tokio::test]
async fn configs_are_tried_in_turn_and_the_one_that_worked_is_named() {
    let rig = Rig::new(CONFIGS).await;
    let site = site().await;
    assert_eq!(rig.resolve(site.job("/page")).await.media().config.unwrap(), "key");
    let pages: Vec<_> = site.requests().into_iter().filter(|it| it.starts_with("get /page ")).collect();
    assert!(pages.len() == 2 && pages.iter().all(|head| head.contains("x-all: 1")));
    assert!(rig.resolve(site.job("/closed")).await.refusal(reason::ALL_CONFIGS_FAILED).contains("403"));
}

#[tokio::test]
async fn a_config_that_hangs_leaves_time_for_the_next() {
    let site = site().await;
    let two_configs = CONFIGS.replace(", { name = 'last' }", "");
    for workers in [1, 2] {
        let rig = Rig::new(&format!("workers = {workers}\n{two_configs}")).await;
        let job = Job { deadline: Instant::now() + Duration::from_secs(2), ..site.job("/stalling") };
        assert_eq!(rig.resolve(job).await.media().config.unwrap(), "key");
        site.stalled(0).await;
    }
}
