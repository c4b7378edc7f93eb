#[path = "../../../tests/players/rig.rs"]
mod rig;
mod site;
#[path = "../../../tests/support/mod.rs"]
mod support;

use futures_util::future::join_all;
use meshdog_engine_common::testkit::Site;
use reqwest::{Client, Url};
use rig::{SELECTOR, UNITY_SELECTOR, ffmpeg, home, ready, resolve, resolve_with};
use site::SEGMENT_SECONDS;
use std::time::Instant;
use support::{Home, Process, free_port, ytdlp};

const TWO_HOURS: usize = 1406;
const ONE_MINUTE: usize = 12;
/// Enough segments for the 10 ms steps of /proc not to matter, and few enough to stay in the cache.
const SEGMENTS: usize = 300;
const VIEWERS: usize = 32;

#[tokio::main(flavor = "current_thread")]
pub async fn main() {
    let _ = meshdog_http::tls::provider().as_ref().clone().install_default();
    let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let home = home("").await;
    let bench = Bench { site: site::start(&home).await, home, client };
    let watchdog = ready(&bench.home).await;
    bench.home.ask(&bench.site.url("/nothing")).await;
    println!("A watchdog that has served no media: {:.1} MiB", mebibytes(&watchdog));

    bench.segments(&watchdog).await;
    bench.play(&bench.open(TWO_HOURS).await).await;
    println!("\nPeak memory after two hours of 1080p: {:.1} MiB", mebibytes(&watchdog));
    bench.starts().await;
    println!("Peak memory after those too: {:.1} MiB", mebibytes(&watchdog));
    drop(watchdog);
    bench.node().await;
}

struct Bench {
    home: Home,
    site: Site,
    client: Client,
}

impl Bench {
    /// A video that nobody has asked for yet.
    fn page(&self, segments: usize) -> String {
        self.site.url(&format!("/scripted/{segments}/{}", fastrand::u64(..)))
    }

    /// The URLs of a new video's segments.
    async fn open(&self, segments: usize) -> Vec<Url> {
        let url: Url = resolve(&self.home, SELECTOR, &self.page(segments)).await.parse().unwrap();
        let playlist = self.client.get(url.clone()).send().await.unwrap().text().await.unwrap();
        let urls: Vec<_> = playlist.lines().filter(|line| !line.starts_with('#')).flat_map(|it| url.join(it)).collect();
        assert_eq!(urls.len(), segments, "{playlist}");
        urls
    }

    /// Fetches the segments in turn, and returns their mean size.
    async fn play(&self, segments: &[Url]) -> usize {
        let mut size = 0;
        for url in segments {
            let mut response = self.client.get(url.clone()).send().await.unwrap().error_for_status().unwrap();
            while let Some(chunk) = response.chunk().await.unwrap() {
                size += chunk.len();
            }
        }
        size / segments.len()
    }

    async fn segments(&self, watchdog: &Process) {
        const RUNS: usize = 20;
        let [picture, sound] = ["picture", "sound"].map(|kind| self.site.url(&format!("/{kind}/1/a")));
        let join = format!("-i {picture} -i {sound} -t {SEGMENT_SECONDS} -c copy -f mpegts /dev/null");
        let before = milliseconds("self", CHILDREN);
        for _ in 0..RUNS {
            ffmpeg(&self.home, &join).await.unwrap();
        }
        let with_ffmpeg = (milliseconds("self", CHILDREN) - before) / RUNS as f64;

        let urls = self.open(SEGMENTS).await;
        println!("\nProcessor time for a segment\none ffmpeg run  {with_ffmpeg:6.2} ms");
        for name in ["from the site", "from the cache"] {
            let before = milliseconds(watchdog.pid(), OWN);
            let megabytes = self.play(&urls).await as f64 / 1e6;
            let each = (milliseconds(watchdog.pid(), OWN) - before) / SEGMENTS as f64;
            println!("{name:15} {each:6.2} ms for {megabytes:.2} MB, {:.1}x less", with_ffmpeg / each);
        }
    }

