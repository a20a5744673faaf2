//! `dataset`, `datacmp`, `script`, `repl`, `bench`, `profile`, and the command under another name.

use serde_json::Value as Json;

use crate::project::Project;

#[test]
fn dataset_generates_and_converts_in_the_order_of_its_flags() {
    let project = Project::with(&[]);
    let run = |line, input: &str| project.run(line, input).succeeds();
    let bounded = "raido dataset --i8-bounds=-3:-3 -g [2]i8 --f32-bounds 2:2 -g f32 --bool-bounds=true:true -g bool -g 7u8 -t -g [0][2]f64";
    assert_eq!(run(bounded, ""), "[-3i8, -3i8]\n2.0f32\ntrue\n7u8\n[0][2]f64\n");
    let cells = run("raido dataset --i32-bounds=-1:1 -g [100]i32", "");
    let distinct: std::collections::BTreeSet<_> = cells.trim().trim_matches(['[', ']']).split(", ").collect();
    assert_eq!(Vec::from_iter(distinct), ["-1i32", "0i32", "1i32"]);
    assert_eq!(run("raido dataset -g u64", ""), run("raido dataset -s 1 -g u64", ""));
    assert_ne!(run("raido dataset -g u64", ""), run("raido dataset -s 2 -g u64", ""));
    let binary = project.run("raido dataset -b", "[[1, 2]] 3f32").bytes;
    assert_eq!(project.run("raido dataset", binary).succeeds(), "[[1i32, 2i32]]\n3.0f32\n");
    project.run("raido dataset --u8-bounds=5:1 -g u8", "").ends_with(1, &["--u8-bounds", "in order"]);
    project.run("raido dataset -g u8 -b", "").ends_with(0, &["--binary has no effect"]);
    project.run("raido dataset -g []f32", "").ends_with(1, &["`[]f32`", "extents"]);
}

#[test]
fn integers_of_every_length_are_printed_as_the_standard_library_prints_them() {
    let near_powers = (0..20).flat_map(|power| [-1, 0, 1, 1234].map(|offset| 10_i128.pow(power) + offset));
    let numbers: Vec<i128> =
        near_powers.flat_map(|n| [n, -n]).chain([i64::MIN.into(), u64::MAX.into()]).chain(0..30_000).collect();
    for (suffix, range) in
        [("i64", i64::MIN.into()..=i64::MAX.into()), ("u64", 0..=u64::MAX.into()), ("i8", -128..=127)]
    {
        let cells: Vec<_> = numbers.iter().filter(|&n| range.contains(n)).map(|n| format!("{n}{suffix}")).collect();
        let text = format!("[{}]\n", cells.join(", "));
        assert!(Project::with(&[]).run("raido dataset", &text).succeeds() == text, "{suffix}");
    }
}

#[test]
fn a_fault_among_plain_cells_is_found_where_it_is() {
    let run = |text: &str| Project::with(&[]).run("raido dataset", text);
    assert_eq!(run("[true,false, true,\nfalse , true, false]").succeeds(), "[true, false, true, false, true, false]\n");
    assert_eq!(run("[1i16, -2,3i16, 1_0, 0x10, -0,]").succeeds(), "[1i16, -2i16, 3i16, 10i16, 16i16, 0i16]\n");
    run("[1u8, 2,\n3, 256, 4]").ends_with(1, &["2:4", "out of range"]);
    run("[1u64, 18446744073709551617, 4]").ends_with(1, &["out of range"]);
    run("[1i32, 2i64, 3]").ends_with(1, &["1:8", "has type i64"]);
    run("[true, true, truer, false]").ends_with(1, &["`truer`"]);
}

#[test]
fn datacmp_reports_every_difference() {
    let project = Project::with(&[("a", "[1, 3, 4] 1.0"), ("near", "[1, 3, 4] 1.001"), ("b", "[1, 2, 5] 1f32 0")]);
    assert_eq!(project.run("raido datacmp a near", "").succeeds(), "");
    let lines = [
        "expected 3 values, got 2",
        "at [1] expected 2i32, got 3i32",
        "at [2] expected 5i32",
        "value 2: expected f32, got f64",
    ];
    project.run("raido datacmp a b", "").ends_with(2, &lines);
}

