//! GPUs: the default device, and moving arrays. Ruby knows a device by its name, such as `"cuda:0"` or `"cpu"`.

use magnus::value::ReprValue;
use magnus::{RModule, RString};
use raido::array::{default_device, device_named, set_default_device, with_device};
use raido::device::Api;
use raido::{Array, Device};

use crate::call::PLAIN;
use crate::{Call, Content, Result, Value, methods, nil, raise, ruby, run, with_symbol_name};

/// The cost that makes a wait for a device release the GVL.
const WAIT: usize = 1 << 20;

/// The device that a String or a Symbol names. `None` is the CPU.
pub fn named(name: Value) -> Result<Option<Device>> {
    let name = match (with_symbol_name(name, str::to_owned), RString::from_value(name)) {
        (Some(name), _) => name,
        (_, Some(name)) => name.to_string()?,
        _ => raise!(exception_type_error, "a device is named by a String or a Symbol, not by {}", name.inspect()),
    };
    Ok(device_named(&name)?)
}

pub fn name(device: Option<Device>) -> Value {
    ruby().str_new(&device.map_or_else(|| "cpu".to_owned(), |device| device.to_string())).as_value()
}

/// The method `device` of an array of any face.
pub fn of_array(call: Call) -> Result<Value> {
    let [] = call.exactly()?;
    Ok(name(call.object()?.expr()?.device()))
}

/// The method `to_device`, which gives the receiver if that is stored there. `wrap` makes the face's object otherwise.
pub fn move_array(call: Call, wrap: impl FnOnce(Array) -> Value) -> Result<Value> {
    let ([device], object) = (call.exactly()?, call.object()?);
    let (device, size) = (named(device)?, object.len()?);
    match object.content() {
        Content::Array(array) if array.device() == device => Ok(call.receiver),
        Content::Array(array) => run(size, || array.to_device(device)).map(wrap),
        _ => object.expr().and_then(|expr| run(size, || expr.to_device(device))).map(wrap),
    }
}

fn set_default(call: Call) -> Result<Value> {
    let [device] = call.exactly()?;
    set_default_device(named(device)?);
    Ok(device)
}

fn with_default(call: Call) -> Result<Value> {
    let [device] = call.exactly()?;
    with_device(named(device)?, || call.yield_values(&[]))
}

/// The names of the devices that there are. A missing driver has none.
fn list(call: Call) -> Result<Value> {
    let [] = call.exactly()?;
    let found = Api::ALL.into_iter().flat_map(|api| api.devices().unwrap_or_default());
    let names = found.map(|device| format!("{}:{}", device.api.name(), device.number));
    Ok(ruby().ary_from_iter(["cpu".to_owned()].into_iter().chain(names)).as_value())
}

fn synchronize(call: Call) -> Result<Value> {
    let ([], [device]) = call.positional()?;
    if let Some(device) = device.map_or_else(|| Ok(default_device()?), named)? {
        run(WAIT, || Ok(device.synchronise()?))?;
    }
    Ok(nil())
}

pub(crate) fn define(raido: RModule) -> Result<(), magnus::Error> {
    methods!(PLAIN, magnus::Object::singleton_class(raido)?, {
        "device" => |call| call.exactly::<0>().and_then(|_| Ok(name(default_device()?))),
        "device=" => set_default,
        "with_device" => with_default,
        "devices" => list,
        "synchronize" => synchronize,
    });
    Ok(())
}
