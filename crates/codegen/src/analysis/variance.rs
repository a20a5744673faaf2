//! How each value of a loop's body differs between the lanes, were that loop vectorised.
//!
//! The whole body runs in lockstep: a branch or an inner loop that lanes disagree on runs under a
//! mask, and an array that the body makes gets a cell for every lane. Shapes must be the same in
//! all lanes, which is the chief reason why an axis is refused.

use raido_ir::{Block, Function, Loop, LoopKind, Monoid, Op, Operand, Order, Par, Prim, ScalarType, Sink, Stmt, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::affine::Affine;
use super::deferral::deferred;
use super::facts::Facts;
use super::filter::{Filter, filters};
use super::lineage::{makes_any, origin};
use super::staging::staged_rows;
use super::words::Words;

/// How a scalar differs between neighbouring lanes, or where an array's cells lie for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Uniform,
    /// By the same step from each lane to the next, which may be known.
    Linear(Option<i64>),
    Varying,
}

impl Kind {
    /// An array that the body makes: the lanes of each cell lie side by side.
    const PRIVATE: Self = Self::Linear(Some(1));

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Uniform, kind) | (kind, Self::Uniform) => kind,
            (Self::Linear(a), Self::Linear(b)) => Self::Linear(a.zip(b).map(|(a, b)| a.wrapping_add(b))),
            _ => Self::Varying,
        }
    }

    fn times(self, factor: Option<i128>) -> Self {
        match self {
            Self::Linear(step) => Self::Linear(step.zip(factor).map(|(step, factor)| step.wrapping_mul(factor as i64))),
            kind => kind,
        }
    }
}

/// How far back to look for a linear value.
const USUAL_DEPTH: usize = 8;

/// Why a loop cannot be vectorised, as a phrase.
pub type Refusal = &'static str;

#[derive(Default)]
pub struct Variance {
    kinds: FxHashMap<Var, Kind>,
    /// The accumulators that the body opens itself, with the depth of divergence there.
    inner_handles: FxHashMap<Var, usize>,
    /// The outer arrays of which each lane has a private copy of its row.
    pub staged: Vec<Var>,
    /// The comparisons that are computed once for each segment.
    pub settled: FxHashSet<Var>,
    /// The values that are computed only where a rare path needs them.
    pub deferred: FxHashSet<Var>,
    /// The results of the updates that have to spare the lanes that are not active.
    pub masked_updates: FxHashSet<Var>,
    pub words: Words,
    filters: FxHashMap<Operand, Filter>,
    index: Option<Var>,
    /// The inner loops, by their indices, that each lane runs in turn.
    in_turn: FxHashSet<Var>,
}

impl Variance {
    pub fn of_loop(par: &Par, affine: &Affine, facts: &Facts) -> Result<Self, Refusal> {
        let mut walk = Walk::new(facts, affine);
        walk.found.kinds.insert(par.index, Kind::Linear(Some(1)));
        (walk.found.staged, walk.found.index) = (staged_rows(par), Some(par.index));
        for stmt in &par.body.stmts {
            match &stmt.op {
                Op::Scan { monoid, values } => {
                    walk.refuse_arrays(values, "it scans arrays")?;
                    walk.across_lanes(monoid)?;
                    walk.found.kinds.extend(stmt.results.iter().map(|&result| (result, Kind::Varying)));
                }
                _ => walk.stmt(stmt)?,
            }
        }
        for (sink, inputs) in par.sink_inputs() {
            let Sink::Reduce(monoid) = sink else { continue };
            walk.refuse_arrays(inputs, "it reduces arrays")?;
            walk.across_lanes(monoid)?;
        }
        walk.found.deferred = deferred(par, &walk.found, facts);
        walk.found.filters = filters(par, &walk.found, facts);
        walk.found.words = Words::of(par, facts, |var| walk.found.kind(var) == Kind::Varying);
        Ok(walk.found)
    }

    /// For the definition of an elementary function, whose every parameter varies.
    pub fn of_function(function: &Function, facts: &Facts) -> Self {
        let affine = Affine::default();
        let mut walk = Walk::new(facts, &affine);
        walk.found.kinds.extend(function.params.iter().map(|&param| (param, Kind::Varying)));
        walk.block(&function.body).expect("an elementary function is scalar code");
        walk.found
    }

    pub fn kind(&self, operand: impl Into<Operand>) -> Kind {
        operand.into().as_var().and_then(|var| self.kinds.get(&var).copied()).unwrap_or_default()
    }

