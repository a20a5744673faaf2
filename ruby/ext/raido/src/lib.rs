//! The native extension of the Ruby gem. Each face defines its classes when its own file is required.

mod gradient;
mod npy;
mod program;
mod replace;
mod results;

use magnus::{Error, Ruby, function, prelude::*};

/// The collector frees arrays by the thousand, which the C library's allocator is slow to take back.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    raido_ruby_base::define(ruby)?;
    let raido = ruby.define_module("Raido")?;
    let native = raido.define_module("Native")?;
    program::define(ruby, raido, native)?;
    gradient::define(native.singleton_class()?);
    npy::define(native.singleton_class()?);
    replace::define(native.singleton_class()?);
    #[cfg(feature = "carray")]
    native.define_singleton_method("define_carray", function!(raido_ruby_carray::define, 0))?;
    #[cfg(feature = "jit")]
    native.define_singleton_method("define_jit", function!(raido_ruby_jit::define, 0))?;
    #[cfg(feature = "numo")]
    native.define_singleton_method("define_numo", function!(raido_ruby_numo::define, 0))?;
    #[cfg(feature = "numo")]
    native.define_singleton_method("define_cumo", function!(raido_ruby_numo::define_cumo, 0))?;
    Ok(())
}
