//! Splits yt-dlp's command line into options and a URL.

use std::ffi::OsStr;

/// The options with a value that any call for a watchdog may have. With another, the original runs whatever is made
/// of the rest.
const TAKE_A_VALUE: [&str; 17] = [
    "-R",
    "-S",
    "-f",
    "--cache-dir",
    "--encoding",
    "--exp-allow",
    "--extractor-args",
    "--format",
    "--format-sort",
    "--js-runtimes",
    "--retries",
    "--socket-timeout",
    "--srt-lang",
    "--sub-format",
    "--sub-lang",
    "--sub-langs",
    "--wild-allow",
];

/// Flags that change neither the URL nor the JSON that yt-dlp prints.
const HARMLESS_FLAGS: [&str; 14] = [
    "-q",
    "-s",
    "--ignore-config",
    "--no-cache-dir",
    "--no-color",
    "--no-colors",
    "--no-config",
    "--no-progress",
    "--no-update",
    "--no-warnings",
    "--quiet",
    "--rm-cache-dir",
    "--simulate",
    "--skip-download",
];

/// One option, under the name that the caller used.
pub struct Argument<'a> {
    pub name: String,
    pub value: Option<&'a str>,
}

impl Argument<'_> {
    pub fn is_harmless(&self) -> bool {
        HARMLESS_FLAGS.contains(&&*self.name)
    }
}

#[derive(Default)]
pub struct Arguments<'a> {
    pub options: Vec<Argument<'a>>,
    pub urls: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    /// `None` if a word is not UTF-8, or an option lacks its value.
    pub fn split(words: &'a [impl AsRef<OsStr>]) -> Option<Self> {
        let words: Option<Vec<_>> = words.iter().map(|word| word.as_ref().to_str()).collect();
        let mut words = words?.into_iter();
        let mut split = Self::default();
        while let Some(word) = words.next() {
            if word == "--" {
                split.urls.extend(&mut words);
            } else if word.starts_with("--") {
                split.take_long(word, &mut words)?;
            } else if let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) {
                split.take_letters(letters, &mut words)?;
            } else {
                split.urls.push(word);
            }
        }
        Some(split)
    }

    /// The URL, if there is just one.
    pub fn url(&self) -> Option<&'a str> {
        let [url] = self.urls[..] else { return None };
        Some(url.trim()).filter(|url| !url.is_empty())
    }

    /// The last option with any of these names.
    pub fn last(&self, names: &[&str]) -> Option<&Argument<'a>> {
        self.options.iter().rfind(|option| names.contains(&&*option.name))
    }

    fn take_long(&mut self, word: &'a str, words: &mut impl Iterator<Item = &'a str>) -> Option<()> {
        let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        self.options.push(match TAKE_A_VALUE.contains(&name) {
            true => Argument { name: name.into(), value: Some(attached.or_else(|| words.next())?) },
            false => Argument { name: word.into(), value: None },
        });
        Some(())
    }

    /// Short options run together, as in `-gf best` and `-fbest`.
    fn take_letters(&mut self, letters: &'a str, words: &mut impl Iterator<Item = &'a str>) -> Option<()> {
        for (at, letter) in letters.char_indices() {
            let name = format!("-{letter}");
            if TAKE_A_VALUE.contains(&&*name) {
                let attached = Some(&letters[at + 1..]).filter(|rest| !rest.is_empty());
                self.options.push(Argument { name, value: Some(attached.or_else(|| words.next())?) });
                break;
            }
            self.options.push(Argument { name, value: None });
        }
        Some(())
    }
}
