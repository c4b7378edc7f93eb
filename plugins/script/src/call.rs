//! Running a script's function, and what the function may reach meanwhile.

use crate::script::{Script, State, empty_map};
use crate::values::{returned_message, to_map};
use anyhow::{Context, Result, ensure};
use futures_util::future::{OptionFuture, join_all};
use meshdog_core::fields::request::WRAPPER_DEADLINE_MS;
use meshdog_core::fields::{ID, PROTOCOL_VERSION};
use meshdog_core::request::Progress;
use meshdog_core::{Dispatcher, Message, Outbox, Request, Role, lock};
use rhai::{Dynamic, FnPtr};
use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::task::yield_now;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

thread_local! {
    /// The call that runs on this thread, for meshdog's functions to find.
    static RUNNING: RefCell<Option<(Call, Effects)>> = const { RefCell::new(None) };
}

/// What a hook may reach. Its timers, and what follows its waits, reach the same.
#[derive(Clone)]
pub struct Call {
    pub script: Arc<Script>,
    pub role: Role,
    pub link: Option<Arc<Link>>,
    pub progress: Option<Progress>,
    pub asker: Option<Arc<Asker>>,
}

/// One end of one link.
pub struct Link {
    pub outbox: Outbox,
    /// The script's `this`.
    pub state: Mutex<State<Dynamic>>,
    pub closed: CancellationToken,
}

/// Makes requests for a script.
pub struct Asker {
    pub dispatcher: Dispatcher,
    /// The request on whose behalf they are made.
    pub parent: Option<Request>,
    /// How many more may be made.
    pub allowance: AtomicU32,
}

/// What a function asked for, to be done once it has returned.
#[derive(Default)]
pub struct Effects {
    pub may_wait: bool,
    pub wait: Option<(Wait, FnPtr)>,
    pub consumes: bool,
    pub cancels: Vec<String>,
}

pub enum Wait {
    For(Duration),
    Answer(Box<Request>),
    Answers(Vec<Request>),
}

/// Has `act` work on the call that is running.
pub fn with_running<T>(act: impl FnOnce(&Call, &mut Effects) -> Result<T>) -> Result<T> {
    RUNNING.with_borrow_mut(|running| {
        let (call, effects) = running.as_mut().context("it cannot be used at the top level; use `fn start()`")?;
        act(call, effects)
    })
}

impl Call {
    pub fn new(script: &Arc<Script>, role: Role) -> Self {
        Self { script: script.clone(), role, link: None, progress: None, asker: None }
    }

    /// Runs a function that cannot wait. `None` means that it failed, which has been logged.
    pub fn run_now(&self, function: &str, arguments: Vec<Dynamic>) -> Option<(Dynamic, Effects)> {
        self.step(function, arguments, Effects::default())
    }

    /// Runs a function, and whatever follows its waits. `None` means that one failed, which has been logged.
    pub async fn run(&self, function: &str, arguments: Vec<Dynamic>) -> Option<Dynamic> {
        match self.step(function, arguments, Effects::waiting())? {
            (_, Effects { wait: Some((wait, then)), .. }) => Box::pin(self.resume(wait, then)).await,
            (returned, _) => Some(returned),
        }
    }

    /// The message that `function` returned, if it is one that `check` accepts.
    pub fn message_in(
        &self,
        function: &str,
        returned: &Dynamic,
        check: impl FnOnce(&Message) -> Result<()>,
    ) -> Option<Message> {
        let checked = returned_message(returned).transpose()?.and_then(|message| check(&message).map(|()| message));
        checked.inspect_err(|fault| self.script.complain_of(function, fault)).ok()
    }

    /// Runs `closure` after `pause`; if it `repeats`, then again after each such pause, until it fails.
    pub fn start_timer(&self, pause: Duration, repeats: bool, closure: FnPtr) -> Result<()> {
        let call = self.clone();
        self.spawn(async move { while call.resume(Wait::For(pause), closure.clone()).await.is_some() && repeats {} })
    }

