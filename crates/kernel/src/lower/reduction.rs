//! Recognises the values that a loop only accumulates into, and builds the `par` that reduces them.
//!
//! A carried value is an accumulator if everything that is computed from it is one more application of
//! one operator to it, or a choice between two such values. The body, run from that operator's neutral
//! element, then gives what the iteration contributes.

use raido_ir::{
    Block, Builder, Lambda, Monoid, Op, Operand, Order, OriginId, Par, Prim, Scalar, ScalarType, Sink, Stmt, Type, Var,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowering;
use super::loops::Pass;

/// How a value that a parallel loop carries comes about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Accumulation {
    /// Each iteration adds the same, which may be nothing.
    Steady(Option<Operand>),
    /// No iteration reads it, and it ends as the last leaves it.
    Last,
    Regrouped(Prim),
    /// Each iteration has one term. The terms are computed in any order, and combined in the loop's.
    InOrder(Prim),
}

/// The operator by which the parameter at `at` accumulates, if it does, and whether a pass applies it at most once.
pub(super) fn operator(body: &Block, param: Var, at: usize) -> Option<(Prim, bool)> {
    let totals = FxHashSet::from_iter([param]);
    let mut chain = Chain { totals, tests: FxHashMap::default(), operator: None, applications: 0 };
    chain.block(body)?;
    let is_alone = body.results.iter().enumerate().all(|(other, &result)| chain.depends(result) == (other == at));
    Some((chain.operator.filter(|_| is_alone && chain.has(body.results[at]))?, chain.applications == 1))
}

struct Chain {
    /// The values that the accumulator passes through.
    totals: FxHashSet<Var>,
    /// The comparisons of one of those with a candidate, by their two sides.
    tests: FxHashMap<Var, [Operand; 2]>,
    operator: Option<Prim>,
    /// One in an inner loop counts twice.
    applications: usize,
}

impl Chain {
    fn has(&self, operand: Operand) -> bool {
        operand.as_var().is_some_and(|var| self.totals.contains(&var))
    }

    fn depends(&self, operand: Operand) -> bool {
        self.has(operand) || operand.as_var().is_some_and(|var| self.tests.contains_key(&var))
    }

    fn extend(&mut self, result: Var, operator: Prim) -> Option<()> {
        self.totals.insert(result);
        self.applications += 1;
        (*self.operator.get_or_insert(operator) == operator).then_some(())
    }

    fn block(&mut self, block: &Block) -> Option<()> {
        block.stmts.iter().try_for_each(|stmt| self.stmt(stmt))
    }

    /// Carries the accumulator through a choice between two values, which both have it or both lack it.
    fn choice(&mut self, result: Var, a: Operand, b: Operand) -> Option<()> {
        if self.has(a) && self.has(b) {
            self.totals.insert(result);
            return Some(());
        }
        (!self.depends(a) && !self.depends(b)).then_some(())
    }

    fn stmt(&mut self, stmt: &Stmt) -> Option<()> {
        match &stmt.op {
            Op::Prim(prim, args) if args.iter().any(|&arg| self.depends(arg)) => {
                self.prim(*prim, args, stmt.results[0])
            }
            Op::If { condition, then, otherwise } if !self.depends(*condition) => {
                self.block(then)?;
                self.block(otherwise)?;
                let mut results = stmt.results.iter().zip(then.results.iter().zip(&otherwise.results));
                results.try_for_each(|(&result, (&a, &b))| self.choice(result, a, b))
            }
            Op::Loop(inner) if inner.initial.iter().any(|&initial| self.has(initial)) => {
                for (&param, &initial) in inner.params.iter().zip(&inner.initial) {
                    self.choice(param, initial, initial)?;
                }
                self.applications += 1;
                let control = stmt.op.counted().map_or_else(|| inner.params[0].into(), |(_, bound, _)| bound);
                self.block(&inner.body).filter(|()| !self.depends(control))?;
                let mut results = stmt.results.iter().zip(inner.params.iter().zip(&inner.body.results));
                results.try_for_each(|(&result, (&param, &next))| self.choice(result, param.into(), next))
            }
            op => {
                let mut is_used = false;
                op.for_each_use(&mut |var| is_used |= self.depends(var.into()));
                (!is_used).then_some(())
            }
        }
    }

