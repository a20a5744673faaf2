//! One mapping of address space, from which large blocks are cut.

use std::collections::BTreeMap;

pub(super) const HUGE_PAGE: usize = 2 << 20;
/// A heap up to this size stays on ordinary pages: the TLB covers it anyway, and rounding up would double it.
const MODEST: usize = 2 * HUGE_PAGE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub start: usize,
    pub len: usize,
}

impl Extent {
    /// Chooses a size of page. A kernel without huge pages refuses, harmlessly.
    fn advise(self, size: std::ffi::c_int) {
        // SAFETY: advice on the size of pages leaves their contents alone.
        unsafe { libc::madvise(std::ptr::with_exposed_provenance_mut(self.start), self.len, size) };
    }
}

/// Offsets count from `base`, its first huge page.
pub(super) struct Region {
    mapping: Extent,
    base: usize,
    /// The length of the free stretch at each offset. No two touch.
    free: BTreeMap<usize, usize>,
    /// For each huge page, whether a block has covered it since the system last had it back.
    resident: Vec<bool>,
    /// Whether the pages that are touched from now on are huge ones.
    is_huge: bool,
}

impl Region {
    pub fn map(len: usize) -> Option<Self> {
        let len = len.checked_next_multiple_of(HUGE_PAGE)?;
        let padded = len.checked_add(HUGE_PAGE)?;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a fresh anonymous mapping disturbs no other memory.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), padded, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return None;
        }
        let mapping = Extent { start: start.expose_provenance(), len: padded };
        mapping.advise(libc::MADV_NOHUGEPAGE);
        let base = mapping.start.next_multiple_of(HUGE_PAGE);
        Some(Self {
            mapping,
            base,
            free: BTreeMap::from([(0, len)]),
            resident: vec![false; len / HUGE_PAGE],
            is_huge: false,
        })
    }

    fn len(&self) -> usize {
        self.resident.len() * HUGE_PAGE
    }

    pub fn holds(&self, extent: Extent) -> bool {
        (self.base..self.base + self.len()).contains(&extent.start)
    }

    /// Cuts `len` bytes from the first stretch that has them, and adds what becomes resident to `resident`.
    pub fn cut(&mut self, len: usize, resident: &mut usize) -> Option<Extent> {
        let (&offset, &room) = self.free.iter().find(|&(_, &room)| room >= len)?;
        self.free.remove(&offset);
        if room > len {
            self.free.insert(offset + len, room - len);
        }
        if offset + len > MODEST && !std::mem::replace(&mut self.is_huge, true) {
            self.mapping.advise(libc::MADV_HUGEPAGE);
        }
        let covered = &mut self.resident[offset / HUGE_PAGE..(offset + len).div_ceil(HUGE_PAGE)];
        *resident += HUGE_PAGE * covered.iter().filter(|&&was_resident| !was_resident).count();
        covered.fill(true);
        Some(Extent { start: self.base + offset, len })
    }

    pub fn put_back(&mut self, extent: Extent) {
        let offset = extent.start - self.base;
        let len = extent.len + self.free.remove(&(offset + extent.len)).unwrap_or(0);
        match self.free.range_mut(..offset).next_back() {
            Some((&before, room)) if before + *room == offset => *room += len,
            _ => drop(self.free.insert(offset, len)),
        }
    }

    /// Gives free huge pages back, the highest first, until `resident` is within `limit`.
    pub fn shrink(&mut self, resident: &mut usize, limit: usize) {
        for (&offset, &len) in self.free.iter().rev() {
            for page in (offset.div_ceil(HUGE_PAGE)..(offset + len) / HUGE_PAGE).rev() {
                if *resident <= limit {
                    return;
                }
                if std::mem::take(&mut self.resident[page]) {
                    let start = std::ptr::with_exposed_provenance_mut(self.base + page * HUGE_PAGE);
                    // SAFETY: no block covers this page.
                    unsafe { libc::madvise(start, HUGE_PAGE, libc::MADV_DONTNEED) };
                    *resident -= HUGE_PAGE;
                }
            }
        }
    }

    pub fn is_unused(&self) -> bool {
        self.free.get(&0) == Some(&self.len()) && !self.resident.contains(&true)
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: a region is dropped only when it holds no block.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.mapping.start), self.mapping.len) };
    }
}
