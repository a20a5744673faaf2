//! Keeps code that has had its turn out of the process's resident set.

use std::ffi::{c_int, c_void};

/// Unmaps the pages of this executable's code and constants; each comes back from the page cache when next used.
///
/// The kernel maps the neighbours of every page that is touched, so start-up leaves megabytes of a
/// large executable resident, which is more than many programs need for their data.
pub fn release_executable_pages() {
    // SAFETY: the callback has the signature that the loader expects, and keeps no pointer.
    unsafe { libc::dl_iterate_phdr(Some(release_first), std::ptr::null_mut()) };
}

/// The first object that the loader lists is the executable; a non-zero result ends the listing.
unsafe extern "C" fn release_first(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
    // SAFETY: the loader passes a valid description, with that many segments; `sysconf` has no preconditions.
    let (base, segments, page) = unsafe {
        let segments = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
        ((*object).dlpi_addr as usize, segments, libc::sysconf(libc::_SC_PAGESIZE) as usize)
    };
    for segment in
        segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W == 0)
    {
        let start = base + segment.p_vaddr as usize;
        let (first, end) = (start.next_multiple_of(page), (start + segment.p_filesz as usize) / page * page);
        // SAFETY: these whole pages were never writable, so the file holds what they hold.
        unsafe {
            libc::madvise(std::ptr::without_provenance_mut(first), end.saturating_sub(first), libc::MADV_DONTNEED)
        };
    }
    1
}
