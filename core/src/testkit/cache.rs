use crate::Cache;
use std::time::{Duration, SystemTime};

/// Holds an empty cache to the contract of [`Cache`]. It takes a third of a second.
pub async fn check_cache(cache: &dyn Cache) {
    let after = |milliseconds| SystemTime::now() + Duration::from_millis(milliseconds);
    let get = async |key| cache.get(key).await.map(|value| value.to_string());

    assert_eq!(get("a").await, None, "a key that was never put is a miss");
    let odd_keys = ["a", "A", "", "https://video.example/é?q=\"1\" \r\n*", "../a"];
    for key in odd_keys {
        cache.put(key, format!("{key}\t\0🎬\n").into(), after(60_000)).await;
    }
    for key in odd_keys {
        assert_eq!(get(key).await, Some(format!("{key}\t\0🎬\n")), "any key holds any text, at once");
    }

    cache.put("a", "second".into(), after(60_000)).await;
    assert_eq!(get("a").await.as_deref(), Some("second"), "a put replaces the value");
    cache.remove("a").await;
    cache.remove("never put").await;
    assert_eq!(get("a").await, None, "a removed key is a miss");
    assert!(get("A").await.is_some(), "a removal touches one key only");

    cache.put("A", "stale".into(), SystemTime::now() - Duration::from_secs(1)).await;
    assert_eq!(get("A").await, None, "a value that is put already expired replaces the old one, and is a miss");
    cache.put("brief", "x".into(), after(250)).await;
    tokio::time::sleep(Duration::from_millis(330)).await;
    assert_eq!(get("brief").await, None, "an expired value is a miss");

    cache.flush().await;
    assert!(get("../a").await.is_some(), "a flush loses nothing");
}
