//! Classes of numbers that merge.

use ena::unify::{InPlaceUnificationTable, UnifyKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Member(u32);

impl UnifyKey for Member {
    type Value = ();
    fn index(&self) -> u32 {
        self.0
    }
    fn from_index(index: u32) -> Self {
        Member(index)
    }
    fn tag() -> &'static str {
        "member"
    }
}

/// A partition of the numbers below some count.
pub(crate) struct Classes(InPlaceUnificationTable<Member>);

impl Classes {
    /// Each number starts alone.
    pub fn new(count: usize) -> Classes {
        let mut table = InPlaceUnificationTable::new();
        table.reserve(count);
        (0..count).for_each(|_| _ = table.new_key(()));
        Classes(table)
    }

    pub fn merge(&mut self, a: usize, b: usize) {
        self.0.union(Member(a as u32), Member(b as u32));
    }

    /// The member that stands for a number's class.
    pub fn of(&mut self, member: usize) -> usize {
        self.0.find(Member(member as u32)).0 as usize
    }
}
