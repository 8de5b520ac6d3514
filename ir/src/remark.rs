//! What a domain tells the user.

use crate::{Position, Site};
use serde::Serialize;

/// The three kinds of remark that LLVM has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RemarkKind {
    /// Something was optimized.
    Passed,
    /// Something was not.
    Missed,
    /// Something was found.
    Analysis,
}

/// A remark. Its places get their source lines when it is shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// Its kind.
    pub kind: RemarkKind,
    /// Its identifier, such as `OMP111`.
    pub id: &'static str,
    /// What it is about.
    pub at: Position,
    /// What it says.
    pub message: String,
    /// Further places, each with what is to be said of it, such as the calls down to an obstacle.
    pub notes: Vec<(Site, String)>,
}

impl Remark {
    /// A remark with no notes.
    pub fn new(kind: RemarkKind, id: &'static str, at: Position, message: impl Into<String>) -> Self {
        Remark { kind, id, at, message: message.into(), notes: Vec::new() }
    }
}
