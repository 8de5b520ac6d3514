//! The command line.

mod converge;
mod facts;
mod files;
mod list;
mod new;
mod opt;
mod why;

use crate::{Optimist, Options};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use std::num::NonZeroUsize;
use std::process::ExitCode;

/// Deduces facts about LLVM IR, and optimizes with them.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Optimize a module
    Opt(opt::Opt),
    /// Print what holds, without changing the module
    Facts(facts::Facts),
    /// Print the chain of causes behind one result
    Why(why::Why),
    /// Report how the fixpoint converges, and compare schedules
    Converge(converge::Converge),
    /// Print the registered attributes and what each reads
    List,
    /// Write a plugin crate with one working attribute
    New(new::New),
    /// Print the script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page, as roff
    Manual,
}

#[derive(Args)]
struct RunOptions {
    /// The domains to use, or `none` [default: all]
    #[arg(long, value_delimiter = ',', value_name = "DOMAIN,...")]
    domains: Option<Vec<String>>,
    /// The most threads to use [default: OPTIMIST_THREADS, or else one per core]
    #[arg(short = 'j', long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The most work for one solve; what is unfinished then is assumed to be anything
    #[arg(long, value_name = "WORK")]
    budget: Option<u64>,
    /// The instructions in one tile of the schedule; more than the module has gives a plain worklist
    #[arg(long, value_name = "INSTRUCTIONS", default_value_t = Options::default().solver.tile_weight)]
    tile_weight: u64,
}

impl From<RunOptions> for Options {
    fn from(given: RunOptions) -> Self {
        let mut options = Options { domains: given.domains, threads: given.threads, ..Options::default() };
        (options.solver.budget, options.solver.tile_weight) = (given.budget, given.tile_weight);
        options
    }
}

/// Runs the command line of this process as the program `name`, with the domains of `optimist`.
pub fn main(name: &'static str, optimist: &Optimist) -> ExitCode {
    crate::start_log();
    let grammar = || Cli::command().name(name);
    let cli = Cli::from_arg_matches(&grammar().get_matches()).unwrap_or_else(|error| error.exit());
    let result = match cli.command {
        Command::Opt(command) => command.run(optimist),
        Command::Facts(command) => command.run(optimist),
        Command::Why(command) => command.run(optimist),
        Command::Converge(command) => command.run(optimist),
        Command::List => list::run(optimist),
        Command::New(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut grammar(), name, &mut script);
            files::print(&script)
        }
        Command::Manual => manual(grammar()),
    };
    result.map_or_else(
        |error| {
            files::note(&format!("{error:#}"));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Prints one page that has the options of every command.
fn manual(grammar: clap::Command) -> anyhow::Result<()> {
    let (mut grammar, mut page) = (grammar.disable_help_subcommand(true), Vec::new());
    grammar.build();
    let whole = clap_mangen::Man::new(grammar.clone());
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    for command in grammar.get_subcommands() {
        let (part, mut text) = (clap_mangen::Man::new(command.clone()), Vec::new());
        part.render_synopsis_section(&mut text)?;
        part.render_description_section(&mut text)?;
        part.render_options_section(&mut text)?;
        let text = String::from_utf8(text)?.replace("\n.SH ", "\n.SS ");
        page.extend(format!(".SH {}\n{text}", command.get_name().to_uppercase()).bytes());
    }
    whole.render_version_section(&mut page)?;
    files::print(&page)
}
