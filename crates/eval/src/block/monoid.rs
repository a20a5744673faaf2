//! Combines the rows of a step: for a reduction, a scan or an accumulation.

use raido_ir::ScalarType::{Bool, I64};
use raido_ir::{Monoid, Op, Operand, Order, Prim, Var};

use super::arithmetic::DISPATCH;
use super::array::{Array, Value};
use super::kernels::{Reducer, reducer};
use super::lanes::{Cells, GROUP, Grid, Lanes};
use super::machine::Machine;
use crate::failure::Outcome;
use crate::lifetimes::Lifetimes;

/// A monoid, and the lifetimes of its operator's body.
pub type Operator<'p> = (&'p Monoid, &'p Lifetimes);

/// The running values of the scans of one `Par`, in the order in which its body meets them.
#[derive(Clone)]
pub struct Scans {
    pub running: Vec<Value>,
    pub next: usize,
    /// The lanes outside the `Par`.
    pub outer: Grid,
}

impl Default for Scans {
    fn default() -> Self {
        Self { running: Vec::new(), next: 0, outer: Grid::SINGLE }
    }
}

pub struct Accumulation<'p> {
    pub targets: Vec<Array>,
    pub combine: Option<Operator<'p>>,
}

impl<'p> Machine<'p> {
    /// The loops for one component of a monoid, if that is one operation on its own two operands.
    fn reducer(&self, monoid: &Monoid, component: usize) -> Option<Reducer> {
        let (params, body) = (&monoid.op.params, &monoid.op.body);
        let stmt = body.stmts.get(component).filter(|_| body.stmts.len() == body.results.len())?;
        let Op::Prim(prim, args) = &stmt.op else { return None };
        let own = [params[component], params[body.results.len() + component]].map(Operand::Var);
        let is_own = *args == own && body.results[component] == stmt.results[0].into();
        reducer(*prim, self.elem(own[0])).filter(|_| is_own)
    }

    fn has_reducers(&self, monoid: &Monoid) -> bool {
        (0..monoid.neutral.len()).all(|component| self.reducer(monoid, component).is_some())
    }

    fn size(&self, monoid: &Monoid, component: usize) -> usize {
        self.elem(monoid.neutral[component]).bytes()
    }

    /// Replaces `total` by its combination with the tuple that `right` gives.
    pub fn combine(
        &mut self,
        (monoid, lifetimes): Operator<'p>,
        total: &mut [Value],
        right: impl IntoIterator<Item = Value>,
    ) -> Outcome {
        self.stack.extend(total.iter_mut().map(std::mem::take).chain(right));
        self.bind(&monoid.op.params);
        self.block(&monoid.op.body, lifetimes)?;
        let first = self.stack.len() - total.len();
        total.swap_with_slice(&mut self.stack[first..]);
        self.stack.truncate(first);
        Ok(())
    }

    /// A cell for each lane, and the size of a cell, for each of a monoid's scalars.
    fn columns(&self, monoid: &Monoid, values: &[Value]) -> Vec<(Cells, usize)> {
        let column = |(component, value): (usize, &Value)| {
            let size = self.size(monoid, component);
            (self.lockstep.spread(value.lanes(), size), size)
        };
        values.iter().enumerate().map(column).collect()
    }

    /// Combines the rows of `values` into `total`, which belongs to the `outer` lanes.
    pub fn reduce(&mut self, operator: Operator<'p>, outer: Grid, total: &mut [Value], values: &[Value]) -> Outcome {
        let (inner, lanes) = (self.lockstep.grid, outer.count);
        let mut rows = inner.count / lanes;
        if rows == 1 {
            return self.combine(operator, total, values.iter().cloned());
        }
        let mut columns = self.columns(operator.0, values);
        // Halving gives the operator many lanes at once. A reducer needs that only to hide its latency.
        let few = if self.has_reducers(operator.0) { 4 * GROUP } else { 1 };
        while operator.0.order == Order::Commutative && rows > few {
            if rows % 2 == 1 {
                self.lockstep.grid = outer;
                self.combine(operator, total, parts(&columns, (rows - 1) * lanes, lanes))?;
            }
            rows /= 2;
            self.lockstep.grid = outer.with_rows(rows);
            let mut halved: Vec<Value> = parts(&columns, 0, rows * lanes).collect();
            self.combine(operator, &mut halved, parts(&columns, rows * lanes, rows * lanes))?;
            columns = self.columns(operator.0, &halved);
        }
        self.lockstep.grid = outer;
        self.fold(operator, total, &columns, &[])?;
        self.lockstep.grid = inner;
        Ok(())
    }

