//! Types for options, which accept what people write and refuse what makes no sense.

use anyhow::{Context, Result, anyhow, bail, ensure};
use figment::value::magic::RelativePathBuf;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const BACKSLASH_HINT: &str = "; put a Windows path in 'single quotes', where a backslash is not an escape";

/// The names by which a [schema](super::schema) knows the types that take values of several forms.
pub const LIST: &str = "meshdog::List";
pub const SECRET: &str = "meshdog::Secret";

/// The options of a plugin that has none.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoOptions {}

/// A length of time such as `"45s"` or `"2h 30m"`: more than zero, and at most a year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "String")]
pub struct Span(pub Duration);

impl Span {
    /// The longest that config may give.
    pub const LONGEST: Self = Self(Duration::from_hours(24 * 366));

    /// A span of whole seconds.
    pub const fn secs(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// A span of milliseconds.
    pub const fn millis(milliseconds: u64) -> Self {
        Self(Duration::from_millis(milliseconds))
    }
}

impl std::str::FromStr for Span {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        const EXAMPLE: &str = r#"write it like "500ms", "45s" or "2h""#;
        let length = humantime::parse_duration(text.trim()).map_err(|error| anyhow!("`{text}`: {error}; {EXAMPLE}"))?;
        ensure!(!length.is_zero(), "a duration must be more than zero; {EXAMPLE}");
        ensure!(length <= Self::LONGEST.0, "`{text}` is more than a year");
        Ok(Self(length))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(SpanText)
    }
}

/// Tells someone who wrote a bare number what is wanted.
struct SpanText;

impl Visitor<'_> for SpanText {
    type Value = Span;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"a duration such as "45s""#)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Span, E> {
        text.parse().map_err(E::custom)
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        humantime::format_duration(span.0).to_string()
    }
}

/// The name of a plugin or format, in lower case and without surrounding spaces however it was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct Name(String);

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(text.trim().to_lowercase())
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A list, for which a single item may stand without brackets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T, Item: Into<T>, const N: usize> From<[Item; N]> for List<T> {
    fn from(items: [Item; N]) -> Self {
        Self(items.map(Into::into).into())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(LIST, OneOrMany(PhantomData)).map(Self)
    }
}

struct OneOrMany<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"a list such as ["a", "b"]"#)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Vec<T>, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_str<E: de::Error>(self, item: &str) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(item.into_deserializer())?])
    }

    fn visit_map<A: MapAccess<'de>>(self, item: A) -> Result<Vec<T>, A::Error> {
        Ok(vec![T::deserialize(MapAccessDeserializer::new(item))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items))
    }
}

/// An absolute path. `~` is the home folder, and a relative path starts at the config file that gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "RelativePathBuf")]
pub struct UserPath(pub PathBuf);

impl TryFrom<RelativePathBuf> for UserPath {
    type Error = anyhow::Error;

    fn try_from(path: RelativePathBuf) -> Result<Self> {
        let written = path.original().to_string_lossy();
        ensure!(!written.trim().is_empty(), "the path is empty");
        ensure!(!written.contains(char::is_control), "{written:?} holds a control character{BACKSLASH_HINT}");
        let has_drive = matches!(written.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..]);
        ensure!(cfg!(windows) || !has_drive, "`{written}` is a Windows path, and this is not Windows");
        let whole = match path.original().strip_prefix("~") {
            Ok(rest) => std::env::home_dir().context("`~` is used, but there is no home folder")?.join(rest),
            Err(_) => path.relative(),
        };
        Ok(Self(std::path::absolute(whole)?))
    }
}

impl Deref for UserPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

/// Text that is never displayed: a string, `{ file = "PATH" }` or `{ env = "VARIABLE" }`.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// What is shown in place of a secret.
    pub const HIDDEN: &str = "(hidden)";

    /// The text itself, without surrounding white space.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Reads a list of secrets that each hold any number of tokens, for `#[serde(deserialize_with)]`. A file may be
    /// empty here, or else deleting its last token would be a mistake that leaves the token in force.
    pub fn token_lists<'de, D: Deserializer<'de>>(deserializer: D) -> Result<List<Self>, D::Error> {
        Ok(List(List::<TokenList>::deserialize(deserializer)?.0.into_iter().map(|list| list.0).collect()))
    }

    /// The tokens that it holds, one a line, without blank lines and comments.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.split(['\r', '\n']).map(without_comment).filter(|line| !line.is_empty())
    }
}

/// A `#` begins a comment at the start of a line or after white space, so that a token may hold one.
fn without_comment(line: &str) -> &str {
    let starts_comment = |&at: &usize| line[..at].chars().next_back().is_none_or(char::is_whitespace);
    line[..line.match_indices('#').map(|(at, _)| at).find(starts_comment).unwrap_or(line.len())].trim()
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.trim_start_matches('\u{feff}').trim().into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(Self::HIDDEN)
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(Self::HIDDEN)
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(SECRET, SecretReader { takes_empty_file: false })
    }
}

struct TokenList(Secret);

impl<'de> Deserialize<'de> for TokenList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(SECRET, SecretReader { takes_empty_file: true }).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SecretSource {
    file: Option<UserPath>,
    env: Option<String>,
}

impl SecretSource {
    fn read(self) -> Result<String> {
        match (self.file, self.env) {
            (Some(file), None) => crate::files::read_text(&file),
            (None, Some(name)) => std::env::var(&name).map_err(|_| anyhow!("the variable {name} is not set")),
            _ => bail!("give either `file` or `env`"),
        }
    }
}

struct SecretReader {
    takes_empty_file: bool,
}

impl<'de> Visitor<'de> for SecretReader {
    type Value = Secret;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"a string, { file = "PATH" } or { env = "VARIABLE" }"#)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Secret, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Secret, E> {
        Some(Secret::from(text)).filter(|secret| !secret.0.is_empty()).ok_or_else(|| E::custom("the secret is empty"))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Secret, A::Error> {
        let source = SecretSource::deserialize(MapAccessDeserializer::new(table))?;
        let may_be_empty = self.takes_empty_file && source.file.is_some();
        let text = source.read().map_err(de::Error::custom)?;
        if may_be_empty { Ok(text.as_str().into()) } else { self.visit_str(&text) }
    }
}
