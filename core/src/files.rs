//! Reading what users write, and writing state files. These calls block, so they belong on a thread of their own.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = fs::read(path).map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    anyhow::ensure!(!is_damaged, "cannot read {}: it is not UTF-8 or UTF-16; save it as UTF-8", path.display());
    Ok(text.into())
}

/// Removes a file. One that is already gone is no error.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Replaces the file at `path` with what `write` writes. After a crash it is the old file or the new one.
///
/// Writers in other processes take turns, so `write` may read the old file and merge with it.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let turn = create_private(&path.with_added_extension("lock"))?;
    turn.lock()?;
    let new = path.with_added_extension("new");
    let mut file = BufWriter::with_capacity(64 << 10, create_private(&new)?);
    let written = write(&mut file).and_then(|()| file.into_inner()?.sync_all()).and_then(|()| fs::rename(&new, path));
    written.inspect_err(|_| drop(fs::remove_file(&new)))
}

/// Creates or empties a file that only its owner can read, and the folders above it.
pub fn create_private(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
}
