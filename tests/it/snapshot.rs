//! What the reader makes of a module, where no rule shows it plainly.

use optimist::LlvmModule;
use optimist::framework::Workers;
use optimist::ir::{InstId, Module, Op, Value};
use optimist::llvm::Snapshot;

fn read(text: &str, inspect: impl Fn(&Module)) {
    let mut llvm = LlvmModule::parse(text, "test").unwrap();
    for threads in [1, 3] {
        inspect(Snapshot::take(&mut llvm, &Workers::new(threads).unwrap()).module());
    }
}

#[test]
fn a_symbol_has_hidden_uses_just_if_a_constant_hides_it() {
    let text = "
        @plain = internal global [2 x i32] zeroinitializer
        @initial = internal global i32 0
        @aliased = internal global [2 x i32] zeroinitializer
        @summed = internal global i32 0
        @table = global { i8, [1 x ptr] } { i8 0, [1 x ptr] [ptr getelementptr (i8, ptr @initial, i64 1)] }
        @alias = alias i32, getelementptr (i8, ptr @aliased, i64 4)
        @chosen = ifunc void (), ptr @resolver
        define internal ptr @resolver() { ret ptr null }
        define internal void @called() { ret void }
        define internal void @packed() { ret void }
        define internal void @moved() { ret void }
        define internal void @prefixed() { ret void }
        define internal i32 @personality(...) { ret i32 0 }
        define void @f(ptr %p) prefix ptr @prefixed personality ptr @personality {
          call void @called()
          store ptr @called, ptr getelementptr (i8, ptr @plain, i64 4)
          store { ptr } { ptr @packed }, ptr %p
          store ptr getelementptr (i8, ptr @moved, i64 1), ptr @alias
          store i64 add (i64 ptrtoint (ptr @summed to i64), i64 1), ptr %p
          ret void
        }";
    read(text, |module| {
        let functions = module.functions().map(|id| (&module[id].name, module[id].has_hidden_uses));
        let globals = module.globals().map(|id| (&module[id].name, module[id].has_hidden_uses));
        let shown: Vec<_> = functions.chain(globals).filter(|one| !one.1).map(|one| one.0).collect();
        assert_eq!(shown, ["called", "plain"]);
    });
}

#[test]
fn an_address_with_a_scalable_step_keeps_its_operands_once() {
    let text = "
        @g = internal global i32 0
        define void @f(i64 %i) {
          %whole = getelementptr <vscale x 2 x i32>, ptr @g, i64 %i
          %parts = getelementptr { i8, [4 x <3 x i16>] }, ptr %whole, i64 1, i32 1, i64 %i, i64 2
          ret void
        }";
    read(text, |module| {
        let body = &module[module.function_named("f").unwrap()].body;
        assert_eq!((body[InstId(0)].op, body.operands(InstId(0)).len()), (Op::Pure, 2));
        assert_eq!(body.references().len(), 1);
        assert_eq!(body.users(Value::Argument(0)), [InstId(0), InstId(1)]);
        let gep = body.gep(InstId(1));
        assert_eq!(gep.offset, 40 + 8 + 4);
        assert_eq!(gep.terms().collect::<Vec<_>>(), [(Value::Argument(0), 8)]);
    });
}
