//! The shape of the lowered IR, the options, and the limits. tests/language/ tests what programs compute.

use std::fmt::Write;
use std::path::Path;

use raido_futhark::{Category, Compiled, Error, Options};
use raido_ir::{Op, Program, Sink};

fn try_compile(source: &str, options: &Options) -> Result<Compiled, Error> {
    let compiled = raido_futhark::compile(Path::new("test.fut"), &mut |_| Ok(source.to_owned()), options)?;
    raido_ir::verify(&compiled.program).expect("the lowered program is valid");
    Ok(compiled)
}

fn compile(source: &str) -> Program {
    try_compile(source, &Options::default()).unwrap_or_else(|error| panic!("{error}")).program
}

fn refusal(source: &str) -> String {
    try_compile(source, &Options::default()).expect_err("the program is refused").text
}

fn ops(program: &Program) -> Vec<&Op> {
    let mut ops = Vec::new();
    program.functions.iter().for_each(|function| function.body.for_each_stmt(&mut |stmt| ops.push(&stmt.op)));
    ops
}

fn count(program: &Program, test: impl Fn(&Op) -> bool) -> usize {
    ops(program).into_iter().filter(|op| test(op)).count()
}

fn checks(program: &Program) -> usize {
    count(program, |op| matches!(op, Op::Check(_)))
}

/// `first`, then `next(i)` for each `i` from 1 to `n`, then `last`.
fn chain(first: &str, n: usize, next: impl Fn(usize) -> String, last: &str) -> String {
    let mut source = format!("{first}\n");
    (1..=n).for_each(|i| writeln!(source, "{}", next(i)).expect("a string takes any text"));
    source + last
}

#[test]
fn arrays_of_one_size_share_one_extent() {
    let program = compile(
        "def double [k] (xs: [k]f32) = map (* 2) xs
         def main [n] (xs: [n]f32) (ys: [n]f32) =
           let zs = loop zs = double ys for _i < 3 do map2 (+) zs xs
           in f32.sum (map2 (*) (if n > 4 then zs else xs) (map f32.i64 (iota n)))",
    );
    let mut extents = Vec::new();
    program[program.entries[0].function].body.for_each_stmt(&mut |stmt| {
        if let Op::Par(par) = &stmt.op {
            extents.push(par.extent);
        }
    });
    assert_eq!(extents, [extents[0]; 5]);
}

#[test]
fn the_prelude_checks_nothing_that_types_promise() {
    let program = compile(
        "def main [n] [m] (rows: [n][m]i32) =
           let all = flatten (transpose rows) |> rotate 1 |> reverse
           let (small, large) = partition (< 3) (filter (> 0) (all ++ all))
           in (exscan (+) 0 small, map2 (\\x i -> x + i32.i64 i) large (indices large), map (\\row -> row) rows)",
    );
    assert_eq!(checks(&program), 0);
}

#[test]
fn rearranging_runs_no_loop() {
    let program = compile(
        "def main [n] (rows: [n][2 * 3]i32) (xs: [n]i32) =
           let (rows, xs) = unzip (copy (zip rows xs))
           in (transpose (unflatten (transpose rows)), drop 1 (reverse xs))",
    );
    assert_eq!(count(&program, |op| matches!(op, Op::Par(_) | Op::Loop(_))), 0);
}

#[test]
fn a_filter_scans_and_writes_in_one_loop() {
    let program = compile("def main (xs: []i32) = filter (> 0) xs");
    let scans_and_writes = |op: &Op| {
        matches!(op, Op::Par(par) if matches!(par.sinks[..], [Sink::Accumulate { .. }])
            && par.body.stmts.iter().any(|stmt| matches!(stmt.op, Op::Scan { .. })))
    };
    assert_eq!(count(&program, scans_and_writes), 1);
}

#[test]
fn loops_and_checks_are_placed_in_the_users_source() {
    let program = compile("def main (xs: []i32) =\n  xs\n  |> map (+ 1)\n  |> tail\n  |> i32.sum");
    let origins = ops(&program).into_iter().filter_map(|op| match op {
        Op::Par(par) => Some(&program[par.origins[0]]),
        Op::Check(check) => Some(&program[check.origin]),
        _ => None,
    });
    let origins: Vec<String> = origins.map(|origin| format!("{origin} {}", origin.construct)).collect();
    assert_eq!(origins, ["test.fut:3:6 map", "test.fut:4:6 ", "test.fut:5:6 sum"]);
}

#[test]
fn a_check_names_its_callers_as_far_as_they_are_certain() {
    let trace = |main: &str| {
        let program = compile(&format!("def get (xs: []i32) = xs[3]\ndef twice xs = 2 * get xs\n{main}"));
        let origin = ops(&program).into_iter().find_map(|op| match op {
            Op::Check(check) => Some(&program[check.origin]),
            _ => None,
        });
        origin.unwrap().callers.iter().map(|caller| caller.line).collect::<Vec<_>>()
    };
    assert_eq!(trace("def main xs = twice xs"), [2, 3]);
    assert_eq!(trace("def main xs ys = twice xs + twice ys"), [2]);
}

