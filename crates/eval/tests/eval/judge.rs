//! Runs small programs in the IR's text form.

use std::sync::atomic::Ordering;

use raido_eval::{Failure, FailureKind, Settings, run};
use raido_ir::{CheckKind, Tensor, parse, verify};

/// Runs `body` with `a` = `[0, 1, .., 5]` and `m` = `[[0, 1, 2], [3, 4, 5]]`, and shows the results.
fn evaluate_with(functions: &str, body: &str, settings: &Settings) -> Result<String, Failure> {
    let text = format!(
        "constant a = [6]i64(0, 1, 2, 3, 4, 5)  constant m = [2][3]i64(0, 1, 2, 3, 4, 5)  {functions}
         entry fn main(a: []i64) {{ m = constant(m)  {body} }}"
    );
    let program = parse(&text).expect("the text parses");
    verify(&program).expect("the program is valid");
    let results = run(&program, &program.entries[0], vec![program.constants[0].clone()], settings)?;
    Ok(results.iter().map(show).collect::<Vec<_>>().join("; "))
}

fn show(tensor: &Tensor) -> String {
    let shape = tensor.shape().iter().map(|extent| format!("[{extent}]"));
    shape.chain(tensor.cells().map(|cell| format!(" {cell}"))).collect::<String>().trim().into()
}

fn evaluate(body: &str) -> Result<String, Failure> {
    evaluate_with("", body, &Settings::default())
}

fn expect(cases: &[(&str, &str)]) {
    for (body, expected) in cases {
        assert_eq!(evaluate(body).as_deref(), Ok(*expected), "{body}");
    }
}

#[test]
fn views() {
    expect(&[
        ("yield m[1], a[5; 0: 3 by -2], a[2; 0: 2 by 0]", "[3] 3 4 5; [3] 5 3 1; [2] 2 2"),
        (
            "t = m[0, 0; 1: 3, 0: 2]  yield t, flatten(t), flatten(m)",
            "[3][2] 0 3 1 4 2 5; [6] 0 3 1 4 2 5; [6] 0 1 2 3 4 5",
        ),
        ("yield a[0; 0: 2, 0: 3], flatten(m[0, 1; 0: 2, 1: 1])", "[2][3] 0 1 2 1 2 3; [2] 1 4"),
        ("yield a[9; 0: 0, 0: 4], flatten(a[9; 0: 4, 0: 0])", "[0][4]; [0]"),
        ("yield stack(m[1], m[0]), stack(true)", "[2][3] 3 4 5 0 1 2; [1] true"),
    ]);
}

#[test]
fn updates_leave_readable_arrays_alone() {
    expect(&[
        ("v = a[0; 0: 2]  yield update(a[0], 9), v", "[6] 9 1 2 3 4 5; [2] 0 1"),
        ("yield update(a[0; 0: 6], a[5; 0: 6 by -1])", "[6] 5 4 3 2 1 0"),
        ("b = a[1; 0: 3 by 0]  yield update(b[0], 7)", "[3] 7 1 1"),
        ("yield update(m[0, 1; 0: 2], stack(8, 9)), constant(m)", "[2][3] 0 8 2 3 9 5; [2][3] 0 1 2 3 4 5"),
        ("yield for i < 3 with s = 0 { b = update(a[i], 9)  yield add(s, b[0]) }", "9"),
        ("b = if true { yield update(a[0], 9) } else { yield a }  yield b[0], a[0]", "9; 0"),
    ]);
}

#[test]
fn loops() {
    expect(&[
        ("x, y = for i < 3i8 with x = 1, y = 2 { yield y, x }  yield x, y", "2; 1"),
        ("yield for i < -1 with x = 4 { yield 0 }, for i < 200u8 with x = 0u8 { yield i }", "4; 199u8"),
        (
            "c, v = while c = true, v = a { w = v[1; 0: sub(dim(v, 0), 1)]  yield lt(2, dim(w, 0)), w }  yield v",
            "[2] 4 5",
        ),
    ]);
}

#[test]
fn parallel_loops() {
    let add_rows = "|p, q| { yield par k < 3 -> store { yield add(p[k], q[k]) } }";
    expect(&[
        (
            "s, r, t = par i < 3 -> store, reduce serial(9) sub, store { yield i, i, neg(i) }  yield s, r, t",
            "[3] 0 1 2; 6; [3] 0 -1 -2",
        ),
        ("s, r = par i < 0 -> store(6), reduce commutative(7) add { yield a, i }  yield s, r", "[0][6]; 7"),
        (
            "s, t = par i < 3 -> store, store { yield scan(i) serial(1) add, scan(2) serial(1) mul }  yield s, t",
            "[3] 1 2 4; [3] 2 4 8",
        ),
        (
            "yield par i < 2 -> store(3) { yield par j < 3 -> store { yield scan(m[i, j]) serial(0) add } }",
            "[2][3] 0 1 3 3 7 12",
        ),
        (
            &format!("z = m[0]  yield par i < 2 -> store(3) {{ yield scan(m[i]) serial(z) {add_rows} }}"),
            "[2][3] 0 2 4 3 6 9",
        ),
        ("yield par i < 6 -> h = accumulate(a) { emit(h[add(i, 1)], a[i]) }", "[6] 0 0 1 2 3 4"),
        (
            "yield par i < 3 -> h = accumulate(a) serial(0) add { par j < 2 { emit(h[sub(i, j)], 10) } }",
            "[6] 20 21 12 3 4 5",
        ),
        (
            &format!("yield par i < 2 -> h = accumulate(m) serial(m[0]) {add_rows} {{ emit(h[0], m[i]) }}"),
            "[2][3] 3 6 9 3 4 5",
        ),
    ]);
}