    /// Combines the rows of `columns` in order, and writes each total so far to `prefixes` if there are any.
    fn fold(
        &mut self,
        operator: Operator<'p>,
        total: &mut [Value],
        columns: &[(Cells, usize)],
        prefixes: &[Cells],
    ) -> Outcome {
        let lanes = self.lockstep.grid.count;
        let rows = columns.first().map_or(0, |(cells, _)| cells.count / lanes);
        // SAFETY: a row of the lanes is copied within a register that no value shares yet.
        let keep = |machine: &Self, value: &Value, target: &Cells, row: usize, size: usize| unsafe {
            let cells = machine.lockstep.spread(value.lanes(), size);
            target.start.add(row * lanes * size).copy_from_nonoverlapping(cells.start, lanes * size);
        };
        if !self.has_reducers(operator.0) {
            for row in 0..rows {
                self.combine(operator, total, parts(columns, row * lanes, lanes))?;
                for ((value, prefixes), (_, size)) in total.iter().zip(prefixes).zip(columns) {
                    keep(self, value, prefixes, row, *size);
                }
            }
            return Ok(());
        }
        for (component, (total, (values, size))) in total.iter_mut().zip(columns).enumerate() {
            let reducer = self.reducer(operator.0, component).expect("every component has one");
            let running = Cells::fresh(lanes);
            keep(self, total, &running, 0, *size);
            let prefixes = prefixes.get(component).map_or(std::ptr::null_mut(), |cells| cells.start);
            // SAFETY: the reducer is for this type, and all three have these rows and lanes.
            unsafe { (reducer.fold)(running.start, values.start, prefixes, rows, lanes) };
            *total = Value::Lanes(running.part(0, lanes, *size));
            self.lockstep.spend(rows * lanes, DISPATCH + 4 * rows * (lanes % 16));
        }
        Ok(())
    }

    pub fn scan(&mut self, operator: Operator<'p>, operands: &[Operand]) -> Outcome {
        let mut scans = std::mem::take(&mut self.scans);
        let own = scans.next..scans.next + operands.len();
        if scans.running.len() < own.end {
            scans.running.extend(operator.0.neutral.iter().map(|&neutral| self.value(neutral)));
        }
        scans.next = own.end;
        let (total, inner) = (&mut scans.running[own], self.lockstep.grid);
        let values: Vec<Value> = operands.iter().map(|&operand| self.value(operand)).collect();
        if inner.count == scans.outer.count {
            self.combine(operator, total, values)?;
            self.stack.extend_from_slice(total);
        } else {
            let columns = self.columns(operator.0, &values);
            let prefixes: Vec<Cells> = columns.iter().map(|_| Cells::fresh(inner.count)).collect();
            self.lockstep.grid = scans.outer;
            self.fold(operator, total, &columns, &prefixes)?;
            self.lockstep.grid = inner;
            self.stack.extend(prefixes.into_iter().map(|cells| Value::Lanes(Lanes::Varying(cells))));
        }
        self.scans = scans;
        Ok(())
    }

