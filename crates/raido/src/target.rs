//! Which vector instructions this processor has, and which are asked for.

use crate::{Error, Target};

/// Every target, the fastest first.
pub const TARGETS: [Target; 3] = [Target::Avx512, Target::Avx2, Target::Portable];

/// The name that `RAIDO_TARGET` knows it by.
pub fn target_name(target: Target) -> &'static str {
    match target {
        Target::Avx512 => "avx512",
        Target::Avx2 => "avx2",
        Target::Portable => "portable",
    }
}

pub(crate) fn named(name: &str) -> Option<Target> {
    TARGETS.into_iter().find(|&target| target_name(target) == name)
}

/// Whether this processor can run the target's code.
#[cfg(target_arch = "x86_64")]
pub fn runs_here(target: Target) -> bool {
    macro_rules! has {
        ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
    }
    match target {
        Target::Avx512 => has!("avx512f", "avx512vl", "avx512dq", "avx512bw") && runs_here(Target::Avx2),
        Target::Avx2 => has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt"),
        Target::Portable => true,
    }
}

/// Whether this processor can run the target's code.
#[cfg(not(target_arch = "x86_64"))]
pub fn runs_here(target: Target) -> bool {
    target == Target::Portable
}

pub(crate) fn fastest_here() -> Target {
    TARGETS.into_iter().find(|&target| runs_here(target)).unwrap_or(Target::Portable)
}

/// The target that `RAIDO_TARGET` names, or else the fastest that runs here.
pub(crate) fn from_environment() -> Result<Target, Error> {
    match std::env::var_os("RAIDO_TARGET").filter(|name| !name.is_empty()) {
        None => Ok(fastest_here()),
        Some(name) => named(&name.to_string_lossy()).ok_or_else(|| {
            let known = TARGETS.map(target_name).join(", ");
            Error::Usage(format!("RAIDO_TARGET is `{}`, but the targets are {known}", name.display()))
        }),
    }
}
