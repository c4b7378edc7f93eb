//! config.toml, as it is documented and as people save it.

use crate::support::*;
use serde_json::Value;

const COMMENTED: &str = include_str!("../../config.toml");

/// What `check` prints below the line that names the file.
async fn effective(home: &Home, args: &[&str]) -> String {
    let ran = home.run(&[&["check"], args].concat()).await;
    assert!(ran.succeeded, "{ran:?}");
    ran.stdout.split_once('\n').unwrap().1.into()
}

#[tokio::test]
#[cfg(all(feature = "redis", feature = "wasm"))]
async fn the_commented_file_shows_every_key_at_its_default() {
    let home = Home::new("");
    let defaults = effective(&home, &[]).await;
    assert!(home.run(&["init", "--config", "written.toml"]).await.succeeded);
    assert_eq!(effective(&home, &["--config", "written.toml"]).await, defaults);
    assert!(!home.run(&["init", "--config", "written.toml"]).await.succeeded, "a file is never overwritten");

    let setup = meshdog::compose::Setup::new(Default::default(), |_| {}).unwrap();
    let mut settings = serde_json::to_value(&setup.config).unwrap();
    setup
        .registry
        .plugins()
        .for_each(|plugin| settings["plugins"][plugin.name] = setup.registry.options(plugin).unwrap());
    assert_documented("", &settings);
    let at_the_root = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../config.toml")).unwrap();
    assert_eq!(at_the_root, COMMENTED, "the package's copy, which `init` writes, is the same file");
}

fn assert_documented(table: &str, settings: &Value) {
    let section = if table.is_empty() {
        COMMENTED
    } else {
        COMMENTED.split_once(&format!("\n[{table}]\n")).unwrap_or_default().1
    };
    let lines: Vec<_> = section.lines().take_while(|line| !line.starts_with('[')).collect();
    for (key, value) in settings.as_object().unwrap() {
        match value {
            Value::Object(inner) if !inner.is_empty() || table == "plugins" => {
                assert_documented(format!("{table}.{key}").trim_start_matches('.'), value);
            }
            _ if COMMENTED.contains(&format!("\n# [[{key}]]\n")) => {}
            _ => assert!(
                lines.iter().any(|line| line.trim_start_matches("# ").starts_with(&format!("{key} = "))),
                "{table}.{key}"
            ),
        }
    }
}

