//! `raido pkg`, against repositories in a scratch folder. Git is allowed no protocol but `file`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::project::Project;

fn project() -> Project {
    let project = Project::with(&[]);
    let rewrite = format!(
        "[url \"{}/\"]\ninsteadOf = https://\n[user]\nname = test\nemail = test\n",
        project.path("hosts").display()
    );
    project.write("gitconfig", rewrite);
    let config = project.path("gitconfig");
    project.set("GIT_CONFIG_GLOBAL", config.to_str().unwrap()).set("GIT_ALLOW_PROTOCOL", "file")
}

/// Commits the package `h/NAME` with one more file, which holds the tag.
fn release(project: &Project, name: &str, tag: &str, requires: &str) {
    let repository = format!("hosts/h/{}", name.split('@').next().unwrap());
    project.write(&format!("{repository}/futhark.pkg"), format!("package h/{name}\nrequire {{ {requires} }}"));
    project.write(&format!("{repository}/lib/h/{name}/src/a.fut"), tag);
    for line in ["init -q", "add -A", "commit -q -m release", &format!("tag -f -a -m release {tag}")] {
        let mut git = Command::new("git");
        git.args(line.split(' '))
            .current_dir(project.path(&repository))
            .env("GIT_CONFIG_GLOBAL", project.path("gitconfig"));
        assert!(git.output().unwrap().status.success(), "git {line}");
    }
}

/// Every file under `lib/`, with its text.
fn library(project: &Project) -> Vec<String> {
    fn walk(path: &Path, root: &Path) -> Vec<String> {
        match path.read_dir() {
            Ok(entries) => entries.flat_map(|entry| walk(&entry.unwrap().path(), root)).collect(),
            Err(_) => {
                vec![format!("{} {}", path.strip_prefix(root).unwrap().display(), fs::read_to_string(path).unwrap())]
            }
        }
    }
    let mut files = walk(&project.path("lib"), &project.path("lib"));
    files.sort();
    files
}

#[test]
fn sync_picks_the_oldest_versions_that_do_and_spares_the_projects_own_files() {
    let project = project();
    ["v0.1.0", "v0.2.0", "v0.10.0"].into_iter().for_each(|tag| release(&project, "base", tag, ""));
    release(&project, "base@2", "v2.0.0", "");
    release(&project, "top", "v1.0.0", "h/base 0.2.0");
    release(&project, "fresh", "untagged", "");
    let pkg = |line: &str| project.run(&format!("raido pkg {line}"), "");

    pkg("init h/mine").succeeds();
    pkg("check").ends_with(1, &["no .fut file in lib/h/mine"]);
    project.write("lib/h/mine/own.fut", "own");
    project.write("lib/h/stray.fut", "");
    assert_eq!(pkg("versions h/base").succeeds(), "0.1.0\n0.2.0\n0.10.0\n");
    for line in ["add h/base 0.1.0", "add h/top", "add h/base@2", "add h/fresh", "check", "sync"] {
        pkg(line).succeeds();
    }
    let others =
        ["h/base@2/src/a.fut v2.0.0", "h/fresh/src/a.fut untagged", "h/mine/own.fut own", "h/top/src/a.fut v1.0.0"];
    assert_eq!(library(&project), [&["h/base/src/a.fut v0.2.0"], &others[..]].concat());

    assert_eq!(pkg("upgrade").succeeds(), "Upgraded h/base 0.1.0 => 0.10.0.\n");
    for line in ["remove h/top", "remove h/fresh", "remove h/base@2", "sync"] {
        pkg(line).succeeds();
    }
    assert_eq!(library(&project), ["h/base/src/a.fut v0.10.0", "h/mine/own.fut own"]);
    pkg("add h/base 2.0.0").ends_with(1, &["0.1.0, 0.2.0, 0.10.0", "PATH@N"]);
}

#[test]
fn a_failed_sync_leaves_the_library_whole() {
    let project = project();
    release(&project, "base", "v1.0.0", "");
    release(&project, "escaping", "v1.0.0", "h/../../outside 1.0.0");
    project.write("hosts/h/linking/lib/h/linking/b.fut", "");
    std::os::unix::fs::symlink("../../..", project.path("hosts/h/linking/lib/h/linking/up")).unwrap();
    release(&project, "linking", "v1.0.0", "");
    project.write("lib/old.fut", "old");
    let faults = [
        ("h/absent 1.0.0", "git clone"),
        ("h/base 1.1.0", "no version 1.1.0"),
        ("h/base 1.0.0 #0123456789", "required to be 0123456789"),
        ("h/escaping 1.0.0", "found `h/../../outside`"),
        ("h/linking 1.0.0", "up, which is not a plain file"),
        ("/h/base 1.0.0", "futhark.pkg:3: expected a package path"),
        ("h/base 1.0", "futhark.pkg:3: expected a version"),
    ];
    for (requirement, cause) in faults {
        project.write("futhark.pkg", format!("require {{\nh/base 1.0.0\n{requirement}\n}}"));
        project.run("raido pkg sync", "").ends_with(1, &[cause]);
        assert_eq!(library(&project), ["old.fut old"]);
    }
    project.write("futhark.pkg", "");
    project.run("raido pkg sync", "").ends_with(1, &["neither"]);
}

#[test]
fn a_manifest_saved_on_windows_is_read_and_keeps_its_comments() {
    let text = "\u{feff}-- Mine.\r\npackage h/mine \r\nrequire{\r\n-- Sorts.\r\n\th/a 1.0.0\t#ABCDEF0\r\n h/b 0.1.0}\r\n-- End.";
    let project = Project::with(&[("futhark.pkg", text)]);
    project.run("raido pkg fmt", "").succeeds();
    let expected =
        "-- Mine.\npackage h/mine\n\nrequire {\n  -- Sorts.\n  h/a 1.0.0 #abcdef0\n  h/b 0.1.0\n}\n-- End.\n";
    assert_eq!(fs::read_to_string(project.path("futhark.pkg")).unwrap(), expected);
}
