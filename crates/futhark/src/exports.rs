//! The entry points as the source declares them, with the structure that the IR has flattened away.
//!
//! A value of any type is a list of *leaves*, each a primitive or an array of one:
//!
//! - A record has the leaves of its fields in order. `()` has one `bool`, so that an array of it has a shape.
//! - A sum has a `u8`, the number of its variant, and then the leaves of the payload of every variant.
//!   Those of the other variants mean nothing, but their sizes still have to fit the type.
//! - An array has the leaves of its element, each with the array's axes put first.

use std::collections::BTreeSet;
use std::ops::{Index, Range};

use raido_ir::{FunctionId, Op, Program, ScalarType, Type};
use serde::{Deserialize, Serialize};

/// Starts the message of a call whose arguments' sizes do not fit their types.
pub const WRONG_SIZES: &str = "Entry point arguments have invalid sizes. ";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exports {
    /// Every type that an entry point mentions, at any depth, each after its parts. No two have one name.
    pub types: Vec<SourceType>,
    pub entries: Vec<Export>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Export {
    pub name: String,
    pub params: Vec<Param>,
    pub result: TypeId,
    /// Whether the result is declared free of aliases.
    pub is_fresh: bool,
    /// The leaves of the parameters, counted from zero across all of them, that the IR's entry point does not take.
    /// Each stands for a `()`.
    pub omitted_inputs: Vec<usize>,
    /// The same for the leaves of the result.
    pub omitted_outputs: Vec<usize>,
    /// Without `#[` and `]`.
    pub attributes: Vec<String>,
    pub doc: Option<String>,
    /// The tuning parameters that it reads.
    pub tunables: BTreeSet<String>,
    /// How many statements at the start of the IR's entry point, before any pass, compute top-level constants.
    pub prologue: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub ty: TypeId,
    pub is_consumed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TypeId(pub usize);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceType {
    /// In Futhark's notation without sizes, such as `[]point`. Primitives and their arrays have no other names.
    pub name: String,
    pub kind: Kind,
    pub doc: Option<String>,
    /// For a sum that is a part of a parameter, the shape that each leaf needs when it is another variant's: the
    /// sizes that the type fixes, and zero for the rest.
    pub blank_shapes: Vec<Vec<usize>>,
    /// For each of those extents in a row, the position of the first that has the same size in the type.
    pub equal_extents: Vec<usize>,
    /// Whether a module type hides its definition.
    pub is_abstract: bool,
}

/// An axis in a type: its constant extent or zero, and its size unless each value decides that for itself.
pub(crate) type Axis<S> = (usize, Option<S>);

/// An abstract type has the kind of its definition.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// The one that the type's name names.
    Primitive,
    /// `element` is no array. If it is a record, `fields` has the array of each of its fields.
    Array { element: TypeId, rank: usize, fields: Vec<Field> },
    /// In the order of their names. A tuple has the fields `0`, `1` and so on.
    Record(Vec<Field>),
    /// In the order of their names.
    Sum(Vec<Variant>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: TypeId,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    /// Without `#`.
    pub name: String,
    pub payload: Vec<TypeId>,
}

impl Index<TypeId> for Exports {
    type Output = SourceType;

    fn index(&self, id: TypeId) -> &SourceType {
        &self.types[id.0]
    }
}

impl SourceType {
    /// The [`Self::blank_shapes`] of a sum, with the sizes that they share with its variant's payload. `given` has
    /// the shape of each leaf of that payload.
    pub fn blank_shapes_beside<'a>(&self, given: impl Fn(usize) -> Option<&'a [usize]>) -> Vec<Vec<usize>> {
        let shapes = self.blank_shapes.iter().enumerate();
        let axes = shapes.flat_map(|(leaf, shape)| (0..shape.len()).map(move |axis| (leaf, axis)));
        let mut shown = vec![None; self.equal_extents.len()];
        for ((leaf, axis), &first) in axes.zip(&self.equal_extents) {
            shown[first] = shown[first].or(given(leaf).map(|shape| shape[axis]));
        }
        let mut shapes = self.blank_shapes.clone();
        for (extent, &first) in shapes.iter_mut().flatten().zip(&self.equal_extents) {
            *extent = shown[first].unwrap_or(*extent);
        }
        shapes
    }
}

/// Whether these are the fields of a tuple.
pub fn is_tuple<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> bool {
    names.len() != 1 && names.enumerate().all(|(position, name)| name.parse() == Ok(position))
}

impl Exports {
    /// For a program without a source, where several values make a tuple.
    pub fn of_ir(program: &Program) -> Self {
        let mut exports = Self::default();
        for entry in &program.entries {
            let function = &program[entry.function];
            let mut types = function.params.iter().map(|&param| function.vars[param]);
            let mut params = Vec::new();
            let mut omitted_inputs = Vec::new();
            let mut leaves = 0;
            for port in &entry.params {
                omitted_inputs.extend((port.values == 0).then_some(leaves));
                leaves += port.values.max(1);
                let ty = exports.add_leaves(types.by_ref().take(port.values).collect());
                params.push(Param { name: port.name.clone(), ty, is_consumed: port.consumed });
            }
            let export = Export {
                name: entry.name.clone(),
                params,
                result: exports.add_leaves(function.result_types()),
                is_fresh: false,
                omitted_inputs,
                omitted_outputs: function.body.results.is_empty().then_some(0).into_iter().collect(),
                attributes: Vec::new(),
                doc: None,
                tunables: tunables(program, entry.function),
                prologue: 0,
            };
            exports.entries.push(export);
        }
        exports
    }

    fn add_leaves(&mut self, leaves: Vec<Type>) -> TypeId {
        match leaves[..] {
            [leaf] => self.add_leaf(leaf),
            _ => {
                let field =
                    |(position, leaf): (usize, Type)| Field { name: position.to_string(), ty: self.add_leaf(leaf) };
                let fields = leaves.into_iter().enumerate().map(field).collect();
                self.add(Kind::Record(fields), None, None)
            }
        }
    }

    /// The primitive, or the array of one.
    pub fn add_leaf(&mut self, leaf: Type) -> TypeId {
        let element = self.add(Kind::Primitive, Some(leaf.elem.name()), None);
        self.add_array(element, leaf.rank, None, None)
    }

    /// The array with `rank` more axes than `row` has.
    pub fn add_array(&mut self, row: TypeId, rank: usize, name: Option<&str>, doc: Option<String>) -> TypeId {
        if rank == 0 {
            return row;
        }
        let (element, rank) = match self[row].kind {
            Kind::Array { element, rank: inner, .. } => (element, rank + inner),
            _ => (row, rank),
        };
        let name = name.filter(|_| !self.is_transparent(element));
        let mut fields = self.fields(element).unwrap_or_default().to_vec();
        fields.iter_mut().for_each(|field| field.ty = self.add_array(field.ty, rank, None, None));
        self.add(Kind::Array { element, rank, fields }, name, doc.filter(|_| name.is_some()))
    }

    /// A type is named by its structure where it has no name, or where another type has taken that name.
    pub fn add(&mut self, kind: Kind, name: Option<&str>, doc: Option<String>) -> TypeId {
        let is_free = |name: &&str| {
            !name.starts_with(['(', '{', '[', '#']) && self.find_type(name).is_none_or(|other| self[other].kind == kind)
        };
        let name = name.filter(is_free).map_or_else(|| self.spell(&kind), str::to_owned);
        self.find_type(&name).unwrap_or_else(|| {
            let (blank_shapes, equal_extents) = Default::default();
            self.types.push(SourceType { name, kind, doc, blank_shapes, equal_extents, is_abstract: false });
            TypeId(self.types.len() - 1)
        })
    }

    /// `shapes` has what a parameter's type says of each leaf of `id`, after `outer` enclosing axes.
    pub(crate) fn fix_shapes<S: PartialEq>(&mut self, id: TypeId, shapes: &[Vec<Axis<S>>], outer: usize) {
        let (parts, first): (Vec<_>, _) = match self[id].kind.clone() {
            Kind::Primitive => return,
            Kind::Array { element, rank, .. } => return self.fix_shapes(element, shapes, outer + rank),
            Kind::Record(fields) => (fields.iter().map(|field| field.ty).collect(), 0),
            Kind::Sum(variants) => {
                let own = || shapes.iter().map(|shape| &shape[outer..]);
                let fixed: Vec<Vec<_>> = own().map(|shape| shape.iter().map(|axis| axis.0).collect()).collect();
                let sizes: Vec<_> = own().flatten().map(|axis| &axis.1).collect();
                let first = |at: usize| sizes.iter().position(|&size| size.is_some() && size == sizes[at]);
                let equal: Vec<_> = (0..sizes.len()).map(|at| first(at).unwrap_or(at)).collect();
                let known = &mut self.types[id.0];
                known.blank_shapes = fixed.max(std::mem::take(&mut known.blank_shapes));
                if known.equal_extents.is_empty() || equal < known.equal_extents {
                    known.equal_extents = equal;
                }
                (variants.into_iter().flat_map(|variant| variant.payload).collect(), 1)
            }
        };
        for (range, part) in self.ranges(parts.clone(), first).into_iter().zip(parts) {
            self.fix_shapes(part, &shapes[range], outer);
        }
    }

    fn spell(&self, kind: &Kind) -> String {
        use raido_types::DeclaredType as Text;
        let join = |parts: &mut dyn Iterator<Item = String>, separator| parts.collect::<Vec<_>>().join(separator);
        match kind {
            Kind::Primitive => unreachable!("a primitive has a name"),
            Kind::Array { element, rank, .. } => "[]".repeat(rank - 1) + &Text::array_text(&self[*element].name),
            Kind::Record(fields) if is_tuple(fields.iter().map(|field| field.name.as_str())) => {
                format!("({})", join(&mut fields.iter().map(|field| self[field.ty].name.clone()), ", "))
            }
            Kind::Record(fields) => {
                let fields = &mut fields.iter().map(|field| format!("{}: {}", field.name, self[field.ty].name));
                format!("{{{}}}", join(fields, ", "))
            }
            Kind::Sum(variants) => {
                let variant = |variant: &Variant| {
                    let payload = variant.payload.iter().map(|&ty| Text::argument_text(&self[ty].name));
                    payload.fold(format!("#{}", variant.name), |text, ty| format!("{text} {ty}"))
                };
                join(&mut variants.iter().map(variant), " | ")
            }
        }
    }

    pub fn find_type(&self, name: &str) -> Option<TypeId> {
        self.types.iter().position(|ty| ty.name == name).map(TypeId)
    }

    pub fn find_entry(&self, name: &str) -> Option<&Export> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// Whether it is a primitive or an array of one. All other types are opaque.
    pub fn is_transparent(&self, id: TypeId) -> bool {
        match self[id].kind {
            Kind::Primitive => true,
            Kind::Array { element, .. } => self.is_transparent(element),
            Kind::Record(_) | Kind::Sum(_) => false,
        }
    }

    /// The fields of a record, or the arrays that an array of records unzips into.
    pub fn fields(&self, id: TypeId) -> Option<&[Field]> {
        match &self[id].kind {
            Kind::Record(fields) => Some(fields),
            Kind::Array { element, fields, .. } if matches!(self[*element].kind, Kind::Record(_)) => Some(fields),
            _ => None,
        }
    }

    pub fn leaves(&self, id: TypeId) -> Vec<Type> {
        match &self[id].kind {
            Kind::Primitive => ScalarType::from_name(&self[id].name).map(Type::scalar).into_iter().collect(),
            Kind::Array { element, rank, .. } => {
                self.leaves(*element).into_iter().map(|leaf| Type::array(leaf.elem, leaf.rank + rank)).collect()
            }
            Kind::Record(fields) if fields.is_empty() => vec![Type::BOOL],
            Kind::Record(fields) => fields.iter().flat_map(|field| self.leaves(field.ty)).collect(),
            Kind::Sum(variants) => {
                let payloads = variants.iter().flat_map(|variant| &variant.payload).flat_map(|&ty| self.leaves(ty));
                [Type::scalar(ScalarType::U8)].into_iter().chain(payloads).collect()
            }
        }
    }

    /// Where the leaves of each of `parts` lie, if those of the first start at `first`.
    pub fn ranges(&self, parts: impl IntoIterator<Item = TypeId>, mut first: usize) -> Vec<Range<usize>> {
        let range = |part| {
            let start = first;
            first += self.leaves(part).len();
            start..first
        };
        parts.into_iter().map(range).collect()
    }

    /// Where the leaves of each value of one variant's payload lie among those of the sum.
    pub fn payload_ranges(&self, variants: &[Variant], variant: usize) -> Vec<Range<usize>> {
        let before = variants[..variant].iter().flat_map(|earlier| &earlier.payload);
        let first = 1 + before.map(|&ty| self.leaves(ty).len()).sum::<usize>();
        self.ranges(variants[variant].payload.iter().copied(), first)
    }

    /// Whether two types differ at most in the abbreviations that they use.
    pub fn are_alike(&self, a: TypeId, b: TypeId) -> bool {
        a == b
            || match (&self[a].kind, &self[b].kind) {
                (Kind::Array { element: a, rank: m, .. }, Kind::Array { element: b, rank: n, .. }) => {
                    m == n && self.are_alike(*a, *b)
                }
                (Kind::Record(a), Kind::Record(b)) => {
                    all_pairs(a, b, |a, b| a.name == b.name && self.are_alike(a.ty, b.ty))
                }
                (Kind::Sum(a), Kind::Sum(b)) => all_pairs(a, b, |a, b| {
                    a.name == b.name && all_pairs(&a.payload, &b.payload, |&a, &b| self.are_alike(a, b))
                }),
                _ => false,
            }
    }
}

fn all_pairs<T>(a: &[T], b: &[T], agree: impl Fn(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
}

/// The tuning parameters that a function reads, itself or through others.
pub(crate) fn tunables(program: &Program, function: FunctionId) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let mut reached = BTreeSet::from([function]);
    let mut pending = vec![function];
    while let Some(function) = pending.pop() {
        program[function].body.for_each_stmt(&mut |stmt| match &stmt.op {
            Op::Call(callee, _) if reached.insert(*callee) => pending.push(*callee),
            Op::Tunable { name, .. } => _ = names.insert(name.clone()),
            _ => {}
        });
    }
    names
}
