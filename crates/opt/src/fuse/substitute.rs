//! Computes the cells of an array where they are read, if each is read about once.
//!
//! That holds where the indices of a read are affine in the indices of all the loops around it and
//! tell those apart: transposed, reversed, shifted, strided or unflattened reads. A few more reads
//! are allowed if they are rarer by a whole loop, such as that of the first cell or row. A view that
//! is used as a whole counts as a nest of loops that reads its cells, and becomes one.

use raido_ir::{Axis, Block, Builder, Function, Op, Operand, OriginId, Par, Prim, Stmt, Var, Window};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::calls::Context;
use crate::analysis::cell::{Cell, stored_row};
use crate::analysis::cost::is_too_dear_to_scan;
use crate::analysis::updates::Updates;
use crate::rewrite::{Replacements, has_scan, join_origins, only_stores, with_builder};

/// The most places that one producer is copied to, and the most statements that it may then have.
const MAX_SITES: usize = 4;
const MAX_COPIED_SIZE: usize = 200;
/// The most statements of one that moves to a single place. Each link of a chain copies all before it.
const MAX_MOVED_SIZE: usize = 500;
/// The most work that may be repeated for each cell where the producer does it once for a row.
const MAX_UNSHARED_WORK: u32 = 16;
/// How many definitions deep an index is followed.
const MAX_INDEX_DEPTH: u32 = 8;

pub fn substitute_producers(function: &mut Function, context: &Context) -> bool {
    let updates = Updates::of(function, context);
    let mut survey = Survey::new(function, context, &updates);
    survey.block(&function.body);
    let Survey { producers, overwrites, .. } = survey;
    let producers = producers.into_iter().filter(|(_, producer)| producer.is_read_once()).collect();
    with_builder(function, |builder, body| {
        let (planned, replacements, changed) = Default::default();
        let mut substituter =
            Substituter { builder, updates: &updates, producers, overwrites, planned, replacements, changed };
        substituter.block(body, &mut Vec::new());
        substituter.changed
    })
}

/// A loop around the statement that is being looked at.
#[derive(Clone, Copy)]
struct Level {
    /// The index and its bound; nothing for a `while` loop or an operator.
    counter: Option<(Var, Operand)>,
    is_parallel: bool,
    scans: bool,
}

/// The reads of one block that take the same cell, or the same window, from the arrays of one producer.
struct Site {
    block: usize,
    position: usize,
    window: Window,
    /// Each read's result and array.
    reads: Vec<(Var, Var)>,
    /// The extents of the loops between the producer and here.
    extents: Vec<Operand>,
}

impl Site {
    fn is_rarer_than(&self, other: &Self) -> bool {
        self.extents.is_empty()
            || (self.extents.len() < other.extents.len() && self.extents.iter().all(|n| other.extents.contains(n)))
    }
}

/// A parallel loop that only stores, and whose arrays are only read a cell at a time.
struct Producer {
    position: usize,
    /// How many loops lie around it.
    height: usize,
    suits_scans: bool,
    sites: Vec<Site>,
}

impl Producer {
    fn is_read_once(&self) -> bool {
        let Some(main) = self.sites.iter().max_by_key(|site| site.extents.len()) else { return false };
        self.sites.iter().all(|site| std::ptr::eq(site, main) || site.is_rarer_than(main))
    }
}

/// Finds the producers and their sites. A position counts statements in the order of the text.
struct Survey<'a> {
    context: &'a Context<'a>,
    updates: &'a Updates,
    position: usize,
    levels: Vec<Level>,
    /// How many loops lie around each variable's definition.
    heights: Vec<usize>,
    definitions: Vec<Option<(Prim, &'a [Operand])>>,
    /// By their first result.
    producers: FxHashMap<Var, Producer>,
    first_results: FxHashMap<Var, Var>,
    /// The positions at which each array is updated.
    overwrites: FxHashMap<Var, Vec<usize>>,
}

