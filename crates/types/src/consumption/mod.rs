//! Checks that nothing is used after it is consumed, and that only what is owned is consumed.
//!
//! The analysis follows the order of evaluation. Each field of a record is tracked by itself. A
//! variable's value is a set of [`Root`]s for each of its leaves; consuming a value kills its roots,
//! and with them every alias.

mod expression;
mod function;
mod looping;
mod value;

use std::collections::BTreeMap;

use raido_syntax::{Category, Diagnostic, Span};
use rustc_hash::FxHashMap;

pub(crate) use function::{Forwarding, check_definition};
use value::{Root, Roots, Value};

use crate::Checked;
use crate::solve::Solver;
use crate::tree::{Exp, ExpKind, Pattern, PatternKind};
use crate::ty::{Id, Stars, Type};

/// Checks an expression that is written as a size. It may consume nothing but what it makes.
pub(crate) fn check_size(solver: &Solver, size: &Exp) -> Checked<()> {
    if size.children().is_empty() {
        return Ok(());
    }
    let mut size = size.clone();
    solver.resolve_exp(&mut size);
    Analysis::new(solver).exp(&size).map(drop)
}

/// Who owns a root.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    /// The code that made it.
    Local,
    /// The function or loop whose parameter it is, as a star says.
    Starred,
    /// The caller: it is a parameter without a star.
    Caller,
    /// The program: it is a top-level constant.
    Global { is_array: bool },
}

struct Memory {
    owner: Owner,
    /// The variable that first named it.
    name: Option<Id>,
    consumed: Option<Span>,
}

/// A function or a loop body, which may run many times and so may not consume what is outside it.
struct Frame {
    what: &'static str,
    first_root: Root,
    /// The roots from outside that it uses, each with its first use.
    uses: BTreeMap<Root, Use>,
}

#[derive(Clone, Copy)]
struct Use {
    variable: Id,
    span: Span,
}

struct Analysis<'a> {
    solver: &'a Solver,
    memory: Vec<Memory>,
    /// The roots consumed on the path to this point, in order.
    consumed: Vec<Root>,
    variables: FxHashMap<Id, Value>,
    globals: FxHashMap<(Id, bool), Root>,
    frames: Vec<Frame>,
}

fn error(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Category::Consumption, span, message)
}

const COPY_HINT: &str = "`copy` makes an array that aliases nothing";

