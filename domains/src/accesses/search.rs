//! Finds the one value that a load can give, from the writes to its object.
//!
//! If all writes store the same constant, order does not matter. Otherwise a search goes back from the load
//! to the writes that reach it, into callees and out to callers. Another thread's write to a global could
//! arrive on the way only through synchronization, since a racing load gives `undef`; the search stops there.
//! No other thread has the address of a stack slot.

use super::objects::place;
use super::{Effect, Forwarded, Object, Reachable, Span};
use crate::function::{HasHiddenLoops, NoSync, call_effects};
use crate::pointer::Root;
use crate::values::{Liveness, known_callers};
use optimist_framework::Cx;
use optimist_ir::*;
use smallvec::{SmallVec, smallvec};

/// A search gives up after this many instructions,
const STEPS: u32 = 256;
/// or when it has crossed this many calls.
const DEPTH: u32 = 6;

/// The bytes that a load reads.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub object: Object,
    pub offset: i64,
    pub size: u32,
    pub ty: Type,
}

/// The function that a search is in.
#[derive(Clone, Copy)]
struct Scope {
    function: FunctionId,
    /// Where the very bytes that are loaded lie, if that is known.
    place: Option<(Root, i64)>,
    depth: u32,
}

pub(super) struct Search<'a, 'm> {
    cx: &'a mut Cx<'m, Forwarded>,
    module: &'m Module,
    load: Site,
    wanted: Wanted,
    /// The writes that overlap the wanted bytes, and the calls that lead to writes.
    spans: &'a [Span],
    found: Option<Value>,
    steps: u32,
}