    fn prim(&mut self, prim: Prim, args: &[Operand], result: Var) -> Option<()> {
        use Prim::*;
        let is_left = |this: &Self, a, b| this.has(a) && !this.depends(b);
        match (prim, args) {
            (Sub, &[a, b]) if is_left(self, a, b) => self.extend(result, Add),
            (_, &[a, b]) if is_left(self, a, b) || is_left(self, b, a) => match prim {
                Add | Mul | Min | Max | And | Or | Xor => self.extend(result, prim),
                Lt | Le => {
                    self.tests.insert(result, [a, b]);
                    Some(())
                }
                _ => None,
            },
            (Select, &[condition, a, b]) if !self.depends(condition) => self.choice(result, a, b),
            // Only the candidate may be the one that a true comparison picks, so that a NaN is never picked.
            (Select, &[condition, candidate, total]) if is_left(self, total, candidate) => {
                match *self.tests.get(&condition.as_var()?)? {
                    sides if sides == [total, candidate] => self.extend(result, Max),
                    sides if sides == [candidate, total] => self.extend(result, Min),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

fn bits_of(ty: ScalarType) -> ScalarType {
    match ty {
        ScalarType::F32 => ScalarType::U32,
        ScalarType::F64 => ScalarType::U64,
        _ => ty,
    }
}

/// A value's bits in the last iteration, and zeros in any other.
fn bits_if_last(builder: &mut Builder, value: Operand, index: Var, count: Operand) -> Operand {
    let ty = builder.type_of(value).elem;
    let bits = if ty.is_float() { builder.prim(Prim::Bitcast(bits_of(ty)), &[value]) } else { value };
    let last = builder.prim(Prim::Sub, &[count, Operand::index(1)]);
    let is_last = builder.prim(Prim::Eq, &[index.into(), last]);
    builder.prim(Prim::Select, &[is_last, bits, Operand::Const(Scalar::zero(bits_of(ty)))])
}

impl Lowering<'_> {
    fn monoid(&mut self, operator: Prim, ty: ScalarType, order: Order) -> Monoid {
        let [a, b, result] = [(); 3].map(|()| self.code.vars.fresh(Type::scalar(ty)));
        let stmt = Stmt { results: vec![result], op: Op::Prim(operator, vec![a.into(), b.into()]) };
        let op = Lambda { params: vec![a, b], body: Block { stmts: vec![stmt], results: vec![result.into()] } };
        Monoid { op, neutral: vec![operator.neutral(ty).into()], order }
    }

    /// Runs a copy of a pass as a `par`, and gives the values that it carries out.
    pub(super) fn parallel(
        &mut self,
        pass: &Pass,
        count: Operand,
        ways: &[Accumulation],
        origin: OriginId,
    ) -> Vec<Operand> {
        let carried =
            || pass.params.iter().zip(&pass.initial).zip(ways).map(|((&param, &initial), &way)| (param, initial, way));
        let mut builder = Builder::with_vars(std::mem::take(&mut self.code.vars));
        let index = builder.fresh(Type::INDEX);
        let copy = Lambda { params: [&[pass.counter][..], &pass.params].concat(), body: pass.body.clone() };
        let body = builder.block(|builder| {
            let start = |(param, initial, way)| match way {
                Accumulation::Steady(None) | Accumulation::Last => initial,
                Accumulation::Steady(Some(step)) => {
                    let distance = builder.prim(Prim::Mul, &[index.into(), step]);
                    builder.prim(Prim::Add, &[initial, distance])
                }
                Accumulation::Regrouped(operator) => operator.neutral(builder.type_of(param).elem).into(),
                Accumulation::InOrder(operator) => {
                    let is_first = builder.prim(Prim::Eq, &[index.into(), Operand::index(0)]);
                    builder
                        .prim(Prim::Select, &[is_first, initial, operator.neutral(builder.type_of(param).elem).into()])
                }
            };
            let arguments: Vec<Operand> = [index.into()].into_iter().chain(carried().map(start)).collect();
            let results = builder.inline(&copy, &arguments).into_iter().zip(ways);
            let contribution = |(result, way): (Operand, &Accumulation)| match way {
                Accumulation::Steady(_) => None,
                Accumulation::Last => Some(bits_if_last(builder, result, index, count)),
                _ => Some(result),
            };
            results.filter_map(contribution).collect()
        });
        self.code.vars = builder.vars;

        let types: Vec<Type> = body.results.iter().map(|&result| self.code.vars.type_of(result)).collect();
        let sink = |(param, _, way): (Var, Operand, Accumulation)| match way {
            Accumulation::Steady(_) => None,
            Accumulation::Last => Some(self.monoid(Prim::Or, bits_of(self.code.ty(param)), Order::Commutative)),
            Accumulation::Regrouped(operator) => Some(self.monoid(operator, self.code.ty(param), Order::Commutative)),
            Accumulation::InOrder(operator) => Some(self.monoid(operator, self.code.ty(param), Order::Serial)),
        };
        let sinks = carried().filter_map(sink).map(Sink::Reduce).collect();
        let par = Par { index, extent: count, body, sinks, origins: vec![origin] };
        let mut totals = self.code.push(Op::Par(par), &types).into_iter();
        let mut total = || Operand::from(totals.next().expect("it has a sink"));
        let result = |(_, initial, way)| match way {
            Accumulation::Steady(None) => initial,
            Accumulation::Steady(Some(step)) => {
                let distance = self.code.mul(count, step);
                self.code.add(initial, distance)
            }
            Accumulation::Regrouped(operator @ (Prim::Min | Prim::Max)) => {
                self.extreme(operator == Prim::Max, initial, total())
            }
            Accumulation::Regrouped(operator) => self.code.prim(operator, &[initial, total()]),
            Accumulation::InOrder(_) | Accumulation::Last => {
                let (ty, total) = (self.code.ty(initial), total());
                let total = if self.code.ty(total) == ty { total } else { self.code.prim(Prim::Bitcast(ty), &[total]) };
                let has_run = self.code.lt(Operand::index(0), count);
                self.code.select(has_run, total, initial)
            }
        };
        carried().map(result).collect()
    }
}
