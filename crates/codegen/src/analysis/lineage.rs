//! Finds the arrays that a block hands on after updating them.
//!
//! Such an array can pass through a branch or a loop that lanes disagree on: if its updates spare the
//! lanes that are not active, one buffer holds every lane's latest value.

use raido_ir::{Block, Op, Var};

/// The outer array that is the block's result `at`, but for the updates whose results this adds to `updates`.
pub fn origin(block: &Block, at: usize, updates: &mut Vec<Var>) -> Option<Var> {
    let mut array = block.results[at].as_var()?;
    for stmt in block.stmts.iter().rev() {
        let Some(at) = stmt.results.iter().position(|&result| result == array) else { continue };
        array = match &stmt.op {
            Op::Update { array: source, .. } => {
                updates.push(array);
                *source
            }
            Op::Loop(repeat) if origin(&repeat.body, at, updates)? == repeat.params[at] => {
                repeat.initial[at].as_var()?
            }
            Op::If { then, otherwise, .. } => {
                let first = origin(then, at, updates)?;
                origin(otherwise, at, updates).filter(|&second| second == first)?
            }
            _ => return None,
        };
    }
    Some(array)
}

/// Whether the block itself makes any of its results at these positions.
pub fn makes_any(block: &Block, positions: &[usize]) -> bool {
    let is_made = |var: Var| block.stmts.iter().any(|stmt| stmt.results.contains(&var));
    positions.iter().any(|&at| block.results[at].as_var().is_some_and(is_made))
}
