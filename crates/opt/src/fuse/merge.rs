//! Merges parallel loops of one block that have the same extent, and branches on the same condition.
//!
//! The earlier loop moves down to the later one, and the statements between them that have to stay
//! behind it move below both. The later loop may read the rows that the earlier one stores, but only
//! at its own index. The store stays for any other reader, and is dead code otherwise.

use raido_ir::{Block, Function, Op, Operand, Order, Par, Sink, Stmt, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::calls::Context;
use crate::analysis::cost::{Cost, is_loop_or_call, is_too_dear_to_scan};
use crate::analysis::updates::Updates;
use crate::rewrite::{Replacements, has_scan, join_origins, row_window};

/// How many statements back a loop looks for a partner, which keeps the time linear.
const REACH: usize = 400;
/// How many partners that it does not read a loop tries.
const MAX_STRANGERS: usize = 8;
/// Independent loops are not merged into a body of more statements than this.
const MAX_HORIZONTAL_SIZE: usize = 500;
/// The work of an iteration from which arithmetic, not memory, limits a loop's speed.
const HEAVY: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Aim {
    /// Both are branches, whose sides may hold loops to merge.
    ShareTest,
    /// The later loop is the only reader of an array of the earlier one.
    RemoveArray,
    /// The later loop reads an array of the earlier one.
    SaveLoads,
    /// The loops are independent.
    ShareInputs,
}

pub fn merge_vertically(function: &mut Function, context: &Context) -> bool {
    merge(function, context, &[Aim::ShareTest, Aim::RemoveArray, Aim::SaveLoads])
}

pub fn merge_horizontally(function: &mut Function, context: &Context) -> bool {
    merge(function, context, &[Aim::ShareInputs])
}

fn merge(function: &mut Function, context: &Context, aims: &[Aim]) -> bool {
    let mut merger = Merger { context, updates: Updates::of(function, context), aims, changed: false };
    merger.block(&mut function.body, false);
    merger.changed
}

/// A statement, with what limits its movement.
struct Node {
    stmt: Stmt,
    uses: FxHashSet<Var>,
    /// The arrays that it reads and that something updates.
    reads: FxHashSet<Var>,
    overwrites: FxHashSet<Var>,
    is_guard: bool,
    /// Whether it depends on a scan, in a block with several. Merged with one that does not, it could chain them.
    follows_scan: bool,
}

impl Node {
    fn par(&self) -> Option<&Par> {
        match &self.stmt.op {
            Op::Par(par) if !self.is_guard => Some(par),
            _ => None,
        }
    }
}

struct Merger<'a> {
    context: &'a Context<'a>,
    updates: Updates,
    aims: &'a [Aim],
    changed: bool,
}

impl Merger<'_> {
    fn block(&mut self, block: &mut Block, is_nested: bool) {
        let mut seen = FxHashSet::default();
        let is_repeat = |stmt: &Stmt| match &stmt.op {
            Op::Par(Par { extent: key, .. }) | Op::If { condition: key, .. } => !seen.insert(*key),
            _ => false,
        };
        if block.stmts.iter().any(is_repeat) {
            let mut scanned = FxHashSet::default();
            if block.stmts.iter().filter(|stmt| is_scan(stmt)).count() > 1 {
                spread_scans(block, &mut scanned);
            }
            let nodes: Vec<Node> =
                std::mem::take(&mut block.stmts).into_iter().map(|stmt| self.node(stmt, &scanned)).collect();
            let mut siblings = Siblings::new(nodes, &block.results, is_nested);
            self.aims.iter().for_each(|&aim| self.changed |= siblings.merge_all(aim));
            block.stmts = siblings.nodes.into_iter().map(|node| node.stmt).collect();
        }
        for stmt in &mut block.stmts {
            let is_nested = is_nested || matches!(stmt.op, Op::Par(_));
            stmt.op.blocks_mut().into_iter().for_each(|inner| self.block(inner, is_nested));
        }
    }

    fn node(&self, stmt: Stmt, scanned: &FxHashSet<Var>) -> Node {
        let uses: FxHashSet<Var> = stmt.op.free_vars().into_iter().collect();
        Node {
            reads: self.updates.read_by(&stmt),
            overwrites: self.updates.overwritten_by(&stmt, self.context),
            is_guard: self.context.is_guard(&stmt.op),
            follows_scan: stmt.results.iter().chain(&uses).any(|var| scanned.contains(var)),
            uses,
            stmt,
        }
    }
}

