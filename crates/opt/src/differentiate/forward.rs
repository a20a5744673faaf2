//! Forward mode: each active variable gets a tangent, computed beside it.
//!
//! Every operation on arrays is linear in their cells, so its tangent is the same operation on
//! tangents. Loops and branches carry the tangents as further values. A monoid becomes its own
//! derivative, on pairs of a value and a tangent: that is associative again, as the derivative of
//! a composition is the composition of the derivatives.

use raido_ir::{Block, Builder, FunctionId, Lambda, Loop, Mode, Monoid, Op, Operand, Par, Sink, Stmt, Var};
use rustc_hash::FxHashMap;

use super::activity::Activity;
use super::build::{add, array, chosen, zero, zeros_like};
use super::calls::{Functions, Request};
use super::operator::dual_order;
use super::scalar::Application;

/// The function from the parameters and their tangents to the results and theirs.
pub fn transform(b: &mut Builder, functions: &mut Functions, function: Lambda) -> Lambda {
    let activity = Activity::of(&function, &b.vars);
    let mut pass = Forward { b, functions, activity, tangents: FxHashMap::default(), sent: FxHashMap::default() };
    let Lambda { mut params, body } = function;
    let every_param = vec![true; params.len()];
    let every_result = vec![true; body.results.len()];
    pass.bind(&mut params, &every_param);
    Lambda { params, body: pass.block(body, &every_result) }
}

struct Forward<'a, 'p> {
    b: &'a mut Builder,
    functions: &'a mut Functions<'p>,
    activity: Activity,
    /// Those that are missing are zero.
    tangents: FxHashMap<Var, Operand>,
    /// Which of the values that go to each handle are followed by tangents.
    sent: FxHashMap<Var, Vec<bool>>,
}

impl Forward<'_, '_> {
    fn known_tangent(&self, value: Operand) -> Option<Operand> {
        self.tangents.get(&value.as_var()?).copied()
    }

    fn tangent(&mut self, value: impl Into<Operand>) -> Operand {
        let value = value.into();
        self.known_tangent(value).unwrap_or_else(|| zeros_like(self.b, value))
    }

    /// Appends the tangents of the flagged values.
    fn supply(&mut self, values: &mut Vec<Operand>, flags: &[bool]) {
        for value in chosen(values, flags) {
            values.push(self.tangent(value));
        }
    }

    /// Appends new variables as the tangents of the flagged ones.
    fn bind(&mut self, vars: &mut Vec<Var>, flags: &[bool]) {
        for var in chosen(vars, flags) {
            let tangent = self.b.fresh(self.b.vars[var]);
            self.tangents.insert(var, tangent.into());
            vars.push(tangent);
        }
    }

    fn block(&mut self, mut block: Block, flags: &[bool]) -> Block {
        self.b.open();
        block.stmts.into_iter().for_each(|stmt| self.stmt(stmt));
        self.supply(&mut block.results, flags);
        self.b.close(block.results)
    }

    fn stmt(&mut self, stmt: Stmt) {
        if !self.activity.involves(&stmt) {
            return self.b.push_stmt(stmt);
        }
        let Stmt { mut results, mut op } = stmt;
        let mut flags = self.activity.flags(&results);
        match &mut op {
            Op::Prim(prim, args) => {
                self.b.push_stmt(Stmt { results: results.clone(), op: Op::Prim(*prim, args.clone()) });
                return self.scalar(&Application { prim: *prim, args, result: results[0].into() });
            }
            Op::Call(function, args) => return self.call(results, *function, args),
            Op::If { then, otherwise, .. } => {
                for arm in [then, otherwise] {
                    *arm = self.block(std::mem::take(arm), &flags);
                }
            }
            Op::Loop(Loop { params, initial, body, .. }) => {
                flags = self.activity.flags(params);
                self.supply(initial, &flags);
                self.bind(params, &flags);
                *body = self.block(std::mem::take(body), &flags);
            }
            Op::Par(par) => {
                let results = self.par(par, &results);
                return self.b.push_stmt(Stmt { results, op });
            }
            Op::Scan { values, .. } => self.supply(values, &flags),
            Op::Emit { handle, values, .. } => self.supply(values, &self.sent[handle].clone()),
            _ => return self.linear(Stmt { results, op }),
        }
        self.bind(&mut results, &flags);
        self.b.push_stmt(Stmt { results, op });
    }

