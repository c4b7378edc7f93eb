use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};
use meshdog_core::anyhow::anyhow;
use meshdog_core::request::{Deadline, Following, Progress, Source};
use meshdog_core::route::Route;
use meshdog_core::{Answer, Request, Resolver, Result, lock};
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use tower::Layer;

/// Lets requests that ask for the same thing share one trip, which lasts for as long as any of them waits.
#[derive(Clone, Copy, Debug)]
pub struct CoalesceLayer;

/// Whichever caller is polled drives the trip, so it needs no task of its own and ends with its last caller.
type Trip = BoxFuture<'static, (Result<Answer, String>, Arc<AtomicBool>)>;
type Trips = Arc<Mutex<HashMap<Key, Listed>>>;
/// A request's route, and what it asks.
type Key = (Option<usize>, Arc<str>);

struct Listed {
    trip: WeakShared<Trip>,
    deadline: Deadline,
    progress: Progress,
    /// Set by the first caller to collect the answer. It also tells this trip from a later one with the same key.
    is_claimed: Arc<AtomicBool>,
}

impl Layer<Resolver> for CoalesceLayer {
    type Service = Resolver;

    fn layer(&self, inner: Resolver) -> Resolver {
        let trips = Trips::default();
        Resolver::from_fn(move |request| {
            let (trip, following) = join_or_start(&trips, request, &inner);
            trip.map(|(outcome, is_claimed)| {
                drop(following);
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

fn join_or_start(trips: &Trips, request: Request, inner: &Resolver) -> (Shared<Trip>, Option<Following>) {
    let key = (request.route.as_ref().map(Route::index), request.key().clone());
    let mut under_way = lock(trips);
    if let Some(listed) = under_way.get(&key)
        && let Some(trip) = listed.trip.upgrade()
    {
        listed.deadline.extend_to(request.deadline.at());
        return (trip, request.progress.follow(&listed.progress));
    }
    let is_claimed = Arc::<AtomicBool>::default();
    let listing = Listing { trips: trips.clone(), key: key.clone(), is_claimed: is_claimed.clone() };
    let deadline = request.deadline.clone();
    let progress = request.progress.clone();
    let inner = inner.clone();
    let trip = async move {
        let listing = listing;
        (inner.handle(request).await.map_err(|error| format!("{error:#}")), listing.is_claimed.clone())
    };
    let trip = trip.boxed().shared();
    under_way.extend(trip.downgrade().map(|trip| (key, Listed { trip, deadline, progress, is_claimed })));
    (trip, None)
}

/// Takes a trip off the list when it ends or is dropped.
struct Listing {
    trips: Trips,
    key: Key,
    is_claimed: Arc<AtomicBool>,
}

impl Drop for Listing {
    fn drop(&mut self) {
        let mut under_way = lock(&self.trips);
        // While this trip was being dropped, another thread may have begun its successor.
        if under_way.get(&self.key).is_some_and(|listed| Arc::ptr_eq(&listed.is_claimed, &self.is_claimed)) {
            under_way.remove(&self.key);
        }
    }
}
