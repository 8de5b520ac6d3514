//! The Rust half of a pass plugin. `shim/plugin.cpp` is the other.

use crate::{Changed, LlvmModule, c_string};
use llvm_sys::core::LLVMCreateMessage;
use llvm_sys::prelude::LLVMModuleRef;
use optimist_framework::panic_message;
use optimist_ir::Points;
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::panic::catch_unwind;

/// A module pass that a plugin offers.
pub trait Pass {
    /// Its name in `-passes`. In standard pipelines it takes its options from `-NAME-options`.
    const NAME: &'static CStr;

    /// Where it joins the standard pipelines.
    fn points() -> Points;

    /// Whether it does the work of LLVM's `openmp-opt` on a module, so that standard pipelines skip that pass.
    fn replaces_openmp_opt(module: &mut LlvmModule, options: &str) -> bool;

    /// Runs it at one point. An error, or a panic, becomes an error of the compilation.
    fn run(module: &mut LlvmModule, options: &str, point: Points) -> Result<Changed, String>;
}

/// LLVM's `PassPluginLibraryInfo`, which `llvmGetPassPluginInfo` returns.
#[repr(C)]
pub struct PluginInfo([usize; 5]);

#[repr(C)]
struct Hooks {
    name: *const c_char,
    version: *const c_char,
    points: u32,
    run: unsafe extern "C" fn(LLVMModuleRef, *const c_char, u32, *mut *mut c_char) -> Changed,
    replaces_openmp_opt: unsafe extern "C" fn(LLVMModuleRef, *const c_char) -> bool,
}

unsafe extern "C" {
    fn optimist_plugin_info(hooks: *const Hooks, info: *mut PluginInfo);
}

/// Describes a plugin that offers `P`. A library can offer only one pass.
pub fn info<P: Pass>() -> PluginInfo {
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast();
    // After a panic here the pass runs everywhere, and so gets to report an error.
    let points = catch_unwind(P::points).unwrap_or(Points::all()).bits();
    let hooks =
        Hooks { name: P::NAME.as_ptr(), version, points, run: run::<P>, replaces_openmp_opt: replaces::<P> };
    let mut info = MaybeUninit::zeroed();
    // SAFETY: the strings are static, and the shim fills in the record.
    unsafe {
        optimist_plugin_info(&hooks, info.as_mut_ptr());
        info.assume_init()
    }
}

unsafe extern "C" fn replaces<P: Pass>(module: LLVMModuleRef, options: *const c_char) -> bool {
    // SAFETY: as in `run`. The module is only read.
    unsafe {
        let options = CStr::from_ptr(options).to_string_lossy();
        catch_unwind(|| P::replaces_openmp_opt(&mut LlvmModule::borrow(module), &options)).unwrap_or(false)
    }
}

unsafe extern "C" fn run<P: Pass>(
    module: LLVMModuleRef,
    options: *const c_char,
    point: u32,
    error: *mut *mut c_char,
) -> Changed {
    // SAFETY: the pass manager lends us the module, and the shim its strings, for this call.
    unsafe {
        let options = CStr::from_ptr(options).to_string_lossy();
        let result = catch_unwind(|| {
            P::run(&mut LlvmModule::borrow(module), &options, Points::from_bits_retain(point))
        });
        result.unwrap_or_else(|panic| Err(panic_message(&*panic))).unwrap_or_else(|message| {
            *error = LLVMCreateMessage(c_string(&message).as_ptr());
            Changed::Code
        })
    }
}
