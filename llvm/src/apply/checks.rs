//! Adds run-time checks. `shim/checks.cpp` has the parts that need C++.

use super::Applier;
use crate::c_string;
use llvm_sys::LLVMIntPredicate::{LLVMIntEQ, LLVMIntULT};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use optimist_ir::{Check, Claim, Moment, Property, Site, Subject, Type, Value};
use rustc_hash::FxHashSet;
use std::ffi::c_char;

unsafe extern "C" {
    fn optimist_checker(module: LLVMModuleRef) -> LLVMValueRef;
    fn optimist_room_before(inst: LLVMValueRef) -> LLVMValueRef;
    fn optimist_room_after(inst: LLVMValueRef) -> LLVMValueRef;
    fn optimist_goes_to(builder: LLVMBuilderRef, terminator: LLVMValueRef, successor: u32) -> LLVMValueRef;
    fn optimist_add_check(
        builder: LLVMBuilderRef,
        checker: LLVMValueRef,
        holds: LLVMValueRef,
        message: *const c_char,
    );
    fn optimist_check_unwinding(call: LLVMValueRef, checker: LLVMValueRef, message: *const c_char);
    fn optimist_check_leaving(function: LLVMValueRef, checker: LLVMValueRef, message: *const c_char);
}

impl Applier<'_> {
    pub(crate) fn add_checks(self, checks: &[Check]) {
        // A check on unwinding replaces calls, so it comes after all that needs their handles.
        let mut checks: Vec<_> = checks.iter().collect();
        checks.sort_by_key(|check| match check.moment {
            Moment::Before(_) | Moment::After(_) => 0,
            Moment::Unwinding(_) => 1,
            Moment::Leaving(_) => 2,
        });
        let (checker, mut replaced) = (unsafe { optimist_checker(self.llvm.as_raw()) }, FxHashSet::default());
        for check in checks {
            let message = c_string(&check.message);
            unsafe {
                let (site, room) = match check.moment {
                    Moment::Before(site) => (site, optimist_room_before(self.handles.inst(site))),
                    Moment::After(site) => (site, optimist_room_after(self.handles.inst(site))),
                    Moment::Unwinding(site) => {
                        assert!(self.module[site].op.is_call(), "only a call unwinds");
                        if replaced.insert(site) {
                            optimist_check_unwinding(self.handles.inst(site), checker, message.as_ptr());
                        }
                        continue;
                    }
                    Moment::Leaving(function) => {
                        optimist_check_leaving(self.handles.function(function), checker, message.as_ptr());
                        continue;
                    }
                };
                if !room.is_null() {
                    let builder = self.before(room);
                    let holds = self.condition(builder.0, site, check.claim);
                    optimist_add_check(builder.0, checker, holds, message.as_ptr());
                }
            }
        }
    }

    unsafe fn condition(&self, at: LLVMBuilderRef, site: Site, claim: Claim) -> LLVMValueRef {
        let (inst, body) = (self.handles.inst(site), &self.module[site.function].body);
        unsafe {
            match claim {
                Claim::Never => self.value(site.function, Value::int(1, 0)),
                Claim::GoesTo(target) => {
                    let successor = body.successors(body[site.inst].block).position(|next| next == target);
                    optimist_goes_to(at, inst, successor.expect("the block is a successor") as u32)
                }
                Claim::Has(subject, property) => {
                    let subject = match subject {
                        Subject::Parameter(index) => self.value(site.function, Value::Argument(index)),
                        Subject::Operand(index) => LLVMGetOperand(inst, index),
                        Subject::Result => inst,
                    };
                    // Frozen, so that a check on poison is not itself undefined behaviour.
                    LLVMBuildFreeze(at, self.test(at, site, subject, property), c"".as_ptr())
                }
            }
        }
    }

    unsafe fn test(
        &self,
        at: LLVMBuilderRef,
        site: Site,
        subject: LLVMValueRef,
        property: Property,
    ) -> LLVMValueRef {
        let (unnamed, value) = (c"".as_ptr(), |value| self.value(site.function, value));
        unsafe {
            match property {
                Property::NonNull => LLVMBuildIsNotNull(at, subject, unnamed),
                Property::Aligned(align) => {
                    let address = LLVMBuildPtrToInt(at, subject, self.ty(Type::Int(64)), unnamed);
                    let mask = value(Value::int(64, align.bytes() as i64 - 1));
                    LLVMBuildIsNull(at, LLVMBuildAnd(at, address, mask, unnamed), unnamed)
                }
                Property::Within(range) => {
                    let [start, length] = [range.start, range.end.wrapping_sub(range.start)]
                        .map(|number| value(Value::int(range.bits, number)));
                    LLVMBuildICmp(at, LLVMIntULT, LLVMBuildSub(at, subject, start, unnamed), length, unnamed)
                }
                Property::Equals(other) => LLVMBuildICmp(at, LLVMIntEQ, subject, value(other), unnamed),
            }
        }
    }
}
