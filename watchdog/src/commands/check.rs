//! `check`: composes both roles without starting either.

use super::output::{join, print, print_table};
use crate::compose::{Config, NodeStack, Setup, WatchdogStack};
use anyhow::Context;
use meshdog_core::config::{Name, Secret};
use meshdog_core::route::{Route, Routes};
use meshdog_core::video::{Ruling, WORTH_A_TRY_AT_HOME};
use meshdog_core::{Result, Role, contract};
use serde_json::Value;

#[derive(clap::Args)]
pub struct Args {
    /// Say which rule applies to this URL, and where its request would go. No site or node is asked
    url: Option<String>,
}

pub fn run(setup: &Setup, source: &str, args: Args) -> Result<()> {
    let watchdog = WatchdogStack::compose(setup)?;
    NodeStack::compose(setup)?;
    let config = &setup.config;
    if let Some(url) = args.url {
        return print_table(&fate(url.trim(), config, watchdog.routes()));
    }
    for format in setup.registry.all_formats(&setup.context(Role::Watchdog))? {
        let broken = || format!("plugins.{}: the format `{}` breaks a rule of codecs", format.plugin, format.name);
        contract::check_codec(&*format.codec).with_context(broken)?;
    }
    let stack = |first: &str, names: &[Name], last: &str| {
        join([first].into_iter().chain(names.iter().map(|name| &**name)).chain([last]), " > ")
    };
    let mut rows = vec![
        ("config", format!("valid, from {source}")),
        ("requests", stack("pipe > rules", &config.layers.request, "session")),
        ("link", stack("session", &config.layers.link, "transport")),
    ];
    rows.extend(watchdog.routes().usual().into_iter().flat_map(route_rows));
    rows.extend((1..).zip(config.rules.all()).map(|(number, rule)| ("rule", format!("{number}: {rule}"))));
    rows.extend([
        ("formats", join(config.upstream.accept_formats.iter(), ", ")),
        ("extensions", join(config.protocol.extensions.iter(), ", ")),
        ("actions", join(["resolve"].into_iter().chain(config.protocol.actions.iter().map(|name| &**name)), ", ")),
        ("node", stack("session > rules", &config.layers.node, &join(config.node.engines.iter(), ", then "))),
    ]);
    print_table(&rows)?;
    print(format_args!("\n{}", toml::to_string(&effective(setup)?)?.trim_end()))
}

/// What the watchdog would do with a request for `url`.
fn fate(url: &str, config: &Config, routes: &Routes) -> Vec<(&'static str, String)> {
    let mut rows = vec![("url", url.into())];
    let mut route = routes.usual();
    match config.rules.find(url) {
        None => rows.push(("rule", "none applies".into())),
        Some(Ruling { number, rule, rewritten }) => {
            rows.push(("rule", format!("{number}: {rule}")));
            rows.extend(rewritten.map(|url| ("becomes", url)));
            route = rule.upstream.as_ref().map_or(route, |urls| routes.to(urls));
            if rule.block || rule.original {
                let outcome = if rule.block { "nowhere: it is blocked" } else { "to the player's original yt-dlp" };
                rows.push(("goes", outcome.into()));
                route = None;
            }
        }
    }
    rows.extend(route.into_iter().flat_map(route_rows));
    rows
}

fn route_rows(route: &Route) -> impl Iterator<Item = (&'static str, String)> {
    let reasons = WORTH_A_TRY_AT_HOME.join(", ");
    let fallback = route.fallback().map(|home| ("fallback", format!("{home} after a node answers {reasons}")));
    [("upstream", route.to_string())].into_iter().chain(fallback)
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
