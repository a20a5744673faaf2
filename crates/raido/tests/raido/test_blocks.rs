//! `raido test`.

use std::io::Write;

use crate::project::Project;

const EVERY_FORM: &str = r#"-- Everything that a test block can say.
-- ==
-- tags { fast my-tag }
-- input { [1, 2] 3 } output { [3, 6] }
-- "named" nobench input {
--   [1, -- a comment, with a }
--    2] 1 }
-- output { [1i32, 2i32] }
-- input @ data/small.in.gz output @ data/small.out
-- input { [4294967297i32] 1 } output { [1] }
-- input { [1] 0 } error: Index \[-1\].*bounds
-- random input { [100]i32 7 } auto output
-- compiled random input { [100000]i32 7i32 } auto output
-- no_multicore no_c compiled input { [1] 1 } output { [0] }
-- notest input { [1] 1 } output { [0] }
-- script input { let (xs, k) = make 2 in (xs, k) } output { [0, 2] }
-- script input { $loaddata "data/small.in.gz" } output { [10] }
-- structure gpu { SegMap 1 /If/True 2 }

def main (xs: []i32) (k: i32) = map (\x -> if k == 0 then xs[-1] else x * k) xs
entry make (n: i64) = (map i32.i64 (iota n), 2i32)

-- ==
-- entry: first second
-- script input { $loadbytes "data/small.out" } output { 9i64 }
-- property: first
entry first (bytes: []u8) = length bytes + #[param(extra)] 0
entry second (bytes: []u8) = 1 + 2 * length bytes
"#;

#[test]
fn every_form_of_case_is_run() {
    let project = Project::with(&[("t/data/small.out", "[10]"), ("t/p.fut.tuning", "extra=5\n")]);
    project.write("t/p.fut", format!("\u{feff}{}", EVERY_FORM.replace('\n', "\r\n")));
    let mut compressed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    compressed.write_all(b"[5] 2").unwrap();
    project.write("t/data/small.in.gz", compressed.finish().unwrap());

    let skipped = ["Skipped 1 case: tagged notest", "Skipped 1 case: property tests", "1 passed, 0 failed"];
    project.run("raido test t --same-bits", "").ends_with(0, &skipped);
    project.run("raido test t --backend=c --pass-option=--num-threads=7", "").ends_with(0, &skipped);
    project.run("raido test -i t", "").ends_with(0, &["Skipped 2 cases: tagged compiled", "1 passed, 0 failed"]);
    project.run("raido test -i t --no-tuning", "").ends_with(1, &["entry first", "expected 9i64, got 4i64"]);
    project.run("raido test t --exclude=my-tag", "").ends_with(0, &["Skipped 1 program", "0 passed, 0 failed"]);
}

#[test]
fn each_kind_of_failure_is_reported() {
    for (block, phrase) in [
        ("input { 1 } output { 3 }", "entry main, case at line 2: result 1: expected 3i32, got 10i32"),
        ("input { 0 } output { 3 }", "by zero"),
        ("input { 1 } error: zero", "but the call succeeds"),
        ("input { 0 } error: bounds", "expected an error that matches `bounds`, but got"),
        ("input { true } error: .", "p.fut:2:12: expected i32, but `true` has type bool"),
        ("input { 1 } output { 10 10 }", "p.fut:2:28: expected the end of the input"),
        ("input @ absent.in", "cannot read absent.in"),
        ("random input { [2]i32 }", "`main` takes (i32), but is given ([2]i32)"),
        ("script input { absent 1 }", "`absent` in the script is no variable"),
        ("entry: absent\n-- input { 1 }", "no entry point `absent`"),
        ("error: anything", "but the program is accepted"),
        ("warning: anything", "but there are none"),
        ("input { 1", "p.fut:2: this `{` has no `}`"),
        ("input { 1 } outptu { 10 }", "p.fut:2: expected a test case"),
        ("error: (", "`(` is not a regular expression"),
    ] {
        let project = Project::of(&format!("-- ==\n-- {block}\ndef main (x: i32) = 10 / x\n"));
        project.run("raido test -i p.fut", "").ends_with(1, &["FAILED p.fut", phrase, "0 passed, 1 failed"]);
    }
}

#[test]
fn any_error_still_tells_syntax_errors_apart() {
    let project = Project::with(&[
        ("type.fut", "-- ==\n-- error: other words\ndef main : bool = 1i32\n"),
        ("expected.fut", "-- ==\n-- error: Unexpected other words\ndef main = )\n"),
        ("unexpected.fut", "-- ==\n-- error: main\ndef main = )\n"),
        ("warning.fut", "-- ==\n-- warning: other words\ndef main = let unused = 1i32 in true\n"),
        ("quiet.fut", "-- ==\n-- warning: ^$\ndef main = let unused = 1i32 in true\n"),
    ]);
    project.run("raido test -t .", "").ends_with(1, &["1 passed, 4 failed"]);
    let failures = ["FAILED ./unexpected.fut", "FAILED ./quiet.fut", "3 passed, 2 failed"];
    project.run("raido test -t --any-error .", "").ends_with(1, &failures);
}

#[test]
fn a_hang_or_a_crash_fails_only_its_own_program() {
    let project = Project::with(&[
        ("crash.fut", "-- ==\n-- input { [1] 0x100000000000 }\ndef main (xs: []i32) (i: i64) = #[unsafe] xs[i]\n"),
        ("fine.fut", "-- ==\n-- input { 1 } output { 1 }\ndef main (x: i32) = x\n"),
    ]);
    let phrases = ["FAILED ./crash.fut", "stopped while running entry main, case at line 2", "1 passed, 1 failed"];
    project.run("raido test .", "").ends_with(1, &phrases);
    project.run("raido test -C .", "").ends_with(0, &["2 passed, 0 failed"]);
    project.run("raido test . --shard=2/2", "").ends_with(0, &["1 passed, 0 failed"]);

    let project = Project::of("-- ==\n-- input { 1 }\ndef main (x: i32) = loop x while x != 0 do x * 3\n");
    project.run("raido test -i --timeout=1 p.fut", "").ends_with(1, &["not done after 1 s", "0 passed, 1 failed"]);
}

#[test]
fn a_file_with_bare_carriage_returns_does_not_pass_untested() {
    let project = Project::of("-- ==\r-- input { 1 } output { 2 }\rdef main (x: i32) = x\r");
    project.run("raido test -i p.fut", "").ends_with(1, &["0 passed, 1 failed"]);
}

#[test]
fn auto_output_is_judged_even_where_unfused_code_runs_out_of_memory() {
    let project = Project::of("-- ==\n-- input { 0x4000000000000 } auto output\ndef main (n: i64) = (iota n)[n / 2]\n");
    project.run("raido test p.fut", "").ends_with(0, &["1 passed, 0 failed"]);
}
