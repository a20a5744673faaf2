//! `raido run`, `check` and `explain`, and the errors that a user meets.

use crate::project::Project;

const SUM: &str = "def main (xs: []f32) (k: f32) = (reduce (+) 0 (map (* k) xs), length xs)\n";

#[test]
fn run_gives_the_same_results_compiled_and_interpreted() {
    let project = Project::of(SUM);
    for line in ["raido run p.fut", "raido run --interpret p.fut", "raido run --interpret --optimised p.fut"] {
        assert_eq!(project.run(line, "[1, 2, 3] 0.5").succeeds(), "3.0f32\n3i64\n");
    }
}

#[test]
fn a_second_run_comes_from_the_cache() {
    let project = Project::of(SUM);
    let compiles = || project.run("raido run -v p.fut", "[1] 1").errors.contains("compile C");
    assert_eq!([compiles(), compiles()], [true, false]);
}

#[test]
fn compile_errors_give_their_place_and_futharks_exit_code() {
    for (text, phrases) in [
        ("def main (x: i32) : bool =\n  x + 1\n", ["error[type]", "p.fut:2:3"]),
        ("def main (x: i32) = )\n", ["error[syntax]", "p.fut:1:21"]),
        ("\nimport \"absent\"\n", ["absent", "p.fut:2:"]),
    ] {
        let project = Project::of(text);
        for (command, code) in [("check", 2), ("c", 2), ("multicore", 2), ("explain", 2), ("run", 1)] {
            project.run(&format!("raido {command} p.fut"), "").ends_with(code, &phrases);
        }
        assert!(!project.path("p").exists());
    }
    Project::with(&[]).run("raido check absent.fut", "").ends_with(2, &["cannot read absent.fut"]);
}

#[test]
fn run_time_errors_give_their_place() {
    let project = Project::of(
        "entry index (xs: []i32) (is: []i64) =\n  map (\\i -> xs[i]) is\n\
         entry divide (x: i32) (ys: []i32) =\n  map (\\y -> x / y) ys\n\
         entry huge (n: i64) = replicate n (replicate n n)\n",
    );
    for engine in ["raido run p.fut", "raido run -i p.fut"] {
        let run = |entry, input| project.run(&format!("{engine} -e {entry}"), input);
        run("index", "[1, 2] [0, 5, -1]").ends_with(1, &["Error: Index [5] out of bounds", "p.fut:2:14"]);
        run("divide", "1 [1, 0]").ends_with(1, &["zero", "p.fut:4:"]);
        run("huge", "4000000000").ends_with(1, &["ut of memory"]);
        run("absent", "").ends_with(1, &["no entry point `absent`", "index, divide, huge"]);
    }
}

#[test]
fn malformed_input_gives_its_place_and_its_parameter() {
    let project = Project::of(SUM);
    project.run("raido run p.fut", "[1,\n x]").ends_with(1, &["<stdin>:2:2", "argument 1 of `main` (xs: "]);
    project.run("raido run p.fut", "[1]").ends_with(1, &["the end of the input", "argument 2 of `main` (k: f32)"]);
    project.run("raido run p.fut", "[1] 2 3").ends_with(1, &["<stdin>:1:7", "after 2 values"]);
}

#[test]
fn a_tuple_parameter_is_read_flat_and_its_sizes_are_checked() {
    let project = Project::of("def main [n] (xs: [n]i32, ys: [n]i32) = map2 (+) xs ys\n");
    assert_eq!(project.run("raido run p.fut", "[1] [2]").succeeds(), "[3i32]\n");
    project.run("raido run p.fut", "[1, 2] [3]").ends_with(1, &["Error: "]);
    let project = Project::of("def main (pairs: [](i32, i32)) = map (\\(a, b) -> a + b) pairs\n");
    project.run("raido run p.fut", "[1, 2] [3]").ends_with(1, &["Error: "]);
}

#[test]
fn bad_settings_are_named() {
    for (variable, value, phrase) in [
        ("CC", "no-such-compiler", "cannot find the C compiler `no-such-compiler`"),
        ("RAIDO_TARGET", "sse9", "the targets are avx512, avx2, portable"),
        ("RAIDO_THREADS", "many", "RAIDO_THREADS is `many`"),
        ("RAIDO_THREADS", "100000", "the most is 1024"),
    ] {
        Project::of(SUM).set(variable, value).run("raido run p.fut", "[1] 1").ends_with(1, &[phrase]);
    }
    Project::of(SUM).run("raido run --no-such-flag p.fut", "").ends_with(1, &["--no-such-flag"]);
}

