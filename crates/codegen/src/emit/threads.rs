//! Spreads a parallel loop over threads, as chunks of consecutive iterations.
//!
//! Each chunk has its own totals and histograms, which are then combined in order. Wherever that
//! grouping could show in a result, the chunks depend on shapes alone and not on the threads. A scan
//! takes two passes: one for the total of each chunk, and one that starts from the totals before it.

use raido_ir::{Block, LoopKind, Monoid, Op, Operand, Order, Par, Prim, Sink, Stmt, Var};
use rustc_hash::FxHashSet;

use super::Emitter;
use super::par::Run;
use super::value::{Accumulator, Array, Cell, Value};
use crate::analysis::cost;
use crate::analysis::facts::{has_loops, reductions};
use crate::analysis::plan::{Plan, TREE_LANES, monoids, rounds, share_with_vectors, worth_nested_threads};
use crate::analysis::variance::Refusal;
use crate::c::{Atom, CType, join};

/// Enough chunks for each thread to even out iterations of unequal cost.
pub const CHUNKS_PER_THREAD: usize = 16;
/// The most chunks where their number may not depend on the threads.
const FIXED_CHUNKS: usize = 256;
/// The same where each needs a copy of a histogram.
const FIXED_COPIES: usize = 16;
/// The work, in simple operations, that repays handing a chunk to another thread.
pub const GRAIN: f64 = 12288.0;
/// Below this a loop never has a second chunk.
const LEAST_WORK: f64 = 2.0 * GRAIN;
/// What an inner loop is taken to run when only the body knows its length. Too high a guess costs
/// a microsecond; too low a one costs the other cores.
const UNKNOWN_TRIPS: f64 = 100.0;

/// An inner loop of up to so many iterations and statements would notice the call of a task, and so is also printed
/// in line.
const LONGEST_INLINE_ROW: usize = 2048;
const LARGEST_INLINE_ROW: usize = 24;

#[derive(Clone, Copy)]
pub struct Chunks {
    pub count: Atom,
    pub length: Atom,
    /// Where the last one ends at the latest.
    pub extent: Atom,
}

/// An estimate of work: a constant, and products with extents that are known at run time.
#[derive(Default)]
struct Work {
    constant: f64,
    terms: Vec<String>,
}

impl Work {
    fn expression(&self) -> String {
        format!("({})", join([format!("{:e}", self.constant.min(1e30))].iter().chain(&self.terms), " + "))
    }
}

impl Emitter<'_, '_> {
    pub(super) fn threads_refused(&self, par: &Par) -> Option<Refusal> {
        let (options, vars) = (self.module.options, self.scope.facts.vars);
        // On one thread the chunks still run, so that floats are grouped alike.
        if !options.threads && !options.vectors {
            return Some("one thread was asked for");
        }
        if self.nesting.no_threads.is_some() {
            return self.nesting.no_threads;
        }
        if self.nesting.parallel_loops > 0 && !worth_nested_threads(par, self.nesting.loops, vars) {
            return Some("an outer loop has the threads");
        }
        if monoids(par).any(|monoid| monoid.order == Order::Serial) {
            return Some("its operator has to be applied in order");
        }
        if par.body.contains(|op| matches!(op, Op::CallC { .. })) {
            return Some("it calls a C function");
        }
        let free = par.free_vars();
        if free.iter().any(|&var| matches!(self.value(var), Value::Handle(Accumulator { combine: Some(_), .. }))) {
            return Some("it adds to the histogram of an outer loop");
        }
        let work = self.work(par, &free);
        (work.terms.is_empty() && work.constant < LEAST_WORK).then_some("it has too little work")
    }

    /// The work of the whole loop, given its free variables.
    fn work(&self, par: &Par, known: &[Var]) -> Work {
        let mut work = Work::default();
        self.add_loop_work(&mut work, Some(par.extent), &par.body, known);
        work
    }

    fn add_loop_work(&self, work: &mut Work, extent: Option<Operand>, body: &Block, known: &[Var]) {
        let mut each = Work { constant: 2.0, terms: Vec::new() };
        self.add_work(&mut each, body, known);
        // The blocks of a longer loop have the lesser of a known length and what is left.
        let is_known = |operand: &&Operand| operand.as_var().is_none_or(|var| known.contains(&var));
        let bound =
            extent.filter(|extent| !is_known(&extent)).and_then(|extent| match self.scope.facts.prim(extent)? {
                (Prim::Min, operands) => operands.iter().find(is_known).copied(),
                _ => None,
            });
        let trips = match bound.or(extent) {
            Some(Operand::Var(var)) if known.contains(&var) => {
                return work.terms.push(format!("{} * {}", self.uniform(var), each.expression()));
            }
            Some(extent @ Operand::Const(_)) => cost::trips(extent),
            _ => UNKNOWN_TRIPS,
        };
        work.constant += trips * each.constant;
        work.terms.extend(each.terms.iter().map(|term| format!("{trips:e} * {term}")));
    }

