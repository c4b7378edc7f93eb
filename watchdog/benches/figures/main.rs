//! The figures of docs/performance.md. Arguments pick sections, such as `cargo bench --bench figures -- relay`.

#[cfg(target_os = "linux")]
mod linux;

fn main() -> std::process::ExitCode {
    #[cfg(target_os = "linux")]
    return linux::main();
    #[cfg(not(target_os = "linux"))]
    panic!("these benchmarks read /proc");
}
