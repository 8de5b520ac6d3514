//! A module in LLVM's memory.

use crate::{c_string, input, slice, take_message};
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use std::ffi::{CStr, c_char};

unsafe extern "C" {
    fn optimist_parse(
        context: LLVMContextRef,
        data: *const u8,
        size: usize,
        name: *const c_char,
        error: *mut *mut c_char,
    ) -> LLVMModuleRef;
}

/// What LLVM's reader or verifier found wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidModule(pub String);

/// A valid LLVM module: one that we read and own, or one that the caller lends.
#[derive(Debug)]
pub struct LlvmModule {
    raw: LLVMModuleRef,
    owns_context: bool,
}

impl LlvmModule {
    /// Reads and verifies bitcode or text, in a context of its own. Messages call it `name`.
    ///
    /// This turns on LLVM's process-wide option `-disable-auto-upgrade-debug-info`, without which its
    /// reader aborts on invalid IR that has debug info. It can still crash on corrupt bitcode: see
    /// [`LlvmModule::parse_or_exit`].
    pub fn parse(bytes: impl Into<Vec<u8>>, name: &str) -> Result<Self, InvalidModule> {
        let data =
            input::prepare(bytes.into()).map_err(|problem| InvalidModule(format!("{name}{problem}")))?;
        // SAFETY: the data ends in the zero that the text parser needs, and no module outlives its context.
        unsafe {
            let (context, mut error) = (LLVMContextCreate(), std::ptr::null_mut());
            let raw =
                optimist_parse(context, data.as_ptr(), data.len() - 1, c_string(name).as_ptr(), &mut error);
            if raw.is_null() {
                LLVMContextDispose(context);
                return Err(InvalidModule(input::abridge(&take_message(error))));
            }
            Ok(Self { raw, owns_context: true })
        }
    }

    /// Borrows a module that the caller holds.
    ///
    /// # Safety
    /// The module must be valid and fully loaded, and must outlive the result. Nothing else may use it or
    /// its context while the result is in use.
    pub unsafe fn borrow(raw: LLVMModuleRef) -> Self {
        Self { raw, owns_context: false }
    }

    /// The module, for LLVM's C API.
    pub fn as_raw(&self) -> LLVMModuleRef {
        self.raw
    }

    /// Its identifier, which is usually the name of its file.
    pub fn name(&self) -> String {
        let mut len = 0;
        // SAFETY: the module is live.
        unsafe { crate::text(LLVMGetModuleIdentifier(self.raw, &mut len), len) }
    }

    /// Whether it defines functions, and all are `optnone`, as from clang at `-O0`.
    pub fn is_optnone(&self) -> bool {
        let present = |function: LLVMValueRef| (!function.is_null()).then_some(function);
        // SAFETY: the module and its functions are live.
        unsafe {
            let first = present(LLVMGetFirstFunction(self.raw));
            let functions = std::iter::successors(first, |&function| present(LLVMGetNextFunction(function)));
            let mut defined = functions.filter(|&function| LLVMIsDeclaration(function) == 0).peekable();
            let kind = crate::kinds::named("optnone");
            let is_marked = |function| {
                !LLVMGetEnumAttributeAtIndex(function, llvm_sys::LLVMAttributeFunctionIndex, kind).is_null()
            };
            defined.peek().is_some() && defined.all(is_marked)
        }
    }

    /// Deletes the unused internal functions whose names start in one of these ways. Says whether there were any.
    pub fn drop_unused(&mut self, starts: &[&str]) -> bool {
        let mut has_dropped = false;
        // SAFETY: the module is live and ours alone, and nothing refers to a function that is deleted.
        unsafe {
            let mut next = LLVMGetFirstFunction(self.raw);
            while !next.is_null() && !starts.is_empty() {
                let function = next;
                next = LLVMGetNextFunction(function);
                if LLVMGetLinkage(function) == llvm_sys::LLVMLinkage::LLVMInternalLinkage
                    && LLVMGetFirstUse(function).is_null()
                    && starts.iter().any(|start| crate::name_of(function).starts_with(start))
                {
                    LLVMDeleteFunction(function);
                    has_dropped = true;
                }
            }
        }
        has_dropped
    }

    /// Runs LLVM's verifier.
    pub fn verify(&self) -> Result<(), InvalidModule> {
        // SAFETY: the module is live, and the verifier always allocates a message.
        unsafe {
            let mut message = std::ptr::null_mut();
            let failed =
                LLVMVerifyModule(self.raw, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message);
            let message = take_message(message);
            if failed == 0 { Ok(()) } else { Err(InvalidModule(input::abridge(&message))) }
        }
    }

    /// The module as text.
    pub fn to_text(&self) -> Vec<u8> {
        // SAFETY: the module is live, and the text is copied before it is freed.
        unsafe {
            let text = LLVMPrintModuleToString(self.raw);
            let copy = CStr::from_ptr(text).to_bytes().to_vec();
            LLVMDisposeMessage(text);
            copy
        }
    }

    /// The module as bitcode.
    pub fn to_bitcode(&self) -> Vec<u8> {
        // SAFETY: the module is live, and the buffer is copied before it is freed.
        unsafe {
            let buffer = LLVMWriteBitcodeToMemoryBuffer(self.raw);
            let copy = slice(LLVMGetBufferStart(buffer).cast::<u8>(), LLVMGetBufferSize(buffer)).to_vec();
            LLVMDisposeMemoryBuffer(buffer);
            copy
        }
    }
}

impl Drop for LlvmModule {
    fn drop(&mut self) {
        if self.owns_context {
            // SAFETY: the context is ours alone, and it frees its module.
            unsafe { LLVMContextDispose(LLVMGetModuleContext(self.raw)) }
        }
    }
}
