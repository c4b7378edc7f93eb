//! Reads the end of a signed URL's life.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use url::Url;

/// The names under which sites and CDNs give a Unix time.
const NAMES: [&str; 7] = ["expire", "expires", "expiry", "exp", "x-expires", "deadline", "validto"];

/// Caches stop 30 s before an answer expires. The rest allows for a client whose clock is behind.
const UNCACHED_LIFE: SignedDuration = SignedDuration::from_secs(20);

/// The `expires_at` of an answer that is not known to stay right, and that no cache may keep.
pub fn uncached(expiry: Option<Timestamp>) -> Timestamp {
    let soon = Timestamp::now() + UNCACHED_LIFE;
    expiry.map_or(soon, |expiry| expiry.min(soon))
}

/// When `url` stops working, if it says so. Of several times, the earliest counts.
pub fn expiry_of(url: &Url) -> Option<Timestamp> {
    let query: Vec<_> = url.query_pairs().collect();
    let get = |name: &str| query.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| &**value);
    let presigned = |vendor: &str| {
        let signed = DateTime::strptime("%Y%m%dT%H%M%SZ", get(&format!("x-{vendor}-date"))?);
        let life = SignedDuration::from_secs(get(&format!("x-{vendor}-expires"))?.parse().ok()?);
        TimeZone::UTC.to_timestamp(signed.ok()?).ok()?.checked_add(life).ok()
    };
    // Names this short mean a time only beside their signature.
    let beside = |signature, name| get(signature).and(get(name));
    let hexadecimal = |text| unix_time(i64::from_str_radix(text, 16).ok()?);
    let vendors = [
        presigned("amz"),
        presigned("goog"),
        beside("sig", "se").and_then(|azure| azure.parse().ok()),
        beside("hm", "ex").and_then(hexadecimal), // Discord
        beside("oh", "oe").and_then(hexadecimal), // Facebook and Instagram
    ];

    let segments = || url.path().split('/');
    let tokens = segments().chain(query.iter().map(|(_, value)| &**value));
    let named = (query.iter().map(|(name, value)| (&**name, &**value)))
        .chain(segments().zip(segments().skip(1)))
        .chain(tokens.flat_map(token_fields))
        .filter(|(name, _)| NAMES.iter().any(|known| known.eq_ignore_ascii_case(name)))
        .filter_map(|(_, value)| unix_time(value.parse().ok()?));
    named.chain(vendors.into_iter().flatten()).min()
}

/// The fields of a token such as Akamai's `hdnts=st=1~exp=2~hmac=3`.
fn token_fields(token: &str) -> impl Iterator<Item = (&str, &str)> {
    token.split('~').filter_map(|field| {
        let (name, value) = field.rsplit_once('=')?;
        Some((name.rsplit('=').next()?, value))
    })
}

/// Seconds or milliseconds, from 2001 to 2286. Other numbers are not times.
fn unix_time(number: i64) -> Option<Timestamp> {
    match number.checked_ilog10()? {
        9 => Timestamp::from_second(number).ok(),
        12 => Timestamp::from_millisecond(number).ok(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(rest: &str) -> Option<i64> {
        let url = Url::parse(&format!("https://cdn.example/{rest}")).unwrap();
        expiry_of(&url).map(|time| time.as_second())
    }

    #[test]
    fn each_kind_of_signature_gives_its_time() {
        for rest in [
            "videoplayback?expire=1900000000&ip=x",
            "api/manifest/expire/1900000000/ei/x/index.m3u8",
            "a.mp4?Expires=1900000000&Signature=x",
            "a.mp4?expires=1900000000000",
            "a.mp4?expires=1900000001&exp=1900000000",
            "a.mp4?hdnts=st%3D1800000000~exp%3D1900000000~hmac%3Dab",
            "hdntl=exp=1900000000~hmac=ab/a.m3u8",
            "a.mp4?X-Amz-Date=20300317T164640Z&X-Amz-Expires=3600",
            "a.mp4?x-goog-date=20300317T174540Z&x-goog-expires=60",
            "a.mp4?se=2030-03-17T17%3A46%3A40Z&sig=x",
            "a.mp4?ex=713fb300&is=0&hm=ab",
            "a.mp4?oh=ab&oe=713FB300",
        ] {
            assert_eq!(seconds(rest), Some(1_900_000_000), "{rest}");
        }
    }

    #[test]
    fn other_numbers_are_not_times() {
        for rest in ["a.mp4", "a?expires=3600", "a?id=1900000000", "a?ex=713fb300", "a?exp=-1"] {
            assert_eq!(seconds(rest), None, "{rest}");
        }
    }

    #[test]
    fn noise_around_a_time_can_only_bring_it_forward() {
        let parts: Vec<_> = "& = ~ / % é exp 0 9223372036854775807 &x-amz-expires= &hm=&ex= \
                             &x-amz-date=99991231T235959Z &x-amz-date=20300101T000000Z"
            .split(' ')
            .collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let noise: String = (0..8).map(|_| *random.choice(&parts).unwrap()).collect();
            let time = seconds(&format!("{noise}?expire=1900000000&{noise}"));
            assert!(time.is_some_and(|time| time <= 1_900_000_000), "{noise}");
        }
    }
}
