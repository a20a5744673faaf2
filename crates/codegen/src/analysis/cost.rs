//! Rough costs, in simple operations, of running code one iteration or one vector at a time.
//!
//! They describe a nominal machine of eight 32-bit lanes, so that every target makes the same choices
//! and therefore gets the same bits.

use raido_ir::{Block, LoopKind, Monoid, Op, Operand, Par, Prim, ScalarType, Sink, Stmt, Var};

use super::facts::{Facts, reductions};
use super::plan::TREE_LANES;
use super::variance::{Kind, Variance, reduces_in_lanes, works_on_vectors};

pub const NOMINAL_LANES: f64 = 8.0;
/// What a loop of unknown length is taken to run.
pub const USUAL_TRIPS: f64 = 64.0;
/// Lanes wait for the slowest of them.
const DIVERGENCE: f64 = 1.5;
/// The same for a counted loop, which scalar code runs with hardly a wrong guess at a branch.
const RAGGEDNESS: f64 = 2.0;
/// Moving a value between a vector and its single lanes.
const UNPACK: f64 = NOMINAL_LANES + 2.0;
/// A load whose lanes each walk a stream of their own, more of them than a processor prefetches.
const DISTANT_LANES: f64 = 40.0;
/// The longest row that is stored by shuffles.
pub const LONGEST_ROW: usize = 16;
/// Those shuffles and the store, for each register.
const INTERLEAVING: f64 = 4.0;
/// The wait for the last float addition, which a serial reduction cannot hide.
const FLOAT_LATENCY: f64 = 8.0;

pub fn trips(extent: Operand) -> f64 {
    extent.as_int().map_or(USUAL_TRIPS, |count| count.max(0) as f64)
}

fn cells(shape: &[Operand]) -> f64 {
    shape.iter().map(|&extent| trips(extent)).product()
}

pub fn loop_trips(kind: LoopKind) -> f64 {
    match kind {
        LoopKind::For { bound, .. } => trips(bound),
        LoopKind::While => USUAL_TRIPS,
    }
}

/// The cost of an operation that holds no block.
pub fn leaf(op: &Op) -> f64 {
    match op {
        Op::Prim(Prim::Math(_), _) => 40.0,
        Op::Prim(Prim::Div | Prim::Mod | Prim::Quot | Prim::Rem, args) if args[1].as_int().is_some() => 5.0,
        Op::Prim(prim, _) => prim.cost().into(),
        Op::Dim(..) | Op::Constant(_) | Op::Opaque(_) | Op::Flatten(_) => 0.0,
        Op::Update { window, .. } => 2.0 + window.axes.iter().map(|axis| trips(axis.extent)).product::<f64>(),
        Op::Stack(rows) => rows.len() as f64,
        Op::Emit { values, .. } => 2.0 + 2.0 * values.len() as f64,
        Op::Blank(_) => 20.0,
        Op::Scratch(_) => 2.0,
        Op::Call(..) | Op::CallC { .. } => 1000.0,
        _ => 1.0,
    }
}

/// The cost of a block in scalar code, where `inner` prices the parallel loops.
pub fn scalar(block: &Block, inner: &impl Fn(&Par) -> f64) -> f64 {
    let stmt = |stmt: &Stmt| match &stmt.op {
        Op::If { then, otherwise, .. } => 3.0 + (scalar(then, inner) + scalar(otherwise, inner)) / 2.0,
        Op::Loop(repeat) => loop_trips(repeat.kind) * (2.0 + scalar(&repeat.body, inner)),
        Op::Par(par) => inner(par),
        Op::Scan { monoid, .. } => operator(monoid),
        op => leaf(op),
    };
    block.stmts.iter().map(stmt).sum()
}

/// One iteration of a parallel loop in scalar code.
pub fn scalar_iteration(par: &Par, inner: &impl Fn(&Par) -> f64) -> f64 {
    let sinks = par.sinks.iter().map(|sink| if let Sink::Reduce(monoid) = sink { operator(monoid) } else { 1.0 });
    let cost = 2.0 + scalar(&par.body, inner) + sinks.sum::<f64>();
    let scans = par.scans().map(|(monoid, ..)| monoid);
    reductions(par).map(|(monoid, _)| monoid).chain(scans).map(latency).fold(cost, f64::max)
}

/// How long an application of the operator waits for the one before: for one float operation, or for two.
fn latency(monoid: &Monoid) -> f64 {
    match monoid.neutral.iter().any(is_float_constant) {
        true if monoid.is_plain() => FLOAT_LATENCY,
        true => 2.0 * FLOAT_LATENCY,
        false => 0.0,
    }
}

fn is_float_constant(operand: &Operand) -> bool {
    operand.as_const().is_some_and(|value| value.ty().is_float())
}

