//! Fusion: turns the arrays that pass between parallel loops into scalars within one loop.
//!
//! The simplifier already substitutes producers that are cheap. The rules here deal with the rest,
//! in the order of their merit: a later one is tried only when no earlier one applies anywhere, as
//! it could stand in their way.

mod merge;
mod rows;
mod substitute;

use raido_ir::{Function, Program};

use crate::analysis::calls::{Context, transform_functions};
use crate::simplify::tidy;

/// Each tells whether it has changed the function.
type Rule = fn(&mut Function, &Context) -> bool;

const RULES: [Rule; 4] =
    [rows::split_row_operators, merge::merge_vertically, substitute::substitute_producers, merge::merge_horizontally];

/// A bound on the time taken. A round applies its rule throughout a function, so few are needed.
const MAX_ROUNDS: usize = 40;

pub fn fuse(program: &mut Program) {
    transform_functions(program, |function, context| {
        let mut shapes = tidy(function, context);
        for _ in 0..MAX_ROUNDS {
            if !RULES.iter().any(|rule| rule(function, context)) {
                break;
            }
            shapes = tidy(function, context);
        }
        shapes
    });
}
