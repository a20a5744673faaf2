//! A sequential generator, for streams that code outside the engine has to continue.
//!
//! It is xoshiro256++, from Blackman and Vigna, "Scrambled linear pseudorandom number generators" (2021).
//! [`Random`](crate::Random) is faster for arrays, since its draws can be made in any order.

use crate::{Array, Result};

/// A generator's state. Four zeros give only zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Xoshiro(pub [u64; 4]);

impl Xoshiro {
    /// The state that SplitMix64 makes of a seed, as the authors advise.
    ///
    /// ```
    /// # use raido_array::Xoshiro;
    /// assert_eq!(Xoshiro::new(0).0[0], 0xE220_A839_7B1D_CDAF);
    /// assert_eq!(Xoshiro([1, 2, 3, 4]).next_word(), 41_943_041);
    /// ```
    pub fn new(seed: u64) -> Self {
        Self([1u64, 2, 3, 4].map(|step| {
            let word = seed.wrapping_add(step.wrapping_mul(0x9E37_79B9_7F4A_7C15));
            let word = (word ^ word >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
            let word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
            word ^ word >> 31
        }))
    }

    #[inline]
    pub fn next_word(&mut self) -> u64 {
        let [a, b, c, d] = self.0;
        self.0 = [a ^ b ^ d, a ^ b ^ c, a ^ c ^ b << 17, (b ^ d).rotate_left(45)];
        a.wrapping_add(d).rotate_left(23).wrapping_add(a)
    }

    /// From zero to below one: the top 53 bits of the next word.
    #[inline]
    pub fn next_float(&mut self) -> f64 {
        (self.next_word() >> 11) as f64 * (f64::EPSILON / 2.0)
    }

    /// A list of the next floats.
    pub fn floats(&mut self, count: usize) -> Result<Array> {
        Array::build([count], |cells: &mut [f64]| {
            cells.fill_with(|| self.next_float());
            Ok(())
        })
    }
}
