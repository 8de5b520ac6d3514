//! How a value leads to the object that is being followed.

use optimist_ir::{Gep, InstFlags};
use smallvec::SmallVec;

/// A table of tables nested deeper than this is not followed.
const DEPTH: usize = 4;

/// Distances from a pointer: `offset` plus any multiple of `stride`, which may be zero.
///
/// Unlike an alignment's, this stride need not be a power of two: it tells the fields of an array of
/// 24-byte structs apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slots {
    offset: i64,
    stride: u64,
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Slots {
    /// Just where the pointer points.
    pub const HERE: Slots = Slots { offset: 0, stride: 0 };

    /// Numbers too large for any real table give every distance, so that nothing overflows.
    fn new(offset: i128, stride: u64) -> Slots {
        match (i32::try_from(offset), u32::try_from(stride)) {
            (Ok(offset), Ok(0)) => Slots { offset: offset.into(), stride },
            (Ok(offset), Ok(_)) => Slots { offset: i64::from(offset).rem_euclid(stride as i64), stride },
            _ => Slots { offset: 0, stride: 1 },
        }
    }

    /// The same places, seen from the result of `gep` (for `sign` -1) or from its base (for 1).
    pub fn across(self, gep: Gep<'_>, flags: InstFlags, sign: i8) -> Slots {
        // Only powers of two divide a product that wraps.
        let step = |scale: u64| match flags.contains(InstFlags::NO_SIGNED_WRAP) {
            true => scale,
            false => scale & scale.wrapping_neg(),
        };
        let stride = gep.terms().fold(self.stride, |all, (_, scale)| gcd(all, step(scale.unsigned_abs())));
        Slots::new(i128::from(self.offset) + i128::from(sign) * i128::from(gep.offset), stride)
    }

    /// The places of both, and perhaps more.
    pub fn or(self, other: Slots) -> Slots {
        Slots::new(
            self.offset.into(),
            gcd(gcd(self.stride, other.stride), self.offset.abs_diff(other.offset)),
        )
    }

    /// Whether a slot of `width` bytes overlaps the `length` bytes at the pointer.
    pub fn overlap(self, width: u64, length: Option<u64>) -> bool {
        let first = match self.stride {
            0 => self.offset,
            stride => (self.offset + width as i64 - 1).rem_euclid(stride as i64) - (width as i64 - 1),
        };
        first > -(width as i64) && length.is_none_or(|length| i128::from(first) < length.into())
    }
}

/// The loads that lead from a value to a pointer into the object, last first. With none, the value is such
/// a pointer. With some, it points into a table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape(SmallVec<[Slots; DEPTH]>);

impl Shape {
    /// Where in the table the next pointer lies.
    pub fn slots(&self) -> Option<Slots> {
        self.0.last().copied()
    }

    /// How many loads there are.
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// The shape of what is loaded from the slots.
    pub fn loaded(&self) -> Shape {
        Shape(self.0[..self.0.len() - 1].into())
    }

    /// The shape of the address that a value is stored to.
    pub fn stored(&self) -> Option<Shape> {
        (self.0.len() < DEPTH).then(|| Shape(self.0.iter().copied().chain([Slots::HERE]).collect()))
    }

    /// The shape on the other side of a `getelementptr`. See [`Slots::across`].
    pub fn across(&self, gep: Gep<'_>, flags: InstFlags, sign: i8) -> Shape {
        let mut shape = self.clone();
        if let Some(slots) = shape.0.last_mut() {
            *slots = slots.across(gep, flags, sign);
        }
        shape
    }

    /// A shape that covers two of the same depth.
    pub fn or(&self, other: &Shape) -> Shape {
        Shape(self.0.iter().zip(&other.0).map(|(ours, &theirs)| ours.or(theirs)).collect())
    }
}

/// The shapes that one value has. Few are kept apart, so that a pointer that steps through a table settles.
#[derive(Default)]
pub struct Shapes(SmallVec<[Shape; 1]>);

impl Shapes {
    const APART: usize = 8;

    /// Adds a shape. Returns what must now be followed, unless that has been done.
    pub fn insert(&mut self, shape: Shape) -> Option<Shape> {
        let alike = || self.0.iter().filter(|known| known.depth() == shape.depth());
        if alike().any(|known| known.or(&shape) == *known) {
            return None;
        }
        if alike().count() < Self::APART {
            self.0.push(shape.clone());
            return Some(shape);
        }
        let last = self.0.iter_mut().rfind(|known| known.depth() == shape.depth())?;
        *last = last.or(&shape);
        Some(last.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::Slots;

    fn members(slots: Slots) -> impl Iterator<Item = i64> {
        (-100..100).map(move |step| slots.offset + step * slots.stride as i64)
    }

    fn samples() -> impl Iterator<Item = Slots> {
        (-30..30).flat_map(|offset| [0, 1, 4, 8, 12, 24].map(|stride| Slots::new(offset, stride)))
    }

    #[test]
    fn overlap_agrees_with_its_definition() {
        for (slots, length) in samples().flat_map(|slots| [1, 4, 8, 16].map(|length| (slots, length))) {
            let expected = members(slots).any(|start| start > -8 && start < length);
            assert_eq!(slots.overlap(8, Some(length as u64)), expected, "{slots:?} {length}");
        }
    }

    #[test]
    fn a_union_holds_both_sides() {
        for (ours, theirs) in samples().flat_map(|ours| samples().step_by(7).map(move |other| (ours, other)))
        {
            let Slots { offset, stride } = ours.or(theirs);
            let is_held = |place: i64| place.abs_diff(offset).is_multiple_of(stride);
            assert!(members(ours).chain(members(theirs)).all(is_held), "{ours:?} {theirs:?}");
        }
    }
}
