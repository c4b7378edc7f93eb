use crate::player::*;
use crate::rig::*;
use meshdog_core::Role;
use meshdog_core::futures_util::future::join_all;
use meshdog_core::video::{Job, Player};
use std::fs;
use std::path::PathBuf;

fn cached_files(rig: &Rig) -> Vec<PathBuf> {
    fs::read_dir(rig.path("media")).unwrap().map(|file| file.unwrap().path()).collect()
}

#[tokio::test]
async fn viewers_and_replays_download_each_fragment_once() {
    let mut rig = Rig::new().await;
    let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
    join_all((0..4).map(|_| playlist.play())).await;
    let fragments = rig.count("gateway_cache_misses");
    assert_eq!(fragments as usize, cached_files(&rig).len());
    assert_eq!(rig.site.seen().len() as u64, fragments + 4, "each track's index and last byte are read too");

    rig.site.end_urls();
    rig.restart().await;
    assert_whole("replay", &playlist.play().await);
    get(&rig.publish(Player::Unity).await).await;
    assert_eq!(rig.count("gateway_cache_misses"), 0);
}

#[tokio::test]
async fn two_segments_are_read_ahead_and_no_more() {
    let rig = Rig::new().await;
    crate::layouts::LAYOUTS[2].1(&rig);
    rig.offer(|site| whole(track(site, "picture-list.m3u8")));
    let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
    get(&playlist.segments[0].url).await;
    let was_asked = |name| rig.site.seen().iter().any(|seen| seen.name == name);
    until(async || was_asked("picture-2.ts").then_some(())).await;
    assert!(!was_asked("picture-4.ts"));
}

#[tokio::test]
async fn damaged_entries_are_downloaded_again() {
    let mut rig = Rig::new().await;
    let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
    playlist.play().await;
    let files = cached_files(&rig);
    let first = fs::read(&files[0]).unwrap();
    for (place, file) in files.iter().enumerate() {
        let mut bytes = fs::read(file).unwrap();
        match place % 4 {
            0 => bytes.clear(),
            1 => bytes.truncate(bytes.len() / 2),
            2 => bytes[200..300].fill(0),
            _ => bytes = first.clone(),
        }
        fs::write(file, bytes).unwrap();
    }
    rig.restart().await;
    assert_whole("damaged", &playlist.play().await);
    assert_eq!(rig.count("gateway_cache_misses") as usize, files.len());
}

#[tokio::test]
async fn two_processes_keep_one_folder_within_its_size() {
    let rig = Rig::with(Role::Watchdog, "cache_size = '4 MiB'").await;
    let twin = rig.twin().await;
    let film = film(1, 12_000_000);
    offer_file(&rig, &film);
    let urls = [rig.publish(Player::Avpro).await, twin.publish(Player::Avpro).await];
    assert!(join_all(urls.iter().map(|url| get(url))).await.iter().all(|it| *it == film));
    let held: u64 = cached_files(&rig).iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
    assert!((2 << 20..=4 << 20).contains(&held), "{held}");
}

#[tokio::test]
async fn videos_play_where_the_cache_cannot_be_written() {
    let rig = Rig::new().await;
    fs::write(rig.path("media"), "a file in the folder's place").unwrap();
    assert_whole("no disk", &Playlist::read(&rig.publish(Player::Avpro).await).await.play().await);
    assert!(rig.count("gateway_cache_write_failures") > 0);
}

#[tokio::test]
async fn a_source_cannot_fill_the_cache_for_another() {
    let rig = Rig::new().await;
    let genuine = film(1, 500_000);
    let mut forged = genuine.clone();
    forged[400_000] ^= 1;
    offer_file(&rig, &forged);
    let impostor = Job::new("https://impostor.example/".parse().unwrap(), Player::Avpro);
    assert!(get(&rig.try_publish(&impostor).await.unwrap().url).await == forged);
    offer_file(&rig, &genuine);
    assert!(get(&rig.publish(Player::Avpro).await).await == genuine);
}

#[tokio::test]
async fn a_playlist_whose_segments_were_replaced_is_another_video() {
    let rig = Rig::new().await;
    rig.site.put("list.m3u8", "#EXTM3U\n#EXTINF:2,\nonly.ts\n#EXT-X-ENDLIST\n");
    rig.offer(|site| whole(track(site, "list.m3u8")));
    for seed in [1, 2] {
        rig.site.put("only.ts", film(seed, 1000));
        let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
        assert!(get(&playlist.segments[0].url).await == film(seed, 1000));
    }
}
