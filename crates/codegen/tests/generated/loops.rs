//! The programs of `loops.ir` and `memory.ir`, at sizes around the vector widths and large enough for threads.

use raido_codegen::Target::{self, Avx2, Avx512, Portable};
use raido_ir::{Program, Scalar, ScalarType, Tensor};

use crate::harness;

const LOOPS: &str = concat!(include_str!("loops.ir"), include_str!("memory.ir"));

/// Small whole numbers, on which float arithmetic is exact in any order, unless `inexact`.
fn arguments(rows: usize, columns: usize, inexact: bool) -> Vec<Tensor> {
    let mut random = harness::random((rows * 1000 + columns) as u64);
    let labels: Vec<Scalar> = (0..rows).map(|_| Scalar::from((random() % 23) as i32 - 2)).collect();
    let scale = if inexact { 0.1 } else { 1.0 };
    let cells: Vec<Scalar> = (0..rows * columns).map(|_| Scalar::from((random() % 9) as f32 * scale - 4.0)).collect();
    vec![
        Tensor::from_cells(ScalarType::I32, &labels),
        Tensor::from_cells(ScalarType::F32, &cells).reshaped(vec![rows, columns]),
    ]
}

#[test]
fn loops_agree_with_the_evaluator_and_keep_their_bits() {
    let program = harness::parse(LOOPS);
    let builds = harness::builds(&program);
    let small = [(0, 3), (3, 0), (1, 1), (7, 5), (16, 16), (17, 33), (40, 13), (5, 64), (35, 70), (100, 3)];
    let sizes = [&small[..], &[(3, 5000), (9001, 2), (300, 41)]].concat();
    for (at, entry) in program.entries.iter().enumerate() {
        for &(rows, columns) in &sizes {
            let args = arguments(rows, columns, false);
            let expected = harness::evaluate(&program, entry, &args);
            let inexact = arguments(rows, columns, true);
            let first = builds[1].call(at, &inexact, 1);
            for (built, threads) in builds.iter().flat_map(|built| [1, 2, 7].map(|threads| (built, threads))) {
                let case = format!("{} on {rows} x {columns}, {}, {threads} threads", entry.name, built.label);
                assert!(built.call(at, &args, threads) == expected, "{case}");
                assert!(
                    built.label.ends_with("scalar") || built.call(at, &inexact, threads) == first,
                    "bits of {case}"
                );
            }
        }
    }
}

fn alone(program: &Program, name: &str) -> Program {
    Program { entries: Vec::from_iter(program.entry(name).cloned()), ..program.clone() }
}

/// The C of an entry point, without what every program has.
fn functions(target: Target, program: &Program, name: &str) -> String {
    let units = harness::generate_for(target, &alone(program, name)).units;
    units.iter().map(|unit| unit.split_once("\nRD_SHARED ").expect("the support code comes first").1).collect()
}

/// How deep the outermost vectorised loop of an entry point lies.
fn vectorised_depth(program: &Program, name: &str) -> Option<usize> {
    let loops = harness::generate(&alone(program, name)).loops;
    loops.iter().filter(|report| report.vectorised).map(|report| report.depth).min()
}

#[test]
fn each_nest_is_vectorised_on_the_axis_that_suits_it() {
    let program = harness::parse(LOOPS);
    let outer = [
        "collatz",
        "pairs",
        "private_rows",
        "private_histogram",
        "triangle",
        "gather",
        "rotation",
        "argmin",
        "nearest",
        "sums_by_class",
        "memory_in_place",
        "memory_of_each_lane",
        "small_integers",
        "filter_beyond_its_targets",
        "filter_and_a_part_of_it",
        "insertion",
        "best_rows",
        "sloping_loops",
        "column_scans",
        "windows",
        "small_transforms",
    ];
    for name in outer {
        assert_eq!(vectorised_depth(&program, name), Some(0), "{name}");
    }
    for name in ["row_sums", "product", "row_histogram", "convolution", "edges", "rows_of_three", "gathered_rows"] {
        assert_eq!(vectorised_depth(&program, name), Some(1), "{name}");
    }
    assert_eq!(vectorised_depth(&program, "stencil"), Some(2));
    assert_eq!(vectorised_depth(&program, "histogram"), None);
}

#[test]
fn loops_take_the_forms_that_make_them_fast() {
    let program = harness::parse(LOOPS);
    let forms = [
        (Avx2, "long_stores", "rd_stream("),
        (Avx512, "long_stores", "rd_stream("),
        (Avx2, "halves_in_bulk", "rd_load_halves("),
        (Avx2, "byte_sums", "vu8 "),
        (Avx512, "byte_sums", "vu8 "),
        (Avx512, "byte_rows", "rd_load_masked8("),
        (Avx512, "filter_of_two_widths", "rd_store_kept64("),
        (Avx512, "filter_of_small_cells", "rd_store_kept8("),
        (Avx512, "butterfly", "rd_gather_close32("),
        (Portable, "byte_sums", "vu8 "),
        (Avx2, "byte_counts", "vu8 "),
        (Avx512, "byte_counts", "vu8 "),
        // A short row takes masked vectors.
        (Avx2, "row_sums", "rd_load_masked32("),
        (Avx512, "filter_of_rows", "rd_store_masked32("),
        // Lanes that mostly idle leave the loop to scalar code.
        (Avx2, "trial_division", " < 0)) goto retreat"),
    ];
    for (target, name, form) in forms {
        assert!(functions(target, &program, name).contains(form), "{name} lacks {form} on {target:?}");
    }
}

#[test]
fn columns_that_are_wanted_side_by_side_are_stored_by_whole_vectors() {
    let code = functions(Avx2, &harness::parse(LOOPS), "column_scans");
    let (vectorised, _) = code.split_once(": __attribute__((unused));").unwrap();
    assert!(vectorised.contains("  *(vf32_cells*)(") && !vectorised.contains("rd_store_strided"), "{vectorised}");
}

#[test]
fn a_triangle_runs_unmasked_until_its_shortest_lane_ends() {
    let code = functions(Avx2, &harness::parse(LOOPS), "sloping_loops");
    let (before_any_mask, _) = code.split_once("while (rd_bits").unwrap();
    assert!(before_any_mask.contains("rd_splat32(vf32, (5e-1"), "{before_any_mask}");
}

#[test]
fn the_more_that_vectors_save_the_longer_a_loop_stays_on_one_thread() {
    let share = |ty: &str, cell: &str| -> f64 {
        let source = format!("entry fn main(xs: []{ty}) {{ yield par i < dim(xs, 0) -> store {{ yield {cell} }} }}");
        let code = harness::generate(&harness::parse(&source)).units.concat();
        let (_, call) = code.rsplit_once("rd_chunk_length(").unwrap();
        call.split(['(', ' ']).find(|word| word.contains('e')).unwrap().parse().unwrap()
    };
    let shares = ["u8", "f32", "f64"].map(|ty| share(ty, "mul(xs[i], xs[i])"));
    assert!(shares.is_sorted_by(|less, more| less < more) && shares[2] < 0.5, "{shares:?}");
}
