//! `Message` against a plain map, and the address rule.

use meshdog_core::hosts::host_of;
use meshdog_core::video::Policy;
use meshdog_core::video::bound_address;
use meshdog_core::{Layouts, Message, TaggedRow};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value};

const NAME: &str = "[ab\"\\\\\né]{0,2}";

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "[\\PC\n\t \"\\\\\\[{]{0,8}".prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(NAME, inner, 0..3).prop_map(Value::from_iter)
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn edits_agree_with_a_map(start in btree_map(NAME, value(), 0..5), edits in vec((NAME, prop::option::of(value())), 0..9)) {
        let mut message = Message::parse(serde_json::to_string_pretty(&start).unwrap()).unwrap();
        let mut model: Map<_, _> = start.into_iter().filter(|(_, value)| !value.is_null()).collect();
        for (name, value) in edits {
            match value {
                Some(value) => (message.set(&name, &value), model.insert(name, value)),
                None => (message.remove(&name), model.remove(&name)),
            };
        }
        prop_assert!(!message.as_json().contains('\n'));
        prop_assert_eq!(&serde_json::from_str::<Map<_, _>>(message.as_json()).unwrap(), &model);
        for (name, value) in &model {
            prop_assert_eq!(&message.get::<Value>(name).unwrap_or_default(), value);
            let text = message.str(name);
            prop_assert_eq!(text.as_deref(), value.as_str());
        }
    }

    #[test]
    fn any_value_survives_a_row_plain_or_tagged(value in value()) {
        let layouts = Layouts::default();
let message = Message::new("resolve_log").with("message", &value);
        let row = layouts.row(&message).unwrap();
        let plain = serde_json::from_str(&serde_json::to_string(&row).unwrap()).unwrap();
        let TaggedRow(tagged) = serde_json::from_str(&serde_json::to_string(&TaggedRow(row)).unwrap()).unwrap();
        prop_assert_eq!(&layouts.message(&plain).unwrap(), &message);
        prop_assert_eq!(&layouts.message(&tagged).unwrap(), &message);
    }
}

#[test]
fn private_hosts_are_known_in_every_form() {
    let private = "localhost a.LocalHost. 127.1 0x7f.0.0.1 2130706433 %31%32%37.1 0 0.1.2.3 10.0.0.1 172.31.0.1 192.168.0.1 \
                   100.64.0.1 169.254.0.1 [::] [::1] [::ffff:10.0.0.1] [64:ff9b::a00:1] [fd00::1] [fe80::1] cdn.example@127.0.0.1 ⑩.0.0.1";
    let public = "cdn.example localhost.example notlocalhost 172.32.0.1 100.128.0.1 [2001:db8::1] [::ffff:203.0.113.7] 127.0.0.1@cdn.example";
    for (hosts, verdict) in
        [(private, Err("it names a private host that policy.allowed_private_hosts does not list")), (public, Ok(()))]
    {
        for url in hosts.split(' ').map(|host| format!("HTTP://{host}:81/a?b")) {
            assert_eq!(Policy::default().check_playable(&url), verdict, "{url}");
            assert_eq!(Policy::open().check_playable(&url), Ok(()), "{url}");
        }
    }
}

#[test]
fn urls_that_parsers_disagree_on_are_never_playable() {
    for url in [
        "",
        "rtmp://a/",
        "http:/a",
        "http:///a",
        " http://a/",
        r"http://a\@127.0.0.1/",
        "http://a/\u{85}",
        "http://a\t/",
    ] {
        assert!(Policy::open().check_playable(url).is_err(), "{url:?}");
    }
}

#[test]
fn the_host_and_the_bound_address_are_found() {
    assert_eq!(host_of("https://me:pw@a.example:8?x=/@b"), Some("a.example:8"));
    assert_eq!(bound_address("https://a/?skip=1&ip=203.0.113.7&x"), "203.0.113.7".parse().ok());
    assert_eq!(bound_address("https://a/expire/1/ip/2001:db8::1/id/2"), "2001:db8::1".parse().ok());
    assert_eq!(bound_address("https://a/clip/?zip=1&ipbits=0"), None);
    assert_eq!(bound_address("https://a/ip/cam.m3u8?ip=lobby"), None);
}

#[test]
fn the_last_of_a_repeated_name_counts_and_a_null_removes_it() {
    let message = Message::parse(r#"{"a":1,"b":2,"c":3,"\u0061":4,"b":null,"d":null,"d":5}"#).unwrap();
    assert_eq!(message.as_json(), r#"{"c":3,"a":4,"d":5}"#);
}

#[test]
fn a_listed_private_host_is_allowed_and_no_other() {
    let hosts = serde_json::json!({"allowed_private_hosts": ["NAS.local.", "192.168.1.0/24", "[::1]"]});
    let policy: Policy = serde_json::from_value(hosts).unwrap();
    assert!(policy.is_listed("nas.local") && !policy.is_listed("other.nas.local"));
    for url in ["http://192.168.1.9/", "http://[::ffff:192.168.1.9]/", "http://[::1]:4416/"] {
        assert_eq!(policy.check_playable(url), Ok(()), "{url}");
    }
    for url in ["http://192.168.2.9/", "http://127.0.0.1/", "http://localhost/"] {
        assert!(policy.check_playable(url).is_err_and(|why| why.contains("policy.allowed_private_hosts")), "{url}");
    }
}
