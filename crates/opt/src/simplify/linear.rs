//! Linear forms over integer variables, and intervals of integers.

use raido_ir::{ScalarType, Var};

/// Larger forms are given up, which bounds the time of each operation and keeps it within `i128`.
const MAX_TERMS: usize = 6;
const MAX_COEFFICIENT: i128 = 1 << 24;
const MAX_CONSTANT: i128 = 1 << 96;

/// `constant + Σ coefficient · variable`, with the variables in order and no coefficient zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    pub terms: Vec<(Var, i128)>,
    pub constant: i128,
}

impl Linear {
    pub fn constant(constant: i128) -> Self {
        Self { terms: Vec::new(), constant }
    }

    pub fn atom(var: Var) -> Self {
        Self { terms: vec![(var, 1)], constant: 0 }
    }

    pub fn offset(mut self, amount: i128) -> Self {
        self.constant += amount;
        self
    }

    /// `self + factor · other`, unless that is too large.
    pub fn plus(mut self, factor: i128, other: &Self) -> Option<Self> {
        self.constant = self.constant.checked_add(factor.checked_mul(other.constant)?)?;
        for &(var, coefficient) in &other.terms {
            let added = factor.checked_mul(coefficient)?;
            match self.terms.binary_search_by_key(&var, |term| term.0) {
                Ok(at) => self.terms[at].1 += added,
                Err(at) => self.terms.insert(at, (var, added)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        let small = self.terms.len() <= MAX_TERMS
            && self.constant.abs() <= MAX_CONSTANT
            && self.terms.iter().all(|term| term.1.abs() <= MAX_COEFFICIENT);
        small.then_some(self)
    }

    pub fn minus(self, other: &Self) -> Option<Self> {
        self.plus(-1, other)
    }

    pub fn times(&self, factor: i128) -> Option<Self> {
        Self::default().plus(factor, self)
    }

    pub fn coefficient(&self, var: Var) -> i128 {
        self.terms.iter().find(|term| term.0 == var).map_or(0, |term| term.1)
    }

    pub fn without(&self, var: Var) -> Self {
        Self { terms: self.terms.iter().copied().filter(|term| term.0 != var).collect(), constant: self.constant }
    }
}

/// The integers from `low` to `high`, both included. It is empty only in code that never runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    /// Every value of an integer type or of `bool`.
    pub fn of(ty: ScalarType) -> Self {
        let (low, high) = ty.integer_range().expect("only integers have intervals");
        Self::new(low, high)
    }

    pub fn fits(self, ty: ScalarType) -> bool {
        self.meet(Self::of(ty)) == self
    }

    pub fn meet(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn join(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn plus(self, other: Self) -> Self {
        Self::new(self.low.saturating_add(other.low), self.high.saturating_add(other.high))
    }

    pub fn times(self, other: Self) -> Self {
        let by = |factor: i128| {
            Self::point(self.low.saturating_mul(factor)).join(Self::point(self.high.saturating_mul(factor)))
        };
        by(other.low).join(by(other.high))
    }
}