impl<'a> Survey<'a> {
    fn new(function: &Function, context: &'a Context<'a>, updates: &'a Updates) -> Self {
        let (heights, definitions) = (vec![0; function.vars.count()], vec![None; function.vars.count()]);
        let (producers, first_results, overwrites) = Default::default();
        let levels = Vec::new();
        Self { context, updates, position: 0, levels, heights, definitions, producers, first_results, overwrites }
    }

    fn block(&mut self, block: &'a Block) {
        self.position += 1;
        let id = self.position;
        block.stmts.iter().for_each(|stmt| self.stmt(stmt, id));
        block.results.iter().filter_map(|result| result.as_var()).for_each(|var| self.give_up(var));
    }

    fn give_up(&mut self, array: Var) {
        if let Some(first) = self.first_results.get(&array) {
            self.producers.remove(first);
        }
    }

    fn stmt(&mut self, stmt: &'a Stmt, block: usize) {
        self.position += 1;
        let position = self.position;
        self.updates.for_each_overwritten(stmt, self.context, &mut |array| {
            self.overwrites.entry(array).or_default().push(position);
        });
        match &stmt.op {
            Op::Prim(prim, args) => self.definitions[stmt.results[0].index()] = Some((*prim, args)),
            Op::Index(array, _) | Op::View(array, _) => {
                if self.note_read(stmt, *array, block).is_none() {
                    self.give_up(*array);
                }
            }
            op => op.for_each_direct_use(&mut |var| self.give_up(var)),
        }
        let height = self.levels.len();
        stmt.results.iter().for_each(|result| self.heights[result.index()] = height);
        stmt.op.binders().into_iter().for_each(|binder| self.heights[binder.index()] = height + 1);
        for (at, inner) in stmt.op.blocks().into_iter().enumerate() {
            let counter = stmt.op.counted().filter(|_| at == 0).map(|(index, bound, _)| (index, bound));
            if !matches!(stmt.op, Op::If { .. }) {
                let scans = matches!(&stmt.op, Op::Par(par) if has_scan(par));
                self.levels.push(Level { counter, is_parallel: matches!(stmt.op, Op::Par(_)), scans });
            }
            self.block(inner);
            self.levels.truncate(height);
        }
        if let (Op::Par(par), Some(&first)) = (&stmt.op, stmt.results.first())
            && only_stores(par)
            && !has_scan(par)
            && !self.context.has_effects(&stmt.op)
        {
            self.first_results.extend(stmt.results.iter().map(|&result| (result, first)));
            let suits_scans = self.levels.iter().any(|level| level.is_parallel) || !is_too_dear_to_scan(par);
            self.producers.insert(first, Producer { position: self.position, height, suits_scans, sites: Vec::new() });
        }
    }

    /// Adds a read to its producer's sites, if it is fit for that.
    fn note_read(&mut self, read: &Stmt, array: Var, block: usize) -> Option<()> {
        let first = *self.first_results.get(&array)?;
        let &Producer { height, suits_scans, .. } = self.producers.get(&first)?;
        let (result, window) = (read.results[0], window_of(&read.op)?);
        let levels = &self.levels[height..];
        if !suits_scans && levels.iter().any(|level| level.scans) {
            return None;
        }
        let counters: Vec<(Var, Operand)> = levels.iter().map(|level| level.counter).collect::<Option<_>>()?;
        let stays_parallel =
            levels.is_empty() || !window.axes.is_empty() || self.levels.iter().any(|level| level.is_parallel);
        // A window that moves along one of its own axes may overlap itself.
        let is_walked = |axis| window.axes.iter().any(|walked| walked.source == axis);
        let fixed: Vec<Operand> =
            (0..window.start.len()).filter(|&axis| !is_walked(axis)).map(|axis| window.start[axis]).collect();
        if !stays_parallel || !walks_in_order(&window) || !self.tells_iterations_apart(&fixed, &counters, height) {
            return None;
        }
        let sites = &mut self.producers.get_mut(&first)?.sites;
        match sites.iter_mut().find(|site| site.block == block && site.window == window) {
            Some(site) => site.reads.push((result, array)),
            None => {
                let extents = counters
                    .iter()
                    .map(|counter| counter.1)
                    .chain(window.axes.iter().map(|axis| axis.extent))
                    .collect();
                sites.push(Site { block, position: self.position, window, reads: vec![(result, array)], extents });
            }
        }
        (sites.len() <= MAX_SITES).then_some(())
    }

