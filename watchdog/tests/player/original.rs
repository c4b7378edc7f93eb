//! Under the name `yt-dlp-og`, this test program plays the original yt-dlp, on any system.

use std::env;
use std::process::{Command, exit};

/// Runs before the test harness, which would refuse yt-dlp's arguments.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
static BEFORE_MAIN: extern "C" fn() = play;

pub const COMPLAINT: &str = "WARNING: no JavaScript runtime\nERROR: Sign in to confirm\n";
/// With an address in this variable, it connects there and hangs, so that a test can see when it ends.
pub const REPORT_TO: &str = "ORIGINAL_REPORTS_TO";
pub const EXIT_CODE: u8 = 7;

/// What the original prints for `arguments`.
pub fn echo(arguments: &[impl std::fmt::Debug]) -> String {
    format!("{arguments:?}\n")
}

extern "C" fn play() {
    let program = env::current_exe().unwrap();
    if program.file_stem().is_none_or(|name| name != "yt-dlp-og") {
        return;
    }
    if let Ok(address) = env::var(REPORT_TO) {
        let _held_open = std::net::TcpStream::connect(address).unwrap();
        std::thread::sleep(std::time::Duration::from_mins(2));
    }
    let arguments: Vec<_> = env::args().skip(1).collect();
    match arguments.last().map_or("", |last| last.rsplit('/').next().unwrap()) {
        "temp" => println!("{}\n{}", env::var("TEMP").unwrap(), env::var("TMP").unwrap()),
        "loop" => {
            let wrapper = Command::new(program.with_file_name("yt-dlp.exe")).args(arguments).status();
            exit(wrapper.unwrap().code().unwrap());
        }
        "plays" => print!("{}", echo(&arguments)),
        "launcher" => drop(Command::new(program).arg("outlive-the-launcher").spawn()),
        "outlive-the-launcher" => {
            std::thread::sleep(std::time::Duration::from_secs(1));
            println!("the game has ended");
        }
        "hang-in-a-child" => drop(Command::new(program).arg("hang").status()),
        "hang" => {
            println!("started");
            std::thread::sleep(std::time::Duration::from_secs(30));
            println!("outlived the wrapper");
        }
        _ => {
            print!("{}", echo(&arguments));
            eprint!("{COMPLAINT}");
            exit(EXIT_CODE.into());
        }
    }
    exit(0);
}
