//! What a worker says of itself once it is warm.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Deserialize;
use std::path::PathBuf;

/// Sites change so often that an older yt-dlp tends to give URLs that do not play.
const MAX_AGE_DAYS: i32 = 60;

/// See `greet` in `worker/__init__.py`.
#[derive(Clone, Default, Deserialize)]
pub struct Greeting {
    pub version: String,
    /// Those that the configs allow and yt-dlp supports.
    pub js_runtimes: Vec<JsRuntime>,
    /// Whether yt-dlp took our provider for JavaScript challenges.
    pub has_solver: bool,
    /// Whether it can pass for a browser, which takes curl-cffi.
    pub can_impersonate: bool,
    /// Without one, nothing is known of its runtimes or of impersonation.
    has_usable_config: bool,
    /// Whether it resolved a page that needs no network.
    pub has_passed_trial: bool,
}

/// A program that runs JavaScript.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct JsRuntime {
    pub name: String,
    pub version: String,
    pub path: PathBuf,
    /// Whether the user has turned off compiling to machine code.
    pub is_jitless: bool,
}

impl Greeting {
    /// The days since its release, if its version is a date.
    pub fn age_in_days(&self) -> Option<i32> {
        let mut parts = self.version.split('.');
        let released = Date::new(parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let today = Timestamp::now().to_zoned(TimeZone::UTC).date();
        Some((today - released.ok()?).get_days().max(0))
    }

    pub fn is_outdated(&self) -> bool {
        self.age_in_days().is_some_and(|days| days > MAX_AGE_DAYS)
    }

    pub fn lacks_js_runtime(&self) -> bool {
        self.has_usable_config && self.js_runtimes.is_empty()
    }

    pub fn lacks_impersonation(&self) -> bool {
        self.has_usable_config && !self.can_impersonate
    }

    /// Whether it fails on sites where the latest official build works.
    pub fn is_deficient(&self) -> bool {
        self.is_outdated() || self.lacks_js_runtime() || self.lacks_impersonation()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_that_is_a_date_long_past_is_outdated() {
        let today = Timestamp::now().strftime("%Y.%m.%d").to_string();
        for (version, is_outdated) in [
            ("2024.08.06", true),
            ("2024.8.6.232805", true),
            (&today, false),
            ("9999.01.01", false),
            ("2024.13.45", false),
            ("1.0", false),
            ("", false),
        ] {
            let greeting = Greeting { version: version.into(), ..Greeting::default() };
            assert_eq!(greeting.is_outdated(), is_outdated, "{version}");
        }
    }
}
