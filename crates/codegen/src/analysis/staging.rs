//! Finds the outer arrays whose rows a vectorised loop should copy before it starts on them.
//!
//! Lane `i` reading `a[i, j]` is a strided load. Where inner loops read that row several times over,
//! it pays to transpose the lanes' rows once into a private array, whose loads are contiguous.

use raido_ir::{Block, LoopKind, Op, Operand, Par, Var};
use rustc_hash::FxHashSet;

use super::cost::{loop_trips, trips};

/// How many times each cell has to be read.
const LEAST_READS: f64 = 2.5;

pub fn staged_rows(par: &Par) -> Vec<Var> {
    let mut finder = Finder { lane: par.index.into(), loops: Vec::new(), reads: Vec::new() };
    finder.visit(&par.body);
    let mut inner = FxHashSet::default();
    par.body.for_each_bound(&mut |var| _ = inner.insert(var));
    let worthwhile = finder.reads.into_iter().filter(|(array, reads)| *reads >= LEAST_READS && !inner.contains(array));
    worthwhile.map(|(array, _)| array).collect()
}

struct Finder {
    lane: Operand,
    /// The index and the length of each enclosing inner loop.
    loops: Vec<(Option<Operand>, f64)>,
    reads: Vec<(Var, f64)>,
}

impl Finder {
    fn visit(&mut self, block: &Block) {
        for stmt in &block.stmts {
            let depth = self.loops.len();
            match &stmt.op {
                Op::Index(array, indices) if indices.len() > 1 && indices[0] == self.lane => {
                    self.read(*array, &indices[1..])
                }
                Op::Par(par) => self.loops.push((Some(par.index.into()), trips(par.extent))),
                Op::Loop(repeat) => {
                    let index = if let LoopKind::For { index, .. } = repeat.kind { Some(index.into()) } else { None };
                    self.loops.push((index, loop_trips(repeat.kind)));
                }
                _ => {}
            }
            stmt.op.blocks().into_iter().for_each(|inner| self.visit(inner));
            self.loops.truncate(depth);
        }
    }

    /// Counts a read that sweeps the row, once for each iteration of the loops that do not.
    fn read(&mut self, array: Var, indices: &[Operand]) {
        if !indices.iter().all(|&index| self.loops.iter().any(|&(own, _)| own == Some(index))) {
            return;
        }
        let others = self.loops.iter().filter(|(own, _)| own.is_none_or(|own| !indices.contains(&own)));
        let sweeps: f64 = others.map(|&(_, trips)| trips).product();
        match self.reads.iter_mut().find(|(known, _)| *known == array) {
            Some((_, reads)) => *reads += sweeps,
            None => self.reads.push((array, sweeps)),
        }
    }
}
