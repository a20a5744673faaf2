//! Loads and stores of every width of cell: a few cells apart, and under masks.

use raido_ir::{Scalar, ScalarType, Tensor};

use crate::harness;

/// Reads every `distance`-th cell up to the very last, and its neighbours in a branch.
fn entry(ty: ScalarType, distance: usize) -> String {
    format!(
        "entry fn {ty}_{distance}(xs: []{ty}) {{
           n = add(quot(sub(dim(xs, 0), 1), {distance}), 1)
           cells, others = par i < n -> store, store {{
             cell = xs[mul(i, {distance})]
             root = sqrt(sqrt(sqrt(sqrt(sqrt(sqrt(f32(i)))))))
             other = if lt(root, f32(cell)) {{ yield xs[i] }} else {{ yield cell }}
             yield cell, other
           }}
           yield cells, others
         }}\n"
    )
}

#[test]
fn cells_that_lie_a_few_apart_reach_their_lanes() {
    use ScalarType::{Bool, F16, F32, I8, I16, I64};
    let cases: Vec<_> = [Bool, I8, I16, F16, F32, I64].iter().flat_map(|&ty| (2..=9).map(move |by| (ty, by))).collect();
    let program = harness::parse(&cases.iter().map(|&(ty, distance)| entry(ty, distance)).collect::<String>());
    assert!(harness::generate(&program).loops.iter().all(|report| report.vectorised));
    let builds = harness::builds(&program);
    for (at, (ty, distance)) in cases.into_iter().enumerate() {
        let mut random = harness::random(at as u64);
        let cells: Vec<_> = (0..=70 * distance).map(|_| Scalar::from_int(ty, (random() % 200) as i128 - 99)).collect();
        let args = [Tensor::from_cells(ty, &cells)];
        let expected = harness::evaluate(&program, &program.entries[at], &args);
        for built in &builds {
            assert!(built.call(at, &args, 1) == expected, "every {distance} of {ty}, {}", built.label);
        }
    }
}
