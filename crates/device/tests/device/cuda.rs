//! The calls into NVIDIA's libraries. A stand-in, `nvidia.c`, checks their order and their arguments without a GPU.

use std::any::Any;
use std::cell::RefCell;
use std::process::Command;
use std::time::Duration;

use raido_device::{Argument, Cells, Convolution, Device, Error, Layout, NoHost, Tensor, Value, View, nvrtc};
use raido_ir::ScalarType;

use crate::{cells_of, executable, integer, is_alone, numbers, vector};

/// The stand-in's device, if this is the process in which the test `name` is to do its work.
fn stand_in(name: &str) -> Option<Device> {
    is_beside_stand_in(name, &[]).then(|| Device::named("cuda").unwrap())
}

fn is_beside_stand_in(name: &str, variables: &[&str]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    is_alone(name, |command| {
        let (library, source) =
            (folder.path().join("nvidia.so"), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/device/nvidia.c"));
        assert!(Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&library).status().unwrap().success());
        for name in ["libcuda.so", "libcuda.so.1", "libnvrtc.so.13", "libcublas.so.13", "libcudnn.so.9"] {
            std::os::unix::fs::symlink(&library, folder.path().join(name)).unwrap();
        }
        command.envs(variables.iter().chain(&["RAIDO_GPU_CUDNN"]).map(|name| (name, "1")));
        command.envs(["LD_LIBRARY_PATH", "RAIDO_CUDA_LIBRARIES", "RAIDO_CACHE"].map(|name| (name, folder.path())))
    })
}

#[test]
fn no_code_is_compiled_that_the_driver_could_not_load() {
    if !is_beside_stand_in("cuda::no_code_is_compiled_that_the_driver_could_not_load", &["OLD_DRIVER"]) {
        return;
    }
    match Device::named("cuda") {
        Err(error) => assert!(error.to_string().starts_with("NVRTC 12, which compiles"), "{error}"),
        Ok(_) => eprintln!("skipped: this machine has an NVRTC 12 of its own"),
    }
}

#[test]
fn another_librarys_context_stays_current() {
    use cudarc::driver::result::ctx;
    let Some(device) = stand_in("cuda::another_librarys_context_stays_current") else { return };
    let other = std::ptr::dangling_mut();
    // SAFETY: the stand-in only keeps the address.
    unsafe { ctx::set_current(other) }.unwrap();
    cells_of(device, [1.0]).upload().unwrap();
    assert_eq!(ctx::get_current().unwrap(), Some(other));
}

#[test]
fn a_second_device_does_not_become_the_threads_own() {
    if is_beside_stand_in("cuda::a_second_device_does_not_become_the_threads_own", &[]) {
        cells_of(Device::named("cuda:1").unwrap(), [1.0]).upload().unwrap();
        assert_eq!(cudarc::driver::result::ctx::get_current().unwrap(), None);
    }
}

#[test]
fn kernels_are_built_launched_and_timed_from_any_thread() {
    let Some(device) = stand_in("cuda::kernels_are_built_launched_and_timed_from_any_thread") else { return };
    let properties = device.properties();
    assert_eq!((&*properties.name, properties.capability, properties.compute_units), ("Stand-in 7", Some(89), 132));
    let program = executable(
        device,
        "entry fn main(xs: []f64) { ys = par i < dim(xs, 0) -> store { yield neg(xs[i]) }; yield ys, xs }",
    );
    // SAFETY: the program takes one such vector.
    let call = || unsafe { program.call(0, [Argument::Borrowed(vector(device, &[1.0, 2.0]))], &mut NoHost) };
    let (results, took) = std::thread::scope(|scope| scope.spawn(|| device.time(call)).join()).unwrap().unwrap();
    assert_eq!((numbers(&results.unwrap()[1]), took), (vec![1.0, 2.0], Duration::from_millis(250)));
    assert_eq!(device.counts().launches, 1);
    device.bare_launch_time(3).unwrap();
}

#[test]
fn what_a_thread_drops_as_it_ends_is_released_later() {
    thread_local! {
        static KEPT: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
    }
    let Some(device) = stand_in("cuda::what_a_thread_drops_as_it_ends_is_released_later") else { return };
    device.enable_pool(false).unwrap();
    let keep = move |kept: &mut Vec<Box<dyn Any>>| {
        let program = executable(device, "entry fn main(n: i64) { yield par i < n -> store { yield mul(i, i) } }");
        // SAFETY: the program takes one integer.
        kept.push(Box::new(unsafe { program.call(0, [integer(6 << 17)], &mut NoHost) }.unwrap()));
        kept.push(Box::new(program));
    };
    // The stand-in has no room for two such results.
    (0..2).for_each(|_| std::thread::spawn(move || KEPT.with_borrow_mut(keep)).join().unwrap());
}

#[test]
fn uploads_of_any_small_size_arrive() {
    let Some(device) = stand_in("cuda::uploads_of_any_small_size_arrive") else { return };
    for length in 1..20 {
        let (bytes, copy) = (Vec::from_iter(1..=length), Cells::blank(device, length.into()));
        let (cells, mut found) = (Cells::from_bytes(device, &bytes).unwrap(), vec![0; bytes.len()]);
        cells.upload().unwrap();
        // SAFETY: the copy is new.
        unsafe { copy.copy_from(&cells, 0) }.and_then(|()| copy.read(0, &mut found)).unwrap();
        assert_eq!(found, bytes);
    }
}

