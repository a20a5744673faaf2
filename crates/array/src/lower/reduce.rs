//! Spells out the trees of [`crate::reduce::Tree`] as loops.

use raido_ir::{Operand, Order, Prim};

use super::reducer::{Folder, State};
use super::{Code, Emit, ORIGIN, Output, Space, stack};
use crate::reduce::{BLOCK, COLUMN_BLOCK, LANES, SWEEP, Tree};

/// Gives the state at a position.
type Source<'a> = &'a dyn Fn(&mut Code, Operand) -> State;

/// Folds some of the states of a source.
type Fold<'a> = &'a dyn Fn(&mut Code, Source) -> State;

/// Some of a space's axes.
struct Axes {
    numbers: Vec<usize>,
    extents: Vec<Operand>,
    size: Operand,
}

pub(super) struct Reduce<'a> {
    folder: Folder,
    space: Space<'a>,
    kept: Axes,
    outer: Axes,
    run: Axes,
}

impl<'a> Reduce<'a> {
    pub fn new(code: &mut Code, folder: Folder, space: Space<'a>, [reduced, run]: [u16; 2]) -> Self {
        let [kept, outer, run] = [!reduced, reduced & !run, run].map(|set| {
            let numbers: Vec<usize> = (0..space.extents.len()).filter(|axis| set >> axis & 1 == 1).collect();
            let extents: Vec<Operand> = numbers.iter().map(|&axis| space.extents[axis]).collect();
            Axes { size: code.product(&extents), numbers, extents }
        });
        Self { folder, space, kept, outer, run }
    }

    /// `limits` are the least count and the ddof.
    pub fn emit(&self, code: &mut Code, tree: Tree, limits: [Operand; 2]) -> Output {
        let (zero, length) = (Operand::index(0), self.run.size);
        let cells = code.times(self.outer.size, length);
        let store = |code: &mut Code, total: &dyn Fn(&mut Code, &[Operand]) -> State| {
            code.store(&self.kept.extents, |code, kept| {
                let state = total(code, kept);
                self.folder.finish(code, &state, cells, limits)
            })
        };
        match tree {
            Tree::Serial => {
                store(code, &|code, kept| self.serial(code, zero, length, &self.along_run(kept, &[], zero)))
            }
            Tree::Lanes => store(code, &|code, kept| self.lanes(code, zero, length, &self.along_run(kept, &[], zero))),
            Tree::Blocks => store(code, &|code, kept| self.blocks(code, kept)),
            Tree::Columns | Tree::Sweeps => {
                let size = Operand::index(COLUMN_BLOCK);
                let blocks = count_blocks(code, length, size);
                let totals = stack(code, &[blocks], |code, index| {
                    let (start, count) = block(code, index[0], length, size);
                    let totals = match tree {
                        Tree::Sweeps => self.sweeps(code, start, count),
                        _ => code.nest(&self.kept.extents, &[ORIGIN], |code, kept| {
                            self.serial(code, start, count, &self.along_run(kept, &[], zero))
                        }),
                    };
                    totals.into_iter().map(|total| (total, self.kept.extents.clone())).collect()
                });
                let totals: State = totals.into_iter().map(Operand::Var).collect();
                let groups = count_blocks(code, blocks, size);
                store(code, &|code, kept| {
                    self.serial(code, zero, groups, &|code, group| {
                        let (start, count) = block(code, group, blocks, size);
                        self.serial(code, start, count, &|code, at| read(code, &totals, &[&[at], kept].concat()))
                    })
                })
            }
        }
    }

    /// The states of the cells of one run, whose first has the position `first`.
    fn along_run(&self, kept: &[Operand], outer: &[Operand], first: Operand) -> impl Fn(&mut Code, Operand) -> State {
        move |code, at| {
            let run = code.unravel(at, &self.run.extents);
            let mut index = self.space.extents.to_vec();
            for (axes, part) in [(&self.kept, kept), (&self.outer, outer), (&self.run, &run)] {
                axes.numbers.iter().zip(part).for_each(|(&axis, &value)| index[axis] = value);
            }
            let (cell, position) = (self.space.cell(code, &index), code.plus(first, at));
            self.folder.lift(code, cell, position)
        }
    }

    fn serial(&self, code: &mut Code, start: Operand, count: Operand, source: Source) -> State {
        let body = |code: &mut Code, step| {
            let at = code.plus(start, step);
            source(code, at)
        };
        code.fold(count, body, |code| self.folder.monoid(code, Order::Serial))
    }

    fn lanes(&self, code: &mut Code, start: Operand, count: Operand, source: Source) -> State {
        self.lanes_of_runs(code, start, count, &|code, fold| fold(code, source))
    }

