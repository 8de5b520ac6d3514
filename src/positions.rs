//! Positions and edits as users write and read them.

use crate::Error;
use crate::error::suggest;
use crate::ir::{Edit, FunctionId, Located, Module, Names, Port, Position, Site, Step, Target};
use crate::llvm::{Snapshot, demangle};

/// Text for a terminal, with control characters spelled as LLVM spells them.
pub fn printable(text: &str) -> String {
    let mut spelled = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\t' { spelled += &format!("\\{:02X}", c as u32) } else { spelled.push(c) }
    }
    spelled
}

/// The source-level name of the symbol that a position lies in, if that is mangled.
pub fn source_name(module: &Module, position: Position) -> Option<String> {
    match position {
        Position::Global(global) => demangle(&module[global].name),
        _ => demangle(&module[position.function()?].name),
    }
}

/// A symbol's name without the `@` and the quotes that LLVM may print round it.
fn bare(symbol: &str) -> &str {
    let name = symbol.strip_prefix('@').unwrap_or(symbol);
    name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(name)
}

fn unknown_symbol<'m>(what: &'static str, symbol: &str, names: impl Iterator<Item = &'m str>) -> Error {
    let spellings = names.flat_map(|name| {
        let plain = demangle(name);
        let shown = plain.as_ref().map_or_else(|| format!("@{name}"), |plain| format!("@{name} ({plain})"));
        let without_parameters =
            plain.as_deref().and_then(|plain| plain.split('(').next()).map(str::to_owned);
        without_parameters.into_iter().chain([name.to_owned()]).map(move |spelling| (spelling, shown.clone()))
    });
    let hint =
        suggest(bare(symbol), spellings).unwrap_or_else(|| "the module has no name like it".to_owned());
    Error::Unknown { what, name: symbol.to_owned(), hint }
}

pub fn defined_function(module: &Module, symbol: &str) -> Result<FunctionId, Error> {
    module.function_named(bare(symbol)).filter(|&function| module[function].is_defined()).ok_or_else(|| {
        unknown_symbol(
            "defined function",
            symbol,
            module.definitions().map(|function| &*module[function].name),
        )
    })
}

/// Reads `@f`, `@f:return`, `@f:arg0`, `@f:%name`, `@g` or `module`.
pub fn parse(snapshot: &Snapshot<'_>, text: &str) -> Result<Position, Error> {
    let module = snapshot.module();
    let function = |symbol| module.function_named(bare(symbol));
    let whole =
        function(text).map(Position::Function).or(module.global_named(bare(text)).map(Position::Global));
    if let Some(position) = (text == "module").then_some(Position::Module).or(whole) {
        return Ok(position);
    }
    // A name may have colons of its own.
    let mut splits = text.rmatch_indices(':').map(|(colon, _)| (&text[..colon], &text[colon + 1..]));
    let Some((function, part)) = splits.find_map(|(symbol, part)| Some((function(symbol)?, part))) else {
        let symbol =
            text.rsplit_once(':').filter(|split| !split.0.ends_with(':')).map_or(text, |split| split.0);
        let functions = module.functions().map(|function| &*module[function].name);
        let globals = module.globals().map(|global| &*module[global].name);
        return Err(unknown_symbol("symbol", symbol, functions.chain(globals)));
    };
    let parts = parts(snapshot, function);
    parts.iter().find(|known| known.0 == part).map(|known| known.1).ok_or_else(|| {
        let name = &module[function].name;
        let hint = suggest(part, parts.iter().map(|known| (known.0.clone(), format!("@{name}:{}", known.0))));
        let hint = hint.unwrap_or_else(|| format!("write @{name}:return, @{name}:argN or @{name}:%name"));
        Error::Unknown { what: "position", name: text.to_owned(), hint }
    })
}

/// All that may follow a function's name and a colon.
fn parts(snapshot: &Snapshot<'_>, function: FunctionId) -> Vec<(String, Position)> {
    let mut parts = vec![("return".to_owned(), Port::Return(function).position())];
    for index in 0..snapshot.module()[function].parameters.len() {
        let argument = function.argument(index);
        parts.extend(
            [format!("arg{index}"), snapshot.argument(argument)].map(|name| (name, argument.position())),
        );
    }
    for site in Site::within(snapshot.module(), Some(function)) {
        let names = snapshot.value(site).into_iter().chain([format!("#{}", site.inst.0)]);
        parts.extend(names.map(|name| (name, site.position())));
    }
    parts
}

/// What an edit does, and where.
pub fn describe(snapshot: &Snapshot<'_>, edit: &Edit) -> String {
    let name = |position| snapshot.position(position);
    let inst = |site: Site| format!("`{}` in {}", snapshot.text(site), name(site.function.position()));
    let step = |step: &Step| match *step {
        Step::ReplaceUses(function, value, _) => match value.inst() {
            Some(old) => format!("{step:?} at {}", inst(function.at(old))),
            None => format!("{step:?} in {}", name(function.position())),
        },
        Step::SetOperand(site, ..)
        | Step::SetCallee(site, _)
        | Step::Erase(site)
        | Step::Jump(site, _)
        | Step::DropUnwindEdge(site)
        | Step::Unreachable(site) => format!("{step:?} at {}", inst(site)),
        _ => format!("{step:?}"),
    };
    match edit {
        Edit::Annotate(target, annotation) => {
            let place = match *target {
                Target::Function(function) => name(function.position()),
                Target::Port(port) => name(port.position()),
                Target::Call(site) => inst(site),
                Target::CallResult(site) => format!("the result of {}", inst(site)),
                Target::CallArgument(site, index) => format!("argument {index} of {}", inst(site)),
            };
            format!("{annotation:?} on {place}")
        }
        Edit::Align(site, align) => format!("align {} on {}", align.bytes(), inst(*site)),
        Edit::Invariant(site) => format!("!invariant.load on {}", inst(*site)),
        Edit::AlignGlobal(global, align) => format!("align {} on {}", align.bytes(), name(global.position())),
        Edit::Specialize(variants) => {
            let functions = variants.iter().map(|(variant, _)| name(variant.function.position()));
            format!("variants of {}", functions.collect::<Vec<_>>().join(", "))
        }
        Edit::Rewrite(rewrite) => rewrite.steps.iter().map(step).collect::<Vec<_>>().join("; "),
    }
}
