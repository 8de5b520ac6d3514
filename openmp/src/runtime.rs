//! The one table that describes the device runtime.
//!
//! A function in the table is known by its row, whether or not its body has been linked in. One whose type
//! differs from its row's is unknown code.
//!
//! The rows follow `openmp/device/src` of LLVM 22.1.8. Comments in this crate name the files of that folder.

use crate::facts::{Effects, Uses};
use optimist_ir::{Function, Type};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// A question whose answer follows from the calling context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Query {
    /// The thread's number in the innermost team.
    ThreadNumber,
    /// The size of the innermost team.
    TeamSize,
    /// How many regions enclose the call.
    Level,
    /// Whether an active region encloses it.
    IsActive,
    /// Whether the kernel runs in SPMD mode.
    IsSpmd,
    /// Whether the thread's number is zero, or the filter that is its third argument.
    IsChosen,
}

/// Who shares the iterations of a [`Routine::Loop`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Among {
    /// The threads of the innermost team.
    Threads,
    /// The teams.
    Teams,
    /// All threads of all teams.
    Both,
}

/// What a function of the runtime is to us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    /// `__kmpc_target_init`
    Init,
    /// `__kmpc_target_deinit`
    Deinit,
    /// `__kmpc_parallel_51` or `__kmpc_parallel_60`.
    Parallel,
    /// `__kmpc_alloc_shared`
    Alloc,
    /// `__kmpc_free_shared`
    Free,
    /// A question about the calling context.
    Query(Query),
    /// The number of threads in the block.
    BlockSize,
    /// The number of teams.
    TeamCount,
    /// Another question whose answer stays the same while its caller runs.
    Constant,
    /// It gives a thread or a team its share of a statically scheduled loop.
    StaticLoop {
        /// Whether the loop's counter is signed.
        is_signed: bool,
    },
    /// flang's whole loop, which calls a function for each iteration that falls to the thread.
    Loop {
        /// Who shares the iterations.
        among: Among,
        /// Whether the loop's counter is signed.
        is_signed: bool,
    },
    /// The barrier of the innermost team.
    Barrier,
    /// A barrier that all threads of the block reach together.
    AlignedBarrier,
    /// A reduction within the innermost team.
    Reduce,
    /// A reduction across teams.
    ReduceTeams,
    /// It does nothing.
    Empty,
    /// Its effects say all that we need.
    Other,
}

/// What we know of one function.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// What it is.
    pub routine: Routine,
    /// What it does, other than through its arguments.
    pub effects: Effects,
    /// A letter for the result and one for each parameter, or `*` for any type. The integers are `1`, `b`,
    /// `h`, `i` and `l`, and `v` is void. A pointer is `n` if it is ignored, `r` if it is read through, `w` if
    /// it is also written through, and `p` if it may be kept.
    signature: &'static str,
}

impl Row {
    /// What it does with a pointer argument.
    pub fn uses(&self, index: usize) -> Uses {
        match self.signature.as_bytes().get(index + 1) {
            Some(b'n') => Uses::empty(),
            Some(b'r') => Uses::READ,
            Some(b'w') => Uses::READ | Uses::WRITTEN,
            _ if self.effects.is_empty() => Uses::READ | Uses::WRITTEN,
            _ => Uses::ESCAPE,
        }
    }

    /// Whether it may wait for other threads.
    pub(crate) fn synchronizes(&self) -> bool {
        let waits = Effects::BARRIER | Effects::REDUCES | Effects::HARDWARE_SYNC | Effects::NEEDS_TEAM;
        self.effects.intersects(waits)
            || matches!(self.routine, Routine::Init | Routine::Deinit | Routine::Parallel)
    }

    fn fits(&self, function: &Function) -> bool {
        let types = std::iter::once(&function.result).chain(&function.parameters);
        let letter_fits = |(letter, &ty): (char, &Type)| match letter {
            'v' => ty == Type::Void,
            '1' => ty == Type::Int(1),
            'b' => ty == Type::Int(8),
            'h' => ty == Type::Int(16),
            'i' => ty == Type::Int(32),
            'l' => ty == Type::Int(64),
            _ => ty == Type::Pointer(0),
        };
        self.signature == "*"
            || self.signature.len() == function.parameters.len() + 1
                && self.signature.chars().zip(types).all(letter_fits)
    }
}

const NONE: Effects = Effects::empty();
const QUERY: Effects = Effects::ASKS_CONTEXT;
const IO: Effects = Effects::READS.union(Effects::WRITES).union(Effects::MAY_HANG);
const LANES: Effects = Effects::BLOCKS_SPMD;
const SYNCS: Effects = IO.union(LANES).union(Effects::HARDWARE_SYNC);
/// It works on the runtime's record of the innermost team.
const STATEFUL: Effects = IO.union(Effects::NEEDS_STATE).union(Effects::BLOCKS_SPMD);
/// In SPMD mode it has a barrier for the whole block, and lets some threads return before others.
const ACROSS_TEAMS: Effects =
    IO.union(Effects::NEEDS_STATE).union(Effects::NEEDS_TEAM).union(Effects::HIDDEN_BARRIER);
