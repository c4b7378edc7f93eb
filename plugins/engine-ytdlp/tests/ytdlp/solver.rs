//! YouTube's challenges, with real deno, yt-dlp's own solver and a stand-in for the player script.

use crate::rig::*;
use futures_util::future::join_all;
use meshdog_core::Engine;
use meshdog_core::video::Job;
use meshdog_engine_common::testkit::{Expect, MP4, Reply, Site};
use meshdog_engine_ytdlp::Ytdlp;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use tokio::process::Command;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// The ids of player scripts. With any other, `n` is reversed and given the id as its suffix.
const PLAIN: &str = "00000000";
const COUNTS_ITS_CALLS: &str = "aaaaaaaa";
const LISTS_ITS_PERMISSIONS: &str = "bbbbbbbb";
const HANGS_WHEN_WARM: &str = "cccccccc";
const THROWS: &str = "dddddddd";

fn player_script(id: &str) -> String {
    let suffix = match id {
        COUNTS_ITS_CALLS => "++calls".into(),
        LISTS_ITS_PERMISSIONS => "['read', 'write', 'net', 'env', 'run', 'sys', 'ffi']\
            .filter((name) => Deno.permissions.querySync({ name }).state == 'granted').length"
            .into(),
        HANGS_WHEN_WARM => "(() => { while (n == 'hang' && calls); return ++calls * 0 })()".into(),
        THROWS => "missing.name".into(),
        _ => format!("'{id}'"),
    };
    include_str!("../fixtures/player.js").replace("SUFFIX", &suffix)
}

/// A site with player scripts, and an engine whose deno notes each of its runs.
struct Bench {
    rig: Rig,
    site: Site,
    tools: TempDir,
}

impl Bench {
    async fn new(toml: &str) -> Self {
        Self::with(real_ytdlp().await, toml).await
    }

    async fn with(ytdlp: &Path, toml: &str) -> Self {
        let tools = tempfile::tempdir().unwrap();
        let deno = which::which(real_ytdlp().await.with_file_name("deno")).or_else(|_| which::which("deno"));
        symlink(deno.unwrap(), tools.path().join("real-deno")).unwrap();
        symlink(Path::new(FIXTURES).join("deno"), tools.path().join("deno")).unwrap();
        let toml = format!("args = ['--js-runtimes=deno:{}']\n{toml}", tools.path().display());
        let site = Site::new(|path, _| match path.strip_prefix("/s/player/") {
            Some(rest) => Reply::ok("text/javascript", player_script(&rest[..8])),
            None => Reply::ok("video/mp4", MP4),
        });
        Self { rig: Rig::with(ytdlp, &toml, open_rule()), site: site.await, tools }
    }

    fn job(&self, player: &str, challenge: &str) -> Job {
        Job { may_reuse: false, ..self.site.job(&format!("/challenge/{player}/{challenge}")) }
    }

    /// The results as `n/sig`. Nothing may be seen of how they were come by.
    async fn solve(&self, player: &str, challenge: &str) -> String {
        let (outcome, warnings) = self.rig.resolve_logged(self.job(player, challenge)).await;
        assert_eq!(warnings, "");
        self.results_in(&outcome.media().url)
    }

    async fn solve_with_stock(&self, player: &str, challenge: &str) -> String {
        let mut stock = Command::new(real_ytdlp().await);
        stock.args(["--ignore-config", "--no-cache-dir", "--plugin-dirs", &format!("{FIXTURES}/plugins"), "-g"]);
        let output = stock.arg(self.job(player, challenge).url.as_str()).output().await.unwrap();
        self.results_in(String::from_utf8(output.stdout).unwrap().trim())
    }

    fn results_in(&self, url: &str) -> String {
        url.trim_start_matches(&self.site.url("/")).trim_end_matches("/video.mp4").into()
    }

    async fn restart(&mut self) {
        self.rig.engine.stop().await;
        let data = self.rig.folder.path().join("data");
        self.rig.engine = Ytdlp::new(self.rig.options.clone(), &data, open_rule()).unwrap();
    }

    fn denos(&self, script: &str) -> Vec<String> {
        let runs = fs::read_to_string(self.tools.path().join("denos")).unwrap_or_default();
        runs.lines().filter_map(|line| line.strip_suffix(script)).map(Into::into).collect()
    }

    /// How often yt-dlp's own solver has run. Its script comes from stdin.
    fn usual_runs(&self) -> usize {
        self.denos(" -").len()
    }

    /// The process id of each warm runtime that was started. Its script is a `data:` URL.
    fn runtimes(&self) -> Vec<String> {
        self.denos(" d")
    }

    fn stored(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.rig.folder.path().join("data/ytdlp/players")).into_iter().flatten();
        files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some()).collect()
    }
}

#[tokio::test]
async fn workers_share_one_warm_runtime_whose_answers_equal_stocks() {
    let bench = Bench::new("workers = 2").await;
    assert_eq!(bench.solve(PLAIN, "abcd").await, "dcba-00000000/cba");
    let mut random = fastrand::Rng::with_seed(1);
    let challenges: Vec<String> = (0..40).map(|_| (0..16).map(|_| random.alphanumeric()).collect()).collect();
    // A worker that is held by a slow page leaves the challenges to the other.
    let slow = Site::new(plain_pages).await;
    tokio::select! {
        outcome = bench.rig.resolve(slow.job("/silent")) => panic!("{outcome:?}"),
        _ = async { slow.stalled(1).await; bench.solve(PLAIN, "other").await } => {}
    }
    let results = join_all(challenges.iter().map(|challenge| bench.solve(PLAIN, challenge))).await;
    for (challenge, result) in challenges.iter().zip(&results) {
        let reversed: String = challenge.chars().rev().collect();
        assert_eq!(*result, format!("{reversed}-{PLAIN}/{}", &reversed[1..]));
    }
    assert_eq!(results[0], bench.solve_with_stock(PLAIN, &challenges[0]).await);
    assert_eq!((bench.rig.started().len(), bench.usual_runs(), bench.runtimes().len()), (2, 1, 1));

    bench.rig.engine.stop().await;
    assert!(!signal(&bench.runtimes()[0], "0"));
}

