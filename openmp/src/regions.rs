//! Calls that start parallel regions, and what they hand to them.

use crate::device::Device;
use crate::runtime::Routine;
use optimist_domains::pointer::{Pointers, Root};
use optimist_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The numbers of the arguments of `__kmpc_parallel_51` and `__kmpc_parallel_60`.
pub mod argument {
    /// The value of the `if` clause.
    pub const CONDITION: u32 = 2;
    /// The value of the `num_threads` clause, or -1.
    pub const THREADS: u32 = 3;
    /// The region's body.
    pub const BODY: u32 = 5;
    /// The function by which workers enter the body in generic mode.
    pub const WRAPPER: u32 = 6;
    /// The array of captures.
    pub const CAPTURES: u32 = 7;
    /// Their number.
    pub const COUNT: u32 = 8;
    /// Whether `num_threads` is strict.
    pub const STRICT: u32 = 9;
}

/// How many threads a region asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// It has no `num_threads` clause.
    All,
    /// This many.
    Exactly(u32),
    /// A number that is known only at run time, or one that is strict.
    Varying,
}

/// A call that starts a parallel region.
#[derive(Clone, Copy, Debug)]
pub struct Region<'m> {
    /// The call.
    pub call: Call<'m>,
    /// Its body, if that is a known function.
    pub body: Option<FunctionId>,
}

impl<'m> Region<'m> {
    /// The region that a call starts.
    pub fn of(module: &'m Module, call: &Call<'m>) -> Option<Self> {
        (Device::of(module).routine(call)? == Routine::Parallel).then(|| {
            let body = function(call.arguments()[argument::BODY as usize]);
            Region { call: *call, body }
        })
    }

    /// One of the call's [arguments](argument).
    pub fn argument(&self, index: u32) -> Value {
        self.call.arguments()[index as usize]
    }

    /// Its wrapper, if that is a known function.
    pub fn wrapper(&self) -> Option<FunctionId> {
        function(self.argument(argument::WRAPPER))
    }

    /// The value of its `if` clause, if that is constant.
    pub fn condition(&self) -> Option<bool> {
        self.argument(argument::CONDITION).signed().map(|value| value != 0)
    }

    /// What its `num_threads` clause asks for. Both -1 and 0 set no bound (`determineNumberOfThreads` in
    /// Parallelism.cpp).
    pub fn request(&self) -> Request {
        let is_strict =
            self.call.arguments().get(argument::STRICT as usize).is_some_and(|it| it.signed() != Some(0));
        match self.argument(argument::THREADS).signed() {
            Some(-1 | 0) => Request::All,
            Some(count @ 1..) if !is_strict => Request::Exactly(count as u32),
            _ => Request::Varying,
        }
    }

    /// Whether a plain call can stand for the runtime's call of the body: two pointers to numbers of
    /// threads, and then each capture as a pointer or as an integer in one.
    pub fn is_callable(&self, module: &Module) -> bool {
        let Some(body) = self.body.map(|body| &module[body]) else { return false };
        let is_plain = |(index, &ty): (usize, &Type)| {
            (ty == Type::Pointer(0) || index >= 2 && matches!(ty, Type::Int(_)))
                && !body.signature.parameter(index).has(Flags::COPIED)
        };
        module[self.call.site].op == Op::Call
            && module.header().pointer_bits == 64
            && body.result == Type::Void
            && self.argument(argument::COUNT).signed() == Some(body.parameters.len() as i64 - 2)
            && body.parameters.iter().enumerate().all(is_plain)
    }
}

/// The regions that the user's code starts.
pub(crate) fn regions(module: &Module) -> impl Iterator<Item = Region<'_>> {
    let device = Device::of(module);
    let starters =
        module.functions().filter(|&id| device.row(id).is_some_and(|row| row.routine == Routine::Parallel));
    let sites = starters.flat_map(|id| module.call_graph().callers(id)).map(|caller| caller.site);
    sites
        .filter(|site| device.is_user(module, site.function))
        .filter_map(|site| Region::of(module, &module.call(site)?))
}

/// If a call is a reduction within a team: the function by which its warps exchange their results, and the number
/// of that argument. The team calls that function together, and it holds the reduction's barriers (Reduction.cpp).
pub(crate) fn exchanger(module: &Module, call: &Call<'_>) -> Option<(FunctionId, u32)> {
    let (&last, others) = call.arguments().split_last()?;
    Some((function(last)?, others.len() as u32))
        .filter(|_| Device::of(module).routine(call) == Some(Routine::Reduce))
}

fn function(value: Value) -> Option<FunctionId> {
    if let Value::Function(function) = value { Some(function) } else { None }
}

/// The stores of a function that fill arrays of captures, which nothing but regions reads.
#[derive(Debug, Default)]
pub struct Handovers {
    /// For each such store, the parameters of bodies that receive its value.
    stores: FxHashMap<InstId, SmallVec<[Argument; 1]>>,
}

impl Handovers {
    /// The parameters that receive what a store stores, if the value goes nowhere else.
    pub fn receivers(&self, store: InstId) -> Option<&[Argument]> {
        self.stores.get(&store).map(|receivers| &receivers[..])
    }

    /// Notes the stores to one stack slot, unless it has other uses than as an array of captures.
    fn add(&mut self, module: &Module, function: FunctionId, array: InstId) -> Option<()> {
        let body = &module[function].body;
        let (mut pending, mut stores, mut bodies) = (vec![(array, 0)], Vec::new(), Vec::new());
        while let Some((pointer, offset)) = pending.pop() {
            for &user in body.users(Value::Inst(pointer)) {
                match body[user].op {
                    Op::Gep => pending.push((user, body.gep(user).constant_offset()?.checked_add(offset)?)),
                    Op::Cast(CastOp::AddressSpace | CastOp::Bit) => pending.push((user, offset)),
                    Op::Store(access)
                        if body.operands(user)[0] != Value::Inst(pointer) && access.size == 8 =>
                    {
                        stores
                            .push((user, usize::try_from(offset).ok().filter(|offset| offset % 8 == 0)? / 8));
                    }
                    _ => {
                        let call = module.call(function.at(user))?;
                        if call.intrinsic() != Some(Intrinsic::Lifetime) {
                            bodies.push(Region::of(module, &call).filter(|_| offset == 0)?.body?);
                        }
                    }
                }
            }
        }
        for (store, index) in stores {
            let takers = bodies.iter().filter(|&&body| index + 2 < module[body].parameters.len());
            self.stores.insert(store, takers.map(|body| body.argument(index + 2)).collect());
        }
        Some(())
    }
}

impl Digest for Handovers {
    fn scan(module: &Module, function: FunctionId) -> Self {
        let array = |region: Region<'_>| {
            let pointers = module.digest::<Pointers>(function);
            match pointers.trace(module, region.argument(argument::CAPTURES)).root()? {
                Root::Stack(array) => Some(array),
                _ => None,
            }
        };
        let mut arrays: Vec<_> =
            module.calls(function).filter_map(|call| array(Region::of(module, &call)?)).collect();
        arrays.sort_unstable();
        arrays.dedup();
        let mut handovers = Handovers::default();
        arrays.into_iter().for_each(|array| _ = handovers.add(module, function, array));
        handovers
    }
}
