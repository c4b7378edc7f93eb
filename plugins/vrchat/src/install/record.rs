//! The record of installs, and the commands that change it.

use super::busy::patiently;
use super::installation::Installation;
use super::kept::KeptPrograms;
use super::program::{Program, same_bytes};
use super::staged::{self, Mode, Staged};
use super::tools::Tools;
use super::wrapper;
use meshdog_core::Result;
use meshdog_core::anyhow::{Context as _, ensure};
use meshdog_wrapper::paths::{PIPE_FILE, PORT_FILE};
use meshdog_wrapper::port::Port;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

/// The folders in which the wrapper is kept.
const INSTALLED: &str = "folders.json";
/// The folders that were away when they were uninstalled.
const AWAY: &str = "away.json";

/// The record of which folders have the wrapper, and the copy of it that is put back. Any program can write to
/// VRChat's folder, so neither is kept there.
///
/// Each change holds a lock, so that a watchdog never undoes an `uninstall` that is under way.
#[derive(Clone, Debug)]
pub struct Installs {
    home: PathBuf,
    kept: KeptPrograms,
}

/// What [`Installs::uninstall`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undone {
    /// The original is in its place.
    Restored,
    /// The wrapper is gone, and there was no original to put back.
    Removed,
    /// The folder is not there now. It is no longer kept, and the next `uninstall` tries it again.
    Away,
    /// The folder was none of ours.
    Nothing,
}

impl Installs {
    /// The record in a watchdog's data folder.
    pub fn new(data_dir: &Path) -> Self {
        Self { home: data_dir.join("vrchat"), kept: KeptPrograms::new(data_dir) }
    }

    /// The folders in which the wrapper is kept.
    pub fn folders(&self) -> Result<BTreeSet<Tools>> {
        self.read(INSTALLED)
    }

    /// The folders that may still have the wrapper, because they were [away](Undone::Away).
    pub fn away(&self) -> Result<BTreeSet<Tools>> {
        self.read(AWAY)
    }

    /// The programs that installing and uninstalling have displaced.
    pub fn kept(&self) -> &KeptPrograms {
        &self.kept
    }

    /// What the game would run.
    pub fn identify(&self, tools: &Tools) -> io::Result<Program> {
        self.installation(tools, true).program()
    }

    /// Whether there is a whole yt-dlp in the folder, under any of the names that tools give it.
    pub fn has_original(&self, tools: &Tools) -> bool {
        matches!(self.installation(tools, false).original(), Ok(Some(_)))
    }

    /// Whether [`install`](Self::install) has been done in `tools`, with this version's wrapper and for `pipe`.
    pub fn is_current(&self, tools: &Tools, pipe: &Path) -> bool {
        self.folders().is_ok_and(|folders| folders.contains(tools))
            && !self.is_outdated(tools)
            && wrapper::knows_pipe(tools, pipe)
    }

    /// Backs up the original and puts `wrapper` in its place. `pipe` is the watchdog's.
    pub fn install(&self, tools: &Tools, wrapper: &Path, pipe: Option<&Path>) -> Result<()> {
        ensure!(tools.path().is_dir(), "there is no such folder");
        let pipe = pipe.and_then(wrapper::unusual_pipe);
        let pipe = pipe.map(|pipe| pipe.to_str().context("pipe.path is not UTF-8")).transpose()?;
        let installation = self.installation(tools, self.is_ours(tools)?);
        let original = patiently(|| installation.look().and_then(|_| installation.original()))?;
        let game = tools.game().name();
        let original = original.with_context(|| {
            format!(
                "there is no whole copy of {game}'s yt-dlp here to fall back on. \
                 Remove any other video tool, log in to {game} once, and try again"
            )
        })?;
        let program = wrapper::read(wrapper, &original)
            .with_context(|| format!("cannot use {} as the wrapper", wrapper.display()))?;

        // The record comes first, so that `uninstall` can find whatever an interrupted `install` leaves.
        self.locked(|| {
            let was_recorded = self.folders()?.contains(tools);
            Staged::new(&installation.spare, &*program, Mode::Program)?.commit()?;
            self.set_listed(INSTALLED, tools, true)?;
            let swapped = patiently(|| {
                let seen = installation.look()?;
                installation.swap_in(&seen, &installation.original()?.ok_or(io::ErrorKind::NotFound)?)
            });
            if swapped.is_err() {
                self.set_listed(INSTALLED, tools, was_recorded)?;
            }
            swapped?;
            self.set_listed(AWAY, tools, false)?;
            Ok(tools.set_note(PIPE_FILE, pipe)?)
        })
    }

