//! What [`crate::plugin!`] and [`crate::pass_plugin!`] expand to.

use crate::framework::Workers;
use crate::ir::Points;
use crate::llvm::{Changed, Snapshot};
use crate::{LlvmModule, Optimist, Options};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The allocator of the command and of plugins. LLVM keeps its own.
pub use mimalloc::MiMalloc as Allocator;

/// Where any stage runs.
pub fn points(optimist: &Optimist) -> Points {
    optimist.domains().iter().flat_map(|domain| domain.stages()).map(|stage| stage.points).collect()
}

/// Whether a selected domain does the work of LLVM's `openmp-opt` on a module. The pass reports bad options.
pub fn replaces_openmp_opt(optimist: &Optimist, module: &mut LlvmModule, options: &str) -> bool {
    let domains = options.parse().and_then(|options| optimist.active(module, &options)).unwrap_or_default();
    let mut tests = domains.iter().filter_map(|domain| domain.replaces_openmp_opt());
    tests.any(|test| test(Snapshot::take(module, &Workers::inline()).module()))
}

/// Runs the pass at one point.
pub fn run(
    optimist: &Optimist,
    module: &mut LlvmModule,
    options: &str,
    point: Points,
) -> Result<Changed, String> {
    // One limit covers all runs in a process, as `-opt-bisect-limit` does.
    static EDITS: AtomicUsize = AtomicUsize::new(0);
    crate::start_log();
    let run = |options: Options| {
        let max_edits = options.max_edits.map(|most| most.saturating_sub(EDITS.load(Relaxed)));
        optimist.optimize(module, &Options { point, max_edits, ..options })
    };
    let report = options.parse().and_then(run).map_err(|error| error.to_string())?;
    let edits = EDITS.fetch_add(report.edits(), Relaxed) + report.edits();
    if let Some(edit) = report.last_edit {
        eprintln!("optimist: edit {edits}: {edit}");
    }
    Ok(report.changed)
}

/// Makes a crate into a command and an LLVM pass plugin, each with one more domain than the built-in ones.
///
/// It takes the name of the command and of the pass, and an expression that makes the [`Domain`](crate::ir::Domain).
/// It defines `main`, which runs the command, and the plugin's entry point, which a `cdylib` exports.
///
/// ```
/// mod mine {
///     optimist::plugin!("mine", optimist::ir::Domain::new("mine"));
/// }
/// ```
#[macro_export]
macro_rules! plugin {
    ($name:literal, $domain:expr) => {
        $crate::pass_plugin!($name, $crate::Optimist::default().with($domain));

        /// Runs the command line.
        pub fn main() -> ::std::process::ExitCode {
            $crate::cli::main($name, &$crate::Optimist::default().with($domain))
        }
    };
}

/// Makes the `cdylib` that it stands in an LLVM pass plugin. It takes the pass's name, and an
/// expression that makes the [`Optimist`] to run. It also sets the crate's global allocator.
#[macro_export]
macro_rules! pass_plugin {
    ($name:literal, $optimist:expr) => {
        const _: () = {
            static OPTIMIST: ::std::sync::LazyLock<$crate::Optimist> =
                ::std::sync::LazyLock::new(|| $optimist);
            #[global_allocator]
            static ALLOCATOR: $crate::plugin::Allocator = $crate::plugin::Allocator;
            struct Pass;

            impl $crate::llvm::plugin::Pass for Pass {
                const NAME: &'static ::std::ffi::CStr =
                    match ::std::ffi::CStr::from_bytes_with_nul(concat!($name, "\0").as_bytes()) {
                        ::std::result::Result::Ok(name) => name,
                        ::std::result::Result::Err(_) => panic!("a pass's name has no zero byte"),
                    };

                fn points() -> $crate::ir::Points {
                    $crate::plugin::points(&OPTIMIST)
                }

                fn replaces_openmp_opt(module: &mut $crate::LlvmModule, options: &str) -> bool {
                    $crate::plugin::replaces_openmp_opt(&OPTIMIST, module, options)
                }

                fn run(
                    module: &mut $crate::LlvmModule,
                    options: &str,
                    point: $crate::ir::Points,
                ) -> ::std::result::Result<$crate::llvm::Changed, ::std::string::String> {
                    $crate::plugin::run(&OPTIMIST, module, options, point)
                }
            }

            #[unsafe(export_name = "llvmGetPassPluginInfo")]
            extern "C" fn plugin_info() -> $crate::llvm::plugin::PluginInfo {
                $crate::llvm::plugin::info::<Pass>()
            }

            // lld reads `-mllvm` options before it asks for the plugin, so ours must exist once `-load` is done.
            #[used]
            #[unsafe(link_section = ".init_array")]
            static ON_LOAD: extern "C" fn() = {
                extern "C" fn register_options() {
                    plugin_info();
                }
                register_options
            };
        };
    };
}
