//! The options of a run, which every interface shares.

use crate::framework::{self, Workers};
use crate::ir::Points;
use crate::{Error, LlvmModule};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use std::num::{NonZeroUsize, ParseIntError};
use std::str::FromStr;
use std::thread::available_parallelism;

/// A thread pays for its start if there are this many basic blocks for each.
const BLOCKS_PER_THREAD: usize = 300;
/// No module has work for more threads than this.
const MOST_THREADS: usize = 256;

/// How to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The domains whose rewrites are made, or `None` for all. Attributes of others are still solved
    /// when they are asked for.
    pub domains: Option<Vec<String>>,
    /// The most threads to use. `None` is the environment's `OPTIMIST_THREADS`, or else one per core. A small
    /// module uses fewer.
    pub threads: Option<NonZeroUsize>,
    /// The solver's tile size and work budget.
    pub solver: framework::Options,
    /// The most edits to make. Halving it finds the one edit behind a suspected miscompile.
    pub max_edits: Option<usize>,
    /// Whether to make no edit, and instead add code that tests the facts behind the edits when it runs.
    pub check: bool,
    /// Where in a pipeline the run stands, which selects the stages.
    pub point: Points,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            domains: None,
            threads: None,
            solver: framework::Options::default(),
            max_edits: None,
            check: false,
            point: Points::BY_NAME,
        }
    }
}

/// Reads a pass's options, such as `openmp;nvptx;threads=2;budget=1000000`.
impl FromStr for Options {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut options = Options::default();
        for option in text.split([';', ',']).filter(|option| !option.is_empty()) {
            let invalid = |reason: String| Error::Option { option: option.to_owned(), reason };
            let not_a_number = |error: ParseIntError| invalid(error.to_string());
            match option.split_once('=') {
                None if option == "check" => options.check = true,
                None => options.domains.get_or_insert_default().push(option.to_owned()),
                Some(("threads", count)) => options.threads = Some(count.parse().map_err(not_a_number)?),
                Some(("budget", work)) => options.solver.budget = Some(work.parse().map_err(not_a_number)?),
                Some(("max-edits", count)) => options.max_edits = Some(count.parse().map_err(not_a_number)?),
                Some(_) => {
                    return Err(invalid(
                        "expected a domain, check, threads=N, budget=N or max-edits=N".to_owned(),
                    ));
                }
            }
        }
        Ok(options)
    }
}

impl Options {
    /// Starts the threads for a run on `module`.
    pub fn workers(&self, module: &LlvmModule) -> Result<Workers, Error> {
        let threads = self.thread_count()?;
        let wanted = if threads > 1 { threads * BLOCKS_PER_THREAD } else { 0 };
        start((module.count_blocks(wanted) / BLOCKS_PER_THREAD).max(1))
    }

    /// The most threads that a run may use.
    pub(crate) fn thread_count(&self) -> Result<usize, Error> {
        let count = match (self.threads, std::env::var("OPTIMIST_THREADS").unwrap_or_default()) {
            (Some(count), _) => count,
            (None, text) if text.is_empty() => available_parallelism().unwrap_or(NonZeroUsize::MIN),
            (None, text) => text.parse().map_err(|error: ParseIntError| Error::Option {
                option: format!("OPTIMIST_THREADS={text}"),
                reason: error.to_string(),
            })?,
        };
        Ok(count.get().min(MOST_THREADS))
    }
}

pub(crate) fn start(threads: usize) -> Result<Workers, Error> {
    let home = sched_getcpu();
    // LLVM has its own allocator, and cannot use what ours keeps.
    let workers =
        Workers::with_hooks(threads, move |thread| _ = spread(home, thread), || mimalloc::collect(true));
    if threads > 1 {
        // A thread that was started on this core must run before it can leave.
        std::thread::yield_now();
    }
    workers.map_err(|error| Error::Threads(error.to_string()))
}

/// Moves a new thread to a core of its own, counted from the caller's, and leaves it free to move on to any but
/// that. Linux may start or wake them all on one core, and take as long to part them as a whole run does.
fn spread(home: usize, thread: usize) -> rustix::io::Result<()> {
    let (mut allowed, mut own) = (sched_getaffinity(None)?, CpuSet::new());
    let cores =
        (0..CpuSet::MAX_CPU).map(|step| (home + step) % CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
    cores.skip(thread).take(1).for_each(|core| own.set(core));
    sched_setaffinity(None, &own)?;
    allowed.unset(home);
    sched_setaffinity(None, &allowed)
}
