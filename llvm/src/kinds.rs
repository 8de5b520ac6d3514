//! LLVM's numbers for kinds of attribute, which change from release to release.

use llvm_sys::core::LLVMGetEnumAttributeKindForName;
use optimist_ir::Flags;
use std::sync::LazyLock;

pub(crate) struct Kinds {
    /// By kind, its flag if it has one.
    flags: Vec<Flags>,
    /// By the number of a flag's bit, its kind.
    kinds: [u32; 64],
    pub align: u32,
    pub captures: u32,
    pub dereferenceable: u32,
    pub dereferenceable_or_null: u32,
    pub memory: u32,
    pub no_fp_class: u32,
}

pub(crate) static KINDS: LazyLock<Kinds> = LazyLock::new(|| {
    let (mut flags, mut kinds) = (Vec::new(), [0; 64]);
    for (name, flag) in Flags::all().iter_names() {
        let kind = named(&name.to_lowercase()) as usize;
        flags.resize(flags.len().max(kind + 1), Flags::empty());
        flags[kind] = flag;
        kinds[flag.bits().trailing_zeros() as usize] = kind as u32;
    }
    Kinds {
        flags,
        kinds,
        align: named("align"),
        captures: named("captures"),
        dereferenceable: named("dereferenceable"),
        dereferenceable_or_null: named("dereferenceable_or_null"),
        memory: named("memory"),
        no_fp_class: named("nofpclass"),
    }
});

pub(crate) fn named(name: &str) -> u32 {
    // SAFETY: the pointer and the length are those of one string.
    let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
    assert_ne!(kind, 0, "LLVM has no attribute `{name}`");
    kind
}

impl Kinds {
    pub fn flag(&self, kind: u32) -> Flags {
        self.flags.get(kind as usize).copied().unwrap_or_default()
    }

    /// The kinds of `flags`.
    pub fn of(&self, flags: Flags) -> impl Iterator<Item = u32> {
        let present = |bits: u64| (bits != 0).then_some(bits);
        std::iter::successors(present(flags.bits()), move |bits| present(bits & (bits - 1)))
            .map(|bits| self.kinds[bits.trailing_zeros() as usize])
    }
}
