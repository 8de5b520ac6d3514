//! The snapshot of a whole module.

use crate::digest::TypeMap;
use crate::warm::Warmer;
use crate::{Attributes, Call, CallGraph, CallInfo, Callee, Digest, Function, FunctionId, Global, GlobalId};
use crate::{Flags, Inst, Port, Site, Summary, Type, Value};
use optimist_framework::graph::{Components, Graph};
use optimist_framework::{Flow, Program};
use rustc_hash::FxHashMap;
use std::any::Any;
use std::borrow::Cow;
use std::ops::Index;
use std::sync::{OnceLock, RwLock};

/// The kind of machine that a module is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    /// `nvptx` or `nvptx64`.
    Nvptx,
    /// `amdgcn`
    Amdgcn,
    /// Any other.
    Other,
}

/// What a module says of itself.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The target triple.
    pub triple: String,
    /// The address space of the stack.
    pub stack_space: u16,
    /// The width of a pointer in address space 0.
    pub pointer_bits: u8,
    /// The module flags that have integer values.
    pub flags: Vec<(String, i64)>,
    /// Whether `rustc` is the only compiler that it names.
    pub is_from_rustc: bool,
}

impl Header {
    /// The kind of machine.
    pub fn arch(&self) -> Arch {
        match self.triple.split('-').next() {
            Some("nvptx" | "nvptx64") => Arch::Nvptx,
            Some("amdgcn") => Arch::Amdgcn,
            _ => Arch::Other,
        }
    }

    /// A module flag's value.
    pub fn flag(&self, name: &str) -> Option<i64> {
        self.flags.iter().find(|flag| flag.0 == name).map(|flag| flag.1)
    }
}

/// An immutable snapshot of an LLVM module. Index it by [`FunctionId`], [`GlobalId`] or [`Site`].
#[derive(Debug)]
pub struct Module {
    header: Header,
    functions: Vec<Function>,
    globals: Vec<Global>,
    call_graph: OnceLock<CallGraph>,
    /// These number the keys. Each function has a port for its result, and then one per parameter.
    pub(crate) first_ports: Vec<u32>,
    pub(crate) port_owners: Vec<FunctionId>,
    pub(crate) argument_owners: Vec<FunctionId>,
    /// One more entry holds the total.
    pub(crate) first_insts: Vec<u32>,
    scans: TypeMap,
    pub(crate) warmers: RwLock<Vec<Warmer>>,
    /// It comes last, so as to be dropped last.
    _memory: Box<dyn Any + Send + Sync>,
}

impl Module {
    /// Puts a snapshot together. `memory` holds all that is [stored](crate::Stored) in it.
    pub fn new(
        header: Header,
        functions: Vec<Function>,
        globals: Vec<Global>,
        memory: impl Any + Send + Sync,
    ) -> Self {
        let arguments: usize = functions.iter().map(|function| function.parameters.len()).sum();
        let mut first_ports = Vec::with_capacity(functions.len());
        let mut port_owners = Vec::with_capacity(arguments + functions.len());
        let mut argument_owners = Vec::with_capacity(arguments);
        let mut first_insts = Vec::with_capacity(functions.len() + 1);
        first_insts.push(0);
        for (function, id) in functions.iter().zip(0..) {
            first_ports.push(port_owners.len() as u32);
            port_owners.extend(std::iter::repeat_n(FunctionId(id), function.parameters.len() + 1));
            argument_owners.extend(std::iter::repeat_n(FunctionId(id), function.parameters.len()));
            first_insts.push(first_insts[id as usize] + function.body.len() as u32);
        }
        Module {
            header,
            functions,
            globals,
            call_graph: OnceLock::new(),
            first_ports,
            port_owners,
            argument_owners,
            first_insts,
            scans: TypeMap::default(),
            warmers: RwLock::default(),
            _memory: Box::new(memory),
        }
    }

    /// The target and the module flags.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Every function and declaration.
    #[inline]
    pub fn functions(
        &self,
    ) -> impl DoubleEndedIterator<Item = FunctionId> + ExactSizeIterator + Clone + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    /// Every function that has a body.
    pub fn definitions(&self) -> impl Iterator<Item = FunctionId> + Clone {
        self.functions().filter(|&function| self[function].is_defined())
    }

    /// Every global variable.
    pub fn globals(&self) -> impl ExactSizeIterator<Item = GlobalId> + Clone + use<> {
        (0..self.globals.len() as u32).map(GlobalId)
    }

    /// The number of instructions in all bodies.
    pub fn instruction_count(&self) -> usize {
        self.first_insts[self.functions.len()] as usize
    }

    /// The function or declaration with this name.
    pub fn function_named(&self, name: &str) -> Option<FunctionId> {
        if let Value::Function(function) = *self.summary::<Symbols>().0.get(name)? {
            Some(function)
        } else {
            None
        }
    }

    /// The global variable with this name.
    pub fn global_named(&self, name: &str) -> Option<GlobalId> {
        if let Value::Global { id, .. } = *self.summary::<Symbols>().0.get(name)? { Some(id) } else { None }
    }