    pub fn varies(&self, operand: impl Into<Operand>) -> bool {
        self.kind(operand) != Kind::Uniform
    }

    /// Whether a varying `i64` has 32-bit lanes.
    pub fn is_word(&self, value: impl Into<Operand> + Copy) -> bool {
        self.kind(value) == Kind::Varying && self.words.fits(value)
    }

    /// Whether an operation on `i64`s runs in 32-bit lanes.
    pub fn works_on_words(&self, prim: Prim, args: &[Operand], result: Var, facts: &Facts) -> bool {
        self.kind(result) == Kind::Varying && self.words.suffice(prim, args, result, facts)
    }

    /// What is known of an emit whose lanes send to consecutive places or nowhere.
    pub fn filter(&self, indices: &[Operand]) -> Option<Filter> {
        self.filters.get(indices.first()?).copied().filter(|_| indices.len() == 1)
    }

    /// Whether all lanes accumulate into the same arrays.
    pub fn is_shared(&self, handle: Var) -> bool {
        !self.inner_handles.contains_key(&handle)
    }

    /// The kind of an index, given that it is in bounds in every active lane: such an `i32` that
    /// rises slowly cannot have wrapped since the first lane.
    pub fn index_kind(&self, index: Operand, facts: &Facts) -> Kind {
        match facts.widened_from(index).map(|narrow| self.kind(narrow)) {
            Some(rising @ Kind::Linear(Some(1..=1024))) => rising,
            _ => self.kind(index),
        }
    }

    pub fn runs_in_turn(&self, inner: &Par) -> bool {
        self.in_turn.contains(&inner.index)
    }

    /// The step of an integer that is linear away from where it is clamped, or wrapped by a modulo.
    pub fn usual_step(&self, operand: Operand, facts: &Facts) -> Option<i64> {
        self.usual_step_within(operand, facts, USUAL_DEPTH)
    }

    fn usual_step_within(&self, operand: Operand, facts: &Facts, depth: usize) -> Option<i64> {
        match self.kind(operand) {
            Kind::Uniform => return Some(0),
            Kind::Linear(step) => return step,
            Kind::Varying if !matches!(facts.vars.type_of(operand).elem, ScalarType::I32 | ScalarType::I64) => {
                return None;
            }
            Kind::Varying => {}
        }
        let step = |arg: Operand| self.usual_step_within(arg, facts, depth.checked_sub(1)?);
        if let Some((_, value)) = facts.shortcut(operand) {
            return step(value).filter(|&step| step != 0);
        }
        match facts.prim(operand)? {
            (Prim::Convert(_), &[a]) => step(a).filter(|_| facts.vars.type_of(a).elem.is_signed()),
            (Prim::Add, &[a, b]) => step(a)?.checked_add(step(b)?),
            (Prim::Sub, &[a, b]) => step(a)?.checked_sub(step(b)?),
            (Prim::Mul, &[a, Operand::Const(factor)]) => step(a)?.checked_mul(factor.as_int()? as i64),
            (Prim::Mul, &[a, b]) => (step(a)? == 0 && step(b)? == 0).then_some(0),
            (Prim::Mod | Prim::Rem, &[a, b]) if !self.varies(b) => step(a).filter(|step| (0..=2).contains(step)),
            (Prim::Div | Prim::Quot, &[a, b @ Operand::Var(_)]) if !self.varies(b) => {
                (0..=2).contains(&step(a)?).then_some(0)
            }
            (Prim::Min | Prim::Max, &[a, b]) | (Prim::Select, &[_, a, b]) if self.varies(a) != self.varies(b) => {
                step(if self.varies(a) { a } else { b })
            }
            _ => None,
        }
    }

    /// Whether the cell is in the lane's staged row.
    pub fn is_staged(&self, array: Var, indices: &[Operand]) -> bool {
        self.staged.contains(&array)
            && indices[0].as_var() == self.index
            && !indices[1..].iter().any(|&index| self.varies(index))
    }

    /// Where the lanes' cells lie, supposing that the last axis of an outer array is contiguous.
    pub fn access(&self, array: Var, indices: &[Operand], facts: &Facts) -> Kind {
        self.access_by(array, indices.iter().map(|&index| self.index_kind(index, facts)), facts)
    }

    /// The same for most vectors.
    pub fn usual_access(&self, array: Var, indices: &[Operand], facts: &Facts) -> Kind {
        let kind = |&index: &Operand| match self.usual_step(index, facts) {
            Some(0) => Kind::Uniform,
            Some(step) => Kind::Linear(Some(step)),
            None => self.index_kind(index, facts),
        };
        self.access_by(array, indices.iter().map(kind), facts)
    }

