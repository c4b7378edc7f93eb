//! Whether VRChat would play a URL on a host that is not on its list of trusted ones, such as a gateway's.
//!
//! The wrapper finds that out anew for each call, so the answer does not depend on how long a watchdog has run or on
//! what its config lists.

pub mod log;

use crate::paths::is_in_local_low;
use log::{Event, Instance};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The field of a request that holds [`Conditions`], or `false` if the wrapper's caller is not VRChat.
pub const FIELD: &str = "vrchat";

/// How far back from its end the log is read. A world can flood it, and a player is waiting.
const FURTHEST_BACK: u64 = 256 << 20;
const MOST_REFUSED_HOSTS: usize = 16;

/// What decides which hosts the game plays.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// Whether the user has turned on "Allow Untrusted URLs".
    pub allows_untrusted_urls: bool,
    /// Where the user is.
    pub instance: Instance,
    /// The hosts that the game has refused in this instance, the latest first.
    pub refused_hosts: Vec<String>,
}

impl Conditions {
    /// Those of the game that has the Tools folder `tools`.
    pub fn read(tools: &Path) -> Self {
        let mut conditions = Self { allows_untrusted_urls: allows_untrusted_urls(), ..Self::default() };
        let newest = tools.parent().and_then(|folder| log::newest(log::files(folder)));
        for event in newest.into_iter().flat_map(|file| log::latest_events(&file, FURTHEST_BACK)) {
            match event {
                Event::Refused(host) => conditions.note_refusal(host),
                Event::Joined(instance) => return Self { instance, ..conditions },
                Event::Left | Event::Quit => break,
            }
        }
        conditions
    }

    /// Whether the game is known to play any host.
    pub fn plays_any_host(&self) -> bool {
        self.allows_untrusted_urls && self.instance == Instance::Private && self.refused_hosts.is_empty()
    }

    fn note_refusal(&mut self, host: String) {
        if self.refused_hosts.len() < MOST_REFUSED_HOSTS && !self.refused_hosts.contains(&host) {
            self.refused_hosts.push(host);
        }
    }
}

/// Whether `program` lies where VRChat's yt-dlp does.
pub(crate) fn is_its_ytdlp(program: &Path) -> bool {
    let is_in_tools = program.parent().and_then(Path::file_name).is_some_and(|name| name.eq_ignore_ascii_case("Tools"));
    program.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("yt-dlp"))
        && (is_in_tools || is_in_local_low(program))
}

#[cfg(windows)]
fn allows_untrusted_urls() -> bool {
    let settings = windows_registry::CURRENT_USER.open(r"Software\VRChat\VRChat");
    settings.and_then(|it| it.get_u32("VRC_ALLOW_UNTRUSTED_URL_h3795044449")).is_ok_and(|value| value == 1)
}

/// The game is a Windows program everywhere, so the setting is in no other system's reach.
#[cfg(not(windows))]
fn allows_untrusted_urls() -> bool {
    false
}