    /// Runs `work` as one of the script's timers. It ends with the script, the link or the companion.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        let permit = self.script.timers.clone().try_acquire_owned().ok();
        let permit = permit.context("it went past plugins.script.limits.timers")?;
        let script_ended = self.script.ended.clone();
        let of_link = self.link.as_ref().map(|link| &link.closed);
        let owner_ended = of_link.or(self.asker.as_ref().map(|asker| &asker.dispatcher.context().shutdown)).cloned();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = script_ended.cancelled() => {}
                Some(()) = OptionFuture::from(owner_ended.map(CancellationToken::cancelled_owned)) => {}
                () = work => {}
            }
            drop(permit);
        });
        Ok(())
    }

    async fn resume(&self, mut wait: Wait, mut then: FnPtr) -> Option<Dynamic> {
        loop {
            let outcome = self.wait_for(wait).await;
            let _turn = self.script.timer_turn.lock().await;
            yield_now().await;
            let arguments = then.iter_curry().cloned().chain(outcome).collect();
            match self.step(then.fn_name(), arguments, Effects::waiting())? {
                (_, Effects { wait: Some(next), .. }) => (wait, then) = next,
                (returned, _) => return Some(returned),
            }
        }
    }

    async fn wait_for(&self, wait: Wait) -> Option<Dynamic> {
        match wait {
            Wait::For(pause) => {
                sleep(pause).await;
                None
            }
            Wait::Answer(request) => Some(self.asker.as_ref()?.ask(*request).await),
            Wait::Answers(requests) => {
                let asker = self.asker.as_ref()?;
                Some(join_all(requests.into_iter().map(|request| asker.ask(request))).await.into())
            }
        }
    }

    fn step(&self, function: &str, arguments: Vec<Dynamic>, effects: Effects) -> Option<(Dynamic, Effects)> {
        let program = &self.script.program;
        let mut variables = lock(&self.script.variables);
        let mut this = self.link.as_ref().map(|link| lock(&link.state));
        RUNNING.set(Some((self.clone(), effects)));
        let returned = program.call(function, arguments, &mut variables.value, this.as_mut().map(|it| &mut it.value));
        let (_, effects) = RUNNING.take()?;

        let limit = program.limits.memory();
        let report = |what| {
            let name = &program.name;
            self.script
                .complain(format_args!("{name}: {what} went past plugins.script.limits.memory_mib, and is reset"));
        };
        if variables.has_outgrown(limit, |all, scale| all.iter_raw().all(|(_, _, value)| scale.add(value))) {
            *variables = State::new(program.variables.clone());
            report("what its variables hold");
        }
        if let Some(this) = &mut this
            && this.has_outgrown(limit, |value, scale| scale.add(value))
        {
            **this = State::new(empty_map());
            report("a link's `this`");
        }
        Some((returned.inspect_err(|fault| self.script.complain(fault)).ok()?, effects))
    }
}

impl Effects {
    fn waiting() -> Self {
        Self { may_wait: true, ..Self::default() }
    }
}

impl Asker {
    /// The request for `message`, a `resolve`, if the allowance covers one more.
    pub fn request(&self, mut message: Message) -> Result<Request> {
        let is_covered = self.allowance.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        ensure!(is_covered, "it makes more requests than the action was counted as; see its `cost_` function");
        let Some(parent) = &self.parent else { return Ok(Request::new(message.and(ID, "script"))) };
        for name in [ID.name, PROTOCOL_VERSION.name, WRAPPER_DEADLINE_MS.name] {
            if message.raw(name).is_none() {
                message.copy_from(parent.message(), name);
            }
        }
        if !ID.is_in(&message) {
            ID.set(&mut message, "script");
        }
        Ok(parent.child(message))
    }

    async fn ask(&self, request: Request) -> Dynamic {
        to_map(&self.dispatcher.call(request).await.message)
    }
}
