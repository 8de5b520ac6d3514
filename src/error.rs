//! What can go wrong in a run.

use crate::framework::SolveError;
use crate::ir::Conflict;

/// A failed run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A name that means nothing here.
    #[error("there is no {what} `{name}`; {hint}")]
    Unknown {
        /// What was meant, such as "domain".
        what: &'static str,
        /// The name.
        name: String,
        /// What there is.
        hint: String,
    },
    /// An option that cannot be understood.
    #[error("the option `{option}` is invalid: {reason}")]
    Option {
        /// The option.
        option: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The system gave no threads.
    #[error("cannot start threads: {0}")]
    Threads(String),
    /// An attribute's rule failed.
    #[error(transparent)]
    Solve(#[from] SolveError),
    /// A stage planned edits that cannot be made.
    #[error(transparent)]
    Conflict(#[from] Conflict),
}

impl Error {
    pub(crate) fn unless_among<'a>(
        what: &'static str,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> Result<(), Error> {
        let known: Vec<_> = known.collect();
        if known.contains(&name) {
            return Ok(());
        }
        Err(Error::Unknown { what, name: name.to_owned(), hint: format!("choose from {}", known.join(", ")) })
    }
}
