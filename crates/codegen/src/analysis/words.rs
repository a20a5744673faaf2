//! Finds the `i64` values of a vectorised body that fit 32 bits, and so can have lanes of that width.
//!
//! Indices, counts and positions are `i64` in every front end, yet seldom need the room. Each value gets an
//! interval, on the promise that the loops around it are not too long, which the vector code tests before it starts.

use raido_ir::ScalarType::{Bool, I32, I64};
use raido_ir::{Block, Interval, LoopKind, Monoid, Op, Operand, Par, Prim, Sink, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::Facts;

/// The bounds to try. The second leaves room for a sum of seven indices.
const LONGEST: [i64; 2] = [i32::MAX as i64, 1 << 28];
/// A variable whose interval still grows after so many walks is taken to be unbounded.
const PATIENCE: usize = 2;
/// What is known of a value that may not fit.
const ANY: Interval = Interval::new(i64::MIN as i128, i64::MAX as i128);

#[derive(Default)]
pub struct Words {
    intervals: FxHashMap<Var, Interval>,
    /// The extents and counts from outside the loop that are promised to be at most `longest`.
    pub promised: Vec<Var>,
    pub longest: i64,
}

impl Words {
    pub fn of(par: &Par, facts: &Facts, varies: impl Fn(Var) -> bool) -> Self {
        let mut inner = FxHashSet::default();
        par.body.for_each_bound(&mut |var| _ = inner.insert(var));
        let [loose, tight] = LONGEST.map(|longest| {
            let found = Self { longest, ..Self::default() };
            let mut walk = Walk { facts, inner: &inner, found, walks: 0, has_grown: true };
            while std::mem::take(&mut walk.has_grown) {
                walk.par(par, &[]);
                walk.walks += 1;
            }
            walk.found
        });
        let gain = |words: &Self| words.intervals.keys().filter(|&&var| varies(var) && words.fits(var)).count();
        match [gain(&loose), gain(&tight)] {
            [0, 0] => Self::default(),
            [few, many] if few < many => tight,
            _ => loose,
        }
    }

    /// Whether an `i64` fits an `i32` in every active lane.
    pub fn fits(&self, operand: impl Into<Operand>) -> bool {
        self.interval(operand.into()).fits(I32)
    }

    /// Whether an operation on `i64`s gives the same on their low words.
    pub fn suffice(&self, prim: Prim, args: &[Operand], result: Var, facts: &Facts) -> bool {
        use Prim::*;
        let all_fit = || args.iter().all(|&arg| self.fits(arg));
        match prim {
            Add | Sub | Mul | Neg | And | Or | Xor | Select => self.fits(result),
            Min | Max | Abs => self.fits(result) && all_fit(),
            Shr => self.fits(result) && all_fit() && args[1].as_int().is_some_and(|count| (0..32).contains(&count)),
            Eq | Ne | Lt | Le => facts.vars.type_of(args[0]).elem == I64 && all_fit(),
            _ => false,
        }
    }

    fn interval(&self, operand: Operand) -> Interval {
        match operand {
            Operand::Var(var) => self.intervals.get(&var).copied().unwrap_or(ANY),
            constant => constant.as_int().map_or(ANY, Interval::point),
        }
    }
}

struct Walk<'a> {
    facts: &'a Facts<'a>,
    inner: &'a FxHashSet<Var>,
    found: Words,
    walks: usize,
    /// Whether a variable that is read before it is written has gained values.
    has_grown: bool,
}

