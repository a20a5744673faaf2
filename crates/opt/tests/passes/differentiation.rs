//! The shape of derivative code, and the cases that no Futhark program gives. `tests/ad` has the values.

use raido_eval::Settings;
use raido_ir::{Tensor, parse};
use raido_opt::{DifferentiateError, Options, differentiate, optimise};

use crate::{Optimised, int, ints};

/// Differentiates `source`, and checks what it gives both as it is and once optimised.
#[track_caller]
fn derived(source: &str, args: &[Tensor], expected: &[Tensor]) -> Optimised {
    let [_, improved] = [false, true].map(|improve| {
        let mut program = parse(source).unwrap_or_else(|error| panic!("{error}"));
        let options = Options { improve, verify: true, ..Options::default() };
        optimise(&mut program, &options).unwrap_or_else(|error| panic!("{error}"));
        let results = raido_eval::run(&program, &program.entries[0], args.to_vec(), &Settings::default());
        assert_eq!(results.map_err(|error| error.kind), Ok(expected.to_vec()), "in\n{program}");
        program
    });
    Optimised(improved)
}

fn refusal(source: &str) -> DifferentiateError {
    differentiate(&mut parse(source).unwrap_or_else(|error| panic!("{error}")), true).expect_err("it has no derivative")
}

#[test]
fn regular_reads_need_no_accumulator() {
    let source = "entry fn main(xs: []i64, k: i64) {
        n = sub(dim(xs, 0), 1)
        y, dxs, dk = vjp(xs, k; 1) |xs, k| {
            yield par i < n -> reduce commutative(0) add { yield mul(k, mul(xs[i], xs[add(i, 1)])) }
        }
        yield dxs, dk
    }";
    derived(source, &[ints(&[1, 2, 3]), int(10)], &[ints(&[20, 40, 20]), int(8)]).has(0, "accumulate");
}

#[test]
fn the_adjoints_of_a_contraction_are_contractions() {
    let source = "entry fn main(a: [][]i64, x: []i64, seed: []i64) {
        m = dim(a, 1)
        y, da, dx = vjp(a, x; seed) |a, x| {
            yield par i < dim(a, 0) -> store { yield par j < m -> reduce commutative(0) add { yield mul(a[i, j], x[j]) } }
        }
        yield da, dx
    }";
    let args = [ints(&[1, 2, 3, 4]).reshaped(vec![2, 2]), ints(&[5, 6]), ints(&[1, 10])];
    let expected = [ints(&[5, 6, 50, 60]).reshaped(vec![2, 2]), ints(&[31, 42])];
    derived(source, &args, &expected).has(0, "accumulate").has(1, "reduce");
}

#[test]
fn replayed_code_has_no_checks_and_stays_behind_them() {
    let source = "entry fn main(xs: []i64, is: []i64) {
        y, dxs = vjp(xs; 1) |xs| {
            yield par i < dim(is, 0) -> reduce commutative(0) add {
                k = is[i]
                check bounds(and(le(0, k), lt(k, dim(xs, 0))), \"k\")
                yield mul(xs[k], xs[k])
            }
        }
        yield dxs
    }";
    derived(source, &[ints(&[3, 5]), ints(&[1, 1])], &[ints(&[0, 20])])
        .has(1, "check bounds")
        .has_in_order("check assertion", "emit");
}

#[test]
fn a_linear_loop_has_no_tape() {
    let source = "entry fn main(x: i64, n: i64) {
        y, dx = vjp(x; 1) |x| { yield for i < n with a = x { yield add(mul(a, 2), x) } }
        yield dx
    }";
    derived(source, &[int(7), int(3)], &[int(15)]).has(0, "blank").has(1, "for ");
}

#[test]
fn a_serial_reduction_need_not_be_associative() {
    let source = "entry fn main(xs: []i64, start: i64) {
        y, dxs, dstart = vjp(xs, start; 1) |xs, start| {
            yield par i < dim(xs, 0) -> reduce serial(start) |a, x| { yield add(mul(a, 10), x) } { yield xs[i] }
        }
        yield y, dxs, dstart
    }";
    derived(source, &[ints(&[1, 2, 3]), int(4)], &[int(4123), ints(&[100, 10, 1]), int(1000)]);
    derived(source, &[ints(&[]), int(4)], &[int(4), ints(&[]), int(1)]);
}

#[test]
fn one_loop_may_have_scans_and_every_kind_of_sink() {
    let source = "entry fn main(xs: []i64, bins: []i64) {
        sums, top, counts, dxs = vjp(xs; xs, 100, bins) |xs| {
            sums, top, counts = par i < dim(xs, 0) -> store, reduce commutative(-99) max, h = accumulate(bins) commutative(1) mul {
                emit(h[0], xs[i])
                yield scan(xs[i]) associative(0) add, xs[i]
            }
            yield sums, top, counts
        }
        yield dxs
    }";
    derived(source, &[ints(&[2, 5, 3]), ints(&[1])], &[ints(&[25, 114, 13])]);
}

#[test]
fn a_call_of_c_has_no_derivative() {
    let source = "entry fn main(f: u64, x: f64) {
        y, dx = jvp(x; 1.0) |x| { y: f64 = callc(f, x); yield y }
        yield dx
    }";
    assert_eq!(refusal(source), DifferentiateError::ForeignCall { function: "main".into() });
}

#[test]
fn a_function_may_not_differentiate_itself() {
    let source = "entry fn main(x: f64) -> (f64) { y, dx = jvp(x; 1.0) |x| { yield call main(x) }; yield dx }";
    assert_eq!(refusal(source), DifferentiateError::UnboundedOrder { function: "main".into() });
}
