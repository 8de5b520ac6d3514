//! Finds the aligned barriers that order nothing.
//!
//! All threads pass the same aligned barriers in the same order. One of them orders only what may run
//! between the one before and itself against what may run between itself and the next. If no two such
//! accesses of different threads conflict, it can go. The kernel's start and end count as barriers.
//!
//! On amdgcn a barrier without fences orders no memory. It stands in for others like it, by which the runtime
//! orders its state, but never for one with fences. So those without go first.

use super::known::Known;
use super::memory::{Blur, Shared};
use optimist_framework::graph::{Graph, Lists};
use optimist_ir::*;

/// A barrier stays if more than this many points lie on one side of it.
const REACH: usize = 4096;

/// What an access may touch. A thread's stack and constants are left out, as they cause no conflict.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Object {
    /// Any memory, or the order in which other teams and the host see things.
    Everything,
    /// What an unknown pointer may point to.
    Exposed,
    /// A global that an unknown pointer may point to.
    ExposedGlobal(GlobalId),
    /// A global that none does.
    Global(GlobalId),
}

impl Object {
    /// What a pointer points to.
    pub fn at(module: &Module, shared: &Shared<'_>, pointer: Known) -> Option<Object> {
        match pointer.global() {
            None => (pointer != Known::Stack).then_some(Object::Exposed),
            Some(id) if module[id].is_constant => None,
            // Two symbols may be names for the same memory, as all of dynamic shared memory is.
            Some(id) if !module[id].linkage.is_exact() => Some(Object::Exposed),
            Some(id) if shared.blur_of(id).contains(Blur::ESCAPED) => Some(Object::ExposedGlobal(id)),
            Some(id) => Some(Object::Global(id)),
        }
    }

    fn covers(self, other: Object) -> bool {
        self == other
            || matches!((self, other), (Object::Everything, _) | (Object::Exposed, Object::ExposedGlobal(_)))
    }
}

/// A read or a write.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Touch {
    pub object: Object,
    pub writes: bool,
    /// Whether thread 0 alone makes it.
    pub is_first_only: bool,
}

impl Touch {
    fn conflicts_with(&self, other: &Touch) -> bool {
        (self.writes || other.writes)
            && !(self.is_first_only && other.is_first_only)
            && (self.object.covers(other.object) || other.object.covers(self.object))
    }
}

/// A kernel's control flow with all walked calls spelled out, down to its accesses and barriers.
#[derive(Default)]
pub struct Timeline {
    points: u32,
    edges: Vec<(u32, u32)>,
    touches: Vec<(u32, Touch)>,
    /// Each with whether it has fences.
    barriers: Vec<(u32, bool)>,
}

impl Timeline {
    /// Adds a point.
    pub fn point(&mut self) -> u32 {
        self.points += 1;
        self.points - 1
    }

    /// Lets control pass from one point to another.
    pub fn link(&mut self, from: u32, to: u32) {
        self.edges.push((from, to));
    }

    /// Adds an access to a point.
    pub fn touch(&mut self, point: u32, touch: Touch) {
        if self.touches.last() != Some(&(point, touch)) {
            self.touches.push((point, touch));
        }
    }

    /// Adds a barrier after a point. Returns its number, and the point after it.
    pub fn barrier(&mut self, before: u32, is_fenced: bool) -> (usize, u32) {
        let (barrier, after) = (self.point(), self.point());
        self.edges.extend([(before, barrier), (barrier, after)]);
        self.barriers.push((barrier, is_fenced));
        (self.barriers.len() - 1, after)
    }

    /// By number, whether each barrier can go, given that the earlier ones so marked do.
    pub fn removable(&self) -> Vec<bool> {
        let count = self.points as usize;
        let forward =
            Graph::from_lists(Lists::grouped(count, &self.edges).iter().map(|next| next.iter().copied()));
        let (backward, touches) = (forward.reversed(), Lists::grouped(count, &self.touches));
        let mut search = Search { stands: vec![false; count], marks: vec![0; count], mark: 0 };
        self.barriers.iter().for_each(|&(point, _)| search.stands[point as usize] = true);
        let gather = |points: Vec<u32>| {
            let mut all: Vec<_> =
                points.iter().flat_map(|&point| touches.list(point as usize)).copied().collect();
            all.sort_unstable();
            all.dedup();
            all
        };
        let decide = |search: &mut Search, barrier: u32| {
            let before = gather(search.spread(&backward, vec![barrier])?);
            if !before.is_empty() {
                let after = gather(search.spread(&forward, vec![barrier])?);
                before
                    .iter()
                    .all(|early| !after.iter().any(|late| early.conflicts_with(late)))
                    .then_some(())?;
            }
            search.stands[barrier as usize] = false;
            Some(())
        };
        let mut removable = vec![false; self.barriers.len()];
        for is_fenced in [false, true] {
            let of_kind = || self.barriers.iter().enumerate().filter(|entry| entry.1.1 == is_fenced);
            of_kind()
                .for_each(|(number, &(point, _))| removable[number] = decide(&mut search, point).is_some());
            of_kind().for_each(|(_, &(point, _))| search.stands[point as usize] = false);
        }
        removable
    }
}

struct Search {
    /// By point, whether it is a barrier that has not been removed.
    stands: Vec<bool>,
    marks: Vec<u32>,
    mark: u32,
}

impl Search {
    /// Adds to `points` all that they lead to short of a barrier, unless that is too many.
    fn spread(&mut self, graph: &Graph, mut points: Vec<u32>) -> Option<Vec<u32>> {
        self.mark += 1;
        points.iter().for_each(|&point| self.marks[point as usize] = self.mark);
        for done in 0..REACH {
            let Some(&point) = points.get(done) else { return Some(points) };
            for &next in graph.successors(point as usize) {
                if !self.stands[next as usize]
                    && std::mem::replace(&mut self.marks[next as usize], self.mark) != self.mark
                {
                    points.push(next);
                }
            }
        }
        None
    }
}
