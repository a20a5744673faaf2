//! A contraction with any operator, in tiles.
//!
//! A group takes a square of results. It brings slabs of both operands into shared memory, and each thread keeps a
//! small square of totals in registers.

use raido_ir::{Loop, LoopKind, Op, Operand, OriginId, Prim, Type, Var};

use super::product::Contraction;
use super::{Context, Lowered};
use crate::code::{Code, operands, reductions, vars_of};
use crate::host::Lowering;
use crate::kernel::{Form, Level};

/// The side of a thread's square.
const OWN: i64 = 4;

impl Lowering<'_> {
    /// `threads` is the side of the square of threads.
    pub(super) fn by_tiles(&mut self, contraction: &Contraction, threads: i64) -> Lowered {
        let Contraction { context, square, .. } = *contraction;
        let side = threads * OWN;
        let mut space = Context { prelude: Vec::new(), ..context.clone() };
        let first = space.levels.len() - 2;
        for level in &mut space.levels[first..] {
            *level = Level { index: self.code.fresh(Type::INDEX), extent: self.code.ceiling(level.extent, side) };
        }
        let lane = self.code.fresh(Type::INDEX);
        let stmts = self.code.aside(|code| {
            let corner = [0, 1].map(|axis| code.times(space.levels[first + axis].index, side));
            let own = [code.quot(lane, threads), code.rem(lane, threads)];
            // A thread's rows and columns are a whole square of threads apart, so that neighbours read neighbours.
            let places = own.map(|own| (0..OWN).map(|step| code.plus(own, step * threads)).collect::<Vec<_>>());
            let tiles = Tiles { contraction, threads, corner, places };
            let totals = tiles.accumulate(code);

            // The totals go through arrays of the thread's own, so that what follows them is written out only once.
            code.each(threads * threads, |code, _| {
                let results: Vec<Var> =
                    contraction.totals.iter().map(|&total| code.blank(total, vec![(OWN * OWN).into()])).collect();
                for (cell, totals) in (0i64..).zip(totals.chunks(results.len())) {
                    results.iter().zip(totals).for_each(|(&array, &total)| code.store(array, &[cell.into()], total));
                }
                code.each(OWN * OWN, |code, cell| {
                    let steps = [code.quot(cell, OWN), code.rem(cell, OWN)];
                    let [tall, wide] = [0, 1].map(|axis| {
                        let place = code.position(steps[axis], threads, own[axis]);
                        code.define(square[axis].index, Op::Prim(Prim::Add, vec![corner[axis], place]));
                        code.lt(square[axis].index, square[axis].extent)
                    });
                    let reads = contraction.totals.iter().zip(&results);
                    let rest =
                        contraction.finished(code, reads.map(|(&total, &array)| (total, Op::Index(array, vec![cell]))));
                    let exists = code.and(tall, wide);
                    code.when(exists, rest);
                });
            });
        });
        self.launch(&space, &stmts, Form::Lanes { lane, size: (threads * threads) as usize }, "a tiled contraction")
    }
}

/// The part of a tiled contraction that one thread sees.
struct Tiles<'a> {
    contraction: &'a Contraction<'a>,
    threads: i64,
    /// The group's first `i` and `j`.
    corner: [Operand; 2],
    /// The thread's rows and its columns, within the group's square.
    places: [Vec<Operand>; 2],
}

