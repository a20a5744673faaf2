//! Each strategy against the evaluator, on a device so small that small arrays reach them all.

#![allow(unsafe_code, reason = "calls are given arguments of their types")]

use std::sync::Arc;

use raido_device::{Api, Argument, Cells, Device, Executable, NoHost, Settings, Value};
use raido_gpu::Sorted;
use raido_ir::{Builder, Operand, Prim, Program, Scalar, ScalarType, Tensor, Type};

use crate::rehearsal::rehearse;
use crate::{Shapes, parse, program};

fn opencl() -> Option<Device> {
    Device::named("opencl").inspect_err(|cause| eprintln!("skipped: {cause}")).ok()
}

fn is_full() -> bool {
    std::env::var_os("RAIDO_TEST_FULL").is_some()
}

/// Groups of 16. The full tests also take larger ones, whose exchanges have more rakes.
fn small_devices() -> Vec<Settings> {
    let sizes: &[usize] = if is_full() { &[16, 64, 256] } else { &[16] };
    let environment = Settings::from_environment().unwrap();
    sizes
        .iter()
        .map(|&size| Settings { group_size: Some(size), threads: Some(16 * size), ..environment.clone() })
        .collect()
}

/// Small whole numbers, whose sums are exact in any order.
fn arguments(program: &Program, shapes: Shapes) -> Vec<Tensor> {
    let (function, mut random) = (&program[program.entries[0].function], fastrand::Rng::with_seed(1));
    let tensor = |(&param, shape): (_, &&[i64])| {
        let ty: Type = function.vars[param];
        if !ty.is_array() {
            return Tensor::from_cells(ty.elem, &[shape[0].into()]).reshaped(Vec::new());
        }
        let cells: Vec<Scalar> =
            (0..shape.iter().product()).map(|_| Scalar::from_int(ty.elem, random.i128(0..10))).collect();
        Tensor::from_cells(ty.elem, &cells).reshaped(shape.iter().map(|&extent| extent as usize).collect())
    };
    function.params.iter().zip(shapes).map(tensor).collect()
}

fn run(device: Device, settings: &Settings, program: &Program, arguments: &[Tensor]) -> Result<Vec<Tensor>, String> {
    let value = |tensor: &Tensor| match tensor.shape() {
        [] => Value::Scalar(tensor.get(0)),
        shape => Value::dense(Arc::new(Cells::from_bytes(device, tensor.bytes()).unwrap()), tensor.elem(), shape),
    };
    let tensor = |value| match value {
        Value::Scalar(cell) => Tensor::from_cells(cell.ty(), &[cell]).reshaped(Vec::new()),
        Value::Array(view) => {
            let mut tensor = Tensor::zeroed(view.elem, view.layout.shape()).unwrap();
            view.cells.read(0, tensor.bytes_mut()).unwrap();
            tensor
        }
    };
    let executable = Executable::new(program, device, settings).unwrap();
    // SAFETY: the arguments have the entry's types and are this call's alone, and the programs index within bounds.
    let results = unsafe { executable.call(0, arguments.iter().map(value).map(Argument::Donated), &mut NoHost) };
    Ok(results.map_err(|error| error.to_string())?.into_iter().map(tensor).collect())
}

/// Checks that the smallest device takes the given strategy, and that each gives the evaluator's results.
fn agrees(program: &Program, shapes: Shapes, strategy: &str, single_pass_scan: bool) {
    let devices: Vec<_> =
        small_devices().into_iter().map(|settings| Settings { single_pass_scan, ..settings }).collect();
    let (name, steps) =
        (&program.entries[0].name, rehearse(program, &devices[0].options(Api::OpenCl, None).unwrap(), shapes).steps);
    assert!(steps.contains(&strategy), "{name} of {shapes:?} takes {steps:?}");
    let Some(device) = opencl() else { return };
    let arguments = arguments(program, shapes);
    let expected = raido_eval::run(program, &program.entries[0], arguments.clone(), &Default::default()).unwrap();
    for settings in &devices {
        assert!(
            run(device, settings, program, &arguments).unwrap() == expected,
            "{name} of {shapes:?} with {settings:?}"
        );
    }
}

macro_rules! cases {
    ($($test:ident: $name:literal $shapes:tt $strategy:literal,)*) => {$(
        #[test]
        fn $test() {
            let shapes: Shapes = &$shapes;
            agrees(&program($name), shapes, $strategy, false);
        }
    )*};
}

