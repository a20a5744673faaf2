//! Calls of lambdas and C functions. A body is inlined unless it calls itself.

use std::rc::Rc;

use raido_array::DType;
use raido_ir::{Function, FunctionId, Op, Operand, Prim, ScalarType, Type, Var};

use super::memory::{Array, Home, Storage};
use super::state::{Binding, Local};
use super::value::{Value, cell_name};
use super::{Callee, Event, Frame, Lowering, Role, message, original};
use crate::code::{FALSE, TRUE};
use crate::error::refuse;
use crate::syntax::{Expr, Kind};
use crate::{Capture, CaptureId, Parameter, Place, Prototype, Result, Word};

const DEEPEST_CALL: usize = 32;

/// What a C function is given.
#[derive(Clone)]
pub(super) enum Argument {
    /// The parts of a value of the declared type.
    Number(DType, Vec<Operand>),
    /// An array of one axis.
    Pointer(Rc<Array>),
    Address(Operand),
}

impl<'a> Lowering<'a> {
    pub(super) fn call(
        &mut self,
        callee: &Binding<'a>,
        name: &str,
        arguments: &'a [Expr],
        wants_value: bool,
        place: Place,
    ) -> Result<Option<Value>> {
        let prototype = match *callee {
            Binding::Extern(_, prototype) | Binding::Callee(Callee { role: Role::Function(prototype), .. }) => {
                prototype
            }
            Binding::Callee(lambda) => {
                check_arity(name, lambda.block.parameters().len(), arguments.len(), place)?;
                let bindings =
                    arguments.iter().map(|argument| self.lambda_argument(argument)).collect::<Result<_>>()?;
                return self.inline(lambda, bindings, wants_value, place);
            }
            _ => unreachable!("only a function is called"),
        };
        check_arity(name, prototype.parameters.len(), arguments.len(), place)?;
        let (mut given, mut masked) = (Vec::new(), self.doubt);
        for (argument, &parameter) in arguments.iter().zip(&prototype.parameters) {
            given.push(match parameter {
                Parameter::Number(dtype) => {
                    let value = self.value(argument)?;
                    masked = self.code.or(masked, value.masked);
                    Argument::Number(dtype, self.cell_of_value(value, dtype, argument.place)?)
                }
                Parameter::Pointer { dtype, is_const, length } => self.pointer(argument, dtype, is_const, length)?,
            });
        }
        // No C function is called with a masked value, or because of one.
        let doubt = std::mem::replace(&mut self.doubt, FALSE);
        let mut run = |this: &mut Self, is_masked: bool| match *callee {
            _ if is_masked => Ok(None),
            Binding::Extern(id, _) => Ok(this.call_extern(id, prototype, &given)),
            Binding::Callee(function) => this.call_function(function, prototype, given.clone(), place),
            _ => unreachable!("only a function is called"),
        };
        let value =
            if masked == FALSE { run(self, false)? } else { self.fork(Value::boolean(masked), place, &mut run)? };
        self.doubt = doubt;
        Ok(value.map(|value| value.masked_by(masked)))
    }

