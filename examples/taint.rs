//! A taint analysis: finds input from outside that reaches a shell command or a format string.
//!
//!     cargo run --example taint -- opt program.bc --domains taint --remarks -o /dev/null
//!
//! A pointer and all that can be reached from it count as one value, whatever the field, the order of
//! instructions or the caller. Input that only steers a branch, or that passes through a call of an unknown
//! pointer, is not followed. So this finds bugs, and proves nothing.

use optimist::framework::{Attribute, Cx};
use optimist::ir::*;
use std::collections::HashMap;

optimist::plugin!("taint", domain());

fn domain() -> Domain {
    Domain::new("taint").fact::<Trusted>().fact::<Unspoiled>().rewrite(ReportSinks)
}

/// Functions that return input.
const RETURNS_INPUT: &[&str] = &["getenv", "getchar", "getc", "fgetc", "readline"];
/// Functions that write input through one argument.
const WRITES_INPUT: &[(&str, usize)] =
    &[("read", 1), ("recv", 1), ("recvfrom", 1), ("fread", 0), ("fgets", 0), ("getline", 0)];
/// Arguments that must not be input.
const SINKS: &[(&str, usize)] =
    &[("system", 0), ("popen", 0), ("execvp", 0), ("printf", 0), ("fprintf", 1), ("syslog", 1)];

/// The argument that a table gives for the function that is called.
fn listed(table: &[(&str, usize)], call: &Call<'_>) -> Option<usize> {
    let name = &call.function?.name;
    table.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

/// Whether a value holds no input, and points to none.
struct Trusted;

impl Attribute for Trusted {
    type Program = Module;
    type Key = Position;
    type State = bool;
    const NAME: &'static str = "trusted";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Unspoiled>();
    }

    fn update(value: Position, cx: &mut Cx<'_, Self>) -> bool {
        let module = cx.program();
        match value {
            Position::Value(site) => follow_instruction(site, cx),
            Position::Port(Port::Return(function)) => {
                for ret in module[function].body.returns() {
                    follow(module[function].body.operands(ret), "returns it", function.at(ret), cx);
                }
            }
            Position::Port(Port::Argument(Argument { function, index })) => {
                if module[function].name == "main" {
                    return cx.give_up("comes from the command line", None);
                }
                for caller in module.call_graph().callers(function) {
                    let passed = caller.argument(module, index as usize);
                    follow(passed.as_slice(), "is passed it", caller.site, cx);
                }
            }
            Position::Global(_) | Position::Function(_) | Position::Module => {}
        }
        if !cx.is_worst() && !cx.get::<Unspoiled>(value) {
            cx.lower(&false, "is written to", None);
        }
        true
    }
}

/// Takes on the taint of some values that the instruction at `site` uses.
fn follow(values: &[Value], reason: &'static str, site: Site, cx: &mut Cx<'_, Trusted>) {
    for source in values.iter().filter_map(|&value| Position::of(site.function, value)) {
        cx.inherit(source, reason, site);
    }
}

fn follow_instruction(site: Site, cx: &mut Cx<'_, Trusted>) {
    let module = cx.program();
    let Some(call) = module.call(site) else {
        return follow(module[site.function].body.operands(site.inst), "is computed from it", site, cx);
    };
    match call.callee().map(|callee| (callee, &module[callee])) {
        Some((_, callee)) if RETURNS_INPUT.contains(&&*callee.name) => drop(cx.give_up("is input", site)),
        Some((id, callee)) if callee.is_defined() => {
            cx.inherit(Port::Return(id).position(), "comes from a call", site);
        }
        _ => follow(call.arguments(), "is computed from it", site, cx),
    }
}

impl Fact for Trusted {
    const ABOUT: &'static str = "the value holds no input, and points to none";

    fn applies(module: &Module, position: Position) -> bool {
        position.ty(module) != Type::Void
    }
}