const DYNAMIC_LOOP: Effects = STATEFUL.union(Effects::BARRIER).union(Effects::HIDDEN_BARRIER);
const TASK: Effects = STATEFUL.union(Effects::UNKNOWN_CODE);

/// A loop that [`crate::fortran`] has not lowered calls unknown code.
const fn whole_loop(names: &'static str, signature: &'static str, among: Among, is_signed: bool) -> Entry {
    (names, signature, Routine::Loop { among, is_signed }, Effects::UNKNOWN_CODE)
}

type Entry = (&'static str, &'static str, Routine, Effects);

/// Names, separated by spaces. Where a name has two rows, the one that fits its type counts.
#[rustfmt::skip]
const TABLE: &[Entry] = &[
    ("__kmpc_target_init", "irr", Routine::Init, NONE),
    ("__kmpc_target_init", "inb1", Routine::Init, NONE),
    ("__kmpc_target_init", "inb11", Routine::Init, NONE),
    ("__kmpc_target_deinit", "v", Routine::Deinit, NONE),
    ("__kmpc_target_deinit", "vnb", Routine::Deinit, NONE),
    ("__kmpc_target_deinit", "vnb1", Routine::Deinit, NONE),
    ("__kmpc_parallel_51", "vniiiipprl", Routine::Parallel, NONE),
    ("__kmpc_parallel_60", "vniiiipprli", Routine::Parallel, NONE),
    ("__kmpc_alloc_shared", "pl", Routine::Alloc, NONE),
    ("__kmpc_free_shared", "vpl", Routine::Free, Effects::WRITES),
    ("__kmpc_get_shared_variables", "vw", Routine::Other, Effects::READS),

    ("__kmpc_global_thread_num", "in", Routine::Query(Query::ThreadNumber), QUERY),
    ("omp_get_thread_num", "i", Routine::Query(Query::ThreadNumber), QUERY),
    ("omp_get_num_threads", "i", Routine::Query(Query::TeamSize), QUERY),
    ("omp_get_level", "i", Routine::Query(Query::Level), QUERY.union(Effects::ASKS_LEVEL)),
    ("__kmpc_parallel_level", "hni", Routine::Query(Query::Level), QUERY.union(Effects::ASKS_LEVEL)),
    ("__kmpc_parallel_level", "bni", Routine::Query(Query::Level), QUERY.union(Effects::ASKS_LEVEL)),
    ("__kmpc_parallel_level", "b", Routine::Query(Query::Level), QUERY.union(Effects::ASKS_LEVEL)),
    ("omp_in_parallel omp_get_active_level", "i", Routine::Query(Query::IsActive), QUERY.union(Effects::ASKS_ACTIVE)),
    ("__kmpc_is_spmd_exec_mode", "b", Routine::Query(Query::IsSpmd), QUERY.union(Effects::ASKS_MODE)),
    ("__kmpc_single __kmpc_master", "ini", Routine::Query(Query::IsChosen), QUERY),
    ("__kmpc_masked", "inii", Routine::Query(Query::IsChosen), QUERY),
    ("__kmpc_get_hardware_num_threads_in_block", "i", Routine::BlockSize, NONE),
    ("omp_get_num_teams __kmpc_get_hardware_num_blocks", "i", Routine::TeamCount, NONE),
    ("omp_get_team_num omp_get_thread_limit omp_get_num_procs __kmpc_get_warp_size omp_is_initial_device \
      omp_get_initial_device omp_get_device_num omp_get_num_devices omp_get_default_device omp_get_dynamic \
      omp_get_nested omp_get_cancellation omp_get_proc_bind omp_get_num_places omp_get_place_num \
      omp_get_partition_num_places omp_in_final omp_get_max_task_priority", "i", Routine::Constant, NONE),
    ("__kmpc_reduction_get_fixed_buffer __kmpc_get_dynamic_shared llvm_omp_target_dynamic_shared_alloc \
      llvm_omp_get_dynamic_shared", "p", Routine::Constant, NONE),
    ("omp_get_max_threads omp_get_max_active_levels", "i", Routine::Other, NONE),
    ("omp_get_schedule", "vww", Routine::Other, NONE),
    ("omp_get_team_size omp_get_ancestor_thread_num", "ii", Routine::Other, Effects::NEEDS_STATE.union(Effects::ASKS_ACTIVE)),
    ("omp_get_wtime omp_get_wtick", "*", Routine::Other, Effects::WRITES),
    ("omp_set_dynamic omp_set_nested omp_set_default_device", "vi", Routine::Other, Effects::WRITES),
    ("omp_set_num_threads omp_set_schedule omp_set_max_active_levels", "*", Routine::Other,
     STATEFUL.union(Effects::THREAD_STATE).union(Effects::RESIZES)),

    ("__kmpc_for_static_init_4 __kmpc_distribute_static_init_4", "vniiwwwwii", Routine::StaticLoop { is_signed: true }, NONE),
    ("__kmpc_for_static_init_4u __kmpc_distribute_static_init_4u", "vniiwwwwii", Routine::StaticLoop { is_signed: false }, NONE),
    ("__kmpc_for_static_init_8 __kmpc_distribute_static_init_8", "vniiwwwwll", Routine::StaticLoop { is_signed: true }, NONE),
    ("__kmpc_for_static_init_8u __kmpc_distribute_static_init_8u", "vniiwwwwll", Routine::StaticLoop { is_signed: false }, NONE),
    whole_loop("__kmpc_for_static_loop_4", "vnppiiib", Among::Threads, true),
    whole_loop("__kmpc_for_static_loop_4u", "vnppiiib", Among::Threads, false),
    whole_loop("__kmpc_for_static_loop_8", "vnpplllb", Among::Threads, true),
    whole_loop("__kmpc_for_static_loop_8u", "vnpplllb", Among::Threads, false),
    whole_loop("__kmpc_distribute_static_loop_4", "vnppiib", Among::Teams, true),
    whole_loop("__kmpc_distribute_static_loop_4u", "vnppiib", Among::Teams, false),
    whole_loop("__kmpc_distribute_static_loop_8", "vnppllb", Among::Teams, true),
    whole_loop("__kmpc_distribute_static_loop_8u", "vnppllb", Among::Teams, false),
    whole_loop("__kmpc_distribute_for_static_loop_4", "vnppiiiib", Among::Both, true),
    whole_loop("__kmpc_distribute_for_static_loop_4u", "vnppiiiib", Among::Both, false),
    whole_loop("__kmpc_distribute_for_static_loop_8", "vnppllllb", Among::Both, true),
    whole_loop("__kmpc_distribute_for_static_loop_8u", "vnppllllb", Among::Both, false),
    ("__kmpc_for_static_fini __kmpc_distribute_static_fini __kmpc_end_single __kmpc_end_master __kmpc_end_masked \
      __kmpc_ordered __kmpc_end_ordered", "vni", Routine::Empty, NONE),
    ("__kmpc_nvptx_end_reduce_nowait __kmpc_nvptx_end_reduce", "vi", Routine::Empty, NONE),
    ("__kmpc_push_proc_bind", "vnii", Routine::Empty, NONE),
    ("__kmpc_push_num_teams", "vniii", Routine::Empty, NONE),
    ("__kmpc_dispatch_init_4 __kmpc_dispatch_init_4u __kmpc_dispatch_init_8 __kmpc_dispatch_init_8u \
      __kmpc_dispatch_next_4 __kmpc_dispatch_next_4u __kmpc_dispatch_next_8 __kmpc_dispatch_next_8u \
      __kmpc_dispatch_fini_4 __kmpc_dispatch_fini_4u __kmpc_dispatch_fini_8 __kmpc_dispatch_fini_8u \
      __kmpc_dispatch_deinit __kmpc_cancel_barrier", "*", Routine::Other, DYNAMIC_LOOP),
    ("__kmpc_cancel __kmpc_cancellationpoint", "inii", Routine::Other, Effects::WRITES),

    ("__kmpc_barrier", "vni", Routine::Barrier, IO.union(QUERY).union(Effects::BARRIER)),
    ("__kmpc_barrier_simple_spmd", "vni", Routine::AlignedBarrier, SYNCS),
    ("__kmpc_barrier_simple_generic", "vni", Routine::Other, SYNCS),
    ("__kmpc_kernel_parallel", "1w", Routine::Other, Effects::UNKNOWN_CODE),
    ("__kmpc_kernel_end_parallel", "v", Routine::Other, Effects::UNKNOWN_CODE),
    ("__kmpc_flush", "vn", Routine::Other, IO),
    ("__kmpc_critical __kmpc_end_critical", "vniw", Routine::Other, IO),
    ("omp_init_lock omp_destroy_lock omp_set_lock omp_unset_lock", "vw", Routine::Other, IO),
    ("omp_test_lock", "iw", Routine::Other, IO),
    ("__kmpc_get_hardware_thread_id_in_block", "i", Routine::Constant, LANES),
    ("__kmpc_warp_active_thread_mask __kmpc_syncwarp", "*", Routine::Other, IO.union(LANES)),
    ("__kmpc_shuffle_int32 __kmpc_shuffle_int64", "*", Routine::Other, SYNCS),
    ("__kmpc_nvptx_parallel_reduce_nowait_v2", "inlrpp", Routine::Reduce, IO.union(QUERY).union(Effects::REDUCES)),
    ("__kmpc_nvptx_parallel_reduce_nowait_v2", "iniilrpp", Routine::Reduce, IO.union(QUERY).union(Effects::REDUCES)),
    ("__kmpc_nvptx_teams_reduce_nowait_v2", "inpilrpppppp", Routine::ReduceTeams, ACROSS_TEAMS),
    ("__kmpc_nvptx_teams_reduce_nowait_v2", "inipirpppppp", Routine::ReduceTeams, ACROSS_TEAMS),
    ("__kmpc_omp_task_alloc __kmpc_omp_task __kmpc_omp_task_with_deps __kmpc_omp_task_begin_if0 \
      __kmpc_omp_task_complete_if0 __kmpc_taskloop", "*", Routine::Other, TASK),
    ("__kmpc_omp_wait_deps __kmpc_omp_taskwait_deps_51 __kmpc_taskgroup __kmpc_end_taskgroup __kmpc_omp_taskyield \
      __kmpc_omp_taskwait __kmpc_alloc __kmpc_aligned_alloc __kmpc_free omp_alloc omp_free", "*", Routine::Other, IO),

    ("malloc", "pl", Routine::Other, IO),
    ("free", "vw", Routine::Other, IO),
    ("vprintf", "irr", Routine::Other, IO),
    ("__llvm_omp_vprintf", "irri", Routine::Other, IO),
    ("printf puts", "ir", Routine::Other, IO),
    ("memcmp", "irrl", Routine::Other, NONE),
    ("abort exit __assert_fail __assertfail", "*", Routine::Other, IO),
];

