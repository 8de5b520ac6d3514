//! Places the barriers of sequential code that turns SPMD.
//!
//! A forward dataflow tracks who has touched shared memory since the last barrier. A barrier goes before each
//! access that conflicts with that. So there is none between two guards, and none before the kernel's exit.

use super::Spine;
use super::guards::Layout;
use optimist_ir::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

bitflags::bitflags! {
    /// Accesses to memory that threads share. A write may come with reads.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Traffic: u8 {
        const LEADER_READS = 1;
        const LEADER_WRITES = 2;
        const TEAM_READS = 4;
        const TEAM_WRITES = 8;
        /// The leader fills the slots that it broadcasts by, which nothing else touches.
        const SLOT_WRITES = 16;
        const SLOT_READS = 32;
    }
}

impl Traffic {
    /// What must be over before this starts.
    fn conflicts(self) -> Traffic {
        let of = |one| match one {
            Traffic::LEADER_READS => Traffic::TEAM_WRITES,
            Traffic::LEADER_WRITES => Traffic::TEAM_READS | Traffic::TEAM_WRITES,
            Traffic::TEAM_READS => Traffic::LEADER_WRITES | Traffic::TEAM_WRITES,
            Traffic::TEAM_WRITES => Traffic::all() - Traffic::SLOT_WRITES - Traffic::SLOT_READS,
            Traffic::SLOT_WRITES => Traffic::SLOT_READS,
            _ => Traffic::empty(),
        };
        self.iter().map(of).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Access(Traffic),
    /// The code has a barrier of its own here.
    Barrier,
    Call(FunctionId),
    Return,
}

/// A chain, by the numbers of its spine and of itself.
type Node = (usize, usize);

/// States only grow and barriers are only added, so the flow ends.
struct Flow {
    before: Vec<Vec<Traffic>>,
    /// What each function may leave behind.
    after: Vec<Traffic>,
    pending: BTreeSet<Node>,
}

impl Flow {
    fn reach(&mut self, (spine, chain): Node, traffic: Traffic) {
        if !self.before[spine][chain].contains(traffic) {
            self.before[spine][chain] |= traffic;
            self.pending.insert((spine, chain));
        }
    }
}

/// The instructions that need a barrier before them.
pub(super) fn barriers(spines: &[Spine], layouts: &[Layout]) -> BTreeSet<Site> {
    let numbers: FxHashMap<_, _> =
        spines.iter().enumerate().map(|(number, spine)| (spine.function, number)).collect();
    let nodes = layouts
        .iter()
        .enumerate()
        .flat_map(|(spine, it)| (0..it.events.len()).map(move |chain| (spine, chain)));
    let mut callers = vec![Vec::new(); spines.len()];
    for node in nodes.clone() {
        for &(_, event) in &layouts[node.0].events[node.1] {
            if let Event::Call(callee) = event {
                callers[numbers[&callee]].push(node);
            }
        }
    }
    let before = layouts.iter().map(|layout| vec![Traffic::empty(); layout.events.len()]).collect();
    let mut flow = Flow { before, after: vec![Traffic::empty(); spines.len()], pending: nodes.collect() };
    let mut barriers = BTreeSet::new();
    while let Some((spine, chain)) = flow.pending.pop_first() {
        let mut traffic = flow.before[spine][chain];
        for &(inst, event) in &layouts[spine].events[chain] {
            let site = spines[spine].function.at(inst);
            match event {
                Event::Access(new) if traffic.intersects(new.conflicts()) => {
                    barriers.insert(site);
                    traffic = new;
                }
                Event::Access(new) => traffic |= new,
                Event::Barrier => traffic = Traffic::empty(),
                Event::Call(callee) => {
                    flow.reach((numbers[&callee], 0), traffic);
                    traffic = flow.after[numbers[&callee]];
                }
                Event::Return if !flow.after[spine].contains(traffic) => {
                    flow.after[spine] |= traffic;
                    flow.pending.extend(&callers[spine]);
                }
                Event::Return => {}
            }
        }
        spines[spine].skeleton.chains[chain].next.iter().for_each(|&next| flow.reach((spine, next), traffic));
    }
    barriers
}
