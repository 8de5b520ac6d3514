//! One law suite for every lattice.

use super::Lattice;

/// A law that fails, with the states that show it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the law \"{law}\" fails for {states}")]
pub struct Broken {
    /// The law.
    pub law: &'static str,
    /// The counterexample.
    pub states: String,
}

/// Tests the laws on all triples drawn from `samples`, the best state and the worst.
pub fn check<L: Lattice>(samples: &[L]) -> Result<(), Broken> {
    let (best, worst) = (L::best(), L::worst());
    let states: Vec<&L> = samples.iter().chain([&best, &worst]).collect();
    let require = |holds: bool, law, states: &[&L]| {
        if holds { Ok(()) } else { Err(Broken { law, states: format!("{states:?}") }) }
    };
    for &a in &states {
        require(a.meet(a) == *a, "meet is idempotent", &[a])?;
        require(a.meet(&best) == *a, "best is neutral", &[a])?;
        require(a.meet(&worst) == worst, "worst absorbs", &[a])?;
        require(a.is_best() == (*a == best), "is_best agrees with best", &[a])?;
        require(a.is_worst() == (*a == worst), "is_worst agrees with worst", &[a])?;
        require(a.widen(a) == *a, "a state that did not fall is not widened", &[a])?;
        require(a.pack().is_none_or(|number| L::unpack(number) == *a), "unpack undoes pack", &[a])?;
        for &b in &states {
            let met = a.meet(b);
            require(met == b.meet(a), "meet is commutative", &[a, b])?;
            require(a.is_below(b) == (met == *a), "is_below agrees with meet", &[a, b])?;
            require(a.widen(&met).is_below(&met), "widening never improves", &[a, b])?;
            for &c in &states {
                require(met.meet(c) == a.meet(&b.meet(c)), "meet is associative", &[a, b, c])?;
            }
        }
    }
    Ok(())
}
