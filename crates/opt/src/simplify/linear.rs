//! Linear forms over integer variables.

use raido_ir::Var;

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