/// The C library's mathematical functions, which a device has without `errno`. Each has a twin that ends in `f`.
const MATH: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 \
    fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma llrint llround log log10 log1p log2 logb lrint \
    lround modf nearbyint nextafter pow remainder remquo rint round scalbn sin sincos sinh sqrt tan tanh tgamma trunc \
    abs labs llabs";

static ROWS: LazyLock<FxHashMap<&str, Vec<Row>>> = LazyLock::new(|| {
    let mut rows: FxHashMap<&str, Vec<Row>> = FxHashMap::default();
    for &(names, signature, routine, effects) in TABLE {
        for name in names.split_whitespace() {
            rows.entry(name).or_default().push(Row { routine, effects, signature });
        }
    }
    rows
});

/// The row of a function.
pub(crate) fn row(function: &Function) -> Option<Row> {
    let name = function.name.as_str();
    if let Some(rows) = ROWS.get(name) {
        // A program may have a `free` of its own. The runtime's are weak, or internal after the link.
        let is_own = !is_reserved(name) && function.is_defined() && function.linkage.is_exact();
        return rows.iter().find(|row| row.fits(function) && !is_own).copied();
    }
    let is_math = || {
        let among = |name| MATH.split_whitespace().any(|known| known == name);
        among(name)
            || name.strip_suffix('f').is_some_and(among)
            || ["__nv_", "__ocml_"].iter().any(|start| name.starts_with(start))
    };
    let is_declared = !function.is_defined() && function.intrinsic.is_none();
    (is_declared && is_math()).then_some(Row { routine: Routine::Other, effects: NONE, signature: "*" })
}

