//! The GPU back ends through the command and the library, on OpenCL where there is a device.

use raido::Device;

use crate::project::Project;

const PROGRAM: &str = "def pick (xs: []i32) (i: i32) = xs[i]
def fib (n: i32) = (loop (a, b) = (0i32, 1) for _ < n do (b, a + b)).0
def main (xs: []i32) = map (\\i -> pick xs i + fib 10) xs
entry ragged (ns: []i64) = map (\\n -> length (filter (> 1) (iota n))) ns
";

pub fn opencl() -> Option<Device> {
    Device::named("opencl").inspect_err(|cause| eprintln!("skipped: {cause}")).ok()
}

#[test]
fn an_executable_runs_on_the_device_and_fails_as_the_cpus_does() {
    let (Some(device), project) = (opencl(), Project::of(PROGRAM)) else { return };
    project.run("raido opencl p.fut", "").succeeds();
    assert!(project.run("p --list-devices", "").succeeds().contains(&device.properties().name));
    project.run("p -L --default-group-size=32", "[2, 0, 1]").ends_with(0, &["[56i32, 57i32, 55i32]", " launches=1 "]);
    assert_eq!(project.run("p -e ragged", "[0, 5, 3]").succeeds(), "[0i64, 3i64, 1i64]\n");

    let on_cpu = project.run("raido run p.fut", "[0, 7, 9]").errors;
    project.run("p --default-group-size=32", "[0, 7, 9]").ends_with(1, &["p.fut:1:", &on_cpu]);
    project.run("p --build-option --absent", "[0]").ends_with(1, &["compiler rejects a kernel"]);
    project.run("p -d abacus", "[0]").ends_with(1, &["no opencl device `abacus`"]);
    project.run("p --default-group-size=2", "[0]").ends_with(1, &["at least 16"]);
}

#[test]
fn a_missing_device_is_an_error_and_compiling_needs_none() {
    let project = Project::of(PROGRAM).set("CUDA_VISIBLE_DEVICES", "");
    project.run("raido cuda p.fut", "").succeeds();
    for line in ["p", "raido run --backend=cuda p.fut", "raido test --backend=cuda p.fut"] {
        project.run(line, "[0]").ends_with(1, &["NVIDIA driver"]);
    }
    project.run("raido test -C --backend=cuda p.fut", "").ends_with(0, &["1 passed"]);
    project.run("raido run -d x p.fut", "[0]").ends_with(1, &["are for the back ends cuda and opencl"]);
}

#[test]
fn explain_says_where_each_loop_runs() {
    let project = Project::of(PROGRAM);
    project.run("raido explain --backend=cuda -e main p.fut", "").ends_with(0, &["map at 3:", "| on the device: "]);
    project.run("raido explain --backend=cuda --emit=kernels p.fut", "").ends_with(0, &["__global__"]);
    project.run("raido explain --backend=opencl --emit=ptx p.fut", "").ends_with(1, &["has no such code"]);
}

#[cfg(feature = "arrays")]
#[test]
fn a_program_keeps_its_arrays_on_the_device() {
    use raido::array::with_device;
    use raido::{Array, Program, arguments};

    let Some(device) = opencl() else { return };
    let text = "entry step [n] (xs: *[n]f64) (vs: [n]f64) (dt: f64) = map2 (\\x v -> x + dt * v) xs vs";
    let program = with_device(Some(device), || Program::compile(text)).unwrap();
    let start = Array::from([0.0, 1.0]).to_device(Some(device)).unwrap();
    let velocities = Array::from([-4.0, 2.0]).to_device(Some(device)).unwrap().flip(0).unwrap();
    let (mut positions, before) = (start.clone(), device.counts());
    for _ in 0..4 {
        positions = program.call("step", arguments![positions, &velocities, 0.25]).unwrap().remove(0);
    }
    let counts = device.counts() - before;
    assert_eq!((counts.launches, counts.uploads, counts.downloads, positions.device()), (4, 0, 0, Some(device)));
    assert_eq!([positions, start].map(|array| array.to_vec::<f64>().unwrap()), [[2.0, -3.0], [0.0, 1.0]]);
}
