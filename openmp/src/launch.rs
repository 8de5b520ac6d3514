//! How a region can be started, given the effects of its body.

use crate::code::BLOCK_SIZE;
use crate::device::Device;
use crate::facts::Effects;
use crate::regions::{Region, Request};
use optimist_ir::Module;

/// Generic mode gives one thread to a region that asks for less than a warp (`determineNumberOfThreads` in
/// Parallelism.cpp). No target's warp is smaller.
const WARP: u32 = 32;

/// Whether an outermost region has one thread in either mode.
fn is_alone(region: &Region<'_>) -> bool {
    region.condition() == Some(false) || region.request() == Request::Exactly(1)
}

fn may_be_alone(region: &Region<'_>) -> bool {
    region.condition() != Some(true) || matches!(region.request(), Request::Varying | Request::Exactly(1))
}

fn may_be_partial(region: &Region<'_>) -> bool {
    region.condition() != Some(true) || region.request() != Request::All
}

/// Whether a generic kernel runs an outermost region on the main thread alone. Before the link the kernel may
/// yet turn SPMD, which gives the region the threads that it asks for.
pub(crate) fn is_serial_in_generic_mode(module: &Module, region: &Region<'_>) -> bool {
    is_alone(region) || Device::of(module).is_linked && matches!(region.request(), Request::Exactly(..WARP))
}

/// Whether a kernel that turns SPMD is to call an outermost region on one thread.
pub(crate) fn stays_serial(region: &Region<'_>, body: Effects) -> bool {
    is_alone(region) && !body.intersects(Effects::NEEDS_STATE | Effects::HARDWARE_SYNC)
}

/// Whether a kernel that turns SPMD must [count](crate::counted) the team of an outermost region. In SPMD mode
/// the runtime calls every region active, also one with one thread (`__kmpc_parallel_spmd` in Parallelism.cpp).
pub(crate) fn is_counted(region: &Region<'_>, body: Effects) -> bool {
    !stays_serial(region, body)
        && (may_be_partial(region) && body.intersects(Effects::WAITS_FOR_TEAM)
            || may_be_alone(region) && body.contains(Effects::ASKS_ACTIVE))
}

/// Whether only the runtime can start an outermost region in SPMD mode.
pub(crate) fn needs_runtime(region: &Region<'_>, body: Effects) -> bool {
    body.contains(Effects::NEEDS_STATE)
        || region.condition() != Some(false)
            && (body.contains(Effects::REDUCES)
                || region.condition().is_none()
                || region.request() == Request::Varying)
}

/// Why an outermost region would not run in SPMD mode as it does in generic mode, and what the user can do.
pub(crate) fn obstacle(
    module: &Module,
    region: &Region<'_>,
    body: Effects,
) -> Option<(&'static str, &'static str)> {
    const DROP_CLAUSE: &str =
        "Use `thread_limit` in place of `num_threads` or `if`, or define its callees in this module";
    if stays_serial(region, body) {
        None
    } else if body.contains(Effects::BARRIER_IN_REGION) {
        Some((
            "holds a nested region with a barrier, which would wait for the whole block",
            "Remove the nested region",
        ))
    } else if may_be_partial(region) && body.contains(Effects::HIDDEN_BARRIER)
        || is_alone(region) && body.contains(Effects::HARDWARE_SYNC)
        || is_counted(region, body) && !BLOCK_SIZE.is_known(module)
    {
        Some((
            "may leave threads out, and may have a barrier or a reduction that would wait for them",
            DROP_CLAUSE,
        ))
    } else if may_be_alone(region)
        && body.contains(Effects::ASKS_ACTIVE)
        && body.intersects(Effects::NEEDS_STATE | Effects::STARTS_REGION)
    {
        Some((
            "may have one thread, and asks whether it is active, which in SPMD mode it always is",
            DROP_CLAUSE,
        ))
    } else {
        None
    }
}
