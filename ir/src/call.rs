//! Calls, and what their own attributes and their callee's say together.

use crate::{Assembly, Signature, Site, Stored, Value};
use crate::{Attributes, Captures, Flags, Function, FunctionId, InstId, Intrinsic, Location, Memory, ModRef};
use std::ops::Range;

/// What a call calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// This function, with its own type and calling convention.
    Direct(FunctionId),
    /// Whatever [`Call::called_value`] points to.
    Indirect,
    /// Inline assembly that does this. On a GPU the call's attributes are [corrected](Assembly::correct).
    Assembly(Assembly),
    /// A call whose type or convention differs from its callee's, or with an operand bundle that may do
    /// things of its own. Only the call's own attributes say anything about it.
    Irregular,
}

/// What a body keeps for each call.
#[derive(Debug)]
pub struct CallInfo {
    /// The instruction.
    pub inst: InstId,
    /// What it calls.
    pub callee: Callee,
    /// How many of its operands are arguments. Bundle operands follow them, and the callee comes last.
    pub arguments: u32,
    /// Where its operands are among [the body's](crate::BodyParts::operands).
    pub operands: Range<u32>,
    /// The attributes on the call itself.
    pub signature: Stored<Signature>,
}

/// A `call` or an `invoke`. Its queries combine the attributes of the call and of a direct callee.
#[derive(Clone, Copy, Debug)]
pub struct Call<'m> {
    /// Where it is.
    pub site: Site,
    /// The call alone.
    pub info: &'m CallInfo,
    /// The function that it calls directly.
    pub function: Option<&'m Function>,
    pub(crate) operands: &'m [Value],
    /// The function attributes of the call and of a direct callee. Of an irregular call's callee, those count
    /// that warn of something.
    pub(crate) flags: Flags,
}

impl<'m> Call<'m> {
    /// The function that it calls directly.
    #[inline]
    pub fn callee(&self) -> Option<FunctionId> {
        if let Callee::Direct(function) = self.info.callee { Some(function) } else { None }
    }

    /// What it does, if it is inline assembly.
    #[inline]
    pub fn assembly(&self) -> Option<Assembly> {
        if let Callee::Assembly(assembly) = self.info.callee { Some(assembly) } else { None }
    }

    /// The operand that is called.
    #[inline]
    pub fn called_value(&self) -> Value {
        self.operands[self.operands.len() - 1]
    }

    /// The intrinsic that it calls.
    #[inline]
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        self.function?.intrinsic
    }

    /// The arguments, variadic ones included.
    #[inline]
    pub fn arguments(&self) -> &'m [Value] {
        &self.operands[..self.info.arguments as usize]
    }

    /// The operands of its bundles.
    #[inline]
    pub fn bundle_operands(&self) -> &'m [Value] {
        &self.operands[self.info.arguments as usize..self.operands.len() - 1]
    }

    /// The function attributes of the call and of the callee.
    #[inline]
    pub fn attributes(&self) -> [&'m Attributes; 2] {
        self.both(Signature::function)
    }

    /// The result attributes of the call and of the callee.
    #[inline]
    pub fn result(&self) -> [&'m Attributes; 2] {
        self.both(Signature::result)
    }

    /// One argument's attributes on the call and on the callee.
    #[inline]
    pub fn parameter(&self, index: usize) -> [&'m Attributes; 2] {
        self.both(|signature| signature.parameter(index))
    }

    /// Whether the call or the callee has any of `flags`.
    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// Whether the result has any of `flags`.
    #[inline]
    pub fn result_has(&self, flags: Flags) -> bool {
        self.result().iter().any(|attributes| attributes.has(flags))
    }

    /// Whether an argument has any of `flags`.
    #[inline]
    pub fn parameter_has(&self, index: usize, flags: Flags) -> bool {
        self.parameter(index).iter().any(|attributes| attributes.has(flags))
    }

    /// The memory effects that the attributes allow. Making a `byval` copy is not among them.
    #[inline]
    pub fn memory(&self) -> Memory {
        self.info.signature.memory & self.function.map_or(Memory::ANY, |callee| callee.signature.memory)
    }

    /// What the attributes allow to be done through a pointer argument during the call.
    #[inline]
    pub fn parameter_access(&self, index: usize) -> ModRef {
        let [call, callee] = self.parameter(index);
        if (call.flags | callee.flags).contains(Flags::BYVAL) {
            return ModRef::READ;
        }
        call.access() & callee.access() & self.memory().at(Location::Argument)
    }

    /// What the attributes allow to be captured of a pointer argument.
    #[inline]
    pub fn parameter_captures(&self, index: usize) -> Captures {
        let [call, callee] = self.parameter(index);
        if (call.flags | callee.flags).contains(Flags::BYVAL) {
            Captures::empty()
        } else {
            call.captures & callee.captures
        }
    }

    /// Whether the callee may access address zero, whatever its caller may do. Its `dereferenceable` then
    /// does not rule out null.
    #[inline]
    pub fn allows_null(&self) -> bool {
        self.has(Flags::NULL_POINTER_IS_VALID)
    }

    /// A memory intrinsic's destination, and then its source if it has one. Any other call has neither.
    #[inline]
    pub fn bulk_addresses(&self) -> &'m [Value] {
        match self.intrinsic() {
            Some(Intrinsic::Copy) => &self.operands[..2],
            Some(Intrinsic::Fill) => &self.operands[..1],
            _ => &[],
        }
    }

    /// Whether it is a memory intrinsic that is volatile.
    #[inline]
    pub fn is_volatile(&self) -> bool {
        matches!(self.intrinsic(), Some(Intrinsic::Copy | Intrinsic::Fill))
            && self.arguments()[3].signed() != Some(0)
    }

    #[inline]
    fn both(&self, position: impl Fn(&'m Signature) -> &'m Attributes) -> [&'m Attributes; 2] {
        [
            position(&self.info.signature),
            self.function.map_or(Attributes::none(), |function| position(&function.signature)),
        ]
    }
}
