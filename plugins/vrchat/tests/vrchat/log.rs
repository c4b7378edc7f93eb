use meshdog_vrchat::log::{Line, LoadOutcome, LoadTracker};
use meshdog_vrchat::testkit::opening;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::time::Duration;
use tokio::time::Instant;

const STAMP: &str = "2026.09.29 13:23:56 Debug      -  ";
const OPEN: Line = Line::Opening("https://cdn.example/v");

/// The reports on lines that are each seen at a given second, and then on a minute of silence.
fn reports(lines: &[(u64, Line)]) -> Vec<(LoadOutcome, Option<u32>)> {
    let mut loads = LoadTracker::default();
    let mut reports = Vec::new();
    let start = Instant::now();
    for second in 0..60 {
        let now = start + Duration::from_secs(second);
        let seen = lines.iter().filter(|(at, _)| *at == second);
        reports.extend(seen.filter_map(|&(_, line)| loads.see(line, now)));
        reports.extend(loads.tick(now));
    }
    assert!(!loads.is_waiting());
    reports.iter().map(|report| (report.outcome, report.height)).collect()
}

#[test]
fn each_known_line_is_read() {
    for (message, expected) in [
        (&*opening("https://cdn.example/v"), Some(OPEN)),
        ("[AVProVideo] Error: Loading failed.  File not found", Some(Line::Failed)),
        ("[AVProVideo] Using playback path: MF-MediaEngine-Hardware", Some(Line::Playing(None))),
        ("[AVProVideo] Using playback path: MF-MediaEngine-Hardware (1280x720@30.00)", Some(Line::Playing(Some(720)))),
        ("[AVProVideo] Using playback path: MF-MediaEngine-Hardware (0x0@0.00)", Some(Line::Playing(None))),
        ("[Player] Switched to 1920x1080", Some(Line::Playing(Some(1080)))),
        ("[Player] fwidth=1280 fps=30 fheight=720 ok", Some(Line::Playing(Some(720)))),
        ("[<color=#f00>TV</color>] Now Playing: a - b", Some(Line::MovedOn)),
        ("[TV] Load Url: https://example.com", Some(Line::MovedOn)),
        ("[Behaviour] OnLeftRoom", Some(Line::MovedOn)),
        ("Switched to xbox", None),
        ("OnPlayerJoined a - [AVProVideo] Error: Loading failed", None),
    ] {
        assert_eq!(Line::parse(&format!("{STAMP}{message}\r\n")), expected, "{message}");
    }
}

#[test]
fn an_error_within_ten_seconds_is_a_load_failure() {
    assert_eq!(reports(&[(0, OPEN), (10, Line::Failed)]), [(LoadOutcome::LoadFailure, None)]);
    assert_eq!(reports(&[(0, OPEN), (11, Line::Failed)]), [(LoadOutcome::SilentStall, None)]);
    assert_eq!(reports(&[(0, Line::Failed)]), []);
}

#[test]
fn twelve_seconds_of_silence_are_a_stall() {
    assert_eq!(reports(&[(0, OPEN), (13, Line::Playing(None))]), [(LoadOutcome::SilentStall, None)]);
    assert_eq!(reports(&[(0, OPEN), (11, Line::Playing(None))]), [(LoadOutcome::Playing, None)]);
}

#[test]
fn a_playlist_that_loads_and_then_fails_is_a_failure() {
    let lines = [(0, OPEN), (1, Line::Playing(None)), (2, Line::Failed)];
    assert_eq!(reports(&lines), [(LoadOutcome::Playing, None), (LoadOutcome::LoadFailure, None)]);
}

#[test]
fn the_height_is_reported_once() {
    let playing = [None, None, Some(720), Some(1080)].map(|height| (1, Line::Playing(height)));
    let lines = [&[(0, OPEN)][..], &playing].concat();
    assert_eq!(reports(&lines), [(LoadOutcome::Playing, None), (LoadOutcome::Playing, Some(720))]);
}

#[test]
fn moving_on_gives_no_report() {
    assert_eq!(reports(&[(0, OPEN), (1, Line::MovedOn), (2, Line::Failed)]), []);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_url_is_read_back_whole(url in "https://(\\PC| - |Load Url:| \\(offset ){0,20}[a-z]") {
        let line = format!("{STAMP}{}", opening(&url));
        prop_assert_eq!(Line::parse(&line), Some(Line::Opening(&url)));
    }

    #[test]
    fn text_from_another_player_cannot_open_or_fail_a_load(
        text in "(.| - |Switched to |[0-9]{1,12}x|fwidth=|fheight=|\\[AVProVideo\\] (Opening |Error: Loading failed)){0,8}",
    ) {
        let line = format!("{STAMP}[Behaviour] OnPlayerJoined {text}");
        prop_assert!(!matches!(Line::parse(&line), Some(Line::Opening(_) | Line::Failed)));
    }
}
