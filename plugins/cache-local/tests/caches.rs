//! The memory and file caches, through `Cache`.

use meshdog_cache_local::{FileCache, MemoryCache};
use meshdog_core::testkit::check_cache;
use meshdog_core::{Cache, CacheSpec, Contents};
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

fn open(state_dir: &Path, contents: Contents) -> FileCache {
    FileCache::open(CacheSpec { contents, state_dir }, 1 << 20)
}

async fn put(cache: &dyn Cache, key: &str, value: &str) {
    cache.put(key, value.into(), SystemTime::now() + Duration::from_secs(60)).await;
}

#[tokio::test]
async fn both_keep_the_cache_contract() {
    let folder = tempfile::tempdir().unwrap();
    let memory = MemoryCache::new(1 << 20);
    let file = open(folder.path(), Contents::Resolves);
    tokio::join!(check_cache(&memory), check_cache(&file));
}

#[tokio::test]
async fn a_full_cache_forgets_the_least_recently_used() {
    let cache = MemoryCache::new(10_000);
    let value = "x".repeat(1000);
    for key in 0..100 {
        put(&cache, &key.to_string(), &value).await;
        assert!(cache.get("0").await.is_some());
    }
    assert!(cache.get("99").await.is_some() && cache.get("90").await.is_none());

    put(&cache, "0", &value.repeat(5)).await;
    assert!(cache.get("0").await.is_none(), "a value too large to keep still replaces the old one");
    assert!(cache.get("99").await.is_some());
}

#[tokio::test]
async fn entries_and_removals_outlive_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let state_dir = folder.path().join("not yet there");
    let first = open(&state_dir, Contents::Resolves);
    put(&first, "kept", "a\t\"b\"\n").await;
    put(&first, "removed", "c").await;
    first.flush().await;
    first.remove("removed").await;
    first.flush().await;

    let second = open(&state_dir, Contents::Resolves);
    assert_eq!(second.get("kept").await.as_deref(), Some("a\t\"b\"\n"));
    assert_eq!(second.get("removed").await, None);
}

#[tokio::test]
async fn a_version_1_file_opens() {
    let folder = tempfile::tempdir().unwrap();
    let file = r#"{"version":1,"entries":[["fresh",4070908800000,"a"],["stale",1000,"b"]]}"#;
    fs::write(folder.path().join("meshdog_resolves.json"), file).unwrap();
    let cache = open(folder.path(), Contents::Resolves);
    assert_eq!((cache.get("fresh").await.as_deref(), cache.get("stale").await), (Some("a"), None));
}

#[tokio::test]
async fn welcomes_that_another_client_saved_meanwhile_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("v3_welcome_cache.json");
    let cache = open(folder.path(), Contents::Welcomes);
    fs::write(&path, "\u{feff}{\"nodes\": {\"theirs\": {\"welcome_hash\":\"1\"}}}\r\n").unwrap();
    put(&cache, "ours", r#"{"welcome_hash":"2"}"#).await;
    cache.flush().await;
    let expected = r#"{"nodes":{"ours":{"welcome_hash":"2"},"theirs":{"welcome_hash":"1"}}}"#;
    assert_eq!(fs::read_to_string(path).unwrap(), expected);
}

#[tokio::test]
async fn a_damaged_file_or_an_unwritable_folder_leaves_a_memory_cache() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("meshdog_resolves.json");
    fs::write(&path, r#"{"version":1,"entr"#).unwrap();
    for state_dir in [folder.path(), &path.join("beneath a file")] {
        let cache = open(state_dir, Contents::Resolves);
        put(&cache, "key", "value").await;
        cache.flush().await;
        assert_eq!(cache.get("key").await.as_deref(), Some("value"));
    }
}
