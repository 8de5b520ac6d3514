//! The start of a statically scheduled loop.

use optimist_ir::Call;

/// How `__kmpc_for_static_init_*` or `__kmpc_distribute_static_init_*` shares out a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Schedule {
    /// Chunks of a given size go to the threads in turn.
    Chunks,
    /// Each thread gets one run, and their lengths differ by one at most.
    Even,
    /// Among teams, whatever thread asks.
    Teams,
    /// In any other way.
    Other,
}

impl Schedule {
    pub fn of(call: &Call<'_>) -> Schedule {
        const MODIFIERS: i64 = 3 << 29;
        let has_chunk = call.arguments()[8].signed().is_none_or(|chunk| chunk > 0);
        match call.arguments()[2].signed().map(|kind| kind & !MODIFIERS) {
            Some(33) if has_chunk => Schedule::Chunks,
            Some(33 | 34) => Schedule::Even,
            Some(91 | 92) => Schedule::Teams,
            _ => Schedule::Other,
        }
    }
}