#[test]
fn unsafe_reaches_into_calls_unless_the_option_overrides_it() {
    let source = "def get (xs: []i32) (i: i64) = xs[i]  def main xs i = #[unsafe] get (rotate 1 xs) i";
    assert_eq!(checks(&compile(source)), 0);
    let safe = try_compile(source, &Options { safe: true, ..Options::default() }).unwrap();
    assert_eq!(checks(&safe.program), 1);
}

#[test]
fn entry_points_describe_their_ports() {
    let source = "type point = {x: f32, y: f32}
                  def shift (ps: *[]point) (by: f32) (): (*[]point, i64) = (ps with [0].x = by, 1)";
    let options = Options { entry_points: vec!["shift".into()], ..Options::default() };
    let program = try_compile(source, &options).unwrap().program;
    let entry = program.entry("shift").unwrap();
    let ports = entry.params.iter().chain(&entry.results);
    let ports: Vec<_> =
        ports.map(|port| (port.source_type.as_str(), port.values, port.opaque, port.consumed)).collect();
    let points = ("[]point", 2, true, true);
    assert_eq!(ports, [points, ("f32", 1, false, false), ("()", 0, true, false), points, ("i64", 1, false, false)]);
}

#[test]
fn attributes_give_warnings() {
    let warnings = |source| try_compile(source, &Options::default()).unwrap().warnings.concat();
    let checked = "def main (xs: []i32) (i: i64) = #[warn(safety_checks)] xs[i]";
    assert!(warnings(checked).contains("Safety check required"));
    assert_eq!(warnings("def main (xs: []i32) = #[warn(safety_checks)] map (+ 1) xs"), "");
    assert!(
        warnings("def main (n: i32) = #[unroll] loop x = 0 for i < n do x + i").contains("#[unroll] has no effect")
    );
}

#[test]
fn unrolling_leaves_no_loop() {
    let program = compile("def main (xs: [3]i32) = #[unroll] loop total = 0 for x in xs do total + x");
    assert_eq!(count(&program, |op| matches!(op, Op::Loop(_))), 0);
    assert_eq!(count(&program, |op| matches!(op, Op::Index(..))), 3);
}

#[test]
fn a_table_is_one_constant() {
    let rows = vec!["[1, 2, 3]"; 2000].join(", ");
    let program = compile(&format!("def table: [][]i32 = [{rows}]  def main (i: i64) = table[i, 0]"));
    assert_eq!(program.constants.iter().map(|table| table.shape()).collect::<Vec<_>>(), [[2000, 3]]);
    assert!(ops(&program).len() < 10);
}

#[test]
fn functions_that_call_the_last_one_twice_stay_linear() {
    let first_order = |i| format!("def f{i} (x: i32) = f{0} (f{0} x)", i - 1);
    let higher_order = |i| format!("def f{i} (g: i32 -> i32) (x: i32) = f{0} g (f{0} g x)", i - 1);
    let local = |i| format!("let f{i} (x: i32) = f{0} (f{0} x)", i - 1);
    let sources = [
        chain("def f0 (x: i32) = x * x + 1", 60, first_order, "def main = f60"),
        chain("def f0 (g: i32 -> i32) (x: i32) = g x + 1", 60, higher_order, "def main k = f60 (* k)"),
        chain("def main (k: i32) = let f0 (x: i32) = x * k + 1", 60, local, "in f60 k"),
    ];
    for source in sources {
        assert!(ops(&compile(&source)).len() < 3000);
    }
}

#[test]
fn long_chains_fit_on_the_stack() {
    let binding = |i| format!("let x{i} = x{} * x0", i - 1);
    assert_eq!(ops(&compile(&chain("def main (x0: i32) =", 10_000, binding, "in x10000"))).len(), 10_000);
    let constant = |i| format!("def c{i} = c{} * c0", i - 1);
    assert_eq!(ops(&compile(&chain("def c0 = opaque 3i32", 3000, constant, "def main = c3000"))).len(), 3001);
}

#[test]
fn too_many_dimensions_are_refused() {
    let deep = format!("def main (x: i32) = {}x{}", "[".repeat(17), "]".repeat(17));
    assert!(refusal(&deep).contains("at most 16 dimensions"));
    assert!(refusal(&format!("def main (_: {}i32) = 0i32", "[]".repeat(17))).contains("at most 16 dimensions"));
}

#[test]
fn misused_intrinsics_are_refused() {
    assert!(refusal("def main (x: i32) = intrinsics.sqrt x").contains("not defined on i32"));
    assert!(refusal("def main (xs: []f32) = intrinsics.sqrt xs").contains("only on primitive types"));
    assert!(refusal("def main (x: f32) : (i32, i32) = intrinsics.convert x").contains("only on primitive types"));
}

#[test]
fn an_unreadable_file_is_named() {
    let missing = &mut |_: &Path| Err(std::io::ErrorKind::NotFound.into());
    let error = raido_futhark::check(Path::new("absent.fut"), missing, &Options::default()).unwrap_err();
    assert_eq!(error.category, Category::Module);
    assert!(error.text.contains("cannot read absent.fut"));
}
