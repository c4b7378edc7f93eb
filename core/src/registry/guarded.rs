//! Plugins behind a guard, so that a panic in one costs at most the call that caused it.

use super::{BoxLayer, Layered, Registry};
use crate::cache::Cache;
use crate::config::Endpoint;
use crate::extension::{Extension, Session};
use crate::handler::Handler;
use crate::message::{Layouts, Message};
use crate::panics::{guard, guard_future};
use crate::store::Store;
use crate::transport::{Connection, Listener, Transport};
use anyhow::Result;
use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use http::HeaderMap;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::SystemTime;
use tower::{Layer, Service};

#[derive(Clone)]
pub struct Guarded<T> {
    pub name: &'static str,
    pub inner: T,
}

impl Registry {
    /// Has `register` add layers, extensions, caches and transports that get no guard of their own, which would cost
    /// each request an allocation for each. A panic in one of them is put down to whatever called it.
    pub fn unguarded(&mut self, register: impl FnOnce(&mut Self)) {
        let guards = std::mem::replace(&mut self.guards, false);
        register(self);
        self.guards = guards;
    }
}

/// Hides the type of the layer called `name`, and puts each of its services behind a guard if `guards` is set.
pub fn box_layer<Inner, In: Send + 'static, Out: Send + 'static, L>(
    name: &'static str,
    guards: bool,
) -> impl Fn(L) -> BoxLayer<Inner, Handler<In, Out>>
where
    L: Layer<Inner, Service: Layered<In, Out>> + Send + Sync + 'static,
{
    move |layer| {
        Arc::new(move |beneath| {
            let inner = Handler::new(layer.layer(beneath));
            if guards { Handler::new(Guarded { name, inner }) } else { inner }
        })
    }
}

/// After a panic, the message goes on as it was.
impl<E: Extension> Extension for Guarded<E> {
    fn needs_hello(&self) -> bool {
        self.inner.needs_hello()
    }

    fn is_negotiated(&self) -> bool {
        self.inner.is_negotiated()
    }

    fn hello(&self, hello: &mut Message) {
        guard(self.name, || self.inner.hello(hello)).ok();
    }

    fn welcome(&self, welcome: &mut Message) {
        guard(self.name, || self.inner.welcome(welcome)).ok();
    }

    fn layouts(&self, layouts: &mut Layouts) -> Result<()> {
        guard(self.name, || self.inner.layouts(layouts))?
    }

    fn started(&mut self, session: &mut Session, hello: &Message, welcome: &Message) {
        guard(self.name, || self.inner.started(session, hello, welcome)).ok();
    }

    fn incoming(&mut self, session: &mut Session, message: Message) -> Option<Message> {
        guard(self.name, || self.inner.incoming(session, message.clone())).unwrap_or(Some(message))
    }

    fn outgoing(&mut self, session: &mut Session, message: Message) -> Option<Message> {
        guard(self.name, || self.inner.outgoing(session, message.clone())).unwrap_or(Some(message))
    }

    fn abandoned(&mut self, session: &mut Session, id: &str) {
        guard(self.name, || self.inner.abandoned(session, id)).ok();
    }
}

/// A panic is an error.
impl<In, Out: Send + 'static> Service<In> for Guarded<Handler<In, Out>> {
    type Response = Out;
    type Error = anyhow::Error;
    type Future = BoxFuture<'static, Result<Out>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        guard(self.name, || self.inner.poll_ready(cx))?
    }

    fn call(&mut self, input: In) -> Self::Future {
        match guard(self.name, || self.inner.call(input)) {
            Ok(future) => guard_future(self.name, future).map(|outcome| outcome?).boxed(),
            Err(panicked) => ready(Err(panicked.into())).boxed(),
        }
    }
}

/// A panic is a miss.
#[async_trait]
impl<C: Cache> Cache for Guarded<C> {
    async fn get(&self, key: &str) -> Option<Arc<str>> {
        guard_future(self.name, self.inner.get(key)).await.ok()?
    }

    async fn put(&self, key: &str, value: Arc<str>, expires: SystemTime) {
        guard_future(self.name, self.inner.put(key, value, expires)).await.ok();
    }

    async fn remove(&self, key: &str) {
        guard_future(self.name, self.inner.remove(key)).await.ok();
    }

    async fn flush(&self) {
        guard_future(self.name, self.inner.flush()).await.ok();
    }

    fn is_shared(&self) -> bool {
        self.inner.is_shared()
    }

    fn store(&self) -> Option<&dyn Store> {
        self.inner.store()
    }
}

/// A panic is a failure to dial or to listen.
#[async_trait]
impl<T: Transport> Transport for Guarded<T> {
    async fn dial(&self, endpoint: &Endpoint, headers: HeaderMap) -> Result<Connection> {
        guard_future(self.name, self.inner.dial(endpoint, headers)).await?
    }

    async fn listen(&self, endpoint: &Endpoint) -> Result<Box<dyn Listener>> {
        guard_future(self.name, self.inner.listen(endpoint)).await?
    }

    fn is_encrypted(&self, endpoint: &Endpoint) -> bool {
        self.inner.is_encrypted(endpoint)
    }
}
