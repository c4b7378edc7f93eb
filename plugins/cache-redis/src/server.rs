//! The connection to Redis, and the task that keeps it up and works off the backlog.

use crate::backlog::{Backlog, Entry, Write};
use anyhow::{Context, Error, Result, anyhow};
use meshdog_core::lock;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ConnectionAddr, RedisResult, cmd};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

/// The least time allowed for what no caller waits for: connecting and writing.
const PATIENCE: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// A ping this often keeps the server's `timeout` from closing an idle connection, and notices a restart.
const KEEPALIVE: Duration = Duration::from_secs(5);
/// Trouble is over once there has been none for this long, so a server that flaps is reported once.
const CALM: Duration = Duration::from_secs(5);
const BATCH: usize = 256;

#[derive(Clone)]
enum State {
    /// The first attempt to connect, which is the only one that a read waits for.
    Starting,
    Up(MultiplexedConnection),
    Down,
}

pub struct Server {
    client: Client,
    read_timeout: Duration,
    pub backlog: Mutex<Backlog>,
    state: watch::Sender<State>,
    /// Wakes the task: there is a write to send, or a read has failed.
    work: Notify,
    /// When a connection last failed. It also wakes `flush` after each batch.
    progress: watch::Sender<Option<Instant>>,
    last_trouble: Mutex<Option<Instant>>,
}

impl Server {
    pub fn new(client: Client, read_timeout: Duration) -> Self {
        Self {
            client,
            read_timeout,
            backlog: Mutex::default(),
            state: watch::Sender::new(State::Starting),
            work: Notify::new(),
            progress: watch::Sender::new(None),
            last_trouble: Mutex::default(),
        }
    }

    pub async fn read(&self, name: &str) -> Option<Vec<u8>> {
        let get = async {
            let mut states = self.state.subscribe();
            let started = states.wait_for(|state| !matches!(state, State::Starting)).await;
            let Ok(State::Up(mut connection)) = started.map(|state| state.clone()) else {
                return Ok(None);
            };
            match cmd("GET").arg(name).query_async(&mut connection).await {
                Err(error) if error.code() == Some("WRONGTYPE") => Ok(None),
                other => other,
            }
        };
        within(self.read_timeout, get).await.unwrap_or_else(|error| {
            // A first connection that is merely slow is no trouble.
            if matches!(self.state.send_replace(State::Down), State::Up(_)) {
                self.report(&error);
                self.work.notify_one();
            }
            None
        })
    }

    pub fn write(&self, name: String, entry: Option<Entry>) {
        lock(&self.backlog).push(name, entry);
        self.work.notify_one();
    }

    /// Waits until the backlog is empty, or Redis proves unable to take it.
    pub async fn flush(&self) {
        let mut progress = self.progress.subscribe();
        let began = Instant::now();
        let done = progress.wait_for(|&failed| failed > Some(began) || lock(&self.backlog).is_empty());
        timeout(PATIENCE, done).await.ok();
    }

    /// Counts the keys that start with `prefix`, and perhaps deletes them, on a connection of its own.
    pub async fn scan(&self, prefix: &str, deletes: bool) -> Result<u64> {
        let pattern: String = prefix.chars().flat_map(|it| ['\\', it]).chain(['*']).collect();
        let scan = async {
            let mut connection = self.connect().await?;
            let mut cursor = 0_u64;
            let mut count = 0;
            loop {
                let mut step = cmd("SCAN");
                step.arg(cursor).arg("MATCH").arg(&pattern).arg("COUNT").arg(BATCH);
                let names: Vec<Vec<u8>>;
                (cursor, names) = within(self.patience(), step.query_async(&mut connection)).await?;
                count += names.len() as u64;
                if deletes && !names.is_empty() {
                    within(self.patience(), cmd("DEL").arg(names).exec_async(&mut connection)).await?;
                }
                if cursor == 0 {
                    return Result::<_>::Ok(count);
                }
            }
        };
        self.load_roots().await;
        scan.await.with_context(|| format!("Redis at {}", self.address()))
    }

