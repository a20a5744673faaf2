//! Guesses whether the lanes of a gather read cells that lie close together. A wrong guess only costs time.

use raido_ir::{Op, Operand, Prim};

use super::facts::Facts;
use super::variance::{Kind, Variance};

/// How many definitions deep an index is followed.
const DEPTH: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    /// As for a butterfly's partner, a resampled pixel or the number of a segment.
    Close,
    Wide,
}

pub fn spread(indices: &[Operand], variance: &Variance, facts: &Facts) -> Spread {
    let Some((&column, rows)) = indices.split_last() else { return Spread::Wide };
    let is_one_row = !rows.iter().any(|&row| variance.varies(row));
    if is_one_row && creeps(column, variance, facts, DEPTH) { Spread::Close } else { Spread::Wide }
}

/// Whether a value follows the loop's index or a scan, through no load and no long stride.
fn creeps(value: Operand, variance: &Variance, facts: &Facts, depth: usize) -> bool {
    use Prim::*;
    match variance.kind(value) {
        Kind::Uniform | Kind::Linear(Some(-1..=1)) => return true,
        Kind::Linear(_) => return false,
        Kind::Varying => {}
    }
    let all_creep = |args: &[Operand]| depth > 0 && args.iter().all(|&arg| creeps(arg, variance, facts, depth - 1));
    if let Some((_, usual)) = facts.shortcut(value) {
        return all_creep(&[usual]);
    }
    match value.as_var().and_then(|var| facts.definition(var)) {
        Some(Op::Scan { .. }) => true,
        Some(Op::Prim(Select, args)) => all_creep(&args[1..]),
        Some(Op::Prim(Mul, args)) => facts.vars.type_of(value).elem.is_float() && all_creep(args),
        Some(Op::Prim(Add | Sub | Neg | Abs | Min | Max | Div | Quot | Mod | Rem | And | Or | Xor | Shr, args))
        | Some(Op::Prim(Convert(_) | Floor | Ceil | Round | Trunc, args)) => all_creep(args),
        _ => false,
    }
}
