//! Native methods: defining them, entering them, and reading their arguments.

use magnus::r_hash::ForEach;
use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::value::ReprValue;
use magnus::{RHash, RString, Symbol, Value};
use rb_sys::VALUE;

use crate::{Face, Object, Result, protect, raise, standard_exception};

/// The face of the methods that belong to no API of arrays.
pub(crate) static PLAIN: Face = Face { name: "Raido", exception: standard_exception, wrap: None };

/// A call of a native method.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub receiver: Value,
    /// They end with a Hash of the keywords, if any were given, until [`Self::keywords`] takes it off.
    pub args: &'a [Value],
    /// The address of the function that Ruby has called.
    pub method: usize,
}

impl Call<'_> {
    /// The receiver, as an array.
    #[inline]
    pub fn object(self) -> Result<Object> {
        Object::required(self.receiver)
    }

    /// The arguments, of which there are `N`.
    #[inline]
    pub fn exactly<const N: usize>(self) -> Result<[Value; N]> {
        self.args.try_into().or_else(|_| self.wrong_count(N, N))
    }

    /// Refuses any other number of arguments.
    #[inline]
    pub fn expect_count(self, count: usize) -> Result<()> {
        if self.args.len() == count { Ok(()) } else { self.wrong_count(count, count) }
    }

    /// `REQUIRED` arguments, and up to `OPTIONAL` more.
    #[inline]
    pub fn positional<const REQUIRED: usize, const OPTIONAL: usize>(
        self,
    ) -> Result<([Value; REQUIRED], [Option<Value>; OPTIONAL])> {
        match self.args.split_first_chunk() {
            Some((required, rest)) if rest.len() <= OPTIONAL => {
                Ok((*required, std::array::from_fn(|at| rest.get(at).copied())))
            }
            _ => self.wrong_count(REQUIRED, REQUIRED + OPTIONAL),
        }
    }

    #[cold]
    fn wrong_count<T>(self, least: usize, most: usize) -> Result<T> {
        let expected = if least == most { least.to_string() } else { format!("{least}..{most}") };
        raise!(exception_arg_error, "wrong number of arguments (given {}, expected {expected})", self.args.len())
    }

    /// The call without its keywords, and their values. One that is absent or `nil` is `None`; others are refused.
    #[inline]
    pub fn keywords<const N: usize>(self, names: [&str; N]) -> Result<(Self, [Option<Value>; N])> {
        let mut values = [None; N];
        let Some((hash, args)) =
            self.args.split_last().and_then(|(&last, args)| Some((RHash::from_value(last)?, args)))
        else {
            return Ok((self, values));
        };
        read_keywords(hash, &names, &mut values)?;
        Ok((Self { args, ..self }, values))
    }

    #[inline]
    pub fn has_block(self) -> bool {
        crate::ruby().block_given()
    }

    /// The Enumerator that a method returns when it has no block. It has an item for each of the receiver's cells.
    pub fn enumerator(self) -> Result<Value> {
        extern "C" fn size(receiver: VALUE, _: VALUE, _: VALUE) -> VALUE {
            // SAFETY: Ruby passes the enumerator's receiver.
            let object = Object::of(unsafe { Value::from_raw(receiver) });
            // SAFETY: only the shape is read.
            let size = object.and_then(|object| unsafe { object.peek(crate::Content::size) });
            size.map_or(crate::nil(), crate::ruby_integer).as_raw()
        }
        let receiver = self.receiver.as_raw();
        let count = self.args.len() as _;
        let args = self.args.as_ptr().cast();
        // SAFETY: a method is running and has a name, and a `Value` is laid out as a `VALUE`.
        protect(|| unsafe {
            let name = rb_sys::rb_id2sym(rb_sys::rb_frame_this_func());
            rb_sys::rb_enumeratorize_with_size(receiver, name, count, args, Some(size))
        })
    }

    /// Yields the values to the method's block.
    #[inline]
    pub fn yield_values(self, values: &[Value]) -> Result<Value> {
        // SAFETY: a `Value` is laid out as a `VALUE`, and there are that many.
        protect(|| unsafe { rb_sys::rb_yield_values2(values.len() as _, values.as_ptr().cast()) })
    }

    /// Yields the items one by one, at less cost for each. Making one may allocate, but owns nothing meanwhile.
    pub fn yield_each(self, mut items: impl Iterator<Item = Value>) -> Result<()> {
        let items = &mut items;
        let yield_all = || {
            // SAFETY: a method is running, and the item is alive.
            items.for_each(|item| _ = unsafe { rb_sys::rb_yield(item.as_raw()) });
            rb_sys::Qnil as VALUE
        };
        protect(yield_all).map(drop)
    }
}

