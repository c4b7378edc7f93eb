//! The JSON Schema of the config.

use crate::support::*;
use serde_json::{Value, json};

/// The dotted keys beneath `schema` that are no tables and have no description.
fn undescribed(key: &str, schema: &Value) -> Vec<String> {
    match schema["properties"].as_object() {
        Some(inner) => inner.iter().flat_map(|(name, it)| undescribed(&format!("{key}.{name}"), it)).collect(),
        None => Vec::from_iter(schema["description"].is_null().then(|| key.into())),
    }
}

#[tokio::test]
async fn init_points_editors_at_a_schema_that_describes_every_key() {
    let home = Home::new("log.console = 'a mistake'");
    assert!(home.run(&["init"]).await.stderr.contains("hides your own"));
    let read = |name: &str| std::fs::read_to_string(home.path(".config/meshdog").join(name)).unwrap();
    let config = read("config.toml");
    let pointed_at = config.lines().next().unwrap().strip_prefix("#:schema ").unwrap();
    let schema = home.json(&["schema"]).await;
    assert_eq!(serde_json::from_str::<Value>(&read(pointed_at)).unwrap(), schema);

    assert_eq!(undescribed("", &schema), [".rules"]);
    assert_eq!(undescribed("", &schema["properties"]["rules"]["anyOf"][0]["items"]), [""; 0]);
    let workers =
        json!({"type": "integer", "minimum": 1, "maximum": 255, "default": 4, "description": "the most jobs at once"});
    assert_eq!(schema["properties"]["plugins"]["properties"]["ytdlp"]["properties"]["workers"], workers);
    assert!(!schema.to_string().contains(home.path("").to_str().unwrap()), "it is the same on every machine");
}

#[tokio::test]
#[ignore = "needs check-jsonschema, named by CHECK_JSONSCHEMA"]
async fn a_validator_agrees_with_check() {
    let validator = std::env::var("CHECK_JSONSCHEMA").unwrap();
    let home = Home::new(include_str!("../../config.toml"));
    home.write("schema.json", home.run(&["schema"]).await.stdout);
    home.write("tokens", "sesame");
    let validates = async |args: &[&str]| finish(home.program(&validator).args(args), "").await.succeeded;
    assert!(validates(&["--check-metaschema", "schema.json"]).await);
    for (config, is_valid) in [
        (include_str!("../../config.toml"), true),
        ("log.console = ' WARN'\nlayers.link = 'Logging'\nnode.gateway = 'none'", true),
        ("node.tokens = [{ file = 'tokens' }, 'bo = open']\nplugins.gateway.cache_size = 0", true),
        ("upstream = { urls = 'wss://a/mesh', tokens = { 'wss://a/mesh' = { env = 'HOME' } } }", true),
        ("[[rules]]\nhost = 'a.example'\nblock = true\n[[plugins.ytdlp.configs]]\nname = 'a'", true),
        ("upstream.url = 'embedded:'", false),
        ("log.console = 'loud'", false),
        ("layers.link = ['zip']", false),
        ("protocol.actions = ['batch']", false),
        ("node.limits.queue = 0", false),
        ("node.tokens = { flie = 'tokens' }", false),
        ("upstream.heartbeat.timeout = 10", false),
        ("[[rules]]\nblock = 'yes'", false),
        ("[plugins.ytdpl]", false),
        ("plugins.ytdlp.prefer.codecs = ['h263']", false),
    ] {
        home.write("config.toml", config);
        assert_eq!(home.run(&["check"]).await.succeeded, is_valid, "check: {config}");
        assert_eq!(validates(&["--schemafile", "schema.json", "config.toml"]).await, is_valid, "schema: {config}");
    }
}