    /// Puts the original back, and removes from the folder all that [`install`](Self::install) and the watchdog made.
    pub fn uninstall(&self, tools: &Tools) -> Result<Undone> {
        self.locked(|| {
            let installation = self.installation(tools, true);
            let undone = if !self.is_ours(tools)? {
                Undone::Nothing
            } else if !tools.path().is_dir() {
                Undone::Away
            } else if patiently(|| installation.restore(&installation.look()?))? {
                Undone::Restored
            } else {
                Undone::Removed
            };
            self.set_listed(AWAY, tools, undone == Undone::Away)?;
            self.set_listed(INSTALLED, tools, false)?;
            Ok(undone)
        })
    }

    /// Whether the wrapper is kept in any folder.
    pub(crate) fn exist(&self) -> bool {
        self.home.join(INSTALLED).exists()
    }

    /// The copy of the wrapper that is put back in `tools`.
    pub(crate) fn spare(&self, tools: &Tools) -> PathBuf {
        self.home.join(wrapper::name_for(tools))
    }

    /// Whether the wrapper beside this program is another than the one that is kept in `tools`.
    pub(crate) fn is_outdated(&self, tools: &Tools) -> bool {
        wrapper::bundled(wrapper::name_for(tools)).is_some_and(|bundled| !same_bytes(&bundled, &self.spare(tools)))
    }

    /// Whether the backup in an installed folder is a whole yt-dlp.
    pub(crate) fn has_backup(&self, tools: &Tools) -> io::Result<bool> {
        self.installation(tools, true).is_whole(&tools.backup())
    }

    /// Whether that backup stays when the game writes another.
    pub(crate) fn is_pinned(&self, tools: &Tools) -> bool {
        self.installation(tools, true).is_pinned()
    }

    /// Puts the wrapper back if the game has replaced it, and returns what it found; `None` if the folder has been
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
        let installation = self.installation(tools, true);
        let seen = installation.look()?;
        if seen.program == Program::Original
            && let Some(original) = installation.original()?
        {
            installation.swap_in(&seen, &original)?;
        }
        Ok(Some(seen.program))
    }

    fn installation<'a>(&'a self, tools: &'a Tools, owns_backup: bool) -> Installation<'a> {
        Installation { tools, spare: self.spare(tools), kept: &self.kept, owns_backup }
    }

    fn is_ours(&self, tools: &Tools) -> Result<bool> {
        Ok(self.folders()?.contains(tools) || self.away()?.contains(tools) || self.identify(tools)? == Program::Wrapper)
    }

    fn open_lock(&self) -> io::Result<File> {
        File::options().write(true).create(true).truncate(false).open(self.home.join("lock"))
    }

    /// A record that `change` leaves empty is removed whole.
    fn locked<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = fs::create_dir_all(&self.home).and_then(|()| self.open_lock());
        let lock = lock.and_then(|file| file.lock().map(|()| file));
        let lock = lock.with_context(|| format!("cannot write to {}", self.home.display()))?;
        let outcome = change();
        if !self.exist() && !self.home.join(AWAY).exists() {
            for file in fs::read_dir(&self.home)?.flatten() {
                staged::remove(&file.path())?;
            }
            // Windows keeps a folder until the files in it are closed. Either may be in use for something else.
            drop(lock);
            let _ = self.home.ancestors().take(2).try_for_each(fs::remove_dir);
        }
        outcome
    }

    fn read(&self, list: &str) -> Result<BTreeSet<Tools>> {
        let list = self.home.join(list);
        let read = || match fs::read(&list) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            json => Result::<Vec<PathBuf>>::Ok(serde_json::from_slice(&json?)?),
        };
        let paths =
            read().with_context(|| format!("cannot read {}; delete it and run `meshdog install`", list.display()))?;
        Ok(paths.into_iter().map(Tools::at).collect())
    }

    /// A list without folders has no file.
    fn set_listed(&self, list: &str, tools: &Tools, is_listed: bool) -> Result<()> {
        let mut folders = self.read(list)?;
        let has_changed = if is_listed { folders.insert(tools.clone()) } else { folders.remove(tools) };
        if folders.is_empty() {
            staged::remove(&self.home.join(list))?;
        } else if has_changed {
            let json = serde_json::to_vec_pretty(&Vec::from_iter(folders.iter().map(Tools::path)))?;
            Staged::new(&self.home.join(list), &*json, Mode::Private)?.commit()?;
        }
        Ok(())
    }
}
