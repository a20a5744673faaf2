//! Which loops and arrays are left after fusion. `ipow(x, x)` stands for work that must not be repeated.

use raido_ir::Op;

use crate::{int, ints, optimised, sample};

#[test]
fn cheap_producers_are_computed_at_any_index() {
    let source = "entry fn main(xs: []i64, is: []i64) {
        n = dim(xs, 0)
        twice = par i < add(n, n) -> store { yield if lt(i, n) { yield xs[i] } else { yield xs[sub(i, n)] } }
        yield par j < dim(is, 0) -> store { yield add(twice[is[j]], twice[j]) }
    }";
    optimised(source, &[[sample(&[3]), ints(&[5, 0, 3, 2])]]).has_pars(1, 1);
}

#[test]
fn nests_merge_at_every_level() {
    let source = "entry fn main(xs: []i64, ks: []i64) {
        n = dim(xs, 0); m = dim(ks, 0)
        table = par i < n -> store(m) @\"a\":1:1 \"map\" { yield par j < m -> store { yield ipow(xs[i], ks[j]) } }
        sums = par i < n -> store @\"a\":2:1 \"map\" { row = table[i]; yield par j < m -> reduce associative(0) add { yield row[j] } }
        tops = par i < n -> store @\"a\":3:1 \"map\" { yield par j < m -> reduce associative(0) max { yield table[i, j] } }
        yield sums, tops
    }";
    let program = optimised(source, &[[sample(&[5]), sample(&[6])], [sample(&[5]), sample(&[0])]]);
    program.has_pars(2, 2).has(1, "ipow");
    assert_eq!(program.count(|op| matches!(op, Op::Par(par) if par.origins.len() == 3)), 1);
}

#[test]
fn a_store_stays_for_its_other_readers() {
    let source = "entry fn main(xs: []i64) {
        n = dim(xs, 0)
        powers = par i < n -> store { yield ipow(xs[i], xs[i]) }
        total = par i < n -> reduce associative(0) add { yield powers[i] }
        yield par i < n -> store { yield sub(powers[i], total) }
    }";
    optimised(source, &[[sample(&[7])]]).has_pars(2, 2).has(1, "ipow");
}

#[test]
fn a_partition_scans_and_scatters_in_one_loop() {
    let source = "entry fn main(xs: []i64) {
        n = dim(xs, 0)
        flags = par i < n -> store { yield and(ipow(xs[i], 77), 1) }
        ranks = par i < n -> store { yield scan(flags[i]) associative(0) add }
        count = par i < n -> reduce associative(0) add { yield flags[i] }
        places = par i < n -> store { yield select(eq(flags[i], 1), sub(ranks[i], 1), add(count, sub(i, ranks[i]))) }
        out: []i64 = blank(n)
        yield par i < n -> h = accumulate(out) { emit(h[places[i]], xs[i]) yield }
    }";
    optimised(source, &[[sample(&[9])]]).has_pars(2, 1).has_in_order("reduce", "scan");
}

#[test]
fn a_scan_of_a_scan_stays_apart() {
    let source = "entry fn main(xs: []i64) {
        n = dim(xs, 0)
        once = par i < n -> store { yield scan(xs[i]) associative(0) add }
        yield par i < n -> store { yield scan(once[i]) associative(0) add }
    }";
    optimised(source, &[[sample(&[9])]]).has_pars(2, 2);
}

#[test]
fn a_producer_that_is_read_once_moves_there() {
    let source = "entry fn main(a: [][]i64) {
        n = dim(a, 0); m = dim(a, 1)
        powers = par i < n -> store(m) { yield par j < m -> store { yield ipow(a[i, j], a[i, j]) } }
        yield par j < m -> store(n) { yield par i < n -> store { yield add(powers[sub(sub(n, 1), i), j], powers[0, 0]) } }
    }";
    optimised(source, &[[sample(&[5, 6])], [sample(&[0, 6])]]).has_pars(2, 2);
}