/// The statements of one block.
struct Siblings {
    nodes: Vec<Node>,
    /// How many statements use each variable, the block's results counting as one more.
    users: FxHashMap<Var, usize>,
    /// Whether they lie within a parallel loop, where a scan mostly takes one pass.
    is_nested: bool,
}

impl Siblings {
    fn new(nodes: Vec<Node>, results: &[Operand], is_nested: bool) -> Self {
        let mut users = FxHashMap::default();
        let uses = nodes.iter().flat_map(|node| node.uses.iter().copied());
        uses.chain(results.iter().filter_map(|result| result.as_var()))
            .for_each(|var| *users.entry(var).or_default() += 1);
        Self { nodes, users, is_nested }
    }

    fn merge_all(&mut self, aim: Aim) -> bool {
        let before = self.nodes.len();
        for node in std::mem::take(&mut self.nodes) {
            // Only the statements so far are in `nodes`, so a merge shifts few.
            let mut later = self.nodes.len();
            self.nodes.push(node);
            while let Some((earlier, delayed)) = self.find_partner(later, aim) {
                later = self.merge_pair(earlier, later, &delayed);
            }
        }
        self.nodes.len() < before
    }

    /// An earlier loop to merge with the one at `later`, and for each statement between whether it is delayed.
    fn find_partner(&self, later: usize, aim: Aim) -> Option<(usize, Vec<bool>)> {
        let consumer = &self.nodes[later];
        if aim == Aim::ShareTest {
            let Op::If { condition, .. } = consumer.stmt.op else { return None };
            let has_test =
                |&at: &usize| matches!(self.nodes[at].stmt.op, Op::If { condition: c, .. } if c == condition);
            let earlier = (later.saturating_sub(REACH)..later).rfind(has_test)?;
            return Some((earlier, self.delayed_between(earlier, later)?));
        }
        let second = consumer.par()?;
        let candidates = (later.saturating_sub(REACH)..later).rev().filter_map(|earlier| {
            let first = self.nodes[earlier].par().filter(|first| first.extent == second.extent)?;
            let results = &self.nodes[earlier].stmt.results;
            let mut read = results.iter().filter(|result| consumer.uses.contains(result));
            let serves_aim = match aim {
                Aim::RemoveArray => read.any(|result| self.users[result] == 1),
                Aim::SaveLoads => read.next().is_some(),
                Aim::ShareInputs | Aim::ShareTest => read.next().is_none(),
            };
            serves_aim.then_some((earlier, first, results))
        });
        candidates.take(if aim == Aim::ShareInputs { MAX_STRANGERS } else { REACH }).find_map(
            |(earlier, first, results)| {
                let delayed = self.delayed_between(earlier, later)?;
                let fits = match aim {
                    Aim::ShareInputs => gain_from_sharing(first, second),
                    _ if !self.is_nested && has_scan(second) && is_too_dear_to_scan(first) => false,
                    _ => reads_own_rows(second, first, results) && !chains_scans(first, results, second),
                };
                fits.then_some((earlier, delayed))
            },
        )
    }

    /// Which statements between two loops have to stay behind the first, unless the second needs one of them.
    fn delayed_between(&self, earlier: usize, later: usize) -> Option<Vec<bool>> {
        let first = Some(&self.nodes[earlier]).filter(|first| first.follows_scan == self.nodes[later].follows_scan)?;
        let mut defined: FxHashSet<Var> = FxHashSet::default();
        let mut reads = first.reads.clone();
        let mut has_guard = false;
        let mut delayed = Vec::new();
        for at in earlier + 1..=later {
            let node = &self.nodes[at];
            let follows = !node.uses.is_disjoint(&defined)
                || !node.overwrites.is_disjoint(&reads)
                || (has_guard && !node.stmt.op.is_speculatable());
            if at == later {
                return (!follows).then_some(delayed);
            }
            let is_delayed = follows
                || (first.is_guard && !node.stmt.op.is_speculatable())
                || first.stmt.results.iter().any(|result| node.uses.contains(result));
            if is_delayed {
                defined.extend(&node.stmt.results);
                reads.extend(&node.reads);
                has_guard |= node.is_guard;
            }
            delayed.push(is_delayed);
        }
        None
    }

