//! Stores that are better left apart.
//!
//! The back end merges neighbouring stores at the place of the last. `ptxas` starts each load as early as it
//! can, and the stores were what held the loads between them back. All that those load is then live at once:
//! for a 4×4 matrix times a vector, the whole matrix instead of one row.
//!
//! Only a callee's stores to a caller's stack are kept apart. Local memory interleaves the threads' words, so
//! narrow stores coalesce there, which in global memory they would not. A lower alignment is always true, so a
//! wrong guess costs registers or instructions and never a result.

use crate::residence::{LOCAL, Residence, lies_in};
use crate::target::is_kernel;
use crate::widths::WIDTHS;
use optimist_domains::alignment::alignment_of;
use optimist_domains::pointer::{Pointers, Root};
use optimist_ir::*;
use std::collections::BTreeMap;

/// A merge may free this many bytes of loads: eight registers, the unit in which a thread is given them.
const MOST_FREED: u64 = 32;

/// The aligned bytes that one access could cover: a root, the stride of the index, and where they start.
type Vector = (Root, Align, i64);

/// A plain load or store, as part of a [`Vector`].
struct Part {
    inst: InstId,
    is_load: bool,
    vector: Vector,
    offset: i64,
    size: u64,
    align: Align,
}

fn part(mut solution: &Solution<'_>, function: FunctionId, inst: InstId) -> Option<Part> {
    let (module, body) = (solution.program(), &solution.program()[function].body);
    let (access, address) = body[inst].op.access().filter(|(access, _)| access.is_simple())?;
    let pointer = body.operands(inst)[address];
    let trace = module.digest::<Pointers>(function).trace(module, pointer);
    let found = alignment_of(&mut solution, function, pointer);
    let (stride, remainder) = found.parts()?;
    let offset = trace.offset.bytes();
    let start = offset.wrapping_sub((u64::from(remainder) % stride.bytes().min(WIDTHS[0])) as i64);
    let vector = (trace.root()?, trace.offset.stride(), start);
    let (is_load, align) = (matches!(body[inst].op, Op::Load(_)), found.align().max(access.align));
    Some(Part { inst, is_load, vector, offset, size: access.bytes()?, align })
}

/// The runs of stores in one block that would move past too many loads, in one list.
fn in_block(parts: &[Part]) -> Vec<&Part> {
    // Loads merge at the place of the first, so that one counts for all.
    let mut unloaded = BTreeMap::<Vector, u64>::new();
    for part in parts.iter().filter(|part| part.is_load) {
        *unloaded.entry(part.vector).or_default() += part.size;
    }
    // A run has each store with the bytes that were loaded before it.
    let (mut loaded, mut open, mut runs) = (0, BTreeMap::<Vector, Vec<(&Part, u64)>>::new(), Vec::new());
    for part in parts {
        if part.is_load {
            loaded += unloaded.remove(&part.vector).unwrap_or(0);
            continue;
        }
        let run = open.entry(part.vector).or_default();
        // An offset that comes again belongs to another index, or overwrites.
        if run.iter().any(|(earlier, _)| earlier.offset == part.offset) {
            runs.push(std::mem::take(run));
        }
        run.push((part, loaded));
    }
    runs.extend(open.into_values());
    runs.retain(|run| run[run.len() - 1].1 - run[0].1 > MOST_FREED);
    runs.into_iter().flatten().map(|(part, _)| part).collect()
}

/// The stores whose merging would cost more registers than it is worth, each with the alignment that keeps it
/// apart. A callee's arguments must be seeded with [`Residence`].
pub fn best_apart(solution: &Solution<'_>, function: FunctionId) -> BTreeMap<InstId, Align> {
    let (module, body) = (solution.program(), &solution.program()[function].body);
    let is_local = |argument: Argument| {
        Residence::applies(module, argument.into())
            && lies_in(solution.get::<Residence>(argument.into()), LOCAL)
    };
    if is_kernel(module, function) || !Argument::within(module, Some(function)).any(is_local) {
        return BTreeMap::new();
    }
    let parts: Vec<_> = body.insts().filter_map(|(inst, _)| part(solution, function, inst)).collect();
    parts
        .chunk_by(|one, next| body[one.inst].block == body[next.inst].block)
        .flat_map(in_block)
        .filter(|part| matches!(part.vector.0, Root::Argument(index) if is_local(function.argument(index as usize))))
        .map(|part| (part.inst, part.align.min(Align::of(part.size))))
        .collect()
}