cases! {
    maps_end_within_a_vector: "axpy" [&[1003], &[1003]] "a thread for each cell",
    windows_may_be_unaligned: "assign" [&[40], &[300], &[9], &[35]] "a thread for each cell",
    tiles_end_within_the_array: "transpose" [&[37, 70]] "a tiled transposition",
    totals_feed_kernels: "centre" [&[3001]] "a group for each chunk",
    reductions_keep_their_order: "compose" [&[9001]] "a group for each chunk",
    empty_reductions_are_neutral: "compose" [&[0]] "one group",
    short_rows_take_threads: "row_sums" [&[100, 2]] "a thread for each row",
    long_rows_take_chunks: "row_sums" [&[3, 3001]] "a group for each chunk",
    columns_take_chunks: "column_sums" [&[501, 21]] "a thread for each chunk of a column",
    groups_keep_arrays: "normalise" [&[9, 333]] "a group for each row",
    groups_spill_arrays: "normalise" [&[17, 13_000]] "a group for each row",
    nests_are_distributed: "normalise" [&[2, 1500]] "a group for each chunk",
    scans_keep_their_order: "recurrence" [&[9001]] "a group scans each chunk",
    rows_are_scanned: "row_scans" [&[7, 301]] "a group for each row",
    columns_are_scanned: "column_scans" [&[301, 21]] "a thread scans each chunk of a column",
    filters_keep_their_order: "filter" [&[5003]] "a group scans each chunk",
    few_bins_are_shared: "histograms" [&[5003], &[8], &[9], &[10]] "a histogram in shared memory",
    many_bins_are_global: "histograms" [&[503], &[8], &[9], &[9000]] "a thread for each cell",
    tuples_are_locked: "best_of_each" [&[5003], &[8], &[8]] "a histogram in shared memory",
    products_are_tiled: "product" [&[37, 23], &[23, 50]] "a tiled contraction",
    any_operator_is_tiled: "shortest_paths" [&[37, 23], &[50, 23]] "a tiled contraction",
    fused_products_are_tiled: "layers" [&[19, 9], &[21, 9], &[21, 11]] "a tiled contraction",
    groups_run_loops: "relax" [&[9, 50], &[5]] "a group for each row",
    loops_move_to_the_host: "relax" [&[2, 50], &[3]] "a thread for each cell",
    ragged_rows_are_padded: "ragged" [&[250], &[100]] "a thread for each cell",
    threads_keep_arrays: "swaps" [&[700], &[7]] "a thread for each cell",
}

#[test]
fn scans_can_take_one_pass() {
    agrees(&program("recurrence"), &[&[20_001]], "a scan in one pass", true);
}

#[test]
fn memory_is_read_and_written_in_order() {
    let text = "entry fn main(cells: []i32, m: i64) {
        par i < quot(dim(cells, 0), m) {
            start = mul(i, m)
            first = load(cells[start])
            par j < m { store(cells[add(start, j)], add(load(cells[add(start, j)]), first)) }
            store(cells[start], mul(load(cells[add(start, 1)]), 3i32))
        }
        yield load(cells[0]), load(cells[m]), load(cells[add(m, 39)])
    }";
    agrees(&parse(text), &[&[400], &[40]], "a group for each row", false);
}

#[test]
fn halves_are_added_in_single_precision() {
    let (Some(device), program) = (opencl(), program("sum_halves")) else { return };
    let ones = Tensor::from_cells(ScalarType::I32, &[1.into(); 60_000]);
    let one_group = Settings { group_size: Some(16), threads: Some(16), ..Settings::default() };
    assert_eq!(run(device, &one_group, &program, &[ones]).unwrap()[0].get(0).as_float(), Some(60_000.0));
}

