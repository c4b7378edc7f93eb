//! Which process a command is about: the watchdog, or the node.

use crate::compose::Config;
use crate::pipe::is_served;
use meshdog_core::Role;

#[derive(clap::Args, Clone, Copy)]
pub struct Target {
    /// Of this config's node, even if a watchdog is running
    #[arg(long, global = true)]
    node: bool,
}

impl Target {
    /// The one that is running, and the watchdog if both are. With neither, it is the one that the config is for.
    pub async fn role(self, config: &Config) -> Role {
        if self.node {
            return Role::Node;
        }
        let watchdog_runs = is_served(&config.pipe_of(Role::Watchdog)).await;
        let node_runs = is_served(&config.pipe_of(Role::Node)).await;
        if watchdog_runs && node_runs {
            eprintln!("This is the watchdog. For the node, which is running too, add --node.");
        }
        let serves_others = config.node.open_to_anyone || !config.node.tokens.is_empty();
        if !watchdog_runs && (node_runs || serves_others) { Role::Node } else { Role::Watchdog }
    }
}
