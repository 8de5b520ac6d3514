//! Hands a region the fields of its struct as captures of their own.
//!
//! flang's regions have one capture, a stack slot that holds the addresses of the variables. Each of those would
//! count as escaped. Nothing writes the slot while the region runs, so its fields may as well be read before.

use crate::code::{Code, NULL, POINTER, int};
use crate::entries::Entries;
use crate::regions::{Handovers, Region, argument};
use optimist_domains::pointer::{Next, Pointers, Root, Use, for_each_use};
use optimist_domains::values::Live;
use optimist_framework::Lattice;
use optimist_ir::*;

/// The runtime passes up to 64 captures (`invokeMicrotask` in Parallelism.cpp), and the struct stays the first.
const MOST_FIELDS: i64 = 63;
/// The number of the body's parameter that receives the struct.
const STRUCT: u32 = 2;

struct Packed {
    site: Site,
    body: FunctionId,
    /// The struct.
    slot: InstId,
    /// The body's loads, each with the number of its field.
    loads: Vec<(InstId, i64)>,
    fields: i64,
}

/// The loads from a body's struct, if it does nothing else with it and each is of one whole pointer.
fn loads(module: &Module, body: FunctionId) -> Option<Vec<(InstId, i64)>> {
    let (pointers, mut loads) = (module.digest::<Pointers>(body), Vec::new());
    for_each_use(module, body, &Live::worst(), Value::Argument(STRUCT), |site, pointer, used| {
        let is_plain = matches!(used, Use::Access(access, ModRef::READ) if access.is_simple());
        let offset = pointers.trace(module, pointer).in_argument().map(|(_, offset)| offset);
        let field = offset.filter(|it| it % 8 == 0 && (0..MOST_FIELDS).contains(&(it / 8)));
        loads.push(field.filter(|_| is_plain && module[site].ty == POINTER).map(|it| (site.inst, it / 8)));
        Next::Continue
    });
    loads.into_iter().collect()
}

/// The stack slot that is a region's only capture, if its function only fills it and hands it to that region.
fn slot(module: &Module, function: FunctionId, body: FunctionId) -> Option<InstId> {
    let (handovers, pointers) = (module.digest::<Handovers>(function), module.digest::<Pointers>(function));
    let is_handover = |store| handovers.receivers(store) == Some(&[body.argument(STRUCT as usize)]);
    let mut stores = module[function].body.inst_ids().filter(|&inst| is_handover(inst));
    let store = stores.next().filter(|_| stores.next().is_none())?;
    let (Root::Stack(slot), 0) = pointers.trace(module, module[function].body.operands(store)[0]).place()?
    else {
        return None;
    };
    let mut is_only_filled = true;
    for_each_use(module, function, &Live::worst(), Value::Inst(slot), |site, _, used| {
        is_only_filled &= site.inst == store || matches!(used, Use::Access(_, ModRef::WRITE));
        Next::Continue
    });
    is_only_filled.then_some(slot)
}

impl Packed {
    fn of(module: &Module, body: FunctionId) -> Option<Packed> {
        let entries = Entries::of(module);
        let is_ours =
            module[body].name.contains(super::OUTLINED) && !entries.is_open(body) && !entries.is_opaque(body);
        let (true, &[edge]) = (is_ours, entries.to(body)) else { return None };
        let region = Region::of(module, &module.call(edge.site)?)?;
        let has_struct = region.is_callable(module) && module[body].parameters[2..] == [POINTER];
        (has_struct && region.wrapper().is_none() && module[edge.site.function].is_editable())
            .then_some(())?;
        let (slot, loads) = (slot(module, edge.site.function, body)?, loads(module, body)?);
        let fields = loads.iter().map(|load| load.1 + 1).max()?;
        let Op::Alloca { size, .. } = module[edge.site.function.at(slot)].op else { return None };
        (8 * fields <= size.into()).then_some(Packed { site: edge.site, body, slot, loads, fields })
    }

    fn pass(&self, code: &mut Code<'_>) {
        let (function, at, count) = (self.site.function, self.site.into(), self.fields + 1);
        let array = code.step(Step::Alloca { function, size: 8 * count as u64, align: Align::of(8) });
        let array = code.step(Step::CastPointer(array, POINTER));
        code.insert(at, New::Store(NULL, array, None));
        for field in 0..self.fields {
            let from = code.insert(at, New::Offset(function.at(self.slot).into(), int(32, 8 * field)));
            let to = code.insert(at, New::Offset(array, int(32, 8 * (field + 1))));
            let value = code.insert(at, New::Load(POINTER, from));
            code.insert(at, New::Store(value, to, None));
        }
        code.step(Step::SetOperand(self.site, argument::CAPTURES, array));
        code.step(Step::SetOperand(self.site, argument::COUNT, int(64, count)));
        code.build(Build::PromoteSlots(function));
    }

    fn receive(&self, code: &mut Code<'_>) {
        let body = code.build(Build::AddParameters(self.body, self.fields as u32));
        for &(load, field) in &self.loads {
            let parameter = code.build(Build::Parameter(body, STRUCT + 1 + field as u32));
            code.replace(self.body.at(load), parameter);
        }
    }
}

/// The edit for all of a module's regions. A body that starts a region is made anew only after its own code has
/// changed.
pub(super) fn unpack(module: &Module) -> Option<Edit> {
    let regions: Vec<_> = module.definitions().filter_map(|body| Packed::of(module, body)).collect();
    let mut code = Code::new(module);
    regions.iter().for_each(|region| region.pass(&mut code));
    regions.iter().for_each(|region| region.receive(&mut code));
    (!regions.is_empty()).then_some(Edit::Rewrite(code.rewrite))
}
