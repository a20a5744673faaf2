//! CArray's methods for the Ruby gem.

use magnus::{Error, Ruby};

/// Defines the classes and methods.
pub fn define(_ruby: &Ruby) -> Result<(), Error> {
    Ok(())
}
