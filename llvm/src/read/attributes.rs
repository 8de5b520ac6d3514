//! Decodes attributes. A module has few distinct lists and sets, so each is decoded once per thread.

use super::arena::Arena;
use super::raw::*;
use crate::kinds::KINDS;
use crate::{slice, text};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMAttributeRef;
use optimist_ir::{Align, Assembly, Attributes, Captures, Flags, Memory, Signature, Store, Stored};
use rustc_hash::FxHashMap;
use std::ffi::c_void;

type Positions = &'static [Stored<Attributes>];

pub(super) struct Decoder {
    /// The shim's reader.
    shim: *mut c_void,
    lists: FxHashMap<Interned, (Positions, &'static Signature)>,
    corrected: FxHashMap<(Interned, Assembly), &'static Signature>,
    sets: FxHashMap<Interned, &'static Attributes>,
    promises: FxHashMap<RawPromises, &'static Attributes>,
}

impl Decoder {
    pub fn new(shim: *mut c_void) -> Self {
        Decoder {
            shim,
            lists: FxHashMap::default(),
            corrected: FxHashMap::default(),
            sets: FxHashMap::default(),
            promises: FxHashMap::default(),
        }
    }

    /// A function's signature.
    pub fn signature(&mut self, list: Interned, arena: &Arena) -> Signature {
        Signature::new(Stored::new(self.list(list, arena).0))
    }

    /// A call's signature.
    #[inline]
    pub fn shared(&mut self, list: Interned, arena: &Arena) -> Stored<Signature> {
        Stored::new(self.list(list, arena).1)
    }

    /// The signature of inline assembly on a GPU.
    pub fn corrected(&mut self, list: Interned, assembly: Assembly, arena: &Arena) -> Stored<Signature> {
        if let Some(&known) = self.corrected.get(&(list, assembly)) {
            return Stored::new(known);
        }
        let positions = self.positions(list, arena);
        if let Some(own) = positions.first_mut() {
            *own = Stored::new(arena.attributes(assembly.correct(own)));
        }
        let signature: &'static Signature = arena.one(Signature::new(Stored::new(positions)));
        self.corrected.insert((list, assembly), signature);
        Stored::new(signature)
    }

    /// A function's signature, less some function attributes.
    pub fn without(&mut self, list: Interned, flags: Flags, arena: &Arena) -> Signature {
        let positions = self.positions(list, arena);
        if let Some(own) = positions.first_mut() {
            *own = Stored::new(arena.attributes(Attributes { flags: own.flags - flags, ..(*own).clone() }));
        }
        Signature::new(Stored::new(positions))
    }

    #[inline]
    fn list(&mut self, list: Interned, arena: &Arena) -> (Positions, &'static Signature) {
        self.lists.get(&list).copied().unwrap_or_else(|| {
            let positions: Positions = self.positions(list, arena);
            let decoded = (positions, &*arena.one(Signature::new(Stored::new(positions))));
            self.lists.insert(list, decoded);
            decoded
        })
    }

    fn positions(&mut self, list: Interned, arena: &Arena) -> &'static mut [Stored<Attributes>] {
        // SAFETY: the list belongs to the module's context, which never frees one.
        arena.table(unsafe { sets_of(list) }.iter().map(|&set| {
            let decode = || arena.attributes(unsafe { decode(self.shim, set) });
            Stored::new(*self.sets.entry(set).or_insert_with(decode))
        }))
    }

    pub fn promises(&mut self, raw: &RawPromises, arena: &Arena) -> Stored<Attributes> {
        let decode = || {
            let mut flags = Flags::empty();
            flags.set(Flags::NONNULL, raw.non_null);
            flags.set(Flags::NOUNDEF, raw.no_undef);
            flags.set(Flags::READONLY, raw.invariant);
            arena.attributes(Attributes {
                flags,
                align: Align::of(raw.align.max(1)),
                dereferenceable: raw.dereferenceable,
                dereferenceable_or_null: raw.dereferenceable_or_null,
                range: raw.range.into(),
                ..Attributes::NONE
            })
        };
        Stored::new(*self.promises.entry(*raw).or_insert_with(decode))
    }
}

unsafe fn decode(shim: *mut c_void, set: Interned) -> Attributes {
    let (mut decoded, mut count) = (Attributes::NONE, 0);
    unsafe {
        for &attribute in slice(optimist_set_members(set, &mut count), count) {
            if LLVMIsStringAttribute(attribute) != 0 {
                let string =
                    |get: unsafe extern "C" fn(LLVMAttributeRef, *mut u32) -> *const std::ffi::c_char| {
                        let mut len = 0;
                        text(get(attribute, &mut len), len as usize)
                    };
                decoded
                    .strings
                    .push((string(LLVMGetStringAttributeKind), string(LLVMGetStringAttributeValue)));
                continue;
            }
            let kind = LLVMGetEnumAttributeKind(attribute);
            let (flag, number, mut range) =
                (KINDS.flag(kind), || LLVMGetEnumAttributeValue(attribute), RawRange::default());
            decoded.flags |= flag;
            if flag.intersects(Flags::COPIED | Flags::BYREF | Flags::SRET) {
                decoded.pointee_size = optimist_pointee_size(shim, attribute);
            } else if flag == Flags::RANGE {
                optimist_attribute_range(attribute, &mut range);
                decoded.range = range.into();
            } else if flag == Flags::INITIALIZES {
                while optimist_attribute_span(attribute, decoded.initializes.len(), &mut range) {
                    decoded.initializes.push((range.start, range.end));
                }
            } else if kind == KINDS.align {
                decoded.align = Align::of(number());
            } else if kind == KINDS.captures {
                decoded.captures = Captures::from_bits_retain(number() as u8);
            } else if kind == KINDS.dereferenceable {
                decoded.dereferenceable = number();
            } else if kind == KINDS.dereferenceable_or_null {
                decoded.dereferenceable_or_null = number();
            } else if kind == KINDS.memory {
                decoded.memory = Memory(number() as u16) & Memory::ANY;
            } else if kind == KINDS.no_fp_class {
                decoded.no_fp_class = number() as u16;
            }
        }
    }
    decoded
}
