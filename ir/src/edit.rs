//! Changes to a module, as data. All places in them refer to one snapshot.
//!
//! Each [`Edit`] must be right by itself and with any of the others, so that a prefix of a plan can be
//! applied. Changes that only make sense together are the steps of one [`Rewrite`].

use crate::{Align, BlockId, Captures, Flags, FunctionId, GlobalId, Located, Memory, ModRef, Module, Port};
use crate::{Build, Home, Position, Range, Remark, Site, Type, Value, Variant};
use rustc_hash::FxHashSet;

/// What an attribute is put on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// A function.
    Function(FunctionId),
    /// A function's result or parameter.
    Port(Port),
    /// A call.
    Call(Site),
    /// A call's result.
    CallResult(Site),
    /// A call's argument.
    CallArgument(Site, u32),
}

impl Target {
    /// The function that it is, or lies in.
    pub fn function(self) -> FunctionId {
        match self {
            Target::Function(function) => function,
            Target::Port(port) => port.function(),
            Target::Call(site) | Target::CallResult(site) | Target::CallArgument(site, _) => site.function,
        }
    }
}

/// An attribute to write. It replaces one of the same kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Annotation {
    /// Adds attributes that have no value.
    Add(Flags),
    /// Removes attributes.
    Remove(Flags),
    /// `memory`
    Memory(Memory),
    /// `readnone`, `readonly` or `writeonly`, in place of any of the three.
    Access(ModRef),
    /// `captures`
    Captures(Captures),
    /// `align`
    Align(Align),
    /// `dereferenceable`
    Dereferenceable(u64),
    /// `dereferenceable_or_null`
    DereferenceableOrNull(u64),
    /// `nofpclass`, as LLVM's mask.
    NoFpClass(u16),
    /// `range`
    Range(Range),
    /// `initializes`: sorted spans that neither touch nor overlap.
    Initializes(Vec<(i64, i64)>),
    /// A string attribute: key and value.
    String(&'static str, Box<str>),
}

/// A value that a [`Step`] uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A value of the snapshot, as an operand in this function. It must not be [`Value::Opaque`].
    Existing(FunctionId, Value),
    /// What an earlier step of the same rewrite made.
    Made(usize),
}

/// One step of a [`Rewrite`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Makes an internal, uninitialized global array of bytes.
    Global {
        /// The end of its name.
        name: String,
        /// The instruction whose name, if it has one, starts the global's.
        named_after: Option<Site>,
        /// Its size in bytes.
        size: u64,
        /// Its alignment.
        align: Align,
        /// Its address space.
        space: u16,
    },
    /// Makes a stack slot at the start of a function.
    Alloca {
        /// The function.
        function: FunctionId,
        /// Its size in bytes.
        size: u64,
        /// Its alignment.
        align: Align,
    },
    /// Makes a constant or a [`Step::Alloca`] into a pointer of this type.
    CastPointer(Operand, Type),
    /// Makes the direct calls of a function go to an internal version: the function itself, if no other module
    /// can miss it, or else a [copy](Build::Copy).
    Privatize(FunctionId),
    /// Casts a pointer to this address space and back, for all its users. It must be an argument, or the result
    /// of an instruction that is neither a phi nor a terminator.
    AssumeSpace(FunctionId, Value, u16),
    /// Writes an attribute that is only right together with the other steps.
    Annotate(Target, Annotation),
    /// Takes `tail` off a call.
    DropTail(Site),
    /// Makes all users of an instruction or argument use another value.
    ReplaceUses(FunctionId, Value, Operand),
    /// Sets one operand of an instruction, by LLVM's numbering.
    SetOperand(Site, u32, Operand),
    /// Sets the function that a call calls.
    SetCallee(Site, FunctionId),
    /// Deletes an instruction that is not a terminator. Any users that are left get poison.
    Erase(Site),
    /// Replaces a `br` or a `switch` with a jump to one of its successors.
    Jump(Site, BlockId),
    /// Turns an invoke into a call.
    DropUnwindEdge(Site),
    /// Replaces an instruction and the rest of its block with `unreachable`.
    Unreachable(Site),
    /// Makes or moves code.
    Build(Build),
}

/// Steps that are applied together or not at all. Blocks that they cut off are deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rewrite {
    /// The steps, in order.
    pub steps: Vec<Step>,
}

impl Rewrite {
    /// Adds a step, and returns the name of what it makes.
    pub fn push(&mut self, step: Step) -> Operand {
        self.steps.push(step);
        Operand::Made(self.steps.len() - 1)
    }
}

/// One change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Writes an attribute.
    Annotate(Target, Annotation),
    /// Sets the alignment of a load, a store or an alloca.
    Align(Site, Align),
    /// Sets the alignment of a global.
    AlignGlobal(GlobalId, Align),
    /// Marks a load as `!invariant.load`.
    Invariant(Site),
    /// Changes code.
    Rewrite(Rewrite),
    /// Makes variants of functions, and then deletes the internal functions and globals that nothing uses.
    /// It must be the last edit of its plan, and the only one that changes code.
    Specialize(Vec<(Variant, Home)>),
}

