//! Spells out the trees of [`crate::reduce::Tree`] as loops.

use raido_ir::{Block, Op, Operand, Order, Prim, ScalarType, Type};

use super::code::{block, componentwise, count_blocks};
use super::derivative::with_derivative_of;
use super::reducer::{Folder, State};
use super::{Code, Emit, Field, ORIGIN, Output, stack};
use crate::reduce::{BLOCK, COLUMN_BLOCK, LANES, NARROW_LANES, SWEEP, Tree};

/// A few columns take turns to be searched in so many rows, which stay in the cache meanwhile.
const SEARCHED_ROWS: i64 = 512;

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
                let mut state = total(code, kept);
                if self.has_plain_derivative(tree) {
                    let plain = self.plain(code, kept, tree == Tree::DenseBlocks);
                    state[0] = with_derivative_of(code, state[0], plain[0]);
                }
                self.folder.finish(code, &state, cells, limits)
            })
        };
        match tree {
            Tree::Serial => {
                store(code, &|code, kept| self.serial(code, zero, length, &self.along_run(kept, &[], zero)))
            }
            Tree::Lanes => store(code, &|code, kept| match self.folder.of_extreme() {
                Some(extreme) if !self.has_columns() => self.located_in_block(code, kept, extreme),
                _ => self.lanes(code, zero, length, &self.along_run(kept, &[], zero)),
            }),
            Tree::Blocks | Tree::DenseBlocks if self.has_columns() => {
                let (blocks, totals) = self.blocks_of_columns(code, tree == Tree::DenseBlocks);
                store(code, &|code, kept| {
                    let (leading, column) = kept.split_at(kept.len() - 1);
                    self.in_groups(code, blocks, &|code, at| read(code, &totals, &[leading, &[at], column].concat()))
                })
            }
            Tree::Blocks | Tree::DenseBlocks => store(code, &|code, kept| match self.folder.of_extreme() {
                Some(extreme) if self.outer.numbers.is_empty() => self.located(code, kept, extreme),
                _ => self.blocks(code, kept),
            }),
            Tree::Columns | Tree::Sweeps => {
                // The kept axes that come first get the outer loops, so that memory is read in order.
                let first = self.kept.numbers.iter().zip(0..).take_while(|&(&axis, at)| axis == at).count();
                let (leading, row) = self.kept.extents.split_at(first);
                let size = Operand::index(COLUMN_BLOCK);
                let blocks = count_blocks(code, length, size);
                let totals = stack(code, &[leading, &[blocks]].concat(), |code, index| {
                    let (leading, (start, count)) = (&index[..first], block(code, index[first], length, size));
                    let totals = match tree {
                        Tree::Sweeps => self.sweeps(code, leading, start, count),
                        _ => code.nest(row, &[ORIGIN], |code, column| {
                            self.serial(code, start, count, &self.along_run(&[leading, column].concat(), &[], zero))
                        }),
                    };
                    totals.into_iter().map(|total| (total, row.to_vec())).collect()
                });
                let totals: State = totals.into_iter().map(Operand::Var).collect();
                store(code, &|code, kept| {
                    let (leading, column) = kept.split_at(first);
                    self.in_groups(code, blocks, &|code, at| read(code, &totals, &[leading, &[at], column].concat()))
                })
            }
        }
    }

    /// Whether it is a sum whose derivative had best not follow the blocks and lanes, which hide the order of its reads.
    fn has_plain_derivative(&self, tree: Tree) -> bool {
        let has_lanes = matches!(tree, Tree::Lanes | Tree::Blocks | Tree::DenseBlocks) && !self.has_columns();
        has_lanes && self.folder.adds_reals() && self.space.derivatives() == 1
    }

    /// The same total but for rounding, from a loop over the runs and one along each, or from one loop for both.
    fn plain(&self, code: &mut Code, kept: &[Operand], is_dense: bool) -> State {
        let (zero, rank) = (Operand::index(0), self.space.extents.len());
        let is_one_run = match (&self.outer.numbers[..], &self.run.numbers[..]) {
            (&[outer], &[run]) => is_dense && [outer + 2, run + 1] == [rank; 2],
            (outer, _) => outer.is_empty(),
        };
        if is_one_run {
            let cells = code.times(self.outer.size, self.run.size);
            return self.unordered(code, zero, cells, &self.along_run(kept, &[zero], zero));
        }
        self.unordered(code, zero, self.outer.size, &|code, run| {
            let outer = code.unravel(run, &self.outer.extents);
            self.unordered(code, zero, self.run.size, &self.along_run(kept, &outer, zero))
        })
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
        code.fold(count, from(start, source), |code| self.folder.monoid(code, Order::Serial))
    }

    fn unordered(&self, code: &mut Code, start: Operand, count: Operand, source: Source) -> State {
        code.fold(count, from(start, source), |code| self.folder.monoid(code, Order::Commutative))
    }

    /// Folds the totals of blocks: each [`COLUMN_BLOCK`] of them in order, and then those.
    fn in_groups(&self, code: &mut Code, blocks: Operand, totals: Source) -> State {
        let size = Operand::index(COLUMN_BLOCK);
        let groups = count_blocks(code, blocks, size);
        self.serial(code, Operand::index(0), groups, &|code, group| {
            let (start, count) = block(code, group, blocks, size);
            self.serial(code, start, count, totals)
        })
    }

    /// Folds at most a block of cells whose order cannot show.
    fn in_any_order(&self, code: &mut Code, start: Operand, count: Operand, source: Source) -> State {
        if !self.folder.adds_small_integers() {
            return self.unordered(code, start, count, source);
        }
        // A block of them cannot overflow 32 bits, of which a vector holds twice as many.
        let cell = |code: &mut Code, step| {
            let state = from(start, source)(code, step);
            state.into_iter().map(|part| code.convert(part, ScalarType::I32)).collect()
        };
        let neutral = self.folder.neutral();
        let zeros = vec![Operand::Const(0i32.into()); neutral.len()];
        let totals = code.fold(count, cell, |code| componentwise(code, Prim::Add, zeros));
        totals.into_iter().zip(neutral).map(|(total, like)| code.convert(total, code.type_of(like).elem)).collect()
    }

    fn lanes(&self, code: &mut Code, start: Operand, count: Operand, source: Source) -> State {
        self.lanes_of_runs(code, start, count, &|code, fold| fold(code, source))
    }

    fn lanes_of_runs(&self, code: &mut Code, start: Operand, count: Operand, runs: Runs) -> State {
        if self.folder.is_exact() || self.folder.locates() {
            return runs(code, &|code, source| self.in_any_order(code, start, count, source));
        }
        self.serial(code, Operand::index(0), Operand::index(LANES), &|code, lane| {
            runs(code, &|code, source| self.lane(code, start, count, lane, source))
        })
    }

    /// The total of one lane of a block.
    ///
    /// The last row of lanes ends with the last cell, so that it is a whole vector and within the run, which is longer
    /// than a row. Its first lanes hold cells of the row before, and are left out.
    fn lane(&self, code: &mut Code, start: Operand, count: Operand, lane: Operand, source: Source) -> State {
        let (lanes, first) = (Operand::index(LANES), code.plus(start, lane));
        let last = code.minus(count, Operand::index(1));
        let rows = code.prim(Prim::Quot, &[last, lanes]);
        let total = self.serial(code, Operand::index(0), rows, &|code, row| {
            let distance = code.times(row, lanes);
            from(first, source)(code, distance)
        });
        let (done, distance) = (code.times(rows, lanes), code.minus(count, lanes));
        let overlap = code.minus(done, distance);
        // The code generator would cut the vector at a comparison of signed indices.
        let bounds = [overlap, lane].map(|index| code.convert(index, ScalarType::U32));
        let is_new = code.prim(Prim::Le, &bounds);
        let with_last = |code: &mut Code| {
            let cell = from(first, source)(code, distance);
            self.folder.combine(code, &total, &cell)
        };
        if self.space.derivatives() > 0 {
            // A cell that is computed and not chosen has an adjoint of zero, which an infinite slope turns into NaN.
            let then = code.block(with_last);
            return guarded(code, is_new, then, total);
        }
        let longer = with_last(code);
        longer.into_iter().zip(total).map(|(new, old)| code.prim(Prim::Select, &[is_new, new, old])).collect()
    }

    /// Whether the last axis is kept, and its cells are each folded along one run.
    fn has_columns(&self) -> bool {
        let rank = self.space.extents.len();
        self.outer.numbers.is_empty() && self.kept.numbers.last().is_some_and(|&last| last + 1 == rank)
    }

    /// The number of blocks, and the arrays of each one's total for each column.
    fn blocks_of_columns(&self, code: &mut Code, is_dense: bool) -> (Operand, State) {
        let (zero, lanes) = (Operand::index(0), Operand::index(NARROW_LANES));
        let (leading, width) = self.kept.extents.split_at(self.kept.extents.len() - 1);
        let is_dense = is_dense && self.run.numbers == [self.space.extents.len() - 2];
        let size = Operand::index(if self.folder.locates() { SEARCHED_ROWS } else { NARROW_LANES * COLUMN_BLOCK });
        let blocks = count_blocks(code, self.run.size, size);
        let totals = stack(code, &[leading, &[blocks]].concat(), |code, index| {
            let (leading, number) = index.split_at(leading.len());
            let (start, count) = block(code, number[0], self.run.size, size);
            let partials =
                (!self.folder.locates()).then(|| self.lanes_of_columns(code, leading, [start, count], is_dense));
            let totals = code.nest(width, &[ORIGIN], |code, column| match &partials {
                None => self.unordered(code, start, count, &self.along_run(&[leading, column].concat(), &[], zero)),
                Some(partials) if is_dense => self.serial(code, zero, lanes, &|code, lane| {
                    let place = code.ravel(&[lane, column[0]], &[lanes, width[0]]);
                    read(code, partials, &[place])
                }),
                Some(partials) => {
                    self.serial(code, zero, lanes, &|code, lane| read(code, partials, &[column[0], lane]))
                }
            });
            totals.into_iter().map(|total| (total, width.to_vec())).collect()
        });
        (blocks, totals.into_iter().map(Operand::Var).collect())
    }

    /// The arrays of the total of each lane of each column. All take a step together, so that memory is read in order.
    ///
    /// Dense rows run on into each other, so a column beyond the width is one of a later lane, and one axis serves.
    fn lanes_of_columns(
        &self,
        code: &mut Code,
        leading: &[Operand],
        [start, count]: [Operand; 2],
        is_dense: bool,
    ) -> State {
        let (lanes, width) = (Operand::index(NARROW_LANES), self.kept.extents[leading.len()]);
        let shape = match is_dense {
            true => vec![code.times(lanes, width)],
            // Unrolled, the columns would be built apart and then copied together at each step.
            false => vec![code.push_one(Op::Opaque(width), Type::INDEX).into(), lanes],
        };
        let steps = count_blocks(code, count, lanes);
        let neutral = code.nest(&shape, &[ORIGIN], |_, _| self.folder.neutral());
        let totals = code.for_loop(steps, neutral, ORIGIN, |code, step, totals| {
            let totals: State = totals.iter().map(|&total| total.into()).collect();
            let (done, rows) = block(code, step.into(), count, lanes);
            let (first, places) = (code.plus(start, done), if is_dense { code.times(rows, width) } else { rows });
            code.nest(&shape, &[ORIGIN], |code, place| {
                let (before, kept) = (read(code, &totals, place), [leading, &place[..1]].concat());
                let row = if is_dense { first } else { code.plus(first, place[1]) };
                let has_cell = code.prim(Prim::Lt, &[place[place.len() - 1], places]);
                let with_cell = code.block(|code| {
                    let cell = self.along_run(&kept, &[], Operand::index(0))(code, row);
                    self.folder.combine(code, &before, &cell)
                });
                guarded(code, has_cell, with_cell, before)
            })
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
        let mut best = self.unordered(code, zero, blocks, &|code, number| read(code, &extremes, &[number]));
        // Where every cell is skipped no block is the best, and any will do.
        let last = code.minus(blocks, Operand::index(1));
        let number = code.prim(Prim::Min, &[best[1], last]);
        let (start, count) = block(code, number, length, size);
        best[..2].copy_from_slice(&self.lanes(code, start, count, &self.along_run(kept, &[], zero))[..2]);
        best
    }

    /// Finds the extreme of one block, and then the first cell that has it. Neither pass waits for its comparisons.
    fn located_in_block(&self, code: &mut Code, kept: &[Operand], extreme: Folder) -> State {
        let (zero, length, values) = (Operand::index(0), self.run.size, Self { folder: extreme, ..self.clone() });
        let state = values.lanes(code, zero, length, &values.along_run(kept, &[], zero));
        let mut best = self.folder.lift_extreme(code, extreme, &state, zero);
        let nowhere = Operand::Const(i32::MAX.into());
        let place = |code: &mut Code, step| {
            let own = self.along_run(kept, &[], zero)(code, step);
            let (ties, step) = (self.folder.ties(code, &own, &best), code.convert(step, ScalarType::I32));
            vec![code.prim(Prim::Select, &[ties, step, nowhere])]
        };
        let first = code.fold(length, place, |code| componentwise(code, Prim::Min, vec![nowhere]));
        best[1] = code.convert(first[0], ScalarType::I64);
        best
    }

    /// The arrays of the totals of `count` rows.
    fn sweeps(&self, code: &mut Code, leading: &[Operand], start: Operand, count: Operand) -> State {
        let row = &self.kept.extents[leading.len()..];
        let mut totals = code.nest(row, &[ORIGIN], |_, _| self.folder.neutral());
        let (mut start, mut left) = (start, count);
        for rows in [SWEEP, 1].map(Operand::index) {
            let sweeps = code.prim(Prim::Quot, &[left, rows]);
            let swept = code.for_loop(sweeps, totals, ORIGIN, |code, sweep, totals| {
                let totals: State = totals.iter().map(|&total| total.into()).collect();
                let distance = code.times(sweep.into(), rows);
                let first = code.plus(start, distance);
                code.nest(row, &[ORIGIN], |code, column| {
                    let (before, kept) = (read(code, &totals, column), [leading, column].concat());
                    let added = self.serial(code, first, rows, &self.along_run(&kept, &[], Operand::index(0)));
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
        self.in_groups(code, blocks, &|code, at| read(code, &totals, &[at]))
    }
}

/// The source, counted from `start`.
fn from(start: Operand, source: Source) -> impl Fn(&mut Code, Operand) -> State {
    move |code, step| {
        let at = code.plus(start, step);
        source(code, at)
    }
}

/// What `then` gives where the condition holds. It is not run elsewhere.
fn guarded(code: &mut Code, condition: Operand, then: Block, otherwise: State) -> State {
    let results = code.branch(condition, then, Block { stmts: Vec::new(), results: otherwise });
    results.into_iter().map(Operand::Var).collect()
}

/// The state at an index of arrays of its components.
pub(super) fn read(code: &mut Code, arrays: &[Operand], index: &[Operand]) -> State {
    arrays.iter().filter_map(|array| array.as_var()).map(|array| code.index(array, index).into()).collect()
}
