//! Compiled Futhark programs, and calls of their entry points on the arrays of any face.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use magnus::value::ReprValue;
use magnus::{Class, DataTypeFunctions, Module, Object as _, RModule, RString, Ruby, TryConvert, TypedData};
use raido::{Argument, Device, Interface, Program, Source, SourceOptions, with_large_stack};
use raido_ruby_base::{
    Call, Error, Number, Object, Pinned, Result, Value, methods, number, raise, refuse, ruby, run_cancellable,
};
use raido_runtime::Canceller;

use crate::results::{FACE, Wrapper, list};

static COMPILE_ERROR: Pinned = Pinned::new();
static PROGRAM_ERROR: Pinned = Pinned::new();

#[derive(TypedData, DataTypeFunctions)]
#[magnus(class = "Raido::Native::Compiled", free_immediately)]
struct Compiled {
    source: Source,
    interface: Interface,
    /// Each call takes one for its device, so that threads need not wait for each other.
    idle: Mutex<Vec<Program>>,
}

impl Compiled {
    fn idle(&self) -> MutexGuard<'_, Vec<Program>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self, device: Option<Device>) -> Result<Program> {
        let kept = self.idle().extract_if(.., |program| program.device() == device).next();
        match kept {
            Some(program) => Ok(program),
            None => {
                run_cancellable(usize::MAX, || (), || Program::from_source(&self.source, device))?.map_err(exception)
            }
        }
    }
}

pub fn define(ruby: &Ruby, raido: RModule, native: RModule) -> Result<(), magnus::Error> {
    let error = raido.define_error("Error", ruby.exception_standard_error())?;
    COMPILE_ERROR.set(raido.define_error("CompileError", error)?);
    PROGRAM_ERROR.set(raido.define_error("ProgramError", error)?);
    let class = native.define_class("Compiled", ruby.class_object())?;
    class.undef_default_alloc_func();
    methods!(FACE, class.singleton_class()?, {
        "from_text" => |call| {
            let text = RString::try_convert(call.exactly::<1>()?[0])?.to_string()?;
            compile(|options| Source::from_text(&text, options))
        },
        "from_file" => |call| {
            let path = PathBuf::try_convert(call.exactly::<1>()?[0])?;
            // The IR's text form has no checks that could be kept.
            if path.extension().is_some_and(|extension| extension == "ir") {
                refuse!(Value, "{} is not a Futhark program", path.display());
            }
            compile(|options| Source::load(&path, options))
        },
    });
    methods!(FACE, class, {
        "warnings" => |call| Ok(ruby_strings(<&Compiled>::try_convert(call.receiver)?.source.warnings.iter())),
        "entries" => |call| {
            let entries = &<&Compiled>::try_convert(call.receiver)?.interface.entries;
            Ok(ruby_strings(entries.iter().map(|entry| &entry.name)))
        },
        "call" => call_entry,
    });
    Ok(())
}

fn ruby_strings<'a>(texts: impl Iterator<Item = &'a String>) -> Value {
    ruby().ary_from_iter(texts.map(String::as_str)).as_value()
}

fn exception(error: raido::Error) -> Error {
    let class = match error {
        raido::Error::Array(error) => return error.into(),
        raido::Error::Usage(message) => return magnus::Error::new(ruby().exception_arg_error(), message).into(),
        raido::Error::Failed { .. } => &PROGRAM_ERROR,
        _ => &COMPILE_ERROR,
    };
    let message = error.to_string();
    let bare = message.strip_prefix("error: ").or(message.strip_prefix("Error: ")).unwrap_or(&message);
    magnus::Error::new(class.exception(), bare.to_owned()).into()
}

/// Every check is kept, whatever the program says: a wrong index must not take Ruby down.
fn compile(read: impl FnOnce(&SourceOptions) -> Result<Source, raido::Error> + Send) -> Result<Value> {
    let build = || {
        let source = with_large_stack(|| read(&SourceOptions { safe: true, ..SourceOptions::default() }))?;
        let program = Program::from_source(&source, None)?;
        Ok(Compiled { source, interface: program.interface().clone(), idle: Mutex::new(vec![program]) })
    };
    let compiled = run_cancellable(usize::MAX, || (), build)?.map_err(exception)?;
    Ok(ruby().wrap(compiled).as_value())
}

fn argument(value: Value) -> Result<Argument> {
    if let Some(object) = Object::of(value) {
        return Ok(if object.is_lazy() { object.expr()?.into() } else { object.array()?.into() });
    }
    Ok(match number::read(value)? {
        Some(Number::Bool(truth)) => truth.into(),
        Some(Number::Int(integer)) => match (i64::try_from(integer), u64::try_from(integer)) {
            (Ok(integer), _) => integer.into(),
            (_, Ok(integer)) => integer.into(),
            _ => (integer as f64).into(),
        },
        Some(Number::Float(float)) => float.into(),
        _ => raise!(exception_type_error, "an entry point takes arrays and real numbers, not {}", value.inspect()),
    })
}

/// Takes an entry point's name and its arguments, and gives an Array of its results.
fn call_entry(call: Call) -> Result<Value> {
    let compiled = <&Compiled>::try_convert(call.receiver)?;
    let (call, [class]) = call.keywords(["as"])?;
    let wrapper = Wrapper::choose(class, call.args)?;
    let Some((&name, arguments)) = call.args.split_first() else { refuse!(Value, "name the entry point to call") };
    let device = arguments.iter().find_map(|&value| Object::of(value)?.expr().ok()?.device());
    let arguments = arguments.iter().copied().map(argument).collect::<Result<Vec<_>>>()?;
    let (name, program) = (String::try_convert(name)?, compiled.take(device)?);
    let canceller = program.canceller();
    // After an interrupt the program is dropped, since it may still be marked as cancelled.
    let results = run_cancellable(
        usize::MAX,
        || canceller.iter().for_each(Canceller::cancel),
        || program.call(&name, arguments),
    )?;
    compiled.idle().push(program);
    list(results.map_err(exception)?.into_iter().map(|result| wrapper.wrap(result.into())))
}
