//! How a wrapper reaches its watchdog.

use crate::paths::{self, PIPE_FILE, from_variable};
use crate::port::Port;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, sync::mpsc, thread};

const LONGEST_LINE: u64 = 4 << 20;

/// A pipe, and failing that the port that is published in the wrapper's folder.
#[derive(Clone, Debug)]
pub struct Route {
    /// The watchdog's pipe.
    pub pipe: PathBuf,
    /// The wrapper's folder.
    pub folder: PathBuf,
}

trait Duplex: Read + Write {}

impl<T: Read + Write> Duplex for T {}

impl Route {
    /// The route of a wrapper in `folder`. The pipe is `MESHDOG_PIPE__PATH`, else the one that `meshdog install`
    /// noted in the folder, else the default for `MESHDOG_STATE_DIR`.
    pub fn from_env(folder: &Path) -> Self {
        let pipe = from_variable("MESHDOG_PIPE__PATH")
            .or_else(|| Self::noted_pipe(folder))
            .unwrap_or_else(|| paths::pipe(&from_variable("MESHDOG_STATE_DIR").unwrap_or_else(paths::state_dir)));
        Self { pipe, folder: folder.into() }
    }

    /// The pipe that [`PIPE_FILE`] in `folder` names.
    pub fn noted_pipe(folder: &Path) -> Option<PathBuf> {
        Some(fs::read_to_string(folder.join(PIPE_FILE)).ok()?.trim().into())
    }

    /// Sends one line and returns the line that answers it.
    pub fn ask(&self, line: String, patience: Duration) -> io::Result<String> {
        self.within(patience, |mut connection| {
            connection.write_all((line + "\n").as_bytes())?;
            let mut answer = String::new();
            BufReader::new(connection.take(LONGEST_LINE)).read_line(&mut answer)?;
            Ok(answer)
        })
    }

    /// Sends one line that gets no answer.
    pub fn tell(&self, line: String, patience: Duration) -> io::Result<()> {
        self.within(patience, |mut connection| connection.write_all((line + "\n").as_bytes()))
    }

    /// A named pipe has no timeouts, and a socket's do not cover a whole exchange, so a thread does the waiting.
    fn within<T: Send + 'static>(
        &self,
        patience: Duration,
        exchange: impl FnOnce(Box<dyn Duplex>) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let route = self.clone();
        let (done, outcome) = mpsc::sync_channel(1);
        thread::Builder::new().spawn(move || done.send(route.connect().and_then(exchange)))?;
        outcome.recv_timeout(patience).map_err(|_| io::ErrorKind::TimedOut)?
    }

    fn connect(&self) -> io::Result<Box<dyn Duplex>> {
        match open_pipe(&self.pipe) {
            Ok(pipe) => Ok(Box::new(pipe)),
            Err(error) => Ok(Box::new(Port::published_in(&self.folder).ok_or(error)?.connect()?)),
        }
    }
}

#[cfg(unix)]
fn open_pipe(path: &Path) -> io::Result<std::os::unix::net::UnixStream> {
    std::os::unix::net::UnixStream::connect(path)
}

#[cfg(windows)]
fn open_pipe(path: &Path) -> io::Result<fs::File> {
    use std::os::windows::{ffi::OsStrExt, fs::OpenOptionsExt};
    use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;
    use windows_sys::Win32::Storage::FileSystem::SECURITY_IDENTIFICATION;
    use windows_sys::Win32::System::Pipes::WaitNamedPipeW;

    const LONGEST_BUSY_MS: u32 = 1000;

    // Any other path would open a file and write over it, or dial another machine.
    if !paths::is_local_pipe(path) {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    let name: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let mut options = fs::File::options();
    // Whoever serves the pipe may learn who we are, but not act as us.
    options.read(true).write(true).security_qos_flags(SECURITY_IDENTIFICATION);
    loop {
        match options.open(path) {
            Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY as i32) => {
                // SAFETY: `name` ends in a zero and outlives the call.
                if unsafe { WaitNamedPipeW(name.as_ptr(), LONGEST_BUSY_MS) } == 0 {
                    return Err(error);
                }
            }
            opened => return opened,
        }
    }
}
