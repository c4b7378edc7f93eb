//! The plugin, on real files and sockets.

mod companion;
mod gateway;
mod install;
mod log;
mod watchdog;

use meshdog_vrchat::install::{Installs, Tools};
use meshdog_vrchat::testkit::{holds, names, original, tools_folder, write_old};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempDir;

const WRAPPER: &str = "a small wrapper";

/// A Tools folder with VRChat's yt-dlp in it, and a data folder.
struct Game {
    home: Arc<TempDir>,
    tools: Tools,
    installs: Installs,
}

impl Game {
    fn new() -> Self {
        let home = Arc::new(tempfile::tempdir().unwrap());
        write_old(home.path().join("wrapper"), WRAPPER);
        let tools = Tools::at(tools_folder(home.path(), &original("first")));
        Self { installs: Installs::new(&home.path().join("data")), tools, home }
    }

    fn install(&self) -> meshdog_core::Result<()> {
        self.installs.install(&self.tools, &self.home.path().join("wrapper"), None)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.tools.path().join(name)
    }

    fn is_wrapped_around(&self, original: &[u8]) -> bool {
        holds(self.tools.program(), WRAPPER) && holds(self.tools.backup(), original)
    }

    fn has_kept(&self, program: &[u8]) -> bool {
        self.installs.kept().files().iter().any(|copy| holds(copy, program))
    }

    fn is_stock(&self, original: &[u8]) -> bool {
        names(self.tools.path()) == ["yt-dlp.exe"] && holds(self.tools.program(), original)
    }
}

fn make_read_only(path: &Path) {
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(path, permissions).unwrap();
}

/// A program that is packed, and is not for Windows.
fn packed(name: &str) -> Vec<u8> {
    [&original(format!("{name} _MEIPASS"))[..], b"MEI\x0c\x0b\x0a\x0b\x0e", &[1; 80]].concat()
}

/// The outline of a 64-bit Windows program with one section, which ends at `end`.
fn windows_program(end: u32, section: &[u8]) -> Vec<u8> {
    let mut program = vec![0; 0x200];
    let mut put = |at: usize, bytes: &[u8]| program[at..][..bytes.len()].copy_from_slice(bytes);
    put(0, b"MZ");
    put(0x3c, &[0x40]);
    put(0x40, b"PE\0\0\x64\x86\x01");
    put(0x54, &[240, 0, 0, 0, 0x0b, 0x02]);
    put(0x58 + 240 + 16, &[(end - 0x200).to_le_bytes(), 0x200u32.to_le_bytes()].concat());
    original([&program, section].concat())
}

/// A program as PyInstaller packs it: a loader, an archive, and a closing record.
fn packed_program() -> Vec<u8> {
    let loader = windows_program(0x400, b"_MEIPASS");
    [&loader[..], &vec![7; 2 << 20], b"MEI\x0c\x0b\x0a\x0b\x0e", &[1; 80]].concat()
}
