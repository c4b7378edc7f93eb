//! Reading settings strictly, with errors that name the file and the key.

mod digest;
mod endpoint;
pub mod schema;
mod sources;
mod values;

pub use digest::{Digest, Files};
pub use endpoint::Endpoint;
pub use sources::Sources;
pub use values::{List, Name, NoOptions, Secret, Span, UserPath};

use anyhow::{Error, Result, anyhow};
use figment::error::Kind;
use figment::providers::{Format, Serialized, Toml};
use figment::value::{Dict, Map, Value};
use figment::{Figment, Metadata, Profile, Provider, Source};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Display;
use std::path::{Path, PathBuf};

const ENV_PREFIX: &str = "MESHDOG_";

/// Settings from every source, of which later ones win. Defaults come from the types that read them.
#[derive(Clone, Debug, Default)]
pub struct Settings(Figment);

impl Settings {
    /// Adds a TOML file, which must exist.
    pub fn with_file(self, path: &Path) -> Result<Self> {
        let text = crate::files::read_text(path)?;
        check_syntax(&text).map_err(|error| anyhow!("{}: {error}", path.display()))?;
        Ok(Self(self.0.merge(TomlFile { path: std::path::absolute(path)?, text })))
    }

    /// Adds TOML text.
    pub fn with_toml(self, text: &str) -> Result<Self> {
        check_syntax(text)?;
        Ok(Self(self.0.merge(Toml::string(text))))
    }

    /// Adds one value from the command line, under a dotted `key`.
    pub fn with_flag(self, key: &str, value: impl Serialize) -> Self {
        Self(self.0.merge(Serialized::default(key, value)))
    }

    /// Adds `key=value` from the command line. The value is read as an environment variable's is.
    pub fn with_assignment(self, assignment: &str) -> Result<Self> {
        let (key, value) = assignment.split_once('=').ok_or_else(|| anyhow!("`{assignment}` is not KEY=VALUE"))?;
        let Ok(value) = value.trim().parse::<Value>();
        Ok(self.with_flag(key.trim(), value))
    }

    /// Reads everything as a `T`.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        self.0.extract().map_err(|error| self.explain(error, ""))
    }

    /// Reads the table at the dotted `key` as a `T`. A missing table is an empty one.
    pub fn section<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.0.focus(key).extract().map_err(|error| self.explain(error, key))
    }

    /// The keys of the table at `key`.
    pub fn keys(&self, key: &str) -> Vec<String> {
        self.0.find_value(key).ok().and_then(Value::into_dict).map(Dict::into_keys).into_iter().flatten().collect()
    }

    /// An error about the value at `key`, which says where that was set.
    pub fn mistake(&self, key: &str, problem: impl Display) -> Error {
        locate(self.0.find_metadata(key), key, problem)
    }

    fn explain(&self, error: figment::Error, section: &str) -> Error {
        let steps = section.split('.').chain(error.path.iter().map(String::as_str));
        let key = steps.filter(|step| !step.is_empty()).collect::<Vec<_>>().join(".");
        let problem = match &error.kind {
            Kind::UnknownField(_, []) => "unknown key; this table takes none".into(),
            Kind::UnknownField(_, valid) => {
                format!("unknown key; the valid keys are {}", valid.join(", "))
            }
            Kind::UnknownVariant(name, valid) => {
                format!("unknown value `{name}`; the choices are {}", valid.join(", "))
            }
            other => other.to_string(),
        };
        locate(self.0.find_metadata(&key).or(error.metadata.as_ref()), &key, problem)
    }
}

/// A file that has been read. Figment's own provider would read it again, and only as UTF-8.
struct TomlFile {
    path: PathBuf,
    text: String,
}

impl Provider for TomlFile {
    fn metadata(&self) -> Metadata {
        Metadata::from("TOML file", self.path.as_path())
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        Toml::string(&self.text).data()
    }
}

fn locate(origin: Option<&Metadata>, key: &str, problem: impl Display) -> Error {
    if key.is_empty() {
        return anyhow!("{problem}");
    }
    let place = match origin.map(|origin| (&origin.source, &origin.name)) {
        None => "the defaults".into(),
        Some((Some(Source::File(path)), _)) => path.display().to_string(),
        Some((_, name)) if name.contains(ENV_PREFIX) => {
            format!("{ENV_PREFIX}{}", key.replace('.', "__").to_uppercase())
        }
        Some((_, name)) if name.starts_with(Toml::NAME) => "the config".into(),
        Some(_) => "the command line".into(),
    };
    anyhow!("{place}: {key}: {problem}")
}

/// The parser's own message quotes the line, which may hold a token, so only its position is passed on.
fn check_syntax(text: &str) -> Result<()> {
    let Err(error) = Toml::from_str::<Dict>(text) else { return Ok(()) };
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let line = before.rsplit('\n').next().unwrap_or_default();
    let hint = match text[before.len()..].chars().next() {
        Some('\r') => "; lines must end with LF or CRLF".into(),
        Some('`') if line.trim().is_empty() => "; remove the ``` lines that came with a pasted example".into(),
        Some(odd) if !odd.is_ascii() => format!("; there is a U+{:04X} here, which needs retyping", u32::from(odd)),
        _ if error.message().contains("duplicate key") => {
            "; a key or table may stand only once, so merge the two".into()
        }
        _ if line.contains('\\') => values::BACKSLASH_HINT.into(),
        _ => String::new(),
    };
    let row = before.matches('\n').count() + 1;
    let column = line.chars().count() + 1;
    let problem = error.message().replace('\n', "; ") + &hint;
    Err(anyhow!("line {row}, column {column}: {}", problem.trim_start_matches("; ")))
}
