//! Which kernels reach a function, and which regions a function reaches.

use super::union_lattice;
use crate::device::{Device, Mode};
use crate::entries::Entries;
use crate::regions::Region;
use optimist_framework::lattice::BoundedSet;
use optimist_framework::{Attribute, Cx, Flow, Lattice};
use optimist_ir::*;
use serde_json::{Value as Json, json};

bitflags::bitflags! {
    /// As what a function may run.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Roles: u8 {
        /// Sequential code of a generic kernel.
        const GENERIC_SEQUENTIAL = 1;
        /// Part of a region in a generic kernel.
        const GENERIC_PARALLEL = 2;
        /// Sequential code of an SPMD kernel.
        const SPMD_SEQUENTIAL = 4;
        /// Part of a region in an SPMD kernel.
        const SPMD_PARALLEL = 8;
        /// Code that anything may call, such as another module or a CUDA-style kernel.
        const UNKNOWN = 16;
    }
}
union_lattice!(Roles);

impl Roles {
    /// Those of a generic kernel.
    pub const GENERIC: Roles = Roles::GENERIC_SEQUENTIAL.union(Roles::GENERIC_PARALLEL);
    /// Those of an SPMD kernel.
    pub const SPMD: Roles = Roles::SPMD_SEQUENTIAL.union(Roles::SPMD_PARALLEL);

    fn in_region(self) -> Roles {
        let sequential = self & (Roles::GENERIC_SEQUENTIAL | Roles::SPMD_SEQUENTIAL);
        (self - sequential) | Roles::from_bits_retain(sequential.bits() << 1)
    }
}

/// The kernels that reach a function, while they are few, and its roles in them.
pub type Reach = (BoundedSet<FunctionId, 8>, Roles);

/// Who reaches a function. One that nothing reaches has the best state.
pub struct ReachedBy;

impl Attribute for ReachedBy {
    type Program = Module;
    type Key = FunctionId;
    type State = Reach;
    const NAME: &'static str = "reached-by";
    const FLOW: Flow = Flow::Down;

    fn known(module: &Module, function: FunctionId) -> Option<Reach> {
        let role =
            |mode| if mode == Mode::Generic { Roles::GENERIC_SEQUENTIAL } else { Roles::SPMD_SEQUENTIAL };
        match Device::of(module).kernel(function) {
            Some(kernel) => Some(([function].into_iter().collect(), role(kernel.mode))),
            None => (!Device::of(module).is_user(module, function)).then(Reach::worst),
        }
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Reach {
        let entries = Entries::of(cx.program());
        if entries.is_open(function) {
            cx.lower(&(BoundedSet::best(), Roles::UNKNOWN), "may have callers that cannot be seen", None);
        }
        for edge in entries.to(function) {
            if entries.is_opaque(edge.site.function) {
                cx.lower(&(BoundedSet::best(), Roles::UNKNOWN), "is called by opaque code", edge.site);
            }
            if edge.argument.is_none() {
                cx.inherit(edge.site.function, "is called", edge.site);
            } else {
                let (kernels, roles) = cx.get::<Self>(edge.site.function);
                cx.lower(&(kernels, roles.in_region()), "is run as a region", edge.site);
            }
        }
        Reach::best()
    }
}

impl Fact for ReachedBy {
    const ABOUT: &'static str = "the OpenMP kernels that reach the function, and as what";

    fn applies(module: &Module, function: FunctionId) -> bool {
        Device::of(module).is_user(module, function)
    }

    fn show(names: &dyn Names, _: FunctionId, (kernels, roles): &Reach) -> Json {
        json!({ "kernels": positions(names, kernels.members()), "roles": roles.names() })
    }
}

/// The positions of some functions, or `"many"`.
pub(super) fn positions(names: &dyn Names, functions: Option<&[FunctionId]>) -> Json {
    functions
        .map_or("many".into(), |all| all.iter().map(|function| names.position(function.position())).collect())
}

/// Known regions, each as its body and its wrapper.
pub type Wrappers = BoundedSet<(FunctionId, Option<FunctionId>), 64>;

/// The known regions that a function starts, other than from within a region.
pub struct ReachedRegions;

impl Attribute for ReachedRegions {
    type Program = Module;
    type Key = FunctionId;
    type State = Wrappers;
    const NAME: &'static str = "reached-regions";

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Wrappers {
        let module = cx.program();
        for edge in Entries::of(module).from(function).iter().filter(|edge| edge.argument.is_none()) {
            cx.inherit(edge.target, "calls", edge.site);
        }
        let regions = module.calls(function).filter_map(|call| Region::of(module, &call));
        regions.filter_map(|region| Some((region.body?, region.wrapper()))).collect()
    }
}
