//! The methods that make C functions, and the native ones of `CArray::JIT::CFunction`.

use std::sync::Arc;

use magnus::value::ReprValue;
use magnus::{DataTypeFunctions, Module, Object, RClass, RModule, RString, Ruby, TryConvert, TypedData, Value};
use raido_ruby_base::{Call, Number, Result, methods, nil, raise, ruby, ruby_bool, ruby_integer};
use raido_ruby_carray::FACE;

use super::prototype::is_identifier;
use super::window::{self, Hook};
use super::{Function, Style, arguments, declare, library, wrapper};
use crate::error::{failure_error, unsupported};
use crate::plan::ruby_string;
use crate::site::Closure;

#[derive(TypedData)]
#[magnus(class = "CArray::JIT::CFunction", free_immediately)]
pub struct CFunction(Arc<Function>);

impl DataTypeFunctions for CFunction {}

impl CFunction {
    pub fn of(value: Value) -> Option<Arc<Function>> {
        let is_one = value.is_kind_of(Self::class(&ruby()));
        is_one.then(|| <&Self>::try_convert(value).ok()).flatten().map(|function| function.0.clone())
    }
}

pub fn define(ruby: &Ruby, carray: RClass, jit: RModule, native: RModule) -> Result<(), magnus::Error> {
    let class = jit.define_class("CFunction", ruby.class_object())?;
    CFunction::class(ruby);
    methods!(FACE, carray.singleton_class()?, { "jit_function" => jit_function, "jit_extern" => jit_extern });
    methods!(FACE, native.singleton_class()?, { "jit_call" => jit_call, "parameter_names" => parameter_names });
    methods!(FACE, class, {
        "call" | "[]" => call,
        "address" => |call| Ok(ruby_integer(receiver::<0>(call)?.address()?)),
        "arity" => |call| Ok(ruby_integer(receiver::<0>(call)?.declaration.parameter_names.len())),
        "compiled?" => |call| Ok(ruby_bool(receiver::<0>(call)?.foreign.is_none())),
        "name" | "symbol" => |call| Ok(ruby_symbol(&receiver::<0>(call)?.symbol())),
        "to_s" => |call| Ok(ruby_string(description(&*receiver::<0>(call)?))),
        "hash" => |call| Ok(ruby_integer(receiver::<0>(call)?.number)),
        "==" | "eql?" => is_same,
        "c_source" => c_source,
        "c_source_as" => c_source_as,
        "explain" => |call| compiled::<0>(call)?.general_plan()?.explanation().map(ruby_string),
        "clear_error" => clear_error,
        "report_error" => report_error,
        "on_error" => on_error,
        "open_window" => open_window,
        "close_window" => |call| receiver::<0>(call).map(|function| window::close(function.number)).map(|()| nil()),
    });
    Ok(())
}

/// The function that a method with `N` arguments is called on.
fn receiver<const N: usize>(call: Call) -> Result<Arc<Function>> {
    call.exactly::<N>()?;
    Ok(<&CFunction>::try_convert(call.receiver)?.0.clone())
}

fn compiled<const N: usize>(call: Call) -> Result<Arc<Function>> {
    match receiver::<N>(call)? {
        function if function.foreign.is_none() => Ok(function),
        function => {
            unsupported!("`{}` was bound with `jit_extern`, and has no C of its own", function.declaration.text)
        }
    }
}

fn ruby_symbol(name: &str) -> Value {
    ruby().to_symbol(name).as_value()
}

fn prototype_text(value: Value) -> Result<String> {
    match RString::from_value(value) {
        Some(text) => Ok(text.to_string()?),
        None => unsupported!("a C prototype is expected, as a String, not {}", value.inspect()),
    }
}

fn jit_function(call: Call) -> Result<Value> {
    let [prototype] = call.exactly()?;
    let prototype = prototype_text(prototype)?;
    if !call.has_block() {
        unsupported!("a function is compiled from a block, and none was given: `CArray.jit_extern` finds one of C's");
    }
    let closure = Closure::given("jit_function")?;
    let function = ruby().obj_wrap(CFunction(Function::of(&closure, &prototype, Style::Parameters)?));
    function.ivar_set("@block", closure.proc)?;
    Ok(function.as_value())
}

fn jit_extern(call: Call) -> Result<Value> {
    let (call, [from]) = call.keywords(["from"])?;
    let [prototype] = call.exactly()?;
    let declaration = declare(&prototype_text(prototype)?)?;
    if call.has_block() {
        unsupported!(
            "`jit_extern` finds a function, and a body here would be dropped: `CArray.jit_function` compiles one"
        );
    }
    let Some(name) = &declaration.name else {
        unsupported!(
            "`{}` names no function to find: `CArray.jit_function` compiles one from a block",
            declaration.text
        );
    };
    let library =
        from.map(|from| crate::native().funcall::<_, _, Value>("library", (from, name.as_str()))).transpose()?;
    let address = match library {
        Some(found) if RString::from_value(found).is_none() => Ok(u64::try_convert(found)?),
        library => library::find(name, library.map(String::try_convert).transpose()?.as_deref()),
    };
    let address = address.or_else(|cause| -> Result<u64> { unsupported!("{cause}") })?;
    Ok(ruby().obj_wrap(CFunction(Function::foreign(declaration, address)?)).as_value())
}

