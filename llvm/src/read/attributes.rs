//! Decodes attributes. A module has few distinct lists and sets, so each is decoded once per thread.

use super::Reader;
use super::raw::*;
use crate::kinds::KINDS;
use crate::{slice, text};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMAttributeRef;
use optimist_ir::{Align, Attributes, Captures, Flags, Memory, Signature};
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Decoded {
    lists: FxHashMap<Interned, Signature>,
    sets: FxHashMap<Interned, Arc<Attributes>>,
    promises: FxHashMap<RawPromises, Arc<Attributes>>,
}

impl Reader<'_> {
    pub(super) fn signature(&mut self, list: Interned) -> Signature {
        let (shim, Decoded { lists, sets, .. }) = (self.shim, &mut self.decoded);
        // SAFETY: the list belongs to the module's context, which never frees one.
        let decode = |&set: &Interned| {
            sets.entry(set).or_insert_with(|| Arc::new(unsafe { decode(shim, set) })).clone()
        };
        lists.entry(list).or_insert_with(|| unsafe { sets_of(list) }.iter().map(decode).collect()).clone()
    }

    pub(super) fn promises(&mut self, raw: &RawPromises) -> Arc<Attributes> {
        let decode = || {
            let mut flags = Flags::empty();
            flags.set(Flags::NONNULL, raw.non_null);
            flags.set(Flags::NOUNDEF, raw.no_undef);
            flags.set(Flags::READONLY, raw.invariant);
            Arc::new(Attributes {
                flags,
                align: Align::of(raw.align.max(1)),
                dereferenceable: raw.dereferenceable,
                dereferenceable_or_null: raw.dereferenceable_or_null,
                range: raw.range.into(),
                ..Attributes::NONE
            })
        };
        self.decoded.promises.entry(*raw).or_insert_with(decode).clone()
    }
}

unsafe fn decode(shim: *mut std::ffi::c_void, set: Interned) -> Attributes {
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
