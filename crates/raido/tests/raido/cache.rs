//! `raido cache`, and the variables that bound the cache or turn it off, and what it survives.

use std::fs;
use std::path::PathBuf;

use crate::project::Project;

fn compile(project: &Project, entry: &str) {
    project.write("p.fut", format!("entry {entry} (x: i32) = x + {}\n", entry.len()));
    project.run(&format!("raido run -e {entry} p.fut"), "1").succeeds();
}

fn list(project: &Project) -> Vec<String> {
    project.run("raido cache list", "").succeeds().lines().map(str::to_owned).collect()
}

#[test]
fn entries_are_counted_listed_shown_and_cleared() {
    let project = Project::with(&[]);
    ["one", "three"].iter().for_each(|entry| compile(&project, entry));
    assert!(project.run("raido cache", "").succeeds().contains("entries  2\n"));

    let listed = list(&project);
    assert!(listed[0].ends_with("three") && listed[1].ends_with("one"), "{listed:?}");
    let shown = project.run(&format!("raido cache show {}", &listed[0][..8]), "").succeeds();
    assert!(shown.starts_with("/*\n * a program") && shown.contains("int rd_entry_0("));
    project.run("raido cache show xyz", "").ends_with(1, &["no key starts with `xyz`"]);

    project.write("cache/notes.txt", "mine");
    assert_eq!(project.run("raido cache clear --all", "").succeeds(), "removed 2 entries\n");
    assert!(list(&project).is_empty() && project.path("cache/notes.txt").exists());
}

#[test]
fn the_least_recently_used_entry_makes_way() {
    let project = Project::with(&[]).set("RAIDO_CACHE_LIMIT", "2");
    ["one", "three", "one", "eleven"].iter().for_each(|entry| compile(&project, entry));
    let mut kept: Vec<_> = list(&project).iter().map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect();
    kept.sort();
    assert_eq!(kept, ["eleven", "one"]);

    let project = project.set("RAIDO_CACHE_LIMIT", "many");
    project.run("raido cache", "").ends_with(1, &["RAIDO_CACHE_LIMIT is `many`"]);
}

#[test]
fn the_cache_can_be_turned_off() {
    for (variable, value) in [("RAIDO_CACHE", "none"), ("RAIDO_NO_CACHE", "1")] {
        let project = Project::with(&[]).set(variable, value);
        compile(&project, "one");
        assert_eq!(project.run("raido cache", "").succeeds(), "the cache is turned off\n");
        assert!(!project.path("cache").exists() && !project.path("none").exists());
    }
}

/// In the IR's text form, which is the quickest to compile.
const DOUBLE: &str = "entry fn main(x: i64) { yield add(x, x) }";
const RUN: &str = "echo 21 | $0 run p.ir";

fn files(project: &Project) -> Vec<PathBuf> {
    let children = |folder: PathBuf| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    children(project.path("cache")).flat_map(children).collect()
}

#[test]
fn twenty_processes_build_one_program_at_once() {
    let project = Project::with(&[("p.ir", DOUBLE)]);
    let outcome = project.shell(&format!("for _ in $(seq 20); do {RUN} & done; wait"));
    assert_eq!((outcome.succeeds(), files(&project).len()), ("42i64\n".repeat(20), 1), "{}", outcome.errors);
}

#[test]
fn each_target_has_an_entry_of_its_own() {
    let project = Project::with(&[("p.ir", DOUBLE)]);
    for target in raido::Target::ALL.into_iter().filter(|target| target.runs_here()) {
        project.shell(&format!("export RAIDO_TARGET={}; {RUN}; {RUN}", target.name())).succeeds();
    }
    assert_eq!(files(&project).len(), raido::Target::ALL.iter().filter(|target| target.runs_here()).count());
}

#[test]
fn a_parent_may_have_the_compilers_status_thrown_away() {
    let project = Project::with(&[("p.ir", DOUBLE)]);
    let run = "echo 21 | env --ignore-signal=CHLD $0 run p.ir";
    project.shell(&format!("export RAIDO_CC='cc -include absent.h'; {run}")).ends_with(1, &["failed", "absent.h"]);
    assert_eq!(project.shell(run).succeeds(), "42i64\n");
}

#[test]
fn a_full_disk_or_a_death_in_mid_write_leaves_no_entry() {
    let project = Project::with(&[("p.ir", DOUBLE)]);
    project.shell(RUN).succeeds();
    // An entry holds the source and the code, and so is the largest file of a build.
    let limit = format!("ulimit -c 0; ulimit -f {}", files(&project)[0].metadata().unwrap().len() / 512 - 1);
    project.run("raido cache clear", "").succeeds();

    assert_eq!(project.shell(&format!("trap '' XFSZ; {limit}; {RUN}")).succeeds(), "42i64\n");
    assert_eq!(files(&project).len(), 0);
    assert_eq!(project.shell(&format!("{limit}; {RUN}")).code, 128 + libc::SIGXFSZ);
    assert_eq!((files(&project).len(), list(&project).len()), (1, 0));

    assert_eq!(project.shell(RUN).succeeds(), "42i64\n");
    project.run("raido cache clear", "").ends_with(0, &["removed 1"]);
    assert_eq!(files(&project).len(), 0);
    project.shell(&format!("trap '' XFSZ; ulimit -f 1; {RUN}")).ends_with(1, &["temporary folder", "too large"]);
}

#[test]
fn programs_run_without_a_home_that_can_be_written() {
    let project = Project::with(&[("p.ir", DOUBLE)]);
    for home in ["unset HOME", "export HOME=relative", "export HOME=$PWD/p.ir"] {
        let outcome = project.shell(&format!("unset RAIDO_CACHE XDG_CACHE_HOME; {home}; {RUN}"));
        assert_eq!((outcome.succeeds().as_str(), outcome.errors.as_str()), ("42i64\n", ""));
    }
    assert!(!project.path("relative").exists());
    assert_eq!(project.shell(&format!("mkdir -m 500 cache; {RUN}")).succeeds(), "42i64\n");
    project.shell(&format!("chmod 770 cache; {RUN}")).ends_with(1, &["another user can write to the cache"]);
}

#[test]
fn damaged_kernels_of_a_device_are_built_again() {
    if crate::gpu::opencl().is_none() {
        return;
    }
    let project = Project::of("def main (xs: []i32) = map (* 2) xs");
    project.run("raido opencl p.fut", "").succeeds();
    let run = || assert_eq!(project.run("p", "[1, 2]").succeeds(), "[2i32, 4i32]\n");
    run();
    let entry = files(&project).remove(0);
    let whole = fs::read(&entry).unwrap();
    let half = &whole[..whole.len() / 2];
    for damaged in [half.to_vec(), [half, b"damage", &whole[half.len() + 6..]].concat()] {
        fs::write(&entry, &damaged).unwrap();
        run();
        assert_ne!(fs::read(&entry).unwrap(), damaged);
    }
}
