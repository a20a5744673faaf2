//! Guards the speed of the benchmarks without a stopwatch: their loops stay fused and vectorised.

use crate::project::Project;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../benchmarks/futhark");

#[test]
fn benchmarks_have_no_more_loops_and_no_fewer_vectorised_axes() {
    // Copies of a loop are listed apart only if their lanes differ, so the counts hold for one target.
    let project = Project::with(&[]).set("RAIDO_TARGET", "avx2");
    let table = std::fs::read_to_string(format!("{FOLDER}/loops.tsv")).unwrap();
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        let [program, entry, most, fewest] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let path = format!("{FOLDER}/{program}");
        let report = project.run_words(&["raido", "explain", "-e", entry, &path], "").succeeds();
        let loops = report.lines().filter(|line| line.contains("threaded: ") || line.contains("| serial")).count();
        let axes = report.matches("; vectorised: on its own axis").count();
        assert!(loops <= most.parse().unwrap() && axes >= fewest.parse().unwrap(), "{line}\n{report}");
    }
}
