//! Running out of memory or stack is an error, under a cap on both memory and time.

use crate::project::Project;

const CAPS: &str = "ulimit -v 4000000; ulimit -t 120; export RAIDO_THREADS=2";

const PROGRAM: &str = "
def depth (n: i64) : i64 = if n == 0 then 1 else depth (n + 1) * depth (n + 2)
entry deep (n: i64) = map depth (1...n)
entry square (n: i64) = tabulate_2d n n (+)
entry ragged (n: i64) = map (\\i -> (scan (+) 0 (iota (n + i)))[i]) (iota 64)
";

#[test]
fn programs_that_need_too_much_fail_cleanly() {
    let project = Project::of(PROGRAM);
    project.run("raido multicore p.fut", "").succeeds();
    let run = |runner: &str, entry: &str, n: u64| project.shell(&format!("{CAPS}; echo {n} | {runner} -e {entry}"));
    for runner in ["./p", "$0 run -i p.fut"] {
        run(runner, "deep", 100_000).ends_with(1, &["too deep"]);
        for (entry, n) in [("square", 30_000), ("square", 1 << 32), ("ragged", 1 << 30), ("ragged", 1 << 62)] {
            run(runner, entry, n).ends_with(1, &["Out of memory"]);
        }
    }
}

#[test]
fn programs_past_a_limit_are_refused() {
    let project = Project::with(&[]);
    let doubling = |step: &dyn Fn(usize) -> String| (0..60).map(step).collect::<String>();
    let types = doubling(&|n| format!("def f{} x = f{n} (f{n} x)\n", n + 1));
    let modules = doubling(&|n| format!("module m{} = {{module a = m{n} module b = m{n}}}\n", n + 1));
    let constructors: Vec<_> = (0..257).map(|n| format!("#c{n}")).collect();
    let programs = [
        (format!("def main (x: {}i32) = x", "[]".repeat(17)), "at most 16 dimensions"),
        (format!("def main = {}", "(".repeat(100_000)), "more than 1000 levels"),
        (format!("type t = {}", constructors.join(" | ")), "at most 256 constructors"),
        (format!("def f0 x = (x, x)\n{types}"), "type is too large"),
        (format!("module m0 = {{def x = 1i32}}\n{modules}"), "module is too large"),
    ];
    for (program, phrase) in programs {
        project.write("p.fut", program);
        project.shell(&format!("{CAPS}; $0 run -w p.fut")).ends_with(1, &[phrase]);
    }
}

#[test]
fn too_little_address_space_for_a_stack_is_an_error() {
    let project = Project::of("def main = 1i32");
    for (kilobytes, phrase) in [(400_000, "cannot reserve"), (1_000_000, "cannot start")] {
        let outcome = project.shell(&format!("ulimit -v {kilobytes}; $0 run p.fut"));
        outcome.ends_with(1, &[phrase]);
    }
}

#[test]
fn values_that_claim_too_much_are_refused() {
    let project = Project::with(&[]);
    let vast = [b"b\x02\x02 f64", &(1_u64 << 20).to_le_bytes()[..], &(1_u64 << 20).to_le_bytes()].concat();
    let inputs = [
        (vast, "Out of memory"),
        (b"[".repeat(1_000_000), "at most 16 axes"),
        (b"1".repeat(1_000_000), "longer than 65536"),
    ];
    for (input, phrase) in inputs {
        project.write("input", input);
        project.shell(&format!("{CAPS}; cat input | $0 dataset")).ends_with(1, &[phrase]);
    }
}

#[cfg(feature = "arrays")]
#[test]
fn safe_rust_keeps_every_bounds_check() {
    let program = raido::Program::compile("def main (xs: []i32) (i: i64) = #[unsafe] xs[i]").unwrap();
    let refusal = program.call("main", raido::arguments![raido::Array::from([1]), 1_i64 << 40]).unwrap_err();
    assert!(refusal.to_string().contains("out of bounds"), "{refusal}");
}
