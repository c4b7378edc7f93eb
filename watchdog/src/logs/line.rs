//! The tracing layer: it formats each event once, for the console and the file.

use super::clock::Clock;
use super::config::{Format, LiveConfig, Verbosity};
use super::spool::Spool;
use super::text::{escaped, hosts_only};
use indicatif::ProgressBar;
use std::cell::RefCell;
use std::fmt::{Debug, Write};
use std::sync::Arc;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

const MAX_LINE_BYTES: usize = 2000;
/// Libraries whose debug lines are noise, and may quote headers.
const LIBRARIES: [&str; 8] = ["h2", "hyper", "notify", "redis", "reqwest", "rustls", "tokio", "tower"];

thread_local! {
    static SCRATCH: RefCell<(Text, Clock)> = RefCell::default();
}

pub struct Lines {
    pub config: LiveConfig,
    pub console: Arc<Spool>,
    pub file: Option<Arc<Spool>>,
    /// Shows the latest line at `info` level, where the console does not.
    pub spinner: Option<ProgressBar>,
    pub has_colour: bool,
}

impl<S: Subscriber> Layer<S> for Lines {
    /// tracing keeps this answer until its cache is rebuilt, so a line that is filtered out costs nothing.
    fn register_callsite(&self, metadata: &'static Metadata) -> Interest {
        if self.wants(metadata) { Interest::always() } else { Interest::never() }
    }

    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        self.wants(metadata)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.verbosity().filter())
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        SCRATCH.with(|scratch| {
            // It is taken only if formatting an event logs another, which is then dropped.
            let Ok(mut scratch) = scratch.try_borrow_mut() else { return };
            let (text, clock) = &mut *scratch;
            text.message.clear();
            text.endpoint.clear();
            event.record(text);
            clock.advance();
            let mut line = hosts_only(&text.message);
            if !text.endpoint.is_empty() {
                line.to_mut().push_str(&text.endpoint);
            }
            self.write(*event.metadata().level(), clock, &line[..line.floor_char_boundary(MAX_LINE_BYTES)]);
        });
    }
}

impl Lines {
    fn verbosity(&self) -> Verbosity {
        let config = self.config.get();
        config.console.max(config.file)
    }

    fn wants(&self, metadata: &Metadata) -> bool {
        let is_library = LIBRARIES.iter().any(|library| metadata.target().starts_with(library));
        let most = if is_library { Verbosity::Warn } else { Verbosity::Trace };
        *metadata.level() <= self.verbosity().min(most).filter()
    }

    fn write(&self, level: Level, clock: &Clock, line: &str) {
        let config = self.config.get();
        let console = Some(&self.console).filter(|_| level <= config.console.filter());
        let file = self.file.as_ref().filter(|_| level <= config.file.filter());
        let line = escaped(line);
        if let Some(spinner) = self.spinner.as_ref().filter(|_| level == Level::INFO && console.is_none()) {
            spinner.set_message(line.to_string());
        }
        if config.format == Format::Json {
            let object =
                serde_json::json!({"time": clock.utc, "level": level.as_str().to_lowercase(), "message": line});
            let object = object.to_string();
            return console.into_iter().chain(file).for_each(|spool| spool.push(&[&object, "\n"]));
        }
        if let Some(spool) = file {
            spool.push(&[&clock.utc, " ", level.as_str(), " ", &line, "\n"]);
        }
        if let Some(spool) = console {
            let paint = |code| if self.has_colour { code } else { "" };
            let (colour, label) = match level {
                Level::ERROR => (paint("\x1b[31m"), "error: "),
                Level::WARN => (paint("\x1b[33m"), "warning: "),
                _ => ("", ""),
            };
            let dim = paint("\x1b[2m");
            let plain = paint("\x1b[0m");
            spool.push(&[dim, &clock.local, plain, "  ", colour, label, plain, &line, "\n"]);
        }
    }
}

#[derive(Default)]
struct Text {
    message: String,
    /// The field `endpoint` holds a URL from our own config, and is shown whole.
    endpoint: String,
}

impl Visit for Text {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => write!(self.message, "{value:?}").ok(),
            "endpoint" => write!(self.endpoint, " {value:?}").ok(),
            name => write!(self.message, " {name}={value:?}").ok(),
        };
    }
}
