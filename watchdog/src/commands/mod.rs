//! The command line.

mod cache;
mod check;
mod compare;
mod config_file;
mod init;
pub mod output;
mod plugins;
mod probe;
mod recorder;
mod resolve;
mod schema;
mod serve;
mod status;
mod tap;
mod token;

use crate::compose::Setup;
use crate::launch::{self, BESIDE_GAME};
use crate::logs::text::escaped;
use crate::player::{self, double_click};
use crate::reload::Locate;
use clap::{CommandFactory, Parser, Subcommand};
use config_file::Search;
use meshdog_core::config::{Settings, Sources};
use meshdog_core::{Registry, Result};
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use tokio::runtime;

const EXAMPLES: &str = "\
Examples:
  meshdog                                       Run the watchdog
  meshdog resolve https://video.example/watch   Print a page's playable URL
  meshdog install                               Put the wrapper into VRChat
  meshdog run -- %command%                      As a Steam launch option: all of the set-up
  meshdog status --watch                        See what it is doing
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
    /// Run the watchdog (the default), by itself or for as long as a game runs
    Run(RunArgs),
    /// Print the playable URL of a page
    Resolve(resolve::Args),
    /// Run a node for watchdogs to dial
    Node,
    /// Make a token for a new member of your node, and print the lines that they paste
    Token(token::Args),
    #[command(flatten)]
    Player(player::Command),
    /// Check the config, and print the stack and the settings that result, or what would become of a URL
    Check(check::Args),
    /// Write a commented config.toml to your config folder, or to --config
    Init,
    /// Print the JSON Schema of config.toml
    Schema,
    /// List the plugins, their options, and which are in use
    Plugins(output::Style),
    /// Show what a running watchdog or node is doing
    Status(status::Args),
    /// Show the caches, or clear them
    Cache(cache::Args),
    /// Connect to a node, send it JSON lines from stdin, and show each frame
    Probe(probe::Args),
    /// Show each frame of a running watchdog or node
    Tap(tap::Args),
    /// Compare the size and speed of every format on a recording
    Compare(compare::Args),
    /// Print a completion script for your shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Default, clap::Args)]
struct RunArgs {
    /// A game to start. meshdog ends with it, and installs the wrapper if it is VRChat or Resonite
    #[arg(last = true, value_name = "COMMAND")]
    game: Vec<OsString>,
    #[arg(long = BESIDE_GAME, hide = true)]
    is_beside_game: bool,
}

type Register<'a> = Box<dyn FnOnce(&mut Registry) + 'a>;

pub fn main(register: Register) -> ExitCode {
    let is_double_click = double_click::has_happened();
    let cli = Cli::try_parse();
    // A watchdog shares its machine with a game, and one thread spares it every hand-over between threads.
    let mut builder = match &cli {
        Ok(Cli { command: Some(Command::Node), .. }) => runtime::Builder::new_multi_thread(),
        _ => runtime::Builder::new_current_thread(),
    };
    let outcome = builder.enable_all().build().map_err(Into::into).and_then(|runtime| {
        let outcome = match cli {
            Ok(cli) => runtime.block_on(cli.run(register, is_double_click)),
            Err(mistake) => runtime.block_on(run_despite(mistake)),
        };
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
        if is_double_click {
            double_click::hold_window();
        }
        ExitCode::FAILURE
    })
}

/// A mistake in a Steam launch option must not keep the game from starting.
async fn run_despite(mistake: clap::Error) -> Result<ExitCode> {
    let words = Vec::from_iter(std::env::args_os());
    let (ours, rest) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    match rest {
        [_, game @ ..] if !game.is_empty() && mistake.use_stderr() && ours.contains(&"run".into()) => {
            mistake.print().ok();
            launch::run(game, None).await
        }
        _ => mistake.exit(),
    }
}

impl Cli {
    async fn run(mut self, register: Register<'_>, is_double_click: bool) -> Result<ExitCode> {
        let command = self.command.take().unwrap_or(Command::Run(RunArgs::default()));
        let search = Search::new(self.config.clone());
        let source = search.describe();
        let settings = || {
            search.tell_of_hidden();
            Sources { file: search.file.clone(), assignments: self.assignments() }.read()
        };
        let setup = |register| Setup::new(settings()?, register);
        match command {
            Command::Run(args) if !args.game.is_empty() => return launch::run(&args.game, Some(self.options())).await,
            Command::Run(args) if args.is_beside_game => {
                serve::watchdog_beside_game(setup(register)?, &source, self.locate(&search)).await
            }
            Command::Run(_) => {
                let setup = setup(register)?;
                if is_double_click {
                    double_click::offer_install(&setup.config).await?;
                }
                serve::watchdog(setup, &source, self.locate(&search)).await
            }
            Command::Resolve(args) => resolve::run(setup(register)?, args, &self.set).await,
            Command::Node => serve::node(setup(register)?, &source, self.locate(&search)).await,
            Command::Token(args) => token::run(settings()?, args),
            Command::Player(command) => return command.run(setup(register), &source).await,
            Command::Check(args) => check::run(&setup(register)?, &source, args),
            Command::Init => init::run(&Setup::new(Settings::default(), register)?, self.config.clone()),
            Command::Schema => schema::run(Setup::new(Settings::default(), register)?, settings()),
            Command::Plugins(style) => plugins::run(&setup(register)?, style),
            Command::Status(args) => status::run(&setup(register)?, args).await,
            Command::Cache(args) => cache::run(&setup(register)?, args).await,
            Command::Probe(args) => probe::run(&setup(register)?, args).await,
            Command::Tap(args) => tap::run(&setup(register)?, args).await,
            Command::Compare(args) => compare::run(&setup(register)?, args),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "meshdog", &mut script);
                output::print(String::from_utf8(script)?)
            }
        }
        .map(|()| ExitCode::SUCCESS)
    }

    fn assignments(&self) -> Vec<String> {
        let verbose = self.verbose.then(|| "log.console=debug".to_owned());
        verbose.into_iter().chain(self.set.clone()).collect()
    }

    /// The arguments that give another meshdog the same config.
    fn options(&self) -> Vec<OsString> {
        let config = self.config.iter().flat_map(|file| ["--config".into(), file.into()]);
        config.chain(self.assignments().into_iter().flat_map(|it| ["--set".into(), it.into()])).collect()
    }

    /// The file that a process began with stays its config, whatever is saved in it.
    fn locate(&self, first: &Search) -> Locate {
        let first = first.file.clone();
        let named = self.config.clone();
        let assignments = self.assignments();
        Box::new(move || Sources {
            file: first.clone().filter(|file| file.exists()).or_else(|| Search::new(named.clone()).file),
            assignments: assignments.clone(),
        })
    }
}
