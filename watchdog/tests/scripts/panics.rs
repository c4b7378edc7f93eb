//! A plugin's panic is logged with its name, and costs other callers nothing.

use crate::support::*;
use meshdog::compose::{Setup, WatchdogStack};
use meshdog::config::Settings;
use meshdog::tower::layer::layer_fn;
use meshdog::video::{Job, Media, Outcome};
use meshdog::{Engine, Extension, Message, NoOptions, Request, Resolver, Session, async_trait, lock};
use std::sync::{Arc, Mutex};
use tracing::field::Field;
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

#[derive(Clone, Default)]
struct Log(Arc<Mutex<String>>);

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event, _: Context<S>) {
        event.record(&mut |_: &Field, value: &dyn std::fmt::Debug| lock(&self.0).push_str(&format!("{value:?}\n")));
    }
}

fn panic_if_named(kind: &str, message: &Message) {
    assert!(!message.str("url").is_some_and(|url| url.ends_with(kind)), "a bug");
}

#[derive(Clone)]
struct Buggy;

impl Extension for Buggy {
    fn incoming(&mut self, session: &mut Session, message: Message) -> Option<Message> {
        if session.role() == meshdog::Role::Node {
            panic_if_named("extension", &message);
        }
        Some(message)
    }
}

#[async_trait]
impl Engine for Buggy {
    async fn resolve(&self, job: &Job) -> Outcome {
        panic_if_named("engine", &job.request);
        Media { url: playback(job.url.as_str()), ..Media::default() }.into()
    }
}

#[tokio::test]
async fn a_panic_is_logged_with_the_plugins_name_and_the_link_lives_on() {
    let log = Log::default();
    let _logging = tracing::subscriber::set_default(tracing_subscriber::registry().with(log.clone()));
    let home = Home::new("");
    let config = format!(
        "state_dir = {:?}\nnode.engines = 'my_engine'\nprotocol.extensions = 'my_extension'
         layers.request = ['deadline', 'coalesce', 'my_layer']",
        home.path("state")
    );
    let setup = Setup::new(Settings::default().with_toml(&config).unwrap(), |registry| {
        registry.engine("my_engine", "", |_: NoOptions, _| Ok(Buggy));
        registry.extension("my_extension", "", |_: NoOptions, _| Ok(Buggy));
        let around = async |request: Request, inner: Resolver| {
            panic_if_named("layer", request.message());
            inner.handle(request).await
        };
        registry.request_layer("my_layer", "", move |_: NoOptions, _| {
            Ok(layer_fn(move |inner: Resolver| inner.wrap(around)))
        });
    });
    // With no `reconnect`, nothing would be answered after the link had dropped.
    let (watchdog, _) = WatchdogStack::alone(&setup.unwrap()).unwrap().start().await.unwrap();
    for (kind, is_answered) in [("layer", false), ("engine", false), ("extension", true)] {
        let outcome = watchdog.resolve(&format!("https://video.example/{kind}")).await;
        assert_eq!(outcome.is_ok(), is_answered, "{kind}: {outcome:?}");
        assert!(lock(&log.0).contains(&format!("the plugin my_{kind} panicked: a bug")), "{}", lock(&log.0));
        watchdog.resolve("https://video.example/other").await.unwrap();
    }
}
