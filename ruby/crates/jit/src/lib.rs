//! Ruby blocks as kernels for the Ruby gem: everything between a call and the block compiler.
//!
//! A call finds its block's site, reads the captures, and describes them as a signature. The plan for that
//! signature is a compiled kernel and a list of what to pass it. An invocation then runs it on the arrays' own memory.

#![allow(unsafe_code, reason = "kernels are called on the memory of arrays, and by C")]

mod broadcast;
mod captures;
mod contract;
mod error;
mod extent;
mod function;
mod invocation;
mod loops;
mod operand;
mod plan;
mod recent;
mod settings;
mod site;

use magnus::{Error, Module, Object, RModule, Ruby};
use raido_ruby_base::{Pinned, methods, nil};
use raido_ruby_carray::{CARRAY, FACE};

static NATIVE: Pinned = Pinned::new();

/// `Raido::Native`, where the extension and the gem's Ruby code find each other.
fn native() -> RModule {
    RModule::from_value(NATIVE.get()).expect("the module has been pinned")
}

/// Defines the classes and methods, after those of CArray.
pub fn define(ruby: &Ruby) -> Result<(), Error> {
    let native = NATIVE.set(ruby.define_module("Raido")?.define_module("Native")?);
    let carray = CARRAY.class();
    let jit = carray.define_module("JIT")?;
    captures::GENERATOR.set(carray.define_class("Rng", ruby.class_object())?);
    error::define(ruby, jit)?;
    site::define(ruby)?;
    plan::define(ruby, jit)?;
    settings::define(jit)?;
    function::define(ruby, carray, jit, native)?;
    methods!(FACE, carray.singleton_class()?, {
        "jit_for" => loops::jit_for,
        "jit_each" => loops::jit_each,
        "jit_map" => loops::jit_map,
        "jit_stencil" => loops::jit_stencil,
        "jit_contract" => contract::jit_contract,
    });
    methods!(FACE, jit.define_module("Target")?, { "jit_init" => loops::jit_init });
    methods!(FACE, jit.singleton_class()?, { "contraction_of" => contract::contraction_of });
    methods!(FACE, native.singleton_class()?, {
        "check_block" => site::check_block,
        "compile" => loops::compile,
        "contract_all" => contract::contract_all,
        "forget_kernels" => |_| {
            recent::forget_all();
            Ok(nil())
        },
    });
    Ok(())
}
