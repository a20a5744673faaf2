//! The ways in which two types can fail to agree, and the words for each.

use raido_syntax::{Category, Diagnostic, Name, Span};

use super::{Printer, Reason, Role, Shape, Solver, counted, too_large};
use crate::advice::{conversion, suggestion};
use crate::tree::Exp;
use crate::ty::{Id, Liftedness, Size, Type, is_tuple, lookup};

#[derive(Debug)]
pub(crate) enum Clash {
    /// The innermost parts that differ: expected, then actual.
    Types(Type, Type),
    Sizes(Size, Size),
    /// A type lacks the shape that the variable `origin` must have.
    Shape {
        shape: Shape,
        origin: Id,
        ty: Type,
    },
    Lifted {
        ty: Type,
        limit: Liftedness,
        reason: Reason,
    },
    NoEquality(Type, Span),
    /// A variable would have to contain itself.
    Circular(Id),
    /// A variable would have to mention a name that is not in its scope.
    OutOfScope {
        variable: Id,
        name: Id,
    },
    /// One size would have to stand for this one, which a function type binds.
    Varies(Id),
    Consumes,
    NotFresh,
    TooLarge,
}

impl Clash {
    /// The same clash, found while the two types had changed places.
    pub(super) fn flipped(self) -> Clash {
        match self {
            Clash::Types(a, b) => Clash::Types(b, a),
            Clash::Sizes(a, b) => Clash::Sizes(b, a),
            other => other,
        }
    }

    fn category(&self, solver: &Solver) -> Category {
        match self {
            Clash::Sizes(..) | Clash::Varies(_) => Category::Size,
            Clash::Lifted { ty, .. } if matches!(solver.head(ty), Type::Exists(..)) => Category::Size,
            Clash::Circular(id) if solver.is_free_size(*id) => Category::Size,
            Clash::OutOfScope { name, .. } if solver.is_local(*name, *name) => Category::Size,
            Clash::Consumes | Clash::NotFresh => Category::Consumption,
            _ => Category::Type,
        }
    }
}

/// The names in one list that the other lacks.
fn missing<T>(from: &[(Name, T)], wanted: &[(Name, T)], prefix: &str) -> Vec<String> {
    let absent = wanted.iter().filter(|(name, _)| lookup(from, name).is_none());
    absent.map(|(name, _)| format!("`{prefix}{name}`")).collect()
}

/// How two records or two sums differ in their names.
fn unshared<T>(expected: &[(Name, T)], actual: &[(Name, T)], prefix: &str) -> Vec<String> {
    let lists = [("missing", missing(actual, expected, prefix)), ("extra", missing(expected, actual, prefix))];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    lists.map(|(what, names)| format!("{what}: {}", names.join(", "))).collect()
}

impl Solver {
    /// The error for a value at `span` whose type is not the one expected.
    pub fn mismatch(
        &self,
        clash: &Clash,
        [expected, actual]: [&Type; 2],
        span: Span,
        message: impl Into<String>,
    ) -> Diagnostic {
        if [expected, actual].iter().any(|ty| self.survey(ty).is_too_large()) {
            return too_large(span);
        }
        let mut printer = Printer::new(self);
        let (expected, actual) = (printer.describe(expected), printer.describe(actual));
        let diagnostic =
            Diagnostic::error(clash.category(self), span, message).here(format!("expected {expected}, found {actual}"));
        printer.explain(clash, diagnostic)
    }

    /// Points at the binding of the name that gives an expression its value, if it is in this file.
    pub fn type_origin(&self, exp: &Exp, diagnostic: Diagnostic) -> Diagnostic {
        match exp.result().as_variable().map(|id| &self[id]) {
            // A clash of sizes points at the sizes instead.
            Some(binder)
                if diagnostic.category == Category::Type
                    && binder.span.file == exp.span.file
                    && !binder.name.is_empty() =>
            {
                aside(diagnostic, binder.span, format!("`{}` gets its type here", binder.name))
            }
            _ => diagnostic,
        }
    }

    /// The error for a type at `span` that fails a requirement.
    pub fn refusal(&self, clash: &Clash, span: Span, message: impl Into<String>) -> Diagnostic {
        Printer::new(self).explain(clash, Diagnostic::error(clash.category(self), span, message))
    }
}

