//! A kernel, and how it is called.

use raido_ir::Scalar;

/// The name of the one kernel in each source text.
pub const KERNEL_NAME: &str = "raido";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Cuda,
    OpenCl,
}

/// One argument of a launch.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    Scalar(Scalar),
    /// The offset and the strides count cells. `buffer` is any number that tells buffers apart.
    Array { buffer: usize, offset: i64, extents: &'a [i64], strides: &'a [i64] },
}

/// What a kernel's text is specialised to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub group_size: usize,
}

/// How to launch a kernel on some arguments, over a grid of one axis. Its parameters are, in order:
///
/// 1. the status buffer;
/// 2. a scratch buffer of `scratch_bytes`, or any buffer if that is zero;
/// 3. the buffer of each array argument, from its start, which is aligned and padded to 16 bytes;
/// 4. the words that [`Kernel::bind`] gave, as one structure passed by value;
/// 5. in OpenCL alone, a local array of `shared_bytes`. CUDA takes that as its dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    pub variant: Variant,
    pub groups: usize,
    /// Never zero.
    pub shared_bytes: usize,
    /// It saturates where the size overflows.
    pub scratch_bytes: usize,
}

#[derive(Debug)]
pub struct Kernel {
    /// What it does, as a phrase.
    pub strategy: &'static str,
    /// For each argument, whether it is an array whose cells the kernel changes.
    pub writes: Vec<bool>,
    pub can_fail: bool,
}

impl Kernel {
    /// Plans a launch, and fills `words`. There is none where there is no work.
    ///
    /// `serial` is not zero, and differs from that of every launch since the status was last read.
    pub fn bind(&self, _args: &[Argument], _serial: u64, _words: &mut Vec<u64>) -> Option<Launch> {
        None
    }

    /// Complete source text, which includes nothing. Compile CUDA with `--fmad=false`.
    pub fn source(&self, _dialect: Dialect, _variant: Variant) -> String {
        String::new()
    }

    /// A variant of the kind that large dense arrays get, to show or to compile ahead.
    pub fn usual_variant(&self) -> Variant {
        Variant { group_size: 256 }
    }
}
