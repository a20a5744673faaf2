//! A compiled block, and how to call it.

use raido_array::DType;
use raido_ir::Program;

use crate::{CaptureId, InnerLoops};

/// A program whose one entry point takes the `words` as an array of `i64`, and then the `spans`.
///
/// All of them are borrowed arrays of one axis, whose lengths count scalars: two for a complex cell. It
/// returns nothing, and writes the host's memory in place, so that a failure leaves the earlier writes there.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Not yet optimised.
    pub program: Program,
    pub words: Vec<Word>,
    pub spans: Vec<Span>,
    /// The captured arrays that it may write.
    pub written: Vec<CaptureId>,
    /// What the host allocates for the block's values, unless they go to a captured array.
    pub output: Option<Output>,
    /// `None` if the words do not bound an iteration's time, as with `while`, recursion or a foreign call.
    pub inner_loops: Option<InnerLoops>,
    /// A line for each loop: whether its iterations are independent, and if not, why.
    pub explanation: String,
}

/// A new row-major array, of which the kernel writes every cell, and every cell of the mask.
///
/// It has the loop's shape; for a contraction that of [`crate::Contraction::free`], and for a function one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    pub dtype: DType,
    pub is_masked: bool,
}

/// One 64-bit argument. Offsets and strides count cells, in an array and in its mask alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    /// How many iterations an axis of the loop has. Never negative.
    Count(usize),
    /// The first index along an axis of `jit_for`.
    First(usize),
    /// The step along an axis of `jit_for`.
    Step(usize),
    /// A captured integer, a boolean as 0 or 1, or the bits of an `f64`: a complex number's real part.
    Scalar(CaptureId),
    Imaginary(CaptureId),
    /// Of an array and an axis.
    Extent(CaptureId, usize),
    Stride(CaptureId, usize),
    /// Where a strided array's first cell lies in its span.
    Offset(CaptureId),
    /// Of a [`crate::Capture::Extern`].
    Address(CaptureId),
    /// A function's argument, as `Scalar` is: a `float` comes as an `f64`, and a pointer as its address.
    Argument(usize),
    ArgumentImaginary(usize),
    /// The address of a [`Printer`].
    Printer,
}

/// Calls C's `printf` with a format that has been checked and has at most one conversion, and flushes.
/// `bits` are those of a `double` or of a `long long`.
pub type Printer = unsafe extern "C" fn(format: *const std::ffi::c_char, bits: u64, is_float: bool);

/// One array argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    /// Memory that holds all of an array's cells, or the four `u64` of a generator's state.
    Cells(CaptureId),
    /// The same for its mask, which the host makes first if the array has none.
    Mask(CaptureId),
    Output,
    OutputMask,
    /// What a function's typed pointer points to: null and empty for NULL, [`UNKNOWN_LENGTH`] long from C.
    Pointee(usize),
}

/// The length of what a foreign caller's pointer points to.
pub const UNKNOWN_LENGTH: usize = 1 << 56;
