//! How much shared memory is left in each kernel.
//!
//! A kernel uses the shared globals that the functions it may reach mention. Summing that kernel by kernel would
//! be quadratic. So what one kernel alone reaches is counted for it, and kernels that share a function form a
//! class, each member of which is charged with all that is shared within the class.

use super::allocation::SHARED;
use crate::device::{Device, is_launched};
use ena::unify::{InPlaceUnificationTable, NoError, UnifyKey, UnifyValue};
use optimist_ir::*;

/// What a runtime that is yet to be linked in takes.
const RUNTIME_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Launched(u32);

impl UnifyKey for Launched {
    type Value = Class;
    fn index(&self) -> u32 {
        self.0
    }
    fn from_index(index: u32) -> Self {
        Launched(index)
    }
    fn tag() -> &'static str {
        "kernel"
    }
}

/// The bytes of a class of kernels.
#[derive(Clone, Copy, Debug, Default)]
struct Class {
    /// Those that more than one member reaches.
    common: u64,
    /// The most that any member has to itself.
    largest: u64,
}

impl UnifyValue for Class {
    type Error = NoError;
    fn unify_values(a: &Self, b: &Self) -> Result<Self, NoError> {
        Ok(Class { common: a.common.saturating_add(b.common), largest: a.largest.max(b.largest) })
    }
}

/// Who may reach a function or a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Owner {
    Nobody,
    One(Launched),
    /// Several kernels of this one's class.
    Class(Launched),
    /// Any kernel, through a pointer that no body shows.
    Anybody,
}

/// The shared memory that each kernel uses.
pub(crate) struct Budget {
    /// The most static shared memory that `ptxas`, or LLVM's AMDGPU back end, accepts in a kernel.
    limit: u64,
    /// Globals follow the functions.
    owners: Vec<Owner>,
    classes: InPlaceUnificationTable<Launched>,
    own: Vec<u64>,
    /// What is charged to every kernel.
    everywhere: u64,
    /// The most that any kernel is charged with besides.
    fullest: u64,
}

impl Budget {
    pub fn new(module: &Module) -> Budget {
        let (count, device) = (module.functions().len(), Device::of(module));
        let mut budget = Budget {
            limit: if module.header().arch() == Arch::Amdgcn { 64 << 10 } else { 48 << 10 },
            owners: vec![Owner::Nobody; count + module.globals().len()],
            classes: InPlaceUnificationTable::new(),
            own: Vec::new(),
            everywhere: if device.is_linked { 0 } else { RUNTIME_BYTES },
            fullest: 0,
        };
        let may_call_anything =
            module.definitions().any(|id| module.calls(id).any(|call| call.callee().is_none()));
        for function in module.definitions() {
            if is_launched(&module[function]) {
                let kernel = budget.classes.new_key(Class::default());
                budget.own.push(0);
                budget.spread(module, function, Owner::One(kernel));
            } else if module[function].has_hidden_uses && may_call_anything {
                budget.spread(module, function, Owner::Anybody);
            }
        }
        for global in module.globals().filter(|&global| module[global].space == SHARED) {
            let bytes = module[global].size.next_multiple_of(module[global].align.bytes());
            budget.charge(budget.owners[count + global.index()], bytes);
        }
        budget
    }

    /// Notes that `owner` reaches all that `root` mentions. Each owner rises at most three times.
    fn spread(&mut self, module: &Module, root: FunctionId, owner: Owner) {
        let count = module.functions().len();
        let mut pending = vec![root.index()];
        while let Some(index) = pending.pop() {
            let old = self.owners[index];
            self.owners[index] = match (old, owner) {
                (Owner::Nobody, _) => owner,
                (Owner::Anybody, _) | (_, Owner::Anybody) => Owner::Anybody,
                (Owner::One(first) | Owner::Class(first), Owner::One(second)) if old != owner => {
                    self.classes.union(first, second);
                    Owner::Class(first)
                }
                _ => old,
            };
            if self.owners[index] != old && index < count {
                let function = FunctionId(index as u32);
                pending.extend(module.call_graph().callees(function).map(FunctionId::index));
                pending.extend(module[function].body.references().iter().filter_map(
                    |&(_, value)| match value {
                        Value::Function(target) => Some(target.index()),
                        Value::Global { id, .. } => {
                            (module[id].space == SHARED).then_some(count + id.index())
                        }
                        _ => None,
                    },
                ));
            }
        }
    }

    fn charge(&mut self, owner: Owner, bytes: u64) {
        let (kernel, added) = match owner {
            Owner::Nobody => return,
            Owner::Anybody => return self.everywhere = self.everywhere.saturating_add(bytes),
            Owner::One(kernel) => {
                let own = &mut self.own[kernel.0 as usize];
                *own = own.saturating_add(bytes);
                (kernel, Class { common: 0, largest: *own })
            }
            Owner::Class(kernel) => (kernel, Class { common: bytes, largest: 0 }),
        };
        self.classes.union_value(kernel, added);
        let class = self.classes.probe_value(kernel);
        self.fullest = self.fullest.max(class.common.saturating_add(class.largest));
    }

    /// Takes room for a new global that `function` mentions, if every kernel that reaches it has that room.
    pub fn take(&mut self, function: FunctionId, size: u64, align: Align) -> bool {
        let Some(bytes) = size.checked_next_multiple_of(align.bytes()) else { return false };
        let owner = self.owners[function.index()];
        let used = match owner {
            Owner::Nobody => 0,
            Owner::Anybody => self.fullest,
            Owner::One(kernel) => {
                self.classes.probe_value(kernel).common.saturating_add(self.own[kernel.0 as usize])
            }
            Owner::Class(kernel) => {
                let class = self.classes.probe_value(kernel);
                class.common.saturating_add(class.largest)
            }
        };
        let fits = used.saturating_add(self.everywhere).saturating_add(bytes) <= self.limit;
        if fits {
            self.charge(owner, bytes);
        }
        fits
    }
}
