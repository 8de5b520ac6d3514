//! Names for the parts of a module, and the keys of attributes.

use crate::{Module, Type, Value};
use optimist_framework::Key;
use std::ops::Range;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// The number, as an array index.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
id!(
    /// A function or declaration, numbered in the module's order.
    FunctionId
);
id!(
    /// A global variable, numbered in the module's order.
    GlobalId
);
id!(
    /// A basic block, numbered within its function.
    BlockId
);
id!(
    /// An instruction, numbered within its function, block after block.
    InstId
);

impl BlockId {
    /// The block that a function starts in.
    pub const ENTRY: BlockId = BlockId(0);
}

impl FunctionId {
    /// One of this function's instructions.
    #[inline]
    pub fn at(self, inst: InstId) -> Site {
        Site { function: self, inst }
    }

    /// One of this function's parameters.
    #[inline]
    pub fn argument(self, index: usize) -> Argument {
        Argument { function: self, index: index as u32 }
    }
}

/// An instruction of the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    /// The function that holds it.
    pub function: FunctionId,
    /// Its number there.
    pub inst: InstId,
}

/// A function's parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Argument {
    /// The function.
    pub function: FunctionId,
    /// Counted from zero.
    pub index: u32,
}

/// A way for a value to cross a function's boundary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Port {
    /// The result.
    Return(FunctionId),
    /// A parameter.
    Argument(Argument),
}

impl Port {
    /// A function's result for zero, and then its parameters.
    #[inline]
    fn numbered(function: FunctionId, number: usize) -> Port {
        number.checked_sub(1).map_or(Port::Return(function), |index| Port::Argument(function.argument(index)))
    }

    /// The function.
    #[inline]
    pub fn function(self) -> FunctionId {
        match self {
            Port::Return(function) | Port::Argument(Argument { function, .. }) => function,
        }
    }
}

impl From<Argument> for Port {
    fn from(argument: Argument) -> Self {
        Port::Argument(argument)
    }
}

/// Anything that a fact can be about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Position {
    /// `@f`
    Function(FunctionId),
    /// `@f:return` or `@f:arg0`
    Port(Port),
    /// `@f:%name`
    Value(Site),
    /// `@g`
    Global(GlobalId),
    /// The module as a whole.
    Module,
}

impl Position {
    /// The position of an operand in `function`: an instruction, a parameter, or the global that it points into.
    pub fn of(function: FunctionId, value: Value) -> Option<Position> {
        match value {
            Value::Inst(inst) => Some(function.at(inst).position()),
            Value::Argument(index) => Some(Argument { function, index }.position()),
            Value::Global { id, .. } => Some(id.position()),
            _ => None,
        }
    }

    /// The type of its value. A function and the module have none, and give [`Type::Void`].
    pub fn ty(self, module: &Module) -> Type {
        match self {
            Position::Port(port) => module.port_type(port),
            Position::Value(site) => module[site].ty,
            Position::Global(global) => Type::Pointer(module[global].space),
            Position::Function(_) | Position::Module => Type::Void,
        }
    }

    /// The function that it lies in.
    pub fn function(self) -> Option<FunctionId> {
        match self {
            Position::Function(function) | Position::Value(Site { function, .. }) => Some(function),
            Position::Port(port) => Some(port.function()),
            Position::Global(_) | Position::Module => None,
        }
    }

    /// The position as users write it. The snapshot has no names of instructions, so one appears by its
    /// number; [`crate::Names::position`] gives the name.
    pub fn label(self, module: &Module) -> String {
        match self {
            Position::Function(function) => format!("@{}", module[function].name),
            Position::Port(Port::Return(function)) => format!("@{}:return", module[function].name),
            Position::Port(Port::Argument(Argument { function, index })) => {
                format!("@{}:arg{index}", module[function].name)
            }
            Position::Value(site) => format!("@{}:#{}", module[site.function].name, site.inst.0),
            Position::Global(global) => format!("@{}", module[global].name),
            Position::Module => "module".to_owned(),
        }
    }
}

/// A key that stands for a [`Position`].
pub trait Located: Key<Module> {
    /// The position.
    fn position(self) -> Position;
    /// The key at a position, if this type has one there.
    fn at(position: Position) -> Option<Self>;
    /// The keys within one defined function, or for `None`, those outside all functions.
    fn within(module: &Module, function: Option<FunctionId>) -> impl Iterator<Item = Self>;
}