    async fn starts(&self) {
        let ytdlp = ytdlp().await.display().to_string();
        let mut times = [const { Vec::new() }; 5];
        // In turn, so that a change in the machine's load falls on each alike.
        for _ in 0..9 {
            times[0].push(timed(resolve_with(&ytdlp, &self.home, "bv+ba", &self.page(ONE_MINUTE))).await);
            for (place, segments) in [(1, ONE_MINUTE), (2, TWO_HOURS)] {
                times[place].push(timed(async { self.play(&self.open(segments).await[..1]).await }).await);
                times[place + 2].push(timed(self.start_unity(segments)).await);
            }
        }
        let [stock, ours @ ..] = times.map(|mut times| *times.select_nth_unstable_by(4, f64::total_cmp).1);
        println!("\nFrom the wrapper's start to the first segment, or to 4 MB of Unity's file");
        println!("stock yt-dlp, to print a URL {stock:6.1} ms");
        for (name, time) in
            ["one minute", "two hours", "one minute, for Unity", "two hours, for Unity"].iter().zip(ours)
        {
            println!("{name:28} {time:6.1} ms, {:.3} of stock", time / stock);
        }
    }

    async fn start_unity(&self, segments: usize) {
        let url = resolve(&self.home, UNITY_SELECTOR, &self.page(segments)).await;
        let response = self.client.get(url).header("Range", "bytes=0-3999999").send().await.unwrap();
        assert_eq!(response.bytes().await.unwrap().len(), 4_000_000);
    }

    /// All the viewers come from one address, so its limits are raised.
    async fn node(self) {
        let port = free_port();
        let config = format!(
            "node.listen = 'ws://127.0.0.1:0/mesh'
             [plugins.gateway]
             listen = '127.0.0.1:{port}'
             public_url = 'http://localhost:{port}/'
             limits = {{ streams_per_client = 1000, bandwidth_per_client = '100 GiB' }}"
        );
        let operator = home(&config).await;
        let (mut node, url) = operator.node().await;
        node.rest_of_line(" is ready").await;
        let bench = Self { home: Home::dialling(url, "policy.allow_private_addresses = true"), ..self };
        let _watchdog = bench.home.watchdog().await;
        let mut videos = Vec::new();
        for _ in 0..=VIEWERS {
            videos.push(bench.open(2 * ONE_MINUTE).await);
        }
        let shared = vec![videos.pop().unwrap(); VIEWERS];

        println!("\nA hosted node with {VIEWERS} viewers who fetch as fast as they can");
        for (name, videos) in [("each with a video of their own", videos), ("all with one video", shared)] {
            let before = milliseconds(node.pid(), OWN);
            join_all(videos.iter().map(|urls| bench.play(urls))).await;
            let each = (milliseconds(node.pid(), OWN) - before) / videos.concat().len() as f64;
            println!("{name:30} {each:5.2} ms a segment, so {:.0} viewers a core", SEGMENT_SECONDS * 1e3 / each);
        }
        println!("Its peak memory: {:.1} MiB", mebibytes(&node));
    }
}

/// The places of the user time in /proc/PID/stat, counted after the program's name. The system time follows each.
const OWN: usize = 11;
const CHILDREN: usize = 13;

/// Processor time so far, with that of threads that have ended.
fn milliseconds(process: impl std::fmt::Display, place: usize) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(place).take(2).map(|hundredths| hundredths.parse::<f64>().unwrap() * 10.0).sum()
}

fn mebibytes(process: &Process) -> f64 {
    process.memory_kib("VmHWM") as f64 / 1024.0
}

async fn timed(work: impl Future) -> f64 {
    let start = Instant::now();
    work.await;
    start.elapsed().as_secs_f64() * 1e3
}
