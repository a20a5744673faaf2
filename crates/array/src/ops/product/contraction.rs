//! Chooses the order in which an Einstein sum multiplies its operands, two at a time.

use super::subscripts::{LABELS, Labels, members};

/// Up to this many operands every order is weighed, in 3^n steps.
const EXHAUSTIVE: usize = 8;

/// Multiplies two operands and sums over the labels that nothing later needs.
///
/// The sum's operands are numbered first, and then the result of each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Step {
    pub operands: [usize; 2],
    pub kept: Labels,
}

/// An order with few multiplications: the fewest, for up to [`EXHAUSTIVE`] operands.
pub(super) fn order(inputs: &[Labels], output: Labels, extents: &[usize; LABELS]) -> Vec<Step> {
    let mut planner =
        Planner { output, extents, live: inputs.iter().copied().enumerate().collect(), steps: Vec::new() };
    while planner.live.len() > EXHAUSTIVE {
        planner.take_cheapest_pair(inputs.len());
    }
    let splits = planner.best_splits();
    planner.follow(&splits, splits.len() - 1, inputs.len());
    planner.steps
}

struct Planner<'a> {
    output: Labels,
    extents: &'a [usize; LABELS],
    /// The operands that no step has taken: the number and the labels of each.
    live: Vec<(usize, Labels)>,
    steps: Vec<Step>,
}

impl Planner<'_> {
    fn cells(&self, labels: Labels) -> f64 {
        members(labels).map(|label| self.extents[usize::from(label)] as f64).product()
    }

    /// The labels of the product of the live operands that `is_chosen`.
    fn kept(&self, is_chosen: impl Fn(usize) -> bool) -> Labels {
        let mut sides = [self.output, 0];
        for (place, &(_, labels)) in self.live.iter().enumerate() {
            sides[usize::from(is_chosen(place))] |= labels;
        }
        sides[0] & sides[1]
    }

    fn kept_by(&self, subset: usize) -> Labels {
        self.kept(|place| subset >> place & 1 == 1)
    }

    /// Takes the pair whose product shrinks the operands most.
    fn take_cheapest_pair(&mut self, inputs: usize) {
        let mut best = (f64::INFINITY, [0, 1]);
        for second in 1..self.live.len() {
            for first in 0..second {
                let kept = self.kept(|place| place == first || place == second);
                let growth = self.cells(kept) - self.cells(self.live[first].1) - self.cells(self.live[second].1);
                if growth < best.0 {
                    best = (growth, [first, second]);
                }
            }
        }
        let [first, second] = best.1;
        let kept = self.kept(|place| place == first || place == second);
        let operands = [self.live[first].0, self.live.remove(second).0];
        self.live[first] = (inputs + self.steps.len(), kept);
        self.steps.push(Step { operands, kept });
    }

    /// For each subset of the live operands, the part to multiply by the rest in its last step.
    fn best_splits(&self) -> Vec<usize> {
        let kept: Vec<Labels> = (0..1 << self.live.len()).map(|subset| self.kept_by(subset)).collect();
        let (mut costs, mut splits) = (vec![0.0; kept.len()], vec![0; kept.len()]);
        for subset in 1..kept.len() {
            let parts = (1..subset).filter(|part| part & subset == *part && *part < subset ^ part);
            let cost = |part: usize| costs[part] + costs[subset ^ part] + self.cells(kept[part] | kept[subset ^ part]);
            if let Some(best) = parts.map(|part| (cost(part), part)).min_by(|a, b| f64::total_cmp(&a.0, &b.0)) {
                (costs[subset], splits[subset]) = best;
            }
        }
        splits
    }

    /// Appends the steps that multiply a subset, and gives the number of its product.
    fn follow(&mut self, splits: &[usize], subset: usize, inputs: usize) -> usize {
        if subset.is_power_of_two() {
            return self.live[subset.ilog2() as usize].0;
        }
        let operands = [splits[subset], subset ^ splits[subset]].map(|part| self.follow(splits, part, inputs));
        self.steps.push(Step { operands, kept: self.kept_by(subset) });
        inputs + self.steps.len() - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pairs in which a chain of matrices with these extents is multiplied.
    fn chain(sizes: &[usize]) -> Vec<[usize; 2]> {
        let extents = std::array::from_fn(|label| sizes.get(label).copied().unwrap_or(1));
        let inputs: Vec<Labels> = (1..sizes.len()).map(|right| 0b11 << (right - 1)).collect();
        order(&inputs, 1 | 1 << inputs.len(), &extents).iter().map(|step| step.operands).collect()
    }

    #[test]
    fn a_chain_starts_at_its_narrow_end() {
        assert_eq!(chain(&[100, 100, 100, 1]), [[1, 2], [0, 3]]);
        assert_eq!(chain(&[1, 100, 100, 100]), [[0, 1], [3, 2]]);
        assert_eq!(chain(&[1, 100, 100, 100, 1]).len(), 3);
    }

    #[test]
    fn a_long_chain_uses_every_operand_once() {
        let mut used = chain(&[3; 15]).concat();
        used.sort();
        assert_eq!(used, (0..26).collect::<Vec<_>>());
    }
}
