use raido_ir::{FunctionId, Op, Program, Var, parse, verify};

fn program(body: &str) -> Program {
    parse(&format!("entry fn f(n: i64, a: []i64, m: [][]i64) {{ {body} }}")).expect("the text parses")
}

fn complaint(program: &Program) -> String {
    verify(program).expect_err("the program is invalid").message
}

#[test]
fn an_error_names_the_function_and_shows_the_innermost_statement() {
    let error = verify(&program("par i < n { x: i32 = a[i] }")).unwrap_err();
    assert_eq!(error.to_string(), "invalid IR in `f`: the operation gives (i64), not (i32)\n  v4: i32 = v1[v3]");
}

#[test]
fn broken_rules_are_found() {
    for (body, expected) in [
        ("x: i64 = add(a, a)", "`add` does not take ([]i64, []i64)"),
        ("x: i64 = dim(a, 1)", "has no axis 1"),
        ("x: i64 = a[1i32]", "for the indices"),
        ("x: []i64 = a[0; 1: n]", "has no axis 1"),
        ("x: []i64 = flatten(a)", "no two axes"),
        ("x: []i64 = update(a[0], a)", "for the new value"),
        ("x: []i64 = stack()", "needs a row"),
        ("x: []i64 = stack(1, true)", "for the rows"),
        ("x: []i64 = blank(n, n)", "gives ([][]i64)"),
        (&format!("x: {}i8 = blank(n{})", "[]".repeat(17), ", n".repeat(16)), "more than 16 axes"),
        ("check shape(n)", "for the condition"),
        ("check shape(true, 1i32)", "in the message"),
        ("x: i64 = if true { yield 1 }", "for the second branch"),
        ("for i < 2.0 {}", "cannot count in f64"),
        ("x: i64 = for i < n with s = 0 { yield true }", "for the next values"),
        ("x: i64 = while s = 0 { yield s }", "must be a bool"),
        ("par i < n { yield i }", "the sinks take 0 results"),
        ("x: [][]i64 = par i < n -> store { yield a }", "shape of a stored row"),
        ("x: i64 = par i < n -> reduce serial(0) |p| { yield p } { yield i }", "for the parameters"),
        ("x: i64 = par i < n -> reduce serial(0) add { yield a }", "for the reduced values"),
        ("x = scan(n) serial(0) add", "directly in the body"),
        ("par i < n { if true { x = scan(i) serial(0) add } }", "directly in the body"),
        ("par i < n { x = scan(i) serial(i) add }", "a monoid reads"),
        ("par i < n { x = scan(i) serial(0) |p, q| { yield i } }", "a monoid reads"),
        (
            "par i < n { x = scan(i) serial(0) add; y = for k < 2 with s = 0 { yield x }; z = scan(y) serial(0) add }",
            "depends on another scan",
        ),
        ("emit(a[0], 1)", "is not a handle"),
        ("x = par i < n -> h = accumulate(a) { y = h[0] }", "is a handle, not a value"),
        ("x = par i < n -> h = accumulate(a) { emit(h[i, i], 1) }", "too many"),
        ("x = par i < n -> h = accumulate(m) { emit(h[i], 1) }", "for the emitted values"),
        ("x = par i < n -> h = accumulate(m) serial(0) add { emit(h[i], a) }", "for the values to combine"),
        ("x: []i64 = par i < n -> h = accumulate(a) serial(0.0) add {}", "for the neutral elements"),
        ("call f(n)", "for the arguments"),
        ("x: []i8 = callc(1u64)", "one scalar at most"),
        ("x: f64, d: f64 = jvp(1.0; n) |p| { yield p }", "for the seeds"),
        ("x: f64 = custom_adjoint(1.0) |p| { yield p } |d| { yield n }", "for the adjoints"),
    ] {
        let found = complaint(&program(body));
        assert!(found.contains(expected), "{body}: {found}");
    }
}

#[test]
fn scans_may_share_a_body_or_depend_on_those_of_another() {
    let body =
        "par i < n { x = scan(i) serial(0) add; y = scan(i) serial(0) max; par j < x { z = scan(y) serial(x) add } }";
    assert_eq!(verify(&program(body)), Ok(()));
}

#[test]
fn faults_that_no_text_can_state_are_found() {
    type Damage = fn(&mut Program);
    let cases: [(Damage, &str); 9] = [
        (|p| p.functions[0].body.stmts.swap(0, 1), "v4 is not in scope"),
        (|p| p.functions[0].body.results[0] = Var(3).into(), "v3 is not in scope"),
        (|p| p.functions[0].body.results[0] = Var(99).into(), "v99 has no type"),
        (|p| p.functions[0].body.stmts[0].results[0] = Var(0), "v0 is bound twice"),
        (|p| p.functions[0].body.stmts[0].op = Op::Call(FunctionId(7), Vec::new()), "there is no such function"),
        (|p| p.origins.clear(), "there is no such origin"),
        (|p| p.entries.push(p.entries[0].clone()), "two entry points have this name"),
        (|p| p.entries[0].params.truncate(1), "the ports stand for 1 parameters, the function has 3"),
        (|p| p.entries[0].function = FunctionId(1), "there is no such function"),
    ];
    for (damage, expected) in cases {
        let mut damaged =
            program("c = if true { t = lt(n, 2); yield t } else { yield true }; check domain(c); yield c");
        damage(&mut damaged);
        assert_eq!(complaint(&damaged), expected);
    }
}
