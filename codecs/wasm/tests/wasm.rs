//! Guests, good and bad, loaded through config.

use meshdog_core::config::Settings;
use meshdog_core::protocol::MAX_MESSAGE_BYTES;
use meshdog_core::testkit::{check_codec, context};
use meshdog_core::{Codec, CodecFault, Layouts, Message, Registry, Result};
use std::process::Command;
use std::sync::Arc;

const GUEST: &str = include_str!("checksum.wat");
const ONE_BYTE: &str = "(; DECODE ONE BYTE ;)";

fn load_bytes(module: &[u8], options: &str) -> Result<Arc<dyn Codec>> {
    let folder = tempfile::tempdir()?;
    let config = folder.path().join("config.toml");
    std::fs::write(folder.path().join("guest.wasm"), module)?;
    std::fs::write(&config, format!("[plugins.wasm]\nformats.Mine = 'guest.wasm'\n{options}"))?;
    let mut registry = Registry::new(Settings::default().with_file(&config)?);
    meshdog_codec_wasm::register(&mut registry);
    let format = registry.all_formats(&context(folder.path()))?.remove(0);
    assert_eq!(format.name, "mine");
    Ok(format.codec)
}

fn load(text: &str, options: &str) -> Result<Arc<dyn Codec>> {
    load_bytes(&wat::parse_str(text).unwrap(), options)
}

fn round_trips(codec: &dyn Codec) -> bool {
    let message = Message::new("resolved").with("id", "a");
    let layouts = Layouts::default();
    let payload = codec.encode(&message, &layouts);
    payload.and_then(|payload| codec.decode(&payload, &layouts)).is_ok_and(|read| read == message)
}

#[test]
fn keeps_the_codec_contract() {
    check_codec(&*load(GUEST, "").unwrap());
}

#[test]
#[ignore = "needs the wasm32-unknown-unknown target"]
fn the_example_guest_keeps_the_codec_contract() {
    let target_dir = concat!(env!("CARGO_TARGET_TMPDIR"), "/wasm-codec");
    let built = Command::new(env!("CARGO"))
        .args(["build", "--release", "--target", "wasm32-unknown-unknown"])
        .args(["--target-dir", target_dir])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/wasm-codec"))
        .status();
    assert!(built.unwrap().success());
    let module = format!("{target_dir}/wasm32-unknown-unknown/release/postcard_codec.wasm");
    let codec = load_bytes(&std::fs::read(module).unwrap(), "").unwrap();
    check_codec(&*codec);

    let large = Message::new("resolved").with("url", "u".repeat(500_000));
    let payload = codec.encode(&large, &Layouts::default()).unwrap();
    assert!(codec.decode(&payload, &Layouts::default()).unwrap() == large, "fuel grows with the input");
}