fn jit_call(call: Call) -> Result<Value> {
    let [prototype] = call.exactly()?;
    let closure = Closure::given("jit_call")?;
    let function = Function::of(&closure, &prototype_text(prototype)?, Style::Locals)?;
    function.call(|at| Ok(closure.read(function.locals[at])?.unwrap_or_else(nil)))
}

fn parameter_names(call: Call) -> Result<Value> {
    let [prototype] = call.exactly()?;
    let names = declare(&prototype_text(prototype)?)?.parameter_names;
    Ok(ruby().ary_from_iter(names.iter().map(|name| name.as_deref().map(ruby_symbol))).as_value())
}

fn call(call: Call) -> Result<Value> {
    let function = <&CFunction>::try_convert(call.receiver)?.0.clone();
    let (given, expected) = (call.args.len(), function.declaration.parameter_names.len());
    if given != expected {
        raise!(exception_arg_error, "wrong number of arguments (given {given}, expected {expected})");
    }
    function.call(|at| Ok(call.args[at]))
}

fn description(function: &Function) -> String {
    match function.origin.lines().next().filter(|_| function.foreign.is_none()) {
        Some(place) => format!("{} at {place}", function.declaration.text),
        None => function.declaration.text.clone(),
    }
}

fn is_same(call: Call) -> Result<Value> {
    let function = receiver::<1>(call)?;
    Ok(ruby_bool(CFunction::of(call.args[0]).is_some_and(|other| other.number == function.number)))
}

/// The function's C as a file that needs nothing else, unless it reaches into this process.
fn standalone(function: &Function, symbol: &str) -> Result<Option<String>> {
    let (plan, prototype) = (function.general_plan()?, &function.declaration.prototype);
    Ok(wrapper::standalone(symbol, prototype, &plan.kernel, &plan.c_source()?, &function.surroundings.words))
}

fn c_source(call: Call) -> Result<Value> {
    let function = receiver::<0>(call)?;
    if function.foreign.is_some() {
        return Ok(nil());
    }
    standalone(&function, &function.symbol())?.map_or_else(|| function.general_plan()?.c_source(), Ok).map(ruby_string)
}

fn c_source_as(call: Call) -> Result<Value> {
    let function = compiled::<1>(call)?;
    let symbol = call.args[0].to_r_string()?.to_string()?;
    if !is_identifier(&symbol) || symbol.starts_with("rd_") {
        unsupported!("`{symbol}` cannot name the function: it has to be a C identifier that does not start with `rd_`");
    }
    match standalone(&function, &symbol)? {
        Some(source) => Ok(ruby_string(source)),
        None => unsupported!("the function calls `printf` or one from `jit_extern`, which only this process can reach"),
    }
}

fn clear_error(call: Call) -> Result<Value> {
    window::change(receiver::<0>(call)?.number, |window| window.failure = None);
    Ok(nil())
}

fn report_error(call: Call) -> Result<Value> {
    let failure = window::peek(receiver::<0>(call)?.number, |window| window.failure.clone());
    failure.map_or(Ok(nil()), |failure| Err(failure_error(&failure)))
}

fn hook(hook: Value, data: Value) -> Result<Option<Hook>> {
    let address = |value: Value| -> Result<u64> {
        match arguments::address(value, true)? {
            Some(address) => Ok(address),
            None if value.is_nil() => Ok(0),
            None => {
                unsupported!("a hook and its data are addresses or C functions, not an instance of {}", value.class())
            }
        }
    };
    Ok(Some(Hook { address: address(hook)?, data: address(data)? }).filter(|hook| hook.address != 0))
}

fn on_error(call: Call) -> Result<Value> {
    let ([address], [data]) = call.positional()?;
    let function = <&CFunction>::try_convert(call.receiver)?.0.number;
    let hook = hook(address, data.unwrap_or_else(nil))?;
    window::change(function, |window| window.hook = hook);
    Ok(call.receiver)
}

fn open_window(call: Call) -> Result<Value> {
    let (function, [stand_in, address, data]) = (receiver::<3>(call)?, call.exactly()?);
    let stand_in = match function.declaration.prototype.result {
        Some(dtype) => {
            arguments::convert(stand_in, dtype, || format!("the stand-in of `{}`", function.declaration.text))?
        }
        None => Number::Int(0),
    };
    window::open(function.number, stand_in, hook(address, data)?);
    Ok(call.receiver)
}
