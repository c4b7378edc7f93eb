//! A call that asks for yt-dlp's JSON, as mpv's and Resonite's do.

use crate::arguments::{Argument, Arguments};
use std::ffi::OsStr;

const DUMP_JSON: [&str; 2] = ["-J", "--dump-single-json"];
const IGNORE_CONFIG: [&str; 2] = ["--ignore-config", "--no-config"];
/// The options that shape the JSON and that a watchdog applies. None of them names a file or a program.
const APPLIED: [&str; 19] = [
    "-S",
    "-f",
    "-i",
    "--all-subs",
    "--flat-playlist",
    "--format",
    "--format-sort",
    "--ignore-errors",
    "--no-playlist",
    "--srt-lang",
    "--sub-format",
    "--sub-lang",
    "--sub-langs",
    "--write-auto-sub",
    "--write-auto-subs",
    "--write-srt",
    "--write-sub",
    "--write-subs",
    "--yes-playlist",
];

/// A call that a watchdog can answer: `-J` with one URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonCall {
    /// What to describe.
    pub url: String,
    /// The other arguments, with each option and each value as a word of its own.
    pub options: Vec<String>,
    /// Whether yt-dlp would read its config files for this call.
    pub reads_config: bool,
}

impl JsonCall {
    /// Reads the arguments after the program's name. `None` means that the call is of another kind.
    pub fn parse(words: &[impl AsRef<OsStr>]) -> Option<Self> {
        let arguments = Arguments::split(words).filter(asks_for_json)?;
        let words = arguments.options.iter().flat_map(|option| [Some(&*option.name), option.value]).flatten();
        Some(Self {
            url: arguments.url()?.into(),
            options: words.map(Into::into).collect(),
            reads_config: arguments.last(&IGNORE_CONFIG).is_none(),
        })
    }
}

fn asks_for_json(arguments: &Arguments) -> bool {
    arguments.last(&DUMP_JSON).is_some() && arguments.options.iter().all(is_understood)
}

fn is_understood(option: &Argument) -> bool {
    let is_list_of_names = |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "_-,".contains(it));
    // The other forms of these two can name a program to run.
    match (&*option.name, option.value) {
        ("--js-runtimes", Some(runtime)) => is_list_of_names(runtime),
        ("--extractor-args", Some(value)) => value.strip_prefix("youtube:player_client=").is_some_and(is_list_of_names),
        (name, _) => option.is_harmless() || DUMP_JSON.contains(&name) || APPLIED.contains(&name),
    }
}