impl<'a> Analysis<'a> {
    fn new(solver: &'a Solver) -> Analysis<'a> {
        let (memory, consumed, variables, globals, frames) = Default::default();
        Analysis { solver, memory, consumed, variables, globals, frames }
    }

    fn next_root(&self) -> Root {
        Root(self.memory.len())
    }

    fn new_root(&mut self, owner: Owner, name: Option<Id>) -> Root {
        self.memory.push(Memory { owner, name, consumed: None });
        Root(self.memory.len() - 1)
    }

    fn describe(&self, variable: Option<Id>) -> String {
        match variable.map(|id| &self.solver[id].name).filter(|name| !name.is_empty()) {
            Some(name) => format!("`{name}`"),
            None => "this value".to_owned(),
        }
    }

    /// Points at the variable that a root belongs to.
    fn blame(&self, error: Diagnostic, root: Root, text: &str) -> Diagnostic {
        match self.memory[root.0].name {
            Some(id) => error.label(self.solver[id].span, format!("{} {text}", self.describe(Some(id)))),
            None => error,
        }
    }

    fn variable(&mut self, id: Id, ty: &Type) -> Value {
        if let Some(value) = self.variables.get(&id) {
            return value.clone();
        }
        Value::build(ty, &Stars::None, &mut |ty, _| {
            // What a top-level function returns never aliases a constant.
            if matches!(ty, Type::Function(_)) {
                return Roots::default();
            }
            let is_array = ty.has_component(&|ty| matches!(ty, Type::Array(..)));
            let known = self.globals.get(&(id, is_array)).copied();
            let root = known.unwrap_or_else(|| self.new_root(Owner::Global { is_array }, Some(id)));
            self.globals.insert((id, is_array), root);
            [root].into_iter().collect()
        })
    }

    /// Requires that no part of a value, known as `variable` or computed at `span`, is consumed.
    fn check_alive(&self, value: &Value, variable: Option<Id>, span: Span) -> Checked<()> {
        value.leaves().into_iter().try_for_each(|roots| self.check_roots_alive(roots, variable, span))
    }

    fn check_roots_alive(&self, roots: &Roots, variable: Option<Id>, span: Span) -> Checked<()> {
        let Some((root, place)) = roots.iter().find_map(|root| Some((root, self.memory[root.0].consumed?))) else {
            return Ok(());
        };
        let name = self.describe(variable);
        let mut error = error(span, format!("{name} is still needed after it is consumed"))
            .here("used here")
            .label(place, "consumed here");
        if variable.is_some() && self.memory[root.0].name != variable {
            error = self.blame(error, root, &format!("may share memory with {name}"));
        }
        Err(error.note(COPY_HINT))
    }

    /// Notes a use of a variable's value.
    fn observe(&mut self, value: &Value, variable: Option<Id>, span: Span) -> Checked<()> {
        self.check_alive(value, variable, span)?;
        if let Some(variable) = variable {
            value.roots().iter().for_each(|root| self.note_use(root, Use { variable, span }));
        }
        Ok(())
    }

    fn note_use(&mut self, root: Root, usage: Use) {
        let is_global = matches!(self.memory[root.0].owner, Owner::Global { .. });
        if let Some(frame) = self.frames.last_mut().filter(|frame| root < frame.first_root && !is_global) {
            frame.uses.entry(root).or_insert(usage);
        }
    }

    /// Why the current code may not give a root away, if it may not.
    fn restriction(&self, root: Root) -> Option<String> {
        match (self.memory[root.0].owner, self.frames.last()) {
            (Owner::Global { .. }, _) => Some("is defined outside, and may be needed again".to_owned()),
            (Owner::Caller, _) => Some("is a parameter without `*`".to_owned()),
            (_, Some(frame)) if root < frame.first_root => {
                Some(format!("is bound outside the {}, which may run more than once", frame.what))
            }
            _ => None,
        }
    }

    /// Consumes the value of `exp` at `place`.
    fn consume(&mut self, roots: &Roots, exp: &Exp, place: Span) -> Checked<()> {
        for root in roots.iter() {
            if let Some(restriction) = self.restriction(root) {
                let error = error(exp.span, format!("{} cannot be consumed", self.describe(root_variable(exp))));
                return Err(self.blame(error.here("this would consume it"), root, &restriction).note(COPY_HINT));
            }
            self.kill(root, place);
        }
        Ok(())
    }

    fn kill(&mut self, root: Root, place: Span) {
        if self.memory[root.0].consumed.is_none() {
            self.memory[root.0].consumed = Some(place);
            self.consumed.push(root);
        }
    }

    /// Analyses code that may run many times. Also gives the roots from outside that it uses.
    fn in_frame<T>(
        &mut self,
        what: &'static str,
        analyse: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<(T, BTreeMap<Root, Use>)> {
        self.frames.push(Frame { what, first_root: self.next_root(), uses: BTreeMap::new() });
        let result = analyse(self)?;
        let uses = self.frames.pop().map(|frame| frame.uses).unwrap_or_default();
        uses.iter().for_each(|(&root, &usage)| self.note_use(root, usage));
        Ok((result, uses))
    }

    /// As a value leaves the scope that made the roots from `first` on, drops those that only one of
    /// its leaves has. They link it to nothing, and would pile up along a chain of bindings.
    fn drop_private_roots(&self, value: &mut Value, first: Root) {
        let holders = value.holders();
        let is_link = |root: &Root| *root < first || holders[root] > 1 || self.memory[root.0].owner != Owner::Local;
        value.for_each_leaf_mut(&mut |roots| *roots = roots.iter().filter(is_link).collect());
    }

    fn bind(&mut self, pattern: &Pattern, value: &Value) {
        match &pattern.kind {
            PatternKind::Wildcard | PatternKind::Literal(_) => {}
            PatternKind::Bind(id) => {
                let mut value = value.clone();
                // New memory gets its root when it gets a name.
                if !matches!(pattern.ty, Type::Function(_)) {
                    value.for_each_leaf_mut(&mut |roots| {
                        if roots.is_empty() {
                            *roots = [self.new_root(Owner::Local, Some(*id))].into_iter().collect();
                        }
                    });
                }
                self.variables.insert(*id, value);
            }
            PatternKind::Record(fields) => {
                fields.iter().for_each(|(name, field)| self.bind(field, value.field(name)));
            }
            PatternKind::Construct(_, payload) => {
                let roots = value.roots();
                payload.iter().for_each(|part| self.bind(part, &Value::spread(&part.ty, &roots)));
            }
        }
    }

    /// Binds a parameter to memory of its own. `unstarred` says who owns a part without a star.
    fn bind_param(&mut self, pattern: &Pattern, stars: &Stars, unstarred: &impl Fn(Option<Id>) -> Owner) -> Value {
        if let PatternKind::Record(fields) = &pattern.kind {
            let fields = fields
                .iter()
                .map(|(name, field)| (name.clone(), self.bind_param(field, &stars.field(name), unstarred)));
            return Value::Record(fields.collect());
        }
        let name = pattern.as_variable();
        let value = Value::build(&pattern.ty, stars, &mut |_, is_starred| {
            let owner = if is_starred { Owner::Starred } else { unstarred(name) };
            [self.new_root(owner, name)].into_iter().collect()
        });
        self.bind(pattern, &value);
        value
    }
}

/// The variable that an expression is, or is a field of.
fn root_variable(exp: &Exp) -> Option<Id> {
    match &exp.kind {
        ExpKind::Project(record, _) => root_variable(record),
        _ => exp.as_variable(),
    }
}
