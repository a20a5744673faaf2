//! What decides speed: the strategies, launches and reads that real sizes get.

use raido_gpu::{Options, Sorted, lower};
use raido_ir::ScalarType;

use crate::rehearsal::{Rehearsal, rehearse};
use crate::{Shapes, parse, program};

const LONG: i64 = 1 << 26;

fn on_an_h100(name: &str, shapes: Shapes) -> Rehearsal {
    rehearse(&program(name), &Options::default(), shapes)
}

#[test]
fn sizes_choose_the_strategy() {
    let cases: &[(&str, Shapes, &[&str])] = &[
        ("axpy", &[&[LONG], &[LONG]], &["a thread for each cell"]),
        ("axpy", &[&[0], &[0]], &[]),
        ("transpose", &[&[8192, 8192]], &["a tiled transposition"]),
        ("transpose", &[&[LONG, 2]], &["a thread for each cell"]),
        ("compose", &[&[1000]], &["one group"]),
        ("compose", &[&[LONG]], &["a group for each chunk", "one group"]),
        ("row_sums", &[&[LONG, 8]], &["a thread for each row"]),
        ("row_sums", &[&[100_000, 1000]], &["a group for each row"]),
        ("row_sums", &[&[8, LONG]], &["a group for each chunk", "a group for each row"]),
        ("column_sums", &[&[100, 1_000_000]], &["a thread for each row"]),
        ("column_sums", &[&[8192, 8192]], &["a thread for each chunk of a column", "a thread for each row"]),
        ("column_sums", &[&[LONG, 3]], &["a group for each chunk", "a group for each row"]),
        ("normalise", &[&[4096, 1024]], &["a group for each row"]),
        ("recurrence", &[&[LONG]], &["the totals of a scan's chunks", "a group scans each chunk"]),
        ("row_scans", &[&[4096, 4096]], &["a group for each row"]),
        ("column_scans", &[&[4096, 4096]], &["the totals of a scan's chunks", "a thread scans each chunk of a column"]),
        ("histograms", &[&[LONG], &[256], &[256], &[256]], &["a histogram in shared memory"]),
        ("histograms", &[&[LONG], &[100_000], &[256], &[256]], &["a thread for each cell"]),
        ("product", &[&[2048, 2048], &[2048, 2048]], &["a tiled contraction"]),
        ("product", &[&[4, LONG], &[LONG, 4]], &["a group for each chunk", "a group for each row"]),
        ("shortest_paths", &[&[2048, 2048], &[2048, 2048]], &["a tiled contraction"]),
        ("ragged", &[&[LONG], &[LONG / 3]], &["a thread for each cell"; 5]),
        ("relax", &[&[1000, 512], &[100]], &["a group for each row"]),
    ];
    for (name, shapes, expected) in cases {
        assert_eq!(on_an_h100(name, shapes).steps, *expected, "{name} of {shapes:?}");
    }
}

#[test]
fn a_total_that_only_kernels_use_stays_on_the_device() {
    let seen = on_an_h100("centre", &[&[LONG]]);
    assert_eq!((seen.steps.len(), seen.reads), (3, 0));
    assert_eq!(on_an_h100("filter", &[&[LONG]]).reads, 1);
}

#[test]
fn streaming_kernels_move_vectors_and_fill_the_device() {
    for name in ["axpy", "centre", "compose", "recurrence"] {
        let seen = on_an_h100(name, &[&[LONG], &[LONG]]);
        let (launch, text) = &seen.launches[0];
        assert!(text.contains("aligned(16)"), "{text}");
        assert!(launch.groups * launch.variant.group_size >= Options::default().threads, "{name}");
    }
}

#[test]
fn offsets_are_narrow_only_where_they_fit() {
    for (length, offset) in [(LONG, "i32"), (1 << 31, "i64")] {
        let seen = on_an_h100("axpy", &[&[length], &[length]]);
        assert!(seen.launches[0].1.contains(&format!("typedef {offset} offset;")));
    }
}

