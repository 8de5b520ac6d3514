//! The nodes of one tile, and its pending work.

use super::board::Slot;
use super::column::Column;
use crate::{Cause, KindId, Node};
use std::any::Any;
use std::collections::VecDeque;

/// Ends a linked list, or stands for no row.
const END: u32 = u32::MAX;

/// Something to do for a node: run its rule, or with `heir`, meet in what that [bequest](Tile::bequests) names.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Task {
    pub slot: Slot,
    pub heir: Option<u32>,
}

/// A wish to have `task` done in `tile` when another node falls.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Watcher {
    pub tile: u32,
    pub task: Task,
}

/// A read of a state that may still fall.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Subscription {
    pub target: Node,
    pub unit: u32,
    /// How often the target had fallen when it was read.
    pub seen: u32,
    pub watcher: Watcher,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Message {
    /// Solve this node of a lower stratum, in this unit.
    Demand(Node, u32),
    Subscribe(Subscription),
    Wake(Watcher),
}

/// A tile's pending work in one stratum.
pub(crate) struct Agenda {
    /// The ranks of the units whose roots have yet to be created.
    pub roots: std::ops::Range<u32>,
    /// Nodes to create, each with its unit's rank.
    pub demands: Vec<(u32, Node)>,
    pub subscriptions: Vec<Subscription>,
    pub tasks: VecDeque<Task>,
    /// Discarded nodes, which run again once the lower strata have what they asked for.
    pub parked: Vec<Slot>,
    /// The nodes that were not final at once, since the stratum was last quiet.
    pub open: Vec<Slot>,
    /// Whether the tile has run since then.
    pub has_run: bool,
}

impl Agenda {
    /// Roughly how many updates are waiting.
    pub fn pending(&self) -> usize {
        self.roots.len() + self.demands.len() + self.tasks.len()
    }
}

/// What a tile keeps of one node.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub node: Node,
    /// Its row in its kind's column, once it has fallen without being final.
    row: u32,
    pub falls: u32,
    pub updates: u32,
    last_watcher: u32,
    last_cause: u32,
    pub queued: bool,
    /// It will never change again, and its state is on the board.
    pub is_final: bool,
}

pub(crate) struct Tile<Place> {
    pub id: u32,
    pub entries: Vec<Entry>,
    /// The states of the nodes that have a row.
    columns: Vec<(KindId, Box<dyn Column>)>,
    pub agendas: Vec<Agenda>,
    /// Why each heir meets in a state, and which.
    pub bequests: Vec<Cause<Place>>,
    pub outbox: Vec<Message>,
    /// Nodes that fell since the last barrier. Final ones are left out unless the solve is traced.
    pub changed: Vec<Slot>,
    /// Linked lists: an item, and the place of the same node's previous one.
    watchers: Vec<(Watcher, u32)>,
    causes: Vec<(Cause<Place>, u32)>,
}

impl<Place: Copy> Tile<Place> {
    pub fn new(id: u32, strata: usize) -> Self {
        let agenda = |_| Agenda {
            roots: 0..0,
            demands: Vec::new(),
            subscriptions: Vec::new(),
            tasks: VecDeque::new(),
            parked: Vec::new(),
            open: Vec::new(),
            has_run: false,
        };
        Self {
            id,
            entries: Vec::new(),
            columns: Vec::new(),
            agendas: (0..strata).map(agenda).collect(),
            bequests: Vec::new(),
            outbox: Vec::new(),
            changed: Vec::new(),
            watchers: Vec::new(),
            causes: Vec::new(),
        }
    }

    #[inline]
    pub fn add(&mut self, node: Node) -> Slot {
        self.entries.push(Entry {
            node,
            row: END,
            falls: 0,
            updates: 0,
            last_watcher: END,
            last_cause: END,
            queued: false,
            is_final: false,
        });
        self.entries.len() as Slot - 1
    }

    /// Drops an entry if it is the latest and nothing waits on it, and says whether it did.
    #[inline]
    pub fn forget(&mut self, slot: Slot) -> bool {
        self.entries.len() == slot as usize + 1
            && self.entries.pop_if(|entry| entry.last_watcher == END).is_some()
    }