    fn access_by(&self, array: Var, indices: impl Iterator<Item = Kind>, facts: &Facts) -> Kind {
        let contiguous = facts.vars[array].rank - 1;
        let is_outer = !self.varies(array);
        indices.enumerate().fold(self.kind(array), |sum, (axis, index)| {
            sum.plus(index.times((is_outer && axis == contiguous).then_some(1)))
        })
    }
}

/// Whether an operator can be applied to whole vectors, some of whose lanes may hold nonsense.
pub fn works_on_vectors(monoid: &Monoid) -> bool {
    monoid.order != Order::Serial && !monoid.op.body.contains(|op| !matches!(op, Op::Prim(..) | Op::If { .. }))
}

/// Whether each lane may keep a partial result of its own.
pub fn reduces_in_lanes(monoid: &Monoid) -> bool {
    monoid.order == Order::Commutative && works_on_vectors(monoid)
}

struct Walk<'a> {
    facts: &'a Facts<'a>,
    affine: &'a Affine,
    found: Variance,
    /// How many enclosing branches and loops the lanes disagree on.
    divergence: usize,
}

impl<'a> Walk<'a> {
    fn new(facts: &'a Facts<'a>, affine: &'a Affine) -> Self {
        let settled = affine.comparisons.iter().map(|comparison| comparison.result).collect();
        Self { facts, affine, found: Variance { settled, ..Variance::default() }, divergence: 0 }
    }

    /// An operator of the vectorised loop itself.
    fn across_lanes(&mut self, monoid: &Monoid) -> Result<(), Refusal> {
        if works_on_vectors(monoid) {
            self.found.kinds.extend(monoid.op.params.iter().map(|&param| (param, Kind::Varying)));
            self.block(&monoid.op.body)?;
        }
        Ok(())
    }

    fn any_varies(&self, operands: &[Operand]) -> bool {
        operands.iter().any(|&operand| self.found.varies(operand))
    }

    fn refuse_arrays(&self, operands: &[Operand], reason: Refusal) -> Result<(), Refusal> {
        if operands.iter().any(|&operand| self.facts.vars.type_of(operand).is_array()) { Err(reason) } else { Ok(()) }
    }

    fn require_shape(&self, extents: &[Operand]) -> Result<(), Refusal> {
        if self.any_varies(extents) { Err("an inner array's size differs between iterations") } else { Ok(()) }
    }

    /// Gives `var` a place in every lane if it `varies`, and says whether that is news.
    fn spread(&mut self, var: Var, varies: bool) -> bool {
        let kind = if self.facts.vars[var].is_array() { Kind::PRIVATE } else { Kind::Varying };
        varies && self.found.kinds.insert(var, kind).is_none()
    }

    fn spread_all(&mut self, vars: &[Var], sources: &[Operand], anyway: bool) -> bool {
        let mut changed = false;
        for (&var, &source) in vars.iter().zip(sources) {
            changed |= self.spread(var, anyway || self.found.varies(source));
        }
        changed
    }

    fn block(&mut self, block: &Block) -> Result<(), Refusal> {
        block.stmts.iter().try_for_each(|stmt| self.stmt(stmt))
    }

    fn block_under(&mut self, block: &Block, diverges: bool) -> Result<(), Refusal> {
        self.divergence += usize::from(diverges);
        self.block(block)?;
        self.divergence -= usize::from(diverges);
        Ok(())
    }