impl Walk<'_> {
    fn is_tracked(&self, var: Var) -> bool {
        self.facts.vars[var] == raido_ir::Type::INDEX
    }

    fn set(&mut self, var: Var, interval: Interval) {
        if self.is_tracked(var) {
            self.found.intervals.insert(var, if interval.fits(I32) { interval } else { ANY });
        }
    }

    /// Adds values to a variable that takes one after another.
    fn include(&mut self, var: Var, more: Interval) {
        let known = self.found.intervals.get(&var).copied();
        let joined = known.map_or(more, |known| known.join(more));
        if self.is_tracked(var) && known != Some(joined) && known != Some(ANY) {
            self.set(var, if self.walks < PATIENCE { joined } else { ANY });
            self.has_grown |= known.is_some();
        }
    }

    fn include_all(&mut self, vars: &[Var], values: &[Operand]) {
        vars.iter().zip(values).for_each(|(&var, &value)| self.include(var, self.found.interval(value)));
    }

    fn promise(&mut self, size: Operand) {
        if let Some(size) = size.as_var().filter(|&var| self.is_tracked(var) && !self.inner.contains(&var))
            && !self.found.intervals.contains_key(&size)
        {
            self.found.promised.push(size);
            self.set(size, Interval::new(0, self.found.longest.into()));
        }
    }

    /// Gives the most iterations that the loop can have.
    fn count(&mut self, index: Var, extent: Operand) -> i128 {
        self.promise(extent);
        let most = self.found.interval(extent).high.max(0);
        self.set(index, Interval::new(0, most));
        most
    }

    fn block(&mut self, block: &Block, iterations: i128) {
        for stmt in &block.stmts {
            match &stmt.op {
                Op::Prim(prim, args) => {
                    let facts = self.facts;
                    args.iter().filter(|&&arg| is_count(arg, facts)).for_each(|&count| self.promise(count));
                    self.set(stmt.results[0], self.prim(*prim, args));
                }
                Op::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|arm| self.block(arm, iterations));
                    for (&result, (&a, &b)) in stmt.results.iter().zip(then.results.iter().zip(&otherwise.results)) {
                        self.set(result, self.found.interval(a).join(self.found.interval(b)));
                    }
                }
                Op::Loop(repeat) => {
                    if let LoopKind::For { index, bound } = repeat.kind {
                        self.count(index, bound);
                    }
                    self.include_all(&repeat.params, &repeat.initial);
                    self.block(&repeat.body, iterations);
                    self.include_all(&repeat.params, &repeat.body.results);
                    self.copy(&stmt.results, &repeat.params);
                }
                Op::Par(par) => self.par(par, &stmt.results),
                Op::Scan { monoid, values } => self.fold(monoid, values, iterations, &stmt.results),
                _ => {}
            }
        }
    }

    fn copy(&mut self, to: &[Var], from: &[Var]) {
        to.iter().zip(from).for_each(|(&to, &from)| self.set(to, self.found.interval(from.into())));
    }

    fn par(&mut self, par: &Par, mut results: &[Var]) {
        let iterations = self.count(par.index, par.extent);
        self.block(&par.body, iterations);
        for (sink, inputs) in par.sink_inputs() {
            let outputs = results.split_off(..sink.outputs()).unwrap_or_default();
            if let Sink::Reduce(monoid) = sink {
                self.fold(monoid, inputs, iterations, outputs);
            }
        }
    }

    fn fold(&mut self, monoid: &Monoid, values: &[Operand], iterations: i128, results: &[Var]) {
        let (left, right) = monoid.op.params.split_at(values.len());
        let mut sums = Vec::new();
        for (at, (&value, &neutral)) in values.iter().zip(&monoid.neutral).enumerate() {
            let mut either = self.found.interval(value).join(self.found.interval(neutral));
            if neutral.as_int() == Some(0) && monoid.operation(at) == Some(Prim::Add) {
                either = either.times(Interval::new(0, iterations.max(1)));
                sums.push(at);
            }
            [left[at], right[at]].into_iter().for_each(|param| self.include(param, either));
        }
        self.block(&monoid.op.body, iterations);
        for (at, &result) in monoid.op.body.results.iter().enumerate() {
            match result {
                // The two sides never share an iteration, so their sum has the bound of each.
                Operand::Var(sum) if sums.contains(&at) => self.copy(&[sum], &[left[at]]),
                _ => self.include_all(&[left[at], right[at]], &[result; 2]),
            }
        }
        self.copy(results, left);
    }

    fn prim(&self, prim: Prim, args: &[Operand]) -> Interval {
        use Prim::*;
        let bounds = |arg| self.found.interval(arg);
        let of_result = || Interval::of_result(prim, I64, args, bounds).unwrap_or(ANY);
        let (a, b) = (bounds(args[0]), bounds(args[args.len() - 1]));
        match prim {
            Convert(_) => self.of_other_type(args[0]),
            Add | Sub | Abs | Min | Max | Select => of_result(),
            Shr if b.low == b.high && (0..32).contains(&b.low) => of_result(),
            Mul if a.fits(I32) && b.fits(I32) => of_result(),
            Neg => Interval::new(-a.high, -a.low),
            And if a.low >= 0 || b.low >= 0 => of_result(),
            And | Or | Xor if a.fits(I32) && b.fits(I32) => Interval::of(I32),
            _ => ANY,
        }
    }

    /// Bounds on a value that is converted to `i64`. The optimiser divides small `i64`s as `i32`s.
    fn of_other_type(&self, value: Operand) -> Interval {
        let ty = self.facts.vars.type_of(value).elem;
        if ty.is_float() {
            return ANY;
        }
        let found = match self.facts.prim(value) {
            Some((Prim::Convert(I32), &[wide])) if self.found.fits(wide) => Some(self.found.interval(wide)),
            Some((prim @ (Prim::Div | Prim::Quot), args)) if args[1].as_int() > Some(0) => {
                let bounds = |arg: Operand| arg.as_int().map_or_else(|| self.of_other_type(arg), Interval::point);
                Interval::of_result(prim, ty, args, bounds)
            }
            Some((Prim::Mod | Prim::Rem, args)) => {
                args[1].as_int().filter(|&divisor| divisor > 0).map(|divisor| Interval::new(-divisor, divisor))
            }
            _ => None,
        };
        found.unwrap_or(Interval::of(ty))
    }
}

/// Whether a value comes from a loop that only counts, and so is about as long as that loop at most.
fn is_count(value: Operand, facts: &Facts) -> bool {
    let is_flag = |&input: &Operand| matches!(facts.prim(input), Some((Prim::Convert(_), &[flag])) if facts.vars.type_of(flag).elem == Bool);
    let definition = value.as_var().and_then(|var| facts.definition(var));
    matches!(definition, Some(Op::Par(par)) if par.body.results.iter().all(is_flag))
}