/// Whether no input is written through a pointer, or through one that is derived or loaded from it.
///
/// It is apart from [`Trusted`] so that a function that only reads a buffer does not carry one caller's
/// taint back to the others.
struct Unspoiled;

impl Attribute for Unspoiled {
    type Program = Module;
    type Key = Position;
    type State = bool;
    const NAME: &'static str = "unspoiled";

    fn reads(reads: &mut Reads<'_>) {
        reads.add::<Trusted>();
    }

    fn known(module: &Module, pointer: Position) -> Option<bool> {
        let is_constant = matches!(pointer, Position::Global(global) if module[global].is_constant);
        (is_constant || !pointer.ty(module).may_hold_pointer()).then_some(true)
    }

    fn update(pointer: Position, cx: &mut Cx<'_, Self>) -> bool {
        let module = cx.program();
        if let Position::Port(Port::Return(function)) = pointer {
            for caller in module.call_graph().callers(function) {
                cx.inherit(caller.site.position(), "is returned", caller.site);
            }
        }
        for &(site, operand) in module.summary::<Uses>().0.get(&pointer).into_iter().flatten() {
            follow_use(site, operand, cx);
        }
        true
    }
}

/// Looks at an instruction that has the pointer as one of its operands.
fn follow_use(site: Site, operand: usize, cx: &mut Cx<'_, Unspoiled>) {
    let module = cx.program();
    let operands = module[site.function].body.operands(site.inst);
    match (module[site].op, module.call(site)) {
        (Op::Store(_), _) if operand == 1 => write(&operands[..1], site, cx),
        (Op::Store(_), _) => {
            let holder = Position::of(site.function, operands[1]);
            holder.into_iter().for_each(|holder| cx.inherit(holder, "is stored", site));
        }
        (Op::Return, _) => cx.inherit(Port::Return(site.function).position(), "is returned", site),
        (_, None) => cx.inherit(site.position(), "leads to another pointer", site),
        (_, Some(call)) if listed(WRITES_INPUT, &call) == Some(operand) => {
            cx.give_up("is filled with input", site);
        }
        (_, Some(call)) => match call.callee().map(|callee| (callee, &module[callee])) {
            Some((id, callee)) if callee.is_defined() && operand < callee.parameters.len() => {
                cx.inherit(id.argument(operand).position(), "is passed on", site);
            }
            // A library function, such as `strcpy`, may copy any argument into one that it can write through.
            Some((_, callee))
                if operand < callee.parameters.len()
                    && call.parameter_access(operand).contains(ModRef::WRITE) =>
            {
                write(&operands[..operand], site, cx);
                write(&call.arguments()[operand + 1..], site, cx);
            }
            _ => {}
        },
    }
}

fn write(values: &[Value], site: Site, cx: &mut Cx<'_, Unspoiled>) {
    let mut written = values.iter().filter_map(|&value| Position::of(site.function, value));
    if !cx.is_worst() && written.any(|value| !cx.get::<Trusted>(value)) {
        cx.lower(&false, "has it written through it", site);
    }
}

impl Fact for Unspoiled {
    const ABOUT: &'static str = "no input is written through the pointer";

    fn applies(module: &Module, position: Position) -> bool {
        position.ty(module).may_hold_pointer()
    }
}

/// For each pointer, the instructions that use it, and as which operand.
struct Uses(HashMap<Position, Vec<(Site, usize)>>);

impl Summary for Uses {
    fn scan(module: &Module) -> Self {
        let mut uses = HashMap::<_, Vec<_>>::new();
        for site in module.definitions().flat_map(|function| Site::within(module, Some(function))) {
            for (operand, &value) in module[site.function].body.operands(site.inst).iter().enumerate() {
                if let Some(used) = Position::of(site.function, value) {
                    uses.entry(used).or_default().push((site, operand));
                }
            }
        }
        Uses(uses)
    }
}

/// Asks only about the sinks, so only values that can reach one are looked at.
struct ReportSinks;

