//! Making outside text safe to show.

use meshdog_core::ascii;
use meshdog_core::hosts::host_of;
use std::borrow::Cow;

/// `text` with each URL cut down to its host, since paths and queries hold what people watch and signatures.
pub fn hosts_only(text: &str) -> Cow<'_, str> {
    let mut shown = String::new();
    let mut rest = text;
    while let Some(separator) = memchr::memchr_iter(b':', rest.as_bytes()).find(|&at| rest[at..].starts_with("://")) {
        let start = rest[..separator].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "+-".contains(c)).len();
        let end = rest[separator..].find([' ', '"', '<', '>']).map_or(rest.len(), |length| separator + length);
        let url = &rest[start..rest[..end].trim_end_matches([':', ';', ',', '.', ')', '\'']).len()];
        shown.extend([&rest[..start], host_of(url).filter(|host| !host.is_empty()).unwrap_or(url)]);
        rest = &rest[start + url.len()..];
    }
    if rest.len() == text.len() { text.into() } else { (shown + rest).into() }
}

/// `text` on one line, with nothing in it that a terminal would obey.
pub fn escaped(text: &str) -> Cow<'_, str> {
    if ascii::is_printable(text) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        match c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_cut_down_to_their_hosts() {
        for (text, shown) in [
            ("Unsupported URL: https://user:pw@video.example/a?b=c.", "Unsupported URL: video.example."),
            ("é'rtmp://[::1]:80/x' (ws://a/b) c", "é'[::1]:80' (a) c"),
            ("https://a.example/x\n\u{1b}secret?u=https://b/ next", "a.example next"),
            ("unix:///run/a.sock: gone; ://", "unix:///run/a.sock: gone; ://"),
        ] {
            assert_eq!(hosts_only(text), shown);
        }
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(escaped("é\r\n\u{1b}[2J\u{9b}\u{202e}"), r"é\r\n\u{1b}[2J\u{9b}\u{202e}");
    }
}
