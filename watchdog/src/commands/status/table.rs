//! A report as rows of text.

use crate::commands::output::{count, join};
use crate::report::Report;
use meshdog_core::Role;
use meshdog_core::config::Span;
use meshdog_core::monitor::{MemberCounts, Status};
use meshdog_core::route::LinkInfo;

pub fn rows(report: &Report, role: Role) -> Vec<(&str, String)> {
    let status = &report.status;
    let Status { counts, plain_bytes, wire_bytes, .. } = *status;
    let share = |part: u64, whole: u64| format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64);
    let total = counts.resolved + counts.refused;
    let saved = plain_bytes.saturating_sub(wire_bytes);
    let latency = status.latency_p50_ms.zip(status.latency_p99_ms);
    let mut rows: Vec<(&str, _)> = match (role, &status.link) {
        (Role::Node, _) => vec![("listening", join(&report.listening, ", ")), ("links", status.links_open.to_string())],
        (Role::Watchdog, Some(link)) => link_rows(link),
        (Role::Watchdog, None) => vec![("link", "down".into())],
    };
    rows.extend(report.other_links.iter().map(|link| ("other link", link.url.to_string())));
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
    if role == Role::Node {
        rows.push(("turned away", counts.turned_away.to_string()));
    }
    rows.extend(status.members.iter().map(|(name, MemberCounts { links, resolved, refused, turned_away })| {
        let links = count(*links, "link", "links");
        ("member", format!("{name}: {links}, {resolved} resolved, {refused} refused, {turned_away} turned away"))
    }));
    rows.extend(status.plugins.iter().map(|(name, count)| (name.as_str(), count.to_string())));
    rows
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
