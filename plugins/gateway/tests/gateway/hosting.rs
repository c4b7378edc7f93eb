use crate::player::*;
use crate::rig::*;
use crate::site::Mishap;
use meshdog_core::video::{Gateway, Job, Player};
use meshdog_core::{Context, Role};
use meshdog_gateway::MediaGateway;
use tokio_util::sync::CancellationToken;

fn hosted(port: u16, more: &str) -> String {
    format!("listen = '127.0.0.1:{port}'\npublic_url = 'http://localhost:{port}/media'\n{more}")
}

#[test]
fn a_node_serves_no_media_unless_told_to_and_mistakes_are_named() {
    let build = |config| MediaGateway::new(section(config)?, &Context::new(Role::Node, "".into(), "".into()));
    assert!(!build("").unwrap().is_enabled());
    assert!(build("listen = ' Localhost:7430'\ncache_size = '2gb'").unwrap().is_enabled());
    for (config, expected) in [
        ("listen = '7430'", "127.0.0.1:7430"),
        ("listen = '0.0.0.0:7430'", "public_url"),
        ("listen = 'node'", "public_url"),
        ("public_url = 'https://node.example/'", "listen"),
        ("listen = 'node'\npublic_url = 'wss://node.example/'", "https://"),
        ("cert_file = 'cert.pem'", "key_file"),
        ("secret = 'short'", "16 characters"),
        ("cache_size = 2", "2 GiB"),
        ("limits.bandwidth_per_client = 10", "4 MiB"),
    ] {
        let error = format!("{:#}", build(config).err().expect(config));
        assert!(error.contains(expected), "{config}: {error}");
    }
}

#[tokio::test]
async fn it_serves_with_its_own_tls() {
    let folder = tempfile::tempdir().unwrap();
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [cert, key] = ["cert.pem", "key.pem"].map(|name| folder.path().join(name));
    std::fs::write(&cert, certified.cert.pem()).unwrap();
    std::fs::write(&key, certified.signing_key.serialize_pem()).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let config =
        format!("listen = '{address}'\npublic_url = 'https://{address}'\ncert_file = {cert:?}\nkey_file = {key:?}");
    let rig = Rig::with(Role::Node, &config).await;
    offer_file(&rig, &film(1, 500_000));
    let root = reqwest::Certificate::from_pem(certified.cert.pem().as_bytes()).unwrap();
    let client = client_builder().tls_certs_only([root]).https_only(true).build().unwrap();
    assert!(body(client.get(rig.publish(Player::Avpro).await)).await == film(1, 500_000));
}

#[tokio::test]
async fn one_client_over_its_streams_does_not_stop_another() {
    let rig = Rig::with(Role::Node, &hosted(free_port(), "limits.streams_per_client = 1")).await;
    let first = rig.publish(Player::Avpro).await;
    let second =
        rig.try_publish(&Job::new("https://video.example/2".parse().unwrap(), Player::Avpro)).await.unwrap().url;
    assert_whole("first", &Playlist::read(&first).await.play().await);
    let refused = request(&second).send().await.unwrap();
    assert!(refused.status() == 429 && refused.headers().contains_key("Retry-After"));
    assert_eq!(status(request(&second).header("X-Forwarded-For", "192.0.2.1")).await, 200);
    assert_eq!(rig.count("gateway_limited_requests"), 1);
}

#[tokio::test]
async fn a_client_is_sent_no_more_than_its_bandwidth() {
    let rig = Rig::with(Role::Node, &hosted(free_port(), "limits.bandwidth_per_client = '1 MB'")).await;
    offer_file(&rig, &film(1, 1_500_000));
    let url = rig.publish(Player::Avpro).await;
    let started = std::time::Instant::now();
    get(&url).await;
    assert!(started.elapsed().as_millis() >= 499, "the first second's worth comes at once, and the rest is paced");
    assert_eq!(rig.count("gateway_sent_bytes"), 1_500_000);
}

#[tokio::test]
async fn a_drain_finishes_a_segment_that_is_under_way() {
    let rig = Rig::with(Role::Node, &hosted(free_port(), "")).await;
    let url = rig.publish(Player::Avpro).await;
    let playlist = Playlist::read(&url).await;
    let release = CancellationToken::new();
    let hold = release.clone();
    rig.site.script(move |_| Some(Mishap::Hold(hold.clone())));
    let drain = async {
        until(async || (rig.count("gateway_requests") == 2).then_some(())).await;
        let release_once_closed = async {
            until(async || request(&url).send().await.err()).await;
            release.cancel();
        };
        tokio::join!(rig.gateway.stop(), release_once_closed);
    };
    let (segment, ()) = tokio::join!(playlist.segments[5].read(), drain);
    assert_eq!(segment.picture.len(), FRAMES / 6);
}

#[tokio::test]
async fn a_drain_does_not_wait_for_a_stream_without_an_end() {
    let rig = Rig::with(Role::Node, &hosted(free_port(), "")).await;
    offer_file(&rig, &film(1, 10_000));
    rig.site.script(|_| Some(Mishap::Endless));
    let mut response = request(&rig.publish(Player::Avpro).await).send().await.unwrap();
    let play = async { while response.chunk().await.unwrap().is_some() {} };
    tokio::join!(rig.gateway.stop(), play);
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs nginx"]
async fn two_nodes_behind_nginx_serve_one_video_while_each_restarts() {
    let [front, first, second] = [free_port(), free_port(), free_port()];
    let config = |port| {
        format!(
            "listen = '127.0.0.1:{port}'\npublic_url = 'http://localhost:{front}/media/'\nsecret = 'the secret of the fleet'"
        )
    };
    let rig = Rig::with(Role::Node, &config(first)).await;
    let sibling = rig.sibling(&config(second)).await;
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;")).concat();
    let nginx_config = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {{}}
         http {{
             access_log off; {temporary}
             upstream media {{ server 127.0.0.1:{first} max_fails=0; server 127.0.0.1:{second} max_fails=0; }}
             server {{
                 listen 127.0.0.1:{front};
                 location /media/ {{
                     proxy_pass http://media; proxy_buffering off;
                     proxy_set_header Host $host; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
                 }}
             }}
         }}"
    );
    std::fs::write(rig.path("nginx.conf"), nginx_config).unwrap();
    let mut nginx = tokio::process::Command::new("nginx");
    let _nginx =
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(rig.path("")).kill_on_drop(true).spawn().unwrap();

    let url = rig.publish(Player::Avpro).await;
    until(async || request(&url).send().await.ok()).await;
    let playlist = Playlist::read(&url).await;
    assert_whole("both", &playlist.play().await);
    assert!(rig.count("gateway_sent_bytes") > 0 && sibling.count("gateway_sent_bytes") > 0);
    for node in &mut [rig, sibling] {
        node.gateway.stop().await;
        assert_whole("one", &playlist.play().await);
        node.restart().await;
    }
}
