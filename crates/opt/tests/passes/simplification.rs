//! Inlining, algebra, proofs of checks, shapes, branches and unrolling.

use raido_ir::{Scalar, ScalarType};

use crate::{int, ints, optimised, sample, scalar};

#[test]
fn folds_constants_and_shares_equal_sums() {
    let source = "entry fn main(n: i64, k: i64) {
        yield sub(sub(n, k), 1), sub(sub(n, 1), k), sub(add(n, k), k), mul(add(2, 3), 4), add(add(n, 1), 2)
    }";
    optimised(source, &[[int(5), int(i64::MIN)]])
        .is("entry fn main(n: i64, k: i64) { a = sub(sub(n, k), 1); yield a, a, n, 20, add(n, 3) }");
}

#[test]
fn keeps_the_bits_of_floats() {
    let source =
        "entry fn main(x: f64) { yield mul(x, 1.0), add(x, 0.0), div(x, 4.0), div(x, 3.0), mul(x, 0.0), pow(x, 2.0) }";
    optimised(source, &[[scalar(-0.0)], [scalar(1.5)], [scalar(f64::INFINITY)]])
        .is("entry fn main(x: f64) { yield x, add(x, 0.0), mul(x, 0.25), div(x, 3.0), mul(x, 0.0), mul(x, x) }");
}