    /// A lambda takes arrays and functions by name, as well as values.
    fn lambda_argument(&mut self, argument: &'a Expr) -> Result<Binding<'a>> {
        let binding = argument.as_name().map(|symbol| self.resolve(symbol, argument.place)).transpose()?;
        let is_cell = |array: &Array| array.is_scalar || (array.home == Home::Captured && self.current_cell.is_some());
        match binding {
            Some(Binding::Array(array)) if !is_cell(&array) => Ok(Binding::Array(array)),
            None | Some(Binding::Value(_) | Binding::Index(_) | Binding::Array(_)) => {
                Ok(Binding::Value(self.value(argument)?.settled()))
            }
            Some(other) => Ok(other),
        }
    }

    /// Lowers a block in a frame of its own.
    pub(super) fn inline(
        &mut self,
        callee: Callee<'a>,
        arguments: Vec<Binding<'a>>,
        wants_value: bool,
        place: Place,
    ) -> Result<Option<Value>> {
        let caller = self.frame;
        if caller.depth == DEEPEST_CALL {
            refuse!(place, "calls are nested more than {DEEPEST_CALL} deep: only a `jit_function` may call itself");
        }
        self.frame = Frame { callee, depth: caller.depth + 1, loops: 0, may_jump: true };
        let tree = self.tree();
        for symbol in 0..tree.variables.len() {
            let position = match self.capture_of(symbol) {
                Some((_, &Capture::Parameter(position))) => Some(position),
                _ => tree.parameters.iter().position(|&parameter| parameter == symbol),
            };
            if let Some(argument) = position.and_then(|position| arguments.get(position)) {
                self.bind(symbol, argument.clone());
            }
        }
        let value = self.block_body(wants_value)?;
        self.state.locals.retain(|local, _| !matches!(*local, Local::Named(depth, _) if depth > caller.depth));
        self.frame = caller;
        match value {
            Some((value, TRUE)) => Ok(Some(Value { is_weak: false, ..value })),
            _ => Ok(None),
        }
    }

    fn pointer(
        &mut self,
        argument: &'a Expr,
        dtype: Option<DType>,
        is_const: bool,
        length: Option<u64>,
    ) -> Result<Argument> {
        let place = argument.place;
        let binding = argument.as_name().map(|symbol| self.resolve(symbol, place)).transpose()?;
        let array = match (&argument.kind, binding, dtype) {
            (Kind::Nil, _, None) => return Ok(Argument::Address(0u64.into())),
            (Kind::Nil, _, Some(dtype)) => {
                let cells = self.code.push(Op::Scratch(Operand::index(2)), &[Type::array(dtype.part(), 1)])[0];
                let empty = self.dense("nil", Home::Pointer, dtype, cells, vec![Operand::index(0)]);
                return Ok(Argument::Pointer(Rc::new(Array { is_present: FALSE, ..empty })));
            }
            (_, Some(Binding::Address(address)), None) => return Ok(Argument::Address(address)),
            (_, Some(Binding::Array(array)), _) => array,
            _ => refuse!(place, "a pointer parameter takes an array by its name, or `nil`"),
        };
        let name = &array.name;
        let has_mask = match array.capture.map(|id| original(&self.signature.captures, id).1) {
            Some(Capture::Array(ty)) => ty.is_masked,
            _ => array.mask.is_some(),
        };
        if let Some(wanted) = dtype.filter(|&wanted| wanted != array.dtype) {
            refuse!(place, "`{name}` holds {}, and the function takes {}", cell_name(array.dtype), cell_name(wanted));
        }
        let objection = match () {
            () if has_mask => Some("carries a mask, which no C declaration has room for"),
            () if !array.is_contiguous => Some("is not contiguous, so no pointer can stand for it"),
            () if array.is_const && !is_const => Some("is `const`, and the function may write it"),
            () => None,
        };
        if let Some(objection) = objection {
            refuse!(place, "`{name}` {objection}");
        }
        let size = self.code.mul(array.extents[0], array.strides[0]);
        if let Some(length) = length {
            let is_long_enough = self.code.le(Operand::index(length.min(i64::MAX as u64) as i64), size);
            let is_null = self.code.not(array.is_present);
            let holds = self.code.or(is_long_enough, is_null);
            self.require(holds, message!["`{name}` has ", size, " cells, and the function takes {length}"], place);
        }
        let (extents, strides) = (vec![size], vec![Operand::index(1)]);
        let flat = Array {
            home: Home::Pointer,
            mask: None,
            extents,
            strides,
            is_scalar: false,
            is_const,
            ..Array::clone(&array)
        };
        Ok(Argument::Pointer(Rc::new(flat)))
    }

    /// Records that code which is out of sight has the pointers.
    fn lend(&mut self, arguments: &[Argument]) {
        self.unit.found.is_unbounded = true;
        for argument in arguments {
            let Argument::Pointer(array) = argument else { continue };
            self.note_access(array, None, !array.is_const);
            self.state.cells.retain(|_, known| array.is_const || known.region.storage != array.storage);
        }
    }

    fn returned(&mut self, op: Op, prototype: &Prototype) -> Option<Value> {
        let types = prototype.result.map_or(Vec::new(), |dtype| vec![Type::scalar(dtype.part()); dtype.parts()]);
        let parts: Vec<Operand> = self.code.push(op, &types).into_iter().map(Operand::Var).collect();
        prototype.result.map(|dtype| self.value_of_cell(dtype, &parts))
    }

    fn call_extern(&mut self, id: CaptureId, prototype: &Prototype, arguments: &[Argument]) -> Option<Value> {
        let mut args = Vec::new();
        for argument in arguments {
            match argument {
                Argument::Number(DType::Complex64, parts) if cfg!(target_arch = "x86_64") => {
                    args.push(self.packed(parts))
                }
                Argument::Number(_, parts) => args.extend(parts),
                Argument::Pointer(array) if array.is_present == FALSE => args.push(0u64.into()),
                Argument::Pointer(array) => args.push(array.cells.into()),
                Argument::Address(address) => args.push(*address),
            }
        }
        self.lend(arguments);
        self.events.push(Event::Ordered("calls a C function, which may have a state of its own"));
        let address = self.address(Word::Address(id));
        self.returned(Op::CallC { address, args }, prototype)
    }

    pub(super) fn address(&mut self, word: Word) -> Operand {
        let address = self.word(word);
        self.code.convert(address, ScalarType::U64)
    }

    /// x86-64 passes both parts of a `float _Complex` in one register.
    fn packed(&mut self, parts: &[Operand]) -> Operand {
        let [low, high] = [parts[0], parts[1]].map(|part| {
            let bits = self.code.prim(Prim::Bitcast(ScalarType::U32), &[part]);
            self.code.convert(bits, ScalarType::U64)
        });
        let high = self.code.prim(Prim::Shl, &[high, 32u64.into()]);
        let both = self.code.or(low, high);
        self.code.prim(Prim::Bitcast(ScalarType::F64), &[both])
    }

    pub(super) fn call_function(
        &mut self,
        callee: Callee<'a>,
        prototype: &'a Prototype,
        arguments: Vec<Argument>,
        place: Place,
    ) -> Result<Option<Value>> {
        if !callee.captures.iter().any(|&id| matches!(original(&self.signature.captures, id).1, Capture::Itself)) {
            let parts = self.function_body(callee, prototype, arguments, place)?;
            return Ok(prototype.result.map(|dtype| self.value_of_cell(dtype, &parts)));
        }
        let mut args = vec![self.words.into()];
        for (argument, parameter) in arguments.iter().zip(&prototype.parameters) {
            match (argument, parameter) {
                (Argument::Number(_, parts), _) => args.extend(parts),
                (Argument::Address(address), _) => args.push(*address),
                (Argument::Pointer(array), Parameter::Pointer { dtype: Some(_), .. }) if array.is_present != FALSE => {
                    args.extend([array.cells.into(), array.extents[0], array.is_present]);
                }
                _ => {
                    refuse!(place, "a recursive function takes neither `nil` for an array nor an array for a `void *`")
                }
            }
        }
        let (function, is_ordered) = self.recursive_function(callee, prototype, place)?;
        self.lend(&arguments);
        self.events.push(if is_ordered { Event::Ordered("calls a function with effects") } else { Event::Failure });
        Ok(self.returned(Op::Call(function, args), prototype))
    }

    /// Gives the parts of the result, in the declared type.
    fn function_body(
        &mut self,
        callee: Callee<'a>,
        prototype: &Prototype,
        arguments: Vec<Argument>,
        place: Place,
    ) -> Result<Vec<Operand>> {
        let (tree, wanted) = (callee.block.tree(), prototype.parameters.len());
        if !tree.parameters.is_empty() && tree.parameters.len() != wanted {
            refuse!(tree.body.place, "the prototype has {wanted} parameters, and the block {}", tree.parameters.len());
        }
        if callee.block.mentions_undef() {
            refuse!(tree.body.place, "a function cannot use UNDEF: no C declaration has room for a mask");
        }
        let name = |at: usize, array: &Array| {
            tree.parameters.get(at).map_or(array.name.clone(), |&symbol| tree.variables[symbol].text.clone())
        };
        let binding = |(at, argument)| match argument {
            Argument::Number(dtype, parts) => Binding::Value(self.value_of_cell(dtype, &parts)),
            Argument::Pointer(array) => {
                Binding::Array(Rc::new(Array { name: name(at, &array), ..Array::clone(&array) }))
            }
            Argument::Address(address) => Binding::Address(address),
        };
        let bindings = arguments.into_iter().enumerate().map(binding).collect();
        let tracks_masks = std::mem::replace(&mut self.tracks_masks, false);
        let value = self.inline(callee, bindings, prototype.result.is_some(), place);
        self.tracks_masks = tracks_masks;
        match (prototype.result, value?) {
            (Some(dtype), Some(value)) => self.cell_of_value(value, dtype, tree.body.place),
            (Some(_), None) => refuse!(tree.body.place, "the function's block has no value on some way through it"),
            (None, _) => Ok(Vec::new()),
        }
    }

    /// The IR function, and whether its calls have to keep their order.
    fn recursive_function(
        &mut self,
        callee: Callee<'a>,
        prototype: &'a Prototype,
        place: Place,
    ) -> Result<(FunctionId, bool)> {
        let key = std::ptr::from_ref(callee.block);
        if let Some(&known) = self.unit.functions.get(&key) {
            return Ok(known);
        }
        let id = self.unit.program.add_function(Function::default());
        self.unit.functions.insert(key, (id, true));
        let mut inner = Self::new(self.signature, self.survey, callee, std::mem::take(&mut self.unit));
        let mut params = vec![inner.words];
        let arguments = prototype.parameters.iter().map(|&parameter| inner.parameter(parameter, &mut params)).collect();
        let results = inner.function_body(callee, prototype, arguments, place)?;
        let is_foreign = |op: &Op| matches!(op, Op::CallC { .. }) || matches!(op, Op::Call(other, _) if *other != id);
        let function = inner.code.finish("function", params, results);
        let known = (id, function.body.contains(is_foreign));
        self.unit = inner.unit;
        self.unit.program[id] = function;
        self.unit.functions.insert(key, known);
        self.events.extend(inner.events.into_iter().filter(|event| matches!(event, Event::Verdict(..))));
        Ok(known)
    }

    fn parameter(&mut self, parameter: Parameter, params: &mut Vec<Var>) -> Argument {
        let mut fresh = |ty| {
            params.push(self.code.fresh(ty));
            params[params.len() - 1]
        };
        match parameter {
            Parameter::Number(dtype) => {
                Argument::Number(dtype, (0..dtype.parts()).map(|_| fresh(Type::scalar(dtype.part())).into()).collect())
            }
            Parameter::Pointer { dtype: None, .. } => Argument::Address(fresh(Type::scalar(ScalarType::U64)).into()),
            Parameter::Pointer { dtype: Some(dtype), is_const, .. } => {
                let [cells, length, is_present] = [Type::array(dtype.part(), 1), Type::INDEX, Type::BOOL].map(fresh);
                let array = self.dense("pointer", Home::Pointer, dtype, cells, vec![length.into()]);
                let storage = Storage::Shared(u32::MAX);
                Argument::Pointer(Rc::new(Array { storage, is_const, is_present: is_present.into(), ..array }))
            }
        }
    }
}

fn check_arity(name: &str, wanted: usize, given: usize, place: Place) -> Result<()> {
    if wanted != given {
        refuse!(place, "`{name}` takes {wanted} argument{}, and is given {given}", if wanted == 1 { "" } else { "s" });
    }
    Ok(())
}
