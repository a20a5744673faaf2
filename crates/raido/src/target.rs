//! Which vector instructions this processor has, and which are asked for.

use crate::{Error, Target};

/// Every target, the fastest first.
pub const TARGETS: [Target; 3] = Target::ALL;

/// The name that `RAIDO_TARGET` knows it by.
pub fn target_name(target: Target) -> &'static str {
    target.name()
}

pub(crate) fn named(name: &str) -> Option<Target> {
    TARGETS.into_iter().find(|&target| target_name(target) == name)
}

/// Whether this processor can run the target's code.
pub fn runs_here(target: Target) -> bool {
    target.runs_here()
}

pub(crate) fn fastest_here() -> Target {
    TARGETS.into_iter().find(|&target| runs_here(target)).unwrap_or(Target::Portable)
}

/// The target that `RAIDO_TARGET` names, or else the fastest that runs here.
pub(crate) fn from_environment() -> Result<Target, Error> {
    Ok(asked_for()?.unwrap_or_else(fastest_here))
}

/// The target that `RAIDO_TARGET` names, if it is set.
pub(crate) fn asked_for() -> Result<Option<Target>, Error> {
    match std::env::var_os("RAIDO_TARGET").filter(|name| !name.is_empty()) {
        None => Ok(None),
        Some(name) => named(&name.to_string_lossy()).map(Some).ok_or_else(|| {
            let known = TARGETS.map(target_name).join(", ");
            Error::Usage(format!("RAIDO_TARGET is `{}`, but the targets are {known}", name.display()))
        }),
    }
}
