//! A quick summary of a request, by which a recent one is recognised.
//!
//! A sketch lists everything that a description depends on, extents and strides included, except the
//! constants and the offsets, which are its *values*. Requests with equal sketches therefore have one
//! key, and words that differ only in those values.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use raido_runtime::Span;
use smallvec::SmallVec;

use super::{Named, Request};
use crate::graph::{Kind, Node, Term};
use crate::layout::Layout;
use crate::storage::{Guard, Right, Root};
use crate::{DType, Value};

/// A larger request is described every time, which is then a small part of its cost.
const MOST_TOKENS: usize = 256;

/// Its lists keep their room from one request to the next.
#[derive(Default)]
pub(super) struct Sketch {
    pub tokens: Vec<u64>,
    pub values: Vec<i64>,
    /// Each leaf and each shared node, with the position of its first value.
    pub nodes: Vec<(*const Node, u32)>,
    /// A place for the words, and then the roots' values and masks.
    pub spans: Vec<Span>,
}

impl Sketch {
    /// The position of a leaf's first value, if the leaf is listed.
    pub fn first_value(&self, leaf: &Node) -> Option<u32> {
        self.nodes.iter().find(|&&(node, _)| std::ptr::eq(node, leaf)).map(|&(_, first)| first)
    }
}

/// Whatever is hashed becomes tokens.
impl Hasher for Sketch {
    #[inline]
    fn write_u64(&mut self, token: u64) {
        self.tokens.push(token);
    }