fn read_keywords(hash: RHash, names: &[&str], values: &mut [Option<Value>]) -> Result<()> {
    let mut unknown = None;
    hash.foreach(|key: Value, value: Value| {
        match with_symbol_name(key, |name| names.iter().position(|&known| known == name)).flatten() {
            Some(at) => values[at] = (!value.is_nil()).then_some(value),
            None => unknown = Some(key),
        }
        Ok(ForEach::Continue)
    })?;
    match unknown {
        Some(key) => raise!(exception_arg_error, "unknown keyword: {}", key.inspect()),
        None => Ok(()),
    }
}

/// What `look` makes of a Symbol's name, which is not copied. It is `None` for any other value.
#[inline]
pub fn with_symbol_name<R>(value: Value, look: impl FnOnce(&str) -> R) -> Option<R> {
    let symbol = Symbol::from_value(value)?;
    // SAFETY: every symbol has a name.
    let name = RString::from_value(unsafe { Value::from_raw(rb_sys::rb_sym2str(symbol.as_raw())) })?;
    // SAFETY: the name is frozen, and stays where it is while it is on the stack.
    let seen = std::str::from_utf8(unsafe { name.as_slice() }).ok().map(look);
    std::hint::black_box(name);
    seen
}

/// Defines methods on a class, a module or a singleton class. Each is a function or a closure that captures
/// nothing, of the type `fn(Call) -> Result<Value>`. Any Ractor may call them.
#[macro_export]
macro_rules! methods {
    ($face:path, $owner:expr, { $($($name:literal)|+ => $method:expr),* $(,)? }) => {{
        let owner = $crate::raw::ReprValue::as_value($owner);
        $({
            extern "C" fn entry(count: i32, args: $crate::raw::Arguments, receiver: $crate::Value) -> $crate::Value {
                $crate::raw::enter(&$face, $method, entry, count, args, receiver)
            }
            $crate::raw::define(owner, &[$($name),+], entry);
        })*
    }};
}

/// Makes the instances of a class and of its subclasses [`Object`]s of a face, which start out blank.
#[macro_export]
macro_rules! allocator {
    ($face:path, $class:expr) => {{
        extern "C" fn allocate(class: $crate::raw::RClass) -> $crate::Value {
            $crate::Object::new(&$face, class, $crate::Content::Blank).value()
        }
        $crate::raw::define_allocator($class, allocate);
    }};
}

/// What the macros expand to.
pub mod raw {
    use std::ffi::CString;
    use std::mem::transmute;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use magnus::Value;
    use magnus::rb_sys::AsRawValue;
    use rb_sys::VALUE;

    pub use magnus::value::ReprValue;
    pub use magnus::{Error as RubyError, RClass};
    pub use raido::array::{Error as EngineError, ErrorKind};

    use crate::{Call, Error, Face, Result};

    /// Where a call's arguments lie. Only Ruby makes one.
    #[repr(transparent)]
    pub struct Arguments(*const Value);

    type Entry = extern "C" fn(i32, Arguments, Value) -> Value;

    /// Runs a method, and raises its error or its panic once nothing is left to drop.
    #[inline(always)]
    pub fn enter(
        face: &Face,
        method: impl FnOnce(Call<'_>) -> Result<Value>,
        entry: Entry,
        count: i32,
        args: Arguments,
        receiver: Value,
    ) -> Value {
        // SAFETY: Ruby passes that many arguments, which stay on its stack during the call.
        let args = if count > 0 { unsafe { std::slice::from_raw_parts(args.0, count as usize) } } else { &[] };
        let error = match catch_unwind(AssertUnwindSafe(|| method(Call { receiver, args, method: entry as usize }))) {
            Ok(Ok(value)) => return value,
            Ok(Err(error)) => error,
            Err(panic) => fault(panic),
        };
        // SAFETY: this frame and the entry's own nothing any longer.
        unsafe { magnus::rb_sys::resume_error(face.exception_for(error)) }
    }

    #[cold]
    fn fault(panic: Box<dyn std::any::Any + Send>) -> Error {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        EngineError::new(ErrorKind::Internal, format!("a fault in Raido: {}", message.unwrap_or("a panic"))).into()
    }

    pub fn define(owner: Value, names: &[&str], entry: Entry) {
        for &name in names {
            let name = CString::new(name).expect("a method's name has no NUL");
            // SAFETY: Ruby calls a method of arity -1 with the parameters of `Entry`.
            unsafe {
                let function = transmute::<Entry, unsafe extern "C" fn() -> VALUE>(entry);
                rb_sys::rb_ext_ractor_safe(true);
                rb_sys::rb_define_method(owner.as_raw(), name.as_ptr(), Some(function), -1);
                rb_sys::rb_ext_ractor_safe(false);
            }
        }
    }

    pub fn define_allocator(class: RClass, allocate: extern "C" fn(RClass) -> Value) {
        // SAFETY: a class and a value are each laid out as a `VALUE`.
        unsafe {
            let function = transmute::<extern "C" fn(RClass) -> Value, unsafe extern "C" fn(VALUE) -> VALUE>(allocate);
            rb_sys::rb_define_alloc_func(class.as_raw(), Some(function));
        }
    }
}