impl From<Step> for Edit {
    fn from(step: Step) -> Self {
        Edit::Rewrite(Rewrite { steps: vec![step] })
    }
}

/// A plan that must not be applied.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the edits to {position} conflict: {reason}")]
pub struct Conflict {
    /// Where.
    pub position: String,
    /// Why.
    pub reason: &'static str,
}

/// What one stage decided.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// The changes, in order.
    pub edits: Vec<Edit>,
    /// What to tell the user.
    pub remarks: Vec<Remark>,
    /// Whether the stage needs no further [round](crate::Stage::rounds), even if this one changes code.
    pub is_last_round: bool,
}

impl Plan {
    /// Adds an [`Edit::Annotate`].
    #[inline]
    pub fn annotate(&mut self, target: Target, annotation: Annotation) {
        self.edits.push(Edit::Annotate(target, annotation));
    }

    /// Adds an attribute with no value to a function, unless it has it.
    #[inline]
    pub fn flag_function(&mut self, module: &Module, function: FunctionId, flag: Flags) {
        if !module[function].has(flag) {
            self.annotate(Target::Function(function), Annotation::Add(flag));
        }
    }

    /// Adds an attribute with no value to a result or a parameter, unless it has it.
    #[inline]
    pub fn flag_port(&mut self, module: &Module, port: Port, flag: Flags) {
        if !module.port_attributes(port).has(flag) {
            self.annotate(Target::Port(port), Annotation::Add(flag));
        }
    }

    /// Moves another plan to the end of this one.
    pub fn append(&mut self, mut other: Plan) {
        self.edits.append(&mut other.edits);
        self.remarks.append(&mut other.remarks);
        self.is_last_round |= other.is_last_round;
    }
}

/// What the edits to one snapshot have decided so far.
#[derive(Debug, Default)]
pub struct Conflicts {
    replaced: FxHashSet<(FunctionId, Value)>,
    removed: FxHashSet<Site>,
    operands: FxHashSet<(Site, Option<u32>)>,
    has_new_code: bool,
    has_variants: bool,
}

impl Conflicts {
    /// Takes note of more edits. Rejects two steps that decide the same thing, and any edit to a function that is
    /// not [editable](crate::Function::is_editable).
    pub fn check(&mut self, module: &Module, edits: &[Edit]) -> Result<(), Conflict> {
        let Conflicts { replaced, removed, operands, has_new_code, has_variants } = self;
        let conflict = |function: FunctionId, reason| {
            Err(Conflict { position: function.position().label(module), reason })
        };
        let editable = |function: FunctionId| {
            let is_editable = module[function].is_editable() || !module[function].is_defined();
            if is_editable { Ok(()) } else { conflict(function, "the function must be left as it is") }
        };
        let not_alone = || {
            let reason = "a variant is made along with other changes to code, or before other edits";
            Err(Conflict { position: Position::Module.label(module), reason })
        };
        for edit in edits {
            if *has_variants {
                return not_alone();
            }
            let steps = match edit {
                Edit::Annotate(target, _) => editable(target.function()).map(|()| &[][..])?,
                Edit::Align(site, _) | Edit::Invariant(site) => editable(site.function).map(|()| &[][..])?,
                Edit::AlignGlobal(..) => &[],
                Edit::Rewrite(rewrite) => {
                    *has_new_code = true;
                    &rewrite.steps
                }
                Edit::Specialize(_) if *has_new_code => return not_alone(),
                Edit::Specialize(variants) => {
                    *has_variants = true;
                    variants.iter().try_for_each(|variant| editable(variant.0.function)).map(|()| &[][..])?
                }
            };
            for step in steps {
                let (function, is_first) = match *step {
                    Step::Global { .. } | Step::CastPointer(..) => continue,
                    Step::DropTail(site) => (site.function, true),
                    Step::Privatize(function) => (function, true),
                    Step::Annotate(target, _) => (target.function(), true),
                    Step::AssumeSpace(function, value, _) => (function, replaced.insert((function, value))),
                    Step::Alloca { function, .. } => (function, true),
                    Step::ReplaceUses(function, value, _) => (function, replaced.insert((function, value))),
                    Step::SetOperand(site, index, _) => (site.function, operands.insert((site, Some(index)))),
                    Step::SetCallee(site, _) => (site.function, operands.insert((site, None))),
                    Step::Erase(site)
                    | Step::Jump(site, _)
                    | Step::DropUnwindEdge(site)
                    | Step::Unreachable(site) => (site.function, removed.insert(site)),
                    Step::Build(ref build) => match build.function() {
                        Some(function) => (function, true),
                        None => continue,
                    },
                };
                editable(function)?;
                if !is_first {
                    return conflict(function, "two steps replace the same instruction or operand");
                }
            }
        }
        Ok(())
    }
}
