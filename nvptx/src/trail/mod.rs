//! Follows an object's address wherever it goes, to show that nothing writes the object.
//!
//! Where the address is just passed to a call, `core`'s [`Capturing`] and [`ArgumentAccess`] usually settle
//! the matter. They must give up once it is stored. This walk goes on: a stack slot that receives the address
//! becomes a *table*, whose own address is followed in turn, with a [`Shape`] that says which of its fields
//! lead to the object. Loads from those fields give the object's address back.
//!
//! It is sound because it ignores the order of instructions, and stops at any use that it does not know. So
//! it sees every value that may be based on the object, and every way to read one out of memory.

mod addresses;
mod calls;
mod shape;

use crate::target::MindsSpaces;
use optimist_domains::function::MemoryEffects;
use optimist_domains::pointer::{ArgumentAccess, Capturing, Use, use_at};
use optimist_framework::Facts;
use optimist_ir::*;
use rustc_hash::FxHashMap;
use shape::{Shape, Shapes};

/// The most uses that one walk looks at in other functions and of tables. Many walks may share those.
const FOREIGN_USES: usize = 10_000;

/// What is to be done with the object, which decides what uses are harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It stays where it is.
    Stay,
    /// It moves from local to parameter memory.
    Move,
    /// It also becomes one with the object that it is a copy of.
    Merge,
}

/// The use that ended a walk.
#[derive(Clone, Debug)]
pub struct Obstacle {
    /// The instruction.
    pub site: Site,
    /// What happens to the object there, as in "it is written".
    pub reason: &'static str,
    /// The calls that lead to it, outermost first.
    pub calls: Vec<Site>,
}

impl Obstacle {
    /// An obstacle that is all in one instruction.
    pub fn new(site: Site, reason: &'static str) -> Self {
        Obstacle { site, reason, calls: Vec::new() }
    }
}

/// A place that states a pointer's alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// A load.
    Load(Site),
    /// An `align` attribute.
    Attribute(Target),
}

/// What to follow.
#[derive(Clone, Copy, Debug)]
pub struct Quarry<'a> {
    /// The function that owns the object.
    pub function: FunctionId,
    /// Its address there.
    pub address: Value,
    /// What is to be done with it.
    pub purpose: Purpose,
    /// The alignment that it will have, if that is less than it has.
    pub lowered: Option<Align>,
    /// The writes that are to be overlooked, in order.
    pub fills: &'a [InstId],
}

/// What a walk found on its way.
#[derive(Debug, Default)]
pub struct Trail {
    /// The claims of more than [`Quarry::lowered`].
    pub claims: Vec<Claim>,
    /// The first use for which the back end needs a generic address: anything but offsets and reads.
    pub indirect: Option<Site>,
    /// The owner's instructions that use the address, other than lifetime markers.
    pub users: Vec<InstId>,
    /// Whether the address is put in a table.
    pub is_stored: bool,
}

/// Declares what [`follow`] reads.
pub fn reads(reads: &mut Reads<'_>) {
    reads.add::<Capturing>().add::<ArgumentAccess>().add::<MemoryEffects>();
}

/// Follows an object, until it may be written or is lost sight of.
pub fn follow<'m>(facts: &mut impl Facts<'m, Module>, quarry: Quarry<'_>) -> Result<Trail, Obstacle> {
    let module = facts.program();
    let mut walk = Walk {
        facts,
        module,
        quarry,
        reads_callees: quarry.lowered.is_some()
            || quarry.purpose != Purpose::Stay && module.summary::<MindsSpaces>().0,
        trail: Trail::default(),
        seen: FxHashMap::default(),
        pending: Vec::new(),
        frames: FxHashMap::default(),
        budget: FOREIGN_USES,
    };
    walk.reach(quarry.function, quarry.address, Shape::default());
    while let Some(task) = walk.pending.pop() {
        let outcome = match task {
            Task::Uses(function, value, shape) => walk.uses(function, value, &shape),
            Task::Holds(site, address, shape) => walk.holds(site, address, shape),
            Task::Pair(call, indices) => walk.pair(call, indices),
        };
        outcome.map_err(|obstacle| Obstacle { calls: walk.way_to(obstacle.site.function), ..obstacle })?;
    }
    Ok(walk.trail)
}

