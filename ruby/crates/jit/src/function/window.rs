//! What becomes of a function's failures while C is calling it, which is each thread's own affair.
//!
//! C cannot be handed an exception. So the first failure is kept for Ruby to raise, and until it is cleared the
//! function does no more work and answers with a stand-in.

use std::cell::RefCell;
use std::ffi::c_void;

use raido_ruby_base::Number;
use raido_runtime::Failure;

/// A C function that is told of a failure, and what it is passed.
#[derive(Clone, Copy)]
pub struct Hook {
    pub address: u64,
    pub data: u64,
}

impl Hook {
    /// # Safety
    /// The address is that of a `void (*)(void *)` that takes this data.
    pub unsafe fn call(self) {
        // SAFETY: the caller's promise.
        unsafe {
            let function = std::mem::transmute::<usize, unsafe extern "C" fn(*mut c_void)>(self.address as usize);
            function(std::ptr::with_exposed_provenance_mut(self.data as usize));
        }
    }
}

pub struct Window {
    function: u64,
    pub failure: Option<Failure>,
    pub stand_in: Number,
    pub hook: Option<Hook>,
}

thread_local! {
    /// A function's last window is its present one.
    static WINDOWS: RefCell<Vec<Window>> = const { RefCell::new(Vec::new()) };
}

fn present(windows: &[Window], function: u64) -> Option<usize> {
    windows.iter().rposition(|window| window.function == function)
}

/// What `look` makes of a function's present window, if it has one.
#[inline]
pub fn peek<R>(function: u64, look: impl FnOnce(&Window) -> Option<R>) -> Option<R> {
    let peek = |windows: &RefCell<Vec<Window>>| {
        let windows = windows.borrow();
        look(&windows[present(&windows, function)?])
    };
    WINDOWS.try_with(peek).ok().flatten()
}

/// Changes a function's present window, which is made if there is none. A thread that is ending has none.
pub fn change<R>(function: u64, change: impl FnOnce(&mut Window) -> R) -> Option<R> {
    let change = |windows: &RefCell<Vec<Window>>| {
        let mut windows = windows.borrow_mut();
        let at = present(&windows, function).unwrap_or_else(|| {
            windows.push(Window { function, failure: None, stand_in: Number::Int(0), hook: None });
            windows.len() - 1
        });
        change(&mut windows[at])
    };
    WINDOWS.try_with(change).ok()
}

/// Opens a window within the present one, whose hook it takes unless it is given its own.
pub fn open(function: u64, stand_in: Number, hook: Option<Hook>) {
    let hook = hook.or_else(|| peek(function, |outer| outer.hook));
    WINDOWS.with_borrow_mut(|windows| windows.push(Window { function, failure: None, stand_in, hook }));
}

pub fn close(function: u64) {
    WINDOWS.with_borrow_mut(|windows| present(windows, function).map(|at| windows.remove(at)));
}