    pub async fn keep(self: Arc<Self>) {
        self.load_roots().await;
        let mut retry = FIRST_RETRY;
        loop {
            let began = Instant::now();
            let Err(error) = self.serve().await;
            self.state.send_replace(State::Down);
            self.progress.send_replace(Some(Instant::now()));
            self.report(&error);
            if began.elapsed() > CALM {
                retry = FIRST_RETRY;
            }
            sleep(retry).await;
            retry = (retry * 2).min(LONGEST_RETRY);
        }
    }

    /// The library reads the platform's roots on its first TLS connection, blocking. So that one is made elsewhere.
    async fn load_roots(&self) {
        if matches!(self.address(), ConnectionAddr::TcpTls { .. }) {
            let client = self.client.clone();
            let connect = move || client.get_connection_with_timeout(FIRST_RETRY).is_ok();
            timeout(PATIENCE, tokio::task::spawn_blocking(connect)).await.ok();
        }
    }

    async fn connect(&self) -> Result<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        within(self.patience(), self.client.get_multiplexed_async_connection_with_config(&config)).await
    }

    /// One connection's life.
    async fn serve(&self) -> Result<Infallible> {
        let mut connection = self.connect().await?;
        self.probe(&mut connection).await?;
        self.state.send_replace(State::Up(connection.clone()));
        while matches!(*self.state.borrow(), State::Up(_)) {
            let batch = lock(&self.backlog).batch(BATCH);
            if !batch.is_empty() {
                self.send(&batch, &mut connection).await?;
                lock(&self.backlog).confirm(&batch);
                self.progress.send_modify(|_| {});
            } else if timeout(KEEPALIVE, self.work.notified()).await.is_err() {
                self.probe(&mut connection).await?;
            }
        }
        Err(anyhow!("a read failed"))
    }

    /// Redis counts as up only while it is quick enough for reads, so callers do not pay to find that out.
    async fn probe(&self, connection: &mut MultiplexedConnection) -> Result<()> {
        within(self.read_timeout, cmd("PING").exec_async(connection)).await
    }

    async fn send(&self, batch: &[Write], connection: &mut MultiplexedConnection) -> Result<()> {
        let mut pipeline = redis::pipe();
        for Write { name, entry, .. } in batch {
            // A lifetime rather than a time, so that the server's clock does not matter. It must be over zero.
            let lifetime = |entry: &Entry| entry.expires.duration_since(SystemTime::now()).ok();
            match entry.as_ref().and_then(|entry| Some((entry, lifetime(entry)?.as_millis()))) {
                Some((entry, milliseconds @ 1..)) => pipeline
                    .cmd("SET")
                    .arg(name)
                    .arg(entry.stored())
                    .arg("PX")
                    .arg(u32::try_from(milliseconds).unwrap_or(u32::MAX)),
                _ => pipeline.cmd("DEL").arg(name),
            };
        }
        let write = async {
            match pipeline.exec_async(connection).await {
                Ok(()) if batch.iter().any(|write| write.entry.is_some()) => self.report_health(),
                Ok(()) => {}
                Err(error) if error.is_io_error() => return Err(error),
                Err(error) => {
                    // A full server refuses SET but takes DEL, and the values being replaced must go.
                    self.report(&Error::msg(error.to_string()));
                    let names = Vec::from_iter(batch.iter().map(|write| &write.name));
                    cmd("DEL").arg(names).exec_async(connection).await?;
                }
            }
            Ok(())
        };
        within(self.patience(), write).await
    }

    fn report(&self, error: &Error) {
        if lock(&self.last_trouble).replace(Instant::now()).is_none() {
            // A pipeline's error has a part for each command.
            tracing::warn!(
                "Redis at {} is failing, so answers are not shared for now: {:.200}",
                self.address(),
                error.to_string()
            );
        }
    }

    fn report_health(&self) {
        if lock(&self.last_trouble).take_if(|last| last.elapsed() > CALM).is_some() {
            tracing::info!("Redis at {} works again", self.address());
        }
    }

    pub fn address(&self) -> &ConnectionAddr {
        self.client.get_connection_info().addr()
    }

    fn patience(&self) -> Duration {
        self.read_timeout.max(PATIENCE)
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = RedisResult<T>>) -> Result<T> {
    let outcome = timeout(limit, call).await.ok();
    Ok(outcome.with_context(|| format!("no answer in {limit:?}; see plugins.redis.timeout"))??)
}
