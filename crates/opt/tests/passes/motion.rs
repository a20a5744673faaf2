//! Code that moves out of loops and into branches.

use crate::{int, optimised, sample};

#[test]
fn arithmetic_and_safe_loads_leave_a_loop_unguarded() {
    let source = "entry fn main(xs: []i64, m: i64) {
        yield par i < dim(xs, 0) -> store {
            yield for j < m with sum = 0 { yield if lt(sum, 99) { yield add(sum, ipow(xs[i], m)) } else { yield j } }
        }
    }";
    optimised(source, &[[sample(&[5]), int(3)]]).has_in_order("ipow", "for ").has(0, "if ");
}

#[test]
fn checks_and_loops_leave_a_loop_only_if_it_runs() {
    let source = "entry fn main(xs: []i64, ys: []i64, k: i64) {
        yield par i < dim(xs, 0) -> store {
            check bounds(and(le(0, k), lt(k, dim(ys, 0))), \"k\")
            total = par j < k -> reduce associative(0) add { yield mul(ys[j], ys[k]) }
            yield add(xs[i], total)
        }
    }";
    let calls = [(5, 2), (5, 9), (0, 9)].map(|(n, k)| [sample(&[n]), sample(&[4]), int(k)]);
    optimised(source, &calls).has_in_order("check", "store").has_in_order("reduce", "store");
}

#[test]
fn a_load_stays_behind_a_check_that_stays() {
    let source = "entry fn main(xs: []i64, ys: []i64) {
        yield par i < dim(xs, 0) -> store { check bounds(lt(i, dim(ys, 0)), \"i\"); yield add(ys[i], ys[0]) }
    }";
    optimised(source, &[[sample(&[3]), sample(&[0])], [sample(&[3]), sample(&[3])]]).has_in_order("check", "[0]");
}

#[test]
fn an_array_that_the_body_updates_stays_in_it() {
    let source = "entry fn main(xs: []i64, m: i64) {
        yield par i < dim(xs, 0) -> store(m) {
            fresh = par j < m -> store { yield ipow(j, j) }
            yield update(fresh[mod(xs[i], m)], 0)
        }
    }";
    optimised(source, &[[sample(&[5]), int(6)]]).has_in_order("store(", "ipow");
}

#[test]
fn work_for_one_side_sinks_into_it() {
    let source = "entry fn main(xs: []i64, k: i64) {
        total = par i < dim(xs, 0) -> reduce associative(0) add { yield xs[i] }
        yield if lt(k, 0) { yield ipow(total, total) } else { yield k }
    }";
    optimised(source, &[[sample(&[5]), int(-1)], [sample(&[5]), int(1)]]).has_in_order("if ", "par ");
}

#[test]
fn four_rows_of_a_contraction_share_each_load() {
    let reduction = "par k < q -> reduce associative(999) min { yield add(a[i, k], b[k, j]) }";
    let sequential = "for k < q with sum = i { yield sub(mul(a[i, k], b[k, j]), sum) }";
    for cell in [reduction, sequential] {
        let source = format!(
            "entry fn main(a: [][]i64, b: [][]i64) {{
                q = dim(b, 0); m = dim(b, 1)
                yield par i < dim(a, 0) -> store(m) {{ yield par j < m -> store {{ yield {cell} }} }}
            }}"
        );
        let calls = [0, 3, 8, 9, 11].map(|rows| [sample(&[rows, 6]), sample(&[6, 5])]);
        optimised(&source, &calls).has(4 + 1, "= v0[").has(1 + 1, "= v1[");
    }
}

#[test]
fn a_strided_operand_of_a_contraction_is_transposed_once() {
    for (block, copy_is_first) in [("add(t, 0)", true), ("xor(t, 1)", false)] {
        let source = format!(
            "entry fn main(a: [][]i64, b: [][][]i64) {{
                n = dim(a, 0); m = dim(b, 1)
                yield par t < dim(b, 0) -> store(n, m) {{
                    block = {block}
                    yield par i < n -> store(m) {{
                        yield par j < m -> store {{
                            yield par k < dim(a, 1) -> reduce associative(0) add {{ yield mul(a[i, k], b[block, j, k]) }}
                        }}
                    }}
                }}
            }}"
        );
        let calls = [(9, 17), (9, 3), (2, 17)].map(|(n, m)| [sample(&[n, 5]), sample(&[2, m, 5])]);
        let program = optimised(&source, &calls);
        program.has(1, "opaque");
        if copy_is_first {
            program.has_in_order("opaque", "store(v2, v5)");
        }
    }
}

