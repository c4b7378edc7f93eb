//! The built-in plugins keep their contracts, and the kit finds plugins that do not.

use meshdog::compose::Setup;
use meshdog::layers::FrameFilter;
use meshdog::registry::Kind;
use meshdog::testkit::{Kit, Pair};
use meshdog::tower::layer::layer_fn;
use meshdog::*;
use meshdog_engine_common::testkit::{MP4, Reply, Site};

fn built_in(kind: Kind) -> Vec<&'static str> {
    let setup = Setup::new(Default::default(), |_| {}).unwrap();
    let names = Vec::from_iter(setup.registry.plugins().filter(|plugin| plugin.kind == kind).map(|plugin| plugin.name));
    assert!(!names.is_empty());
    names
}

#[tokio::test]
async fn built_in_extensions_keep_their_contract() {
    for name in built_in(Kind::Extension) {
        println!("{name}");
        Kit::new(|_| {}).check_extension(name).await;
    }
}

#[tokio::test]
async fn built_in_request_layers_keep_their_contract() {
    // `reconnect` is beneath the layer in every check.
    for name in built_in(Kind::RequestLayer).into_iter().filter(|&name| name != "reconnect") {
        println!("{name}");
        Kit::new(|_| {}).check_request_layer(name).await;
    }
}

#[tokio::test]
async fn built_in_link_layers_keep_their_contract() {
    for name in built_in(Kind::LinkLayer) {
        println!("{name}");
        Kit::new(|_| {}).check_link_layer(name).await;
    }
}

#[tokio::test]
async fn the_engine_direct_keeps_its_contract() {
    let site = Site::new(|_, _| Reply::ok("video/mp4", MP4)).await;
    let kit = Kit::new(|_| {}).with_config("plugins.direct.timeout = '1m'");
    kit.check_engine("direct", &format!("http://{}/clip.mp4", site.address)).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_engine_ytdlp_keeps_its_contract() {
    let site = Site::new(|_, _| Reply::ok("video/mp4", MP4)).await;
    let path = crate::support::ytdlp().await;
    let options = format!("[plugins.ytdlp]\npath = {path:?}\nworkers = 1\nstart_wait = '1m'\ntimeout = '1m'");
    Kit::new(|_| {}).with_config(&options).check_engine("ytdlp", &format!("http://{}/clip.mp4", site.address)).await;
}

#[tokio::test]
async fn the_engine_replay_keeps_its_contract() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("by hand.jsonl");
    let lines = [
        "\u{feff}{\"meshdog_recording\": 1}",
        r#"{"event": "sent", "message": {"action": "resolve", "id": "1", "url": "https://video.example/a"}}"#,
        "",
        r#"{"event": "received", "message": {"action": "resolved", "id": "1", "url": "https://cdn.example/a"}}"#,
        r#"{"event": "received", "mess"#,
    ];
    std::fs::write(&file, lines.join("\r\n")).unwrap();
    let options = format!("plugins.replay.file = '{}'", file.display());
    Kit::new(|_| {}).with_config(&options).check_engine("replay", "https://video.example/a").await;
}

struct Forgetful;

#[async_trait]
impl Action for Forgetful {
    fn answers(&self) -> &'static [&'static str] {
        &["told"]
    }

    fn layouts(&self, layouts: &mut Layouts) -> Result<()> {
        layouts.add("told", &["id"])
    }

    async fn serve(&self, _: Request, _: &Dispatcher) -> Result<Answer> {
        Ok(Message::new("told").with("text", "hi").into())
    }
}

#[tokio::test]
#[should_panic = "has a slot"]
async fn an_action_that_forgets_a_slot_fails() {
    let kit = Kit::new(|registry| registry.action("tell", "", |_: NoOptions, _| Ok(Forgetful)));
    kit.check_action(Message::new("tell")).await;
}

#[tokio::test(start_paused = true)]
#[should_panic = "each caller gets its own answer"]
async fn a_layer_that_mixes_callers_up_fails() {
    let kit = Kit::new(|registry| {
        registry.request_layer("mixer", "", |_: NoOptions, _| {
            Ok(layer_fn(|inner: Resolver| {
                inner.wrap(async |request, inner| {
                    let answer = inner.handle(request).await?;
                    Ok(answer.message.with("url", "https://video.example/0").into())
                })
            }))
        });
    });
    kit.check_request_layer("mixer").await;
}

#[derive(Clone)]
struct Swallower;

impl Extension for Swallower {
    fn incoming(&mut self, _: &mut Session, message: Message) -> Option<Message> {
        Some(message).filter(|message| message.action() != "fallback_native")
    }
}

#[tokio::test(start_paused = true)]
#[should_panic = "a refusal reaches its caller"]
async fn an_extension_that_swallows_refusals_fails() {
    let kit = Kit::new(|registry| registry.extension("swallower", "", |_: NoOptions, _| Ok(Swallower)));
    kit.check_extension("swallower").await;
}

/// It stands for a compression that is not negotiated.
struct Reversed;

impl FrameFilter for Reversed {
    fn outgoing(&mut self, frame: Frame) -> Result<Frame> {
        Ok(Frame { payload: frame.payload.iter().rev().copied().collect(), ..frame })
    }

    fn incoming(&mut self, frame: Frame) -> Result<Frame> {
        self.outgoing(frame)
    }

    fn compression(&self) -> Option<String> {
        Some("reversal".into())
    }
}

fn register_reversed(registry: &mut Registry) {
    registry.link_layer("reversed", "", |_: NoOptions, _| {
        Ok(layer_fn(|inner: Upgrader| inner.wrap(async |it, inner| Ok(inner.handle(it).await?.filtered(Reversed)))))
    });
}

#[tokio::test(start_paused = true)]
#[should_panic = "a caller waits for the engine"]
async fn a_link_layer_that_does_not_negotiate_fails() {
    Kit::new(register_reversed).check_link_layer("reversed").await;
}

#[tokio::test]
async fn status_names_an_outside_compression_beneath_other_layers() {
    let config = "layers.link = ['logging', 'faults', 'reversed']";
    let pair = Pair::start(config, config, register_reversed).await.unwrap();
    assert_eq!(pair.resolve("https://video.example/a").await.action(), "resolved");
    assert_eq!(pair.link().unwrap().compression.as_deref(), Some("reversal"));
}

#[tokio::test]
async fn the_slots_of_an_unknown_binary_action_are_shown() {
    let register = |registry: &mut Registry| registry.extension("teller", "", |_: NoOptions, _| Ok(Teller));
    let node = "protocol = { extensions = 'teller', layouts.news = ['text', 'count'] }";
    let mut pair = Pair::start("protocol.extensions = 'teller'", node, register).await.unwrap();
    pair.resolve("https://video.example/a").await;
    loop {
        let frame = pair.next_frame().await;
        if frame.kind == FrameKind::Binary {
            assert_eq!(frame.message.as_ref().unwrap().as_json(), r#"{"action":"news","slots":["hi",2]}"#);
            return assert_eq!(frame.payload.as_deref().unwrap(), b"\x93\xa4news\xa2hi\x02");
        }
    }
}

#[derive(Clone)]
struct Teller;

impl Extension for Teller {
    fn started(&mut self, session: &mut Session, _: &Message, _: &Message) {
        if session.role() == Role::Node {
            session.send(Message::new("news").with("text", "hi").with("count", 2));
        }
    }
}