    fn stmt(&mut self, stmt: &Stmt) -> Result<(), Refusal> {
        let results = &stmt.results[..];
        match &stmt.op {
            Op::Prim(prim, args) => {
                let kind = self.prim(*prim, args, results[0]);
                if kind != Kind::Uniform {
                    self.found.kinds.insert(results[0], kind);
                }
            }
            Op::Dim(..) | Op::Constant(_) | Op::Check(_) | Op::Store { .. } => {}
            Op::Blank(shape) => self.require_shape(shape)?,
            Op::Scratch(length) => {
                self.require_shape(&[*length])?;
                self.spread(results[0], true);
            }
            Op::View(array, window) => {
                window.axes.iter().try_for_each(|axis| self.require_shape(&[axis.extent, axis.step]))?;
                match self.found.access(*array, &window.start, self.facts) {
                    Kind::Uniform => {}
                    _ if self.facts.is_detached(results[0]) => _ = self.spread(results[0], true),
                    kind => _ = self.found.kinds.insert(results[0], kind),
                }
            }
            Op::Index(..) | Op::Load(..) | Op::Flatten(_) | Op::Stack(_) | Op::Opaque(_) | Op::Update { .. } => {
                if let Op::Update { window, .. } = &stmt.op {
                    window.axes.iter().try_for_each(|axis| self.require_shape(&[axis.extent, axis.step]))?;
                }
                let mut varies = false;
                stmt.op.for_each_direct_use(&mut |var| varies |= self.found.varies(var));
                self.spread(results[0], varies);
            }
            Op::If { condition, then, otherwise } => {
                let diverges = self.found.varies(*condition);
                if diverges {
                    self.pass_arrays([then, otherwise], results)
                        .ok_or("a branch that differs between iterations gives different arrays")?;
                }
                for block in [then, otherwise] {
                    self.block_under(block, diverges)?;
                    self.spread_all(results, &block.results, diverges);
                }
            }
            Op::Loop(repeat) => self.repeat(repeat, results)?,
            Op::Par(par) if self.is_better_in_turn(par, &stmt.op) => _ = self.found.in_turn.insert(par.index),
            Op::Par(par) => {
                self.found.in_turn.remove(&par.index);
                self.par(par, results)?;
            }
            Op::Scan { monoid, values } => self.fold(monoid, values, results, false)?,
            Op::Emit { handle, indices, values } => match self.found.inner_handles.get(handle) {
                Some(&depth) => {
                    self.spread(
                        *handle,
                        depth < self.divergence || self.any_varies(indices) || self.any_varies(values),
                    );
                }
                None => self.refuse_arrays(values, "it accumulates whole rows")?,
            },
            Op::Call(..) | Op::CallC { .. } | Op::Tunable { .. } => return Err("it calls a function"),
            Op::Derivative(_) | Op::CustomAdjoint { .. } => unreachable!("differentiation comes first"),
        }
        Ok(())
    }

    fn prim(&self, prim: Prim, args: &[Operand], result: Var) -> Kind {
        let kinds: Vec<Kind> = args.iter().map(|&arg| self.found.kind(arg)).collect();
        if self.found.settled.contains(&result) || kinds.iter().all(|&kind| kind == Kind::Uniform) {
            return Kind::Uniform;
        }
        let ty = self.facts.vars[result].elem;
        if kinds.contains(&Kind::Varying) || !ty.is_integer() || ty.bytes() < 4 {
            return Kind::Varying;
        }
        match (prim, &kinds[..]) {
            (Prim::Add, &[a, b]) => a.plus(b),
            (Prim::Sub, &[a, b]) => a.plus(b.times(Some(-1))),
            (Prim::Neg, &[a]) => a.times(Some(-1)),
            (Prim::Mul, &[a, Kind::Uniform]) => a.times(args[1].as_int()),
            (Prim::Mul, &[Kind::Uniform, b]) => b.times(args[0].as_int()),
            (Prim::Shl, &[a, Kind::Uniform]) => a.times(args[1].as_int().map(|count| 1 << (count as u32 % ty.bits()))),
            (Prim::Select, &[Kind::Uniform, a, b]) => {
                if a == b {
                    a
                } else {
                    Kind::Linear(None)
                }
            }
            (Prim::Convert(_) | Prim::Bitcast(_), &[a])
                if ty.bytes() <= self.facts.vars.type_of(args[0]).elem.bytes()
                    || self.affine.widened.contains(&(result, args[0])) =>
            {
                a
            }
            _ => Kind::Varying,
        }
    }

    /// A parameter stays uniform if it is so among the lanes that still run; the result then varies.
    fn repeat(&mut self, repeat: &Loop, results: &[Var]) -> Result<(), Refusal> {
        self.spread_all(&repeat.params, &repeat.initial, false);
        loop {
            let diverges = self.found.varies(match repeat.kind {
                LoopKind::For { bound, .. } => bound,
                LoopKind::While => repeat.params[0].into(),
            });
            if diverges {
                self.carry_arrays(repeat).ok_or("a loop whose length differs between iterations replaces an array")?;
            }
            self.block_under(&repeat.body, diverges)?;
            if !self.spread_all(&repeat.params, &repeat.body.results, false) {
                let params: Vec<Operand> = repeat.params.iter().map(|&param| param.into()).collect();
                self.spread_all(results, &params, diverges);
                return Ok(());
            }
        }
    }

