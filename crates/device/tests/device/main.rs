//! The drivers and the executor: on OpenCL where there is a device, and on a stand-in for NVIDIA's libraries.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]
#![allow(unsafe_code, reason = "calls are given arguments of their types")]

mod calls;
mod cuda;
mod memory;

use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use raido_device::{Argument, Cells, Device, Executable, Settings, Value};
use raido_ir::ScalarType;

/// The OpenCL device, with a turn that keeps other tests from moving its counts.
fn opencl() -> Option<(Device, MutexGuard<'static, ()>)> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    Device::named("opencl").inspect_err(|cause| eprintln!("skipped: {cause}")).ok().map(|device| (device, turn))
}

/// Whether this is the process in which the test `name` is to do its work. If not, it has been run in one of its own.
fn is_alone(name: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) -> bool {
    if std::env::var_os("RAIDO_TEST_CHILD").is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = prepare(command.args(["--exact", name, "--nocapture"]).env("RAIDO_TEST_CHILD", "1")).output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    false
}

fn executable(device: Device, text: &str) -> Executable {
    let program = raido_ir::parse(text).unwrap();
    raido_ir::verify(&program).unwrap();
    Executable::new(&program, device, &Settings::default()).unwrap()
}

fn cells_of(device: Device, numbers: impl IntoIterator<Item = f64>) -> Arc<Cells> {
    Arc::new(Cells::from_bytes(device, &numbers.into_iter().flat_map(f64::to_le_bytes).collect::<Vec<_>>()).unwrap())
}

fn vector(device: Device, numbers: &[f64]) -> Value {
    Value::dense(cells_of(device, numbers.iter().copied()), ScalarType::F64, &[numbers.len()])
}

fn integer(value: i64) -> Argument {
    Argument::Borrowed(Value::Scalar(value.into()))
}

fn numbers(value: &Value) -> Vec<f64> {
    let Value::Array(view) = value else { panic!("an array was expected") };
    let mut cells = vec![[0; 8]; view.cells.bytes() / 8];
    view.cells.read(0, cells.as_flattened_mut()).unwrap();
    cells.into_iter().map(f64::from_le_bytes).collect()
}
