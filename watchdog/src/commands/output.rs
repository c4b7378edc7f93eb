//! What commands print.

use meshdog_core::Result;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

#[derive(clap::Args, Clone, Copy)]
pub struct Style {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

/// Whoever read stdout has stopped, as `head` does. That ends the command, and is no failure.
#[derive(Debug, thiserror::Error)]
#[error("stdout is closed")]
pub struct Closed;

/// Prints `text` and a line feed.
pub fn print(text: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{text}").map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Closed.into(),
        _ => error.into(),
    })
}

/// Prints each label and its value on a line, in two columns.
pub fn print_table(rows: &[(&str, String)]) -> Result<()> {
    let width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or_default();
    rows.iter().try_for_each(|(label, value)| {
        print(format_args!(
            "{}  {}",
            console::style(format!("{label:width$}")).dim(),
            crate::logs::text::escaped(value)
        ))
    })
}

/// `items` with `separator` between them, or "none".
pub fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(separator) }
}

/// `number`, followed by the words that suit it.
pub fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