/// Whether only the runtime may define this name.
pub(crate) fn is_reserved(name: &str) -> bool {
    ["__kmpc_", "__llvm_omp_", "_ZN4ompx"].iter().any(|start| name.starts_with(start))
        || name.starts_with("omp_") && ROWS.contains_key(name)
}

/// Whether a global holds the runtime's record of the mode, the team or a thread.
pub(crate) fn is_state(name: &str) -> bool {
    ["IsSPMDMode", "9TeamStateE", "12ThreadStatesE"].iter().any(|part| name.contains(part))
}

/// Whether a function that has no row shows that the module was made for another runtime.
pub(crate) fn is_foreign(function: &Function) -> bool {
    const STARTS: [&str; 6] = [
        "__kmpc_target_",
        "__kmpc_kernel_init",
        "__kmpc_kernel_deinit",
        "__kmpc_kernel_prepare_parallel",
        "__kmpc_spmd_kernel_",
        "__kmpc_data_sharing_",
    ];
    let name = function.name.as_str();
    let is_numbered = name.strip_prefix("__kmpc_parallel_").is_some_and(|end| end.parse::<u32>().is_ok());
    // No runtime exports a name with a dot. Those are copies, such as `__kmpc_target_init.specialized`.
    is_numbered || STARTS.iter().any(|start| name.starts_with(start)) && !name.contains('.')
}
