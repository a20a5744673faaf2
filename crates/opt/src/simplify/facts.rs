//! What is known of scalars at one point of a function, and the proofs that follow from it.
//!
//! Integers wrap, so each sum has a *wrapped* form, which is right modulo the width of its type. The
//! form is *exact* where intervals show that it fits the type, and only exact forms are compared.
//! A fact `form >= 0` is filed under its newest variable, and a proof eliminates the newest variable
//! of its goal with one of those facts after another, as Fourier and Motzkin do, within a budget.

use raido_ir::{Interval, Operand, Prim, Scalar, ScalarType, Var};

use super::linear::Linear;

/// No array is this long and no parallel loop runs this often, so sums of indices do not wrap.
const MAX_EXTENT: i128 = 1 << 56;
/// How many definitions deep an interval or an assumption is followed.
const DEPTH: u32 = 4;
/// How many eliminations one proof may try.
const STEPS: u32 = 32;
/// How many of a variable's newest facts a proof looks at.
const FACTS_TRIED: usize = 8;

/// Something that holds from the scope at `depth` inwards.
struct Scoped<T> {
    depth: usize,
    fact: T,
}

struct Entry {
    ty: ScalarType,
    definition: Option<(Prim, [Operand; 3])>,
    wrapped: Option<Linear>,
    /// The condition of the select or branch that gives it, and its two values, which may be out of sight.
    cases: Option<[Operand; 3]>,
    /// The bounds that follow from types and constants alone, through any number of definitions.
    always: Option<Interval>,
    equals: Vec<Scoped<Operand>>,
    within: Vec<Scoped<Interval>>,
    non_negative: Vec<Scoped<Linear>>,
}

enum Undo {
    Equals(Var),
    Within(Var),
    NonNegative(Var),
}

/// Knows the variables from `first` on, which are declared in order.
pub struct Facts {
    first: usize,
    entries: Vec<Entry>,
    trail: Vec<Undo>,
    /// The length of the trail when each open scope but the outermost began.
    marks: Vec<usize>,
    /// The facts of deeper scopes are ignored.
    horizon: usize,
    steps_left: u32,
}

impl Facts {
    pub fn new(first: usize) -> Self {
        Self { first, entries: Vec::new(), trail: Vec::new(), marks: Vec::new(), horizon: usize::MAX, steps_left: 0 }
    }

    pub fn declare(&mut self, ty: ScalarType) {
        let (definition, wrapped, cases, always, equals, within, non_negative) = Default::default();
        self.entries.push(Entry { ty, definition, wrapped, cases, always, equals, within, non_negative });
    }

    pub fn define(&mut self, var: Var, prim: Prim, args: &[Operand], wrapped: Option<Linear>) {
        let (ty, bounds) = (self.entry(var).ty, |arg| self.interval_anywhere(arg));
        let always = ty.is_integer().then(|| Interval::of_result(prim, self.type_of(args[0]), args, bounds)).flatten();
        let entry = self.entry_mut(var);
        entry.definition = Some((prim, std::array::from_fn(|at| args[at.min(args.len() - 1)])));
        entry.always = always.filter(|interval| interval.fits(ty));
        entry.wrapped = wrapped;
        entry.cases = args.try_into().ok().filter(|_| prim == Prim::Select);
    }

    /// Notes that `var` is `a` where `condition` holds, and `b` elsewhere.
    pub fn define_by_cases(&mut self, var: Var, condition: Operand, a: Operand, b: Operand) {
        self.entry_mut(var).cases = Some([condition, a, b]);
    }

    /// The operation that gives `value`. The last operand is repeated to make three.
    pub fn definition(&self, value: Operand) -> Option<(Prim, [Operand; 3])> {
        self.entry(value.as_var()?).definition
    }

    fn entry(&self, var: Var) -> &Entry {
        &self.entries[var.index() - self.first]
    }

    fn entry_mut(&mut self, var: Var) -> &mut Entry {
        &mut self.entries[var.index() - self.first]
    }

