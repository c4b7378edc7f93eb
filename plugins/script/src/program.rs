//! Compiling a file, and finding out what it defines.

use crate::options::Limits;
use crate::values::{ENTRY_BYTES, ITEM_BYTES};
use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use meshdog_core::names::Names;
use meshdog_core::panics::guard;
use meshdog_core::protocol::{MAX_DEPTH, action};
use meshdog_core::{Layouts, Message, Role, files};
use rhai::{AST, CallFnOptions, Dynamic, Engine, EvalAltResult, OptimizationLevel, Position, Scope};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

/// Deep enough for any sensible script, and shallow enough for the smallest stack that one runs on.
const MAX_CALL_DEPTH: usize = 16;
const MAX_EXPRESSION_DEPTH: usize = MAX_DEPTH;
const MAX_VARIABLES: usize = 256;
const STEPS_BETWEEN_CLOCK_READS: u64 = 16;

type Fields = serde_json::Map<String, serde_json::Value>;

static NAMES: Names = Names::new();

thread_local! {
    /// When the call that runs on this thread is out of time.
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// A function that meshdog calls, if a script defines it.
#[derive(Clone, Copy, PartialEq)]
pub struct Hook {
    pub name: &'static str,
    parameters: &'static [&'static str],
}

impl Hook {
    pub const START: Self = Self { name: "start", parameters: &[] };
    pub const REQUEST: Self = Self { name: "request", parameters: &["request"] };
    pub const ANSWER: Self = Self { name: "answer", parameters: &["request", "answer"] };
    pub const ENGINE: Self = Self { name: "engine", parameters: &["request"] };
    pub const CONNECTED: Self = Self { name: "connected", parameters: &["hello", "welcome"] };
    pub const INCOMING: Self = Self { name: "incoming", parameters: &["message"] };
    pub const OUTGOING: Self = Self { name: "outgoing", parameters: &["message"] };
    pub const ABANDONED: Self = Self { name: "abandoned", parameters: &["id"] };

    const OF_LINK: [Self; 4] = [Self::CONNECTED, Self::INCOMING, Self::OUTGOING, Self::ABANDONED];
    const OTHERS: [Self; 4] = [Self::START, Self::REQUEST, Self::ANSWER, Self::ENGINE];
}

pub struct Program {
    /// The file's name.
    pub name: String,
    pub text: String,
    pub limits: Limits,
    /// As its top-level statements left them.
    pub variables: Scope<'static>,
    pub extension: Option<DeclaredExtension>,
    pub actions: Vec<DeclaredAction>,
    hooks: Vec<Hook>,
    engine: Engine,
    ast: AST,
}

#[derive(Clone)]
pub struct DeclaredExtension {
    /// Its feature or, if it needs no agreement, its file's name.
    pub name: &'static str,
    pub is_negotiated: bool,
    pub hello: Message,
    pub welcome: Message,
    pub layouts: BTreeMap<String, Vec<String>>,
}

#[derive(Clone)]
pub struct DeclaredAction {
    pub name: &'static str,
    pub answers: &'static [&'static str],
    pub served_by: Role,
    /// The functions that serve it and price it.
    pub serve: String,
    pub cost: Option<String>,
}

