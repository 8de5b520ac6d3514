//! The records of `shim/read.h`, and the functions that fill them.

use llvm_sys::LLVMOpcode;
use llvm_sys::prelude::*;
use optimist_ir::{BlockStart, FloatKind, FlowEdge, Linkage, Range, Type, Use};
use std::ffi::c_void;

/// An `AttributeList` or an `AttributeSet`. Equal ones have the same address, and empty ones are null.
pub type Interned = *const c_void;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawType {
    kind: u8,
    number: u16,
}

impl From<RawType> for Type {
    #[inline]
    fn from(raw: RawType) -> Type {
        use FloatKind::{Double, Other, Single};
        use Type::{Data, Float, Int, Pointer, Void};
        static PLAIN: [Type; 8] =
            [Void, Void, Void, Float(Single), Float(Double), Float(Other), Data, Type::Other];
        match raw.kind {
            1 => Int(raw.number as u8),
            2 => Pointer(raw.number),
            kind => PLAIN[usize::from(kind) % PLAIN.len()],
        }
    }
}

#[repr(u8)]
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
    type_kind: u8,
    pub type_number: u16,
    pub index: u32,
    pub number: i64,
}

impl RawValue {
    pub fn ty(&self) -> Type {
        RawType { kind: self.type_kind, number: self.type_number }.into()
    }
}

pub const VOLATILE: u16 = 256;
pub const SPECIAL: u16 = 512;

#[repr(C)]
pub struct RawInst {
    pub opcode: LLVMOpcode,
    pub number: u32,
    pub block: u32,
    pub detail: u32,
    pub first_operand: u32,
    pub ty: RawType,
    pub flags: u16,
    pub align_log2: u8,
    pub ordering: u8,
}

#[repr(u32)]
#[derive(Clone, Copy)]
#[expect(dead_code, reason = "the shim makes them")]
pub enum CalleeKind {
    Direct,
    Indirect,
    Assembly,
    Irregular,
}

#[repr(C)]
pub struct RawCall {
    pub attributes: Interned,
    pub inst: u32,
    pub arguments: u32,
    pub first_operand: u32,
    pub end_operand: u32,
    pub kind: CalleeKind,
}

#[repr(C)]
pub struct RawReference {
    pub inst: u32,
    pub operand: u32,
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

impl<T> Default for RawSlice<T> {
    fn default() -> Self {
        RawSlice { data: std::ptr::null(), size: 0 }
    }
}

impl<T> std::ops::Deref for RawSlice<T> {
    type Target = [T];
    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: only the shim fills these, and each is dropped before its reader is used again.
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
    pub handles: RawSlice<LLVMValueRef>,
    pub insts: RawSlice<RawInst>,
    pub operands: RawSlice<RawValue>,
    pub uses: RawSlice<Use>,
    pub references: RawSlice<RawReference>,
    pub calls: RawSlice<RawCall>,
    pub starts: RawSlice<BlockStart>,
    pub edges: RawSlice<FlowEdge>,
    pub incoming: RawSlice<u32>,
    pub promises: RawSlice<RawPromises>,
    pub callbacks: RawSlice<i64>,
    pub intrinsic: RawSlice<u8>,
    pub attributes: Interned,
    pub space: u32,
    pub linkage: RawLinkage,
    pub variadic: bool,
    pub visible: bool,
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
    pub visible: bool,
}

unsafe extern "C" {
    pub fn optimist_symbols_new(
        module: LLVMModuleRef,
        functions: *mut RawSlice<LLVMValueRef>,
        globals: *mut RawSlice<LLVMValueRef>,
    ) -> *mut c_void;
    pub fn optimist_symbols_drop(symbols: *mut c_void);
    pub fn optimist_is_hidden(symbols: *mut c_void, number: usize) -> bool;
    pub fn optimist_reader_new(module: LLVMModuleRef, symbols: *mut c_void) -> *mut c_void;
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
