//! Takes an expression apart into a plan's key, and the words and roots that the plan is called with.
//!
//! For a small expression this allocates nothing.

use std::sync::Arc;

use raido_runtime::Span;
use smallvec::SmallVec;

use super::key::{Access, Action, Key, RootClass, Step};
use crate::error::refuse;
use crate::graph::{CustomAdjoint, Gather, Kind, Node, Term};
use crate::layout::{Layout, filled};
use crate::reduce::{Folding, Role, Tree};
use crate::storage::Root;
use crate::{DType, MAX_RANK, Result, Value};

/// Larger kernels would take too long to compile.
const MOST_STEPS: usize = 8192;

/// A loop along a row costs more than the work on this many cells, and so is unrolled.
const SHORT_ROW: i64 = 8;
/// Fewer rows do not repay code of their own.
const MANY_ROWS: i64 = 256;
/// From this many cells, the code is made for strides of up to `SHORT_ROW` cells: they decide how vectors are loaded.
const MANY_CELLS: usize = 2048;

type Ids = SmallVec<[u32; 4]>;

#[derive(Default)]
pub(super) struct Description<'a> {
    pub key: Key,
    pub words: SmallVec<[i64; 32]>,
    pub roots: SmallVec<[&'a Root; 8]>,
    /// The nodes whose values or offsets are words, each with its step.
    pub leaves: SmallVec<[(&'a Node, u32); 8]>,
    /// The layouts of the open spaces, which are classed once those have merged their axes.
    pending: SmallVec<[Pending<'a>; 8]>,
    /// The steps of the open spaces' shared nodes, of which the innermost space sees those from `scope` on.
    shared: SmallVec<[(*const Node, u32); 8]>,
    scope: usize,
    /// The steps that make arrays, which every later step sees.
    stages: SmallVec<[(*const Node, u32); 4]>,
    /// How many spaces are open within that of an assignment.
    depth: usize,
    /// The array that is being assigned, once the walk has moved on to the source.
    target: Option<&'a Node>,
    /// Whether the source reads a cell that another iteration writes.
    pub overlaps: bool,
}

struct Pending<'a> {
    step: u32,
    shape: &'a [usize],
    /// `None` for row-major order.
    layout: Option<&'a Layout>,
}

impl Pending<'_> {
    /// The stride along the axis that has `later` axes after it.
    #[inline]
    fn stride(&self, later: usize) -> i64 {
        match (self.shape.len().checked_sub(later + 1), self.layout) {
            (None, _) => 0,
            (Some(axis), _) if self.shape[axis] == 1 => 0,
            (Some(axis), Some(layout)) => layout.strides[axis],
            (Some(axis), None) => self.shape[axis + 1..].iter().product::<usize>() as i64,
        }
    }
}

/// Which of a space's axes may be merged or dropped.
#[derive(Clone, Copy)]
enum Merging {
    None,
    /// Neighbours of the same role, as given by the reduced axes and those of the run.
    ByRole {
        reduced: u16,
        run: u16,
    },
}

const ANY: Merging = Merging::ByRole { reduced: 0, run: 0 };

/// A space's step, and the sets of its axes that are reduced and that are in the run.
struct Space {
    step: u32,
    reduced: u16,
    run: u16,
    /// Whether its last two axes would be one, but for their roles.
    is_dense: bool,
}

impl<'a> Description<'a> {
    #[inline]
    pub fn push(&mut self, action: Action, dtype: DType, operands: &[u32], words: &[i64]) -> u32 {
        let (key, first_word) = (&mut self.key, self.words.len() as u32);
        operands.iter().for_each(|&operand| key.links.push(operand));
        words.iter().for_each(|&word| self.words.push(word));
        key.steps.push(Step { action, dtype, links_end: key.links.len() as u32, first_word });
        key.steps.len() as u32 - 1
    }

    /// Completes the key. A root cannot gain a mask while it is guarded.
    #[inline]
    pub fn class_roots(&mut self) {
        self.key.words = self.words.len() as u32;
        self.key.roots.clear();
        for root in &self.roots {
            self.key.roots.push(RootClass { dtype: root.dtype, has_mask: root.mask().is_some() });
        }
    }

    /// Each root, and whether it is written.
    pub fn claims(&self, target: Option<&Root>) -> impl Iterator<Item = (&'a Root, bool)> {
        self.roots.iter().map(move |&root| (root, target.is_some_and(|target| std::ptr::eq(root, target))))
    }

    /// What its plan borrows. They are valid while it stays where it is, and its roots are guarded.
    #[inline]
    pub fn spans(&mut self) -> SmallVec<[Span; 8]> {
        let mut spans = SmallVec::new();
        spans.push(Span { cells: self.words.as_mut_ptr().cast(), length: self.words.len(), cell_bytes: 8 });
        spans.extend(self.roots.iter().flat_map(|root| [root.values()].into_iter().chain(root.mask())));
        spans
    }

    /// The step of an array that holds a term's cells, and that no other result shares.
    #[inline]
    pub fn result(&mut self, term: &'a Term) -> Result<u32> {
        match term.kind {
            Kind::Reduce(..) | Kind::Scan(..) => self.stage(term),
            _ => self.store(term),
        }
    }

    /// A space with the term's own axes.
    pub fn operand(&mut self, term: &'a Term) -> Result<u32> {
        Ok(self.space(term, Merging::None)?.step)
    }

    /// The space in which `source` is written to `target`.
    pub fn assignment(&mut self, root: &'a Root, target: &'a Term, source: &'a Term) -> Result<u32> {
        self.roots.push(root);
        let place = self.cell(target)?;
        self.target = Some(target);
        self.shared.clear();
        let value = self.cell(source)?;
        Ok(self.close(target, &[place, value], 0, ANY).step)
    }

    #[inline]
    fn store(&mut self, mut term: &'a Term) -> Result<u32> {
        // Stored cells have no shape, and the source's own axes are walked without a division.
        while let Kind::Gather(gather) = &term.kind
            && gather.is_reshape(&term.shape)
        {
            term = &gather.source;
        }
        let space = self.space(term, ANY)?;
        Ok(self.push(Action::Store, term.dtype, &[space.step], &[]))
    }

    fn space(&mut self, term: &'a Term, merging: Merging) -> Result<Space> {
        let first_pending = self.pending.len();
        let outer = std::mem::replace(&mut self.scope, self.shared.len());
        self.depth += 1;
        let cell = self.cell(term)?;
        self.depth -= 1;
        self.shared.truncate(std::mem::replace(&mut self.scope, outer));
        Ok(self.close(term, &[cell], first_pending, merging))
    }

    /// Merges the axes of a space wherever all its layouts allow that, and classes the layouts.
    fn close(&mut self, node: &Node, cells: &[u32], first_pending: usize, merging: Merging) -> Space {
        let merging = match merging {
            // A GPU has no use for runs, and walks axes faster as one.
            Merging::ByRole { reduced, run }
                if run != reduced && self.roots.iter().any(|root| root.device().is_some()) =>
            {
                Merging::ByRole { reduced, run: reduced }
            }
            merging => merging,
        };
        let layouts = &self.pending[first_pending..];
        // For each axis of the space: its extent, its role, and how many of the node's axes come after it.
        let (mut extents, mut axes, mut rank) = ([0; MAX_RANK], [(Role::Kept, 0u8); MAX_RANK], 0);
        let mut is_dense = false;
        for (axis, &extent) in node.shape.iter().enumerate() {
            let (extent, later) = (extent as i64, node.rank() - axis - 1);
            let role = match merging {
                Merging::ByRole { run, .. } if run >> axis & 1 == 1 => Role::Run,
                Merging::ByRole { reduced, .. } if reduced >> axis & 1 == 1 => Role::Outer,
                _ => Role::Kept,
            };
            if let Merging::ByRole { .. } = merging {
                if extent == 1 {
                    continue;
                }
                let follows = |layout: &Pending| {
                    layout.stride(axes[rank - 1].1.into()) == layout.stride(later).wrapping_mul(extent)
                };
                let are_adjacent = rank > 0 && layouts.iter().all(follows);
                if are_adjacent && axes[rank - 1].0 == role {
                    (extents[rank - 1], axes[rank - 1].1) = (extents[rank - 1] * extent, later as u8);
                    continue;
                }
                is_dense = are_adjacent;
            }
            (extents[rank], axes[rank]) = (extent, (role, later as u8));
            rank += 1;
        }
        let is_large = node.size() >= MANY_CELLS;
        for layout in layouts {
            let step = &mut self.key.steps[layout.step as usize];
            step.first_word = self.words.len() as u32;
            self.words.push(layout.layout.map_or(0, |layout| layout.offset));
            let (Action::Position(access) | Action::Load { access, .. } | Action::Read { access, .. }) =
                &mut step.action
            else {
                unreachable!("only these steps have layouts")
            };
            for (axis, &(_, later)) in axes[..rank].iter().enumerate() {
                match layout.stride(later.into()) {
                    0 => access.zero |= 1 << axis,
                    1 => access.unit |= 1 << axis,
                    stride @ -1..=SHORT_ROW if is_large && rank - axis <= access.short.len() => {
                        access.short[rank - axis - 1] = stride as i8;
                    }
                    stride => self.words.push(stride),
                }
            }
        }
        self.pending.truncate(first_pending);
        let set = |wanted: Role| (0..rank).fold(0, |set, axis| set | u16::from(axes[axis].0 == wanted) << axis);
        let row = match extents[..rank] {
            [ref outer @ .., row @ 2..=SHORT_ROW] if outer.iter().product::<i64>() >= MANY_ROWS => row as u8,
            _ => 0,
        };
        let step = self.push(Action::Space { rank: rank as u8, row }, node.dtype, cells, &extents[..rank]);
        Space { step, reduced: set(Role::Outer) | set(Role::Run), run: set(Role::Run), is_dense }
    }

    /// The step that gives a term's cell in the open space.
    fn cell(&mut self, term: &'a Term) -> Result<u32> {
        if self.key.steps.len() > MOST_STEPS {
            refuse!(Limit, "an expression has at most {MOST_STEPS} operations: evaluate a part of it first");
        }
        let access = Access::default();
        Ok(match &term.kind {
            Kind::Stored(root, layout) => {
                let action = Action::Load { root: self.root(root, term, layout), access };
                self.laid_out(action, term, &[], Some(layout))
            }
            Kind::Position(layout) => self.laid_out(Action::Position(access), term, &[], Some(layout)),
            Kind::Constant { value, .. } => {
                let bits = value.parts(term.dtype).map(|part| part.bits() as i64);
                let action = Action::Constant { is_masked: matches!(value, Value::Masked) };
                let step = self.push(action, term.dtype, &[], &bits[..term.dtype.parts()]);
                self.leaves.push((term, step));
                step
            }
            Kind::Map(..) | Kind::Gather(_) if Arc::strong_count(term) == 1 => self.computed(term)?,
            Kind::Map(..) | Kind::Gather(_) => match find(&self.shared[self.scope..], term) {
                Some(step) => step,
                None => {
                    let step = self.computed(term)?;
                    self.shared.push((Arc::as_ptr(term), step));
                    step
                }
            },
            kind => {
                let (stage, output) = if let Kind::Output(stage, at) = kind { (stage, *at as u32) } else { (term, 0) };
                let stage = self.stage(stage)?;
                self.laid_out(Action::Read { output, access }, term, &[stage], None)
            }
        })
    }

    #[inline]
    fn laid_out(&mut self, action: Action, node: &'a Node, operands: &[u32], layout: Option<&'a Layout>) -> u32 {
        let step = self.push(action, node.dtype, operands, &[]);
        self.leaves.extend(layout.map(|_| (node, step)));
        self.pending.push(Pending { step, shape: &node.shape, layout });
        step
    }

    /// The number of a root that `node` reads.
    #[inline]
    fn root(&mut self, root: &'a Root, node: &Node, layout: &Layout) -> u32 {
        if let Some(target) = self.target.filter(|_| root.overlaps(self.roots[0])) {
            self.overlaps |= !std::ptr::eq(root, self.roots[0]) || !self.is_harmless(node, layout, target);
        }
        let known = self.roots.iter().position(|&known| std::ptr::eq(known, root));
        known.unwrap_or_else(|| {
            self.roots.push(root);
            self.roots.len() - 1
        }) as u32
    }

    /// Whether a read of the target's root sees only cells that are not written, or that its own iteration writes.
    fn is_harmless(&self, node: &Node, layout: &Layout, target: &Node) -> bool {
        let Kind::Stored(_, written) = &target.kind else { return false };
        if self.depth == 0 && layout == written && node.shape == target.shape {
            return written.is_distinct(&target.shape);
        }
        let ([first, last], [first_written, last_written]) = (layout.reach(&node.shape), written.reach(&target.shape));
        last < first_written || last_written < first
    }

    #[inline]
    fn computed(&mut self, node: &'a Node) -> Result<u32> {
        let mut operands = Ids::new();
        let action = match &node.kind {
            Kind::Map(operation, terms) => {
                for term in terms {
                    operands.push(self.cell(term)?);
                }
                Action::Map(*operation)
            }
            Kind::Gather(gather) => self.gather(gather, &mut operands)?,
            _ => unreachable!("no other node is computed where it is read"),
        };
        Ok(self.push(action, node.dtype, &operands, &[]))
    }

    fn gather(&mut self, gather: &'a Gather, operands: &mut Ids) -> Result<Action> {
        let (source, merging) = (&gather.source, if gather.is_flat { ANY } else { Merging::None });
        let space = if source.is_stored_for_views() {
            let (stage, first_pending) = (self.stage(source)?, self.pending.len());
            let cell = self.laid_out(Action::Read { output: 0, access: Access::default() }, source, &[stage], None);
            self.close(source, &[cell], first_pending, merging)
        } else {
            self.space(source, merging)?
        };
        operands.push(space.step);
        for term in gather.indices.iter().chain(gather.border.iter().flatten()) {
            operands.push(self.cell(term)?);
        }
        Ok(Action::Gather { is_flat: gather.is_flat, has_border: gather.border.is_some() })
    }

    /// The step that makes a node's arrays, once for all who read them.
    fn stage(&mut self, term: &'a Term) -> Result<u32> {
        if let Some(step) = find(&self.stages, term) {
            return Ok(step);
        }
        let step = match &term.kind {
            Kind::Stage(operand) => self.store(operand)?,
            Kind::Reduce(operand, folding) => self.reduce(term.dtype, operand, folding)?,
            Kind::Scan(operand, Folding { reducer, axes, .. }) => {
                let space = self.space(operand, Merging::ByRole { reduced: *axes, run: *axes })?;
                // An axis of extent one has been dropped, and its number is then beyond the rank.
                let action = Action::Scan { reducer: *reducer, axis: space.run.trailing_zeros() as u8 };
                self.push(action, term.dtype, &[space.step], &[])
            }
            Kind::Gradient { variables, value } => {
                let mut operands = self.each_stage(variables)?;
                operands.extend(self.function(&operands.clone(), [value])?);
                self.push(Action::Gradient, term.dtype, &operands, &[])
            }
            Kind::CustomAdjoint(custom) => self.custom_adjoint(custom)?,
            _ => self.store(term)?,
        };
        self.stages.push((Arc::as_ptr(term), step));
        Ok(step)
    }

    fn reduce(&mut self, dtype: DType, operand: &'a Term, folding: &Folding) -> Result<u32> {
        let Folding { reducer, axes, .. } = *folding;
        let (tree, Space { step, reduced, run, is_dense }) = if reducer.is_exact(operand.dtype) || reducer.locates() {
            // The order cannot show, so the tree may suit the axes as they have merged.
            let space = self.space(operand, Merging::ByRole { reduced: axes, run: axes })?;
            let extents = &self.words[self.key.step(space.step).first_word as usize..];
            let (tree, run) = Tree::choose(&filled(extents.len(), |axis| extents[axis] as usize), space.reduced);
            (tree, Space { run, ..space })
        } else {
            let (tree, run) = Tree::choose(&operand.shape, axes);
            (tree, self.space(operand, Merging::ByRole { reduced: axes, run })?)
        };
        let tree = if tree == Tree::Blocks && is_dense { Tree::DenseBlocks } else { tree };
        let action = Action::Reduce { reducer, tree, reduced, run };
        Ok(self.push(action, dtype, &[step], &[folding.min_count, folding.ddof]))
    }

    fn each_stage(&mut self, terms: impl IntoIterator<Item = &'a Term>) -> Result<Ids> {
        terms.into_iter().map(|term| self.stage(term)).collect()
    }

    /// Opens a function of some stages and describes its results, whose stages are not seen after it.
    fn function(&mut self, parameters: &[u32], results: impl IntoIterator<Item = &'a Term>) -> Result<Ids> {
        self.push(Action::Open, DType::Bool, parameters, &[]);
        let outer = self.stages.len();
        let results = self.each_stage(results)?;
        self.stages.truncate(outer);
        Ok(results)
    }

    fn custom_adjoint(&mut self, custom: &'a CustomAdjoint) -> Result<u32> {
        let (variables, seed) = (self.each_stage(&custom.variables)?, self.stage(&custom.seed)?);
        let result = self.function(&variables, [&custom.primal])?[0];
        let tape = [&variables[..], &[result]].concat();
        let primal = self.push(Action::Primal, custom.primal.dtype, &tape, &[]);
        self.stages.push((Arc::as_ptr(&custom.primal), result));
        let mut operands = self.function(&[&tape[..], &[seed]].concat(), &custom.adjoints)?;
        self.stages.pop();
        operands.insert(0, primal);
        Ok(self.push(Action::Adjoint, custom.primal.dtype, &operands, &[]))
    }
}

#[inline]
fn find(known: &[(*const Node, u32)], term: &Term) -> Option<u32> {
    known.iter().rev().find(|&&(node, _)| node == Arc::as_ptr(term)).map(|&(_, step)| step)
}
