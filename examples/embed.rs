//! Calls the library on a module that the program already holds, as a compiler or a JIT would.
#![expect(unsafe_code, reason = "it stands for a program that uses LLVM's C API")]

use optimist::llvm::llvm_sys::core::*;
use optimist::{LlvmModule, Optimist, Options};
use std::error::Error;
use std::num::NonZeroUsize;

/// Builds a function that reads an integer through its argument, and returns its optimized text.
fn compile() -> Result<String, Box<dyn Error>> {
    // SAFETY: the module is valid when it is lent, and its context is freed last.
    unsafe {
        let context = LLVMContextCreate();
        let raw = LLVMModuleCreateWithNameInContext(c"jit".as_ptr(), context);
        let (integer, mut pointer) = (LLVMInt32TypeInContext(context), LLVMPointerTypeInContext(context, 0));
        let function = LLVMAddFunction(raw, c"get".as_ptr(), LLVMFunctionType(integer, &mut pointer, 1, 0));
        let builder = LLVMCreateBuilderInContext(context);
        LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, c"".as_ptr()));
        LLVMBuildRet(builder, LLVMBuildLoad2(builder, integer, LLVMGetParam(function, 0), c"".as_ptr()));
        LLVMDisposeBuilder(builder);

        let options = Options { threads: NonZeroUsize::new(2), ..Options::default() };
        let result = Optimist::default().optimize(&mut LlvmModule::borrow(raw), &options);

        let text = LlvmModule::borrow(raw).to_text();
        LLVMContextDispose(context);
        result?;
        Ok(String::from_utf8(text)?)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    print!("{}", compile()?);
    Ok(())
}

#[test]
fn the_lent_module_is_edited_in_place_and_outlives_the_loan() {
    assert!(compile().unwrap().contains("memory(argmem: read)"));
}
