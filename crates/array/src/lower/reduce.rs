//! Spells out the trees of [`crate::reduce::Tree`] as loops.

use raido_ir::{Operand, Order, Prim};

use super::reducer::{Folder, State};
use super::{Code, Emit, Field, ORIGIN, Output, stack};
use crate::reduce::{BLOCK, COLUMN_BLOCK, LANES, SWEEP, Tree};

/// Gives the state at a position.
type Source<'a> = &'a dyn Fn(&mut Code, Operand) -> State;

/// Folds some of the states of a source.
type Fold<'a> = &'a dyn Fn(&mut Code, Source) -> State;

/// Combines what a fold gives for each of the runs that share the lanes.
type Runs<'a> = &'a dyn Fn(&mut Code, Fold) -> State;

/// Some of a space's axes.
#[derive(Clone)]
struct Axes {
    numbers: Vec<usize>,
    extents: Vec<Operand>,
    size: Operand,
}

#[derive(Clone)]
pub(super) struct Reduce<'a> {
    folder: Folder,
    space: Field<'a>,
    kept: Axes,
    outer: Axes,
    run: Axes,
}

impl<'a> Reduce<'a> {
    pub fn new(code: &mut Code, folder: Folder, space: Field<'a>, [reduced, run]: [u16; 2]) -> Self {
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
            Tree::Blocks | Tree::DenseBlocks if self.has_columns() => {
                let blocks = count_blocks(code, length, Operand::index(BLOCK));
                let totals = self.blocks_of_columns(code, blocks, tree == Tree::DenseBlocks);
                store(code, &|code, kept| {
                    let (leading, column) = kept.split_at(kept.len() - 1);
                    self.lanes(code, zero, blocks, &|code, at| read(code, &totals, &[leading, &[at], column].concat()))
                })
            }
            Tree::Blocks | Tree::DenseBlocks => store(code, &|code, kept| match self.folder.of_extreme() {
                Some(extreme) if self.outer.numbers.is_empty() => self.located(code, kept, extreme),
                _ => self.blocks(code, kept),
            }),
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
        self.fold(code, Order::Serial, start, count, source)
    }

    fn fold(&self, code: &mut Code, order: Order, start: Operand, count: Operand, source: Source) -> State {
        let body = |code: &mut Code, step| {
            let at = code.plus(start, step);
            source(code, at)
        };
        code.fold(count, body, |code| self.folder.monoid(code, order))
    }

    fn lanes(&self, code: &mut Code, start: Operand, count: Operand, source: Source) -> State {
        self.lanes_of_runs(code, start, count, &|code, fold| fold(code, source))
    }

    fn lanes_of_runs(&self, code: &mut Code, start: Operand, count: Operand, runs: Runs) -> State {
        if self.folder.is_exact() || self.folder.locates() {
            return runs(code, &|code, source| self.fold(code, Order::Commutative, start, count, source));
        }
        let partials = code.nest(&[Operand::index(LANES)], &[ORIGIN], |code, lane| {
            let first = code.plus(start, lane[0]);
            runs(code, &|code, source| self.lane(code, first, count, source))
        });
        self.joined(code, start, count, &|code, lane| read(code, &partials, &[lane]), runs)
    }

    /// The total of the lane that starts at `first`, over the whole rows of lanes that `count` cells fill.
    fn lane(&self, code: &mut Code, first: Operand, count: Operand, source: Source) -> State {
        let rows = code.prim(Prim::Quot, &[count, Operand::index(LANES)]);
        self.serial(code, Operand::index(0), rows, &|code, row| {
            let distance = code.times(row, Operand::index(LANES));
            let at = code.plus(first, distance);
            source(code, at)
        })
    }

    /// The lanes' totals, and then the cells that fill no whole row of them.
    fn joined(&self, code: &mut Code, start: Operand, count: Operand, partials: Source, runs: Runs) -> State {
        let lanes = Operand::index(LANES);
        let head = self.serial(code, Operand::index(0), lanes, partials);
        let rows = code.prim(Prim::Quot, &[count, lanes]);
        let done = code.times(rows, lanes);
        let (rest, left) = (code.plus(start, done), code.minus(count, done));
        let tail = runs(code, &|code, source| self.serial(code, rest, left, source));
        self.folder.combine(code, &head, &tail)
    }

    /// Whether the last axis is kept, and its cells are each folded along one run.
    fn has_columns(&self) -> bool {
        let rank = self.space.extents.len();
        self.outer.numbers.is_empty() && self.kept.numbers.last().is_some_and(|&last| last + 1 == rank)
    }

    /// The arrays of each block's total for each column. The columns take turns within a block, which is then
    /// read from memory once.
    fn blocks_of_columns(&self, code: &mut Code, blocks: Operand, is_dense: bool) -> State {
        let (zero, (leading, width)) = (Operand::index(0), self.kept.extents.split_at(self.kept.extents.len() - 1));
        let is_dense = is_dense && self.run.numbers == [self.space.extents.len() - 2] && !self.folder.locates();
        let totals = stack(code, &[leading, &[blocks]].concat(), |code, index| {
            let (leading, number) = index.split_at(leading.len());
            let (start, count) = block(code, number[0], self.run.size, Operand::index(BLOCK));
            // Dense rows run on into each other, so a column beyond the width is one of a later row.
            let partials = is_dense.then(|| {
                let places = code.times(width[0], Operand::index(LANES));
                code.nest(&[places], &[ORIGIN], |code, place| {
                    self.lane(code, start, count, &self.along_run(&[leading, place].concat(), &[], zero))
                })
            });
            let totals = code.nest(width, &[ORIGIN], |code, column| {
                let kept = [leading, column].concat();
                let source = self.along_run(&kept, &[], zero);
                let Some(partials) = &partials else { return self.lanes(code, start, count, &source) };
                let partial = |code: &mut Code, lane| {
                    let place = code.ravel(&[lane, column[0]], &[Operand::index(LANES), width[0]]);
                    read(code, partials, &[place])
                };
                self.joined(code, start, count, &partial, &|code, fold| fold(code, &source))
            });
            totals.into_iter().map(|total| (total, width.to_vec())).collect()
        });
        totals.into_iter().map(Operand::Var).collect()
    }

    /// Finds each block's extreme, which is much quicker than its position, and then looks through the best block.
    fn located(&self, code: &mut Code, kept: &[Operand], extreme: Folder) -> State {
        let (zero, length, size) = (Operand::index(0), self.run.size, Operand::index(BLOCK));
        let (blocks, values) = (count_blocks(code, length, size), Self { folder: extreme, ..self.clone() });
        let extremes = code.nest(&[blocks], &[ORIGIN], |code, number| {
            let (start, count) = block(code, number[0], length, size);
            let state = values.lanes(code, start, count, &values.along_run(kept, &[], zero));
            self.folder.lift_extreme(code, extreme, &state, number[0])
        });
        let mut best = self.serial(code, zero, blocks, &|code, at| read(code, &extremes, &[at]));
        // Where every cell is skipped no block is the best, and any will do.
        let last = code.minus(blocks, Operand::index(1));
        let number = code.prim(Prim::Min, &[best[1], last]);
        let (start, count) = block(code, number, length, size);
        best[..2].copy_from_slice(&self.lanes(code, start, count, &self.along_run(kept, &[], zero))[..2]);
        best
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
