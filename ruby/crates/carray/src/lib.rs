//! The CArray face of the Ruby gem: its conventions, as tables over the engine's operations.
//!
//! A `CScalar` holds an array without axes, and looks like one of shape `[1]` through [`array`] and its kin.
//! A view holds the engine's view and remembers its parent; a lazy array holds an expression.

mod classes;
mod convert;
mod create;
mod device;
mod elementwise;
mod gather;
mod index;
mod iterate;
mod library;
mod masks;
mod operand;
mod query;
pub mod store;
pub mod types;
mod view;

use magnus::{Error, Ruby};

pub use classes::{CARRAY, DATA_TYPE_ERROR, FACE, Kind, array, expr, is_scalar, wrap, wrap_view, writable};
pub use operand::{Operand, axis, strict_integer};

/// Defines the classes and their native methods.
pub fn define(ruby: &Ruby) -> Result<(), Error> {
    let class = classes::define(ruby)?;
    create::define(ruby, class)?;
    convert::define(class)?;
    query::define(class);
    index::define(class);
    view::define(class);
    gather::define(class)?;
    device::define(class);
    masks::define(class);
    elementwise::define(class)?;
    iterate::define(class);
    library::define(ruby, class)?;
    Ok(())
}