#[test]
fn costly_work_is_not_repeated() {
    for read in ["powers[j]", "powers[div(add(i, j), 2)]", "add(powers[i], powers[sub(sub(n, 1), i)])"] {
        let source = format!(
            "entry fn main(xs: []i64) {{
                n = dim(xs, 0)
                powers = par i < n -> store {{ yield ipow(xs[i], xs[i]) }}
                yield par i < n -> store(n) {{ yield par j < n -> store {{ yield xor({read}, mul(i, j)) }} }}
            }}"
        );
        optimised(&source, &[[sample(&[5])]]).has_pars(3, 3).has(1, "ipow");
    }
}

#[test]
fn a_producer_keeps_its_checks() {
    let source = "entry fn main(xs: []i64) {
        n = dim(xs, 0)
        checked = par i < n -> store { check assertion(lt(xs[i], 10), \"small\"); yield xs[i] }
        yield par i < div(n, 2) -> store { yield neg(checked[i]) }
    }";
    optimised(source, &[[ints(&[1, 2, 3, 4])], [ints(&[1, 2, 3, 40])]]).has(1, "check");
}

#[test]
fn no_read_moves_past_an_update() {
    for cell in ["a[0, j]", "ipow(a[0, j], a[0, j])"] {
        let source = format!(
            "entry fn main(a: [][]i64) {{
                m = dim(a, 1)
                saved = par j < m -> store {{ yield {cell} }}
                b = update(a[0, 0], 9)
                yield par j < m -> store {{ yield add(saved[j], b[1, j]) }}
            }}"
        );
        optimised(&source, &[[sample(&[2, 5])]]).has_pars(2, 2).has_in_order("par ", "update");
    }
}

#[test]
fn independent_loops_merge_unless_one_holds_the_other_back() {
    let source = "entry fn main(xs: []i64) {
        n = dim(xs, 0)
        low = par i < n -> reduce associative(99) min { yield xs[i] }
        high = par i < n -> reduce associative(0) max { yield xs[i] }
        heavy = par i < n -> store { yield ipow(ipow(xs[i], i), i) }
        yield low, high, heavy
    }";
    optimised(source, &[[sample(&[9])]]).has_pars(1, 1);
    let source = "entry fn main(xs: []i64) {
        n = dim(xs, 0)
        yield par i < n -> store { yield scan(xs[i]) associative(0) add }, par i < n -> store { yield ipow(ipow(xs[i], i), i) }
    }";
    optimised(source, &[[sample(&[9])]]).has_pars(2, 2);
}

#[test]
fn a_scatter_of_concatenations_emits_from_their_producer() {
    let source = "entry fn main(xs: []i64, out: []i64) {
        h = dim(xs, 0)
        n = dim(out, 0)
        evens, odds, a, b = par i < h -> store, store, store, store {
            x = ipow(xs[i], xs[i])
            yield mul(i, 2), add(mul(i, 2), 1), x, neg(x)
        }
        both = add(h, h)
        places = par k < both -> store { yield if lt(k, h) { yield evens[k] } else { yield odds[sub(k, h)] } }
        values = par k < both -> store { yield if lt(k, h) { yield a[k] } else { yield b[sub(k, h)] } }
        check shape(eq(both, n), \"even\")
        yield par k < n -> t = accumulate(out) { emit(t[places[k]], values[k]) yield }
    }";
    optimised(source, &[[sample(&[5]), sample(&[10])], [sample(&[5]), sample(&[9])]]).has_pars(1, 0).has(2, "emit");
}

const ADD_ROWS: &str = "associative(zeros) |a, b| { yield par j < m -> store { yield add(a[j], b[j]) } }";

