//! Futhark's static semantics: modules, types, sizes and consumption.
