//! The gateway is no open proxy.

use crate::player::*;
use crate::rig::*;
use crate::site::{Mishap, Site};
use meshdog_core::video::{Cookie, Gateway, Player, Policy, Route, Track, Tracks};
use meshdog_core::{Role, lock};

/// A site on an address that the rig's policy refuses.
async fn private_site() -> Site {
    let site = Site::at([127, 0, 0, 2].into()).await;
    site.put_folder(FIXTURES);
    site
}

#[tokio::test]
async fn a_watchdog_opens_a_port_only_when_needed_and_only_on_loopback() {
    let rig = Rig::with(Role::Watchdog, "listen = '0.0.0.0:7430'\npublic_url = 'https://node.example/'").await;
    assert_eq!(std::fs::read_dir(rig.path("")).unwrap().count(), 0);
    let url = rig.publish(Player::Avpro).await;
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    rig.gateway.stop().await;
    assert!(request(&url).send().await.is_err() && !rig.gateway.serves(&url));
}

#[tokio::test]
async fn only_its_own_urls_are_served() {
    let rig = Rig::new().await;
    let url = rig.publish(Player::Avpro).await;
    let strangers_url = Rig::new().await.publish(Player::Avpro).await;
    let token = |url: &str| url.split('/').nth(3).unwrap().to_owned();
    for (name, other) in [
        ("another gateway's token", url.replace(&token(&url), &token(&strangers_url))),
        ("no token", url.replace(&token(&url), "x")),
        ("a name that it never lists", url.replace("index.m3u8", "picture.mp4")),
        ("a path that goes on", format!("{url}/../../other")),
    ] {
        assert_eq!(status(request(&other)).await, 404, "{name}");
        assert!(!rig.gateway.serves(&other), "{name}");
    }
    for name in ["6.ts", "18446744073709551615.ts", "init-0.mp4", "video.mp4"] {
        assert_eq!(status(request(&url.replace("index.m3u8", name))).await, 404, "{name}");
    }
    assert_eq!(status(request(&url).header("Host", "page.example")).await, 421);
    assert_eq!(status(client_builder().build().unwrap().post(&url)).await, 405);
}

#[tokio::test]
async fn a_url_expires() {
    let rig = Rig::with(Role::Watchdog, "url_lifetime = '1s'").await;
    let media = rig.try_publish(&job(Player::Avpro)).await.unwrap();
    until(async || (status(request(&media.url)).await == 410).then_some(())).await;
    assert!(!rig.gateway.serves(&media.url) && media.expires_at.unwrap() < jiff::Timestamp::now());
}

#[tokio::test]
async fn the_address_rule_holds_for_every_way_to_a_host() {
    let private = private_site().await;
    let segment = format!("#EXTINF:2,\n{}", private.url("picture.ts"));
    let key = format!("#EXT-X-KEY:METHOD=AES-128,URI=\"{}\"\n#EXTINF:2,\npicture.ts", private.url("key"));
    let init = format!("#EXT-X-MAP:URI=\"{}\"\n#EXTINF:2,\npicture.ts", private.url("picture.mp4"));
    let variant = format!("#EXT-X-STREAM-INF:BANDWIDTH=1\n{}", private.url("picture.m3u8"));
    let file = format!("#EXTINF:2,\nfile://{FIXTURES}/picture.ts");
    let rig = Rig::new().await;
    let assert_refused = async |name| {
        let refusal = rig.refusal(Player::Avpro).await;
        assert!(refusal.contains("private address"), "{name}: {refusal}");
    };
    rig.offer(|site| whole(track(site, "list.m3u8")));
    for (name, lines) in [("segment", segment), ("key", key), ("init", init), ("variant", variant), ("file", file)] {
        rig.site.put("list.m3u8", format!("#EXTM3U\n{lines}\n#EXT-X-ENDLIST\n"));
        assert_refused(name).await;
    }

    let private_track = track(&private, "picture.mp4");
    let target = private_track.url.clone();
    rig.site.script(move |_| Some(Mishap::Redirect(target.clone())));
    assert_refused("redirect").await;
    let direct = whole(private_track);
    let proxy = Some(format!("http://{}", private.address).as_str().into());
    let proxied = Tracks { route: Route { proxy, source_address: None }, ..direct.clone() };
    for (name, tracks) in [("track", direct), ("through a proxy", proxied)] {
        rig.offer(move |_| tracks.clone());
        assert_refused(name).await;
    }
    assert!(private.seen().is_empty());
}

#[tokio::test]
async fn a_tightened_policy_applies_to_a_video_that_plays() {
    let rig = Rig::new().await;
    let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
    *lock(&rig.node.policy) = Policy::default();
    assert_eq!(status(request(&playlist.segments[5].url)).await, 502);
}

#[tokio::test]
async fn credentials_do_not_follow_a_redirect_to_another_host() {
    let rig = Rig::new().await;
    *lock(&rig.node.policy) = Policy::open();
    let other = private_site().await;
    let target = other.url("picture.mp4");
    rig.site.script(move |_| Some(Mishap::Redirect(target.clone())));
    rig.offer(|site| {
        let headers = [("Authorization", "Bearer sesame"), ("Cookie", "a=sesame"), ("Referer", SOURCE)];
        let headers = headers.map(|(name, value)| (name.into(), value.into())).into();
        let cookie = Cookie {
            name: "b".into(),
            value: "sesame".into(),
            domain: "127.0.0.1".into(),
            path: "/".into(),
            is_secure: false,
        };
        Tracks { cookies: vec![cookie], ..whole(Track { headers, ..track(site, "film") }) }
    });
    get(&rig.publish(Player::Avpro).await).await;
    let first = &rig.site.seen()[0];
    assert_eq!([first.header("Authorization"), first.header("Cookie")], ["Bearer sesame", "b=sesame"]);
    let redirected = &other.seen()[0];
    assert_eq!(["Authorization", "Cookie", "Referer"].map(|name| redirected.header(name)), ["", "", SOURCE]);
}

#[tokio::test]
async fn nothing_that_a_site_says_of_its_media_is_passed_on() {
    let rig = Rig::new().await;
    offer_file(&rig, &film(1, 1000));
    let response = request(&rig.publish(Player::Avpro).await).send().await.unwrap();
    assert_eq!(response.headers()["Content-Type"], "video/mp4");
    assert_eq!(response.headers()["X-Content-Type-Options"], "nosniff");
    assert!(!response.headers().contains_key("Set-Cookie"));

    rig.site.script(|_| Some(Mishap::Page));
    assert!(rig.refusal(Player::Avpro).await.contains("not media"));
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_the_secret_and_the_cache() {
    use std::os::unix::fs::PermissionsExt;
    let rig = Rig::new().await;
    Playlist::read(&rig.publish(Player::Avpro).await).await.play().await;
    for name in ["gateway.key", "media"] {
        assert_eq!(rig.path(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}
