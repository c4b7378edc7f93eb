//! Tells the user when a taller picture was on offer, and what would allow it.

use meshdog_core::{Context, Result, blocking, files, lock};
use meshdog_wrapper::vrchat::Conditions;
use meshdog_wrapper::vrchat::log::Instance;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, fs};
use tokio::time::Instant;
use tracing::{debug, info};

/// The console does not repeat the same advice sooner.
const REPEAT_AFTER: Duration = Duration::from_hours(1);

/// Why the game was not given a gateway's URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Config,
    Wrapper,
    Setting,
    SettingAndInstance,
    PublicInstance,
    UnknownInstance,
    Refusal,
}

impl Obstacle {
    pub fn in_game(conditions: &Conditions) -> Option<Self> {
        let obstacle = match (conditions.allows_untrusted_urls, conditions.instance) {
            (false, Instance::Private) => Self::Setting,
            (false, _) => Self::SettingAndInstance,
            (true, Instance::Public) => Self::PublicInstance,
            (true, Instance::Unknown) => Self::UnknownInstance,
            (true, Instance::Private) => Self::Refusal,
        };
        (!conditions.plays_any_host()).then_some(obstacle)
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::Config => "plugins.playback.gateway is \"never\". Set it to \"auto\"",
            Self::Wrapper => "the wrapper cannot tell whether VRChat would play it. Run `meshdog install` to update it",
            Self::Setting => "VRChat plays that only with \"Allow Untrusted URLs\" turned on in its settings",
            Self::SettingAndInstance => {
                "VRChat plays that only with \"Allow Untrusted URLs\" turned on in its settings, \
                 and in an instance that is not public"
            }
            Self::PublicInstance => "VRChat plays that only in an instance that is not public",
            Self::UnknownInstance => {
                "VRChat's log does not show an instance that is not public. Turn on its logging, and join one"
            }
            Self::Refusal => {
                "VRChat has refused a URL in this instance. \
                 With \"Allow Untrusted URLs\" turned on, join an instance that is not public"
            }
        }
    }
}

/// A picture that the game did not get. The latest is in a file, for `doctor`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MissedOffer {
    height: u32,
    obstacle: Obstacle,
}

impl MissedOffer {
    /// This blocks.
    pub fn load(state_dir: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(file(state_dir)).ok()?).ok()
    }
}

impl fmt::Display for MissedOffer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { height, obstacle } = self;
        write!(f, "a video was on offer in {height}p, which needs meshdog's gateway, but {}", obstacle.remedy())
    }
}

pub struct Advisor {
    context: Context,
    history: Arc<Mutex<History>>,
}

#[derive(Default)]
struct History {
    /// When each obstacle was last explained.
    explained: Vec<(Obstacle, Instant)>,
    /// What the file holds, once this process has written it.
    saved: Option<Option<Obstacle>>,
}

impl Advisor {
    pub fn new(context: &Context) -> Self {
        Self { context: context.clone(), history: context.shared() }
    }

    pub fn note_offer(&self, height: u32, obstacle: Obstacle) {
        let offer = MissedOffer { height, obstacle };
        self.save(Some(offer));
        let explained = &mut lock(&self.history).explained;
        explained.retain(|(_, time)| time.elapsed() < REPEAT_AFTER);
        if explained.iter().all(|&(earlier, _)| earlier != obstacle) {
            explained.push((obstacle, Instant::now()));
            info!("{offer}");
        }
    }

    pub fn note_no_obstacle(&self) {
        self.save(None);
    }

    fn save(&self, offer: Option<MissedOffer>) {
        let obstacle = offer.map(|offer| offer.obstacle);
        if lock(&self.history).saved.replace(obstacle) == Some(obstacle) {
            return;
        }
        let path = file(&self.context.state_dir);
        self.context.tasks.spawn(async move {
            if let Err(error) = blocking(move || write(&path, offer)).await {
                debug!("cannot note for `meshdog doctor` which picture was on offer: {error:#}");
            }
        });
    }
}

fn file(state_dir: &Path) -> PathBuf {
    state_dir.join("missed_offer.json")
}

fn write(path: &Path, offer: Option<MissedOffer>) -> Result<()> {
    Ok(files::replace(path, |file| Ok(serde_json::to_writer(file, &offer)?))?)
}
