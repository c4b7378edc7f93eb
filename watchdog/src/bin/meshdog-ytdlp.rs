//! Takes yt-dlp's place, and asks the watchdog.

fn main() -> std::process::ExitCode {
    meshdog_wrapper::main()
}
