//! Tests of the whole product. They are one program, so that it is linked once.

mod bad_input;
mod checking;
mod cli;
mod converge;
mod core;
mod install;
mod kit;
mod nvptx;
mod openmp;
mod pipelines;
mod snapshot;
mod support;
mod team;
mod threads;
mod why;
mod workloads;
