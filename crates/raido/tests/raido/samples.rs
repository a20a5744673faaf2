//! Files that Raido 0.1 wrote, which every later release has to read. None of them is ever written again.

use crate::project::Project;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{FOLDER}/{name}")).unwrap()
}

fn with_samples() -> Project {
    Project::with(&[]).set("SAMPLES", FOLDER)
}

#[test]
fn values_in_text_and_binary() {
    for name in ["values.txt", "values.bin"] {
        assert_eq!(with_samples().shell(&format!("$0 dataset < \"$SAMPLES\"/{name}")).succeeds(), sample("values.txt"));
    }
}

#[test]
fn a_servers_opaque_value() {
    let project = with_samples();
    project.shell("cp \"$SAMPLES\"/opaque.* . && $0 c --server opaque.fut").succeeds();
    project.run("opaque", "restore opaque.bin shapes []shape\ncall measure sizes shapes\nstore sizes sizes").succeeds();
    assert_eq!(project.shell("$0 dataset < sizes").succeeds(), "[1.0f32, 0.0f32, 2.5f32]\n");
}

#[test]
fn a_package_file() {
    let formatted = with_samples().shell("cat \"$SAMPLES\"/futhark.pkg > futhark.pkg && $0 pkg fmt && cat futhark.pkg");
    assert_eq!(formatted.succeeds(), sample("futhark.pkg"));
}

#[cfg(feature = "arrays")]
#[test]
fn arrays_in_numpys_formats() {
    let describe = |array: &raido::Array| format!("{} {array}", array.dtype());
    let single = raido::Array::load_npy(format!("{FOLDER}/depths.npy")).unwrap();
    assert_eq!(describe(&single), "i16 [[258, -2],\n [0, 7]]");
    for name in ["stored.npz", "deflated.npz"] {
        let arrays = raido::array::load_npz(format!("{FOLDER}/{name}")).unwrap();
        let found: Vec<_> = arrays.iter().map(|(name, array)| format!("{name}: {}", describe(array))).collect();
        assert_eq!(found, ["depths: i16 [[258, -2],\n [0, 7]]", "rain: f32 [3.5, _]"]);
    }
}
