//! Nodes as an operator runs them: behind nginx, with a shared cache.

use crate::support::*;
use futures_util::future::join_all;
use meshdog_engine_common::testkit::{MP4, Reply, Site};
use std::cell::Cell;
use tokio::net::TcpStream;

const ANY_ADDRESS: &str = "policy.allow_private_addresses = true";

async fn listening(port: u16) {
    until(async || TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
}

async fn redis(home: &Home, port: u16) -> Process {
    let mut redis =
        Process::start(home.program("redis-server").args(["--bind", "127.0.0.1", "--port", &port.to_string()]));
    redis.rest_of_line("Ready to accept").await;
    redis
}

fn node_home(port: u16, more: &str) -> Home {
    Home::new(format!(
        "{ANY_ADDRESS}\n{more}
         [node]
         listen = 'ws://127.0.0.1:{port}/mesh'
         engines = 'direct'
         tokens = 'sesame'
         trusted_proxies = '127.0.0.1'
         admin = '127.0.0.1:0'
         limits.resolves_per_minute_per_client = 6000000"
    ))
}

/// nginx in front of `ports`, and a way to make the homes of watchdogs that dial it.
async fn nginx(home: &Home, ports: &[u16], more: &str) -> (Process, impl Fn() -> Home + use<>) {
    write_certificate(home);
    let (port, servers) =
        (free_port(), ports.iter().map(|port| format!("server 127.0.0.1:{port} max_fails=0;")).collect::<String>());
    let temporary: String =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;")).concat();
    home.write(
        "nginx.conf",
        format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
             http {{
                 access_log off; {temporary}
                 upstream meshdog {{ {servers} }}
                 server {{
                     listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
                     location /mesh {{
                         proxy_pass http://meshdog; proxy_http_version 1.1; {more}
                         proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;
                         proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
                     }}
                 }}
             }}"
        ),
    );
    let nginx =
        Process::start(home.program("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(home.path("")));
    listening(port).await;
    let url = format!("wss://127.0.0.1:{port}/mesh");
    let config = format!(
        "{ANY_ADDRESS}\nupstream.tokens = {{ '{url}' = 'sesame' }}\nplugins.websocket.ca_file = {:?}",
        home.path("cert.pem")
    );
    (nginx, move || Home::dialling(&url, &config))
}

async fn clips() -> Site {
    Site::new(|_, _| Reply::ok("video/mp4", MP4)).await
}

#[tokio::test]
#[ignore = "needs nginx and redis-server"]
async fn no_request_fails_while_each_node_and_then_redis_restarts() {
    let operator = Home::new("");
    let site = clips().await;
    let redis_port = free_port();
    let ports = [free_port(), free_port()];
    let mut store = redis(&operator, redis_port).await;
    let shared =
        format!("cache.node = 'redis'\nplugins.redis = {{ url = 'redis://127.0.0.1:{redis_port}', timeout = '2s' }}");
    let homes = ports.map(|port| node_home(port, &shared));
    let mut nodes = join_all(homes.iter().map(Home::node)).await;
    let (_nginx, player) = nginx(&operator, &ports, "").await;
    let players = [player(), player(), player()];
    let _watchdogs = join_all(players.iter().map(Home::watchdog)).await;

    let served = Cell::new(0);
    let is_over = Cell::new(false);
    let play = async |home: &Home| {
        while !is_over.get() {
            let url = site.url(&format!("/{}.mp4", fastrand::u64(..)));
            let answer = home.ask(&url).await;
            assert_eq!(answer["url"], url, "{answer}");
            served.set(served.get() + 1);
        }
    };
    let more_are_served = async || {
        let goal = served.get() + 60;
        until(async || (served.get() >= goal).then_some(())).await;
    };
    let restart_everything = async {
        for (node, home) in nodes.iter_mut().zip(&homes) {
            more_are_served().await;
            assert!(node.0.stop().await.success());
            more_are_served().await;
            *node = home.node().await;
        }
        store.stop().await;
        more_are_served().await;
        store = redis(&operator, redis_port).await;
        more_are_served().await;
        is_over.set(true);
    };
    tokio::join!(join_all(players.iter().chain(&players).map(play)), restart_everything);

    let direct = |url: &str| Home::dialling(url, &format!("{ANY_ADDRESS}\nupstream.tokens = {{ '{url}' = 'sesame' }}"));
    let through_each: Vec<_> = nodes.iter().map(|(_, url)| direct(url)).collect();
    // Each node finds its way back to Redis in its own time.
    until(async || {
        let name = format!("/{}.mp4", fastrand::u64(..));
        for home in &through_each {
            assert!(home.run(&["resolve", &site.url(&name)]).await.succeeded);
        }
        (site.requests().iter().filter(|head| head.contains(&name)).count() == 1).then_some(())
    })
    .await;
    let admin = nodes[1].0.rest_of_line("/metrics on ").await;
    assert!(
        http_get(&admin, "/metrics").await.contains("\nmeshdog_cache_hits_total 1\n"),
        "the first node's result was a hit on the second"
    );
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn a_proxy_that_strips_the_subprotocol_leaves_a_working_v2_link() {
    let operator = Home::new("");
    let site = clips().await;
    let port = free_port();
    let home = node_home(port, "");
    let _node = home.node().await;
    let (_nginx, player) = nginx(&operator, &[port], r#"proxy_set_header Sec-WebSocket-Protocol "";"#).await;
    let player = player();
    let mut watchdog = player.watchdog().await;
    assert_eq!(player.ask(&site.url("/a.mp4")).await["container"], "mp4");
    watchdog.stop().await;
    assert!(
        player.log().contains("[mesh][v3] negotiated subprotocol=<none> v3=false")
            && !watchdog.console().contains("v3")
    );
}

#[tokio::test]
async fn a_node_reports_its_health_and_drains_on_sigterm() {
    let site = Site::new(|_, _| Reply::Silence).await;
    let home = node_home(0, "log.format = 'json'\nplugins.direct.timeout = '2s'");
    let (mut node, url) = home.node().await;
    let url = url.trim_end_matches("\"}");
    let admin = node.rest_of_line("/metrics on ").await.replace("\"}", "");
    assert!(http_get(&admin, "/healthz").await.starts_with("HTTP/1.1 200"));

    let player = Home::dialling(url, &format!("{ANY_ADDRESS}\nupstream.tokens = {{ '{url}' = 'sesame' }}"));
    let _watchdog = player.watchdog().await;
    assert!(http_get(&admin, "/metrics").await.contains("\nmeshdog_links 1\n"));
    let running = call(&player.pipe(), &request("a", &site.url("/slow.mp4"))).await;
    site.stalled(1).await;
    node.signal(rustix::process::Signal::TERM);
    until(async || http_get(&admin, "/healthz").await.starts_with("HTTP/1.1 503").then_some(())).await;
    assert_eq!(answer(running).await["reason"], "extractor_unsupported", "the node's own answer");
    assert!(soon(node.child.wait()).await.unwrap().success());
    assert!(
        node.console()
            .lines()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["level"].is_string())
    );
}
