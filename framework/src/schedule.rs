//! Cuts a program into tiles and orders them in waves. The result depends on the program alone.
//!
//! The components of the unit graph are dealt out from the callers' end. A tile starts with the one that has the
//! heaviest path below it, and goes on with those that only it was holding up. So a long path passes through few
//! tiles, and a callee tends to share its caller's tile. A wave takes as many tiles as spreads the remaining work
//! along the remaining path. A component too heavy for a tile is dealt member by member, ignoring the edges that
//! close its cycles.

use crate::Program;
use crate::graph::Graph;
use std::collections::BinaryHeap;
use std::ops::Range;

/// A wave is filled to at least this many tiles, while there is work that can go there.
const WIDTH: u64 = 2;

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
    /// The weight of the heaviest path from it, its own included.
    depth: u64,
}

/// Deals out groups. `below` has their edges, which all lead to lower numbers.
struct Dealer<'a> {
    groups: &'a [Group<'a>],
    below: &'a Graph,
    tile_weight: u64,
    /// By group, how many of its edges in have yet to be dealt, and the first tile of the latest wave that has one.
    waiting: Vec<(u32, Option<u32>)>,
    /// The groups that any tile of this wave may take, and those that must wait for the next.
    ready: BinaryHeap<(u64, u32)>,
    later: Vec<(u64, u32)>,
    /// Each group that was dealt, and by tile, its places in that list and its weight.
    dealt: Vec<u32>,
    tiles: Vec<(Range<usize>, u64)>,
}

impl<'a> Dealer<'a> {
    fn new(groups: &'a [Group<'a>], below: &'a Graph, tile_weight: u64) -> Self {
        let mut waiting = vec![(0, None); groups.len()];
        below.iter().flatten().for_each(|&callee| waiting[callee as usize].0 += 1);
        let roots = groups.iter().zip(0..).filter(|&(_, group)| waiting[group as usize].0 == 0);
        let ready = roots.map(|(root, group)| (root.depth, group)).collect();
        let (later, dealt, tiles) = Default::default();
        Dealer { groups, below, tile_weight, waiting, ready, later, dealt, tiles }
    }

    /// Deals the next wave, with `left` weight to go. Returns its weight.
    fn wave(&mut self, left: u64) -> u64 {
        let (first, depth) = (self.tiles.len() as u32, self.ready.peek().map_or(0, |next| next.0));
        let (width, mut filled) = ((left / depth.max(1)).max(WIDTH), 0);
        let mut room = self.tile_weight.saturating_mul(width).max(1);
        while filled < room && !self.ready.is_empty() {
            let weight = self.tile(first);
            // While one thread has a heavy tile, another may as well have as much.
            (filled, room) = (filled + weight, room.max(2 * weight));
        }
        self.ready.extend(self.later.drain(..));
        filled
    }

    /// Deals one tile of the wave that starts at `first`. Returns its weight.
    fn tile(&mut self, first: u32) -> u64 {
        let (tile, start) = (self.tiles.len() as u32, self.dealt.len());
        let (mut own, mut weight) = (BinaryHeap::new(), 0);
        while weight < self.tile_weight.max(1)
            && let Some((_, group)) = own.pop().or_else(|| self.ready.pop())
        {
            weight += self.groups[group as usize].weight;
            self.dealt.push(group);
            for &callee in self.below.successors(group as usize) {
                let (count, holder) = &mut self.waiting[callee as usize];
                (*count, *holder) = (*count - 1, holder.filter(|&holder| holder >= first).or(Some(tile)));
                let entry = (self.groups[callee as usize].depth, callee);
                match *count {
                    0 if *holder == Some(tile) => own.push(entry),
                    0 => self.later.push(entry),
                    _ => {}
                }
            }
        }
        self.later.extend(own);
        self.dealt[start..].sort_unstable();
        self.tiles.push((start..self.dealt.len(), weight));
        weight
    }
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
                let depths = below.successors(groups.len()).iter().map(|&group| groups[group as usize].depth);
                let (weight, under) = (weigh(units), depths.max().unwrap_or(0));
                units.iter().for_each(|&unit| group_of[unit as usize] = groups.len() as u32);
                groups.push(Group { units, weight, depth: weight + under });
            }
        }

        let (mut dealer, mut waves) = (Dealer::new(&groups, &below, tile_weight), Vec::new());
        let mut left: u64 = groups.iter().map(|group| group.weight).sum();
        while !dealer.ready.is_empty() {
            let first = dealer.tiles.len();
            left -= dealer.wave(left);
            waves.push(first..dealer.tiles.len());
        }

        let mut schedule = Schedule { seats: vec![Seat::default(); graph.len()], ..Schedule::default() };
        for wave in waves.into_iter().rev() {
            let tiles = schedule.waves.len() as u32..(schedule.waves.len() + wave.len()) as u32;
            for ((places, weight), tile) in dealer.tiles[wave].iter().zip(tiles.clone()) {
                let first = schedule.units.len() as u32;
                for &unit in
                    dealer.dealt[places.clone()].iter().flat_map(|&group| groups[group as usize].units)
                {
                    schedule.seats[unit as usize] = Seat { tile, rank: schedule.units.len() as u32 };
                    schedule.units.push(unit);
                }
                schedule.ranks.push(first..schedule.units.len() as u32);
                schedule.waves.push(tiles.clone());
                schedule.weights.push(*weight);
            }
        }
        schedule
    }
}
