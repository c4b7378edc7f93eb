use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};
use meshdog_core::anyhow::anyhow;
use meshdog_core::{Answer, Deadline, Request, Resolver, Result, Source, lock};
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use tower::Layer;

/// Lets requests that ask for the same thing share one trip, which lasts for as long as any of them waits.
#[derive(Clone, Copy, Debug)]
pub struct CoalesceLayer;

/// Whichever caller is polled drives the trip, so it needs no task of its own and ends with its last caller.
type Trip = BoxFuture<'static, (Result<Answer, String>, Arc<AtomicBool>)>;
type Trips = Arc<Mutex<HashMap<Arc<str>, (WeakShared<Trip>, Deadline)>>>;

impl Layer<Resolver> for CoalesceLayer {
    type Service = Resolver;

    fn layer(&self, inner: Resolver) -> Resolver {
        let trips = Trips::default();
        Resolver::from_fn(move |request| {
            join_or_start(&trips, request, &inner).map(|(outcome, is_claimed)| {
                let mut answer = outcome.map_err(|error| anyhow!(error))?;
                // The first to collect it is the one that caches it: whoever began the trip may have left.
                if is_claimed.swap(true, Relaxed) && answer.source == Source::Fresh {
                    answer.source = Source::Shared;
                }
                Ok(answer)
            })
        })
    }
}

fn join_or_start(trips: &Trips, request: Request, inner: &Resolver) -> Shared<Trip> {
    let key = request.key().clone();
    let mut under_way = lock(trips);
    if let Some((trip, deadline)) = under_way.get(&key)
        && let Some(trip) = trip.upgrade()
    {
        deadline.extend_to(request.deadline.at());
        return trip;
    }
    let (listing, deadline) = (Listing { trips: trips.clone(), key: key.clone() }, request.deadline.clone());
    let inner = inner.clone();
    let trip = async move {
        let _listing = listing;
        (inner.handle(request).await.map_err(|error| format!("{error:#}")), Arc::default())
    };
    let trip = trip.boxed().shared();
    under_way.extend(trip.downgrade().map(|weak| (key, (weak, deadline))));
    trip
}

/// Takes a trip off the list when it ends or is dropped.
struct Listing {
    trips: Trips,
    key: Arc<str>,
}

impl Drop for Listing {
    fn drop(&mut self) {
        lock(&self.trips).remove(&self.key);
    }
}
