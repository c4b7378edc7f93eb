//! The wrapper and the player's commands, as processes.

mod commands;
#[cfg(unix)]
mod gateway;
mod launch;
mod mock;
#[cfg(unix)]
mod mpv;
mod original;
mod other_callers;
mod playback;
#[cfg(unix)]
#[path = "../support/mod.rs"]
mod support;
#[cfg(windows)]
mod windows;
#[cfg(target_os = "linux")]
mod wine;
mod wrapper;

use meshdog_vrchat::testkit::{self, tools_folder};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, fs, thread};
use tempfile::TempDir;

const MESHDOG: &str = env!("CARGO_BIN_EXE_meshdog");
const WRAPPER: &str = env!("CARGO_BIN_EXE_meshdog-ytdlp");
const UNITY: &str = "(mp4/best)[height<=?720][height>=?64][width>=?64][protocol^=http]";
const CONFIG: &str = "state_dir = 'state'\ndata_dir = 'data'\n\
    policy.allow_private_addresses = true\nplugins.ytdlp.manage = false\n\
    node.engines = ['direct']\nnode.listen = ['ws://127.0.0.1:0/mesh']\n";

fn vrchat_call(url: &str) -> [&str; 6] {
    ["--no-cache-dir", "--rm-cache-dir", "-f", UNITY, "--get-url", url]
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

/// Whether it succeeded, and all that it printed.
fn run(command: &mut Command) -> (bool, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.success(), text(stdout) + &text(stderr))
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let (succeeded, printed) = run(command);
    assert!(succeeded, "{printed}");
    printed
}

#[track_caller]
fn fails_saying(command: &mut Command, expected: &str) {
    let (succeeded, printed) = run(command);
    assert!(!succeeded && printed.contains(expected), "{printed}");
}

/// A user's files, with a config and a pipe of their own, and VRChat.
struct Home {
    folder: TempDir,
    tools: PathBuf,
    pipe: PathBuf,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let tools = tools_folder(folder.path(), &testkit::original("first"));
        let pipe = match cfg!(windows) {
            true => Path::new(r"\\.\pipe\").join(folder.path().file_name().unwrap()),
            false => folder.path().join("pipe"),
        };
        let config = format!("{CONFIG}pipe.path = '{}'\n", pipe.display());
        fs::write(folder.path().join("config.toml"), config).unwrap();
        Self { folder, tools, pipe }
    }

    /// The wrapper is in place, before an original that can be run.
    fn wrapped() -> Self {
        Self::new().with_wrapper()
    }

    /// The same, in a folder that is no game's.
    fn wrapped_elsewhere() -> Self {
        let mut home = Self::new();
        home.tools = home.folder.path().join("programs");
        fs::create_dir(&home.tools).unwrap();
        home.with_wrapper()
    }

    fn with_wrapper(self) -> Self {
        copy_program(Path::new(WRAPPER), &self.program());
        self.add_original();
        fs::write(self.tools.join("meshdog-pipe.txt"), self.pipe.to_str().unwrap()).unwrap();
        self
    }

    fn add_original(&self) {
        copy_program(&env::current_exe().unwrap(), &self.original());
    }

    fn program(&self) -> PathBuf {
        self.tools.join("yt-dlp.exe")
    }

    fn original(&self) -> PathBuf {
        self.tools.join("yt-dlp-og").with_extension(env::consts::EXE_EXTENSION)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).env("HOME", self.folder.path()).stdin(Stdio::null());
        for (name, _) in env::vars() {
            if name.starts_with("XDG_") || name.starts_with("MESHDOG_") || name.to_lowercase().ends_with("_proxy") {
                command.env_remove(name);
            }
        }
        command
    }

    fn wrapper(&self) -> Command {
        self.command(self.program())
    }

    fn meshdog(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(MESHDOG);
        command.args(arguments);
        command
    }

    /// `install` or `uninstall`, in this Tools folder alone.
    fn here(&self, verb: &str) -> Command {
        self.meshdog(&[verb, "--tools-dir", self.tools.to_str().unwrap()])
    }

    fn watchdog(&self) -> Server {
        Server::start(&mut self.meshdog(&["run"]), "waiting for callers").0
    }

    /// A node, and the setting that leads a watchdog to it.
    fn node(&self) -> (Server, String) {
        let (node, line) = Server::start(&mut self.meshdog(&["node"]), "listening on");
        (node, format!("upstream.urls={}", &line[line.find("ws://").unwrap()..]))
    }
}

/// A program that this process had written could not be run while another test's fork held it open.
fn copy_program(from: &Path, to: &Path) {
    let _ = fs::remove_file(to);
    if cfg!(windows) {
        fs::copy(from, to).unwrap();
    } else {
        succeeds(Command::new("cp").args([from, to]));
    }
}

/// A process that is killed when this is dropped.
struct Server {
    process: Child,
    console: mpsc::Receiver<String>,
}

impl Server {
    fn start(command: &mut Command, ready: &str) -> (Self, String) {
        let (reader, writer) = std::io::pipe().unwrap();
        let process = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let (sender, console) = mpsc::channel();
        let mut lines = BufReader::new(reader).lines().map_while(Result::ok);
        thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        let server = Self { process, console };
        let line = server.says(ready);
        (server, line)
    }

    /// Waits for a line that holds `expected`.
    #[track_caller]
    fn says(&self, expected: &str) -> String {
        let mut heard = Vec::new();
        while let Ok(line) = self.console.recv_timeout(Duration::from_secs(30)) {
            if line.contains(expected) {
                return line;
            }
            heard.push(line);
        }
        panic!("it never said `{expected}`: {heard:#?}");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A web server on which every path is a video.
struct Site {
    video: String,
    visits: Arc<AtomicUsize>,
}

impl Site {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let video = format!("http://{}/clip.mp4", listener.local_addr().unwrap());
        let visits = Arc::new(AtomicUsize::new(0));
        let counted = visits.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                counted.fetch_add(1, Ordering::SeqCst);
                let _ = stream.write_all(
                    b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\nContent-Length: 12\r\n\
                      Connection: close\r\n\r\n\0\0\0\x18ftypmp42",
                );
            }
        });
        Self { video, visits }
    }

    fn visits(&self) -> usize {
        self.visits.load(Ordering::SeqCst)
    }

    /// Checks that `wrapper`, called as VRChat calls it, prints the video's URL.
    #[track_caller]
    fn plays_through(&self, mut wrapper: Command) {
        let Output { status, stdout, stderr } = wrapper.args(vrchat_call(&self.video)).output().unwrap();
        assert_eq!(text(stdout), format!("{}\n", self.video), "{}", text(stderr));
        assert!(status.success());
    }
}
