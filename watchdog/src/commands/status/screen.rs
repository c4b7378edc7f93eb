//! Draws one report. A small terminal gets fewer columns, rows and plots.

use super::trends::Trends;
use crate::commands::output::{count, join};
use crate::logs::text::escaped;
use crate::report::Report;
use bytesize::ByteSize;
use meshdog_core::route::LinkInfo;
use meshdog_core::video::{Stream, Video};
use meshdog_core::{Result, Role};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, RenderDirection, Row, Sparkline, Table, Wrap};

const PLOT_HEIGHT: u16 = 5;
const NARROWEST_PLOT: u16 = 24;
/// A shorter terminal needs all its rows for the videos.
const LEAST_HEIGHT_FOR_PLOTS: u16 = 16;
const LEAST_HEIGHT_FOR_GAPS: u16 = 28;
/// Columns are left out, from the least important, until the titles have this much room.
const LEAST_TITLE_WIDTH: u16 = 22;
const GAP: u16 = 2;

/// The last to be left out has the lowest `rank`. The one of no `width` takes the room that is left.
struct Column<T> {
    heading: &'static str,
    width: u16,
    rank: u8,
    cell: fn(&T) -> Line<'static>,
}

const VIDEO_COLUMNS: [Column<Video>; 8] = [
    Column { heading: "Ago", width: 3, rank: 2, cell: |it| text(&age(it.age_seconds)).right_aligned().dim() },
    Column { heading: MEMBER, width: 10, rank: 1, cell: |it| text(it.member.as_deref().unwrap_or("-")) },
    Column { heading: "Title", width: 0, rank: 0, cell: |it| text(it.title.as_deref().unwrap_or(&it.host)) },
    Column { heading: "Site", width: 18, rank: 5, cell: |it| text(it.host.trim_start_matches("www.")).dim() },
    Column { heading: "Player", width: 6, rank: 6, cell: |it| text(it.player.as_deref().unwrap_or("-")).dim() },
    Column { heading: "Answer", width: 31, rank: 3, cell: |it| text(&it.summary) },
    Column { heading: "Took", width: 6, rank: 4, cell: |it| text(&latency(it.latency_ms)).right_aligned().dim() },
    Column { heading: "Outcome", width: 7, rank: 0, cell: outcome },
];
const MEMBER: &str = "Member";

const STREAM_COLUMNS: [Column<Stream>; 4] = [
    Column { heading: "Title", width: 0, rank: 0, cell: |it| text(it.title.as_deref().unwrap_or(&it.host)) },
    Column { heading: "Site", width: 18, rank: 2, cell: |it| text(it.host.trim_start_matches("www.")).dim() },
    Column { heading: "Picture", width: 10, rank: 1, cell: picture },
    Column { heading: "Sent", width: 10, rank: 0, cell: |it| text(&ByteSize(it.sent_bytes).to_string()) },
];

pub fn draw(frame: &mut Frame, role: Role, report: &Result<Report>, trends: &Trends) {
    let [top, body] = frame.area().layout(&Layout::vertical([Length(1), Fill(1)]));
    let [name, hint] = top.layout(&Layout::horizontal([Fill(1), Length(8)]));
    frame.render_widget(Line::from("q leaves").dim(), hint);
    let title = format!("meshdog {role}").bold();
    let report = match report {
        Ok(report) => report,
        Err(error) => {
            frame.render_widget(title, name);
            let waiting = Paragraph::new(vec![text(&format!("{error:#}")).yellow(), "Waiting for it.".into()]);
            return frame.render_widget(waiting.wrap(Wrap { trim: true }), body);
        }
    };
    frame.render_widget(Line::from(vec![title, format!("  up {}", age(report.status.uptime_seconds)).dim()]), name);

    let facts = facts(report, role);
    let stream_rows = (report.streams.len() as u16).min(body.height / 6);
    let heights = [
        Length(facts.len() as u16),
        Fill(1),
        Length(if stream_rows == 0 { 0 } else { stream_rows + 2 }),
        Length(if frame.area().height < LEAST_HEIGHT_FOR_PLOTS { 0 } else { PLOT_HEIGHT }),
    ];
    let spacing = u16::from(frame.area().height >= LEAST_HEIGHT_FOR_GAPS);
    let [facts_area, videos_area, streams_area, plots_area] = body.layout(&Layout::vertical(heights).spacing(spacing));
    frame.render_widget(Paragraph::new(facts), facts_area);
    let columns = VIDEO_COLUMNS.iter().filter(|column| column.heading != MEMBER || !report.status.members.is_empty());
    draw_table(frame, videos_area, "Latest videos", columns.collect(), &report.videos);
    let heading = format!("{} in progress", count(report.streams.len() as u64, "stream", "streams"));
    draw_table(frame, streams_area, &heading, STREAM_COLUMNS.iter().collect(), &report.streams);
    draw_plots(frame, plots_area, report, trends);
}

