//! Why a device could not be opened, or could not do its work.

use raido_runtime::Failure;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A driver, a library or a device is not there.
    #[error("{0}")]
    Missing(String),
    #[error("a GPU driver cannot be used after `fork`: fork before the first use of a device, or start a new process")]
    Forked,
    #[error("out of memory on {device}: cannot allocate {wanted} bytes, with {used} of {limit} in use")]
    OutOfMemory { device: String, wanted: usize, used: usize, limit: usize },
    /// An option, or a variable of the environment, has a value that cannot be used.
    #[error("{0}")]
    Setting(String),
    /// The driver has refused a call, or has reported the fault of an earlier one.
    #[error("{0}")]
    Driver(String),
    /// The compiler's messages about a kernel.
    #[error("the GPU's compiler rejects a kernel: {0}")]
    Rejected(String),
    /// One of the program's checks has failed, or the call has been cancelled.
    #[error("{0}")]
    Failed(#[from] Failure),
}

/// Names the step that a driver's error belongs to.
pub(crate) trait Doing<T> {
    fn doing(self, action: &str) -> Result<T>;
}

impl<T, E: std::fmt::Display> Doing<T> for Result<T, E> {
    #[inline]
    fn doing(self, action: &str) -> Result<T> {
        self.map_err(|cause| Error::Driver(format!("the GPU driver cannot {action}: {cause}")))
    }
}
