//! Fusion: turns the arrays that pass between parallel loops into scalars within one loop.
//!
//! The simplifier already substitutes producers that are cheap. The rules here deal with the rest,
//! in the order of their merit: a later one is tried only when no earlier one applies anywhere, as
//! it could stand in their way.

mod components;
mod merge;
mod rows;
mod substitute;

use raido_ir::{Function, Program};

use crate::analysis::calls::{Context, transform_functions};
use crate::simplify::{simplify_function, tidy};

/// Each tells whether it has changed the function.
type Rule = fn(&mut Function, &Context) -> bool;

const RULES: [Rule; 5] = [
    components::separate_components,
    rows::split_row_operators,
    merge::merge_vertically,
    substitute::substitute_producers,
    merge::merge_horizontally,
];

/// A bound on the time taken. A round applies its rule throughout a function, so few are needed.
const MAX_ROUNDS: usize = 40;

pub fn fuse(program: &mut Program) {
    transform_functions(program, |function, context| {
        let shapes = tidy(function, context);
        let mut rounds = 0;
        while rounds < MAX_ROUNDS && RULES.iter().any(|rule| rule(function, context)) {
            tidy(function, context);
            rounds += 1;
        }
        if rounds == 0 { shapes } else { simplify_function(function, context) }
    });
}
