//! Puts loops that work on the same rows under one loop over those rows, so that memory is walked once.
//!
//! Loops share their first `depth` axes if none folds one of them, and each reads the others only at its own
//! index along them. What they pass on is then a row, which stays in the cache.

use raido_ir::{Operand, Type};
use rustc_hash::FxHashMap;

use super::super::{Code, Output};
use super::affine::Affine;
use super::point::{Arrays, Point};
use super::stages::{Loop, Stages};
use crate::function::{Id, Places, id};
use crate::graph::Term;
use crate::layout::Layout;

/// Fewer rows than this would leave threads idle.
const FEWEST_ROWS: usize = 8;

/// What a dry run of a loop's body has found.
pub(super) struct Survey {
    /// A bit for each axis that can be walked as one with the longer axis before it.
    pub follows: u16,
    /// Each array that it reads, and along how many leading axes it does so at its own index.
    pub reads: Vec<(Id, usize)>,
}

pub(super) struct Group {
    /// The numbers of its loops, in order.
    pub members: Vec<usize>,
    /// How many leading axes they share. It is zero for a loop on its own.
    pub depth: usize,
}

pub(super) fn survey(stages: &Stages, places: &Places) -> Vec<Survey> {
    let (mut code, mut arrays) = (Code::default(), Arrays::default());
    let stored = stages.loops.iter().flat_map(|each| &each.terms);
    for &term in stages.inputs.iter().chain(stored) {
        let cells = code.fresh(Type::array(term.dtype.part(), 1));
        let layout = places.get(&id(term)).map_or_else(|| Layout::row_major(&term.shape), |place| place.layout.clone());
        arrays.insert(id(term), (Output { dtype: term.dtype, cells, mask: None }, layout));
    }
    let survey = |each: &Loop| {
        let (space, _) = each.space();
        let mut point = Point::new(&arrays, &space.shape, &vec![Operand::index(0); space.rank()]);
        if each.folds() {
            point.own_cell(&mut code, space, false);
        } else {
            for term in &each.terms {
                point.own_cell(&mut code, term, true);
            }
        }
        let long_axes: Vec<usize> = (0..space.rank()).filter(|&axis| space.shape[axis] != 1).collect();
        let follows = long_axes.windows(2).fold(0, |set, pair| {
            let span = |sum: &Affine| sum.factor(pair[1]).wrapping_mul(space.shape[pair[1]] as i64);
            set | u16::from(point.sums.iter().all(|sum| sum.factor(pair[0]) == span(sum))) << pair[1]
        });
        let aligned = |index: &[_]| index.iter().zip(&point.index).take_while(|(read, own)| read == own).count();
        Survey { follows, reads: point.reads.iter().map(|(array, index)| (*array, aligned(index))).collect() }
    };
    stages.loops.iter().map(survey).collect()
}

/// Each loop joins a group that comes no earlier than those that it reads, or starts a new one.
pub(super) fn group(loops: &[Loop], surveys: &[Survey], shares_rows: bool) -> Vec<Group> {
    let (mut groups, mut homes) = (Vec::<Group>::new(), FxHashMap::<Id, usize>::default());
    for (number, (each, survey)) in loops.iter().zip(surveys).enumerate() {
        let (space, folded) = each.space();
        let free = space.rank().min(folded.trailing_zeros() as usize);
        let earliest = survey.reads.iter().filter_map(|(array, _)| homes.get(array)).max().copied();
        let shared_depth = |home: usize| {
            let spaces: Vec<&Term> = groups[home].members.iter().map(|&member| loops[member].space().0).collect();
            let common = space.shape.iter().zip(&spaces[0].shape).take_while(|(ours, theirs)| ours == theirs).count();
            let within = survey.reads.iter().filter(|(array, _)| homes.get(array) == Some(&home));
            let depth = within.map(|read| read.1).fold(common.min(free).min(groups[home].depth), usize::min);
            let rows: usize = space.shape[..depth].iter().product();
            let has_long_rows = spaces.iter().chain([&space]).any(|space| space.size() > rows);
            (rows >= FEWEST_ROWS && has_long_rows).then_some((home, depth))
        };
        // A loop that reads no other stays near its place, where its readers are likely to follow.
        let first = earliest.unwrap_or(groups.len().saturating_sub(1));
        let home = match (first..groups.len()).filter(|_| shares_rows).find_map(shared_depth) {
            Some((home, depth)) => {
                groups[home].members.push(number);
                groups[home].depth = depth;
                home
            }
            None => {
                groups.push(Group { members: vec![number], depth: free });
                groups.len() - 1
            }
        };
        homes.extend(each.terms.iter().map(|term| (id(term), home)));
    }
    groups.iter_mut().filter(|group| group.members.len() == 1).for_each(|group| group.depth = 0);
    groups
}

/// Moves the loops that neither are the largest nor wait for one of those to the front. They prepare scalars and
/// vectors, and would otherwise come between the loops over a row.
pub(super) fn small_ones_first<'a>(loops: Vec<Loop<'a>>, surveys: Vec<Survey>) -> (Vec<Loop<'a>>, Vec<Survey>) {
    let largest = loops.iter().map(|each| each.space().0.size()).max().unwrap_or(0);
    let mut is_late = FxHashMap::<Id, bool>::default();
    let (mut early, late): (Vec<_>, Vec<_>) = loops.into_iter().zip(surveys).partition(|(each, survey)| {
        let waits = survey.reads.iter().any(|(array, _)| is_late.get(array) == Some(&true));
        let late = waits || each.space().0.size() == largest;
        is_late.extend(each.terms.iter().map(|term| (id(term), late)));
        !late
    });
    early.extend(late);
    early.into_iter().unzip()
}
