//! Optimist as an LLVM pass plugin, for `opt`, `clang` and `lld`.

optimist::pass_plugin!(c"optimist", optimist::Optimist::default());
