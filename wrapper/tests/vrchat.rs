//! What the wrapper learns from VRChat's log.

use meshdog_wrapper::vrchat::Conditions;
use meshdog_wrapper::vrchat::log::{self, Event, Instance};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fs::{self, File};
use std::time::{Duration, SystemTime};

const PUBLIC: &str = "[Behaviour] Joining wrld_1:123~region(eu)";
const PRIVATE: &str = "[Behaviour] Joining wrld_1:123~private(usr_1)~region(eu)";
const REFUSAL: &str =
    "Attempted to play an untrusted URL (Domain: localhost) that is not allowlisted for public instances.";

fn text(messages: &[&str]) -> String {
    messages.iter().map(|message| format!("2026.09.29 13:23:56 Debug      -  {message}\r\n\r\n")).collect()
}

fn after(messages: &[&str]) -> Conditions {
    let game = tempfile::tempdir().unwrap();
    fs::write(game.path().join("output_log_1.txt"), text(messages)).unwrap();
    Conditions::read(&game.path().join("Tools"))
}

#[test]
fn each_kind_of_instance_is_told_by_its_tags() {
    for (kind, tags, expected) in [
        ("public", "~region(us)", Instance::Public),
        ("group public", "~group(grp_1)~groupAccessType(public)", Instance::Public),
        ("group of a new kind", "~group(grp_1)~groupAccessType(membersAndMore)", Instance::Public),
        ("invite", "~private(usr_1)~canRequestInvite", Instance::Private),
        ("friends", "~friends(usr_1)", Instance::Private),
        ("friends plus", "~hidden(usr_1)", Instance::Private),
        ("group", "~group(grp_1)~groupAccessType(members)", Instance::Private),
        ("group plus", "~group(grp_1)~groupAccessType(plus)", Instance::Private),
    ] {
        assert_eq!(after(&[&format!("[Behaviour] Joining wrld_1:private{tags}")]).instance, expected, "{kind}");
    }
}

#[test]
fn only_the_instance_that_the_user_is_still_in_counts() {
    let name_of_a_player = format!("[Behaviour] OnPlayerJoined 1 - {PRIVATE}");
    for (case, messages, expected) in [
        ("an empty log", &[][..], Instance::Unknown),
        ("moved to a public one", &[PRIVATE, PUBLIC], Instance::Public),
        ("moved to a private one", &[PUBLIC, "[Behaviour] OnLeftRoom", PRIVATE], Instance::Private),
        ("between two", &[PRIVATE, "[Behaviour] OnLeftRoom"], Instance::Unknown),
        ("an earlier game", &[PRIVATE, "VRCApplication: HandleApplicationQuit at 60.1"], Instance::Unknown),
        ("another line about joining", &[PRIVATE, "[Behaviour] Joining or Creating Room: A"], Instance::Private),
        ("text from another player", &[PUBLIC, &name_of_a_player], Instance::Public),
    ] {
        assert_eq!(after(messages).instance, expected, "{case}");
    }
}

#[test]
fn a_refusal_counts_until_the_next_instance() {
    assert_eq!(after(&[PRIVATE, REFUSAL, REFUSAL]).refused_hosts, ["localhost"]);
    assert!(after(&[PUBLIC, REFUSAL, PRIVATE]).refused_hosts.is_empty());
}

#[test]
fn any_host_plays_only_with_the_setting_in_a_private_instance_that_has_refused_none() {
    let allowed = |messages| Conditions { allows_untrusted_urls: true, ..after(messages) };
    assert!(allowed(&[PRIVATE]).plays_any_host());
    assert!(!Conditions { allows_untrusted_urls: false, ..allowed(&[PRIVATE]) }.plays_any_host());
    for messages in [&[][..], &[PUBLIC], &[PRIVATE, REFUSAL]] {
        assert!(!allowed(messages).plays_any_host(), "{messages:?}");
    }
}

#[test]
fn an_older_log_is_not_believed() {
    let game = tempfile::tempdir().unwrap();
    let older = game.path().join("output_log_2.txt");
    fs::write(&older, text(&[PRIVATE])).unwrap();
    File::options().write(true).open(older).unwrap().set_modified(SystemTime::now() - Duration::from_hours(1)).unwrap();
    fs::write(game.path().join("output_log_1.txt"), "").unwrap();
    assert_eq!(Conditions::read(&game.path().join("Tools")).instance, Instance::Unknown);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    /// The gaps put lines on and around the edges of the blocks that are read.
    #[test]
    fn reading_backwards_finds_what_reading_forwards_does(
        lines in prop::collection::vec(
            (prop_oneof![0..40usize, 65_300..65_540usize], prop::sample::select(&[PUBLIC, PRIVATE, REFUSAL])),
            0..8,
        ),
    ) {
        let whole: String = lines.iter().map(|&(gap, message)| "x".repeat(gap) + "\n" + &text(&[message])).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &whole).unwrap();
        let expected: Vec<_> = whole.lines().rev().map(log::message).filter_map(Event::parse).collect();
        prop_assert_eq!(expected.len(), lines.len());
        prop_assert_eq!(Vec::from_iter(log::latest_events(file.path(), 1 << 20)), expected);
    }
}