    fn array_positions(&self, vars: &[Var]) -> Vec<usize> {
        (0..vars.len()).filter(|&at| self.facts.vars[vars[at]].is_array()).collect()
    }

    fn mask_updates(&mut self, updates: Vec<Var>) {
        for update in updates {
            self.spread(update, true);
            self.found.masked_updates.insert(update);
        }
    }

    /// A divergent loop may carry arrays that it only updates.
    fn carry_arrays(&mut self, repeat: &Loop) -> Option<()> {
        let mut updates = Vec::new();
        for at in self.array_positions(&repeat.params) {
            let param = origin(&repeat.body, at, &mut updates).filter(|&origin| origin == repeat.params[at])?;
            self.spread(param, true);
        }
        self.mask_updates(updates);
        Some(())
    }

    /// One arm of a divergent branch may update the arrays that the other leaves alone.
    fn pass_arrays(&mut self, arms: [&Block; 2], results: &[Var]) -> Option<()> {
        let positions = self.array_positions(results);
        let [idle, busy] = if makes_any(arms[0], &positions) { [arms[1], arms[0]] } else { arms };
        let mut updates = Vec::new();
        for &at in &positions {
            let array = origin(busy, at, &mut updates).filter(|&array| idle.results[at] == array.into())?;
            // The arm would copy just the active lanes of a view.
            let is_view = matches!(self.facts.definition(array), Some(Op::View(..) | Op::Flatten(_) | Op::Opaque(_)));
            if is_view && self.found.varies(array) {
                return None;
            }
        }
        self.mask_updates(updates);
        Some(())
    }

    /// A loop that only sends a row to a shared histogram is contiguous along its own axis, while in
    /// lockstep each cell would be a scatter.
    fn is_better_in_turn(&self, par: &Par, op: &Op) -> bool {
        let sends_row = |op: &Op| matches!(op, Op::Emit { indices, .. } if indices.last() == Some(&par.index.into()));
        let has_single_lanes = |&var: &Var| match self.facts.vars[var].is_array() {
            true => !self.found.varies(var) && self.found.is_shared(var),
            false => true,
        };
        par.sinks.is_empty()
            && par.body.contains(sends_row)
            && !par.body.contains(|op| matches!(op, Op::Check(_) | Op::Call(..)) || op.is_ordered())
            && op.free_vars().iter().all(has_single_lanes)
    }

    fn par(&mut self, par: &Par, results: &[Var]) -> Result<(), Refusal> {
        let diverges = self.found.varies(par.extent);
        for sink in &par.sinks {
            if let Sink::Accumulate { handle, .. } = sink {
                self.found.inner_handles.insert(*handle, self.divergence);
            }
        }
        self.block_under(&par.body, diverges)?;
        for (sink, inputs, outputs) in par.wiring(results) {
            match sink {
                Sink::Store { row_shape } => {
                    self.require_shape(row_shape)?;
                    self.require_shape(&[par.extent])?;
                    self.spread_all(outputs, inputs, false);
                }
                Sink::Reduce(monoid) => {
                    if diverges {
                        self.refuse_arrays(inputs, "a loop whose length differs between iterations reduces arrays")?;
                    }
                    self.fold(monoid, inputs, outputs, diverges)?;
                }
                Sink::Accumulate { handle, targets, combine } => {
                    let mut varies =
                        self.found.varies(*handle) || targets.iter().any(|&target| self.found.varies(target));
                    if let Some(monoid) = combine {
                        monoid.op.body.for_each_use(&mut |var| varies |= self.found.varies(var));
                        for &param in &monoid.op.params {
                            self.spread(param, varies);
                        }
                        self.block(&monoid.op.body)?;
                    }
                    for &var in outputs.iter().chain([handle]) {
                        self.spread(var, varies);
                    }
                }
            }
        }
        Ok(())
    }

    /// Either side of the operator may come to hold a running total.
    fn fold(&mut self, monoid: &Monoid, values: &[Operand], results: &[Var], diverges: bool) -> Result<(), Refusal> {
        let (left, right) = monoid.op.params.split_at(values.len());
        self.spread_all(left, &monoid.neutral, diverges);
        self.spread_all(left, values, false);
        let totals: Vec<Operand> = left.iter().map(|&param| param.into()).collect();
        loop {
            self.spread_all(right, &totals, false);
            self.block(&monoid.op.body)?;
            if !self.spread_all(left, &monoid.op.body.results, false) {
                self.spread_all(results, &totals, false);
                return Ok(());
            }
        }
    }
}
