//! The methods of numbers, the functions of `Math`, and calls without a receiver.

use raido_array::{DType, Operation};
use raido_ir::{Math, Op, Operand, Prim, Scalar, ScalarType, Tensor, Type};

use super::arithmetic::is_operator;
use super::state::Binding;
use super::value::{Value, describe};
use super::{Lowering, message};
use crate::error::refuse;
use crate::syntax::{Expr, Kind};
use crate::{ErrorClass, Place, Result};

/// The functions that take a complex number too, and that may be written after their argument.
const ANALYTIC: [&str; 15] = [
    "sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh",
    "atanh",
];
const REAL_ONLY: [&str; 9] = ["cbrt", "log2", "log10", "log1p", "expm1", "erf", "erfc", "atan2", "hypot"];
/// Ruby answers `Math.gamma` exactly up to here.
const LAST_EXACT_GAMMA: u32 = 23;

impl<'a> Lowering<'a> {
    pub(super) fn method(
        &mut self,
        receiver: &'a Expr,
        name: &str,
        arguments: &'a [Expr],
        wants_value: bool,
        place: Place,
    ) -> Result<Option<Value>> {
        if let Some(symbol) = receiver.as_name() {
            let text = self.text(symbol);
            match self.resolve(symbol, receiver.place)? {
                Binding::Generator(id) => return self.draw(id, text, name, arguments, place).map(Some),
                callee @ (Binding::Callee(_) | Binding::Extern(..)) if name == "call" => {
                    return self.call(&callee, text, arguments, wants_value, place);
                }
                _ => {}
            }
        }
        if let Some(test) = self.special_test(receiver, name, arguments)? {
            return Ok(Some(test));
        }
        if let (Kind::List(items), "min" | "max", []) = (&receiver.kind, name, arguments) {
            let items = self.values(items)?;
            return self.extreme_of(name, &items, place).map(Some);
        }
        // The result is masked where the receiver is, so there the arguments report no errors.
        let (x, doubt) = (self.value(receiver)?, self.doubt);
        self.doubt = self.code.or(doubt, x.masked);
        let arguments = self.values(arguments)?;
        self.doubt = doubt;
        let value = match arguments[..] {
            [] => self.unary(name, x, place)?,
            [y] if is_operator(name) => Some(self.binary(name, x, y, place)?),
            [y] if x.is_real() && y.is_real() => self.division(name, x, y, place)?,
            [low, high] if x.is_real() && name == "clamp" => Some(self.clamp(x, [low, high], place)?),
            [low, high] if name == "between?" => {
                let above = self.binary(">=", x, low, place)?;
                let below = self.binary("<=", x, high, place)?;
                Some(self.combine(Prim::And, above, below))
            }
            _ => None,
        };
        let with = if arguments.is_empty() { "" } else { " with these arguments" };
        match value {
            None if name == "divmod" => refuse!(place, "`divmod` gives two values: write `q, r = a.divmod(b)`"),
            None => refuse!(place, "unsupported method `{name}` of {}{with}", describe(x.dtype)),
            value => Ok(value),
        }
    }

    /// `!`, and the tests for NULL and for a mask.
    fn special_test(&mut self, receiver: &'a Expr, name: &str, arguments: &'a [Expr]) -> Result<Option<Value>> {
        let (subject, marker) = match (name, arguments) {
            ("!", []) => {
                let condition = self.condition(receiver)?;
                return Ok(Some(condition.giving(DType::Bool, &[self.code.not(condition.re)])));
            }
            ("nil?", []) => (receiver, &Kind::Nil),
            ("==" | "!=", [other]) if matches!(receiver.kind, Kind::Nil | Kind::Undef) => (other, &receiver.kind),
            ("==" | "!=", [other]) => (receiver, &other.kind),
            _ => return Ok(None),
        };
        let is_marked = match marker {
            Kind::Nil => match self.is_present(subject) {
                Some(is_present) => self.code.not(is_present),
                None => refuse!(subject.place, "only a pointer parameter can be `nil`"),
            },
            Kind::Undef => match self.value(subject)? {
                value if matches!(subject.kind, Kind::Name(_) | Kind::Subscript(..)) && !value.is_weak => value.masked,
                _ => refuse!(subject.place, "only a cell can be compared with UNDEF"),
            },
            _ => return Ok(None),
        };
        Ok(Some(Value::boolean(if name == "!=" { self.code.not(is_marked) } else { is_marked })))
    }

