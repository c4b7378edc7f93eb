//! Putting the wrapper in VRChat's Tools folders, and taking it out. Everything here blocks.

mod find;
mod program;
mod staged;
mod tools;

pub use find::find;
pub use program::{Program, same_bytes};
pub use tools::Tools;

use meshdog_core::Result;
use meshdog_core::anyhow::{Context as _, ensure};
use meshdog_wrapper::paths::{PIPE_FILE, PORT_FILE};
use meshdog_wrapper::{LARGEST_STUB, is_wrapper, port::Port};
use program::is_for_windows;
use staged::{Mode, Staged};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long a command waits for VRChat to let go of its yt-dlp.
const PATIENCE: Duration = Duration::from_secs(3);
/// Long enough for a file that has just been written to settle.
pub(crate) const BUSY_RETRY: Duration = Duration::from_millis(300);

/// The record of which folders have the wrapper, and the copy of it that is put back. Any program can write to a
/// Tools folder, so neither is kept there.
///
/// Each change holds a lock, so that a watchdog never undoes an `uninstall` that is under way.
#[derive(Clone, Debug)]
pub struct Installs(PathBuf);

/// What [`Installs::uninstall`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undone {
    /// The original is in its place.
    Restored,
    /// The wrapper is gone, and there was no original to put back.
    Removed,
    /// The folder was none of ours.
    Nothing,
}

