use super::*;
use meshdog_core::Monitor;
use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

fn cache_in(folder: &Path) -> Arc<Cache> {
    Arc::new(Cache::new(Some(Disk::new(folder.into(), 1 << 20)), 4, Metrics::new(&Monitor::default())))
}

fn files_in(folder: &Path) -> Vec<std::path::PathBuf> {
    fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect()
}

fn age(path: &Path, by: Duration) {
    File::options().write(true).open(path).unwrap().set_modified(SystemTime::now() - by).unwrap();
}

fn chunks(chunks: Vec<Result<Bytes>>) -> impl Fn() -> Chunks {
    move || Box::pin(stream::iter(chunks.clone()))
}

#[tokio::test]
async fn a_download_that_fails_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let failing = chunks(vec![Ok(vec![1; 2 * BATCH_BYTES].into()), Err(Fault::Changed)]);
    assert_eq!(cache_in(folder.path()).get(Key::default(), 0, failing).await.unwrap_err(), Fault::Changed);
    assert!(files_in(folder.path()).is_empty());
}

#[test]
fn what_a_killed_process_was_writing_is_never_served_and_is_cleared_away() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Disk::new(folder.path().into(), 1 << 20);
    let mut draft = disk.draft(Key::default()).unwrap();
    draft.append(b"half").unwrap();
    let path = files_in(folder.path()).remove(0);
    let left_behind = fs::read(&path).unwrap();
    drop(draft);
    fs::write(&path, left_behind).unwrap();
    assert!(disk.open(Key::default()).is_none());
    disk.trim(|_| 0);
    assert_eq!(files_in(folder.path()).len(), 1, "another process may still be writing it");
    age(&path, Duration::from_hours(1));
    disk.trim(|held| held);
    assert!(files_in(folder.path()).is_empty());
}

#[test]
fn trimming_spares_what_was_used_last_and_the_users_own_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("holiday.media"), "the user's").unwrap();
    let disk = Disk::new(folder.path().into(), 1 << 20);
    let keys = [1, 2, 3].map(|number| Key::default().with_number(number));
    for key in keys {
        disk.commit(disk.draft(key).unwrap()).unwrap();
    }
    files_in(folder.path()).iter().for_each(|file| age(file, Duration::from_hours(1)));
    disk.open(keys[0]).unwrap();
    disk.trim(|held| held / 3);
    assert_eq!(keys.map(|key| disk.open(key).is_some()), [true, false, false]);
    assert_eq!(files_in(folder.path()).len(), 2);
}

#[tokio::test]
async fn segments_that_players_are_slow_to_read_leave_memory() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(folder.path());
    let segment = Bytes::from(vec![7; OUTPUT_BYTES / 2 + 1]);
    let first = cache.hold(segment.clone()).await.unwrap();
    let second = cache.hold(segment.clone()).await.unwrap();
    assert!(matches!((&first, &second), (Blob::Memory(_), Blob::File { .. })));
    assert!(second.read_all().await.unwrap() == segment);
    drop((first, second));
    assert!(matches!(cache.hold(segment).await.unwrap(), Blob::Memory(_)));
    assert!(files_in(folder.path()).is_empty());
}
