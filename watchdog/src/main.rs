//! The `meshdog` command, with the built-in plugins.

fn main() -> std::process::ExitCode {
    meshdog::main(|_| {})
}
