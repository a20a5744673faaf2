//! The process's heap of large blocks, on huge pages.
//!
//! Blocks are cut from a few big mappings, lowest address first, and freed ones merge. A loop or a
//! repeated call therefore reuses the same resident pages even where its sizes vary, and faults
//! none in. Free pages go back to the system where they lift the resident size well over the most that
//! has been live in the last second or two.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::block::SMALL;
use super::capacity;
use super::region::{Extent, HUGE_PAGE, Region};

const PAGE: usize = 4 << 10;
/// The address space that is asked for at a time. It costs nothing until it is touched.
const REGION: usize = 1 << 30;
/// What may stay resident beyond the live peak and a quarter of it.
const SLACK: usize = 2 * HUGE_PAGE;
/// Free pages up to this many bytes are not worth giving back.
const RESERVE: usize = 8 * HUGE_PAGE;
/// The peak is forgotten after one or two of these.
const MEMORY_SPAN: Duration = Duration::from_secs(1);
/// The results of one call, whose pages are kept for the next.
const USUAL_RESULTS: usize = 4;
/// Successive blocks start this much further into their first page, so that the same index
/// of several arrays falls in different cache sets and loads do not seem to depend on stores.
const STAGGER: usize = 7 * 256;

pub(crate) struct Pages {
    regions: Vec<Region>,
    live: usize,
    peak: usize,
    /// The peak since the last [`Self::age`].
    recent_peak: usize,
    resident: usize,
    stagger: usize,
    dropped: Dropped,
    /// Whether a thread is ageing the heap.
    pub is_watched: bool,
}

/// The results that a host has dropped, and whose room has not been used again.
struct Dropped {
    bytes: usize,
    largest: usize,
}

static PAGES: Mutex<Pages> = Mutex::new(Pages::new());

pub(crate) fn lock() -> MutexGuard<'static, Pages> {
    crate::fork::prepare();
    crate::lock(&PAGES)
}

pub(super) fn free(extent: Extent) {
    let mut pages = lock();
    pages.free(extent);
    if pages.has_excess() && !pages.is_watched {
        let builder = std::thread::Builder::new().name("raido-memory".into()).stack_size(64 << 10);
        pages.is_watched = builder.spawn(watch).is_ok();
    }
}

fn watch() {
    loop {
        std::thread::sleep(MEMORY_SPAN);
        let mut pages = lock();
        pages.age();
        if !pages.has_excess() {
            return pages.is_watched = false;
        }
    }
}

/// Gives the system back the pages that are kept for later calls.
pub fn release_free_pages() {
    lock().trim();
}

/// For a host that drops each result as soon as it is done with it, and whose users watch the resident size.
/// Once it has dropped more than one call would use again, the rest goes back to the system at once.
#[inline]
pub fn note_dropped_result(bytes: usize) {
    if bytes > SMALL {
        lock().note_dropped(bytes);
    }
}

impl Pages {
    const fn new() -> Self {
        Self {
            regions: Vec::new(),
            live: 0,
            peak: 0,
            recent_peak: 0,
            resident: 0,
            stagger: 0,
            dropped: Dropped { bytes: 0, largest: 0 },
            is_watched: false,
        }
    }

    /// An extent, and an address in it that is aligned to a cache line and has `bytes` after it.
    pub fn allocate(&mut self, bytes: usize) -> Option<(Extent, usize)> {
        let len = bytes.checked_add(PAGE)?.checked_next_multiple_of(PAGE)?;
        let live = self.live.checked_add(len)?;
        // The kernel promises more than it has, and kills the process that takes it at its word.
        if live > self.peak && !capacity::holds(live) {
            return None;
        }
        let found = self.regions.iter_mut().find_map(|region| region.cut(len, &mut self.resident));
        let extent = found.or_else(|| self.grow(len))?;
        self.live = live;
        self.peak = self.peak.max(live);
        self.recent_peak = self.recent_peak.max(live);
        self.dropped = Dropped { bytes: self.dropped.bytes.saturating_sub(len), largest: 0 };
        self.shrink_to_peak();
        self.stagger = (self.stagger + STAGGER) % PAGE;
        Some((extent, extent.start + self.stagger))
    }

    fn grow(&mut self, len: usize) -> Option<Extent> {
        let mut region = Region::map(len.max(REGION)).or_else(|| {
            // Address space is capped, so hold no more of it than is needed.
            self.shrink(0);
            Region::map(len)
        })?;
        let extent = region.cut(len, &mut self.resident);
        self.regions.push(region);
        extent
    }

