//! Times new pages on a loopback site through the warm engine, beside stock runs of the same yt-dlp.

use meshdog_core::{Engine, Result};
use meshdog_engine_common::testkit::{Expect, MP4, PUBLIC, Reply, Site, strict_rule};
use meshdog_engine_ytdlp::{Installer, Options, Ytdlp, ensure_installed};
use std::time::{Duration, Instant};

const SELECTOR: &str = "(mp4/best)[height<=?1080][height>=?64][width>=?64]";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let data = tempfile::tempdir()?;
    let options = Options { installer: Installer::Pip, ..Options::default() };
    let ytdlp = ensure_installed(&options, data.path()).await?;
    let engine = Ytdlp::new(options, data.path(), strict_rule())?;
    let site = Site::at(PUBLIC, |path, _| match path.ends_with(".mp4") {
        true => Reply::ok("video/mp4", MP4),
        false => Reply::ok("text/html", format!("<html><video src='{path}.mp4'></video></html>")),
    })
    .await;

    let (mut warm, mut stock) = (Vec::new(), Vec::new());
    for page in 0..210 {
        let mut job = site.job(&format!("/{page}"));
        job.selector = Some(SELECTOR.into());
        let start = Instant::now();
        if page % 21 == 20 {
            let mut command = tokio::process::Command::new(&ytdlp.path);
            command.args(["--ignore-config", "-f", SELECTOR, "-g", job.url.as_str()]);
            assert!(command.output().await?.status.success());
            stock.push(start.elapsed());
        } else {
            engine.resolve(&job).await.media();
            warm.push(start.elapsed());
        }
    }
    println!("yt-dlp {}; cold start {:.1?}, then {:.1?}", ytdlp.version, warm[0], warm[1]);
    let (warm, stock) = (median(warm), median(stock));
    println!("median: warm {warm:.1?}, stock {stock:.1?}, 1/{:.0}", stock.div_duration_f64(warm));
    Ok(())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
