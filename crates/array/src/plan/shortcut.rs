//! Repeats a recent request without describing it again, which is most of the cost of a tiny one.

use std::hash::Hasher;
use std::sync::Arc;

use raido_runtime::Span;

use super::Plan;
use super::describe::Description;
use super::sketch::Sketch;

const SHORTCUTS: usize = 512;

/// One thread's recent requests, by their sketches.
pub(super) struct Shortcuts(Box<[Option<Box<Shortcut>>]>);

struct Shortcut {
    tokens: Box<[u64]>,
    plan: Arc<Plan>,
    words: Box<[i64]>,
    /// Each word that is one of a sketch's values, and the position of that value.
    places: Box<[[u32; 2]]>,
}

impl Shortcuts {
    pub fn new() -> Self {
        Self((0..SHORTCUTS).map(|_| None).collect())
    }

    /// The plan for a sketch that has been met lately. The sketch's first span is then its words.
    #[inline]
    pub fn find(&mut self, sketch: &mut Sketch) -> Option<&Arc<Plan>> {
        let Shortcut { tokens, plan, words, places } = self.0[sketch.finish() as usize % SHORTCUTS].as_deref_mut()?;
        // For a few tokens this is quicker than the library's comparison of bytes.
        if !sketch.tokens.iter().eq(&**tokens) {
            return None;
        }
        places.iter().for_each(|&[word, value]| words[word as usize] = sketch.values[value as usize]);
        sketch.spans[0] = Span { cells: words.as_mut_ptr().cast(), length: words.len(), cell_bytes: 8 };
        Some(plan)
    }

    /// Remembers the plan of a request, given its sketch and its description under the same guards.
    pub fn learn(&mut self, sketch: &Sketch, description: &Description<'_>, plan: &Arc<Plan>) {
        let places = description.leaves.iter().flat_map(|&(leaf, step)| {
            let sketched = sketch.nodes.iter().find(|&&(node, _)| std::ptr::eq(node, leaf));
            let (first_word, first_value) = (plan.key.step(step).first_word, sketched.expect("leaves are listed").1);
            (0..leaf.value_count()).map(move |part| [first_word + part, first_value + part])
        });
        let (tokens, words) = (sketch.tokens[..].into(), description.words[..].into());
        let shortcut = Shortcut { tokens, plan: plan.clone(), words, places: places.collect() };
        self.0[sketch.finish() as usize % SHORTCUTS] = Some(shortcut.into());
    }
}
