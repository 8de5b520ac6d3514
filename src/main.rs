//! The `optimist` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    optimist::cli::main("optimist", &optimist::Optimist::default())
}
