//! Expressions: literals, names, and assignments. The rest is handed on by kind.

use std::rc::Rc;

use raido_array::DType;
use raido_ir::{Operand, Prim, ScalarType};

use super::bounds::Subscript;
use super::memory::{Array, Home};
use super::state::Binding;
use super::value::{Pending, Value, describe};
use super::{Callee, Lowering, Role};
use crate::code::Range;
use crate::error::refuse;
use crate::syntax::{Expr, Kind, Symbol};
use crate::{Capture, Entry, Place, Result, Word};

/// What an assignment writes, with its subscripts evaluated.
enum Target {
    Local(Symbol),
    Cell(Rc<Array>, Vec<Subscript>),
}

impl<'a> Lowering<'a> {
    /// Lowers an expression. It has no value if it is a loop or a jump, and need have none unless one is wanted.
    pub(super) fn run(&mut self, expr: &'a Expr, wants_value: bool) -> Result<Option<Value>> {
        self.check_size(expr.place)?;
        self.expression_depth += 1;
        let value = self.run_kind(expr, wants_value)?;
        self.expression_depth -= 1;
        Ok(value.filter(|_| wants_value))
    }

    fn run_kind(&mut self, expr: &'a Expr, wants_value: bool) -> Result<Option<Value>> {
        let place = expr.place;
        let literal = |dtype, parts: &[Operand]| Value::new(dtype, parts).weak();
        Ok(Some(match &expr.kind {
            &Kind::Integer(value) => match i64::try_from(value) {
                Ok(value) => literal(DType::I64, &[value.into()]),
                Err(_) => literal(DType::U64, &[(value as u64).into()]),
            },
            &Kind::Float(value) => literal(DType::F64, &[value.into()]),
            &Kind::Imaginary(value) => literal(DType::Complex128, &[0.0.into(), value.into()]),
            &Kind::Boolean(value) => Value::boolean(value.into()),
            Kind::Undef => Value::undef(),
            Kind::Nil if !wants_value => return Ok(None),
            Kind::Nil => refuse!(place, "unsupported expression `nil`"),
            Kind::Text(_) => refuse!(place, "unsupported expression String"),
            Kind::List(_) => refuse!(place, "unsupported expression Array"),
            Kind::NewArray { .. } => refuse!(place, "a local array is assigned to a name, and is no value"),
            &Kind::Name(symbol) => self.name(symbol, place)?,
            Kind::Subscript(symbol, arguments) => return self.subscript(*symbol, arguments, wants_value, place),
            Kind::Assign(target, value) => return self.assignment(target, value, wants_value),
            Kind::Update(target, operator, value) => self.update(target, operator, value, place)?,
            Kind::AssignAll(targets, values) => return self.assign_all(targets, values).map(|()| None),
            Kind::Method(receiver, name, arguments) => {
                return self.method(receiver, name, arguments, wants_value, place);
            }
            Kind::Math(name, arguments) => {
                let arguments = self.values(arguments)?;
                self.math(name, &arguments, place)?
            }
            Kind::Function(name, arguments) => return self.function(name, arguments, place),
            Kind::Sequence(statements) => return self.sequence(statements, wants_value),
            Kind::And(left, right) | Kind::Or(left, right) => {
                let left = self.condition(left)?;
                return self.short_circuit(left, matches!(expr.kind, Kind::And(..)), right, wants_value);
            }
            Kind::If { condition, then, otherwise } => {
                return self.conditional(condition, [then.as_deref(), otherwise.as_deref()], wants_value, place);
            }
            Kind::While { condition, body, tests_first } => {
                return self.while_loop(condition, body, *tests_first, place).map(|()| None);
            }
            Kind::Count(count) => return self.inner_loop(count, place).map(|()| None),
            Kind::Break | Kind::Next(_) | Kind::Return(_) => return self.jump(expr).map(|()| None),
        }))
    }

