//! The gateway's part in `meshdog doctor`.

use crate::cache::disk::Disk;
use crate::cache::key::Key;
use crate::options::Options;
use bytesize::ByteSize;
use meshdog_core::blocking;
use meshdog_core::doctor::{Finding, Inspection};

const TOPIC: &str = "gateway";

pub async fn check(options: Options, inspection: Inspection) -> Vec<Finding> {
    if !inspection.is_in_use {
        return Vec::new();
    }
    if !options.enabled {
        let text =
            "It is off, so many videos play at 360p or not at all. Remove plugins.gateway.enabled to turn it on.";
        return vec![Finding::note(TOPIC, text)];
    }
    let capacity = options.cache_size;
    if capacity.0 == 0 {
        return vec![Finding::ok(TOPIC, "It keeps no media on disk.")];
    }
    let folder = options.cache_folder(&inspection.context);
    let disk = Disk::new(folder.clone(), capacity.0);
    let held = blocking(move || {
        disk.draft(Key::default())?.append(b"check")?;
        Ok(ByteSize(disk.held()))
    });
    let folder = folder.display();
    vec![match held.await {
        Ok(held) => Finding::ok(TOPIC, format!("Its cache holds {held} of {capacity}, in {folder}.")),
        Err(error) => Finding::note(
            TOPIC,
            format!(
                "It cannot write to {folder} ({error}), so each replay is downloaded again. \
                 Free some space, or set plugins.gateway.cache_dir."
            ),
        ),
    }]
}
