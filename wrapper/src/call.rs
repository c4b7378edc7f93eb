//! A call that asks for a URL, as VRChat's does.

use crate::arguments::{Argument, Arguments};
use std::ffi::OsStr;

const GET_URL: [&str; 2] = ["-g", "--get-url"];
const FORMAT: [&str; 2] = ["-f", "--format"];
/// More options that cannot change which URL yt-dlp prints. With any other, such as `--proxy` or `--get-title`, the
/// original knows best.
const IGNORED: [&str; 10] = [
    "-R",
    "--cache-dir",
    "--encoding",
    "--exp-allow",
    "--no-check-certificate",
    "--no-check-certificates",
    "--no-playlist",
    "--retries",
    "--socket-timeout",
    "--wild-allow",
];

/// A call that a watchdog can answer: `-g` with one URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// What to resolve.
    pub url: String,
    /// The last `-f`.
    pub selector: Option<String>,
}

impl Call {
    /// Reads the arguments after the program's name. `None` means that the call is of another kind.
    pub fn parse(words: &[impl AsRef<OsStr>]) -> Option<Self> {
        let arguments = Arguments::split(words)?;
        arguments.last(&GET_URL).filter(|_| arguments.options.iter().all(is_understood))?;
        let selector = arguments.last(&FORMAT).and_then(|format| format.value);
        Some(Self { url: arguments.url()?.into(), selector: selector.map(Into::into) })
    }

    /// `unity` if the selector admits only plain HTTP, which is all that tells VRChat's players apart; else `avpro`.
    pub fn player(&self) -> &'static str {
        let plain_http = self.filters().any(|filter| filter == "protocol^=http");
        if plain_http { "unity" } else { "avpro" }
    }

    /// The selector's first cap on the height.
    pub fn max_height(&self) -> Option<u32> {
        self.filters().find_map(|filter| {
            let bound = filter.strip_prefix("height<")?;
            let height: u32 = bound.trim_start_matches(['=', '?']).parse().ok()?;
            height.checked_sub(u32::from(!bound.starts_with('=')))
        })
    }

    /// What stands in each pair of square brackets, without spaces.
    fn filters(&self) -> impl Iterator<Item = String> {
        let opened = self.selector.as_deref().unwrap_or_default().split('[').skip(1);
        opened.filter_map(|rest| Some(rest.split_once(']')?.0.replace(' ', "")))
    }
}

fn is_understood(option: &Argument) -> bool {
    option.is_harmless() || [&GET_URL[..], &FORMAT, &IGNORED].iter().any(|names| names.contains(&&*option.name))
}