    #[inline]
    fn write_usize(&mut self, token: usize) {
        self.write_u64(token as u64);
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    #[inline]
    fn finish(&self) -> u64 {
        let mixed = self.tokens.iter().fold(0, |hash: u64, token| hash.rotate_left(11).wrapping_add(*token));
        (mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32
    }
}

/// Draws one sketch. Roots are guarded as they are met: one that is not free ends it, so their order does not matter.
pub(super) struct Sketcher<'a, 's> {
    pub sketch: &'s mut Sketch,
    roots: SmallVec<[(&'a Root, Guard<'a>); 6]>,
    /// The array that is being assigned.
    target: Option<&'a Node>,
}

impl<'a, 's> Sketcher<'a, 's> {
    #[inline]
    pub fn new(sketch: &'s mut Sketch) -> Self {
        sketch.tokens.clear();
        sketch.values.clear();
        sketch.nodes.clear();
        sketch.spans.clear();
        sketch.spans.push(Span { cells: std::ptr::null_mut(), length: 0, cell_bytes: 8 });
        Self { sketch, roots: SmallVec::new(), target: None }
    }

    /// Gives nothing for a request that only a description can handle.
    #[inline]
    pub fn request(&mut self, request: Request<'a>) -> Option<()> {
        self.walk(request)?;
        // Without operands it runs on the default device, which is no part of a sketch.
        (!self.roots.is_empty() || !crate::device::are_in_use()).then_some(())
    }

    /// Sketches a formula by its name and its operands alone. Its numbers are the first values.
    #[inline]
    pub fn named(&mut self, Named { name, operands, numbers }: Named<'a>) -> Option<()> {
        self.sketch.write_u64(u64::MAX / 4 - name.len() as u64);
        name.iter().for_each(|&token| self.sketch.write_u64(token));
        for &(number, dtype) in numbers {
            (number != Value::Masked && number.fits(dtype)).then_some(())?;
            self.sketch.write_usize(9 | (dtype as usize) << 8);
            self.constant(number, dtype);
        }
        operands.iter().try_for_each(|operand| self.term(&operand.term))
    }

    /// The roots that it has met, in the order of their spans.
    pub fn roots(&self) -> impl Iterator<Item = &'a Root> {
        self.roots.iter().map(|&(root, _)| root)
    }

    #[inline]
    fn walk(&mut self, request: Request<'a>) -> Option<()> {
        match request {
            Request::Evaluate(terms) => terms.iter().try_for_each(|term| self.term(term)),
            Request::Assign { target, source } => {
                self.sketch.write_u64(u64::MAX - target.writing as u64);
                self.root(target.root(), Right::Write)?;
                self.term(&target.term)?;
                self.target = Some(&target.term);
                self.term(source)
            }
            Request::Kernel { kernel, setting, operands, words } => {
                (u64::MAX / 2, kernel, setting, words.len()).hash(self.sketch);
                self.sketch.tokens.extend(words.iter().map(|&word| word as u64));
                operands.iter().try_for_each(|operand| self.term(operand))
            }
        }
    }

    fn term(&mut self, term: &'a Term) -> Option<()> {
        let sketch = &mut *self.sketch;
        if sketch.tokens.len() > MOST_TOKENS || term.traces != 0 {
            return None;
        }
        let address = Arc::as_ptr(term);
        if Arc::strong_count(term) > 1 || term.is_leaf() {
            if let Some(earlier) = sketch.nodes.iter().position(|&(node, _)| node == address) {
                sketch.write_usize(earlier << 8);
                return Some(());
            }
            sketch.nodes.push((address, sketch.values.len() as u32));
        }
        self.node(term)
    }

    #[inline]
    fn node(&mut self, node: &'a Node) -> Option<()> {
        match &node.kind {
            Kind::Stored(root, layout) => {
                let number = self.read_root(root, node, layout)?;
                self.head(1, node, 2 * number + usize::from(root.mask().is_some()));
                self.layout(layout);
            }
            Kind::Position(layout) => {
                self.head(2, node, 0);
                self.layout(layout);
            }
            Kind::Constant { value, .. } => {
                self.head(3, node, usize::from(matches!(value, Value::Masked)));
                self.constant(*value, node.dtype);
            }
            Kind::Map(operation, operands) => {
                self.head(4, node, operands.len());
                operation.hash(self.sketch);
                operands.iter().try_for_each(|operand| self.term(operand))?;
            }
            Kind::Gather(gather) => {
                let form = usize::from(gather.is_flat) + 2 * usize::from(gather.border.is_some());
                self.head(5, node, form + 4 * gather.indices.len());
                self.term(&gather.source)?;
                gather.indices.iter().chain(gather.border.iter().flatten()).try_for_each(|term| self.term(term))?;
            }
            Kind::Reduce(operand, folding) | Kind::Scan(operand, folding) => {
                self.head(if matches!(node.kind, Kind::Reduce(..)) { 6 } else { 7 }, node, folding.axes.into());
                (folding.reducer, folding.min_count as u64, folding.ddof as u64).hash(self.sketch);
                self.term(operand)?;
            }
            Kind::Stage(operand) => {
                self.head(8, node, 0);
                self.term(operand)?;
            }
            Kind::Gradient { .. } | Kind::CustomAdjoint(_) | Kind::Output(..) => return None,
        }
        Some(())
    }

    /// `tag` is not zero, which marks a node that has been listed already.
    #[inline]
    fn head(&mut self, tag: usize, node: &Node, detail: usize) {
        self.sketch.write_usize(tag | (node.dtype as usize) << 8 | node.rank() << 16 | detail << 24);
        node.shape.iter().for_each(|&extent| self.sketch.write_usize(extent));
    }

    #[inline]
    fn constant(&mut self, value: Value, dtype: DType) {
        value.parts(dtype)[..dtype.parts()].iter().for_each(|part| self.sketch.values.push(part.bits() as i64));
    }

    #[inline]
    fn layout(&mut self, layout: &Layout) {
        layout.strides.iter().for_each(|&stride| self.sketch.write_u64(stride as u64));
        self.sketch.values.push(layout.offset);
    }

    /// Whether a source overlaps its target depends on offsets, unless it reads the target itself or other memory.
    #[inline]
    fn read_root(&mut self, root: &'a Root, node: &Node, layout: &Layout) -> Option<usize> {
        if let Some(target) = self.target.filter(|_| root.overlaps(self.roots[0].0)) {
            let Kind::Stored(written_root, written) = &target.kind else { return None };
            if !std::ptr::eq(root, &**written_root) || layout != written || node.shape != target.shape {
                return None;
            }
        }
        self.root(root, Right::Read)
    }

    #[inline]
    fn root(&mut self, root: &'a Root, right: Right) -> Option<usize> {
        if let Some(number) = self.roots.iter().position(|&(known, _)| std::ptr::eq(known, root)) {
            return Some(number);
        }
        self.roots.push((root, root.try_lock(right)?));
        self.sketch.spans.push(root.values());
        root.mask().into_iter().for_each(|mask| self.sketch.spans.push(mask));
        Some(self.roots.len() - 1)
    }
}