    /// Gives the position of the merged loop.
    fn merge_pair(&mut self, earlier: usize, later: usize, delayed: &[bool]) -> usize {
        let rest = self.nodes.split_off(later + 1);
        let mut moved = self.nodes.split_off(earlier);
        let second = moved.pop().expect("there are two loops");
        let mut moved = moved.into_iter();
        let mut first = moved.next().expect("there are two loops");
        let mut behind = Vec::new();
        for (node, &is_delayed) in moved.zip(delayed) {
            if is_delayed { behind.push(node) } else { self.nodes.push(node) }
        }
        for var in second.uses {
            if first.stmt.results.contains(&var) || !first.uses.insert(var) {
                self.users.entry(var).and_modify(|count| *count -= 1);
            }
        }
        first.reads.extend(second.reads);
        first.overwrites.extend(second.overwrites);
        first.is_guard |= second.is_guard;
        match (&mut first.stmt.op, second.stmt.op) {
            (Op::Par(par), Op::Par(other)) => append_loop(par, &first.stmt.results, other),
            (branch, other) => append_branch(branch, &first.stmt.results, other),
        }
        first.stmt.results.extend(second.stmt.results);
        let position = self.nodes.len();
        self.nodes.extend([first].into_iter().chain(behind).chain(rest));
        position
    }
}

/// The row that each array among `results` gets from an iteration of `par`.
fn stored_rows(par: &Par, results: &[Var]) -> FxHashMap<Var, Operand> {
    let stores = par.wiring(results).filter(|(sink, ..)| matches!(sink, Sink::Store { .. }));
    stores.map(|(_, taken, given)| (given[0], taken[0])).collect()
}

/// The array that `op` reads within the row `index` of.
fn array_read_at(op: &Op, index: Var) -> Option<Var> {
    match op {
        Op::Index(array, indices) if indices[0] == index.into() => Some(*array),
        Op::View(array, window) if window.start[0] == index.into() => row_window(window).map(|_| *array),
        _ => None,
    }
}

/// Whether all that `consumer` uses of the `results` of `producer` are stored rows at its own index.
fn reads_own_rows(consumer: &Par, producer: &Par, results: &[Var]) -> bool {
    let rows = stored_rows(producer, results);
    let results: FxHashSet<Var> = results.iter().copied().collect();
    let mut other_uses = 0isize;
    consumer.body.for_each_stmt(&mut |stmt| {
        other_uses -=
            isize::from(array_read_at(&stmt.op, consumer.index).is_some_and(|array| rows.contains_key(&array)));
    });
    let mut count = |var| other_uses += isize::from(results.contains(&var));
    consumer.body.for_each_use(&mut count);
    Op::Par(without_body(consumer)).for_each_use(&mut count);
    other_uses == 0
}

fn without_body(par: &Par) -> Par {
    Par { index: par.index, extent: par.extent, body: Block::default(), sinks: par.sinks.clone(), origins: Vec::new() }
}

fn is_scan(stmt: &Stmt) -> bool {
    matches!(stmt.op, Op::Scan { .. })
}

/// Adds the results of the scans of `block` to `scanned`, and what is computed from any of those.
/// Tells whether that includes a scan.
fn spread_scans(block: &Block, scanned: &mut FxHashSet<Var>) -> bool {
    let mut is_chained = false;
    for stmt in &block.stmts {
        let mut depends = false;
        stmt.op.for_each_use(&mut |var| depends |= scanned.contains(&var));
        is_chained |= depends && is_scan(stmt);
        scanned.extend(stmt.results.iter().filter(|_| depends || is_scan(stmt)));
    }
    is_chained
}

/// Whether a scan of `second` depends on a scan of `first`.
fn chains_scans(first: &Par, results: &[Var], second: &Par) -> bool {
    if !has_scan(first) || !has_scan(second) {
        return false;
    }
    let mut scanned = FxHashSet::default();
    spread_scans(&first.body, &mut scanned);
    for (array, row) in stored_rows(first, results) {
        if row.as_var().is_some_and(|row| scanned.contains(&row)) {
            scanned.insert(array);
        }
    }
    spread_scans(&second.body, &mut scanned)
}

