//! The command line.

mod check;
mod compare;
mod config_file;
pub mod output;
mod plugins;
mod probe;
mod recorder;
mod resolve;
mod serve;
mod status;
mod tap;

use crate::compose::Setup;
use crate::logs::text::escaped;
use crate::player;
use crate::reload::Locate;
use clap::{CommandFactory, Parser, Subcommand};
use meshdog_core::config::Sources;
use meshdog_core::{Registry, Result};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use tokio::runtime;

const EXAMPLES: &str = "\
Examples:
  meshdog                                       Run the watchdog
  meshdog resolve https://video.example/watch   Print a page's playable URL
  meshdog install                               Put the wrapper into VRChat
  echo '{\"action\":\"ping\"}' | meshdog probe      Talk to a node, and see each frame
  meshdog --set upstream.accept_formats=cbor    Change one setting for this run";

/// Resolves video pages to playable URLs, for VRChat and other players
#[derive(Parser)]
#[command(name = "meshdog", version, after_help = EXAMPLES)]
struct Cli {
    /// The config file [default: ./config.toml, else the one in your config folder]
    #[arg(long, short, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Override a key of the config, as in policy.allow_private_addresses=true
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Show on the console what otherwise goes only to the log file
    #[arg(long, short, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the watchdog (the default)
    Run,
    /// Print the playable URL of a page
    Resolve(resolve::Args),
    /// Run a node for watchdogs to dial
    Node,
    #[command(flatten)]
    Player(player::Command),
    /// Check the config, and print the stack and the settings that result, or what would become of a URL
    Check(check::Args),
    /// Write a commented config.toml to your config folder, or to --config
    Init,
    /// List the plugins, their options, and which are in use
    Plugins(output::Style),
    /// Show a running watchdog's link and counts
    Status(output::Style),
    /// Connect to a node, send it JSON lines from stdin, and show each frame
    Probe(probe::Args),
    /// Show each frame of a running watchdog
    Tap(tap::Args),
    /// Compare the size and speed of every format on a recording
    Compare(compare::Args),
    /// Print a completion script for your shell
    Completions { shell: clap_complete::Shell },
}

type Register<'a> = Box<dyn FnOnce(&mut Registry) + 'a>;

pub fn main(register: Register) -> ExitCode {
    let cli = Cli::parse();
    // A watchdog shares its machine with a game, and one thread spares it every hand-over between threads.
    let mut builder = match cli.command {
        Some(Command::Node) => runtime::Builder::new_multi_thread(),
        _ => runtime::Builder::new_current_thread(),
    };
    let outcome = builder.enable_all().build().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(cli.run(register));
        // A read of stdin cannot be interrupted, so blocking tasks are not waited for.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        if error.is::<output::Closed>() {
            return ExitCode::SUCCESS;
        }
        writeln!(io::stderr(), "{} {}", console::style("error:").for_stderr().red(), escaped(&format!("{error:#}")))
            .ok();
        ExitCode::FAILURE
    })
}

impl Cli {
    async fn run(mut self, register: Register<'_>) -> Result<ExitCode> {
        let command = self.command.take().unwrap_or(Command::Run);
        let locate = self.locate();
        let sources = locate();
        let setup = || Setup::new(sources.read()?, register);
        let source = config_file::describe(sources.file.as_deref());
        match command {
            Command::Run => serve::watchdog(setup()?, &source, locate).await,
            Command::Resolve(args) => resolve::run(setup()?, args, &self.set).await,
            Command::Node => serve::node(setup()?, &source, locate).await,
            Command::Player(command) => return command.run(setup()).await,
            Command::Check(args) => check::run(&setup()?, &source, args),
            Command::Init => config_file::init(self.config.as_deref()),
            Command::Plugins(style) => plugins::run(&setup()?, style),
            Command::Status(style) => status::run(&setup()?, style).await,
            Command::Probe(args) => probe::run(&setup()?, args).await,
            Command::Tap(args) => tap::run(&setup()?, args).await,
            Command::Compare(args) => compare::run(&setup()?, args),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "meshdog", &mut script);
                output::print(String::from_utf8(script)?)
            }
        }
        .map(|()| ExitCode::SUCCESS)
    }

    fn locate(&self) -> Locate {
        let named = self.config.clone();
        let verbose = self.verbose.then(|| "log.console=debug".to_owned());
        let assignments = Vec::from_iter(verbose.into_iter().chain(self.set.clone()));
        Box::new(move || Sources { file: named.clone().or_else(config_file::find), assignments: assignments.clone() })
    }
}
