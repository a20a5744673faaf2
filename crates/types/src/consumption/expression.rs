//! The aliases of each kind of expression, and what it consumes.

use raido_syntax::Span;
use rustc_hash::FxHashMap;

use super::value::{Leaf, Root, Roots, Value};
use super::{Analysis, COPY_HINT, Owner, error, root_variable};
use crate::Checked;
use crate::tree::{Exp, ExpKind, Index, Pattern, Statement, Step};
use crate::ty::TypeArg;

impl Analysis<'_> {
    pub(super) fn exp(&mut self, exp: &Exp) -> Checked<Value> {
        match &exp.kind {
            ExpKind::Literal(_) => Ok(Value::Plain),
            ExpKind::Bytes(_) | ExpKind::Builtin(_) | ExpKind::Hole => Ok(Value::fresh(&exp.ty)),
            ExpKind::Var { .. } | ExpKind::Project(..) => {
                let value = self.place(exp)?;
                self.observe(&value, root_variable(exp), exp.span)?;
                Ok(value)
            }
            ExpKind::Record(fields) => {
                let values = self.together(exp)?;
                let mut fields: Vec<_> = fields.iter().map(|(name, _)| name.clone()).zip(values).collect();
                fields.sort_by(|a, b| a.0.cmp(&b.0));
                Ok(Value::Record(fields))
            }
            ExpKind::Array(_) | ExpKind::Range { .. } => self.together(exp).map(|_| Value::fresh(&exp.ty)),
            ExpKind::Construct(..) | ExpKind::Index(..) => {
                let roots = self.together(exp)?.iter().flat_map(Value::leaves).flat_map(Roots::iter).collect();
                Ok(Value::spread(&exp.ty, &roots))
            }
            ExpKind::Update { target, path, value } => self.update(target, path, value, exp.span),
            ExpKind::Apply { function, arguments, order } => self.apply(function, arguments, *order, exp),
            ExpKind::Lambda(lambda) => self.lambda(lambda, &exp.ty),
            ExpKind::Block(statements, body) => {
                statements.iter().try_for_each(|statement| self.statement(statement))?;
                self.exp(body)
            }
            ExpKind::If { condition, then, otherwise } => {
                self.exp(condition)?;
                self.branches(&Value::Plain, [(None, &**then), (None, &**otherwise)])
            }
            ExpKind::Match(scrutinee, cases) => {
                let scrutinee = self.exp(scrutinee)?;
                self.branches(&scrutinee, cases.iter().map(|case| (Some(&case.pattern), &case.body)))
            }
            ExpKind::Loop(repetition) => self.repetition(repetition),
            ExpKind::Assert { condition, body } => self.exp(condition).and_then(|_| self.exp(body)),
            ExpKind::Coerce(inner) | ExpKind::NameSize(_, inner) | ExpKind::Attribute(_, inner) => self.exp(inner),
        }
    }

    /// The value of a variable or of its field, without counting as a use of the other fields.
    fn place(&mut self, exp: &Exp) -> Checked<Value> {
        match &exp.kind {
            ExpKind::Var { id, instance } => {
                // A top-level constant with size parameters is computed anew for each use.
                let is_call = !self.variables.contains_key(id)
                    && instance.iter().any(|argument| matches!(argument, TypeArg::Size(_)));
                Ok(if is_call { Value::fresh(&exp.ty) } else { self.variable(*id, &exp.ty) })
            }
            ExpKind::Project(record, name) => Ok(self.place(record)?.field(name).clone()),
            _ => self.exp(exp),
        }
    }

    /// The values of an expression's parts, which are all needed at once.
    fn together(&mut self, exp: &Exp) -> Checked<Vec<Value>> {
        let parts = exp.children();
        let values: Vec<Value> = parts.iter().map(|part| self.exp(part)).collect::<Checked<_>>()?;
        for (value, part) in values.iter().zip(parts) {
            self.check_alive(value, root_variable(part), part.span)?;
        }
        Ok(values)
    }

    /// A value that is kept for later. If it holds a function, it must have consumed nothing, since
    /// each call of the function could consume it again.
    pub(super) fn kept(&mut self, exp: &Exp) -> Checked<Value> {
        let start = self.consumed.len();
        let first_root = self.next_root();
        let value = self.exp(exp)?;
        match self.consumed[start..].iter().find(|&&root| root < first_root) {
            Some(root) if exp.ty.has_function() => {
                let error = error(exp.span, "an expression that gives a function cannot consume anything");
                let place = self.memory[root.0].consumed.unwrap_or(exp.span);
                Err(error.label(place, "consumed here").note(COPY_HINT))
            }
            _ => Ok(value),
        }
    }

    fn statement(&mut self, statement: &Statement) -> Checked<()> {
        match statement {
            Statement::Let { pattern, value, .. } => {
                let value = self.kept(value)?;
                self.bind(pattern, &value);
            }
            Statement::Function(function) => {
                let closure = self.local_function(function)?;
                self.variables.insert(function.id, closure);
            }
        }
        Ok(())
    }

    /// Each branch starts from the same state. Afterwards, what any of them consumed is gone.
    fn branches<'e>(
        &mut self,
        scrutinee: &Value,
        branches: impl IntoIterator<Item = (Option<&'e Pattern>, &'e Exp)>,
    ) -> Checked<Value> {
        let start = self.consumed.len();
        let first_root = self.next_root();
        let mut consumed: Vec<(Root, Span)> = Vec::new();
        let mut merged: Option<Value> = None;
        for (pattern, body) in branches {
            if let Some(pattern) = pattern {
                self.bind(pattern, scrutinee);
            }
            let value = self.exp(body)?;
            merged.get_or_insert_with(|| value.clone()).merge(&value);
            for root in self.consumed.drain(start..) {
                consumed.extend(self.memory[root.0].consumed.take().map(|place| (root, place)));
            }
        }
        consumed.into_iter().for_each(|(root, place)| self.kill(root, place));
        // The result takes over the memory that one branch returns and another consumes.
        let mut heirs: FxHashMap<Root, Root> = FxHashMap::default();
        let mut merged = merged.unwrap_or(Value::Plain);
        merged.for_each_leaf_mut(&mut |roots| {
            let inherit = |root: Root| match self.memory[root.0].consumed {
                None => root,
                Some(_) => *heirs.entry(root).or_insert_with(|| self.new_root(Owner::Local, None)),
            };
            *roots = roots.iter().map(inherit).collect();
        });
        self.drop_private_roots(&mut merged, first_root);
        Ok(merged)
    }

    fn update(&mut self, target: &Exp, path: &[Step], value: &Exp, span: Span) -> Checked<Value> {
        let indices = path.iter().flat_map(|step| match step {
            Step::Index(indices) => indices.as_slice(),
            Step::Field(_) => &[],
        });
        for index in indices {
            match index {
                Index::At(position) => drop(self.exp(position)?),
                Index::Slice { start, end, stride } => {
                    [start, end, stride].into_iter().flatten().try_for_each(|part| self.exp(part).map(drop))?;
                }
            }
        }
        let new = self.exp(value)?;
        let mut whole = self.place(target)?;
        self.check_alive(&new, root_variable(value), value.span)?;
        let mut part = &mut whole;
        let mut steps = path.iter().peekable();
        while let Some(Step::Field(name)) = steps.next_if(|step| matches!(step, Step::Field(_))) {
            part = part.field_mut(name);
        }
        if steps.peek().is_none() {
            *part = new;
        } else {
            self.observe(part, root_variable(target), target.span)?;
            let roots = std::mem::replace(part, Value::Leaf(Leaf::default())).roots();
            if roots.overlaps(&new.roots()) {
                return Err(error(value.span, "this value may share memory with the array that it is written into")
                    .label(target.span, "this array is updated in place")
                    .note(COPY_HINT));
            }
            self.consume(&roots, target, span)?;
        }
        self.observe(&whole, root_variable(target), target.span)?;
        Ok(whole)
    }
}
