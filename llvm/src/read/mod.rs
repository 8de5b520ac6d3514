//! Takes the snapshot. Functions are read in parallel, by one [`Reader`] per thread.

mod arena;
mod attributes;
mod body;
pub(crate) mod raw;

use crate::snapshot::Handles;
use crate::{LlvmModule, name_of, slice, text};
use arena::Arena;
use llvm_sys::LLVMCallConv;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::{LLVMGetModuleDataLayout, LLVMPointerSize};
use optimist_framework::Workers;
use optimist_ir::*;
use raw::*;
use rustc_hash::FxHashSet;
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};

/// LLVM's tables call these `nofree`, but they free their argument, or call code that may free anything.
const MAY_FREE: [&str; 4] = ["fclose", "pclose", "closedir", "qsort"];

/// About this many functions and globals are read in one go.
const PART: usize = 24;

/// Lets handles cross threads while the module is only read.
struct Frozen<T>(T);

// SAFETY: `module` holds the only reference to the module until all threads are done, and they call only
// the shim's reader and functions of the C API that write nothing.
unsafe impl<T> Send for Frozen<T> {}
unsafe impl<T> Sync for Frozen<T> {}

impl<T> Frozen<T> {
    fn get(&self) -> &T {
        &self.0
    }
}

struct Reader {
    arch: Arch,
    shim: *mut c_void,
    arena: Arena,
    decoder: attributes::Decoder,
    /// The handles of the instructions of each function that it read.
    insts: Vec<(usize, &'static [LLVMValueRef])>,
    /// By function, whether it saw a direct call.
    called: Vec<bool>,
    /// The callees of `nobuiltin` calls.
    barred: Vec<FunctionId>,
    /// Room for lists whose length is not known at their start.
    returns: Vec<InstId>,
    unknown: Vec<InstId>,
}

impl Drop for Reader {
    fn drop(&mut self) {
        // SAFETY: the shim's reader is ours alone.
        unsafe { optimist_reader_drop(self.shim) }
    }
}

type Next = unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef;

fn list(first: LLVMValueRef, next: Next) -> impl Iterator<Item = LLVMValueRef> {
    let present = |value: LLVMValueRef| (!value.is_null()).then_some(value);
    // SAFETY: each value is a live member of the list.
    std::iter::successors(present(first), move |&value| present(unsafe { next(value) }))
}

impl LlvmModule {
    /// The target and the module flags, without the cost of a snapshot.
    pub fn header(&self) -> Header {
        unsafe extern "C" fn add(flags: *mut c_void, name: *const c_char, len: usize, value: i64) {
            unsafe { (*flags.cast::<Vec<(String, i64)>>()).push((text(name, len), value)) }
        }
        let mut flags: Vec<(String, i64)> = Vec::new();
        // SAFETY: the module is live, and `add` gets the vector that it expects.
        unsafe {
            optimist_module_flags(self.as_raw(), (&raw mut flags).cast(), add);
            Header {
                triple: CStr::from_ptr(LLVMGetTarget(self.as_raw())).to_string_lossy().into_owned(),
                stack_space: optimist_stack_space(self.as_raw()) as u16,
                pointer_bits: (8 * LLVMPointerSize(LLVMGetModuleDataLayout(self.as_raw()))).min(128) as u8,
                flags,
                is_from_rustc: optimist_is_from_rustc(self.as_raw()),
            }
        }
    }

