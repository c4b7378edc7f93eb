//! What the layer `coalesce` does at moments that a whole watchdog cannot be made to meet.

use futures_util::FutureExt;
use futures_util::future::pending;
use meshdog_core::{Message, Request, Resolver, lock};
use meshdog_layers::CoalesceLayer;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use tower::Layer;

struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|act| act());
    }
}

#[test]
fn a_trip_that_is_being_dropped_leaves_its_successor_listed() {
    let trips = Arc::new(AtomicUsize::new(0));
    let while_dropping = Arc::new(Mutex::new(OnDrop(None)));
    let node = Resolver::from_fn({
        let trips = trips.clone();
        let while_dropping = while_dropping.clone();
        move |_| {
            trips.fetch_add(1, Relaxed);
            let on_drop = OnDrop(lock(&while_dropping).0.take());
            async move {
                let _on_drop = on_drop;
                pending().await
            }
        }
    });
    let coalescing = CoalesceLayer.layer(node);
    let ask = move || {
        let mut call = coalescing.handle(Request::new(Message::new("resolve").with("url", "https://video.example/")));
        assert!((&mut call).now_or_never().is_none());
        call
    };

    // It asks at the moment at which another thread could: when the first trip is dead, and still listed.
    let successor = Arc::new(Mutex::new(None));
    lock(&while_dropping).0 = Some(Box::new({
        let successor = successor.clone();
        let ask = ask.clone();
        move || *lock(&successor) = Some(ask())
    }));
    drop(ask());
    assert_eq!(trips.load(Relaxed), 2);

    let _third = ask();
    assert_eq!(trips.load(Relaxed), 2, "the third caller shares the second trip");
}
