//! What can go wrong in a run.

use crate::framework::SolveError;
use crate::ir::Conflict;
use std::collections::BTreeSet;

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
    /// An attribute that says nothing of this kind of position or module.
    #[error("`{attribute}` has no meaning at {position}; {hint}")]
    Inapplicable {
        /// The attribute.
        attribute: &'static str,
        /// The position.
        position: String,
        /// Where it has one.
        hint: String,
    },
    /// An attribute that fails an [audit](crate::Optimist::audit).
    #[error("{0}")]
    Audit(String),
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
    /// A rewriter panicked.
    #[error("the stage `{stage}` failed: {message}")]
    Stage {
        /// The stage's name.
        stage: &'static str,
        /// What the panic said.
        message: String,
    },
    /// A stage planned edits that cannot be made.
    #[error(transparent)]
    Conflict(#[from] Conflict),
}

impl Error {
    pub(crate) fn unknown<'a>(what: &'static str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
        let known: Vec<_> = known.collect::<BTreeSet<_>>().into_iter().collect();
        let hint = suggest(name, known.iter().map(|&known| (known.to_owned(), known.to_owned())))
            .unwrap_or_else(|| format!("choose from {}", known.join(", ")));
        Error::Unknown { what, name: name.to_owned(), hint }
    }
}

/// Asks whether one of the nearest candidates was meant. Each is a spelling to compare and what to suggest.
pub(crate) fn suggest(name: &str, candidates: impl Iterator<Item = (String, String)>) -> Option<String> {
    // Comparing takes the product of the lengths, and mangled names can be very long.
    let short = |text: &str| text.chars().take(200).flat_map(char::to_lowercase).collect::<String>();
    let name = short(name);
    let likeness = |spelling: &str| match strsim::normalized_damerau_levenshtein(&name, spelling) {
        likeness if name.len() > 2 && spelling.contains(&name) => 0.6 + 0.4 * likeness,
        likeness => likeness,
    };
    let scored = candidates.map(|(spelling, candidate)| (likeness(&short(&spelling)), candidate));
    let mut near: Vec<_> = scored.filter(|entry| entry.0 >= 0.5).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    let mut best: Vec<String> = Vec::new();
    for (_, candidate) in near {
        if best.len() < 3 && !best.contains(&candidate) {
            best.push(candidate);
        }
    }
    (!best.is_empty()).then(|| format!("did you mean {}?", best.join(" or ")))
}
