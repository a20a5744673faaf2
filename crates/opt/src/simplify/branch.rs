//! Branches: each knows its condition, and cheap ones become selects.

use raido_ir::{Block, Op, Operand, Stmt, Type, Var};

use super::array::Source;
use super::tiny::{Packing, is_worth_unpacking};
use super::{ScopeKind, Simplifier, array_var};

/// The most work, in additions, that is done in vain to save a branch.
const MAX_SPECULATION: u32 = 6;

/// One side of a branch, simplified.
struct Arm {
    block: Block,
    shapes: Vec<Vec<Operand>>,
    /// The shape and the cells of each result that is a tiny array.
    cells: Vec<Option<(Vec<usize>, Vec<Operand>)>>,
}

impl Arm {
    fn unpacked(mut self, packing: &Packing) -> Self {
        let (mut results, mut shapes) = (Vec::new(), Vec::new());
        for (at, cells) in std::mem::take(&mut self.cells).into_iter().enumerate() {
            match cells.filter(|_| packing[at].is_some()) {
                Some((_, cells)) => results.extend(cells),
                None => {
                    results.push(self.block.results[at]);
                    shapes.push(std::mem::take(&mut self.shapes[at]));
                }
            }
            shapes.resize(results.len(), Vec::new());
        }
        (self.block.results, self.shapes) = (results, shapes);
        self
    }
}