    fn add_work(&self, work: &mut Work, block: &Block, known: &[Var]) {
        for stmt in &block.stmts {
            match &stmt.op {
                Op::Par(par) => self.add_loop_work(work, Some(par.extent), &par.body, known),
                Op::Loop(repeat) => {
                    let bound = if let LoopKind::For { bound, .. } = repeat.kind { Some(bound) } else { None };
                    self.add_loop_work(work, bound, &repeat.body, known);
                }
                op => {
                    work.constant += cost::leaf(op);
                    op.blocks().into_iter().for_each(|inner| self.add_work(work, inner, known));
                }
            }
        }
    }

    /// Gives the totals of the reductions.
    pub(super) fn threaded(&mut self, par: &Par, plan: Option<&Plan>, stores: &[Array]) -> Vec<Value> {
        let vars = self.scope.facts.vars;
        let is_simple = par.body.size() <= LARGEST_INLINE_ROW && !has_loops(&par.body) && !rounds(par, vars);
        let has_rows = monoids(par).flat_map(|monoid| &monoid.neutral).any(|&value| vars.type_of(value).is_array());
        if self.nesting.parallel_loops == 1 || !is_simple || has_rows {
            return self.in_chunks(par, plan, stores);
        }
        let totals = reductions(par).flat_map(|(monoid, _)| self.neutral_totals(monoid)).collect::<Vec<_>>();
        let end = self.uniform(par.extent);
        self.code.open(format_args!("if ({end} <= {LONGEST_INLINE_ROW})"));
        let direct = self.run(&Run { par, plan, stores, begin: Atom::index(0), end }, &[]);
        self.assign(&totals, &direct);
        self.code.otherwise();
        let shared = self.in_chunks(par, plan, stores);
        self.assign(&totals, &shared);
        self.code.close();
        totals
    }

    fn in_chunks(&mut self, par: &Par, plan: Option<&Plan>, stores: &[Array]) -> Vec<Value> {
        let mut shared = par.free_vars();
        let chunks = self.chunks(par, plan, &shared);
        let carries = self.scan_carries(par, chunks, &shared);
        let copies = self.histogram_copies(par, chunks);
        let partials: Vec<Vec<Array>> =
            reductions(par).map(|(monoid, _)| self.row_for_each_chunk(monoid, chunks)).collect();
        shared.extend(
            par.sinks
                .iter()
                .filter_map(|sink| if let Sink::Accumulate { handle, .. } = sink { Some(handle) } else { None }),
        );
        let scratch: Vec<&Array> =
            carries.iter().chain(&partials).chain(copies.iter().map(|copies| &copies.rows)).flatten().collect();
        let arrays: Vec<&Array> = stores.iter().chain(scratch.iter().copied()).collect();
        self.task(chunks, &shared, &arrays, |this, chunk, [begin, end]| {
            copies.iter().for_each(|copies| this.switch_to_copy(copies, chunk));
            let carries: Vec<Vec<Value>> = carries.iter().map(|rows| this.rows(&borrowed(rows), chunk)).collect();
            let totals = this.run(&Run { par, plan, stores, begin, end }, &carries);
            this.end_streaming(stores, chunks.length, chunks.extent);
            this.write_rows(&partials.concat(), chunk, &totals);
            this.release_all(&totals);
        });
        copies.iter().for_each(|copies| self.merge_copies(copies, chunks, &shared));
        let fold = |((monoid, _), rows): ((&Monoid, _), &Vec<Array>)| self.fold_rows(monoid, rows, chunks, false);
        let totals = reductions(par).zip(&partials).flat_map(fold).collect();
        scratch.iter().for_each(|array| self.release(array.owner));
        totals
    }

