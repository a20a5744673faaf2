//! The Python values that stand for each Futhark type, and the leaves that they are made of.
//!
//! [`raido::exports`] gives the order of the leaves.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyType};
use raido::exports::{self, Field, Kind, SourceType, TypeId, is_tuple};
use raido::ir::Type;

use super::Compiled;

pub struct Form {
    /// In Futhark's notation.
    pub name: String,
    pub leaves: Vec<Type>,
    pub structure: Structure,
}

pub enum Structure {
    /// A number or an `ndarray`.
    Leaf(Type),
    /// The empty tuple, which has a leaf that means nothing.
    Unit,
    /// A dict with these keys, or else a tuple. An array of `rank` axes has an array for each field.
    Fields { keys: Option<Vec<Py<PyString>>>, parts: Vec<Form>, rank: usize },
    /// A `Variant`.
    Sum(Box<Sum>),
    /// An `Opaque`, with a key that is the same for this type in any process.
    Opaque { key: Py<PyString> },
}

pub struct Sum {
    pub ty: SourceType,
    pub variants: Vec<Variant>,
}

pub struct Variant {
    pub name: Py<PyString>,
    pub payload: Vec<Form>,
    /// Where its payload starts among the sum's leaves.
    pub first: usize,
}

impl Form {
    pub fn new(py: Python<'_>, program: &Compiled, id: TypeId) -> Self {
        let exports = &program.exports;
        let intern = |text: &str| PyString::intern(py, text).unbind();
        let (ty, leaves) = (&exports[id], exports.leaves(id));
        let of_fields = |fields: &[Field], rank| {
            let names = || fields.iter().map(|field| field.name.as_str());
            let keys = (!is_tuple(names())).then(|| names().map(intern).collect());
            Structure::Fields {
                keys,
                parts: fields.iter().map(|field| Self::new(py, program, field.ty)).collect(),
                rank,
            }
        };
        let opaque = || {
            let first_alike = (0..).take_while(|&other| !exports.are_alike(TypeId(other), id)).count();
            Structure::Opaque { key: intern(&format!("{}/{first_alike}", program.digest)) }
        };
        let structure = match &ty.kind {
            _ if exports.is_transparent(id) => Structure::Leaf(leaves[0]),
            _ if ty.is_abstract => opaque(),
            Kind::Record(fields) if fields.is_empty() => Structure::Unit,
            Kind::Record(fields) => of_fields(fields, 0),
            Kind::Array { element, rank, fields } if !fields.is_empty() && !exports[*element].is_abstract => {
                of_fields(fields, *rank)
            }
            Kind::Sum(variants) => {
                let variant = |(tag, variant): (usize, &exports::Variant)| Variant {
                    name: intern(&variant.name),
                    payload: variant.payload.iter().map(|&part| Self::new(py, program, part)).collect(),
                    first: exports.payload_ranges(variants, tag).first().map_or(0, |range| range.start),
                };
                Structure::Sum(Box::new(Sum {
                    ty: ty.clone(),
                    variants: variants.iter().enumerate().map(variant).collect(),
                }))
            }
            Kind::Array { .. } | Kind::Primitive => opaque(),
        };
        Self { name: ty.name.clone(), leaves, structure }
    }
}

/// A class of `raido/_values.py`.
pub struct Class(&'static str, PyOnceLock<Py<PyType>>);

pub static DONATED: Class = Class("Donated", PyOnceLock::new());
pub static OPAQUE: Class = Class("Opaque", PyOnceLock::new());
pub static VARIANT: Class = Class("Variant", PyOnceLock::new());

impl Class {
    pub fn get<'py>(&self, py: Python<'py>) -> PyResult<&Bound<'py, PyType>> {
        self.1.import(py, "raido._values", self.0)
    }

    pub fn has(&self, object: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(object.is_exact_instance(self.get(object.py())?))
    }
}
