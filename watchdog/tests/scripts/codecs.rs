//! A codec with state for each link: examples/string-table.

#[path = "../../../examples/string-table/src/table.rs"]
mod table;

use crate::support::*;
use meshdog::compose::{NodeStack, Setup, WatchdogStack};
use meshdog::config::Settings;
use meshdog::{Codec, Layouts, Message, NoOptions};
use table::Table;

fn setup(folder: &Home, config: &str) -> Setup {
    let base = format!(
        "state_dir = {:?}\ncompanions = []\nupstream.accept_formats = 'table'
         node = {{ listen = 'ws://127.0.0.1:0/mesh', engines = 'test', gateway = 'none' }}\n{config}",
        folder.path("state")
    );
    let setup = Setup::new(Settings::default().with_toml(&base).unwrap(), |registry| {
        registry.codec("table", "", |_: NoOptions, _| Ok(Table::default()));
        registry.engine("test", "", |_: NoOptions, _| Ok(Instant::default()));
    });
    setup.unwrap()
}

#[test]
fn what_was_sent_is_not_sent_again() {
    let layouts = Layouts::default();
    let [sender, receiver] = [(); 2].map(|()| Table::default().for_link().unwrap());
    let sizes = ["1", "2"].map(|id| {
        let message = Message::new("resolved").with_str("id", id).with_str("url", "https://cdn.example/a");
        let payload = sender.encode(&message, &layouts).unwrap();
        assert_eq!(receiver.decode(&payload, &layouts).unwrap(), message);
        payload.len()
    });
    assert!(sizes[1] * 4 < sizes[0], "{sizes:?}");
}

#[tokio::test]
async fn each_link_and_each_direction_has_its_own_table() {
    let homes = [(); 3].map(|()| Home::new(""));
    let v4 = "protocol.subprotocols = 'whyknot-v4'";
    let node = NodeStack::compose(&setup(&homes[0], v4)).unwrap().start().await.unwrap();
    let mut watchdogs = Vec::new();
    for (home, config) in homes[1..].iter().zip(["", v4]) {
        let setup = setup(home, &format!("upstream.urls = '{}'\n{config}", node.endpoints[0]));
        watchdogs.push(WatchdogStack::compose(&setup).unwrap().start().await.unwrap().0);
    }
    for round in 0..10 {
        for watchdog in &watchdogs {
            let url = format!("https://video.example/{round}");
            assert_eq!(watchdog.resolve(&url).await.unwrap().url, playback(&url));
        }
    }
    for watchdog in &watchdogs {
        assert_eq!(watchdog.dispatcher().context().monitor.status().link.unwrap().format, "table");
    }
}