#[test]
fn blocked_reductions_keep_their_order_and_their_precision() {
    let compose = "(1, 0) |a, b, c, d| { yield mul(a, c), add(mul(b, c), d) }";
    for extent in [255, 256, 257, 512, 513, 1024, 1793, 5000] {
        let body = |order| format!("x, y = par i < {extent} -> reduce {order}{compose} {{ yield 3, i }}  yield x, y");
        assert_eq!(evaluate(&body("associative")), evaluate(&body("serial")));
    }
    expect(&[
        ("yield par i < 8192 -> reduce commutative(0f16) add { yield 1f16 }", "8192.0f16"),
        ("yield par i < 8192 -> reduce serial(0f16) add { yield 1f16 }", "2048.0f16"),
    ]);
}

/// A copy in each iteration would move terabytes.
#[test]
fn dead_arrays_are_updated_in_place() {
    let functions = "fn put(b: []i64, i: i64) { yield update(b[i], i) }";
    let body = "
        b: []i64 = blank(10000000)
        b = for i < 50000 with b = b {
          view = b[0; 0: 2]
          c = if lt(view[0], 1) { yield call put(b, i) } else { yield b }
          d = par j < 1 -> h = accumulate(c) commutative(0) add { emit(h[1], div(dim(c, 0), dim(b, 0))) }
          yield update(d[2; 0: 1], d[1; 0: 1])
        }
        yield b[0; 0: 4], b[49999]";
    assert_eq!(evaluate_with(functions, body, &Settings::default()).unwrap(), "[4] 0 50000 50000 3; 49999");
}

#[test]
fn recursion_goes_deep_and_ends_cleanly() {
    let depth =
        "fn depth(n: i64) -> (i64) { yield if eq(n, 0) { yield 0 } else { yield add(call depth(sub(n, 1)), 1) } }";
    let call = |n| evaluate_with(depth, &format!("yield call depth({n})"), &Settings::default());
    assert_eq!(call(200_000).unwrap(), "200000");
    assert_eq!(call(-1).unwrap_err().kind, FailureKind::StackOverflow);
}

#[test]
fn the_first_failed_check_is_reported() {
    let failure = evaluate(r#"par i < 9 { check bounds(lt(i, 4), "Index [", i, "]") @"p.fut":2:7 }"#).unwrap_err();
    assert_eq!(failure.kind, FailureKind::Check(CheckKind::Bounds));
    assert_eq!(failure.to_string(), "p.fut:2:7: Index [4]");
}

#[test]
fn what_the_ir_leaves_undefined_is_an_error() {
    use FailureKind::*;
    for (body, kind) in [
        ("yield m[0, 3]", Unchecked),
        ("yield a[-9223372036854775808]", Unchecked),
        ("yield update(a[6], 1)", Unchecked),
        ("yield a[0; 0: 4, 0: 4]", Unchecked),
        ("yield a[1; 0: 3 by 9223372036854775807]", Unchecked),
        ("yield a[0; 0: -1]", Unchecked),
        ("par i < -1 {}", Unchecked),
        ("yield stack(a, m[0])", Unchecked),
        ("yield update(m[0], a)", Unchecked),
        ("yield par i < 2 -> store(5) { yield a }", Unchecked),
        ("yield par i < 2 -> reduce serial(a) |p, q| { yield q } { yield m[i] }", Unchecked),
        ("b: [][]u8 = blank(4294967296, 4294967296)", OutOfMemory),
        ("yield a[0; 0: 1000000000000000 by 0]", OutOfMemory),
        ("yield flatten(a[0; 0: 4294967296 by 0, 0: 4294967296 by 0])", OutOfMemory),
        ("callc(0u64, a)", Unsupported),
        ("y, d = jvp(1.0; 1.0) |x| { yield x }", Unsupported),
    ] {
        assert_eq!(evaluate(body).unwrap_err().kind, kind, "{body}");
    }
    let program = parse("entry fn f(x: f32) {}").unwrap();
    let failure = run(&program, &program.entries[0], Vec::new(), &Settings::default()).unwrap_err();
    assert_eq!(failure.to_string(), "`f` takes (f32), but was given ().");
}

#[test]
fn settings_tune_and_cancel() {
    let settings = Settings { tuning: [("set".into(), 5)].into(), ..Settings::default() };
    assert_eq!(evaluate_with("", r#"yield tunable("set", 1), tunable("unset", 2)"#, &settings).unwrap(), "5; 2");
    std::thread::scope(|scope| {
        let endless = scope.spawn(|| evaluate_with("", "c = while c = true { yield c }", &settings));
        std::thread::sleep(std::time::Duration::from_millis(50));
        settings.cancel.store(true, Ordering::Relaxed);
        assert_eq!(endless.join().unwrap().unwrap_err().kind, FailureKind::Cancelled);
    });
}
