//! Keeps code that has had its turn out of the process's resident set.

use std::ffi::{CStr, c_int, c_void};

/// How the names of the libraries that every executable uses begin.
const SYSTEM_LIBRARIES: [&str; 4] = ["libc.so", "libm.so", "libgcc_s.so", "ld-linux"];

/// Unmaps the code and constants of this executable and of the system's libraries. Each page comes
/// back from the page cache when it is next used, without any breakpoint that a debugger had set in it.
///
/// The kernel maps the neighbours of every page that is touched, so each step of start-up leaves
/// about a megabyte resident, which is more than many programs need for their data.
pub fn release_executable_pages() {
    // SAFETY: the callback has the signature that the loader expects, and keeps no pointer.
    unsafe { libc::dl_iterate_phdr(Some(release), std::ptr::null_mut()) };
}

unsafe extern "C" fn release(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
    // SAFETY: the loader passes a valid description, with a name and that many segments.
    let (path, base, segments) = unsafe {
        let libc::dl_phdr_info { dlpi_name, dlpi_addr, dlpi_phdr, dlpi_phnum, .. } = *object;
        (CStr::from_ptr(dlpi_name), dlpi_addr as usize, std::slice::from_raw_parts(dlpi_phdr, dlpi_phnum.into()))
    };
    let name = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    // The executable has no name. Other libraries may have patched their own code, and are left alone.
    if !name.is_empty() && !SYSTEM_LIBRARIES.iter().any(|library| name.starts_with(library.as_bytes())) {
        return 0;
    }
    // SAFETY: `sysconf` has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let is_read_only =
        |segment: &&libc::Elf64_Phdr| segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W == 0;
    for segment in segments.iter().filter(is_read_only) {
        let start = base + segment.p_vaddr as usize;
        let first = start.next_multiple_of(page);
        let length = (start + segment.p_filesz as usize).saturating_sub(first) / page * page;
        // SAFETY: these whole pages were never writable, so the file holds what they hold.
        unsafe { libc::madvise(std::ptr::without_provenance_mut(first), length, libc::MADV_DONTNEED) };
    }
    0
}
