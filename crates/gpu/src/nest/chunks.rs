//! Long reductions, scans and histograms: a loop is cut into chunks, which become one more axis of the grid.
//!
//! - A reduction leaves a total for each chunk, and a short loop combines those.
//! - A scan first reduces its chunks. Each chunk then combines the totals before its own, and scans onto that.
//!   No group waits for another.
//! - A histogram with few bins is counted in shared memory, and each group adds its bins to the result.

use raido_ir::{Monoid, Op, Operand, Par, Prim, Stmt, Type, Var};

use super::product::has_inner_loops;
use super::{Context, Version, Walk};
use crate::analysis::size::Sizes;
use crate::code::{self, Code, Refusal, Target, has_check, has_loop, is_scan, operands, reductions, scans};
use crate::host::Lowering;
use crate::kernel::{Form, Level};

/// The cells of a chunk for each thread of its group: at least, and in a single-pass scan.
const LIGHT_WORK: i64 = 8;
const CHAINED_WORK: i64 = 32;
/// The most chunks of a scan by threads, each of which goes through the totals before its own.
const SCAN_CHUNKS: i64 = 128;

/// A loop, cut up. Its extent and the length of a chunk are the host's.
#[derive(Clone, Copy)]
struct Cut<'a> {
    par: &'a Par,
    extent: Operand,
    length: Operand,
    chunks: Level,
    form: Form,
}

impl Cut<'_> {
    /// The space with an axis for the chunks. Threads keep their last axis, along which they are coalesced.
    fn space(&self, context: &Context) -> Context {
        let mut space = context.within(self.chunks.index, self.chunks.extent);
        if self.form == Form::Thread {
            space.levels.rotate_right(1);
        }
        space
    }

    /// Adds the loop over one chunk, and gives its totals.
    fn run(&self, code: &mut Code, body: Vec<Stmt>, folds: Vec<(Monoid, Vec<Operand>)>) -> Vec<Var> {
        let start = code.times(self.chunks.index, self.length);
        let left = code.minus(self.extent, start);
        let count = code.min(left, self.length);
        let step = code.fresh(Type::INDEX);
        let index = Stmt { results: vec![self.par.index], op: Op::Prim(Prim::Add, vec![start, step.into()]) };
        fold(code, step, count, [vec![index], body].concat(), folds)
    }
}

/// The fewest iterations of a chunk for each thread of its group.
fn least_work(par: &Par) -> i64 {
    if par.body.stmts.iter().any(|stmt| has_loop(&stmt.op)) { 1 } else { LIGHT_WORK }
}

/// A loop as a statement, to be analysed.
fn whole(par: &Par) -> Stmt {
    Stmt { results: Vec::new(), op: Op::Par(par.clone()) }
}

fn fold(code: &mut Code, index: Var, extent: Operand, body: Vec<Stmt>, folds: Vec<(Monoid, Vec<Operand>)>) -> Vec<Var> {
    let results: Vec<Var> = folds.iter().flat_map(|(_, values)| values).map(|&value| code.fresh_like(value)).collect();
    code.push_stmt(code::par(index, extent, body, folds, results.clone()));
    results
}

/// A total for each chunk at each point, in an array for each component.
struct Totals {
    monoids: Vec<Monoid>,
    arrays: Vec<Var>,
}

impl Totals {
    fn new(code: &mut Code, context: &Context, folds: &[(Monoid, Vec<Operand>)], chunks: Operand) -> Self {
        let shape = [context.extents(), vec![chunks]].concat();
        let arrays =
            folds.iter().flat_map(|(_, values)| values).map(|&value| code.blank(value, shape.clone())).collect();
        Self { monoids: folds.iter().map(|(monoid, _)| monoid.clone()).collect(), arrays }
    }

    fn store(&self, code: &mut Code, context: &Context, chunk: Var, values: &[Operand]) {
        let place = [context.indices(), vec![chunk.into()]].concat();
        self.arrays.iter().zip(values).for_each(|(&array, &value)| code.store(array, &place, value));
    }

    /// Adds a loop that combines the first `count`.
    fn combine(&self, code: &mut Code, context: &Context, count: Operand) -> Vec<Var> {
        let index = code.fresh(Type::INDEX);
        let mut values = Vec::new();
        let place = [context.indices(), vec![index.into()]].concat();
        let body =
            code.aside(|code| values.extend(self.arrays.iter().map(|&array| Operand::Var(code.index(array, &place)))));
        let mut values = values.into_iter();
        let folds =
            self.monoids.iter().map(|monoid| (monoid.clone(), values.by_ref().take(monoid.neutral.len()).collect()));
        fold(code, index, count, body, folds.collect())
    }
}

