//! Real mpv, through the wrapper and a watchdog with real yt-dlp.

mod rig;

use crate::support::{self, Home, finish, ytdlp};
use crate::{WRAPPER, copy_program};

#[tokio::test]
#[ignore = "needs mpv and ffmpeg"]
async fn mpv_plays_a_page_through_the_watchdog_and_without_it() {
    let ytdlp = ytdlp().await;
    let home = Home::new(format!("policy.allow_private_addresses = true\nplugins.ytdlp.path = {ytdlp:?}"));
    let site = rig::site(&home).await;
    let wrapper = home.path("meshdog-ytdlp");
    copy_program(WRAPPER.as_ref(), &wrapper);
    let assert_plays = async |page| {
        let ran = finish(&mut rig::mpv(&home, &wrapper, &site.url(page)), "").await;
        assert!(ran.succeeded && ran.stdout.contains(rig::PLAYING) && ran.stdout.contains("End of file"), "{ran:?}");
    };

    let watchdog = home.watchdog().await;
    assert!(home.run(&["resolve", &site.url("/warm")]).await.succeeded);
    copy_program("/bin/false".as_ref(), &home.path("yt-dlp-og"));
    assert_plays("/page").await;

    drop(watchdog);
    std::fs::remove_file(home.path("yt-dlp-og")).unwrap();
    std::os::unix::fs::symlink(ytdlp, home.path("yt-dlp-og")).unwrap();
    assert_plays("/another").await;
}