#[test]
fn a_script_calls_entry_points_on_values_of_any_type() {
    let program = "type bag = {items: [](i64, bool), mode: #on f32 | #off}
        entry make (n: i64) (x: f32) : bag = {items = map (\\i -> (i, i > 0)) (iota n), mode = #on x}
        entry sum (p: {a: []f32, b: f32}) = f32.sum p.a + p.b
        entry seven = 7f32";
    let project =
        Project::with(&[("p.fut", &program.replace("type ", "type~ ")), ("s", "$store \"kept\" (make (2, -1))")]);
    project.run("raido c --server p.fut", "").succeeds();
    let script = |script| project.run_words(&["raido", "script", "p", script], "");
    assert_eq!(script("sum {b = seven, a = [1, 2]}").succeeds(), "10.0f32\n");
    assert_eq!(script("let b = make 3 0 in (b.items[2].0, [seven, seven][1])").succeeds(), "(2i64, 7.0f32)\n");
    script("let b = make 1 0 in b.items[1]").ends_with(1, &["out of bounds"]);
    script("make 1+2 0").ends_with(1, &["found `+2`"]);
    script("sun 1").ends_with(1, &["`sun`", "make, sum, seven"]);
    script("$loadimg \"x\"").ends_with(1, &["no $loadimg"]);
    let restored = project.run_words(&["raido", "script", "p.fut", "-f", "s", "-e", "$restore \"bag\" \"kept\""], "");
    assert_eq!(restored.succeeds(), "{items = [(0i64, false), (1i64, true)], mode = #on (-1.0f32)}\n");
}

#[test]
fn the_repl_keeps_declarations_and_survives_errors() {
    let project = Project::with(&[("a.fut", "local def secret = 42i32"), ("b.fut", "def other = \"né\"")]);
    let lines = "secret\ndef f x = x + secret\nlet f x = f (f x) - 1\nlet y = 1 in {a = f y, b = iota 2}\n:t f\nf\n\
        nonsense\n[1][secret]\n:load b.fut\nsecret\n:string other\n:quit\n1";
    let outcome = project.run("raido repl a.fut", lines);
    let expected = "[0]> 42\n[1]> [2]> [3]> {a = 84, b = [0, 1]}\n[4]> f : i32 -> i32\n[5]> [6]> [7]> [8]> [9]> [10]> né\n\
        [11]> Leaving 'raido repl'.\n";
    assert_eq!(outcome.succeeds(), expected);
    outcome.ends_with(0, &["a function cannot be shown", "`nonsense`", "out of bounds", "`secret`"]);
    assert_eq!(project.run("raido eval -f a.fut secret+1 -2.5", "").succeeds(), "43\n-2.5\n");
    let attributed = ["raido", "eval", "#[inline] def twice (x: i32) = 2 * x", "#[opaque] twice 4"];
    assert_eq!(project.run_words(&attributed, "").succeeds(), "8\n");
}

#[test]
fn bench_times_and_checks_each_case_in_futharks_layout() {
    let program = "-- ==
-- input { [1,2] } output { [2,2] }
-- \"wrong\" input { [1] } output { [1] }
-- nobench input { [1] } output { [7] }
-- random input { [100]i32 } auto output
-- entry: endless
-- input { 3i64 }
def main (xs: *[]i32) = xs with [0] = xs[0] + 1
entry endless (x: i64) = loop x while x != 0 do x * 3";
    let project = Project::of(program);
    let line = "raido bench p.fut -r 3 --no-convergence-phase --timeout 1 --profile --json out";
    project.run(line, "").ends_with(1, &["μs (95% CI: [", "expected 1i32, got 2i32", "--timeout"]);
    let results: Json = serde_json::from_slice(&std::fs::read(project.path("out")).unwrap()).unwrap();
    let datasets = &results["p.fut"]["datasets"];
    assert_eq!(datasets.as_object().unwrap().len(), 3);
    for name in ["#0 (\"[1i32, 2i32]\")", "[100]i32"] {
        assert_eq!(datasets[name]["runtimes"].as_array().unwrap().len(), 3);
        assert!(datasets[name]["bytes"]["default space"].is_u64() && datasets[name]["profiling"]["events"].is_array());
    }
    assert!(datasets["wrong"].is_string() && results["p.fut:endless"]["datasets"]["#0 (\"3i64\")"].is_string());
}

#[test]
fn profile_puts_the_time_at_the_loop_that_takes_it() {
    let program = "def main (n: i64) =
  let light = i64.sum (map (\\i -> i * i) (iota 1000))
  in f64.sum (tabulate 64 (\\i ->
       loop x = f64.i64 (i + light) for _j < n do f64.sqrt x + 1))";
    let table = Project::of(program).run("raido profile p.fut", "1000000").succeeds();
    assert!(table.lines().nth(1).unwrap().ends_with("loop at p.fut:4:8"), "{table}");
}

#[test]
fn under_a_link_it_takes_that_name_and_refuses_absent_tools_by_theirs() {
    let project = Project::of("def main = 1i32");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_raido"), project.path("futhark")).unwrap();
    project.run("futhark --help", "").ends_with(0, &["Usage: futhark", "To begin:"]);
    project.run("futhark completions bash", "").ends_with(0, &["_futhark()", "--no-convergence-phase"]);
    for tool in ["fmt", "doc", "literate", "lsp", "autotune", "hip", "wasm", "python"] {
        project.run(&format!("futhark {tool} p.fut"), "").ends_with(1, &[&format!("does not have Futhark's `{tool}`")]);
    }
    project.run("futhark c p.fut", "").succeeds();
    assert_eq!(project.run("p", "").succeeds(), "1i32\n");
}