    fn chunks(&mut self, par: &Par, plan: Option<&Plan>, known: &[Var]) -> Chunks {
        let extent = self.uniform(par.extent);
        // Sharing a loop out takes a microsecond, in which vectors get through far more than scalar code.
        let packing = plan.map_or(1.0, |plan| f64::min(plan.mask_width.bits() as f64 / 32.0, 1.0));
        let share = packing * share_with_vectors(par, &self.scope.facts);
        let work = format!("({share:e} * {})", self.work(par, known).expression());
        let is_fixed = rounds(par, self.scope.facts.vars) || reductions(par).next().is_some();
        let targets: Vec<Array> =
            self.histograms(par).into_iter().flat_map(|(_, accumulator)| accumulator.targets).collect();
        let cells = join(targets.iter().map(|target| format!("1.0 * {}", join(&target.shape, " * "))), " + ");
        let most = match (is_fixed, targets.is_empty()) {
            (true, true) => FIXED_CHUNKS.to_string(),
            (true, false) => format!("rd_affordable_copies({work}, {cells}, {FIXED_COPIES})"),
            (false, true) => format!("worker->threads * {CHUNKS_PER_THREAD}"),
            (false, false) => format!("rd_affordable_copies({work}, {cells}, worker->threads)"),
        };
        let granule = match plan.filter(|plan| plan.only_if_short.is_empty()) {
            Some(plan) => {
                format!("({extent} < {} ? 1 : {})", plan.threshold, if is_fixed { TREE_LANES } else { plan.lanes })
            }
            None => "1".into(),
        };
        let divides = if is_fixed { format!("{work} >= {LEAST_WORK}") } else { "worker->threads > 1".into() };
        let chunks =
            Chunks { count: self.code.define(CType::INDEX, 1), length: self.code.define(CType::INDEX, extent), extent };
        self.code.open(format_args!("if ({extent} > {granule} && {divides})"));
        self.code.assign(chunks.length, format_args!("rd_chunk_length({extent}, {work} / {GRAIN}, {most}, {granule})"));
        self.code.assign(chunks.count, format_args!("({extent} - 1) / {} + 1", chunks.length));
        self.code.close();
        chunks
    }

    /// Prints `body` as a function of the chunk and its range, and runs it for each chunk.
    /// It can read the variables `shared` and the cells of `arrays`, and holds no reference to either.
    pub(super) fn task(
        &mut self,
        chunks: Chunks,
        shared: &[Var],
        arrays: &[&Array],
        body: impl FnOnce(&mut Self, Atom, [Atom; 2]),
    ) {
        let mut captured: Vec<Atom> = shared.iter().flat_map(|&var| self.value(var).borrowed().atoms()).collect();
        captured.extend(arrays.iter().flat_map(|array| array.borrowed().atoms()).chain([chunks.length, chunks.extent]));
        let mut seen = FxHashSet::default();
        captured.retain(|&atom| matches!(atom, Atom::Local(..)) && seen.insert(atom));

        let (chunk, dying) = (self.code.name(CType::INDEX), std::mem::take(&mut self.dying));
        let name = format!("{}_task_{chunk}", self.name);
        let caller = self.code.suspend(0);
        self.code.line(format_args!("const struct {name} *shared = environment;"));
        captured.iter().for_each(|atom| self.code.line(format_args!("{} {atom} = shared->{atom};", atom.ty())));
        let begin = self.code.product(chunk, chunks.length);
        let end = self
            .code
            .define(CType::INDEX, format_args!("{begin} + rd_min({}, {} - {begin})", chunks.length, chunks.extent));
        self.rebound(shared, Value::borrowed, |this| body(this, chunk, [begin, end]));
        self.code.line("return 0;");
        let text = self.code.resume(caller);
        self.dying = dying;
        self.module.declare(format!(
            "struct {name} {{ {}}};",
            join(captured.iter().map(|atom| format!("{} {atom}; ", atom.ty())), "")
        ));
        self.module.define(format!("int {name}(rd_worker *worker, const void *environment, i64 {chunk})"), &text);
        self.code.line(format_args!(
            "if (rd_run(worker, {name}, &(struct {name}){{{}}}, {})) return 1;",
            join(&captured, ", "),
            chunks.count
        ));
    }

    fn row_for_each_chunk(&mut self, monoid: &Monoid, chunks: Chunks) -> Vec<Array> {
        let neutral = self.values(&monoid.neutral);
        let allocate = |neutral: &Value| match neutral {
            // An operator may give back a row, which then needs a reference.
            Value::Array(array) => self.allocate(array.elem, &[&[chunks.count], &array.shape[..]].concat(), false),
            _ => self.allocate_local(neutral.cell().ty, &[chunks.count], false),
        };
        neutral.iter().map(allocate).collect()
    }

    pub(super) fn rows(&mut self, arrays: &[Array], index: Atom) -> Vec<Value> {
        arrays.iter().map(|array| self.row(array, &[Cell::uniform(index)])).collect()
    }