#[tokio::test]
async fn the_newest_scripts_are_stored_and_warm_after_a_restart() {
    let mut bench = Bench::new("").await;
    for player in ["00000001", "00000002", "00000003", "00000004", "00000005"] {
        for _ in 0..2 {
            assert_eq!(bench.solve(player, "abcd").await, format!("dcba-{player}/cba"));
        }
    }
    assert_eq!((bench.usual_runs(), bench.stored().len()), (5, 3));

    bench.restart().await;
    bench.rig.engine.start();
    until("a runtime starts ahead of any job", || bench.runtimes().len() == 2).await;
    assert_eq!(bench.solve("00000005", "efgh").await, "hgfe-00000005/gfe");
    assert_eq!(bench.solve("00000003", "efgh").await, "hgfe-00000003/gfe");
    assert_eq!(bench.usual_runs(), 5);
    assert_eq!(bench.solve("00000001", "efgh").await, "hgfe-00000001/gfe");
    assert_eq!(bench.usual_runs(), 6);
}

#[tokio::test]
async fn the_runtime_has_no_permissions() {
    let bench = Bench::new("").await;
    for _ in 0..2 {
        assert_eq!(bench.solve(LISTS_ITS_PERMISSIONS, "abcd").await, "dcba-0/cba");
    }
    assert_eq!(bench.usual_runs(), 1);
}

#[tokio::test]
async fn a_runtime_that_dies_and_a_damaged_store_go_unseen() {
    let mut bench = Bench::new("").await;
    bench.solve(PLAIN, "abcd").await;
    until("a runtime has started", || bench.runtimes().len() == 1).await;
    assert!(signal(&bench.runtimes()[0], "KILL"));
    assert_eq!(bench.solve(PLAIN, "efgh").await, "hgfe-00000000/gfe");

    type Damage = fn(&str) -> String;
    let cases: [(&str, Damage); 3] = [
        ("cut short", |text| text[..text.len() / 2].into()),
        ("no longer JavaScript", |text| text.replace("function", "fun ction")),
        ("gives other answers", |text| text.replace(".reverse()", "")),
    ];
    for (case, damage) in cases {
        bench.solve(PLAIN, "abcd").await;
        bench.restart().await;
        let file = bench.stored().remove(0);
        fs::write(&file, damage(&fs::read_to_string(&file).unwrap())).unwrap();
        let before = bench.usual_runs();
        for _ in 0..2 {
            assert_eq!(bench.solve(PLAIN, "ijkl").await, "lkji-00000000/kji", "{case}");
        }
        assert_eq!(bench.usual_runs(), before + 1, "{case}");
    }
}

#[tokio::test]
async fn a_script_that_behaves_otherwise_when_warm_is_left_to_ytdlp() {
    let bench = Bench::new("").await;
    for _ in 0..3 {
        assert_eq!(bench.solve(COUNTS_ITS_CALLS, "abcd").await, "dcba-1/cba");
    }
    assert_eq!(bench.solve_with_stock(COUNTS_ITS_CALLS, "abcd").await, "dcba-1/cba");

    bench.solve(HANGS_WHEN_WARM, "abcd").await;
    assert_eq!(bench.solve(HANGS_WHEN_WARM, "hang").await, "gnah-0/nah");
    until("the runtime is killed", || !signal(&bench.runtimes()[0], "0")).await;
}

#[tokio::test]
async fn a_script_that_ytdlp_cannot_solve_is_tried_by_us_only_once() {
    let bench = Bench::new("").await;
    for runs in [2, 3] {
        bench.rig.resolve(bench.job(THROWS, "abcd")).await;
        assert_eq!(bench.usual_runs(), runs);
    }
}

#[tokio::test]
async fn a_changed_interface_leaves_solving_to_ytdlp() {
    for change in ["class", "output"] {
        let folder = tempfile::tempdir().unwrap();
        let changed = folder.path().join("yt-dlp");
        let real = real_ytdlp().await.display();
        write_program(&changed, &format!("#!/bin/sh\nPRETEND_SOLVER_CHANGE={change} exec '{real}' \"$@\"\n"));
        let bench = Bench::with(&changed, "").await;
        for _ in 0..2 {
            assert_eq!(bench.solve(PLAIN, "abcd").await, "dcba-00000000/cba", "{change}");
        }
        assert_eq!(bench.runtimes().len(), 0, "{change}");
    }
}

#[tokio::test]
async fn the_runtime_leaves_without_use_and_comes_back_from_the_store() {
    let bench = Bench::new("keep_warm = '1s'").await;
    bench.solve(PLAIN, "abcd").await;
    until("it has left", || bench.runtimes().first().is_some_and(|pid| !signal(pid, "0"))).await;
    assert_eq!(bench.solve(PLAIN, "efgh").await, "hgfe-00000000/gfe");
    assert_eq!(bench.usual_runs(), 1);
}