    /// The state of a node that is not final, or `None` for the best.
    #[inline]
    pub fn state(&self, slot: Slot) -> Option<&dyn Any> {
        let entry = Some(&self.entries[slot as usize]).filter(|entry| entry.row != END)?;
        Some(self.columns.iter().find(|column| column.0 == entry.node.kind)?.1.state(entry.row))
    }

    pub fn set_state<S: crate::Lattice>(&mut self, slot: Slot, state: S) {
        let entry = &mut self.entries[slot as usize];
        let place = self.columns.iter().position(|column| column.0 == entry.node.kind).unwrap_or_else(|| {
            self.columns.push((entry.node.kind, Box::new(Vec::<S>::new())));
            self.columns.len() - 1
        });
        let column: &mut dyn Any = &mut *self.columns[place].1;
        let states: &mut Vec<S> = column.downcast_mut().expect("a kind's column holds its states");
        match states.get_mut(entry.row as usize) {
            Some(old) => *old = state,
            None => {
                entry.row = states.len() as u32;
                states.push(state);
            }
        }
    }

    /// Frees what only open nodes need, if none is left.
    pub fn tidy(&mut self) {
        if self.agendas.iter().all(|agenda| agenda.open.is_empty()) {
            (self.watchers, self.columns, self.bequests) = Default::default();
        }
    }

    pub fn unpark(&mut self, stratum: usize) {
        let Agenda { parked, tasks, .. } = &mut self.agendas[stratum];
        tasks.extend(parked.drain(..).map(|slot| Task { slot, heir: None }));
    }

    /// Queues a task unless it is pointless, and says whether it did.
    pub fn enqueue(&mut self, stratum: usize, task: Task) -> bool {
        let Entry { queued, is_final, .. } = &mut self.entries[task.slot as usize];
        // A queued run reads everything again, inherited states included.
        let needed = !*queued && !*is_final;
        if needed {
            *queued = task.heir.is_none();
            self.agendas[stratum].tasks.push_back(task);
        }
        needed
    }

    #[inline(never)]
    pub fn blame(&mut self, slot: Slot, causes: &[Cause<Place>]) {
        for &cause in causes {
            let previous =
                std::mem::replace(&mut self.entries[slot as usize].last_cause, self.causes.len() as u32);
            self.causes.push((cause, previous));
        }
    }

    /// What lowered a node, oldest first.
    pub fn causes(&self, slot: Slot) -> Vec<Cause<Place>> {
        let last = self.causes.get(self.entries[slot as usize].last_cause as usize);
        let mut causes: Vec<_> =
            std::iter::successors(last, |link| self.causes.get(link.1 as usize)).map(|link| link.0).collect();
        causes.reverse();
        causes
    }

    pub fn watch(&mut self, slot: Slot, watcher: Watcher) {
        let previous =
            std::mem::replace(&mut self.entries[slot as usize].last_watcher, self.watchers.len() as u32);
        self.watchers.push((watcher, previous));
    }

    /// Wakes a watcher of one of our nodes.
    pub fn wake(&mut self, stratum: usize, watcher: Watcher) {
        if watcher.tile == self.id {
            self.enqueue(stratum, watcher.task);
        } else {
            self.outbox.push(Message::Wake(watcher));
        }
    }

    /// Wakes a node's watchers. Those that run again will subscribe again, so only heirs stay.
    #[inline(always)]
    pub fn notify(&mut self, stratum: usize, slot: Slot) {
        if self.entries[slot as usize].last_watcher != END {
            self.wake_all(stratum, slot);
        }
    }

    #[inline(never)]
    fn wake_all(&mut self, stratum: usize, slot: Slot) {
        let mut next = std::mem::replace(&mut self.entries[slot as usize].last_watcher, END);
        while next != END {
            let (watcher, previous) = self.watchers[next as usize];
            self.wake(stratum, watcher);
            if watcher.task.heir.is_some() {
                let kept = &mut self.entries[slot as usize].last_watcher;
                self.watchers[next as usize].1 = std::mem::replace(kept, next);
            }
            next = previous;
        }
    }
}
