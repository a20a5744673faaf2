//! Which vector instructions this processor has, and which are asked for.

use crate::{Error, Target};

pub(crate) fn named(name: &str) -> Option<Target> {
    Target::ALL.into_iter().find(|&target| target.name() == name)
}

pub(crate) fn fastest_here() -> Target {
    Target::ALL.into_iter().find(|&target| target.runs_here()).unwrap_or(Target::Portable)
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
            let known = Target::ALL.map(Target::name).join(", ");
            Error::Usage(format!("RAIDO_TARGET is `{}`, but the targets are {known}", name.display()))
        }),
    }
}
