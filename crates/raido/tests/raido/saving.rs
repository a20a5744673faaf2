//! Every file that the command saves is replaced all at once.

use std::fs;

use crate::project::Project;

const PROGRAM: &str = "-- ==\n-- input { 2i64 }\ndef main (n: i64) = replicate n (replicate n 7u8)";

#[test]
fn a_full_disk_leaves_the_old_files_and_links_lead_to_the_new() {
    let project = Project::with(&[("p.fut", PROGRAM), ("two", "2"), ("kept/old", "require {}")]);
    project.shell("$0 c p.fut && $0 c --server p.fut -o server && ln -s kept/old futhark.pkg").succeeds();
    let savers = [
        "$0 pkg fmt",
        "./p --image futhark.pkg < two",
        "./p -n -t futhark.pkg < two",
        "printf 'restore two n i64\\ncall main a n\\nstore futhark.pkg a\\n' | ./server",
        "$0 bench --backend=c -r 1 --no-convergence-phase --json futhark.pkg p.fut",
        "$0 c p.fut -o futhark.pkg",
    ];
    for saver in savers {
        project.write("kept/old", "require {}");
        project.shell(saver).succeeds();
        assert!(project.path("futhark.pkg").is_symlink(), "{saver}");
        assert_ne!(fs::read(project.path("kept/old")).unwrap(), b"require {}", "{saver}");
    }
    // Loading code takes a file too, so the limit lets that through, and stops only what is larger.
    project.write("kept/old", "old");
    project.write("two", "1000");
    for saver in [savers[3], savers[5]] {
        let outcome = project.shell(&format!("trap '' XFSZ; ulimit -f 1000; {saver}"));
        assert!((outcome.text() + &outcome.errors).contains("cannot write futhark.pkg: File too large"), "{outcome:?}");
        assert_eq!(fs::read(project.path("kept/old")).unwrap(), b"old");
        assert_eq!(project.path("kept").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn the_standard_output_can_be_named() {
    let project = Project::with(&[("p.ir", "entry fn main(x: i64) { yield add(x, x) }")]);
    for sink in ["| cat > log", "> log"] {
        project.shell(&format!("(echo before; echo 4 | $0 run -i -t /dev/stdout p.ir) {sink}")).succeeds();
        let log = fs::read_to_string(project.path("log")).unwrap();
        assert!(matches!(log.lines().collect::<Vec<_>>()[..], ["before", time, "8i64"] if time.parse::<u64>().is_ok()));
    }
}

#[cfg(feature = "arrays")]
#[test]
fn an_archive_goes_through_a_pipe() {
    use raido::array::{Compression, load_npz, save_npz};
    use std::os::fd::AsRawFd;

    let (project, (mut reader, writer)) = (Project::with(&[]), std::io::pipe().unwrap());
    let arrays = [("a", raido::Array::from([1, 2]))];
    save_npz(format!("/dev/fd/{}", writer.as_raw_fd()), arrays, Compression::None).unwrap();
    drop(writer);
    std::io::copy(&mut reader, &mut fs::File::create(project.path("a.npz")).unwrap()).unwrap();
    assert_eq!(load_npz(project.path("a.npz")).unwrap()["a"].to_string(), "[1, 2]");
}