    /// The value of an operand, which may be `UNDEF` itself.
    fn storable(&mut self, expr: &'a Expr) -> Result<Value> {
        let may_jump = std::mem::replace(&mut self.frame.may_jump, false);
        let value = self.run(expr, true)?;
        self.frame.may_jump = may_jump;
        match value {
            Some(value) => Ok(value),
            None => refuse!(expr.place, "this has no value"),
        }
    }

    pub(super) fn value(&mut self, expr: &'a Expr) -> Result<Value> {
        if let Kind::Undef = expr.kind {
            refuse!(expr.place, "UNDEF can only be stored in a cell, or compared with one");
        }
        self.storable(expr)
    }

    pub(super) fn values(&mut self, exprs: &'a [Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    /// An `i64` that stands as `what`. A `u64` that is too large for one becomes the largest.
    pub(super) fn integer(&mut self, expr: &'a Expr, what: &str) -> Result<Value> {
        let value = self.value(expr)?;
        match value.dtype {
            DType::I64 => Ok(value),
            DType::U64 => {
                let limited = self.code.min(value.re, i64::MAX.cast_unsigned().into());
                Ok(value.giving(DType::I64, &[self.code.convert(limited, ScalarType::I64)]))
            }
            other => refuse!(expr.place, "{what} is an integer, and this is {}", describe(other)),
        }
    }

    /// Whether assigning a name writes a captured array's cell.
    pub(super) fn names_cell(&self, symbol: Symbol) -> bool {
        let is_elementwise = matches!(self.signature.entry, Entry::Each { .. } | Entry::Map { .. });
        let is_array = matches!(self.capture_of(symbol), Some((_, Capture::Array(_))));
        is_elementwise && is_array && matches!(self.frame.callee.role, Role::Kernel)
    }

    pub(super) fn resolve(&mut self, symbol: Symbol, place: Place) -> Result<Binding<'a>> {
        let text = self.text(symbol);
        match self.state.locals.get(&self.local(symbol)) {
            Some(Binding::Lost(reason)) => refuse!(place, "`{text}` cannot be read here: {reason}"),
            Some(binding) => return Ok(binding.clone()),
            None => {}
        }
        let is_local = self.tree().variables[symbol].name.is_none_or(|name| self.tree().names[name].is_assigned);
        let Some((id, capture)) = self.capture_of(symbol).filter(|_| !is_local || self.names_cell(symbol)) else {
            refuse!(place, "`{text}` is read before it is assigned: a kernel's results leave it through arrays")
        };
        let callee = |closure: &'a crate::Closure, role| {
            Binding::Callee(Callee { block: &closure.block, captures: &closure.captures, role })
        };
        Ok(match capture {
            Capture::Array(_) | Capture::Generator if self.spans.is_none() => {
                refuse!(place, "a recursive function reaches `{text}` only through its parameters")
            }
            Capture::Array(_) => Binding::Array(self.captured_array(id, text)),
            Capture::Generator => Binding::Generator(id),
            &Capture::Scalar(dtype) => {
                let parts = self.scalar_words(dtype, [Word::Scalar(id), Word::Imaginary(id)]);
                Binding::Value(Value::new(dtype, &parts).weak())
            }
            Capture::Extern(prototype) => Binding::Extern(id, prototype),
            Capture::Function(prototype, closure) => callee(closure, Role::Function(prototype)),
            Capture::Lambda(closure) => callee(closure, Role::Lambda),
            Capture::Itself => Binding::Callee(self.frame.callee),
            Capture::Other(what) => refuse!(
                place,
                "`{text}` is {what}; a kernel captures an array, a function, a boolean, or a Float, Integer or Complex"
            ),
            Capture::Absent | Capture::Parameter(_) | Capture::SameAs(_) => {
                refuse!(place, "`{text}` is no local variable where the block is written, and methods cannot be called")
            }
        })
    }

    /// The parts of a scalar that is passed in words.
    pub(super) fn scalar_words(&mut self, dtype: DType, words: [Word; 2]) -> Vec<Operand> {
        let part = |&word: &Word| {
            let bits = self.word(word);
            let value = if dtype.is_inexact() { self.code.prim(Prim::Bitcast(ScalarType::F64), &[bits]) } else { bits };
            self.code.convert(value, dtype.part())
        };
        words[..dtype.parts()].iter().map(part).collect()
    }

    /// A word that counts cells.
    pub(super) fn extent_word(&mut self, word: Word) -> Operand {
        let extent = self.word(word);
        if let Some(var) = extent.as_var() {
            self.code.confine(var, Range::EXTENT);
        }
        extent
    }

    fn name(&mut self, symbol: Symbol, place: Place) -> Result<Value> {
        let text = self.text(symbol);
        match self.resolve(symbol, place)? {
            Binding::Value(value) | Binding::Index(value) => Ok(value),
            Binding::Array(array) => self.read_subscripted(&array, &[], place),
            Binding::Window(_) => refuse!(place, "`{text}` is a window; read it at an offset, such as `{text}[0]`"),
            Binding::Address(_) => refuse!(place, "`{text}` is a `void *`, which can only be tested or handed on"),
            Binding::Generator(_) => refuse!(place, "`{text}` is a generator; draw from it, as `{text}.random` does"),
            _ => refuse!(place, "`{text}` is a function; call it, as in `{text}.call(x)`"),
        }
    }

    fn subscript(
        &mut self,
        symbol: Symbol,
        arguments: &'a [Expr],
        wants_value: bool,
        place: Place,
    ) -> Result<Option<Value>> {
        let text = self.text(symbol);
        match self.resolve(symbol, place)? {
            Binding::Array(array) => self.read_subscripted(&array, arguments, place).map(Some),
            Binding::Window(array) => self.read_window(&array, arguments, place).map(Some),
            callee @ (Binding::Callee(_) | Binding::Extern(..)) => {
                self.call(&callee, text, arguments, wants_value, place)
            }
            Binding::Address(_) => refuse!(place, "`{text}` is a `void *`, which cannot be indexed"),
            _ => refuse!(place, "`{text}` is no array, and only a captured CArray may be indexed, or a local one"),
        }
    }

    fn read_subscripted(&mut self, array: &Rc<Array>, arguments: &'a [Expr], place: Place) -> Result<Value> {
        let subscripts = self.subscripts(array, arguments, place)?;
        let cell = self.locate(array, &subscripts, place);
        Ok(self.read(&cell))
    }

    fn target(&mut self, target: &'a Expr) -> Result<Target> {
        let (symbol, arguments) = match &target.kind {
            &Kind::Name(symbol) if !self.names_cell(symbol) => {
                if let Some(Binding::Index(_) | Binding::Window(_)) = self.state.locals.get(&self.local(symbol)) {
                    refuse!(target.place, "`{}` belongs to its loop, and cannot be assigned", self.text(symbol));
                }
                return Ok(Target::Local(symbol));
            }
            &Kind::Name(symbol) => (symbol, &[][..]),
            Kind::Subscript(symbol, arguments) => (*symbol, &arguments[..]),
            _ => unreachable!("a target is a name or a subscript"),
        };
        let text = self.text(symbol);
        let array = match self.resolve(symbol, target.place)? {
            Binding::Array(array) => array,
            Binding::Window(_) => refuse!(target.place, "`{text}` is a window, and a stencil writes no array"),
            _ => {
                refuse!(target.place, "`{text}` is no array, and only a captured CArray may be indexed, or a local one")
            }
        };
        if array.is_const {
            refuse!(target.place, "`{text}` is declared `const`, and cannot be written");
        }
        if array.home == Home::Captured && matches!(self.signature.entry, Entry::Stencil { .. }) {
            refuse!(target.place, "a stencil writes no array: its block's value is the cell");
        }
        let subscripts = self.subscripts(&array, arguments, target.place)?;
        Ok(Target::Cell(array, subscripts))
    }

    fn store(&mut self, target: &Target, value: Value, place: Place) -> Result<()> {
        match target {
            &Target::Local(symbol) => {
                if let Some(Binding::Array(_)) = self.state.locals.get(&self.local(symbol)) {
                    refuse!(place, "`{}` is an array, and cannot be assigned a number", self.text(symbol));
                }
                let masked = self.code.or(value.masked, self.doubt);
                self.bind(symbol, Binding::Value(value.settled().masked_by(masked)));
                Ok(())
            }
            Target::Cell(array, subscripts) => {
                let cell = self.locate(array, subscripts, place);
                self.write(&cell, value, place)
            }
        }
    }

    pub(super) fn assign(&mut self, target: &'a Expr, value: Value) -> Result<()> {
        let prepared = self.target(target)?;
        self.store(&prepared, value, target.place)
    }

    fn source(&mut self, target: &Target, source: &'a Expr) -> Result<Value> {
        if let Target::Local(_) = target { self.value(source) } else { self.storable(source) }
    }

    fn assignment(&mut self, target: &'a Expr, source: &'a Expr, wants_value: bool) -> Result<Option<Value>> {
        let (place, target) = (target.place, self.target(target)?);
        let (symbol, binding) = match (&target, &source.kind) {
            (&Target::Local(symbol), Kind::NewArray { dtype, shape, is_zeroed }) => {
                (symbol, Binding::Array(self.new_array(self.text(symbol), *dtype, shape, *is_zeroed, place)?))
            }
            (&Target::Local(symbol), Kind::Nil) if !wants_value => {
                (symbol, Binding::Lost("it is `nil`, or the index of a `for` that has ended"))
            }
            _ => {
                let value = self.source(&target, source)?;
                // A value that is used twice has no single use to depend on.
                let value = if wants_value { Value { pending: Pending::Nothing, ..value } } else { value };
                return self.store(&target, value, place).map(|()| Some(value));
            }
        };
        self.bind(symbol, binding);
        Ok(None)
    }

    fn update(&mut self, target: &'a Expr, operator: &str, operand: &'a Expr, place: Place) -> Result<Value> {
        let target = self.target(target)?;
        let (old, cell) = match &target {
            &Target::Local(symbol) => (self.name(symbol, place)?, None),
            Target::Cell(array, subscripts) => {
                let cell = self.locate(array, subscripts, place);
                (self.read(&cell), Some(cell))
            }
        };
        let new = if let "&&" | "||" = operator {
            if old.dtype != DType::Bool {
                refuse!(place, "`{operator}=` takes a boolean: no number is `nil` or `false`");
            }
            self.short_circuit(old, operator == "&&", operand, true)?.unwrap_or(old)
        } else {
            let operand = self.value(operand)?;
            self.binary(operator, old, operand, place)?
        };
        match cell {
            Some(cell) => self.write(&cell, new, place)?,
            None => self.store(&target, new, place)?,
        }
        Ok(new)
    }

    fn assign_all(&mut self, targets: &'a [Expr], source: &'a Expr) -> Result<()> {
        let prepared: Vec<Target> = targets.iter().map(|target| self.target(target)).collect::<Result<_>>()?;
        let values = match &source.kind {
            Kind::List(sources) if sources.len() == targets.len() => prepared
                .iter()
                .zip(sources)
                .map(|(target, source)| self.source(target, source))
                .collect::<Result<_>>()?,
            Kind::Method(receiver, name, arguments)
                if name == "divmod" && (targets.len(), arguments.len()) == (2, 1) =>
            {
                let (a, b) = (self.value(receiver)?, self.value(&arguments[0])?);
                self.divmod(a, b, source.place)?.to_vec()
            }
            _ => refuse!(source.place, "a parallel assignment takes a value for each of its {} targets", targets.len()),
        };
        for ((target, value), written) in prepared.iter().zip(values).zip(targets) {
            self.store(target, value, written.place)?;
        }
        Ok(())
    }
}