fn facts(report: &Report, role: Role) -> Vec<Line<'static>> {
    let status = &report.status;
    let fact = |label: &str, value: Line| {
        Line::from(vec![format!("{label:9}").dim(), Span::styled(value.to_string(), value.style)])
    };
    let link = |link: &LinkInfo| {
        text(&format!("{}  v{} in {}, {} round trip", link.url, link.version, link.format, latency(link.round_trip_ms)))
    };
    let mut facts = Vec::new();
    if role == Role::Node {
        facts.push(fact("Links", text(&format!("{} on {}", status.links_open, join(&report.listening, ", ")))));
        let online = status.members.iter().filter(|(_, counts)| counts.links > 0).map(|(name, _)| name);
        facts.extend((!status.members.is_empty()).then(|| fact("Online", text(&join(online, ", ")))));
    } else {
        facts.push(fact("Link", status.link.as_ref().map_or(text("down").red(), link)));
        facts.extend(report.other_links.iter().map(|other| fact("Link", link(other))));
    }
    let workers = ["idle", "busy", "starting"]
        .map(|state| Some(format!("{} {state}", report.metric(&format!("ytdlp_workers_{state}"))?)));
    facts.push(fact("Workers", text(&join(workers.into_iter().flatten(), ", "))));
    let counts = status.counts;
    facts.push(fact(
        "Answers",
        text(&format!("{} served, {} cached, {} refused", counts.resolved, counts.cached, counts.refused)),
    ));
    facts
}

fn draw_table<T>(frame: &mut Frame, area: Rect, heading: &str, mut columns: Vec<&Column<T>>, items: &[T]) {
    if items.is_empty() {
        return frame.render_widget(Paragraph::new("None yet.".dim()).block(section(heading.into())), area);
    }
    let spare =
        |columns: &[&Column<T>]| (area.width + GAP).saturating_sub(columns.iter().map(|it| it.width + GAP).sum());
    while spare(&columns) < LEAST_TITLE_WIDTH
        && let Some(least @ 1..) = columns.iter().map(|column| column.rank).max()
    {
        columns.retain(|column| column.rank != least);
    }
    let widths = Vec::from_iter(columns.iter().map(|it| if it.width == 0 { spare(&columns) } else { it.width }));
    let row = |item| Row::new(columns.iter().zip(&widths).map(|(column, &width)| fit((column.cell)(item), width)));
    let rows = items.iter().take(area.height.into()).map(row);
    let header = Row::new(columns.iter().map(|column| column.heading)).dim();
    frame.render_widget(
        Table::new(rows, widths.iter().copied()).header(header).column_spacing(GAP).block(section(heading.into())),
        area,
    );
}

fn draw_plots(frame: &mut Frame, area: Rect, report: &Report, trends: &Trends) {
    type Label = fn(u64) -> String;
    let microseconds = report.videos.iter().map(|video| (video.latency_ms * 1e3) as u64).collect();
    let mut plots: Vec<(_, _, Label, _)> = vec![
        ("Latency", &microseconds, |it| latency(it as f64 / 1e3), Color::Yellow),
        ("Media", &trends.media_bytes_per_second, |it| format!("{}/s", ByteSize(it)), Color::Cyan),
        ("Resolves", &trends.resolves_per_second, |it| format!("{it}/s"), Color::Magenta),
    ];
    plots.retain(|&(name, ..)| name != "Media" || report.metric("gateway_sent_bytes").is_some());
    plots.truncate((area.width / NARROWEST_PLOT).max(1).into());
    let areas = Layout::horizontal(vec![Fill(1); plots.len()]).spacing(GAP).split(area);
    for ((name, samples, label, colour), &area) in plots.into_iter().zip(&*areas) {
        let shown = samples.iter().take(area.width.into());
        let peak = shown.clone().max().map(|&peak| format!(", peak {}", label(peak))).unwrap_or_default();
        let plot = Sparkline::default().data(shown).direction(RenderDirection::RightToLeft).fg(colour);
        frame.render_widget(plot.block(section(format!("{name}{peak}"))), area);
    }
}

fn section(heading: String) -> Block<'static> {
    Block::new()
        .borders(Borders::TOP)
        .border_style(Style::new().dim())
        .title(Span::from(heading + " ").not_dim().bold())
}

/// Sites and nodes choose most of what is shown.
fn text(outside: &str) -> Line<'static> {
    escaped(outside).into_owned().into()
}

fn fit(line: Line<'static>, width: u16) -> Line<'static> {
    let cut = console::truncate_str(&line.to_string(), width.into(), "…").into_owned();
    Line { spans: vec![cut.into()], ..line }
}

fn outcome(video: &Video) -> Line<'static> {
    match video.has_played {
        Some(true) => text("played").green(),
        Some(false) => text("failed").red(),
        None if video.is_cached => text("cached"),
        None if video.is_resolved => text("served"),
        None => text("refused").yellow(),
    }
}

fn picture(stream: &Stream) -> Line<'static> {
    let height = stream.height.map(|height| format!("{height}p ")).unwrap_or_default();
    text(&(height + if stream.is_live { "live" } else { "" }))
}

fn age(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

fn latency(milliseconds: f64) -> String {
    match milliseconds {
        ..9.95 => format!("{milliseconds:.1} ms"),
        ..999.5 => format!("{milliseconds:.0} ms"),
        _ => format!("{:.1} s", milliseconds / 1e3),
    }
}
