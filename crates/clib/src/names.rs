//! The names that types and functions have in C. They are Futhark's, except where that would give two things one name.

use std::collections::HashSet;

use raido_futhark::exports::{Exports, Kind, TypeId};
use raido_ir::ScalarType;

/// Hands out names that differ from each other.
#[derive(Default)]
pub struct Namer(HashSet<String>);

impl Namer {
    pub fn claim(&mut self, wanted: String) -> String {
        let numbered = (2..).map(|number| format!("{wanted}_{number}"));
        let mut names = std::iter::once(wanted.clone()).chain(numbered);
        names.find(|name| self.0.insert(name.clone())).expect("the numbers do not run out")
    }
}

fn is_plain_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Whether it can be the end of a C identifier.
pub fn is_plain(name: &str) -> bool {
    name.chars().all(is_plain_character)
}

/// The name of an entry point, a field or a variant, as the end of a C identifier.
pub fn escape(name: &str) -> String {
    if is_plain(name) {
        return name.to_owned();
    }
    let encode = |character| match character {
        '\'' => "zq".to_owned(),
        'z' => "zz".to_owned(),
        'Z' => "ZZ".to_owned(),
        plain if is_plain_character(plain) => plain.to_string(),
        other => format!("z{:x}U", u32::from(other)),
    };
    name.chars().map(encode).collect()
}

/// The C type of a primitive. Half floats are their bits.
pub fn primitive(ty: ScalarType) -> String {
    match ty {
        ScalarType::Bool => "bool".to_owned(),
        ScalarType::F32 => "float".to_owned(),
        ScalarType::F64 => "double".to_owned(),
        _ if ty.is_integer() && ty.is_signed() => format!("int{}_t", ty.bits()),
        _ => format!("uint{}_t", ty.bits()),
    }
}

/// For each type, what follows `futhark_` in the name of its struct. A primitive has none, and gets its own name.
pub fn of_types(exports: &Exports) -> Vec<String> {
    let mut stems = Vec::<String>::new();
    let mut namer = Namer::default();
    for ty in &exports.types {
        let stem = match &ty.kind {
            Kind::Array { element, rank, .. } if ty.name.starts_with('[') => format!("arr{rank}d_{}", stems[element.0]),
            Kind::Record(fields) if ty.name.starts_with('(') => {
                fields.iter().fold(format!("tup{}", fields.len()), |stem, field| stem + "_" + &stems[field.ty.0])
            }
            _ => (Some(ty.name.replace('.', "_")).filter(|name| is_plain(name)))
                .unwrap_or_else(|| format!("{:x}", md5::compute(&ty.name))),
        };
        stems.push(stem);
    }
    let name = |(at, stem): (usize, String)| match exports.types[at].kind {
        Kind::Primitive => stem,
        Kind::Array { element, rank, .. } if exports.is_transparent(TypeId(at)) => {
            format!("{}_{rank}d", exports[element].name)
        }
        _ => namer.claim(format!("opaque_{stem}")),
    };
    stems.into_iter().enumerate().map(name).collect()
}