impl<'m> Search<'_, 'm> {
    /// The constant, or the value of the load's function, that the load gives whenever it reads `wanted`.
    pub fn run(cx: &mut Cx<'m, Forwarded>, load: Site, wanted: Wanted, all: &[Span]) -> Option<Value> {
        let module = cx.program();
        let matters = |span: &&Span| span.effect != Effect::Read && span.overlaps(wanted.offset, wanted.size);
        let spans: SmallVec<[Span; 8]> = all.iter().filter(matters).copied().collect();
        let mut search = Search { cx, module, load, wanted, spans: &spans, found: None, steps: STEPS };
        if search.in_any_order().is_none() {
            // The search can only end at a constant, or at a store of the load's own function.
            let is_promising = |span: Span| match span.effect {
                Effect::Write(site) => search.written(site, span).is_some_and(|value| {
                    !value.is_local()
                        || site.function == load.function
                            && module[site.function].body.dominates(site.inst, load.inst)
                }),
                _ => false,
            };
            spans.iter().copied().any(is_promising).then_some(())?;
            let place = place(module, load.function, module[load.function].body.operands(load.inst)[0]);
            search.found = None;
            search.outward(Scope { function: load.function, place, depth: 0 }, load.inst)?;
        }
        search.found
    }

    fn in_any_order(&mut self) -> Option<()> {
        if let Object::Global(global) = self.wanted.object {
            self.add(
                self.module[global].initial_value(self.wanted.offset.try_into().ok()?, self.wanted.ty)?,
            )?;
        }
        for &span in self.spans {
            if let Effect::Write(site) = span.effect {
                let value = self.written(site, span).filter(|value| !value.is_local())?;
                self.add(value)?;
            }
        }
        Some(())
    }

    fn add(&mut self, value: Value) -> Option<()> {
        let is_plain = !matches!(value, Value::Opaque(_) | Value::Undef(_) | Value::Poison(_));
        let is_per_thread = matches!(value, Value::Global { id, .. } if self.module[id].is_thread_local);
        (is_plain && !is_per_thread && *self.found.get_or_insert(value) == value).then_some(())
    }

    /// What a write leaves in the wanted bytes, if it covers them.
    fn written(&mut self, site: Site, span: Span) -> Option<Value> {
        let (module, Wanted { offset, size, ty, .. }) = (self.module, self.wanted);
        let (operands, (start, length)) = (module[site.function].body.operands(site.inst), span.bytes?);
        let within =
            u64::try_from(offset - start).ok().filter(|&at| at + u64::from(size) <= length.into())?;
        let Some(call) = module.call(site) else {
            let value = self.cx.peek::<Liveness>(site.function).values(module, operands[0]).constant();
            let is_whole = length == size && module.type_of(site.function, operands[0]) == ty;
            return is_whole.then(|| value.unwrap_or(operands[0]));
        };
        match (call.intrinsic()?, operands[1], ty) {
            (Intrinsic::Fill, Value::Int { value: 0, .. }, Type::Int(bits)) => Some(Value::int(bits, 0)),
            (Intrinsic::Fill, Value::Int { value: 0, .. }, Type::Pointer(0)) => Some(Value::Null(0)),
            (Intrinsic::Copy, Value::Global { id, offset, .. }, _) => {
                let is_fixed = module[id].is_constant && module[id].is_definitive;
                let is_fixed = is_fixed && !crate::device::may_be_rewritten(module, id);
                module[id].initial_value(within.checked_add_signed(offset).filter(|_| is_fixed)?, ty)
            }
            _ => None,
        }
    }

    /// Finds all writes that reach the point before `from`, here and in callers.
    fn outward(&mut self, scope: Scope, from: InstId) -> Option<()> {
        let (module, (root, offset)) = (self.module, scope.place?);
        if Object::at(scope.function, root)
            .is_some_and(|it| (it, offset) != (self.wanted.object, self.wanted.offset))
        {
            return Some(());
        }
        if !self.back(scope, smallvec![from])? || matches!(root, Root::Stack(_)) {
            return Some(());
        }
        for caller in known_callers(module, scope.function).filter(|_| scope.depth < DEPTH)? {
            let site = caller.callback.is_none().then_some(caller.site)?;
            self.steps = self.steps.checked_sub(1)?;
            if self.cx.peek::<Liveness>(site.function).contains(site.inst) {
                let place = match root {
                    Root::Argument(index) => {
                        place(module, site.function, caller.argument(module, index as usize)?)
                            .map(|(root, start)| (root, start + offset))
                    }
                    _ => scope.place,
                };
                self.outward(Scope { function: site.function, place, depth: scope.depth + 1 }, site.inst)?;
            }
        }
        Some(())
    }

    /// Finds the writes of one function that reach the points before `ends`, and says whether its entry does.
    fn back(&mut self, scope: Scope, ends: SmallVec<[InstId; 8]>) -> Option<bool> {
        let body = &self.module[scope.function].body;
        let live =
            self.module[scope.function].is_editable().then(|| self.cx.peek::<Liveness>(scope.function))?;
        let mut pending: SmallVec<[_; 8]> = ends.iter().map(|&end| (body[end].block, end.0)).collect();
        let (mut seen, mut reaches_entry) = (SmallVec::<[BlockId; 16]>::new(), false);
        // Only the instructions that the spans name can write to a stack slot. These are their numbers modulo 128.
        let is_private = matches!(self.wanted.object, Object::Stack(_))
            && !self.module.digest::<HasHiddenLoops>(scope.function).0;
        let listed = self.spans.iter().fold(0u128, |all, span| match span.effect {
            Effect::Write(site) | Effect::Handed(site) if site.function == scope.function => {
                all | 1 << (site.inst.0 % 128)
            }
            _ => all,
        });
        'blocks: while let Some((block, end)) = pending.pop() {
            for inst in (body.span(block).start..end).rev().map(InstId) {
                self.steps = self.steps.checked_sub(1)?;
                let may_matter = match body[inst].op {
                    Op::Store(_) | Op::Call | Op::Invoke if is_private => listed & 1 << (inst.0 % 128) != 0,
                    Op::Load(access) => !access.is_simple(),
                    op => matches!(
                        op,
                        Op::Store(_) | Op::Atomic(_) | Op::Call | Op::Invoke | Op::Fence | Op::Unknown
                    ),
                };
                if may_matter && !self.passes(scope, inst)? {
                    continue 'blocks;
                }
            }
            reaches_entry |= block == BlockId::ENTRY;
            for previous in body.predecessors(block).filter(|&previous| live.has_edge(previous, block)) {
                if !seen.contains(&previous) {
                    self.steps = self.steps.checked_sub(1)?;
                    seen.push(previous);
                    pending.push((previous, body.span(previous).end));
                }
            }
        }
        Some(reaches_entry)
    }

    /// Takes in what an instruction writes, and says whether what was there before may stay.
    fn passes(&mut self, scope: Scope, inst: InstId) -> Option<bool> {
        let (module, site) = (self.module, scope.function.at(inst));
        let is_global = matches!(self.wanted.object, Object::Global(_));
        match module[site].op {
            Op::Unknown => None,
            Op::Fence => (!is_global).then_some(true),
            op if op.access().is_some_and(|(access, _)| !access.is_simple()) => (!is_global).then_some(true),
            Op::Store(_) => self.passes_write(scope, site, 1),
            Op::Call | Op::Invoke => {
                let call = module.call(site).filter(|call| !call.has(Flags::RETURNS_TWICE))?;
                let is_quiet = call.has(Flags::NOSYNC)
                    || call.callee().is_some_and(|it| is_global && self.cx.get::<NoSync>(it));
                let is_transfer = matches!(call.intrinsic(), Some(Intrinsic::Copy | Intrinsic::Fill));
                (!is_global || is_quiet || is_transfer && !call.is_volatile()).then_some(())?;
                if self.spans.iter().any(|span| span.effect == Effect::Handed(site))
                    || self.may_name_writer(&call)
                {
                    return self.passes_callee(scope, &call);
                }
                self.passes_write(scope, site, 0)
            }
            _ => Some(true),
        }
    }

    fn passes_write(&mut self, scope: Scope, site: Site, address: usize) -> Option<bool> {
        let mut passes = true;
        for &span in self.spans.iter().filter(|span| span.effect == Effect::Write(site)) {
            let value = self.written(site, span)?;
            let pointer = self.module[site.function].body.operands(site.inst)[address];
            let start = scope
                .place
                .zip(span.bytes)
                .map(|((root, at), bytes)| (root, at + bytes.0 - self.wanted.offset));
            let is_sure = start.is_some() && place(self.module, site.function, pointer) == start;
            // A value that is not constant must be the one that this very call of the function computed last.
            let is_current = scope.depth == 0
                && is_sure
                && self.module[site.function].body.dominates(site.inst, self.load.inst);
            self.add(Some(value).filter(|value| is_current || !value.is_local())?)?;
            passes &= !is_sure;
        }
        Some(passes)
    }

    /// Whether a call may run code that writes the wanted global without being handed its address.
    fn may_name_writer(&mut self, call: &Call<'_>) -> bool {
        if !matches!(self.wanted.object, Object::Global(_)) {
            return false;
        }
        let live = self.cx.peek::<Liveness>(call.site.function);
        if !call_effects(self.cx, &live, call).at(Location::Other).contains(ModRef::WRITE) {
            return false;
        }
        call.callee().is_none_or(|callee| {
            let reached = self.cx.get::<Reachable>(callee);
            self.spans.iter().any(|span| match span.effect {
                Effect::Write(site) | Effect::Handed(site) => reached.may_hold(&site.function),
                Effect::Read => false,
            })
        })
    }

    fn passes_callee(&mut self, scope: Scope, call: &Call<'_>) -> Option<bool> {
        let module = self.module;
        // After an exception, any of the callee's writes may have been the last.
        let is_plain = module[call.site].op == Op::Call && scope.depth < DEPTH;
        let function = call.callee().filter(|&callee| is_plain && module[callee].is_exact())?;
        let is_listed = |span: &Span| span.effect == Effect::Write(call.site);
        (!self.spans.iter().any(is_listed)).then_some(())?;
        let through = |(index, &argument): (usize, &Value)| {
            let ((root, at), (from, start)) = (scope.place?, place(module, call.site.function, argument)?);
            crate::pointer::receiver(call, index).filter(|_| root == from)?;
            Some((Root::Argument(index as u32), at - start))
        };
        let named = match self.wanted.object {
            Object::Global(global) => Some((Root::Global(global), self.wanted.offset)),
            Object::Stack(_) => None,
        };
        let place = call.arguments().iter().enumerate().find_map(through).or(named);
        let returns = self.cx.peek::<Liveness>(function).returns(&module[function].body).collect();
        self.back(Scope { function, place, depth: scope.depth + 1 }, returns)
    }
}
