//! The examples of docs/plugins.md that are no whole programs.

use meshdog::route::Routes;
use meshdog::testkit::{Kit, Pair};
use meshdog::video::fields::resolve::{MAX_HEIGHT, PLAYER};
use meshdog::*;

fn register(registry: &mut Registry) {
    registry.request_layer("cap", "Caps the height at 720", |_: NoOptions, _| {
        Ok(tower::layer::layer_fn(|inner: Resolver| {
            inner.wrap(|mut request: Request, inner| {
                // Zero means no limit, as an absent height does.
                if !matches!(MAX_HEIGHT.get(request.message()), Some(1..=720)) {
                    MAX_HEIGHT.set(request.message_mut(), &720);
                }
                inner.handle(request)
            })
        }))
    });

    registry.request_layer("unity_at_home", "Resolves for Unity's player on this machine", |_: NoOptions, context| {
        let urls = ["embedded:".parse()?];
        let home = context.get::<Routes>().and_then(|routes| routes.to(&urls)).cloned();
        let home = home.ok_or_else(|| anyhow::anyhow!("list embedded: in upstream.urls"))?;
        Ok(tower::util::MapRequestLayer::new(move |mut request: Request| {
            if PLAYER.text(request.message()) == "unity" {
                request.route = Some(home.clone());
            }
            request
        }))
    });

    registry.action("double", "Doubles a number", |_: NoOptions, _| Ok(Double));
}

const NUMBER: Field<u32> = Field::new("number");

struct Double;

#[async_trait]
impl Action for Double {
    fn answers(&self) -> &'static [&'static str] {
        &["doubled"]
    }

    async fn serve(&self, request: Request, _: &Dispatcher) -> Result<Answer> {
        let number = NUMBER.read(request.message())?.ok_or(NUMBER.invalid())?;
        Ok(Message::new("doubled").and(NUMBER, &number.saturating_mul(2)).into())
    }
}

#[tokio::test]
async fn keeps_the_contracts() {
    Kit::new(register).check_request_layer("cap").await;
    Kit::new(register).check_action(Message::new("double").with("number", 2)).await;
}

fn request() -> Message {
    Message::new("resolve").with("id", "1").with("url", "https://video.example/a")
}

#[tokio::test]
async fn the_cap_never_raises_a_height() {
    let pair = Pair::start("layers.request = ['cap', 'reconnect']", "", register).await.unwrap();
    for (asked, expected) in [(Some(360), 360), (Some(1080), 720), (Some(0), 720), (None, 720)] {
        let answer = pair.ask(request().with("maxHeight", asked)).await.unwrap();
        assert_eq!(answer.get("resolved_height"), Some(expected), "{asked:?}");
    }
}

#[tokio::test]
async fn a_layer_chooses_the_route() {
    let config = "layers.request = ['unity_at_home', 'reconnect']\nupstream.urls = ['pair:', 'embedded:']";
    let pair = Pair::start(config, "", register).await.unwrap();
    assert_eq!(pair.ask(request().with("player", "unity")).await.unwrap().action(), "resolved");
    assert_eq!(pair.node.context.monitor.status().counts.resolved, 0);
}

#[test]
fn the_manual_shows_these_as_they_are() {
    let words = |text: &str| text.split_whitespace().collect::<String>();
    let tested = words(include_str!("manual.rs"));
    let blocks = include_str!("../../../docs/plugins.md").split("```rust,ignore").skip(1);
    let examples = Vec::from_iter(blocks.filter_map(|block| block.split("```").next()));
    assert!(!examples.is_empty());
    examples.iter().for_each(|example| assert!(tested.contains(&words(example)), "{example}"));
}
