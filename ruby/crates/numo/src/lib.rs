//! Numo's and Cumo's methods for the Ruby gem: one implementation, defined once for each [`Namespace`].
//!
//! A module defines its methods with [`narray_methods!`] or [`class_methods!`], on the classes that
//! `namespace.classes(..)` gives. Those that only rearrange other methods, and all of `RObject`, are in Ruby.

/// Defines instance methods, each of the type `fn(NArray, Call) -> Result<Value>`.
macro_rules! narray_methods {
    ($class:expr, { $($($name:literal)|+ => $method:expr),* $(,)? }) => {
        raido_ruby_base::methods!($crate::namespace::NUMO_FACE, $class, {
            $($($name)|+ => |call| $crate::narray::NArray::receive(call, $method)),*
        })
    };
}

/// Defines singleton methods of a class or a `Math` module, each of the type `fn(Class, Call) -> Result<Value>`.
macro_rules! class_methods {
    ($owner:expr, { $($($name:literal)|+ => $method:expr),* $(,)? }) => {{
        let singleton = magnus::Object::singleton_class($owner)?;
        raido_ruby_base::methods!($crate::namespace::NUMO_FACE, singleton, {
            $($($name)|+ => |call| $crate::namespace::Class::receive(call, $method)),*
        })
    }};
}

mod attributes;
mod bits;
mod convert;
mod device;
mod elementwise;
mod filling;
mod formula;
mod index;
mod iteration;
mod linalg;
mod math;
mod namespace;
mod narray;
mod neural;
mod order;
mod products;
mod promotion;
mod random;
mod reductions;
mod views;

use magnus::{Error, Ruby};

use namespace::{CUMO, NUMO, Namespace};

/// Defines `Numo` and its classes.
pub fn define(ruby: &Ruby) -> Result<(), Error> {
    define_namespace(ruby, &NUMO)
}

/// Defines `Cumo` and its classes.
pub fn define_cumo(ruby: &Ruby) -> Result<(), Error> {
    device::find_first(ruby)?;
    define_namespace(ruby, &CUMO)?;
    device::define_cuda(ruby)
}

fn define_namespace(ruby: &Ruby, namespace: &'static Namespace) -> Result<(), Error> {
    namespace.define_classes(ruby)?;
    attributes::define(namespace)?;
    bits::define(namespace);
    convert::define(namespace)?;
    elementwise::define(namespace)?;
    filling::define(namespace)?;
    index::define(namespace);
    iteration::define(namespace)?;
    linalg::define(ruby)?;
    math::define(namespace)?;
    neural::define(namespace);
    order::define(namespace);
    products::define(namespace);
    promotion::define(ruby, namespace)?;
    random::define(namespace)?;
    reductions::define(namespace);
    views::define(namespace);
    Ok(())
}
