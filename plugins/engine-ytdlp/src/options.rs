//! `[plugins.ytdlp]`.

use crate::preferences::Preferences;
use meshdog_core::Result;
use meshdog_core::anyhow::{Context, ensure};
use meshdog_core::config::{List, Secret, Span, UserPath};
use meshdog_engine_common::check_proxy;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::num::{NonZeroU8, NonZeroU32};
use url::Url;

/// The engine's options.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The yt-dlp to run, in place of a managed one or one on `PATH`.
    pub path: Option<UserPath>,
    /// Whether meshdog may install and update a yt-dlp of its own, when `path` is not set.
    pub manage: bool,
    /// The most jobs at once.
    pub workers: NonZeroU8,
    /// How long one config may take over one job before its worker counts as hung.
    pub timeout: Span,
    /// How long a worker beyond the first is kept without work.
    pub idle_timeout: Span,
    /// How long the last worker is kept with no caller and no game, and the solver's runtime without use.
    pub keep_warm: Span,
    /// How long a caller that has a yt-dlp of its own may wait for a worker that is starting.
    pub start_wait: Span,
    /// How many jobs a worker does before it is replaced.
    pub recycle_after: NonZeroU32,
    /// A cookie file in the Netscape format. It is only read.
    pub cookies_file: Option<UserPath>,
    /// A browser to take cookies from, as for yt-dlp's `--cookies-from-browser`.
    pub cookies_from_browser: Option<String>,
    /// An HTTP or SOCKS proxy.
    pub proxy: Option<Secret>,
    /// More arguments for yt-dlp. They count as secrets, since they may hold a password.
    pub args: List<Secret>,
    /// Variations on the four options above, tried in turn.
    pub configs: List<Config>,
    /// Which formats to prefer.
    pub prefer: Preferences,
    /// How a managed yt-dlp is fetched.
    pub installer: Installer,
    /// How often a managed yt-dlp is checked for a newer one.
    pub update_interval: Span,
    /// More arguments for pip, such as `--index-url` or `--pre`.
    pub pip_args: List<Secret>,
    /// The folder that holds the standalone yt-dlp and `SHA2-256SUMS`.
    #[serde(serialize_with = "without_credentials")]
    pub ytdlp_release_url: Url,
    /// The folder that holds deno's archives and their `.sha256sum` files.
    #[serde(serialize_with = "without_credentials")]
    pub deno_release_url: Url,
}

fn without_credentials<S: serde::Serializer>(url: &Url, serializer: S) -> Result<S::Ok, S::Error> {
    meshdog_core::Endpoint::from(url.clone()).serialize(serializer)
}

/// One way to call yt-dlp. What it sets takes the place of the engine's own, but `args` are added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// What the `config` field of an answer calls it.
    pub name: String,
    /// See [`Options::cookies_file`].
    pub cookies_file: Option<UserPath>,
    /// See [`Options::cookies_from_browser`].
    pub cookies_from_browser: Option<String>,
    /// See [`Options::proxy`].
    pub proxy: Option<Secret>,
    /// See [`Options::args`].
    pub args: List<Secret>,
}

/// Where a managed yt-dlp comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Installer {
    /// pip if that works, and otherwise, in `meshdog install` only, the standalone build.
    #[default]
    Auto,
    /// yt-dlp, deno and curl-cffi in a private Python environment.
    Pip,
    /// The official standalone yt-dlp, with deno beside it.
    Standalone,
}

impl Default for Options {
    fn default() -> Self {
        let latest = |project| {
            Url::parse(&format!("https://github.com/{project}/releases/latest/download/")).expect("a valid URL")
        };
        Self {
            path: None,
            manage: true,
            workers: const { NonZeroU8::new(4).unwrap() },
            timeout: Span::secs(30),
            idle_timeout: Span::secs(5 * 60),
            keep_warm: Span::secs(30 * 60),
            start_wait: Span::secs(5),
            recycle_after: const { NonZeroU32::new(500).unwrap() },
            cookies_file: None,
            cookies_from_browser: None,
            proxy: None,
            args: List::default(),
            configs: List::default(),
            prefer: Preferences::default(),
            installer: Installer::Auto,
            update_interval: Span::secs(24 * 60 * 60),
            pip_args: List::default(),
            ytdlp_release_url: latest("yt-dlp/yt-dlp"),
            deno_release_url: latest("denoland/deno"),
        }
    }
}

/// A config as a worker is told it.
#[derive(Serialize)]
pub struct Invocation {
    pub name: String,
    /// Lists of arguments, to be joined. A later option overrides an earlier one.
    arguments: Vec<Vec<String>>,
}

impl Options {
    /// Whether meshdog installs and updates the yt-dlp in use.
    pub(crate) fn manages(&self) -> bool {
        self.manage && self.path.is_none()
    }

    /// Checks the configs, and lists them in the order to try.
    pub(crate) fn invocations(&self) -> Result<Vec<Invocation>> {
        let base = Config {
            name: "default".into(),
            cookies_file: self.cookies_file.clone(),
            cookies_from_browser: self.cookies_from_browser.clone(),
            proxy: self.proxy.clone(),
            args: self.args.clone(),
        };
        let shared = base.arguments()?;
        if self.configs.is_empty() {
            return Ok(vec![Invocation { name: base.name, arguments: shared }]);
        }
        let mut names = HashSet::new();
        let invocation = |config: &Config| {
            let name = config.name.trim().to_owned();
            ensure!(!name.is_empty(), "each entry of `configs` needs a `name`");
            ensure!(names.insert(name.clone()), "two entries of `configs` are named `{name}`");
            let own = config.arguments().with_context(|| format!("in the config `{name}`"))?;
            Ok(Invocation { name, arguments: [shared.clone(), own].concat() })
        };
        self.configs.iter().map(invocation).collect()
    }
}

impl Config {
    fn arguments(&self) -> Result<Vec<Vec<String>>> {
        check_proxy(self.proxy.as_ref())?;
        let named = [
            self.cookies_file.as_ref().map(|file| format!("--cookies={}", file.display())),
            self.cookies_from_browser.as_ref().map(|it| format!("--cookies-from-browser={it}")),
            self.proxy.as_ref().map(|proxy| format!("--proxy={}", proxy.expose())),
        ];
        let extra = self.args.iter().map(|argument| argument.expose().into());
        Ok(vec![named.into_iter().flatten().collect(), extra.collect()])
    }
}