#[test]
fn proves_the_checks_of_a_stencil() {
    let source = "entry fn main(xs: []i64) {
        n = dim(xs, 0)
        yield par i < n -> store {
            left = max(sub(i, 1), 0)
            check bounds(and(le(0, left), lt(left, n)), \"left\")
            mirror = sub(sub(n, i), 1)
            check bounds(and(le(0, mirror), lt(mirror, n)), \"mirror\")
            half = div(i, 2)
            check bounds(and(le(0, half), lt(half, n)), \"half\")
            around = mod(add(i, xs[i]), n)
            check bounds(and(le(0, around), lt(around, n)), \"around\")
            right = if lt(i, sub(n, 1)) {
                check bounds(lt(add(i, 1), n), \"right\")
                yield xs[add(i, 1)]
            } else { yield 0 }
            yield add(add(add(xs[left], xs[mirror]), add(xs[half], xs[around])), right)
        }
    }";
    optimised(source, &[[sample(&[7])], [sample(&[0])]]).has(0, "check").has(0, "div(");
}

#[test]
fn keeps_checks_that_can_fail() {
    let source = "entry fn main(xs: []i64, k: i64) {
        n = dim(xs, 0)
        unused = par i < n -> store {
            check bounds(lt(add(i, 1), n), \"next\")
            yield i
        }
        check assertion(lt(k, add(k, 1)), \"wraps\")
        yield 0
    }";
    let calls = [[sample(&[3]), int(0)], [sample(&[0]), int(i64::MAX)], [sample(&[0]), int(0)]];
    optimised(source, &calls).has(2, "check").has_pars(1, 0);
}

/// Every operation with a constant operand, on every `i8` and `u8`, after a test that narrows the other operand.
#[test]
fn integer_rules_hold_on_all_bytes() {
    let prims =
        ["add", "sub", "mul", "div", "mod", "quot", "rem", "ipow", "min", "max", "and", "or", "xor", "shl", "shr"];
    for ty in [ScalarType::I8, ScalarType::U8] {
        for constant in [-128, -1, 0, 1, 2, 4, 7, 100] {
            let c = format!("{}{ty}", Scalar::from_int(ty, constant).as_int().unwrap());
            let cases = prims.iter().flat_map(|prim| [format!("{prim}(x, {c})"), format!("{prim}({c}, x)")]);
            let cases: Vec<String> = cases
                .flat_map(|y| [format!("i64({y})"), format!("i64(lt({y}, x))"), format!("i64(le(0{ty}, {y}))")])
                .map(|y| format!("if and(le(0{ty}, x), lt(x, 14{ty})) {{ yield {y} }} else {{ yield {y} }}"))
                .collect();
            let stores = vec!["store"; cases.len()].join(", ");
            let names = (0..cases.len()).map(|at| format!("r{at}")).collect::<Vec<_>>().join(", ");
            let source = format!(
                "entry fn main() {{ {names} = par i < 256 -> {stores} {{ x = {ty}(i); yield {} }}; yield {names} }}",
                cases.join(", ")
            );
            optimised(&source, &[[]]);
        }
    }
}

#[test]
fn divides_by_a_power_of_two_with_shifts() {
    let source = "entry fn main(k: i32) {
        d = ipow(2i32, k)
        q, r = par i < 40 -> store, store { x = i32(sub(i, 20)); yield div(x, d), mod(x, d) }
        yield q, r
    }";
    let calls = [-1, 0, 3, 30, 31, 32].map(|k: i32| [scalar(k)]);
    optimised(source, &calls).has(0, "ipow").has(1, "shr(");
}

#[test]
fn follows_shapes_through_loops_and_calls() {
    let source = "noinline fn twice(xs: []i64) { yield par i < dim(xs, 0) -> store { yield mul(xs[i], xs[i]) } }
    entry fn main(xs: []i64, steps: i64) {
        a, b = for k < steps with a = xs, b = xs { yield call twice(b), a }
        check shape(eq(dim(a, 0), dim(xs, 0)), \"same\")
        c = for k < steps with c = xs { yield c[0; 0: div(dim(c, 0), 2)] }
        check shape(eq(dim(c, 0), dim(xs, 0)), \"shrunk\")
        yield a, c
    }";
    optimised(source, &[[sample(&[5]), int(0)], [sample(&[5]), int(3)]]).has(0, "same").has(1, "shrunk");
}

#[test]
fn a_loop_that_only_copies_is_a_view() {
    let source = "entry fn main(a: [][][]i64) {
        n = dim(a, 0); m = dim(a, 1); k = dim(a, 2)
        yield par i < n -> store(k, m) { row = a[sub(sub(n, 1), i)]; yield row[0, 0; 1: k, 0: m] }
    }";
    optimised(source, &[[sample(&[2, 3, 5])], [sample(&[0, 3, 5])]]).has_pars(0, 0);
}

#[test]
fn unflattening_cancels_flattening() {
    let source = "entry fn main(a: [][]i64) { f = flatten(a); m = dim(a, 1); yield f[0; 0: dim(a, 0) by m, 0: m] }";
    optimised(source, &[[sample(&[2, 3])]]).is("entry fn main(a: [][]i64) { yield a }");
}

#[test]
fn cheap_branches_become_selects() {
    let source = "entry fn main(a: i64, b: i64) {
        yield if lt(a, b) { yield a } else { yield b }, if lt(0, a) { yield lt(0, b) } else { yield false }
    }";
    optimised(source, &[[int(1), int(2)], [int(-1), int(-2)]])
        .is("entry fn main(a: i64, b: i64) { yield min(a, b), and(lt(0, a), lt(0, b)) }");
}

#[test]
fn a_conditional_update_writes_a_chosen_cell() {
    let source = "entry fn main(xs: []i64) {
        yield for i < dim(xs, 0) with a = xs { yield if lt(a[i], 9) { yield update(a[i], 9) } else { yield a } }
    }";
    optimised(source, &[[sample(&[9])]]).has(0, "if ").has(1, "update");
}

#[test]
fn tiny_arrays_become_scalars() {
    let source = "entry fn main(points: [][]i64, steps: i64) {
        check shape(eq(dim(points, 1), 3), \"three\")
        zero = par j < 3 -> store { yield 0 }
        sum = par i < dim(points, 0) -> reduce associative(zero) |a, b| { yield par j < 3 -> store { yield add(a[j], b[j]) } } {
            yield points[i]
        }
        moved = for k < steps with v = sum { at = mod(k, 3); yield update(v[at], add(v[at], k)) }
        yield par j < 3 -> reduce associative(0) add { yield mul(moved[j], j) }
    }";
    optimised(source, &[[sample(&[6, 3]), int(5)]]).has_pars(1, 0).has(0, "stack").has(1, "commutative");
}

#[test]
fn removes_dead_parts_of_statements() {
    let source = "entry fn main(xs: []i64, k: i64) {
        sum, product, copy = par i < dim(xs, 0) -> reduce associative(0, 1) |a, b, c, d| { yield add(a, c), mul(b, d) }, store {
            yield xs[i], xs[i], i
        }
        kept, spun, same = for j < k with kept = sum, spun = 1, same = k { yield shl(kept, same), shl(spun, kept), same }
        yield kept
    }";
    optimised(source, &[[sample(&[6]), int(3)]]).is("entry fn main(xs: []i64, k: i64) {
            sum = par i < dim(xs, 0) -> reduce commutative(0) add { yield xs[i] }
            yield for j < k with kept = sum { yield shl(kept, k) }
        }");
}

/// A function of `x` that is too large to inline everywhere.
fn large_function(name: &str) -> String {
    format!("fn {name}(x: i64, shift: i64) {{ {} yield shr(x, shift) }}", "x = xor(mul(x, x), shr(x, 3));".repeat(30))
}

#[test]
fn inlines_large_functions_only_within_parallel_loops() {
    let source = large_function("mix")
        + "fn unused(x: i64) { yield x }
        fn through(x: i64) { yield call mix(x, 2) }
        entry fn main(xs: []i64, a: i64) {
            yield call mix(a, 2), call mix(neg(a), 2), par i < dim(xs, 0) -> store { yield call through(xs[i]) }
        }";
    optimised(&source, &[[sample(&[5]), int(77)]])
        .has(2, "call ")
        .has(2, "fn ")
        .has(0, ", v1)\n  yield")
        .has(0, "unused");
}

#[test]
fn keeps_recursive_functions() {
    let source = "fn total(n: i64, step: i64) -> (i64) {
        yield if lt(0, n) { yield add(n, call total(sub(n, step), add(step, 1))) } else { yield 0 }
    }
    entry fn main(xs: []i64) { yield par i < dim(xs, 0) -> store { yield call total(xs[i], 1) } }";
    optimised(source, &[[ints(&[0, 4, 20])]]).has(2, "call ");
}

#[test]
fn doubling_calls_do_not_blow_up() {
    let mut source = String::from("fn f0(x: i64) { yield xor(mul(x, x), 5) }");
    for level in 1..40 {
        source += &format!("fn f{level}(x: i64) {{ yield call f{0}(call f{0}(x)) }}", level - 1);
    }
    source += "entry fn main(xs: []i64) { yield par i < dim(xs, 0) -> store { yield call f39(xs[i]) } }";
    assert!(optimised::<0>(&source, &[]).count(|_| true) < 10_000);
}

#[test]
fn roots_are_compared_by_their_squares() {
    // Each radicand lies within a few floats of the bound's square, or is special.
    let source = "entry fn main(r: f32) {
        near = bitcast.i32(mul(r, r))
        special = stack(0f32, -0f32, -1f32, 1e-45f32, 3.4028235e38f32, +inf_f32, -inf_f32, 0x7fc00000_f32)
        a, b, c, d = par i < 24 -> store, store, store, store {
            root = sqrt(if lt(i, 8) { yield special[i] } else { yield bitcast.f32(add(near, i32(sub(i, 16)))) })
            yield lt(root, r), le(root, r), lt(r, root), le(r, root)
        }
        yield a, b, c, d
    }";
    let special = [0.0, -0.0, -2.0, 1.0, 2.0, 1e-45, 3e-23, 1e-20, 1.8446743e19, 1.8446744e19, f32::MAX, f32::INFINITY];
    let spread = (0..400u32).map(|at| f32::from_bits(at.wrapping_mul(0x9e37_79b9) >> 1));
    let calls: Vec<_> = special.into_iter().chain([f32::NAN]).chain(spread).map(|bound| [scalar(bound)]).collect();
    let program = optimised(source, &calls);
    assert!(program.0.to_string().split_once("par ").is_some_and(|(_, body)| !body.contains("sqrt")));
}

