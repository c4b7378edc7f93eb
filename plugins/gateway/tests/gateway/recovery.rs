use crate::layouts::{LAYOUTS, Offer};
use crate::player::*;
use crate::rig::*;
use crate::site::{Mishap, Site};
use meshdog_core::futures_util::future::join_all;
use meshdog_core::video::{Gateway, Player, Tracks};
use meshdog_core::{Role, lock};

fn fail_every_third_request(site: &Site) {
    let mishap = |count| if count % 2 == 0 { Mishap::Cut } else { Mishap::Status(503) };
    site.script(move |seen| (seen.count % 3 == 2).then(|| mishap(seen.count)));
}

#[tokio::test]
async fn a_site_that_fails_every_third_request_plays_through() {
    for (name, offer) in LAYOUTS {
        let rig = Rig::new().await;
        offer(&rig);
        fail_every_third_request(&rig.site);
        assert_whole(name, &Playlist::read(&rig.publish(Player::Avpro).await).await.play().await);
        assert!(rig.count("gateway_retries") > 0, "{name}");
    }
    let rig = Rig::new().await;
    let expected = get(&rig.publish(Player::Unity).await).await;
    let rig = Rig::new().await;
    fail_every_third_request(&rig.site);
    assert!(get(&rig.publish(Player::Unity).await).await == expected);
}

#[tokio::test]
async fn a_file_goes_on_from_where_its_connection_broke() {
    let rig = Rig::new().await;
    let film = film(1, 2_000_000);
    offer_file(&rig, &film);
    rig.site.script(|seen| (seen.count < 4).then_some(Mishap::Cut));
    assert!(get(&rig.publish(Player::Avpro).await).await == film);
    assert_eq!(rig.renewals(), 0);
}

#[tokio::test]
async fn viewers_share_one_resolve_when_the_sites_urls_die() {
    for (name, offer) in LAYOUTS {
        let rig = Rig::new().await;
        offer(&rig);
        let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
        rig.site.end_urls();
        assert_whole(name, &join_all(playlist.segments.iter().map(Listed::read)).await);
        let jobs = lock(&rig.node.jobs);
        assert_eq!(jobs.len(), 1, "{name}");
        assert!(jobs[0].url.as_str() == SOURCE && !jobs[0].formats.is_empty() && !jobs[0].may_reuse, "{name}");
    }
}

#[tokio::test]
async fn a_page_in_place_of_a_segment_is_neither_served_nor_kept() {
    let rig = Rig::new().await;
    LAYOUTS[2].1(&rig);
    rig.offer(|site| whole(track(site, "picture-list.m3u8")));
    let url = rig.publish(Player::Avpro).await;
    let last = &Playlist::read(&url).await.segments[5].url;
    rig.site.script(|seen| (seen.name == "picture-5.ts").then_some(Mishap::Page));
    for _ in 0..3 {
        assert_eq!(status(request(last)).await, 502);
    }
    assert_eq!(rig.renewals(), 1, "a resolve that did not help is not repeated at once");
    rig.site.script(|_| None);
    assert!(get(last).await == rig.site.file("picture-5.ts"));
}

#[tokio::test]
async fn a_source_that_now_leads_to_another_video_ends_the_old_url() {
    let changes: [(&str, Offer); 2] = [
        ("another id", |rig| rig.offer(|site| Tracks { video_id: "Test:2".into(), ..whole(track(site, "film")) })),
        ("other bytes of the same size", |rig| rig.site.put("film", film(2, 9_000_000))),
    ];
    for (name, change) in changes {
        let mut rig = Rig::new().await;
        offer_file(&rig, &film(1, 9_000_000));
        let url = rig.publish(Player::Avpro).await;
        assert!(rig.gateway.serves(&url));
        change(&rig);
        rig.restart().await;
        assert_eq!(status(request(&url).header("Range", "bytes=-100")).await, 410, "{name}");
        assert!(!rig.gateway.serves(&url), "{name}: a cache must not give it out again");
        assert_ne!(rig.publish(Player::Avpro).await, url, "{name}");
    }
}

#[tokio::test]
async fn a_restart_mid_video_plays_through() {
    for (role, config) in
        [(Role::Watchdog, String::new()), (Role::Node, format!("listen = '127.0.0.1:{}'", free_port()))]
    {
        let mut rig = Rig::with(role, &config).await;
        let url = rig.publish(Player::Avpro).await;
        let mut played = Vec::new();
        for segment in &Playlist::read(&url).await.segments {
            played.push(segment.read().await);
            rig.restart().await;
            rig.site.end_urls();
        }
        assert_whole(&format!("{role:?}"), &played);
        assert!(rig.gateway.serves(&url));
    }
}

#[tokio::test]
async fn a_watchdog_whose_last_port_is_taken_disowns_the_old_urls() {
    let rig = Rig::new().await;
    let old_url = rig.publish(Player::Avpro).await;
    let twin = rig.twin().await;
    assert!(!twin.gateway.serves(&old_url));
    assert!(Playlist::read(&twin.publish(Player::Avpro).await).await.has_ended());
}
