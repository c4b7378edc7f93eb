//! The engine against sites on loopback.

use meshdog_core::Engine;
use meshdog_core::config::Span;
use meshdog_core::protocol::reason;
use meshdog_core::video::{Delivery, Job, Media, Outcome, Player, Policy};
use meshdog_engine_common::testkit::{Expect, MP4, PUBLIC, Reply, Site, is_cached, strict_rule};
use meshdog_engine_direct::{Direct, Options};

const MASTER: &str = "\u{feff}#EXTM3U\r\n\
    #EXT-X-STREAM-INF:BANDWIDTH=1,RESOLUTION=640x360\r\na.m3u8\r\n\
    #EXT-X-STREAM-INF:RESOLUTION=1920x1080,BANDWIDTH=2\r\nb.m3u8\r\n";

fn engine() -> Direct {
    Direct::new(Options::default(), Policy::open().into()).unwrap()
}

fn moved_for_good(location: &str) -> Reply {
    Reply::Page(301, format!("Location: {location}\r\n"), Vec::new())
}

async fn site() -> Site {
    Site::new(|path, _| match path {
        "/clip.mp4" | "/CLIP.MP4" | "/misnamed.webm" => Reply::ok("application/octet-stream", MP4),
        "/ranged.mp4" => Reply::Page(206, "Content-Range: bytes 0-23/5000000000\r\n".into(), MP4.into()),
        "/clip.webm" => Reply::ok("text/plain", b"\x1a\x45\xdf\xa3\x01"),
        "/endless.mp4" => Reply::Endless("video/mp4", MP4),
        "/page.mp4" => Reply::ok("text/html", "<title>Not a video</title>"),
        "/liar.mp4" => Reply::ok("video/mp4", "\n<html>Sign in</html>"),
        "/empty.mp4" => Reply::ok("video/mp4", ""),
        "/moved.mp4" => moved_for_good("clip.mp4?expire=1900000000"),
        "/renamed.mp4" => moved_for_good("clip.mp4"),
        "/signed.mp4" => moved_for_good("clip.mp4?token=5f"),
        "/session.m3u8" => moved_for_good("media.m3u8"),
        "/now.mp4" => Reply::redirect("clip.mp4?expire=1900000000"),
        "/bound.mp4" => Reply::redirect("clip.mp4?ip=192.0.2.1"),
        "/unstored.mp4" => Reply::Page(200, "Cache-Control: private, No-Store\r\n".into(), MP4.into()),
        "/cookie.mp4" => Reply::Page(302, "Set-Cookie: a=1\r\nLocation: /clip.mp4\r\n".into(), Vec::new()),
        "/split.m3u8" => Reply::ok("text/plain", format!("{MASTER}#EXT-X-MEDIA:TYPE=AUDIO,URI=\"s.m3u8\"\n")),
        "/loop.mp4" => Reply::redirect("/loop.mp4"),
        "/silent.mp4" => Reply::Silence,
        "/master.m3u8" => Reply::ok("text/plain", MASTER),
        "/media.m3u8" => Reply::ok("text/plain", "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\na.ts\n"),
        "/film.mpd" => Reply::ok("text/xml", r#"<?xml?><MPD><Representation height="720"/></MPD>"#),
        _ => Reply::status(404),
    })
    .await
}

#[tokio::test]
async fn one_small_request_confirms_a_file() {
    let site = site().await;
    let expected = Media {
        url: site.url("/ranged.mp4"),
        container: Some("mp4".into()),
        protocol: Some("http".into()),
        bytes_estimate: Some(5_000_000_000),
        ..Media::default()
    };
    assert_eq!(engine().resolve(&site.unity_job("/ranged.mp4")).await.media(), expected);
    assert!(matches!(&site.requests()[..], [only] if only.contains("range: bytes=0-1023\r\n")));
}

#[tokio::test]
async fn the_bytes_decide_the_container() {
    let site = site().await;
    let engine = engine();
    for (path, container) in
        [("/CLIP.MP4?a=b.html", "mp4"), ("/clip.webm", "webm"), ("/misnamed.webm", "mp4"), ("/endless.mp4", "mp4")]
    {
        assert_eq!(engine.resolve(&site.job(path)).await.media().container.unwrap(), container);
    }
}

#[tokio::test]
async fn other_names_are_passed_on_without_a_request() {
    let site = site().await;
    for path in ["/watch", "/watch?v=clip.mp4", "/clip.mp4/comments"] {
        assert_eq!(engine().resolve(&site.job(path)).await, Outcome::Pass(None));
    }
    assert_eq!(site.traffic().connections, 0);
}

#[tokio::test]
async fn what_is_not_media_is_passed_on_with_the_cause() {
    let site = site().await;
    let engine = engine();
    for (path, cause) in [
        ("/page.mp4", "something else"),
        ("/liar.mp4", "something else"),
        ("/empty.mp4", "something else"),
        ("/gone.mp4", "404"),
        ("/cookie.mp4", "cookie"),
        ("/loop.mp4", "could not"),
    ] {
        assert!(engine.resolve(&site.job(path)).await.pass().contains(cause), "{path}");
    }
}

#[tokio::test]
async fn a_silent_site_is_passed_on_and_hung_up_on() {
    let site = site().await;
    let options = Options { timeout: Span::millis(200), ..Options::default() };
    let engine = Direct::new(options, Policy::open().into()).unwrap();
    assert!(engine.resolve(&site.job("/silent.mp4")).await.pass().contains("in time"));
    site.stalled(0).await;
}

#[tokio::test]
async fn a_redirect_gives_the_final_url_and_its_expiry() {
    let site = site().await;
    let media = engine().resolve(&site.job("/moved.mp4")).await.media();
    assert_eq!(media.url, site.url("/clip.mp4?expire=1900000000"));
    assert_eq!(media.expires_at.unwrap().as_second(), 1_900_000_000);
}

#[tokio::test]
async fn only_what_is_known_to_stay_right_is_cached() {
    let site = site().await;
    for (case, path, expected) in [
        ("the URL itself", "/clip.mp4?token=5f", true),
        ("a live playlist itself", "/media.m3u8", true),
        ("a permanent redirect", "/renamed.mp4", true),
        ("a temporary redirect", "/now.mp4", false),
        ("a signature that cannot be read", "/signed.mp4", false),
        ("a live session", "/session.m3u8", false),
        ("no-store", "/unstored.mp4", false),
    ] {
        assert_eq!(is_cached(&engine().resolve(&site.job(path)).await.media()), expected, "{case}");
    }
}

#[tokio::test]
async fn the_site_is_shown_a_browser() {
    let site = site().await;
    engine().resolve(&site.job("/clip.mp4")).await.media();
    let head = site.requests().concat();
    assert!(head.contains("user-agent: mozilla/") && !head.contains("meshdog"), "{head}");
}

#[tokio::test]
async fn a_job_that_is_not_its_own_is_passed_on_without_a_request() {
    let site = site().await;
    let job = || site.job("/clip.mp4");
    for job in [
        Job { is_proxied: true, ..job() },
        Job { dump_json: Some(vec!["-J".into()]), ..job() },
        Job { formats: vec!["mp4".into()], ..job() },
    ] {
        engine().resolve(&job).await.pass();
    }
    assert_eq!(site.traffic().connections, 0);
}

#[tokio::test]
async fn what_needs_joining_is_passed_on() {
    let site = site().await;
    let with_gateway = |path| Job { delivery: Delivery::LocalGateway, ..site.job(path) };
    let with_fallback = |path| Job { is_patient: false, ..site.job(path) };
    for job in [
        with_gateway("/split.m3u8"),
        with_gateway("/film.mpd"),
        with_fallback("/split.m3u8"),
        with_fallback("/film.mpd"),
    ] {
        assert!(engine().resolve(&job).await.pass().contains("joining"), "{}", job.url);
    }
}

#[tokio::test]
async fn a_url_that_is_bound_to_the_nodes_address_is_relayed_to_another_machine() {
    let site = site().await;
    let job = |delivery| Job { delivery, ..site.job("/bound.mp4") };
    let untouched = engine().resolve(&job(Delivery::LocalGateway)).await.media();
    let tracks = engine().resolve(&job(Delivery::RemoteGateway)).await.tracks();
    assert_eq!(tracks.main.url, untouched.url);
    let again = Job { formats: tracks.formats(), ..job(Delivery::LocalGateway) };
    assert_eq!(engine().resolve(&again).await.tracks().video_id, tracks.video_id);
}

#[tokio::test]
async fn a_password_in_the_url_stays_in_the_answer() {
    let site = site().await;
    let url = format!("http://me:pw@{}/clip.mp4", site.address);
    let job = Job::new(url.parse().unwrap(), Player::Avpro);
    assert_eq!(engine().resolve(&job).await.media().url, url);
}

#[tokio::test]
async fn a_playlist_is_passed_on_only_if_a_height_must_be_chosen() {
    let site = site().await;
    let engine = engine();
    let job = |path, max_height, selector: Option<&str>| Job {
        max_height,
        selector: selector.map(Into::into),
        ..site.job(path)
    };
    for (job, protocol, height) in [
        (job("/media.m3u8", Some(360), Some("best")), "hls", None),
        (job("/master.m3u8", None, None), "hls", Some(1080)),
        (job("/film.mpd", None, Some("best")), "dash", Some(720)),
    ] {
        let media = engine.resolve(&job).await.media();
        assert_eq!((media.protocol.as_deref(), media.height), (Some(protocol), height));
        assert_eq!(media.bytes_estimate, None);
    }
    for job in [
        job("/master.m3u8", Some(1080), None),
        job("/master.m3u8", None, Some("worst")),
        job("/film.mpd", Some(480), None),
    ] {
        assert!(engine.resolve(&job).await.pass().contains("height"));
    }
}

#[tokio::test]
async fn the_protocols_of_the_job_are_honoured() {
    let site = site().await;
    let engine = engine();
    for path in ["/media.m3u8", "/master.m3u8", "/film.mpd"] {
        engine.resolve(&site.unity_job(path)).await.refusal(reason::UNITY_UNSUPPORTED_FORMAT);
    }
    let job = Job { protocols: vec!["hls".into()], ..site.job("/clip.mp4") };
    assert!(engine.resolve(&job).await.pass().contains("does not accept"));
}

#[tokio::test]
async fn no_connection_is_made_to_a_private_address() {
    let private = site().await;
    let port = private.address.port();
    let public = Site::at(PUBLIC, move |path, _| match path {
        "/address.mp4" => Reply::redirect(&format!("http://127.0.0.1:{port}/clip.mp4")),
        "/number.mp4" => Reply::redirect(&format!("http://2130706433:{port}/clip.mp4")),
        "/name.mp4" => Reply::redirect(&format!("http://localhost:{port}/clip.mp4")),
        "/scheme.mp4" => Reply::redirect(&format!("ftp://{PUBLIC}:{port}/clip.mp4")),
        _ => Reply::ok("video/mp4", MP4),
    })
    .await;
    let engine = Direct::new(Options::default(), strict_rule()).unwrap();
    engine.resolve(&public.job("/clip.mp4")).await.media();
    engine.resolve(&private.job("/clip.mp4")).await.refusal(reason::ADDRESS_REFUSED);
    for path in ["/address.mp4", "/number.mp4", "/name.mp4", "/scheme.mp4"] {
        engine.resolve(&public.job(path)).await.refusal(reason::ADDRESS_REFUSED);
    }
    assert_eq!(private.traffic().connections, 0);
}

#[tokio::test]
async fn a_private_proxy_is_used_but_not_sent_to_a_private_address() {
    let private = site().await;
    let public = Site::at(PUBLIC, |_, _| Reply::status(500)).await;
    let inside = private.url("/clip.mp4");
    let proxy = Site::new(move |target, _| match target.ends_with("/moved.mp4") {
        true => Reply::redirect(&inside),
        false => Reply::ok("video/mp4", MP4),
    })
    .await;
    let options = Options { proxy: Some(proxy.url("").as_str().into()), ..Options::default() };
    let engine = Direct::new(options, strict_rule()).unwrap();
    engine.resolve(&public.job("/clip.mp4")).await.media();
    engine.resolve(&public.job("/moved.mp4")).await.refusal(reason::ADDRESS_REFUSED);
    assert_eq!((proxy.requests().len(), public.traffic().connections), (2, 0));
}

#[test]
fn a_senseless_proxy_is_an_error_that_does_not_repeat_it() {
    let options = Options { proxy: Some("me:hunter2@host:1".into()), ..Options::default() };
    let error = Direct::new(options, strict_rule()).err().unwrap().to_string();
    assert!(error.contains("socks5://") && !error.contains("hunter2"), "{error}");
}