#[test]
fn the_tutorial_shows_the_example_as_it_is() {
    let read = |path: &str| {
        let text = std::fs::read_to_string(format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR")));
        text.unwrap().replace('\r', "")
    };
    for file in ["Cargo.toml", "src/lib.rs", "src/abi.rs"].map(|it| format!("examples/wasm-codec/{it}")) {
        assert!(read("docs/wasm.md").contains(&read(&file)), "{file}");
    }
}

#[test]
fn a_fault_is_named_and_leaves_no_trace() {
    for (misbehaviour, named) in [
        ("unreachable", "trapped"),
        ("(loop $forever (br $forever))", "out of fuel"),
        ("(return (call $decode (local.get $at) (local.get $length)))", "trapped"),
        ("(drop (memory.grow (i32.const 2000)))", "memory_mib"),
        ("(return (i64.const 0x7fff000000000010))", "outside its memory"),
        ("(return (i64.const 0xffffffff))", "outside its memory"),
        ("(return (i64.const 0x8000000000000000))", "outside its memory"),
        ("(return (i64.const 12))", "no JSON array"),
    ] {
        let marking = format!("(global.set $marked (i32.const 1)) {misbehaviour}");
        let codec = load(&GUEST.replace(ONE_BYTE, &marking), "fuel = 100_000").unwrap();
        let error = codec.decode(b"x", &Layouts::default()).unwrap_err();
        assert!(error.is::<CodecFault>() && error.to_string().contains(named), "{named}: {error}");
        assert!(round_trips(&*codec), "after {misbehaviour}");
    }
}

#[test]
fn fuel_grows_with_a_frame_but_the_largest_cannot_buy_a_stall() {
    // Enough for the guest's one pass over its input, however long, were every byte counted.
    let codec = load(GUEST, "fuel = 1000\nfuel_per_byte = 30").unwrap();
    let error = |length| codec.decode(&vec![b'x'; length], &Layouts::default()).unwrap_err().to_string();
    assert!(error(200_000).contains("bad checksum"));
    assert!(error(MAX_MESSAGE_BYTES).contains("out of fuel"));
}

#[test]
fn an_input_buffer_outside_the_memory_is_a_fault() {
    let codec = load(&GUEST.replace("(; ALLOC ;)", "(return (i32.const -1))"), "").unwrap();
    assert!(codec.decode(b"x", &Layouts::default()).unwrap_err().is::<CodecFault>());
}

#[test]
fn rejected_input_is_an_ordinary_error_with_the_guests_reason() {
    let error = load(GUEST, "").unwrap().decode(b"garbage", &Layouts::default()).unwrap_err();
    assert!(!error.is::<CodecFault>() && error.to_string().contains("bad checksum"), "{error}");
}

#[test]
fn an_array_that_is_no_message_is_the_peers_doing() {
    let codec = load(GUEST, "").unwrap();
    let deep = format!(r#"["resolved",{}{}]"#, "[".repeat(500), "]".repeat(500));
    for array in [&deep, "[]", "[7]"] {
        let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        let payload = [array.as_bytes(), &array.bytes().fold(0x811c_9dc5, step).to_le_bytes()];
        let error = codec.decode(&payload.concat(), &Layouts::default()).unwrap_err();
        assert!(!error.is::<CodecFault>() && !error.to_string().contains("checksum"), "{error}");
    }
}

#[test]
fn a_guest_that_leaks_never_reaches_its_limit() {
    let leaky = GUEST.replace("(; ALLOC ;)", "(drop (memory.grow (i32.const 1)))");
    let codec = load(&leaky, "memory_mib = 2").unwrap();
    assert!((0..100).all(|_| round_trips(&*codec)));
}

#[test]
fn threads_share_a_codec() {
    let codec = load(GUEST, "").unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!((0..50).all(|_| round_trips(&*codec))));
        }
    });
}

#[test]
fn a_module_that_breaks_the_abi_is_refused_at_start() {
    let memory = r#"(memory (export "memory") 2)"#;
    for (from, to, named) in [
        ("(module", r#"(module (import "wasi" "fd_write" (func))"#, "imports `fd_write`"),
        ("(module", r#"(module (import "env" "abort" (func))"#, "--use abort="),
        ("(result i32) (i32.const 1))", "(result i32) (i32.const 2))", "version 2"),
        ("meshdog_encode", "encode", "`meshdog_encode(i32, i32) -> i64`"),
        (memory, "(memory 2)", "export `memory`"),
        (memory, r#"(memory (export "memory") 2000)"#, "memory_mib"),
        ("(module", "(module (func $spin (loop $l (br $l))) (start $spin)", "out of fuel"),
    ] {
        let error = load(&GUEST.replace(from, to), "fuel = 1000").err().unwrap().to_string();
        assert!(error.contains(named) && error.contains("guest.wasm"), "{error}");
    }
    for (bytes, named) in [(&b"fn main() {}"[..], "not a WebAssembly"), (b"\0asm\x01", "invalid")] {
        assert!(load_bytes(bytes, "").err().unwrap().to_string().contains(named));
    }
}

#[test]
fn senseless_options_are_errors() {
    for (options, named) in [
        ("fuel = 0", "fuel"),
        ("memory_mib = 4096", "2048"),
        ("formats.'a b' = 'guest.wasm'", "letters"),
        ("formats.other = 'missing.wasm'", "missing.wasm"),
    ] {
        let error = load(GUEST, options).err().unwrap().to_string();
        assert!(error.contains(named), "{error}");
    }
}
