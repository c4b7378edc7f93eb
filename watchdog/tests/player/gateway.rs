//! The wrapper in VRChat's folder, before a video whose taller picture needs the gateway.

use crate::support::ytdlp;
use crate::*;
use meshdog_engine_common::testkit::{self as web, Reply};
use meshdog_vrchat::testkit::log;
use meshdog_wrapper::Route;
use serde_json::json;
use tokio::runtime::Runtime;

const MASTER: &str = r#"#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="sound",NAME="English",URI="sound.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH=800000,RESOLUTION=640x360,CODECS="avc1.4d401e,mp4a.40.2"
360.m3u8
#EXT-X-STREAM-INF:BANDWIDTH=4800000,RESOLUTION=1920x1080,CODECS="avc1.640028,mp4a.40.2",AUDIO="sound"
1080.m3u8
"#;
const MEDIA: &str = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n0.ts\n#EXT-X-ENDLIST\n";
const AVPRO: &str = "(mp4/best)[height<=?1080][height>=?64][width>=?64]";

#[test]
fn a_taller_picture_that_was_on_offer_is_explained_once_and_by_doctor() {
    let runtime = Runtime::new().unwrap();
    let playlists = |path: &str, _: &str| {
        Reply::ok("application/vnd.apple.mpegurl", if path.ends_with("master.m3u8") { MASTER } else { MEDIA })
    };
    let site = runtime.block_on(web::Site::new(playlists));
    let home = Home::new();
    succeeds(&mut home.here("install"));
    log(&home.tools, &["[Behaviour] Joining wrld_1:2~private(usr_3)"]);
    let ytdlp = format!("plugins.ytdlp.path={}", runtime.block_on(ytdlp()).display());
    let (watchdog, _) = Server::start(&mut home.meshdog(&["--set", "node.engines=ytdlp", "--set", &ytdlp]), "is ready");

    for video in ["first", "second"] {
        let page = site.url(&format!("/{video}/master.m3u8"));
        let url = succeeds(home.wrapper().args(["-f", AVPRO, "-g", &page]));
        assert_eq!(url.trim(), site.url(&format!("/{video}/360.m3u8")));
    }
    assert!(watchdog.says("on offer in 1080p").contains("\"Allow Untrusted URLs\" turned on"));
    testkit::eventually("doctor knows", || run(&mut home.meshdog(&["doctor"])).1.contains("on offer in 1080p"));
    let later: Vec<_> = watchdog.console.try_iter().collect();
    assert!(!later.iter().any(|line| line.contains("on offer")), "{later:#?}");
}

#[test]
fn without_the_layer_no_wrapper_in_the_game_is_given_the_gateway() {
    let home = Home::new();
    let site = Site::start();
    succeeds(&mut home.here("install"));
    let _watchdog = Server::start(&mut home.meshdog(&["--set", "layers.request=[reconnect]"]), "keeping the wrapper");
    let (tap, _) = Server::start(&mut home.meshdog(&["tap", "--json"]), "Tapping");

    site.plays_through(home.wrapper());
    let of_version_0_1 = json!({"action": "resolve", "id": "1", "url": site.video, "vrchat_format_arg": UNITY});
    let route = Route { pipe: home.pipe.clone(), folder: home.tools.clone() };
    route.ask(of_version_0_1.to_string(), Duration::from_secs(30)).unwrap();
    for _ in 0..2 {
        let sent = tap.says("vrchat_format_arg");
        assert!(sent.contains(r#""direct_only":true"#) && !sent.contains("instance"), "{sent}");
    }
}
