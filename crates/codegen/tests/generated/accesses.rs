//! Loads and stores of every width of cell: a few cells apart, gathered, and under masks.

use raido_codegen::Target;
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

/// Mixes the cells of pixels in 16 bits, in rows of any length, and stores pixels again.
fn pixels(ty: ScalarType, length: usize) -> String {
    let channel = |at: usize| format!("{ty}(add(i16(xs[i, add(mul(j, {length}), {})]), last))", length - 1 - at);
    let channels: Vec<String> = (0..length).map(channel).collect();
    format!(
        "entry fn pixels_{ty}_{length}(xs: [][]{ty}) {{
           width = quot(dim(xs, 1), {length})
           yield par i < dim(xs, 0) -> store(width, {length}) {{
             yield par j < width -> store({length}) {{
               last = shr(i16(xs[i, add(mul(j, {length}), {length_less_one})]), 1i16)
               yield stack({channels})
             }}
           }}
         }}\n",
        length_less_one = length - 1,
        channels = channels.join(", ")
    )
}

#[test]
fn pixels_are_taken_apart_and_put_together_in_packed_lanes() {
    use ScalarType::{Bool, I8, I16, U8};
    let cases = [(U8, 3), (U8, 4), (I8, 2), (I8, 3), (I16, 2), (Bool, 3)];
    let program = harness::parse(&cases.map(|(ty, length)| pixels(ty, length)).concat());
    assert!(harness::generate_for(Target::Avx512, &program).units.concat().contains("rd_pick_cells16(v"));
    let builds = harness::builds(&program);
    for (at, (ty, length)) in cases.into_iter().enumerate() {
        for width in [7, 40, 64, 150] {
            let mut random = harness::random(at as u64);
            let cells: Vec<_> = (0..2 * width * length).map(|_| Scalar::from_int(ty, random().into())).collect();
            let args = [Tensor::from_cells(ty, &cells).reshaped(vec![2, width * length])];
            let expected = harness::evaluate(&program, &program.entries[at], &args);
            for built in &builds {
                assert!(built.call(at, &args, 1) == expected, "{width} of {length} {ty}, {}", built.label);
            }
        }
    }
}

/// Gathers from a view that starts `skip` cells in: by a butterfly, a slope, backwards and at random under a mask.
fn gathers(ty: ScalarType) -> String {
    format!(
        "entry fn gather_{ty}(whole: []{ty}, skip: i64, bit: i64) {{
           n = sub(dim(whole, 0), skip); last = sub(n, 1)
           xs = whole[skip; 0: n]
           backwards = xs[last; 0: n by -1]
           a, b, c, d = par i < n -> store, store, store, store {{
             root = sqrt(sqrt(sqrt(sqrt(sqrt(sqrt(f32(i)))))))
             cost = mul(exp(root), 0f32)
             slope = min(i64(add(mul(f32(i), 1.25f32), cost)), last)
             partner = if eq(and(i, 9), 0) {{ yield xs[i] }} else {{ yield xs[min(xor(i, bit), last)] }}
             random = if lt(0f32, f32(partner)) {{ yield xs[rem(mul(i, i), n)] }} else {{ yield partner }}
             yield partner, xs[slope], backwards[shr(i, 1)], random
           }}
           yield a, b, c, d
         }}\n"
    )
}

#[test]
fn gathers_find_their_cells_at_any_alignment() {
    use ScalarType::{BF16, Bool, F16, F32, I8, I16, I64, U8};
    let types = [Bool, I8, U8, I16, F16, BF16, F32, I64];
    let program = harness::parse(&types.map(gathers).concat());
    assert!(harness::generate(&program).loops.iter().all(|report| report.vectorised));
    let builds = harness::builds(&program);
    for (at, ty) in types.into_iter().enumerate() {
        let mut random = harness::random(at as u64);
        let cells: Vec<_> = (0..203).map(|_| Scalar::from_int(ty, (random() % 200) as i128 - 99)).collect();
        for (skip, bit) in [(0, 1), (1, 4), (2, 8), (3, 16), (7, 64), (15, 37), (190, 2)] {
            let scalar = |value: i64| Tensor::from_cells(I64, &[value.into()]).reshaped(Vec::new());
            let args = [Tensor::from_cells(ty, &cells), scalar(skip), scalar(bit)];
            let expected = harness::evaluate(&program, &program.entries[at], &args);
            for built in &builds {
                assert!(built.call(at, &args, 1) == expected, "{ty} from {skip} with {bit}, {}", built.label);
            }
        }
    }
}

