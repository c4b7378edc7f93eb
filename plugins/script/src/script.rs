//! A program at work in one process: its variables, its links and its timers.

use crate::program::Program;
use crate::values::Scale;
use meshdog_core::session::Broadcast;
use meshdog_core::video::ResolveCache;
use meshdog_core::{Context, Role, Throttle, lock};
use rhai::{Dynamic, Scope};
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};

/// State is weighed after each call or, once it holds many values, after every so many calls, up to this.
const MOST_CALLS_UNWEIGHED: usize = 64;
const VALUES_WEIGHED_PER_CALL: usize = 64;

/// The scripts of one config. Their timers end when this is dropped.
pub struct Scripts {
    pub all: Vec<Arc<Script>>,
    _end: DropGuard,
}

pub struct Script {
    pub program: Arc<Program>,
    /// Held for the length of a call, so that a script runs on one thread at a time.
    pub variables: Mutex<State<Scope<'static>>>,
    pub resolves: ResolveCache,
    pub timers: Arc<Semaphore>,
    /// Held by whatever goes on after a wait, so that however many are due, callers are served between any two.
    pub timer_turn: tokio::sync::Mutex<()>,
    pub ended: CancellationToken,
    watchdog_links: Broadcast,
    node_links: Broadcast,
    complaints: Mutex<Throttle>,
}

/// What lasts from one call to the next.
pub struct State<T> {
    pub value: T,
    calls_until_weighed: usize,
}

impl Scripts {
    pub fn new(programs: &[Arc<Program>], context: &Context) -> Self {
        let ended = CancellationToken::new();
        let script = |program: &Arc<Program>| Script {
            program: program.clone(),
            variables: State::new(program.variables.clone()).into(),
            resolves: context.resolves(),
            timers: Semaphore::new(program.limits.timers.get() as usize).into(),
            timer_turn: Default::default(),
            ended: ended.clone(),
            watchdog_links: Broadcast::default(),
            node_links: Broadcast::default(),
            complaints: Mutex::default(),
        };
        Self { all: programs.iter().map(script).map(Arc::new).collect(), _end: ended.drop_guard() }
    }
}

impl Script {
    /// The links on which it is at the end `role`. A watchdog with an embedded node has both.
    pub fn links(&self, role: Role) -> &Broadcast {
        match role {
            Role::Watchdog => &self.watchdog_links,
            Role::Node => &self.node_links,
        }
    }

    /// Logs a fault at a limited rate, since a script may fail on every request.
    pub fn complain(&self, fault: impl Display) {
        if lock(&self.complaints).allows() {
            tracing::warn!("{fault:#}");
        }
    }

    /// Logs a fault that is found outside the script, in what `function` returned.
    pub fn complain_of(&self, function: &str, fault: impl Display) {
        self.complain(format_args!("{}: what `{function}` returned is not used: {fault:#}", self.program.name));
    }
}

impl<T> State<T> {
    pub fn new(value: T) -> Self {
        Self { value, calls_until_weighed: 0 }
    }

    /// Counts a call. Returns whether the state is found to be over `limit` bytes.
    pub fn has_outgrown(&mut self, limit: usize, fits: impl FnOnce(&T, &mut Scale) -> bool) -> bool {
        if self.calls_until_weighed > 0 {
            self.calls_until_weighed -= 1;
            return false;
        }
        let mut scale = Scale::up_to(limit);
        let fits = fits(&self.value, &mut scale);
        self.calls_until_weighed = MOST_CALLS_UNWEIGHED.min(scale.count / VALUES_WEIGHED_PER_CALL);
        !fits
    }
}

/// What a link's state starts as.
pub fn empty_map() -> Dynamic {
    Dynamic::from_map(rhai::Map::new())
}
