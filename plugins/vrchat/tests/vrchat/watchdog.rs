//! The companion and the layer, in front of a resolver of the test's own.

use super::*;
use meshdog_core::config::{Name, Settings};
use meshdog_core::{Answer, Context, Dispatcher, Message, Registry, Request, Resolver};
use std::fs;
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::sleep;

pub const FAILED: &str = "[AVProVideo] Error: Loading failed.";

pub struct Watchdog {
    dispatcher: Dispatcher,
    companion: JoinHandle<()>,
}

impl Watchdog {
    /// It answers `SOURCE` with `SOURCE.mp4`.
    pub fn start(game: &Game) -> Self {
        let resolver = Resolver::from_fn(async |request: Request| {
            let url = format!("{}.mp4", request.message().str("url").unwrap());
            Ok(Answer::from(Message::new("resolved").with_str("url", &url)))
        });
        Self::with(game, meshdog_core::testkit::context(game.home.path()), Settings::default(), resolver)
    }

    pub fn with(game: &Game, context: Context, settings: Settings, resolver: Resolver) -> Self {
        let mut registry = Registry::new(settings);
        meshdog_vrchat::register(&mut registry);
        let named = |name: &str| [Name::from(name.to_owned())];
        let layers = registry.request_layers("layers", &named("playback"), false, &context).unwrap();
        let companions = registry.companions("companions", &named("vrchat"), &context).unwrap();
        let dispatcher = meshdog_core::testkit::dispatcher(layers.around(resolver), context);
        let handed = dispatcher.clone();
        // Wine cannot delete a folder that is being watched, so the folder outlives the companion.
        let home = game.home.clone();
        let companion = tokio::spawn(async move {
            let _home = home;
            companions[0].1.run(handed).await.unwrap()
        });
        Self { dispatcher, companion }
    }

    pub fn context(&self) -> &Context {
        self.dispatcher.context()
    }

    /// The URL that is served, or the reason for refusing.
    pub async fn resolve(&self, source: &str) -> String {
        self.ask(Message::new("resolve").with_str("url", source)).await
    }

    pub async fn ask(&self, request: Message) -> String {
        let answer = self.dispatcher.answer(Ok(request.with_str("id", "1"))).await.unwrap();
        answer.str("url").or(answer.str("reason")).unwrap().into()
    }

    pub async fn stop(self) {
        self.context().shutdown.cancel();
        self.companion.await.unwrap();
    }
}

pub fn installed() -> Game {
    let game = Game::new();
    game.install().unwrap();
    game
}

pub fn in_background(game: &Game) -> (Watchdog, Runtime) {
    let runtime = Runtime::new().unwrap();
    (runtime.block_on(async { Watchdog::start(game) }), runtime)
}

/// Virtual time stands still while file work is under way, so this lets the watchdog finish all that is due.
pub async fn pass(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}

/// Starts a watchdog on virtual time, in which a file would never be old enough unless it is made so.
pub async fn settled(game: &Game) -> Watchdog {
    write_old(game.tools.program(), fs::read(game.tools.program()).unwrap());
    let watchdog = Watchdog::start(game);
    pass(1).await;
    watchdog
}
