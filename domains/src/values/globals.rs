//! What a load from a global may give.
//!
//! A constant gives its initializer. An internal global that is only ever loaded and stored directly, each
//! part with one type, holds its initializer or something that live code stores there. No order of
//! execution is assumed, so that is true with threads and signal handlers too.

use super::evaluate::Scope;
use super::{Evaluation, Values};
use crate::device;
use optimist_framework::lattice::Row;
use optimist_framework::{Attribute, Cx, Facts, Lattice};
use optimist_ir::*;
use serde_json::Value as Json;

/// A table with more elements than this is not looked through.
const TABLE: i64 = 16;
/// A global with more parts than this is not followed.
const CELLS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Cell {
    offset: i64,
    size: i64,
    ty: Type,
}

#[derive(Default)]
struct Tracked {
    cells: Vec<Cell>,
    /// Each store, with its cell.
    stores: Vec<(Site, usize)>,
}

impl Tracked {
    fn add(&mut self, module: &Module, site: Site, address: Value, offset: i64) -> Option<()> {
        let operands = module[site.function].body.operands(site.inst);
        let (access, ty) = match module[site].op {
            Op::Load(access) => (access, module[site].ty),
            Op::Store(access) if operands[1] == address && operands[0] != address => {
                (access, module.type_of(site.function, operands[0]))
            }
            _ => return None,
        };
        let cell = Cell { offset, size: access.bytes().filter(|_| !access.volatile)? as i64, ty };
        let end = offset.checked_add(cell.size)?;
        let place =
            self.cells.iter().position(|other| other.offset < end && offset < other.offset + other.size);
        let place = place.unwrap_or_else(|| {
            self.cells.push(cell);
            self.cells.len() - 1
        });
        self.stores.extend(matches!(module[site].op, Op::Store(_)).then_some((site, place)));
        (self.cells[place] == cell && place < CELLS).then_some(())
    }
}

/// By global, its accesses, if all are plain.
struct Accesses(Vec<Option<Tracked>>);

impl Summary for Accesses {
    fn scan(module: &Module) -> Self {
        let is_private =
            |global: &Global| !global.has_hidden_uses && !global.is_constant && global.is_definitive;
        let mut all: Vec<_> =
            module.globals().map(|global| is_private(&module[global]).then(Tracked::default)).collect();
        for function in module.functions() {
            for &(inst, address) in module[function].body.references() {
                if let Value::Global { id, offset, .. } = address
                    && let Some(tracked) = &mut all[id.index()]
                    && tracked.add(module, function.at(inst), address, offset).is_none()
                {
                    all[id.index()] = None;
                }
            }
        }
        Accesses(all)
    }
}

fn initial(module: &Module, global: GlobalId, offset: i64, ty: Type) -> Values {
    let is_sure = module[global].is_definitive && !device::may_be_rewritten(module, global);
    let value = u64::try_from(offset)
        .ok()
        .filter(|_| is_sure)
        .and_then(|offset| module[global].initial_value(offset, ty));
    value.map_or(Values::Any, |value| Values::of_constant(module, value))
}

pub(super) fn load<'m>(
    facts: &mut impl Facts<'m, Module>,
    global: GlobalId,
    offset: i64,
    ty: Type,
    scope: Scope,
) -> Values {
    let module = facts.program();
    if module[global].is_constant {
        return initial(module, global, offset, ty);
    }
    let tracked = module.summary::<Accesses>().0[global.index()].as_ref().filter(|_| scope == Scope::Module);
    let cell = tracked
        .and_then(|tracked| tracked.cells.iter().position(|cell| cell.offset == offset && cell.ty == ty));
    cell.map_or(Values::Any, |cell| facts.get::<Contents>(global).get(cell))
}

/// What a load through `address` may give, if that picks an element of a small constant table.
/// Any other element would lie outside the table, where the load is undefined.
#[inline]
pub(super) fn load_from_table(module: &Module, body: &Body, address: InstId, ty: Type) -> Values {
    let elements = || {
        let gep = (body[address].op == Op::Gep && body[address].flags.contains(InstFlags::INBOUNDS))
            .then(|| body.gep(address))?;
        let Value::Global { id, offset, .. } = gep.base else { return None };
        let scale = gep.terms().next().filter(|_| gep.terms().len() == 1 && module[id].is_constant)?.1;
        let (first, size) = (
            offset.checked_add(gep.offset)?.checked_rem_euclid(scale)?,
            i64::try_from(module[id].size).ok()?,
        );
        let offsets = (scale > 0 && first < size && size / scale <= TABLE)
            .then(|| (first..size).step_by(scale as usize))?;
        Some(offsets.fold(Values::None, |all, offset| all.meet(&initial(module, id, offset, ty))))
    };
    elements().unwrap_or(Values::Any)
}

/// The values that each part of an internal global may hold.
pub struct Contents;

impl Attribute for Contents {
    type Program = Module;
    type Key = GlobalId;
    type State = Row<Values>;
    const NAME: &'static str = "contents";
    const WIDEN_AFTER: u32 = 4;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Evaluation>();
    }

    fn update(global: GlobalId, cx: &mut Cx<'_, Self>) -> Row<Values> {
        let module = cx.program();
        let Some(Tracked { cells, stores }) = &module.summary::<Accesses>().0[global.index()] else {
            return cx.give_up("is used by more than plain loads and stores", None);
        };
        let mut held: Vec<_> =
            cells.iter().map(|cell| initial(module, global, cell.offset, cell.ty)).collect();
        cx.lower(&held[..].into(), "has an initializer", None);
        for &(site, cell) in stores {
            if !held[cell].is_worst()
                && let live = cx.peek::<Evaluation>(site.function)
                && live.contains(site.inst)
            {
                held[cell] =
                    held[cell].meet(&live.values(module, module[site.function].body.operands(site.inst)[0]));
                cx.lower(&held[..].into(), "is stored to", site);
            }
        }
        Row::best()
    }
}

impl Fact for Contents {
    const ABOUT: &'static str = "the values that each part of an internal global may hold";

    fn applies(module: &Module, global: GlobalId) -> bool {
        module.summary::<Accesses>().0[global.index()].is_some()
    }

    fn show(names: &dyn Names, global: GlobalId, held: &Row<Values>) -> Json {
        let module = names.module();
        let cells = module.summary::<Accesses>().0[global.index()].iter().flat_map(|tracked| &tracked.cells);
        cells
            .enumerate()
            .map(|(place, cell)| (format!("+{}", cell.offset), held.get(place).describe(module)))
            .collect()
    }
}