    fn unary(&mut self, name: &str, x: Value, place: Place) -> Result<Option<Value>> {
        let literal = |value| Value::integer(Operand::index(value)).weak();
        let (is_integer, is_complex) = (x.dtype.is_integer(), x.dtype.is_complex());
        Ok(Some(match name {
            _ if x.dtype == DType::Bool => return Ok(None),
            "+@" => x,
            "-@" => self.apply(Operation::Negate, &[x]),
            "abs" | "magnitude" => self.apply(Operation::Abs, &[x]),
            "abs2" => self.apply(Operation::AbsSquared, &[x]),
            "conj" | "conjugate" => self.apply(Operation::Conjugate, &[x]),
            "real" => x.giving(x.dtype.real(), &[x.re]),
            "imag" | "imaginary" => match x.im {
                Some(im) => x.giving(x.dtype.real(), &[im]),
                None => Value::zero(DType::I64).masked_by(x.masked),
            },
            "arg" | "angle" | "phase" => {
                let z = if is_complex { x } else { self.widen(x, DType::F64, place)? };
                self.apply(Operation::Angle, &[z])
            }
            "finite?" => self.apply(Operation::IsFinite, &[x]),
            "infinite?" => self.apply(Operation::IsInfinite, &[x]),
            "nan?" if x.dtype.is_float() => self.apply(Operation::IsNan, &[x]),
            "zero?" => self.binary("==", x, literal(0), place)?,
            _ if name == "log10" || ANALYTIC.contains(&name) => self.math(name, &[x], place)?,
            _ if is_complex => return Ok(None),
            "positive?" => self.binary(">", x, literal(0), place)?,
            "negative?" => self.binary("<", x, literal(0), place)?,
            "to_f" => self.widen(x, DType::F64, place)?,
            "to_i" | "to_int" | "truncate" => self.whole(x, place),
            "floor" | "ceil" | "round" => {
                let rounding = match name {
                    "floor" => Operation::Floor,
                    "ceil" => Operation::Ceil,
                    _ => Operation::RoundAway,
                };
                let rounded = self.apply(rounding, &[x]);
                self.whole(rounded, place)
            }
            _ if !is_integer => return Ok(None),
            "~" => self.apply(Operation::Not, &[x]),
            "succ" | "next" => self.binary("+", x, literal(1), place)?,
            "pred" => self.binary("-", x, literal(1), place)?,
            "even?" | "odd?" => {
                let last_bit = self.binary("&", x, literal(1), place)?;
                self.binary(if name == "even?" { "==" } else { "!=" }, last_bit, literal(0), place)?
            }
            _ => return Ok(None),
        }))
    }

    fn division(&mut self, name: &str, x: Value, y: Value, place: Place) -> Result<Option<Value>> {
        Ok(Some(match name {
            "modulo" => self.binary("%", x, y, place)?,
            "pow" => self.binary("**", x, y, place)?,
            "fdiv" => {
                let x = self.inexact(x, place)?;
                self.binary("/", x, y, place)?
            }
            "div" => {
                let [x, y] = self.meet(x, y, place)?;
                self.check_divisor(x, y, place);
                let quotient = self.combine(Prim::Div, x, y);
                return self.unary("floor", quotient, place);
            }
            "remainder" if x.dtype.is_integer() && y.dtype.is_integer() => {
                let [x, y] = self.meet(x, y, place)?;
                self.check_divisor(x, y, place);
                self.combine(Prim::Rem, x, y)
            }
            _ => return Ok(None),
        }))
    }

    /// `[a, b].min` or `.max`.
    fn extreme_of(&mut self, name: &str, items: &[Value], place: Place) -> Result<Value> {
        let Some((&first, others)) = items.split_first().filter(|_| items.iter().all(|item| item.is_real())) else {
            refuse!(place, "`{name}` takes an Array of real numbers")
        };
        others.iter().try_fold(first, |so_far, &item| {
            let [so_far, item] = self.meet(so_far, item, place)?;
            let extreme = self.extreme(name == "max", so_far.re, item.re);
            Ok(self.result(item.dtype, &[extreme], &[so_far, item]))
        })
    }

    fn inexact(&mut self, x: Value, place: Place) -> Result<Value> {
        if x.dtype.is_integer() { self.widen(x, DType::F64, place) } else { Ok(x) }
    }