impl Key<Module> for FunctionId {
    fn count(module: &Module) -> usize {
        module.functions().len()
    }
    #[inline]
    fn index(self, _: &Module) -> usize {
        self.0 as usize
    }
    #[inline]
    fn from_index(_: &Module, index: usize) -> Self {
        FunctionId(index as u32)
    }
    #[inline]
    fn unit(self, _: &Module) -> usize {
        self.0 as usize
    }
    fn indices(_: &Module, unit: usize) -> Range<usize> {
        unit..unit + 1
    }
    fn label(self, module: &Module) -> String {
        self.position().label(module)
    }
}

impl Located for FunctionId {
    fn position(self) -> Position {
        Position::Function(self)
    }
    fn at(position: Position) -> Option<Self> {
        position.function().filter(|function| function.position() == position)
    }
    fn within(_: &Module, function: Option<FunctionId>) -> impl Iterator<Item = Self> {
        function.into_iter()
    }
}

impl Key<Module> for Port {
    fn count(module: &Module) -> usize {
        module.port_owners.len()
    }
    #[inline]
    fn index(self, module: &Module) -> usize {
        match self {
            Port::Return(function) => module.first_ports[function.index()] as usize,
            Port::Argument(Argument { function, index }) => {
                (module.first_ports[function.index()] + 1 + index) as usize
            }
        }
    }
    #[inline]
    fn from_index(module: &Module, index: usize) -> Self {
        let function = module.port_owners[index];
        Port::numbered(function, index - module.first_ports[function.index()] as usize)
    }
    #[inline]
    fn unit(self, _: &Module) -> usize {
        self.function().index()
    }
    fn indices(module: &Module, unit: usize) -> Range<usize> {
        module.first_ports.get(unit..unit + 2).map_or(0..0, |ends| ends[0] as usize..ends[1] as usize)
    }
    fn label(self, module: &Module) -> String {
        self.position().label(module)
    }
}

impl Located for Port {
    fn position(self) -> Position {
        Position::Port(self)
    }
    fn at(position: Position) -> Option<Self> {
        if let Position::Port(port) = position { Some(port) } else { None }
    }
    fn within(module: &Module, function: Option<FunctionId>) -> impl Iterator<Item = Self> {
        let (function, count) =
            function.map_or((FunctionId(0), 0), |id| (id, 1 + module[id].parameters.len()));
        (0..count).map(move |number| Port::numbered(function, number))
    }
}

impl Key<Module> for Argument {
    fn count(module: &Module) -> usize {
        Port::count(module) - module.functions().len()
    }
    /// The number of its port, less the results that come before it.
    #[inline]
    fn index(self, module: &Module) -> usize {
        (module.first_ports[self.function.index()] - self.function.0 + self.index) as usize
    }
    #[inline]
    fn from_index(module: &Module, index: usize) -> Self {
        let function = module.argument_owners[index];
        function.argument(index - function.argument(0).index(module))
    }
    #[inline]
    fn unit(self, _: &Module) -> usize {
        self.function.index()
    }
    fn indices(module: &Module, unit: usize) -> Range<usize> {
        let ports = Port::indices(module, unit);
        ports.start.saturating_sub(unit)..ports.end.saturating_sub(unit + 1)
    }
    fn label(self, module: &Module) -> String {
        self.position().label(module)
    }
}

impl Located for Argument {
    fn position(self) -> Position {
        Position::Port(self.into())
    }
    fn at(position: Position) -> Option<Self> {
        if let Position::Port(Port::Argument(argument)) = position { Some(argument) } else { None }
    }
    fn within(module: &Module, function: Option<FunctionId>) -> impl Iterator<Item = Self> {
        let (function, count) = function.map_or((FunctionId(0), 0), |id| (id, module[id].parameters.len()));
        (0..count).map(move |index| function.argument(index))
    }
}

impl Key<Module> for Site {
    const IS_SPARSE: bool = true;

    fn count(module: &Module) -> usize {
        module.instruction_count()
    }
    #[inline]
    fn index(self, module: &Module) -> usize {
        (module.first_insts[self.function.index()] + self.inst.0) as usize
    }
    fn from_index(module: &Module, index: usize) -> Self {
        let function = module.first_insts.partition_point(|&first| first as usize <= index) - 1;
        FunctionId(function as u32).at(InstId(index as u32 - module.first_insts[function]))
    }
    #[inline]
    fn unit(self, _: &Module) -> usize {
        self.function.index()
    }
    fn label(self, module: &Module) -> String {
        self.position().label(module)
    }
}

