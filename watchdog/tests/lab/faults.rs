//! The link layer `faults`, on virtual time.

use meshdog::compose::Setup;
use meshdog::config::Settings;
use meshdog::futures_util::future::join_all;
use meshdog::futures_util::{SinkExt, StreamExt};
use meshdog::http::HeaderMap;
use meshdog::testkit::{Pair, context};
use meshdog::{Endpoint, Frame, FrameKind, Result, Transport, Upgrade};
use meshdog_transport_embedded::Embedded;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

const FRAMES: u8 = 200;
const DIRECTIONS: [&str; 2] = ["sent", "received"];

/// What arrives when the frames 0, 1, 2 and so on, of one byte each, cross the layer in `direction`.
async fn cross(options: &str, direction: &str) -> Result<Vec<u8>> {
    let registry =
        Setup::new(Settings::default().with_toml(&format!("[plugins.faults]\n{options}"))?, |_| {})?.registry;
    let upgrader = registry.link_layers("layers.link", &["faults".into()], &context("unused".as_ref()))?;
    let endpoint: Endpoint = "embedded:".parse()?;
    let transport = Arc::new(Embedded::default());
    let mut listener = transport.listen(&endpoint).await?;
    let accept = async { listener.accept().await?.accept(HeaderMap::new()).await };
    let (faulty, plain) =
        tokio::try_join!(upgrader.handle(Upgrade::dial(transport, endpoint, HeaderMap::new())), accept)?;
    let (mut sender, receiver) = if direction == "sent" { (faulty.link, plain) } else { (plain, faulty.link) };
    let send = async move {
        for number in 0..FRAMES {
            sender.feed(Frame::new(FrameKind::Binary, vec![number])).await?;
        }
        sender.close().await
    };
    let arrived = receiver.take_while(|frame| std::future::ready(frame.is_ok())).map(|frame| frame.unwrap().payload[0]);
    Ok(tokio::join!(send, arrived.collect()).1)
}

fn all() -> Vec<u8> {
    (0..FRAMES).collect()
}

#[tokio::test(start_paused = true)]
async fn each_fault_does_what_it_says_in_both_directions() {
    for direction in DIRECTIONS {
        let cross = async |options| cross(options, direction).await.unwrap();
        assert_eq!(cross("").await, all());
        assert_eq!(cross("drop = 1").await, [0], "the first frame is spared");
        assert_eq!(cross("cut = 1\nspare = 3").await, [0, 1, 2]);
        assert_eq!(cross("double = 1\nspare = 0").await, Vec::from_iter(all().into_iter().flat_map(|it| [it, it])));
        let corrupted = cross("corrupt = 1\nspare = 0").await;
        let flips = Vec::from_iter(corrupted.iter().zip(all()).map(|(got, sent)| (got ^ sent).count_ones()));
        assert_eq!(flips, [1; FRAMES as usize]);
        assert!((130..170).contains(&cross("drop = 0.25").await.len()));

        let started = Instant::now();
        assert_eq!(cross("delay = 1\nmax_delay = '1s'").await, all(), "a delay keeps the order");
        assert!((Duration::from_secs(80)..Duration::from_secs(120)).contains(&started.elapsed()));
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_chosen_direction_is_harmed() {
    for chosen in DIRECTIONS {
        for direction in DIRECTIONS {
            let arrived = cross(&format!("drop = 1\ndirection = '{chosen}'"), direction).await.unwrap();
            assert_eq!(arrived == all(), chosen != direction);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_seed_gives_the_same_faults_again() {
    let run = async |seed| {
        cross(&format!("seed = {seed}\ndrop = 0.1\ndouble = 0.1\ncorrupt = 0.1\ndelay = 0.1"), "sent").await.unwrap()
    };
    assert_eq!(run(1).await, run(1).await);
    assert_ne!(run(1).await, run(2).await);
}

#[tokio::test]
async fn a_chance_over_one_is_explained() {
    assert!(cross("drop = 5", "sent").await.unwrap_err().to_string().contains("`drop` is a chance from 0 to 1"));
}

#[tokio::test(start_paused = true)]
async fn callers_get_their_own_answers_or_refusals_over_a_faulty_link() {
    for seed in 0..5 {
        let faults = format!("seed = {seed}, drop = 0.03, delay = 0.1, double = 0.1, cut = 0.01");
        let config = format!("layers.link = ['faults', 'compression']\nplugins.faults = {{ {faults} }}");
        let pair = Pair::start(&config, "layers.link = 'compression'", |_| {}).await.unwrap();
        let urls = Vec::from_iter((0..40).map(|page| format!("https://video.example/{page}")));
        let answers = join_all(urls.iter().map(|url| pair.resolve(url))).await;
        let resolved = Vec::from_iter(urls.iter().zip(&answers).filter(|(_, answer)| answer.action() == "resolved"));
        assert!(resolved.len() > 20 && resolved.iter().all(|(url, answer)| answer.str("url").unwrap() == **url));
        assert!(pair.watchdog.dispatcher().context().monitor.status().plugins["faults_injected"] > 0);
        pair.stop().await;
    }
}
