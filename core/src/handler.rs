//! The tower service that layers wrap.

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use std::any::Any;
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt};

/// A tower service of any type, which is cheap to clone.
///
/// One that holds a tower service is ready when that is, so `LoadShed` over `ConcurrencyLimit` sheds. One that is
/// made from a function is always ready, and waits for what is beneath it within its call.
pub struct Handler<In, Out>(Inner<In, Out>);

/// Cloning a boxed service copies every layer beneath it, for each request. A function ends that chain.
enum Inner<In, Out> {
    Function(Arc<dyn Fn(In) -> BoxFuture<'static, Result<Out>> + Send + Sync>),
    Service(BoxCloneSyncService<In, Out, anyhow::Error>),
}

impl<In: Send + 'static, Out: 'static> Handler<In, Out> {
    /// A service from an async function.
    pub fn from_fn<F: Future<Output = Result<Out>> + Send + 'static>(
        call: impl Fn(In) -> F + Send + Sync + 'static,
    ) -> Self {
        Self(Inner::Function(Arc::new(move |input| call(input).boxed())))
    }

    /// Hides the type of `service`.
    pub fn new<S>(service: S) -> Self
    where
        S: Service<In, Response = Out, Error: Into<BoxError>, Future: Send> + Clone + Send + Sync + 'static,
    {
        if let Some(handler) = (&service as &dyn Any).downcast_ref::<Self>() {
            return handler.clone();
        }
        let service = service.map_err(|error| anyhow::Error::from_boxed(error.into()));
        Self(Inner::Service(BoxCloneSyncService::new(service)))
    }

    /// This service with an async function in front, which is given each input and the service itself.
    pub fn wrap<F: Future<Output = Result<Out>> + Send + 'static>(
        self,
        around: impl Fn(In, Self) -> F + Send + Sync + 'static,
    ) -> Self {
        Self::from_fn(move |input| around(input, self.clone()))
    }

    /// Calls the service, once it is ready.
    pub fn handle(&self, input: In) -> BoxFuture<'static, Result<Out>> {
        match &self.0 {
            Inner::Function(call) => call(input),
            Inner::Service(service) => service.clone().oneshot(input).boxed(),
        }
    }
}

impl<In, Out> Clone for Handler<In, Out> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Inner::Function(call) => Inner::Function(call.clone()),
            Inner::Service(service) => Inner::Service(service.clone()),
        })
    }
}

impl<In, Out> Service<In> for Handler<In, Out> {
    type Response = Out;
    type Error = anyhow::Error;
    type Future = BoxFuture<'static, Result<Out>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        match &mut self.0 {
            Inner::Function(_) => Poll::Ready(Ok(())),
            Inner::Service(service) => service.poll_ready(cx),
        }
    }

    fn call(&mut self, input: In) -> Self::Future {
        match &mut self.0 {
            Inner::Function(call) => call(input),
            Inner::Service(service) => service.call(input),
        }
    }
}
