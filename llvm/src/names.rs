//! Names, source lines and remarks. They are rarely needed, so they stay in LLVM until then.

use crate::{Snapshot, c_string, name_of, take_message, text};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use optimist_ir::{Argument, BlockId, FunctionId, Module, Names, Position, Remark, Site, Type};
use std::ffi::c_char;

unsafe extern "C" {
    fn optimist_demangle(name: *const c_char) -> *mut c_char;
    fn optimist_wants_remarks(module: LLVMModuleRef) -> bool;
    fn optimist_remark(kind: u32, id: *const c_char, message: *const u8, size: usize, at: LLVMValueRef);
}

/// A C++ or Rust symbol as its source spells it, if it is mangled.
pub fn demangle(symbol: &str) -> Option<String> {
    let plain = match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => format!("{rust:#}"),
        // SAFETY: the shim allocates the result.
        Err(_) => unsafe { take_message(optimist_demangle(c_string(symbol).as_ptr())) },
    };
    (plain != symbol).then_some(plain)
}

/// The names of one function's instructions and blocks.
pub(crate) struct LocalNames {
    arguments: Vec<String>,
    values: Vec<Option<String>>,
    blocks: Vec<String>,
}

impl Snapshot<'_> {
    fn local<R>(&self, function: FunctionId, pick: impl FnOnce(&LocalNames) -> R) -> R {
        pick(self.names.borrow_mut().entry(function).or_insert_with(|| self.number(function)))
    }

    /// LLVM numbers the nameless arguments, blocks and results of a function in one sequence.
    fn number(&self, function: FunctionId) -> LocalNames {
        let (handle, body) = (self.handles.function(function), &self.module[function].body);
        let mut numbers = 0..;
        // SAFETY (here and below): the snapshot keeps the module from changing, so its handles are live.
        let mut name = |value| match unsafe { name_of(value) } {
            name if name.is_empty() => format!("%{}", numbers.next().unwrap_or(0)),
            name => format!("%{name}"),
        };
        let parameters = 0..self.module[function].parameters.len() as u32;
        let arguments = parameters.map(|index| name(unsafe { LLVMGetParam(handle, index) })).collect();
        let mut names = LocalNames { arguments, values: Vec::new(), blocks: Vec::new() };
        for block in body.blocks() {
            let last = self.handles.inst(function.at(body.terminator(block)));
            names.blocks.push(name(unsafe { LLVMBasicBlockAsValue(LLVMGetInstructionParent(last)) }));
            for inst in body.block(block) {
                names
                    .values
                    .push((body[inst].ty != Type::Void).then(|| name(self.handles.inst(function.at(inst)))));
            }
        }
        names
    }

    /// A parameter's name as LLVM prints it, such as `%p`.
    pub fn argument(&self, argument: Argument) -> String {
        self.local(argument.function, |names| names.arguments[argument.index as usize].clone())
    }

    /// A remark's message, with its identifier and a line for each note.
    pub fn render(&self, remark: &Remark) -> String {
        let notes = remark
            .notes
            .iter()
            .map(|(site, note)| format!("\n  {}: {note}", self.locate(Position::Value(*site))));
        format!("{} [{}]{}", remark.message, remark.id, notes.collect::<String>())
    }

    /// The source line of a position, or without debug info, the position itself.
    pub fn locate(&self, position: Position) -> String {
        self.source(position).unwrap_or_else(|| self.position(position))
    }

    /// Hands a remark to LLVM's diagnostics, which serve `-Rpass` and optimization records.
    pub fn emit(&self, remark: &Remark) {
        // LLVM's remarks need a function with a body.
        let function = remark.at.function().filter(|&function| self.module[function].is_defined());
        let at = match (remark.at, function.or_else(|| self.module.definitions().next())) {
            (Position::Value(site), _) => self.handles.inst(site),
            (_, Some(function)) => self.handles.function(function),
            (_, None) => return,
        };
        // SAFETY: the handle is live, and the strings outlive the call.
        unsafe {
            if optimist_wants_remarks(self.llvm.as_raw()) {
                let message = self.render(remark);
                optimist_remark(
                    remark.kind as u32,
                    c_string(remark.id).as_ptr(),
                    message.as_ptr(),
                    message.len(),
                    at,
                );
            }
        }
    }
}

impl Names for Snapshot<'_> {
    fn module(&self) -> &Module {
        &self.module
    }

    fn value(&self, site: Site) -> Option<String> {
        self.local(site.function, |names| names.values[site.inst.index()].clone())
    }

    fn block(&self, function: FunctionId, block: BlockId) -> String {
        self.local(function, |names| names.blocks[block.index()].clone())
    }

    fn text(&self, site: Site) -> String {
        // SAFETY: the handle is live.
        unsafe { take_message(LLVMPrintValueToString(self.handles.inst(site))) }.trim_start().to_owned()
    }

    fn source(&self, position: Position) -> Option<String> {
        let handle = match position {
            Position::Value(site) => self.handles.inst(site),
            Position::Global(global) => self.handles.globals[global.index()],
            _ => self.handles.function(position.function()?),
        };
        // SAFETY: the handle is live, and only an instruction is asked for its column.
        unsafe {
            let line = Some(LLVMGetDebugLocLine(handle)).filter(|&line| line != 0)?;
            let mut len = 0;
            let file = text(LLVMGetDebugLocFilename(handle, &mut len), len as usize);
            Some(match position {
                Position::Value(_) => format!("{file}:{line}:{}", LLVMGetDebugLocColumn(handle)),
                _ => format!("{file}:{line}"),
            })
        }
    }
}