    pub(super) fn write_rows(&mut self, arrays: &[Array], index: Atom, values: &[Value]) {
        for (array, value) in arrays.iter().zip(values) {
            let place = self.place(array, &[Cell::uniform(index)]);
            self.write(&place, value);
        }
    }

    /// Combines the rows from left to right; `keep_prefixes` leaves each running total in its row.
    fn fold_rows(&mut self, monoid: &Monoid, rows: &[Array], chunks: Chunks, keep_prefixes: bool) -> Vec<Value> {
        let first = self.rows(rows, Atom::index(0));
        let totals = self.totals(monoid, &first);
        let chunk = self.code.open_count(Atom::index(1), chunks.count);
        let next = self.rows(rows, chunk);
        self.combine(monoid, &totals, &next);
        if keep_prefixes {
            let prefixes = self.read(&totals);
            self.write_rows(rows, chunk, &prefixes);
        }
        self.code.close();
        self.read(&totals)
    }

    /// For each scan, what precedes each chunk.
    fn scan_carries(&mut self, par: &Par, chunks: Chunks, shared: &[Var]) -> Vec<Vec<Array>> {
        let carries: Vec<Vec<Array>> =
            par.scans().map(|(monoid, ..)| self.row_for_each_chunk(monoid, chunks)).collect();
        if carries.is_empty() {
            return carries;
        }
        let (first_pass, all_rows) = (totals_of_scans(par), carries.concat());
        let (plan, all_but_last) = (self.plan(&first_pass).ok(), self.code.sum(chunks.count, Atom::index(-1)));
        self.task(
            Chunks { count: all_but_last, ..chunks },
            shared,
            &all_rows.iter().collect::<Vec<_>>(),
            |this, chunk, [begin, end]| {
                let totals = this.run(&Run { par: &first_pass, plan: plan.as_ref(), stores: &[], begin, end }, &[]);
                let following = this.code.sum(chunk, Atom::index(1));
                this.write_rows(&all_rows, following, &totals);
                this.release_all(&totals);
            },
        );
        for ((monoid, ..), rows) in par.scans().zip(&carries) {
            self.write_rows(rows, Atom::index(0), &self.values(&monoid.neutral));
            let totals = self.fold_rows(monoid, rows, chunks, true);
            self.release_all(&totals);
        }
        carries
    }
}

fn borrowed(arrays: &[Array]) -> Vec<Array> {
    arrays.iter().map(Array::borrowed).collect()
}

/// The loop that only reduces what `par` scans. It keeps the checks that protect those operands.
fn totals_of_scans(par: &Par) -> Par {
    let last_scan = par.body.stmts.iter().rposition(|stmt| matches!(stmt.op, Op::Scan { .. })).unwrap_or(0);
    let mut later: FxHashSet<Var> = FxHashSet::default();
    let mut stmts: Vec<Stmt> = Vec::new();
    for stmt in &par.body.stmts[..last_scan] {
        let mut follows_scan = matches!(stmt.op, Op::Scan { .. });
        stmt.op.for_each_use(&mut |var| follows_scan |= later.contains(&var));
        if follows_scan { later.extend(&stmt.results) } else { stmts.push(stmt.clone()) }
    }
    let mut body = Block { stmts, results: par.scans().flat_map(|(_, values, _)| values.to_vec()).collect() };
    let mut own_handles = FxHashSet::default();
    body.for_each_bound(&mut |var| _ = own_handles.insert(var));
    drop_emits(&mut body, &own_handles);

    let mut needed: FxHashSet<Var> = body.results.iter().filter_map(|result| result.as_var()).collect();
    body.stmts.reverse();
    body.stmts.retain(|stmt| {
        let keep = stmt.op.has_effects(&|_| true) || stmt.results.iter().any(|result| needed.contains(result));
        if keep {
            stmt.op.for_each_use(&mut |var| _ = needed.insert(var));
        }
        keep
    });
    body.stmts.reverse();
    let sinks = par.scans().map(|(monoid, ..)| Sink::Reduce(monoid.clone())).collect();
    Par { index: par.index, extent: par.extent, body, sinks, origins: par.origins.clone() }
}

fn drop_emits(block: &mut Block, kept_handles: &FxHashSet<Var>) {
    block.stmts.retain(|stmt| !matches!(&stmt.op, Op::Emit { handle, .. } if !kept_handles.contains(handle)));
    for inner in block.stmts.iter_mut().flat_map(|stmt| stmt.op.blocks_mut()) {
        drop_emits(inner, kept_handles);
    }
}
