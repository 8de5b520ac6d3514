//! Cuts a program into tiles and orders them in waves. The result depends on the program alone.
//!
//! Components of the unit graph are levelled by height. Neighbouring light levels are fused into one
//! tile, and a wide level is cut into tiles of about equal weight, which form one wave. A component too
//! heavy for a tile is levelled member by member, ignoring the edges that close its cycles.

use crate::Program;
use crate::graph::Lists;
use std::ops::Range;

/// Where one unit stands.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seat {
    pub tile: u32,
    /// The unit's place in an order that puts callees first.
    pub rank: u32,
}

#[derive(Debug)]
pub(crate) struct Schedule {
    pub seats: Vec<Seat>,
    /// For each tile, the tiles of its wave. Tiles are numbered from the callees' end.
    pub waves: Vec<Range<u32>>,
}

/// Units that stay in one tile.
#[derive(Clone, Copy)]
struct Group<'a> {
    units: &'a [u32],
    weight: u64,
}

impl Schedule {
    pub fn new(program: &impl Program, tile_weight: u64) -> Self {
        let graph = program.units();
        let components = graph.components();
        let weigh =
            |units: &[u32]| units.iter().map(|&unit| u64::from(program.weight(unit as usize))).sum::<u64>();

        // One more than a unit's level; zero until it has one.
        let mut above = vec![0u32; graph.len()];
        let mut groups = Vec::with_capacity(graph.len());
        for members in components.members().iter() {
            for units in members.chunks(if weigh(members) > tile_weight { 1 } else { members.len() }) {
                let callees = units.iter().flat_map(|&unit| graph.successors(unit as usize));
                let level = callees.map(|&callee| above[callee as usize]).max().unwrap_or(0);
                units.iter().for_each(|&unit| above[unit as usize] = level + 1);
                groups.push((level, Group { units, weight: weigh(units) }));
            }
        }
        let levels = Lists::grouped(above.iter().max().map_or(0, |&top| top as usize), &groups);

        let mut schedule = Schedule { seats: vec![Seat::default(); graph.len()], waves: Vec::new() };
        let (mut rank, mut filled) = (0, u64::MAX);
        for level in levels.iter() {
            let weight: u64 = level.iter().map(|group| group.weight).sum();
            let wide = weight > tile_weight;
            let share = if wide { weight.div_ceil(weight.div_ceil(tile_weight.max(1))) } else { tile_weight };
            if wide {
                filled = u64::MAX;
            }
            let first = schedule.waves.len();
            for (place, group) in level.iter().enumerate() {
                if filled >= share && (wide || place == 0) {
                    let tile = schedule.waves.len() as u32;
                    schedule.waves.push(tile..tile + 1);
                    filled = 0;
                }
                filled += group.weight;
                for &unit in group.units {
                    schedule.seats[unit as usize] = Seat { tile: schedule.waves.len() as u32 - 1, rank };
                    rank += 1;
                }
            }
            if wide {
                let wave = first as u32..schedule.waves.len() as u32;
                schedule.waves[first..].fill(wave);
                filled = u64::MAX;
            }
        }
        schedule
    }
}
