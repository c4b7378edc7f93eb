//! What a pool needs of the process that it is part of.

use meshdog_core::context::{Activity, Refresh};
use meshdog_core::monitor::Gauge;
use meshdog_core::{Context, Role};
use std::sync::Arc;

/// What the engine needs of the process that it is part of. The default stands for a watchdog with no game.
#[derive(Default)]
pub struct Host {
    pub(crate) activity: Arc<Activity>,
    pub(crate) refresh: Arc<Refresh>,
    /// A node that others dial cannot tell when they will come.
    pub(crate) stays_warm: bool,
    pub(crate) idle: Share,
    pub(crate) busy: Share,
    pub(crate) starting: Share,
}

impl Host {
    /// The process that `context` describes.
    pub fn of(context: &Context) -> Self {
        let share = |name, help| Share { gauge: context.monitor.gauge(name, help), value: 0 };
        Self {
            activity: context.shared(),
            refresh: context.shared(),
            stays_warm: context.role == Role::Node,
            idle: share("ytdlp_workers_idle", "Warm yt-dlp workers without a job"),
            busy: share("ytdlp_workers_busy", "yt-dlp workers with a job"),
            starting: share("ytdlp_workers_starting", "yt-dlp workers that are not warm yet"),
        }
    }
}

/// One pool's part of a gauge. During a reload, two pools count in it.
#[derive(Default)]
pub struct Share {
    gauge: Gauge,
    value: i64,
}

impl Share {
    pub fn set(&mut self, count: usize) {
        let value = count as i64;
        self.gauge.inc_by(value - self.value);
        self.value = value;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}