#[test]
fn branches_on_one_condition_merge() {
    let source = "entry fn main(a: i64, b: i64) {
        x = if lt(a, b) { yield ipow(a, b) } else { yield 1 }
        yield x, if lt(a, b) { yield ipow(x, ipow(a, b)) } else { yield x }
    }";
    optimised(source, &[[int(2), int(3)], [int(3), int(2)]]).has(1, "if ").has(2, "ipow");
}

#[test]
fn removes_the_first_target_of_an_accumulator() {
    let source = "entry fn main(xs: []i64) {
        n = dim(xs, 0)
        flags = par i < n -> store { yield false }
        unused, kept = par i < n -> h = accumulate(flags, xs) { emit(h[xs[i]], true, 0) yield }
        yield kept
    }";
    optimised(source, &[[ints(&[2, 0, 7])]]).has_pars(1, 0);
}

#[test]
fn a_narrowed_bound_still_bounds_its_index() {
    let source = "entry fn main(xs: []i64) {
        n = dim(xs, 0)
        yield for i < i32(n) with sum = 0 {
            at = i64(i)
            check bounds(and(le(0, at), lt(at, n)), \"at\")
            yield add(sum, xs[at])
        }
    }";
    optimised(source, &[[sample(&[5])]]).has(0, "check");
}

