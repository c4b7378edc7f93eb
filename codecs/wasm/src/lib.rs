//! Wire formats from WebAssembly modules. A module, the guest, turns a JSON array into its own bytes and back.
//! `docs/wasm.md` has the ABI.

mod guest;

use anyhow::{Context, Result, ensure};
use guest::{Direction, Guest, Program};
use meshdog_core::config::{Name, UserPath};
use meshdog_core::{Codec, CodecFault, Layouts, Message, Registry, Row, lock};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::Path;
use std::sync::Mutex;

/// Adds the codec plugin `wasm`.
pub fn register(registry: &mut Registry) {
    registry.codecs("wasm", "Formats from .wasm files, run in a sandbox", |options: Options, _| {
        let load = |(name, file): (&Name, &UserPath)| {
            let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.+".contains(letter);
            ensure!(
                !name.is_empty() && name.chars().all(is_plain),
                "formats: name {:?} with letters, digits and - _ . + only",
                &**name
            );
            Ok((name.to_string(), WasmCodec::load(file, &options)?))
        };
        options.formats.iter().map(load).collect()
    });
}

/// `[plugins.wasm]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Each format's name on the wire, and its module.
    pub formats: BTreeMap<Name, UserPath>,
    /// About how many instructions a guest may run for one message, before `fuel_per_byte` is added.
    pub fuel: NonZeroU32,
    /// How many more it may run for each byte of its input, up to 256 KiB.
    pub fuel_per_byte: u32,
    /// The most memory that a guest may have, in MiB.
    pub memory_mib: NonZeroU16,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            formats: BTreeMap::new(),
            fuel: const { NonZeroU32::new(5_000_000).unwrap() },
            fuel_per_byte: 200,
            memory_mib: const { NonZeroU16::new(64).unwrap() },
        }
    }
}

/// One format, as a guest defines it.
pub struct WasmCodec {
    program: Program,
    /// Sound instances that are not in use: at most one for each thread that has called at once.
    idle: Mutex<Vec<Guest>>,
}

impl WasmCodec {
    /// Compiles the module in `file`, and checks it against the ABI and the limits in `options`.
    pub fn load(file: &Path, options: &Options) -> Result<Self> {
        let name = file.display();
        let bytes = std::fs::read(file).with_context(|| format!("cannot read {name}"))?;
        let program = Program::compile(&bytes, options).with_context(|| name.to_string())?;
        let first = program.start().with_context(|| name.to_string())?;
        Ok(Self { program, idle: Mutex::new(vec![first]) })
    }

    /// Has a guest convert `input`, and hands its output to `read`. An instance is not used again after a fault.
    fn convert<T>(&self, direction: Direction, input: &[u8], read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let idle = lock(&self.idle).pop();
        let mut guest = idle.map_or_else(|| self.program.start().map_err(fault), Ok)?;
        let fuel = self.program.fuel_for(input.len());
        let outcome = guest.convert(direction, input, fuel).and_then(read);
        if !outcome.as_ref().is_err_and(|error| error.is::<CodecFault>()) && !guest.is_bloated() {
            lock(&self.idle).push(guest);
        }
        outcome
    }
}

impl Codec for WasmCodec {
    fn encode(&self, message: &Message, layouts: &Layouts) -> Result<Vec<u8>> {
        let array = serde_json::to_vec(&layouts.row(message)?)?;
        self.convert(Direction::Encode, &array, |payload| Ok(payload.to_vec()))
    }

    fn decode(&self, payload: &[u8], layouts: &Layouts) -> Result<Message> {
        layouts.message(&self.convert(Direction::Decode, payload, read_row)?)
    }
}

/// A JSON array that is no row, such as one nested too deeply, is the peer's doing. Anything else is the guest's.
fn read_row(output: &[u8]) -> Result<Row> {
    serde_json::from_slice(output).map_err(|error| {
        match str::from_utf8(output).map(serde_json::from_str::<Vec<IgnoredAny>>) {
            Ok(Ok(_)) => error.into(),
            _ => fault(format_args!("meshdog_decode returned no JSON array ({error})")),
        }
    })
}

fn fault(what: impl std::fmt::Display) -> anyhow::Error {
    CodecFault(format!("{what:#}")).into()
}
