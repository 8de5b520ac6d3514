//! Reads LLVM modules into snapshots and applies edits to them. All of Optimist's `unsafe` code is here.
//!
//! LLVM itself parses, verifies and prints, and edits change the module in place. So whatever the snapshot
//! does not model, such as debug info and metadata, stays as it is.

mod apply;
mod guard;
mod input;
mod kinds;
mod module;
mod names;
pub mod plugin;
mod read;
mod snapshot;

pub use apply::Applier;
pub use input::MAX_NESTING;
pub use llvm_sys;
pub use module::{InvalidModule, LlvmModule};
pub use names::demangle;
pub use snapshot::{Changed, Snapshot};

/// The folder that holds the tools, such as `opt` and `clang`, of the LLVM that this was built with.
pub const TOOLS: &str = env!("OPTIMIST_LLVM_BINDIR");

/// Views memory that LLVM owns. The pointer of an empty slice may be null.
unsafe fn slice<'a, T>(data: *const T, len: usize) -> &'a [T] {
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, len) } }
}

/// Copies text that LLVM owns.
unsafe fn text(data: *const std::ffi::c_char, len: usize) -> String {
    let bytes = unsafe { slice(data.cast(), len) };
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned)
}

/// Copies and frees a message that LLVM allocated.
unsafe fn take_message(message: *mut std::ffi::c_char) -> String {
    unsafe {
        let copy = std::ffi::CStr::from_ptr(message).to_string_lossy().trim_end().to_owned();
        llvm_sys::core::LLVMDisposeMessage(message);
        copy
    }
}

/// A value's name, which is empty if it has none.
unsafe fn name_of(value: llvm_sys::prelude::LLVMValueRef) -> String {
    let mut len = 0;
    unsafe { text(llvm_sys::core::LLVMGetValueName2(value, &mut len), len) }
}

/// Text for LLVM, with any zero byte made visible.
fn c_string(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text.replace('\0', "\\00")).unwrap_or_default()
}
