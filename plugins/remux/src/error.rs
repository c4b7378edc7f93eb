/// Why media cannot be read or joined.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The samples are protected by DRM.
    #[error("the media is protected by DRM")]
    Encrypted,
    /// The media may be valid, but it has the thing named, which this crate does not join.
    #[error("cannot join {0}")]
    Unsupported(String),
    /// The media breaks the rules of its format.
    #[error("the media is damaged: {0}")]
    Malformed(&'static str),
    /// The thing named passes one of the [`limits`](crate::limits).
    #[error("the media passes the limit on {0}")]
    TooLarge(&'static str),
}

/// The result of reading or joining.
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) const TRUNCATED: Error = Error::Malformed("it is cut short");

impl From<bytes::TryGetError> for Error {
    fn from(_: bytes::TryGetError) -> Self {
        TRUNCATED
    }
}

pub(crate) fn unsupported(what: impl Into<String>) -> Error {
    Error::Unsupported(what.into())
}

pub(crate) fn ensure(holds: bool, otherwise: Error) -> Result<()> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Splits off the first `count` bytes.
pub(crate) fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    bytes.split_off(..count).ok_or(TRUNCATED)
}