enum Task {
    /// Look at the uses of a value that has this shape.
    Uses(FunctionId, Value, Shape),
    /// An instruction has given the memory at an address this shape: find out whose memory that is.
    Holds(Site, Value, Shape),
    /// A call must pass pointers into one object for these two parameters.
    Pair(Site, [u32; 2]),
}

struct Walk<'a, 'm, F> {
    facts: &'a mut F,
    module: &'m Module,
    quarry: Quarry<'a>,
    /// Whether callees may hold something of interest that their attributes do not show.
    reads_callees: bool,
    trail: Trail,
    /// By value, and by whether it is for [`Task::Holds`].
    seen: FxHashMap<(FunctionId, Value, bool), Shapes>,
    pending: Vec<Task>,
    frames: FxHashMap<FunctionId, calls::Frame>,
    budget: usize,
}

type Outcome = Result<(), Obstacle>;

impl<'m, F: Facts<'m, Module>> Walk<'_, 'm, F> {
    fn reach(&mut self, function: FunctionId, value: Value, shape: Shape) {
        let shape = self.seen.entry((function, value, false)).or_default().insert(shape);
        self.pending.extend(shape.map(|shape| Task::Uses(function, value, shape)));
    }

    fn reach_result(&mut self, site: Site, shape: Shape) -> Outcome {
        self.reach(site.function, Value::Inst(site.inst), shape);
        Ok(())
    }

    fn deposit(&mut self, site: Site, address: Value, shape: Shape) -> Outcome {
        let shape = self.seen.entry((site.function, address, true)).or_default().insert(shape);
        self.pending.extend(shape.map(|shape| Task::Holds(site, address, shape)));
        Ok(())
    }

    fn spend(&mut self, site: Site) -> Outcome {
        let left = self.budget.checked_sub(1);
        self.budget = left.ok_or(Obstacle::new(site, "is used in too many places to follow"))?;
        Ok(())
    }

    /// Notes a claim, or fails if it is too high and there is no way to lower it.
    fn claim(&mut self, site: Site, align: Align, claim: Option<Claim>) -> Outcome {
        if self.quarry.lowered.is_some_and(|lowered| lowered < align) {
            let claim = claim.ok_or(Obstacle::new(site, "must be more aligned than the parameter is"))?;
            self.trail.claims.push(claim);
        }
        Ok(())
    }

    fn uses(&mut self, function: FunctionId, value: Value, shape: &Shape) -> Outcome {
        let body = &self.module[function].body;
        for site in body.users(value).chunk_by(|a, b| a == b).map(|users| function.at(users[0])) {
            let intrinsic = self.module.call(site).and_then(|call| call.intrinsic());
            if intrinsic == Some(Intrinsic::Lifetime) {
                continue;
            } else if function != self.quarry.function || shape.depth() > 0 {
                self.spend(site)?;
            } else {
                self.trail.users.push(site.inst);
                if !matches!(body[site.inst].op, Op::Gep | Op::Load(_))
                    && intrinsic != Some(Intrinsic::Copy)
                    && !self.is_fill(site)
                {
                    self.trail.indirect.get_or_insert(site);
                }
            }
            for (place, _) in body.operands(site.inst).iter().enumerate().filter(|entry| *entry.1 == value) {
                self.operand(site, place, shape)?;
            }
        }
        Ok(())
    }

    fn is_fill(&self, site: Site) -> bool {
        site.function == self.quarry.function && self.quarry.fills.binary_search(&site.inst).is_ok()
    }

