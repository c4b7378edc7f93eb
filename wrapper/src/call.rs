//! Reads yt-dlp's command line.

use std::ffi::OsStr;

/// Options that cannot change which URL yt-dlp prints. With any other, such as `--proxy` or `--get-title`, the
/// original knows best.
const HARMLESS_FLAGS: [&str; 17] = [
    "-q",
    "-s",
    "--ignore-config",
    "--no-cache-dir",
    "--no-check-certificate",
    "--no-check-certificates",
    "--no-color",
    "--no-colors",
    "--no-config",
    "--no-playlist",
    "--no-progress",
    "--no-update",
    "--no-warnings",
    "--quiet",
    "--rm-cache-dir",
    "--simulate",
    "--skip-download",
];
const HARMLESS_WITH_VALUE: [&str; 7] =
    ["-R", "--cache-dir", "--encoding", "--exp-allow", "--retries", "--socket-timeout", "--wild-allow"];

/// A call that a watchdog can answer: `-g` with one URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// What to resolve.
    pub url: String,
    /// The last `-f`.
    pub selector: Option<String>,
}

impl Call {
    /// Reads the arguments after the program's name. `None` means that the call is one for the original.
    pub fn parse(arguments: &[impl AsRef<OsStr>]) -> Option<Self> {
        let words: Option<Vec<_>> = arguments.iter().map(|word| word.as_ref().to_str()).collect();
        let mut words = words?.into_iter();
        let (mut options, mut urls) = (Options::default(), Vec::new());
        while let Some(word) = words.next() {
            if word == "--" {
                urls.extend(&mut words);
            } else if word.starts_with("--") {
                let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
                if takes_value(name) {
                    options.take_value(name, attached.or_else(|| words.next())?);
                } else {
                    options.take_flag(word)?;
                }
            } else if let Some(letters) = word.strip_prefix('-').filter(|it| !it.is_empty()) {
                options.take_letters(letters, &mut words)?;
            } else {
                urls.push(word);
            }
        }
        let [url] = urls[..] else { return None };
        (options.gets_url && !url.trim().is_empty())
            .then(|| Self { url: url.trim().into(), selector: options.selector.map(Into::into) })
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

#[derive(Default)]
struct Options<'a> {
    gets_url: bool,
    selector: Option<&'a str>,
}

impl<'a> Options<'a> {
    fn take_flag(&mut self, name: &str) -> Option<()> {
        let gets_url = matches!(name, "-g" | "--get-url");
        self.gets_url |= gets_url;
        (gets_url || HARMLESS_FLAGS.contains(&name)).then_some(())
    }

    fn take_value(&mut self, name: &str, value: &'a str) {
        if is_format(name) {
            self.selector = Some(value);
        }
    }

    /// Short options run together, as in `-gf best` and `-fbest`.
    fn take_letters(&mut self, letters: &'a str, words: &mut impl Iterator<Item = &'a str>) -> Option<()> {
        for (at, letter) in letters.char_indices() {
            let name = format!("-{letter}");
            if takes_value(&name) {
                let attached = Some(&letters[at + 1..]).filter(|rest| !rest.is_empty());
                self.take_value(&name, attached.or_else(|| words.next())?);
                break;
            }
            self.take_flag(&name)?;
        }
        Some(())
    }
}

fn is_format(name: &str) -> bool {
    matches!(name, "-f" | "--format")
}

fn takes_value(name: &str) -> bool {
    is_format(name) || HARMLESS_WITH_VALUE.contains(&name)
}
