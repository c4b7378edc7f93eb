//! `tcp://` under the rules that `ws://` is under.

use crate::support::*;

#[tokio::test]
async fn loopback_needs_no_token_and_may_carry_one() {
    let node = node_with("node.listen = 'tcp://127.0.0.1:0'", Instant::default()).await;
    let home = Home::dialling(&node.endpoints[0], "");
    let _watchdog = home.watchdog().await;
    home.assert_resolves().await;

    let node = node_with("node = { listen = 'tcp://127.0.0.1:0', tokens = 'sesame' }", Instant::default()).await;
    let url = node.endpoints[0].to_string();
    assert!(Home::new("").run(&["probe", &url]).await.stderr.contains("401"));
    let home = Home::dialling(&url, &format!("upstream.tokens.'{url}' = 'sesame'"));
    let _watchdog = home.watchdog().await;
    home.assert_resolves().await;
}

#[tokio::test]
async fn check_refuses_an_open_port_and_a_token_in_the_clear() {
    let remote = "tcp://192.0.2.1:7422";
    for (config, named) in [
        ("node.listen = 'tcp://0.0.0.0:7422'".into(), "can be reached from other machines"),
        (format!("upstream = {{ urls = '{remote}', tokens.'{remote}' = 'sesame' }}"), "unencrypted"),
    ] {
        let ran = Home::new(config).run(&["check"]).await;
        assert!(!ran.succeeded && ran.stderr.contains(named), "{ran:?}");
    }
}

#[tokio::test]
async fn the_limits_on_one_client_apply() {
    let config = "node = { listen = 'tcp://127.0.0.1:0', open_to_anyone = true, limits.connections_per_client = 1 }";
    let node = node_with(config, Instant::default()).await;
    let home = Home::dialling(&node.endpoints[0], "");
    let _watchdog = home.watchdog().await;
    let second = home.run(&["probe", &node.endpoints[0].to_string()]).await;
    assert!(second.stderr.contains("this client has too many connections"), "{second:?}");
}
