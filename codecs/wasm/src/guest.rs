//! The ABI, and the sandbox that a guest runs in.

use crate::{Options, fault};
use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use meshdog_core::protocol::MAX_MESSAGE_BYTES;
use wasmi::{
    CompilationMode, Config, Engine, Instance, Memory, Module, Store, StoreLimits, StoreLimitsBuilder, TrapCode,
    TypedFunc, WasmParams, WasmResults,
};

const ABI_VERSION: u32 = 1;
/// The sign bit of a result marks a rejection, so an address has 31 bits.
const MAX_MEMORY_MIB: u16 = 2048;
const MAX_TABLE_ELEMENTS: usize = 100_000;
/// Input past this earns no fuel. The peer chooses a frame's length, and the guest runs on the link's own thread.
const MAX_FUELLED_BYTES: usize = 256 << 10;
const MAX_REASON_BYTES: usize = 200;
/// Wasm memory never shrinks, so an instance that has grown by more than this is replaced. That also ends a leak.
const MAX_GROWTH_BYTES: usize = 1 << 20;

/// A compiled module, with its limits.
pub struct Program {
    module: Module,
    limits: StoreLimits,
    fuel: u64,
    fuel_per_byte: u64,
}

impl Program {
    pub fn compile(bytes: &[u8], options: &Options) -> Result<Self> {
        let memory_mib = options.memory_mib.get();
        ensure!(memory_mib <= MAX_MEMORY_MIB, "memory_mib can be {MAX_MEMORY_MIB} at most");
        ensure!(bytes.starts_with(b"\0asm"), "not a WebAssembly module; give the built .wasm file");
        let mut config = Config::default();
        // Lazy compilation would be paid for with the fuel of whichever message came first.
        config.consume_fuel(true).compilation_mode(CompilationMode::Eager);
        let module = Module::new(&Engine::new(&config), bytes).context("the module is invalid")?;
        if let Some(import) = module.imports().next() {
            let hint = match import.name() {
                "abort" => "with AssemblyScript, build it with `--use abort=`",
                _ => "build it for plain WebAssembly, without WASI or bindings to JavaScript",
            };
            bail!("it imports `{}` from `{}`, but a guest may import nothing; {hint}", import.name(), import.module());
        }
        let limits = StoreLimitsBuilder::new()
            .memories(1)
            .memory_size(usize::from(memory_mib) << 20)
            .tables(4)
            .table_elements(MAX_TABLE_ELEMENTS)
            .trap_on_grow_failure(true)
            .build();
        Ok(Self { module, limits, fuel: options.fuel.get().into(), fuel_per_byte: options.fuel_per_byte.into() })
    }

    pub fn fuel_for(&self, input_bytes: usize) -> u64 {
        self.fuel + self.fuel_per_byte * input_bytes.min(MAX_FUELLED_BYTES) as u64
    }

    /// A new instance.
    pub fn start(&self) -> Result<Guest> {
        let mut store = Store::new(self.module.engine(), self.limits.clone());
        store.limiter(|limits| limits);
        store.set_fuel(self.fuel)?;
        let instance = Instance::new(&mut store, &self.module, &[])
            .map_err(explain)
            .context("it cannot start within plugins.wasm.memory_mib and fuel")?;
        let abi = export::<(), u32>(instance, &store, "meshdog_abi", "() -> i32")?;
        let version = abi.call(&mut store, ()).map_err(explain)?;
        ensure!(
            version == ABI_VERSION,
            "it is written for version {version} of the ABI, and this meshdog has {ABI_VERSION}"
        );
        let memory = instance.get_memory(&store, "memory").context("it must export `memory`")?;
        Ok(Guest {
            alloc: export(instance, &store, "meshdog_alloc", "(i32) -> i32")?,
            encode: export(instance, &store, "meshdog_encode", "(i32, i32) -> i64")?,
            decode: export(instance, &store, "meshdog_decode", "(i32, i32) -> i64")?,
            first_size: memory.data_size(&store),
            memory,
            store,
        })
    }
}

fn export<In: WasmParams, Out: WasmResults>(
    instance: Instance,
    store: &Store<StoreLimits>,
    name: &str,
    signature: &str,
) -> Result<TypedFunc<In, Out>> {
    let found = instance.get_typed_func(store, name);
    found.map_err(|_| anyhow!("it must export the function `{name}{signature}`"))
}

#[derive(Clone, Copy)]
pub enum Direction {
    Encode,
    Decode,
}

/// An instance of a [`Program`].
pub struct Guest {
    store: Store<StoreLimits>,
    memory: Memory,
    first_size: usize,
    alloc: TypedFunc<u32, u32>,
    encode: TypedFunc<(u32, u32), i64>,
    decode: TypedFunc<(u32, u32), i64>,
}

impl Guest {
    /// The guest's output for `input`. Every error but a rejection is a `CodecFault`.
    pub fn convert(&mut self, direction: Direction, input: &[u8], fuel: u64) -> Result<&[u8]> {
        let result = self.call(direction, input, fuel).map_err(fault)?;
        let place = if result < 0 { !result } else { result };
        let start = (place >> 32) as usize;
        let length = place as u32 as usize;
        let output = (self.memory.data(&self.store).get(start..))
            .and_then(|rest| rest.get(..length))
            .ok_or_else(|| fault("the guest's output is outside its memory"))?;
        if result < 0 {
            let reason = String::from_utf8_lossy(&output[..length.min(MAX_REASON_BYTES)]);
            bail!("the guest rejected its input: {reason:?}");
        }
        ensure!(length <= MAX_MESSAGE_BYTES, "the message is over {MAX_MESSAGE_BYTES} bytes");
        Ok(output)
    }

    fn call(&mut self, direction: Direction, input: &[u8], fuel: u64) -> Result<i64> {
        self.store.set_fuel(fuel)?;
        let length = u32::try_from(input.len())?;
        let start = self.alloc.call(&mut self.store, length).map_err(explain)?;
        (self.memory.write(&mut self.store, start as usize, input))
            .map_err(|_| anyhow!("meshdog_alloc returned a place outside the guest's memory"))?;
        let function = match direction {
            Direction::Encode => self.encode,
            Direction::Decode => self.decode,
        };
        function.call(&mut self.store, (start, length)).map_err(explain)
    }

    pub fn is_bloated(&self) -> bool {
        self.memory.data_size(&self.store) - self.first_size > MAX_GROWTH_BYTES
    }
}

fn explain(error: wasmi::Error) -> Error {
    match error.as_trap_code() {
        Some(TrapCode::OutOfFuel) => {
            anyhow!("the guest ran out of fuel; if it is not stuck, raise plugins.wasm.fuel")
        }
        Some(TrapCode::GrowthOperationLimited) => {
            anyhow!("the guest needs more memory than plugins.wasm.memory_mib allows")
        }
        Some(_) => anyhow!("the guest trapped: {error}"),
        None => anyhow!("{error}"),
    }
}