impl Installs {
    /// The record in a watchdog's data folder.
    pub fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("vrchat"))
    }

    /// The folders in which the wrapper is kept.
    pub fn folders(&self) -> Result<BTreeSet<Tools>> {
        let read = || match fs::read(self.list()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            json => Result::<Vec<PathBuf>>::Ok(serde_json::from_slice(&json?)?),
        };
        let paths = read()
            .with_context(|| format!("cannot read {}; delete it and run `meshdog install`", self.list().display()))?;
        Ok(paths.into_iter().map(Tools::at).collect())
    }

    /// The copy of the wrapper that is put back.
    pub fn wrapper(&self) -> PathBuf {
        self.0.join("meshdog-ytdlp.exe")
    }

    /// What the file at `path` is.
    pub fn identify(&self, path: &Path) -> io::Result<Program> {
        Program::at(path, &self.wrapper())
    }

    /// Whether there is a whole yt-dlp in the folder, under any of the names that tools give it.
    pub fn has_original(&self, tools: &Tools) -> bool {
        matches!(tools.original(&self.wrapper()), Ok(Some(_)))
    }

    /// Backs up the original and puts `wrapper` in its place. `pipe` is the watchdog's, if it is not the default.
    pub fn install(&self, tools: &Tools, wrapper: &Path, pipe: Option<&str>) -> Result<()> {
        ensure!(tools.path().is_dir(), "there is no such folder");
        let original = patiently(|| {
            tools.look(&self.wrapper())?;
            tools.original(&self.wrapper())
        })?;
        let original = original.context(
            "there is no whole copy of VRChat's yt-dlp.exe here to fall back on. \
             Remove any other video tool, log in to VRChat once, and try again",
        )?;
        let program = read_wrapper(wrapper, is_for_windows(&original)?)
            .with_context(|| format!("cannot use {} as the wrapper", wrapper.display()))?;

        // The record comes first, so that `uninstall` can find whatever an interrupted `install` leaves.
        self.locked(|before| {
            let mut folders = before.clone();
            folders.insert(tools.clone());
            Staged::new(&self.wrapper(), &*program, Mode::Program)?.commit()?;
            self.save(&folders)?;
            let swapped = patiently(|| {
                let seen = tools.look(&self.wrapper())?;
                let original = tools.original(&self.wrapper())?.ok_or(io::ErrorKind::NotFound)?;
                tools.swap_in(&seen, &original, &self.wrapper())
            });
            if swapped.is_err() {
                self.save(&before)?;
            }
            swapped?;
            Ok(tools.set_note(PIPE_FILE, pipe)?)
        })
    }

    /// Puts the original back, and removes all that [`install`](Self::install) and the watchdog made.
    pub fn uninstall(&self, tools: &Tools) -> Result<Undone> {
        self.locked(|mut folders| {
            let is_ours = folders.remove(tools) || self.identify(&tools.program())? == Program::Wrapper;
            let undone = if is_ours && tools.path().is_dir() {
                let restore = || tools.restore(&tools.look(&self.wrapper())?, &self.wrapper());
                if patiently(restore)? { Undone::Restored } else { Undone::Removed }
            } else {
                Undone::Nothing
            };
            self.save(&folders)?;
            Ok(undone)
        })
    }

    pub(crate) fn exist(&self) -> bool {
        self.list().exists()
    }

    /// Puts the wrapper back if VRChat has replaced it, and returns what it found; `None` if the folder has been
    /// uninstalled. Publishes `port` if `claims` or no other is published.
    pub(crate) fn tend(&self, tools: &Tools, port: Option<&Port>, claims: bool) -> Result<Option<Program>> {
        if !self.exist() {
            return Ok(None);
        }
        let lock = self.open_lock()?;
        lock.try_lock().map_err(|_| io::Error::from(io::ErrorKind::ResourceBusy))?;
        if !self.folders()?.contains(tools) {
            return Ok(None);
        }
        if let Some(port) = port.filter(|_| claims || Port::published_in(tools.path()).is_none()) {
            tools.set_note(PORT_FILE, Some(&port.to_line()))?;
        }
        let seen = tools.look(&self.wrapper())?;
        if seen.program == Program::Original {
            tools.swap_in(&seen, &tools.program(), &self.wrapper())?;
        }
        Ok(Some(seen.program))
    }

    fn list(&self) -> PathBuf {
        self.0.join("folders.json")
    }

    fn open_lock(&self) -> io::Result<File> {
        File::options().write(true).create(true).truncate(false).open(self.0.join("lock"))
    }

    /// Lets `change` work on the list of folders. A record that it leaves empty is removed whole.
    fn locked<T>(&self, change: impl FnOnce(BTreeSet<Tools>) -> Result<T>) -> Result<T> {
        let lock = fs::create_dir_all(&self.0).and_then(|()| self.open_lock());
        let lock = lock.and_then(|file| file.lock().map(|()| file));
        let lock = lock.with_context(|| format!("cannot write to {}", self.0.display()))?;
        let outcome = self.folders().and_then(change);
        if !self.exist() {
            for file in fs::read_dir(&self.0)?.flatten() {
                staged::remove(&file.path())?;
            }
            // Windows keeps a folder until the files in it are closed. Either may be in use for something else.
            drop(lock);
            let _ = self.0.ancestors().take(2).try_for_each(fs::remove_dir);
        }
        outcome
    }

    fn save(&self, folders: &BTreeSet<Tools>) -> Result<()> {
        if folders.is_empty() {
            return Ok(staged::remove(&self.list())?);
        }
        let json = serde_json::to_vec_pretty(&Vec::from_iter(folders.iter().map(Tools::path)))?;
        Ok(Staged::new(&self.list(), &*json, Mode::Private)?.commit()?)
    }
}

fn read_wrapper(path: &Path, for_windows: bool) -> Result<Vec<u8>> {
    let size = fs::metadata(path)?.len();
    ensure!((1..=LARGEST_STUB).contains(&size), "at {size} bytes, it is not meshdog-ytdlp");
    let program = fs::read(path)?;
    ensure!(
        !for_windows || (is_for_windows(path)? && is_wrapper(path)),
        "VRChat needs the Windows build, meshdog-ytdlp.exe, under Proton too. \
         Put that beside meshdog, or name it with --wrapper"
    );
    Ok(program)
}

fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(error) if is_busy(&error) && began.elapsed() < PATIENCE => {
                std::thread::sleep(BUSY_RETRY);
            }
            outcome => return outcome,
        }
    }
}

/// Whether the same step may well work in a moment.
pub(crate) fn is_busy(error: &io::Error) -> bool {
    const ERROR_SHARING_VIOLATION: i32 = 32;
    error.kind() == io::ErrorKind::ResourceBusy
        || (cfg!(windows) && error.raw_os_error() == Some(ERROR_SHARING_VIOLATION))
}