impl Printer<'_> {
    fn explain(&mut self, clash: &Clash, diagnostic: Diagnostic) -> Diagnostic {
        let solver = self.solver;
        match clash {
            Clash::Types(expected, actual) => self.explain_types(expected, actual, diagnostic),
            Clash::Sizes(expected, actual) => {
                let (ours, theirs) = (self.size(expected), self.size(actual));
                let diagnostic =
                    diagnostic.note(format!("the sizes `{ours}` and `{theirs}` are not known to be equal"));
                let diagnostic = self.size_origin(expected, diagnostic);
                let diagnostic = self.size_origin(actual, diagnostic);
                diagnostic.note("if they are equal at run time, coerce one to the other with `:>`")
            }
            Clash::Shape { shape, origin, ty } => {
                let needed = self.shape(shape);
                let diagnostic = aside(diagnostic, solver[*origin].span, format!("this calls for {needed}"));
                self.explain_shape(shape, ty, diagnostic)
            }
            Clash::Lifted { ty, limit, reason } => {
                let fault = match solver.head(ty) {
                    Type::Function(_) => "is a function",
                    Type::Exists(..) => "has sizes that differ from value to value",
                    _ if solver.liftedness(solver.head(ty)) == Liftedness::Lifted => {
                        "is lifted (`^`), so it may be a function"
                    }
                    _ => "is size-lifted (`~`), so its sizes may differ from value to value",
                };
                let rule = match limit {
                    Liftedness::Unlifted => "must be regular and hold no function",
                    _ => "must hold no function",
                };
                aside(diagnostic, reason.span, format!("{} {rule}", reason.what))
                    .note(format!("`{}` {fault}", self.ty(ty)))
            }
            Clash::NoEquality(ty, span) => aside(diagnostic, *span, "the values are compared here")
                .note(format!("values of type `{}` cannot be compared", self.ty(ty))),
            Clash::Circular(id) => {
                let what = if solver.is_free_size(*id) { "size" } else { "type" };
                diagnostic.note(format!("the {what} `{}` would have to contain itself", self.name(*id)))
            }
            Clash::OutOfScope { variable, name } => {
                let shown = self.name(*name);
                let diagnostic = aside(diagnostic, solver[*name].span, format!("`{shown}` is bound here"));
                aside(diagnostic, solver[*variable].span, format!("the type of this would need `{shown}`"))
                    .note(format!("`{shown}` is not in scope at that point"))
            }
            Clash::Varies(id) => aside(diagnostic, solver[*id].span, "this size can differ from call to call")
                .note("one size is needed that holds for every call"),
            Clash::Consumes => {
                diagnostic.note("the function consumes its argument, but is used where none is consumed")
            }
            Clash::NotFresh => diagnostic.note("the result must be free of aliases, as `*` says"),
            Clash::TooLarge => too_large(diagnostic.labels[0].span),
        }
    }

    fn explain_types(&mut self, expected: &Type, actual: &Type, mut diagnostic: Diagnostic) -> Diagnostic {
        let notes = match (expected, actual) {
            (Type::Record(a), Type::Record(b)) if is_tuple(a) && is_tuple(b) => {
                vec![format!("a tuple of {} is not a tuple of {}", b.len(), a.len())]
            }
            (Type::Record(a), Type::Record(b)) => unshared(a, b, ""),
            (Type::Sum(a), Type::Sum(b)) => unshared(a, b, "#"),
            _ => {
                let (ours, theirs) = (self.ty(expected), self.ty(actual));
                let is_said = diagnostic.labels[0].text == format!("expected `{ours}`, found `{theirs}`");
                let mut notes = Vec::from_iter((!is_said).then(|| format!("`{theirs}` is not `{ours}`")));
                if let (&Type::Primitive(expected), &Type::Primitive(actual)) = (expected, actual) {
                    notes.extend(conversion(expected, actual));
                }
                notes
            }
        };
        diagnostic.notes.extend(notes);
        for ty in [expected, actual] {
            if let Type::Named(id, _) = ty {
                let text = format!("`{}` is declared here", self.name(*id));
                diagnostic = aside(diagnostic, self.solver[*id].span, text);
            }
        }
        diagnostic
    }

    fn explain_shape(&mut self, shape: &Shape, ty: &Type, mut diagnostic: Diagnostic) -> Diagnostic {
        if let Some(other) = self.solver.as_free_type(ty) {
            let text = format!("this calls for {}", self.describe(ty));
            return aside(diagnostic, self.solver[other].span, text);
        }
        let shown = self.ty(ty);
        match (shape, ty) {
            (Shape::Fields(wanted), Type::Record(fields)) => {
                for (name, _) in wanted.iter().filter(|(name, _)| lookup(fields, name).is_none()) {
                    diagnostic.notes.push(format!("`{shown}` has no field `{name}`"));
                    diagnostic.notes.extend(suggestion(name, fields.iter().map(|f| &f.0), ""));
                }
            }
            (Shape::Constructors(wanted), Type::Sum(constructors)) => {
                for (name, payload) in wanted {
                    match lookup(constructors, name).map(Vec::len) {
                        Some(arity) if arity == payload.len() => {}
                        Some(arity) => diagnostic.notes.push(format!(
                            "the payload of `#{name}` has {}, not {}",
                            counted(arity, "part"),
                            payload.len()
                        )),
                        None => {
                            diagnostic.notes.push(format!("`{shown}` has no constructor `#{name}`"));
                            let known = constructors.iter().map(|c| &c.0);
                            diagnostic.notes.extend(suggestion(name, known, "#"));
                        }
                    }
                }
            }
            _ => {}
        }
        diagnostic
    }

    /// Points at where a size comes from.
    pub fn size_origin(&mut self, size: &Size, diagnostic: Diagnostic) -> Diagnostic {
        let shown = self.size(size);
        let size = self.solver.size_head(size);
        let (span, text) = match size.as_variable().map(|id| &self.solver[id]) {
            Some(binder) => match binder.role {
                Role::Unknown(origin) => {
                    return diagnostic.label(binder.span, format!("`{shown}` is the size of {origin}"));
                }
                _ => (binder.span, format!("`{shown}` is bound here")),
            },
            None => (size.span, format!("`{shown}` comes from here")),
        };
        aside(diagnostic, span, text)
    }
}

/// Adds a label, unless its place has one already.
fn aside(diagnostic: Diagnostic, span: Span, text: impl Into<String>) -> Diagnostic {
    match diagnostic.labels.iter().find(|label| label.span == span) {
        None => diagnostic.label(span, text),
        Some(label) if label.text.is_empty() => diagnostic.here(text),
        Some(_) => diagnostic,
    }
}
