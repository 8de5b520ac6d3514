//! Optimist as an LLVM pass plugin, for `opt`, `clang` and `lld`.

optimist::pass_plugin!("optimist", optimist::Optimist::default());
