//! Tells what a file in a game's folder is.

use memchr::memmem;
use meshdog_wrapper::LARGEST_STUB;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

/// Enough of each end of a program to hold PyInstaller's loader, and its closing record with a signature.
const END_BYTES: u64 = 1 << 20;
const PYINSTALLER_LOADER: &[u8] = b"_MEIPASS";
const PYINSTALLER_RECORD: &[u8] = b"MEI\x0c\x0b\x0a\x0b\x0e";
const PYINSTALLER_RECORD_BYTES: usize = 88;

/// What a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// There is no such file.
    Missing,
    /// The wrapper, of any version.
    Wrapper,
    /// A whole yt-dlp.
    Original,
    /// Another tool's stub, or part of a download.
    Other,
}

impl Program {
    /// `wrapper` is the copy that was installed, which need not be meshdog's own.
    pub(super) fn at(path: &Path, wrapper: &Path) -> io::Result<Self> {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::Missing),
            opened => opened?,
        };
        let size = file.metadata()?.len();
        if size <= LARGEST_STUB {
            let is_ours = meshdog_wrapper::is_wrapper(path) || same_bytes(path, wrapper);
            return Ok(if is_ours { Self::Wrapper } else { Self::Other });
        }
        let head = read_from(&mut file, 0, END_BYTES)?;
        let tail = read_from(&mut file, size - END_BYTES, END_BYTES)?;
        let lacks_record = memmem::find(&head, PYINSTALLER_LOADER).is_some()
            && memmem::rfind(&tail, PYINSTALLER_RECORD).is_none_or(|at| at + PYINSTALLER_RECORD_BYTES > tail.len());
        let is_cut = lacks_record || declared_size(&head).is_some_and(|declared| declared > size);
        Ok(if is_cut { Self::Other } else { Self::Original })
    }
}

/// Whether PyInstaller packed it, as it does every game's yt-dlp. A large stub is made in some other way.
pub(super) fn is_packed(path: &Path) -> io::Result<bool> {
    Ok(memmem::find(&read_from(&mut File::open(path)?, 0, END_BYTES)?, PYINSTALLER_LOADER).is_some())
}

pub(super) fn is_for_windows(path: &Path) -> io::Result<bool> {
    Ok(declared_size(&read_from(&mut File::open(path)?, 0, END_BYTES)?).is_some())
}

/// Where the last section or the signature of a Windows program ends; `None` for any other file.
fn declared_size(head: &[u8]) -> Option<u64> {
    let number = |at: usize, width: usize| {
        let bytes = head.get(at..)?.get(..width)?;
        Some(bytes.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    };
    let pe = number(0x3c, 4).filter(|_| head.starts_with(b"MZ"))?;
    head.get(pe..)?.strip_prefix(b"PE\0\0")?;
    let sections = number(pe + 6, 2)?;
    let optional = pe + 24;
    let table = optional + number(pe + 20, 2)?;
    let signature = optional + if number(optional, 2)? == 0x20b { 144 } else { 128 };
    // Each extent is two numbers, a start and a length, in one order or the other.
    let extents = (0..sections).map(|section| table + section * 40 + 16).chain([signature]);
    extents.filter_map(|at| Some(number(at, 4)? as u64 + number(at + 4, 4)? as u64)).max()
}

fn read_from(file: &mut File, start: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(start))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// False if either cannot be read.
pub fn same_bytes(one: &Path, other: &Path) -> bool {
    let compare = || -> io::Result<bool> {
        if fs::metadata(one)?.len() != fs::metadata(other)?.len() {
            return Ok(false);
        }
        let mut one = BufReader::with_capacity(1 << 16, File::open(one)?);
        let mut other = File::open(other)?;
        let mut counterpart = vec![0; one.capacity()];
        loop {
            let chunk = one.fill_buf()?;
            let length = chunk.len();
            other.read_exact(&mut counterpart[..length])?;
            if length == 0 || *chunk != counterpart[..length] {
                return Ok(length == 0);
            }
            one.consume(length);
        }
    };
    compare().unwrap_or(false)
}
