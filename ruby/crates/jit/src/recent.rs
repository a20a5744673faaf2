//! The few things that have been made for one block, most recently used first.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

const CAPACITY: usize = 32;

/// Items from before this last changed are forgotten.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Makes every list forget its items when it is next used.
pub fn forget_all() {
    GENERATION.fetch_add(1, Relaxed);
}

/// Its lock is never held across a call of Ruby's, so neither the collector nor `fork` finds it taken.
pub struct Recent<T>(Mutex<(u64, Vec<T>)>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::new((0, Vec::new())))
    }
}

impl<T: Clone> Recent<T> {
    #[inline]
    pub fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
        let items = &mut self.current().1;
        let at = items.iter().position(is_wanted)?;
        if at > 0 {
            items[..=at].rotate_right(1);
        }
        Some(items[0].clone())
    }

    pub fn add(&self, item: T) -> T {
        let items = &mut self.current().1;
        items.truncate(CAPACITY - 1);
        items.insert(0, item.clone());
        item
    }

    pub fn each(&self, visit: impl FnMut(&T)) {
        self.lock().1.iter().for_each(visit);
    }

    #[inline]
    fn current(&self) -> MutexGuard<'_, (u64, Vec<T>)> {
        let (mut list, generation) = (self.lock(), GENERATION.load(Relaxed));
        if list.0 != generation {
            *list = (generation, Vec::new());
        }
        list
    }

    fn lock(&self) -> MutexGuard<'_, (u64, Vec<T>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
