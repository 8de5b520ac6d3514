//! The records of `shim/read.h`, and the functions that fill them.

use llvm_sys::LLVMOpcode;
use llvm_sys::prelude::*;
use optimist_ir::{FloatKind, Linkage, Range, Type};
use std::ffi::c_void;

/// An `AttributeList` or an `AttributeSet`. Equal ones have the same address, and empty ones are null.
pub type Interned = *const c_void;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawType {
    kind: u16,
    pub number: u16,
}

impl From<RawType> for Type {
    #[inline]
    fn from(raw: RawType) -> Type {
        match raw.kind {
            0 => Type::Void,
            1 => Type::Int(raw.number as u8),
            2 => Type::Pointer(raw.number),
            3 => Type::Float(FloatKind::Single),
            4 => Type::Float(FloatKind::Double),
            5 => Type::Float(FloatKind::Other),
            6 => Type::Data,
            _ => Type::Other,
        }
    }
}

#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(dead_code, reason = "the shim makes them")]
pub enum ValueKind {
    Inst,
    Argument,
    Int,
    Float,
    Function,
    Global,
    Null,
    Undef,
    Poison,
    Opaque,
}

#[repr(C)]
pub struct RawValue {
    pub kind: ValueKind,
    pub ty: RawType,
    pub handle: usize,
    pub number: i64,
}

pub const VOLATILE: u16 = 256;
pub const SPECIAL: u16 = 512;
pub const ASSEMBLY: u16 = 1024;
pub const HAS_PROMISES: u16 = 2048;
pub const ENDS_BLOCK: u16 = 4096;

#[repr(C)]
pub struct RawInst {
    pub handle: LLVMValueRef,
    pub attributes: Interned,
    pub number: u64,
    pub ty: RawType,
    pub opcode: LLVMOpcode,
    pub operands: u32,
    pub labels: u32,
    pub flags: u16,
    pub align_log2: u8,
    pub ordering: u8,
    pub has_symbols: bool,
}

#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RawRange {
    pub start: i64,
    pub end: i64,
    bits: u64,
}

impl From<RawRange> for Option<Range> {
    fn from(raw: RawRange) -> Self {
        (raw.bits != 0).then_some(Range { bits: raw.bits as u8, start: raw.start, end: raw.end })
    }
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RawPromises {
    pub align: u64,
    pub dereferenceable: u64,
    pub dereferenceable_or_null: u64,
    pub range: RawRange,
    pub non_null: bool,
    pub no_undef: bool,
    pub invariant: bool,
}

#[repr(C)]
pub struct RawSlice<T> {
    data: *const T,
    size: usize,
}

impl<T> std::ops::Deref for RawSlice<T> {
    type Target = [T];
    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: only the shim makes these, and each is dropped before its reader is used again.
        unsafe { crate::slice(self.data, self.size) }
    }
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct RawLinkage(u8);

impl From<RawLinkage> for Linkage {
    fn from(raw: RawLinkage) -> Linkage {
        use Linkage::*;
        [Local, Exported, Equivalent, Replaceable, Declared, Optional][usize::from(raw.0)]
    }
}

#[repr(C)]
pub struct RawFunction {
    pub types: RawSlice<RawType>,
    pub insts: RawSlice<RawInst>,
    pub operands: RawSlice<RawValue>,
    pub labels: RawSlice<u32>,
    pub promises: RawSlice<RawPromises>,
    pub callbacks: RawSlice<i64>,
    pub intrinsic: RawSlice<u8>,
    pub attributes: Interned,
    pub blocks: u32,
    pub edges: u32,
    pub calls: u32,
    pub space: u32,
    pub linkage: RawLinkage,
    pub variadic: bool,
    pub hidden_uses: bool,
    pub hidden_code: bool,
}

#[repr(C)]
pub struct RawPiece {
    pub offset: u64,
    pub size: u64,
    pub bytes: *const u8,
    pub value: RawValue,
    pub zero: bool,
}

#[repr(C)]
pub struct RawGlobal {
    pub pieces: RawSlice<RawPiece>,
    pub size: u64,
    pub align: u64,
    pub space: u32,
    pub linkage: RawLinkage,
    pub constant: bool,
    pub thread_local: bool,
    pub section: bool,
    pub definitive: bool,
    pub hidden_uses: bool,
}

unsafe extern "C" {
    pub fn optimist_reader_new(module: LLVMModuleRef) -> *mut c_void;
    pub fn optimist_reader_drop(reader: *mut c_void);
    pub fn optimist_read_function(reader: *mut c_void, function: LLVMValueRef, out: *mut RawFunction);
    pub fn optimist_read_global(reader: *mut c_void, global: LLVMValueRef, out: *mut RawGlobal);
    pub fn optimist_pointee_size(reader: *mut c_void, attribute: LLVMAttributeRef) -> u64;
    pub fn optimist_attribute_range(attribute: LLVMAttributeRef, out: *mut RawRange);
    pub fn optimist_attribute_span(attribute: LLVMAttributeRef, index: usize, out: *mut RawRange) -> bool;
    pub fn optimist_list_sets(list: Interned, count: *mut usize) -> *const Interned;
    pub fn optimist_set_members(set: Interned, count: *mut usize) -> *const LLVMAttributeRef;
    pub fn optimist_library_new(module: LLVMModuleRef) -> *mut c_void;
    pub fn optimist_library_drop(library: *mut c_void);
    pub fn optimist_library_list(
        library: *mut c_void,
        declaration: LLVMValueRef,
        list: *mut Interned,
    ) -> bool;
    pub fn optimist_stack_space(module: LLVMModuleRef) -> u32;
    pub fn optimist_is_from_rustc(module: LLVMModuleRef) -> bool;
    pub fn optimist_module_flags(
        module: LLVMModuleRef,
        state: *mut c_void,
        each: unsafe extern "C" fn(*mut c_void, *const std::ffi::c_char, usize, i64),
    );
}

/// The sets of a list: the function's, the result's, and then the parameters'.
///
/// # Safety
/// The list's context must outlive the result.
pub unsafe fn sets_of<'a>(list: Interned) -> &'a [Interned] {
    let mut count = 0;
    unsafe { crate::slice(optimist_list_sets(list, &mut count), count) }
}
