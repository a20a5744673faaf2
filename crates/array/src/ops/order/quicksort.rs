//! Sorts keys, or puts chosen ranks in their places, in place and on the pool.

use super::steps::{Key, Steps};
use crate::ops::parallel::{self, Watch};
use crate::threads;

/// Fewer keys than this are not worth a second thread.
const SHARED: usize = 1 << 13;

/// From this many keys on, the pivot is the median of a sample of [`SAMPLE`].
const SAMPLED: usize = 1 << 12;
const SAMPLE: usize = 63;

/// Which places must end up holding the key that sorting would put there.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    All,
    /// In ascending order. No key before one of them is greater, and none after it less.
    Ranks(&'a [usize]),
}

/// Keys that belong among themselves.
struct Piece<'a, K> {
    keys: &'a mut [K],
    /// The rank of its first place.
    start: usize,
    /// How many more divisions it may take before its pivots count as defeated.
    budget: u32,
}

impl<K: Key> Steps<K> {
    pub fn sort(self, keys: &mut [K]) {
        self.arrange(keys, 0, Wanted::All);
    }

    /// The first key's place has the rank `start`. If this thread is cancelled, many keys are left in no order.
    pub fn arrange(self, keys: &mut [K], start: usize, wanted: Wanted<'_>) {
        let length = keys.len();
        let whole = Piece { keys, start, budget: 2 * length.max(1).ilog2() };
        let watch = Watch::new(length >= SHARED);
        if length < SHARED || threads() == 1 {
            return self.finish(whole, wanted, &watch);
        }
        // Each round halves the large pieces, until there are enough for the threads to even out.
        let enough = (length / (4 * threads())).max(SHARED / 2);
        let mut pieces = vec![whole];
        while !pieces.is_empty() && !watch.is_cancelled() {
            let parts = parallel::map(pieces, |piece| {
                if piece.keys.len() > enough {
                    return self.divide(piece, wanted);
                }
                self.finish(piece, wanted, &watch);
                [None, None]
            });
            pieces = parts.into_iter().flatten().flatten().collect();
        }
    }

    fn finish(self, piece: Piece<'_, K>, wanted: Wanted<'_>, watch: &Watch) {
        if piece.keys.len() >= SHARED && watch.is_cancelled() {
            return;
        }
        for part in self.divide(piece, wanted).into_iter().flatten() {
            self.finish(part, wanted, watch);
        }
    }

    /// One step of quicksort, which gives the parts that need more.
    #[inline]
    fn divide<'a>(self, piece: Piece<'a, K>, wanted: Wanted<'_>) -> [Option<Piece<'a, K>>; 2] {
        let Piece { keys, start, budget } = piece;
        if keys.len() <= self.short {
            (self.sort_short)(keys);
            return [None, None];
        }
        if budget == 0 {
            keys.sort_unstable();
            return [None, None];
        }
        let pivot = self.pivot(keys);
        let below = (self.partition)(keys, pivot);
        // Where the pivot is the least key, its copies are set apart and are then in their places.
        let middle = match (below, pivot.successor()) {
            (0, Some(next)) => (self.partition)(keys, next),
            (0, None) => keys.len(),
            _ => below,
        };
        let (left, right) = keys.split_at_mut(middle);
        let part = |keys: &'a mut [K], start: usize| {
            let is_wanted = match wanted {
                Wanted::All => true,
                Wanted::Ranks(ranks) => {
                    let first = ranks.partition_point(|&rank| rank < start);
                    ranks.get(first).is_some_and(|&rank| rank < start + keys.len())
                }
            };
            (is_wanted && keys.len() > 1).then_some(Piece { keys, start, budget: budget - 1 })
        };
        [part(&mut left[..below], start), part(right, start + middle)]
    }

    fn pivot(self, keys: &[K]) -> K {
        if keys.len() >= SAMPLED {
            let stride = keys.len() / SAMPLE;
            // The quadratic offsets keep the sample from falling into step with periodic data.
            let mut sample: [K; SAMPLE] = std::array::from_fn(|i| keys[i * stride + i * (i + 1) / 2 % 32]);
            (self.sort_short)(&mut sample);
            return sample[SAMPLE / 2];
        }
        let median = |a: K, b: K, c: K| a.min(b).max(a.max(b).min(c));
        let stride = keys.len() / 9;
        let of_three =
            |first: usize| median(keys[first * stride], keys[(first + 3) * stride], keys[(first + 6) * stride]);
        median(of_three(0), of_three(1), of_three(2))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<K: Key + std::fmt::Debug>(narrow: fn(i64) -> K) {
        let mut random = fastrand::Rng::with_seed(1);
        let lengths = (0..70).chain([127, 128, 129, 255, 256, 257, 300, 1000, 2049, 5000, 20_011]);
        for (length, round) in lengths.zip(0..) {
            let key = |place: i64| match round % 5 {
                0 | 1 => narrow(random.i64(..)),
                2 => narrow(random.i64(-2..3)),
                3 => [K::MAX, narrow(place % 7)][random.usize(..2)],
                _ => narrow(-place),
            };
            let keys: Vec<K> = (0..length).map(key).collect();
            let mut sorted = keys.clone();
            sorted.sort();
            for steps in Steps::<K>::available() {
                let mut all = keys.clone();
                steps.sort(&mut all);
                assert_eq!(all, sorted, "{length} keys, {} at a time", steps.short);

                let (mut some, ranks) = (keys.clone(), [keys.len() / 3, keys.len() / 2]);
                steps.arrange(&mut some, 0, Wanted::Ranks(&ranks));
                for &rank in ranks.iter().filter(|&&rank| rank < keys.len()) {
                    assert_eq!(some[rank], sorted[rank]);
                    assert!(some[..rank].iter().all(|&key| key <= sorted[rank]));
                }
                some.sort();
                assert_eq!(some, sorted);
            }
        }
    }

    #[test]
    fn every_form_agrees_with_the_standard_sort() {
        check(|key| key as i32);
        check(|key| key);
    }

    #[test]
    fn equal_keys_end_the_recursion() {
        for key in [0, i64::MAX] {
            let mut keys = vec![key; 10_000];
            keys[77] = -1;
            Steps::best().sort(&mut keys);
            assert!(keys[0] == -1 && keys[1..].iter().all(|&other| other == key));
        }
    }
}
