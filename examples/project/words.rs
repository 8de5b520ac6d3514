//! A Rust program to try the pipeline of docs/pipelines.md on.

use std::collections::BTreeMap;

fn main() {
    let mut counts = BTreeMap::new();
    for word in "the cat and the dog and the bird".split(' ') {
        *counts.entry(word.to_uppercase()).or_insert(0) += 1;
    }
    let unwound = std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(counts.len())));
    println!("{counts:?} {}", unwound.is_err());
}