    fn free(&mut self, extent: Extent) {
        let region = self.regions.iter_mut().find(|region| region.holds(extent));
        region.expect("an extent lies in a region").put_back(extent);
        self.live -= extent.len;
    }

    fn shrink(&mut self, limit: usize) {
        if self.resident > limit {
            self.regions.iter_mut().rev().for_each(|region| region.shrink(&mut self.resident, limit));
            self.regions.retain(|region| !region.is_unused());
        }
    }

    fn shrink_to_peak(&mut self) {
        self.shrink(self.peak + self.peak / 4 + SLACK);
    }

    fn has_excess(&self) -> bool {
        self.peak - self.live > RESERVE
    }

    fn age(&mut self) {
        self.peak = std::mem::replace(&mut self.recent_peak, self.live);
        self.shrink_to_peak();
    }

    fn note_dropped(&mut self, bytes: usize) {
        let (total, largest) = (self.dropped.bytes.saturating_add(bytes), self.dropped.largest.max(bytes));
        let kept = total.min(RESERVE.max(largest.saturating_mul(USUAL_RESULTS)));
        self.dropped = Dropped { bytes: kept, largest };
        self.shrink(self.resident.saturating_sub(total - kept));
    }

    /// Gives all free pages back to the system, and forgets the peak.
    fn trim(&mut self) {
        self.shrink(0);
        (self.peak, self.recent_peak) = (self.live, self.live);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: usize = 1 << 20;

    #[test]
    fn phases_of_different_sizes_share_their_pages() {
        let mut pages = Pages::new();
        let (whole, _) = pages.allocate(41 * MB).unwrap();
        pages.free(whole);
        let resident = pages.resident;
        let parts: Vec<_> = (0..10).map(|_| pages.allocate(4 * MB).unwrap().0).collect();
        [3, 1, 2, 0, 9, 5, 4, 8, 6, 7].into_iter().for_each(|part| pages.free(parts[part]));
        assert_eq!(pages.allocate(41 * MB).unwrap().0, whole);
        assert_eq!(pages.resident, resident);
    }

    #[test]
    fn fragmentation_keeps_the_resident_size_near_the_live_peak() {
        let mut pages = Pages::new();
        for size in 100..140 {
            let (big, _) = pages.allocate(size * MB).unwrap();
            let (pin, _) = pages.allocate(size * MB / 2).unwrap();
            pages.free(big);
            let (bigger, _) = pages.allocate((size + 1) * MB).unwrap();
            assert!(pages.resident <= pages.peak * 5 / 4 + SLACK);
            pages.free(pin);
            pages.free(bigger);
        }
        pages.trim();
        assert_eq!((pages.resident, pages.regions.len()), (0, 0));
    }

    #[test]
    fn pages_stay_while_they_are_used_and_no_longer() {
        let mut pages = Pages::new();
        for _ in 0..3 {
            let (extent, _) = pages.allocate(100 * MB).unwrap();
            pages.free(extent);
            pages.age();
            assert!(pages.has_excess() && pages.resident > 100 * MB);
        }
        pages.age();
        assert!(!pages.has_excess() && pages.resident <= SLACK);
    }

    #[test]
    fn only_a_few_dropped_results_are_kept() {
        let mut pages = Pages::new();
        let resident_after = |pages: &mut Pages, sizes: &[usize]| {
            let results: Vec<_> = sizes.iter().map(|size| pages.allocate(size * MB).unwrap().0).collect();
            for extent in results {
                pages.note_dropped(extent.len);
                pages.free(extent);
            }
            pages.resident / MB
        };
        assert!((0..3).all(|_| resident_after(&mut pages, &[80, 80, 1]) > 160));
        pages = Pages::new();
        assert!(resident_after(&mut pages, &[8; 30]) <= 8 * (USUAL_RESULTS + 1));
    }

    #[test]
    fn equal_arrays_start_in_different_cache_sets() {
        let mut pages = Pages::new();
        let offsets: std::collections::HashSet<_> = (0..16).map(|_| pages.allocate(MB).unwrap().1 % PAGE).collect();
        assert_eq!(offsets.len(), 16);
        assert!(offsets.iter().all(|offset| offset % 64 == 0));
    }

    #[test]
    fn more_than_the_machine_has_is_refused() {
        let mut pages = Pages::new();
        assert_eq!(pages.allocate(capacity::bytes()), None);
        assert_eq!(pages.allocate(usize::MAX - 9), None);
    }
}
