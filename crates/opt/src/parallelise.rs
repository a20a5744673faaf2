//! Restates as parallel loops what was written in sequence, but has no order that could show.

use raido_ir::{
    Block, Builder, Lambda, Loop, LoopKind, Monoid, Op, Operand, Order, Par, Prim, Program, ScalarType, Sink, Type,
    Var, Window, folding_operator,
};
use rustc_hash::FxHashSet;

use crate::analysis::calls::{ResultShapes, transform_functions};
use crate::analysis::updates::Updates;
use crate::rewrite::{Replacements, with_builder};

/// A shorter loop would fill no vector.
const LEAST_STEPS: i128 = 16;

pub fn parallelise(program: &mut Program) {
    transform_functions(program, |function, context| {
        // Where there is memory, even a failure has its place in the order.
        if function.body.stmts.iter().any(|stmt| context.is_foreign(&stmt.op)) {
            return ResultShapes::new();
        }
        let updates = Updates::of(function, context);
        with_builder(function, |builder, body| {
            let mut pass = Pass { builder, updates, per_iteration: FxHashSet::default(), new: Replacements::default() };
            pass.block(body);
        });
        ResultShapes::new()
    });
}

struct Pass<'a> {
    builder: &'a mut Builder,
    updates: Updates,
    /// The scalars that are computed from the index of a parallel loop.
    per_iteration: FxHashSet<Var>,
    new: Replacements,
}

impl Pass<'_> {
    fn block(&mut self, block: &mut Block) {
        self.builder.open();
        for mut stmt in std::mem::take(&mut block.stmts) {
            self.new.apply_to_op(&mut stmt.op);
            let mut differs = false;
            stmt.op.for_each_direct_use(&mut |var| differs |= self.per_iteration.contains(&var));
            match &stmt.op {
                Op::Par(par) => _ = self.per_iteration.insert(par.index),
                Op::Prim(..) | Op::Index(..) | Op::If { .. } if differs => self.per_iteration.extend(&stmt.results),
                _ => {}
            }
            stmt.op.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            let restated = match &stmt.op {
                Op::Loop(repeat) => self.reduction(repeat),
                Op::Update { array, window, value } => self.ragged_update(*array, window, *value),
                _ => None,
            };
            match restated {
                Some(values) => stmt.results.iter().zip(values).for_each(|(&old, new)| self.new.insert(old, new)),
                None => self.builder.push_stmt(stmt),
            }
        }
        block.stmts = self.builder.close(Vec::new()).stmts;
        self.new.apply_to_operands(&mut block.results);
    }

    /// A counted loop that only folds integers. Each iteration then starts from the neutral elements.
    fn reduction(&mut self, repeat: &Loop) -> Option<Vec<Operand>> {
        let LoopKind::For { index, bound } = repeat.kind else { return None };
        let builder = &mut *self.builder;
        let types: Vec<Type> = repeat.params.iter().map(|&param| builder.vars[param]).collect();
        let counter = builder.vars[index].elem;
        if types.is_empty()
            || types.iter().any(|ty| ty.is_array() || ty.elem.is_float())
            || counter == ScalarType::U64
            || bound.as_int().is_some_and(|steps| steps < LEAST_STEPS)
            || repeat.body.contains(|op| matches!(op, Op::Call(..) | Op::Emit { .. }))
        {
            return None;
        }
        let operator = |(at, &param): (usize, &Var)| {
            let (prim, _) = folding_operator(&repeat.body, param, at)?;
            prim.result_type(&[types[at].elem; 2]).map(|_| prim)
        };
        let operators: Vec<Prim> = repeat.params.iter().enumerate().map(operator).collect::<Option<_>>()?;
        let neutral: Vec<Operand> =
            operators.iter().zip(&types).map(|(prim, ty)| prim.neutral(ty.elem).into()).collect();
        let fold = |builder: &mut Builder, left: &[Operand], right: &[Var]| -> Vec<Operand> {
            (0..types.len()).map(|at| builder.prim(operators[at], &[left[at], right[at].into()])).collect()
        };
        let op = builder.lambda(&types.repeat(2), |builder, params| {
            let (left, right) = params.split_at(types.len());
            fold(builder, &left.iter().map(|&param| param.into()).collect::<Vec<_>>(), right)
        });

        let steps = builder.prim(Prim::Convert(ScalarType::I64), &[bound]);
        let extent = builder.prim(Prim::Max, &[steps, Operand::index(0)]);
        let step = Lambda { params: [&[index], &repeat.params[..]].concat(), body: repeat.body.clone() };
        let iteration = builder.lambda(&[Type::INDEX], |builder, at| {
            let count = builder.prim(Prim::Convert(counter), &[at[0].into()]);
            builder.inline(&step, &[&[count], &neutral[..]].concat())
        });
        let sinks = vec![Sink::Reduce(Monoid { op, neutral, order: Order::Commutative })];
        let par = Par { index: iteration.params[0], extent, body: iteration.body, sinks, origins: vec![repeat.origin] };
        let totals = builder.par(par);
        Some(fold(builder, &repeat.initial, &totals))
    }

    /// A copy to a slice whose length differs between iterations. As a scatter it needs no array of that
    /// length, which would keep the loop around it from being vectorised.
    fn ragged_update(&mut self, array: Var, window: &Window, value: Operand) -> Option<Vec<Operand>> {
        let (&[axis], Operand::Var(source)) = (&window.axes[..], value) else { return None };
        let is_ragged = axis.extent.as_var().is_some_and(|extent| self.per_iteration.contains(&extent));
        if !is_ragged
            || axis.step.as_int().is_none_or(|step| step == 0)
            || self.updates.root(source) == self.updates.root(array)
        {
            return None;
        }
        let handle = self.builder.fresh(self.builder.vars[array]);
        let iteration = self.builder.lambda(&[Type::INDEX], |builder, at| {
            let mut indices = window.start.clone();
            let distance = builder.prim(Prim::Mul, &[at[0].into(), axis.step]);
            indices[axis.source] = builder.prim(Prim::Add, &[indices[axis.source], distance]);
            let cell = builder.index(source, &[at[0].into()]);
            builder.push(Op::Emit { handle, indices, values: vec![cell.into()] }, &[]);
            Vec::new()
        });
        let sinks = vec![Sink::Accumulate { handle, targets: vec![array], combine: None }];
        let par =
            Par { index: iteration.params[0], extent: axis.extent, body: iteration.body, sinks, origins: Vec::new() };
        Some(vec![self.builder.par(par)[0].into()])
    }
}
