//! The contracts of the plugins that need both ends of a link.

use super::pair::Pair;
use futures_util::future::join_all;
use meshdog_core::fields::ID;
use meshdog_core::fields::refusal::REASON;
use meshdog_core::protocol::{action, reason};
use meshdog_core::video::Policy;
use meshdog_core::video::fields::URL;
use meshdog_core::video::fields::resolved::ENGINE;
use meshdog_core::{Message, Registry};
use std::collections::BTreeSet;
use std::time::Duration;

/// One format that carries fields by name, and one that carries them in slots.
const FORMATS: [&str; 2] = ["json", "msgpack"];
const CALLERS: usize = 8;

/// Checks plugins by name, each in a [`Pair`] whose config turns it on.
///
/// ```no_run
/// # fn register(_: &mut meshdog::Registry) {}
/// # async fn test() {
/// meshdog::testkit::Kit::new(register).with_config("plugins.cap.height = 480").check_request_layer("cap").await;
/// # }
/// ```
pub struct Kit<R> {
    register: R,
    config: String,
}

impl<R: Fn(&mut Registry)> Kit<R> {
    /// A kit for the built-in plugins and those that `register` adds.
    pub fn new(register: R) -> Self {
        Self { register, config: String::new() }
    }

    /// Gives both ends this TOML too, such as the plugin's options.
    pub fn with_config(self, config: &str) -> Self {
        Self { config: config.into(), ..self }
    }

    /// In each kind of format, the extension is on if both ends list it and off if one does, and callers are served.
    pub async fn check_extension(&self, name: &str) {
        let listed = format!("protocol.extensions = ['{name}']");
        for format in FORMATS {
            for (watchdog, node) in [(&*listed, &*listed), (&listed, ""), ("", &listed)] {
                let pair = self.pair(&offering(format, watchdog), node).await;
                check_callers(&pair).await;
                let link = pair.link().expect("the link stays up");
                let is_on = link.extensions.iter().any(|extension| extension == name);
                assert_eq!(is_on, watchdog == node, "it is on only where both ends list it");
                pair.stop().await;
            }
        }
    }

    /// Callers are served through the layer in both roles, and it ends the work of one that leaves.
    pub async fn check_request_layer(&self, name: &str) {
        let cancels = "protocol.extensions = ['resolve_cancel']";
        let in_watchdog = format!("{cancels}\nlayers.request = ['{name}', 'reconnect']");
        let in_node = format!("{cancels}\nlayers.node = ['{name}']");
        for (watchdog, node) in [(&*in_watchdog, cancels), (cancels, &in_node)] {
            let pair = self.pair(watchdog, node).await;
            check_callers(&pair).await;
            pair.until_hanging(0).await;
            pair.stop().await;
        }
    }

    /// Callers are served whether both ends have the layer or one has, and beside the built-in compression.
    pub async fn check_link_layer(&self, name: &str) {
        let alone = format!("layers.link = ['{name}']");
        let other = if name == "compression" { "logging" } else { "compression" };
        let stacked = format!("layers.link = ['{name}', '{other}']");
        for (watchdog, node) in [(&*alone, &*alone), (&alone, ""), ("", &alone), (&stacked, &stacked)] {
            let pair = self.pair(watchdog, node).await;
            check_callers(&pair).await;
            pair.stop().await;
        }
    }

    /// In each kind of format, `request` is served. One with no fields is answered too, and so is one to a node
    /// that lacks the action.
    pub async fn check_action(&self, request: Message) {
        let name = request.action();
        let listed = format!("protocol.actions = ['{name}']");
        let ask = async |pair: &Pair, request: &Message| {
            let answer = pair.ask(request.clone().and(ID, "caller")).await?;
            assert_eq!(ID.text(&answer), "caller", "an answer has its caller's id");
            assert_ne!(REASON.text(&answer), reason::CLIENT_DEADLINE_EXCEEDED, "it sends one of its `answers` in time");
            Some(answer)
        };
        let mut fields = Vec::new();
        for format in FORMATS {
            let pair = self.pair(&offering(format, &listed), &listed).await;
            let answer = ask(&pair, &request).await.unwrap_or_default();
            assert_ne!(answer.action(), action::FALLBACK_NATIVE, "the request is served: {answer:?}");
            fields.push(BTreeSet::from_iter(answer.fields().map(|(name, _)| name.into_owned())));
            ask(&pair, &Message::new(&name)).await;
            check_callers(&pair).await;
            pair.stop().await;
        }
        assert_eq!(fields[0], fields[1], "each field of its answer has a slot in its layout");
        let pair = self.pair(&listed, "").await;
        ask(&pair, &request).await;
        check_callers(&pair).await;
        pair.stop().await;
    }

    /// The engine resolves `url`, which may be on loopback, for several callers and after one has left, and it stops.
    pub async fn check_engine(&self, name: &str, url: &str) {
        let open = "policy.allow_private_addresses = true\nprotocol.extensions = ['resolve_cancel']";
        let pair = self.pair(open, &format!("{open}\nnode.engines = ['{name}']\nnode.limits.queue_wait = '1m'")).await;
        let check = async || {
            let answer = pair.resolve(url).await;
            assert_eq!(answer.action(), action::RESOLVED, "it resolves the URL: {answer:?}");
            assert_eq!(ENGINE.text(&answer), name, "the answer is its own");
            assert_eq!(Policy::open().check_playable(&URL.text(&answer)), Ok(()), "a player can open its URL");
        };
        check().await;
        tokio::time::timeout(Duration::from_millis(1), pair.resolve(url)).await.ok();
        join_all((0..CALLERS).map(|_| check())).await;
        pair.stop().await;
    }

    async fn pair(&self, watchdog: &str, node: &str) -> Pair {
        let started = Pair::layered(&[&self.config, watchdog], &[&self.config, node], &self.register).await;
        started.unwrap_or_else(|error| panic!("both ends start: {error:#}"))
    }
}

fn offering(format: &str, config: &str) -> String {
    format!("upstream.accept_formats = ['{format}']\n{config}")
}

/// What every caller is promised, whatever stands between it and the engine.
async fn check_callers(pair: &Pair) {
    let check = async |url: String| {
        let answer = pair.resolve(&url).await;
        let is_own = answer.action() == action::RESOLVED && URL.text(&answer) == url && ID.text(&answer) == url;
        assert!(is_own, "each caller gets its own answer: {:.300}", answer.as_json());
    };
    let page = |name: &str| format!("https://video.example/{name}");
    let beside_a_slow_one = async {
        pair.until_hanging(1).await;
        join_all((0..2 * CALLERS).map(|caller| check(page(&(caller % CALLERS).to_string())))).await;
    };
    let hanging = page("hang");
    tokio::select! {
        answer = pair.resolve(&hanging) => panic!("a caller waits for the engine, and does not get {answer:?}"),
        () = beside_a_slow_one => {}
    }
    let refusal = pair.resolve(&page("refuse")).await;
    assert_eq!(REASON.text(&refusal), reason::ALL_CONFIGS_FAILED, "a refusal reaches its caller: {refusal:?}");
    check(page("after")).await;
    let links = pair.watchdog.dispatcher().context().monitor.status().links_opened;
    assert_eq!(links, 1, "the link never drops");
}
