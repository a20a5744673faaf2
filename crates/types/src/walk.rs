//! Generic traversals of the checked tree.

use std::rc::Rc;

use raido_syntax::Span;

use crate::tree::{Case, Exp, ExpKind, Index, Lambda, Loop, LoopForm, Order, Pattern, PatternKind, Statement, Step};
use crate::ty::{Id, Type};

/// Defines a traversal once for shared and for unique references.
macro_rules! children {
    ($name:ident, $iter:ident, $open:path $(, $mut:tt)?) => {
        /// Calls `visit` on each direct subexpression, in the order of evaluation.
        pub(crate) fn $name<'a>(&'a $($mut)? self, visit: &mut dyn FnMut(&'a $($mut)? Exp)) {
            fn indices<'a>(list: &'a $($mut)? [Index], visit: &mut dyn FnMut(&'a $($mut)? Exp)) {
                for index in list {
                    match index {
                        Index::At(position) => visit(position),
                        Index::Slice { start, end, stride } => {
                            [start, end, stride].into_iter().flatten().for_each(|exp| visit(exp));
                        }
                    }
                }
            }
            match &$($mut)? self.kind {
                ExpKind::Literal(_)
                | ExpKind::Bytes(_)
                | ExpKind::Var { .. }
                | ExpKind::Builtin(_)
                | ExpKind::Hole => {}
                ExpKind::Project(inner, _)
                | ExpKind::Coerce(inner)
                | ExpKind::NameSize(_, inner)
                | ExpKind::Attribute(_, inner) => visit(inner),
                ExpKind::Record(fields) => fields.$iter().for_each(|(_, field)| visit(field)),
                ExpKind::Array(items) | ExpKind::Construct(_, items) => items.$iter().for_each(visit),
                ExpKind::Range { start, second, end, .. } => {
                    visit(start);
                    second.$iter().for_each(|second| visit(second));
                    visit(end);
                }
                ExpKind::Index(array, list) => {
                    visit(array);
                    indices(list, visit);
                }
                ExpKind::Update { target, path, value } => {
                    for step in path {
                        if let Step::Index(list) = step {
                            indices(list, visit);
                        }
                    }
                    visit(value);
                    visit(target);
                }
                ExpKind::Apply { function, arguments, order } => {
                    match order {
                        Order::FirstToLast => arguments.$iter().for_each(&mut *visit),
                        Order::LastToFirst => arguments.$iter().rev().for_each(&mut *visit),
                    }
                    visit(function);
                }
                ExpKind::Lambda(lambda) => {
                    let Lambda { body, .. } = $open(lambda);
                    visit(body);
                }
                ExpKind::Block(statements, body) => {
                    for statement in statements {
                        match statement {
                            Statement::Let { value, .. } => visit(value),
                            Statement::Function(function) => visit(&$($mut)? $open(function).body),
                        }
                    }
                    visit(body);
                }
                ExpKind::If { condition, then, otherwise } => {
                    [condition, then, otherwise].into_iter().for_each(|exp| visit(exp));
                }
                ExpKind::Match(scrutinee, cases) => {
                    visit(scrutinee);
                    cases.$iter().for_each(|Case { body, .. }| visit(body));
                }
                ExpKind::Loop(repetition) => {
                    let Loop { initial, form, body, .. } = &$($mut)? **repetition;
                    let (LoopForm::For { bound: control, .. }
                    | LoopForm::ForIn { array: control, .. }
                    | LoopForm::While(control)) = form;
                    [initial, control, body].into_iter().for_each(visit);
                }
                ExpKind::Assert { condition, body } => {
                    visit(condition);
                    visit(body);
                }
            }
        }
    };
}

impl Exp {
    pub(crate) fn new(kind: ExpKind, ty: Type, span: Span) -> Exp {
        Exp { kind, ty, binds: Vec::new(), span }
    }

    /// A use of a monomorphic name.
    pub(crate) fn variable(id: Id, ty: Type, span: Span) -> Exp {
        Exp::new(ExpKind::Var { id, instance: Vec::new() }, ty, span)
    }

    pub(crate) fn as_variable(&self) -> Option<Id> {
        match self.kind {
            ExpKind::Var { id, .. } => Some(id),
            _ => None,
        }
    }

    /// The part that gives the expression its value.
    pub(crate) fn result(&self) -> &Exp {
        match &self.kind {
            ExpKind::Block(_, body) => body.result(),
            _ => self,
        }
    }

    children!(for_each_child, iter, Rc::as_ref);
    children!(for_each_child_mut, iter_mut, Rc::make_mut, mut);

    pub(crate) fn children(&self) -> Vec<&Exp> {
        let mut children = Vec::new();
        self.for_each_child(&mut |child| children.push(child));
        children
    }

    /// Calls `visit` on each direct subexpression until it fails.
    pub(crate) fn try_each_child<E>(&self, mut visit: impl FnMut(&Exp) -> Result<(), E>) -> Result<(), E> {
        let mut result = Ok(());
        self.for_each_child(&mut |child| {
            if result.is_ok() {
                result = visit(child);
            }
        });
        result
    }
}

impl Pattern {
    /// Calls `visit` on each variable that the pattern binds.
    pub(crate) fn for_each_variable(&self, visit: &mut impl FnMut(Id)) {
        match &self.kind {
            PatternKind::Wildcard | PatternKind::Literal(_) => {}
            PatternKind::Bind(id) => visit(*id),
            PatternKind::Record(fields) => {
                fields.iter().for_each(|(_, field)| field.for_each_variable(visit));
            }
            PatternKind::Construct(_, payload) => {
                payload.iter().for_each(|part| part.for_each_variable(visit));
            }
        }
    }

    /// The variable that names the whole value, if there is one.
    pub(crate) fn as_variable(&self) -> Option<Id> {
        match self.kind {
            PatternKind::Bind(id) => Some(id),
            _ => None,
        }
    }
}
