//! Tests of the lattices, the graphs and the solver.

mod graph;
mod lattices;
mod random;
mod rules;
mod solver;
mod workers;
