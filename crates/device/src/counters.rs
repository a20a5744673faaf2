//! Counts what decides a device's speed, so that tests need no stopwatch.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Relaxed);
    }
}

macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Default)]
        pub(crate) struct Counters {
            $(pub $name: Counter,)*
        }

        impl Counters {
            pub fn read(&self) -> Counts {
                Counts { $($name: self.$name.0.load(Relaxed),)* }
            }
        }

        /// What a device has done for all threads. The difference of two readings is what it has done between them.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Counts {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Counts {
            /// Each count with its name.
            pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
                [$((stringify!($name), self.$name),)*].into_iter()
            }
        }

        impl std::ops::Sub for Counts {
            type Output = Self;

            fn sub(self, earlier: Self) -> Self {
                Self { $($name: self.$name - earlier.$name,)* }
            }
        }
    };
}

counts! {
    /// Of Raido's own kernels.
    launches,
    /// Matrix products by cuBLAS.
    library_calls,
    /// Parts of programs that have run on the host instead.
    host_calls,
    uploads,
    uploaded_bytes,
    /// Each has waited for the device.
    downloads,
    downloaded_bytes,
    /// Waits to learn whether a kernel's check has failed.
    status_reads,
    /// Those that the pool could not serve.
    allocations,
    /// Compiled, or loaded from the cache.
    kernels_built,
}
