//! The command line.

mod facts;
mod files;
mod list;
mod opt;

use crate::{Optimist, Options};
use clap::{Args, Parser, Subcommand};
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
    /// Print the registered attributes and what each reads
    List,
}

#[derive(Args)]
struct RunOptions {
    /// The domains to use, or `none` [default: all]
    #[arg(long, value_delimiter = ',', value_name = "DOMAIN,...")]
    domains: Option<Vec<String>>,
    /// The most threads to use [default: one per core]
    #[arg(short = 'j', long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The most work for one solve; what is unfinished then is assumed to be anything
    #[arg(long, value_name = "WORK")]
    budget: Option<u64>,
}

impl From<RunOptions> for Options {
    fn from(given: RunOptions) -> Self {
        let mut options = Options { domains: given.domains, threads: given.threads, ..Options::default() };
        options.solver.budget = given.budget;
        options
    }
}

/// Runs the command line of this process with the domains of `optimist`.
pub fn main(optimist: &Optimist) -> ExitCode {
    env_logger::init_from_env("OPTIMIST_LOG");
    let result = match Cli::parse().command {
        Command::Opt(command) => command.run(optimist),
        Command::Facts(command) => command.run(optimist),
        Command::List => list::run(optimist),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("optimist: {error:#}");
            ExitCode::FAILURE
        }
    }
}
