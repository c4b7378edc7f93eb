//! `status`: what a running watchdog or node is doing.

mod screen;
mod table;
mod trends;
mod watch;

pub use table::link_rows;

use super::output::{Style, print, print_table};
use crate::compose::Setup;
use crate::pipe::fetch_report;
use crate::target::Target;
use meshdog_core::Result;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Keep it on screen, with the latest videos and plots; with --json, print a line each second
    #[arg(long, short)]
    watch: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    style: Style,
}

pub async fn run(setup: &Setup, args: Args) -> Result<()> {
    let role = args.target.role(&setup.config).await;
    let pipe = setup.config.pipe_of(role);
    match (args.watch, args.style.json) {
        (false, false) => print_table(&table::rows(&fetch_report(&pipe, role).await?, role)),
        (true, false) => watch::run(&pipe, role).await,
        (keeps_on, true) => loop {
            print(serde_json::to_string(&fetch_report(&pipe, role).await?)?)?;
            if !keeps_on {
                return Ok(());
            }
            tokio::time::sleep(INTERVAL).await;
        },
    }
}
