//! How many passes a kernel's inner loops can make, as a formula in the words that it is called with.

use crate::Word;

/// A polynomial in words: each term's coefficient, and its factors.
pub(crate) type Span = Vec<(i64, Vec<Word>)>;

/// For each inner loop, the greatest distance between its first and last index and between those of the inner
/// loops around it.
#[derive(Clone, Debug, Default)]
pub struct InnerLoops(pub(crate) Vec<Vec<Span>>);

impl InnerLoops {
    /// A bound on the passes of all of them together, in one iteration of the kernel's own loop.
    #[inline]
    pub fn most_passes(&self, word: impl Fn(Word) -> i64) -> usize {
        let term = |(coefficient, factors): &(i64, Vec<Word>)| {
            factors
                .iter()
                .fold(i128::from(*coefficient), |product, &factor| product.saturating_mul(word(factor).into()))
        };
        // A distance that is very negative may have wrapped in the kernel, so only its size counts.
        let passes = |span: &Span| {
            let distance = span.iter().map(term).try_fold(0, i128::checked_add).map(i128::unsigned_abs);
            distance.and_then(|distance| usize::try_from(distance).ok()).map_or(usize::MAX, |far| far.saturating_add(1))
        };
        self.0.iter().map(|nest| nest.iter().map(passes).fold(1, usize::saturating_mul)).fold(0, usize::saturating_add)
    }
}