#[test]
fn a_histogram_of_rows_emits_cells() {
    let source = format!(
        "entry fn main(rows: [][]i64, bins: []i64, k: i64) {{
            m = dim(rows, 1)
            zeros = par j < m -> store {{ yield 0 }}
            start = par b < k -> store(m) {{ yield zeros }}
            yield par i < dim(rows, 0) -> h = accumulate(start) {ADD_ROWS} {{ emit(h[bins[i]], rows[i]) yield }}
        }}"
    );
    optimised(&source, &[[sample(&[5, 6]), ints(&[0, 1, 7, 0, -1]), int(2)]]).has(1, "commutative(0) add");
}

#[test]
fn a_reduction_of_rows_builds_no_row() {
    let source = format!(
        "entry fn main(xs: []i64, m: i64) {{
            zeros = par j < m -> store {{ yield 0 }}
            rows = par i < dim(xs, 0) -> store(m) {{ yield par j < m -> store {{ yield ipow(xs[i], j) }} }}
            yield par i < dim(xs, 0) -> reduce {ADD_ROWS} {{ yield rows[i] }}
        }}"
    );
    optimised(&source, &[[sample(&[5]), int(6)], [sample(&[0]), int(6)]]).has_pars(3, 1).has(1, "emit");
}

#[test]
fn a_scan_of_rows_scans_each_column() {
    let source = format!(
        "entry fn main(rows: [][]i64) {{
            m = dim(rows, 1)
            zeros = par j < m -> store {{ yield 0 }}
            yield par i < dim(rows, 0) -> store(m) {{ yield scan(rows[i]) {ADD_ROWS} }}
        }}"
    );
    optimised(&source, &[[sample(&[5, 6])], [sample(&[0, 6])]]).has_pars(2, 2).has(1, "commutative(0) add");
}

#[test]
fn a_loop_over_a_flattened_nest_fuses_with_it() {
    let source = "entry fn main(a: [][]i64) {
        n = dim(a, 0); m = dim(a, 1)
        flat = flatten(par i < n -> store(m) { yield par j < m -> store { yield ipow(a[i, j], j) } })
        total, cells = par k < mul(n, m) -> reduce associative(0) add, store {
            yield flat[k], add(mul(flat[k], div(k, m)), mod(k, m))
        }
        yield total, cells
    }";
    let calls = [[5, 6], [0, 6], [5, 0]].map(|shape| [sample(&shape)]);
    optimised(source, &calls).has_pars(2, 2).has(0, "quot").has(0, "rem(");
}

#[test]
fn only_the_cells_of_a_slice_are_computed() {
    let source = "entry fn main(xs: []i64, k: i64) {
        powers = par i < dim(xs, 0) -> store { yield ipow(xs[i], i) }
        yield powers[k; 0: k by -1]
    }";
    optimised(source, &[[sample(&[7]), int(3)]]).has_pars(1, 1).has(0, "by -1");
}

#[test]
fn merging_within_a_body_does_not_chain_its_scans() {
    let source = "entry fn main(xs: []i64, k: i64) {
        a, b = par i < dim(xs, 0) -> store, store {
            before = if lt(0, k) { yield ipow(xs[i], k) } else { yield 1 }
            first = scan(xs[i]) associative(0) add
            after = if lt(0, k) { yield ipow(first, k) } else { yield 1 }
            yield after, scan(before) associative(0) add
        }
        yield a, b
    }";
    optimised(source, &[[sample(&[5]), int(2)]]).has(2, "if ");
}

#[test]
fn float_arithmetic_stays_out_of_a_loop_that_rereads_it() {
    let source = "entry fn main(xs: []i64) {
        n = dim(xs, 0)
        scaled = par i < n -> store { yield mul(f64(xs[i]), 3.0) }
        yield par i < n -> store { yield par j < n -> reduce associative(0.0) max { yield mul(scaled[j], f64(i)) } }
    }";
    optimised(source, &[[sample(&[5])]]).has_pars(3, 2);
}