    fn operand(&mut self, site: Site, place: usize, shape: &Shape) -> Outcome {
        let (body, inst) = (&self.module[site.function].body, self.module[site]);
        let ty = self.module.type_of(site.function, body.operands(site.inst)[place]);
        let stays = self.quarry.purpose == Purpose::Stay;
        let stop = |reason| Err(Obstacle::new(site, reason));
        match inst.op {
            Op::Gep if place == 0 => {
                return self.reach_result(site, shape.across(body.gep(site.inst), inst.flags, -1));
            }
            Op::Cast(CastOp::AddressSpace) if !stays => return stop("has its address cast to another space"),
            // An integer here is a pointer that was copied as eight bytes.
            Op::Phi | Op::Select | Op::Freeze | Op::Cast(CastOp::AddressSpace | CastOp::IntToPtr) => {
                return self.reach_result(site, shape.clone());
            }
            Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr) => return self.measure(site),
            Op::Insert(_) if ty.may_hold_pointer() => return self.reach_result(site, shape.clone()),
            Op::Extract(_) if inst.ty.may_hold_pointer() => return self.reach_result(site, shape.clone()),
            Op::Extract(_) => return Ok(()),
            _ => {}
        }
        match (use_at(self.module, site, place), shape.slots()) {
            (Some(Use::Argument(call, index)), _) => self.argument(&call, index, shape),
            (Some(Use::Returned), _) => self.give_back(site, None, shape.clone()),
            (Some(Use::Stored(address)), _) if ty != Type::Other => {
                self.trail.is_stored = true;
                let shape = shape.stored().ok_or(Obstacle::new(site, "lies behind too many tables"))?;
                self.deposit(site, address, shape)
            }
            (Some(Use::Access(_, ModRef::WRITE)), Some(_)) => Ok(()),
            (Some(Use::Access(access, ModRef::READ)), Some(slots)) => {
                if !slots.overlap(self.pointer_bytes(), access.bytes()) {
                    Ok(())
                } else if inst.ty.is_pointer() || inst.ty == Type::Int(self.module.header().pointer_bits) {
                    if shape.depth() == 1 {
                        self.claim(site, body.load_promises(site.inst).align, None)?;
                    }
                    self.reach_result(site, shape.loaded())
                } else {
                    stop("may have its address read out of a table as data")
                }
            }
            (Some(Use::Access(access, ModRef::READ)), None)
                if access.is_simple() || self.may_read_specially(site) =>
            {
                self.claim(site, access.align, Some(Claim::Load(site)))
            }
            (Some(Use::Access(_, ModRef::READ)), None) => stop("is read as volatile or atomic"),
            (Some(Use::Access(..)), None) if self.is_fill(site) => Ok(()),
            (Some(Use::Access(..)), None) => stop("is written"),
            (Some(Use::Compared(_, other)), None)
                if self.quarry.purpose == Purpose::Merge && !matches!(other, Value::Null(_)) =>
            {
                self.require_same_object(site, [body.operands(site.inst)[place], other])
            }
            (Some(Use::Compared(..)), _) => Ok(()),
            (None, None) if self.quarry.lowered.is_some() => stop("is named in an assumption"),
            (None, _) => Ok(()),
            _ => stop("has its address escape"),
        }
    }

    /// The back end itself does a kernel's own volatile and atomic reads in place.
    fn may_read_specially(&self, site: Site) -> bool {
        match self.quarry.purpose {
            Purpose::Stay => true,
            Purpose::Move => site.function == self.quarry.function,
            Purpose::Merge => false,
        }
    }

    fn pointer_bytes(&self) -> u64 {
        (self.module.header().pointer_bits / 8).into()
    }

    /// Goes back from an address to the stack slots that it may lie in, which are then tables.
    fn holds(&mut self, site: Site, address: Value, shape: Shape) -> Outcome {
        let (function, body) = (site.function, &self.module[site.function].body);
        let lost = Err(Obstacle::new(site, "has its address stored where it cannot be followed"));
        let inst = match address {
            Value::Inst(inst) => inst,
            Value::Argument(index) => return self.holds_in_argument(site, index, shape),
            _ => return lost,
        };
        let choices = match body[inst].op {
            Op::Alloca { .. } => return self.reach_result(function.at(inst), shape),
            Op::Gep => {
                let gep = body.gep(inst);
                return self.deposit(site, gep.base, shape.across(gep, body[inst].flags, 1));
            }
            Op::Phi => body.operands(inst),
            Op::Select => &body.operands(inst)[1..],
            _ => return lost,
        };
        choices.iter().try_for_each(|&choice| self.deposit(site, choice, shape.clone()))
    }
}
