//! `[[rules]]`: what config says of particular URLs.

use super::fields::URL;
use super::fields::resolve::{MAX_HEIGHT, NO_CACHE};
use super::logging::Line;
use crate::config::{Endpoint, List};
use crate::message::{MAX_FIELD_BYTES, Message};
use crate::protocol::reason;
use crate::request::Request;
use anyhow::{Result, anyhow, bail, ensure};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;
use url::{Host, Url};

/// The rules of a config, of which the first that matches applies.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "List<Rule>")]
pub struct Rules(Arc<[Rule]>);

/// One rule. With neither `host` nor `url` it matches every URL, and with no other key it only ends the search.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    host: Option<List<HostName>>,
    url: Option<Pattern>,
    /// No site is asked, and the wrapper runs no original.
    pub block: bool,
    /// The URL goes straight to the player's own yt-dlp.
    pub original: bool,
    rewrite: Option<String>,
    /// It lowers a request's own height, and never raises it.
    pub max_height: Option<NonZeroU32>,
    /// With `false`, the answer neither comes from a cache nor goes into one.
    pub cache: Option<bool>,
    /// In place of `upstream.urls`.
    pub upstream: Option<List<Endpoint>>,
}

/// The rule that applies to a URL.
pub struct Ruling<'a> {
    /// Its place in the config, from 1.
    pub number: usize,
    /// The rule.
    pub rule: &'a Rule,
    /// What it makes of the URL, if it has `rewrite`.
    pub rewritten: Option<String>,
}

impl Rules {
    /// Every rule.
    pub fn all(&self) -> &[Rule] {
        &self.0
    }

    /// The rule that applies to `url`.
    ///
    /// It sees the URL as a site would, so that no spelling of the host gets round it. As for yt-dlp, one without
    /// a scheme is http.
    pub fn find(&self, url: &str) -> Option<Ruling<'_>> {
        self.0.first()?;
        let parsed = Url::parse(url).ok().filter(Url::has_host).or_else(|| Url::parse(&format!("http://{url}")).ok());
        let host = parsed.as_ref().and_then(Url::host_str).unwrap_or_default().trim_end_matches('.');
        let url = parsed.as_ref().map_or(url, Url::as_str);
        let (index, rule) = self.0.iter().enumerate().find(|(_, rule)| rule.matches(host, url))?;
        let rewritten = rule.rewrite.as_ref().map(|template| match &rule.url {
            Some(Pattern(pattern)) => pattern.replace(url, template).into_owned(),
            None => template.clone(),
        });
        Some(Ruling { number: index + 1, rule, rewritten })
    }

    /// Changes `request` as its rule says, and returns that rule's `upstream`. The error is a refusal.
    pub(super) fn apply(&self, request: &mut Request) -> Result<Option<&[Endpoint]>, Message> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let url = URL.text(request.message());
        let ruling = match url.len() {
            ..=MAX_FIELD_BYTES => self.find(&url),
            _ => return Err(refuse(request, reason::BLOCKED, "The URL is over 16 KiB, which no rule can judge.")),
        };
        let Some(Ruling { number, rule, rewritten }) = ruling else { return Ok(None) };
        if rule.block {
            return Err(refuse(request, reason::BLOCKED, &format!("Rule {number} of the config blocks this URL.")));
        }
        if rule.original {
            let why = format!("Rule {number} of the config leaves this URL to the player's own yt-dlp.");
            return Err(refuse(request, reason::ORIGINAL, &why));
        }
        if let Some(url) = rewritten {
            URL.set(request.message_mut(), &url);
        }
        if let Some(cap) = rule.max_height.map(NonZeroU32::get)
            && MAX_HEIGHT.get(request.message()).is_none_or(|own| own == 0 || own > cap)
        {
            MAX_HEIGHT.set(request.message_mut(), &cap);
        }
        if rule.cache == Some(false) {
            NO_CACHE.set(request.message_mut(), &true);
        }
        Ok(rule.upstream.as_deref())
    }
}

/// A request that a rule refuses meets no layer, so its line is logged here.
fn refuse(request: &Request, reason: &str, why: &str) -> Message {
    let refusal = Message::refusal(reason, why);
    Line::owed_to(request).finish(&refusal.clone().into());
    refusal
}

impl Rule {
    fn matches(&self, host: &str, url: &str) -> bool {
        let is_under = |HostName(name): &HostName| {
            host.strip_suffix(name).is_some_and(|above| above.is_empty() || above.ends_with('.'))
        };
        self.host.as_ref().is_none_or(|names| names.iter().any(is_under))
            && self.url.as_ref().is_none_or(|Pattern(pattern)| pattern.is_match(url))
    }

    fn check(&self) -> Result<()> {
        let changes =
            [self.rewrite.is_some(), self.max_height.is_some(), self.cache.is_some(), self.upstream.is_some()];
        ensure!(!(self.block && self.original), "`block` and `original` exclude each other");
        ensure!(
            !((self.block || self.original) && changes.contains(&true)),
            "with `block` or `original` nothing is resolved, so the other keys would do nothing"
        );
        ensure!(self.host.as_ref().is_none_or(|names| !names.is_empty()), "`host` is empty");
        ensure!(self.upstream.as_ref().is_none_or(|urls| !urls.is_empty()), "`upstream` is empty");
        self.rewrite.as_ref().map_or(Ok(()), |template| self.check_groups(template))
    }

    /// The library puts nothing in place of a group that does not exist, which would make a wrong URL.
    fn check_groups(&self, template: &str) -> Result<()> {
        for found in Regex::new(r"\$(?:\$|\{(\w*)\}|(\w+))")?.captures_iter(template) {
            let Some(group) = found.get(1).or(found.get(2)).map(|group| group.as_str()) else { continue };
            let exists = self.url.as_ref().is_some_and(|Pattern(pattern)| match group.parse::<usize>() {
                Ok(number) => number < pattern.captures_len(),
                Err(_) => pattern.capture_names().any(|name| name == Some(group)),
            });
            ensure!(
                exists,
                "`rewrite` uses the group `{group}`, which `url` does not have; write ${{1}}x for $1 and x"
            );
        }
        Ok(())
    }
}

/// Its keys on one line, as config has them.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let keys = Message::parse(serde_json::to_string(self).unwrap_or_default()).unwrap_or_default();
        let set = keys.fields().filter(|(name, value)| *value != "false" || name == "cache");
        f.write_str(&Vec::from_iter(set.map(|(name, value)| format!("{name} = {value}"))).join(", "))
    }
}

impl TryFrom<List<Rule>> for Rules {
    type Error = anyhow::Error;

    fn try_from(List(rules): List<Rule>) -> Result<Self> {
        for (number, rule) in (1..).zip(&rules) {
            rule.check().map_err(|error| anyhow!("rule {number}: {error}"))?;
        }
        Ok(Self(rules.into()))
    }
}

/// A host as a parsed URL spells it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct HostName(String);

impl TryFrom<String> for HostName {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        match Host::parse(text.trim().trim_start_matches("*.").trim_matches('.')) {
            Ok(host) if !host.to_string().contains('*') => Ok(Self(host.to_string())),
            _ => bail!("`{text}` is not a host; write it like video.example, and match anything more with `url`"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        Regex::new(&text).map(Self).map_err(|error| anyhow!("`{text}` is not a regular expression: {error}"))
    }
}

impl From<Pattern> for String {
    fn from(Pattern(pattern): Pattern) -> Self {
        pattern.to_string()
    }
}
