//! Infers the types of projections, indexing, updates and ranges.

use std::rc::Rc;

use raido_syntax::ast::{self, Ident, RangeKind};
use raido_syntax::{Category, Diagnostic, Primitive, Span};

use super::Inference;
use crate::Checked;
use crate::advice::suggestion;
use crate::solve::{Constraint, Printer, Role, Shape, arithmetic, constant, constant_value, size_named};
use crate::tree::{Builtin, Exp, ExpKind, Index, Step};
use crate::ty::{Liftedness, Size, Type, lookup};

impl Inference<'_> {
    pub(super) fn access(&mut self, target: Exp, steps: &[ast::Step]) -> Checked<Exp> {
        steps.iter().try_fold(target, |target, step| match step {
            ast::Step::Field(field) => self.project(target, field),
            ast::Step::Index(indices, span) => self.index(target, indices, *span),
        })
    }

    pub(super) fn project(&mut self, record: Exp, field: &Ident) -> Checked<Exp> {
        let ty = self.field_type(&record.ty, record.span, field)?;
        let span = record.span.to(field.span);
        Ok(Exp::new(ExpKind::Project(Box::new(record), field.name.clone()), ty, span))
    }

    fn field_type(&mut self, record: &Type, span: Span, field: &Ident) -> Checked<Type> {
        let name = &field.name;
        let Type::Record(fields) = self.solver.head(record) else {
            let ty = self.solver.any_type(field.span);
            let shape = Shape::Fields(vec![(name.clone(), ty.clone())]);
            let wanted = self.solver.free_type(field.span, Constraint::shaped(shape));
            self.require(&wanted, record, span, &format!("this has no field `{name}`"))?;
            return Ok(ty);
        };
        lookup(fields, name).cloned().ok_or_else(|| {
            let shown = Printer::new(self.solver).ty(record);
            Diagnostic::error(Category::Type, field.span, format!("there is no field `{name}`"))
                .label(span, format!("this has type `{shown}`"))
                .notes(suggestion(name, fields.iter().map(|(name, _)| name), ""))
        })
    }

    /// The length and the element type of what must be an array.
    pub(super) fn array_type(&mut self, ty: &Type, span: Span, message: &str) -> Checked<(Size, Type)> {
        if let Type::Array(size, element) = self.solver.head(ty) {
            return Ok((size.clone(), Type::clone(element)));
        }
        let size = self.solver.free_size(span);
        let constraint = Constraint::limited(Liftedness::Unlifted, span, "an array's element");
        let element = self.solver.free_type(span, constraint);
        self.require(&Type::array(size.clone(), element.clone()), ty, span, message)?;
        Ok((size, element))
    }

    fn index(&mut self, array: Exp, indices: &[ast::Index], brackets: Span) -> Checked<Exp> {
        let span = array.span.to(brackets);
        let mut binds = Vec::new();
        let (indices, ty) = self.indices(&array.ty, array.span, indices, |this, length, slice| {
            this.slice_length(length, slice, span).unwrap_or_else(|| {
                binds.push(this.solver.invent(span, Role::Unknown("this slice")));
                size_named(binds[binds.len() - 1], span)
            })
        })?;
        Ok(Exp { kind: ExpKind::Index(Box::new(array), indices), ty, binds, span })
    }

    /// Checks indices into an array, and gives the type of what they select.
    fn indices(
        &mut self,
        array: &Type,
        span: Span,
        indices: &[ast::Index],
        mut slice_length: impl FnMut(&mut Self, Size, [Option<&mut Exp>; 3]) -> Size,
    ) -> Checked<(Vec<Index>, Type)> {
        let mut checked = Vec::new();
        let mut lengths = Vec::new();
        let mut element = array.clone();
        for index in indices {
            let message = match checked.len() {
                0 => "only an array can be indexed",
                _ => "this array has fewer dimensions than indices",
            };
            let length;
            (length, element) = self.array_type(&element, span, message)?;
            checked.push(match index {
                ast::Index::At(exp) => Index::At(self.signed_exp(exp, "an index must be a signed integer")?),
                ast::Index::Slice { start, end, stride } => {
                    let mut part = |exp: &Option<Box<ast::Exp>>| {
                        let message = "the parts of a slice must have type `i64`";
                        exp.as_ref().map(|exp| self.exp_of_type(exp, &Type::I64, message).map(Box::new)).transpose()
                    };
                    let (mut start, mut end, mut stride) = (part(start)?, part(end)?, part(stride)?);
                    let parts = [&mut start, &mut end, &mut stride].map(Option::as_deref_mut);
                    lengths.push(slice_length(self, length, parts));
                    Index::Slice { start, end, stride }
                }
            });
        }
        Ok((checked, lengths.into_iter().rfold(element, |element, size| Type::array(size, element))))
    }

    /// The length of a slice of a dimension, if its form tells.
    fn slice_length(&mut self, whole: Size, parts: [Option<&mut Exp>; 3], span: Span) -> Option<Size> {
        let [start, end, stride] = parts;
        match (stride.map_or(Some(1), |stride| constant_value(stride))?, start, end) {
            (1, start, end) => {
                let end = end.map_or(whole, |end| self.size_of(end));
                match start.filter(|start| constant_value(start) != Some(0)) {
                    None => Some(end),
                    Some(start) => Some(arithmetic(&end, Builtin::Subtract, &self.size_of(start), span)),
                }
            }
            (-1, None, None) => Some(whole),
            (-1, Some(start), Some(end)) => Some(self.distance(end, start, span)),
            _ => None,
        }
    }

    fn distance(&mut self, from: &mut Exp, to: &mut Exp, span: Span) -> Size {
        arithmetic(&self.size_of(to), Builtin::Subtract, &self.size_of(from), span)
    }

    pub(super) fn update(
        &mut self,
        target: &ast::Exp,
        steps: &[ast::Step],
        value: &ast::Exp,
        span: Span,
    ) -> Checked<Exp> {
        let target = Box::new(self.exp(target)?);
        let mut path = Vec::new();
        let mut part = target.ty.clone();
        let mut place = target.span;
        // Replacing a field of a known record makes a new record, whose sizes may differ.
        let mut may_resize = true;
        for step in steps {
            may_resize &= matches!(self.solver.head(&part), Type::Record(_));
            match step {
                ast::Step::Field(field) => {
                    part = self.field_type(&part, place, field)?;
                    path.push(Step::Field(field.name.clone()));
                }
                ast::Step::Index(indices, brackets) => {
                    // The length of a slice is compared with the value's at run time.
                    let any_length = |this: &mut Self, _, _: [Option<&mut Exp>; 3]| this.solver.free_size(*brackets);
                    let checked;
                    (checked, part) = self.indices(&part, place, indices, any_length)?;
                    path.push(Step::Index(checked));
                }
            }
            place = place.to(step.span());
        }
        let value = Box::new(self.exp(value)?);
        if may_resize {
            part = self.solver.loosen(&part).0;
        }
        let message = "this value does not fit the place that it replaces";
        self.require_because((&part, place), (&value.ty, value.span), message)?;
        let ty = if may_resize { self.with_part(&target.ty, &path, part) } else { target.ty.clone() };
        Ok(Exp::new(ExpKind::Update { target, path, value }, ty, span))
    }

    /// A record type with another type at the end of a path of fields.
    fn with_part(&self, ty: &Type, path: &[Step], part: Type) -> Type {
        let ([Step::Field(name), rest @ ..], Type::Record(fields)) = (path, self.solver.head(ty)) else {
            return part;
        };
        let mut fields = fields.to_vec();
        if let Some((_, field)) = fields.iter_mut().find(|(field, _)| field == name) {
            *field = self.with_part(field, rest, part);
        }
        Type::Record(Rc::from(fields))
    }

    pub(super) fn range(
        &mut self,
        start: &ast::Exp,
        second: Option<&ast::Exp>,
        end: &ast::Exp,
        kind: RangeKind,
        span: Span,
    ) -> Checked<Exp> {
        let mut start = Box::new(self.signed_exp(start, "a range must be of signed integers")?);
        let element = start.ty.clone();
        let mut part = |exp| self.exp_of_type(exp, &element, "the parts of a range must have one type").map(Box::new);
        let second = second.map(&mut part).transpose()?;
        let mut end = part(end)?;
        let leading = (constant_value(&start), second.as_deref().map(constant_value));
        let is_size = matches!(self.solver.head(&element), Type::Primitive(Primitive::I64));
        let mut binds = Vec::new();
        let length = match (kind, leading) {
            (RangeKind::UpTo, (Some(0), None | Some(Some(1)))) | (RangeKind::Through, (Some(1), Some(Some(2))))
                if is_size =>
            {
                self.size_of(&mut end)
            }
            (RangeKind::UpTo, (_, None)) if is_size => self.distance(&mut start, &mut end, span),
            (RangeKind::Through, (_, None)) if is_size => {
                arithmetic(&self.distance(&mut start, &mut end, span), Builtin::Add, &constant(1, span), span)
            }
            _ => {
                binds.push(self.solver.invent(span, Role::Unknown("this range")));
                size_named(binds[0], span)
            }
        };
        let ty = Type::array(length, element);
        Ok(Exp { kind: ExpKind::Range { start, second, end, kind }, ty, binds, span })
    }
}
