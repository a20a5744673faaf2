//! Lets AddressSanitizer see the bounds of blocks, in a process that has it loaded.
//!
//! Size classes, free lists and the heap of pages would hide an overrun or a use after `free` from it. So there
//! each block is an allocation of the C library's, which ends with the last cell.

use std::ffi::c_void;
use std::sync::OnceLock;

use crate::abi::CELLS;

type Poison = unsafe extern "C" fn(*const c_void, usize);

#[derive(Clone, Copy)]
pub(super) struct Sanitizer(Poison);

impl Sanitizer {
    #[inline]
    pub fn loaded() -> Option<Self> {
        static LOADED: OnceLock<Option<Sanitizer>> = OnceLock::new();
        *LOADED.get_or_init(|| {
            // SAFETY: the name is a C string, and the function of that name has this type. Null is `None`.
            unsafe {
                let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"__asan_poison_memory_region".as_ptr());
                std::mem::transmute::<*mut c_void, Option<Poison>>(symbol).map(Self)
            }
        })
    }

    /// The address of a header and then `bytes` bytes, which `libc::free` takes back.
    #[cold]
    pub fn allocate(self, bytes: usize) -> Option<usize> {
        let mut start = std::ptr::null_mut();
        // SAFETY: it only writes the pointer.
        let status = unsafe { libc::posix_memalign(&mut start, CELLS, bytes.checked_add(CELLS)?) };
        (status == 0).then(|| start.expose_provenance())
    }

    /// Forbids instrumented code the bytes from `start` to `end`, which lie within what [`Self::allocate`] gave.
    pub fn forbid(self, start: usize, end: usize) {
        // SAFETY: it only changes the sanitizer's own record of those bytes.
        unsafe { (self.0)(std::ptr::with_exposed_provenance(start), end - start) };
    }
}
