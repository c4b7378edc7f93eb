//! The command line, as VRChat and other players write it.

use meshdog_wrapper::{Call, JsonCall};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const URL: &str = "https://example.com/watch?v=1&list=2";
const AVPRO: &str = "(mp4/best)[height<=?4320][height>=?64][width>=?64]";
const UNITY: &str = "(mp4/best)[height<=?720][height>=?64][width>=?64][protocol^=http]";

fn parse(line: &str) -> Option<Call> {
    Call::parse(&line.replace("URL", URL).split_whitespace().collect::<Vec<_>>())
}

fn selecting(selector: &str) -> Call {
    Call::parse(&["--no-cache-dir", "--rm-cache-dir", "-f", selector, "--get-url", URL]).unwrap()
}

#[test]
fn the_protocol_filter_tells_the_players_apart_and_the_height_does_not() {
    let read = |selector| (selecting(selector).player(), selecting(selector).max_height());
    assert_eq!(read(AVPRO), ("avpro", Some(4320)));
    assert_eq!(read(UNITY), ("unity", Some(720)));
    assert_eq!(read("best[height<=?720]"), ("avpro", Some(720)));
    assert_eq!(read("best[ height <= 2160 ][protocol ^= http]"), ("unity", Some(2160)));
    assert_eq!(read("best[height>=64][height<1080]"), ("avpro", Some(1079)));
    assert_eq!(read("best[height<=99999999999]"), ("avpro", None));
}

#[test]
fn every_spelling_of_the_selector_is_read() {
    for line in [
        "-f best -g URL",
        "-fbest -g URL",
        "-gf best URL",
        "-qgfbest URL",
        "--format best --get-url URL",
        "URL --format=best -g",
        "-f worst -f best -g -- URL",
    ] {
        let expected = Call { url: URL.into(), selector: Some("best".into()) };
        assert_eq!(parse(line), Some(expected), "{line}");
    }
}

#[test]
fn a_value_or_a_word_after_two_dashes_is_never_an_option() {
    assert_eq!(parse("-g -- -J").unwrap().url, "-J");
    assert_eq!(parse("--exp-allow -g URL"), None);
    assert_eq!(parse("-g --wild-allow https://a.example URL").unwrap().url, URL);
}

#[test]
fn any_other_call_is_left_to_the_original() {
    for line in [
        "",
        "--version",
        "-U",
        "URL",
        "-g",
        "-g URL URL",
        "-g URL -f",
        "-J URL",
        "-gJ URL",
        "-g --dump-json URL",
        "-g --get-title URL",
        "-g --proxy socks5://127.0.0.1:1 URL",
        "-g --cookies=jar URL",
        "--get-url=yes URL",
    ] {
        assert_eq!(parse(line), None, "{line}");
    }
}

#[test]
fn json_is_asked_for_as_mpv_and_resonite_ask() {
    for (caller, options) in [
        (
            "mpv 0.35",
            "--no-warnings -J --flat-playlist --sub-format ass/srt/best --format bv+ba --all-subs --no-playlist",
        ),
        ("a later mpv", "--no-warnings -J --flat-playlist --sub-format ass/srt/best --sub-langs all --write-srt"),
        ("Resonite", "--flat-playlist -i -J -s --no-playlist"),
        ("a later Resonite", "--js-runtimes deno -J --extractor-args youtube:player_client=default,web_safari"),
    ] {
        let options: Vec<_> = options.split(' ').collect();
        let call = JsonCall::parse(&[&options[..], &["--", URL]].concat()).expect(caller);
        assert_eq!(call.options, options, "{caller}");
        assert_eq!(call.url, URL, "{caller}");
    }
    assert_eq!(
        JsonCall::parse(&["-iJfbest", URL, "--sub-lang=en"]).unwrap().options.join(" "),
        "-i -J -f best --sub-lang en"
    );
}

#[test]
fn an_option_that_a_watchdog_does_not_apply_leaves_json_to_the_original() {
    for options in [
        "-j",
        "-J -g",
        "-J --proxy=socks5://127.0.0.1:1",
        "-J --cookies-from-browser=firefox",
        "-J --no-check-certificate",
        "-J --no-simulate",
        "-J --exec=true",
        "-J --js-runtimes deno:/bin/true",
        "-J --extractor-args youtube:player_client=web;lang=de",
        "-J --extractor-args generic:impersonate",
        "-J https://example.com/second",
    ] {
        let options: Vec<_> = options.split(' ').collect();
        assert_eq!(JsonCall::parse(&[&options[..], &[URL]].concat()), None, "{options:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn vrchats_options_are_read_in_any_order(
        order in Just((0..7).collect::<Vec<usize>>()).prop_shuffle(),
        list in ".{0,20}",
        height in 1..10_000u32,
    ) {
        let selector = format!("(mp4/best)[height<=?{height}][height>=?64]");
        let groups: [&[&str]; 7] = [
            &["--no-cache-dir"], &["--no-check-certificate"], &["--exp-allow", &list],
            &["--wild-allow", &list], &["-f", &selector], &["--get-url"], &[URL],
        ];
        let words: Vec<_> = order.iter().flat_map(|&at| groups[at]).collect();
        let call = Call::parse(&words).unwrap();
        prop_assert_eq!((&*call.url, call.max_height()), (URL, Some(height)));
    }

    #[test]
    fn the_url_is_always_one_of_the_words(
        words in prop::collection::vec("-g|--|-[gfqé]{0,3}|--format=?|-f\\[height<=?\\??[0-9é]{0,2}\\]?|.{0,4}", 0..5),
    ) {
        if let Some(call) = Call::parse(&words) {
            prop_assert!(words.iter().any(|word| word.trim() == call.url));
            prop_assert!(call.max_height().is_none() || call.selector.is_some());
        }
    }
}