#[test]
fn an_index_on_a_torus_needs_no_division_in_the_loop() {
    let source = "entry fn main(xs: []i64, shift: i32) {
        n = dim(xs, 0)
        yield par i < n -> store {
            yield sub(add(xs[mod(add(i, -3), n)], xs[mod(add(i, 2), n)]), xs[mod(add(i, i64(shift)), n)])
        }
    }";
    let calls = [(0, 1), (1, -7), (2, 5), (7, i32::MIN), (7, 3)].map(|(n, shift)| [sample(&[n]), scalar(shift)]);
    let program = optimised(source, &calls).0.to_string();
    assert!(program.split_once("par ").is_some_and(|(_, body)| !body.contains("mod(") && !body.contains("rem(")));
}

#[test]
fn a_remainder_is_skipped_where_the_index_is_inside() {
    let source = "entry fn main(n: i32, shift: i32) { yield par i < 9 -> store { yield mod(add(i32(i), shift), n) } }";
    let calls = [(5, -2), (-5, 2), (0, 1), (7, i32::MAX)].map(|(n, shift)| [scalar(n), scalar(shift)]);
    optimised(source, &calls).has(1, "mod(").has_in_order("else", "mod(");
}

#[test]
fn a_flat_index_becomes_a_row_and_a_column_whatever_the_signs() {
    let source = "entry fn main(n: i64, m: i64) {
        cells = mul(n, m)
        check domain(le(0, cells), \"size\")
        a, b, c, d = par k < cells -> store, store, store, store { yield div(k, m), mod(k, m), quot(k, m), rem(k, m) }
        yield a, b, c, d
    }";
    let calls = [(3, 5), (-3, -5), (-3, 5), (0, -5), (i64::MIN, 0)].map(|(n, m)| [int(n), int(m)]);
    optimised(source, &calls).has_pars(2, 8).has(0, "div(").has(0, "rem(");
}

#[test]
fn bounds_are_proved_through_a_branch() {
    let source = "entry fn main(xs: []i64) {
        n = dim(xs, 0)
        yield par i < n -> store {
            at = mod(add(mul(i, 3), 1), n)
            check bounds(and(le(0, at), lt(at, n)), \"at\")
            yield xs[at]
        }
    }";
    optimised(source, &[[sample(&[7])]]).has(1, "if ").has(0, "check");
}

