//! Shows how an install is going.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Progress {
    /// A log line for each step. A running watchdog draws nothing, since its console may block.
    Log,
    /// Bars on stderr, if it is a terminal.
    Bars,
}

impl Progress {
    /// Begins a step of unknown length, which lasts until the bar is dropped.
    pub fn step(self, title: &str) -> ProgressBar {
        self.begin(title, None, "{spinner} {prefix} {wide_msg}")
    }

    pub fn download(self, name: &str, bytes: Option<u64>) -> ProgressBar {
        let template = match bytes {
            Some(_) => "{prefix} {wide_bar} {bytes}/{total_bytes}, {eta} left",
            None => "{spinner} {prefix} {bytes}",
        };
        self.begin(&format!("Downloading {name}"), bytes, template)
    }

    fn begin(self, title: &str, length: Option<u64>, template: &str) -> ProgressBar {
        let bar = match self {
            Self::Log => ProgressBar::hidden(),
            Self::Bars => length.map_or_else(ProgressBar::no_length, ProgressBar::new),
        };
        if bar.is_hidden() {
            tracing::info!("{title}");
        } else if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style);
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        bar.with_prefix(title.to_owned()).with_finish(ProgressFinish::AndClear)
    }
}
