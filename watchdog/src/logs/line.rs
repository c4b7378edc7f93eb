//! The tracing layer: it formats each event once, for the console and the file.

use super::spool::Spool;
use super::text::{escaped, hosts_only};
use super::{Format, Verbosity};
use chrono::{DateTime, Local, Utc};
use indicatif::ProgressBar;
use std::cell::RefCell;
use std::fmt::{Debug, Write};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

const MAX_LINE_BYTES: usize = 2000;

thread_local! {
    static SCRATCH: RefCell<(Text, Clock)> = RefCell::default();
}

pub struct Lines {
    pub console: (Arc<Spool>, Verbosity),
    pub file: Option<(Arc<Spool>, Verbosity)>,
    /// Shows the latest line at `info` level, where the console does not.
    pub spinner: Option<ProgressBar>,
    pub format: Format,
    pub has_colour: bool,
}

impl<S: Subscriber> Layer<S> for Lines {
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
    fn write(&self, level: Level, clock: &Clock, line: &str) {
        let console = Some(&self.console).filter(|(_, verbosity)| level <= verbosity.filter());
        let file = self.file.as_ref().filter(|(_, verbosity)| level <= verbosity.filter());
        let line = escaped(line);
        if let Some(spinner) = self.spinner.as_ref().filter(|_| level == Level::INFO && console.is_none()) {
            spinner.set_message(line.to_string());
        }
        if self.format == Format::Json {
            let object =
                serde_json::json!({"time": clock.utc, "level": level.as_str().to_lowercase(), "message": line});
            let object = object.to_string();
            return console.into_iter().chain(file).for_each(|(spool, _)| spool.push(&[&object, "\n"]));
        }
        if let Some((spool, _)) = file {
            spool.push(&[&clock.utc, " ", level.as_str(), " ", &line, "\n"]);
        }
        if let Some((spool, _)) = console {
            let paint = |code| if self.has_colour { code } else { "" };
            let (colour, label) = match level {
                Level::ERROR => (paint("\x1b[31m"), "error: "),
                Level::WARN => (paint("\x1b[33m"), "warning: "),
                _ => ("", ""),
            };
            let (dim, plain) = (paint("\x1b[2m"), paint("\x1b[0m"));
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

/// The time as text, formatted again only when the millisecond has changed.
#[derive(Default)]
struct Clock {
    millisecond: u128,
    utc: String,
    local: String,
}

impl Clock {
    fn advance(&mut self) {
        let now = SystemTime::now();
        let millisecond = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        if millisecond == self.millisecond {
            return;
        }
        let utc = DateTime::<Utc>::from(now);
        if millisecond / 1000 != self.millisecond / 1000 {
            self.local = utc.with_timezone(&Local).format("%H:%M:%S").to_string();
        }
        (self.millisecond, self.utc) = (millisecond, utc.to_rfc3339_opts(chrono::SecondsFormat::Millis, true));
    }
}