#[test]
fn small_values_are_divided_and_converted_in_narrow_types() {
    let source = "entry fn main(x: i32, y: u64) { yield mod(i64(x), 1000), f64(shr(y, 11u64)), f64(y) }";
    optimised(source, &[[scalar(i32::MIN), scalar(u64::MAX)]])
        .is("entry fn main(x: i32, y: u64) { yield i64(mod(x, 1000i32)), f64(i64(shr(y, 11u64))), f64(y) }");
}

#[test]
fn a_state_of_several_cells_is_in_scalars_only_if_its_indices_are_constant() {
    for (index, updates) in [("5", 0), ("mod(k, 8)", 1)] {
        let source = format!(
            "entry fn main(start: []i64, steps: i64) {{
                check shape(eq(dim(start, 0), 8), \"eight\")
                yield for k < steps with state = start {{ yield update(state[2], add(state[{index}], state[2])) }}
            }}"
        );
        optimised(&source, &[[sample(&[8]), int(11)]]).has(updates, "update");
    }
}

#[test]
fn a_function_that_is_kept_knows_the_sizes_that_all_its_calls_pass() {
    let program = |second_length: &str| {
        format!(
            "noinline fn dot(n: i64, xs: []i64, ys: []i64) {{
                yield par i < n -> reduce commutative(0) add {{
                    check bounds(lt(i, dim(xs, 0)), \"left\")
                    check bounds(lt(i, dim(ys, 0)), \"right\")
                    yield mul(xs[i], ys[i])
                }}
            }}
            entry fn main(xs: []i64, k: i64) {{
                n = dim(xs, 0)
                ys = par i < {second_length} -> store {{ yield i }}
                yield add(call dot(n, xs, xs), call dot(n, xs, ys))
            }}"
        )
    };
    let calls = [[sample(&[5]), int(5)], [sample(&[5]), int(4)]];
    optimised(&program("n"), &calls).has(0, "left").has(0, "right");
    optimised(&program("k"), &calls).has(0, "left").has(1, "right");
}

#[test]
fn a_loop_that_only_folds_integers_is_a_reduction() {
    let program = |body: &str| {
        format!(
            "entry fn main(xs: []i64, n: i64) {{
                sum, most = for i < i32(n) with s = 7, m = 3 {{
                    check bounds(lt(i64(i), dim(xs, 0)), \"index\")
                    x = xs[i64(i)]
                    yield {body}
                }}
                yield sum, most
            }}"
        )
    };
    let calls = [-1, 0, 9, 30].map(|steps| [sample(&[20]), int(steps)]);
    optimised(&program("select(lt(x, 9), sub(add(s, x), 2), s), max(x, m)"), &calls).has_pars(1, 0);
    for ordered in ["sub(x, s), m", "add(mul(s, 3), x), m", "add(s, m), max(x, m)", "select(lt(s, 9), add(s, x), s), m"]
    {
        optimised(&program(ordered), &calls).has_pars(0, 0);
    }
}

#[test]
fn a_copy_of_a_different_length_in_each_iteration_is_a_scatter() {
    let source = "entry fn main(xs: []i64) {
        yield par i < sub(dim(xs, 0), 8) -> store(20) {
            length = and(xs[i], 7)
            zeros = par j < 20 -> store { yield 0 }
            yield update(zeros[19; 0: length by -2], xs[i; 0: length])
        }
    }";
    optimised(source, &[[sample(&[20])]]).has(0, "update").has(1, "emit");
}

#[test]
fn bounds_from_types_pass_through_any_number_of_steps() {
    let source = "entry fn main(xs: []i64) {
        yield par i < dim(xs, 0) -> store {
            x = i64(i16(xs[i]))
            yield div(abs(sub(abs(sub(abs(sub(abs(sub(x, 9)), 80)), 700)), 6000)), 11)
        }
    }";
    optimised(source, &[[sample(&[40])]]).has(1, "11i32)");
}
