//! Times the wrapper as a process, from start to exit, beside a Rust program that does nothing.
//!
//! `cargo bench --bench wrapper` fails if a cached answer takes over twice as long, or the wrapper is 1 MiB or more.

use anyhow::{Context, Result, ensure};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const ROUNDS: usize = 2000;
const WRAPPER: &str = env!("CARGO_BIN_EXE_meshdog-ytdlp");
const SELECTOR: &str = "(mp4/best)[height<=?4320][height>=?64][width>=?64]";

struct Watchdog(Child);

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let at = |name: &str| folder.path().join(name).with_extension(env::consts::EXE_EXTENSION);
    fs::write(folder.path().join("nothing.rs"), "fn main() {}")?;
    let mut rustc = Command::new("rustc");
    rustc.args(["-O", "-Clto=fat", "-Cstrip=symbols", "nothing.rs"]).current_dir(&folder);
    ensure!(rustc.status()?.success(), "cannot build the program that does nothing");
    // Both are copied, so that both are read from the same file system.
    fs::copy(at("nothing"), at("yt-dlp-og"))?;
    fs::copy(WRAPPER, at("yt-dlp"))?;

    let pipes = if cfg!(windows) { Path::new(r"\\.\pipe\") } else { folder.path() };
    let pipe = pipes.join(format!("meshdog-bench-{}", std::process::id()));
    let _watchdog = start_watchdog(folder.path(), &pipe)?;
    let video = serve_one_video()?;
    let call = |program: &str, pipe: &Path| {
        let mut command = Command::new(at(program));
        command.args(["--no-cache-dir", "--rm-cache-dir", "-f", SELECTOR, "--get-url", &video]);
        command.env("MESHDOG_PIPE__PATH", pipe);
        command
    };
    let mut cases = [
        ("a program that does nothing", call("yt-dlp-og", &pipe), String::new()),
        ("a cached answer", call("yt-dlp", &pipe), format!("{video}\n")),
        ("no watchdog, then that program", call("yt-dlp", &pipe.with_extension("no")), String::new()),
    ];
    let began = Instant::now();
    while cases[1].1.output()?.stdout.is_empty() {
        ensure!(began.elapsed() < Duration::from_secs(10), "the watchdog does not resolve");
    }

    // In turn, so that a change in the machine's load falls on each alike.
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        for ((name, command, expected), times) in cases.iter_mut().zip(&mut times) {
            let began = Instant::now();
            let output = command.output()?;
            times.push(began.elapsed());
            ensure!(output.status.success() && output.stdout == expected.as_bytes(), "{name} failed");
        }
    }
    let medians = times.map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64());
    for ((name, ..), median) in cases.iter().zip(medians) {
        println!("{name:32} {:6.0} µs  {:.2}x", median * 1e6, median / medians[0]);
    }
    let size = fs::metadata(WRAPPER)?.len();
    println!("{:32} {:6} KiB", "the wrapper's size", size >> 10);
    ensure!(medians[1] <= 2.0 * medians[0], "a cached answer is over its budget of 2x");
    ensure!(size < 1 << 20, "the wrapper is over its budget of 1 MiB");
    Ok(())
}

fn start_watchdog(folder: &Path, pipe: &Path) -> Result<Watchdog> {
    let config = "state_dir = 'state'\ndata_dir = 'data'\n\
        policy.allow_private_addresses = true\nnode.engines = ['direct']";
    fs::write(folder.join("config.toml"), config)?;
    let mut meshdog = Command::new(env!("CARGO_BIN_EXE_meshdog"));
    meshdog.current_dir(folder).env("MESHDOG_PIPE__PATH", pipe);
    let process = meshdog.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    process.map(Watchdog).context("cannot start the watchdog")
}

/// The site answers once, so every later answer must come from the cache.
fn serve_one_video() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/clip.mp4", listener.local_addr()?);
    thread::spawn(move || {
        let (mut stream, _) = listener.accept()?;
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        stream.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: video/mp4\r\n\r\n\0\0\0\x18ftypmp42")
    });
    Ok(url)
}
