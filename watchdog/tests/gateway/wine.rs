//! `meshdog.exe` under Wine. It has no yt-dlp there, so the engine `direct` finds the streams, and they are
//! relayed. The plugin's own tests, built for Windows, cover joining.

use crate::player::{Playlist, get};
use crate::support::{Home, MESHDOG, Process, free_port};
use crate::{resolve, site};
use std::path::Path;

#[tokio::test]
#[ignore = "needs Wine and the Windows build"]
async fn meshdog_exe_relays_a_file_and_a_playlist() {
    let profile = Path::new(MESHDOG).parent().unwrap();
    let program =
        profile.with_file_name("x86_64-pc-windows-gnu").join(profile.file_name().unwrap()).join("meshdog.exe");
    let site = site().await;
    let media = free_port();
    let operator = Home::new(format!(
        "state_dir = 'state'\ndata_dir = 'data'\npolicy.allow_private_addresses = true
         node = {{ listen = 'ws://127.0.0.1:0/mesh', engines = 'direct' }}
         plugins.gateway = {{ listen = '127.0.0.1:{media}', public_url = 'http://localhost:{media}' }}"
    ));
    let mut wine = operator.program("wine");
    wine.envs(std::env::vars().filter(|(name, _)| name == "HOME" || name.starts_with("WINE")));
    let mut node = Process::start(wine.arg(program).arg("node"));
    let member = Home::dialling(node.rest_of_line("listening on ").await, "policy.allow_private_addresses = true");
    let _watchdog = member.watchdog().await;

    // A URL that is bound to the node's address is relayed.
    let bound = |name| format!("{}?ip=192.0.2.1", site.url(name));
    let url = resolve(&member, &bound("picture.mp4")).await;
    assert!(url.starts_with(&format!("http://localhost:{media}/")), "{url}");
    assert!(get(&url).await == site.file("picture.mp4"));
    let mut stream = Vec::new();
    for segment in Playlist::read(&resolve(&member, &bound("picture.m3u8")).await).await.segments {
        assert!(segment.url.starts_with(&format!("http://localhost:{media}/")), "{segment:?}");
        stream.extend(get(&segment.url).await);
    }
    assert!(stream == site.file("picture.ts"));
    assert!(operator.path("data/media").exists() && !operator.path("state/media").exists());
}