    /// Whether no two iterations of the loops with these `counters` have the same `indices`.
    fn tells_iterations_apart(&self, indices: &[Operand], counters: &[(Var, Operand)], height: usize) -> bool {
        let is_row_length = |stride: Operand| {
            let is_product = |var: Var| matches!(self.definitions[var.index()], Some((Prim::Mul, _)));
            counters.iter().any(|counter| counter.1 == stride) || stride.as_var().is_some_and(is_product)
        };
        let mut identified = FxHashSet::default();
        for &index in indices {
            let mut terms = Vec::new();
            if self.affine_terms(index, None, height, MAX_INDEX_DEPTH, &mut terms).is_some()
                && terms.iter().all(|term| counters.iter().any(|counter| counter.0 == term.0))
                && terms.iter().filter(|term| !term.1.is_some_and(is_row_length)).count() <= 1
            {
                identified.extend(terms.iter().map(|term| term.0));
            }
        }
        identified.len() == counters.len()
    }

    /// Collects the variables below `height` that `value` sums, each with the factor closest to it.
    fn affine_terms(
        &self,
        value: Operand,
        factor: Option<Operand>,
        height: usize,
        depth: u32,
        terms: &mut Vec<(Var, Option<Operand>)>,
    ) -> Option<()> {
        let varying = |value: Operand| value.as_var().filter(|var| self.heights[var.index()] > height);
        let Some(var) = varying(value) else { return Some(()) };
        let depth = depth.checked_sub(1)?;
        match self.definitions[var.index()] {
            None => terms.push((var, factor)),
            Some((Prim::Add | Prim::Sub | Prim::Neg | Prim::Convert(_), args)) => {
                args.iter().try_for_each(|&arg| self.affine_terms(arg, factor, height, depth, terms))?;
            }
            Some((Prim::Mul, &[a, b])) => {
                let (term, factor) = [(a, b), (b, a)].into_iter().find(|pair| varying(pair.1).is_none())?;
                self.affine_terms(term, Some(factor), height, depth, terms)?;
            }
            Some(_) => return None,
        }
        Some(())
    }
}

/// The cells that a read takes.
fn window_of(op: &Op) -> Option<Window> {
    match op {
        Op::Index(_, indices) => Some(Window { start: indices.clone(), axes: Vec::new() }),
        Op::View(_, window) => Some(window.clone()),
        _ => None,
    }
}

/// Whether a window takes no cell twice and keeps its innermost axis. Another there would turn the producer's loads
/// into gathers.
fn walks_in_order(window: &Window) -> bool {
    let mut axes = window.axes.clone();
    axes.sort_by_key(|axis| axis.source);
    let are_apart = |pair: &[Axis]| {
        pair[0].source != pair[1].source || (pair[0].step == pair[1].extent && pair[1].step == Operand::index(1))
    };
    axes.last() == window.axes.last()
        && axes.iter().all(|axis| axis.step != Operand::index(0))
        && axes.windows(2).all(are_apart)
}

struct Substituter<'a> {
    builder: &'a mut Builder,
    updates: &'a Updates,
    producers: FxHashMap<Var, Producer>,
    overwrites: FxHashMap<Var, Vec<usize>>,
    /// The cell that replaces each site's first read, and the results of all of its reads.
    planned: FxHashMap<Var, (Cell, Vec<Var>)>,
    replacements: Replacements,
    changed: bool,
}