impl Lowering<'_> {
    /// Launches a loop that reduces or scans, and gives the statements that finish its reductions.
    pub(super) fn in_chunks(
        &mut self,
        context: &Context,
        par: &Par,
        extent: Operand,
        results: &[Var],
        sizes: &Sizes,
    ) -> Result<Vec<Stmt>, Refusal> {
        if context.levels.len() == raido_ir::MAX_RANK {
            return Err("its arrays have too many axes");
        }
        let folds: Vec<_> =
            reductions(par, results).map(|(monoid, values, _)| (monoid.clone(), values.to_vec())).collect();
        let (threads, group) = (self.options.threads as i64, self.options.group_size as i64);
        let points = self.code.product(context.extents());
        let points = self.code.max(points, 1i64);
        let is_scan = scans(&par.body.stmts).next().is_some();

        // Each way gives the number of totals, and their arrays.
        let finish = |totals: Totals, count: Operand| [vec![count], operands(&totals.arrays)].concat();
        let mut ways = Vec::new();
        if has_inner_loops(par) {
            let iterations = self.code.times(points, extent);
            let are_few = self.code.lt(iterations, threads / 64);
            let is_product = self.is_large_product(&context.within(par.index, extent), &par.body.stmts, sizes);
            ways.push((
                self.code.or(are_few, is_product),
                self.attempt(|lowering| Ok(finish(lowering.unfused(context, par, extent, &folds)?, extent))),
            ));
        }
        if context.walk(&self.code, &[whole(par)]) == Walk::Columns {
            let is_wide = self.code.le(group / 16, context.last().extent);
            let by_threads = self.attempt(|lowering| {
                let most = lowering.code.ceiling(Operand::index(threads), points);
                let most = if is_scan { lowering.code.min(most, SCAN_CHUNKS) } else { most };
                let cut = lowering.cut(par, extent, most, (group / 8).into(), Form::Thread);
                Ok(finish(lowering.passes(context, cut, &folds)?, cut.chunks.extent))
            });
            ways.push((is_wide, by_threads));
        }
        let by_groups = self.attempt(|lowering| {
            let cut = lowering.cut_for_groups(context, par, extent, points);
            Ok(finish(lowering.passes(context, cut, &folds)?, cut.chunks.extent))
        });
        ways.push((true.into(), by_groups));

        let chosen = self.choose_values(ways)?;
        let totals = Totals {
            monoids: folds.into_iter().map(|(monoid, _)| monoid).collect(),
            arrays: code::vars_of(&chosen[1..]).collect(),
        };
        let mut last = self.code.aside(|code| _ = totals.combine(code, context, chosen[0]));
        last[0].results = results.to_vec();
        Ok(if results.is_empty() { Vec::new() } else { last })
    }

    /// At most `most` chunks and at least one, whose length is a multiple of `unit` if there are several.
    fn cut<'a>(&mut self, par: &'a Par, extent: Operand, most: Operand, unit: Operand, form: Form) -> Cut<'a> {
        let code = &mut self.code;
        let cells = code.max(extent, 1i64);
        let units = code.ceiling(cells, unit);
        let units = code.ceiling(units, most);
        let length = code.times(units, unit);
        // The length of a sole chunk sets the size of its group.
        let length = code.min(length, cells);
        let chunks = Level { index: code.fresh(Type::INDEX), extent: code.ceiling(cells, length) };
        Cut { par, extent, length, chunks, form }
    }

    fn cut_for_groups<'a>(&mut self, context: &Context, par: &'a Par, extent: Operand, points: Operand) -> Cut<'a> {
        let group = self.options.group_size as i64;
        let body = &par.body.stmts;
        let can_fail = context.has_checks() || body.iter().any(|stmt| has_check(&stmt.op));
        if self.options.single_pass_scan
            && context.is_root()
            && par.sinks.is_empty()
            && scans(body).count() == 1
            && !can_fail
        {
            let mut cut =
                self.cut(par, extent, Operand::index(i64::MAX / 2), (group * CHAINED_WORK).into(), Form::Group);
            let words = scans(body).map(|(_, values, _)| 1 + 2 * values.len() as i64).sum();
            let words = self.code.position(cut.chunks.extent, words, 1i64);
            cut.form = Form::Chained { links: self.code.blank(0u64, vec![words]) };
            return cut;
        }
        let most = self.code.ceiling(Operand::index((self.options.threads as i64 / group).max(1)), points);
        self.cut(par, extent, most, (group * least_work(par)).into(), Form::Group)
    }

    /// Maps first, with all the parallelism of the body, and leaves every value as a total.
    fn unfused(
        &mut self,
        context: &Context,
        par: &Par,
        extent: Operand,
        folds: &[(Monoid, Vec<Operand>)],
    ) -> Result<Totals, Refusal> {
        let totals = Totals::new(&mut self.code, context, folds, extent);
        let stores = self.code.aside(|code| totals.store(code, context, par.index, &par.body.results));
        self.nest(&context.within(par.index, extent), [par.body.stmts.clone(), stores].concat()).map(|()| totals)
    }

    fn passes(&mut self, context: &Context, cut: Cut, folds: &[(Monoid, Vec<Operand>)]) -> Result<Totals, Refusal> {
        let (before, body) = self.carries(context, cut)?;
        let totals = Totals::new(&mut self.code, context, folds, cut.chunks.extent);
        let pass = |lowering: &mut Self, bins: &[Var], strategy| {
            let stmts = lowering.code.aside(|code| {
                code.extend(before.clone());
                with_own_bins(code, bins, body.clone(), |code, body| {
                    let results = cut.run(code, body, folds.to_vec());
                    totals.store(code, context, cut.chunks.index, &operands(&results));
                });
            });
            lowering.launch(&cut.space(context), &stmts, cut.form, strategy)
        };
        let mut versions = Vec::new();
        if let (Form::Group, Some((bins, _, fit))) = (cut.form, self.bins(context, cut.par, cut.length)) {
            versions.push((fit, self.version(|lowering| pass(lowering, &bins, "a histogram in shared memory"))));
        }
        let strategy = match (cut.form, before.is_empty()) {
            (Form::Chained { .. }, _) => "a scan in one pass",
            (Form::Thread, true) => "a thread for each chunk of a column",
            (Form::Thread, false) => "a thread scans each chunk of a column",
            (_, true) => "a group for each chunk",
            (_, false) => "a group scans each chunk",
        };
        versions.push((true.into(), self.version(|lowering| pass(lowering, &[], strategy))));
        self.choose(versions).map(|()| totals)
    }

    /// The statements that give what comes before a chunk in each scan, and the body that scans onto that.
    fn carries(&mut self, context: &Context, cut: Cut) -> Result<(Vec<Stmt>, Vec<Stmt>), Refusal> {
        let body = &cut.par.body.stmts;
        let folds: Vec<_> = scans(body).map(|(monoid, values, _)| (monoid.clone(), values.to_vec())).collect();
        if folds.is_empty() {
            return Ok((Vec::new(), body.clone()));
        }
        let mut inputs = self.code.targets.scan_inputs(body);
        inputs.retain(|stmt| !is_scan(&stmt.op));
        let mut carries = Vec::new();
        let before = if let Form::Chained { links } = cut.form {
            let words = self.code.dim(links, 0);
            let zeroes = self.code.aside(|code| code.each(words, |code, at| code.store(links, &[at], 0u64)));
            self.nest(context, zeroes)?;
            self.code.aside(|code| {
                let values = operands(&cut.run(code, inputs, folds.clone()));
                carries = values.iter().map(|&value| code.fresh_like(value)).collect();
                code.push_stmt(Stmt { results: carries.clone(), op: Op::Scan { monoid: folds[0].0.clone(), values } });
            })
        } else {
            let totals = Totals::new(&mut self.code, context, &folds, cut.chunks.extent);
            let stmts = self.code.aside(|code| {
                let results = cut.run(code, inputs, folds);
                totals.store(code, context, cut.chunks.index, &operands(&results));
            });
            self.launch(&cut.space(context), &stmts, cut.form, "the totals of a scan's chunks")?;
            self.code.aside(|code| carries = totals.combine(code, context, cut.chunks.index.into()))
        };
        let body = self.code.aside(|code| {
            let mut carries = carries.into_iter();
            body.iter().for_each(|stmt| scan_onto(code, stmt, &mut carries));
        });
        Ok((before, body))
    }

    /// A version of a map that counts in shared memory, if it sends to histograms.
    pub(super) fn histogram(&mut self, context: &Context, par: &Par, extent: Operand) -> Option<Version> {
        let mut par = Par { extent, ..par.clone() };
        self.bins(context, &par, extent)?;
        self.code.collapse(&mut par);
        let (handles, bins, fit) = self.bins(context, &par, par.extent)?;
        let version = self.version(|lowering| {
            // A chunk has at least as much work as the bins that its group has to clear and add.
            let code = &mut lowering.code;
            let group = lowering.options.group_size as i64;
            let rounds = code.ceiling(bins, group * LIGHT_WORK);
            let rounds = code.max(rounds, 1i64);
            let unit = code.times(rounds, group * least_work(&par));
            let most = (lowering.options.threads as i64 / group).max(1);
            let cut = lowering.cut(&par, par.extent, most.into(), unit, Form::Group);
            let stmts = lowering.code.aside(|code| {
                with_own_bins(code, &handles, par.body.stmts.clone(), |code, body| _ = cut.run(code, body, Vec::new()));
            });
            lowering.launch(&cut.space(context), &stmts, Form::Group, "a histogram in shared memory")
        });
        Some((fit, version))
    }

    /// The histograms of an outermost loop, their cells in all, and whether copies in shared memory pay for so
    /// many iterations.
    fn bins(&mut self, context: &Context, par: &Par, iterations: Operand) -> Option<(Vec<Var>, Operand, Operand)> {
        let mut inner = code::bound_in(&par.body.stmts);
        let code = &mut self.code;
        inner.extend(code::bound_in(&context.prelude));
        let mut handles = code.targets.handles(&whole(par).op);
        handles.retain(|&handle| {
            code.targets[handle].combine.is_some() && !inner.contains(&code.targets[handle].arrays[0])
        });
        if handles.is_empty() || !context.is_root() {
            return None;
        }
        let (mut cells, mut bytes) = (Operand::index(0), Operand::index(0));
        for array in handles.iter().flat_map(|&handle| code.targets[handle].arrays.clone()).collect::<Vec<_>>() {
            let shape = code.shape(array);
            let width = code.vars[array].elem.bytes() as i64;
            let more = code.product(shape);
            (cells, bytes) = (code.plus(cells, more), code.position(more, width, bytes));
        }
        let fit = code.le(bytes, self.options.shared_bytes as i64 * 3 / 4);
        let width = self.width(&context.sizes(&self.code, &[whole(par)]), &par.body.stmts);
        let code = &mut self.code;
        let sends = code.times(iterations, width);
        let pay = code.le(cells, sends);
        Some((handles, cells, code.and(fit, pay)))
    }
}

