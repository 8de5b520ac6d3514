//! What the back end and the hardware offer.

use optimist_ir::*;

/// NVPTX's address spaces.
pub mod space {
    /// Any of the others.
    pub const GENERIC: u16 = 0;
    /// Memory that all threads and the host see.
    pub const GLOBAL: u16 = 1;
    /// Memory of one block.
    pub const SHARED: u16 = 3;
    /// Memory that only the host writes.
    pub const CONSTANT: u16 = 4;
    /// Memory of one thread.
    pub const LOCAL: u16 = 5;
    /// A kernel's parameters, where the launch put them.
    pub const PARAMETER: u16 = 101;
}

/// The attribute with which the back end reads a kernel's `byval` parameter where the launch put it.
pub const GRID_CONSTANT: &str = "nvvm.grid_constant";

/// Whether only a launch can start the function.
pub fn is_kernel(module: &Module, function: FunctionId) -> bool {
    module[function].convention == Convention::Kernel && module.call_graph().callers(function).is_empty()
}

/// Whether the parameter is `byval`.
pub fn is_by_value(module: &Module, argument: Argument) -> bool {
    module.port_attributes(argument.into()).has(Flags::BYVAL)
}

/// A function's `byval` parameters.
pub fn by_value(module: &Module, function: FunctionId) -> impl Iterator<Item = Argument> {
    Argument::within(module, Some(function)).filter(|&argument| is_by_value(module, argument))
}

struct TakesStructs(bool);

impl Summary for TakesStructs {
    fn scan(module: &Module) -> Self {
        let mut kernels = module.definitions().filter(|&function| is_kernel(module, function));
        TakesStructs(kernels.any(|kernel| by_value(module, kernel).next().is_some()))
    }
}

/// Whether any kernel has a `byval` parameter. If none has, there are no copies to look for.
pub fn has_kernel_parameters(module: &Module) -> bool {
    module.summary::<TakesStructs>().0
}

/// Whether the back end has already lowered the function's parameters. They are then left as they are.
pub fn is_lowered(module: &Module, function: FunctionId) -> bool {
    module.calls(function).any(|call| call.intrinsic() == Some(Intrinsic::Wrap))
}

/// Whether a kernel can take a parameter's generic address without copying it. `cvta.param` came with sm_70
/// and PTX 7.7. The answer is `None` if the function leaves that to the back end's options.
pub fn can_address_parameters(kernel: &Function) -> Option<bool> {
    let stated = |key| kernel.signature.function().string(key).unwrap_or_default().split(',');
    let version = |key, prefix| {
        let number = |word: &str| word.strip_prefix(prefix)?.trim_end_matches(['a', 'f']).parse::<u32>().ok();
        stated(key).filter_map(number).max()
    };
    match (version("target-cpu", "sm_"), version("target-features", "+ptx")) {
        (Some(..70), _) | (_, Some(..77)) => Some(false),
        // These came after PTX 7.7.
        (Some(89..), None) | (Some(_), Some(_)) => Some(true),
        _ => None,
    }
}

/// Whether a function is an intrinsic that tells which space a pointer is in.
pub fn tests_space(function: &Function) -> bool {
    function.name.starts_with("llvm.nvvm.isspacep.")
}

/// Whether any code casts a pointer to local memory or tests its space. Neither `readonly` nor `captures` tells
/// of that.
pub struct MindsSpaces(pub bool);

impl Summary for MindsSpaces {
    fn scan(module: &Module) -> Self {
        let is_cast =
            |inst: &Inst| inst.op == Op::Cast(CastOp::AddressSpace) && inst.ty == Type::Pointer(space::LOCAL);
        let minds = |function: &Function| {
            tests_space(function) || function.body.insts().any(|(_, inst)| is_cast(inst))
        };
        MindsSpaces(module.functions().any(|function| minds(&module[function])))
    }
}
