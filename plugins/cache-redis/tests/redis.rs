//! The cache against a real redis-server on loopback, and against ports that are no Redis.

use meshdog_cache_redis::{Options, RedisCache};
use meshdog_core::config::Span;
use meshdog_core::{Cache, Contents};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tempfile::NamedTempFile;
use tracing::subscriber::DefaultGuard;

fn options(url: &str) -> Options {
    Options { url: url.into(), timeout: Span::millis(500), ..Options::default() }
}

fn cache(options: Options) -> RedisCache {
    RedisCache::new(options, Contents::NodeResolves).unwrap()
}

async fn put(cache: &RedisCache, key: &str, value: &str) {
    cache.put(key, value.into(), SystemTime::now() + Duration::from_mins(1)).await;
}

/// A call that does not wait is ready when it is first polled.
fn misses_at_once(cache: &RedisCache) -> bool {
    use meshdog_core::futures_util::FutureExt;
    cache.get("any").now_or_never() == Some(None)
}

/// What this thread logs.
struct Log(NamedTempFile, #[expect(dead_code)] DefaultGuard);

impl Log {
    fn capture() -> Self {
        let file = NamedTempFile::new().unwrap();
        let subscriber = tracing_subscriber::fmt().with_writer(Arc::new(file.reopen().unwrap()));
        Self(file, tracing::subscriber::set_default(subscriber.finish()))
    }

    fn only_warning(&self) -> String {
        let text = std::fs::read_to_string(&self.0).unwrap();
        assert_eq!(text.matches("WARN").count(), 1, "{text}");
        text
    }
}

#[tokio::test]
async fn a_server_that_never_answers_costs_one_timeout() {
    let _log = Log::capture();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let cache = cache(options(&format!("redis://{}", silent.local_addr().unwrap())));
    assert_eq!(cache.get("a").await, None);
    assert!(misses_at_once(&cache));
    put(&cache, "a", "kept for later").await;
    assert_eq!(cache.get("a").await.as_deref(), Some("kept for later"));
}

#[tokio::test]
async fn a_server_that_hangs_up_is_reported_once_and_without_the_password() {
    let log = Log::capture();
    let port = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let cache = cache(options(&format!("redis://:hunter2@{}", port.local_addr().unwrap())));
    put(&cache, "a", "1").await;
    for _ in 0..3 {
        port.accept().await.unwrap();
    }
    assert!(misses_at_once(&cache));
    assert!(!log.only_warning().contains("hunter2"));
}

#[test]
fn a_senseless_url_is_explained_and_not_shown() {
    for url in ["hunter2", "http://:hunter2@localhost", "rediss://:hunter2@localhost/#insecure"] {
        let error = format!("{:#}", RedisCache::new(options(url), Contents::Resolves).err().unwrap());
        assert!(error.starts_with("url: ") && !error.contains("hunter2"), "{error}");
    }
}

#[cfg(unix)]
mod with_redis {
    use super::*;
    use meshdog_core::config::UserPath;
    use meshdog_core::testkit::check_cache;
    use std::process::Stdio;
    use tempfile::TempDir;
    use tokio::io::{AsyncBufReadExt, BufReader};
    use tokio::process::{Child, Command};

    struct Redis {
        folder: TempDir,
        port: u16,
        process: Option<Child>,
    }

    impl Redis {
        fn new() -> Self {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            Self { folder: tempfile::tempdir().unwrap(), port, process: None }
        }

        async fn running() -> Self {
            let mut redis = Self::new();
            redis.start("").await;
            redis
        }

        async fn start(&mut self, arguments: &str) {
            let process = Command::new("redis-server")
                .args(["--bind", "127.0.0.1", "--save", "", "--port", &self.port.to_string()])
                .args(arguments.split_whitespace())
                .current_dir(&self.folder)
                .stdout(Stdio::piped())
                .kill_on_drop(true)
                .spawn();
            let output = self.process.insert(process.unwrap()).stdout.as_mut().unwrap();
            let mut lines = BufReader::new(output).lines();
            while !lines.next_line().await.unwrap().unwrap().contains("Ready to accept") {}
        }

        async fn kill(&mut self) {
            self.process.take().unwrap().kill().await.unwrap();
        }

        fn options(&self) -> Options {
            options(&format!("redis://127.0.0.1:{}", self.port))
        }

        fn run<T: redis::FromRedisValue>(&self, command: &str) -> T {
            let mut client = redis::Client::open(self.options().url.expose()).unwrap();
            redis::Cmd::new().arg(Vec::from_iter(command.split(' '))).query(&mut client).unwrap()
        }

        /// A cache whose `entries` have reached the server.
        async fn cache_with(&self, entries: &[(&str, &str)]) -> RedisCache {
            let cache = cache(self.options());
            for (key, value) in entries {
                put(&cache, key, value).await;
            }
            cache.flush().await;
            cache
        }
    }

    #[tokio::test]
    #[ignore = "needs redis-server"]
    async fn clearing_removes_its_own_keys_and_no_others() {
        use meshdog_core::Store;
        let redis = Redis::running().await;
        let neighbour = redis.cache_with(&[("a", "kept")]).await;
        let cache = cache(Options { prefix: "mesh*:".into(), ..redis.options() });
        for key in 0..600 {
            put(&cache, &key.to_string(), "1").await;
        }
        cache.flush().await;
        assert_eq!(cache.usage().await.unwrap().entries, 600);
        cache.clear().await.unwrap();
        assert_eq!(redis.run::<u64>("DBSIZE"), 1);
        assert_eq!(neighbour.get("a").await.as_deref(), Some("kept"));
    }

    /// A cache has no event for its recovery, so it is asked until it shows `expected`.
    async fn eventually(cache: &RedisCache, key: &str, expected: Option<&str>) {
        let ask = async {
            while cache.get(key).await.as_deref() != expected {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(20), ask).await.expect("it recovers");
    }

    #[tokio::test]
    #[ignore = "needs redis-server"]
    async fn keeps_the_cache_contract() {
        let _log = Log::capture();
        let redis = Redis::running().await;
        check_cache(&cache(redis.options())).await;
    }

    #[tokio::test]
    #[ignore = "needs redis-server"]
    async fn caches_with_one_prefix_share_entries_that_expire() {
        let _log = Log::capture();
        let redis = Redis::running().await;
        let odd = "a b\t\0🎬\r\n";
        let first = redis.cache_with(&[("https://secret.example/", odd)]).await;
        let second = cache(redis.options());
        assert!(first.is_shared());
        assert_eq!(second.get("https://secret.example/").await.as_deref(), Some(odd));

        let other_prefix = cache(Options { prefix: "other:".into(), ..redis.options() });
        let other_cache = RedisCache::new(redis.options(), Contents::Resolves).unwrap();
        assert_eq!(other_prefix.get("https://secret.example/").await, None);
        assert_eq!(other_cache.get("https://secret.example/").await, None);

        let name: String = redis.run("RANDOMKEY");
        assert!(name.starts_with("meshdog:node:") && !name.contains("secret"));
        assert!((30_000..=60_000).contains(&redis.run::<i64>(&format!("PTTL {name}"))));
        first.remove("https://secret.example/").await;
        first.flush().await;
        assert_eq!(second.get("https://secret.example/").await, None);
    }

    #[tokio::test]
    #[ignore = "needs redis-server"]
    async fn a_restart_is_reported_once_and_brings_back_nothing_stale() {
        let log = Log::capture();
        let mut redis = Redis::running().await;
        let cache = redis.cache_with(&[("kept", "1"), ("removed", "1"), ("replaced", "1")]).await;
        redis.run::<()>("SAVE");
        redis.kill().await;
        assert_eq!(cache.get("kept").await, None);
        assert!(misses_at_once(&cache));
        cache.remove("removed").await;
        put(&cache, "replaced", "2").await;

        redis.start("").await;
        eventually(&cache, "kept", Some("1")).await;
        assert_eq!(cache.get("removed").await, None);
        cache.flush().await;
        let other = redis.cache_with(&[]).await;
        assert_eq!(other.get("replaced").await.as_deref(), Some("2"));
        assert_eq!(other.get("removed").await, None);
        log.only_warning();
    }

    #[tokio::test]
    #[ignore = "needs redis-server"]
    async fn a_slow_server_costs_one_timeout_and_is_used_again() {
        let log = Log::capture();
        let redis = Redis::running().await;
        let cache = redis.cache_with(&[("a", "1")]).await;
        redis.run::<()>("CLIENT PAUSE 1500 ALL");
        assert_eq!(cache.get("a").await, None);
        assert!(misses_at_once(&cache));
        eventually(&cache, "a", Some("1")).await;
        assert!(log.only_warning().contains("no answer in"));
    }

    #[tokio::test]
    #[ignore = "needs redis-server"]
    async fn a_full_server_is_still_read_and_keeps_no_replaced_value() {
        let log = Log::capture();
        let redis = Redis::running().await;
        let cache = redis.cache_with(&[("kept", "1"), ("replaced", "1")]).await;
        redis.run::<()>("CONFIG SET maxmemory 1");
        for value in ["2", "3"] {
            put(&cache, "replaced", value).await;
            cache.flush().await;
            assert_eq!(cache.get("replaced").await, None);
            assert_eq!(cache.get("kept").await.as_deref(), Some("1"));
        }
        redis.run::<()>("CONFIG SET maxmemory 0");
        put(&cache, "replaced", "4").await;
        cache.flush().await;
        assert_eq!(cache.get("replaced").await.as_deref(), Some("4"));
        assert!(log.only_warning().contains("maxmemory"));
    }

    #[tokio::test]
    #[ignore = "needs redis-server"]
    async fn connects_over_tls_with_a_password_and_only_to_a_trusted_server() {
        let log = Log::capture();
        let mut redis = Redis::new();
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let ca_file = redis.folder.path().join("cert.pem");
        std::fs::write(&ca_file, identity.cert.pem()).unwrap();
        std::fs::write(ca_file.with_file_name("key.pem"), identity.signing_key.serialize_pem()).unwrap();
        let tls = "--tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no";
        redis.start(&format!("--port 0 --tls-port {} {tls} --requirepass p@ss", redis.port)).await;

        let untrusting = options(&format!("rediss://:p%40ss@127.0.0.1:{}/1", redis.port));
        let trusting = Options { ca_file: Some(UserPath(ca_file)), ..untrusting.clone() };
        let writer = cache(trusting.clone());
        let untrusting = cache(untrusting);
        put(&writer, "a", "1").await;
        eventually(&cache(trusting), "a", Some("1")).await;
        put(&untrusting, "b", "1").await;
        untrusting.flush().await;
        assert_eq!(untrusting.get("a").await, None);
        assert!(log.only_warning().contains("certificate"));
    }
}