    /// The number of basic blocks in the module, or `most` if there are more. It looks no further than it must.
    pub fn count_blocks(&self, most: usize) -> usize {
        let mut seen = 0;
        // SAFETY: the module and its functions are live.
        list(unsafe { LLVMGetFirstFunction(self.as_raw()) }, LLVMGetNextFunction).any(|function| {
            seen += unsafe { LLVMCountBasicBlocks(function) } as usize;
            seen >= most
        });
        seen.min(most)
    }
}

pub(crate) fn module(llvm: &mut LlvmModule, workers: &Workers) -> (Module, Handles) {
    let raw = llvm.as_raw();
    // SAFETY (here and below): the module is live, and only read.
    let (mut functions, mut globals) = (RawSlice::default(), RawSlice::default());
    let symbols = unsafe { optimist_symbols_new(raw, &mut functions, &mut globals) };
    let (functions, globals) = (functions.to_vec(), globals.to_vec());
    let header = llvm.header();
    let reader = || Reader::new(unsafe { optimist_reader_new(raw, symbols) }, header.arch(), functions.len());
    let readers: Vec<_> = (0..workers.threads()).map(|_| Mutex::new(Frozen(reader()))).collect();
    let reader = || readers[workers.current()].lock().unwrap_or_else(PoisonError::into_inner);

    let handles = Frozen((&functions, &globals));
    let parts = (functions.len() + globals.len()).div_ceil(PART).max(16 * (workers.threads() - 1));
    let read_part = |part: usize| {
        let (reader, (functions, globals)) = (&mut reader().0, handles.get());
        let share = |all: &[LLVMValueRef]| all.len() * part / parts..all.len() * (part + 1) / parts;
        // Each name misses the cache in the context's table. In a loop of their own, the misses overlap.
        for &handle in functions[share(functions)].iter().chain(&globals[share(globals)]) {
            unsafe { LLVMGetValueName2(handle, &mut 0) };
        }
        (
            share(functions).map(|index| reader.function(index, functions[index])).collect::<Vec<_>>(),
            globals[share(globals)].iter().map(|&global| reader.global(global)).collect::<Vec<_>>(),
        )
    };
    let (mut read, mut read_globals) =
        (Vec::with_capacity(functions.len()), Vec::with_capacity(globals.len()));
    workers.stream(parts, read_part, |(mut functions, mut globals)| {
        read.append(&mut functions);
        read_globals.append(&mut globals);
    });
    let mut readers: Vec<_> = readers
        .into_iter()
        .map(|reader| reader.into_inner().unwrap_or_else(PoisonError::into_inner).0)
        .collect();
    let hidden = read.iter_mut().map(|function| &mut function.has_hidden_uses);
    for (number, hidden) in
        hidden.chain(read_globals.iter_mut().map(|global| &mut global.has_hidden_uses)).enumerate()
    {
        if unsafe { optimist_is_hidden(symbols, number) } {
            *hidden = true;
        }
    }

    let (mut insts, mut called) = (vec![&[][..]; functions.len()], vec![false; functions.len()]);
    for reader in &readers {
        reader.insts.iter().for_each(|&(function, handles)| insts[function] = handles);
        called.iter_mut().zip(&reader.called).for_each(|(called, seen)| *called |= seen);
    }
    readers.iter().flat_map(|reader| &reader.barred).for_each(|callee| called[callee.index()] = false);
    readers[0].add_library_knowledge(raw, &functions, &called, &mut read);
    let memory: Vec<_> = readers.into_iter().map(|reader| reader.arena.finish()).collect();
    unsafe { optimist_symbols_drop(symbols) };
    (Module::new(header, read, read_globals, memory), Handles { functions, globals, insts })
}

impl Reader {
    fn new(shim: *mut c_void, arch: Arch, functions: usize) -> Self {
        Reader {
            arch,
            shim,
            arena: Arena::new(),
            decoder: attributes::Decoder::new(shim),
            insts: Vec::new(),
            called: vec![false; functions],
            barred: Vec::new(),
            returns: Vec::new(),
            unknown: Vec::new(),
        }
    }

    fn function(&mut self, index: usize, handle: LLVMValueRef) -> Function {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the handle is a live function, and the shim fills in the record.
        let (raw, name, convention) = unsafe {
            optimist_read_function(self.shim, handle, raw.as_mut_ptr());
            (raw.assume_init(), name_of(handle), convention(LLVMGetFunctionCallConv(handle)))
        };
        let signature = self.decoder.signature(raw.attributes, &self.arena);
        if !raw.handles.is_empty() {
            self.insts.push((index, self.arena.table(raw.handles.iter().copied())));
        }
        Function {
            name,
            linkage: raw.linkage.into(),
            convention,
            space: raw.space.try_into().unwrap_or(u16::MAX),
            result: raw.types[0].into(),
            parameters: self.arena.keep(raw.types[1..].iter().map(|&ty| ty.into())),
            is_variadic: raw.variadic,
            intrinsic: (!raw.intrinsic.is_empty())
                .then(|| Intrinsic::named(&String::from_utf8_lossy(&raw.intrinsic))),
            is_library: false,
            callbacks: callbacks(&raw.callbacks).into(),
            // The host launches a kernel by its name, whatever its linkage.
            has_hidden_uses: raw.visible
                || convention == Convention::Kernel
                || signature.function().string("kernel").is_some(),
            has_hidden_code: raw.hidden_code,
            signature,
            body: self.body(&raw),
        }
    }

