//! Each codec's size and decode time, with and without deflate, and the bytes of a handshake.

use criterion::Criterion;
use futures_util::{FutureExt, SinkExt, StreamExt};
use meshdog::compose::{Setup, WatchdogStack};
use meshdog::config::Settings;
use meshdog::http::{HeaderMap, HeaderValue, header::SEC_WEBSOCKET_EXTENSIONS};
use meshdog::layers::CompressionLayer;
use meshdog::tower::Layer;
use meshdog::*;
use meshdog_transport_embedded::{Embedded, pair};
use std::hint::black_box;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const CODECS: [(&str, &dyn Codec); 3] = [
    ("json", &meshdog_codec_json::Json),
    ("msgpack", &meshdog_codec_msgpack::Msgpack),
    ("cbor", &meshdog_codec_cbor::Cbor),
];
const KINDS: [&str; 4] = ["refusal", "log line", "typical answer", "1 KB signed URL"];
/// Deflate is measured over a stream of this many messages of a kind, each with its own id and signature.
const STREAM: usize = 200;

fn sample(kind: &str) -> Message {
    let noise = |length| std::iter::repeat_with(fastrand::alphanumeric).take(length).collect::<String>();
    let answer = |url: String| {
        let fields = r#"{"action":"resolved","engine":"ytdlp","config":"default","container":"mp4","video_codec":"h264",
            "audio_codec":"aac","protocol":"http","audio_channels":2,"expires_at":"2099-01-01T00:00:00Z","resolved_height":720}"#;
        Message::parse(fields).unwrap().with("url", url).with("bytes_estimate", fastrand::u32(..))
    };
    let settings: String = ('a'..='z').map(|name| format!("&{name}_option=some%2Cvalue{}", name as u8)).collect();
    let message = match kind {
        "refusal" => Message::new("fallback_native").with("reason", "all_configs_failed"),
        "log line" => {
            Message::new("resolve_log").with("message", format!("{}: downloading the player's page", noise(11)))
        }
        "typical answer" => answer(format!("https://cdn.example/videos/{}/720.mp4?token={}", noise(11), noise(40))),
        _ => answer(format!("https://cdn.example/stream?sig={}{settings}", noise(370))),
    };
    message.with("id", format!("{:032x}", fastrand::u128(..)))
}

/// A link with the compression layer on it, and that link's far end without.
fn compressed_link() -> (Link, Link) {
    let ((link, far), endpoint): (_, Endpoint) = (pair(), "embedded:".parse().unwrap());
    let headers = HeaderMap::from_iter([(SEC_WEBSOCKET_EXTENSIONS, HeaderValue::from_static("permessage-deflate"))]);
    let connection = Mutex::new(Some(Connection { endpoint: endpoint.clone(), headers, link }));
    let inner = Upgrader::from_fn(move |_| std::future::ready(Ok(lock(&connection).take().unwrap())));
    let upgrade = Upgrade::dial(Arc::new(Embedded::default()), endpoint, HeaderMap::new());
    (
        CompressionLayer::new(Default::default())
            .unwrap()
            .layer(inner)
            .handle(upgrade)
            .now_or_never()
            .unwrap()
            .unwrap()
            .link,
        far,
    )
}

fn pass(frame: Frame, from: &mut Link, to: &mut Link) -> Frame {
    from.send(frame).now_or_never().unwrap().unwrap();
    to.next().now_or_never().flatten().unwrap().unwrap()
}

fn codecs(criterion: &mut Criterion) {
    let layouts = Layouts::default();
    let mut table = String::new();
    for kind in KINDS {
        let (messages, mut json_bytes): (Vec<_>, _) = ((0..STREAM).map(|_| sample(kind)).collect(), None);
        for (name, codec) in CODECS {
            let encode = |message| Frame::new(codec.frame_kind(), codec.encode(message, &layouts).unwrap());
            let (plain, (mut sender, mut wire)): (Vec<_>, _) =
                (messages.iter().map(encode).collect(), compressed_link());
            let deflated: Vec<_> = plain.iter().map(|frame| pass(frame.clone(), &mut sender, &mut wire)).collect();
            let mean = |frames: &[Frame]| frames.iter().map(|frame| frame.payload.len()).sum::<usize>() / STREAM;
            let bytes = mean(&plain);
            let packed = mean(&deflated);
            let smaller = 100 - 100 * bytes / *json_bytes.get_or_insert(bytes);
            let saved = 100 - 100 * packed / bytes;
            table += &format!(
                "{kind:16} {name:8} {bytes:5} B, {smaller:2}% under json; deflated {packed:4} B, {saved:2}% less\n"
            );

            let decode = |frame: &Frame| black_box(codec.decode(&frame.payload, &layouts).unwrap());
            criterion.bench_function(&format!("{kind}/{name}"), |bencher| bencher.iter(|| decode(&plain[0])));
            criterion.bench_function(&format!("{kind}/{name} and inflate"), |bencher| {
                bencher.iter_custom(|count| {
                    let streams = count.div_ceil(STREAM as u64);
                    let start = Instant::now();
                    for (mut receiver, mut wire) in (0..streams).map(|_| compressed_link()) {
                        deflated.iter().for_each(|frame| drop(decode(&pass(frame.clone(), &mut wire, &mut receiver))));
                    }
                    start.elapsed().mul_f64(count as f64 / (streams * STREAM as u64) as f64)
                });
            });
        }
    }
    println!(
        "\n{table}The protocol description claims 60 to 72% smaller and 67% faster for msgpack, and half for deflate.\n"
    );
}

#[tokio::main(flavor = "current_thread")]
async fn handshakes() {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings::default().with_flag("node.engines", "direct").with_flag("state_dir", folder.path());
    let stack = WatchdogStack::compose(&Setup::new(settings, |_| {}).unwrap()).unwrap();
    let (running, dialler) = stack.start_undialled().await.unwrap();
    let mut frames = dialler.context().monitor.tap();
    for _ in 0..2 {
        dialler.dial(0).await.unwrap();
        for frame in [frames.recv().await.unwrap(), frames.recv().await.unwrap()] {
            println!(
                "{:16} {:3} B, deflated {:3} B",
                frame.message.as_ref().unwrap().action(),
                frame.plain_bytes,
                frame.wire_bytes
            );
        }
    }
    running.stop().await;
}

fn main() {
    fastrand::seed(1);
    let brief = Criterion::default().warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    codecs(&mut brief.configure_from_args());
    handshakes();
}