fn sinks(module: &Module, function: FunctionId) -> impl Iterator<Item = (Call<'_>, Position)> {
    module.calls(function).filter_map(move |call| {
        Some((call, Position::of(function, *call.arguments().get(listed(SINKS, &call)?)?)?))
    })
}

impl Rewriter for ReportSinks {
    fn seed(&self, solver: &mut Solver<'_>) {
        let module = solver.program();
        solver.seed::<Trusted>(module.definitions().flat_map(|f| sinks(module, f)).map(|sink| sink.1));
    }

    // Not `plan_function`, which leaves out the `optnone` functions of a debug build.
    fn plan_module(&self, solution: &Solution<'_>, plan: &mut Plan) {
        let module = solution.program();
        let all = module.definitions().flat_map(|function| sinks(module, function));
        for (call, argument) in all.filter(|sink| !solution.get::<Trusted>(sink.1)) {
            let message = format!("input reaches {}", call.function.map_or("", |sink| &sink.name));
            let mut remark = Remark::new(RemarkKind::Analysis, "taint", call.site.position(), message);
            let chain = solution.chain(solution.registry().node::<Trusted>(module, argument));
            remark.notes.extend(chain.filter_map(|(_, cause)| Some((cause.place?, cause.reason.into()))));
            plan.remarks.push(remark);
        }
    }
}

#[cfg(test)]
mod tests {
    use optimist::testing::Case;

    const LIBRARY: &str = "
        target triple = \"x86_64-pc-linux-gnu\"
        declare ptr @getenv(ptr)  declare i64 @read(i32, ptr, i64)  declare i32 @system(ptr)
        declare ptr @strcpy(ptr, ptr)  declare i32 @puts(ptr)
        @name = constant [2 x i8] c\"X\\00\"";

    /// The first and last line of each remark.
    fn found(ir: &str) -> Vec<String> {
        let remarks = Case::new(super::domain(), &format!("{LIBRARY}\n{ir}")).remarks();
        let ends =
            |text: &String| format!("{}{}", text.lines().next().unwrap(), text.lines().last().unwrap());
        remarks.iter().map(ends).collect()
    }

    #[test]
    fn input_is_followed_through_returns_copies_globals_and_arguments() {
        let ir = "
            @buffer = internal global [64 x i8] zeroinitializer
            define internal ptr @setting() { %s = call ptr @getenv(ptr @name)  ret ptr %s }
            define void @load() { %s = call ptr @setting()  call ptr @strcpy(ptr @buffer, ptr %s)  ret void }
            define internal void @run(ptr %line) { %status = call i32 @system(ptr %line)  ret void }
            define void @start() { call void @run(ptr @buffer)  ret void }";
        assert_eq!(found(ir), ["@run:%status: input reaches system [taint]  @setting:%s: is input"]);
    }

    #[test]
    fn a_callee_can_fill_a_buffer_that_a_struct_points_to() {
        let ir = "
            define void @fill(ptr %request) {
              %data = load ptr, ptr %request
              %size = call i64 @read(i32 0, ptr %data, i64 8)
              ret void
            }
            define void @serve() {
              %request = alloca ptr  %data = alloca [8 x i8]
              store ptr %data, ptr %request
              call void @fill(ptr %request)
              %status = call i32 @system(ptr %data)
              ret void
            }";
        let expected = "@serve:%status: input reaches system [taint]  @fill:%size: is filled with input";
        assert_eq!(found(ir), [expected]);
    }

    #[test]
    fn a_shared_reader_does_not_spread_taint() {
        let ir = "
            define internal void @log(ptr %text) { call i32 @puts(ptr %text)  ret void }
            define void @f() {
              %input = call ptr @getenv(ptr @name)  %fixed = alloca [8 x i8]
              call ptr @strcpy(ptr %fixed, ptr @name)
              call void @log(ptr %input)  call void @log(ptr %fixed)
              call i32 @system(ptr %fixed)
              ret void
            }";
        assert_eq!(found(ir), [""; 0]);
    }
}
