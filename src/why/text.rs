//! An explanation as text.

use super::{Claim, ENDS, Explanation};
use crate::positions::printable;
use std::fmt::{Display, Formatter, Result};

impl Claim {
    /// The position, with the demangled name.
    pub(super) fn place(&self) -> String {
        printable(
            &self.name.as_ref().map_or(self.position.clone(), |name| format!("{} ({name})", self.position)),
        )
    }
}

impl Display for Claim {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match &self.holds {
            Some(fact) => write!(f, "{} holds at {}", printable(fact), self.place()),
            None => write!(f, "{} fails at {}", self.attribute, self.place()),
        }
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "{}", self.claim)?;
        if self.claim.holds.is_some() && !self.causes.is_empty() {
            writeln!(f, "It is no stronger because:")?;
        }
        for (place, link) in self.causes.iter().enumerate() {
            if place == ENDS && self.causes_left_out > 0 {
                writeln!(f, "  ... {} more ...", self.causes_left_out)?;
            }
            let indent = "  ".repeat(1 + link.depth.min(20));
            write!(f, "{indent}{} {}", link.claim.place(), link.reason)?;
            match link.claim.attribute == self.claim.attribute {
                true => writeln!(f)?,
                false => writeln!(f, " [{}]", link.claim.attribute)?,
            }
            let details: Vec<_> =
                [&link.source, &link.instruction].into_iter().flatten().map(|text| printable(text)).collect();
            if !details.is_empty() {
                writeln!(f, "{indent}    {}", details.join(": "))?;
            }
        }
        match (self.claim.given, &self.claim.holds) {
            (Some(given), _) if self.causes.is_empty() => writeln!(f, "  {} {given}", self.claim.place())?,
            (None, Some(_)) if self.supports.is_empty() => writeln!(f, "It rests on no other fact.")?,
            (None, Some(_)) => writeln!(f, "It rests on:")?,
            _ => {}
        }
        for (_, claim) in &self.supports {
            writeln!(f, "  {claim}{}", if claim.given.is_some() { ", as given" } else { "" })?;
        }
        if self.supports_left_out > 0 {
            writeln!(f, "  ... and {} more", self.supports_left_out)?;
        }
        Ok(())
    }
}