#[test]
fn a_count_beside_a_row_does_not_keep_the_row_whole() {
    let operator =
        "associative(0, zeros) |a, u, b, v| { yield add(a, b), par j < m -> store { yield add(u[j], v[j]) } }";
    let reduction = format!("reduce {operator} {{ yield 1, rows[i] }}");
    let histogram = format!("h = accumulate(counts, rows) {operator} {{ emit(h[div(i, 2)], 1, rows[i]) yield }}");
    for sink in [reduction, histogram] {
        let source = format!(
            "entry fn main(rows: [][]i64, counts: []i64) {{
                m = dim(rows, 1)
                zeros = par j < m -> store {{ yield 0 }}
                count, sum = par i < dim(rows, 0) -> {sink}
                yield count, sum
            }}"
        );
        optimised(&source, &[[sample(&[5, 6]), sample(&[5])]]).has(2, "commutative(0) add");
    }
}

#[test]
fn a_flattened_window_is_read_in_place() {
    let source = "entry fn main(a: [][]i64, k: i64) {
        window = flatten(a[1, 1; 0: k, 1: k])
        check domain(le(0, k), \"size\")
        yield par c < mul(k, k) -> reduce associative(0) add { yield mul(window[c], c) }
    }";
    optimised(source, &[[sample(&[5, 6]), int(3)]]).has(0, "flatten");
}

#[test]
fn a_view_that_outlives_an_update_is_still_read_as_a_view() {
    let source = "entry fn main(a: [][]i64) {
        saved = a[0]
        b = update(a[0, 1], 9)
        yield b, saved[1], saved[1; 0: 2]
    }";
    let program = optimised(source, &[[sample(&[2, 5])]]).0.to_string();
    assert!(program.split_once("update(v0").is_some_and(|(_, after)| !after.contains("v0[")), "{program}");
}

#[test]
fn a_flattened_array_of_constant_shape_is_split_only_once() {
    for (rows, columns) in [(2, 40), (40, 1), (1, 40)] {
        let source = format!(
            "entry fn main(xs: []i64) {{
                flat = flatten(par i < {rows} -> store({columns}) {{ yield par j < {columns} -> store {{ yield ipow(xs[i], j) }} }})
                yield par k < mul({rows}, {columns}) -> reduce associative(0) xor {{ yield flat[k] }}
            }}"
        );
        optimised(&source, &[[sample(&[40])]]).has(0, "flatten");
    }
}

#[test]
fn a_scan_does_not_take_in_a_costly_map() {
    let source = "entry fn main(m: [][]i64) {
        sums = par i < dim(m, 0) -> store { yield par j < dim(m, 1) -> reduce commutative(0) add { yield m[i, j] } }
        yield par i < dim(m, 0) -> store { yield scan(sums[i]) commutative(0) add }
    }";
    optimised(source, &[[sample(&[5, 3])]]).has_pars(3, 2);
}

#[test]
fn a_nest_is_computed_in_the_order_of_a_view_that_keeps_its_last_axis() {
    for (axes, views) in [("1: m, 0: n, 2: k", 0), ("0: n, 2: k, 1: m", 1)] {
        let source = format!(
            "entry fn main(a: [][][]i64) {{
                n = dim(a, 0); m = dim(a, 1); k = dim(a, 2)
                cubes = par i < n -> store(m, k) {{
                    yield par j < m -> store(k) {{ yield par l < k -> store {{ yield ipow(a[i, j, l], j) }} }}
                }}
                yield cubes[0, 0, 0; {axes}]
            }}"
        );
        optimised(&source, &[[sample(&[2, 3, 4])]]).has(3, "par ").has(views, "[0, 0, 0;");
    }
}

#[test]
fn a_small_window_is_flattened_without_a_copy() {
    let source = "entry fn main(a: [][]i64) {
        yield par i < sub(dim(a, 0), 2) -> store(9) { yield flatten(a[i, 1; 0: 3, 1: 3]) }
    }";
    optimised(source, &[[sample(&[6, 5])]]).has(0, "flatten").has(1, "stack");
}