impl Located for Site {
    fn position(self) -> Position {
        Position::Value(self)
    }
    fn at(position: Position) -> Option<Self> {
        if let Position::Value(site) = position { Some(site) } else { None }
    }
    fn within(module: &Module, function: Option<FunctionId>) -> impl Iterator<Item = Self> {
        function
            .into_iter()
            .flat_map(|function| module[function].body.inst_ids().map(move |inst| function.at(inst)))
    }
}

/// Globals and the module itself share one unit, which follows the functions'.
impl Key<Module> for GlobalId {
    fn count(module: &Module) -> usize {
        module.globals().len()
    }
    fn index(self, _: &Module) -> usize {
        self.0 as usize
    }
    fn from_index(_: &Module, index: usize) -> Self {
        GlobalId(index as u32)
    }
    fn unit(self, module: &Module) -> usize {
        module.functions().len()
    }
    fn label(self, module: &Module) -> String {
        self.position().label(module)
    }
}

impl Located for GlobalId {
    fn position(self) -> Position {
        Position::Global(self)
    }
    fn at(position: Position) -> Option<Self> {
        if let Position::Global(global) = position { Some(global) } else { None }
    }
    fn within(module: &Module, function: Option<FunctionId>) -> impl Iterator<Item = Self> {
        module.globals().take(if function.is_none() { usize::MAX } else { 0 })
    }
}

/// The key of a summary of the whole module.
impl Key<Module> for () {
    fn count(_: &Module) -> usize {
        1
    }
    fn index(self, _: &Module) -> usize {
        0
    }
    fn from_index(_: &Module, _: usize) -> Self {}
    fn unit(self, module: &Module) -> usize {
        module.functions().len()
    }
    fn label(self, module: &Module) -> String {
        self.position().label(module)
    }
}

impl Located for () {
    fn position(self) -> Position {
        Position::Module
    }
    fn at(position: Position) -> Option<Self> {
        (position == Position::Module).then_some(())
    }
    fn within(_: &Module, function: Option<FunctionId>) -> impl Iterator<Item = Self> {
        function.is_none().then_some(()).into_iter()
    }
}

/// Where the numbers of ports, of instructions, of globals and of the module start. Functions come first.
fn starts(module: &Module) -> [usize; 4] {
    let ports = FunctionId::count(module);
    let values = ports + Port::count(module);
    let globals = values + Site::count(module);
    [ports, values, globals, globals + GlobalId::count(module)]
}

/// The key of an attribute that follows values wherever they go. It is the simplest to write rules for, but a
/// node for each instruction costs more than a pass over the body within one update.
impl Key<Module> for Position {
    const IS_SPARSE: bool = true;

    fn count(module: &Module) -> usize {
        starts(module)[3] + 1
    }
    fn index(self, module: &Module) -> usize {
        let [ports, values, globals, last] = starts(module);
        match self {
            Position::Function(function) => function.index(),
            Position::Port(port) => ports + port.index(module),
            Position::Value(site) => values + site.index(module),
            Position::Global(global) => globals + global.index(),
            Position::Module => last,
        }
    }
    fn from_index(module: &Module, index: usize) -> Self {
        let [ports, values, globals, last] = starts(module);
        match index {
            _ if index < ports => FunctionId::from_index(module, index).position(),
            _ if index < values => Port::from_index(module, index - ports).position(),
            _ if index < globals => Site::from_index(module, index - values).position(),
            _ if index < last => GlobalId::from_index(module, index - globals).position(),
            _ => Position::Module,
        }
    }
    fn unit(self, module: &Module) -> usize {
        self.function().map_or(module.functions().len(), FunctionId::index)
    }
    fn label(self, module: &Module) -> String {
        Position::label(self, module)
    }
}

impl Located for Position {
    fn position(self) -> Position {
        self
    }
    fn at(position: Position) -> Option<Self> {
        Some(position)
    }
    fn within(module: &Module, function: Option<FunctionId>) -> impl Iterator<Item = Self> {
        (function.into_iter().map(Position::Function))
            .chain(Port::within(module, function).map(Position::Port))
            .chain(Site::within(module, function).map(Position::Value))
            .chain(GlobalId::within(module, function).map(Position::Global))
            .chain(function.is_none().then_some(Position::Module))
    }
}
