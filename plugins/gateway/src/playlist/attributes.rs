//! The `NAME=value,NAME="value"` lists of a playlist's tags.

/// The value of `name`, without its quotes.
pub fn attribute<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    let mut is_quoted = false;
    let is_separator = |character| {
        is_quoted ^= character == '"';
        character == ',' && !is_quoted
    };
    let mut pairs = list.split(is_separator).filter_map(|pair| pair.split_once('='));
    pairs.find(|(found, _)| found.trim() == name).map(|(_, value)| value.trim().trim_matches('"'))
}
