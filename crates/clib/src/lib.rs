//! Writes a program as a C library with Futhark's API: one C file, its header and a manifest.
//!
//! The API is written once, in the `c` folder, over descriptions of the types. This crate adds those descriptions,
//! a typed function of one statement for each operation, and the code generator's text under names of its own.

mod api;
mod names;
mod namespace;
mod source;
mod tables;

use std::collections::BTreeSet;

use raido_codegen::Target;
use raido_futhark::exports::Exports;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// One translation unit of the code generator's.
pub struct Unit {
    pub text: String,
    /// How many entry points it has.
    pub entries: usize,
}

/// What runs the entry points.
pub enum Engine {
    /// With several forms, the library chooses one when a context is made.
    Cpu { threaded: bool, forms: Vec<(Target, Unit)> },
    /// `program` is the text of the optimised IR, for the shared library of `raido-clib-gpu`.
    Gpu { api: &'static str, program: String },
}

pub struct Contents<'a> {
    pub exports: &'a Exports,
    pub engine: Engine,
    /// Portable code whose entry points take and give nothing. Making a context fails if one of them does.
    pub constant_checks: Option<Unit>,
}

pub struct Library {
    pub source: String,
    pub header: String,
    pub manifest: String,
}

impl Engine {
    fn backend(&self) -> &'static str {
        match self {
            Self::Cpu { threaded: false, .. } => "c",
            Self::Cpu { threaded: true, .. } => "multicore",
            Self::Gpu { api, .. } => api,
        }
    }

    /// The part of the header that is not for every back end.
    fn declarations(&self) -> &'static str {
        match self {
            Self::Cpu { threaded: false, .. } => "",
            Self::Cpu { threaded: true, .. } => include_str!("../c/api_multicore.h"),
            Self::Gpu { .. } => include_str!("../c/api_gpu.h"),
        }
    }
}

impl Contents<'_> {
    fn tuning_params(&self) -> BTreeSet<&str> {
        self.exports.entries.iter().flat_map(|entry| &entry.tunables).map(String::as_str).collect()
    }
}

pub fn generate(contents: &Contents) -> Library {
    let api = api::Api::of(contents.exports);
    let backend = contents.engine.backend();
    let declarations = [include_str!("../c/api.h"), contents.engine.declarations(), &api.declarations].concat();
    let declarations = format!("#define FUTHARK_BACKEND_{backend}\n\n{declarations}\n#ifdef __cplusplus\n}}\n#endif\n");
    let manifest = serde_json::json!({
        "backend": backend,
        "version": format!("Raido {VERSION}"),
        "entry_points": api.entry_points,
        "types": api.types,
    });
    Library {
        source: source::assemble(contents, &declarations, &api.definitions),
        header: format!(
            "/* A Futhark program's C API, written by Raido {VERSION}. */\n\n#pragma once\n\n{declarations}"
        ),
        manifest: format!("{manifest:#}\n"),
    }
}
