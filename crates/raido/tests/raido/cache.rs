//! `raido cache`, and the variables that bound the cache or turn it off.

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
