//! The log file: rotated by size, and pruned by age and number.

use super::config::LogConfig;
use jiff::Timestamp;
use jiff::civil::DateTime;
use meshdog_core::files;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const STAMP: &str = "%Y%m%dT%H%M%S%.6fZ";

pub struct LogFile {
    pub folder: PathBuf,
    prefix: &'static str,
    open: Option<OpenFile>,
}

struct OpenFile {
    file: File,
    path: PathBuf,
    length: usize,
    /// The config by which the other files were last pruned.
    pruned_by: Option<LogConfig>,
}

impl LogFile {
    pub fn new(folder: PathBuf, prefix: &'static str) -> Self {
        Self { folder, prefix, open: None }
    }

    pub fn write(&mut self, lines: &[u8], config: LogConfig) -> io::Result<()> {
        let max_length = usize::from(config.max_file_mib.get()) << 20;
        let with_room = self.open.take().filter(|open| open.length + lines.len() <= max_length);
        let mut open = with_room.map_or_else(|| self.begin(), Ok)?;
        if open.pruned_by.replace(config) != Some(config) {
            self.prune(&open.path, config).ok();
        }
        let open = self.open.insert(open);
        open.file.write_all(lines)?;
        open.length += lines.len();
        Ok(())
    }

    fn begin(&self) -> io::Result<OpenFile> {
        let path = self.folder.join(format!("{}-{}.log", self.prefix, Timestamp::now().strftime(STAMP)));
        Ok(OpenFile { file: files::create_private(&path)?, path, length: 0, pruned_by: None })
    }

    /// Only files with our own form of name are touched, since another client may log to this folder.
    fn prune(&self, current: &Path, config: LogConfig) -> io::Result<()> {
        let is_ours = |name: &str| {
            let stamp = name.strip_prefix(self.prefix).and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".log"));
            stamp.is_some_and(|stamp| DateTime::strptime(STAMP, stamp).is_ok())
        };
        let mut newest_first: Vec<_> = (fs::read_dir(&self.folder)?.flatten())
            .filter(|entry| entry.file_name().to_str().is_some_and(is_ours) && entry.path() != current)
            .filter_map(|entry| Some((entry.metadata().and_then(|metadata| metadata.modified()).ok()?, entry.path())))
            .collect();
        newest_first.sort_by(|a, b| b.cmp(a));
        for (newer, (modified, path)) in (1..).zip(newest_first) {
            if newer >= u32::from(config.max_files.get()) || modified.elapsed().is_ok_and(|age| age > config.max_age.0)
            {
                fs::remove_file(path).ok();
            }
        }
        Ok(())
    }
}

#[test]
fn rotates_by_size_and_prunes_by_age_and_number() {
    let folder = tempfile::tempdir().unwrap();
    let names = || Vec::from_iter(fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()));
    for name in ["watchdog-20200101T000000.000000Z.log", "watchdog-from-another-client.log"] {
        File::create(folder.path().join(name)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    let config =
        LogConfig { max_file_mib: 1.try_into().unwrap(), max_files: 3.try_into().unwrap(), ..Default::default() };
    let mut log = LogFile::new(folder.path().into(), "watchdog");
    log.write(&[b'\n'; 400_000], config).unwrap();
    log.write(&[b'\n'; 400_000], config).unwrap();
    assert_eq!(names().len(), 2, "the old file is gone, and one new file holds both writes");
    (0..10).for_each(|_| log.write(&[b'\n'; 400_000], config).unwrap());
    assert_eq!(names().len(), 3 + 1);
    assert!(names().contains(&"watchdog-from-another-client.log".into()));
    log.write(b"\n", LogConfig { max_files: 1.try_into().unwrap(), ..config }).unwrap();
    assert_eq!(names().len(), 1 + 1, "a new limit applies without waiting for a rotation");
}
