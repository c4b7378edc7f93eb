//! The host of a URL, found without parsing the rest.

/// `url` up to the end of its host and port.
pub(crate) fn origin_of(url: &str) -> Option<&str> {
    let start = url.find(':').filter(|&colon| url[colon..].starts_with("://"))? + 3;
    let length = memchr::memchr3(b'/', b'?', b'#', &url.as_bytes()[start..]).unwrap_or(url.len() - start);
    Some(&url[..start + length])
}

/// The host and port of `url`, which is all of it that a log may show.
pub fn host_of(url: &str) -> Option<&str> {
    let origin = origin_of(url)?;
    origin.rsplit(['/', '@']).next()?.split('\\').next()
}

pub(crate) fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
}
