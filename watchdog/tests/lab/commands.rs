//! `probe --wait`, and the codec contract in `check`.

use crate::support::*;
use meshdog::video::{Job, Media, Outcome};
use meshdog::{Engine, Message, async_trait};
use std::time::Duration;

/// It sends progress, answers a while later, and says more a while after that.
#[derive(Clone)]
struct Talker;

#[async_trait]
impl Engine for Talker {
    async fn resolve(&self, job: &Job) -> Outcome {
        let outbox = job.outbox.clone().unwrap();
        outbox.send(Message::new("progress").with("id", job.request.id()));
        tokio::time::sleep(Duration::from_millis(600)).await;
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(600)).await;
            outbox.send(Message::new("afterthought"));
        });
        Media { url: playback(job.url.as_str()), ..Media::default() }.into()
    }
}

#[tokio::test]
async fn probe_waits_past_progress_and_for_late_frames() {
    let node = node_with("layers.node = []", Talker).await;
    let url = node.endpoints[0].to_string();
    let home = Home::new("");
    let input = request("1", "https://video.example/a");
    assert!(finish(&mut home.command(&["probe", &url]), &input).await.stdout.contains("cdn.example"));
    let ran = finish(&mut home.command(&["probe", &url, "--wait", "4s"]), &input).await;
    assert!(ran.succeeded && ran.stdout.contains("afterthought"), "{ran:?}");
}

#[cfg(feature = "wasm")]
#[tokio::test]
async fn check_holds_a_wasm_codec_to_the_contract() {
    let sound = include_str!("../../../codecs/wasm/tests/checksum.wat");
    let check = async |guest: &str| {
        let home = Home::new("plugins.wasm.formats.mine = 'guest.wasm'");
        home.write("guest.wasm", wat::parse_str(guest).unwrap());
        home.run(&["check"]).await
    };
    assert!(check(sound).await.succeeded);
    for (guest, rule) in [
        (sound.replace("i32.ne", "i32.eq"), "must decode what it has encoded"),
        (sound.replace("(; DECODE ONE BYTE ;)", "unreachable"), "bad input must be rejected"),
    ] {
        let ran = check(&guest).await;
        assert!(!ran.succeeded && ran.stderr.contains("the format `mine`") && ran.stderr.contains(rule), "{ran:?}");
    }
}
