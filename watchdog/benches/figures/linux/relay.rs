//! What a resolve costs the watchdog, as the wrapper makes it: one connection each. Every answer is checked.

use super::signed::{Signed, signed_url};
use super::support::*;
use super::{floor, median, over_threads, processor_time, this_program_as, without_console};
use futures_util::future::join_all;
use meshdog::Message;
use std::cell::Cell;
use std::time::{Duration, Instant};
use tokio::io::AsyncReadExt;

const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_millis(600);
const WRAPPER_FIELDS: &str = r#""player":"avpro","maxHeight":1080,"protocol_version":3,"wrapper_deadline_ms":27000,"vrchat_format_arg":"(mp4/best)[height<=?1080][height>=?64][width>=?64]""#;
const BRIEF_FIELDS: &str = r#""protocol_version":3,"brief":true"#;
/// It changes every request, so each is made a map and a message again.
#[cfg(feature = "script")]
const SCRIPT_LAYER: &str = "fn request(request) { if request.maxHeight > 720 { request.maxHeight = 720; request } }";

#[derive(Clone, Copy)]
struct Load<'a> {
    callers: usize,
    /// How many different videos are asked for.
    videos: u64,
    fields: &'a str,
}

const NEW: Load = Load { callers: 32, videos: u64::MAX, fields: WRAPPER_FIELDS };

struct Subject {
    process: Process,
    home: Home,
    serial: Cell<u64>,
}

/// Resolves a second, microseconds of processor time a resolve, and the median latency in microseconds.
type Figures = [f64; 3];

impl Subject {
    fn new(home: Home, command: impl FnOnce(&Home) -> tokio::process::Command) -> Self {
        Self { process: without_console(&mut command(&home)), home, serial: Cell::new(0) }
    }

    fn watchdog(home: Home) -> Self {
        Self::new(home, |home| home.command(&[]))
    }

    async fn resolve(&self, load: Load<'_>) -> f64 {
        let id = self.serial.replace(self.serial.get() + 1);
        let source = format!("https://video.example/watch?v={:011}", id % load.videos);
        let line = format!("{{\"action\":\"resolve\",\"id\":\"{id:032x}\",\"url\":\"{source}\",{}}}\n", load.fields);
        let pipe = self.home.pipe();
        let mut answer = Vec::with_capacity(2048);
        let start = Instant::now();
        let mut stream = call(&pipe, &line).await;
        while !answer.ends_with(b"\n") && stream.read_buf(&mut answer).await.unwrap() > 0 {}
        let latency = start.elapsed();
        let answer = Message::parse(answer).unwrap();
        let expected = if load.fields == BRIEF_FIELDS { source } else { signed_url(&source) };
        assert!(
            answer.id().unwrap() == format!("{id:032x}") && answer.str("url") == Some(expected.into()),
            "{answer:?}"
        );
        latency.as_secs_f64() * 1e6
    }

    async fn round(&self, load: Load<'_>) -> Figures {
        let before = processor_time(&self.process);
        let start = Instant::now();
        let caller = async |_| {
            let mut latencies = Vec::new();
            while start.elapsed() < ROUND {
                latencies.push(self.resolve(load).await);
            }
            latencies
        };
        let latencies = join_all((0..load.callers).map(caller)).await.concat();
        let count = latencies.len() as f64;
        let used = processor_time(&self.process) - before;
        [count / start.elapsed().as_secs_f64(), used.as_secs_f64() * 1e6 / count, median(latencies)]
    }
}

