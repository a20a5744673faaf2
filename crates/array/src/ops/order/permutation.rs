//! The stable order of places by one or more columns of keys.
//!
//! A place and as many leading bits of its key as fit beside it make one word, so that the plain
//! sort gives a stable order. Places that tie on those bits are sorted again on what is left.

use super::quicksort::Wanted;
use super::steps::Steps;

/// Fills `order` with its own places, ordered by the first column, ties by the next, and so on.
pub(super) fn stable_order(steps: Steps<i64>, columns: &[&[i64]], order: &mut [i64]) {
    order.iter_mut().zip(0..).for_each(|(slot, place)| *slot = place);
    refine(steps, columns, order, usize::BITS - order.len().leading_zeros());
}

fn refine(steps: Steps<i64>, columns: &[&[i64]], order: &mut [i64], place_bits: u32) {
    let [keys, later @ ..] = columns else { return };
    let bounds = |(least, greatest): (i64, i64), &place: &i64| {
        let key = keys[place as usize];
        (least.min(key), greatest.max(key))
    };
    let (least, greatest) = order.iter().fold((i64::MAX, i64::MIN), bounds);
    if least >= greatest {
        return refine(steps, later, order, place_bits);
    }
    let dropped_bits = (greatest.abs_diff(least).ilog2() + 1).saturating_sub(i64::BITS - 1 - place_bits);
    for slot in order.iter_mut() {
        *slot |= ((keys[*slot as usize].abs_diff(least) >> dropped_bits) << place_bits) as i64;
    }
    steps.sort(order);

    let unpack = |words: &mut [i64]| words.iter_mut().for_each(|word| *word &= (1 << place_bits) - 1);
    let undecided = if dropped_bits == 0 { later } else { columns };
    if undecided.is_empty() {
        return unpack(order);
    }
    for tie in order.chunk_by_mut(|a, b| a >> place_bits == b >> place_bits) {
        unpack(tie);
        if tie.len() > 1 {
            refine(steps, undecided, tie, place_bits);
        }
    }
}

/// Fills `order` with its own places, so that those at the ascending `ranks` are the stable order's.
pub(super) fn partitioned_order(steps: Steps<i64>, keys: &[i64], ranks: &[usize], order: &mut [i64]) {
    order.copy_from_slice(keys);
    steps.arrange(order, 0, Wanted::Ranks(ranks));
    let pivots: Vec<i64> = ranks.iter().map(|&rank| order[rank]).collect();
    // Keys fall between two pivots or on one, and a counting sort orders those classes.
    let class = |key: i64| {
        let below = pivots.partition_point(|&pivot| pivot < key);
        2 * below + usize::from(pivots.get(below) == Some(&key))
    };
    let mut next = vec![0; 2 * pivots.len() + 2];
    keys.iter().for_each(|&key| next[class(key) + 1] += 1);
    (1..next.len()).for_each(|class| next[class] += next[class - 1]);
    for (&key, place) in keys.iter().zip(0..) {
        let next = &mut next[class(key)];
        order[*next] = place;
        *next += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_differ_only_in_dropped_bits_are_told_apart() {
        let mut random = fastrand::Rng::with_seed(2);
        for length in [0, 1, 2, 50, 3000] {
            let far = [i64::MIN, 0, i64::MAX - 9];
            let first: Vec<i64> = (0..length).map(|_| far[random.usize(..3)] + random.i64(0..9)).collect();
            let second: Vec<i64> = (0..length).map(|_| random.i64(-3..3)).collect();
            let mut expected: Vec<i64> = (0..length).collect();
            expected.sort_by_key(|&place| (first[place as usize], second[place as usize]));
            let mut order = vec![0; first.len()];
            stable_order(Steps::best(), &[&first, &second], &mut order);
            assert_eq!(order, expected);
        }
    }
}