#[test]
fn a_group_keeps_its_arrays_in_shared_memory_while_they_fit() {
    let scratch = |length| on_an_h100("normalise", &[&[4096, length]]).launches[0].0.scratch_bytes;
    assert_eq!(scratch(8192), 0);
    assert!((1..=1 << 30).contains(&scratch(1 << 20)));
}

#[test]
fn a_few_threads_with_large_arrays_get_no_idle_company() {
    let (launch, _) = on_an_h100("swaps", &[&[2], &[LONG]]).launches[0];
    assert!(launch.scratch_bytes <= 2 * 5 * 4 * LONG as usize, "{launch:?}");
}

#[test]
fn options_turn_on_the_library_and_the_single_pass() {
    let options = Options { library: true, single_pass_scan: true, ..Options::default() };
    let square: Shapes = &[&[2048, 2048], &[2048, 2048]];
    assert_eq!(rehearse(&program("product"), &options, square).steps, ["the library"]);
    assert_eq!(rehearse(&program("half_product"), &options, square).steps, ["the library"]);
    assert_eq!(rehearse(&program("shortest_paths"), &options, square).steps, ["a tiled contraction"]);
    assert_eq!(
        rehearse(&program("recurrence"), &options, &[&[LONG]]).steps,
        ["a thread for each cell", "a scan in one pass"]
    );
}

#[test]
fn large_products_are_brought_out_of_fused_rows() {
    let large: Shapes = &[&[4096, 512], &[1024, 512], &[1024, 256]];
    for (library, strategy) in [(false, "a tiled contraction"), (true, "the library")] {
        let seen = rehearse(&program("layers"), &Options { library, ..Options::default() }, large);
        assert_eq!(seen.steps.iter().filter(|&&step| step == strategy).count(), 2, "{:?}", seen.steps);
        assert!(seen.launches.iter().all(|(launch, _)| launch.scratch_bytes == 0));
    }
    assert_eq!(on_an_h100("layers", &[&[4096, 8], &[1024, 8], &[1024, 8]]).steps, ["a group for each row"]);
}

#[test]
fn a_sort_never_waits_for_the_device() {
    let seen = rehearse(&raido_gpu::sort(ScalarType::U32, Sorted::Places), &Options::default(), &[&[LONG]]);
    assert_eq!((seen.steps.len(), seen.reads), (1 + 4 * 5, 0), "{:?}", seen.steps);
    assert!(seen.launches.iter().all(|(launch, _)| launch.scratch_bytes == 0));
}

#[test]
fn what_stays_on_the_cpu_says_why() {
    let cases = [
        ("s = par i < n -> reduce serial(0.0) add @'' { yield f64(i) }", "its operator is serial, or works on arrays"),
        ("s = for i < n with x = 0 @'' { yield add(x, i) }", "it is sequential"),
        ("s = par i < n -> store @'' { yield call down(i) }", "it calls a recursive function"),
        (
            "s = par i < n -> store @'' { row = par j < xs[i] -> store { yield j }; yield row[0] }",
            "it makes arrays whose sizes vary with the data",
        ),
    ];
    for (stmt, why) in cases {
        let stmt = stmt.replace("@''", r#"@"test":1:1 "loop""#);
        let down = "fn down(n: i64) -> (i64) { yield if lt(0, n) { yield call down(sub(n, 1)) } else { yield n } }";
        let schedule = lower(
            &parse(&format!("{down} entry fn main(n: i64, xs: []i64) {{ {stmt}; yield s }}")),
            &Options::default(),
        );
        raido_ir::verify(&schedule.cpu).unwrap();
        let placements: Vec<_> =
            schedule.placements.iter().map(|placement| (placement.on_device, &*placement.how)).collect();
        assert_eq!((placements, schedule.cpu.entries.len()), (vec![(false, why)], 1));
    }
}
