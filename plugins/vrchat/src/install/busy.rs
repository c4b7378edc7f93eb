//! Waiting for a game to let go of its yt-dlp.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

/// Long enough for a file that has just been written to settle.
pub const BUSY_RETRY: Duration = Duration::from_millis(300);
/// How long a command waits.
const PATIENCE: Duration = Duration::from_secs(3);

/// Whether the same step may well work in a moment.
pub fn is_busy(error: &io::Error) -> bool {
    const ERROR_SHARING_VIOLATION: i32 = 32;
    error.kind() == io::ErrorKind::ResourceBusy
        || (cfg!(windows) && error.raw_os_error() == Some(ERROR_SHARING_VIOLATION))
}

pub fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(error) if is_busy(&error) && began.elapsed() < PATIENCE => std::thread::sleep(BUSY_RETRY),
            outcome => return outcome,
        }
    }
}

/// Whether any program has the file open, or is running it.
#[cfg(windows)]
pub fn is_open(path: &Path) -> bool {
    use std::os::windows::fs::OpenOptionsExt;

    // Only asking to write finds a running program, and only asking to read is allowed of a read-only file.
    [true, false].into_iter().any(|write| {
        let alone = std::fs::File::options().read(true).write(write).share_mode(0).open(path);
        alone.is_err_and(|error| is_busy(&error))
    })
}

/// Whether any of this user's programs has the file open. Wine holds a descriptor for each that it runs.
#[cfg(unix)]
pub fn is_open(path: &Path) -> bool {
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    let identity = |path: &Path| fs::metadata(path).map(|it| (it.dev(), it.ino())).ok();
    let children = |path| fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path());
    let Some(wanted) = identity(path) else { return false };
    // Steam's container may mount the folder elsewhere, so only the last part of the name can be compared.
    children("/proc".into())
        .flat_map(|process: std::path::PathBuf| children(process.join("fd")))
        .filter(|link| fs::read_link(link).is_ok_and(|to| to.file_name() == path.file_name()))
        .any(|link| identity(&link) == Some(wanted))
}
