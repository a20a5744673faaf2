//! Maps that read across the rows which they write. A group turns a square tile in shared memory, so that both
//! the reads and the writes are coalesced.

use raido_ir::{Op, Operand, Prim, Stmt, Type};

use super::{Context, Version};
use crate::analysis::access::{Slope, Slopes};
use crate::code::{Code, has_check, has_loop};
use crate::host::Lowering;
use crate::kernel::{Form, Level};

/// The most arrays that are turned at once.
const TILES: usize = 4;

impl Lowering<'_> {
    pub(super) fn transposition(&mut self, context: &Context, stmts: &[Stmt]) -> Option<Version> {
        let body = context.body(&self.code, stmts);
        let targets = &self.code.targets;
        let last = context.levels.len() - 1;
        let makes_array = |op: &Op| matches!(op, Op::Blank(_) | Op::Opaque(_) | Op::Flatten(_));
        if body.iter().any(|stmt| has_loop(&stmt.op) || makes_array(&stmt.op)) {
            return None;
        }
        let unchecked = body.iter().position(|stmt| has_check(&stmt.op)).unwrap_or(body.len());
        let along = Slopes::of(targets, context.last().index, &body);
        let (axis, loads) = (0..last).rev().find_map(|axis| {
            let across = Slopes::of(targets, context.levels[axis].index, &body);
            let is_turned = |op: &Op| {
                matches!(op, Op::Index(..))
                    && across.access(op) == Some(Slope::One)
                    && along.access(op) == Some(Slope::Steep)
            };
            let loads: Vec<usize> = (0..unchecked).filter(|&at| is_turned(&body[at].op)).take(TILES).collect();
            (!loads.is_empty()).then_some((axis, loads))
        })?;

        let side = (self.options.group_size as i64 / 8).clamp(4, 32);
        let square = [context.levels[axis], context.last()];
        let [tall, wide] = square.map(|level| self.code.le(side / 2, level.extent));
        let is_large = self.code.and(tall, wide);
        let mut space = Context { prelude: Vec::new(), ..context.clone() };
        let corner = [axis, last].map(|axis| {
            let level = &mut space.levels[axis];
            *level = Level { index: self.code.fresh(Type::INDEX), extent: self.code.ceiling(level.extent, side) };
            level.index
        });
        // Runs `body` for the cells of the tile that exist. Neighbouring threads go along the axis `fast`.
        let sweep = |code: &mut Code, fast: usize, body: &dyn Fn(&mut Code, &[Operand])| {
            code.each(side * side, |code, cell| {
                let mut place =
                    [code.prim(Prim::Shr, &[cell, i64::from(side.ilog2()).into()]), code.and(cell, side - 1)];
                place.rotate_left(1 - fast);
                let [tall, wide] = [0, 1].map(|axis| {
                    let start = code.times(corner[axis], side);
                    code.define(square[axis].index, Op::Prim(Prim::Add, vec![start, place[axis]]));
                    code.lt(square[axis].index, square[axis].extent)
                });
                let exists = code.and(tall, wide);
                let stmts = code.aside(|code| body(code, &place));
                code.when(exists, stmts);
            });
        };
        let stmts = self.code.aside(|code| {
            // The spare column puts the cells of a column in different banks.
            let tile = |&at: &usize| (at, code.blank(body[at].results[0], vec![side.into(), (side + 1).into()]));
            let tiles: Vec<_> = loads.iter().map(tile).collect();
            let reads = code.targets.slice(&body, loads.iter().map(|&at| body[at].results[0]).collect(), |_| false);
            sweep(code, 0, &|code, place| {
                code.extend(reads.clone());
                tiles.iter().for_each(|&(at, tile)| code.store(tile, place, body[at].results[0]));
            });
            sweep(code, 1, &|code, place| {
                let mut body = body.clone();
                tiles.iter().for_each(|&(at, tile)| body[at].op = Op::Index(tile, place.to_vec()));
                code.extend(body);
            });
        });
        Some((is_large, self.version(|lowering| lowering.launch(&space, &stmts, Form::Group, "a tiled transposition"))))
    }
}
