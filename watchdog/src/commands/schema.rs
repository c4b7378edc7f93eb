//! The JSON Schema of config.toml, for editors.

use super::config_file::COMMENTED_DEFAULTS;
use super::output::print;
use crate::compose::{Config, Setup};
use meshdog_core::config::schema::{self, name_among, one_or_many};
use meshdog_core::config::{Secret, Settings};
use meshdog_core::registry::Kind;
use meshdog_core::{Registry, Result, Role};
use serde_json::{Value, json};

/// The lists that name plugins, and of which kind.
const LISTS: [(&str, Kind); 7] = [
    ("companions", Kind::Companion),
    ("layers.request", Kind::RequestLayer),
    ("layers.node", Kind::RequestLayer),
    ("layers.link", Kind::LinkLayer),
    ("protocol.extensions", Kind::Extension),
    ("protocol.actions", Kind::Action),
    ("node.engines", Kind::Engine),
];
const CACHES: [&str; 4] = ["cache.resolves", "cache.welcomes", "cache.node", "cache.private"];
/// Their defaults differ from one machine to the next.
const FOLDERS: [&str; 2] = ["state_dir", "data_dir"];

/// The plugins that `settings` load are included, unless the config has a mistake, which is when a schema helps most.
pub fn run(unset: Setup, settings: Result<Settings>) -> Result<()> {
    let configured = settings.and_then(|settings| Setup::with_registry(unset.registry.with_settings(settings)));
    print(format_args!("{:#}", of(&configured.unwrap_or(unset))?))
}

/// The schema for the plugins of `setup`.
pub fn of(setup: &Setup) -> Result<Value> {
    let mut root = json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": "meshdog's config.toml"});
    merge(&mut root, schema::of::<Config>());
    root["properties"]["plugins"] = plugins(&setup.registry);
    add_names(&mut root, setup);
    let mut defaults = serde_json::to_value(Config::default())?;
    FOLDERS.iter().for_each(|&key| defaults[key] = Value::Null);
    add_defaults(&mut root, &defaults);
    add_descriptions(&mut root);
    Ok(root)
}

fn plugins(registry: &Registry) -> Value {
    let unset = registry.with_settings(Settings::default());
    let mut tables = json!({});
    for plugin in registry.plugins() {
        let mut table = (plugin.schema)();
        table["description"] = plugin.summary.into();
        add_defaults(&mut table, &unset.options(plugin).unwrap_or_default());
        tables[plugin.name] = table;
    }
    json!({"type": "object", "properties": tables, "additionalProperties": false})
}

fn add_names(root: &mut Value, setup: &Setup) {
    let names = |kind| Vec::from_iter(setup.registry.plugins().filter(|it| it.kind == kind).map(|it| it.name));
    let formats = setup.registry.all_formats(&setup.context(Role::Watchdog)).unwrap_or_default();
    // A config can bring formats of its own, so these are only suggested.
    let format = json!({"anyOf": [{"enum": Vec::from_iter(formats.iter().map(|it| &it.name))}, {"type": "string"}]});
    let lists = LISTS.map(|(key, kind)| (key, one_or_many(name_among(&names(kind)))));
    let caches = CACHES.map(|key| (key, name_among(&names(Kind::Cache))));
    let others = [
        ("node.gateway", name_among(&[names(Kind::Gateway), vec!["none"]].concat())),
        ("node.formats", one_or_many(format.clone())),
        ("upstream.accept_formats", one_or_many(format)),
    ];
    for (key, schema) in lists.into_iter().chain(caches).chain(others) {
        property(root, key).into_iter().for_each(|place| *place = schema.clone());
    }
}

fn add_defaults(schema: &mut Value, defaults: &Value) {
    match schema.get_mut("properties").and_then(Value::as_object_mut) {
        Some(properties) => properties.iter_mut().for_each(|(key, inner)| add_defaults(inner, &defaults[key])),
        None if defaults.is_null() || defaults.to_string().contains(Secret::HIDDEN) => {}
        None => schema["default"] = defaults.clone(),
    }
}

/// Each key is described once, by its comment in config.toml.
fn add_descriptions(root: &mut Value) {
    let mut table = "";
    for line in COMMENTED_DEFAULTS.lines().map(|line| line.trim_start_matches("# ")) {
        if line.starts_with('[') {
            table = line.trim_matches(['[', ']']);
        } else if let Some((key, rest)) = line.split_once(" = ")
            && let Some((_, comment)) = rest.split_once(" # ")
            && let Some(schema) = property(root, format!("{table}.{key}").trim_start_matches('.'))
        {
            schema["description"] = comment.into();
        }
    }
}

/// The schema at the dotted `key`. That of a list of tables is entered.
fn property<'a>(root: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    key.split('.').try_fold(root, |schema, name| {
        let table = if schema.get("anyOf").is_some() { "/anyOf/0/items" } else { "" };
        schema.pointer_mut(table)?.get_mut("properties")?.get_mut(name)
    })
}

fn merge(schema: &mut Value, more: Value) {
    more.as_object().into_iter().flatten().for_each(|(key, value)| schema[key] = value.clone());
}
