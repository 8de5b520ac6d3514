//! `optimist new`
//!
//! Rust has no stable interface between libraries, so a plugin compiles Optimist into itself. The command
//! carries its own sources and puts them in the new crate, which then needs no checkout and no release.

use super::files;
use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use std::path::{Path, PathBuf};
use std::{fs, io};

static FOLDERS: [(&str, Dir<'_>); 8] = [
    ("domains", include_dir!("$CARGO_MANIFEST_DIR/domains")),
    ("framework", include_dir!("$CARGO_MANIFEST_DIR/framework")),
    ("ir", include_dir!("$CARGO_MANIFEST_DIR/ir")),
    ("llvm", include_dir!("$CARGO_MANIFEST_DIR/llvm")),
    ("nvptx", include_dir!("$CARGO_MANIFEST_DIR/nvptx")),
    ("openmp", include_dir!("$CARGO_MANIFEST_DIR/openmp")),
    ("pass", include_dir!("$CARGO_MANIFEST_DIR/pass")),
    ("src", include_dir!("$CARGO_MANIFEST_DIR/src")),
];

const COPIED: [(&str, &str); 4] = [
    ("optimist/build.rs", include_str!("../../build.rs")),
    ("optimist/Cargo.lock", include_str!("../../Cargo.lock")),
    ("optimist/LICENSE", include_str!("../../LICENSE")),
    // So the crate starts with the versions that Optimist was tested with.
    ("Cargo.lock", include_str!("../../Cargo.lock")),
];

const TEMPLATES: [(&str, &str); 7] = [
    (".cargo/config.toml", include_str!("template/config.toml.in")),
    (".gitignore", "/target\n"),
    ("build.rs", include_str!("template/build.rs.in")),
    ("Cargo.toml", include_str!("template/Cargo.toml.in")),
    ("README.md", include_str!("template/README.md.in")),
    ("src/lib.rs", include_str!("template/lib.rs.in")),
    ("src/main.rs", "fn main() -> std::process::ExitCode {\n    ::{{crate}}::main()\n}\n"),
];

/// Names that Rust, Cargo or a built-in domain has taken.
const TAKEN: &str = "abstract alloc as async await become box break build const continue core crate deps do dyn \
    else enum examples extern false final fn for gen if impl in incremental let loop macro match mod move mut none \
    nvptx openmp optimist optimist_domains optimist_framework optimist_ir optimist_llvm optimist_nvptx \
    optimist_openmp optimist_pass override priv proc_macro pub ref return self static std struct super test trait \
    true try type typeof unsafe unsized use virtual where while yield";

#[derive(clap::Args)]
pub struct New {
    /// The folder to make; it must not exist, or be empty
    path: PathBuf,
    /// The name of the crate, its command, its pass and its domain [default: the folder's]
    #[arg(long)]
    name: Option<String>,
}

impl New {
    pub fn run(self) -> Result<()> {
        let shown = self.path.display();
        let folder = std::path::absolute(&self.path).with_context(|| format!("cannot make {shown}"))?;
        let name = self
            .name
            .unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into_owned());
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        ensure!(
            name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(is_allowed),
            "`{name}` cannot name a crate; give a --name that starts with a letter and has only letters, digits, - and _"
        );
        let library = name.replace('-', "_");
        ensure!(
            !TAKEN.split(' ').any(|taken| taken == library),
            "the name `{name}` is taken; give another --name"
        );
        let is_free = fs::read_dir(&folder).map_or(!folder.exists(), |mut entries| entries.next().is_none());
        ensure!(is_free, "{shown} exists already, and is not an empty folder");

        write(&folder, &name, &library).with_context(|| format!("cannot write {shown}"))?;
        files::print(format!("Wrote the plugin `{name}` to {shown}. Its attribute is in src/lib.rs, and README.md says how to run it.\n").as_bytes())
    }
}

fn write(folder: &Path, name: &str, library: &str) -> io::Result<()> {
    let put = |path: &str, text: &str| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)
    };
    for (path, sources) in &FOLDERS {
        let target = folder.join("optimist").join(path);
        fs::create_dir_all(&target)?;
        sources.extract(target)?;
    }
    // The benchmarks and examples stay behind, and Cargo would look for them.
    let mut is_kept = true;
    let manifest = include_str!("../../Cargo.toml").split_inclusive('\n').filter(|line| {
        if line.starts_with('[') {
            is_kept = !line.starts_with("[[");
        }
        is_kept
    });
    put("optimist/Cargo.toml", &manifest.collect::<String>())?;
    COPIED.iter().try_for_each(|(path, text)| put(path, text))?;

    // A JSON string is a TOML string too.
    let prefix = serde_json::to_string(&Path::new(crate::llvm::TOOLS).parent())?;
    TEMPLATES.iter().try_for_each(|(path, text)| {
        put(path, &text.replace("{{name}}", name).replace("{{crate}}", library).replace("{{llvm}}", &prefix))
    })
}
