//! Why media could not be served.

/// The result of anything that reads a site.
pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// A failure, by what can be done about it. Its text names no URL, header or cookie.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The same request may work a moment later.
    #[error("{0}")]
    Transient(String),
    /// The site no longer honours its URL, so the source must be resolved again.
    #[error("{0}")]
    Denied(String),
    /// The bytes are no longer those of the video that was published.
    #[error("the source now leads to a different video")]
    Changed,
    /// Trying again would not help.
    #[error("{0}")]
    Unusable(String),
    /// The player asked for something that the video does not have.
    #[error("the video has no such part")]
    NotFound,
}

impl Fault {
    pub(crate) fn unusable(why: impl Into<String>) -> Self {
        Self::Unusable(why.into())
    }

    /// Whether fresh URLs from the source might mend it. They often name another of the site's servers.
    pub(crate) fn needs_renewal(&self) -> bool {
        matches!(self, Self::Transient(_) | Self::Denied(_) | Self::Changed)
    }
}

impl From<meshdog_remux::Error> for Fault {
    fn from(error: meshdog_remux::Error) -> Self {
        Self::Unusable(error.to_string())
    }
}

impl From<tokio::task::JoinError> for Fault {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Unusable(format!("the work was cut short: {error}"))
    }
}
