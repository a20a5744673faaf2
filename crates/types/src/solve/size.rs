//! Sizes: making them, comparing them, and deciding which expressions can be one.

use std::rc::Rc;

use raido_syntax::{Literal, Span};

use super::survey::MAX_SIZE_TERMS;
use super::{Role, Solver};
use crate::tree::{Builtin, Exp, ExpKind, Index, Order, Step};
use crate::ty::{Id, Size, Type};

pub(crate) fn size_named(id: Id, span: Span) -> Size {
    Rc::new(Exp::variable(id, Type::I64, span))
}

pub(crate) fn constant(value: i128, span: Span) -> Size {
    Rc::new(Exp::new(ExpKind::Literal(Literal::Int(value)), Type::I64, span))
}

pub(crate) fn constant_value(exp: &Exp) -> Option<i128> {
    match exp.kind {
        ExpKind::Literal(Literal::Int(value)) => Some(value),
        _ => None,
    }
}

pub(crate) fn builtin_type(builtin: Builtin, operand: Type) -> Type {
    let result = if builtin.is_comparison() { Type::BOOL } else { operand.clone() };
    let unary = Type::function(operand.clone(), result);
    if builtin.is_unary() { unary } else { Type::function(operand, unary) }
}

/// `left operator right`, just as if the source had said so.
pub(crate) fn arithmetic(left: &Exp, operator: Builtin, right: &Exp, span: Span) -> Size {
    let function = Exp::new(ExpKind::Builtin(operator), builtin_type(operator, Type::I64), span);
    let function = Box::new(function);
    let arguments = vec![left.clone(), right.clone()];
    let kind = ExpKind::Apply { function, arguments, order: Order::FirstToLast };
    Rc::new(Exp::new(kind, Type::I64, span))
}

/// Why an expression cannot be a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unfit {
    Binds,
    Consumes,
    TooLarge,
}

/// Which parts a slice has.
fn index_form(index: &Index) -> Option<[bool; 3]> {
    match index {
        Index::At(_) => None,
        Index::Slice { start, end, stride } => Some([start, end, stride].map(Option::is_some)),
    }
}

/// Whether two expressions are alike, apart from their subexpressions.
fn same_form(solver: &Solver, a: &Exp, b: &Exp) -> bool {
    use ExpKind::*;
    match (&a.kind, &b.kind) {
        (Var { id: a, .. }, Var { id: b, .. }) => {
            a == b || [a, b].iter().all(|&&id| matches!(solver[id].role, Role::SectionOperand))
        }
        (Literal(a), Literal(b)) => a == b,
        (Bytes(a), Bytes(b)) => a == b,
        (Builtin(a), Builtin(b)) => a == b,
        (Project(_, a), Project(_, b)) | (Construct(a, _), Construct(b, _)) => a == b,
        (Record(a), Record(b)) => a.iter().map(|field| &field.0).eq(b.iter().map(|field| &field.0)),
        (Range { kind: a, .. }, Range { kind: b, .. }) => a == b,
        (Index(_, a), Index(_, b)) => a.iter().map(index_form).eq(b.iter().map(index_form)),
        (Apply { order: a, .. }, Apply { order: b, .. }) => a == b,
        (Array(_), Array(_)) | (Lambda(_), Lambda(_)) | (If { .. }, If { .. }) | (Hole, Hole) => true,
        _ => false,
    }
}

impl Solver {
    /// A size without the wrappers that do not change its value.
    pub(super) fn essence<'a>(&'a self, size: &'a Exp) -> &'a Exp {
        let size = self.size_head(size);
        match &size.kind {
            ExpKind::Attribute(_, inner)
            | ExpKind::Coerce(inner)
            | ExpKind::NameSize(_, inner)
            | ExpKind::Assert { body: inner, .. } => self.essence(inner),
            _ => size,
        }
    }

    /// The corresponding subexpressions of two sizes of the same form.
    pub(super) fn align<'a>(&self, a: &'a Exp, b: &'a Exp) -> Option<Vec<(&'a Exp, &'a Exp)>> {
        let (ours, theirs) = (a.children(), b.children());
        let is_aligned = same_form(self, a, b) && ours.len() == theirs.len();
        is_aligned.then(|| ours.into_iter().zip(theirs).collect())
    }

    /// Whether two sizes are equal already, without solving anything.
    pub fn same_size(&self, a: &Exp, b: &Exp) -> bool {
        let pairs = self.align(self.essence(a), self.essence(b));
        pairs.is_some_and(|pairs| pairs.into_iter().all(|(a, b)| self.same_size(a, b)))
    }

    pub fn has_heavy_size(&self, ty: &Type) -> bool {
        self.survey(ty).is_heavy() && self.resolve(ty).sizes().iter().any(|(size, _)| self.survey_size(size).is_heavy())
    }

    /// The expression as a size, if it is fit to be one.
    pub fn as_size(&self, exp: &Exp) -> Result<Size, Unfit> {
        self.check_fitness(exp, true, &mut 0)?;
        if self.survey_size(exp).is_heavy() {
            return Err(Unfit::TooLarge);
        }
        Ok(Rc::new(exp.clone()))
    }

    /// Why a size that the source spells out is not allowed. It may consume what it has made itself.
    pub fn written_size_fault(&self, exp: &Exp) -> Option<Unfit> {
        self.check_fitness(exp, false, &mut 0).err()
    }

    fn check_fitness(&self, exp: &Exp, is_strict: bool, count: &mut usize) -> Result<(), Unfit> {
        *count += 1;
        if *count > MAX_SIZE_TERMS {
            return Err(Unfit::TooLarge);
        }
        let is_operand = |id: Id| matches!(self[id].role, Role::SectionOperand);
        match &exp.kind {
            ExpKind::Lambda(lambda) if lambda.params[0].as_variable().is_some_and(is_operand) => {}
            ExpKind::Lambda(_) | ExpKind::Block(..) | ExpKind::Match(..) | ExpKind::Loop(_) => {
                return Err(Unfit::Binds);
            }
            ExpKind::Update { path, .. } if is_strict && path.iter().any(|step| matches!(step, Step::Index(_))) => {
                return Err(Unfit::Consumes);
            }
            ExpKind::Apply { function, .. } if is_strict && self.consumes(&function.ty) => {
                return Err(Unfit::Consumes);
            }
            _ => {}
        }
        exp.try_each_child(|child| self.check_fitness(child, is_strict, count))
    }

    fn consumes(&self, ty: &Type) -> bool {
        match self.head(ty).unquantified() {
            Type::Function(function) => function.consumes.any() || self.consumes(&function.result),
            _ => false,
        }
    }
}