    fn scalar(&mut self, application: &Application) {
        let ty = self.b.type_of(application.result).elem;
        let mut total = zero(ty);
        for (position, &arg) in application.args.iter().enumerate() {
            let seed = self.known_tangent(arg).filter(|_| application.depends_on(position, &self.b.vars));
            if let Some(part) = seed.and_then(|seed| application.partial(position, seed, ty)) {
                let part = part.build(self.b);
                total = if total == zero(ty) { part } else { add(self.b, total, part) };
            }
        }
        self.tangents.insert(array(application.result), total);
    }

    /// Repeats an operation on the tangents of its arrays and cells.
    fn linear(&mut self, stmt: Stmt) {
        let mut op = stmt.op.clone();
        match &mut op {
            Op::Index(source, _) | Op::View(source, _) | Op::Flatten(source) => *source = array(self.tangent(*source)),
            Op::Update { array: target, value, .. } => {
                (*target, *value) = (array(self.tangent(*target)), self.tangent(*value));
            }
            Op::Stack(rows) => rows.iter_mut().for_each(|row| *row = self.tangent(*row)),
            Op::Opaque(value) => *value = self.tangent(*value),
            _ => unreachable!("no derivative flows through {op:?}"),
        }
        let result = stmt.results[0];
        self.b.push_stmt(stmt);
        let tangent = self.b.push_one(op, self.b.vars[result]);
        self.tangents.insert(result, tangent.into());
    }

    fn call(&mut self, mut results: Vec<Var>, function: FunctionId, args: &mut Vec<Operand>) {
        let request = Request {
            function,
            mode: Mode::Forward,
            params: self.activity.flags(args),
            results: vec![true; results.len()],
        };
        self.supply(args, &request.params);
        self.bind(&mut results, &request.results);
        let op = Op::Call(self.functions.derivative(request), std::mem::take(args));
        self.b.push_stmt(Stmt { results, op });
    }

    fn monoid(&mut self, monoid: &mut Monoid, flags: &[bool]) {
        if !flags.contains(&true) {
            return;
        }
        monoid.order = dual_order(monoid);
        self.supply(&mut monoid.neutral, flags);
        let Lambda { params: left, body } = &mut monoid.op;
        let mut right = left.split_off(flags.len());
        self.bind(left, flags);
        self.bind(&mut right, flags);
        left.append(&mut right);
        *body = self.block(std::mem::take(body), flags);
    }

    /// Gives the statement's results.
    fn par(&mut self, par: &mut Par, results: &[Var]) -> Vec<Var> {
        if let Some(tangent) = self.known_tangent(par.extent) {
            self.tangents.insert(par.index, tangent);
        }
        let (mut sinks, mut taken, mut given) = (Vec::new(), Vec::new(), Vec::new());
        for (sink, inputs, outputs) in par.wiring(results) {
            let mut sink = sink.clone();
            let mut outputs = outputs.to_vec();
            let flags = self.activity.flags(&outputs);
            if flags.contains(&true) {
                match &mut sink {
                    Sink::Store { row_shape } => sinks.push(Sink::Store { row_shape: row_shape.clone() }),
                    Sink::Reduce(monoid) => self.monoid(monoid, &flags),
                    Sink::Accumulate { handle, targets, combine } => {
                        for target in chosen(targets, &flags) {
                            targets.push(array(self.tangent(target)));
                        }
                        combine.iter_mut().for_each(|monoid| self.monoid(monoid, &flags));
                        self.sent.insert(*handle, flags.clone());
                    }
                }
            }
            self.bind(&mut outputs, &flags);
            sinks.push(sink);
            given.append(&mut outputs);
            taken.push((inputs.to_vec(), flags));
        }
        // The tangent of a scan's neutral element has to stand outside the loop.
        for Stmt { results, op } in &mut par.body.stmts {
            if let Op::Scan { monoid, .. } = op {
                self.monoid(monoid, &self.activity.flags(results));
            }
        }
        self.b.open();
        std::mem::take(&mut par.body.stmts).into_iter().for_each(|stmt| self.stmt(stmt));
        taken.iter_mut().for_each(|(inputs, flags)| self.supply(inputs, flags));
        par.body = self.b.close(taken.into_iter().flat_map(|(inputs, _)| inputs).collect());
        par.sinks = sinks;
        given
    }
}
