//! Turns a nest of parallel loops into launches.
//!
//! Loops that hold nothing but one another become the axes of a grid. Where a body does more, there are three
//! versions of it, and host code chooses from the sizes: a thread for each point, a group for each, or the
//! statements [`distribute`]d over several kernels, so that their own loops join the grid.

mod assemble;
mod chunks;
mod distribute;
mod product;
mod tiles;
mod transpose;

use raido_ir::{Block, Op, Operand, Prim, Stmt, Type, Var};
use rustc_hash::FxHashMap;

use crate::analysis::access::{Slope, Slopes};
use crate::analysis::size::Sizes;
use crate::code::{Code, Refusal, for_each_stmt, has_check, is_cheap, is_map, is_parallel, operands};
use crate::host::Lowering;
use crate::kernel::{Form, Level};

pub type Lowered = Result<(), Refusal>;

/// The loops around some statements, all of whose extents the host knows.
#[derive(Clone)]
pub struct Context {
    levels: Vec<Level>,
    /// Cheap statements that come before. A kernel repeats those that it needs, and those that check.
    /// One without results, an `Opaque` of a condition, ends the work of the points where that is false.
    prelude: Vec<Stmt>,
    /// For a variable that is kept between kernels, the host array that has its value at each point.
    expanded: FxHashMap<Var, Var>,
}

impl Context {
    /// A space of one point.
    pub fn root(code: &mut Code) -> Self {
        let level = Level { index: code.fresh(Type::INDEX), extent: Operand::index(1) };
        Self { levels: vec![level], prelude: Vec::new(), expanded: FxHashMap::default() }
    }

    fn is_root(&self) -> bool {
        self.levels.iter().all(|level| level.extent.as_int() == Some(1))
    }

    fn within(&self, index: Var, extent: Operand) -> Self {
        Self {
            levels: [&self.levels[..], &[Level { index, extent }]].concat(),
            prelude: self.prelude.clone(),
            expanded: FxHashMap::default(),
        }
    }

    fn last(&self) -> Level {
        self.levels[self.levels.len() - 1]
    }

    fn indices(&self) -> Vec<Operand> {
        self.levels.iter().map(|level| level.index.into()).collect()
    }

    fn extents(&self) -> Vec<Operand> {
        self.levels.iter().map(|level| level.extent).collect()
    }

    fn has_checks(&self) -> bool {
        self.prelude.iter().any(|stmt| has_check(&stmt.op))
    }

    fn sizes(&self, code: &Code, stmts: &[Stmt]) -> Sizes {
        Sizes::of(
            &code.vars,
            self.levels.iter().map(|level| (level.index, level.extent)),
            self.prelude.iter().chain(stmts),
        )
    }

    /// The statements, after what they need of the prelude.
    fn body(&self, code: &Code, stmts: &[Stmt]) -> Vec<Stmt> {
        let is_kept = |op: &Op| has_check(op) || matches!(op, Op::Opaque(_));
        let mut reversed: Vec<Stmt> = stmts.iter().rev().cloned().collect();
        for mut stmt in code.targets.slice(&self.prelude, code.targets.uses(stmts), is_kept).into_iter().rev() {
            if let Op::Opaque(condition) = stmt.op {
                let then = Block { stmts: reversed.drain(..).rev().collect(), results: Vec::new() };
                stmt.op = Op::If { condition, then, otherwise: Block::default() };
            }
            reversed.push(stmt);
        }
        reversed.into_iter().rev().collect()
    }

    /// Leaves out the points whose last index is not below `extent`.
    fn stop_at(&mut self, code: &mut Code, extent: Operand) {
        let index = self.last().index;
        self.prelude.extend(code.aside(|code| {
            let is_inside = code.lt(index, extent);
            code.push(Op::Opaque(is_inside), &[]);
        }));
    }

