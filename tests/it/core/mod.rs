//! The rules of the core domain: where each must fire, and where it must not.
//!
//! A test is IR with comments that say what the optimized module states. `; @f:arg0 align(8) !nonnull` needs
//! the first parameter of `@f` to have just that alignment, and no `nonnull`. `CHECK` lines go to FileCheck.

mod arithmetic;
mod boundaries;
mod effects;
mod extents;
mod floats;
mod forwarding;
mod heap_to_stack;
mod lifetimes;
mod local_copies;
mod loops;
mod pointer_uses;
mod pointer_values;
mod ports;
mod random_accesses;
mod shapes;
mod termination;
mod values;

use crate::support::{file_check, optimize};
use std::collections::BTreeMap;

/// Splits at each `separator` outside brackets, and stops at a bracket that closes nothing.
fn split(text: &str, separator: char) -> (Vec<&str>, &str) {
    let (mut parts, mut depth, mut start, mut end) = (Vec::new(), 0, 0, text.len());
    for (place, letter) in text.char_indices() {
        depth += i32::from("([{<".contains(letter)) - i32::from(")]}>".contains(letter));
        if depth < 0 {
            end = place;
            break;
        } else if depth == 0 && letter == separator {
            parts.push(&text[start..place]);
            start = place + 1;
        }
    }
    parts.push(&text[start..end]);
    (parts.into_iter().map(str::trim).filter(|part| !part.is_empty()).collect(), &text[end..])
}

/// The words of an attribute list, with `align 8` as `align(8)`.
fn words(text: &str) -> Vec<String> {
    let mut words = split(text, ' ').0.into_iter();
    let mut joined = Vec::new();
    while let Some(word) = words.next() {
        joined.push(if word == "align" { format!("align({})", words.next().unwrap()) } else { word.into() });
    }
    joined
}

/// What a module's text states at each position of each definition.
fn stated(text: &str) -> BTreeMap<String, Vec<String>> {
    let groups: BTreeMap<_, _> =
        text.lines().filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = {")).collect();
    let group = |word: &str| groups.get(word).copied();
    let mut positions = BTreeMap::new();
    for line in text.lines().filter(|line| line.starts_with("define ")) {
        let (result, rest) = line.split_at(line.find('@').unwrap());
        let (name, rest) = rest.split_once('(').unwrap();
        let (parameters, rest) = split(rest, ',');
        positions.insert(name.to_owned(), rest.split(' ').find_map(group).map(words).unwrap_or_default());
        positions.insert(format!("{name}:return"), words(result));
        for (index, parameter) in parameters.into_iter().enumerate() {
            positions.insert(format!("{name}:arg{index}"), words(parameter));
        }
    }
    positions
}

/// Optimizes IR with the core domain, and checks the result against the IR's own comments.
#[track_caller]
fn holds(ir: &str) {
    let text = optimize(ir, "core");
    let (stated, mut wrong) = (stated(&text), Vec::new());
    let claims: Vec<_> = ir.lines().filter_map(|line| Some(&line[line.find("; @")? + 2..])).collect();
    assert!(!claims.is_empty() || ir.contains("CHECK"), "the test claims nothing");
    for claim in claims.iter().flat_map(|claims| claims.split("; ")) {
        let (position, wanted) = claim.split_once(' ').unwrap();
        let found = stated.get(position).unwrap_or_else(|| panic!("there is no {position} in\n{text}"));
        let has = |name| found.iter().any(|word| word == name || word.split('(').next() == Some(name));
        for word in split(wanted, ' ').0 {
            if word.strip_prefix('!').map_or(!has(word), has) {
                wrong.push(format!("{position}: wanted {word}, found {}", found.join(" ")));
            }
        }
    }
    assert!(wrong.is_empty(), "{}\n\n{text}", wrong.join("\n"));
    if ir.contains("CHECK") {
        file_check(&text, ir);
    }
}
