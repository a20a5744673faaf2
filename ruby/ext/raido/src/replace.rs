//! Lends Ruby the routine that replaces a file all at once.

use std::io;
use std::path::{Path, PathBuf};

use magnus::value::ReprValue;
use magnus::{Exception, IntoValue, RClass, TryConvert};
use raido_ruby_base::{Call, Result, Value, methods, nil, refuse, ruby};
use raido_runtime::Replacement;

use crate::results::FACE;

pub fn define(native: RClass) {
    methods!(FACE, native, { "replace_file" => replace_file });
}

/// Yields the path to write. What the block leaves there replaces the file, unless the block raises.
fn replace_file(call: Call) -> Result<Value> {
    let path = PathBuf::try_convert(call.exactly::<1>()?[0])?;
    let replacement = Replacement::of(&path).or_else(|cause| raise_for(&path, cause))?;
    call.yield_values(&[replacement.path().into_value_with(&ruby())])?;
    replacement.finish().map_or_else(|cause| raise_for(&path, cause), |()| Ok(nil()))
}

/// Raises what `File.open` would, such as `Errno::ENOENT`.
fn raise_for<T>(path: &Path, cause: io::Error) -> Result<T> {
    let Some(number) = cause.raw_os_error() else { refuse!(File, "cannot write {}: {cause}", path.display()) };
    let exception: Exception = ruby().exception_system_call_error().funcall("new", (path, number))?;
    Err(magnus::Error::from(exception).into())
}
