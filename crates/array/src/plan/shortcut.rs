//! Repeats a recent request without describing it again, which is most of the cost of a tiny one.

use std::hash::Hasher;
use std::sync::Arc;

use raido_runtime::Span;

use super::Plan;
use super::describe::Description;
use super::sketch::Sketch;
use crate::layout::Shape;

const PAIRS: usize = 512;

/// One thread's recent requests, by their sketches. Two that have one hash do not drive each other out.
pub(super) struct Shortcuts(Box<[[Option<Box<Shortcut>>; 2]]>);

pub(super) struct Shortcut {
    tokens: Box<[u64]>,
    pub plan: Arc<Plan>,
    words: Box<[i64]>,
    places: Box<[Place]>,
    /// That of a named formula's result.
    pub shape: Shape,
}

/// A word that follows one of a sketch's values, at a constant distance.
struct Place {
    word: u32,
    value: u32,
    distance: i64,
}

/// The value of a sketch that a leaf's first word follows, and the distance from it.
pub(super) type Origin = (u32, i64);

impl Shortcuts {
    pub fn new() -> Self {
        Self((0..PAIRS).map(|_| [None, None]).collect())
    }

    /// The shortcut for a sketch that has been met lately. The sketch's first span is then its words.
    #[inline]
    pub fn find(&mut self, sketch: &mut Sketch) -> Option<&Shortcut> {
        let mut pair = self.0[sketch.finish() as usize % PAIRS].iter_mut().flatten();
        // For a few tokens this is quicker than the library's comparison of bytes.
        let shortcut = pair.find(|shortcut| sketch.tokens.iter().eq(&*shortcut.tokens))?;
        for &Place { word, value, distance } in &shortcut.places {
            shortcut.words[word as usize] = sketch.values[value as usize].wrapping_add(distance);
        }
        let words = &mut shortcut.words;
        sketch.spans[0] = Span { cells: words.as_mut_ptr().cast(), length: words.len(), cell_bytes: 8 };
        Some(shortcut)
    }

    /// Remembers the plan of a request, given its sketch and its description under the same guards. There is an
    /// origin for each of the description's leaves, but for those that never change.
    pub fn learn(
        &mut self,
        sketch: &Sketch,
        description: &Description<'_>,
        origins: impl Iterator<Item = Option<Origin>>,
        plan: &Arc<Plan>,
        shape: Shape,
    ) {
        let mut places = Vec::new();
        for (&(leaf, step), origin) in description.leaves.iter().zip(origins) {
            let (Some((value, distance)), word) = (origin, plan.key.step(step).first_word) else { continue };
            places.extend((0..leaf.value_count()).map(|part| Place {
                word: word + part,
                value: value + part,
                distance,
            }));
        }
        let (tokens, words) = (sketch.tokens[..].into(), description.words[..].into());
        let shortcut = Shortcut { tokens, plan: plan.clone(), words, places: places.into(), shape };
        let [newer, older] = &mut self.0[sketch.finish() as usize % PAIRS];
        *older = newer.replace(shortcut.into());
    }
}