impl Simplifier<'_> {
    pub(super) fn branch(&mut self, condition: Operand, then: &Block, otherwise: &Block, old: &[Var]) -> Vec<Operand> {
        if let Some(truth) = condition.as_int() {
            return self.block(if truth == 1 { then } else { otherwise });
        }
        let then = self.arm(condition, true, then, &[]);
        let otherwise = self.arm(condition, false, otherwise, &then.shapes);
        for (at, &result) in old.iter().enumerate() {
            if self.updates.is_updated(result) {
                [&then, &otherwise].iter().for_each(|arm| self.overwrite(arm.block.results[at]));
            }
        }
        let packing: Packing = (0..old.len()).map(|at| self.common_tiny_shape(&then, &otherwise, at)).collect();
        let values = self.join(condition, [then.unpacked(&packing), otherwise.unpacked(&packing)], old);
        self.pack(&values, &packing)
    }

    /// Simplifies one side. Where it can, it names its extents as the other side's `shapes` do.
    fn arm(&mut self, condition: Operand, truth: bool, block: &Block, other_shapes: &[Vec<Operand>]) -> Arm {
        let outside = self.depth();
        self.open(ScopeKind::Branch);
        self.assume(condition, truth);
        let results = self.block(block);
        let mut shapes: Vec<Vec<Operand>> = results.iter().map(|&result| self.shape(result)).collect();
        for (extent, &other) in shapes.iter_mut().flatten().zip(other_shapes.iter().flatten()) {
            if self.depth_of(other) <= outside && self.facts.proves_equal(*extent, other) {
                *extent = other;
            }
        }
        let unpack =
            |&result: &Operand| self.tiny_shape(result).map(|shape| (shape.clone(), self.cells(result, &shape)));
        let cells = results.iter().map(unpack).collect();
        Arm { block: self.close(results), shapes, cells }
    }

    fn common_tiny_shape(&self, then: &Arm, otherwise: &Arm, at: usize) -> Option<Vec<usize>> {
        let ((shape, _), (other, _)) = (then.cells[at].as_ref()?, otherwise.cells[at].as_ref()?);
        let is_stack = |arm: &Arm| matches!(self.source(arm.block.results[at]), Some(Source::Stack(_)));
        (shape == other && is_worth_unpacking(shape, is_stack(then) || is_stack(otherwise))).then(|| shape.clone())
    }

    /// The values that the branch gives.
    fn join(&mut self, condition: Operand, mut arms: [Arm; 2], old: &[Var]) -> Vec<Operand> {
        let writes: Vec<_> = (0..arms[0].block.results.len()).map(|at| self.lift_update(&mut arms, at)).collect();
        let types: Vec<Type> = arms[0].block.results.iter().map(|&result| self.vars.type_of(result)).collect();
        let [then, otherwise] = arms;
        let pairs: Vec<_> = then.block.results.iter().copied().zip(otherwise.block.results.iter().copied()).collect();
        let only_scalars_differ = pairs.iter().zip(&types).all(|((a, b), ty)| a == b || !ty.is_array());
        let values: Vec<Operand> = if only_scalars_differ && self.is_cheap_to_speculate(&then.block, &otherwise.block) {
            let (if_true, if_false) = (self.block(&then.block), self.block(&otherwise.block));
            let choose = |(a, b)| if a == b { a } else { self.select(condition, a, b) };
            if_true.into_iter().zip(if_false).map(choose).collect()
        } else {
            let results =
                self.emit_shared(Op::If { condition, then: then.block, otherwise: otherwise.block }, &types, old);
            let mut values = Vec::new();
            for (at, (a, b)) in pairs.into_iter().enumerate() {
                let extents = then.shapes[at].iter().zip(&otherwise.shapes[at]);
                let shape: Vec<_> = extents.map(|(&a, &b)| self.choose_outside(condition, a, b)).collect();
                self.describe(results[at], &shape, Source::Unknown);
                self.facts.define_by_cases(results[at], condition, a, b);
                values.push(self.choose_outside(condition, a, b).unwrap_or(results[at].into()));
            }
            values
        };
        let write = |(value, write): (Operand, Option<Op>)| match write {
            Some(Op::Update { array, window, .. }) => self.update(array, window, value).into(),
            _ => value,
        };
        values.into_iter().zip(writes).map(write).collect()
    }

    /// Chooses between two results without the branch, where neither needs it.
    fn choose_outside(&mut self, condition: Operand, a: Operand, b: Operand) -> Option<Operand> {
        match self.is_visible(a) && self.is_visible(b) {
            true if a == b => Some(a),
            true if !self.vars.type_of(a).is_array() => Some(self.select(condition, a, b)),
            _ => None,
        }
    }

    fn is_cheap_to_speculate(&mut self, then: &Block, otherwise: &Block) -> bool {
        let mut work = 0;
        for stmt in then.stmts.iter().chain(&otherwise.stmts) {
            work += match &stmt.op {
                Op::Prim(prim, _) if self.may_speculate(self.vars[stmt.results[0]].elem) => prim.cost(),
                Op::Index(array, indices) if self.is_safe_outside(*array, indices) => 2,
                _ => return false,
            };
        }
        work <= MAX_SPECULATION
    }

    /// Whether a cell that a branch uses exists whichever side is taken.
    fn is_safe_outside(&mut self, array: Var, indices: &[Operand]) -> bool {
        self.is_visible(array)
            && indices.iter().all(|&index| self.is_visible(index))
            && self.is_in_bounds(array, indices, self.depth())
    }

    /// Where one side's result is an array and the other's is that array with one cell replaced, makes
    /// both give the cell instead. Gives the update, which is then left to do after the branch.
    fn lift_update(&mut self, arms: &mut [Arm; 2], at: usize) -> Option<Op> {
        let [first, second] = arms;
        let is_update_of = |arm: &Arm, other: &Arm| match self.source(arm.block.results[at]) {
            Some(Source::Update { array, .. }) => other.block.results[at] == (*array).into(),
            _ => false,
        };
        let (writer, keeper) = match (is_update_of(first, second), is_update_of(second, first)) {
            (true, _) => (&mut first.block, &mut second.block),
            (_, true) => (&mut second.block, &mut first.block),
            _ => return None,
        };
        let updated = array_var(writer.results[at]);
        let position = writer.stmts.iter().position(|stmt| stmt.results == [updated])?;
        let Op::Update { array, window, value } = writer.stmts[position].op.clone() else { return None };
        let mut uses = 0;
        writer.for_each_use(&mut |var| uses += usize::from(var == updated));
        if uses > 1 || !self.is_safe_outside(array, &window.start) {
            return None;
        }
        let cell = self.fresh_at(Type::scalar(self.vars[array].elem), self.depth() + 1);
        keeper.stmts.push(Stmt { results: vec![cell], op: Op::Index(array, window.start) });
        (writer.results[at], keeper.results[at]) = (value, cell.into());
        Some(writer.stmts.remove(position).op)
    }
}
