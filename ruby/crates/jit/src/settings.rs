//! The settings of `CArray::JIT`, and its view of the cache.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use magnus::value::ReprValue;
use magnus::{IntoValue, Object, RModule, TryConvert, Value};
use raido_ruby_base::{Call, Result, methods, nil, ruby_bool, ruby_integer};
use raido_ruby_carray::FACE;
use raido_runtime::Cache;

use crate::error::compilation_error;

static REASSOCIATE: AtomicBool = AtomicBool::new(true);

/// What a call's `reassociate:` asks for, or else the setting.
#[inline]
pub fn reassociates(keyword: Option<Value>) -> bool {
    keyword.map_or_else(|| REASSOCIATE.load(Relaxed), ReprValue::to_bool)
}

pub fn define(jit: RModule) -> Result<(), magnus::Error> {
    REASSOCIATE.store(std::env::var_os("RAIDO_REASSOCIATE").is_none_or(|value| value != "0"), Relaxed);
    methods!(FACE, jit.singleton_class()?, {
        "reassociate" => |call| call.exactly::<0>().map(|_| ruby_bool(reassociates(None))),
        "reassociate=" => set_reassociate,
        "cache_root" | "cache_directory" => |call| {
            call.exactly::<0>().map(|_| Cache::location().into_value_with(&raido_ruby_base::ruby()))
        },
        "cache_root=" => set_cache_root,
        "cache_entry_count" => |call| measure_cache(call, |cache| cache.entries().len() as u64),
        "cache_byte_size" => |call| measure_cache(call, |cache| cache.entries().iter().map(|entry| entry.bytes).sum()),
        "clear_cache" => |call| measure_cache(call.keywords(["everything"])?.0, |cache| cache.clear() as u64),
    });
    Ok(())
}

fn set_reassociate(call: Call) -> Result<Value> {
    let [value] = call.exactly()?;
    REASSOCIATE.store(value.to_bool(), Relaxed);
    Ok(value)
}

fn set_cache_root(call: Call) -> Result<Value> {
    let [path] = call.exactly()?;
    let expand = || raido_ruby_base::ruby().class_file().funcall("expand_path", (path,)).and_then(PathBuf::try_convert);
    Cache::choose_location((!path.is_nil()).then(expand).transpose()?);
    Ok(nil())
}

fn measure_cache(call: Call, measure: impl FnOnce(Cache) -> u64) -> Result<Value> {
    call.exactly::<0>()?;
    Ok(ruby_integer(Cache::from_environment().map_err(compilation_error)?.map_or(0, measure)))
}
