//! Worst-case stack depth: how many bytes a call of each function can need, and along which calls.
//!
//!     cargo run --example stack_depth -- facts firmware.bc --domains stack
//!     cargo run --example stack_depth -- why firmware.bc stack-depth @main
//!
//! A frame is the function's stack slots and [`OVERHEAD`]. Registers are spilled after the IR is gone, so
//! run it on optimized IR, and set that allowance for your target.

use optimist::core::values::Liveness;
use optimist::framework::lattice::Rising;
use optimist::framework::{Attribute, Cx, Lattice};
use optimist::ir::*;

optimist::plugin!("stack_depth", domain());

fn domain() -> Domain {
    Domain::new("stack").annotate::<StackDepth>()
}

/// The bytes that each call takes for its return address and saved registers.
const OVERHEAD: u64 = 64;
/// The function attribute that holds a bound. Given on a declaration, it is believed.
const KEY: &str = "stack-depth";

/// The most stack that a call of the function uses, its callees' included.
struct StackDepth;

impl Attribute for StackDepth {
    type Program = Module;
    type Key = FunctionId;
    /// It starts at zero and rises. On a cycle of calls it would rise for ever, so the solver widens it to
    /// "no bound".
    type State = Rising;
    const NAME: &'static str = KEY;
    const WIDEN_AFTER: u32 = 100;

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Liveness>();
    }

    fn known(module: &Module, function: FunctionId) -> Option<Rising> {
        let function = &module[function];
        let stated = function.signature.function().string(KEY).and_then(|bytes| bytes.parse().ok());
        match function.intrinsic {
            _ if function.is_defined() && function.linkage != Linkage::Replaceable => None,
            // These may become calls of `memcpy` and `memset`.
            Some(Intrinsic::Copy | Intrinsic::Fill) => Some(Rising(OVERHEAD)),
            Some(_) => Some(Rising(0)),
            None => Some(stated.map_or(Rising::worst(), Rising)),
        }
    }

    fn update(function: FunctionId, cx: &mut Cx<'_, Self>) -> Rising {
        // The built-in liveness leaves out dead code, and knows the targets of many indirect calls.
        let (module, live) = (cx.program(), cx.get::<Liveness>(function));
        let (body, mut frame) = (&module[function].body, OVERHEAD);
        for (id, inst) in live.insts(body) {
            if let Op::Alloca { size, align } = inst.op {
                if size == Access::UNKNOWN_SIZE || body.cfg().on_cycle(inst.block) {
                    return cx.give_up("has a frame of varying size", function.at(id));
                }
                frame = frame.next_multiple_of(align.bytes()) + u64::from(size);
            }
        }

        cx.acquit();
        cx.lower(&Rising(frame), "has its own frame", None);

        let (components, mut callees) = (module.call_graph().components(), Vec::new());
        for call in live.calls(module, function) {
            let Some(targets) = live.targets(module, &call) else {
                return cx.give_up("calls unknown code", call.site);
            };
            for target in targets {
                if components.of(target.index()) == components.of(function.index()) {
                    return cx.give_up("is on a cycle of calls", call.site);
                }
                callees.push((cx.get::<Self>(target), target, call.site));
            }
        }
        let Some((_, deepest, site)) = callees.into_iter().max() else { return Rising(frame) };
        // `lower` blames the state that was read last, so `why` shows the deepest path.
        let depth = Rising(cx.get::<Self>(deepest).0.saturating_add(frame));
        cx.lower(&depth, "adds the depth of a callee", site);
        depth
    }
}

impl Fact for StackDepth {
    const ABOUT: &'static str = "the most bytes of stack that a call of the function uses";

    fn show(_: &dyn Names, _: FunctionId, depth: &Rising) -> optimist::Json {
        depth.0.into()
    }

    fn annotate(module: &Module, function: FunctionId, depth: &Rising, plan: &mut Plan) {
        let bytes = depth.0.to_string();
        if module[function].signature.function().string(KEY) != Some(&bytes) {
            plan.annotate(Target::Function(function), Annotation::String(KEY, bytes.into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use optimist::testing::Case;

    #[test]
    fn a_function_needs_its_frame_and_its_deepest_live_call() {
        let ir = r#"
            declare void @driver() "stack-depth"="200"
            define void @small() { %b = alloca [16 x i8]  ret void }
            define void @large() { %b = alloca [1000 x i8]  call void @driver()  ret void }
            define void @huge() { %b = alloca [9000 x i8]  ret void }
            define void @main() {
              call void @large()  call void @small()  br i1 false, label %never, label %end
            never: call void @huge()  br label %end
            end: ret void
            }"#;
        let case = Case::new(super::domain(), ir);
        case.expect(
            "@small stack-depth(80)
             @large stack-depth(1264)
             @huge stack-depth(9064)
             @main stack-depth(1328)",
        );
        assert!(case.optimized().contains(r#""stack-depth"="1328""#));
        let why = case.why("stack-depth", "@main");
        assert!(why.contains("call void @driver()") && !why.contains("call void @small()"), "{why}");
    }

    #[test]
    fn recursion_unknown_code_and_varying_frames_have_no_bound() {
        let ir = "
            declare void @outside()
            @self = constant ptr @indirect
            define void @direct() { call void @direct()  ret void }
            define void @indirect() { %f = load ptr, ptr @self  call void %f()  ret void }
            define void @leaves() { call void @outside()  ret void }
            define void @varying(i64 %n) { %b = alloca i8, i64 %n  ret void }
            define void @repeated() { br label %again  again: %b = alloca i8  br label %again }";
        Case::new(super::domain(), ir).expect("");
    }
}