    /// The call graph, made on first use.
    #[inline]
    pub fn call_graph(&self) -> &CallGraph {
        self.call_graph.get_or_init(|| CallGraph::new(&self.functions))
    }

    /// The call or invoke at `site`.
    #[inline(always)]
    pub fn call(&self, site: Site) -> Option<Call<'_>> {
        let (body, inst) = (&self[site.function].body, &self[site]);
        inst.op.is_call().then(|| self.view(site.function, &body.calls()[inst.detail as usize]))
    }

    /// A function's calls and invokes, in order.
    #[inline]
    pub fn calls(&self, function: FunctionId) -> impl DoubleEndedIterator<Item = Call<'_>> + Clone {
        self[function].body.calls().iter().map(
            #[inline(always)]
            move |info| self.view(function, info),
        )
    }

    #[inline(always)]
    fn view<'m>(&'m self, caller: FunctionId, info: &'m CallInfo) -> Call<'m> {
        let function = if let Callee::Direct(callee) = info.callee { Some(&self[callee]) } else { None };
        let operands = self[caller].body.call_operands(info);
        let flags = match (info.callee, operands) {
            (Callee::Direct(callee), _) => self[callee].signature.flags,
            (Callee::Irregular, &[.., Value::Function(callee)]) => {
                self[callee].signature.flags & (Flags::CONVERGENT | Flags::RETURNS_TWICE)
            }
            _ => Flags::empty(),
        };
        Call { site: caller.at(info.inst), info, function, operands, flags: flags | info.signature.flags }
    }

    /// The type of an operand in `function`.
    #[inline]
    pub fn type_of(&self, function: FunctionId, value: Value) -> Type {
        match value {
            Value::Inst(inst) => self[function].body[inst].ty,
            Value::Argument(index) => self[function].parameters[index as usize],
            Value::Int { bits, .. } => Type::Int(bits),
            Value::Float { kind, .. } => Type::Float(kind),
            Value::Function(function) => Type::Pointer(self[function].space),
            Value::Global { space, .. } | Value::Null(space) => Type::Pointer(space),
            Value::Undef(ty) | Value::Poison(ty) | Value::Opaque(ty) => ty,
        }
    }

    /// The type of a result or a parameter.
    #[inline]
    pub fn port_type(&self, port: Port) -> Type {
        match port {
            Port::Return(function) => self[function].result,
            Port::Argument(argument) => self[argument.function].parameters[argument.index as usize],
        }
    }

    /// The attributes of a result or a parameter.
    #[inline]
    pub fn port_attributes(&self, port: Port) -> &Attributes {
        match port {
            Port::Return(function) => self[function].signature.result(),
            Port::Argument(argument) => self[argument.function].signature.parameter(argument.index as usize),
        }
    }

    /// The scan `D` of one function, made on first use.
    #[inline]
    pub fn digest<D: Digest>(&self, function: FunctionId) -> &D {
        self.digests()[function.index()].get_or_init(|| D::scan(self, function))
    }

    #[inline]
    pub(crate) fn digests<D: Digest>(&self) -> &[OnceLock<D>] {
        self.scans.get_or_insert::<Box<[OnceLock<D>]>>(|| {
            self.warmers.write().iter_mut().for_each(|all| all.push(crate::warm::digests::<D>));
            self.functions().map(|_| OnceLock::new()).collect()
        })
    }

    /// The scan `S` of the whole module, made on first use.
    #[inline]
    pub fn summary<S: Summary>(&self) -> &S {
        self.scans.get_or_insert(OnceLock::<S>::new).get_or_init(|| S::scan(self))
    }
}

struct Symbols(FxHashMap<String, Value>);

impl Summary for Symbols {
    fn scan(module: &Module) -> Self {
        let functions = module.functions().map(|id| (module[id].name.clone(), Value::Function(id)));
        let globals = module
            .globals()
            .map(|id| (module[id].name.clone(), Value::Global { id, offset: 0, space: module[id].space }));
        Symbols(functions.chain(globals).collect())
    }
}

impl Program for Module {
    type Place = Site;

    fn units(&self) -> &Graph {
        self.call_graph().graph()
    }

    fn components(&self) -> Cow<'_, Components> {
        Cow::Borrowed(self.call_graph().components())
    }

    fn warm(&self, units: &[u32], flow: Flow) {
        let functions =
            units.iter().filter(|&&unit| self.weight(unit as usize) > 0).map(|&unit| FunctionId(unit));
        self.warm_functions(&functions.collect::<smallvec::SmallVec<[_; 16]>>(), flow);
    }

    fn weight(&self, unit: usize) -> u32 {
        self.first_insts.get(unit + 1).map_or(0, |end| end - self.first_insts[unit])
    }
}

impl Index<FunctionId> for Module {
    type Output = Function;
    #[inline]
    fn index(&self, function: FunctionId) -> &Function {
        &self.functions[function.index()]
    }
}

impl Index<GlobalId> for Module {
    type Output = Global;
    #[inline]
    fn index(&self, global: GlobalId) -> &Global {
        &self.globals[global.index()]
    }
}

impl Index<Site> for Module {
    type Output = Inst;
    #[inline]
    fn index(&self, site: Site) -> &Inst {
        &self[site.function].body[site.inst]
    }
}
