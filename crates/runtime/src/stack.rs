//! How deep generated code may recurse on the current thread.

use std::mem::MaybeUninit;

/// The most stack that is kept for the frames below the last check.
const RESERVE: usize = 8 << 20;

thread_local! {
    static LIMIT: u64 = bounds().map_or(0, |(lowest, size)| (lowest + (size / 8).min(RESERVE)) as u64);
}

/// The address below which a recursive function must fail.
#[inline]
pub(crate) fn limit() -> u64 {
    LIMIT.with(|&limit| limit)
}

/// The lowest address and the size of this thread's stack.
fn bounds() -> Option<(usize, usize)> {
    let mut attributes = MaybeUninit::uninit();
    let (mut lowest, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after the first call has filled them in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (status == 0).then_some((lowest.addr(), size))
    }
}