#[test]
fn neither_a_cache_nor_a_compiler_is_always_needed() {
    Project::of(SUM).set("RAIDO_CACHE", "p.fut/cache").run("raido run p.fut", "[1] 1").succeeds();
    Project::of(SUM).set("CC", "no-such-compiler").run("raido run -i p.fut", "[1] 1").succeeds();
}

#[test]
fn warnings_can_be_hidden_or_made_errors() {
    let project = Project::of("def main (x: i32) = let unused = x + 1 in x\n");
    project.run("raido check p.fut", "").ends_with(0, &["warning", "unused"]);
    assert_eq!(project.run("raido check -W p.fut", "").errors, "");
    project.run("raido c --Werror p.fut", "").ends_with(2, &["unused", "--Werror"]);
}

#[test]
fn odd_file_names_stay_text() {
    let name = "a \"b\" %d \\ é ??).fut".to_owned();
    let project = Project::with(&[(&name, "def main (xs: []i32) = xs[3]\n")]);
    project.run_words(&["raido", "run", &name], "[1]").ends_with(1, &[&format!("{name}:1:")]);
}

#[test]
fn an_image_is_a_png_of_the_result() {
    let project = Project::of("def main (pixels: [][]u32) = pixels\n");
    assert_eq!(project.run("raido run p.fut --image p.png", "[[0xff102030, 0x405060]]").succeeds(), "");
    let file = std::io::BufReader::new(std::fs::File::open(project.path("p.png")).unwrap());
    let mut pixels = [0; 6];
    let frame = png::Decoder::new(file).read_info().unwrap().next_frame(&mut pixels).unwrap();
    assert_eq!((frame.width, frame.height, pixels), (2, 1, [0x10, 0x20, 0x30, 0x40, 0x50, 0x60]));
    project.run("raido run p.fut --image absent/p.png", "not yet read").ends_with(1, &["cannot write absent/p.png"]);
    project.run("raido run p.fut --image p.png", "empty([0][2]u32)").ends_with(1, &["cannot write p.png"]);
    let project = Project::of("def main (x: f32) = [x]\n");
    project.run("raido run -i p.fut --image p.png", "1").ends_with(1, &["but the result is [1]f32"]);
}

#[test]
fn explain_accounts_for_each_source_loop() {
    let project = Project::of(
        "def main (xs: []f32) =\n  let _dead = map (+ 1) xs\n  let ys = map (* 2) xs\n  in reduce (+) 0 ys\n",
    );
    let account = project.run("raido explain p.fut", "").succeeds();
    assert!(account.starts_with("reduce at 4:6\n| fused with map at 3:12\n| threaded: "), "{account}");
    assert!(account.contains("; vectorised: "), "{account}");
    assert!(account.ends_with("\nremoved by the optimiser: map at 2:15\n"), "{account}");
    assert!(project.run("raido explain --backend c p.fut", "").succeeds().contains("not threaded: "));
    assert!(project.run("raido explain --emit c p.fut", "").succeeds().contains("rd_entry_0"));

    project.write("p.ir", project.run("raido explain --emit ir p.fut", "").succeeds());
    assert_eq!(project.run("raido run p.ir", "[1, 2]").succeeds(), "6.0f32\n");
}

#[test]
fn a_newcomers_mistakes_get_advice() {
    let project = Project::of("-- ==\n-- random input { 1+2 3 }\ndef main (x: i32, y: i32) = x + y");
    project.run("raido p.fut", "").ends_with(1, &["`raido run p.fut`"]);
    project.run("raido run p.fut 1 -2", "").ends_with(1, &["`1`", "standard input"]);
    project.run("raido run -i p.fut", "1, 2").ends_with(1, &["apart by white space"]);
    project.run("raido run -i p.fut", "(1, 2)").ends_with(1, &["without brackets"]);
    project.run("raido test -i p.fut", "").ends_with(1, &["`1+2` is neither"]);
}

#[test]
fn a_newcomers_slips_are_named() {
    let project = Project::of("-- input { 1 } output { 3 }\ndef main (x: i32) = x");
    project.run("raido check p", "").ends_with(2, &["did you mean p.fut?"]);
    project.run("raido build p.fut", "").ends_with(1, &["raido multicore prog.fut"]);
    project.run("raido test -i p.fut", "").ends_with(0, &["Only compiled 1 program", "1 passed"]);
}