    pub(super) fn math(&mut self, name: &str, arguments: &[Value], place: Place) -> Result<Value> {
        if let ("log", &[x, base]) = (name, arguments) {
            let (x, base) = (self.math(name, &[x], place)?, self.math(name, &[base], place)?);
            return self.binary("/", x, base, place);
        }
        let is_known = ANALYTIC.contains(&name) || REAL_ONLY.contains(&name);
        let function = Math::NAMED.iter().find(|(_, text)| is_known && *text == name).map(|&(function, _)| function);
        let (operation, arity) = match (name, function) {
            (_, Some(function)) => (Operation::Math(function), function.arity()),
            ("sqrt", _) => (Operation::Sqrt, 1),
            ("gamma", _) => (Operation::Math(Math::Gamma), 1),
            _ => refuse!(place, "unsupported function Math.{name}"),
        };
        let takes = |x: &Value| x.is_real() || (x.dtype.is_complex() && ANALYTIC.contains(&name));
        if let Some(other) = arguments.iter().find(|x| !takes(x)) {
            refuse!(place, "Math.{name} does not take {}", describe(other.dtype));
        }
        let arguments = match (arity, arguments) {
            (1, &[x]) => vec![self.inexact(x, place)?],
            (2, &[x, y]) => {
                let [x, y] = self.meet(x, y, place)?;
                vec![self.inexact(x, place)?, self.inexact(y, place)?]
            }
            _ => refuse!(place, "Math.{name} takes {}", if arity == 1 { "one argument" } else { "two arguments" }),
        };
        match name {
            "gamma" => Ok(self.gamma(arguments[0], place)),
            "log" if arguments[0].dtype.is_complex() => {
                self.in_double(&arguments, place, |this, z| this.apply(operation, z))
            }
            _ => Ok(self.apply(operation, &arguments)),
        }
    }

    fn gamma(&mut self, x: Value, place: Place) -> Value {
        let (ty, code) = (x.dtype.part(), &mut self.code);
        let floor = code.prim(Prim::Floor, &[x.re]);
        let is_whole = code.eq(floor, x.re);
        let is_negative = code.lt(x.re, code.like(x.re, 0.0));
        let is_pole = code.and(is_whole, is_negative);
        let is_defined = code.not(is_pole);
        let message = message!["Numerical argument is out of domain - \"gamma\""];
        self.check(is_defined, x.masked, ErrorClass::MathDomain, message, place);

        let factorial = |n: u32| Scalar::from_int(ty, (1..=i128::from(n)).product());
        let factorials: Vec<Scalar> = (0..LAST_EXACT_GAMMA).map(factorial).collect();
        let table = self.unit.program.add_constant(Tensor::from_cells(ty, &factorials));
        let code = &mut self.code;
        let table = code.shared(Op::Constant(table), Type::array(ty, 1), 0);
        let number = code.convert(x.re, ScalarType::I64);
        let row = code.sub(number, Operand::index(1));
        let is_listed = code.is_within(row, Operand::index(LAST_EXACT_GAMMA.into()));
        let row = code.select(is_listed, row, Operand::index(0));
        let exact = code.shared(Op::Index(table, vec![row]), Type::scalar(ty), code.depth());
        let is_exact = code.and(is_whole, is_listed);
        let general = code.prim(Prim::Math(Math::Gamma), &[x.re]);
        x.giving(x.dtype, &[code.select(is_exact, exact.into(), general)])
    }

    pub(super) fn function(&mut self, name: &str, arguments: &'a [Expr], place: Place) -> Result<Option<Value>> {
        match name {
            "raise" => self.raise(arguments, place).map(|()| None),
            "printf" => self.printf(arguments, place).map(|()| None),
            "sum" | "min" | "max" | "sort" => self.intrinsic(name, arguments, place),
            "Complex" => {
                let given = self.values(arguments)?;
                if !(1..=2).contains(&given.len()) || !given.iter().all(|part| part.is_real()) {
                    refuse!(place, "`Complex` takes one or two real parts");
                }
                let mut parts: Vec<Operand> =
                    given.iter().map(|part| self.code.convert(part.re, ScalarType::F64)).collect();
                parts.resize(2, 0.0.into());
                Ok(Some(Value { is_weak: false, ..self.result(DType::Complex128, &parts, &given) }))
            }
            _ => refuse!(
                place,
                "unsupported method `{name}`: a kernel calls a captured function, as in `{name}.call(x)`"
            ),
        }
    }
}