    fn global(&mut self, handle: LLVMValueRef) -> Global {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the handle is a live global, and the shim fills in the record.
        let (raw, name) = unsafe {
            optimist_read_global(self.shim, handle, raw.as_mut_ptr());
            (raw.assume_init(), name_of(handle))
        };
        let piece = |piece: &RawPiece| Piece {
            offset: piece.offset,
            size: piece.size,
            content: match piece.bytes.is_null() {
                // SAFETY: the shim points only at data of the piece's size.
                false => Content::Bytes(
                    self.arena.keep(unsafe { slice(piece.bytes, piece.size as usize) }.iter().copied()),
                ),
                true if piece.zero => Content::Zero,
                true => Content::Value(match (body::value(&piece.value), piece.value.ty()) {
                    // A piece has no type of its own, and takes a function for a pointer into space 0.
                    (Value::Function(_), ty) if ty != Type::Pointer(0) => Value::Opaque(ty),
                    (value, _) => value,
                }),
            },
        };
        Global {
            name,
            linkage: raw.linkage.into(),
            space: raw.space.try_into().unwrap_or(u16::MAX),
            size: raw.size,
            align: Align::of(raw.align),
            is_constant: raw.constant,
            is_thread_local: raw.thread_local,
            has_section: raw.section,
            is_definitive: raw.definitive,
            has_hidden_uses: raw.visible,
            initializer: self.arena.keep(raw.pieces.iter().map(piece)),
        }
    }

    /// Gives declarations of library functions the attributes from LLVM's tables. The snapshot has one
    /// signature for all callers, so one caller that forbids this, as freestanding code does, forbids it for all.
    fn add_library_knowledge(
        &mut self,
        module: LLVMModuleRef,
        handles: &[LLVMValueRef],
        called: &[bool],
        functions: &mut [Function],
    ) {
        let mut barred_names = FxHashSet::default();
        let mut seen = FxHashSet::default();
        for function in functions.iter() {
            let attributes = function.signature.function();
            if seen.insert(std::ptr::from_ref(attributes)) {
                barred_names.extend(
                    attributes
                        .strings
                        .iter()
                        .filter_map(|(key, _)| key.strip_prefix("no-builtin"))
                        .map(str::to_owned),
                );
            }
        }
        if barred_names.contains("s") {
            return;
        }
        // SAFETY: the handles are live. This writes to the context, and no other thread is reading now.
        let library = unsafe { optimist_library_new(module) };
        for ((function, &handle), &called) in functions.iter_mut().zip(handles).zip(called) {
            let mut list = std::ptr::null();
            function.is_library = called
                && function.linkage == Linkage::Declared
                && function.intrinsic.is_none()
                && !function.has(Flags::NOBUILTIN | Flags::OPTNONE)
                && (barred_names.is_empty() || !barred_names.contains(&format!("-{}", function.name)))
                && unsafe { optimist_library_list(library, handle, &mut list) };
            if function.is_library {
                function.signature = if MAY_FREE.contains(&&*function.name) {
                    self.decoder.without(list, Flags::NOFREE, &self.arena)
                } else {
                    self.decoder.signature(list, &self.arena)
                };
            }
        }
        unsafe { optimist_library_drop(library) }
    }
}

fn convention(number: u32) -> Convention {
    use LLVMCallConv::*;
    let among =
        |conventions: &[LLVMCallConv]| conventions.iter().any(|&convention| convention as u32 == number);
    if among(&[LLVMCCallConv, LLVMFastCallConv, LLVMColdCallConv, LLVMPTXDeviceCallConv]) {
        Convention::Ordinary
    } else if among(&[LLVMPTXKernelCallConv, LLVMAMDGPUKERNELCallConv, LLVMSPIRKERNELCallConv]) {
        Convention::Kernel
    } else {
        Convention::Other
    }
}

fn callbacks(mut numbers: &[i64]) -> Vec<Callback> {
    let mut callbacks = Vec::new();
    while let &[callee, varargs, len, ref rest @ ..] = numbers {
        let payload = rest[..len as usize].iter().map(|&argument| usize::try_from(argument).ok()).collect();
        callbacks.push(Callback {
            callee: callee.try_into().unwrap_or(usize::MAX),
            payload,
            passes_varargs: varargs != 0,
        });
        numbers = &rest[len as usize..];
    }
    callbacks
}
