//! Generated code under AddressSanitizer and UBSan, which come with gcc.

use std::process::Command;

use crate::project::Project;

/// The checks are calls, which take far less time to compile. The compiler itself runs without the sanitizers.
const COMPILER: &str = "env LD_PRELOAD= gcc -fsanitize=address,undefined -fno-sanitize-recover=all \
                        --param=asan-instrumentation-with-call-threshold=0";

fn sanitized(project: Project) -> Option<Project> {
    let find = |name: &str| {
        let output = Command::new("gcc").arg(format!("-print-file-name=lib{name}.so")).output().ok()?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned()).filter(|path| path.starts_with('/'))
    };
    let Some((address, undefined)) = find("asan").zip(find("ubsan")) else {
        eprintln!("skipped: gcc has no sanitizers here");
        return None;
    };
    let project = project.set("LD_PRELOAD", &format!("{address} {undefined}")).set("RAIDO_CC", COMPILER);
    // Looking for leaks takes ptrace, which containers may refuse. `--verify` counts the buffers instead.
    Some(project.set("ASAN_OPTIONS", "allocator_may_return_null=1:detect_leaks=0:malloc_context_size=0"))
}

#[test]
fn the_allocator_hides_no_overrun() {
    let program = "def main (n: i64) (i: i64) = #[unsafe] (scan (+) 0 (iota n))[i]";
    let Some(project) = sanitized(Project::of(program)) else { return };
    project.run("raido c p.fut", "").succeeds();
    assert_eq!(project.run("p", "3 2").succeeds(), "3i64\n");
    for outside in ["3 3", "3 -1", "100000 100000"] {
        project.run("p", outside).ends_with(1, &["AddressSanitizer"]);
    }
}

#[test]
fn the_programs_of_the_tests_are_clean() {
    let Some(project) = sanitized(Project::with(&[])) else { return };
    let is_full = std::env::var_os("RAIDO_TEST_FULL").is_some_and(|value| value == "1");
    let folders = ["tests", "examples"].map(|name| format!("{}/../../{name}", env!("CARGO_MANIFEST_DIR")));
    let shard = if is_full { "--shard=1/1" } else { "--shard=1/20" };
    project.run_words(&["raido", "test", "--verify", shard, &folders[0], &folders[1]], "").ends_with(0, &[" 0 failed"]);
}
