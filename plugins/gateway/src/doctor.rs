//! The gateway's part in `meshdog doctor`.

use crate::cache::key::Key;
use crate::options::Options;
use bytesize::ByteSize;
use meshdog_core::doctor::{Finding, Inspection};
use meshdog_core::{Role, blocking};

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
    if inspection.context.role == Role::Node && options.listen.is_none() {
        let text = "It serves no media, so members get many videos at 360p or not at all. \
            Set plugins.gateway.listen and public_url.";
        return vec![Finding::note(TOPIC, text)];
    }
    if inspection.context.role == Role::Node && !options.is_hosted() {
        let text =
            "Its URLs lead to this machine only, so other machines cannot play them. Set plugins.gateway.public_url.";
        return vec![Finding::note(TOPIC, text)];
    }
    let capacity = options.cache_size;
    if capacity.0 == 0 {
        return vec![Finding::ok(TOPIC, "It keeps no media on disk.")];
    }
    let disk = options.disk(&inspection.context);
    let folder = disk.folder.clone();
    let held = blocking(move || {
        disk.draft(Key::default())?.append(b"check")?;
        Ok(ByteSize(disk.usage().bytes.unwrap_or_default()))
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
