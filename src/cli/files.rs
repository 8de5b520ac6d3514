//! The command's input and output. `-` is the standard stream.

use crate::LlvmModule;
use crate::positions::printable;
use anyhow::{Context, Result, anyhow, ensure};
use std::fs;
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// An input as messages name it.
pub fn name(path: &Path) -> String {
    if is_standard(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// The name that this process was started by.
fn program() -> String {
    let path = std::env::args_os().next().unwrap_or_default();
    Path::new(&path).file_name().map_or("optimist".into(), |name| name.to_string_lossy().into_owned())
}

/// Reads a module. It is not freed unless asked, as the process ends sooner without that.
pub fn read_module(path: &Path) -> Result<ManuallyDrop<LlvmModule>> {
    let (name, mut bytes) = (name(path), Vec::new());
    let read = match is_standard(path) {
        true => io::stdin().read_to_end(&mut bytes),
        false => fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.with_context(|| format!("cannot read {name}"))?;
    // To LLVM, no bytes are the text of an empty module.
    ensure!(!bytes.is_empty() || path.extension().is_none_or(|end| end != "bc"), "{name}: the file is empty");
    let module = LlvmModule::parse_or_exit(bytes, &name, &program()).map_err(|error| {
        let compiler = match path.extension().and_then(|extension| extension.to_str()) {
            Some("c" | "cc" | "cpp" | "cxx" | "cu" | "hip" | "h" | "hpp" | "m" | "mm") => {
                "clang -c -emit-llvm"
            }
            Some("f" | "f90" | "F90") => "flang -c -emit-llvm",
            Some("rs") => "rustc --emit=llvm-bc",
            _ => return error.into(),
        };
        anyhow!("{name}: this is source code, not LLVM IR; compile it first, with `{compiler}`")
    })?;
    if module.is_optnone() {
        note(&format!("{name}: every function is optnone, and is left alone; compile with -O1 or higher"));
    }
    Ok(ManuallyDrop::new(module))
}

/// Writes a line to standard error. There is nowhere to report a failure to do so.
pub fn diagnose(text: &str) {
    let _ = io::stderr()
        .write_all((text.lines().map(printable).collect::<Vec<_>>().join("\n") + "\n").as_bytes());
}

/// Writes a line to standard error, after the program's name.
pub fn note(text: &str) {
    diagnose(&format!("{}: {text}", program()));
}

/// Writes JSON to standard output.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print((serde_json::to_string_pretty(value)? + "\n").as_bytes())
}

/// Writes to standard output. A reader that has gone away is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes a file. One that exists is replaced only once the new one is complete.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_standard(path) {
        return print(bytes);
    }
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes);
    }
    // Through a symbolic link, the file that it names is replaced.
    let path = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let folder = path.parent().unwrap_or(&path);
    let mut file =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.as_file_mut().write_all(bytes)?;
    existing.map_or(Ok(()), |existing| file.as_file().set_permissions(existing.permissions()))?;
    file.persist(&path)?;
    Ok(())
}
