//! What [`crate::pass_plugin`] expands to.

use crate::ir::Points;
use crate::llvm::Changed;
use crate::{LlvmModule, Optimist, Options};

/// Where any stage runs.
pub fn points(optimist: &Optimist) -> Points {
    optimist.domains().iter().flat_map(|domain| domain.stages()).map(|stage| stage.points).collect()
}

/// Runs the pass at one point.
pub fn run(
    optimist: &Optimist,
    module: &mut LlvmModule,
    options: &str,
    point: Points,
) -> Result<Changed, String> {
    let report = options.parse().and_then(|options| optimist.optimize(module, &Options { point, ..options }));
    report.map(|report| report.changed).map_err(|error| error.to_string())
}

/// Makes the `cdylib` that it stands in an LLVM pass plugin. It takes the pass's name, as a C string
/// literal, and an expression that makes the [`Optimist`] to run.
#[macro_export]
macro_rules! pass_plugin {
    ($name:expr, $optimist:expr) => {
        const _: () = {
            static OPTIMIST: ::std::sync::LazyLock<$crate::Optimist> =
                ::std::sync::LazyLock::new(|| $optimist);
            struct Pass;

            impl $crate::llvm::plugin::Pass for Pass {
                const NAME: &'static ::std::ffi::CStr = $name;

                fn points() -> $crate::ir::Points {
                    $crate::plugin::points(&OPTIMIST)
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
        };
    };
}
