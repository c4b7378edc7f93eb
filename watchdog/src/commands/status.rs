//! `status`: a running watchdog's link and counts.

use super::output::{Style, join, print, print_table};
use crate::compose::Setup;
use crate::pipe::{Call, action};
use anyhow::Context;
use meshdog_core::Result;
use meshdog_core::config::Span;
use meshdog_core::monitor::Status;
use meshdog_core::route::LinkInfo;
use std::time::Duration;

pub async fn run(setup: &Setup, style: Style) -> Result<()> {
    let call = Call::expecting_watchdog(&setup.config.pipe_path(), action::STATUS).await?;
    let answer = call.answer(Duration::from_secs(5)).await?;
    let status: Status =
        serde_json::from_str(&answer).context("the program on the pipe is not this version of meshdog")?;
    if style.json {
        return print(answer);
    }
    let Status { counts, plain_bytes, wire_bytes, .. } = status;
    let share = |part: u64, whole: u64| format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64);
    let total = counts.resolved + counts.refused;
    let saved = plain_bytes.saturating_sub(wire_bytes);
    let latency = status.latency_p50_ms.zip(status.latency_p99_ms);
    let mut rows: Vec<(&str, _)> = status.link.as_ref().map_or_else(|| vec![("link", "down".into())], link_rows);
    rows.extend([
        ("uptime", Span::secs(status.uptime_seconds).into()),
        ("links opened", status.links_opened.to_string()),
        (
            "resolves",
            format!("{total}: {} resolved, {} refused, {} shared", counts.resolved, counts.refused, counts.shared),
        ),
        ("cache hits", format!("{} ({})", counts.cached, share(counts.cached, total))),
        ("latency", latency.map_or("-".into(), |(p50, p99)| format!("{p50:.1} ms median, {p99:.1} ms at p99"))),
        ("bytes saved", format!("{saved} of {plain_bytes} by compression ({})", share(saved, plain_bytes))),
    ]);
    rows.extend(status.plugins.iter().map(|(name, count)| (name.as_str(), count.to_string())));
    print_table(&rows)
}

pub fn link_rows(link: &LinkInfo) -> Vec<(&'static str, String)> {
    let subprotocol = link.subprotocol.as_deref().unwrap_or("none");
    vec![
        ("link", link.url.to_string()),
        ("node", join(&link.node, "")),
        ("upgrade", format!("{:.1} ms, subprotocol {subprotocol}", link.upgrade_ms)),
        ("version", format!("v{}", link.version)),
        ("compression", join(&link.compression, "")),
        ("format", link.format.clone()),
        ("extensions", join(&link.extensions, ", ")),
        ("welcome cache", if link.welcome_cached { "hit" } else { "miss" }.into()),
        ("round trip", format!("{:.1} ms", link.round_trip_ms)),
    ]
}
