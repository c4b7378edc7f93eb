//! `check`: composes both roles without starting either.

use super::output::{join, print, print_table};
use crate::compose::{NodeStack, Setup, WatchdogStack};
use meshdog_core::Result;
use meshdog_core::config::{Name, Secret};
use serde_json::Value;

pub fn run(setup: &Setup, source: &str) -> Result<()> {
    WatchdogStack::compose(setup)?;
    NodeStack::compose(setup)?;
    let config = &setup.config;
    let stack = |first: &str, names: &[Name], last: &str| {
        join([first].into_iter().chain(names.iter().map(|name| &**name)).chain([last]), " > ")
    };
    print_table(&[
        ("config", format!("valid, from {source}")),
        ("requests", stack("pipe", &config.layers.request, "session")),
        ("link", stack("session", &config.layers.link, "transport")),
        ("upstream", join(config.upstream.urls.iter(), ", then ")),
        ("formats", join(config.upstream.accept_formats.iter(), ", ")),
        ("extensions", join(config.protocol.extensions.iter(), ", ")),
        ("node", stack("session", &config.layers.node, &join(config.node.engines.iter(), ", then "))),
    ])?;
    print(format_args!("\n{}", toml::to_string(&effective(setup)?)?.trim_end()))
}

/// Every setting as it stands, without secrets.
fn effective(setup: &Setup) -> Result<Value> {
    let mut settings = serde_json::to_value(&setup.config)?;
    // A field added to the hello may well be a key.
    for value in settings["protocol"]["hello"].as_object_mut().into_iter().flat_map(|hello| hello.values_mut()) {
        *value = Secret::HIDDEN.into();
    }
    for plugin in setup.registry.plugins() {
        if let Ok(Value::Object(options)) = setup.registry.options(plugin)
            && !options.is_empty()
        {
            settings["plugins"][plugin.name] = options.into();
        }
    }
    drop_nulls(&mut settings);
    Ok(settings)
}

/// TOML has no null: a key that is not set is left out.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(table) => {
            table.retain(|_, value| !value.is_null());
            table.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