#[test]
fn the_drivers_lack_of_memory_empties_the_pool() {
    let Some(device) = stand_in("cuda::the_drivers_lack_of_memory_empties_the_pool") else { return };
    let outcomes = [6, 5, 9].map(|mebibytes| Cells::blank(device, mebibytes << 20).upload());
    assert!(matches!(outcomes, [Ok(()), Ok(()), Err(Error::OutOfMemory { .. })]), "{outcomes:?}");
}

#[test]
fn cublas_is_given_each_layout_of_row_major_factors() {
    let Some(device) = stand_in("cuda::cublas_is_given_each_layout_of_row_major_factors") else { return };
    let text = "entry fn main(a: [][][]f64, b: [][][]f64) {
      count = dim(a, 0); rows = dim(a, 1); depth = dim(a, 2); columns = dim(b, 2)
      products = par t < count -> store(rows, columns) {
        product = par i < rows -> store(columns) {
          row = par j < columns -> store {
            sum = par k < depth -> reduce commutative(0.0) add { yield mul(a[t, i, k], b[t, k, j]) }
            yield sum
          }
          yield row
        }
        yield product
      }
      yield products
    }";
    let (program, [count, rows, depth, columns]) = (executable(device, text), [2, 40, 50, 70]);
    let cell =
        |[t, i, j]: [i64; 3], strides: [i64; 3]| ((5 + t * strides[0] + i * strides[1] + j * strides[2]) % 13) as f64;
    let cells = cells_of(device, (0..20_000).map(|at| f64::from(at % 13)));
    let factor = |extents: [i64; 3], strides: [i64; 3]| {
        let layout = Layout { offset: 5, extents: extents.into(), strides: strides.into() };
        Argument::Borrowed(Value::Array(View { cells: cells.clone(), elem: ScalarType::F64, layout }))
    };
    let layouts = [[8000, 80, 1], [8000, 1, 75], [0, 71, 1]];
    for (left, right) in layouts.into_iter().flat_map(|left| layouts.map(|right| (left, right))) {
        let factors = [factor([count, rows, depth], left), factor([count, depth, columns], right)];
        // SAFETY: the factors fit each other, and lie within their cells.
        let found = numbers(&unsafe { program.call(0, factors, &mut NoHost) }.unwrap()[0]);
        let expected = |at: i64| {
            let (t, i, j) = (at / (rows * columns), at / columns % rows, at % columns);
            (0..depth).map(|k| cell([t, i, k], left) * cell([t, k, j], right)).sum::<f64>()
        };
        assert!(found.into_iter().eq((0..count * rows * columns).map(expected)), "{left:?} by {right:?}");
    }
    assert_eq!((device.counts().library_calls, device.counts().launches), (9, 0));
}

#[test]
fn cudnn_gives_each_array_of_a_convolution_from_the_other_two() {
    let Some(device) = stand_in("cuda::cudnn_gives_each_array_of_a_convolution_from_the_other_two") else { return };
    let arrays =
        [vec![1.0, 2.0, 4.0, 8.0], vec![-1.0, 3.0], vec![1.0, 10.0, 100.0]].map(|cells| cells_of(device, cells));
    let convolve = |elem, wanted| {
        let shapes = [vec![1, 1, 4], vec![1, 1, 2], vec![1, 1, 3]];
        let convolution = Convolution { elem, shapes, stride: vec![2], pad: vec![1], wanted };
        let result = device.convolve(&convolution, convolution.given().map(|tensor| &*arrays[tensor as usize]));
        result.unwrap().map(|cells| numbers(&Value::dense(cells.into(), elem, &convolution.shapes[wanted as usize])))
    };
    assert_eq!(convolve(ScalarType::F64, Tensor::Output), Some(vec![3.0, 10.0, -8.0]));
    assert_eq!(convolve(ScalarType::F64, Tensor::Input), Some(vec![3.0, -10.0, 30.0, -100.0]));
    assert_eq!(convolve(ScalarType::F64, Tensor::Weights), Some(vec![820.0, 41.0]));
    assert_eq!(convolve(ScalarType::F32, Tensor::Output), None);
    assert_eq!(device.counts().library_calls, 3);
}

#[test]
fn nvrtc_gives_machine_code_or_its_messages() {
    let source = "extern \"C\" __global__ void raido(float *x) { *x = *x * x[1] + 1; }";
    let compiled = match nvrtc::compile(source, 90) {
        Err(Error::Missing(cause)) => return eprintln!("skipped: {cause}"),
        outcome => outcome.unwrap(),
    };
    assert!(compiled.cubin.starts_with(b"\x7fELF") && compiled.log.contains("registers"), "{}", compiled.log);
    assert!(compiled.ptx.contains("mul.rn.f32") && !compiled.ptx.contains("fma."), "{}", compiled.ptx);
    assert!(
        matches!(nvrtc::compile("void f() { unknown(); }", 75), Err(Error::Rejected(log)) if log.contains("unknown"))
    );
    let with = |option: &str| nvrtc::compile_with(source, 90, &[option.to_owned()]);
    assert!(with("-fmad=true").unwrap().ptx.contains("fma."));
    assert!(matches!(with("--absent"), Err(Error::Rejected(log)) if log.contains("--absent")));
    assert!(matches!(nvrtc::compile("", 990), Err(Error::Missing(cause)) if cause.ends_with("capability 99.0")));
}