/// The subjects take turns, so that a noisy moment touches all. The first round only warms up.
async fn measure<const N: usize>(subjects: [(&Subject, Load<'_>); N]) -> [Figures; N] {
    let mut rounds = [const { Vec::new() }; N];
    for _ in 0..=ROUNDS {
        for ((subject, load), rounds) in subjects.iter().zip(&mut rounds) {
            rounds.push(subject.round(*load).await);
        }
    }
    rounds.map(|rounds| std::array::from_fn(|figure| median(rounds[1..].iter().map(|round| round[figure]).collect())))
}

fn print_row(name: &str, [rate, processor, latency]: Figures, [_, base_processor, base_latency]: Figures) {
    let processor_ratio = processor / base_processor;
    let latency_ratio = latency / base_latency;
    println!(
        "{name:24} {rate:7.0}/s {processor:8.1} µs ({processor_ratio:6.2}x)   median {latency:7.0} µs ({latency_ratio:.2}x)"
    );
}

pub async fn against_the_floor() {
    println!("\nProcessor time a resolve and latency, against the floor");
    let node = node_with("layers.node = []", Signed).await;
    let line_server = floor::line_server().await;
    let watchdog = Subject::watchdog(Home::dialling(&node.endpoints[0], ""));
    let floor = Subject::new(Home::new(""), |home| {
        let mut command = this_program_as("floor", home);
        command.arg(line_server);
        command
    });
    for (name, load) in
        [("new-1", Load { callers: 1, ..NEW }), ("new-32", NEW), ("repeat-32", Load { videos: 200, ..NEW })]
    {
        let [base, ours] = measure([(&floor, load), (&watchdog, load)]).await;
        print_row(name, ours, base);
    }
    println!("peak memory {:.1} MiB", watchdog.process.memory_kib("VmHWM") as f64 / 1024.0);
    assert!(!watchdog.home.log().contains("lines were dropped"));

    let wake_ups = || over_threads(&watchdog.process, "schedstat", |text| text.trim().split(' ').nth(2));
    tokio::time::sleep(Duration::from_secs(15)).await;
    let before = wake_ups();
    tokio::time::sleep(Duration::from_secs(90)).await;
    println!("idle: {} wake-ups in 90 s, which holds two heartbeats", wake_ups() - before);
}

pub async fn other_links() {
    println!("\nThe same, against the default config with 32 callers and new videos");
    let operator = Home::new("");
    write_certificate(&operator);
    let [certificate, key, socket] =
        ["cert.pem", "key.pem", "node.sock"].map(|file| operator.path(file).display().to_string());
    let module = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../examples/wasm-codec/target/wasm32-unknown-unknown/release/postcard_codec.wasm"
    );
    let wasm = std::fs::exists(module).unwrap().then(|| format!("plugins.wasm.formats.postcard = '{module}'\n"));
    let node_config = format!(
        "layers.node = []\nnode.listen = ['ws://127.0.0.1:0', 'wss://127.0.0.1:0', 'unix://{socket}']
         plugins.websocket = {{ cert_file = '{certificate}', key_file = '{key}' }}\n{}",
        wasm.as_deref().unwrap_or_default()
    );
    let node = node_with(&node_config, Signed).await;
    let dialling = |link: usize, config: &str| Subject::watchdog(Home::dialling(&node.endpoints[link], config));
    let usual = dialling(0, "");
    let compare = async |name: &str, subject: Subject, load: Load<'_>| {
        let [base, figures] = measure([(&usual, NEW), (&subject, load)]).await;
        print_row(name, figures, base);
    };

    compare("default", dialling(0, ""), NEW).await;
    for format in ["json", "cbor"] {
        compare(format, dialling(0, &format!("upstream.accept_formats = '{format}'")), NEW).await;
    }
    match wasm {
        Some(wasm) => compare("wasm", dialling(0, &format!("{wasm}upstream.accept_formats = 'postcard'")), NEW).await,
        None => println!("wasm: not timed, as examples/wasm-codec has not been built"),
    }
    compare("wss", dialling(1, &format!("plugins.websocket.ca_file = '{certificate}'")), NEW).await;
    compare("unix", dialling(2, ""), NEW).await;
    compare(
        "embedded, with its node",
        Subject::new(Home::new("node.engines = 'test'"), |home| this_program_as("meshdog", home)),
        NEW,
    )
    .await;
    #[cfg(feature = "script")]
    {
        let home = Home::dialling(&node.endpoints[0], "plugins.script.file = 'cap.rhai'");
        home.write("cap.rhai", SCRIPT_LAYER);
        compare("script layer", Subject::watchdog(home), NEW).await;
    }
    compare("memory cache", dialling(0, "cache.resolves = 'memory'"), NEW).await;
    compare("1,000 callers", dialling(0, ""), Load { callers: 1000, ..NEW }).await;
    compare("200-byte messages", dialling(0, ""), Load { fields: BRIEF_FIELDS, ..NEW }).await;
    for (name, bytes) in [("100 KiB messages", 100 << 10), ("1 MiB messages", 1 << 20)] {
        let padding: String = std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect();
        compare(
            name,
            dialling(0, ""),
            Load { callers: 4, fields: &format!(r#"{WRAPPER_FIELDS},"padding":"{padding}""#), ..NEW },
        )
        .await;
    }
    let tapped = dialling(0, "");
    tapped.resolve(NEW).await;
    let _tap = without_console(&mut tapped.home.command(&["tap"]));
    compare("tap attached", tapped, NEW).await;
}
