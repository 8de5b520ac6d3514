//! The steps that run between two barriers.
//!
//! A job sees the jobs of earlier steps as they end, and no others. Threads take the jobs in order, and one
//! waits for another only when it reads a node that the other has yet to finish. So steps overlap, and the
//! results are those of running them one after another.

use super::board::{Horizon, Stamp};
use super::tile::Tile;
use crate::workers::wait_until;
use crate::{Counts, Node};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

/// One tile's share of one step.
pub(crate) struct Job<Place> {
    pub horizon: Horizon,
    pub tile: Mutex<Option<Box<Tile<Place>>>>,
    pub outcome: OnceLock<Outcome<Place>>,
}

/// What a job brings back.
pub(crate) struct Outcome<Place> {
    pub tile: Box<Tile<Place>>,
    pub counts: Counts,
    /// In a traced solve, the time of each kind of the stratum, and when the last rule ended.
    pub times: Option<(Vec<Duration>, Instant)>,
    /// After a panic, the node whose rule was running, and the message.
    pub failure: Option<(Option<Node>, String)>,
}

/// The jobs between two barriers.
pub(crate) struct Jobs<'a, Place> {
    pub all: &'a [Job<Place>],
    /// By tile, the stamp of its latest job.
    pub stamps: &'a [Stamp],
}

impl<'a, Place> Jobs<'a, Place> {
    /// If a tile has a job in an earlier step than `horizon`'s, waits until that ends, and gives the tile.
    /// It stops waiting once `is_settled`.
    pub fn earlier(
        &self,
        tile: u32,
        horizon: Horizon,
        is_settled: impl Fn() -> bool,
    ) -> Option<&'a Tile<Place>> {
        let stamp = Some(self.stamps[tile as usize]).filter(|&stamp| stamp < horizon.step)?;
        let job = &self.all[stamp.checked_sub(self.all[0].horizon.own)? as usize];
        wait_until(|| job.outcome.get().is_some() || is_settled());
        Some(&job.outcome.get()?.tile)
    }
}
