//! Indices as sums of multiples of symbols. With known shapes, a chain of views folds into one such sum.

use smallvec::{SmallVec, smallvec};

use crate::layout::Layout;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Affine {
    pub offset: i64,
    /// Symbols in ascending order, each with a factor other than zero.
    pub terms: SmallVec<[(usize, i64); 3]>,
}

impl Affine {
    pub fn symbol(symbol: usize) -> Self {
        Self { offset: 0, terms: smallvec![(symbol, 1)] }
    }

    /// The position that a layout of `shape` gives to an index.
    pub fn position(layout: &Layout, shape: &[usize], index: &[Self]) -> Self {
        let mut sum = Self { offset: layout.offset, ..Self::default() };
        for ((part, &stride), _) in index.iter().zip(&layout.strides).zip(shape).filter(|(_, extent)| **extent > 1) {
            sum.add(part, stride);
        }
        sum
    }

    pub fn factor(&self, symbol: usize) -> i64 {
        self.terms.iter().find(|term| term.0 == symbol).map_or(0, |term| term.1)
    }

    fn add(&mut self, other: &Self, times: i64) {
        self.offset = self.offset.wrapping_add(other.offset.wrapping_mul(times));
        for &(symbol, factor) in &other.terms {
            let factor = factor.wrapping_mul(times);
            match self.terms.binary_search_by_key(&symbol, |term| term.0) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(factor),
                Err(at) => self.terms.insert(at, (symbol, factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
    }

    /// Its quotient and remainder, if they are sums too. Each symbol is at least zero and below its `extent`.
    pub fn divided(&self, divisor: i64, extent: impl Fn(usize) -> usize) -> Option<[Self; 2]> {
        let mut quotient = Self { offset: self.offset.checked_div_euclid(divisor)?, ..Self::default() };
        let mut remainder = Self { offset: self.offset.rem_euclid(divisor), ..Self::default() };
        let mut ends = [i128::from(remainder.offset); 2];
        for &(symbol, factor) in &self.terms {
            if factor % divisor == 0 {
                quotient.terms.push((symbol, factor / divisor));
            } else {
                remainder.terms.push((symbol, factor));
                ends[usize::from(factor > 0)] += i128::from(factor) * (extent(symbol) as i128 - 1);
            }
        }
        (ends[0] >= 0 && ends[1] < divisor.into()).then_some([quotient, remainder])
    }
}
