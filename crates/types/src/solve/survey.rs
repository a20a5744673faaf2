//! Finds what a type mentions, and measures it.

use raido_syntax::{Category, Diagnostic, MAX_NESTING, Span};

use super::{Role, Solver};
use crate::tree::{Exp, ExpKind};
use crate::ty::{Id, Type, TypeArg};

/// The most parts that a type may have. A few lines can describe a type of any size by doubling.
pub(super) const MAX_TYPE_WEIGHT: usize = 100_000;

/// A size is treated as unknown if it has more subexpressions than this, or more parts once those of
/// their types are counted. Otherwise a chain of `++` would take quadratic time, or worse.
pub(super) const MAX_SIZE_TERMS: usize = 100;
const MAX_SIZE_WEIGHT: usize = 10_000;

pub(crate) fn too_large(span: Span) -> Diagnostic {
    Diagnostic::error(Category::Type, span, "this type is too large")
        .note(format!("a type may have {MAX_TYPE_WEIGHT} parts, nested {} levels deep", 2 * MAX_NESTING))
}

/// The ids that a type mentions and does not bind, perhaps more than once.
#[derive(Default)]
pub(crate) struct Survey {
    /// Those in its structure and its sizes.
    pub free: Vec<Id>,
    /// Those in what is known so far of its unsolved records and sums.
    pub pending: Vec<Id>,
    /// Those in the types of the expressions inside its sizes.
    pub buried: Vec<Id>,
    pub weight: usize,
    /// How many subexpressions its sizes have.
    terms: usize,
}

impl Survey {
    pub fn is_too_large(&self) -> bool {
        self.weight > MAX_TYPE_WEIGHT
    }

    /// Whether this is too much for one size.
    pub fn is_heavy(&self) -> bool {
        self.terms > MAX_SIZE_TERMS || self.weight > MAX_SIZE_WEIGHT
    }

    pub fn visible(&self) -> impl Iterator<Item = Id> {
        self.free.iter().chain(&self.pending).copied()
    }

    pub fn all(&self) -> impl Iterator<Item = Id> {
        self.visible().chain(self.buried.iter().copied())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Free,
    Pending,
    Buried,
}

struct Surveyor<'a> {
    solver: &'a Solver,
    survey: Survey,
    bound: Vec<Id>,
    depth: usize,
}

impl Solver {
    fn surveyor(&self) -> Surveyor<'_> {
        Surveyor { solver: self, survey: Survey::default(), bound: Vec::new(), depth: 0 }
    }

    pub fn survey(&self, ty: &Type) -> Survey {
        let mut surveyor = self.surveyor();
        surveyor.ty(ty, Layer::Free);
        surveyor.survey
    }

    pub fn survey_size(&self, size: &Exp) -> Survey {
        let mut surveyor = self.surveyor();
        surveyor.size(size, Layer::Free);
        surveyor.survey
    }
}

impl Surveyor<'_> {
    /// Counts one part, and says whether to go on.
    fn count(&mut self) -> bool {
        self.survey.weight += if self.depth > 2 * MAX_NESTING { MAX_TYPE_WEIGHT } else { 1 };
        !self.survey.is_too_large()
    }

    fn mention(&mut self, id: Id, layer: Layer) {
        if !self.bound.contains(&id) {
            match layer {
                Layer::Free => self.survey.free.push(id),
                Layer::Pending => self.survey.pending.push(id),
                Layer::Buried => self.survey.buried.push(id),
            }
        }
    }

    fn ty(&mut self, ty: &Type, layer: Layer) {
        if !self.count() {
            return;
        }
        let bound = self.bound.len();
        self.depth += 1;
        match self.solver.head(ty) {
            Type::Primitive(_) => {}
            Type::Array(size, element) => {
                self.size(size, layer);
                self.ty(element, layer);
            }
            Type::Record(fields) => fields.iter().for_each(|(_, field)| self.ty(field, layer)),
            Type::Sum(constructors) => {
                constructors.iter().flat_map(|(_, types)| types).for_each(|ty| self.ty(ty, layer));
            }
            Type::Function(function) => {
                self.ty(&function.param, layer);
                self.bound.extend(function.binder);
                self.ty(&function.result, layer);
            }
            Type::Exists(sizes, body) => {
                self.bound.extend_from_slice(sizes);
                self.ty(body, layer);
            }
            Type::Named(id, arguments) => {
                self.mention(*id, layer);
                self.arguments(arguments, layer);
                if let Role::FreeType { constraint, .. } = &self.solver[*id].role {
                    constraint.shape.for_each_type(|ty| self.ty(ty, layer.max(Layer::Pending)));
                }
            }
        }
        self.depth -= 1;
        self.bound.truncate(bound);
    }

    fn arguments(&mut self, arguments: &[TypeArg], layer: Layer) {
        for argument in arguments {
            match argument {
                TypeArg::Type(ty) => self.ty(ty, layer),
                TypeArg::Size(size) => self.size(size, layer),
            }
        }
    }

    fn size(&mut self, size: &Exp, layer: Layer) {
        if !self.count() {
            return;
        }
        self.survey.terms += usize::from(layer != Layer::Buried);
        let size = self.solver.size_head(size);
        if let ExpKind::Var { id, instance } = &size.kind {
            self.mention(*id, layer);
            self.arguments(instance, Layer::Buried);
        }
        self.ty(&size.ty, Layer::Buried);
        size.for_each_child(&mut |child| self.size(child, layer));
    }
}
