//! Loops over small cells compute in 16 bits wherever that gives the same cells.

use raido_ir::{Scalar, ScalarType, Tensor};

use crate::optimised;

/// Optimises a loop that makes `cell` of a widened `u8` `a` and `i8` `b`, and says whether no wide value is left.
#[track_caller]
fn is_narrowed(cell: &str) -> bool {
    let sink = if cell.starts_with("stack") { "store(2)" } else { "store" };
    let source = format!(
        "entry fn main(xs: []u8, ys: []i8) {{
            yield par i < dim(xs, 0) -> {sink} {{
                a = i32(xs[i]); b = i32(ys[i])
                yield {cell}
            }}
        }}"
    );
    let values = [0, 1, 2, 77, 127, 128, 129, 254, 255];
    let pairs: Vec<[i128; 2]> = values.iter().flat_map(|&a| values.map(|b| [a, b])).collect();
    let side = |ty, at: usize| {
        Tensor::from_cells(ty, &pairs.iter().map(|pair| Scalar::from_int(ty, pair[at])).collect::<Vec<_>>())
    };
    !optimised(&source, &[[side(ScalarType::U8, 0), side(ScalarType::I8, 1)]]).0.to_string().contains("i32")
}

#[test]
fn low_bits_suffice_for_sums_and_products() {
    assert!(is_narrowed("u8(xor(mul(mul(a, 70001i32), b), shl(a, 9i32)))"));
    assert!(is_narrowed("stack(i16(sub(a, b)), i16(not(a)))"));
    assert!(is_narrowed("u8(if lt(i, 5) { yield mul(a, b) } else { yield add(i32(xs[sub(i, 5)]), 3i32) })"));
}

#[test]
fn shifts_quotients_and_comparisons_need_operands_that_fit() {
    assert!(is_narrowed("u8(shr(mul(a, 257i32), 8i32))"));
    assert!(is_narrowed("i8(shr(mul(b, 255i32), 8i32))"));
    assert!(is_narrowed("u16(abs(mul(b, 256i32)))"));
    assert!(is_narrowed("lt(mul(b, 100i32), max(sub(a, 9i32), b))"));
    assert!(is_narrowed("u8(quot(mul(a, a), 255i32))"));
    assert!(!is_narrowed("u8(shr(mul(a, 259i32), 9i32))"));
    assert!(!is_narrowed("lt(b, mul(a, 200i32))"));
    assert!(!is_narrowed("bool(mul(mul(a, a), 4i32))"));
    assert!(!is_narrowed("i8(quot(mul(a, b), 3i32))"));
}

#[test]
fn one_wide_use_keeps_the_whole_loop_wide() {
    assert!(!is_narrowed("add(a, b)"));
    assert!(!is_narrowed("u8(i32(sqrt(f32(add(a, 1i32)))))"));
    assert!(!is_narrowed("xs[i64(and(add(a, b), 63i32))]"));
}