impl Substituter<'_> {
    /// `origins` are those of the innermost parallel loop around `block`.
    fn block(&mut self, block: &mut Block, origins: &mut Vec<OriginId>) {
        self.builder.open();
        for mut stmt in std::mem::take(&mut block.stmts) {
            self.replacements.apply_to_op(&mut stmt.op);
            match &stmt.op {
                Op::Index(..) | Op::View(..) if self.replacements.contains(stmt.results[0]) => continue,
                Op::Index(..) | Op::View(..) => {
                    if let Some(((cell, results), window)) =
                        self.planned.remove(&stmt.results[0]).zip(window_of(&stmt.op))
                    {
                        join_origins(origins, if window.axes.is_empty() { &cell.origins } else { &[] });
                        self.splice(&cell, &window, &results);
                        continue;
                    }
                }
                Op::Par(_) => {
                    if self.dissolve(&mut stmt) {
                        continue;
                    }
                }
                _ => stmt.op.blocks_mut().into_iter().for_each(|inner| self.block(inner, origins)),
            }
            self.builder.push_stmt(stmt);
        }
        block.stmts = self.builder.close(Vec::new()).stmts;
        self.replacements.apply_to_operands(&mut block.results);
    }

    /// Computes the cells of `window` for the `results` of a site's reads.
    fn splice(&mut self, cell: &Cell, window: &Window, results: &[Var]) {
        let shape: Vec<Operand> = window.axes.iter().map(|axis| axis.extent).collect();
        let values = self.builder.nest(&shape, &cell.origins, |builder, place| {
            let mut indices = window.start.clone();
            for (axis, &index) in window.axes.iter().zip(place) {
                let distance = builder.prim(Prim::Mul, &[index, axis.step]);
                indices[axis.source] = builder.prim(Prim::Add, &[indices[axis.source], distance]);
            }
            builder.inline(&cell.lambda, &indices)
        });
        results.iter().zip(values).for_each(|(&result, value)| self.replacements.insert(result, value));
        self.changed = true;
    }

    /// Substitutes within a parallel loop, and tells whether it is itself to be substituted.
    fn dissolve(&mut self, stmt: &mut Stmt) -> bool {
        let mut origins = Vec::new();
        stmt.op.blocks_mut().into_iter().for_each(|inner| self.block(inner, &mut origins));
        if let Op::Par(par) = &mut stmt.op {
            join_origins(&mut par.origins, &origins);
        }
        let producer = stmt.results.first().and_then(|first| self.producers.remove(first));
        let (Op::Par(par), Some(producer)) = (&stmt.op, producer) else { return false };
        let Some(plans) = self.plan(stmt, par, &producer) else { return false };
        self.planned.extend(plans.into_iter().map(|(cell, results)| (results[0], (cell, results))));
        true
    }

    /// A cell for each site, if all of them can have one.
    fn plan(&mut self, stmt: &Stmt, par: &Par, producer: &Producer) -> Option<Vec<(Cell, Vec<Var>)>> {
        let span = producer.position..=producer.sites.last()?.position;
        let inputs = self.updates.read_by(stmt);
        let mut overwrites = inputs.iter().filter_map(|input| self.overwrites.get(input)).flatten();
        if overwrites.any(|position| span.contains(position) && position != span.start())
            || par.body.size() > if producer.sites.len() > 1 { MAX_COPIED_SIZE } else { MAX_MOVED_SIZE }
        {
            return None;
        }
        let plan = |site: &Site| {
            let rows = site.reads.iter().map(|&(_, array)| stored_row(par, &stmt.results, array));
            let cell = Cell::of(par, &rows.collect::<Option<Vec<_>>>()?, &mut self.builder.vars)?;
            let repeats_little = site.extents.is_empty() || cell.shared.total() <= MAX_UNSHARED_WORK;
            repeats_little.then(|| (cell, site.reads.iter().map(|read| read.0).collect()))
        };
        producer.sites.iter().map(plan).collect()
    }
}