/// Reads the last `length` cells of an array as a table, in every lane and under a mask.
fn look_ups(ty: ScalarType, length: usize) -> String {
    format!(
        "entry fn table_{ty}_{length}(xs: []{ty}) {{
           table = xs[sub(dim(xs, 0), {length}); 0: {length}]
           all, some = par i < 2000 -> store, store {{
             cell = table[rem(mul(i, 7), {length})]
             place = i64(sqrt(sqrt(sqrt(exp(f32(and(i, 63)))))))
             yield cell, if lt(place, {length}) {{ yield table[place] }} else {{ yield cell }}
           }}
           yield all, some
         }}\n"
    )
}

#[test]
fn small_tables_are_read_in_registers() {
    use ScalarType::{Bool, F16, F32, I8, I64, U8};
    let cases = [(Bool, 5), (I8, 65), (U8, 256), (F16, 129), (F32, 3), (F32, 33), (F32, 256), (I64, 17), (I64, 128)];
    let program = harness::parse(&cases.map(|(ty, length)| look_ups(ty, length)).concat());
    let code = harness::generate_for(Target::Avx512, &program).units.concat();
    let builds = harness::builds(&program);
    for (at, (ty, length)) in cases.into_iter().enumerate() {
        let is_read =
            |line: &str| line.contains("rd_look_up") && line.contains(&format!(", {}, ", length * ty.bytes()));
        assert!(code.lines().any(is_read), "{length} of {ty}");
        let mut random = harness::random(at as u64);
        let cells: Vec<_> = (0..301).map(|_| Scalar::from_int(ty, (random() % 200) as i128 - 99)).collect();
        let args = [Tensor::from_cells(ty, &cells)];
        let expected = harness::evaluate(&program, &program.entries[at], &args);
        for built in &builds {
            assert!(built.call(at, &args, 1) == expected, "{length} of {ty}, {}", built.label);
        }
    }
}

#[test]
fn copies_reverse_and_crop_rows_of_every_length() {
    use ScalarType::{F32, I16, I64, U8};
    let types = [U8, I16, F32, I64];
    let entry = |ty| {
        format!(
            "entry fn copy_{ty}(m: [][]{ty}) {{
               n = dim(m, 0); k = dim(m, 1)
               yield m[0, sub(k, 1); 0: n, 1: k by -1], m[sub(n, 1), 1; 0: n by -1, 1: sub(k, 1)]
             }}\n"
        )
    };
    let program = harness::parse(&types.map(entry).concat());
    let builds = harness::builds(&program);
    for (at, ty) in types.into_iter().enumerate() {
        for length in 2..36 {
            let cells: Vec<_> = (0..3 * length).map(|cell| Scalar::from_int(ty, cell as i128)).collect();
            let args = [Tensor::from_cells(ty, &cells).reshaped(vec![3, length])];
            let expected = harness::evaluate(&program, &program.entries[at], &args);
            for built in &builds {
                assert!(built.call(at, &args, 1) == expected, "rows of {length} {ty}, {}", built.label);
            }
        }
    }
}

#[test]
fn no_copy_calls_the_unversioned_memcpy() {
    let program = harness::parse("entry fn main(m: [][]f32) { yield m[0, 0; 0: dim(m, 0), 1: 1] }");
    assert!(!harness::generate(&program).units.concat().contains("memcpy("));
}
