//! Cuts a program into tiles and orders them in waves. The result depends on the program alone.
//!
//! There is one level for each component on the longest path through the unit graph. A component off that
//! path goes to a level that has little work, as long as it stays between its callees and its callers.
//! Neighbouring light levels are fused into one tile, and a wide level is cut into tiles of about equal
//! weight, which form one wave. A component too heavy for a tile is levelled member by member, ignoring the
//! edges that close its cycles.

use crate::Program;
use crate::graph::{Graph, Lists};
use std::collections::BinaryHeap;
use std::ops::Range;

/// A level is filled to at least this many tiles, while there is work that can go there.
const WIDTH: u64 = 4;

/// Where one unit stands.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seat {
    pub tile: u32,
    /// The unit's place in an order that puts callees first.
    pub rank: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub seats: Vec<Seat>,
    /// The units, by rank.
    pub units: Vec<u32>,
    /// For each tile, the ranks of its units. Tiles are numbered from the callees' end.
    pub ranks: Vec<Range<u32>>,
    /// For each tile, the tiles of its wave.
    pub waves: Vec<Range<u32>>,
    /// For each tile, its weight.
    pub weights: Vec<u64>,
}

/// Units that stay in one tile.
#[derive(Clone, Copy)]
struct Group<'a> {
    units: &'a [u32],
    weight: u64,
    /// The length of the longest path from it.
    height: u32,
}

/// The groups of each level, from the lowest up. `below` has the edges, which all lead to lower numbers.
fn levels(groups: &[Group<'_>], below: &Graph, tile_weight: u64) -> Lists<u32> {
    let count = groups.iter().map(|group| group.height + 1).max().unwrap_or(0);
    let mut waiting = vec![0u32; groups.len()];
    below.iter().flatten().for_each(|&callee| waiting[callee as usize] += 1);
    let entry = |group: u32| (groups[group as usize].height, group);
    let mut ready: BinaryHeap<_> =
        (0..groups.len() as u32).filter(|&group| waiting[group as usize] == 0).map(entry).collect();
    let mut left: u64 = groups.iter().map(|group| group.weight).sum();
    let (mut placed, mut taken) = (vec![(0, 0); groups.len()], Vec::new());
    for level in (0..count).rev() {
        let mut room = (left / u64::from(level + 1)).max(tile_weight.saturating_mul(WIDTH));
        let mut filled = 0;
        while let Some(&(_, group)) =
            ready.peek().filter(|next| next.0 == level || filled < room || level == 0)
        {
            let weight = groups[group as usize].weight;
            // While one thread has a heavy group, another may as well have as much.
            (filled, room) = (filled + weight, room.max(2 * weight));
            placed[group as usize] = (level, group);
            taken.extend(ready.pop().map(|next| next.1));
        }
        left -= filled;
        for &callee in taken.drain(..).flat_map(|group| below.successors(group as usize)) {
            waiting[callee as usize] -= 1;
            ready.extend((waiting[callee as usize] == 0).then(|| entry(callee)));
        }
    }
    Lists::grouped(count as usize, &placed)
}

impl Schedule {
    pub fn new(program: &impl Program, tile_weight: u64) -> Self {
        let graph = program.units();
        let components = program.components();
        let weigh =
            |units: &[u32]| units.iter().map(|&unit| u64::from(program.weight(unit as usize))).sum::<u64>();

        let mut group_of = vec![u32::MAX; graph.len()];
        let (mut groups, mut below) = (Vec::<Group<'_>>::with_capacity(graph.len()), Graph::default());
        for members in components.members().iter() {
            for units in members.chunks(if weigh(members) > tile_weight { 1 } else { members.len() }) {
                let callees = units.iter().flat_map(|&unit| graph.successors(unit as usize));
                below.push(
                    callees.map(|&callee| group_of[callee as usize]).filter(|&group| group != u32::MAX),
                );
                let heights =
                    below.successors(groups.len()).iter().map(|&group| groups[group as usize].height + 1);
                let height = heights.max().unwrap_or(0);
                units.iter().for_each(|&unit| group_of[unit as usize] = groups.len() as u32);
                groups.push(Group { units, weight: weigh(units), height });
            }
        }

        let mut schedule = Schedule { seats: vec![Seat::default(); graph.len()], ..Schedule::default() };
        let mut filled = u64::MAX;
        for level in levels(&groups, &below, tile_weight).iter() {
            let level = level.iter().map(|&group| groups[group as usize]);
            let weight: u64 = level.clone().map(|group| group.weight).sum();
            let wide = weight > tile_weight;
            let share = if wide { weight.div_ceil(weight.div_ceil(tile_weight.max(1))) } else { tile_weight };
            if wide {
                filled = u64::MAX;
            }
            let first = schedule.waves.len();
            for (place, group) in level.enumerate() {
                if (filled >= share || wide && group.weight >= share) && (wide || place == 0) {
                    schedule.add_tile();
                    filled = 0;
                }
                filled += group.weight;
                schedule.weights[schedule.waves.len() - 1] = filled;
                group.units.iter().for_each(|&unit| schedule.add_unit(unit));
            }
            if wide {
                let wave = first as u32..schedule.waves.len() as u32;
                schedule.waves[first..].fill(wave);
                filled = u64::MAX;
            }
        }
        schedule
    }

    fn add_tile(&mut self) {
        let (tile, rank) = (self.waves.len() as u32, self.units.len() as u32);
        self.waves.push(tile..tile + 1);
        self.ranks.push(rank..rank);
        self.weights.push(0);
    }

    fn add_unit(&mut self, unit: u32) {
        let tile = self.waves.len() - 1;
        self.seats[unit as usize] = Seat { tile: tile as u32, rank: self.units.len() as u32 };
        self.units.push(unit);
        self.ranks[tile].end += 1;
    }
}