/// Adds a statement. If it is a scan, its results go on from the next of the `carries`.
fn scan_onto(code: &mut Code, stmt: &Stmt, carries: &mut impl Iterator<Item = Var>) {
    let Op::Scan { monoid, .. } = &stmt.op else { return code.push_stmt(stmt.clone()) };
    let own: Vec<Var> = stmt.results.iter().map(|&result| code.fresh_like(result)).collect();
    code.push_stmt(Stmt { results: own.clone(), op: stmt.op.clone() });
    let args: Vec<Var> = carries.take(own.len()).chain(own).collect();
    for (&result, value) in stmt.results.iter().zip(code.inline(&monoid.op, &operands(&args))) {
        let elem = code.vars[result].elem;
        code.define(result, crate::normalise::copy(elem, value));
    }
}

/// Lets `run` add a loop whose body sends to the group's own copies of some histograms.
fn with_own_bins(code: &mut Code, handles: &[Var], mut body: Vec<Stmt>, run: impl FnOnce(&mut Code, Vec<Stmt>)) {
    let mut copies = Vec::new();
    for &handle in handles {
        let target = code.targets[handle].clone();
        let shape = code.shape(target.arrays[0]);
        let mut arrays = Vec::new();
        let neutrals: Vec<Operand> = target.combine.iter().flat_map(|monoid| monoid.neutral.clone()).collect();
        for &neutral in &neutrals {
            let array = code.blank(neutral, shape.clone());
            code.each_cell(&shape, &mut |code, index| code.store(array, index, neutral));
            arrays.push(array);
        }
        let own = code.handle(Target { arrays: arrays.clone(), ..target });
        body.iter_mut().for_each(|stmt| stmt.op.map_uses(&mut |var| if var == handle { own } else { var }.into()));
        copies.push((handle, shape, arrays, neutrals));
    }
    run(code, body);
    for (handle, shape, arrays, neutrals) in copies {
        code.each_cell(&shape, &mut |code, index| {
            let values: Vec<Operand> = arrays.iter().map(|&array| code.index(array, index).into()).collect();
            let is_used = values.iter().zip(&neutrals).fold(false.into(), |is_used: Operand, (&value, &neutral)| {
                let differs = code.prim(Prim::Ne, &[value, neutral]);
                code.or(is_used, differs)
            });
            code.when(
                is_used,
                vec![Stmt { results: Vec::new(), op: Op::Emit { handle, indices: index.to_vec(), values } }],
            );
        });
    }
}
