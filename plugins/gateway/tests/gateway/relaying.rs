use crate::layouts::*;
use crate::player::*;
use crate::rig::*;
use crate::site::Mishap;
use meshdog_core::video::{Cookie, Player, Route, Track, Tracks};
use meshdog_remux::Kind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const SIZE: usize = 3_000_000;

async fn range(url: &str, first: usize, last: usize) -> Vec<u8> {
    body(request(url).header("Range", format!("bytes={first}-{last}"))).await
}

#[tokio::test]
async fn a_file_is_relayed_with_the_headers_and_cookies_that_it_needs() {
    let rig = Rig::new().await;
    let film = film(1, SIZE);
    rig.site.put("film", &film);
    rig.offer(|site| {
        let headers = vec![("Referer".into(), "https://video.example/".into())];
        let cookie = Cookie {
            name: "visit".into(),
            value: "7".into(),
            domain: "127.0.0.1".into(),
            path: "/".into(),
            is_secure: false,
        };
        Tracks { cookies: vec![cookie], ..whole(Track { headers, ..track(site, "film") }) }
    });
    rig.site.script(|seen| {
        (seen.header("Referer").is_empty() || !seen.header("Cookie").contains("visit=7")).then_some(Mishap::Status(403))
    });
    let url = rig.publish(Player::Unity).await;
    assert!(url.ends_with("/video.mp4"));
    assert!(range(&url, 2_500_000, 2_900_000).await == film[2_500_000..=2_900_000]);
    assert!(get(&url).await == film);
    let head = client_builder().build().unwrap().head(&url).send().await.unwrap();
    assert_eq!(head.headers()["Content-Length"], SIZE.to_string());
}

#[tokio::test]
async fn a_link_that_works_once_plays_and_can_be_sought() {
    let rig = Rig::new().await;
    let film = film(1, SIZE);
    offer_file(&rig, &film);
    rig.site.script(|seen| (seen.count > 0).then_some(Mishap::Status(410)));
    let url = rig.publish(Player::Avpro).await;
    assert!(range(&url, 0, 1023).await == film[..1024]);
    assert!(range(&url, SIZE - 100, SIZE - 1).await == film[SIZE - 100..]);
    assert!(get(&url).await == film);
    assert_eq!(rig.renewals(), 0);
}

#[tokio::test]
async fn a_redirect_that_works_once_is_followed_once() {
    let rig = Rig::new().await;
    rig.offer(|site| apart(site, "link", "sound.m4a"));
    let target = rig.site.url("picture.mp4");
    let is_spent = AtomicBool::new(false);
    rig.site.script(move |seen| {
        let spend =
            || if is_spent.swap(true, Relaxed) { Mishap::Status(410) } else { Mishap::Redirect(target.clone()) };
        (seen.name == "link").then(spend)
    });
    assert_whole("redirected", &Playlist::read(&rig.publish(Player::Avpro).await).await.play().await);
}

#[tokio::test]
async fn a_site_without_ranges_is_read_once_and_can_be_sought() {
    let rig = Rig::new().await;
    let film = film(1, SIZE);
    offer_file(&rig, &film);
    rig.site.script(|_| Some(Mishap::IgnoreRange));
    let url = rig.publish(Player::Avpro).await;
    assert!(range(&url, 2_500_000, 2_600_000).await == film[2_500_000..=2_600_000]);
    assert!(get(&url).await == film);
    assert_eq!(rig.site.seen().len(), 1);
}

#[tokio::test]
async fn no_request_is_larger_than_the_chunk_size() {
    let rig = Rig::new().await;
    let film = film(1, SIZE);
    rig.site.put("film", &film);
    rig.offer(|site| whole(Track { chunk_size: Some(1_000_000), ..track(site, "film") }));
    assert!(get(&rig.publish(Player::Avpro).await).await == film);
    let ranges: Vec<_> = rig.site.seen().iter().map(|seen| seen.header("Range").to_owned()).collect();
    assert_eq!(ranges, ["bytes=0-999999", "bytes=1000000-1999999", "bytes=2000000-2999999"]);
}

#[tokio::test]
async fn a_stream_without_an_end_flows_to_each_player() {
    let rig = Rig::new().await;
    let loop_of_film = film(1, 10_000);
    offer_file(&rig, &loop_of_film);
    rig.site.script(|_| Some(Mishap::Endless));
    let url = rig.publish(Player::Avpro).await;
    for players in 1..=2 {
        let mut response = request(&url).send().await.unwrap();
        let mut bytes = Vec::new();
        while bytes.len() < 1_000_000 {
            bytes.extend(response.chunk().await.unwrap().unwrap());
        }
        assert!(bytes.chunks_exact(10_000).all(|it| it == loop_of_film));
        assert_eq!(rig.site.seen().len(), players);
    }
}

#[tokio::test]
async fn a_playlist_is_rewritten_and_its_segments_come_decrypted() {
    let rig = Rig::new().await;
    let plain: Vec<_> = ts_segments(&rig.site, Kind::Picture).iter().map(|(name, _)| rig.site.file(name)).collect();
    offer_hls(&rig, encrypted);
    rig.offer(|site| whole(track(site, "picture-list.m3u8")));
    let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
    assert!(playlist.has_ended() && !playlist.text.contains("KEY") && !playlist.text.contains("picture"));
    assert_eq!(playlist.segments.len(), plain.len());
    for (segment, plain) in playlist.segments.iter().zip(plain) {
        assert!(get(&segment.url).await == plain);
    }
}

#[tokio::test]
async fn dash_with_one_track_becomes_hls() {
    let rig = Rig::new().await;
    rig.offer(|site| whole(dash(site, Kind::Sound)));
    let segment = &Playlist::read(&rig.publish(Player::Avpro).await).await.segments[2];
    assert!(get(segment.init.as_ref().unwrap()).await == rig.site.file("sound-init.mp4"));
    assert!(get(&segment.url).await == rig.site.file("sound-2.m4s"));
}

#[tokio::test]
async fn media_leaves_through_the_proxy_that_resolved_it() {
    let rig = Rig::new().await;
    let proxy = crate::site::Site::new().await;
    proxy.put("film", film(2, 1000));
    rig.site.put("film", film(1, 1000));
    let route = Route { proxy: Some(format!("http://{}", proxy.address).as_str().into()), source_address: None };
    rig.offer(move |site| Tracks { route: route.clone(), ..whole(track(site, "film")) });
    assert!(get(&rig.publish(Player::Avpro).await).await == film(2, 1000));
    assert!(rig.site.seen().is_empty());
}

#[tokio::test]
async fn a_host_without_the_family_that_its_url_is_bound_to_is_still_reached() {
    let rig = Rig::new().await;
    rig.site.put("film", film(1, 1000));
    rig.offer(|site| {
        let url = site.url("film?ip=2001:db8::1").replace("127.0.0.1", "localhost");
        whole(Track { url, ..track(site, "film") })
    });
    assert!(get(&rig.publish(Player::Avpro).await).await == film(1, 1000));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn media_leaves_from_the_address_that_resolved_it() {
    let rig = Rig::new().await;
    let source_address = Some([127, 0, 0, 3].into());
    rig.offer(move |site| Tracks { route: Route { proxy: None, source_address }, ..indexed(site) });
    Playlist::read(&rig.publish(Player::Avpro).await).await.play().await;
    assert!(rig.site.seen().iter().all(|seen| Some(seen.peer.ip()) == source_address));
}
