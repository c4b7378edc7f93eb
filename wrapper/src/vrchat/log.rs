//! What VRChat's log says of where the user is.

use memchr::{memchr, memmem, memrchr};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

const JOINING: &str = "[Behaviour] Joining wrld_";
const LEFT: &str = "[Behaviour] OnLeftRoom";
const QUIT: &str = "VRCApplication: HandleApplicationQuit";
const REFUSED: &str = "Attempted to play an untrusted URL";

const BLOCK_BYTES: u64 = 64 << 10;
/// Each block runs this far into the next, so that every line of interest is whole in one of them.
const LONGEST_EVENT: u64 = 2 << 10;
const LONGEST_HOST: usize = 253;

/// An instance is one running copy of a world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Instance {
    /// Anyone can join it, so the game plays only listed hosts.
    Public,
    /// It is for those invited, for friends or for a group.
    Private,
    /// The log does not say.
    #[default]
    Unknown,
}

/// A line that bears on which hosts the game plays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The user is joining an instance.
    Joined(Instance),
    /// The user has left it.
    Left,
    /// The game is closing.
    Quit,
    /// The game would not play a URL on this host, which is empty if the line names none.
    Refused(String),
}

impl Event {
    /// Reads a line's [`message`]. Other players' names reach the log too, so only its start counts.
    pub fn parse(message: &str) -> Option<Self> {
        if let Some(location) = message.strip_prefix(JOINING) {
            return Some(Self::Joined(Instance::at(location)));
        }
        if let Some(rest) = message.strip_prefix(REFUSED) {
            let host = rest.strip_prefix(" (Domain: ").and_then(|rest| rest.split(')').next());
            return Some(Self::Refused(host.filter(|host| host.len() <= LONGEST_HOST).unwrap_or_default().into()));
        }
        message.starts_with(LEFT).then_some(Self::Left).or(message.starts_with(QUIT).then_some(Self::Quit))
    }
}

impl Instance {
    /// A location is `WORLD:NAME` and tags such as `~region(eu)`.
    fn at(location: &str) -> Self {
        let has = |tag| location.contains(tag);
        let private = ["~private(", "~friends(", "~hidden(", "~groupAccessType(members)", "~groupAccessType(plus)"];
        if private.into_iter().any(has) && !has("~groupAccessType(public)") { Self::Private } else { Self::Public }
    }
}

/// A line without its time and level.
pub fn message(line: &str) -> &str {
    let line = line.trim_start_matches('\u{feff}').trim();
    let is_stamped = line.starts_with(|first: char| first.is_ascii_digit());
    line.split_once(" - ").filter(|_| is_stamped).map_or(line, |(_, message)| message.trim())
}

/// The logs in `folder`, which is the one that holds the Tools folder.
pub fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_log = |name: &str| name.starts_with("output_log_") && name.ends_with(".txt");
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(move |entry| is_log(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}

/// The log that was written last. Each file is asked, as Windows' folder listings lag behind a file that is open.
pub fn newest(logs: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    logs.max_by_key(|path| (fs::metadata(path).and_then(|it| it.modified()).ok(), path.clone()))
}

/// The events in about the last `bytes` of a log, the latest first. It is read only as far as they are taken.
pub fn latest_events(log: &Path, bytes: u64) -> impl Iterator<Item = Event> + use<> {
    let mut file = File::open(log).ok();
    let length = file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |it| it.len());
    let starts = (0..length.div_ceil(BLOCK_BYTES)).rev().map(|block| block * BLOCK_BYTES);
    let mut block = Vec::with_capacity((BLOCK_BYTES + LONGEST_EVENT) as usize);
    let blocks = starts.take((bytes / BLOCK_BYTES) as usize + 1).map_while(move |start| {
        let file = file.as_mut()?;
        file.seek(SeekFrom::Start(start)).ok()?;
        block.clear();
        file.take(BLOCK_BYTES + LONGEST_EVENT).read_to_end(&mut block).ok()?;
        Some(events_in(&block, start == 0))
    });
    blocks.flatten()
}

/// The events on the lines that begin in a block, the latest first.
fn events_in(block: &[u8], starts_the_file: bool) -> Vec<Event> {
    let first_line = if starts_the_file { 0 } else { memchr(b'\n', block).map_or(block.len(), |at| at + 1) };
    let lines = &block[first_line..];
    let phrases = [JOINING, LEFT, QUIT, REFUSED].into_iter();
    let mut found: Vec<_> = phrases.flat_map(|phrase| memmem::find_iter(lines, phrase)).collect();
    found.sort_unstable();
    let mut events = Vec::new();
    let mut unread = lines.len();
    for at in found.into_iter().rev() {
        if at >= unread {
            continue;
        }
        unread = memrchr(b'\n', &lines[..at]).map_or(0, |at| at + 1);
        let line = lines[unread..].split(|&byte| byte == b'\n').next().unwrap_or_default();
        if first_line + unread <= BLOCK_BYTES as usize {
            events.extend(Event::parse(message(&String::from_utf8_lossy(line))));
        }
    }
    events
}
