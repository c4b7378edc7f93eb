//! `cache`: shows the caches, or clears them.

use super::output::{Style, count, print, print_table};
use crate::compose::{NodeStack, Setup, WatchdogStack};
use crate::pipe::{Call, action};
use crate::stores::{Query, Row};
use crate::target::Target;
use anyhow::{Context, ensure};
use bytesize::ByteSize;
use meshdog_core::config::Name;
use meshdog_core::{Message, Request, Result, Role};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    style: Style,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Empty them. Videos that are playing go on
    Clear {
        /// The caches to empty, as `meshdog cache` names them [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<Name>,
    },
}

pub async fn run(setup: &Setup, args: Args) -> Result<()> {
    let query = args.command.map_or_else(Query::default, |Command::Clear { names }| Query { clears: true, names });
    let rows = ask(setup, args.target.role(&setup.config).await, &query).await?;
    if args.style.json {
        print(serde_json::to_string(&rows)?)?;
    } else {
        print_table(&Vec::from_iter(rows.iter().map(|row| (&*row.name, describe(row, query.clears)))))?;
    }
    ensure!(!query.clears || rows.iter().all(|row| row.error.is_none()), "not every cache could be cleared");
    Ok(())
}

/// A running process does it itself, since it holds entries in memory and would save them again.
async fn ask(setup: &Setup, role: Role, query: &Query) -> Result<Vec<Row>> {
    let request = Message::parse(serde_json::to_string(query)?)?.with_str("action", action::CACHE);
    let Some(call) = Call::open(&setup.config.pipe_of(role), &request).await? else {
        let stores = match role {
            Role::Watchdog => WatchdogStack::compose(setup)?.stores(),
            Role::Node => NodeStack::compose(setup)?.stores(),
        };
        return stores.answer(query).await;
    };
    let answer = Message::parse(call.answer(Request::LONGEST_WAIT).await?)?;
    let outdated = format!("the {role} that is running is another version; restart it");
    answer.get("caches").with_context(|| answer.str("error").map_or(outdated, String::from))
}

fn describe(Row { usage, error, .. }: &Row, is_cleared: bool) -> String {
    let entries = count(usage.entries, "entry", "entries");
    let size = usage.bytes.map(|bytes| format!(" ({})", ByteSize(bytes))).unwrap_or_default();
    match error {
        Some(error) => error.clone(),
        None if is_cleared => format!("removed {entries}{size} from {}", usage.place),
        None => format!("{entries}{size} in {}", usage.place),
    }
}
