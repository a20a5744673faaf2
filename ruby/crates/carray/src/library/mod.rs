//! The methods that work on whole arrays: reductions, scans, ordering, counting, random numbers and raw cells.

mod binary;
mod counting;
mod division;
mod export;
pub(crate) mod import;
mod order;
mod random;
mod reductions;
mod scans;
mod search;

use magnus::value::ReprValue;
use magnus::{Module, Object as _, RClass, Ruby};
use raido::Array;
use raido_ruby_base::{Content, Object, Result, Value, refuse, run, with_symbol_name};

use crate::classes::VIEW;
use crate::{FACE, Kind, wrap};

pub(crate) fn define(ruby: &Ruby, class: RClass) -> Result<(), magnus::Error> {
    let native = ruby.define_module("Raido")?.define_module("Native")?;
    let helpers = native.singleton_class()?;
    division::define(ruby, native)?;
    reductions::define(class);
    scans::define(class, helpers);
    order::define(class)?;
    search::define(class);
    counting::define(class, helpers)?;
    random::define(ruby, class)?;
    binary::define(helpers);
    export::define(class)?;
    import::define(ruby, class, native)
}

/// Makes methods private.
fn hide(class: RClass, names: &[&str]) -> Result<(), magnus::Error> {
    names.iter().try_for_each(|&name| class.funcall::<_, _, Value>("private", (name,)).map(drop))
}

fn wrap_content(content: Content) -> Value {
    match content {
        Content::Array(array) => wrap(array),
        lazy => Object::with(&FACE, Kind::LazyMarker.class(), lazy, VIEW, None).value(),
    }
}

/// The entity that some of the engine's work makes.
fn entity(cost: usize, work: impl FnOnce() -> raido::array::Result<Array> + Send) -> Result<Value> {
    Ok(wrap(run(cost, || work()?.contiguous())?))
}

fn is_set(flag: Option<Value>) -> bool {
    flag.is_some_and(|flag| flag.to_bool())
}

/// The choice that a keyword's Symbol names, or the first where it is absent.
fn choice<T: Copy>(value: Option<Value>, keyword: &str, choices: &[(&str, T)]) -> Result<T> {
    let Some(value) = value else { return Ok(choices[0].1) };
    let find = |name: &str| choices.iter().find(|(known, _)| *known == name).map(|&(_, choice)| choice);
    with_symbol_name(value, find).flatten().map_or_else(
        || {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!(":{name}")).collect();
            refuse!(Value, "{keyword}: is one of {}, not {}", names.join(", "), value.inspect())
        },
        Ok,
    )
}
