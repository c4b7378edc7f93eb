//! `plugins`: what is registered, and what the config makes of it.

use super::output::{Style, join, print};
use crate::compose::Setup;
use meshdog_core::Result;
use meshdog_core::registry::{Kind, Plugin};
use serde::Serialize;

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    plugin: &'a Plugin,
    /// Null for a plugin that needs an option which is not set.
    options: serde_json::Value,
    in_use: bool,
}

pub fn run(setup: &Setup, style: Style) -> Result<()> {
    let offered = setup.codecs_offered()?;
    let row = |plugin| Row {
        plugin,
        options: setup.registry.options(plugin).unwrap_or_default(),
        in_use: if plugin.kind == Kind::Codec { offered.contains(&plugin.name) } else { setup.config.names(plugin) },
    };
    let mut rows: Vec<_> = setup.registry.plugins().map(row).collect();
    rows.sort_by_key(|row| row.plugin.kind);
    if style.json {
        return print(serde_json::to_string(&rows)?);
    }
    for of_a_kind in rows.chunk_by(|a, b| a.plugin.kind == b.plugin.kind) {
        print(console::style(format!("{}s", of_a_kind[0].plugin.kind)).bold())?;
        of_a_kind.iter().try_for_each(print_row)?;
        print("")?;
    }
    print("* in use. A plugin's options go in [plugins.<name>].")
}

fn print_row(Row { plugin, options, in_use }: &Row) -> Result<()> {
    let schemes =
        if plugin.schemes.is_empty() { String::new() } else { format!(" ({}:)", join(plugin.schemes, ":, ")) };
    print(format_args!("{} {:18} {}{schemes}", if *in_use { '*' } else { ' ' }, plugin.name, plugin.summary))?;
    for (option, value) in options.as_object().into_iter().flatten() {
        let setting = if value.is_null() { format!("{option} (not set)") } else { format!("{option} = {value}") };
        print(format_args!("{:23}{}", "", console::style(setting).dim()))?;
    }
    Ok(())
}
