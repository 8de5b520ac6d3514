//! How a region can be started, given the effects of its body.

use crate::device::Device;
use crate::facts::Effects;
use crate::regions::{Region, Request};
use optimist_ir::{Arch, Module};

/// Generic mode gives one thread to a region that asks for less than a warp. No target's warp is smaller.
const WARP: u32 = 32;

/// In SPMD mode these wait for the whole block, also for threads that are not in the team.
const WAITS_FOR_BLOCK: Effects = Effects::BARRIER.union(Effects::HARDWARE_SYNC);

/// Whether generic mode runs an outermost region on the main thread alone.
pub(crate) fn is_serial_in_generic_mode(region: &Region<'_>) -> bool {
    region.condition() == Some(false) || matches!(region.request(), Request::Exactly(..WARP))
}

/// Whether a kernel that turns SPMD is to run an outermost region on one thread, as generic mode did.
pub(crate) fn stays_serial(region: &Region<'_>, body: Effects) -> bool {
    let needs_one = region.condition() == Some(false)
        || region.request() == Request::Exactly(1)
        || body.intersects(Effects::BARRIER | Effects::REDUCES);
    is_serial_in_generic_mode(region)
        && needs_one
        && !body.intersects(Effects::NEEDS_STATE | Effects::HARDWARE_SYNC)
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
/// A reduction within one whole warp has no barrier.
pub(crate) fn obstacle(
    module: &Module,
    region: &Region<'_>,
    body: Effects,
) -> Option<(&'static str, &'static str)> {
    const DROP_CLAUSE: &str =
        "Use `thread_limit` in place of `num_threads` or `if`, or define its callees in this module";
    let may_be_off = region.condition() != Some(true);
    let (is_partial, is_one_warp) = match region.request() {
        Request::All => (false, false),
        Request::Exactly(threads) => (
            Device::of(module).most_generic_threads.is_none_or(|most| threads < most),
            threads == WARP && module.header().arch() == Arch::Nvptx,
        ),
        Request::Varying => (true, false),
    };
    let may_be_alone = may_be_off || matches!(region.request(), Request::Varying | Request::Exactly(1));
    if stays_serial(region, body) {
        None
    } else if body.contains(Effects::BARRIER_IN_REGION) {
        Some((
            "holds a nested region with a barrier, which would wait for the whole block",
            "Remove the nested region",
        ))
    } else if (is_partial || may_be_off) && body.intersects(WAITS_FOR_BLOCK)
        || is_partial && !is_one_warp && body.contains(Effects::REDUCES)
    {
        Some((
            "may leave threads out, and may have a barrier or a reduction that would wait for them",
            DROP_CLAUSE,
        ))
    } else if may_be_alone && body.contains(Effects::ASKS_ACTIVE) {
        Some((
            "may have one thread, and asks whether it is active, which in SPMD mode it always is",
            DROP_CLAUSE,
        ))
    } else {
        None
    }
}
