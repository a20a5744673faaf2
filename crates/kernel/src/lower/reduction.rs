//! Builds the `par` that reduces the values that a loop only accumulates into.

use raido_ir::{
    Block, Builder, Lambda, Monoid, Op, Operand, Order, OriginId, Par, Prim, Scalar, ScalarType, Sink, Stmt, Type, Var,
};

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
