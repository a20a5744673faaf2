//! Cuts huge blocks into functions.
//!
//! A C compiler's time grows faster than a function's size, and one function cannot be shared among
//! the units that are compiled side by side. This comes last, so that no other pass sees the cuts.

use raido_ir::{Block, Function, FunctionId, Inlining, Op, Operand, Program, Renamer, Sink, Stmt, Var, Vars};
use rustc_hash::{FxHashMap, FxHashSet};

/// A block of more statements than this is cut.
const MAX_BLOCK: usize = 1500;
/// A parallel loop of at most this many is left whole, as a call would keep it from being vectorised.
const MAX_VECTORISED: usize = 4000;
/// A piece ends once it has this many statements, and is not worth a call with fewer than the second.
const PIECE: usize = 400;
const MIN_PIECE: usize = 40;

pub fn outline(program: &mut Program) {
    let first = program.functions.len();
    let mut pieces = Vec::new();
    for function in program.functions.iter_mut().filter(|function| function.body.size() > MAX_BLOCK) {
        let Function { name, vars, body, .. } = function;
        Outliner { name, vars, first, pieces: &mut pieces, local: local_values(body) }.block(body);
    }
    program.functions.append(&mut pieces);
}

/// What cannot cross a call: handles, and views, which would be copied.
fn local_values(body: &Block) -> FxHashSet<Var> {
    let mut local = FxHashSet::default();
    body.for_each_stmt(&mut |stmt| match &stmt.op {
        Op::View(..) => local.extend(&stmt.results),
        Op::Par(par) => local.extend(par.sinks.iter().filter_map(|sink| match sink {
            Sink::Accumulate { handle, .. } => Some(handle),
            _ => None,
        })),
        _ => {}
    });
    local
}

struct Outliner<'a> {
    name: &'a str,
    vars: &'a Vars,
    /// The number that the first piece gets as a function.
    first: usize,
    pieces: &'a mut Vec<Function>,
    local: FxHashSet<Var>,
}

impl Outliner<'_> {
    /// Gives the number of statements that are left.
    fn block(&mut self, block: &mut Block) -> usize {
        let sizes: Vec<usize> = block.stmts.iter_mut().map(|stmt| self.stmt(stmt)).collect();
        let total = sizes.iter().sum();
        if total <= MAX_BLOCK {
            return total;
        }
        let mut last_uses = FxHashMap::default();
        for (at, stmt) in block.stmts.iter().enumerate() {
            stmt.op.for_each_use(&mut |var| _ = last_uses.insert(var, at));
        }
        last_uses.extend(block.results.iter().filter_map(|result| Some((result.as_var()?, usize::MAX))));
        let mut rest = std::mem::take(&mut block.stmts).into_iter().zip(sizes).enumerate().peekable();
        while rest.peek().is_some() {
            let (mut run, mut size, mut end) = (Vec::new(), 0, 0);
            while let Some((at, (stmt, more))) = rest.next_if(|(_, (stmt, _))| size < PIECE && self.can_leave(stmt)) {
                run.push(stmt);
                (size, end) = (size + more, at);
            }
            if size >= MIN_PIECE {
                block.stmts.push(self.call(run, |var| last_uses.get(&var).is_some_and(|&at| at > end)));
            } else {
                block.stmts.extend(run.into_iter().chain(rest.next().map(|(_, (stmt, _))| stmt)));
            }
        }
        block.size()
    }

    fn stmt(&mut self, stmt: &mut Stmt) -> usize {
        let whole = |op: &Op| op.blocks().into_iter().map(Block::size).sum::<usize>();
        match &mut stmt.op {
            Op::Par(par) if par.body.size() > MAX_VECTORISED => _ = self.block(&mut par.body),
            op @ (Op::If { .. } | Op::Loop(_)) => {
                return 1 + op.blocks_mut().into_iter().map(|inner| self.block(inner)).sum::<usize>();
            }
            _ => {}
        }
        1 + whole(&stmt.op)
    }

    fn can_leave(&self, stmt: &Stmt) -> bool {
        !matches!(stmt.op, Op::Scan { .. } | Op::View(..))
            && !stmt.op.free_vars().iter().any(|var| self.local.contains(var))
    }

    /// Makes a function of `stmts`, and gives the call that binds what `is_needed` of their results.
    fn call(&mut self, stmts: Vec<Stmt>, is_needed: impl Fn(Var) -> bool) -> Stmt {
        let defined = || stmts.iter().flat_map(|stmt| stmt.results.iter().copied());
        let results: Vec<Var> = defined().filter(|&var| is_needed(var)).collect();
        let mut seen: FxHashSet<Var> = defined().collect();
        let args: Vec<Var> =
            stmts.iter().flat_map(|stmt| stmt.op.free_vars()).filter(|&var| seen.insert(var)).collect();
        let mut vars = Vars::default();
        let mut renamer = Renamer::between(self.vars, &mut vars);
        let params = args.iter().map(|&arg| renamer.bind(arg)).collect();
        let body = renamer.block(&Block { stmts, results: results.iter().copied().map(Operand::Var).collect() });
        let id = FunctionId((self.first + self.pieces.len()) as u32);
        self.pieces.push(Function {
            name: format!("part of {}", self.name),
            vars,
            params,
            body,
            inlining: Inlining::Never,
        });
        Stmt { results, op: Op::Call(id, args.into_iter().map(Operand::Var).collect()) }
    }
}
