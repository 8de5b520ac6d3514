//! The objects that a parameter may point into.

use crate::pointer::{Pointers, Root};
use crate::ports::{NoUndef, is_closed, passed};
use crate::values::{Liveness, known_callers};
use optimist_framework::lattice::BoundedSet;
use optimist_framework::{Attribute, Cx, Flow, Lattice};
use optimist_ir::*;
use serde_json::Value as Json;

/// A piece of memory that is told apart from all others by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Object {
    /// What an `alloca` makes, in any call of its function.
    Stack(Site),
    /// A global variable.
    Global(GlobalId),
}

impl Object {
    /// The object at a root, if that is one.
    #[inline]
    pub fn at(function: FunctionId, root: Root) -> Option<Object> {
        match root {
            Root::Stack(inst) => Some(Object::Stack(function.at(inst))),
            Root::Global(global) => Some(Object::Global(global)),
            _ => None,
        }
    }

    fn position(self) -> Position {
        match self {
            Object::Stack(site) => site.position(),
            Object::Global(global) => global.position(),
        }
    }
}

/// The root of a pointer and its distance from it, if both are always the same.
#[inline]
pub(super) fn place(module: &Module, function: FunctionId, pointer: Value) -> Option<(Root, i64)> {
    module.digest::<Pointers>(function).trace(module, pointer).place()
}

/// The objects that a parameter may point into, each with the offset; LLVM's `AAUnderlyingObjects`.
pub struct Objects;

impl Attribute for Objects {
    type Program = Module;
    type Key = Argument;
    type State = BoundedSet<(Object, i64), 8>;
    const NAME: &'static str = "objects";
    const FLOW: Flow = Flow::Down;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>().beside::<NoUndef>();
    }

    fn known(module: &Module, argument: Argument) -> Option<Self::State> {
        let is_open = Self::applies(module, argument) && !is_closed(module, argument.into());
        let callers = known_callers(module, argument.function).filter(|_| is_open);
        // Most parameters get a pointer that was loaded or returned, which is cheaper to see than a node is.
        let is_hopeless = |caller: &Caller| match caller.argument(module, argument.index as usize) {
            Some(Value::Inst(inst)) => {
                matches!(module[caller.site.function.at(inst)].op, Op::Load(_) | Op::Call)
            }
            pointer => matches!(pointer, None | Some(Value::Null(_))),
        };
        callers.is_none_or(|callers| callers.iter().take(8).any(is_hopeless)).then(Self::State::worst)
    }

    fn update(argument: Argument, cx: &mut Cx<'_, Self>) -> Self::State {
        let module = cx.program();
        for &caller in module.call_graph().callers(argument.function) {
            let (site, function) = (caller.site, caller.site.function);
            if !cx.peek::<Liveness>(function).contains(site.inst) {
                continue;
            }
            cx.acquit();
            let pointer = passed(module, argument, caller).filter(|_| caller.callback.is_none());
            let found = match pointer.and_then(|pointer| place(module, function, pointer)) {
                Some((Root::Argument(index), offset)) => {
                    let outer = cx.get::<Self>(function.argument(index as usize));
                    outer.members().map(|all| all.iter().map(|&(object, at)| (object, at + offset)).collect())
                }
                Some((root, offset)) => {
                    Object::at(function, root).map(|it| [(it, offset)].into_iter().collect())
                }
                None => None,
            };
            cx.lower(&found.unwrap_or_else(Self::State::worst), "is passed a pointer", site);
            if cx.is_worst() {
                break;
            }
        }
        Self::State::best()
    }
}

impl Fact for Objects {
    const ABOUT: &'static str = "the stack slots and globals that a pointer argument may point into";

    fn applies(module: &Module, argument: Argument) -> bool {
        module.port_type(argument.into()).is_pointer()
    }

    fn show(names: &dyn Names, _: Argument, objects: &Self::State) -> Json {
        let all = objects.members().into_iter().flatten();
        let all: Vec<_> =
            all.map(|&(object, offset)| format!("{}{offset:+}", names.position(object.position()))).collect();
        if all.is_empty() { Json::Null } else { all.into() }
    }
}
