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

/// How a mangled symbol may be written: as its source has it, with and without the parameters.
fn source_spellings(name: &str) -> Vec<String> {
    let Some(plain) = demangle(name) else { return Vec::new() };
    let short = plain.match_indices('(').map(|(open, _)| plain[..open].to_owned());
    short.filter(|short| !short.is_empty()).chain([plain.clone()]).collect()
}

/// The function with this symbol, or else the only one with this name in the source.
fn function(module: &Module, symbol: &str) -> Option<FunctionId> {
    let unquoted = symbol.strip_prefix('@').and_then(|name| module.function_named(name));
    unquoted.or_else(|| module.function_named(bare(symbol))).or_else(|| {
        let is_meant =
            |id: &FunctionId| source_spellings(&module[*id].name).iter().any(|name| name == bare(symbol));
        let mut meant = module.functions().filter(is_meant);
        meant.next().filter(|_| meant.next().is_none())
    })
}

fn unknown_symbol<'m>(what: &'static str, symbol: &str, names: impl Iterator<Item = &'m str>) -> Error {
    let spellings = names.flat_map(|name| {
        let shown = demangle(name).map_or_else(|| format!("@{name}"), |plain| format!("@{name} ({plain})"));
        source_spellings(name)
            .into_iter()
            .chain([name.to_owned()])
            .map(move |spelling| (spelling, shown.clone()))
    });
    let hint =
        suggest(bare(symbol), spellings).unwrap_or_else(|| "the module has no name like it".to_owned());
    Error::Unknown { what, name: symbol.to_owned(), hint }
}

pub fn defined_function(module: &Module, symbol: &str) -> Result<FunctionId, Error> {
    function(module, symbol).filter(|&function| module[function].is_defined()).ok_or_else(|| {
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
    let function = |symbol| function(module, symbol);
    let global = module.global_named(bare(text)).map(Position::Global);
    let whole = global.or_else(|| function(text).map(Position::Function));
    if let Some(position) = (text == "module").then_some(Position::Module).or(whole) {
        return Ok(position);
    }
    // A name may have colons of its own.
    let splits = text.rmatch_indices(':').map(|(colon, _)| (&text[..colon], &text[colon + 1..]));
    let mut splits = splits.filter(|(_, part)| !part.starts_with(':'));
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
