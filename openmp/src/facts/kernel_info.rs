//! What is known of a function's part in the kernels, in one place.

use super::reach::positions;
use super::*;
use crate::device::{Device, Mode};
use optimist_framework::lattice::Flat;
use optimist_framework::{Attribute, Cx};
use optimist_ir::*;
use serde_json::{Value as Json, json};
use std::sync::Arc;

/// The state of [`KernelInfo`].
#[derive(Clone, Debug, PartialEq)]
pub struct KernelSummary {
    /// The kernels and modes that reach the function.
    pub reach: Reach,
    /// The known regions that it starts.
    pub regions: Wrappers,
    /// What it does.
    pub effects: Effects,
    /// For a generic kernel, what in its code stands against SPMD mode.
    pub obstacle: Option<Obstacle>,
}

/// Which kernels and modes reach a function, which regions it reaches, and what stands against SPMD mode;
/// LLVM's `AAKernelInfo`.
pub struct KernelInfo;

impl Attribute for KernelInfo {
    type Program = Module;
    type Key = FunctionId;
    type State = Flat<Arc<KernelSummary>>;
    const NAME: &'static str = "kernel-info";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<ReachedBy>().add::<ReachedRegions>();
        Behaviour::read_by(reads);
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Self::State {
        let generic = Device::of(cx.program()).kernel(function).filter(|kernel| kernel.mode == Mode::Generic);
        let summary = KernelSummary {
            reach: cx.get::<ReachedBy>(function),
            regions: cx.get::<ReachedRegions>(function),
            effects: cx.get::<Behaviour>(function),
            obstacle: generic.and_then(|kernel| spmd_obstacle(cx, kernel)),
        };
        let site = summary.obstacle.as_ref().map(Obstacle::site);
        let state = Flat::Only(Arc::new(summary));
        if site.is_some() {
            cx.lower(&state, "cannot run in SPMD mode", site);
        }
        state
    }
}

impl Fact for KernelInfo {
    const ABOUT: &'static str = "the kernels and modes that reach the function, the regions that it reaches, and what stands against SPMD mode";

    fn applies(module: &Module, function: FunctionId) -> bool {
        Device::of(module).is_user(module, function) || Device::of(module).kernel(function).is_some()
    }

    fn show(names: &dyn Names, function: FunctionId, state: &Self::State) -> Json {
        let Flat::Only(summary) = state else { return Json::Null };
        let ((kernels, roles), effects) = (&summary.reach, summary.effects);
        let modes = [(Roles::GENERIC, "generic"), (Roles::SPMD, "spmd"), (Roles::UNKNOWN, "unknown")];
        let modes: Vec<_> = modes.iter().filter(|mode| roles.intersects(mode.0)).map(|mode| mode.1).collect();
        let bodies: Option<Vec<_>> = summary.regions.members().map(|all| all.iter().map(|it| it.0).collect());
        let mut shown = json!({
            "kernels": positions(names, kernels.members()),
            "modes": modes,
            "regions": positions(names, bodies.as_deref()),
            "unknown_regions": effects.contains(Effects::HIDES_REGIONS),
        });
        if let Some(kernel) = Device::of(names.module()).kernel(function) {
            shown["mode"] = if kernel.mode == Mode::Generic { "generic" } else { "spmd" }.into();
            let obstacle = |obstacle: &Obstacle| {
                let at = Position::Value(obstacle.site());
                json!({ "at": names.source(at).unwrap_or_else(|| names.position(at)), "reason": obstacle.reason })
            };
            shown["against_spmd"] = summary.obstacle.as_ref().map(obstacle).into();
        }
        shown
    }
}
