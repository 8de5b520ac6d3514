//! The `optimist` command.

fn main() -> std::process::ExitCode {
    optimist::cli::main("optimist", &optimist::Optimist::default())
}