impl Program {
    /// Reads the file and runs its top-level statements. `add_api` gives it meshdog's functions.
    pub fn compile(path: &Path, limits: Limits, add_api: fn(&mut Engine, &str)) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let text = files::read_text(path)?;
        let mut engine = limited_engine(limits);
        add_api(&mut engine, &name);
        let ast = engine.compile(&text).map_err(|error| located(&name, error.position(), error.err_type()))?;
        let mut program = Self {
            name,
            text,
            limits,
            variables: Scope::new(),
            extension: None,
            actions: Vec::new(),
            hooks: Vec::new(),
            engine,
            ast,
        };
        program.run_top_level()?;
        program.read_declarations().map_err(|error| anyhow!("{}: {error:#}", program.name))?;
        Ok(program)
    }

    pub fn defines(&self, hook: Hook) -> bool {
        self.hooks.contains(&hook)
    }

    /// Calls `function` within the limits. It sees `variables`, and `this` if there is one.
    pub fn call(
        &self,
        function: &str,
        arguments: Vec<Dynamic>,
        variables: &mut Scope,
        this: Option<&mut Dynamic>,
    ) -> Result<Dynamic> {
        let mut options = CallFnOptions::new().eval_ast(false);
        options.this_ptr = this;
        self.start_clock();
        let run = || self.engine.call_fn_with_options(options, variables, &self.ast, function, arguments);
        guard(&self.name, run)?.map_err(|error| self.explain(*error, function))
    }

    fn start_clock(&self) {
        DEADLINE.set(Instant::now().checked_add(self.limits.time.0));
    }

    fn run_top_level(&mut self) -> Result<()> {
        self.start_clock();
        self.engine.run_ast_with_scope(&mut self.variables, &self.ast).map_err(|error| self.explain(*error, ""))?;
        // Only a hook sees the variables, so the constants are written into every function.
        self.ast = self.engine.optimize_ast(&self.variables, std::mem::take(&mut self.ast), OptimizationLevel::Simple);
        Ok(())
    }

    fn explain(&self, mut error: EvalAltResult, function: &str) -> Error {
        while let EvalAltResult::ErrorInFunctionCall(_, _, inner, _) = error {
            error = *inner;
        }
        let position = error.take_position();
        let over = |limit| format!("it went past plugins.script.limits.{limit}");
        let problem = match error {
            EvalAltResult::ErrorTooManyOperations(_) => over("steps"),
            EvalAltResult::ErrorTerminated(..) => over("time"),
            EvalAltResult::ErrorDataTooLarge(..) => over("memory_mib"),
            EvalAltResult::ErrorStackOverflow(_) => format!("its calls are nested more than {MAX_CALL_DEPTH} deep"),
            EvalAltResult::ErrorRuntime(thrown, _) => thrown.to_string(),
            other => other.to_string(),
        };
        // Rhai does not say where a limit was passed, so that is put down to the start of the function.
        let definition = self.ast.iter_fn_def().find(|definition| definition.name == function);
        located(&self.name, position.or_else(definition.map_or(Position::NONE, |it| it.body.start_position())), problem)
    }

    fn read_declarations(&mut self) -> Result<()> {
        for hook in Hook::OF_LINK.into_iter().chain(Hook::OTHERS) {
            if self.has_function(hook.name, hook.parameters)? {
                self.hooks.push(hook);
            }
        }
        self.extension = self.read_extension()?;
        let actions = self.ast.iter_functions().filter_map(|function| self.read_action(function.name).transpose());
        self.actions = actions.collect::<Result<_>>()?;
        self.actions.sort_by_key(|action| action.name);
        Ok(())
    }

    /// A function with that name and other parameters would never be called, so it is a mistake.
    fn has_function(&self, name: &str, parameters: &[&str]) -> Result<bool> {
        let counts = Vec::from_iter(self.ast.iter_functions().filter(|it| it.name == name).map(|it| it.params.len()));
        let fits = counts.contains(&parameters.len());
        ensure!(fits || counts.is_empty(), "`{name}` must be `fn {name}({})`", parameters.join(", "));
        Ok(fits)
    }

    fn read_extension(&self) -> Result<Option<DeclaredExtension>> {
        let has_constant = ["FEATURE", "HELLO", "WELCOME", "LAYOUTS"].iter().any(|name| self.variables.contains(name));
        if !has_constant && !Hook::OF_LINK.into_iter().any(|hook| self.defines(hook)) {
            return Ok(None);
        }
        let feature: Option<String> = self.constant("FEATURE", "a string")?;
        feature.as_deref().map(check_name).transpose()?;
        let fields =
            |name| Message::parse(serde_json::to_string(&self.constant::<Fields>(name, "a map")?.unwrap_or_default())?);
        let declared = DeclaredExtension {
            is_negotiated: feature.is_some(),
            name: NAMES.keep(&feature.unwrap_or_else(|| self.name.to_lowercase()))?,
            hello: fields("HELLO")?,
            welcome: fields("WELCOME")?,
            layouts: self.constant("LAYOUTS", r#"a map such as #{ stale: ["url"] }"#)?.unwrap_or_default(),
        };
        declared.add_layouts(&mut Layouts::default()).context("LAYOUTS")?;
        Ok(Some(declared))
    }

    fn constant<T: serde::de::DeserializeOwned>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        let read = |value| rhai::serde::from_dynamic(value).map_err(|_| anyhow!("{name} must be {expected}"));
        self.variables.get(name).map(read).transpose()
    }

    fn read_action(&self, function: &str) -> Result<Option<DeclaredAction>> {
        let (served_by, name) = match function.split_once('_') {
            Some(("serve", name)) => (Role::Node, name),
            Some(("pipe", name)) => (Role::Watchdog, name),
            _ => return Ok(None),
        };
        check_name(name)?;
        if action::CONTROL.contains(&name) || name == action::RESOLVE || name.starts_with("meshdog_") {
            bail!("`{function}`: the action `{name}` is meshdog's own; to see or change it, use another hook");
        }
        self.has_function(function, &["request"])?;
        let cost = format!("cost_{name}");
        Ok(Some(DeclaredAction {
            name: NAMES.keep(name)?,
            answers: NAMES.keep_as_list(&format!("{name}_result"))?,
            served_by,
            serve: function.into(),
            cost: self.has_function(&cost, &["request"])?.then_some(cost),
        }))
    }
}

impl DeclaredExtension {
    pub fn add_layouts(&self, layouts: &mut Layouts) -> Result<()> {
        self.layouts.iter().try_for_each(|(action, fields)| layouts.add(action, fields))
    }
}

fn limited_engine(limits: Limits) -> Engine {
    let mut engine = Engine::new();
    engine
        .set_max_operations(limits.steps.get().into())
        .set_max_call_levels(MAX_CALL_DEPTH)
        .set_max_expr_depths(MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_DEPTH)
        .set_max_variables(MAX_VARIABLES)
        .set_max_string_size(limits.memory())
        .set_max_array_size(limits.memory() / ITEM_BYTES)
        .set_max_map_size(limits.memory() / ENTRY_BYTES)
        .disable_symbol("eval")
        .on_progress(|steps| {
            let is_late = || DEADLINE.get().is_some_and(|deadline| Instant::now() > deadline);
            (steps % STEPS_BETWEEN_CLOCK_READS == 0 && is_late()).then_some(Dynamic::UNIT)
        });
    engine
}

fn check_name(name: &str) -> Result<()> {
    let is_allowed = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '_' | '-');
    ensure!(!name.is_empty() && name.chars().all(is_allowed), "`{name}` may hold only a to z, digits, `_` and `-`");
    Ok(())
}

fn located(file: &str, position: Position, problem: impl std::fmt::Display) -> Error {
    let line = position.line().map(|line| format!(":{line}")).unwrap_or_default();
    anyhow!("{file}{line}: {problem}")
}