    /// `runs` combines what a fold gives for each of the runs that share the lanes.
    fn lanes_of_runs(
        &self,
        code: &mut Code,
        start: Operand,
        count: Operand,
        runs: &dyn Fn(&mut Code, Fold) -> State,
    ) -> State {
        let (zero, lanes) = (Operand::index(0), Operand::index(LANES));
        let rows = code.prim(Prim::Quot, &[count, lanes]);
        let partials = code.nest(&[lanes], &[ORIGIN], |code, lane| {
            let first = code.plus(start, lane[0]);
            runs(code, &|code, source| {
                self.serial(code, zero, rows, &|code, row| {
                    let distance = code.times(row, lanes);
                    let at = code.plus(first, distance);
                    source(code, at)
                })
            })
        });
        let head = self.serial(code, zero, lanes, &|code, lane| read(code, &partials, &[lane]));
        let done = code.times(rows, lanes);
        let (rest, left) = (code.plus(start, done), code.minus(count, done));
        let tail = runs(code, &|code, source| self.serial(code, rest, left, source));
        self.folder.combine(code, &head, &tail)
    }

    /// The arrays of the totals of `count` rows.
    fn sweeps(&self, code: &mut Code, start: Operand, count: Operand) -> State {
        let mut totals = code.nest(&self.kept.extents, &[ORIGIN], |_, _| self.folder.neutral());
        let (mut start, mut left) = (start, count);
        for rows in [SWEEP, 1].map(Operand::index) {
            let sweeps = code.prim(Prim::Quot, &[left, rows]);
            let swept = code.for_loop(sweeps, totals, ORIGIN, |code, sweep, totals| {
                let totals: State = totals.iter().map(|&total| total.into()).collect();
                let distance = code.times(sweep.into(), rows);
                let first = code.plus(start, distance);
                code.nest(&self.kept.extents, &[ORIGIN], |code, kept| {
                    let before = read(code, &totals, kept);
                    let added = self.serial(code, first, rows, &self.along_run(kept, &[], Operand::index(0)));
                    self.folder.combine(code, &before, &added)
                })
            });
            let done = code.times(sweeps, rows);
            (start, left) = (code.plus(start, done), code.minus(left, done));
            totals = swept.into_iter().map(Operand::Var).collect();
        }
        totals
    }

    fn blocks(&self, code: &mut Code, kept: &[Operand]) -> State {
        let (zero, length, size) = (Operand::index(0), self.run.size, Operand::index(BLOCK));
        let per_run = count_blocks(code, length, size);
        let (blocks, totals);
        if self.outer.numbers.is_empty() {
            blocks = per_run;
            totals = code.nest(&[blocks], &[ORIGIN], |code, index| {
                let (start, count) = block(code, index[0], length, size);
                self.lanes(code, start, count, &self.along_run(kept, &[], zero))
            });
        } else {
            let whole_runs = code.prim(Prim::Quot, &[size, length]);
            let group = code.prim(Prim::Max, &[whole_runs, Operand::index(1)]);
            let groups = count_blocks(code, self.outer.size, group);
            blocks = code.times(groups, per_run);
            totals = code.nest(&[blocks], &[ORIGIN], |code, index| {
                let place = code.unravel(index[0], &[groups, per_run]);
                let (first_run, runs) = block(code, place[0], self.outer.size, group);
                let (start, count) = block(code, place[1], length, size);
                self.lanes_of_runs(code, start, count, &|code, fold| {
                    self.serial(code, first_run, runs, &|code, run| {
                        let (outer, first) = (code.unravel(run, &self.outer.extents), code.times(run, length));
                        fold(code, &self.along_run(kept, &outer, first))
                    })
                })
            });
        }
        self.lanes(code, zero, blocks, &|code, at| read(code, &totals, &[at]))
    }
}

fn count_blocks(code: &mut Code, length: Operand, size: Operand) -> Operand {
    let most_left_over = code.minus(size, Operand::index(1));
    let padded = code.plus(length, most_left_over);
    code.prim(Prim::Quot, &[padded, size])
}

/// The start and the length of one of the blocks of `length` cells.
fn block(code: &mut Code, number: Operand, length: Operand, size: Operand) -> (Operand, Operand) {
    let start = code.times(number, size);
    let left = code.minus(length, start);
    (start, code.prim(Prim::Min, &[left, size]))
}

/// The state at an index of arrays of its components.
pub(super) fn read(code: &mut Code, arrays: &[Operand], index: &[Operand]) -> State {
    arrays.iter().filter_map(|array| array.as_var()).map(|array| code.index(array, index).into()).collect()
}
