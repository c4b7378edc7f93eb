//! The `Range` header (RFC 9110, section 14).

use std::ops::Range;

/// What a request asks of a file.
#[derive(Debug, PartialEq, Eq)]
pub enum Asked {
    Whole,
    Part(Range<u64>),
    Unsatisfiable,
}

impl Asked {
    /// A header that cannot be read, or that lists several ranges, is ignored, as the standard allows.
    pub fn of(header: Option<&str>, size: u64) -> Self {
        match header.and_then(|header| parse(header, size)) {
            None => Self::Whole,
            Some(range) if range.is_empty() => Self::Unsatisfiable,
            Some(range) => Self::Part(range),
        }
    }
}

fn parse(header: &str, size: u64) -> Option<Range<u64>> {
    let (_, range) = header.split_once('=').filter(|(unit, _)| unit.trim().eq_ignore_ascii_case("bytes"))?;
    match range.trim().split_once('-')? {
        ("", count) => Some(size.saturating_sub(count.parse().ok()?)..size),
        (first, "") => Some(first.parse().ok()?..size),
        (first, last) => {
            let first = first.parse().ok()?;
            let last = last.parse::<u64>().ok().filter(|&last| last >= first)?;
            Some(first..last.saturating_add(1).min(size))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_range_is_read() {
        for (header, expected) in [
            ("bytes=0-9", Asked::Part(0..10)),
            ("bytes=90-", Asked::Part(90..100)),
            ("bytes=-10", Asked::Part(90..100)),
            ("bytes=-500", Asked::Part(0..100)),
            ("Bytes=90-18446744073709551615", Asked::Part(90..100)),
            ("bytes=100-", Asked::Unsatisfiable),
            ("bytes=-0", Asked::Unsatisfiable),
            ("bytes=9-0", Asked::Whole),
            ("bytes=0-1,5-6", Asked::Whole),
            ("frames=0-1", Asked::Whole),
        ] {
            assert_eq!(Asked::of(Some(header), 100), expected, "{header}");
        }
    }
}