#[tokio::test]
async fn a_mistake_names_the_file_the_key_and_the_way_out() {
    for (config, expected) in [
        ("[upstream]\nurl = 'x'", "upstream.url: unknown key; the valid keys are urls, accept_formats"),
        ("[Upstream]", "Upstream: unknown key; the valid keys are state_dir"),
        (
            "upstream.accept_formats = ['bson']",
            "upstream.accept_formats: unknown format `bson`; the choices are cbor, json, msgpack",
        ),
        ("upstream.accept_formats = ['json', 'JSON']", "upstream.accept_formats: `json` is listed twice"),
        (
            "upstream.urls = ['ftp://a']",
            "upstream.urls: unknown scheme `ftp`; the choices are embedded, http, https, tcp, unix, ws, wss",
        ),
        ("upstream.urls = ['localhost:7420']", "has no scheme; write it like wss://"),
        ("upstream.urls = []", "upstream.urls: list at least one"),
        ("upstream.heartbeat.interval = '0s'", "upstream.heartbeat.interval: a duration must be more than zero"),
        (
            "upstream.heartbeat.timeout = 10",
            r#"upstream.heartbeat.timeout: invalid type: found signed int `10`, expected a duration such as "45s""#,
        ),
        ("upstream.tokens = { 'wss://a/mesh' = 'x' }", "upstream.tokens: wss://a/mesh is not among upstream.urls"),
        (
            "upstream = { urls = 'ws://a/mesh', tokens = { 'ws://a/mesh' = 'x' } }",
            "would cross the network unencrypted",
        ),
        (
            "layers.link = ['zip']",
            "layers.link: unknown link layer `zip`; the choices are compression, faults, logging",
        ),
        ("layers.request = ['reconnect', 'cache']", "layers.request: `reconnect` can only come last"),
        ("policy.allowed_private_hosts = 'http://nas:80'", "is not a name, an address or a network"),
        ("[[rules]]\nhost = 'https://a.example/'", "is not a host; write it like video.example"),
        ("[[rules]]\nurl = '('", "`(` is not a regular expression"),
        ("[[rules]]\n[[rules]]\nblock = true\nmax_height = 720", "rule 2: with `block` or `original`"),
        ("[[rules]]\nurl = '(a)'\nrewrite = '$1x'", "rule 1: `rewrite` uses the group `1x`"),
        ("[[rules]]\nupstream = 'ftp://a'", "rules: unknown scheme `ftp`"),
        ("cache.resolves = 'disk'", "cache.resolves: unknown cache `disk`; the choices are file, memory"),
        ("[plugins.ytdpl]", "plugins.ytdpl: unknown plugin `ytdpl`; the choices are"),
        ("plugins.file.size = 1", "plugins.file.size: unknown key; the valid keys are max_mib"),
        ("plugins.compression.level = 0", "plugins.compression: `level` must be from 1 to 9"),
        ("protocol.layouts.pong = ['id']", "protocol.layouts.pong: `pong` always travels as JSON"),
        ("log.console = 'loud'", "log.console: unknown value `loud`; the choices are off, error"),
        (
            "node.listen = 'ws://0.0.0.0:7420/mesh'",
            "can be reached from other machines; set node.tokens, or node.open_to_anyone",
        ),
        ("node.tokens = { env = 'UNSET' }", "the variable UNSET is not set"),
        ("node.admin = '0.0.0.0:7421'", "node.admin: 0.0.0.0:7421 is not a loopback address"),
        ("plugins.websocket.ca_file = 'gone.pem'", "plugins.websocket: cannot read"),
        ("node.limits.queue = 0", "node.limits.queue: invalid value"),
        (r#"state_dir = "C:\Users\me""#, "put a Windows path in 'single quotes'"),
        (r#"state_dir = "C:\temp\new""#, "put a Windows path in 'single quotes'"),
        ("node.name =\u{a0}'pasted'", "line 1, column 12: invalid string; expected `\"`, `'`; there is a U+00A0 here"),
        ("node.name = 'a'\r[log]", "lines must end with LF or CRLF"),
        ("```toml\n[log]\n```", "remove the ``` lines"),
        (r"state_dir = 'C:\temp'", "is a Windows path, and this is not Windows"),
    ] {
        let ran = Home::new(config).run(&["check"]).await;
        assert!(
            !ran.succeeded && ran.stderr.contains("config.toml: ") && ran.stderr.contains(expected),
            "{config}\n{}",
            ran.stderr
        );
    }
}

#[tokio::test]
async fn flags_beat_the_environment_which_beats_the_file() {
    let home = Home::new("[node]\nname = 'file'\ndrain = '1s'\nengines = 'direct'");
    let mut command = home.command(&["check", "--set", "node.name=flag"]);
    let shown = finish(command.env("MESHDOG_NODE__NAME", "env").env("MESHDOG_NODE__DRAIN", "2s"), "").await.stdout;
    for setting in [r#"name = "flag""#, r#"drain = "2s""#, r#"engines = ["direct"]"#] {
        assert!(shown.contains(setting), "{setting} is not in {shown}");
    }
    let wrong = finish(home.command(&["check"]).env("MESHDOG_NODE__NAEM", "x"), "").await;
    assert!(wrong.stderr.contains("MESHDOG_NODE__NAEM: node.naem: unknown key"), "{wrong:?}");
}

#[tokio::test]
async fn a_secret_may_come_from_a_variable_that_is_named_like_a_setting() {
    let home = Home::new("node.tokens = { env = 'MESHDOG_TOKEN' }");
    let ran = finish(home.command(&["check"]).env("MESHDOG_TOKEN", "sesame"), "").await;
    assert!(ran.succeeded && !ran.stdout.contains("sesame"), "{ran:?}");
}

#[tokio::test]
async fn a_file_works_however_it_was_saved() {
    let home = Home::new("");
    let clean = format!(
        "state_dir = {:?}\ndata_dir = {:?}\n[upstream]\nurls = ['ws://127.0.0.1:1/mesh']\naccept_formats = ['cbor']\n[log]\nconsole = 'warn'",
        home.path("s"),
        home.path("etc/d")
    );
    home.write("etc/clean.toml", clean);
    home.write("etc/saved.toml", "\u{feff}state_dir = '~/s'\r\ndata_dir = 'd'\r\n[upstream]\r\nurls = ' WS://127.0.0.1:1/mesh '\r\naccept_formats = 'CBOR '\r\n[log]\r\nconsole = 'WARN'");
    assert_eq!(effective(&home, &["-c", "etc/saved.toml"]).await, effective(&home, &["-c", "etc/clean.toml"]).await);

    let clean = std::fs::read_to_string(home.path("etc/clean.toml")).unwrap();
    let from_powershell = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    home.write("etc/saved.toml", from_powershell);
    assert_eq!(effective(&home, &["-c", "etc/saved.toml"]).await, effective(&home, &["-c", "etc/clean.toml"]).await);

    home.write("config.toml", b"node.name = 'caf\xe9'");
    assert!(home.run(&["check"]).await.stderr.contains("save it as UTF-8"));
    assert!(home.run(&["check", "-c", "missing.toml"]).await.stderr.contains("cannot read missing.toml"));
}

#[tokio::test]
async fn check_shows_no_secret_and_changes_nothing() {
    let url = "wss://user:sesame@node.example/mesh?key=sesame";
    let home = Home::dialling(
        url,
        &format!(
            "upstream.tokens = {{ '{url}' = 'sesame' }}\nnode.tokens = {{ file = 'tokens' }}\nprotocol.hello.pass = 'sesame'\nplugins.ytdlp = {{ args = 'sesame', deno_release_url = 'https://me:sesame@a/' }}"
        ),
    );
    home.write("tokens", "sesame\n");
    let shown = effective(&home, &[]).await;
    assert!(shown.contains("wss://node.example/mesh") && !shown.contains("sesame"), "{shown}");
    assert!(!home.state("").exists());

    home.write("config.toml", "node.tokens = [\"sesame]");
    let broken = home.run(&["check"]).await.stderr;
    assert!(broken.contains("line 1") && !broken.contains("sesame"), "{broken}");
}

#[tokio::test]
async fn another_programs_config_is_passed_over_and_ours_says_what_it_hides() {
    let ours = [
        "node.name = 'here'",
        "[Upstream]",
        "[upstream]\nurl = 'x'",
        "[nodes]\ntokens = 'sesame'",
        "title = 'x'\n[plugins.ytdlp]",
        "not TOML",
    ];
    let foreign = ["", "baseURL = '/'\n[params]\nname = 'x'", "title = 'x'\n[log]\nlevel = 'info'\n[plugins.cri]"];
    for (config, is_ours) in ours.map(|it| (it, true)).into_iter().chain(foreign.map(|it| (it, false))) {
        let home = Home::new(config);
        home.write(".config/meshdog/config.toml", "node.name = 'own'");
        let ran = home.run(&["check"]).await;
        assert_eq!(ran.stderr.contains("hides your own"), is_ours, "{config}: {ran:?}");
        assert_eq!(ran.stdout.contains(r#"name = "own""#), !is_ours, "{config}: {ran:?}");
        assert_eq!(ran.stdout.contains("has none of meshdog's keys"), !is_ours, "{config}: {ran:?}");
    }
}

#[tokio::test]
async fn a_running_process_does_not_drop_its_config_for_looking_foreign() {
    let home = Home::new("node = { listen = 'ws://127.0.0.1:0/mesh', engines = 'direct', tokens = 'sesame' }");
    let (mut node, _) = home.node().await;
    home.write("config.toml", "[server]\ntokens = 'sesame'");
    node.rest_of_line("the config before this change stays in use").await;
}
