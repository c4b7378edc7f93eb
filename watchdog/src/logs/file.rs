//! The log file: rotated by size, and pruned by age and number.

use super::LogConfig;
use chrono::{NaiveDateTime, Utc};
use meshdog_core::files;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

const STAMP: &str = "%Y%m%dT%H%M%S%.6fZ";

pub struct LogFile {
    pub folder: PathBuf,
    prefix: &'static str,
    config: LogConfig,
    /// With the bytes that it has room for.
    open: Option<(File, usize)>,
}

impl LogFile {
    pub fn new(folder: PathBuf, prefix: &'static str, config: LogConfig) -> Self {
        Self { folder, prefix, config, open: None }
    }

    pub fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        if self.open.as_ref().is_none_or(|&(_, room)| room < lines.len()) {
            let path = self.folder.join(format!("{}-{}.log", self.prefix, Utc::now().format(STAMP)));
            self.open = Some((files::create_private(&path)?, usize::from(self.config.max_file_mib.get()) << 20));
            self.prune(path).ok();
        }
        let Some((file, room)) = &mut self.open else { return Ok(()) };
        file.write_all(lines)?;
        *room = room.saturating_sub(lines.len());
        Ok(())
    }

    /// Only files with our own form of name are touched, since another client may log to this folder.
    fn prune(&self, current: PathBuf) -> io::Result<()> {
        let is_ours = |name: &str| {
            let stamp = name.strip_prefix(self.prefix).and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".log"));
            stamp.is_some_and(|stamp| NaiveDateTime::parse_from_str(stamp, STAMP).is_ok())
        };
        let mut newest_first: Vec<_> = (fs::read_dir(&self.folder)?.flatten())
            .filter(|entry| entry.file_name().to_str().is_some_and(is_ours) && entry.path() != current)
            .filter_map(|entry| Some((entry.metadata().and_then(|metadata| metadata.modified()).ok()?, entry.path())))
            .collect();
        newest_first.sort_by(|a, b| b.cmp(a));
        for (newer, (modified, path)) in (1..).zip(newest_first) {
            if newer >= u32::from(self.config.max_files.get())
                || modified.elapsed().is_ok_and(|age| age > self.config.max_age.0)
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
    let mut log = LogFile::new(folder.path().into(), "watchdog", config);
    log.write(&[b'\n'; 400_000]).unwrap();
    log.write(&[b'\n'; 400_000]).unwrap();
    assert_eq!(names().len(), 2, "the old file is gone, and one new file holds both writes");
    (0..10).for_each(|_| log.write(&[b'\n'; 400_000]).unwrap());
    assert_eq!(names().len(), 3 + 1);
    assert!(names().contains(&"watchdog-from-another-client.log".into()));
}