    /// How the inner loops of some statements walk through memory.
    fn walk(&self, code: &Code, stmts: &[Stmt]) -> Walk {
        let body = self.body(code, stmts);
        let across = Slopes::of(&code.targets, self.last().index, &body);
        let mut walk = Walk::Neither;
        for_each_stmt(&body, &mut |stmt| {
            let (Op::Par(par), true) = (&stmt.op, is_parallel(&stmt.op)) else { return };
            let along = Slopes::of(&code.targets, par.index, &body);
            par.body.for_each_stmt(&mut |stmt| match (across.access(&stmt.op), along.access(&stmt.op)) {
                (Some(Slope::Steep | Slope::Data), Some(Slope::One)) => walk = Walk::Rows,
                (Some(Slope::One), Some(Slope::Steep)) if walk == Walk::Neither => walk = Walk::Columns,
                _ => {}
            });
        });
        walk
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Walk {
    /// The iterations of an inner loop touch neighbouring cells, and the points distant ones.
    Rows,
    /// The other way round.
    Columns,
    Neither,
}

/// One way to run some statements, and the host code that tells when it is the best of those that are left.
type Version = (Operand, Result<Block, Refusal>);

impl Lowering<'_> {
    /// Launches statements that have no results but effects, at each point of a space.
    pub fn nest(&mut self, context: &Context, stmts: Vec<Stmt>) -> Lowered {
        let sizes = context.sizes(&self.code, &stmts);
        let work: Vec<&Op> = stmts.iter().map(|stmt| &stmt.op).filter(|op| !is_cheap(op)).collect();
        let is_axis = |op: &&Op| matches!(op, Op::Par(par) if is_map(par) && sizes.exact(par.extent).is_some());
        if !work.iter().any(|op| is_parallel(op)) {
            self.threads(context, &stmts)
        } else if work.iter().all(is_axis) && (work.len() == 1 || context.is_root()) {
            self.distribute(context.clone(), stmts, &[]).map(drop)
        } else {
            let mut versions = self.products(context, &stmts, &sizes);
            let hides_product = self.hides_product(context, &stmts, &sizes);
            for (mut suits, version) in self.whole_versions(context, &stmts) {
                if hides_product.as_var().is_some() {
                    suits = self.code.prim(Prim::Select, &[hides_product, false.into(), suits]);
                }
                versions.push((suits, version));
            }
            let distributed = self.version(|lowering| lowering.distribute(context.clone(), stmts, &[]).map(drop));
            versions.push((true.into(), distributed));
            self.choose(versions)
        }
    }

    /// Launches statements as one kernel.
    fn whole(&mut self, context: &Context, stmts: &[Stmt]) -> Lowered {
        if !stmts.iter().any(|stmt| is_parallel(&stmt.op)) {
            return self.threads(context, stmts);
        }
        let versions = self.whole_versions(context, stmts);
        self.choose(versions)
    }

    fn threads(&mut self, context: &Context, stmts: &[Stmt]) -> Lowered {
        let mut versions = Vec::from_iter(self.transposition(context, stmts));
        let plain = self.version(|lowering| lowering.launch(context, stmts, Form::Thread, "a thread for each cell"));
        versions.push((true.into(), plain));
        self.choose(versions)
    }

    /// A thread for each point, and a group for each.
    fn whole_versions(&mut self, context: &Context, stmts: &[Stmt]) -> Vec<Version> {
        let (threads, group) = (self.options.threads as i64, self.options.group_size as i64);
        let walk = context.walk(&self.code, stmts);
        let width = self.width(&context.sizes(&self.code, stmts), stmts);
        let code = &mut self.code;
        let points = code.product(context.extents());

        // A thread's own loops are short, or there are threads enough and they walk side by side.
        let is_tiny = code.le(width, (group / 32).max(1));
        let is_short = code.lt(width, 3 * group / 16);
        let are_many = code.le(threads / 64, points);
        let are_short = code.and(is_short, are_many);
        let fill_the_device = if walk == Walk::Rows { false.into() } else { code.le(threads / 4, points) };
        let by_threads = code.or(is_tiny, are_short);
        let by_threads = code.or(by_threads, fill_the_device);

        // The groups fill the device, or have too little to do for another launch to pay.
        let by_groups = if walk == Walk::Columns {
            let cells = code.times(points, width);
            code.le(cells, threads)
        } else {
            let are_enough = code.le(threads / group / 4, points);
            let is_small = code.le(width, threads / 32);
            code.or(are_enough, is_small)
        };

        let mut versions = Vec::new();
        if !context.is_root() {
            let rows = self.version(|lowering| lowering.launch(context, stmts, Form::Thread, "a thread for each row"));
            versions.push((by_threads, rows));
        }
        let strategy = if context.is_root() { "one group" } else { "a group for each row" };
        versions.push((by_groups, self.version(|lowering| lowering.launch(context, stmts, Form::Group, strategy))));
        versions
    }

    /// Host code for the most iterations that the loops of some statements could run at once.
    fn width(&mut self, sizes: &Sizes, stmts: &[Stmt]) -> Operand {
        let mut widths = Vec::new();
        for stmt in stmts.iter().filter(|stmt| is_parallel(&stmt.op)) {
            for block in stmt.op.blocks().into_iter().take(if matches!(stmt.op, Op::Par(_)) { 1 } else { 2 }) {
                let inner = self.width(sizes, &block.stmts);
                let extent = match &stmt.op {
                    // The rows of a sparse matrix, say, are taken to be short.
                    Op::Par(par) => {
                        sizes.bound(par.extent).map_or(Operand::index(self.options.group_size as i64 / 8), |bound| {
                            bound.most.emit(&mut self.code)
                        })
                    }
                    _ => Operand::index(1),
                };
                widths.push(self.code.product([extent, inner]));
            }
        }
        widths.into_iter().reduce(|a, b| self.code.max(a, b)).unwrap_or(Operand::index(1))
    }

    fn version(&mut self, build: impl FnOnce(&mut Self) -> Lowered) -> Result<Block, Refusal> {
        self.attempt(|lowering| build(lowering).map(|()| Vec::new()))
    }

    /// Runs the first version whose condition holds, or else the last that there is.
    fn choose(&mut self, versions: Vec<Version>) -> Lowered {
        self.choose_values(versions).map(drop)
    }

    fn choose_values(&mut self, versions: Vec<Version>) -> Result<Vec<Operand>, Refusal> {
        let mut chosen = Err("there is no way to run it");
        for (condition, version) in versions.into_iter().rev() {
            chosen = match (version, chosen) {
                (Ok(then), Ok(otherwise)) => {
                    Ok(self.code.block(|code| operands(&code.branch(condition, then, otherwise))))
                }
                (Err(_), Ok(otherwise)) => Ok(otherwise),
                (version, Err(_)) => version,
            };
        }
        let Block { stmts, results } = chosen?;
        self.code.extend(stmts);
        Ok(results)
    }
}
