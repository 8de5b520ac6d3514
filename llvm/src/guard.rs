//! Reading a file that may be corrupt, for a program that owns its process.
//!
//! LLVM trusts its input. On corrupt bitcode its reader may crash or ask for all memory, and it recurses as
//! deep as types and metadata nest. Nothing can be recovered after that, so the process says what happened and
//! exits. Reading in a child process first would be tidier, but would read every file twice.

use crate::{InvalidModule, LlvmModule, c_string};
use std::ffi::c_char;

unsafe extern "C" {
    fn optimist_guard(before: *const c_char, after: *const c_char, bytes: u64, seconds: u64);
}

fn guard(before: &str, after: &str, bytes: u64, seconds: u64) {
    // SAFETY: the strings are never freed.
    unsafe { optimist_guard(c_string(before).into_raw(), c_string(after).into_raw(), bytes, seconds) }
}

/// The bytes that count against the limit on data so far. The allocator reserves far more than it uses.
fn data_in_use() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(1024 * status.split_once("VmData:")?.1.split_whitespace().next()?.parse::<u64>().ok()?)
}

impl LlvmModule {
    /// As [`LlvmModule::parse`], but from here on a crash ends the process with status 1 and a message that
    /// starts with `program` and `name`. Call it on the main thread.
    ///
    /// While it reads, the process may grow by 1 GiB and 200 times the input, and may take 10 seconds
    /// of processor time and 10 more for each megabyte.
    pub fn parse_or_exit(bytes: Vec<u8>, name: &str, program: &str) -> Result<Self, InvalidModule> {
        let size = bytes.len() as u64;
        let reading = format!("{program}: {name}: LLVM's reader ");
        let memory = data_in_use().map_or(0, |used| used + (1 << 30) + 200 * size);
        guard(&reading, "; the file may be corrupt\n", memory, 10 + size / 100_000);
        let module = Self::parse(bytes, name);
        guard(&format!("{program}: {name}: the run "), "; nothing was written\n", 0, 0);
        module
    }
}
