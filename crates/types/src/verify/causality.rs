//! Checks that every size is known, in the order of evaluation, by the time that it is needed.
//!
//! It also leaves in each [`Exp::binds`] just the sizes that can be read from the value.

use std::rc::Rc;

use raido_syntax::{Category, Diagnostic, Span};
use rustc_hash::FxHashSet;

use crate::Checked;
use crate::solve::{Place, Printer, Role, Solver, size_named};
use crate::tree::{Exp, ExpKind, LoopForm, Order, Pattern, Statement};
use crate::ty::{Id, Type, TypeArg};

pub(super) fn check(solver: &Solver, body: &mut Exp) -> Checked<()> {
    let (known, order, dangling) = Default::default();
    let mut timeline = Timeline { solver, known, order, dangling, error: None };
    timeline.exp(body);
    timeline.error.map_or(Ok(()), Err)
}

struct Timeline<'a> {
    solver: &'a Solver,
    /// The unknown sizes that have a value at this point, and the order in which they got it.
    known: FxHashSet<Id>,
    order: Vec<Id>,
    /// Sizes that only a function's result reveals. The first application that does binds them.
    dangling: FxHashSet<Id>,
    error: Option<Diagnostic>,
}

impl Timeline<'_> {
    fn learn(&mut self, id: Id) {
        if self.known.insert(id) {
            self.order.push(id);
        }
    }

    /// Visits code whose sizes do not outlive it.
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let mark = self.order.len();
        visit(self);
        for id in self.order.drain(mark..) {
            self.known.remove(&id);
        }
    }

    fn children(&mut self, exp: &mut Exp) {
        exp.for_each_child_mut(&mut |child| self.exp(child));
    }

    fn function(&mut self, params: &[Pattern], body: &mut Exp) {
        for param in params {
            self.need_known(&self.solver.survey(&param.ty).free, param.span);
        }
        self.scoped(|this| this.exp(body));
    }

    fn exp(&mut self, exp: &mut Exp) {
        let span = exp.span;
        match &mut exp.kind {
            ExpKind::Var { instance, .. } => {
                for argument in instance {
                    match argument {
                        TypeArg::Type(ty) => self.need(ty, span),
                        TypeArg::Size(size) => self.need_all(&self.solver.survey_size(size).free, span),
                    }
                }
            }
            ExpKind::Lambda(lambda) => {
                let lambda = Rc::make_mut(lambda);
                self.function(&lambda.params, &mut lambda.body);
            }
            ExpKind::Block(statements, body) => {
                for statement in statements {
                    match statement {
                        Statement::Let { value, .. } => self.exp(value),
                        Statement::Function(function) => {
                            let function = Rc::make_mut(function);
                            self.function(&function.params, &mut function.body);
                        }
                    }
                }
                self.exp(body);
            }
            ExpKind::If { .. } | ExpKind::Match(..) => {
                let mut is_branch = false;
                exp.for_each_child_mut(&mut |child| match std::mem::replace(&mut is_branch, true) {
                    true => self.scoped(|this| this.exp(child)),
                    false => self.exp(child),
                });
            }
            ExpKind::Loop(repetition) => {
                self.exp(&mut repetition.initial);
                if let LoopForm::For { bound: control, .. } | LoopForm::ForIn { array: control, .. } =
                    &mut repetition.form
                {
                    self.exp(control);
                }
                self.scoped(|this| {
                    repetition.sizes.iter().for_each(|&id| this.learn(id));
                    if let LoopForm::While(condition) = &mut repetition.form {
                        this.exp(condition);
                    }
                    this.exp(&mut repetition.body);
                });
            }
            // A section is a lambda, as far as its user can tell.
            ExpKind::Apply { arguments, order: Order::FirstToLast, .. } if arguments.len() == 1 => {
                self.scoped(|this| this.children(exp));
            }
            ExpKind::NameSize(id, inner) => {
                self.exp(inner);
                self.learn(*id);
            }
            _ => self.children(exp),
        }
        self.finish(exp);
    }

    /// What an expression needs and reveals once its parts have their values.
    fn finish(&mut self, exp: &mut Exp) {
        match &exp.kind {
            ExpKind::Hole | ExpKind::Construct(..) | ExpKind::Coerce(_) => self.need(&exp.ty, exp.span),
            ExpKind::Array(items) if items.is_empty() => self.need(&exp.ty, exp.span),
            _ => {}
        }
        let may_reveal = matches!(exp.kind, ExpKind::Apply { .. }) && !self.dangling.is_empty();
        if exp.binds.is_empty() && !may_reveal {
            return;
        }
        let witnesses = exp.ty.witnesses(Place::Argument);
        self.dangling.extend(exp.binds.extract_if(.., |id| !witnesses.contains(id)));
        exp.binds.iter().for_each(|&id| self.learn(id));
        for id in witnesses {
            if self.dangling.contains(&id) && !self.known.contains(&id) {
                exp.binds.push(id);
                self.learn(id);
            }
        }
    }

    fn need(&mut self, ty: &Type, span: Span) {
        self.need_all(&self.solver.survey(ty).free, span);
    }

    fn need_all(&mut self, ids: &[Id], span: Span) {
        self.need_known(ids, span);
        if ids.iter().any(|&id| self.solver.is_free_size(id)) {
            let error = Diagnostic::error(Category::Size, span, "a size is ambiguous here");
            self.error.get_or_insert(error.here("nothing says what size this has").note("an annotation can state it"));
        }
    }

    fn need_known(&mut self, ids: &[Id], span: Span) {
        let is_premature = |id: &&Id| {
            matches!(self.solver[**id].role, Role::Unknown(_))
                && !self.known.contains(id)
                && !self.dangling.contains(id)
        };
        if let Some(&id) = ids.iter().find(is_premature).filter(|_| self.error.is_none()) {
            let mut printer = Printer::new(self.solver);
            let error = Diagnostic::error(Category::Size, span, "a size is needed before it is computed")
                .here(format!("this needs `{}`", printer.name(id)))
                .note("bind the array that has this size with an earlier `let`");
            self.error = Some(printer.size_origin(&size_named(id, span), error));
        }
    }
}
