//! Plugins that provide other plugins, from files that their options name.

use super::plugin::{Kind, Plugin};
use super::{Options, Registry, with_options};
use anyhow::{Result, ensure};
use std::sync::Arc;

type Load = Box<dyn Fn(&mut Registry) -> Result<()> + Send + Sync>;

impl Registry {
    /// Adds a plugin that registers others, according to its options, each time that a config is read. What it
    /// registers is built again when those options, or the files that they name, change.
    pub fn loader<O: Options>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        load: impl Fn(O, &mut Registry) -> Result<()> + Send + Sync + 'static,
    ) {
        let load: Load =
            Box::new(move |registry| with_options(&registry.settings.clone(), name, |it| load(it, registry)));
        self.insert::<O>(Kind::Loader, name, summary, Arc::new(load));
    }

    /// Puts the plugin `name` in use even where config does not list it. It goes into its list behind the last of
    /// the plugins `after` that is there, or else first.
    pub fn switch_on(&mut self, kind: Kind, name: &str, after: &'static [&'static str]) {
        let named = self.entries.iter_mut().filter(|it| it.plugin.kind == kind && it.plugin.name == name);
        named.for_each(|entry| entry.plugin.switched_on_after = Some(after));
    }

    /// Adds what the loaders provide now, in place of what they provided before.
    pub fn load(&mut self) -> Result<()> {
        self.entries.retain(|entry| entry.plugin.loader.is_none());
        for loader in Vec::from_iter(self.of_kind(Kind::Loader).cloned()) {
            let mut provided = Self::new(self.settings.clone());
            loader.builder::<Load>()?(&mut provided)?;
            for mut entry in provided.entries {
                let Plugin { kind, name, .. } = entry.plugin;
                let is_new = self.of_kind(kind).all(|other| other.plugin.name != name);
                let problem = format!("there is already a plugin `{name}` of the kind {kind}; choose another name");
                ensure!(is_new, self.settings.mistake(&loader.plugin.key(), problem));
                entry.plugin.loader = Some(loader.plugin.name);
                self.entries.push(entry);
            }
        }
        Ok(())
    }
}
