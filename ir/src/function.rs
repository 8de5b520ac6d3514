//! Functions and declarations.

use crate::{Body, Flags, Signature, Stored, Type};

/// How far a symbol's definition here can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Defined here, and not visible outside the module.
    Local,
    /// Defined here, and visible outside.
    Exported,
    /// The linker may choose another definition from the same source, which may be optimized differently:
    /// `linkonce_odr`, `weak_odr` and `available_externally`.
    Equivalent,
    /// The linker or loader may choose any other definition.
    Replaceable,
    /// Defined elsewhere.
    Declared,
    /// Defined elsewhere, and perhaps null: `extern_weak`, or an absolute symbol.
    Optional,
}

impl Linkage {
    /// Whether the definition here is the one that runs.
    #[inline]
    pub fn is_exact(self) -> bool {
        matches!(self, Linkage::Local | Linkage::Exported)
    }
}

/// A calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// `ccc`, `fastcc`, `coldcc` or `ptx_device`.
    Ordinary,
    /// `ptx_kernel`, `amdgpu_kernel` or `spir_kernel`.
    Kernel,
    /// Any other.
    Other,
}

/// The intrinsics that mean more to us than their attributes say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// `llvm.memcpy` or `llvm.memmove`: destination, source, length, volatile.
    Copy,
    /// `llvm.memset`: destination, byte, length, volatile.
    Fill,
    /// `llvm.lifetime.start` or `llvm.lifetime.end`.
    Lifetime,
    /// `llvm.assume`
    Assume,
    /// `llvm.experimental.noalias.scope.decl`, `llvm.pseudoprobe` or `llvm.donothing`, which run no code.
    Marker,
    /// `llvm.nvvm.internal.addrspace.wrap`, which returns its argument in another address space.
    Wrap,
    /// Any other.
    Other,
}

impl Intrinsic {
    /// The intrinsic that LLVM knows by `name`, without its type suffixes.
    pub fn named(name: &str) -> Intrinsic {
        match name {
            "llvm.memcpy" | "llvm.memcpy.inline" | "llvm.memmove" => Intrinsic::Copy,
            "llvm.memset" | "llvm.memset.inline" => Intrinsic::Fill,
            "llvm.lifetime.start" | "llvm.lifetime.end" => Intrinsic::Lifetime,
            "llvm.assume" => Intrinsic::Assume,
            "llvm.experimental.noalias.scope.decl" | "llvm.pseudoprobe" | "llvm.donothing" => {
                Intrinsic::Marker
            }
            "llvm.nvvm.internal.addrspace.wrap" => Intrinsic::Wrap,
            _ => Intrinsic::Other,
        }
    }
}

/// One `!callback` annotation: the function calls one of its arguments, passing on others unchanged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Callback {
    /// The argument that is called.
    pub callee: usize,
    /// For each parameter of the callee, the argument that it receives, if that is known.
    pub payload: Vec<Option<usize>>,
    /// Whether the variadic arguments follow the payload.
    pub passes_varargs: bool,
}

/// A function or a declaration.
#[derive(Debug)]
// What is asked most comes first, and shares a cache line.
#[repr(C, align(64))]
pub struct Function {
    /// Its attributes. A library function's include all that LLVM knows of it.
    pub signature: Signature,
    /// The type of its result.
    pub result: Type,
    /// The address space of its code.
    pub space: u16,
    /// How far its body can be trusted.
    pub linkage: Linkage,
    /// Its calling convention.
    pub convention: Convention,
    /// Which intrinsic it is.
    pub intrinsic: Option<Intrinsic>,
    /// Whether it takes further arguments.
    pub is_variadic: bool,
    /// Whether it is the library function of its name: declared with the right type, and a builtin to all.
    pub is_library: bool,
    /// Whether it may be used in ways that no [`Body`] shows: from outside, by an initializer, and so on.
    pub has_hidden_uses: bool,
    /// Whether code runs that the body does not show, as with prologue data or a garbage collector.
    pub has_hidden_code: bool,
    /// Its code, which is empty for a declaration.
    pub body: Body,
    /// The types of its parameters.
    pub parameters: Stored<[Type]>,
    /// Its `!callback` annotations.
    pub callbacks: Box<[Callback]>,
    /// Its name, without the `@`.
    pub name: String,
}

impl Function {
    /// Whether it has a body.
    #[inline]
    pub fn is_defined(&self) -> bool {
        !self.body.is_empty()
    }

    /// Whether any of `flags` is among its function attributes.
    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.signature.has(flags)
    }

    /// Whether its body may be rewritten. It may not under `optnone` or `naked`, nor in a coroutine that
    /// has yet to be split, whose body is not what will run.
    #[inline]
    pub fn is_editable(&self) -> bool {
        self.is_defined()
            && !self.has_hidden_code
            && !self.has(Flags::OPTNONE.union(Flags::NAKED).union(Flags::PRESPLITCOROUTINE))
    }

    /// Whether what its body shows is true of every call to its symbol. It does not show a second return.
    #[inline]
    pub fn is_exact(&self) -> bool {
        self.linkage.is_exact() && self.is_editable() && !self.has(Flags::RETURNS_TWICE)
    }

    /// Whether a pointer into `space` that is accessed, or that points at an object, cannot be null here.
    #[inline]
    pub fn excludes_null(&self, space: u16) -> bool {
        space == 0 && !self.has(Flags::NULL_POINTER_IS_VALID)
    }
}
