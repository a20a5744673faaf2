//! `raido c` and `raido multicore`, and the executables that they write.

use std::fs;

use raido::Target;

use crate::project::Project;

const PROGRAM: &str = "\
def main (xs: *[]i32) = xs with [0] = xs[0] + 1
entry scaled (x: i64) = x * #[param(factor)] 2
def helper (x: i32) = x - 1
";

#[test]
fn an_executable_takes_futharks_flags_and_needs_no_compiler_or_cache() {
    for backend in ["c", "multicore"] {
        let project = Project::with(&[("p.fut", PROGRAM), ("tuning", "factor=5\r\n")]);
        project.run(&format!("raido {backend} p.fut --entry-point helper"), "").succeeds();
        fs::remove_dir_all(project.path("cache")).unwrap();
        let project = project.set("CC", "no-such-compiler");
        let run = |line, input: &str| project.run(line, input).succeeds();

        assert_eq!(run("p -D -L -P --num-threads 7", "[1, 2]"), "[2i32, 2i32]\n");
        assert_eq!(run("p -n", "[1]"), "");
        assert_eq!(run("p -b --entry-point=helper", "8"), "b\x02\0 i32\x07\0\0\0\n");
        assert_eq!(run("p --print-params", ""), "factor (user)\n");
        assert_eq!(run("p -e scaled", "3"), "6i64\n");
        assert_eq!(run("p -e scaled --tuning tuning", "3"), "15i64\n");
        assert_eq!(run("p -e scaled --tuning tuning --param factor=7", "3"), "21i64\n");
        project.run("p --param absent=1", "").ends_with(1, &["no tuning parameter `absent`"]);
        project.run("p -r 0", "[1]").ends_with(1, &["--runs"]);

        // Each run starts from the original argument, although it updates that in place.
        assert_eq!(run("p -r 3 -t times", "[1, 2]"), "[2i32, 2i32]\n");
        let times = fs::read_to_string(project.path("times")).unwrap();
        assert_eq!(times.lines().map(|line| line.parse::<u64>().is_ok()).collect::<Vec<_>>(), [true; 3]);
    }
}

#[test]
fn a_program_is_never_replaced_by_its_executable() {
    let project = Project::with(&[("p.fut", PROGRAM), ("bare", PROGRAM)]);
    for line in ["raido c bare", "raido c p.fut -o ./p.fut"] {
        project.run(line, "").ends_with(1, &["would replace the program"]);
    }
    project.run("raido c p.fut -o absent/p", "").ends_with(1, &["cannot write absent/p"]);
}

#[test]
fn a_damaged_executable_says_so() {
    let project = Project::of(PROGRAM);
    project.run("raido c p.fut", "").succeeds();
    // Another process does the writing: a child that this one forks meanwhile would hold the file open.
    let at = fs::metadata(project.path("p")).unwrap().len() - 100;
    let damage = ["if=p.fut", "of=p", "bs=1", "count=9", "conv=notrunc", &format!("seek={at}")];
    assert!(
        std::process::Command::new("dd").args(damage).current_dir(project.path("")).output().unwrap().status.success()
    );
    project.run("p", "[1]").ends_with(1, &["is damaged"]);
}

#[test]
fn every_target_compiles_and_one_that_the_processor_lacks_is_an_error() {
    for target in Target::ALL {
        let project = Project::of("def main (xs: []f32) = map f32.exp xs\n").set("RAIDO_TARGET", target.name());
        project.run("raido multicore p.fut", "").succeeds();
        match target.runs_here() {
            true => assert_eq!(project.run("p", "[0]").succeeds(), "[1.0f32]\n"),
            false => project.run("p", "[0]").ends_with(1, &[target.name(), "which this processor lacks"]),
        }
    }
}

#[test]
fn results_have_the_same_bits_on_every_thread_count_and_target() {
    let program = "\
def main (n: i64) =
  let xs = tabulate n (\\i -> f32.sin (f32.i64 i) * f32.exp (f32.i64 (i % 19)))
  in ( f32.sum xs
     , reduce (\\a b -> a + b) 0 (map f64.f32 xs)
     , scan (+) 0 xs
     , hist (+) 0 10 (tabulate n (% 10)) xs
     , map f32.sum (unflatten (take (100 * 1000) xs))
     )
";
    let mut results = Vec::new();
    for target in Target::ALL.into_iter().filter(|&target| target.runs_here()) {
        let project = Project::of(program).set("RAIDO_TARGET", target.name());
        project.run("raido multicore p.fut", "").succeeds();
        project.run("raido c p.fut -o serial", "").succeeds();
        for line in ["serial -b", "p -b --num-threads 1", "p -b --num-threads 2", "p -b --num-threads 7"] {
            let outcome = project.run(line, "300007");
            outcome.succeeds();
            results.push((target, line, outcome.bytes));
        }
    }
    for (target, line, bytes) in &results {
        assert!(bytes.len() > 1_200_000 && *bytes == results[0].2, "`{line}` differs on {target:?}");
    }
}