impl Tiles<'_> {
    fn cells(&self) -> impl Iterator<Item = [Operand; 2]> {
        self.places[0].iter().flat_map(|&row| self.places[1].iter().map(move |&column| [row, column]))
    }

    /// The `i` or `j` of a place. Beyond the edge it repeats the last, whose results are dropped.
    fn index(&self, code: &mut Code, axis: usize, place: Operand) -> Operand {
        let index = code.plus(self.corner[axis], place);
        let last = code.minus(self.contraction.square[axis].extent, 1i64);
        code.min(index, last)
    }

    /// The totals of the thread's cells, one tuple after another.
    fn accumulate(&self, code: &mut Code) -> Vec<Var> {
        let Contraction { par, depth, totals, loads, .. } = self.contraction;
        let (slab, side) = (self.threads, self.threads * OWN);
        let tiles: Vec<Var> =
            loads.iter().map(|load| code.blank(load.0, vec![slab.into(), (side + 1).into()])).collect();
        let neutral = reductions(par, totals).flat_map(|(monoid, ..)| monoid.neutral.clone()).collect::<Vec<_>>();
        let slabs = code.ceiling(*depth, slab);
        count(code, slabs, neutral.repeat((OWN * OWN) as usize), |code, number, states| {
            let start = code.times(number, slab);
            let left = code.minus(*depth, start);
            let thickness = code.min(left, slab);
            code.each(slab * side, |code, cell| {
                loads.iter().zip(&tiles).for_each(|(load, &tile)| self.fetch(code, *load, tile, cell, start))
            });
            let totals = count(code, thickness, operands(states), |code, step, states| {
                let k = code.plus(start, step);
                let cells = self.cells().zip(states.chunks(neutral.len()));
                cells.flat_map(|(place, state)| self.step(code, &tiles, place, [step.into(), k], state)).collect()
            });
            operands(&totals)
        })
    }

    /// Brings one cell of a slab into its tile.
    fn fetch(
        &self,
        code: &mut Code,
        (load, axis, is_along_k): (Var, usize, bool),
        tile: Var,
        cell: Operand,
        start: Operand,
    ) {
        let Contraction { par, depth, square, inputs, .. } = self.contraction;
        let (slab, side) = (self.threads, self.threads * OWN);
        let (step, place) = match is_along_k {
            true => (code.rem(cell, slab), code.quot(cell, slab)),
            false => (code.quot(cell, side), code.rem(cell, side)),
        };
        let k = code.plus(start, step);
        let last = code.minus(*depth, 1i64);
        let bindings = [(par.index, code.min(k, last)), (square[axis].index, self.index(code, axis, place))];
        let slice = code.targets.slice(inputs, [load].into_iter().collect(), |_| false);
        let value = code.copied(&slice, &bindings, &[load.into()])[0];
        code.store(tile, &[step, place], value);
    }

    /// Combines one more `k` into the totals of one cell.
    fn step(
        &self,
        code: &mut Code,
        tiles: &[Var],
        place: [Operand; 2],
        [step, k]: [Operand; 2],
        state: &[Var],
    ) -> Vec<Operand> {
        let Contraction { par, totals, square, inputs, loads, .. } = self.contraction;
        let mut bindings = vec![(par.index, k)];
        bindings.extend([0, 1].map(|axis| (square[axis].index, self.index(code, axis, place[axis]))));
        bindings.extend(
            loads.iter().zip(tiles).map(|(load, &tile)| (load.0, code.index(tile, &[step, place[load.1]]).into())),
        );
        let mut rest = inputs.clone();
        rest.retain(|stmt| !loads.iter().any(|load| stmt.results.contains(&load.0)));
        let mut next = Vec::new();
        let mut state = state.iter().map(|&var| Operand::Var(var));
        for (monoid, values, _) in reductions(par, totals) {
            let factors = self.contraction.product(monoid, values, code);
            let wanted = factors.unwrap_or(values);
            let slice = code.targets.slice(&rest, vars_of(wanted).collect(), |_| false);
            let computed = code.copied(&slice, &bindings, wanted);
            let state = state.by_ref().take(values.len()).collect::<Vec<_>>();
            match factors {
                Some(_) => next.push(code.prim(Prim::Fma, &[computed, state].concat())),
                None => next.extend(code.inline(&monoid.op, &[state, computed].concat())),
            }
        }
        next
    }
}

/// A counted loop.
fn count(
    code: &mut Code,
    bound: Operand,
    initial: Vec<Operand>,
    body: impl FnOnce(&mut Code, Var, &[Var]) -> Vec<Operand>,
) -> Vec<Var> {
    let index = code.fresh(Type::INDEX);
    let params = initial.iter().map(|&value| code.fresh_like(value)).collect::<Vec<_>>();
    code.open();
    let results = body(code, index, &params);
    let body = code.close(results);
    code.repeat(Loop { params, initial, kind: LoopKind::For { index, bound }, body, origin: OriginId(0) })
}