/// What decides whether a loop is the better for an independent partner.
struct Profile {
    /// Whether its iterations cannot simply run side by side in the lanes of a vector.
    is_ordered: bool,
    reduces: bool,
    is_nest: bool,
    is_heavy: bool,
    /// Each array that it reads, with the axis that its own index walks.
    inputs: FxHashSet<(Var, Option<usize>)>,
}

impl Profile {
    fn of(par: &Par) -> Self {
        let keeps_order = |sink: &Sink| matches!(sink, Sink::Reduce(monoid) if monoid.order != Order::Commutative);
        let mut inputs = FxHashSet::default();
        par.body.for_each_stmt(&mut |stmt| {
            if let Op::Index(array, start) | Op::View(array, raido_ir::Window { start, .. }) = &stmt.op {
                inputs.insert((*array, start.iter().position(|&index| index == par.index.into())));
            }
        });
        let emits = par.body.contains(|op| matches!(op, Op::Emit { .. }));
        Self {
            is_ordered: emits || has_scan(par) || par.sinks.iter().any(keeps_order),
            reduces: par.sinks.iter().any(|sink| matches!(sink, Sink::Reduce(_))),
            is_nest: par.body.contains(is_loop_or_call),
            is_heavy: Cost::of(&par.body).work >= HEAVY,
            inputs,
        }
    }

    /// Whether it would slow `other` down, or be slowed down by it.
    fn clashes_with(&self, other: &Self) -> bool {
        let holds_back = self.is_ordered && !other.is_ordered && other.is_heavy;
        holds_back || (!self.is_nest && (self.reduces || self.is_ordered) && other.is_nest)
    }
}

fn gain_from_sharing(first: &Par, second: &Par) -> bool {
    if first.body.size() + second.body.size() > MAX_HORIZONTAL_SIZE {
        return false;
    }
    let (a, b) = (Profile::of(first), Profile::of(second));
    // Without a common input, only two chains of additions gain: they hide each other's latency.
    let are_alike = [&a, &b].iter().all(|profile| profile.reduces && !profile.is_nest && !profile.is_ordered);
    !a.clashes_with(&b) && !b.clashes_with(&a) && (are_alike || !a.inputs.is_disjoint(&b.inputs))
}

/// Makes `par`, which binds `results`, do the work of `other` too.
fn append_loop(par: &mut Par, results: &[Var], mut other: Par) {
    let mut replacements = Replacements::default();
    read_rows_directly(&mut other.body, other.index, &stored_rows(par, results), &mut replacements);
    replacements.insert(other.index, par.index);
    replacements.apply_to_block(&mut other.body);
    par.body.stmts.append(&mut other.body.stmts);
    par.body.results.append(&mut other.body.results);
    par.sinks.append(&mut other.sinks);
    join_origins(&mut par.origins, &other.origins);
}

/// Makes each side of `branch`, which binds `results`, go on with that side of `other`.
fn append_branch(branch: &mut Op, results: &[Var], mut other: Op) {
    for (side, rest) in branch.blocks_mut().into_iter().zip(other.blocks_mut()) {
        let mut replacements = Replacements::default();
        results.iter().zip(&side.results).for_each(|(&result, &value)| replacements.insert(result, value));
        replacements.apply_to_block(rest);
        side.stmts.append(&mut rest.stmts);
        side.results.append(&mut rest.results);
    }
}

/// Turns the reads of arrays at `index` into reads of their `rows`.
fn read_rows_directly(block: &mut Block, index: Var, rows: &FxHashMap<Var, Operand>, replacements: &mut Replacements) {
    block.stmts.retain_mut(|stmt| {
        let Some(&row) = array_read_at(&stmt.op, index).and_then(|array| rows.get(&array)) else {
            stmt.op.blocks_mut().into_iter().for_each(|inner| read_rows_directly(inner, index, rows, replacements));
            return true;
        };
        let read = match (&stmt.op, row) {
            (Op::Index(_, indices), Operand::Var(row)) if indices.len() > 1 => {
                Some(Op::Index(row, indices[1..].to_vec()))
            }
            (Op::View(_, window), Operand::Var(row)) => row_window(window).map(|window| Op::View(row, window)),
            _ => None,
        };
        if read.is_none() {
            replacements.insert(stmt.results[0], row);
        }
        read.map(|read| stmt.op = read).is_some()
    });
}
