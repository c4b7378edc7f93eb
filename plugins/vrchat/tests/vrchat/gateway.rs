//! When the game is given a gateway's URL.

use super::watchdog::{FAILED, Watchdog, installed, pass};
use super::*;
use meshdog_core::config::Settings;
use meshdog_core::{Answer, Message, Request, Resolver};
use meshdog_vrchat::testkit::{log, opening};
use serde_json::{Value, json};

const GATEWAY: &str = "http://127.0.0.1:7000/v.m3u8";
const DIRECT: &str = "https://cdn.example/360.mp4";
const REFUSAL: &str =
    "Attempted to play an untrusted URL (Domain: localhost) that is not allowlisted for public instances.";

async fn start(game: &Game, gateway_use: &str) -> Watchdog {
    let node = Resolver::from_fn(async |request: Request| {
        assert_eq!(request.message().raw("vrchat"), None, "the game's conditions stay on this machine");
        let is_direct = request.message().get("direct_only") == Some(true);
        Ok(Answer::from(Message::new("resolved").with_str("url", if is_direct { DIRECT } else { GATEWAY })))
    });
    let settings = Settings::default().with_flag("plugins.playback.gateway", gateway_use);
    write_old(game.tools.program(), std::fs::read(game.tools.program()).unwrap());
    let watchdog = Watchdog::with(game, meshdog_core::testkit::context(game.home.path()), settings, node);
    pass(1).await;
    watchdog
}

fn unmarked() -> Message {
    Message::new("resolve").with_str("url", "https://a.example/v").with_str("vrchat_format_arg", "(mp4/best)")
}

/// A request as the wrapper makes it in the game.
fn from_game(allows: bool, instance: &str, refused_hosts: &[&str]) -> Message {
    let conditions = json!({"allows_untrusted_urls": allows, "instance": instance, "refused_hosts": refused_hosts});
    let plays_any_host = allows && instance == "private" && refused_hosts.is_empty();
    unmarked().with("vrchat", conditions).with("direct_only", (!plays_any_host).then_some(true))
}

#[tokio::test(start_paused = true)]
async fn config_and_the_games_conditions_decide() {
    let elsewhere = unmarked().with("vrchat", Value::Bool(false));
    let game = installed();
    for (case, gateway_use, request, expected) in [
        ("allowed, in private", "auto", from_game(true, "private", &[]), GATEWAY),
        ("allowed, in public", "auto", from_game(true, "public", &[]), DIRECT),
        ("allowed, who knows where", "auto", from_game(true, "unknown", &[]), DIRECT),
        ("not allowed, in private", "auto", from_game(false, "private", &[]), DIRECT),
        ("after a refusal", "auto", from_game(true, "private", &["localhost"]), DIRECT),
        ("a wrapper that does not say", "auto", unmarked(), DIRECT),
        ("not the game", "auto", elsewhere.clone(), GATEWAY),
        ("the command line", "auto", unmarked().with("patient", true), GATEWAY),
        ("forced", "always", from_game(false, "public", &[]), GATEWAY),
        ("forced, and another host refused", "always", from_game(true, "public", &["other.example"]), GATEWAY),
        ("forced, and refused", "always", from_game(true, "public", &["localhost"]), DIRECT),
        ("forced, with a wrapper that reports no refusal", "always", unmarked(), DIRECT),
        ("forbidden", "never", from_game(true, "private", &[]), DIRECT),
        ("forbidden, but not the game", "never", elsewhere.clone(), GATEWAY),
        ("another caller's own wish", "always", elsewhere.with("direct_only", true), DIRECT),
    ] {
        let watchdog = start(&game, gateway_use).await;
        assert_eq!(watchdog.ask(request).await, expected, "{case}");
        watchdog.stop().await;
    }
}

#[tokio::test(start_paused = true)]
async fn without_an_install_a_request_that_does_not_say_is_not_the_games() {
    assert_eq!(start(&Game::new(), "auto").await.ask(unmarked()).await, GATEWAY);
}

#[tokio::test(start_paused = true)]
async fn a_url_that_the_game_refuses_is_not_held_against_its_source() {
    let opening = opening(GATEWAY);
    for (case, lines) in [
        ("refused alone", &[REFUSAL][..]),
        ("then silence", &[&opening, REFUSAL]),
        ("then an error", &[REFUSAL, &opening, FAILED]),
        ("after an error", &[&opening, FAILED, REFUSAL]),
    ] {
        let game = installed();
        let watchdog = start(&game, "always").await;
        assert_eq!(watchdog.ask(from_game(true, "public", &[])).await, GATEWAY);
        for line in lines {
            log(game.tools.path(), &[line]);
            pass(1).await;
        }
        pass(15).await;
        assert_eq!(watchdog.ask(from_game(true, "public", &["localhost"])).await, DIRECT, "{case}");
        watchdog.stop().await;
    }
}
