//! Keys, and the choice of the two steps that quicksort is made of.

use std::ops::{BitAnd, BitXor};

/// A signed integer that stands for a cell, and compares as the cell does.
pub(super) trait Key:
    bytemuck::Pod + Ord + Send + Sync + Into<i64> + BitXor<Output = Self> + BitAnd<Output = Self>
{
    const MAX: Self;

    /// The low bits of `bits`.
    fn wrap(bits: i64) -> Self;
    /// Every bit where it is negative, and else none.
    fn sign_bits(self) -> Self;
    fn wrapping_add(self, other: Self) -> Self;
    fn wrapping_sub(self, other: Self) -> Self;

    fn successor(self) -> Option<Self> {
        (self < Self::MAX).then(|| self.wrapping_add(Self::wrap(1)))
    }
}

macro_rules! keys {
    ($($key:ty),*) => {$(
        impl Key for $key {
            const MAX: Self = <$key>::MAX;

            fn wrap(bits: i64) -> Self {
                bits as Self
            }

            fn sign_bits(self) -> Self {
                self >> (Self::BITS - 1)
            }

            fn wrapping_add(self, other: Self) -> Self {
                <$key>::wrapping_add(self, other)
            }

            fn wrapping_sub(self, other: Self) -> Self {
                <$key>::wrapping_sub(self, other)
            }
        }
    )*};
}

keys!(i32, i64);

/// The quickest steps that this processor has.
#[derive(Clone, Copy)]
pub(super) struct Steps<K> {
    /// The most keys that `sort_short` takes. `partition` takes only more.
    pub short: usize,
    pub sort_short: fn(&mut [K]),
    /// Moves the keys below a pivot to the front, and counts them.
    pub partition: fn(&mut [K], K) -> usize,
}

impl<K: Key> Steps<K> {
    const PORTABLE: Self = Self { short: 1 << 12, sort_short: <[K]>::sort_unstable, partition: partition_scalars };

    /// Every form that can run here, the quickest first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let vectorised = super::x86::steps();
        #[cfg(not(target_arch = "x86_64"))]
        let vectorised = [None];
        vectorised.into_iter().flatten().chain([Self::PORTABLE])
    }

    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self::PORTABLE)
    }
}

fn partition_scalars<K: Key>(keys: &mut [K], pivot: K) -> usize {
    let mut below = 0;
    for place in 0..keys.len() {
        let is_below = keys[place] < pivot;
        keys.swap(below, place);
        below += usize::from(is_below);
    }
    below
}
