//! Stand-ins for VRChat's files.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// `start`, made as large as VRChat's yt-dlp.
pub fn original(start: impl AsRef<[u8]>) -> Vec<u8> {
    [start.as_ref(), &vec![0; meshdog_wrapper::LARGEST_STUB as usize]].concat()
}

/// Writes a file that looks as though it has been there for a while.
pub fn write_old(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    let mut file = File::create(path).unwrap();
    file.write_all(content.as_ref()).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_hours(1)).unwrap();
}

/// Makes `VRChat/VRChat/Tools` under `local_low`, with `program` as its yt-dlp.
pub fn tools_folder(local_low: &Path, program: &[u8]) -> PathBuf {
    let tools = local_low.join("VRChat").join("VRChat").join("Tools");
    fs::create_dir_all(&tools).unwrap();
    write_old(tools.join("yt-dlp.exe"), program);
    tools
}

/// Whether the file holds just `content`.
pub fn holds(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> bool {
    fs::read(path).is_ok_and(|found| found == content.as_ref())
}

/// The names in a folder, in order.
pub fn names(folder: &Path) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().flatten().map(name).collect();
    names.sort();
    names
}

/// Adds `messages` to the log beside `tools`, as VRChat writes them.
pub fn log(tools: &Path, messages: &[&str]) {
    let path = tools.with_file_name("output_log_2026-09-29_13-00-00.txt");
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    for message in messages {
        write!(file, "2026.09.29 13:23:56 Debug      -  {message}\r\n\r\n").unwrap();
    }
}

/// The message with which a load of `url` begins.
pub fn opening(url: &str) -> String {
    format!("[AVProVideo] Opening {url} (offset 0) with API MediaFoundation")
}

/// Waits for something that another process or thread does to a file.
#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(30), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
