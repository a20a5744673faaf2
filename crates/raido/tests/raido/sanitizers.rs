//! Generated code under AddressSanitizer and UBSan, which come with gcc.

use crate::project::Project;

const SANITIZED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sanitized.sh");

/// Its shell lines find the script in `$SANITIZED`.
fn with_sanitizers(project: Project) -> Option<Project> {
    let complaints = project.run_words(&[SANITIZED, "true"], "").errors;
    if !complaints.is_empty() {
        eprintln!("skipped: gcc has no sanitizers here: {complaints}");
        return None;
    }
    Some(project.set("SANITIZED", SANITIZED))
}

#[test]
fn the_allocator_hides_no_overrun() {
    let program = "def main (n: i64) (i: i64) = #[unsafe] (scan (+) 0 (iota n))[i]";
    let Some(project) = with_sanitizers(Project::of(program)) else { return };
    let run = |input: &str| project.shell(&format!("echo {input} | \"$SANITIZED\" $0 run --backend=c p.fut"));
    assert_eq!(run("3 2").succeeds(), "3i64\n");
    for outside in ["3 3", "3 -1", "100000 100000"] {
        run(outside).ends_with(1, &["AddressSanitizer"]);
    }
}

/// Small cells are loaded and widened by one instruction, which is written in assembly.
#[test]
fn vectors_hide_no_overrun() {
    let program = "def main (n: i64) (k: i64) =
                     let xs = opaque (map i16.i64 (iota n)) in f32.sum (tabulate k (\\i -> #[unsafe] f32.i16 xs[i]))";
    let Some(project) = with_sanitizers(Project::of(program)) else { return };
    let run = |input: &str| project.shell(&format!("echo {input} | \"$SANITIZED\" $0 run p.fut"));
    assert_eq!(run("64 64").succeeds(), "2016.0f32\n");
    run("63 64").ends_with(1, &["AddressSanitizer"]);
}

#[test]
fn the_programs_of_the_tests_are_clean() {
    let Some(project) = with_sanitizers(Project::with(&[])) else { return };
    let is_full = std::env::var_os("RAIDO_TEST_FULL").is_some_and(|value| value == "1");
    let folders = ["tests", "examples"].map(|name| format!("{}/../../{name}", env!("CARGO_MANIFEST_DIR")));
    let shard = if is_full { "--shard=1/1" } else { "--shard=1/20" };
    let words = [SANITIZED, env!("CARGO_BIN_EXE_raido"), "test", "--verify", shard, &folders[0], &folders[1]];
    project.run_words(&words, "").ends_with(0, &[" 0 failed"]);
}
