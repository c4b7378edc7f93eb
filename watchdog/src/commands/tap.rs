//! `tap`: each frame of a running watchdog or node.

use super::output::{Style, print};
use super::recorder::Recorder;
use crate::compose::Setup;
use crate::logs::text::{escaped, hosts_only};
use crate::pipe::{Call, action};
use crate::target::Target;
use anyhow::ensure;
use meshdog_core::config::Secret;
use meshdog_core::monitor::recording::{Entry, Event};
use meshdog_core::protocol::action::{CLIENT_HELLO, FALLBACK_NATIVE};
use meshdog_core::{FrameKind, Message, Result, Role};
use serde_json::Value;
use serde_json::value::to_raw_value;
use std::path::PathBuf;

/// A field whose name holds one of these is taken for a secret. yt-dlp's JSON holds cookies.
const SECRET_WORDS: [&str; 11] =
    ["auth", "client_id", "cookie", "credential", "json", "key", "password", "secret", "sig", "title", "token"];
/// Any other field of a hello comes from config or an extension, and may be a secret under any name.
const OPEN_HELLO_FIELDS: [&str; 4] = ["action", "welcome_hash", "accept_formats", "features"];

#[derive(clap::Args)]
pub struct Args {
    /// Show whole URLs, titles and secrets
    #[arg(long)]
    reveal: bool,
    /// Write each frame to a new file, with its bytes and any secrets in it
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    style: Style,
}

pub async fn run(setup: &Setup, args: Args) -> Result<()> {
    let action = if args.record.is_some() { action::RECORD } else { action::TAP };
    let role = args.target.role(&setup.config).await;
    let mut call = Call::expecting(&setup.config.pipe_of(role), role, action).await?;
    ensure!(call.next_line().await?.as_deref() == Some("{}"), "the program on the pipe is not this version of meshdog");
    let mut recorder = args.record.as_deref().map(Recorder::create).transpose()?;
    eprintln!("Tapping the {role}; Ctrl-C stops.");
    while let Some(line) = call.next_line().await? {
        let mut entry: Entry = match serde_json::from_str(&line) {
            Ok(entry) => entry,
            // A process that stops refuses every caller who still waits, and a tap is one.
            Err(_) if Message::parse(&*line)?.action() == FALLBACK_NATIVE => break,
            Err(error) => return Err(error.into()),
        };
        recorder.iter_mut().try_for_each(|recorder| recorder.write(&entry))?;
        if !args.reveal {
            let mut message = entry.message.and_then(|message| serde_json::from_str::<Value>(message.get()).ok());
            message.iter_mut().for_each(conceal);
            entry.message = message.as_ref().map(to_raw_value).transpose()?;
            entry.note = entry.note.map(|note| hosts_only(&note).into());
        }
        print_entry(entry, args.style, role)?;
    }
    eprintln!("The {role} has stopped.");
    Ok(())
}

/// A node has many links, so its lines begin with their numbers.
pub fn print_entry(entry: Entry, style: Style, role: Role) -> Result<()> {
    let entry = entry.brief();
    if style.json {
        return print(serde_json::to_string(&entry)?);
    }
    let arrow = match entry.event {
        Event::Sent => '>',
        Event::Received => '<',
        Event::Dropped => ' ',
    };
    let kind = entry.kind.map_or("", |kind| if kind == FrameKind::Text { "text" } else { "binary" });
    let sizes =
        entry.plain_bytes.zip(entry.wire_bytes).map(|(plain, wire)| format!("{plain:>5} B, {wire:>5} on the wire"));
    let link = entry.link.filter(|_| role == Role::Node).map(|number| format!("#{number} ")).unwrap_or_default();
    let head = console::style(format!("{link}{arrow} {kind:6} {}", sizes.unwrap_or_default())).dim();
    let note = || format!("({})", entry.note.as_deref().unwrap_or("cannot be shown"));
    print(format_args!("{head}  {}", escaped(&entry.message.as_ref().map_or_else(note, |it| it.get().into()))))
}

fn conceal(value: &mut Value) {
    let is_hello = value["action"] == CLIENT_HELLO;
    match value {
        Value::String(text) => *text = hosts_only(text).into(),
        Value::Array(items) => items.iter_mut().for_each(conceal),
        Value::Object(fields) => {
            for (name, value) in fields {
                let is_secret = SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word));
                match value {
                    _ if is_secret || is_hello && !OPEN_HELLO_FIELDS.contains(&name.as_str()) => {
                        *value = Secret::HIDDEN.into()
                    }
                    // Whole, since a URL as a caller gave it may hold spaces.
                    Value::String(url) if name == "url" => {
                        *value = meshdog_core::hosts::host_of(url).unwrap_or(Secret::HIDDEN).into()
                    }
                    _ => conceal(value),
                }
            }
        }
        _ => {}
    }
}
