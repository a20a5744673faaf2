//! The descriptions of a program's types and entry points, as `object.c` and `call.c` read them.

use std::fmt::Display;

use raido_codegen::string_literal;
use raido_futhark::exports::{Export, Exports, Kind, TypeId};

/// The address of a type's description.
pub fn type_address(id: TypeId) -> String {
    format!("&rd_type_{}", id.0)
}

pub fn signature_address(entry: usize) -> String {
    format!("&rd_signature_{entry}")
}

/// An array of `element`, which is a null pointer where C would not allow it for being empty.
pub fn array(element: &str, items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "NULL".to_owned() } else { format!("({element}[]){{{}}}", items.join(", ")) }
}

pub fn describe(exports: &Exports) -> String {
    let types = (0..exports.types.len()).map(|at| describe_type(exports, TypeId(at)));
    types.chain(exports.entries.iter().enumerate().map(describe_entry)).collect()
}

fn define(ty: &str, address: &str, fields: &[(&str, String)]) -> String {
    let fields: String = fields.iter().map(|(name, value)| format!("  .{name} = {value},\n")).collect();
    format!("\nstatic const {ty} {} = {{\n{fields}}};\n", address.trim_start_matches('&'))
}

fn describe_type(exports: &Exports, id: TypeId) -> String {
    let (ty, leaves) = (&exports[id], exports.leaves(id));
    let leaf = |leaf: &raido_ir::Type| format!("{{\"{:>4}\", {}, {}}}", leaf.elem.name(), leaf.elem.bytes(), leaf.rank);
    let parts: Vec<(TypeId, usize)> = match &ty.kind {
        Kind::Sum(variants) => (variants.iter().enumerate())
            .flat_map(|(number, variant)| variant.payload.iter().map(move |&part| (part, number)))
            .collect(),
        _ => exports.fields(id).unwrap_or_default().iter().map(|field| (field.ty, 0)).collect(),
    };
    let ranges = exports.ranges(parts.iter().map(|&(part, _)| part), matches!(ty.kind, Kind::Sum(_)).into());
    let part = |(&(part, variant), range): (&(TypeId, usize), std::ops::Range<usize>)| {
        format!("{{{}, {}, {variant}}}", type_address(part), range.start)
    };
    let mut fields = vec![
        ("name", string_literal(ty.name.as_bytes())),
        ("leaf_count", leaves.len().to_string()),
        ("leaves", array("const rd_leaf", leaves.iter().map(leaf))),
        ("part_count", parts.len().to_string()),
        ("parts", array("const rd_part", parts.iter().zip(ranges).map(part))),
    ];
    fields.extend(match &ty.kind {
        Kind::Primitive => vec![("kind", "RD_PRIMITIVE".to_owned())],
        Kind::Record(_) => vec![("kind", "RD_RECORD".to_owned())],
        Kind::Array { element, rank, .. } => {
            vec![("kind", "RD_ARRAY".to_owned()), ("rank", rank.to_string()), ("element", type_address(*element))]
        }
        Kind::Sum(variants) => vec![
            ("kind", "RD_SUM".to_owned()),
            ("variants", variants.len().to_string()),
            ("blank_shapes", array("const i64", ty.blank_shapes.concat())),
            ("equal_extents", array("const int", &ty.equal_extents)),
        ],
    });
    define("rd_type", &type_address(id), &fields)
}

fn describe_entry((number, entry): (usize, &Export)) -> String {
    let params = entry.params.iter().map(|param| format!("{{{}, {}}}", type_address(param.ty), param.is_consumed));
    let omitted = |leaves: &[usize]| array("const int", leaves.iter().map(|&leaf| leaf as isize).chain([-1]));
    let fields = [
        ("name", string_literal(serde_json::json!(entry.name).to_string().as_bytes())),
        ("number", number.to_string()),
        ("param_count", entry.params.len().to_string()),
        ("params", array("const rd_param", params)),
        ("result", type_address(entry.result)),
        ("is_fresh", entry.is_fresh.to_string()),
        ("omitted_inputs", omitted(&entry.omitted_inputs)),
        ("omitted_outputs", omitted(&entry.omitted_outputs)),
    ];
    define("rd_signature", &signature_address(number), &fields)
}
