//! Executables that are compiled with `--server`.

use crate::project::Project;

const PROGRAM: &str = "\
type point = {x: f32, y: f32}
type shape = #dot point | #path ([2]point) bool | #none
module counter : {type t val zero : t} = {type t = (i64, bool) def zero = (0i64, true)}

#[tested(twice, 2)]
entry shift (ps: *[]point) (by: f32) : *[]point = ps with [0] = {x = ps[0].x + by, y = ps[0].y}
entry size (s: shape) = match s case #dot p -> p.x case #path ps _ -> ps[1].y case #none -> 0
entry all (s: shape) : []shape = [s, #none]
entry zero () = ((), counter.zero)
entry scaled (x: i64) = x * #[param(factor)] 2
type column [n] = #marks ([n]bool) | #reals ([n]f32)
entry height [n] (_: column [n]) = n
entry pick (xs: []f32) (i: i64) = xs[i]
";

/// Each line of `dialogue` is a command, and after `=>` its reply, or `!` and a part of its failure.
fn converse(project: &Project, server: &str, dialogue: &str) {
    let exchanges: Vec<_> = dialogue.lines().map(|line| line.split_once(" => ").unwrap_or((line, ""))).collect();
    let commands: String = exchanges.iter().flat_map(|(command, _)| [command.trim(), "\r\n"]).collect();
    let output = project.run(server, commands).succeeds();
    let replies: Vec<_> = output.split_terminator("%%% OK\n").skip(1).collect();
    assert_eq!(replies.len(), exchanges.len(), "{output}");
    for ((command, expected), reply) in exchanges.into_iter().zip(replies) {
        let lines: Vec<_> = reply.lines().filter(|line| !line.starts_with("runtime: ")).collect();
        match expected.strip_prefix('!') {
            Some(cause) => assert!(reply.starts_with("%%% FAILURE\n") && reply.contains(cause), "{command}: {reply}"),
            None => assert_eq!(lines.join("; "), expected, "{command}"),
        }
    }
}

fn served(backend: &str) -> Project {
    let project = Project::with(&[("p.fut", PROGRAM), ("my données", "[1, 2] [3, 4] [5] 10 1 true"), ("one", "1")]);
    project.run(&format!("raido {backend} --server p.fut"), "").succeeds();
    project
}

const RESTORE: &str = "restore \"my données\" xs []f32 ys []f32 short []f32 ten f32 i i64 yes bool";

fn stored(project: &Project) -> String {
    project.run("raido dataset", std::fs::read(project.path("out")).unwrap()).succeeds().replace('\n', " ")
}

#[test]
fn a_server_describes_its_types_and_works_on_values_of_each_kind() {
    let project = served("multicore");
    let description = "entry_points => shift; size; all; zero; scaled; height; pick
        inputs shift => *[]point; f32
        output shift => *[]point
        output zero => ((), counter.t)
        attributes shift => tested(twice, 2)
        kind shape => sum
        kind point => record
        kind []point => array
        kind u16 => primitive
        rank []point => 1
        elemtype []point => point
        fields []point => x []f32; y []f32
        fields counter.t => 0 i64; 1 bool
        variants shape => dot; - point; none; path; - []point; - bool
        tuning_params scaled => factor user
        tuning_params shift
        tuning_param_class factor => user";
    converse(&project, "p", description);

    let records = "zip ps []point xs ys
        shape ps => 2
        call shift qs ps ten
        shape ps => !consumed
        free ps
        index q qs 0
        project qx q x
        new p point ten qx
        set qs p 1
        unzip qs as bs
        new_array two []point 2 p q
        rename two pair
        type pair => []point
        new unit ()
        call zero z unit
        clear
        store out xs as bs pair z";
    converse(&project, "p", &format!("{RESTORE}\n{records}"));
    let arrays = "[1.0f32, 2.0f32] [11.0f32, 10.0f32] [3.0f32, 11.0f32] [10.0f32, 11.0f32] [11.0f32, 3.0f32]";
    assert_eq!(stored(&project), format!("{arrays} false 0i64 true "));

    let sums = "zip ps []point xs ys
        construct path shape path ps yes
        call all both path
        store out both
        restore out again []shape
        index first again 0
        variant first => path
        destruct first qs flag
        call size a first
        new p point ten ten
        construct dot shape dot p
        call size b dot
        set again dot 1
        set_tuning_param factor 7
        call scaled c i
        construct column column reals xs
        call height n column
        store out a b c flag n";
    converse(&project, "p", &format!("{RESTORE}\n{sums}"));
    assert_eq!(stored(&project), "4.0f32 10.0f32 7i64 true 2i64 ");

    let profiled = "restore one i i64\ncall scaled a i\npause_profiling\ncall scaled b i\nunpause_profiling\ncall scaled c i\nreport";
    assert_eq!(project.run("p -P", profiled).succeeds().matches(r#""name":"scaled""#).count(), 2);
}

#[test]
fn a_failed_command_names_its_cause_and_changes_nothing() {
    let project = served("c");
    project.write("lying", b"b\x02\x01 f32\0\0\0\0\0\x01\0\0");
    project.write("ragged", "[1, 2] [3]");
    project.write("tagless", "9u8 0 0 [0] [0] true");
    let failures = "restore \"my données\" v []f32 w i64 => !expected i64
        restore one v i64 w i64 => !the end of the input
        restore \"my données\" v []f32 => !after one value
        restore lying v []f32 => !only 0 follow
        restore ragged v []point => ![2] and [1]
        restore tagless v shape => !no variant number 9
        restore absent v f32 => !cannot read absent
        restore one v vector => !no type `vector`
        restore one v => !expected `restore FILE
        restore \"one => !not closed
        zip v []point xs short => ![2] and [1]
        call pick v short i => !out of bounds
        call pick v i short => !takes ([]f32, i64), but is given (i64, []f32)
        call pick xs ys i => !`xs` already exists
        index v xs 2 => !out of bounds
        index v xs -1 => !out of bounds
        index v xs 0 0 => !rank 1
        set xs yes 0 => !expected f32
        new_array v []f32 4611686018427387904 ten => !do not fill
        construct v shape square => !no variant `square`
        zip ps []point xs ys
        unzip ps v v => !already exists
        unzip ps v => !2 values
        free xs absent => !no variable `absent`
        set_tuning_param absent 1 => !no tuning parameter
        dance => !no command `dance`
        type v => !no variable `v`
        store out xs";
    converse(&project, "p", &format!("{RESTORE}\n{failures}"));
    assert_eq!(stored(&project), "[1.0f32, 2.0f32] ");
    project.run("p -b", "").ends_with(1, &["'-b'"]);
}

#[test]
fn exports_have_documentation_and_keep_types_of_one_name_apart() {
    let text = "module a = {type t = (i32, bool) type pair = {left: t}}
        -- | Two floats,
        -- side by side.
        type t = (f32, f32)
        -- Not documentation.
        -- | Picks.
        #[inline]
        entry pick (x: t) (y: a.pair) = if y.left.1 then x.0 else x.1";
    let exports = raido::Source::from_text(text, &Default::default()).unwrap().exports;
    let (entry, types) = (&exports.entries[0], exports.types.iter().map(|ty| ty.name.as_str()));
    assert_eq!(types.collect::<Vec<_>>(), ["f32", "t", "i32", "bool", "(i32, bool)", "a.pair"]);
    assert_eq!(entry.doc.as_deref(), Some("Picks."));
    assert_eq!(exports[entry.params[0].ty].doc.as_deref(), Some("Two floats,\nside by side."));
}
