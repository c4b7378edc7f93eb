mod floor;
mod mpv;
#[path = "../../../tests/player/mpv/rig.rs"]
mod mpv_rig;
mod node;
mod pages;
mod relay;
mod signed;
mod start_up;
#[path = "../../../tests/support/mod.rs"]
mod support;

use meshdog::NoOptions;
use std::process::{ExitCode, Stdio};
use std::time::Duration;
use support::{Home, Process};
use tokio::process::Command;

/// Makes this program another, so that its processor time and memory can be read apart.
const ROLE: &str = "FIGURES_ROLE";

pub fn main() -> ExitCode {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    match std::env::var(ROLE).as_deref() {
        Ok("meshdog") => {
            return meshdog::main(|registry| registry.engine("test", "", |_: NoOptions, _| Ok(signed::Signed)));
        }
        Ok("floor") => runtime().block_on(floor::relay()),
        _ => runtime().block_on(sections()),
    }
    ExitCode::SUCCESS
}

async fn sections() {
    support::allow_many_descriptors();
    let picked: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |section: &str| picked.is_empty() || picked.iter().any(|name| name == section);
    if wants("relay") {
        relay::against_the_floor().await;
    }
    if wants("links") {
        relay::other_links().await;
    }
    if wants("start") {
        start_up::run().await;
    }
    if wants("node") {
        node::run().await;
    }
    if wants("pages") {
        pages::run().await;
    }
    if wants("mpv") {
        mpv::run().await;
    }
}

fn this_program_as(role: &str, home: &Home) -> Command {
    let mut command = home.program(std::env::current_exe().unwrap());
    command.env(ROLE, role);
    command
}

/// Its log file is written as usual.
fn without_console(command: &mut Command) -> Process {
    Process::start(command.stdout(Stdio::null()).stderr(Stdio::null()))
}

/// The sum, over a process's threads, of a number in one of their files in /proc.
fn over_threads(process: &Process, file: &str, read: impl Fn(&str) -> Option<&str>) -> u64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.pid())).unwrap().flatten();
    let texts = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join(file)).ok());
    texts.map(|text| read(&text).unwrap().parse::<u64>().unwrap()).sum()
}

fn processor_time(process: &Process) -> Duration {
    Duration::from_nanos(over_threads(process, "schedstat", |text| text.split(' ').next()))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median milliseconds that `command` takes, from its start to its end. It must succeed.
async fn time_command(runs: usize, mut command: impl FnMut() -> Command) -> f64 {
    let mut times = Vec::new();
    for _ in 0..runs {
        let mut command = command();
        let start = std::time::Instant::now();
        let output = command.output().await.unwrap();
        times.push(start.elapsed().as_secs_f64() * 1e3);
        assert!(output.status.success(), "{output:?}");
    }
    median(times)
}
