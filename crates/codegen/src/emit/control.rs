//! Checks, and branches, which run under a mask where the lanes disagree.

use raido_ir::{Block, Check, CheckKind, Op, Operand, Piece, Prim, Var};

use super::Emitter;
use super::value::{Array, Cell, Value};
use crate::analysis::lineage::makes_any;
use crate::c::{Atom, join, string_literal};

impl Emitter<'_, '_> {
    pub(super) fn check(&mut self, check: &Check) {
        if self.region.is_some() {
            return self.check_lanes(check.condition);
        }
        let (mut message, mut values) = (String::new(), Vec::new());
        for piece in &check.message {
            match piece {
                Piece::Text(text) => message += &text.replace('%', "%%").replace('\0', "\u{fffd}"),
                Piece::Value(value) => {
                    message += "%d";
                    values.push(self.uniform(*value));
                }
            }
        }
        let kind = match check.kind {
            CheckKind::Bounds => "RD_BOUNDS",
            CheckKind::ZeroDivisor => "RD_ZERO_DIVISOR",
            CheckKind::Shape => "RD_SHAPE",
            CheckKind::Domain => "RD_DOMAIN",
            CheckKind::Assertion => "RD_ASSERTION",
        };
        let place = self.module.program.origins.get(check.origin.index()).map(ToString::to_string).unwrap_or_default();
        let (place, message) = (string_literal(place.as_bytes()), string_literal(message.as_bytes()));
        let values = format!("{}{}", values.len(), join(values.iter().map(|value| format!(", (i64){value}")), ""));
        let condition = self.uniform(check.condition);
        self.code.line(format_args!(
            "if (rd_unlikely(!{condition})) return rd_fail(worker, {kind}, {place}, {message}, {values});"
        ));
        if self.code.depth() == 0 {
            self.note_extents(check.condition);
        }
    }

    /// Gives arrays the constant extents that a condition proves for the rest of the function.
    fn note_extents(&mut self, condition: Operand) {
        match self.scope.facts.prim(condition) {
            Some((Prim::And, &[a, b])) => [a, b].into_iter().for_each(|part| self.note_extents(part)),
            Some((Prim::Eq, &[Operand::Var(extent), Operand::Const(known)])) => {
                if let Some(&Op::Dim(var, axis)) = self.scope.facts.definition(extent)
                    && let Array { dense: true, elem, owner, cells, mut shape, .. } = self.array(var)
                {
                    shape[axis] = Atom::Const(known);
                    let array = self.dense(elem, owner, cells, &shape, false);
                    self.bind(var, array);
                }
            }
            _ => {}
        }
    }

    /// Vector code reports no error itself: the scalar code runs the same iterations, and meets the first.
    fn check_lanes(&mut self, condition: Operand) {
        let mut provisos = Vec::new();
        let has_shortcut =
            self.region().variance.varies(condition) && self.surely(condition, true, &mut provisos).is_some();
        if has_shortcut {
            self.open_unusual(&provisos);
        }
        self.catch_up(&[condition]);
        let mut fails = self.prim(Prim::Not, &[self.cell(condition)]);
        if fails.as_uniform().is_none() {
            fails = self.among_active(fails);
        }
        let retreat = self.region().retreat.clone();
        self.code.line(format_args!("if (rd_unlikely({})) goto {retreat};", Self::any(&fails)));
        if has_shortcut {
            self.code.close();
        }
    }

    pub(super) fn branch(&mut self, condition: Operand, blocks: [&Block; 2], results: &[Var]) {
        let (condition, variables) = (self.cell(condition), self.declare_like(results));
        match condition.as_uniform() {
            Some(condition) => self.uniform_branch(condition, blocks, &variables),
            None => self.divergent_branch(&condition, blocks, &variables),
        }
        let values = self.read(&variables);
        self.bind_all(results, values);
    }

    fn uniform_branch(&mut self, condition: Atom, blocks: [&Block; 2], variables: &[Value]) {
        let held = self.take_dying();
        let arm = |this: &mut Self, block: &Block| {
            this.block(block, held.clone(), |this| this.assign_operands(variables, &block.results))
        };
        // Equalities with the index are known to be false in vector code.
        if let Some(known) = condition.as_int() {
            let exclusive = arm(self, blocks[usize::from(known == 0)]);
            return self.note_exclusive(variables, &exclusive);
        }
        self.code.open(format_args!("if ({condition})"));
        let first = arm(self, blocks[0]);
        self.code.otherwise();
        let second = arm(self, blocks[1]);
        self.code.close();
        self.note_exclusive(variables, &both(&first, &second));
    }

    /// Runs each arm that some lane takes. An arm that updates arrays comes second, and may then do so in place.
    fn divergent_branch(&mut self, condition: &Cell, mut blocks: [&Block; 2], variables: &[Value]) {
        let mut taken = [condition.clone(), self.prim(Prim::Not, std::slice::from_ref(condition))];
        let (arrays, cells): (Vec<usize>, Vec<usize>) =
            (0..variables.len()).partition(|&at| matches!(variables[at], Value::Array(_)));
        if makes_any(blocks[0], &arrays) {
            blocks.reverse();
            taken.reverse();
        }
        let [first, second] = blocks;
        self.arm(first, &taken[0], Vec::new(), |this| {
            for &at in &cells {
                this.assign_cell(variables[at].cell(), &this.cell(first.results[at]));
            }
        });
        if !first.stmts.is_empty() {
            self.code.close();
        }

        let array_variables: Vec<Value> = arrays.iter().map(|&at| variables[at].clone()).collect();
        let arrays_of = |block: &Block| arrays.iter().map(|&at| block.results[at]).collect::<Vec<_>>();
        let held = if arrays.is_empty() { Vec::new() } else { self.take_dying() };
        let mut exclusive = self.arm(second, &taken[1], held.clone(), |this| {
            for &at in &cells {
                let value = this.select(&taken[0], variables[at].cell(), &this.cell(second.results[at]));
                this.assign_cell(variables[at].cell(), &value);
            }
            this.assign_operands(&array_variables, &arrays_of(second))
        });
        if !second.stmts.is_empty() {
            if !arrays.is_empty() {
                self.code.otherwise();
                let skipped = Block { stmts: Vec::new(), results: arrays_of(first) };
                let also = self.block(&skipped, held, |this| this.assign_operands(&array_variables, &skipped.results));
                exclusive = both(&exclusive, &also);
            }
            self.code.close();
        }
        self.note_exclusive(&array_variables, &exclusive);
    }

    /// Prints an arm under its mask. One with statements is left within a test that some lane takes it.
    fn arm<T>(&mut self, block: &Block, taken: &Cell, held: Vec<Var>, finish: impl FnOnce(&mut Self) -> T) -> T {
        let active = self.among_active(taken.clone());
        if !block.stmts.is_empty() {
            // Telling the C compiler that a library call is rare keeps it from spilling around one.
            let is_rare = block.contains(|op| matches!(op, Op::Prim(Prim::Libm(_), _)));
            self.code.open(format_args!("if ({}({}))", if is_rare { "rd_unlikely" } else { "" }, Self::any(&active)));
        }
        self.masked(Some(active), |this| this.block(block, held, finish))
    }

    /// The arrays whose last use is the branch, for its arms to release.
    fn take_dying(&mut self) -> Vec<Var> {
        self.dying.drain(..).map(|(array, _)| array).collect()
    }
}

fn both(first: &[bool], second: &[bool]) -> Vec<bool> {
    first.iter().zip(second).map(|(first, second)| first & second).collect()
}