#[test]
fn a_function_of_the_inner_index_is_tabulated() {
    let source = "entry fn main(xs: []i64, ks: []i64, m: i64) {
        yield par i < dim(xs, 0) -> store {
            yield for j < m with sum = 0.0 {
                angle = f64(add(ks[mod(j, 3)], j))
                yield add(sum, mul(f64(xs[i]), sub(sin(angle), cos(angle))))
            }
        }
    }";
    let calls = [(5, 3, 7), (1, 3, 7), (0, 0, 7), (5, 0, -1)].map(|(n, k, m)| [sample(&[n]), sample(&[k]), int(m)]);
    optimised(source, &calls).has(2, "sin(").has_in_order("cos(", "for ");
}

#[test]
fn a_huge_block_is_cut_into_functions() {
    let steps = |count| "x = xor(mul(x, x), shr(x, 3));".repeat(count);
    let source = format!(
        "entry fn main(xs: []i64, x: i64) {{
            {}
            ys = update(xs[0], x)
            backwards = ys[4; 0: 5 by -1]
            sums, places = par i < 5 -> store, h = accumulate(xs) {{
                x = add(x, i)
                {}
                emit(h[i], x)
                yield scan(x) associative(0) add
            }}
            yield backwards, sums, places
        }}",
        steps(600),
        steps(1400)
    );
    let program = optimised(&source, &[[sample(&[5]), int(77)]]);
    assert!(program.0.functions.iter().all(|function| function.body.size() <= 500), "{}", program.0);
}

#[test]
fn a_reduction_that_does_not_commute_folds_runs_of_iterations() {
    let source = "entry fn main(xs: []i64, n: i64) {
        scale, shift = par i < n -> reduce associative(1, 0) |a, b, c, d| { yield mul(a, c), add(mul(b, c), d) } {
            check bounds(lt(i, dim(xs, 0)), \"index \", i)
            yield or(xs[i], 1), i
        }
        yield scale, shift
    }";
    let calls = [0, 1, 15, 16, 17, 48, 50, 51].map(|n| [sample(&[50]), int(n)]);
    optimised(source, &calls).has_pars(3, 0).has(2, "reduce serial");
}

#[test]
fn an_outer_product_is_not_tiled() {
    let source = "entry fn main(xs: []i64, b: [][]i64) {
        n = dim(b, 0); m = dim(b, 1)
        yield par i < dim(xs, 0) -> store(n, m) {
            yield par j < n -> store(m) { yield par k < m -> store { yield mul(xs[i], b[j, k]) } }
        }
    }";
    optimised(source, &[[sample(&[9]), sample(&[17, 3])]]).has(3, "par ");
}

#[test]
fn a_maths_function_of_each_row_total_gets_a_loop_of_its_own() {
    let source = "entry fn main(a: [][]i64, xs: []i64) {
        cells, total = par i < dim(a, 0) -> store, reduce commutative(0) add {
            check bounds(lt(i, dim(xs, 0)), \"index \", i)
            bias = xs[i]
            sum = par k < dim(a, 1) -> reduce commutative(0) add { yield a[i, k] }
            yield tanh(f64(add(sum, bias))), sum
        }
        yield cells, total
    }";
    let calls = [(5, 3, 5), (0, 3, 0), (5, 0, 5), (5, 3, 4)].map(|(n, k, m)| [sample(&[n, k]), sample(&[m])]);
    optimised(source, &calls).has_pars(3, 3);
}

#[test]
fn a_short_row_that_nothing_fuses_with_is_unrolled() {
    let source = "entry fn main(xs: []i64) {
        yield par i < dim(xs, 0) -> store(8) {
            x = xs[i]
            yield par bit < 8 -> store { yield and(shr(x, bit), 1) }
        }
    }";
    optimised(source, &[[sample(&[5])]]).has_pars(1, 1).has(1, "stack(");
}