    pub fn emit(&mut self, handle: Var, indices: &[Operand], operands: &[Operand]) -> Outcome {
        let &Value::Handle(at) = self.slot(handle) else { unreachable!("{handle} is a handle") };
        let indices: Vec<Lanes> = indices.iter().map(|&index| self.lanes(index)).collect();
        let values: Vec<Value> = operands.iter().map(|&operand| self.value(operand)).collect();
        let targets = std::mem::take(&mut self.accumulations[at].targets);
        let sent = self.send(&targets, self.accumulations[at].combine, &indices, &values);
        self.accumulations[at].targets = targets;
        sent
    }

    fn send(
        &mut self,
        targets: &[Array],
        combine: Option<Operator<'p>>,
        indices: &[Lanes],
        values: &[Value],
    ) -> Outcome {
        let lockstep = &self.lockstep;
        let mut sending = lockstep.active.clone();
        for (axis, index) in indices.iter().enumerate() {
            let extent = Lanes::index(targets.iter().map(|target| target.spans[axis].extent).min().unwrap_or(0));
            sending = lockstep.and(&sending, &lockstep.prim(Prim::Le, &[(&Lanes::index(0), I64), (index, I64)], Bool));
            sending = lockstep.and(&sending, &lockstep.prim(Prim::Lt, &[(index, I64), (&extent, I64)], Bool));
        }
        if matches!(sending, Lanes::Uniform(0)) {
            return Ok(());
        }
        if lockstep.is_single() {
            return self.send_one(targets, combine, indices, values.to_vec());
        }
        if let Some(operator) = combine.filter(|operator| !self.has_reducers(operator.0)) {
            let (columns, sending) = (self.columns(operator.0, values), lockstep.spread(&sending, 1));
            let indices: Vec<Cells> = indices.iter().map(|index| lockstep.spread(index, 8)).collect();
            let grid = std::mem::replace(&mut self.lockstep.grid, Grid::SINGLE);
            let active = std::mem::replace(&mut self.lockstep.active, Lanes::TRUE);
            for lane in (0..grid.count).filter(|&lane| sending.get(lane, 1) != 0) {
                let indices: Vec<Lanes> = indices.iter().map(|index| index.part(lane, 1, 8)).collect();
                self.send_one(targets, combine, &indices, parts(&columns, lane, 1).collect())?;
            }
            (self.lockstep.grid, self.lockstep.active) = (grid, active);
            return Ok(());
        }
        for (component, (target, value)) in targets.iter().zip(values).enumerate() {
            let places = lockstep.only_in(&sending, &lockstep.place(target, indices.iter().cloned()));
            let Some(reducer) = combine.and_then(|(monoid, _)| self.reducer(monoid, component)) else {
                lockstep.store(target, &places, value.lanes());
                continue;
            };
            let values = lockstep.spread(value.lanes(), target.elem.bytes());
            // SAFETY: the reducer is for this type, the target is held alone, and there is a value for each lane.
            lockstep.with_places(&places, |places| unsafe {
                (reducer.accumulate)(target.cells(), target.capacity(), places, values.start);
            });
        }
        Ok(())
    }

    /// Sends the values of a single lane to a place that is in bounds.
    fn send_one(
        &mut self,
        targets: &[Array],
        combine: Option<Operator<'p>>,
        indices: &[Lanes],
        mut values: Vec<Value>,
    ) -> Outcome {
        if let Some(operator) = combine {
            let mut total: Vec<Value> = targets.iter().map(|target| self.lockstep.get(target, indices)).collect();
            self.combine(operator, &mut total, values)?;
            values = total;
            // The operator may give back a view of what it is about to replace.
            for value in &mut values {
                if let Value::Array(row) = value
                    && targets.iter().any(|target| target.shares_storage(row))
                {
                    *row = self.lockstep.copied(row)?;
                }
            }
        }
        targets.iter().zip(&values).for_each(|(target, value)| self.lockstep.set(target, indices, value));
        Ok(())
    }
}

/// The tuple in the `count` lanes from `first` on.
fn parts(columns: &[(Cells, usize)], first: usize, count: usize) -> impl Iterator<Item = Value> {
    columns.iter().map(move |(cells, size)| Value::Lanes(cells.part(first, count, *size)))
}