pub fn unvectorised(par: &Par) -> f64 {
    trips(par.extent) * scalar_iteration(par, &unvectorised)
}

pub fn operator(monoid: &Monoid) -> f64 {
    scalar(&monoid.op.body, &unvectorised)
}

/// Prices the body of a vectorised loop.
pub struct VectorCost<'a> {
    pub facts: &'a Facts<'a>,
    pub variance: &'a Variance,
    /// Prices a parallel loop that has the vectors to itself.
    pub inner: &'a dyn Fn(&Par) -> f64,
    /// Whether the code being priced lies in an inner loop whose constant extent would fill a vector by itself.
    pub passes_over_vector: bool,
}

impl VectorCost<'_> {
    /// One nominal vector of iterations.
    pub fn iteration(&self, par: &Par) -> f64 {
        let body = par.body.stmts.iter().map(|stmt| match &stmt.op {
            Op::Scan { monoid, .. } => self.across_lanes(monoid),
            _ => self.stmt(stmt),
        });
        let sinks = par.sink_inputs().enumerate().map(|(at, (sink, inputs))| match sink {
            Sink::Store { row_shape } => {
                let is_contiguous = row_shape.is_empty() || self.facts.is_wanted_transposed(par, at);
                cells(row_shape) * if is_contiguous { self.registers(inputs[0]) } else { self.cell_of_row(inputs[0]) }
            }
            Sink::Reduce(monoid) if reduces_in_lanes(monoid) => self.block(&monoid.op.body),
            Sink::Reduce(monoid) => self.across_lanes(monoid),
            Sink::Accumulate { .. } => 0.0,
        });
        let row_cells = |&array: &Var| USUAL_TRIPS.powi(self.facts.vars[array].rank as i32 - 1);
        let staging =
            self.variance.staged.iter().map(|array| row_cells(array) * self.memory(Kind::Linear(None), *array));
        3.0 + staging.sum::<f64>() + body.sum::<f64>() + sinks.sum::<f64>()
    }

    fn is_view(&self, row: Operand) -> bool {
        matches!(row.as_var().and_then(|row| self.facts.definition(row)), Some(Op::View(..)))
    }

    /// Storing one cell of each lane's row.
    fn cell_of_row(&self, row: Operand) -> f64 {
        match row.as_var().and_then(|row| self.facts.definition(row)) {
            Some(Op::Stack(cells)) if cells.len() <= LONGEST_ROW && self.facts.vars.type_of(row).rank == 1 => {
                INTERLEAVING * self.registers(row)
            }
            _ => self.memory(Kind::Linear(None), row),
        }
    }

    /// Combining the lanes in order: by four rounds of shuffles, or else one at a time.
    fn across_lanes(&self, monoid: &Monoid) -> f64 {
        let registers: f64 = monoid.neutral.iter().map(|&value| self.registers(value)).sum();
        match works_on_vectors(monoid) {
            true => 4.0 * (self.block(&monoid.op.body) + 2.0 * registers),
            false => NOMINAL_LANES * operator(monoid) + 2.0 * UNPACK * monoid.neutral.len() as f64,
        }
    }

    fn registers(&self, value: impl Into<Operand>) -> f64 {
        let value = value.into();
        if self.facts.vars.type_of(value).elem.bytes() == 8 && !self.variance.words.fits(value) { 2.0 } else { 1.0 }
    }

    fn memory(&self, kind: Kind, value: impl Into<Operand>) -> f64 {
        match kind {
            Kind::Uniform => 1.0,
            Kind::Linear(Some(-1..=1)) => self.registers(value),
            Kind::Linear(_) => 20.0,
            Kind::Varying => 24.0,
        }
    }

    fn read(&self, array: Var, indices: &[Operand]) -> f64 {
        match self.variance.usual_access(array, indices, self.facts) {
            // A load and a shuffle for each vector that the cells are spread over.
            Kind::Linear(Some(step @ 2..=4)) => 2.0 * step as f64 * self.registers(array),
            _ if self.variance.is_staged(array, indices) => self.registers(array),
            // The strides of a flat array are unknown, but the outer loop's are mostly the long ones.
            Kind::Linear(None) if indices.len() == 1 && self.passes_over_vector => DISTANT_LANES,
            kind => self.memory(kind, array),
        }
    }

    fn block(&self, block: &Block) -> f64 {
        block.stmts.iter().map(|stmt| self.stmt(stmt)).sum()
    }

    /// Whether a value only serves as an index, and is mostly computed for the first and last lanes alone.
    fn is_usual_index(&self, value: Var) -> bool {
        self.variance.deferred.contains(&value) && self.variance.usual_step(value.into(), self.facts).is_some()
    }

    fn lockstep(&self, control: Operand, waste: f64) -> f64 {
        if self.variance.varies(control) { waste } else { 1.0 }
    }

    fn stmt(&self, stmt: &Stmt) -> f64 {
        match &stmt.op {
            Op::Prim(..) if self.is_usual_index(stmt.results[0]) => 2.0 * leaf(&stmt.op),
            Op::Prim(prim, args) if self.variance.kind(stmt.results[0]) == Kind::Varying => {
                self.prim(*prim, args, stmt.results[0], leaf(&stmt.op))
            }
            Op::Store { array, index, .. } => self.memory(self.variance.access(*array, &[*index], self.facts), *array),
            Op::Update { array, window, .. } if window.start.iter().any(|&index| self.variance.varies(index)) => {
                leaf(&stmt.op) * self.memory(Kind::Varying, *array) / 2.0
            }
            Op::Emit { indices, .. } if self.variance.filter(indices).is_some() => {
                UNPACK + leaf(&stmt.op) * NOMINAL_LANES / 2.0
            }
            Op::Emit { handle, indices, values } => {
                let (last, leading) =
                    (indices.last().map(|&index| self.variance.kind(index)), indices.iter().rev().skip(1));
                let wanted = if self.variance.is_shared(*handle) { Kind::Linear(Some(1)) } else { Kind::Uniform };
                let contiguous = last == Some(wanted) && !leading.into_iter().any(|&index| self.variance.varies(index));
                let count = values.len() as f64;
                if contiguous { 3.0 * count } else { (leaf(&stmt.op) + 4.0) * NOMINAL_LANES + UNPACK * (count + 1.0) }
            }
            Op::If { condition, then, otherwise } => {
                let share = if self.variance.varies(*condition) { 0.8 } else { 0.5 };
                3.0 + share * (self.block(then) + self.block(otherwise))
            }
            Op::Loop(repeat) => {
                let waste = match repeat.kind {
                    LoopKind::For { bound, .. } => self.lockstep(bound, RAGGEDNESS),
                    LoopKind::While => self.lockstep(repeat.params[0].into(), DIVERGENCE),
                };
                loop_trips(repeat.kind) * waste * (2.0 + self.block(&repeat.body))
            }
            Op::Par(par) if self.variance.runs_in_turn(par) => UNPACK + NOMINAL_LANES * (8.0 + (self.inner)(par)),
            Op::Par(par) => {
                let sinks = par.sink_inputs().map(|(sink, inputs)| match sink {
                    Sink::Reduce(monoid) => self.block(&monoid.op.body),
                    Sink::Store { row_shape } if self.is_view(inputs[0]) => {
                        cells(row_shape) * self.memory(self.variance.kind(inputs[0]), inputs[0])
                    }
                    _ => inputs.iter().map(|&input| self.registers(input)).sum(),
                });
                let fills_vector = par.extent.as_int().is_some_and(|extent| extent >= TREE_LANES as i128);
                let within = Self { passes_over_vector: self.passes_over_vector || fills_vector, ..*self };
                let body = within.block(&par.body);
                trips(par.extent) * self.lockstep(par.extent, RAGGEDNESS) * (2.0 + body + sinks.sum::<f64>())
            }
            Op::Scan { monoid, .. } => self.block(&monoid.op.body),
            op => op.as_read().map_or_else(|| leaf(op), |(array, indices)| self.read(array, indices)),
        }
    }

    fn prim(&self, prim: Prim, args: &[Operand], result: Var, scalar_cost: f64) -> f64 {
        let ty = self.facts.vars.type_of(args[args.len() - 1]).elem;
        let registers = self.registers(result).max(self.registers(args[args.len() - 1]));
        let factor = match prim {
            _ if runs_lane_by_lane(prim, ty) => return NOMINAL_LANES * scalar_cost + 2.0 * UNPACK,
            Prim::Mul if ty.is_integer() && registers > 1.0 => 6.0,
            Prim::MulHi if registers > 1.0 => return 28.0,
            Prim::PopCount | Prim::Ctz => return 8.0 * registers,
            Prim::Clz => return 20.0 * registers,
            Prim::Div | Prim::Mod | Prim::Quot | Prim::Rem if ty.is_integer() => 3.0,
            Prim::Convert(to) if to.is_float() != ty.is_float() && registers > 1.0 => 3.0,
            _ => 1.0,
        };
        factor * registers * scalar_cost
    }
}

/// Whether an operation on this type has no vector form.
pub fn runs_lane_by_lane(prim: Prim, ty: ScalarType) -> bool {
    match prim {
        Prim::IntPow | Prim::Libm(_) => true,
        Prim::Mod | Prim::Rem if ty.is_float() => true,
        Prim::MulHi => ty.bytes() < 4,
        _ => false,
    }
}