/// Every operation but the elementary functions, on each pair of awkward values.
#[test]
fn scalars_have_the_evaluators_bits() {
    let Some(device) = opencl() else { return };
    let wholes = [0, 1, -1, 2, -7, 33, 127, -128, 65_535, i32::MIN.into(), i64::MIN.into(), (1 << 60) + (1 << 52) + 1];
    let floats = [0.0, -0.0, 0.5, -2.5, 3.0, 1e-6, 65_519.9, -3e9, 1e19, 1e300, f64::NEG_INFINITY, f64::NAN];
    let prims = Prim::NAMED.iter().map(|named| named.0).chain(ScalarType::ALL.map(Prim::Convert));
    let types: &[_] = if is_full() { &ScalarType::ALL } else { &[ScalarType::I8, ScalarType::I64, ScalarType::F16] };
    for &ty in types {
        let values = if ty.is_float() {
            floats.map(|x| Scalar::from_float(ty, x))
        } else {
            wholes.map(|x| Scalar::from_int(ty, x))
        };
        let prims: Vec<Prim> =
            prims.clone().filter(|prim| prim.result_type(&vec![ty; prim.arity()]).is_some()).collect();
        let (mut program, mut code) = (parse("entry fn main() {}"), Builder::default());
        let array = code.fresh(Type::array(ty, 1));
        let results = code.nest(&[Operand::index(values.len() as i64); 2], &[], |code, place| {
            let operands = [0, 1, 0].map(|axis| code.index(array, &[place[axis]]).into());
            prims.iter().map(|&prim| code.prim(prim, &operands[..prim.arity()])).collect()
        });
        program.functions[0] = code.finish("main", vec![array], results);
        let arguments = vec![Tensor::from_cells(ty, &values)];
        let found = run(device, &small_devices()[0], &program, &arguments).unwrap();
        let expected = raido_eval::run(&program, &program.entries[0], arguments, &Default::default()).unwrap();
        for (prim, (found, expected)) in prims.iter().zip(found.iter().zip(&expected)) {
            let is_nan = |cell: Scalar| cell.as_float().is_some_and(f64::is_nan);
            let wrong = found
                .cells()
                .zip(expected.cells())
                .enumerate()
                .find(|&(_, (a, b))| a != b && !(is_nan(a) && is_nan(b)));
            assert_eq!(wrong, None, "{prim:?} of {ty}");
        }
    }
}

#[test]
fn the_first_failure_is_reported() {
    let (Some(device), program) = (opencl(), program("gather")) else { return };
    let arguments = arguments(&program, &[&[700], &[3000]]);
    let expected = raido_eval::run(&program, &program.entries[0], arguments.clone(), &Default::default()).unwrap_err();
    for settings in small_devices() {
        assert_eq!(
            run(device, &settings, &program, &arguments).unwrap_err(),
            format!("gather:1:2: {}", expected.message)
        );
    }
}

#[test]
fn the_sorts_are_stable() {
    let Some(device) = opencl() else { return };
    let mut random = fastrand::Rng::with_seed(2);
    type Sort = fn(ScalarType, Sorted) -> Program;
    for (sort, shape) in [(raido_gpu::sort as Sort, vec![4500]), (raido_gpu::sort_rows, vec![45, 100])] {
        let mut keys: Vec<(u32, i64)> = (0..4500).map(|at| (random.u32(..) & 0xf1_03_80_c1, at)).collect();
        let column = |keys: &[(u32, i64)], cell: fn(&(u32, i64)) -> Scalar| {
            Tensor::from_cells(cell(&keys[0]).ty(), &keys.iter().map(cell).collect::<Vec<_>>())
        };
        let unsorted = [column(&keys, |key| key.0.into()).reshaped(shape.clone())];
        keys.chunks_mut(shape[shape.len() - 1]).for_each(<[_]>::sort_unstable);
        let expected = [column(&keys, |key| key.0.into()), column(&keys, |key| key.1.into())];
        for (wanted, expected) in [Sorted::Keys, Sorted::Places].into_iter().zip(expected) {
            for settings in small_devices() {
                assert!(run(device, &settings, &sort(ScalarType::U32, wanted), &unsorted).unwrap()[0] == expected);
            }
        }
    }
}

/// Each value lies just past a tie of the narrow type, which a first rounding to a wider float would land on.
#[test]
fn wide_numbers_are_rounded_to_halves_once() {
    let Some(device) = opencl() else { return };
    let whole = (1_i128 << 60) + (1 << 52) + 1;
    let cases = [
        ("bf16", [whole, -whole].map(|x| Scalar::from_int(ScalarType::I64, x))),
        ("bf16", [whole, 8 * whole - 7].map(|x| Scalar::from_int(ScalarType::U64, x))),
        ("bf16", [0x4040_0001, -0x4040_0001].map(|x| Scalar::from_int(ScalarType::I32, x))),
        ("bf16", [1.0, -1.0].map(|sign| Scalar::from(sign * (1.0 + 2f64.powi(-8) + 1e-15)))),
        ("f16", [1.0 + 2f64.powi(-11) + 1e-15, 2f64.powi(-25) + 1e-22].map(Scalar::from)),
    ];
    for (half, values) in cases {
        let wide = values[0].ty();
        let program = parse(&format!(
            "entry fn main(xs: []{wide}) {{ ys = par i < dim(xs, 0) -> store {{ yield {half}(xs[i]) }}; yield ys }}"
        ));
        let arguments = vec![Tensor::from_cells(wide, &values)];
        let found = run(device, &small_devices()[0], &program, &arguments).unwrap();
        assert!(found[0].cells().all(|cell| cell.bits() % 2 == 1), "{wide} to {half} has rounded a tie to even");
        assert!(found == raido_eval::run(&program, &program.entries[0], arguments, &Default::default()).unwrap());
    }
}