    fn type_of(&self, value: Operand) -> ScalarType {
        match value {
            Operand::Var(var) => self.entry(var).ty,
            Operand::Const(value) => value.ty(),
        }
    }

    pub fn open(&mut self) {
        self.marks.push(self.trail.len());
    }

    pub fn close(&mut self) {
        for _ in self.marks.pop().expect("a scope is open")..self.trail.len() {
            match self.trail.pop().expect("the trail reaches the mark") {
                Undo::Equals(var) => _ = self.entry_mut(var).equals.pop(),
                Undo::Within(var) => _ = self.entry_mut(var).within.pop(),
                Undo::NonNegative(var) => _ = self.entry_mut(var).non_negative.pop(),
            }
        }
    }

    /// Answers `question` with only what is known in the scope at `depth`.
    pub fn at_depth<T>(&mut self, depth: usize, question: impl FnOnce(&mut Self) -> T) -> T {
        self.horizon = depth;
        let answer = question(self);
        self.horizon = usize::MAX;
        answer
    }

    fn scoped<T>(&self, fact: T) -> Scoped<T> {
        Scoped { depth: self.marks.len().min(self.horizon), fact }
    }

    fn newest<'a, T>(&self, facts: &'a [Scoped<T>]) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let horizon = self.horizon;
        facts.iter().rev().filter(move |scoped| scoped.depth <= horizon).map(|scoped| &scoped.fact)
    }

    /// The preferred name of `value` here.
    pub fn canonical(&self, mut value: Operand) -> Operand {
        while let Some(&other) = value.as_var().and_then(|var| self.newest(&self.entry(var).equals).next()) {
            value = other;
        }
        value
    }

    /// Prefers `value`, which has to be canonical and another operand, to `var` from here on.
    pub fn replace(&mut self, var: Var, value: Operand) {
        let fact = self.scoped(value);
        self.entry_mut(var).equals.push(fact);
        self.trail.push(Undo::Equals(var));
    }

    /// The form of an integer modulo the width of its type.
    pub fn wrapped(&self, value: Operand) -> Linear {
        match value {
            Operand::Var(var) => self.entry(var).wrapped.clone().unwrap_or_else(|| Linear::atom(var)),
            Operand::Const(value) => Linear::constant(integer(value)),
        }
    }

    /// The wrapped form of what `prim` gives for integer `args`, if that is linear.
    pub fn wrapped_result(&self, prim: Prim, args: &[Operand]) -> Option<Linear> {
        let bits = self.type_of(args[0]).bits();
        let mut form = match (prim, args) {
            (Prim::Add, &[a, b]) => self.wrapped(a).plus(1, &self.wrapped(b)),
            (Prim::Sub, &[a, b]) => self.wrapped(a).minus(&self.wrapped(b)),
            (Prim::Neg, &[a]) => self.wrapped(a).times(-1),
            (Prim::Mul, &[a, b]) => self.wrapped(a).times(b.as_int()?),
            (Prim::Shl, &[a, b]) => self.wrapped(a).times(1 << b.as_int()?.rem_euclid(bits.into())),
            _ => None,
        }?;
        form.constant = form.constant << (128 - bits) >> (128 - bits);
        Some(form)
    }

    /// A form with the very value of an integer or boolean.
    fn exact(&self, value: Operand, depth: u32) -> Linear {
        let value = self.canonical(value);
        let Operand::Var(var) = value else { return self.wrapped(value) };
        let entry = self.entry(var);
        let expanded = match (entry.definition, &entry.wrapped) {
            _ if depth == 0 => None,
            (Some((Prim::Convert(_), [source, ..])), _) if !self.type_of(source).is_float() => {
                Some(self.exact(source, depth - 1))
            }
            (_, Some(form)) => form.terms.iter().try_fold(Linear::constant(form.constant), |sum, &(atom, factor)| {
                sum.plus(factor, &self.exact(atom.into(), depth - 1))
            }),
            _ => None,
        };
        expanded.filter(|form| self.interval_of(form, depth).fits(entry.ty)).unwrap_or_else(|| Linear::atom(var))
    }

    /// Whether the wrapped form of `value` is its very value.
    pub fn is_exact(&self, value: Operand) -> bool {
        self.interval_of(&self.wrapped(value), DEPTH).fits(self.type_of(value))
    }

    /// `larger - smaller`, exactly.
    fn gap(&self, smaller: Operand, larger: Operand) -> Option<Linear> {
        self.exact(larger, DEPTH).minus(&self.exact(smaller, DEPTH))
    }

    /// Bounds on an integer or boolean.
    pub fn interval(&self, value: Operand) -> Interval {
        self.interval_to(value, DEPTH)
    }

    fn interval_anywhere(&self, value: Operand) -> Interval {
        match value {
            Operand::Var(var) => self.entry(var).always.unwrap_or_else(|| Interval::of(self.entry(var).ty)),
            Operand::Const(value) => Interval::point(integer(value)),
        }
    }

    fn interval_to(&self, value: Operand, depth: u32) -> Interval {
        let var = match self.canonical(value) {
            Operand::Var(var) => var,
            Operand::Const(value) => return Interval::point(integer(value)),
        };
        let entry = self.entry(var);
        let always = self.interval_anywhere(var.into());
        let assumed = self.newest(&entry.within).next().map_or(always, |within| within.meet(always));
        let computed = match (entry.definition, &entry.wrapped) {
            _ if depth == 0 => None,
            (_, Some(form)) => Some(self.interval_of(form, depth - 1)),
            (Some((prim, args)), _) if prim != Prim::Select => {
                Interval::of_result(prim, self.type_of(args[0]), &args, |arg| self.interval_to(arg, depth - 1))
            }
            _ => entry.cases.map(|[_, a, b]| self.interval_to(a, depth - 1).join(self.interval_to(b, depth - 1))),
        };
        computed.filter(|interval| interval.fits(entry.ty)).map_or(assumed, |interval| interval.meet(assumed))
    }

    fn interval_of(&self, form: &Linear, depth: u32) -> Interval {
        form.terms.iter().fold(Interval::point(form.constant), |sum, &(atom, factor)| {
            sum.plus(self.interval_to(atom.into(), depth).times(Interval::point(factor)))
        })
    }

    /// Takes a boolean to have the value `truth` for the rest of the scope.
    pub fn assume(&mut self, condition: Operand, truth: bool) {
        self.steps_left = STEPS;
        self.assume_to(condition, truth, 4 * DEPTH);
    }

    fn assume_to(&mut self, condition: Operand, truth: bool, depth: u32) {
        let Operand::Var(var) = self.canonical(condition) else { return };
        self.replace(var, truth.into());
        let Some((prim, [a, b, _])) = self.entry(var).definition.filter(|_| depth > 0) else { return };
        match (prim, truth) {
            _ if self.type_of(a).is_float() => {}
            (Prim::Not, _) => self.assume_to(a, !truth, depth - 1),
            (Prim::And, true) | (Prim::Or, false) => {
                self.assume_to(a, truth, depth - 1);
                self.assume_to(b, truth, depth - 1);
            }
            (Prim::Lt, true) => self.assume_gap(a, b, 1),
            (Prim::Lt, false) => self.assume_gap(b, a, 0),
            (Prim::Le, true) => self.assume_gap(a, b, 0),
            (Prim::Le, false) => self.assume_gap(b, a, 1),
            (Prim::Eq, true) | (Prim::Ne, false) => {
                self.assume_gap(a, b, 0);
                self.assume_gap(b, a, 0);
            }
            (Prim::Eq, false) | (Prim::Ne, true) => {
                for (smaller, larger) in [(a, b), (b, a)] {
                    if self.gap(smaller, larger).is_some_and(|gap| self.derive(&gap)) {
                        self.assume_gap(smaller, larger, 1);
                        break;
                    }
                }
            }
            _ => {}
        }
    }

    /// Takes `smaller + least <= larger` to hold.
    pub fn assume_gap(&mut self, smaller: Operand, larger: Operand, least: i128) {
        let Some(form) = self.gap(smaller, larger).map(|gap| gap.offset(-least)) else { return };
        for &(atom, factor) in &form.terms {
            let rest = self.interval_of(&form.without(atom), DEPTH).high;
            let bound = match factor > 0 {
                true => Interval::new(-rest.div_euclid(factor), i128::MAX),
                false => Interval::new(i128::MIN, rest.div_euclid(-factor)),
            };
            self.narrow(atom, bound);
        }
        if let [_, .., (newest, _)] = form.terms[..] {
            let fact = self.scoped(form);
            self.entry_mut(newest).non_negative.push(fact);
            self.trail.push(Undo::NonNegative(newest));
        }
    }

    fn narrow(&mut self, var: Var, bound: Interval) {
        let entry = self.entry(var);
        let before = self.newest(&entry.within).next().copied().unwrap_or_else(|| Interval::of(entry.ty));
        let after = before.meet(bound);
        if after != before && after.low <= after.high {
            let fact = self.scoped(after);
            self.entry_mut(var).within.push(fact);
            self.trail.push(Undo::Within(var));
        }
    }

    /// Takes `value` to be the extent of an array or of a parallel loop.
    pub fn assume_extent(&mut self, value: Operand) {
        if let Operand::Var(var) = self.canonical(value) {
            if self.entry(var).definition.is_some() {
                self.assume_gap(Operand::index(0), value, 0);
            }
            self.narrow(var, Interval::new(0, MAX_EXTENT));
        }
    }

    /// Takes `index` to count from zero to below `bound`.
    pub fn assume_index(&mut self, index: Var, bound: Operand) {
        self.narrow(index, Interval::new(0, self.interval(bound).high - 1));
        self.assume_gap(index.into(), bound, 1);
    }

    /// Whether `smaller + least <= larger` follows from what is known.
    pub fn proves_gap(&mut self, smaller: Operand, larger: Operand, least: i128) -> bool {
        self.proves(self.gap(smaller, larger).map(|gap| gap.offset(-least)))
    }

    pub fn proves_non_negative(&mut self, value: Operand) -> bool {
        self.proves(Some(self.exact(value, DEPTH)))
    }

    /// Whether `0 <= index < extent`.
    pub fn proves_below(&mut self, index: Operand, extent: Operand) -> bool {
        self.proves_non_negative(index) && self.proves_gap(index, extent, 1)
    }

    /// Whether `a <= factor · b + slack`.
    pub fn proves_at_most(&mut self, a: Operand, factor: i128, b: Operand, slack: i128) -> bool {
        let bound = self.exact(b, DEPTH).times(factor).map(|form| form.offset(slack));
        self.proves(bound.and_then(|bound| bound.minus(&self.exact(a, DEPTH))))
    }

    /// Whether `factor · b <= a`.
    pub fn proves_at_least(&mut self, a: Operand, factor: i128, b: Operand) -> bool {
        self.proves(self.exact(a, DEPTH).plus(-factor, &self.exact(b, DEPTH)))
    }

    pub fn proves_equal(&mut self, a: Operand, b: Operand) -> bool {
        self.canonical(a) == self.canonical(b) || (self.proves_gap(a, b, 0) && self.proves_gap(b, a, 0))
    }

    pub fn proves_unequal(&mut self, a: Operand, b: Operand) -> bool {
        self.proves_gap(a, b, 1) || self.proves_gap(b, a, 1)
    }

    fn proves(&mut self, non_negative: Option<Linear>) -> bool {
        self.steps_left = STEPS;
        non_negative.is_some_and(|goal| self.derive(&goal))
    }

    /// Tries to show `goal >= 0`.
    fn derive(&mut self, goal: &Linear) -> bool {
        let bounds = self.interval_of(goal, DEPTH);
        if bounds.low >= 0 || bounds.high < 0 || self.steps_left == 0 {
            return bounds.low >= 0;
        }
        self.steps_left -= 1;
        let &(atom, factor) = goal.terms.last().expect("a constant is decided by its interval");
        let mut facts = self.defining_facts(atom);
        facts.extend(self.newest(&self.entry(atom).non_negative).take(FACTS_TRIED).cloned());
        for fact in facts {
            // The goal is whole, so `scale · goal > -scale` is enough.
            let scale = fact.coefficient(atom) * factor.signum();
            let rest = goal.times(scale).filter(|_| scale > 0).and_then(|goal| goal.plus(-factor.abs(), &fact));
            if rest.is_some_and(|rest| self.derive(&rest.offset(scale - 1))) {
                return true;
            }
        }
        if self.derive_by_cases(goal, atom, factor) {
            return true;
        }
        let bounds = self.interval(atom.into());
        let worst = if factor > 0 { bounds.low } else { bounds.high };
        goal.terms.len() > 1 && self.derive(&goal.without(atom).offset(factor * worst))
    }

    /// Shows `goal >= 0` for each of the two values that `atom` chooses from.
    fn derive_by_cases(&mut self, goal: &Linear, atom: Var, factor: i128) -> bool {
        let (condition, a, b) = match (self.entry(atom).cases, self.entry(atom).definition) {
            (Some([condition, a, b]), _) => (Some(condition), a, b),
            (_, Some((Prim::Min | Prim::Max, [a, b, _]))) => (None, a, b),
            _ => return false,
        };
        [(true, a), (false, b)].into_iter().all(|(truth, value)| {
            self.open();
            if let Some(condition) = condition {
                self.assume_to(condition, truth, DEPTH);
            }
            let case = goal.without(atom).plus(factor, &self.exact(value, DEPTH));
            let holds = case.is_some_and(|case| self.derive(&case));
            self.close();
            holds
        })
    }

    /// The forms that the definition of `var` keeps from being negative.
    fn defining_facts(&self, var: Var) -> Vec<Linear> {
        use Prim::*;
        let Some((prim, [a, b, _])) = self.entry(var).definition else { return Vec::new() };
        let has_facts = matches!(prim, Min | Max | And | Div | Quot | Shr | Mod | Rem | Convert(_));
        if !has_facts || self.type_of(a).is_float() {
            return Vec::new();
        }
        let at_most = |bound| self.exact(bound, DEPTH).minus(&Linear::atom(var));
        let at_least = |bound| Linear::atom(var).minus(&self.exact(bound, DEPTH));
        let (least_a, least_b) = (self.interval(a).low, self.interval(b).low);
        let divisor = match (prim, b.as_int()) {
            (Shr, Some(count @ 0..24)) if count < self.entry(var).ty.bits().into() => Some(1 << count),
            (Div, Some(divisor @ 1..)) => Some(divisor),
            (Quot, Some(divisor @ 1..)) if least_a >= 0 => Some(divisor),
            _ => None,
        };
        let facts = match (prim, divisor) {
            (_, Some(divisor)) => {
                let remainder = self.exact(a, DEPTH).plus(-divisor, &Linear::atom(var));
                [remainder.as_ref().and_then(|form| Linear::constant(divisor - 1).minus(form)), remainder]
            }
            (Min, _) => [at_most(a), at_most(b)],
            (Max, _) => [at_least(a), at_least(b)],
            (And, _) => [at_most(a).filter(|_| least_a >= 0), at_most(b).filter(|_| least_b >= 0)],
            (Mod | Rem, _) if least_b >= 1 => {
                [at_most(b).map(|form| form.offset(-1)), at_most(a).filter(|_| least_a >= 0)]
            }
            (Div | Quot | Shr | Convert(_), _) if least_a >= 0 => [at_most(a), None],
            _ => [None, None],
        };
        facts.into_iter().flatten().collect()
    }
}

fn integer(value: Scalar) -> i128 {
    value.as_int().expect("only integers have linear forms")
}
