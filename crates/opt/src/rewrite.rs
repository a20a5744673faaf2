//! Small tools that several passes rewrite code with.

use raido_ir::{
    Axis, Block, Builder, Function, Monoid, Op, Operand, Order, OriginId, Par, Scalar, Sink, Type, Var, Window,
};
use rustc_hash::FxHashMap;

/// What stands for the results of the statements that a pass has removed.
#[derive(Default)]
pub struct Replacements(FxHashMap<Var, Operand>);

impl Replacements {
    pub fn insert(&mut self, var: Var, value: impl Into<Operand>) {
        self.0.insert(var, value.into());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, var: Var) -> bool {
        self.0.contains_key(&var)
    }

    fn get(&self, var: Var) -> Operand {
        self.0.get(&var).copied().unwrap_or(var.into())
    }

    /// Replaces what `op` reads itself, leaving out the blocks within it.
    pub fn apply_to_op(&self, op: &mut Op) {
        op.map_direct_uses(&mut |var| self.get(var));
    }

    pub fn apply_to_operands(&self, operands: &mut [Operand]) {
        operands.iter_mut().for_each(|operand| *operand = operand.as_var().map_or(*operand, |var| self.get(var)));
    }

    pub fn apply_to_block(&self, block: &mut Block) {
        block.map_uses(&mut |var| self.get(var));
    }
}

/// Adds the origins that are not there yet.
pub fn join_origins(origins: &mut Vec<OriginId>, more: &[OriginId]) {
    for origin in more {
        if !origins.contains(origin) {
            origins.push(*origin);
        }
    }
}

/// A window that stays within the row `start[0]`, as a window of that row.
pub fn row_window(window: &Window) -> Option<Window> {
    let lowered = |axis: &Axis| Some(Axis { source: axis.source.checked_sub(1)?, ..*axis });
    Some(Window { start: window.start[1..].to_vec(), axes: window.axes.iter().map(lowered).collect::<Option<_>>()? })
}

pub fn only_stores(par: &Par) -> bool {
    par.sinks.iter().all(|sink| matches!(sink, Sink::Store { .. }))
}

pub fn has_scan(par: &Par) -> bool {
    par.body.stmts.iter().any(|stmt| matches!(stmt.op, Op::Scan { .. }))
}

/// An associative operator is commutative too if each of its components is.
pub fn with_freest_order(monoid: Monoid) -> Monoid {
    let commutes = monoid.order == Order::Associative && monoid.is_plain();
    if commutes { Monoid { order: Order::Commutative, ..monoid } } else { monoid }
}

/// Lends a function's variables to a builder while `rewrite` works on its body.
pub fn with_builder<T>(function: &mut Function, rewrite: impl FnOnce(&mut Builder, &mut Block) -> T) -> T {
    let mut builder = Builder::with_vars(std::mem::take(&mut function.vars));
    let outcome = rewrite(&mut builder, &mut function.body);
    function.vars = builder.vars;
    outcome
}

/// A value of type `ty` that costs nothing, for the side of a branch whose results are never read.
pub fn placeholder(builder: &mut Builder, ty: Type) -> Operand {
    match ty.is_array() {
        true => builder.push_one(Op::Blank(vec![Operand::index(0); ty.rank]), ty).into(),
        false => Scalar::zero(ty.elem).into(),
    }
}
