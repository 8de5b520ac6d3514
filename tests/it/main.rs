//! Tests of the whole product. They are one program, so that it is linked once.

mod cli;
mod core;
mod nvptx;
mod support;
