//! `compare`: what each format would make of a recording.

use super::output::{Style, print};
use crate::compose::Setup;
use crate::logs::text::escaped;
use anyhow::ensure;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use meshdog_core::layers::CompressionOptions;
use meshdog_core::monitor::recording::{self, Entry, Event};
use meshdog_core::protocol::action;
use meshdog_core::{Codec, Format, FrameKind, Layouts, Message, Result, Role};
use serde::Serialize;
use std::collections::BTreeMap;
use std::hint::black_box;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How long each format is timed for. Its quickest pass counts.
const TIMING: Duration = Duration::from_millis(100);
/// permessage-deflate leaves out the end of each flush, which is always the same.
const FLUSH_TAIL_BYTES: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// A file from `tap --record` or `probe --record`
    recording: PathBuf,
    #[command(flatten)]
    style: Style,
}

/// The messages of a recording that a negotiated format would carry.
struct Traffic {
    layouts: Layouts,
    /// Those of each link and direction, which share a codec's state and a deflate window.
    streams: Vec<Vec<Message>>,
}

#[derive(Serialize)]
struct Row<'a> {
    format: &'a str,
    #[serde(flatten)]
    figures: Option<Figures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// Sizes are totals, and times are for one message.
#[derive(Serialize)]
struct Figures {
    bytes: usize,
    deflated_bytes: usize,
    encode_us: f64,
    decode_us: f64,
}

pub fn run(setup: &Setup, args: Args) -> Result<()> {
    let entries = recording::read(&args.recording)?;
    let traffic = Traffic::new(&entries)?;
    let count = traffic.count();
    ensure!(count > 0, "the recording has no message that a format would carry; record a `resolve` and its answer");
    let formats = setup.registry.all_formats(&setup.context(Role::Watchdog))?;
    let mut rows = Vec::from_iter(formats.iter().map(|format| Row::new(format, &traffic)));
    rows.sort_by_key(|row| row.figures.as_ref().map_or(usize::MAX, |figures| figures.deflated_bytes));
    if args.style.json {
        return print(serde_json::json!({"messages": count, "formats": rows}));
    }
    let width = rows.iter().map(|row| row.format.len()).fold("format".len(), usize::max);
    print(format_args!(
        "{:width$}  {:>10}  {:>10}  {:>12}  {:>12}",
        "format", "bytes", "deflated", "encode", "decode"
    ))?;
    for Row { format, figures, error } in rows {
        let shown = match figures {
            Some(Figures { bytes, deflated_bytes, encode_us, decode_us }) => {
                format!("{bytes:>10}  {deflated_bytes:>10}  {encode_us:>9.2} µs  {decode_us:>9.2} µs")
            }
            None => format!("failed: {}", escaped(&error.unwrap_or_default())),
        };
        print(format_args!("{format:width$}  {shown}"))?;
    }
    let all = entries.len();
    print(format_args!(
        "\n{count} of {all} frames travel in the format. Sizes are totals, and times are for one message."
    ))
}

impl<'a> Row<'a> {
    fn new(format: &'a Format, traffic: &Traffic) -> Self {
        let measured = traffic.measure(&*format.codec);
        let error = measured.as_ref().err().map(|error| format!("{error:#}"));
        Self { format: &format.name, figures: measured.ok(), error }
    }
}

impl Traffic {
    /// Each recorded field is given a slot, so that every format carries the same facts.
    fn new(entries: &[Entry]) -> Result<Self> {
        let mut layouts = Layouts::default();
        let mut streams = BTreeMap::<_, Vec<_>>::new();
        for (entry, message) in entries.iter().filter_map(|entry| Some((entry, entry.message()?))) {
            let name = message.action();
            let layout = layouts.get(&name);
            if action::CONTROL.contains(&&*name) || layout.is_none() && entry.kind != Some(FrameKind::Binary) {
                continue;
            }
            let has_slot = |field: &str| field == "action" || layout.is_some_and(|it| it.slots().any(|s| s == field));
            let slotless = Vec::from_iter(message.fields().map(|(field, _)| field).filter(|field| !has_slot(field)));
            layouts.add(&name, &slotless)?;
            streams.entry((entry.link, entry.event == Event::Sent)).or_default().push(message.clone());
        }
        Ok(Self { layouts, streams: streams.into_values().collect() })
    }

    fn count(&self) -> usize {
        self.streams.iter().map(Vec::len).sum()
    }

    fn measure(&self, codec: &dyn Codec) -> Result<Figures> {
        let (payloads, encode_us) = self.time(|| self.encode(codec))?;
        let ((), decode_us) = self.time(|| self.decode(codec, &payloads))?;
        let deflated_bytes = payloads.iter().map(|stream| deflated_size(stream)).sum::<Result<_>>()?;
        Ok(Figures { bytes: payloads.iter().flatten().map(Vec::len).sum(), deflated_bytes, encode_us, decode_us })
    }

    fn encode(&self, codec: &dyn Codec) -> Result<Vec<Vec<Vec<u8>>>> {
        let encode = |stream: &Vec<Message>| {
            let own = codec.for_link();
            stream.iter().map(|message| own.as_deref().unwrap_or(codec).encode(message, &self.layouts)).collect()
        };
        self.streams.iter().map(encode).collect()
    }

    fn decode(&self, codec: &dyn Codec, payloads: &[Vec<Vec<u8>>]) -> Result<()> {
        for stream in payloads {
            let own = codec.for_link();
            for payload in stream {
                black_box(own.as_deref().unwrap_or(codec).decode(payload, &self.layouts)?);
            }
        }
        Ok(())
    }

    /// The result of `pass`, and the microseconds that it takes for one message.
    fn time<T>(&self, pass: impl Fn() -> Result<T>) -> Result<(T, f64)> {
        let began = Instant::now();
        let mut quickest = Duration::MAX;
        loop {
            let started = Instant::now();
            let result = pass()?;
            quickest = quickest.min(started.elapsed());
            if began.elapsed() > TIMING {
                return Ok((result, quickest.as_secs_f64() * 1e6 / self.count() as f64));
            }
        }
    }
}

fn deflated_size(stream: &[Vec<u8>]) -> Result<usize> {
    let mut deflater = DeflateEncoder::new(Vec::new(), Compression::new(CompressionOptions::default().level));
    let mut size = 0;
    for payload in stream {
        deflater.write_all(payload)?;
        deflater.flush()?;
        size += std::mem::take(deflater.get_mut()).len().saturating_sub(FLUSH_TAIL_BYTES);
    }
    Ok(size)
}
