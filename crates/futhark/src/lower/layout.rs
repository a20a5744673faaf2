//! Types as lowering needs them: the structure of a value, without its contents.

use raido_ir::{Op, Operand, Prim, Scalar, ScalarType};
use raido_syntax::Primitive;
use raido_types::{Id, Type, TypeArg, TypeParam};

use super::code::zero;
use super::function::apply::Callee;
use super::scope::{Meaning, Scope};
use super::size::{Extent, Openings, Slot};
use super::value::{Leaf, Static, Tree, Value};
use super::{Lowered, Lowerer};

/// The type of a sum's tag. The checker allows no more constructors than it can count.
pub const TAG: ScalarType = ScalarType::U8;

/// The type of one leaf.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub elem: ScalarType,
    pub shape: Vec<Extent>,
}

pub type Layout = Tree<Place>;

/// What a type parameter or size parameter is instantiated with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    Type(Layout),
    /// Used only if no value shows the size.
    Size(Extent),
    /// A size that overrides what values show.
    Given(Operand),
}

impl Place {
    pub fn ty(&self) -> raido_ir::Type {
        raido_ir::Type::array(self.elem, self.shape.len())
    }

    pub fn map_extents(&self, change: impl FnMut(Extent) -> Extent) -> Self {
        Self { elem: self.elem, shape: self.shape.iter().copied().map(change).collect() }
    }
}

impl Layout {
    pub fn types(&self) -> Vec<raido_ir::Type> {
        self.leaves().into_iter().map(Place::ty).collect()
    }

    fn scalar(elem: ScalarType) -> Self {
        Self::Leaf(Place { elem, shape: Vec::new() })
    }
}

pub fn scalar_type(primitive: Primitive) -> ScalarType {
    ScalarType::from_name(primitive.name()).expect("the IR has each of Futhark's primitives")
}

impl<'p> Lowerer<'p> {
    pub(super) fn layout(&mut self, ty: &'p Type, scope: Scope) -> Layout {
        self.layout_hiding(ty, scope, &[])
    }

    fn layout_hiding(&mut self, ty: &'p Type, scope: Scope, hidden: &[Id]) -> Layout {
        match ty {
            Type::Primitive(primitive) => Layout::scalar(scalar_type(*primitive)),
            Type::Array(size, row) => {
                let extent = self.extent(size, scope, hidden);
                let stacked = &mut |row: &Place| Place { elem: row.elem, shape: [&[extent], &row.shape[..]].concat() };
                self.layout_hiding(row, scope, hidden).map(stacked)
            }
            Type::Record(fields) if fields.is_empty() => Layout::scalar(ScalarType::Bool),
            Type::Record(fields) => {
                Tree::Record(fields.iter().map(|(_, field)| self.layout_hiding(field, scope, hidden)).collect())
            }
            Type::Sum(constructors) => {
                let mut parts = vec![Layout::scalar(TAG)];
                for (_, payload) in constructors.iter() {
                    parts.push(Tree::Record(payload.iter().map(|ty| self.layout_hiding(ty, scope, hidden)).collect()));
                }
                Tree::Sum(parts.into())
            }
            Type::Function(function) => Tree::Static(self.function(Callee::Absent(function, scope))),
            Type::Exists(sizes, inner) => self.layout_hiding(inner, scope, &[hidden, sizes].concat()),
            Type::Named(id, arguments) => match self.scopes.lookup(scope, *id).cloned() {
                Some(Meaning::Type(layout)) => layout,
                Some(Meaning::AccumulatorType) => Tree::Static(Static::Accumulator(None)),
                Some(Meaning::AbstractType { params, definition, home }) => {
                    let inner = self.scopes.within(home);
                    for (param, argument) in params.iter().zip(arguments.iter()) {
                        let meaning = match argument {
                            TypeArg::Type(ty) => Meaning::Type(self.layout_hiding(ty, scope, hidden)),
                            TypeArg::Size(size) => Meaning::Size(self.extent(size, scope, hidden)),
                        };
                        self.scopes.bind(inner, param.id(), meaning);
                    }
                    self.layout(definition, inner)
                }
                _ => unreachable!("the type {} is in scope", self.tree.name(*id)),
            },
        }
    }

    pub(super) fn arguments(&mut self, instance: &'p [TypeArg], scope: Scope) -> Vec<Argument> {
        let argument = |argument: &'p TypeArg| match argument {
            TypeArg::Type(ty) => Argument::Type(self.layout(ty, scope)),
            TypeArg::Size(size) => Argument::Size(self.extent(size, scope, &[])),
        };
        instance.iter().map(argument).collect()
    }

    /// Binds `params` to `instance`, leaving each size open for the arguments of a call to fill.
    pub(super) fn instantiate(&mut self, params: &[TypeParam], instance: &[Argument], scope: Scope) -> Openings {
        let first = self.slots.len();
        for (param, argument) in params.iter().zip(instance) {
            let mut open = |extent| self.add_slot(Slot::Open(extent));
            let meaning = match argument {
                Argument::Given(size) => Meaning::Size(Extent::Known(*size)),
                Argument::Size(extent) => Meaning::Size(open(*extent)),
                // Values of a lifted type need not agree in shape.
                Argument::Type(layout) if is_lifted(param) => Meaning::Type(layout.clone()),
                Argument::Type(layout) => Meaning::Type(layout.map(&mut |place| place.map_extents(&mut open))),
            };
            self.scopes.bind(scope, param.id(), meaning);
        }
        first..self.slots.len()
    }

    /// Emits `op`, whose results make up a value of the given layout.
    pub(super) fn results_of(&mut self, op: Op, layout: &Layout) -> Lowered<Value> {
        let vars = self.code.builder.push(op, &layout.types());
        let value = layout.with_leaves(self.code.measure_all(&vars));
        self.relabel(&value, layout)
    }

    /// A value that only stands in: zeros, unfilled arrays, and functions that give such values.
    pub(super) fn blank(&mut self, layout: &Layout) -> Lowered<Value> {
        let mut leaves = Vec::new();
        for place in layout.leaves() {
            let mut shape = Vec::new();
            for &extent in &place.shape {
                let size = self.force(extent)?.unwrap_or(zero());
                let natural = self.code.is_natural(size) == true.into();
                shape.push(if natural { size } else { self.code.prim(Prim::Max, &[size, zero()]) });
            }
            leaves.push(self.blank_leaf(place.elem, shape));
        }
        Ok(layout.with_leaves(leaves))
    }

    /// An unfilled value whose sizes have to be those of its type. `None` if one has no value.
    pub(super) fn exact_blank(&mut self, layout: &Layout, span: raido_syntax::Span) -> Lowered<Option<Value>> {
        let mut leaves = Vec::new();
        for place in layout.leaves() {
            let mut shape = Vec::new();
            for &extent in &place.shape {
                let Some(size) = self.force(extent)? else { return Ok(None) };
                self.check_size(size, span);
                shape.push(size);
            }
            leaves.push(self.blank_leaf(place.elem, shape));
        }
        Ok(Some(layout.with_leaves(leaves)))
    }

    fn blank_leaf(&mut self, elem: ScalarType, shape: Vec<Operand>) -> Leaf {
        if shape.is_empty() {
            return Leaf::scalar(Scalar::zero(elem));
        }
        let ty = raido_ir::Type::array(elem, shape.len());
        Leaf { operand: self.code.builder.push_one(Op::Blank(shape.clone()), ty).into(), shape }
    }
}

fn is_lifted(param: &TypeParam) -> bool {
    !matches!(param, TypeParam::Type(_, raido_types::Liftedness::Unlifted))
}
