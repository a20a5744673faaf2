//! Repeats a recent call without describing its expression again, which is most of the cost of a tiny one.
//!
//! A *sketch* lists everything that a description depends on, extents and strides included, except
//! the constants and the offsets. Expressions with equal sketches therefore have one key, and words
//! that differ only in those values.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, RwLockReadGuard};

use raido_runtime::{Context, Span};

use super::Plan;
use super::key::Action;
use crate::graph::{Kind, Node};
use crate::layout::copied;
use crate::storage::Root;
use crate::{Array, Result, Value};

const SHORTCUTS: usize = 64;
// An expression that is larger than these limits is described every time.
const MOST_TOKENS: usize = 96;
const MOST_VALUES: usize = 16;
const MOST_ROOTS: usize = 5;

/// One thread's recent calls of compiled plans.
pub(super) struct Shortcuts([Option<Shortcut>; SHORTCUTS]);

struct Shortcut {
    tokens: Vec<u64>,
    plan: Arc<Plan>,
    words: Vec<i64>,
    /// The word that each of a sketch's values is.
    places: Vec<usize>,
}

/// A short list, which notes that it has overflowed.
struct List<T, const N: usize> {
    items: [T; N],
    count: usize,
}

impl<T: Copy, const N: usize> List<T, N> {
    #[inline]
    fn new(filler: T) -> Self {
        Self { items: [filler; N], count: 0 }
    }

    #[inline]
    fn push(&mut self, item: T) {
        if let Some(slot) = self.items.get_mut(self.count) {
            *slot = item;
        }
        self.count += 1;
    }

    #[inline]
    fn get(&self) -> Option<&[T]> {
        self.items.get(..self.count)
    }
}

struct Sketch<'a> {
    tokens: List<u64, MOST_TOKENS>,
    values: List<i64, MOST_VALUES>,
    /// Guarded as they are met: one that is not free ends the sketch, so their order does not matter.
    roots: [Option<(&'a Root, RwLockReadGuard<'a, ()>)>; MOST_ROOTS],
    /// The words, and then the roots' values and masks.
    spans: List<Span, { 1 + 2 * MOST_ROOTS }>,
}

/// Whatever is hashed becomes tokens.
impl Hasher for Sketch<'_> {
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
        let mix = |hash: u64, token: &u64| hash.rotate_left(7).wrapping_add(*token);
        self.tokens.get().unwrap_or_default().iter().fold(0, mix).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56
    }
}

impl<'a> Sketch<'a> {
    #[inline]
    fn new() -> Self {
        let spans = List { count: 1, ..List::new(Span { cells: std::ptr::null_mut(), length: 0, cell_bytes: 8 }) };
        Self { tokens: List::new(0), values: List::new(0), roots: [const { None }; MOST_ROOTS], spans }
    }

    /// Adds a node and its operands, unless there is one that only a description can handle.
    fn node(&mut self, node: &'a Node) -> Option<()> {
        self.tokens.get()?;
        let (tag, detail) = match &node.kind {
            Kind::Stored(root, _) => (0, self.root(root)?),
            Kind::Constant { value, .. } => (1, usize::from(matches!(value, Value::Masked))),
            Kind::Map(_, operands) => (2, operands.len()),
            Kind::Reduce(_, folding) => (3, folding.axes.into()),
            _ => return None,
        };
        let shape = &node.shape[..];
        self.write_usize(tag | (node.dtype as usize) << 8 | shape.len() << 16 | detail << 24);
        shape.iter().for_each(|&extent| self.write_usize(extent));
        match &node.kind {
            Kind::Stored(_, layout) => {
                layout.strides.iter().for_each(|&stride| self.write_u64(stride as u64));
                self.values.push(layout.offset);
            }
            Kind::Constant { value, .. } => {
                let parts = value.parts(node.dtype);
                parts[..node.dtype.parts()].iter().for_each(|part| self.values.push(part.bits() as i64));
            }
            Kind::Map(operation, operands) => {
                operation.hash(self);
                operands.iter().try_for_each(|operand| self.node(operand))?;
            }
            Kind::Reduce(operand, folding) => {
                (folding.reducer, folding.min_count as u64, folding.ddof as u64).hash(self);
                self.node(operand)?;
            }
            _ => {}
        }
        Some(())
    }

    /// Twice the root's number, and one more if it has a mask.
    #[inline]
    fn root(&mut self, root: &'a Root) -> Option<usize> {
        let number =
            self.roots.iter().position(|slot| slot.as_ref().is_none_or(|(known, _)| std::ptr::eq(*known, root)))?;
        if self.roots[number].is_none() {
            self.roots[number] = Some((root, root.try_read()?));
            self.spans.push(root.values());
            root.mask().into_iter().for_each(|mask| self.spans.push(mask));
        }
        Some(2 * number + usize::from(root.mask().is_some()))
    }
}

impl Shortcuts {
    pub fn new() -> Self {
        Self([const { None }; SHORTCUTS])
    }

    /// Evaluates a node, if one with the same sketch has been evaluated lately.
    #[inline]
    pub fn evaluate(&mut self, node: &Node, context: &mut Context) -> Option<Result<Array>> {
        let mut sketch = Sketch::new();
        sketch.node(node)?;
        let Shortcut { tokens, plan, words, places } = self.0[sketch.finish() as usize % SHORTCUTS].as_mut()?;
        if sketch.tokens.get()? != &tokens[..] {
            return None;
        }
        places.iter().zip(sketch.values.get()?).for_each(|(&place, &value)| words[place] = value);
        (sketch.spans.items[0].cells, sketch.spans.items[0].length) = (words.as_mut_ptr().cast(), words.len());
        let (compiled, spans) = (plan.compiled.get()?.as_ref().ok()?, sketch.spans.get()?);
        let (mut cells, mut mask) = (None, None);
        let take = |buffer, _: &[i64]| *if cells.is_none() { &mut cells } else { &mut mask } = Some(buffer);
        // SAFETY: these are the words and the roots that describing the node would give, and the roots are guarded.
        if let Err(error) = unsafe { compiled.call(context, [spans, &[]], &plan.layouts, take) } {
            return Some(Err(error));
        }
        Some(Ok(Array::of_root(Root::new(node.dtype, node.size(), cells?, mask), copied(&node.shape))))
    }

    /// Remembers the compiled plan and the words of a node whose roots are guarded.
    pub fn learn(&mut self, node: &Node, plan: &Arc<Plan>, words: &[i64]) -> Option<()> {
        let mut sketch = Sketch::new();
        sketch.node(node)?;
        let (tokens, values) = (sketch.tokens.get()?, sketch.values.get()?);
        let places = plan.key.steps.iter().flat_map(|step| {
            let count = match step.action {
                Action::Constant { .. } => step.dtype.parts(),
                Action::Load { .. } => 1,
                _ => 0,
            };
            (step.first_word as usize..).take(count)
        });
        let places: Vec<usize> = places.collect();
        // A sketch lists a shared node each time that it is used, and a key only once.
        (places.len() == values.len()).then(|| {
            let shortcut = Shortcut { tokens: tokens.into(), plan: plan.clone(), words: words.into(), places };
            self.0[sketch.finish() as usize % SHORTCUTS] = Some(shortcut);
        })
    }
}
