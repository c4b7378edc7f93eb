//! The plugin `script`: files of [Rhai](https://rhai.rs) that act as extensions, request layers, engines and actions.
//!
//! A *program* is a file that has been compiled and checked. A *script* is a program with its variables, in one
//! process. A *call* is one run of one of its functions, with all that the function may reach.

mod action;
mod api;
mod call;
mod companion;
mod engine;
mod extension;
mod layer;
mod options;
mod program;
mod script;
mod values;

use action::ScriptAction;
use anyhow::{Result, ensure};
use companion::ScriptCompanion;
use engine::ScriptEngine;
use extension::ScriptExtension;
use layer::ScriptLayer;
use meshdog_core::config::{Digest, Files};
use meshdog_core::instances::Instances;
use meshdog_core::registry::Kind;
use meshdog_core::{Context, NoOptions, Registry};
use options::Options;
use program::{Hook, Program};
use script::Scripts;
use std::collections::BTreeSet;
use std::sync::Arc;

const NAME: &str = "script";
const KEY: &str = "plugins.script";
/// Unless config places it, the layer's waits end at the deadline, and it sees the requests that a cache will answer.
const LAYER_AFTER: &[&str] = &["logging", "deadline"];

/// Registers the plugin `script`. Until config names a file, it provides nothing.
pub fn register(registry: &mut Registry) {
    registry.loader(NAME, "Runs Rhai scripts as extensions, layers, engines and actions", load);
}

fn load(options: Options, registry: &mut Registry) -> Result<()> {
    if options.file.is_empty() {
        return Ok(());
    }
    let paths = options::paths(registry.settings(), KEY)?;
    let programs = paths.iter().map(|path| Program::compile(path, options.limits, api::register).map(Arc::new));
    let programs = programs.collect::<Result<Arc<[_]>>>()?;
    check_distinct("extension", programs.iter().flat_map(|program| &program.extension).map(|it| it.name))?;
    check_distinct("action", programs.iter().flat_map(|program| &program.actions).map(|it| it.name))?;
    let digest = Digest::default().with_key(registry.settings(), KEY, Files::All);
    let digest = programs.iter().fold(digest, |digest, program| digest.with(&program.text)).finish();
    let loaded = Loaded { programs, digest };
    // Each call into a script has a guard of its own.
    registry.unguarded(|registry| {
        loaded.provide_shared(registry);
        (0..loaded.programs.len()).for_each(|index| loaded.provide_own(index, registry));
    });
    Ok(())
}

fn check_distinct(kind: &str, names: impl IntoIterator<Item = &'static str>) -> Result<()> {
    let mut seen = BTreeSet::new();
    for name in names {
        ensure!(seen.insert(name), "the {kind} `{name}` is defined twice; rename one");
    }
    Ok(())
}

/// The programs of one config.
#[derive(Clone)]
struct Loaded {
    programs: Arc<[Arc<Program>]>,
    digest: u64,
}

impl Loaded {
    /// All the plugins of a process share one set of scripts, which lasts until a file or an option changes.
    fn scripts(&self, context: &Context) -> Result<Arc<Scripts>> {
        context.shared::<Instances>().keep(self.digest, || Ok(Scripts::new(&self.programs, context)))
    }

    /// The plugins called `script`, each of which runs every script in turn. Config may list one that none needs.
    fn provide_shared(&self, registry: &mut Registry) {
        let loaded = self.clone();
        registry.request_layer(NAME, "Runs the scripts' `request` and `answer`", move |_: Options, context| {
            Ok(ScriptLayer { scripts: loaded.scripts(context)?, role: context.role })
        });
        let loaded = self.clone();
        registry.engine(NAME, "Runs the scripts' `engine`", move |_: Options, context| {
            loaded.scripts(context).map(ScriptEngine)
        });
        let loaded = self.clone();
        registry.companion(NAME, "Runs the scripts' `start`", move |_: Options, context| {
            loaded.scripts(context).map(ScriptCompanion)
        });

        let is_defined = |hook| self.programs.iter().any(|program| program.defines(hook));
        if is_defined(Hook::REQUEST) || is_defined(Hook::ANSWER) {
            registry.switch_on(Kind::RequestLayer, NAME, LAYER_AFTER);
        }
        if is_defined(Hook::ENGINE) {
            registry.switch_on(Kind::Engine, NAME, &[]);
        }
        if is_defined(Hook::START) {
            registry.switch_on(Kind::Companion, NAME, &[]);
        }
    }

    /// The extension and the actions of one script, under their own names.
    fn provide_own(&self, index: usize, registry: &mut Registry) {
        let program = &self.programs[index];
        if let Some(declared) = program.extension.clone() {
            let name = declared.name;
            let loaded = self.clone();
            registry.extension(name, "An extension from a script", move |_: NoOptions, context| {
                Ok(ScriptExtension::new(loaded.scripts(context)?, index, declared.clone()))
            });
            registry.switch_on(Kind::Extension, name, &[]);
        }
        for declared in program.actions.iter().cloned() {
            let name = declared.name;
            let loaded = self.clone();
            registry.action(name, "An action from a script", move |_: NoOptions, context| {
                Ok(ScriptAction { scripts: loaded.scripts(context)?, index, declared: declared.clone() })
            });
            registry.switch_on(Kind::Action, name, &[]);
        }
    }
}
